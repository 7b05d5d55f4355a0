"""NumPy's elementwise functions that are not ufuncs."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from irkit.frontend.tracing.array import Traced, array, common_type, fresh, implements, kind, unsupported
from irkit.frontend.tracing.numbers import Number
from irkit.frontend.tracing.trace import builder, element_type
from irkit.lowering.formulas import arithmetic
from irkit.lowering.formulas.tensor import primitive, tensors


@implements(np.where)
def where(condition: Any, *choices: Any) -> Traced:
    if not choices:
        unsupported("np.nonzero")
    dtype = common_type(*choices)
    # Unlike a ufunc, `where` may wrap a Python integer that does not fit.
    x, y = (np.where(True, each, dtype.type(0)) if type(each) is int else each for each in choices)
    operands = array(condition, bool), array(x, dtype), array(y, dtype)
    return fresh(primitive("select", *tensors(builder(), *(each.value for each in operands))).value)


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Traced:
    dtype = common_type(*choicelist, default)
    chosen = array(default, dtype)
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        chosen = where(condition, array(choice, dtype), chosen)
    return chosen


@implements(np.clip, np.ndarray.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a, low, high = array(a), min if a_min is None else a_min, max if a_max is None else a_max
    if kind(a) in "iu":  # a Python integer beyond the type's range is no bound at all
        lowest, highest = element_type(a.dtype).limits
        low = None if type(low) is int and low <= lowest else low
        high = None if type(high) is int and high >= highest else high
    clipped = array(a, common_type(a, *(bound for bound in (low, high) if bound is not None)))
    clipped = clipped if low is None else np.maximum(low, clipped)
    return +clipped if low is None and high is None else clipped if high is None else np.minimum(high, clipped)


@implements(np.round, np.around, np.ndarray.round)
def round_(a: Any, decimals: int = 0) -> Any:
    decimals = operator.index(decimals)
    if kind(a) in "iu" and decimals >= 0:
        return a.copy()
    rounded = arithmetic.round_to(a, decimals=decimals)
    return array(rounded, a.dtype) if decimals else rounded


@implements(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if kind(x) != "f":
        return x.copy()
    limits = np.finfo(x.dtype)
    fills = [nan, limits.max if posinf is None else posinf, limits.min if neginf is None else neginf]
    return arithmetic.nan_to_num(x, *(array(fill, x.dtype) for fill in fills))[()]


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = (x.need_value() if type(x) is Number else x if type(x) in (int, float) else array(x) for x in (a, b))
    b = array(b, common_type(b, 1.0)) if type(b) is Traced else float(b)
    return arithmetic.isclose(a, b, rtol=rtol, atol=atol, equal_nan=equal_nan)


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any) -> Any:
    a1, a2 = array(a1), array(a2)
    return a1.shape == a2.shape and (a1 == a2).all()


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    x = array(x)
    total = np.zeros_like(x)
    for coefficient in array(p):
        total = total * x + coefficient
    return total


implements(np.allclose)(lambda *args, **options: isclose(*args, **options).all())
implements(np.isposinf)(lambda x: x == np.inf)
implements(np.isneginf)(lambda x: x == -np.inf)
implements(np.sinc)(lambda x: arithmetic.sinc(x)[()])
implements(np.fix)(lambda x: np.trunc(x))
