"""The `arm64` target: irkit's own machine code, run natively on an ARM64 host and under Unicorn elsewhere."""

from __future__ import annotations

from typing import TYPE_CHECKING

from irkit.backends.program import Program, Target
from irkit.core.machine import PRESETS, Machine, host, missing_here

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


def _load(module: ModuleOp) -> Program:
    from irkit.backends.arm64.aot import build_program

    return build_program(module)


def _machine() -> Machine:
    """This one if it is an ARM64, and otherwise a typical one."""
    return PRESETS["neon"] if missing_here(PRESETS["neon"]) else host()


_EMITTERS = {
    "asm": f"{__name__}.aot:emit_assembly",
    "obj": f"{__name__}.aot:emit_object",
    "header": "irkit.backends.aot:emit_header",
    "report": f"{__name__}.report:print_report",
    "report-json": f"{__name__}.report:print_json",
}
TARGET = Target("lower-to-arm64", _load, machine=_machine, emitters=_EMITTERS)
