"""The `llvm` target. Its `program` module loads machine code without xDSL, which is what makes a cache hit quick."""

from __future__ import annotations

from typing import TYPE_CHECKING

from irkit.backends.program import Program, Target
from irkit.core.machine import Machine, host, missing_here

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


def _load(module: ModuleOp) -> Program:
    from irkit.backends.llvm.build import build_program

    return build_program(module)


def _stands_in(machine: Machine) -> Machine | None:
    """`uop` for one CPU runs on any."""
    if machine.local_bytes:
        return None
    return host() if missing_here(machine) else machine


_EMITTERS = {
    "llvm": f"{__name__}.text:print_llvm",
    "asm": f"{__name__}.aot:emit_assembly",
    "obj": f"{__name__}.aot:emit_object",
    "pool": f"{__name__}.aot:emit_pool",
    "header": "irkit.backends.aot:emit_header",
}
TARGET = Target(
    "lower-to-llvm",
    _load,
    emitters=_EMITTERS,
    stands_in=_stands_in,
    places=f"{__name__}.places:assembly_lines",
    overlapped=f"{__name__}.build:overlapped_build",
)
