"""Formulas that reduce along axes: the places of extremes, and batch normalisation."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from irkit.lowering.formulas.tensor import Array, element, in_f32, positions


def first_position(x: Array, extreme: Array, axis: int, dtype: Any) -> Array:
    """Where `x` first is NaN or reaches its `max` or `min`. Two plain reductions vectorise; one of pairs would not."""
    matches = x == extreme.reshape([1 if n == axis else extent for n, extent in enumerate(x.shape)])
    if element(x).kind == "f":
        matches = matches | (x != x)
    return np.min(np.where(matches, positions(x, x.shape, axis, dtype), np.iinfo(dtype).max), axis)


def _by_feature(x: Array, feature: int, *vectors: Array) -> list[Array]:
    """Each with one value for each feature, shaped to go with `x`."""
    return [v.reshape([extent if n == feature else 1 for n, extent in enumerate(x.shape)]) for v in vectors]


def _totals(x: Array, feature: int) -> tuple[Array, Array]:
    """The sum and the mean of each feature."""
    axes = tuple(n for n in range(x.ndim) if n != feature)
    total = np.sum(x, axes)
    return total, total / prod(x.shape[n] for n in axes)


@in_f32
def batch_norm(
    x: Array, scale: Array, offset: Array, mean: Array, variance: Array, *, epsilon: float, feature_index: int
) -> Array:
    scale, offset, mean, deviation = _by_feature(x, feature_index, scale, offset, mean, np.sqrt(variance + epsilon))
    return (x - mean) / deviation * scale + offset


@in_f32
def batch_norm_training(x: Array, scale: Array, offset: Array, *, epsilon: float, feature_index: int) -> Any:
    """Also gives the batch's mean and variance."""
    _, mean = _totals(x, feature_index)
    _, variance = _totals(np.square(x - _by_feature(x, feature_index, mean)[0]), feature_index)
    return batch_norm(x, scale, offset, mean, variance, epsilon=epsilon, feature_index=feature_index), mean, variance


@in_f32
def batch_norm_gradient(
    x: Array, scale: Array, mean: Array, variance: Array, dy: Array, *, epsilon: float, feature_index: int
) -> Any:
    """With respect to the input, the scale and the offset."""
    scale, mean, deviation = _by_feature(x, feature_index, scale, mean, np.sqrt(variance + epsilon))
    unit = (x - mean) / deviation
    (dscale, slope), (doffset, shift) = _totals(dy * unit, feature_index), _totals(dy, feature_index)
    slope, shift = _by_feature(x, feature_index, slope, shift)
    return (dy - shift - unit * slope) * scale / deviation, dscale, doffset
