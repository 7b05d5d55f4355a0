"""The rules by which `canonicalize` simplifies `tn` and `uop`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from irkit.core.rewrite import Rules
from irkit.dialects import tn, uop
from irkit.dialects.literal import Literal
from irkit.dialects.scalar import ElementwiseOp, evaluate, identity, literal_of, scalar_name, splat_of
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import dtype_of, shape_of, size_of
from irkit.dialects.uop_builder import without_identity

rules = Rules(TensorBuilder)
Result = SSAValue | Sequence[SSAValue] | None

ELEMENTWISE = [*tn.ELEMENTWISE.values(), *uop.ELEMENTWISE.values()]
MOVEMENT = [tn.Reshape, tn.Permute, tn.Broadcast, tn.Slice, tn.Flip, tn.Windows, tn.Gather]
LARGEST_FOLDED = 1 << 12
"""Folding larger constants would only multiply the weights in memory."""


@rules.on(*ELEMENTWISE)
def fold_constants(op: ElementwiseOp, b: TensorBuilder) -> Result:
    literals: list[Any] = [literal_of(operand) for operand in op.inputs]
    if any(literal is None or literal.size > LARGEST_FOLDED for literal in literals):
        return None
    value = Literal.of(evaluate(op.SCALAR, literals, dtype_of(op.result)), dtype_of(op.result))
    cls = tn.Constant if isinstance(op, tn.Elementwise) else uop.Constant
    return b.create(cls, (), op.result_types, value=value).results


@rules.on(*ELEMENTWISE)
def drop_identity(op: ElementwiseOp, b: TensorBuilder) -> Result:
    if op.SCALAR in ("cast", "bitcast") and op.inputs[0].type == op.result.type:
        return op.inputs[0]
    return without_identity(op.SCALAR, op.inputs)


@rules.on(tn.ELEMENTWISE["neg"], tn.ELEMENTWISE["not"])
def cancel_involution(op: ElementwiseOp, b: TensorBuilder) -> Result:
    inner: Any = op.inputs[0].owner
    return inner.inputs[0] if scalar_name(op.inputs[0]) == op.SCALAR else None


@rules.on(tn.ELEMENTWISE["select"])
def select_between_booleans(op: ElementwiseOp, b: TensorBuilder) -> Result:
    condition, then, otherwise = op.inputs
    return b.apply("and", condition, then) if splat_of(otherwise) is False else None


@rules.on(tn.ELEMENTWISE["div"])
def divide_by_power_of_two(op: ElementwiseOp, b: TensorBuilder) -> Result:
    """Only then is multiplying by the reciprocal exact."""
    divisor = splat_of(op.inputs[1])
    exact = isinstance(divisor, float) and abs(math.frexp(divisor)[0]) == 0.5 and 2**-14 <= abs(divisor) <= 2**14
    return b.apply("mul", op.inputs[0], 1 / divisor) if exact else None


@rules.on(tn.ELEMENTWISE["pow"])
def constant_power(op: ElementwiseOp, b: TensorBuilder) -> Result:
    x = op.inputs[0]
    match splat_of(op.inputs[1]):
        case 0:
            return b.like(x, 1)
        case 1:
            return x
        case 2:
            return b.apply("mul", x, x)
        case 3 if dtype_of(x).bits > 16:
            return b.apply("mul", b.apply("mul", x, x), x)
        case -1:
            return b.apply("div", 1, x)
        case 0.5 | -0.5 as exponent:  # unlike a root, a power of -0 or -inf is that of +0 or +inf
            base = b.apply("select", b.apply("eq", x, -math.inf), math.inf, b.apply("add", x, 0.0))
            return b.apply("sqrt" if exponent > 0 else "rsqrt", base)
    return None


@rules.on(*MOVEMENT)
def move_splat(op: tn.Movement, b: TensorBuilder) -> Result:
    literal = literal_of(op.input) if size_of(op.input) else np.zeros(())  # what a gather finds in an empty tensor
    return b.like(op.result, literal) if literal is not None and not literal.ndim else None


@rules.on(tn.Reshape)
def reshape_once(op: tn.Reshape, b: TensorBuilder) -> Result:
    if isinstance(inner := op.input.owner, tn.Reshape):
        return b.reshape(inner.input, shape_of(op.result))
    return op.input if op.input.type == op.result.type else None


@rules.on(tn.Broadcast)
def broadcast_once(op: tn.Broadcast, b: TensorBuilder) -> Result:
    shape, axes = shape_of(op.result), op.axes.data
    if isinstance(inner := op.input.owner, tn.Broadcast):
        return b.broadcast(inner.input, shape, [axes[axis] for axis in inner.axes.data])
    return None


@rules.on(tn.Broadcast, tn.Permute)
def only_unit_axes_move(op: tn.Broadcast | tn.Permute, b: TensorBuilder) -> Result:
    order, listed = (op.axes.data, op.input) if isinstance(op, tn.Broadcast) else (op.order.data, op.result)
    longer = [axis for axis, extent in zip(order, shape_of(listed)) if extent != 1]
    if size_of(op.input) != size_of(op.result) or longer != sorted(longer):
        return None
    return b.reshape(op.input, shape_of(op.result))


@rules.on(tn.Permute)
def permute_once(op: tn.Permute, b: TensorBuilder) -> Result:
    if isinstance(inner := op.input.owner, tn.Permute):
        return b.permute(inner.input, [inner.order.data[n] for n in op.order.data])
    return None


@rules.on(tn.Slice, tn.Pad)
def same_shape(op: tn.Slice | tn.Pad, b: TensorBuilder) -> Result:
    return op.input if op.input.type == op.result.type else None


@rules.on(tn.Slice)
def slice_of_one_part(op: tn.Slice, b: TensorBuilder) -> Result:
    if not isinstance(whole := op.input.owner, tn.Concat):
        return None
    axis, start, stop = whole.axis.data, list(op.start.data), list(op.stop.data)
    for part in whole.inputs:
        extent = shape_of(part)[axis]
        if start[axis] >= 0 and stop[axis] <= extent:
            return b.slice(part, start, stop, op.step.data)
        start[axis] -= extent
        stop[axis] -= extent
    return None


@rules.on(tn.Flip)
def flip_once(op: tn.Flip, b: TensorBuilder) -> Result:
    if isinstance(inner := op.input.owner, tn.Flip):
        return b.flip(inner.input, sorted(set(op.axes.data) ^ set(inner.axes.data)))
    return None if op.axes.data else op.input


@rules.on(tn.Concat)
def concat_of_nothing(op: tn.Concat, b: TensorBuilder) -> Result:
    parts = [part for part in op.inputs if shape_of(part)[op.axis.data]]
    return b.concat(parts or op.inputs[:1], op.axis.data) if len(parts) < max(2, len(op.inputs)) else None


@rules.on(tn.Reduce)
def reduce_of_nothing(op: tn.Reduce, b: TensorBuilder) -> Result:
    combiner = op.combiner.data
    if not size_of(op.input):
        return b.like(op.result, identity(combiner, dtype_of(op.result)))
    if size_of(op.input) != size_of(op.result):
        return None
    return b.apply(combiner, b.reshape(op.input, shape_of(op.result)), identity(combiner, dtype_of(op.result)))


@rules.on(tn.Gather)
def constant_starts(op: tn.Gather, b: TensorBuilder) -> Result:
    """A start that is clamped to zero says nothing."""
    shape, starts = shape_of(op.result), dict(zip(op.axes.data, op.starts))
    for axis, start in starts.items():
        along, known = op.along.data[axis], splat_of(start)
        if shape_of(op.input)[axis] == (shape[along] if along >= 0 else 1) or (known is not None and known <= 0):
            return b.gather(op.input, {other: x for other, x in starts.items() if other != axis}, op.along.data, shape)
    return None
