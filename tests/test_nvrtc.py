"""NVIDIA's own compiler must take our CUDA source. It needs no GPU."""

import io
import json
import random
import re

import pytest
from elftools.elf.elffile import ELFFile
from support import lower
from workloads import ALL

from irkit import IrkitError
from irkit.backends.cuda.nvrtc import compile_source, emit_ptx, print_cuda

pytest.importorskip("cuda.bindings")
FRAME_SIZE = b"\x04\x11\x08\x00"
"""Begins the entry of `.nv.info` that has a kernel's symbol and the bytes of its stack."""


def stack_bytes(text):
    cubin = compile_source(print_cuda(lower(text, "lower-to-cuda")), "sm_90")
    info = ELFFile(io.BytesIO(cubin)).get_section_by_name(".nv.info").data()
    return [int.from_bytes(x, "little") for x in re.findall(re.escape(FRAME_SIZE) + b"....(....)", info, re.DOTALL)]


@pytest.mark.parametrize(
    "name", ["softmax", "column_stats", "matmul_odd", "conv3x3_relu", "llama_decode", "matmul_bf16"]
)
def test_nothing_spills(name):
    assert set(stack_bytes(ALL[name].stablehlo())) == {0}


def test_a_stack_would_be_seen():
    kernel = """uop.kernel @k(%x: memref<1xf32>, %i: index, %j: index) {
      %zero = uop.constant 0 : index
      %table = uop.alloc private : memref<64xf32>
      %0 = uop.load %x[%zero] : f32
      uop.store %0, %table[%i]
      %1 = uop.load %table[%j] : f32
      uop.store %1, %x[%zero]
    }"""
    assert stack_bytes(kernel)[0] >= 256


def test_a_sample_of_the_public_programs(shared):
    cases = shared / "conformance/cases"
    for name in random.Random(1).sample(sorted(json.loads((cases / "index.json").read_text())), 24):
        assert ".target sm_80" in emit_ptx(lower((cases / f"{name}.mlir").read_text(), "lower-to-cuda"))


@pytest.mark.parametrize(("name", "instruction"), [("matmul_bf16", "mma.sync"), ("softmax", "shfl.sync")])
def test_waves_work_together(name, instruction):
    assert instruction in emit_ptx(lower(ALL[name].stablehlo(), "lower-to-cuda"))


def test_an_error_is_reported():
    with pytest.raises(IrkitError, match=r"NVRTC failed: irkit\.cu\(1\): error"):
        compile_source("nonsense", "sm_90")
