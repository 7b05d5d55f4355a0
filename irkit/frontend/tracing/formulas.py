"""What each ufunc computes, once its operands have the types of the loop that NumPy would choose."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from irkit.dialects.scalar import literal_of, splat_of
from irkit.frontend.tracing.array import Function, Traced, array, kind, primitive, result
from irkit.frontend.tracing.checks import bounds, check_within
from irkit.frontend.tracing.trace import builder, current, element_type
from irkit.lowering import compound

_ROWS = {
    **{name: name for name in "sqrt cbrt exp exp2 expm1 log log2 log10 log1p hypot copysign".split()},
    **{name: name for name in "sin cos tan sinh cosh tanh".split()},
    **{f"arc{name}": f"a{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()},
    "subtract": "sub",
    "divide": "div",
    "negative": "neg",
    "fabs": "abs",
    "rint": "round",
    "float_power": "pow",
    "maximum": "max",
    "minimum": "min",
    "left_shift": "shl",
    "right_shift": "shr",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "invert": "not",
    "erf": "erf",
    "erfc": "erfc",
    "erfinv": "erfinv",
    "psi": "digamma",  # SciPy's
}
COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}

FORMULAS: dict[str, Function] = {ufunc: partial(primitive, row) for ufunc, row in _ROWS.items()}
"""By the ufunc's name. The caller casts the results to the loop's types."""


def formula(function: Function) -> Function:
    FORMULAS[function.__name__] = function
    return function


def in_f32(function: Function) -> Function:
    """A formula of several steps, which NumPy rounds to f16 only once."""
    FORMULAS[function.__name__] = lambda *args: function(*(array(x, element_type(x.dtype).wide.numpy) for x in args))
    return function


def _compare(row: str, a: Any, b: Any) -> Traced:
    if a.dtype == b.dtype:
        return primitive(row, a, b)
    # No type holds both int64 and uint64. If neither is negative, uint64 does; if one is, the signs decide.
    by_sign = primitive(row, array(b < 0, "i1"), array(a < 0, "i1"))
    return primitive("select", (a < 0) | (b < 0), by_sign, primitive(row, array(a, "u8"), array(b, "u8")))


def _logical(row: str, *operands: Traced) -> Traced:
    return primitive(row, *(array(x, bool) for x in operands))


def _rounding(row: str, x: Traced) -> Traced:
    return primitive(row, x) if kind(x) == "f" else x


FORMULAS |= {ufunc: partial(_compare, row) for ufunc, row in COMPARISONS.items()}
FORMULAS |= {f"logical_{row}": partial(_logical, row) for row in ("and", "or", "xor", "not")}
FORMULAS |= {row: partial(_rounding, row) for row in ("floor", "ceil", "trunc")}
FORMULAS |= {
    "add": lambda a, b: primitive("or" if kind(a) == "b" else "add", a, b),
    "multiply": lambda a, b: primitive("and" if kind(a) == "b" else "mul", a, b),
    "absolute": lambda x: primitive("abs", x) if kind(x) in "if" else x,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "signbit": lambda x: x.view(f"i{x.itemsize}") < 0,
    "fmax": lambda a, b: np.where((a >= b) | (b != b), a, b),
    "fmin": lambda a, b: np.where((a <= b) | (b != b), a, b),
    "heaviside": lambda x, at_zero: np.where(x == 0, at_zero, np.where(x != x, x, x > 0)),
    "bitwise_count": lambda x: primitive("popcnt", abs(x)),
    "expit": lambda x: result(compound.logistic(builder(), x.value)),
    "gammaln": partial(primitive, "lgamma"),
}


@formula
def sign(x: Any) -> Any:
    signs = array(x > 0, x.dtype) - array(x < 0, x.dtype)
    return np.where(x != x, x, signs) if kind(x) == "f" else signs


@formula
def fmod(a: Any, b: Any) -> Any:
    rest = primitive("rem", a, b)
    return rest if kind(a) == "f" else np.where(b == 0, 0, rest)


def _truncation(a: Any, b: Any) -> tuple[Any, Any]:
    """The remainder of division towards zero, and whether that quotient is one above the floor."""
    rest = np.fmod(a, b)
    return rest, (rest != 0) & ((rest < 0) != (b < 0))


@in_f32
def remainder(a: Any, b: Any) -> Any:
    rest, above = _truncation(a, b)
    rest = np.where(above, rest + b, rest)
    if kind(a) == "f":
        return np.copysign(rest, b)
    lowest, highest = bounds(b.value)
    current().bounds[rest.value] = min(0, lowest + 1), max(0, highest - 1)
    return rest


@in_f32
def floor_divide(a: Any, b: Any) -> Any:
    rest, above = _truncation(a, b)
    if kind(a) != "f":
        return np.where(b == 0, 0, primitive("div", a, b) - above)
    # `floor(a / b)` would be wrong where the division rounds up to a whole number.
    nearly_whole = (a - rest) / b - above
    whole = np.floor(nearly_whole)
    whole = whole + (nearly_whole - whole > 0.5)
    return np.where(b == 0, a / b, np.where(nearly_whole == 0, np.copysign(0, a / b), whole))


FORMULAS["divmod"] = lambda a, b: (a // b, a % b)


@in_f32
def modf(x: Any) -> Any:
    whole = np.trunc(x)
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole


@formula
def power(base: Any, exponent: Any) -> Any:
    known, everywhere = literal_of(exponent.value), splat_of(exponent.value)
    if kind(base) == "f":
        is_root = everywhere == 0.5 and not exponent.shape  # NumPy's shortcut, which differs at -0 and -inf
        return np.sqrt(base) if is_root else primitive("pow", base, exponent)
    message = "integers to negative integer powers are not allowed"
    if known is not None and (known < 0).any():
        raise ValueError(message)
    if everywhere is None:
        if base.size:
            check_within(exponent.value, 0, element_type(exponent.dtype).limits[1], ValueError, message)
        return result(compound.integer_power(builder(), *(x.value for x in np.broadcast_arrays(base, exponent))))  # type: ignore[attr-defined]
    total = np.ones_like(base)
    for bit in f"{everywhere:b}":
        total = total * total * base if bit == "1" else total * total
    return total


@formula
def nextafter(x: Any, towards: Any) -> Any:
    x, towards = np.broadcast_arrays(x, towards)
    return result(compound.next_after(builder(), x.value, towards.value))


@in_f32
def logaddexp(a: Any, b: Any) -> Any:
    return np.where(a == b, a + math.log(2), np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))))


@in_f32
def logaddexp2(a: Any, b: Any) -> Any:
    return np.where(a == b, a + 1, np.maximum(a, b) + math.log2(math.e) * np.log1p(np.exp2(-abs(a - b))))


@in_f32
def radians(x: Any) -> Any:
    return x * (x.dtype.type(math.pi) / 180)


@in_f32
def degrees(x: Any) -> Any:
    return x * (180 / x.dtype.type(math.pi))


FORMULAS |= {"deg2rad": FORMULAS["radians"], "rad2deg": FORMULAS["degrees"]}
