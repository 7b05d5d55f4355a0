"""What each `tn` op means, in NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np
from xdsl.ir import Operation, Region, SSAValue

from irkit.core.diagnostics import IrkitError
from irkit.dialects import tn
from irkit.dialects.scalar import ConstantOp, ElementwiseOp, evaluate, identity
from irkit.dialects.types import DType, dtype_of, shape_of

Array = np.ndarray

UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def exact(array: Array, dtype: DType) -> Array:
    """Floats are summed in f64, so that the reference is more accurate than what it judges."""
    return array.astype("f8" if dtype.kind == "f" else dtype.numpy, copy=False)


def combine(combiner: str, array: Array, axes: Sequence[int], dtype: DType) -> Array:
    array = exact(array, dtype)
    return UFUNCS[combiner].reduce(array, tuple(axes), array.dtype, initial=identity(combiner, dtype))


@singledispatch
def meaning(op: Operation, *args: Array) -> Any:
    """The op's result, or a list of its results."""
    raise IrkitError.at(op, f"the interpreter cannot run '{op.name}' here")


def scalar_body(region: Region, args: Sequence[Array]) -> list[Array]:
    """Apply a region of elementwise ops to whole arrays."""
    values: dict[SSAValue, Array] = dict(zip(region.block.args, args))
    *ops, end = region.block.ops
    for op in ops:
        values[op.results[0]] = meaning(op, *(values[operand] for operand in op.operands))
    return [values[operand] for operand in end.operands]


@meaning.register
def _(op: ConstantOp) -> Array:
    return op.array


@meaning.register
def _(op: ElementwiseOp, *args: Array) -> Array:
    return evaluate(op.SCALAR, args, dtype_of(op.result))


@meaning.register
def _(op: tn.Iota) -> Array:
    shape = shape_of(op.result)
    return np.broadcast_to(np.indices(shape, sparse=True)[op.axis.data].astype(dtype_of(op.result).numpy), shape)


@meaning.register
def _(op: tn.Reshape, x: Array) -> Array:
    """NumPy would copy all of a broadcast, however large, so one that is only sliced is left for the slices."""
    only_sliced = x.size and 0 in x.strides and all(isinstance(use.operation, tn.Slice) for use in op.result.uses)
    return x if only_sliced else x.reshape(shape_of(op.result))


@meaning.register
def _(op: tn.Permute, x: Array) -> Array:
    return x.transpose(op.order.data)


@meaning.register
def _(op: tn.Broadcast, x: Array) -> Array:
    shape, axes = shape_of(op.result), op.axes.data
    expanded = np.expand_dims(x.transpose(np.argsort(axes)), tn.without(range(len(shape)), axes))
    return np.broadcast_to(expanded, shape)


@meaning.register
def _(op: tn.Slice, x: Array) -> Array:
    bounds, shape = (op.start.data, op.stop.data, op.step.data), shape_of(op.input)
    if x.shape == shape:
        return x[tuple(map(slice, *bounds))]
    return np.asarray(x.flat[np.ravel_multi_index(np.ix_(*map(range, *bounds)), shape)])


@meaning.register
def _(op: tn.Flip, x: Array) -> Array:
    return np.flip(x, op.axes.data)


@meaning.register
def _(op: tn.Windows, x: Array) -> Array:
    steps = [*np.multiply(x.strides, op.stride.data), *np.multiply(x.strides, op.dilation.data)]
    return np.lib.stride_tricks.as_strided(x.view(f"u{x.itemsize}"), shape_of(op.result), steps).view(x.dtype)


@meaning.register
def _(op: tn.Pad, x: Array, fill: Array) -> Array:
    result = np.full(shape_of(op.result), fill)
    places = zip(op.low.data, x.shape, op.interior.data)
    result[tuple(slice(low, low + n * (gap + 1), gap + 1) for low, n, gap in places)] = x
    return result


@meaning.register
def _(op: tn.Concat, *parts: Array) -> Array:
    return np.concatenate(parts, op.axis.data)


@meaning.register
def _(op: tn.Reduce, x: Array) -> Array:
    return combine(op.combiner.data, x, op.axes.data, dtype_of(op.result))


@meaning.register
def _(op: tn.Scan, x: Array) -> Array:
    x = exact(x, dtype_of(op.result))
    return UFUNCS[op.combiner.data].accumulate(x, op.axis.data, x.dtype)


@meaning.register
def _(op: tn.Fold, *args: Array) -> list[Array]:
    axes, n = sorted(op.axes.data), len(op.inputs)
    inputs, totals = [np.moveaxis(x, axes, range(len(axes))) for x in args[:n]], list(args[n:])
    for position in np.ndindex(inputs[0].shape[: len(axes)]):
        totals = scalar_body(op.body, [*totals, *(x[position] for x in inputs)])
    return [np.broadcast_to(total, shape_of(op.results[0])) for total in totals]


@meaning.register
def _(op: tn.Dot, lhs: Array, rhs: Array) -> Array:
    def stack(x: Array, batch: Sequence[int], contract: Sequence[int]) -> Array:
        groups = [batch, tn.without(range(x.ndim), [*batch, *contract]), contract]
        sizes = [int(np.prod([x.shape[axis] for axis in group])) for group in groups]
        return exact(x, dtype_of(op.result)).transpose([axis for group in groups for axis in group]).reshape(sizes)

    left, right = (stack(x, *side[1:]) for x, side in zip((lhs, rhs), op.sides))
    return (left @ right.transpose(0, 2, 1)).reshape(shape_of(op.result))


@meaning.register
def _(op: tn.Conv, x: Array, w: Array) -> Array:
    x, w, groups = exact(x, dtype_of(op.result)), exact(w, dtype_of(op.result)), op.groups.data
    batch, *space, outputs = shape_of(op.result)
    total = np.zeros((batch, *space, groups, outputs // groups), x.dtype)
    for tap in np.ndindex(w.shape[:-2]):
        places = zip(tap, op.dilation.data, op.stride.data, space)
        shifted = x[:, *(slice(t * d, t * d + n * s, s) for t, d, s, n in places)]
        shifted = shifted.reshape(batch, *space, groups, w.shape[-2])
        total += np.einsum("...gi,igo->...go", shifted, w[tap].reshape(w.shape[-2], *total.shape[-2:]), optimize=True)
    return total.reshape(shape_of(op.result))


def _positions(op: tn.Indexed, patch: Sequence[int], starts: Sequence[Array]) -> list[Array]:
    """For each axis of the base, where each element of the patch lies along it."""
    grid, start_of = np.indices(patch, sparse=True), dict(zip(op.axes.data, starts))
    offsets = [grid[axis] if axis >= 0 else 0 for axis in op.along.data]
    return [np.broadcast_to(start_of.get(axis, 0) + offset, patch) for axis, offset in enumerate(offsets)]


def _signed(start: Array) -> Array:
    """As i64, and small enough that adding to it cannot wrap."""
    return np.clip(start.astype("f8"), -(2.0**52), 2.0**52).astype("i8")


@meaning.register
def _(op: tn.Gather, x: Array, *starts: Array) -> Array:
    shape = shape_of(op.result)
    if not x.size:
        return np.zeros(shape, x.dtype)
    room = [x.shape[axis] - (shape[op.along.data[axis]] if op.along.data[axis] >= 0 else 1) for axis in op.axes.data]
    clamped = [np.clip(_signed(start), 0, most) for start, most in zip(starts, room)]
    return np.broadcast_to(x[tuple(_positions(op, shape, clamped))], shape)


@meaning.register
def _(op: tn.Scatter, *args: Array) -> list[Array]:
    n = len(op.results)
    shape, patch = args[0].shape, args[n].shape
    flat, inside = np.zeros(patch, "i8"), np.ones(patch, bool)
    for position, extent in zip(_positions(op, patch, [_signed(start) for start in args[2 * n :]]), shape):
        inside = inside & (position >= 0) & (position < extent)
        flat = flat * extent + np.where(inside, position, 0)
    results, flat, new = [base.flatten() for base in args[:n]], flat[inside], [x[inside] for x in args[n : 2 * n]]
    # Updates go in rounds: the first to reach each element, then the second, and so on.
    order = np.argsort(flat, kind="stable")
    turn = np.arange(len(flat)) - np.searchsorted(flat[order], flat[order])
    for now in np.split(order[np.argsort(turn, kind="stable")], np.cumsum(np.bincount(turn))[:-1]):
        values = [x[now] for x in new]
        values = scalar_body(op.body, [*(x[flat[now]] for x in results), *values]) if op.body else values
        for result, value in zip(results, values):
            result[flat[now]] = value
    return [result.reshape(shape) for result in results]


@meaning.register
def _(op: tn.Sort, *inputs: Array) -> list[Array]:
    """A bottom-up merge sort, in which every element finds its rank in the neighbouring run by bisection."""
    rows = [np.moveaxis(x, op.axis.data, -1) for x in inputs]
    n = rows[0].shape[-1]
    position, run = np.arange(n), 1
    origin = np.broadcast_to(position, rows[0].shape)
    while run < n:
        in_second = position // run % 2 == 1
        start = np.minimum((position // run ^ 1) * run, n)
        lo, hi = (np.broadcast_to(bound, rows[0].shape) for bound in (start, np.minimum(start + run, n)))
        for _ in range(run.bit_length()):
            middle = (lo + hi) // 2
            others = [np.take_along_axis(x, np.minimum(middle, n - 1), -1) for x in rows]
            [other_first], [self_first] = scalar_body(op.body, others + rows), scalar_body(op.body, rows + others)
            goes_after = np.where(in_second, ~self_first, other_first)
            lo, hi = np.where((lo < hi) & goes_after, middle + 1, lo), np.where((lo < hi) & ~goes_after, middle, hi)
        target = position // (2 * run) * (2 * run) + position % run + lo - start
        order = np.argsort(target, axis=-1, kind="stable")
        rows, run = [np.take_along_axis(x, order, -1) for x in rows], run * 2
        origin = np.take_along_axis(origin, order, -1)
    rows += [origin.astype(dtype_of(result).numpy) for result in op.results[len(rows) :]]
    return [np.moveaxis(x[..., : shape_of(op.results[0])[op.axis.data]], -1, op.axis.data) for x in rows]
