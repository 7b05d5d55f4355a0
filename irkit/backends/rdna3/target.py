"""The `rdna3` target: irkit's own code for gfx1100, run on the emulator."""

from __future__ import annotations

from typing import TYPE_CHECKING

from irkit.backends.program import Program, Target
from irkit.core.machine import DEVICES

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


def _load(module: ModuleOp) -> Program:
    from irkit.backends.rdna3.aot import build_program

    return build_program(module)


_EMITTERS = {
    "asm": "irkit.backends.rdna3.aot:emit_assembly",
    "obj": "irkit.backends.rdna3.aot:emit_object",
    "report": "irkit.backends.rdna3.report:print_report",
    "report-json": "irkit.backends.rdna3.report:print_json",
}
TARGET = Target("lower-to-rdna3", _load, machine=DEVICES["gfx1100"], emitters=_EMITTERS)
