"""Sorts with a network. Either each lane has a line of its own, or one long line is shared between the lanes.

A lone tensor in the usual order is sorted by its keys alone, from which its elements are made again. The rare line that
has an element which its key does not give back, such as -0.0 or a NaN, is then mended.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from xdsl.ir import SSAValue

from irkit.core.index import ZERO, Index, minimum, unflatten
from irkit.dialects.types import BOOL, I32, I64, INDEX, DType, dtype_of, integer
from irkit.dialects.uop_terms import Term, any_lane, call, select
from irkit.lowering.linearize.points import doubtful, lane
from irkit.lowering.serial.kernel import SerialKernel, Values
from irkit.lowering.serial.sort.bitonic import GROUP, LEVELS_AT_ONCE, Tile, levels_for, passes_for
from irkit.lowering.serial.sort.keys import Guards, Line, Sorting, Way, Word

CYCLES_PER_GROUP, CYCLES_TO_MOVE = 20, 2
"""To load, exchange and store a group of words of one part; and to bring an element to the tile and back."""
SLOWDOWN_PER_CACHE = 1.5
"""For each level of cache that the tile does not fit in."""
LARGEST_TILE = 16
"""In second-level caches. Beyond that, each of the many passes would wait for main memory."""


def _dtypes(s: Sorting) -> list[DType]:
    assert s.key
    return Word.dtypes(s.key) if s.needs_positions else [I64 if s.key.dtype.bits > 32 else I32]


def _width(s: Sorting) -> int:
    return s.machine.vector_bits // _dtypes(s)[0].bits


def _along_columns(s: Sorting) -> bool:
    """Whether neighbouring lines are neighbours in memory, so that a vector of them can be loaded."""
    return 2 * s.inner > _width(s)


def _tiles(s: Sorting, *, shared: bool) -> int:
    if shared:
        return s.lines
    return s.outer * -(-s.inner // _width(s)) if _along_columns(s) else -(-s.lines // _width(s))


def _vectors(s: Sorting, *, shared: bool) -> int:
    return -(-s.length // _width(s)) if shared else s.length


def _tile_bytes(s: Sorting, *, shared: bool) -> int:
    return len(_dtypes(s)) * s.machine.vector_bits // 8 << levels_for(_vectors(s, shared=shared))


def _applies(s: Sorting, *, shared: bool) -> bool:
    if not s.has_words or _width(s) < 2:
        return False
    if shared and 1 << levels_for(_vectors(s, shared=True)) < _width(s):  # the tile must be whole squares
        return False
    return _tile_bytes(s, shared=shared) <= LARGEST_TILE * s.machine.l2


def _cycles(s: Sorting, *, shared: bool) -> float:
    vectors = _vectors(s, shared=shared)
    levels = levels_for(vectors)
    groups = (1 + sum(map(passes_for, range(LEVELS_AT_ONCE + 1, levels + 1)))) * -(-vectors // GROUP)
    if shared:
        groups += sum(n + passes_for(levels) for n in range(1, _width(s).bit_length())) * (1 << levels) // GROUP
    missed = [cache for cache in (s.machine.l1, s.machine.l2) if _tile_bytes(s, shared=shared) > cache]
    per_tile = groups * CYCLES_PER_GROUP * len(_dtypes(s)) ** 2 * SLOWDOWN_PER_CACHE ** len(missed)
    return per_tile * _tiles(s, shared=shared) / max(1, s.lines) + CYCLES_TO_MOVE * s.length


class Network:
    def __init__(self, s: Sorting, k: SerialKernel, *, shared: bool) -> None:
        assert s.key
        self.s, self.k, self.b, self.key, self.width = s, k, k.b, s.key, _width(s)
        self.tile = Tile(k, _dtypes(s), self.width, _vectors(s, shared=shared))
        self.none_odd = self.b.constant(False, BOOL, self.width)

    def term(self, index: Index, dtype: DType = INDEX) -> Term:
        return Term(self.b, self.k.memory.value(index, dtype))

    def is_odd(self, element: SSAValue, key: Term) -> Term:
        return self.key.usual_element(key, dtype_of(element)).bits.differs(Term(self.b, element).bits)

    def fill(self, vector: Index, line: Line, at: Index, guards: Guards, odd: SSAValue) -> Values:
        """Adds to `odd` the lanes whose keys do not give back their elements."""
        s, b, memory = self.s, self.b, self.k.memory
        addresses = s.address(line, at, s.length)
        elements = [b.splat(memory.load(x, addresses, guards, guards), self.width) for x in s.inputs(self.k)]
        key = self.key.of(b, elements)
        word = Word.of(key, self.term(at, I64)) if s.needs_positions else Word((key.cast(_dtypes(s)[0]),))
        if inside := memory.condition(guards):
            word = Word.greatest(b, _dtypes(s)).unless(Term(b, inside), word)
        self.tile.store(word, vector)
        return [odd if s.needs_positions else (Term(b, odd) | self.is_odd(elements[0], key)).value]

    def empty(self, vector: Index, line: Line, at: Index, guards: Guards) -> None:
        s, word = self.s, self.tile.load(vector)
        if s.needs_positions:
            s.deliver(self.k, line, at, call("min", word.position, s.length - 1), guards)
        else:
            [result] = s.results(self.k)
            element = self.key.usual_element(word.parts[0].cast(integer(self.key.dtype.bits)), dtype_of(result))
            self.k.memory.store(element.value, result, s.address(line, at, s.kept), guards)

    def mend(self, line: Line, key_place: Callable[[Index], Index]) -> None:
        """Each pass writes the elements that have one odd key to where bisection finds it, and looks for the next."""
        s, k, b, memory = self.s, self.k, self.b, self.k.memory
        [source], [result], [dtype] = s.inputs(k), s.results(k), _dtypes(s)
        levels = levels_for(s.length)

        def one_pass(current: SSAValue, is_first: SSAValue, _: SSAValue) -> Values:
            wanted, only_looks = Term(b, current), Term(b, is_first)

            def bisect(_: Index, below: SSAValue, step: SSAValue) -> Values:
                more = call("min", Term(b, below) + Term(b, step), s.length)
                probe = self.tile.words.load(self.term(key_place(memory.bind((more - 1).value, 0, s.length - 1))))
                return [select(probe.parts[0] < wanted, more, Term(b, below)).value, (Term(b, step) / 2).value]

            def visit(at: Index, free: SSAValue, following: SSAValue, found: SSAValue) -> Values:
                element = memory.load(source, s.address(line, at, s.length), ())
                narrow = self.key.of(b, [element])
                key = narrow.cast(dtype)
                matches = key.equals(wanted) & ~only_looks
                place = memory.value(s.address(line, memory.bind(free, 0, s.length), s.kept))
                b.store(element, result, place, (matches & (Term(b, free) < s.kept)).value)
                is_later = self.is_odd(element, narrow) & (only_looks | (key > wanted))
                least = select(is_later, call("min", key, Term(b, following)), Term(b, following))
                return [(Term(b, free) + matches.cast(INDEX)).value, least.value, (Term(b, found) | is_later).value]

            first = k.each(levels, bisect, [b.constant(n, INDEX) for n in (0, 1 << (levels - 1))])[0]
            _, following, found = k.each(s.length, visit, [first, b.constant(dtype.limits[1], dtype), no])
            return [following, no, found]

        yes, no = b.constant(True, BOOL), b.constant(False, BOOL)
        b.loop_while(lambda *state: state[-1], one_pass, [b.constant(0, dtype), yes, yes])

    def mend_if(self, odd: SSAValue, count: Index, mend: Callable[[Index], None]) -> None:
        if not self.s.needs_positions and not self.key.is_the_element:
            self.b.branch(any_lane(Term(self.b, odd)), lambda: self.k.each(count, mend))

    def along(
        self,
        line: Line,
        length: int,
        vector: Callable[[Index], Index],
        visit: Callable[..., Values | None],
        *carried: SSAValue,
    ) -> Values:
        """Visit a line a vector at a time. `vector` says which of the tile's each one is."""

        def step(n: Index, *state: SSAValue) -> Values | None:
            at = n * self.width + lane(self.width)
            return visit(vector(n), line, at, doubtful(-at + (length - 1)), *state)

        return self.k.each(-(-length // self.width), step, carried)

    def sort_columns(self, number: Index) -> None:
        s, k, width = self.s, self.k, self.width
        row, block = unflatten(number, [s.outer, -(-s.inner // width)])
        column = block * width + lane(width)
        line, guards = (row, column), doubtful(-column + (s.inner - 1))
        [odd] = k.each(s.length, lambda at, odd: self.fill(at, line, at, guards, odd), [self.none_odd])
        self.tile.sort()
        k.each(s.kept, lambda at: self.empty(at, line, at, guards))
        count = minimum(block * -width + s.inner, width)
        self.mend_if(odd, count, lambda n: self.mend((row, block * width + n), lambda at: at * width + n))

    def sort_rows(self, number: Index) -> None:
        """Each square of vectors is transposed on the way in and on the way out."""
        s, k, b, width = self.s, self.k, self.b, self.width
        count = minimum(number * -width + s.lines, width)

        def along(n: Index, length: int, visit: Callable[..., Values | None], *carried: SSAValue) -> Values:
            return self.along(s.line(number * width + n), length, lambda at: at * width + n, visit, *carried)

        def transpose_and_sort_once(turn: SSAValue) -> None:
            self.tile.transpose(s.length)
            b.branch(b.apply("eq", turn, 0), self.tile.sort)

        def mend(n: Index) -> None:
            self.mend(s.line(number * width + n), lambda at: (at // width * width + n) * width + at % width)

        [odd] = k.each(count, lambda n, odd: along(n, s.length, self.fill, odd), [self.none_odd])
        b.loop(0, 2, transpose_and_sort_once)
        k.each(count, lambda n: along(n, s.kept, self.empty))
        self.mend_if(odd, count, mend)

    def sort_shared(self, number: Index) -> None:
        s, width, line, squares = self.s, self.width, self.s.line(number), self.tile.size // self.width

        def vector(n: Index) -> Index:
            return n % squares * width + n // squares

        [odd] = self.along(line, s.length, lambda n: n, self.fill, self.none_odd)
        self.tile.sort(across_lanes=True)
        self.tile.transpose(self.tile.size)
        self.along(line, s.kept, vector, self.empty)
        self.mend_if(odd, ZERO + 1, lambda _: self.mend(line, lambda at: vector(at // width) * width + at % width))


def _write(s: Sorting, k: SerialKernel, *, shared: bool) -> None:
    network = Network(s, k, shared=shared)
    k.memory.use_lanes(network.width)
    sort = network.sort_shared if shared else network.sort_columns if _along_columns(s) else network.sort_rows
    k.in_parallel(_tiles(s, shared=shared), int(_cycles(s, shared=shared) * s.lines), sort)


def _way(name: str, *, shared: bool) -> Way:
    return Way(name, partial(_applies, shared=shared), partial(_cycles, shared=shared), partial(_write, shared=shared))


MANY_LINES = _way("a network whose lanes are lines", shared=False)
ONE_LINE = _way("a network whose lanes share a line", shared=True)
