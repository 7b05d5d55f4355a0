"""ARM64 assembly and objects, judged by LLVM's assembler, and by GCC's linker and C code under QEMU."""

import subprocess

import numpy as np
import pytest
from programs import dense, softmax
from support import build, emit_assembly, emit_object, lower

import irkit
from irkit.backends.aot import emit_header
from irkit.backends.llvm.aot import emit_pool
from irkit.core.text import print_ir
from irkit.frontend.checking import first_difference, seeded_inputs

MODEL = build(lambda b, x, w, bias: softmax(b, dense(b, x, w, bias)), (203, 67), (67, 131), (131,))
TABLE = """uop.program @"odd \\" name\\0A"() -> (%y: memref<7xi8>) {
  %0 = uop.data [1, 2, 3, 4, 5, 6, 7] : memref<7xi8>
  uop.copy %0, %y
}"""

# Calls `function(a, b)` with a pattern in every register that a callee must keep, and returns how many changed.
GUARD = "\n".join(
    [
        ".globl guarded\nguarded: stp x29, x30, [sp, #-176]!",
        *(f"str x{18 + n}, [sp, #{16 + 8 * n}]\nmov x{18 + n}, #{n + 100}" for n in range(11)),
        *(f"str d{8 + n}, [sp, #{104 + 8 * n}]\nmov x9, #{n + 200}\nfmov d{8 + n}, x9" for n in range(8)),
        "mov x29, sp\nblr x2\nmov x9, sp\ncmp x9, x29\ncset x0, ne",
        *(f"cmp x{18 + n}, #{n + 100}\ncinc x0, x0, ne\nldr x{18 + n}, [sp, #{16 + 8 * n}]" for n in range(11)),
        *(
            f"fmov x9, d{8 + n}\ncmp x9, #{n + 200}\ncinc x0, x0, ne\nldr d{8 + n}, [sp, #{104 + 8 * n}]"
            for n in range(8)
        ),
        'ldp x29, x30, [sp], #176\nret\n.section .note.GNU-stack,"",%progbits\n',
    ]
)
HEADERS = "#include <stdint.h>\n#include <stdio.h>\n#include <stdlib.h>\nlong guarded(void *, void *, void *);\n"


@pytest.fixture
def run_c(tool, tmp_path):
    def run(source, objects, *, stdin=b"", flags=("-static",)):
        files = {"main.c": (HEADERS + source).encode(), "guard.s": GUARD.encode()}
        files |= {f"{n}.o": data for n, data in enumerate(objects)}
        for name, data in files.items():
            (tmp_path / name).write_bytes(data)
        command = [tool("aarch64-linux-gnu-gcc"), "-Wall", "-Werror", "-Wl,--fatal-warnings", *flags, *files, "-lm"]
        subprocess.run([*command, "-pthread", "-o", "main"], cwd=tmp_path, check=True)
        command = [tool("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu", tmp_path / "main"]
        return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout

    return run


@pytest.mark.parametrize("pool", [False, True])
def test_c_runs_a_program_and_keeps_its_registers(run_c, tmp_path, pool):
    module = lower(MODEL, "set-target{cpu=neon threads=3},lower-to-arm64")
    (tmp_path / "model.h").write_text(emit_header(module))
    source = """#include "model.h"
        static float x[203 * 67], w[67 * 131], bias[131], y[203 * 131];
        int main(void) {
          if (!fread(x, sizeof x, 1, stdin) || !fread(w, sizeof w, 1, stdin)) return 1;
          if (!fread(bias, sizeof bias, 1, stdin)) return 1;
          void *buffers[] = {x, w, bias, y};
          if (guarded(buffers, malloc(IRKIT_MAIN_ARENA_BYTES), irkit_main)) return 2;
          fwrite(y, sizeof y, 1, stdout);
        }"""
    judge = irkit.compile(MODEL, "interp")
    inputs = seeded_inputs(judge.signature)
    objects = [emit_object(module), *([emit_pool(module)] if pool else [])]
    output = run_c(source, objects, stdin=b"".join(map(bytes, inputs)), flags=["-static" if pool else "-pie"])
    assert first_difference([np.frombuffer(output, "f4").reshape(203, 131)], judge.run(inputs)) is None
    assert (b"pthread_cond_broadcast" in (tmp_path / "main").read_bytes()) == pool


SCALARS = [("i8", "int8_t", -3), ("f32", "float", 1.5), ("ui16", "uint16_t", 60000), ("f64", "double", -2.25)] * 5
SCALARS += [("i32", "int32_t", -70000), ("i64", "int64_t", 1 << 40), ("i1", "_Bool", 1), ("f16", "_Float16", 0.5)]
MANY_ARGUMENTS = (
    f"uop.kernel @many({', '.join(f'%a{n}: {x[0]}' for n, x in enumerate(SCALARS))}, %out: memref<24xf64>) {{"
    + "".join(
        f"%i{n} = uop.constant {n} : index\n%v{n} = uop.cast %a{n} : f64\nuop.store %v{n}, %out[%i{n}]\n"
        for n in range(len(SCALARS))
    )
    + "}"
)


def test_a_kernel_takes_scalars_in_registers_and_on_the_stack(run_c):
    source = f"""void irkit_many({", ".join(x[1] for x in SCALARS)}, double *, void *, int64_t);
        int main(void) {{
          double out[24];
          irkit_many({", ".join(str(x[2]) for x in SCALARS)}, out, 0, 0);
          fwrite(out, sizeof out, 1, stdout);
        }}"""
    output = run_c(source, [emit_object(lower(MANY_ARGUMENTS, "set-target{cpu=neon},lower-to-arm64"))])
    assert list(np.frombuffer(output, "f8")) == [x[2] for x in SCALARS]


@pytest.mark.parametrize("count", [12, 4400])
def test_values_outlive_calls_to_c_in_a_frame_of_any_size(run_c, count):
    """With 4400 vectors the frame has 17 pages, and the last slots are too far for one instruction."""
    lines = [f"%n{n} = arm64.ldr.x %p, {8 * n} : !arm64.x" for n in range(12)]
    lines += [f"%v{n} = arm64.ldr.d %q, {8 * (n % 12)} : !arm64.v" for n in range(count)]
    arguments = ", ".join(f"%n{n}, %v{n}" for n in range(12))
    lines += [f"%t = arm64.call @weigh({arguments}) : !arm64.v", "%s0 = arm64.call @cbrt(%t) : !arm64.v"]
    lines += [f"%s{n + 1} = arm64.fadd.d %s{n}, %v{n} : !arm64.v" for n in range(count)]
    lines += [f"arm64.str.x %n{n}, %p, {88 - 8 * n}" for n in range(12)]
    text = "\n".join(
        ["arm64.func @f(%p: !arm64.x, %q: !arm64.x) {", *lines, f"arm64.str.d %s{count}, %q, 0\narm64.ret }}"]
    )
    source = f"""void f(long *, double *);
        double weigh({", ".join(f"long n{n}, double v{n}" for n in range(12))}) {{
          return {" + ".join(f"{n + 1} * n{n} * v{n}" for n in range(12))};
        }}
        int main(void) {{
          long p[12]; double q[12];
          for (int n = 0; n < 12; n++) p[n] = n, q[n] = n + 0.5;
          long changed = guarded(p, q, f);
          printf("%ld %ld %ld %f", changed, p[0], p[11], q[0]);
        }}"""
    total = np.cbrt(sum((n + 1) * n * (n + 0.5) for n in range(12))) + sum(n % 12 + 0.5 for n in range(count))
    output = run_c(source, [emit_object(lower(text, "set-target{cpu=neon},arm64-abi,regalloc"))])
    assert output.decode() == f"0 11 0 {total:f}"


@pytest.mark.parametrize("source", [print_ir(MODEL), TABLE, MANY_ARGUMENTS], ids=["model", "table", "arguments"])
def test_llvm_makes_our_object_from_our_assembly(tool, tmp_path, source):
    def output(*command):
        return subprocess.run([tool(command[0]), *command[1:]], cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout

    def linked(name):
        output("ld.lld-22", "-e", "0", "--oformat=binary", "--no-relax", name, "-o", "image")
        return (tmp_path / "image").read_bytes()

    module = lower(source, "set-target{cpu=neon},lower-to-arm64")
    (tmp_path / "ours.o").write_bytes(emit_object(module))
    (tmp_path / "ours.s").write_text(emit_assembly(module))
    output("llvm-mc-22", "-triple=aarch64-linux-gnu", "-filetype=obj", "ours.s", "-o", "llvm.o")
    output("aarch64-linux-gnu-as", "ours.s", "-o", "gnu.o")
    assert linked("ours.o").rstrip(b"\0") == linked("llvm.o").rstrip(b"\0") == linked("gnu.o").rstrip(b"\0")

    module = lower(source, "set-target{cpu=neon triple=arm64-apple-darwin},lower-to-arm64")
    (tmp_path / "darwin.s").write_text(emit_assembly(module))
    output("llvm-mc-22", "-triple=arm64-apple-darwin", "-filetype=obj", "darwin.s", "-o", "darwin.o")
    assert b" T _irkit_" in output("llvm-nm-22", "darwin.o")
    with pytest.raises(irkit.IrkitError, match="--emit=asm"):
        emit_object(module)
