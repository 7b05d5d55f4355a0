"""What a network exchanges. A word is some scalars that hold what is compared, and the position that it came from.

Equal elements go by their positions, which makes the sort stable.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from xdsl.ir import SSAValue

from irkit.dialects.types import I32, I64, DType, integer
from irkit.dialects.uop_builder import UopBuilder
from irkit.dialects.uop_terms import Term, select
from irkit.lowering.serial.kernel import Values

Precedes = Callable[[UopBuilder, Values, Values], SSAValue]


class Order(Protocol):
    dtypes: Sequence[DType]

    def word(self, b: UopBuilder, compared: Values, position: Term) -> Values: ...
    def parts(self, b: UopBuilder, word: Values) -> tuple[Values, Term]:
        """What `word` was given."""

    def before(self, b: UopBuilder, first: Values, second: Values) -> SSAValue: ...


def padding(b: UopBuilder, order: Order) -> Values:
    """A word that comes after all others."""
    *others, last = order.dtypes
    return [*(b.constant(0, dtype) for dtype in others), b.constant(last.limits[1], last)]


def counter_for(count: int) -> DType:
    """A type for the positions in a line, with room to round its length up."""
    return I32 if count <= 1 << 30 else I64


class Packed:
    """One integer, with a signed key above the position."""

    def __init__(self, key: DType, bits: int, position_bits: int) -> None:
        self.key, self.position_bits = key, position_bits
        self.dtypes: Sequence[DType] = [integer(32 if bits + position_bits <= 32 else 64)]

    def word(self, b: UopBuilder, compared: Values, position: Term) -> Values:
        key = Term(b, compared[0]).cast(self.dtypes[0])
        return [((key << self.position_bits) | position.cast(key.dtype) if self.position_bits else key).value]

    def parts(self, b: UopBuilder, word: Values) -> tuple[Values, Term]:
        whole = Term(b, word[0])
        return [(whole >> self.position_bits).cast(self.key).value], whole & ((1 << self.position_bits) - 1)

    def before(self, b: UopBuilder, first: Values, second: Values) -> SSAValue:
        return b.apply("lt", first[0], second[0])


class Compared:
    """Any scalars under any comparison, and then the position. The comparison never decides where padding goes, so
    even one that contradicts itself loses no element."""

    def __init__(self, dtypes: Sequence[DType], precedes: Precedes, length: int) -> None:
        self.precedes = precedes
        self.dtypes: Sequence[DType] = [*dtypes, counter_for(length)]

    def word(self, b: UopBuilder, compared: Values, position: Term) -> Values:
        return [*compared, position.cast(self.dtypes[-1]).value]

    def parts(self, b: UopBuilder, word: Values) -> tuple[Values, Term]:
        return word[:-1], Term(b, word[-1])

    def before(self, b: UopBuilder, first: Values, second: Values) -> SSAValue:
        """As in a merge, the later one goes first only if the comparison says so."""
        (xs, x_at), (ys, y_at) = self.parts(b, first), self.parts(b, second)
        was_before = x_at < y_at
        earlier = [b.apply("select", was_before.value, x, y) for x, y in zip(xs, ys)]
        later = [b.apply("select", was_before.value, y, x) for x, y in zip(xs, ys)]
        are_real = select(was_before, y_at, x_at) < x_at.dtype.limits[1]
        return (was_before ^ (are_real & Term(b, self.precedes(b, later, earlier)))).value


def by_key(key: DType, bits: int, length: int) -> Order:
    """For a signed key whose values fit in so many bits."""
    position_bits = (length - 1).bit_length()
    if bits + position_bits <= 64:
        return Packed(key, bits, position_bits)
    return Compared([key], lambda b, xs, ys: b.apply("lt", *xs, *ys), length)
