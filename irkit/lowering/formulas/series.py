"""Special functions that are sums over a short extra axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from irkit.dialects.scalar.special import BERNOULLI
from irkit.lowering.formulas.tensor import Array, in_f32, primitive

ZETA_TERMS = 10
BESSEL_INTERVALS = 32
BESSEL_LARGE = 40
BESSEL_TERMS = 14


def _first_axis(numbers: Any, x: Array) -> np.ndarray:
    return np.asarray(numbers, x.dtype).reshape(-1, *[1] * x.ndim)


def _is_whole(x: Array) -> Array:
    return np.floor(x) == x


def _positive_zeta(s: Array, q: Array) -> Array:
    """The first terms of the sum of `(q + k)^-s`, and the Euler-Maclaurin formula for the rest."""
    head, end = np.sum((q + _first_axis(range(ZETA_TERMS), q)) ** -s, 0), q + ZETA_TERMS
    rising, tail = s / end, end / (s - 1) + 0.5
    for n, bernoulli in enumerate(BERNOULLI, 1):
        tail = tail + rising * (bernoulli / math.factorial(2 * n))
        rising = rising * ((s + (2 * n - 1)) / end) * ((s + 2 * n) / end)
    weight = end**-s
    return np.where(weight == 0, head, head + weight * tail)


@in_f32
def zeta(s: Array, q: Array) -> Array:
    """Hurwitz's. For a negative `q`, the terms with negative bases are the difference of two more such sums."""
    is_even = _is_whole(s * 0.5)
    positives = _positive_zeta(s, np.where(q <= 0, q - np.floor(q), q))
    negatives = _positive_zeta(s, np.ceil(q) - q) - _positive_zeta(s, 1 - q)
    both = positives + np.where(is_even, negatives, -negatives)
    total = np.where(q <= 0, np.where(np.where(_is_whole(q), is_even, _is_whole(s)), both, math.nan), positives)
    return np.where(s == 1, math.inf, np.where(s < 1, math.nan, total))


def digamma(x: Array) -> Array:
    """With NaN at every pole, even that at zero."""
    return np.where(x == 0, math.nan, primitive("digamma", x))


@in_f32
def polygamma(n: Array, x: Array) -> Array:
    """`(-1)^(n + 1) n! zeta(n + 1, x)`."""
    s = n + 1
    size = np.rint(np.exp(primitive("lgamma", s))) * zeta(s, x)
    signed = np.where(_is_whole(s * 0.5), size, -size)
    return np.where(_is_whole(s), np.where(s == 1, digamma(x), signed), math.nan)


@in_f32
def bessel_i1e(x: Array) -> Array:
    """`x` times the mean of `e^(x (cos t - 1)) sin^2 t`, for which the trapezoid rule is all but exact, since it is
    periodic. A large `x` takes the asymptotic series."""
    size, angles = abs(x), np.arange(BESSEL_INTERVALS) * math.pi / BESSEL_INTERVALS
    heights = np.exp(_first_axis(-2 * np.sin(angles / 2) ** 2, x) * size)
    integral = size * np.sum(heights * _first_axis(np.sin(angles) ** 2 / BESSEL_INTERVALS, x), 0)
    series, inverse = np.full_like(x, 1), 1 / size
    for k in range(BESSEL_TERMS, 0, -1):
        series = series * (inverse * (((2 * k - 1) ** 2 - 4) / (8 * k))) + 1
    asymptote = series * (1 / math.sqrt(2 * math.pi)) * primitive("rsqrt", size)
    return np.copysign(np.where(size < BESSEL_LARGE, integral, asymptote), x)
