"""Sorts as many lines at once as a vector has lanes, with a bitonic network, which has no branches.

Word `n` of all the lines is vector `n` of a tile. The tile is padded with the greatest word to a power of two.

A lone tensor is sorted by its keys alone, from which its elements are made again. The rare line that has an element
which its key does not give back, such as -0.0 or a NaN, is then mended.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from xdsl.ir import SSAValue

from irkit.core.index import ZERO, Index, minimum, unflatten
from irkit.dialects.types import BOOL, I32, I64, INDEX, DType, dtype_of, integer
from irkit.dialects.uop_terms import Term, any_lane, call, select
from irkit.lowering.linearize.memory import swap_bits
from irkit.lowering.linearize.points import doubtful, lane
from irkit.lowering.serial.kernel import SerialKernel, Values
from irkit.lowering.serial.sort.keys import Guards, Line, Sorting, Way, Word, Words

LEVELS_AT_ONCE = 3
GROUP = 1 << LEVELS_AT_ONCE
"""The vectors that are in registers together."""
CYCLES_PER_GROUP, CYCLES_TO_MOVE = 20, 2
"""To load, exchange and store a group of words of one part; and to bring an element to the tile and back."""

Pairs = Iterable[tuple[int, int]]


def _merging(size: int) -> Pairs:
    """Sorts a sequence that rises and then falls."""
    distances = [size >> level for level in range(1, size.bit_length())]
    return [(n, n + distance) for distance in distances for n in range(size) if not n & distance]


def _sorting(size: int) -> Pairs:
    """Batcher's odd-even merge sort."""
    for run in (1 << level for level in range(size.bit_length() - 1)):
        for distance in (run >> level for level in range(run.bit_length())):
            for n in range(distance % run, size - distance):
                if not (n - distance % run) & distance and n // (2 * run) == (n + distance) // (2 * run):
                    yield n, n + distance


def _needs_positions(s: Sorting) -> bool:
    assert s.key
    return len(s.op.results) > 1 or s.key.dtype.bits != dtype_of(s.op.inputs[0]).bits


def _dtypes(s: Sorting) -> list[DType]:
    assert s.key
    return Word.dtypes(s.key) if _needs_positions(s) else [I64 if s.key.dtype.bits > 32 else I32]


def _width(s: Sorting) -> int:
    return s.machine.vector_bits // _dtypes(s)[0].bits


def _levels(s: Sorting) -> int:
    return max(LEVELS_AT_ONCE, (s.length - 1).bit_length())


def _along_columns(s: Sorting) -> bool:
    """Whether neighbouring lines are neighbours in memory, so that a vector of them can be loaded."""
    return 2 * s.inner > _width(s)


def _tiles(s: Sorting) -> int:
    return s.outer * -(-s.inner // _width(s)) if _along_columns(s) else -(-s.lines // _width(s))


def _applies(s: Sorting) -> bool:
    if not s.has_words or s.machine.is_gpu or _width(s) < 2:
        return False
    return len(_dtypes(s)) * (s.machine.vector_bits // 8 << _levels(s)) <= s.machine.l2


def _cycles(s: Sorting) -> float:
    passes = 1 + sum(-(-level // LEVELS_AT_ONCE) for level in range(LEVELS_AT_ONCE + 1, _levels(s) + 1))
    per_tile = passes * -(-s.length // GROUP) * CYCLES_PER_GROUP * len(_dtypes(s)) ** 2
    return per_tile * _tiles(s) / max(1, s.lines) + CYCLES_TO_MOVE * s.length


class Tile:
    def __init__(self, s: Sorting, k: SerialKernel) -> None:
        assert s.key
        self.s, self.k, self.b, self.key, self.width = s, k, k.b, s.key, _width(s)
        self.words = Words(k, _dtypes(s), self.width * max(self.width, 1 << _levels(s)))
        self.none_odd = self.b.constant(False, BOOL, self.width)

    def term(self, index: Index, dtype: DType = INDEX) -> Term:
        return Term(self.b, self.k.memory.value(index, dtype))

    def fill(self, vector: Index, line: Line, at: Index, guards: Guards, odd: SSAValue) -> Values:
        """Adds to `odd` the lanes whose keys do not give back their elements."""
        s, b, memory = self.s, self.b, self.k.memory
        addresses = s.address(line, at, s.length)
        elements = [b.splat(memory.load(x, addresses, guards, guards), self.width) for x in s.inputs(self.k)]
        key = self.key.of(b, elements)
        if _needs_positions(s):
            self.words.store(Word.of(key, self.term(at, I64)), self.term(vector * self.width))
            return [odd]
        self.words.store(Word((key.cast(_dtypes(s)[0]),)), self.term(vector * self.width))
        element = Term(b, elements[0])
        return [(Term(b, odd) | self.key.usual_element(key, element.dtype).bits.differs(element.bits)).value]

    def empty(self, vector: Index, line: Line, at: Index, guards: Guards) -> None:
        s, word = self.s, self.words.load(self.term(vector * self.width), self.width)
        if _needs_positions(s):
            s.deliver(self.k, line, at, call("min", word.position, s.length - 1), guards)
        else:
            [result] = s.results(self.k)
            element = self.key.usual_element(word.parts[0].cast(integer(self.key.dtype.bits)), dtype_of(result))
            self.k.memory.store(element.value, result, s.address(line, at, s.kept), guards)

    def mend(self, line: Line, key_place: Callable[[Index], Index]) -> None:
        """Each element in turn goes to the first free place that has its key, which bisection finds."""
        s, k, b = self.s, self.k, self.b
        [source], [result], taken = s.inputs(k), s.results(k), Words(k, [I32], s.length)
        k.each(s.length, lambda at: taken.store(Word((self.term(ZERO, I32),)), self.term(at)))

        def place(at: Index) -> None:
            element = k.memory.load(source, s.address(line, at, s.length), ())
            key = self.key.of(b, [element]).cast(_dtypes(s)[0])

            def bisect(_: Index, below: SSAValue, step: SSAValue) -> Values:
                more = call("min", Term(b, below) + Term(b, step), s.length)
                probe = self.words.load(self.term(key_place(k.memory.bind((more - 1).value, 0, s.length - 1))))
                return [select(probe.parts[0] < key, more, Term(b, below)).value, (Term(b, step) / 2).value]

            steps = [b.constant(n, INDEX) for n in (0, 1 << (_levels(s) - 1))]
            first = Term(b, k.each(_levels(s), bisect, steps)[0])
            [count] = taken.load(first).parts
            taken.store(Word((count + 1,)), first)
            free = k.memory.bind((first + count.cast(INDEX)).value, 0, s.length - 1)
            k.memory.store(element, result, s.address(line, free, s.kept), doubtful(-free + (s.kept - 1)))

        k.each(s.length, place)

    def mend_if(self, odd: SSAValue, count: Index, mend: Callable[[Index], None]) -> None:
        if not _needs_positions(self.s) and not self.key.is_the_element:
            self.b.branch(any_lane(Term(self.b, odd)), lambda: self.k.each(count, mend))

    def sort_columns(self, tile: Index) -> None:
        s, k, width = self.s, self.k, self.width
        row, block = unflatten(tile, [s.outer, -(-s.inner // width)])
        column = block * width + lane(width)
        line, guards = (row, column), doubtful(-column + (s.inner - 1))
        [odd] = k.each(s.length, lambda at, odd: self.fill(at, line, at, guards, odd), [self.none_odd])
        self.sort()
        k.each(s.kept, lambda at: self.empty(at, line, at, guards))
        count = minimum(block * -width + s.inner, width)
        self.mend_if(odd, count, lambda n: self.mend((row, block * width + n), lambda at: at * width + n))

    def sort_rows(self, tile: Index) -> None:
        """The lines come and go a vector at a time, and each square of vectors is transposed in between."""
        s, k, b, width = self.s, self.k, self.b, self.width
        count = minimum(tile * -width + s.lines, width)

        def along_line(n: Index, length: int, visit: Callable[..., Values | None], carried: Values) -> Values:
            def step(vector: Index, *state: SSAValue) -> Values | None:
                at = vector * width + lane(width)
                return visit(vector * width + n, s.line(tile * width + n), at, doubtful(-at + (length - 1)), *state)

            return k.each(-(-length // width), step, carried)

        def transpose_and_sort_once(turn: SSAValue) -> None:
            self.transpose()
            b.branch(b.apply("eq", turn, 0), self.sort)

        [odd] = k.each(count, lambda n, odd: along_line(n, s.length, self.fill, [odd]), [self.none_odd])
        b.loop(0, 2, transpose_and_sort_once)
        k.each(count, lambda n: along_line(n, s.kept, self.empty, ()))

        def mend(n: Index) -> None:
            self.mend(s.line(tile * width + n), lambda at: (at // width * width + n) * width + at % width)

        self.mend_if(odd, count, mend)

    def transpose(self) -> None:
        """Two bits of a vector's number at a time trade places with the same bits of the lane's."""
        width, vectors = self.width, -(-self.s.length // self.width) * self.width

        def swap(turn: Index, bit: int, size: int) -> None:
            places = [self.term(((turn // bit * size + n) * bit + turn % bit) * width) for n in range(size)]
            words = [self.words.load(at, width) for at in places]
            parts = [swap_bits(self.b, rows, bit) for rows in zip(*(word.values for word in words))]
            for at, values in zip(places, zip(*parts)):
                self.words.store(Word.held_in(self.b, values), at)

        for bit in (1 << n for n in range(0, width.bit_length() - 1, 2)):
            size = min(4, width // bit)
            self.k.each(vectors // size, partial(swap, bit=bit, size=size))

    def exchange(self, sources: Sequence[Term], pairs: Pairs, targets: Sequence[Term]) -> None:
        words = [self.words.load(at, self.width) for at in sources]
        for low, high in pairs:
            words[low], words[high] = words[low].ordered_with(words[high])
        for word, at in zip(words, targets):
            self.words.store(word, at)

    def sort(self) -> None:
        s, k, b, width = self.s, self.k, self.b, self.width
        padding = Word.greatest(b, _dtypes(s), width)
        k.each((1 << _levels(s)) - s.length, lambda n: self.words.store(padding, self.term((n + s.length) * width)))

        def sort_group(group: Index) -> None:
            places = [self.term((group * GROUP + n) * width) for n in range(GROUP)]
            self.exchange(places, _sorting(GROUP), places)

        def merge_runs(level: SSAValue) -> None:
            passes = (Term(b, level) + (LEVELS_AT_ONCE - 1)) / LEVELS_AT_ONCE
            b.loop(0, passes.value, lambda n: self.merge(Term(b, level), Term(b, n)))

        k.each(-(-s.length // GROUP), sort_group)
        if _levels(s) > LEVELS_AT_ONCE:
            b.loop(LEVELS_AT_ONCE + 1, _levels(s) + 1, merge_runs)

    def merge(self, level: Term, number: Term) -> None:
        """One of the passes that make sorted runs of `2 ** level`. The first reads each run's second half backwards.
        The last may repeat exchanges, which does no harm. Blocks that hold only padding are left out."""
        b, width, half = self.b, self.width, GROUP // 2
        shift = call("max", level - (number + 1) * LEVELS_AT_ONCE, 0).cast(I64)
        stride, is_first = (shift.like(1) << shift).cast(INDEX), number.equals(0)
        blocks = (shift.like(self.s.length - 1) >> (shift + LEVELS_AT_ONCE)).cast(INDEX) + 1
        step = stride * width

        def merge_group(counter: SSAValue) -> None:
            offset = (Term(b, counter).cast(I64) & (stride - 1).cast(I64)).cast(INDEX)
            start = (Term(b, counter) - offset) * GROUP
            lower = (start + offset) * width
            upper = (start + select(is_first, stride - 1 - offset, offset)) * width + step * half
            lows, highs = ([first + step * n for n in range(half)] for first in (lower, upper))
            read = [select(is_first, backwards, forwards) for backwards, forwards in zip(highs[::-1], highs)]
            self.exchange([*lows, *read], _merging(GROUP), [*lows, *highs])

        b.loop(0, (blocks * stride).value, merge_group)


def _write(s: Sorting, k: SerialKernel) -> None:
    tile = Tile(s, k)
    k.memory.use_lanes(tile.width)
    k.in_parallel(_tiles(s), int(_cycles(s) * s.lines), tile.sort_columns if _along_columns(s) else tile.sort_rows)


NETWORK = Way("a network", _applies, _cycles, _write)
