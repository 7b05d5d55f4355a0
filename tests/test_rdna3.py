"""The `rdna3` target: our own code objects, on the emulator and beside LLVM's tools."""

import io
import os
import random
import re
import subprocess
import sys

import msgpack
import numpy as np
import pytest
import uop_cases
from elftools.elf.elffile import ELFFile
from programs import attention, dense, softmax
from support import assert_same_results, build, lower, styled

import irkit
from irkit.backends.rdna3 import EmulationError
from irkit.backends.rdna3.aot import build_program, emit_assembly, emit_object
from irkit.core.text import print_ir
from irkit.dialects.types import BF16, BOOL, DTYPES, F16, F32, F64, I8, I64
from irkit.passes.schedule.items import Style

FEWEST = {"instead": {"regalloc": "regalloc{max-regs=16}"}}
MODULES = {
    "dense": build(dense, (23, 37), (37, 29), (29,)),
    "softmax": build(softmax, (7, 131)),
    "attention": build(attention, *[(2, 19, 11)] * 3),
}
SAMPLES = {uop_cases.arithmetic: [I8, I64, F32], uop_cases.movement: [BOOL, F16, F64], uop_cases.control: [BOOL, I64]}


def op_cases():
    rng = random.Random(0)
    for part in SAMPLES:
        for dtype in DTYPES if os.environ.get("IRKIT_TEST_EVERYTHING") else SAMPLES[part]:
            lanes = rng.choice([3, 4]) if part is uop_cases.movement else 1 + (part is uop_cases.control)
            yield pytest.param(part, dtype, lanes, rng.choice([{}, FEWEST]), id=f"{part.__name__}-{lanes}x{dtype}")


@pytest.mark.parametrize(("part", "dtype", "lanes", "options"), list(op_cases()))
def test_primitives_give_the_interpreters_bits(part, dtype, lanes, options):
    k = uop_cases.kernel(part, dtype, lanes)
    module = lower(k.text())
    got = irkit.compile(module, "rdna3", cache=False, **options)(*k.arguments())
    assert uop_cases.differences(k, got, irkit.compile(module, "interp")(*k.arguments())) == []


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_division_and_square_roots_of_random_bits(dtype):
    x, y = np.frombuffer(np.random.default_rng(0).bytes(dtype.bytes << 17), dtype.numpy).reshape(2, -1)
    module = build(lambda b, x, y: (b.apply("div", x, y), b.apply("sqrt", x)), *[(dtype, x.shape)] * 2)
    np.testing.assert_array_equal(irkit.compile(module, "rdna3")(x, y), (x / y, np.sqrt(x)))


DIVERGENT = """
uop.kernel @k(%x: memref<40xi32>, %out: memref<40xi32>) local [40] {
  %id = uop.local_id axis = 0 : index
  %none = uop.constant 0 : index
  %zero = uop.constant 0 : i32
  %one = uop.constant 1 : i32
  %three = uop.constant 3 : i32
  %first = uop.load %x[%id] : i32
  %positive = uop.gt %first, %zero : i1
  %steps = uop.if %positive {
    %last, %count = uop.while (%n = %first, %k = %zero) {
      %more = uop.gt %n, %one : i1
      uop.yield %more
    } do (%n: i32, %k: i32) {
      %bit = uop.and %n, %one : i32
      %odd = uop.eq %bit, %one : i1
      %next = uop.if %odd {
        %tripled = uop.mul %n, %three : i32
        %up = uop.add %tripled, %one : i32
        uop.yield %up
      } else {
        %down = uop.shr %n, %one : i32
        uop.yield %down
      }
      %later = uop.add %k, %one : i32
      uop.yield %next, %later
    }
    uop.yield %count
  } else {
    %sum = uop.for %i = %none to %id carry(%total = %zero) {
      %term = uop.load %x[%i] : i32
      %grown = uop.add %total, %term : i32
      uop.yield %grown
    }
    uop.yield %sum
  }
  uop.store %steps, %out[%id]
}
uop.program @main(%x: memref<40xi32>) -> (%out: memref<40xi32>) {
  uop.launch @k(%x, %out)
}"""


@pytest.mark.parametrize("options", [{}, FEWEST])
def test_work_items_that_part_ways(options):
    def collatz(n):
        return n > 1 and 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    x = np.random.default_rng(0).integers(-30, 60, 40, "i4")
    expected = [collatz(n) if n > 0 else x[:i].sum() for i, n in enumerate(x)]
    assert irkit.compile(DIVERGENT, "rdna3", **options)(x).tolist() == expected


@pytest.mark.parametrize("name", MODULES)
@pytest.mark.parametrize(
    "stop", ["lower-to-uop,uop-to-rdna3", "lower-to-uop,uop-to-rdna3,regalloc{max-regs=16}", "lower-to-rdna3"]
)
def test_a_dump_resumes_the_pipeline(name, stop):
    dump = print_ir(lower(MODULES[name], f"set-target{{device=gfx1100}},{stop}"))
    assert_same_results(dump, MODULES[name], "rdna3")


def test_results_are_made_in_the_tuple_that_is_stored():
    text = emit_assembly(lower(build(lambda b, x, y: b.apply("mul", x, y), (4096,), (4096,)), "lower-to-rdna3"))
    assert "global_store_b128" in text and "mov_b32" not in text and "v_swap" not in text


@pytest.mark.parametrize(("made", "budget"), [("v_mov_b32 {}", range(90, 97)), ("v_xor_b32 {}, %id", range(130, 145))])
def test_allocation_aims_at_an_occupancy_but_does_not_spill_for_it(made, budget):
    """130 values are each used twice. Constants can be made again, and the others must stay."""
    lines = [f"%v{n} = rdna3.{made.format(n + 100)} : !rdna3.v" for n in range(130)]
    lines += [f"rdna3.ds_store_b32 %id, %v{n % 130}" for n in range(260)]
    head = "rdna3.func @f(%p: !rdna3.s2, %x: !rdna3.s, %y: !rdna3.s, %z: !rdna3.s, %id: !rdna3.v) {"
    text = print_ir(lower("\n".join([head, *lines, "rdna3.end", "}"]), "regalloc"))
    assert "mach.spill" not in text
    assert 1 + max(map(int, re.findall(r"!rdna3.v<(\d+)>", text))) in budget


def test_branches_that_hop():
    module = lower(in_style(product(F32, 64, 64, 64), rows=8), "lower-to-rdna3,rdna3-branches{reach=1024}")
    assert "_hop" in print_ir(module)
    assert_same_results(module, lower(product(F32, 64, 64, 64)), "rdna3")


def test_public_programs(shared):
    command = [sys.executable, shared / "conformance/run.py", "--target", "rdna3", "--sample", "15"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert "rdna3: 15 passed, 0 failed" in run.stdout, run.stdout + run.stderr


@pytest.mark.parametrize("wait", ["vmcnt", "lgkmcnt", "depctr"])
def test_the_waits_are_needed(wait):
    lines = print_ir(lower(MODULES["softmax"], "lower-to-rdna3")).splitlines()
    program = build_program(lower("\n".join(line for line in lines if wait not in line)))
    with pytest.raises(EmulationError, match=wait):
        program(np.ones((7, 131), "f4"))


def contents(code_object):
    """The code and the descriptor of each kernel, and the metadata. A descriptor's distance to its code is left out."""
    elf, found = ELFFile(io.BytesIO(code_object)), {}
    for symbol in elf.get_section_by_name(".dynsym").iter_symbols():
        if symbol["st_size"] > 1:
            section = elf.get_section(symbol["st_shndx"])
            data = section.data()[symbol["st_value"] - section["sh_addr"] :][: symbol["st_size"]]
            found[symbol.name] = data[:16] + data[24:] if symbol.name.endswith(".kd") else data
    [note] = elf.get_section_by_name(".note").iter_notes()
    return found, msgpack.unpackb(note["n_descdata"]), (elf["e_type"], elf["e_flags"], dict(elf["e_ident"]))


@pytest.mark.parametrize("name", ["dense", "attention"])
def test_llvm_makes_our_object_from_our_assembly(name, tool, tmp_path):
    def run(*command):
        done = subprocess.run([tool(command[0]), *command[1:]], capture_output=True, text=True, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    module = lower(MODULES[name], "lower-to-rdna3")
    (tmp_path / "k.s").write_text(emit_assembly(module))
    (tmp_path / "ours").write_bytes(ours := emit_object(module))
    run("llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-filetype=obj", "k.s", "-o", "k.o")
    run("ld.lld-22", "-shared", "k.o", "-o", "theirs")
    assert contents(ours) == contents((tmp_path / "theirs").read_bytes())
    assert "s_endpgm" in run("llvm-objdump-22", "-d", "ours")
    assert ".wavefront_size: 32" in run("llvm-readelf-22", "--all", "--notes", "ours")


IN_UOP = """
uop.kernel @k(%x: memref<64xf32>, %n: i16, %by: f32) groups [2, 2, 2] local [4, 4, 4] {
  %tile = uop.alloc local : memref<64xf32>
  %id = uop.local_id axis = 0 : index
  uop.store %by, %tile[%id]
}"""
IN_C = """
#define ID(x) (__builtin_amdgcn_##x##_id_x() + __builtin_amdgcn_##x##_id_y() + __builtin_amdgcn_##x##_id_z())
kernel __attribute__((reqd_work_group_size(4, 4, 4))) void irkit_k(global float *x, short n, float by) {
  volatile local float tile[64];
  tile[ID(workitem) + ID(workgroup)] = by;
}"""


def test_the_descriptor_and_the_metadata_are_clangs(tool, tmp_path):
    (tmp_path / "k.cl").write_text(IN_C)
    flags = "-x cl -target amdgcn-amd-amdhsa -mcpu=gfx1100 -mcode-object-version=5 -nogpulib -O3 -c k.cl"
    subprocess.run([tool("clang-22"), *flags.split()], cwd=tmp_path, check=True)
    subprocess.run([tool("ld.lld-22"), "-shared", "k.o", "-o", "k"], cwd=tmp_path, check=True)
    ours, theirs = contents(emit_object(lower(IN_UOP, "lower-to-rdna3"))), contents((tmp_path / "k").read_bytes())
    descriptors = [x[0]["irkit_k.kd"] for x in (ours, theirs)]
    assert len({x[:36] + x[40:] for x in descriptors}) == 1  # the word between follows the length of the code
    [mine], [clangs] = ours[1].pop("amdhsa.kernels"), theirs[1].pop("amdhsa.kernels")
    assert ours[1:] == theirs[1:]
    assert all(x.items() <= y.items() for x, y in zip(mine.pop(".args"), clangs[".args"], strict=True))
    assert {key for key in mine if mine[key] != clangs[key]} <= {".sgpr_count", ".vgpr_count"}


def in_style(text, **style):
    return styled(lower(text, "set-target{device=gfx1100}"), lambda _: Style(**style))


def product(dtype, m, k, n):
    x, w, y = f"tensor<{m}x{k}x{dtype}>", f"tensor<{k}x{n}x{dtype}>", f"tensor<{m}x{n}xf32>"
    return f"""func.func @main(%x: {x}, %w: {w}) -> {y} {{
      %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ({x}, {w}) -> {y}
      func.return %0 : {y}
    }}"""


@pytest.mark.parametrize(
    ("dtype", "sizes", "target"),
    [
        (F16, (131, 53, 70), "rdna3"),
        (BF16, (256, 2100, 48), "rdna3"),
        (BF16, (19, 23, 17), "rdna3"),
        (F16, (19, 23, 17), "interp"),
    ],
    ids=str,
)
def test_products_of_halves_use_wmma(dtype, sizes, target):
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-8, 8, shape).astype(dtype.numpy) for shape in (sizes[:2], sizes[1:]))
    module = lower(in_style(product(dtype, *sizes), rows=2), "lower-to-uop")
    assert "uop.wave_product" in print_ir(module)
    np.testing.assert_array_equal(irkit.compile(module, target)(x, w), x.astype("f8") @ w.astype("f8"))


@pytest.mark.parametrize(("old", "new"), [(" wmma", ""), ("i by 8 item", "i by 4 item")])
def test_a_matrix_loop_that_does_not_fit_is_unrolled(old, new):
    text = print_ir(in_style(product(F16, 32, 16, 32), rows=2))
    assert "k matrix" in text and old in text
    module = lower(text.replace(old, new), "lower-to-uop")
    assert "uop.wave_product" not in print_ir(module)
    assert_same_results(module, lower(text), "rdna3")


PRIVATE = """
uop.kernel @k(%out: memref<40xi64>, %flag: i1, %small: i8, %large: i64, %turn: index) local [40] {
  %own = uop.alloc private : memref<2000xi64>
  %id = uop.local_id axis = 0 : index
  %none = uop.constant 0 : index
  %all = uop.constant 2000 : index
  %wide = uop.cast %small : i64
  %factor = uop.select %flag, %wide, %large : i64
  uop.for %i = %none to %all {
    %n = uop.cast %i : i64
    %product = uop.mul %n, %factor : i64
    %sum = uop.add %product, %large : i64
    uop.store %sum, %own[%i]
  }
  %at = uop.mul %id, %turn : index
  %found = uop.load %own[%at] : i64
  uop.store %found, %out[%id]
}
uop.program @main() -> (%out: memref<40xi64>) {
  %flag = uop.constant true : i1
  %small = uop.constant -3 : i8
  %large = uop.constant 1099511627776 : i64
  %turn = uop.constant 50 : index
  uop.launch @k(%out, %flag, %small, %large, %turn)
}"""


def test_private_memory_and_scalar_arguments():
    assert (irkit.compile(PRIVATE, "rdna3")() == np.arange(40) * -150 + (1 << 40)).all()
