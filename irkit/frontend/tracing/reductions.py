"""Sums, extremes and statistics along axes."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from irkit.dialects.scalar import identity
from irkit.frontend.tracing.array import Function, Traced, array, as_indices, implements, kind, result, unsupported
from irkit.frontend.tracing.checks import check
from irkit.frontend.tracing.errors import UnsupportedValueError
from irkit.frontend.tracing.trace import builder, current, element_type
from irkit.lowering.formulas import statistics
from irkit.lowering.formulas.tensor import row_for, tensors

_COMBINERS = {
    "add": "add",
    "multiply": "mul",
    "maximum": "max",
    "minimum": "min",
    **{f"{family}_{name}": name for family in ("logical", "bitwise") for name in ("and", "or", "xor")},
}


def axes_of(a: Traced, axis: Any) -> tuple[int, ...]:
    if axis is None or (not a.ndim and as_indices(axis) in ((0,), (-1,))):
        return tuple(range(a.ndim))
    return normalize_axis_tuple(as_indices(axis), a.ndim)


def kept(reduced: Traced, a: Traced, axes: tuple[int, ...], keepdims: bool) -> Traced:
    shape = [1 if axis in axes else extent for axis, extent in enumerate(a.shape)] if keepdims else reduced.shape
    return result(builder().reshape(reduced.value, shape))


def _accumulating(ufunc: np.ufunc, a: Any, dtype: Any) -> tuple[Traced, str | None]:
    """The array in the type that NumPy reduces it in, and the combiner that does the ufunc's work."""
    a = array(a)
    a = array(a, ufunc.reduce(np.ones(1, a.dtype), dtype=dtype).dtype)
    combiner = _COMBINERS.get(ufunc.__name__)
    return a, combiner and row_for(combiner, element_type(a.dtype))


def reduce(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Traced:
    a, combiner = _accumulating(ufunc, a, dtype)
    b, axes = builder(), axes_of(a, axis)
    if ufunc.identity is None and combiner is None:
        unsupported(f"{ufunc.__name__}.reduce")
    if ufunc.identity is None and initial is None and (where is not True or not all(a.shape[n] for n in axes)):
        raise ValueError("the reduction has no identity, so it needs initial= if it may be empty")
    neutral = array(ufunc.identity if combiner is None else identity(combiner, element_type(a.dtype)), a.dtype)
    if where is not True:
        a = np.where(np.broadcast_to(array(where), a.shape), a, neutral)
    if combiner:
        total = b.reduce(combiner, a.value, axes)
    else:
        body = current().region([neutral.value.type] * 2, lambda x, y: [ufunc(result(x), result(y)).value])
        [total] = b.fold([a.value], [neutral.value], axes, body)
    return kept(result(total) if initial is None else ufunc(array(initial, a.dtype), result(total)), a, axes, keepdims)


def accumulate(ufunc: np.ufunc, a: Any, axis: int = 0, dtype: Any = None) -> Traced:
    a, combiner = _accumulating(ufunc, a, dtype)
    if combiner is None:
        unsupported(f"{ufunc.__name__}.accumulate")
    return result(builder().scan(combiner, a.value, normalize_axis_index(axis, a.ndim)))


def _total(ufunc: np.ufunc, a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Traced:
    return reduce(ufunc, a, axis, dtype, **options)


def _extreme(ufunc: np.ufunc, a: Any, axis: Any = None, **options: Any) -> Traced:
    return reduce(ufunc, a, axis, **options)


def _running(ufunc: np.ufunc, a: Traced, axis: int | None = None, dtype: Any = None) -> Traced:
    return accumulate(ufunc, a.flatten(), 0, dtype) if axis is None or not a.ndim else accumulate(ufunc, a, axis, dtype)


def _position(extreme: Function, a: Traced, axis: int | None = None, *, keepdims: bool = False) -> Traced:
    axes = axes_of(a, None if axis is None else operator.index(axis))
    values, along = (a, axes[0]) if len(axes) == 1 else (a.flatten(), 0)
    if not values.shape[along]:
        raise ValueError("an empty axis has no extreme element")
    [x] = tensors(builder(), values.value)
    position = statistics.first_position(x, extreme(x, along), along, np.intp).value
    current().bounds[position] = 0, values.shape[along] - 1
    return kept(result(position), a, axes, keepdims)


implements(np.sum, np.ndarray.sum)(partial(_total, np.add))
implements(np.prod, np.ndarray.prod)(partial(_total, np.multiply))
implements(np.max, np.amax, np.ndarray.max)(partial(_extreme, np.maximum))
implements(np.min, np.amin, np.ndarray.min)(partial(_extreme, np.minimum))
implements(np.all, np.ndarray.all)(partial(_extreme, np.logical_and))
implements(np.any, np.ndarray.any)(partial(_extreme, np.logical_or))
implements(np.cumsum, np.ndarray.cumsum)(partial(_running, np.add))
implements(np.cumprod, np.ndarray.cumprod)(partial(_running, np.multiply))
implements(np.argmax, np.ndarray.argmax)(partial(_position, np.max))
implements(np.argmin, np.ndarray.argmin)(partial(_position, np.min))


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return array(a, bool).sum(axis, keepdims=keepdims)


def _mask(where: Any) -> Traced | None:
    return None if where is True else array(where, bool)


def _statistic_type(a: Traced, dtype: Any) -> np.dtype:
    return np.dtype(dtype if dtype is not None else a.dtype if kind(a) == "f" else np.float64)


@implements(np.mean, np.ndarray.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Traced:
    a = array(a)
    return statistics.mean(a, axes_of(a, axis), dtype=_statistic_type(a, dtype), keepdims=keepdims, where=_mask(where))


@implements(np.var, np.ndarray.var)
def var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False, where: Any = True
) -> Traced:
    a = array(a)
    axes, dtype = axes_of(a, axis), _statistic_type(a, dtype)
    return statistics.variance(a, axes, dtype=dtype, ddof=ddof, keepdims=keepdims, where=_mask(where))


@implements(np.std, np.ndarray.std)
def std(*args: Any, **options: Any) -> Any:
    variance = var(*args, **options)
    return array(np.sqrt(variance), variance.dtype)


@implements(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = array(a), array(weights)
    if weights.shape != a.shape:
        axes = axes_of(a, axis)
        if axis is None or len(axes) != 1 or weights.shape != (a.shape[axes[0]],):
            raise UnsupportedValueError("the weights must have the shape of the array, or of its one averaged axis")
        weights = weights.reshape([extent if n in axes else 1 for n, extent in enumerate(a.shape)])
    dtype = np.result_type(_statistic_type(a, None), weights.dtype)
    weights = array(weights, dtype)
    total = weights.sum(axis, keepdims=keepdims)
    check((total == 0).value, ZeroDivisionError, "the weights sum to zero, so they cannot be normalized")
    return (array(a, dtype) * weights).sum(axis, keepdims=keepdims) / total


def _replacing_nan(function: Function, neutral: int, a: Any, *args: Any, **options: Any) -> Any:
    return function(np.where(a != a, array(neutral, a.dtype), a), *args, **options)


def _skipping_nan(function: Function, a: Any, *args: Any, **options: Any) -> Any:
    return function(a, *args, where=a == a, **options)


def _extreme_number(function: Function, worst: float, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    if kind(a) != "f":
        return function(a, axis, keepdims=keepdims)
    best = function(np.where(a != a, worst, a), axis, keepdims=keepdims)
    return np.where((a != a).all(axis, keepdims=keepdims), np.nan, best)[()]


@implements(np.nanvar)
def nanvar(a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    variance = var(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=a == a)
    if kind(a) != "f":
        return variance
    return np.where(count_nonzero(a == a, axis, keepdims=keepdims) > ddof, variance, np.nan)[()]


implements(np.nansum)(partial(_replacing_nan, np.sum, 0))
implements(np.nanprod)(partial(_replacing_nan, np.prod, 1))
implements(np.nancumsum)(partial(_replacing_nan, np.cumsum, 0))
implements(np.nanmean)(partial(_skipping_nan, mean))
implements(np.nanstd)(lambda *args, **options: np.sqrt(nanvar(*args, **options)))
implements(np.nanmax)(partial(_extreme_number, np.max, -np.inf))
implements(np.nanmin)(partial(_extreme_number, np.min, np.inf))


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x, axes = array(x, _statistic_type(x, None)), axes_of(x, axis)
    if (ord is None and (axis is None or len(axes) <= 2)) or (ord, len(axes)) in (("fro", 2), (2, 1)):
        return statistics.norm(x, axes, keepdims=keepdims)
    if len(axes) != 1 or isinstance(ord, str):
        unsupported(f"np.linalg.norm with ord={ord!r} over {len(axes)} axes")
    return statistics.norm(x, axes, order=ord, keepdims=keepdims)


@implements(np.trace, np.ndarray.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return a.diagonal(offset, axis1, axis2).sum(-1, dtype)
