"""Moves the constant of each index sum to its end, so that sums which differ only there share the rest.

    %0 = uop.add %i, %c1 : index
    %1 = uop.mul %0, %c100 : index
    %2 = uop.add %row, %1 : index

becomes

    %1 = uop.mul %i, %c100 : index
    %2 = uop.add %row, %1 : index
    %3 = uop.add %2, %c100 : index

After `unroll`, all the copies of a loop's body then have one multiplication between them, and an access can take its
constant as an offset. A constant that was added outside a loop stays there.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_uop_kernels
from irkit.core.builder import replace
from irkit.dialects import uop
from irkit.dialects.scalar import splat_of
from irkit.dialects.types import INDEX
from irkit.dialects.uop_builder import UopBuilder
from irkit.passes.dce import remove_dead_ops

_LARGEST_CONSTANT = 1 << 60
"""Beyond this the new constant might not be an index."""


def _split(value: SSAValue, block: Block) -> tuple[SSAValue, int]:
    """A value and the constant that this block adds to it."""
    op = value.owner
    if isinstance(op, uop.Elementwise) and op.SCALAR == "add" and op.parent is block:
        constant = splat_of(op.inputs[1])
        return (value, 0) if constant is None else (op.inputs[0], constant)
    return value, 0


def _reduced(op: uop.Elementwise, b: UopBuilder) -> SSAValue | None:
    """The builder finds the values that it has made before."""
    (x, first), (y, second), number = (
        _split(op.inputs[0], b.block),
        _split(op.inputs[1], b.block),
        splat_of(op.inputs[1]),
    )
    if op.SCALAR == "mul":
        if number is None:
            return None
        constant = first * number
    else:
        if number is not None:
            y, second = b.constant(0, INDEX), number
        constant = first + second if op.SCALAR == "add" else first - second
    return b.apply("add", b.apply(op.SCALAR, x, y), constant) if abs(constant) < _LARGEST_CONSTANT else None


def _visit(block: Block, b: UopBuilder) -> None:
    for op in list(block.ops):
        if isinstance(op, uop.Elementwise) and op.SCALAR in ("add", "sub", "mul") and op.result.type == INDEX.type:
            b.move_before(op)
            if value := _reduced(op, b):
                replace(op, [value])
    for region in [region for op in block.ops for region in op.regions]:
        _visit(region.block, b)


@dataclass(frozen=True)
class StrengthReduce(ModulePass):
    name = "strength-reduce"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop_kernels(op)
        for kernel in op.ops:
            if isinstance(kernel, uop.Kernel):
                _visit(kernel.body.block, UopBuilder(kernel.body.block))
                remove_dead_ops(kernel)
