"""Sorts one line at a time, in rounds that go back and forth between the results and spare buffers of the same size."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import log2

from xdsl.ir import SSAValue

from irkit.core.index import ZERO, Index
from irkit.dialects import uop
from irkit.dialects.types import I32, I64, INDEX, buffer, dtype_of, integer
from irkit.dialects.uop_terms import Term, call
from irkit.lowering.serial.kernel import SerialKernel, Values
from irkit.lowering.serial.sort.keys import Sorting, Way

DIGIT = 8
"""In bits."""
CYCLES_TO_MERGE, CYCLES_TO_DISTRIBUTE, CYCLES_TO_COUNT = 30, 12, 2 << DIGIT
"""For an element in one round of each kind, and for clearing and adding up the counts of one digit."""


class Line:
    """Where only the first results are kept, a second set of spares stands in for the results."""

    def __init__(self, s: Sorting, k: SerialKernel, turn: Index) -> None:
        self.k, self.b, self.body, self.key, n = k, k.b, s.op.body.block, s.key, len(s.op.results)
        self.inputs, self.spares = s.inputs(k), k.buffers[-n:]
        self.results = k.buffers[-2 * n : -n]
        self.length, self.step = s.length, s.inner
        self.first = Term(k.b, k.memory.value(s.address(s.line(turn), ZERO, s.length)))

    def fetch(self, sources: Values, at: Term) -> list[SSAValue]:
        """If the positions are wanted, they join the elements as these leave the inputs."""
        elements = [self.b.load(source, (self.first + at * self.step).value) for source in sources]
        return elements + [at.cast(dtype_of(result)).value for result in self.results[len(sources) :]]

    def compared(self, elements: Values) -> list[SSAValue]:
        return list(elements[: len(self.inputs)])

    def put(self, values: Values, targets: Values, at: Term) -> None:
        for value, target in zip(values, targets):
            self.b.store(value, target, (self.first + at * self.step).value)

    def in_rounds(self, count: int, one_round: Callable[[Values, Values, Term], None]) -> None:
        """`one_round` takes the sources, the targets and the round's number. The last round fills the results."""
        b, first = self.b, Term(self.b, self.b.constant(0, INDEX))
        one_round(self.inputs, self.results if count % 2 else self.spares, first)
        if count % 2 == 0:
            one_round(self.spares, self.results, first + 1)

        def two_rounds(pair: SSAValue) -> None:
            one_round(self.results, self.spares, number := Term(b, pair) * 2 + (2 - count % 2))
            one_round(self.spares, self.results, number + 1)

        if count > 2:
            b.loop(0, (count - 1) // 2, two_rounds)


def _by_merging(line: Line) -> None:
    """Bottom up, and without branches."""
    b, length = line.b, line.length

    def merge_round(sources: Values, targets: Values, number: Term) -> None:
        run = (number.cast(I64).like(1) << number.cast(I64)).cast(INDEX)

        def merge(pair: SSAValue) -> None:
            lo = Term(b, pair) * (run + run)
            middle, hi = call("min", lo + run, length), call("min", lo + run + run, length)

            def step(out: SSAValue, left: SSAValue, right: SSAValue) -> Values:
                i, j = Term(b, left), Term(b, right)
                xs, ys = (line.fetch(sources, call("min", at, length - 1)) for at in (i, j))
                [is_before] = b.replay(line.body, line.compared(ys) + line.compared(xs))
                takes_right = (i >= middle) | ((j < hi) & Term(b, is_before))
                line.put([b.apply("select", takes_right.value, y, x) for x, y in zip(xs, ys)], targets, Term(b, out))
                taken = takes_right.cast(INDEX)
                return [(i + 1 - taken).value, (j + taken).value]

            b.loop(lo.value, hi.value, step, [lo.value, middle.value])

        b.loop(0, ((run + run + (length - 1)) / (run + run)).value, merge)

    line.in_rounds(max(1, (length - 1).bit_length()), merge_round)


def _by_digits(line: Line) -> None:
    """A radix sort, from the lowest digit of the key to the highest."""
    assert line.key
    b, bits, key_of = line.b, line.key.dtype.bits, line.key.of
    digits, values = bits // DIGIT, 1 << DIGIT
    counter = I32 if line.length <= I32.limits[1] else I64
    places = b.create(uop.Alloc, (), [buffer(counter, (digits * values,))], space="local").result

    def key(xs: Values) -> Term:
        return (key_of(b, line.compared(xs)) ^ integer(bits).limits[0]).bitcast(integer(bits, signed=False))

    def advance(key: Term, digit: Term) -> Term:
        """The place for a key in the order of one digit. The next key with that digit goes after it."""
        slot = digit * values + ((key >> (digit * DIGIT).cast(key.dtype)) & (values - 1)).cast(INDEX)
        place = Term(b, b.load(places, slot.value))
        b.store((place + 1).value, places, slot.value)
        return place.cast(INDEX)

    def count(at: SSAValue) -> None:
        for digit in range(digits):
            advance(key(line.fetch(line.inputs, Term(b, at))), line.first.like(digit))

    def add_up(slot: SSAValue, *totals: SSAValue) -> Values:
        slots = [b.apply("add", slot, digit * values) for digit in range(digits)]
        counts = [b.load(places, at) for at in slots]
        for total, at in zip(totals, slots):
            b.store(total, places, at)
        return [b.apply("add", total, n) for total, n in zip(totals, counts)]

    def distribute(sources: Values, targets: Values, digit: Term) -> None:
        def move(at: SSAValue) -> None:
            xs = line.fetch(sources, Term(b, at))
            line.put(xs, targets, advance(key(xs), digit))

        b.loop(0, line.length, move)

    lanes = line.k.lanes
    b.loop(
        0, digits * values // lanes, lambda n: b.store(b.constant(0, counter, lanes), places, b.apply("mul", n, lanes))
    )
    b.loop(0, line.length, count)
    b.loop(0, values, add_up, [b.constant(0, counter)] * digits)
    line.in_rounds(digits, distribute)


def _write(sort: Callable[[Line], None], s: Sorting, k: SerialKernel) -> None:
    def sort_line(turn: Index) -> None:
        def keep(at: Index) -> None:
            for value, result in zip(line.fetch(line.results, Term(k.b, k.memory.value(at))), s.results(k)):
                k.memory.store(value, result, s.address(s.line(turn), at, s.kept), ())

        sort(line := Line(s, k, turn))
        if s.kept < s.length:
            k.each(s.kept, keep)

    k.in_parallel(s.lines, s.lines * s.length * CYCLES_TO_MERGE, sort_line)


def _spares(s: Sorting) -> int:
    return 2 if s.kept < s.length else 1


def _cycles_by_merging(s: Sorting) -> float:
    return s.length * log2(max(2, s.length)) * CYCLES_TO_MERGE


def _cycles_by_digits(s: Sorting) -> float:
    assert s.key
    return s.key.dtype.bits // DIGIT * (s.length * CYCLES_TO_DISTRIBUTE + CYCLES_TO_COUNT)


def _has_digits(s: Sorting) -> bool:
    return s.key is not None


MERGING = Way("merging", lambda _: True, _cycles_by_merging, partial(_write, _by_merging), _spares)
DIGITS = Way("digits", _has_digits, _cycles_by_digits, partial(_write, _by_digits), _spares)
