"""Sorting, searching and order statistics."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from xdsl.ir import SSAValue

from irkit.dialects.types import I64
from irkit.frontend.tracing.array import Traced, array, common_type, fresh, implements, result
from irkit.frontend.tracing.errors import UnsupportedValueError
from irkit.frontend.tracing.reductions import axes_of, kept
from irkit.frontend.tracing.trace import builder
from irkit.lowering import compound
from irkit.lowering.formulas import order
from irkit.lowering.formulas.bits import nan_last_key
from irkit.lowering.formulas.tensor import tensors


def _precedes(x: SSAValue, y: SSAValue) -> SSAValue:
    """Integer keys allow a radix sort."""
    one, other = map(nan_last_key, tensors(builder(), x, y))
    return (one < other).value


def _sorted(a: Traced, axis: int | None, *, positions: bool) -> Traced:
    a = a.flatten() if axis is None else a
    b, axis = builder(), normalize_axis_index(0 if axis is None else axis, a.ndim)
    values = [a.value, b.iota(I64, a.shape, axis)] if positions else [a.value]
    return fresh(compound.sort(b, values, axis, lambda xs, ys: _precedes(xs[0], ys[0]))[-1])


@implements(np.sort)
def sort(a: Traced, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Traced:
    """Every kind is stable."""
    return _sorted(a, axis, positions=False)


@implements(np.argsort, np.ndarray.argsort)
def argsort(a: Traced, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Traced:
    return _sorted(a, axis if a.ndim else None, positions=True)


@implements(np.ndarray.sort)
def sort_in_place(a: Traced, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> None:
    a[...] = sort(a, axis)


@implements(np.searchsorted, np.ndarray.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    a, v = array(a), array(v)
    if a.ndim != 1 or side not in ("left", "right"):
        raise ValueError("takes a vector to search, and a side of 'left' or 'right'")
    a, v = array(a, common_type(a, v)), array(v, common_type(a, v))
    if side == "left":
        return order.count_passed(a, v, lambda entry: result(_precedes(entry.value, v.value)))
    return order.count_passed(a, v, lambda entry: ~result(_precedes(v.value, entry.value)))


@implements(np.isin)
def isin(element: Any, test_elements: Any, *, invert: bool = False) -> Any:
    element, members = array(element), sort(array(test_elements), None)
    if not members.size:
        return np.full_like(element, invert, bool)
    nearest = members[np.minimum(searchsorted(members, element), members.size - 1)]
    return nearest != element if invert else nearest == element


@implements(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = (array(each, np.float64) for each in (x, xp, fp))
    if xp.shape != fp.shape or xp.ndim != 1 or xp.size < 2:
        raise UnsupportedValueError("only two vectors of one length, of two or more points, can be traced")
    return order.interp(x, xp, fp, left, right)


def _sorted_lots(a: Any, axes: Sequence[int]) -> Any:
    """The reduced axes become one sorted axis, the last."""
    moved = np.moveaxis(a, axes, range(-len(axes), 0))
    count = prod(a.shape[axis] for axis in axes)
    if not count:
        raise UnsupportedValueError("an empty axis has no order statistics")
    return sort(moved.reshape(*moved.shape[: a.ndim - len(axes)], count))


@implements(np.median)
def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
    axes = axes_of(a, axis)
    return kept(order.median(_sorted_lots(a, axes)), a, axes, keepdims)


@implements(np.quantile)
def quantile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a, fractions = array(a), np.asarray(q)
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise ValueError("quantiles must lie between 0 and 1")
    axes = axes_of(a, axis)
    lots, dtype = _sorted_lots(a, axes), np.quantile(np.ones(1, a.dtype), q).dtype
    found = [kept(order.quantile(lots, fraction=x, dtype=dtype), a, axes, keepdims) for x in fractions.ravel().tolist()]
    return np.stack(found).reshape(fractions.shape + found[0].shape)[()]


@implements(np.percentile)
def percentile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return quantile(a, q / 100 if isinstance(q, int | float) else np.asarray(q) / 100, axis, keepdims=keepdims)
