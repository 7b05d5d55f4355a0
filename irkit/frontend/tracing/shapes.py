"""Joining, padding and repeating: rearrangements that give new arrays."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from irkit.dialects.types import I64
from irkit.frontend.tracing.array import Traced, array, as_indices, common_type, fresh, implements, unsupported
from irkit.frontend.tracing.errors import UnsupportedValueError
from irkit.frontend.tracing.indexing import take
from irkit.frontend.tracing.trace import builder, current

implements(np.shape)(lambda a: a.shape)
implements(np.ndim)(lambda a: a.ndim)
implements(np.size)(lambda a, axis=None: a.size if axis is None else a.shape[axis])
implements(np.result_type)(common_type)
implements(np.iscomplexobj)(lambda x: False)
implements(np.isrealobj)(lambda x: True)


def _along(a: Any, axis: int, index: slice) -> Any:
    return a[(slice(None),) * axis + (index,)]


@implements(np.concatenate)
def concatenate(arrays: Any, axis: int | None = 0, *, dtype: Any = None, casting: Any = "same_kind") -> Traced:
    parts = [array(x).flatten() if axis is None else array(x) for x in arrays]
    dtype = common_type(*parts) if dtype is None else dtype
    axis = normalize_axis_index(0 if axis is None else axis, parts[0].ndim)
    return fresh(builder().concat([x.astype(dtype, casting=casting, copy=False).value for x in parts], axis))


@implements(np.stack)
def stack(arrays: Any, axis: int = 0, **options: Any) -> Traced:
    parts = [array(x) for x in arrays]
    if len({x.shape for x in parts}) > 1:
        raise ValueError("all the arrays must have the same shape")
    return concatenate([np.expand_dims(x, axis) for x in parts], axis, **options)


@implements(np.hstack)
def hstack(tup: Any, **options: Any) -> Traced:
    parts: list[Any] = [np.atleast_1d(array(x)) for x in tup]
    return concatenate(parts, min(1, parts[0].ndim - 1), **options)


implements(np.vstack)(lambda tup, **options: concatenate([np.atleast_2d(array(x)) for x in tup], 0, **options))
implements(np.dstack)(lambda tup: concatenate([np.atleast_3d(array(x)) for x in tup], 2))
implements(np.column_stack)(
    lambda tup: concatenate([x.reshape(-1, 1) if x.ndim < 2 else x for x in map(array, tup)], 1)
)
implements(np.append)(lambda arr, values, axis=None: concatenate([arr, values], axis))


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return roll(a.flatten(), shift, 0).reshape(a.shape)
    for by, along in np.broadcast(as_indices(shift), as_indices(axis)):
        along = normalize_axis_index(along, a.ndim)
        cut = -int(by) % max(1, a.shape[along])
        a = concatenate([_along(a, along, slice(cut, None)), _along(a, along, slice(cut))], along)
    return fresh(a.value)


@implements(np.pad)
def pad(a: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Traced:
    b, widths = builder(), np.asarray(pad_width)
    if widths.dtype.kind != "i" or (widths < 0).any():
        raise ValueError("the widths must be integers that are not negative")
    pairs = np.broadcast_to(widths, (a.ndim, 2)).tolist()
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        for axis, pair in enumerate(pairs):
            a = _pad_from_inside(a, axis, pair, mode) if any(pair) else a
        return fresh(a.value)
    if mode != "constant":
        unsupported(f"np.pad with mode={mode!r}")
    fills, value = array(constant_values, a.dtype), a.value
    if not fills.ndim:
        return fresh(b.pad(value, fills.value, [low for low, _ in pairs], [high for _, high in pairs]))
    none = [0] * a.ndim
    for axis, (before, after) in enumerate(np.broadcast_to(fills, (a.ndim, 2))):
        low, high = ([width if n == axis else 0 for n in range(a.ndim)] for width in pairs[axis])
        value = b.pad(b.pad(value, before.value, low, none), after.value, none, high)
    return fresh(value)


def _pad_from_inside(a: Traced, axis: int, widths: list[int], mode: Any) -> Traced:
    """Only the margins are gathered, so that the middle is read in order."""
    extent = a.shape[axis]
    sources = np.pad(np.arange(extent), widths, mode)
    return concatenate([take(a, sources[: widths[0]], axis), a, take(a, sources[widths[0] + extent :], axis)], axis)


@implements(np.tile)
def tile(A: Any, reps: Any) -> Traced:
    a, reps = array(A), as_indices(reps)
    b, rank = builder(), max(a.ndim, len(reps))
    pairs = list(zip((1,) * (rank - len(reps)) + reps, (1,) * (rank - a.ndim) + a.shape))
    axes = range(2 * (rank - a.ndim) + 1, 2 * rank, 2)
    repeated = b.broadcast(a.value, [n for pair in pairs for n in pair], axes)
    return fresh(b.reshape(repeated, [times * extent for times, extent in pairs]))


@implements(np.repeat, np.ndarray.repeat)
def repeat(a: Traced, repeats: Any, axis: int | None = None) -> Traced:
    a = a.flatten() if axis is None or not a.ndim else a
    b, axis = builder(), normalize_axis_index(0 if axis is None else axis, a.ndim)
    if np.ndim(repeats):
        return take(a, np.repeat(np.arange(a.shape[axis]), as_indices(repeats)), axis)
    before, extent, after, times = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :], operator.index(repeats)
    repeated = b.broadcast(a.value, (*before, extent, times, *after), [*range(axis + 1), *range(axis + 2, a.ndim + 1)])
    return fresh(b.reshape(repeated, (*before, extent * times, *after)), row_major=True)


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: int | None = None) -> Traced:
    a = array(arr).flatten() if axis is None else array(arr)
    current().row_major = False
    return take(a, np.delete(np.arange(a.shape[axis or 0]), obj if type(obj) is slice else np.asarray(obj)), axis or 0)


@implements(np.meshgrid)
def meshgrid(*xi: Any, sparse: bool = False, indexing: str = "xy") -> tuple[Any, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError("indexing must be 'xy' or 'ij'")
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    grids = [array(x).reshape([-1 if n == axis else 1 for n in range(len(xi))]) for x, axis in zip(xi, axes)]
    return tuple(x.copy() for x in (grids if sparse else np.broadcast_arrays(*grids)))


def _above_diagonal(m: Traced) -> Any:
    """How far each element is."""
    b, shape = builder(), (m.shape[-2:] if m.ndim > 1 else (len(m),) * 2)
    return fresh(b.iota(I64, shape, 1)) - fresh(b.iota(I64, shape, 0))


implements(np.tril)(lambda m, k=0: np.where(_above_diagonal(m) <= k, m, m.dtype.type(0)))
implements(np.triu)(lambda m, k=0: np.where(_above_diagonal(m) >= k, m, m.dtype.type(0)))


@implements(np.diag)
def diag(v: Any, k: int = 0) -> Any:
    if v.ndim not in (1, 2):
        raise ValueError("takes a vector or a matrix")
    if v.ndim == 2:
        return v.diagonal(k)
    row = pad(v, (max(0, k), max(0, -k)))
    return np.where(_above_diagonal(row) == k, row, v.dtype.type(0))


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    a = array(a)
    if n <= 0:
        return a if n == 0 else unsupported("np.diff of a negative order")
    axis = normalize_axis_index(axis, a.ndim)
    parts = [array(x) for x in (prepend, a, append) if x is not None]
    edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
    a = concatenate([x if x.ndim else np.broadcast_to(x, edge) for x in parts], axis)
    for _ in range(n):
        later, earlier = _along(a, axis, slice(1, None)), _along(a, axis, slice(-1))
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@implements(np.gradient)
def gradient(f: Any, *spacings: Any, axis: Any = None) -> Any:
    f = array(f, None if f.dtype.kind == "f" else np.float64)
    axes = range(f.ndim) if axis is None else [normalize_axis_index(n, f.ndim) for n in as_indices(axis)]
    if any(np.ndim(dx) for dx in spacings) or any(f.shape[n] < 2 for n in axes):
        raise UnsupportedValueError("only even spacings, along axes of two or more elements, can be traced")
    slopes = []
    for n, dx in zip(axes, spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes), strict=True):
        steps = diff(f, axis=n) / dx
        central = (_along(f, n, slice(2, None)) - _along(f, n, slice(-2))) / (2.0 * dx)
        parts = [_along(steps, n, slice(1)), central, _along(steps, n, slice(-1, None))]
        slopes.append(concatenate(parts, n, dtype=f.dtype))
    return slopes[0] if len(slopes) == 1 else tuple(slopes)
