"""Making, copying and converting arrays. `like=x` sends NumPy's constructors here."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from irkit.frontend.tracing.array import Function, Traced, array, as_indices, fresh, implements, result
from irkit.frontend.tracing.trace import builder
from irkit.frontend.tracing.views import hollow, perhaps_view, require_c_order


def _copied(a: Traced, order: str | None) -> Traced:
    if order not in ("C", "F", "A", "K", None):
        raise ValueError(f"{order!r} is not an order")
    return fresh(a.value, row_major=None if order in ("K", "A", None) else order == "C")


@implements(np.ndarray.copy)
def copy_method(a: Traced, order: str = "C") -> Traced:
    return a if a.is_scalar else _copied(a, order)


implements(np.copy)(lambda a, order="K": _copied(a, order))


@implements(np.ndarray.astype, np.astype)
def astype(a: Traced, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: bool = True) -> Traced:
    if not np.can_cast(a.dtype, np.dtype(dtype), casting):
        raise TypeError(f"cannot cast {a.dtype} to {np.dtype(dtype)} under the rule {casting!r}")
    converted = array(a, np.dtype(dtype))
    if a.is_scalar or (not copy and order == "K"):
        return converted
    return _copied(converted, order) if copy or converted is not a else perhaps_view(a, a.value)


@implements(np.array)
def new_array(object: Any, dtype: Any = None, *, order: str = "K", ndmin: int = 0) -> Traced:
    a = array(object, dtype)
    return _copied(a.reshape((1,) * (ndmin - a.ndim) + a.shape), order)


@implements(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: Any = None) -> Traced:
    converted = array(a, dtype)
    if type(a) is np.ndarray and a.dtype == converted.dtype:
        converted.memory.storage.read_only = "this would not change the plain array: use np.array(..., like=x)"
    return fresh(converted.value) if converted.is_scalar else converted


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Traced:
    converted = asarray(a, dtype)
    return converted.ravel().reshape(converted.shape or 1)


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Traced:
    require_c_order(order)
    return fresh(builder().broadcast(array(fill_value, dtype).value, hollow(as_indices(shape)).shape), row_major=True)


@implements(np.full_like)
def full_like(a: Traced, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Traced:
    a.value  # noqa: B018 - the result takes its layout
    return _copied(full(a.shape if shape is None else shape, fill_value, a.dtype if dtype is None else dtype), order)


def _filled(number: int, shape: Any, dtype: Any = None, order: str = "C") -> Traced:
    return full(shape, number, np.dtype(dtype), order)


def _filled_like(number: int, a: Traced, *args: Any, **options: Any) -> Traced:
    return full_like(a, number, *args, **options)


implements(np.zeros, np.empty)(partial(_filled, 0))
implements(np.ones)(partial(_filled, 1))
implements(np.zeros_like, np.empty_like)(partial(_filled_like, 0))
implements(np.ones_like)(partial(_filled_like, 1))
implements(np.imag)(lambda val: result(np.zeros_like(val).value))


def _known(constructor: Function, *args: Any, **options: Any) -> Traced:
    return array(constructor(*args, **options))


for _constructor in (np.arange, np.eye, np.identity, np.tri):
    implements(_constructor)(partial(_known, _constructor))


@implements(np.linspace)
def linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    dtype, num = np.result_type(start, stop, 1.0), operator.index(num)
    start, stop, intervals = array(start, dtype), array(stop, dtype), num - 1 if endpoint else num
    length = stop - start
    counts = np.arange(num, dtype=dtype).reshape(num, *[1] * length.ndim)
    points = counts * (length / max(1, intervals)) + start
    if endpoint and num > 1:
        points[-1] = stop
    return points
