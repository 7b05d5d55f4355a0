"""Rules that turn whole-tensor arithmetic around a scatter into a scatter, which can update its base in place."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Block, BlockArgument, SSAValue

from irkit.core.ops import yielded
from irkit.core.rewrite import Rules
from irkit.dialects import tn
from irkit.dialects.scalar import literal_of, scalar_name, splat_of
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import I64, dtype_of, shape_of, size_of, tensor
from irkit.dialects.uop_builder import without_identity

rules = Rules(TensorBuilder)

FURTHEST_SEARCH = 64
"""In ops. It keeps the rules' time linear in the length of the program."""


def _scatter_of(value: SSAValue) -> tn.Scatter | None:
    return value.owner if isinstance(value.owner, tn.Scatter) and len(value.owner.results) == 1 else None


def _base(op: tn.Scatter) -> SSAValue:
    return op.arguments[0]


def _patch(op: tn.Scatter) -> SSAValue:
    return op.arguments[1]


def _starts(op: tn.Scatter) -> dict[int, SSAValue]:
    return dict(zip(op.axes.data, op.parts[2]))


def _versions(value: SSAValue) -> list[SSAValue]:
    """A tensor, and then each that it is an update of."""
    found = [value]
    while (op := _scatter_of(found[-1])) and len(found) < FURTHEST_SEARCH:
        found.append(_base(op))
    return found


def _at_patch(b: TensorBuilder, condition: SSAValue, op: tn.Scatter) -> SSAValue | None:
    """A condition on the base's elements, as one on the patch's, if it is broadcast along every window."""
    if not isinstance(broadcast := condition.owner, tn.Broadcast):
        return None
    small, patch, starts = broadcast.input, shape_of(_patch(op)), _starts(op)
    if size_of(small) == 1:
        return b.reshape(small, ())
    varying = {axis: extent for axis, extent in zip(broadcast.axes.data, shape_of(small)) if extent > 1}
    along = [op.along.data[axis] for axis in varying]
    if any(axis in starts and x >= 0 and patch[x] > 1 for axis, x in zip(varying, along)):
        return None
    picked = {n: starts[axis] for n, axis in enumerate(varying) if axis in starts}
    run = [extent if axis in along else 1 for axis, extent in enumerate(patch)]
    shape = np.broadcast_shapes(run, *map(shape_of, picked.values()))
    return b.gather(b.reshape(small, list(varying.values())), picked, along, shape)


@rules.on(*(tn.ELEMENTWISE[name] for name in ("eq", "ne", "lt", "le", "gt", "ge", "not")))
def decide_before_broadcasting(op: tn.Elementwise, b: TensorBuilder) -> SSAValue | None:
    """So that a condition shows along which axes it is constant."""
    broadcast = op.inputs[0].owner
    if not isinstance(broadcast, tn.Broadcast) or any(splat_of(x) is None for x in op.inputs[1:]):
        return None
    small = b.apply(op.SCALAR, broadcast.input, *map(splat_of, op.inputs[1:]))
    return b.broadcast(small, shape_of(op.result), broadcast.axes.data)


@rules.on(tn.ELEMENTWISE["select"])
def update_under_select(op: tn.Elementwise, b: TensorBuilder) -> SSAValue | None:
    """`select(c, scatter(x, ...), x)` is a scatter that starts outside `x` unless `c` holds, and so is dropped."""
    condition, *arms = op.inputs
    then, otherwise = map(_versions, arms)
    if not shape_of(op.result) or not size_of(op.result) or set(then).isdisjoint(otherwise):
        return None
    side = 1 if arms[0] in otherwise else 0
    scatter = _scatter_of(arms[side])
    if not scatter or not size_of(_patch(scatter)) or not (chosen := _at_patch(b, condition, scatter)):
        return None
    starts = _starts(scatter)
    axis = next(iter(starts), 0)
    start, outside = starts.get(axis) or b.constant(0, I64), shape_of(op.result)[axis]
    if outside > dtype_of(start).limits[1]:
        start = b.cast(start, I64)
    shape = np.broadcast_shapes(shape_of(chosen), shape_of(start))
    choices = [outside, b.broadcast(start, shape)] if side else [b.broadcast(start, shape), outside]
    starts[axis] = b.apply("select", b.broadcast(chosen, shape), *choices)
    arms[side] = _base(scatter)
    body = scatter.body.clone().detach_block(0) if scatter.body else None
    return b.scatter([b.apply("select", condition, *arms)], [_patch(scatter)], starts, scatter.along.data, body)[0]


def _adds(op: tn.Scatter) -> bool:
    if not op.body:
        return False
    total: Any = yielded(op.body)[0]
    return scalar_name(total) == "add" and set(total.owner.inputs) == set(op.body.block.args)


def _never_repeats(op: tn.Scatter) -> bool:
    """Whether each element of the patch is sure to have a place of its own."""
    patch, starts = shape_of(_patch(op)), _starts(op)
    fixed = {x for axis, x in enumerate(op.along.data) if axis not in starts or size_of(starts[axis]) == 1}
    return all(extent == 1 or axis in fixed for axis, extent in enumerate(patch))


def _sparse_terms(value: SSAValue, depth: int = 0) -> list[tn.Scatter] | None:
    """The scatters, if the value is only the sum of their patches, and nothing else needs it."""
    if splat_of(value) == 0:
        return []
    if not value.has_one_use() or depth == FURTHEST_SEARCH:
        return None
    if scalar_name(value) == "add":
        left, right = (_sparse_terms(operand, depth + 1) for operand in value.owner.operands)  # type: ignore[union-attr]
        return None if left is None or right is None else left + right
    op = _scatter_of(value)
    if not op or (before := _sparse_terms(_base(op), depth + 1)) is None:
        return None
    return [*before, op] if _adds(op) or (not op.body and not before and _never_repeats(op)) else None


def _has_no_negative_zero(value: SSAValue, steps: Iterator[int], assumed: frozenset[SSAValue] = frozenset()) -> bool:
    """By induction over the turns of loops. A sum is -0.0 only if both its terms are."""

    def holds(other: SSAValue) -> bool:
        return _has_no_negative_zero(other, steps, assumed | {value})

    if value in assumed or dtype_of(value).kind != "f":
        return True
    if next(steps, None) is None:
        return False
    if (literal := literal_of(value)) is not None:
        return not np.any((literal == 0) & np.signbit(literal))
    op: Any = value.block.parent_op() if isinstance(value, BlockArgument) else value.owner
    n: int = value.index  # type: ignore[attr-defined]
    match op:
        case tn.While():
            return holds(op.inits[n]) and holds(yielded(op.body)[n])
        case tn.Case():
            return all(holds(yielded(branch)[n]) for branch in op.branches)
        case tn.Scatter() if _scatter_of(value):
            return holds(_base(op)) and (_adds(op) or (not op.body and holds(_patch(op))))
        case tn.Movement():
            return holds(op.input)
        case tn.Elementwise(SCALAR="add"):
            return any(map(holds, op.inputs))
        case tn.Elementwise(SCALAR="sub"):
            return holds(op.inputs[0])
        case tn.Elementwise(SCALAR="select"):
            return all(map(holds, op.inputs[1:]))
    return False


def _written(b: TensorBuilder, op: tn.Scatter) -> SSAValue:
    """What a scatter into zeros writes, down to the sign of a zero."""
    return b.apply("add", _patch(op), splat_of(_base(op))) if op.body else _patch(op)


def _combining(b: TensorBuilder, name: str, like: SSAValue) -> Block:
    return b.region([tensor(dtype_of(like), ())] * 2, lambda old, new: [b.apply(name, old, new)])


@rules.on(tn.ELEMENTWISE["add"], tn.ELEMENTWISE["sub"])
def accumulate_in_place(op: tn.Elementwise, b: TensorBuilder) -> SSAValue | None:
    """`x + scatter(zeros, ...)` adds the patch to `x`, provided that adding zero changes no element of `x`."""
    orders: Sequence[Sequence[SSAValue]] = [op.inputs, op.inputs[::-1]] if op.SCALAR == "add" else [op.inputs]
    for total, sparse in orders:
        terms = _sparse_terms(sparse)
        if not terms or sum(size_of(_patch(term)) for term in terms) >= size_of(total):
            continue
        if dtype_of(total).wide is not dtype_of(total) and (len(terms) > 1 or not _never_repeats(terms[0])):
            continue  # small terms that are added to a narrow total one by one would be rounded away
        if _has_no_negative_zero(total, iter(range(FURTHEST_SEARCH))):
            patches = list(map(_patch, terms))
        elif terms == [sparse.owner] and without_identity(op.SCALAR, [total, _base(terms[0])]) is total:
            patches = [_written(b, terms[0])]
        else:
            continue
        for term, patch in zip(terms, patches):
            [total] = b.scatter([total], [patch], _starts(term), term.along.data, _combining(b, op.SCALAR, total))
        return total
    return None


@rules.on(tn.ELEMENTWISE["mul"])
def scale_the_patch(op: tn.Elementwise, b: TensorBuilder) -> SSAValue | None:
    """`scatter(zeros, patch) * 0.1` is `scatter(zeros, patch * 0.1)`."""
    for sparse, other in (op.inputs, op.inputs[::-1]):
        scatter, factor = _scatter_of(sparse), splat_of(other)
        if not scatter or factor is None or not math.isfinite(factor):
            continue
        if _sparse_terms(sparse) == [scatter] and splat_of(_base(scatter)) == 0 and _never_repeats(scatter):
            base, patch = b.apply("mul", _base(scatter), other), b.apply("mul", _written(b, scatter), factor)
            return b.scatter([base], [patch], _starts(scatter), scatter.along.data)[0]
    return None
