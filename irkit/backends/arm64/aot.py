"""What becomes of a module's machine code: assembly, an ELF object, or a program to call."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from irkit.backends.aot import machine_code
from irkit.backends.arm64.code import unit_of
from irkit.backends.arm64.emulator import EmulatedProgram
from irkit.backends.arm64.launcher import SERIAL_LAUNCH
from irkit.backends.llvm.program import MachineCode, NativeProgram
from irkit.backends.program import Program
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import PRESETS, host, missing_here
from irkit.core.signature import LAUNCH
from irkit.isa import elf
from irkit.isa.arm64.objects import Function, Unit, build_object, print_assembly


def _self_contained(module: ModuleOp) -> Unit:
    """The launcher is weak, so the thread pool takes its place in an executable that has that too."""
    unit = unit_of(module)
    launches = any(LAUNCH in getattr(line, "values", ()) for function in unit.functions for line in function.lines)
    if not launches or any(function.name == LAUNCH for function in unit.functions):
        return unit
    return unit._replace(functions=[*unit.functions, Function(LAUNCH, SERIAL_LAUNCH, elf.WEAK)])


def emit_assembly(module: ModuleOp) -> str:
    return print_assembly(_self_contained(module))


def emit_object(module: ModuleOp) -> bytes:
    if (unit := _self_contained(module)).darwin:
        raise IrkitError.at(module, "objects are ELF, which Darwin does not link; use '--emit=asm' and assemble that")
    return elf.write_elf(build_object(unit))


def _loadable(module: ModuleOp, *, darwin: bool) -> tuple[MachineCode, elf.ObjectFile]:
    """Without a launcher, and with the kernels exported for the profiler. Darwin's loader adds the underscores."""
    unit = unit_of(module, elf.GLOBAL)._replace(darwin=False)
    file = build_object(unit._replace(darwin=darwin))
    return machine_code(module, elf.write_elf(file), spell=unit.symbol), file


def emulated_program(module: ModuleOp) -> EmulatedProgram:
    return EmulatedProgram(*_loadable(module, darwin=False))


def build_program(module: ModuleOp) -> Program:
    if missing_here(PRESETS["neon"]):
        return emulated_program(module)
    return NativeProgram(_loadable(module, darwin=host().is_darwin)[0])
