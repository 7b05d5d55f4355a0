"""From a module of CUDA kernels to source, and on through NVRTC, which needs no GPU."""

from __future__ import annotations

from typing import Any

from xdsl.dialects.builtin import ModuleOp

from irkit.backends.c_family.source import print_source
from irkit.backends.cuda.driver import FIRST_WITH_MMA, checked
from irkit.core.diagnostics import IrkitError
from irkit.dialects import cuda

EXACT = "--fmad=false"
"""Division, square roots and denormals are exact by default."""


def print_cuda(module: ModuleOp) -> str:
    return print_source(cuda.Kernel, module, [f"// Build with {EXACT}."])


def _output(nvrtc: Any, program: Any, kind: str) -> bytes:
    contents = bytearray(checked(getattr(nvrtc, f"nvrtcGet{kind}Size")(program)))
    checked(getattr(nvrtc, f"nvrtcGet{kind}")(program, contents))
    return bytes(contents)


def compile_source(source: str, architecture: str) -> bytes:
    """Machine code for an architecture such as `sm_90`, or PTX for one such as `compute_90`."""
    try:
        from cuda.bindings import nvrtc

        program = checked(nvrtc.nvrtcCreateProgram(source.encode(), b"irkit.cu", 0, [], []))
    except (ImportError, RuntimeError):
        raise IrkitError("CUDA needs cuda-bindings and NVRTC: pip install 'irkit[cuda]'") from None
    try:
        options = [option.encode() for option in (EXACT, "-w", f"--gpu-architecture={architecture}")]
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
            raise IrkitError(f"NVRTC failed: {_output(nvrtc, program, 'ProgramLog')[:-1].decode().strip()}")
        return _output(nvrtc, program, "CUBIN" if architecture.startswith("sm_") else "PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def emit_ptx(module: ModuleOp) -> str:
    return compile_source(print_cuda(module), f"compute_{FIRST_WITH_MMA}")[:-1].decode()
