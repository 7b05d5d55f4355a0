"""Lowers `uop` to the `llvm` dialect: loops become blocks, buffers pointers, and launches calls of the thread pool.

    %1 = uop.load %x[%i] if %mask else %zero : vector<16xf32>

becomes

    %0 = llvm.getelementptr %x[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    %1 = llvm.call_intrinsic "llvm.masked.load"(%0, %mask, %zero) : (...) -> vector<16xf32>

The program `@main` becomes `void irkit_main(void **buffers, void *arena)`.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import builtin, llvm
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from irkit.analysis.launches import KERNEL_PREFIX, Launches
from irkit.analysis.levels import require_uop
from irkit.analysis.memory import CACHE_LINE
from irkit.core.builder import Builder
from irkit.core.machine import Machine
from irkit.core.signature import LAUNCH
from irkit.dialects import uop
from irkit.dialects.types import I8, I64
from irkit.lowering.legalize import legalize
from irkit.lowering.stopping import make_loops_stoppable
from irkit.lowering.uop_to_llvm.builder import POINTER
from irkit.lowering.uop_to_llvm.functions import FunctionLowering
from irkit.passes.set_target import target_of

ON_LOWERED = ContextVar[Callable[[Operation, Machine], None]]("on_lowered", default=lambda op, machine: None)
"""Is shown each function and constant as soon as it is whole, and a constant before the functions that use it."""
_LAUNCHER = llvm.LLVMFunctionType([POINTER, POINTER, I64.type, POINTER, I64.type, I64.type])


def _function(old: uop.Definition, launches: Launches, machine: Machine) -> llvm.FuncOp:
    body, is_kernel = FunctionLowering(old, launches, machine).run(), isinstance(old, uop.Kernel)
    name, signature = old.sym_name.data, llvm.LLVMFunctionType(body.blocks[0].arg_types)
    symbol = KERNEL_PREFIX + name if is_kernel else f"irkit_{name}"
    function = llvm.FuncOp(symbol, signature, llvm.LinkageAttr("external"), body=body)
    function.attributes |= old.attributes | (launches.attributes(old) if isinstance(old, uop.Program) else {})
    return function


def _constant(name: str, contents: bytes) -> llvm.GlobalOp:
    padded = contents or bytes(1)
    value = builtin.DenseIntOrFPElementsAttr(builtin.TensorType(I8.type, [len(padded)]), builtin.BytesAttr(padded))
    array = llvm.LLVMArrayType(builtin.IntAttr(len(padded)), I8.type)
    return llvm.GlobalOp(array, name, "private", constant=True, value=value, alignment=CACHE_LINE)


@dataclass(frozen=True)
class UopToLlvm(ModulePass):
    name = "uop-to-llvm"
    removes = ("uop",)

    def apply(self, ctx: Context, op: builtin.ModuleOp) -> None:
        require_uop(op)
        legalize(op)
        make_loops_stoppable(op)
        machine, b = target_of(op), Builder(op.body.block)
        launches, show = Launches(op, machine), ON_LOWERED.get()
        constants: list[Operation] = []
        for old in [x for cls in (uop.Kernel, uop.Program) for x in op.ops if isinstance(x, cls)]:
            b.location = old.location
            function = b.insert(_function(old, launches, machine))
            old.detach()  # nothing outside uses its values, so they need not be unlinked
            new = [_constant(name, contents) for contents, name in list(launches.constants.items())[len(constants) :]]
            constants += new
            for each in (*new, function):
                show(each, machine)
        b.location, b.anchor = op.location, op.body.block.first_op
        for constant in constants:
            b.insert(constant)
        if launches.launched:
            b.insert(llvm.FuncOp(LAUNCH, _LAUNCHER, llvm.LinkageAttr("external")))
