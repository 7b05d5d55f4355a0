"""Rewrites that leave fusion fewer cases to handle."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from irkit.core.rewrite import Rules
from irkit.dialects import tn
from irkit.dialects.scalar import identity
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import I64, dtype_of, shape_of, size_of
from irkit.lowering.fuse.formulas import REDUCTIONS

rules = Rules(TensorBuilder)

MOST_PARTS = 4
"""A fused concatenation computes every part for every element."""


@rules.on(*(cls for cls in tn.TN.operations if issubclass(cls, tn.TensorOp | tn.Elementwise) and cls is not tn.Case))
def empty_results(op: Operation, b: TensorBuilder) -> Sequence[SSAValue] | None:
    return None if any(map(size_of, op.results)) else [b.like(result, 0) for result in op.results]


@rules.on(tn.Gather)
def empty_source(op: tn.Gather, b: TensorBuilder) -> SSAValue | None:
    return None if size_of(op.input) else b.like(op.result, 0)


@rules.on(*REDUCTIONS)
def empty_reduction(op: Operation, b: TensorBuilder) -> Sequence[SSAValue] | None:
    if all(map(size_of, op.operands)):
        return None
    if isinstance(op, tn.Fold):
        return [b.broadcast(init, shape_of(result)) for init, result in zip(op.inits, op.results)]
    [result] = op.results
    return [b.like(result, identity(op.combiner.data if isinstance(op, tn.Reduce) else "add", dtype_of(result)))]


@rules.on(tn.Reduce, tn.Dot, tn.Conv)
def widen_operands(op: tn.Reduce | tn.Dot | tn.Conv, b: TensorBuilder) -> SSAValue | None:
    """To the accumulator's type, and floats to f32. Fusion places each cast, since one for every use is dear."""
    dtype = dtype_of(op.result)
    if all(dtype_of(x) is dtype.wide for x in op.operands):
        return None
    axes = {key: value for key, value in op.properties.items() if key != "accumulator"}
    return b.cast(b.inferred(type(op), [b.cast(x, dtype.wide) for x in op.operands], (), **axes)[0], dtype)


@rules.on(tn.Permute)
def exchange_factors(op: tn.Permute, b: TensorBuilder) -> SSAValue | None:
    """`(x @ y).T` is `y.T @ x.T`. The gradient of every weight has this form."""
    if not isinstance(dot := op.input.owner, tn.Dot) or not op.input.has_one_use() or dot.parent is not op.parent:
        return None
    (lhs, lhs_batch, lhs_contract), (rhs, rhs_batch, rhs_contract) = dot.sides
    axes, batch, split = range(len(op.order.data)), len(lhs_batch), len(shape_of(lhs)) - len(lhs_contract)
    if op.order.data != (*axes[:batch], *axes[split:], *axes[:split][batch:]):
        return None
    b.move_before(dot)
    return b.dot(rhs, lhs, (rhs_contract, lhs_contract), (rhs_batch, lhs_batch), dtype_of(op.input))


@rules.on(tn.Concat)
def concatenate_in_place(op: tn.Concat, b: TensorBuilder) -> SSAValue | None:
    if len(op.inputs) <= MOST_PARTS:
        return None
    axis, start, whole = op.axis.data, 0, b.like(op.result, 0)
    for part in op.inputs:
        [whole] = b.scatter([whole], [part], {axis: b.constant(start, I64)}, range(len(shape_of(part))))
        start += shape_of(part)[axis]
    return whole
