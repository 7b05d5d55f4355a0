"""Formulas on sorted data. They index with arrays, so they take the tracer's arrays or plain ones, not `Tensor`s."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from irkit.lowering.formulas.tensor import Array, element


def count_passed(table: Array, probes: Array, passes: Callable[[Array], Array]) -> Array:
    """For each probe, how many of a table's first entries it passes. Bisection finds that a bit at a time."""
    count = np.zeros_like(probes, np.intp)[()]
    for bit in reversed(range(table.size.bit_length())):
        more = count + (1 << bit)
        count = np.where(passes(table[np.minimum(more, table.size) - 1]) & (more <= table.size), more, count)[()]
    return count


def interp(x: Array, xp: Array, fp: Array, left: Any = None, right: Any = None) -> Array:
    """There are at least two points."""
    at = np.clip(np.searchsorted(xp, x, "right") - 1, 0, xp.size - 2)
    slope = (fp[at + 1] - fp[at]) / (xp[at + 1] - xp[at])
    forwards, backwards = slope * (x - xp[at]) + fp[at], slope * (x - xp[at + 1]) + fp[at + 1]
    cases = [
        (x != x, x),
        (x < xp[0], fp[0] if left is None else left),
        (x > xp[-1], fp[-1] if right is None else right),
        (x == xp[-1], fp[-1]),
        ((x == xp[at]) | (fp[at] == fp[at + 1]), fp[at]),
        (forwards != forwards, backwards),  # an infinite value spoils only one of the two
    ]
    return np.select([condition for condition, _ in cases], [value for _, value in cases], forwards)[()]


def _unless_nan(statistic: Array, lots: Array) -> Array:
    return np.where(np.isnan(lots[..., -1]), np.nan, statistic) if element(lots).kind == "f" else statistic


def median(lots: Array) -> Array:
    """Along the last axis, which is sorted."""
    count = lots.shape[-1]
    return _unless_nan(lots[..., (count - 1) // 2 : count // 2 + 1].mean(-1), lots)


def quantile(lots: Array, *, fraction: float, dtype: np.dtype) -> Array:
    """Likewise. For an integer fraction NumPy takes the element, and never meets inf - inf."""
    last = lots.shape[-1] - 1
    position, part = divmod(fraction * last, 1)
    below, above = lots[..., int(position)], lots[..., min(int(position) + 1, last)]
    if isinstance(fraction, int):
        return _unless_nan(below.astype(dtype), lots)
    gap = (above - below).astype(dtype)
    between = below + gap * part if part < 0.5 else above - gap * (1 - part)
    return _unless_nan(between.astype(dtype), lots)
