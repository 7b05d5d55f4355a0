"""Objects and headers, linked into C programs that run with no Python, here and on an emulated ARM64."""

import re
import subprocess

import numpy as np
import pytest
from programs import attention, dense, softmax
from support import build, emit_assembly, emit_object, lower

import irkit
from irkit.backends.aot import emit_header
from irkit.core.text import print_ir
from irkit.frontend.checking import first_difference, seeded_inputs

DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include "model.h"
#include "other.h"

static float *input(size_t count) {
  float *values = malloc(count * sizeof(float));
  return fread(values, sizeof(float), count, stdin) == count ? values : NULL;
}

int main(void) {
  float *x = input(203 * 67), *w = input(67 * 131), *bias = input(131);
  float *y = malloc(203 * 131 * 4), *z = malloc(203 * 131 * 4);
  irkit_main_run(x, w, bias, y, malloc(IRKIT_MAIN_ARENA_BYTES));
  irkit_other_run(y, z, malloc(IRKIT_OTHER_ARENA_BYTES));
  fwrite(z, sizeof(float), 203 * 131, stdout);
}
"""
MODEL = build(dense, (203, 67), (67, 131), (131,))
OTHER = print_ir(build(softmax, (203, 131))).replace("@main", "@other")


@pytest.mark.parametrize(
    ("cpu", "compiler", "emulator"), [("host", "gcc", None), ("neon", "aarch64-linux-gnu-gcc", "qemu-aarch64")]
)
def test_a_c_program_links_two_objects(tool, tmp_path, cpu, compiler, emulator):
    for name, source in [("model", MODEL), ("other", OTHER)]:
        module = lower(source, f"set-target{{cpu={cpu} threads=3}},lower-to-llvm")
        (tmp_path / f"{name}.o").write_bytes(emit_object(module))
        (tmp_path / f"{name}.h").write_text(emit_header(module))
    (tmp_path / "main.c").write_text(DRIVER)
    flags = ["-Wall", "-Werror", "-pthread", *["-static"] * bool(emulator)]
    subprocess.run([tool(compiler), *flags, "main.c", "model.o", "other.o", "-o", "main"], cwd=tmp_path, check=True)
    judge = irkit.compile(MODEL, "interp")
    inputs = seeded_inputs(judge.signature)
    command = [*([tool(emulator)] if emulator else []), tmp_path / "main"]
    output = subprocess.run(command, input=b"".join(map(bytes, inputs)), stdout=subprocess.PIPE, check=True).stdout
    expected = irkit.compile(OTHER, "interp")(judge(*inputs))
    assert first_difference([np.frombuffer(output, "f4").reshape(203, 131)], [expected]) is None


def test_the_triple_decides_the_format():
    module = lower(MODEL, "set-target{cpu=neon triple=arm64-apple-darwin},lower-to-llvm")
    assert emit_object(module)[:4] == b"\xcf\xfa\xed\xfe"
    assert "_irkit_main:" in emit_assembly(module)


def test_a_name_that_c_cannot_spell_is_refused():
    with pytest.raises(irkit.IrkitError, match="C cannot name"):
        emit_header(lower(OTHER.replace("@other", '@"*/ evil("'), "lower-to-llvm"))


@pytest.mark.parametrize(
    ("cpu", "fma"), [("avx512", r"vfmadd231ps.*zmm"), ("avx2", r"vfmadd231ps.*ymm"), ("neon", "fmla")]
)
def test_the_inner_loop_of_a_product_does_not_spill(cpu, fma):
    module = build(lambda b, x, w: b.dot(x, w, ([1], [0])), (240, 256), (256, 256))
    blocks = re.split(r"^\.LBB", emit_assembly(lower(module, f"set-target{{cpu={cpu}}},lower-to-llvm")), flags=re.M)
    loop = re.split(r"\n\t(?:j|b\.|cbn?z)", max(blocks, key=lambda block: len(re.findall(fma, block))))[0]
    assert len(re.findall(fma, loop)) >= 12
    assert not re.search(r"%rsp|\[sp", loop)


def test_mlir_reads_our_llvm_dialect(tool):
    text = print_ir(lower(build(attention, *[(2, 35, 19)] * 3), "set-target{cpu=avx2},lower-to-llvm"))
    command = [tool("mlir-opt-22"), "--allow-unregistered-dialect"]
    assert (
        "llvm.func @irkit_main"
        in subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout
    )
