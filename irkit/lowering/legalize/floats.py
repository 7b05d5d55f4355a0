"""Correctly rounded f32 division and square roots, on a device whose own may be three places off."""

from __future__ import annotations

import math

from irkit.dialects import uop
from irkit.dialects.types import F32, F64, I32
from irkit.dialects.uop_terms import Term, call, fma, select
from irkit.lowering.legalize.table import Legalizer, legalizes, unchecked

_FRACTION, _BIAS = 23, 127
_FRACTION_MASK = (1 << _FRACTION) - 1
_LAST_PLACE = 2.0**-_FRACTION
"""Of a number from 1 to 2."""
_LIFT = 64
"""The power of two that takes a small number well clear of the denormals."""


def _is_inexact(b: Legalizer, x: Term) -> bool:
    return x.dtype is F32 and b.lacks("exact-division")


@legalizes("div", "sqrt")
def through_f64(op: uop.Elementwise, b: Legalizer, *args: Term) -> Term | None:
    """f64 is wide enough for rounding twice to do no harm."""
    if not _is_inexact(b, args[0]) or b.lacks("fp64"):
        return None
    return call(op.SCALAR, *(x.cast(F64) for x in args)).cast(F32)


def _is_ordinary(x: Term) -> Term:
    """Positive and finite. The device's own instruction is exact for the other cases."""
    return (x > 0.0) & (x < math.inf)


def _taken_apart(size: Term) -> tuple[Term, Term]:
    """A significand from 1 to 2, and a biased exponent."""
    small = size < 2.0**-_LIFT
    bits = select(small, size * 2.0**_LIFT, size).bits
    exponent = bits >> _FRACTION
    return (bits & _FRACTION_MASK | _BIAS << _FRACTION).bitcast(F32), select(small, exponent - _LIFT, exponent)


def _rounded(significand: Term, exponent: Term) -> Term:
    """To nearest, ties to even, denormals included. The significand has two more bits, the last of them sticky."""
    dropped = call("min", call("max", 3 - exponent, 2), _FRACTION + 5)
    unit = unchecked("shl", dropped.like(1), dropped)
    odd = (significand & unit).differs(0).cast(I32)
    kept = unchecked("shr", significand + (unit >> 1) - 1 + odd, dropped)
    bits = kept + ((call("max", exponent, 1) - 1) << _FRACTION)  # the leading bit, or a carry, adds to the exponent
    return select(exponent > 2 * _BIAS, math.inf, bits.bitcast(F32))


@legalizes("div")
def division_by_fma(op: uop.Elementwise, b: Legalizer, x: Term, y: Term) -> Term | None:
    """One Newton step brings the quotient within a place. Its remainder is then exact, and tells the further bits."""
    if not _is_inexact(b, x):
        return None
    (above, up), (below, down) = _taken_apart(abs(x)), _taken_apart(abs(y))
    less = above < below
    above, exponent = select(less, above + above, above), up - down + _BIAS - less.cast(I32)
    inverse = unchecked("div", below.like(1.0), below)
    quotient = above * inverse
    quotient = fma(fma(-below, quotient, above), inverse, quotient)
    quotient = select(fma(-below, quotient, above) < 0.0, quotient - _LAST_PLACE, quotient)
    rest = fma(-below, quotient, above)
    further = (rest >= below * (_LAST_PLACE / 2)).cast(I32) << 1 | (rest > 0.0).cast(I32)
    size = _rounded((quotient.bits & _FRACTION_MASK | 1 << _FRACTION) << 2 | further, exponent)
    signed = call("copysign", size, (x.bits ^ y.bits).bitcast(F32))
    return select(_is_ordinary(abs(x)) & _is_ordinary(abs(y)), signed, unchecked("div", x, y))


@legalizes("sqrt")
def square_root_by_fma(op: uop.Elementwise, b: Legalizer, x: Term) -> Term | None:
    """One Newton step brings the root within a place. Then its products with its two neighbours must enclose x."""
    if not _is_inexact(b, x):
        return None
    small = x < 2.0**-_LIFT
    square = select(small, x * 2.0**_LIFT, x)
    estimate = unchecked("sqrt", square)
    root = fma(fma(-estimate, estimate, square), unchecked("div", x.like(0.5), estimate), estimate)
    lower, higher = (root.bits - 1).bitcast(F32), (root.bits + 1).bitcast(F32)
    root = select(fma(-higher, root, square) > 0.0, higher, select(fma(-lower, root, square) <= 0.0, lower, root))
    return select(_is_ordinary(x), select(small, root * 2.0 ** (-_LIFT // 2), root), estimate)
