"""A bitonic network over groups. Each round makes a few levels of exchanges in a work-item's registers.

A group sorts a tile in local memory. Longer runs are then merged in global memory: a launch for each round whose
exchanges reach beyond a tile, and one for all the rest. Every exchange puts the lesser word first, so the padding
of a line stays at its end, and is never stored.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

from xdsl.ir import Attribute, SSAValue

from irkit.core.index import ZERO, Index, minimum, unflatten
from irkit.dialects.types import BOOL, I32, INDEX, tensor
from irkit.dialects.uop_builder import UopBuilder
from irkit.dialects.uop_terms import Term, call, select
from irkit.lowering.linearize.points import bounds_guards
from irkit.lowering.serial.gpu.launches import ITEM_BITS, PER_ITEM, Launches, LocalTile, power_above, shuffled
from irkit.lowering.serial.gpu.orders import Order, counter_for, padding
from irkit.lowering.serial.kernel import SMALLEST_GROUP, SerialKernel, Values
from irkit.lowering.serial.sort.bitonic import Pairs, merging, sorting

SHORTENING = 16
"""Where only the first results are kept, a large input is sorted in runs of this many times as many."""
BYTES_IN_REGISTERS = 128
"""Up to this, a round in global memory takes twice as many words, which saves launches."""

Work = Callable[[LocalTile, Order, Term, int], None]
"""What a work-item does to a tile, whose runs have `2 ** levels` words."""


class Source(NamedTuple):
    tensors: Values
    read: Callable[[SerialKernel, Values, Index, Index], Values]
    """Takes the tensors' buffers, a line and a place in it, and gives the word."""
    lines_adjoin: bool = False
    """Whether neighbours in memory belong to neighbouring lines, and not to the same."""


class Sink(NamedTuple):
    tensors: Values
    types: Sequence[Attribute]
    length: int
    """How many of each line's first words it takes."""
    write: Callable[[SerialKernel, Values, Index, Index, Values], None]
    """Takes the buffers of the tensors and then of the results, a line, a place in it, and the word."""
    lines_adjoin: bool = False


def _exchange(b: UopBuilder, order: Order, words: Sequence[Values], pairs: Pairs) -> list[Values]:
    words = list(words)
    for low, high in pairs:
        swaps, both = order.before(b, words[high], words[low]), list(zip(words[low], words[high]))
        words[low] = [b.apply("select", swaps, y, x) for x, y in both]
        words[high] = [b.apply("select", swaps, x, y) for x, y in both]
    return words


def _round(
    item: Term, bits: int, top: Term, mirrors: Term, kept_at: Callable[[Term], Term] = lambda place: place
) -> tuple[list[Term], list[Term]]:
    """Where a work-item reads its words and where it writes them, to exchange over the `bits` below bit `top`. The
    first round of a merge `mirrors`: it reads each run's second half backwards. `kept_at` gives where a word is
    kept, and must distribute over `^`."""
    stride = item.like(1) << call("max", top - bits, 0)
    within, half = stride - 1, 1 << bits - 1
    lows = [kept_at(((item & ~within) << bits) | (item & within))]
    for bit in range(bits - 1):
        lows += [place ^ kept_at(stride << bit) for place in lows]
    highs = [place ^ kept_at(stride * half | select(mirrors, within, 0)) for place in lows]
    backwards = kept_at(select(mirrors, stride * (half - 1), 0))
    return [*lows, *(place ^ backwards for place in highs)], [*lows, *highs]


def _merge_in_tile(tile: LocalTile, order: Order, item: Term, level: Term, *, mirrors: bool) -> None:
    """Makes sorted runs of `2 ** level`. The last round may repeat exchanges, which does no harm."""
    b = tile.b

    def one_round(counter: SSAValue) -> None:
        number = Term(b, counter).cast(I32)
        sources, targets = _round(item, ITEM_BITS, level - number * ITEM_BITS, number.equals(0) & mirrors, shuffled)
        for word, slot in zip(_exchange(b, order, list(map(tile.load, sources)), merging(PER_ITEM)), targets):
            tile.store(word, slot)

    b.loop(0, ((level + (ITEM_BITS - 1)) / ITEM_BITS).cast(INDEX).value, one_round)


def _sort_tile(tile: LocalTile, order: Order, item: Term, levels: int) -> None:
    b, slots = tile.b, [shuffled(item * PER_ITEM) ^ n for n in range(PER_ITEM)]
    for word, slot in zip(_exchange(b, order, list(map(tile.load, slots)), sorting(PER_ITEM)), slots):
        tile.store(word, slot)

    def merge(level: SSAValue) -> None:
        _merge_in_tile(tile, order, item, Term(b, level).cast(I32), mirrors=True)

    if levels > ITEM_BITS:
        b.loop(ITEM_BITS + 1, levels + 1, merge)


def _finish_merge(tile: LocalTile, order: Order, item: Term, levels: int) -> None:
    _merge_in_tile(tile, order, item, item.like(levels), mirrors=False)


class Network:
    """For lines of one length. A run is a part of a line that is sorted by itself, and `span` is its length."""

    def __init__(self, launches: Launches, order: Order, lines: int, length: int) -> None:
        self.launches, self.order, self.lines, self.length = launches, order, lines, length
        self.word_bytes = sum(dtype.bytes for dtype in order.dtypes)
        self.largest = launches.largest_tile(self.word_bytes)

    def sort(self, source: Source, sink: Sink) -> Values:
        span, kept = max(PER_ITEM, min(self.largest, power_above(self.length))), sink.length
        if self.lines * self.length > self.launches.machine.threads * self.largest:
            span = min(span, SHORTENING * power_above(kept))
        if span >= self.length:
            return self.sort_runs(source, sink, span, kept)
        if 2 * kept <= span:
            runs, rest = divmod(self.length, span)
            shorter = Network(self.launches, self.order, self.lines, runs * kept + min(rest, kept))
            return shorter.sort(shorter.source(self.sort_runs(source, shorter.sink(), span, kept)), sink)
        return self.merge_runs(self.sort_runs(source, self.sink(), span, span), sink, span)

    def source(self, words: Values) -> Source:
        return Source(words, lambda k, arrays, n, at: [k.memory.load(x, n * self.length + at, ()) for x in arrays])

    def sink(self) -> Sink:
        def write(k: SerialKernel, arrays: Values, line: Index, at: Index, word: Values) -> None:
            for value, array in zip(word, arrays):
                k.memory.store(value, array, line * self.length + at, ())

        return Sink((), [tensor(dtype, (self.lines, self.length)) for dtype in self.order.dtypes], self.length, write)

    def sort_runs(self, source: Source, sink: Sink, span: int, kept: int) -> Values:
        write = partial(self.write_tiles, _sort_tile, source, sink, span, kept)
        return self.launches.run("sort", [*source.tensors, *sink.tensors], sink.types, write)

    def merge_runs(self, words: Values, sink: Sink, span: int) -> Values:
        launches, types = self.launches, [x.type for x in words]
        bits = ITEM_BITS + 1 if 2 * PER_ITEM * self.word_bytes <= BYTES_IN_REGISTERS else ITEM_BITS
        far = launches.kernel("exchange", [*types, tensor(I32, (2,))], partial(self.write_round, bits))
        first, last = span.bit_length(), (self.length - 1).bit_length()
        finish = partial(self.write_tiles, _finish_merge, self.source(words))
        near = launches.kernel("merge", types * 2, partial(finish, self.sink(), span, span)) if first < last else ""
        for level in range(first, last + 1):
            for top in range(level, first - 1, -bits):
                words = launches.call(far, [*words, launches.b.constant([top, level], I32, [2])], types)
            if level < last:
                words = launches.call(near, words, types)
        return launches.run("merge", [*words, *sink.tensors], sink.types, partial(finish, sink, span, span))

    def write_round(self, bits: int, k: SerialKernel) -> None:
        """In place. The last buffer says which round: its top bit, and that of its merge."""
        b, (*arrays, which), counter = k.b, k.buffers, counter_for(self.length)
        top, level = (Term(b, k.memory.load(which, ZERO + n, ())).cast(counter) for n in range(2))
        shape = [self.lines, power_above(self.length) >> bits]

        def exchange(turn: Index) -> None:
            line, item = unflatten(turn, shape)
            start = Term(b, k.memory.value(line * self.length))

            def address(at: Term) -> SSAValue:
                return (start + at.cast(INDEX)).value

            def exists(at: Term) -> SSAValue:
                return (at < self.length).value if self.length < shape[1] << bits else b.constant(True, BOOL)

            def load(at: Term) -> Values:
                found = zip((b.load(array, address(at), 1, exists(at)) for array in arrays), padding(b, self.order))
                return [b.apply("select", exists(at), value, pad) for value, pad in found]

            def store(word: Values, at: Term) -> None:
                for value, array in zip(word, arrays):
                    b.store(value, array, address(at), exists(at))

            sources, targets = _round(Term(b, k.memory.value(item, counter)), bits, top, top.equals(level))
            for word, at in zip(_exchange(b, self.order, list(map(load, sources)), merging(1 << bits)), targets):
                store(word, at)

        k.in_parallel(prod(shape), 0, exchange)

    def write_tiles(self, work: Work, source: Source, sink: Sink, span: int, kept: int, k: SerialKernel) -> None:
        """Each group brings some runs to a tile, works on them, and passes on the first `kept` words of each."""
        b, count, parts = k.b, len(source.tensors), -(-sink.length // kept)
        total = self.lines * parts
        runs = min(power_above(total), max(1, min(self.largest, SMALLEST_GROUP * PER_ITEM) // span))
        group, item = k.in_groups(-(-total // runs), runs * span // PER_ITEM)
        tile = LocalTile(k, self.order.dtypes, runs * span)

        def locate(n: Index, width: int, length: int, *, adjoin: bool) -> tuple[Term, Index, Index, SSAValue]:
            """For the nth of the first `width` words of the runs: its slot, its line, its place in a line that is made
            of those words, and whether that is inside `length`."""
            run, at = (n % runs, n // runs) if adjoin else (n // width, n % width)
            number = minimum(group * runs + run, total - 1)
            if source.lines_adjoin:
                part, line = unflatten(number, [parts, self.lines])
            else:
                line, part = unflatten(number, [self.lines, parts])
            place = part * width + at
            guards = bounds_guards([n, group * runs + run, place], [runs * width, total, length])
            return tile.slot(run * span + at), line, minimum(place, length - 1), k.holds(guards)

        def fetch(n: Index) -> None:
            slot, line, at, exists = locate(n, span, self.length, adjoin=source.lines_adjoin)
            found = zip(source.read(k, k.buffers[:count], line, at), padding(b, self.order))
            tile.store([b.apply("select", exists, value, pad) for value, pad in found], slot)

        def deliver(n: Index) -> None:
            slot, line, at, exists = locate(n, kept, sink.length, adjoin=sink.lines_adjoin)
            b.branch(exists, lambda: sink.write(k, k.buffers[count:], line, at, tile.load(slot)))

        tile.each(item, fetch)
        work(tile, self.order, Term(b, k.memory.value(item, I32)), span.bit_length() - 1)
        tile.each(item, deliver, runs * kept)
