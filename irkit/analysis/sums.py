"""Addresses as instruction selectors see them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

MOST_TERMS = 8
"""A longer sum is computed once and becomes a term, or each of its users would compute all of it again."""


class Sum(NamedTuple):
    """A constant, an index or an address that no instruction has computed yet. Leaving it open lets an access take the
    constant as its offset, and add up the terms as its addressing modes suit."""

    terms: Mapping[Any, int]
    """What the machine holds in registers, with weights."""
    const: int = 0

    def plus(self, other: Sum | int, times: int = 1) -> Sum:
        if isinstance(other, int):
            return Sum(self.terms, self.const + other * times)
        terms = dict(self.terms)
        for value, weight in other.terms.items():
            terms[value] = terms.get(value, 0) + weight * times
        return Sum({value: weight for value, weight in terms.items() if weight}, self.const + other.const * times)


ZERO = Sum({})


def combined(name: str, x: Sum, y: Sum = ZERO) -> Sum | None:
    """A scalar operation on sums, if it gives one."""
    if name in ("add", "sub"):
        return x.plus(y, 1 if name == "add" else -1)
    if name == "mul" and not (x.terms and y.terms):
        return ZERO.plus(y, x.const) if y.terms else ZERO.plus(x, y.const)
    if name in ("min", "max") and x.terms == y.terms:
        return (min if name == "min" else max)(x, y, key=lambda sum: sum.const)
    return None
