"""Formulas that reduce along axes: the places of extremes, moments, norms, and batch normalisation."""

from __future__ import annotations

from math import inf, prod
from typing import Any

import numpy as np

from irkit.dialects.types import from_numpy
from irkit.lowering.formulas.tensor import Array, element, in_f32, positions

Axes = tuple[int, ...]
_EXACT_COUNT = 1 << 24
"""An f32 holds every count up to this."""


def first_position(x: Array, extreme: Array, axis: int, dtype: Any) -> Array:
    """Where `x` first is NaN or reaches its `max` or `min`. Two plain reductions vectorise; one of pairs would not."""
    matches = x == extreme.reshape([1 if n == axis else extent for n, extent in enumerate(x.shape)])
    if element(x).kind == "f":
        matches = matches | (x != x)
    return np.min(np.where(matches, positions(x, x.shape, axis, dtype), np.iinfo(dtype).max), axis)


def _total(x: Array, axes: Axes, keepdims: bool, where: Array | None) -> Array:
    return np.sum(x if where is None else np.where(where, x, 0), axes, keepdims=keepdims)


def _count(x: Array, axes: Axes, keepdims: bool, where: Array | None) -> Any:
    if where is None:
        return prod(x.shape[n] for n in axes)
    return np.sum(np.broadcast_to(where, x.shape).astype(np.intp), axes, keepdims=keepdims).astype(np.float64)


def _divided(total: Array, count: Any) -> Array:
    """NumPy divides in f64 and rounds again, which changes nothing where the narrow type holds the count."""
    if isinstance(count, int | np.integer):
        count = int(count)
        if total.dtype == np.float32 and count <= _EXACT_COUNT:
            return total / count
    return (total.astype(np.float64) / count).astype(total.dtype)


def mean(x: Array, axes: Axes, *, dtype: Any = None, keepdims: bool = False, where: Array | None = None) -> Array:
    """Of the elements `where` a mask is true, or of all."""
    result = from_numpy(np.dtype(dtype or x.dtype))
    assert result
    total = _total(x.astype(result.wide.numpy), axes, keepdims, where)
    return _divided(total, _count(x, axes, keepdims, where)).astype(result.numpy)


def variance(
    x: Array, axes: Axes, *, dtype: Any = None, ddof: Any = 0, keepdims: bool = False, where: Array | None = None
) -> Array:
    deviation = x - mean(x, axes, dtype=dtype, keepdims=True, where=where)
    total = _total((deviation * deviation).astype(dtype or x.dtype), axes, keepdims, where)
    return _divided(total, np.maximum(_count(x, axes, keepdims, where) - ddof, 0))


def norm(x: Array, axes: Axes, *, order: Any = 2, keepdims: bool = False) -> Array:
    """That of vectors. Over several axes, the elements count as one vector."""
    if order == 2:
        return np.sqrt(np.sum(x * x, axes, keepdims=keepdims))
    if order == 0 or (order == inf and 0 in x.shape):
        return np.sum((x != 0).astype(x.dtype), axes, keepdims=keepdims)
    if order in (inf, -inf):
        return (np.max if order > 0 else np.min)(abs(x), axes, keepdims=keepdims)
    return np.sum(abs(x) ** float(order), axes, keepdims=keepdims) ** (1 / float(order))


def _by_feature(x: Array, feature: int, *vectors: Array) -> list[Array]:
    """Each with one value for each feature, shaped to go with `x`."""
    return [v.reshape([extent if n == feature else 1 for n, extent in enumerate(x.shape)]) for v in vectors]


def _batch_axes(x: Array, feature: int) -> Axes:
    return tuple(n for n in range(x.ndim) if n != feature)


@in_f32
def batch_norm(
    x: Array, scale: Array, offset: Array, mean: Array, variance: Array, *, epsilon: float, feature_index: int
) -> Array:
    scale, offset, mean, deviation = _by_feature(x, feature_index, scale, offset, mean, np.sqrt(variance + epsilon))
    return (x - mean) / deviation * scale + offset


@in_f32
def batch_norm_training(x: Array, scale: Array, offset: Array, *, epsilon: float, feature_index: int) -> Any:
    """Also gives the batch's mean and variance."""
    axes = _batch_axes(x, feature_index)
    moments = mean(x, axes), variance(x, axes)
    return batch_norm(x, scale, offset, *moments, epsilon=epsilon, feature_index=feature_index), *moments


@in_f32
def batch_norm_gradient(
    x: Array, scale: Array, centre: Array, spread: Array, dy: Array, *, epsilon: float, feature_index: int
) -> Any:
    """With respect to the input, the scale and the offset, given the batch's mean and variance."""
    scale, centre, deviation = _by_feature(x, feature_index, scale, centre, np.sqrt(spread + epsilon))
    unit, axes = (x - centre) / deviation, _batch_axes(x, feature_index)
    dscale, doffset, count = np.sum(dy * unit, axes), np.sum(dy, axes), _count(x, axes, False, None)
    slope, shift = _by_feature(x, feature_index, dscale / count, doffset / count)
    return (dy - shift - unit * slope) * scale / deviation, dscale, doffset
