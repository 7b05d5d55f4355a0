"""Choosing between a tensor and an update of it is an update that may be dropped."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from irkit.core.rewrite import Rules
from irkit.dialects import tn
from irkit.dialects.scalar import splat_of
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import I64, dtype_of, shape_of, size_of
from irkit.passes.in_place.scatters import FURTHEST_SEARCH, base_of, patch_of, scatter_of, starts_of

rules = Rules(TensorBuilder)


def _versions(value: SSAValue) -> list[SSAValue]:
    """A tensor, and then each that it is an update of."""
    found = [value]
    while (op := scatter_of(found[-1])) and len(found) < FURTHEST_SEARCH:
        found.append(base_of(op))
    return found


def _at_patch(b: TensorBuilder, condition: SSAValue, op: tn.Scatter) -> SSAValue | None:
    """A condition on the base's elements, as one on the patch's, if it is broadcast along every window."""
    if not isinstance(broadcast := condition.owner, tn.Broadcast):
        return None
    small, patch, starts = broadcast.input, shape_of(patch_of(op)), starts_of(op)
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


@rules.on(tn.Scatter)
def overwritten_whole(op: tn.Scatter, b: TensorBuilder) -> Sequence[SSAValue] | None:
    bases, patches, starts = op.parts
    in_place = op.along.data == tuple(range(len(op.along.data))) and all(splat_of(start) == 0 for start in starts)
    return patches if in_place and not op.body and patches[0].type == bases[0].type else None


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
    scatter = scatter_of(arms[side])
    if not scatter or not size_of(patch_of(scatter)) or not (chosen := _at_patch(b, condition, scatter)):
        return None
    starts = starts_of(scatter)
    axis = next(iter(starts), 0)
    start, outside = starts.get(axis) or b.constant(0, I64), shape_of(op.result)[axis]
    if outside > dtype_of(start).limits[1]:
        start = b.cast(start, I64)
    shape = np.broadcast_shapes(shape_of(chosen), shape_of(start))
    choices = [outside, b.broadcast(start, shape)] if side else [b.broadcast(start, shape), outside]
    starts[axis] = b.apply("select", b.broadcast(chosen, shape), *choices)
    arms[side] = base_of(scatter)
    body = scatter.body.clone().detach_block(0) if scatter.body else None
    base = arms[0] if arms[0] is arms[1] else b.apply("select", condition, *arms)
    return b.scatter([base], [patch_of(scatter)], starts, scatter.along.data, body)[0]
