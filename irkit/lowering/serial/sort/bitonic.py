"""A bitonic sorting network on a tile of vectors of words. It has no branches that depend on the data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from xdsl.ir import SSAValue

from irkit.core.index import Index
from irkit.dialects.types import I64, INDEX, DType
from irkit.dialects.uop_terms import Term, call, select
from irkit.lowering.linearize.memory import swap_bits
from irkit.lowering.serial.kernel import SerialKernel
from irkit.lowering.serial.sort.keys import Word, Words

LEVELS_AT_ONCE = 3
GROUP = 1 << LEVELS_AT_ONCE
"""The vectors that are in registers together."""

Pairs = Iterable[tuple[int, int]]


def merging(size: int) -> Pairs:
    """Sorts a sequence that rises and then falls."""
    distances = [size >> level for level in range(1, size.bit_length())]
    return [(n, n + distance) for distance in distances for n in range(size) if not n & distance]


def sorting(size: int) -> Pairs:
    """Batcher's odd-even merge sort."""
    for run in (1 << level for level in range(size.bit_length() - 1)):
        for distance in (run >> level for level in range(run.bit_length())):
            for n in range(distance % run, size - distance):
                if not (n - distance % run) & distance and n // (2 * run) == (n + distance) // (2 * run):
                    yield n, n + distance


def levels_for(count: int) -> int:
    return max(LEVELS_AT_ONCE, (count - 1).bit_length())


def passes_for(level: int) -> int:
    """To merge runs into runs of `2 ** level`."""
    return -(-level // LEVELS_AT_ONCE)


class Tile:
    """`count` vectors, padded with the greatest word to `size`, a power of two."""

    def __init__(self, k: SerialKernel, dtypes: Sequence[DType], width: int, count: int) -> None:
        self.k, self.b, self.dtypes, self.width, self.count = k, k.b, dtypes, width, count
        self.levels = levels_for(count)
        self.size = 1 << self.levels
        self.words = Words(k, dtypes, width * max(width, self.size))

    def place(self, vector: Index) -> Term:
        return Term(self.b, self.k.memory.value(vector * self.width))

    def load(self, vector: Index) -> Word:
        return self.words.load(self.place(vector), self.width)

    def store(self, word: Word, vector: Index) -> None:
        self.words.store(word, self.place(vector))

    def transpose(self, vectors: int) -> None:
        """Each square among the first vectors. Two bits at a time of a vector's number trade with the lane's."""
        width = self.width

        def swap(turn: Index, bit: int, size: int) -> None:
            places = [(turn // bit * size + n) * bit + turn % bit for n in range(size)]
            parts = [swap_bits(self.b, rows, bit) for rows in zip(*(self.load(at).values for at in places))]
            for at, values in zip(places, zip(*parts)):
                self.store(Word.held_in(self.b, values), at)

        for bit in (1 << n for n in range(0, width.bit_length() - 1, 2)):
            size = min(4, width // bit)
            self.k.each(-(-vectors // width) * width // size, partial(swap, bit=bit, size=size))

    def exchange(self, sources: Sequence[Term], pairs: Pairs, targets: Sequence[Term]) -> None:
        words = [self.words.load(at, self.width) for at in sources]
        for low, high in pairs:
            words[low], words[high] = words[low].ordered_with(words[high])
        for word, at in zip(words, targets):
            self.words.store(word, at)

    def sort(self, *, across_lanes: bool = False) -> None:
        """Each lane by itself, or else all the words, with the least in the first lane."""
        k, b = self.k, self.b
        padding, spans = Word.greatest(b, self.dtypes, self.width), self.width.bit_length() - 1 if across_lanes else 0
        k.each(self.size - self.count, lambda n: self.store(padding, n + self.count))

        def sort_group(group: Index) -> None:
            places = [self.place(group * GROUP + n) for n in range(GROUP)]
            self.exchange(places, sorting(GROUP), places)

        def merge_runs(turn: Index) -> None:
            level = Term(b, k.memory.value(turn + (LEVELS_AT_ONCE + 1)))
            for n in range(1, spans + 1):
                b.branch(level.equals(self.levels + n).value, partial(self.merge_lanes, 1 << n))
            in_lane = level <= self.levels if across_lanes else level.like(0).equals(0)
            level, count = call("min", level, self.levels), select(in_lane, level.like(self.count), self.size)
            passes = (level + (LEVELS_AT_ONCE - 1)) / LEVELS_AT_ONCE
            b.loop(0, passes.value, lambda n: self.merge(level, Term(b, n), count, in_lane & Term(b, n).equals(0)))

        k.each(-(-self.count // GROUP), sort_group)
        k.each(self.levels + spans - LEVELS_AT_ONCE, merge_runs)

    def merge_lanes(self, span: int) -> None:
        """The exchanges between lanes that begin to make one run of each `span` of them."""
        b, lanes = self.b, range(self.width)

        def partner(word: Word, flipped: int) -> Word:
            return Word.held_in(b, [b.shuffle(x, x, [n ^ flipped for n in lanes]) for x in word.values])

        def picked(clear: Word, is_set: Word, bit: int) -> Word:
            chosen = [n + self.width if n & bit else n for n in lanes]
            return Word.held_in(b, [b.shuffle(x, y, chosen) for x, y in zip(clear.values, is_set.values)])

        def merge_pair(first: Index) -> None:
            last = -first + (self.size - 1)
            low, high = self.load(first).ordered_with(partner(self.load(last), span - 1))
            for at, word in (
                (first, picked(low, high, span // 2)),
                (last, partner(picked(high, low, span // 2), span - 1)),
            ):
                for bit in (span >> n for n in range(2, span.bit_length())):
                    word = picked(*word.ordered_with(partner(word, bit)), bit)
                self.store(word, at)

        self.k.each(self.size // 2, merge_pair)

    def merge(self, level: Term, number: Term, count: Term, mirrors: Term) -> None:
        """One of the passes that make sorted runs of `2 ** level`. One that `mirrors` reads each run's second half
        backwards. The last may repeat exchanges, which does no harm. Blocks beyond `count` vectors are left out."""
        b, width, half = self.b, self.width, GROUP // 2
        shift = call("max", level - (number + 1) * LEVELS_AT_ONCE, 0).cast(I64)
        stride = (shift.like(1) << shift).cast(INDEX)
        blocks = ((count - 1).cast(I64) >> (shift + LEVELS_AT_ONCE)).cast(INDEX) + 1
        step = stride * width

        def merge_group(counter: SSAValue) -> None:
            offset = (Term(b, counter).cast(I64) & (stride - 1).cast(I64)).cast(INDEX)
            start = (Term(b, counter) - offset) * GROUP
            lower = (start + offset) * width
            upper = (start + select(mirrors, stride - 1 - offset, offset)) * width + step * half
            lows, highs = ([first + step * n for n in range(half)] for first in (lower, upper))
            first_read, onwards = upper + select(mirrors, step * (half - 1), 0), select(mirrors, -step, step)
            read = [first_read + onwards * n for n in range(half)]
            self.exchange([*lows, *read], merging(GROUP), [*lows, *highs])

        b.loop(0, (blocks * stride).value, merge_group)
