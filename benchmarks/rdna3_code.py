"""Our RDNA3 code beside LLVM's at -O3, for the same kernels and schedules: wave-instructions run, and occupancy.

    python benchmarks/rdna3_code.py [WORKLOAD ...]

LLVM gets the kernels as OpenCL C. Both run on the emulator, at full size, and both must agree with XLA.
"""

import statistics
import subprocess
import sys
import tempfile
from math import prod
from pathlib import Path

from workloads import RACE

from irkit.backends.c_family.source import kernels_by_name
from irkit.backends.opencl.text import print_opencl
from irkit.backends.rdna3.aot import Launchable, build_program
from irkit.backends.rdna3.report import occupancy
from irkit.builtin import default_registry
from irkit.core.passes import build_pipeline, run_pipeline
from irkit.core.text import parse_module
from irkit.dialects import opencl
from irkit.frontend.checking import first_difference
from irkit.isa.rdna3.code_object import read_kernel

CLANG = "clang-22 -x cl -cl-no-stdinc -target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O3 -w"
CLANG += " -cl-fp32-correctly-rounded-divide-sqrt -c k.cl && ld.lld-22 -shared k.o -o k.hsaco"
TYPES = "char uchar short ushort int uint long ulong float double".split()
ELEMENTWISE = {name: name for name in "floor ceil trunc copysign sqrt fma min max ldexp".split()}
ELEMENTWISE |= {"fabs": "abs", "rint": "roundeven", "popcount": "popcount"}


def library():
    """What the kernels use of OpenCL's library, from clang's own built-in functions."""
    lines = [f"typedef unsigned {name} u{name};" for name in TYPES[:8:2]]
    lines += [f"#define {name} __builtin_elementwise_{builtin}" for name, builtin in ELEMENTWISE.items()]
    for name in TYPES:
        lines += [f"#define as_{name}(x) __builtin_astype((x), {name})", f"#define convert_{name}(x) (({name})(x))"]
        for n in (2, 3, 4, 8, 16):
            lines.append(f"typedef {name} {name}{n} __attribute__((ext_vector_type({n})));")
            lines.append(f"#define as_{name}{n}(x) __builtin_astype((x), {name}{n})")
            lines.append(f"#define convert_{name}{n}(x) __builtin_convertvector((x), {name}{n})")
            for space in ("global", "local", "private") if n != 3 else ():
                head, loose = "static inline __attribute__((overloadable))", f"{name}{n}_{space}"
                lines.append(f"typedef {name}{n} __attribute__((aligned(sizeof({name})))) {loose};")
                lines.append(f"{head} {name}{n} vload{n}(int o, const {space} {name} *p) {{")
                lines.append(f"  return *(const {space} {loose} *)p; }}")
                lines.append(f"{head} void vstore{n}({name}{n} x, int o, {space} {name} *p) {{")
                lines.append(f"  *({space} {loose} *)p = x; }}")
    for ours, theirs in (("group", "workgroup"), ("local", "workitem")):
        x, y, z = (f"__builtin_amdgcn_{theirs}_id_{axis}()" for axis in "xyz")
        lines.append(f"#define get_{ours}_id(n) (n == 0 ? {x} : n == 1 ? {y} : {z})")
    fence = '__builtin_amdgcn_fence(__ATOMIC_{}, "workgroup")'.format
    lines.append(f"#define barrier(x) {fence('RELEASE')}, __builtin_amdgcn_s_barrier(), {fence('ACQUIRE')}")
    lines += ["#define all(x) (__builtin_reduce_and(x) < 0)", "#define select(x, y, c) ((c) ? (y) : (x))"]
    return "\n".join([*lines, "#define INFINITY __builtin_inff()", '#define NAN __builtin_nanf("")', ""])


def lowered(module, pipeline):
    registry, module = default_registry(), module.clone()
    run_pipeline(registry.context(), module, build_pipeline(registry, pipeline), verify_each=False)
    return module


def programs(text):
    """Ours, and the same host code with LLVM's kernels."""
    module = lowered(parse_module(default_registry().context(), text), "set-target{device=gfx1100},lower-to-uop")
    native, source = lowered(module, "lower-to-rdna3"), lowered(module, "legalize,fit-device,cse,uop-to-opencl")
    ours, theirs = build_program(native), build_program(native)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cl").write_text(library() + print_opencl(source))
        subprocess.run(CLANG, shell=True, cwd=folder, check=True)
        theirs.device.code_object = Path(folder, "k.hsaco").read_bytes()
    theirs.device.kernels = {
        op.sym_name.data: Launchable.of(op, name) for name, op in kernels_by_name(source, opencl.Kernel).items()
    }
    return ours, theirs


def lowest_occupancy(device):
    kernels = [(read_kernel(device.code_object, x.name), x) for x in device.kernels.values()]
    return min(occupancy(kernel.vgprs, kernel.lds_bytes, prod(x.local)) for kernel, x in kernels)


def main(names):
    print("| Workload | Ours | LLVM's | Ratio | Our occupancy | LLVM's |\n|---|--:|--:|--:|--:|--:|")
    ratios, no_lower = [], 0
    for name in names:
        inputs, both = RACE[name].inputs(), programs(RACE[name].stablehlo())
        expected = RACE[name].expected(inputs)
        for program in both:
            assert (fault := first_difference(program.run(inputs), expected)) is None, f"{name}: {fault}"
        counts, waves = [x.device.executed.total() for x in both], [lowest_occupancy(x.device) for x in both]
        ratios.append(counts[0] / counts[1])
        no_lower += waves[0] >= waves[1]
        print(f"| {name} | {counts[0]:,} | {counts[1]:,} | {ratios[-1]:.2f} | {waves[0]} | {waves[1]} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.3f}; occupancy no lower on {no_lower} of {len(names)}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(RACE))
