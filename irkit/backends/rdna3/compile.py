"""Compiles a form to machine code, through `uop` and the LLVM back end."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from irkit.backends.llvm.native import compile_object
from irkit.backends.llvm.text import print_llvm
from irkit.backends.rdna3.forms import Form
from irkit.backends.rdna3.memory import access_memory
from irkit.backends.rdna3.operations import Execution
from irkit.backends.rdna3.registers import Registers
from irkit.backends.rdna3.state import HANDLER_ARGUMENTS
from irkit.core.builder import Builder
from irkit.core.forks import collector_paused
from irkit.core.machine import Machine
from irkit.core.passes import run_pipeline
from irkit.dialects import uop
from irkit.dialects.irkit import TARGET, TargetAttr
from irkit.dialects.types import INDEX, U8, U32, buffer
from irkit.dialects.uop_builder import UopBuilder
from irkit.isa.rdna3.semantics import SEMANTICS
from irkit.lowering.uop_to_llvm import UopToLlvm
from irkit.passes.dce import DCE
from irkit.passes.math import ExpandMath

_BUFFERS = {"wave": U32, "steps": U32, "regions": INDEX, "bytes": U8, "words": U32}
_ENDLESS = 1 << 48


def handler_module(form: Form) -> tuple[ModuleOp, list[str]]:
    """A kernel whose group id is the number of a step, and the messages of the faults that are its own."""
    types = [buffer(_BUFFERS[name], (_ENDLESS,)) if name in _BUFFERS else INDEX.type for name in HANDLER_ARGUMENTS]
    module, body = ModuleOp([]), Block(arg_types=types)
    Builder(module.body.block).create(uop.Kernel, blocks=[body], sym_name="handler", groups=(_ENDLESS,), local=(1,))
    registers, first = Registers(UopBuilder(body), form), form.operations[0]
    if "MEM[" in SEMANTICS[first.name]:
        access_memory(registers, first)
    else:  # both halves of a dual-issue instruction read before either writes
        for execution in [Execution(registers, operation).run() for operation in form.operations]:
            execution.finish()
    return module, registers.messages


def compile_handler(form: Form, machine: Machine) -> tuple[bytes, list[str]]:
    with collector_paused():
        module, messages = handler_module(form)
        module.attributes[TARGET] = TargetAttr(machine)
        run_pipeline(Context(), module, [DCE(), ExpandMath(), DCE(), UopToLlvm()], verify_each=False)
        return compile_object(print_llvm(module), machine), messages
