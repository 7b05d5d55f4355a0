"""Elementwise functions of a few steps."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from irkit.lowering.formulas.tensor import UFUNCS, Array, element, in_f32, known, primitive, ufunc


def _is_float(x: Array) -> bool:
    return element(x).kind == "f"


def _rounded(row: str, x: Array) -> Array:
    return primitive(row, x) if _is_float(x) else x


def _logical(row: str, *operands: Array) -> Array:
    return primitive(row, *(x.astype(bool) for x in operands))


def sign(x: Array) -> Array:
    """A zero keeps its sign."""
    return np.where(x > 0, 1, np.where(x < 0, -1, x) if element(x).kind in "if" else x)


UFUNCS |= {row: partial(_rounded, row) for row in ("floor", "ceil", "trunc")}
UFUNCS |= {f"logical_{row}": partial(_logical, row) for row in ("and", "or", "xor", "not")}
UFUNCS |= {
    "absolute": lambda x: primitive("abs", x) if element(x).kind in "if" else x,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "sign": lambda x: sign(x) + 0 if _is_float(x) else sign(x),
    "square": lambda x: x * x,
    "reciprocal": lambda x: primitive("div", 1, x),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf if _is_float(x) else x != x,
    "isfinite": lambda x: abs(x) < math.inf if _is_float(x) else x == x,
    "signbit": lambda x: x.view(f"i{x.dtype.itemsize}") < 0,
    "fmax": lambda a, b: np.where((a >= b) | (b != b), a, b),
    "fmin": lambda a, b: np.where((a <= b) | (b != b), a, b),
    "heaviside": lambda x, at_zero: np.where(x == 0, at_zero, np.where(x != x, x, (x > 0).astype(x.dtype))),
    "bitwise_count": lambda x: primitive("popcnt", abs(x)),
    "divmod": lambda a, b: (floor_divide(a, b), remainder(a, b)),
}
UFUNCS["radians"] = UFUNCS["deg2rad"] = in_f32(lambda x: x * (x.dtype.type(math.pi) / 180))
UFUNCS["degrees"] = UFUNCS["rad2deg"] = in_f32(lambda x: x * (180 / x.dtype.type(math.pi)))


def round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.copysign(1, x), whole)


def round_to(x: Array, *, decimals: int) -> Array:
    if decimals == 0:
        return np.rint(x)
    scale = 10.0 ** abs(decimals)
    return np.rint(x * scale) / scale if decimals > 0 else np.rint(x / scale) * scale


def nan_to_num(x: Array, nan: Any, posinf: Any, neginf: Any) -> Array:
    return np.where(x != x, nan, np.where(x == math.inf, posinf, np.where(x == -math.inf, neginf, x)))


def isclose(a: Array, b: Array, *, rtol: Any, atol: Any, equal_nan: bool) -> Array:
    close = ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)
    return close | ((a != a) & (b != b)) if equal_nan else close


def sinc(x: Array) -> Array:
    angle = math.pi * x
    return np.where(angle == 0, 1, np.sin(angle) / angle)


@ufunc
def fmod(a: Array, b: Array) -> Array:
    rest = primitive("rem", a, b)
    return rest if _is_float(a) else np.where(b == 0, 0, rest)


def _truncation(a: Array, b: Array) -> tuple[Array, Array]:
    """The remainder of division towards zero, and whether that quotient is one above the floor."""
    rest = fmod(a, b)
    return rest, (rest != 0) & ((rest < 0) != (b < 0))


@ufunc
@in_f32
def remainder(a: Array, b: Array) -> Array:
    rest, above = _truncation(a, b)
    rest = np.where(above, rest + b, rest)
    return np.copysign(rest, b) if _is_float(a) else rest


@ufunc
@in_f32
def floor_divide(a: Array, b: Array) -> Array:
    rest, above = _truncation(a, b)
    if not _is_float(a):
        return np.where(b == 0, 0, primitive("div", a, b) - above.astype(a.dtype))
    # `floor(a / b)` would be wrong where the division rounds up to a whole number.
    nearly_whole = (a - rest) / b - above.astype(a.dtype)
    whole = np.floor(nearly_whole)
    whole = np.where(nearly_whole - whole > 0.5, whole + 1, whole)
    return np.where(b == 0, a / b, np.where(nearly_whole == 0, np.copysign(0, a / b), whole))


@ufunc
@in_f32
def modf(x: Array) -> tuple[Array, Array]:
    whole = np.trunc(x)
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole


@ufunc
def power(base: Array, exponent: Array) -> Array:
    """Integers by repeated squaring. A negative exponent gives 0 unless the base is 1 or -1."""
    dtype = element(base)
    if dtype.kind == "f":
        return primitive("pow", base, exponent)
    total, everywhere = np.full_like(base, 1), known(exponent)
    if everywhere is not None and everywhere >= 0:
        for digit in f"{everywhere:b}":
            total = total * total * base if digit == "1" else total * total
        return total
    square = base
    for bit in range(dtype.bits):
        total, square = np.where((exponent >> bit) & 1 != 0, total * square, total), square * square
    return np.where((exponent < 0) & (abs(base) != 1), 0, total) if dtype.kind == "i" else total


@ufunc
@in_f32
def expit(x: Array) -> Array:
    small = np.exp(-abs(x))
    return np.where(x < 0, small, 1) / (small + 1)


@ufunc
@in_f32
def logaddexp(a: Array, b: Array) -> Array:
    return np.where(a == b, a + math.log(2), np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))))


@ufunc
@in_f32
def logaddexp2(a: Array, b: Array) -> Array:
    return np.where(a == b, a + 1, np.maximum(a, b) + math.log2(math.e) * np.log1p(np.exp2(-abs(a - b))))
