"""Finds the first few elements of a long line. A heap holds the best so far, with the worst of them on top, and whole
vectors of keys that do not beat that one are passed over."""

from __future__ import annotations

from math import log, log2

from xdsl.ir import SSAValue

from irkit.core.index import Index
from irkit.dialects.types import I64, INDEX, integer
from irkit.dialects.uop_terms import Term, any_lane, select
from irkit.lowering.linearize.points import doubtful, lane
from irkit.lowering.serial.kernel import SerialKernel, Values
from irkit.lowering.serial.sort.keys import Sorting, Way, Word, Words

CYCLES_TO_ENTER, CYCLES_PER_LEVEL, CYCLES_PER_VECTOR = 60, 12, 3


def _applies(s: Sorting) -> bool:
    return s.has_words and 0 < s.kept < s.length


def _cycles(s: Sorting) -> float:
    """For elements in random order."""
    sinkings = s.kept * (2 + log(s.length / s.kept))
    vectors = s.length * 32 / s.machine.vector_bits
    return sinkings * (CYCLES_TO_ENTER + CYCLES_PER_LEVEL * log2(s.kept)) + vectors * CYCLES_PER_VECTOR


class Heap:
    """The children of word `n` are `2n` and `2n + 1`. Places beyond `size` hold the least word, which never rises."""

    def __init__(self, k: SerialKernel, s: Sorting) -> None:
        assert s.key
        b, dtypes = k.b, Word.dtypes(s.key)
        self.k, self.b, self.depth = k, b, s.kept.bit_length() - 1
        self.words, self.root = Words(k, dtypes, 2 << self.depth), Term(b, b.constant(1, INDEX))
        self.least = Word.held_in(b, [b.constant(limit, I64) for limit in (I64.limits[0], 0)[: len(dtypes)]])
        self.greatest = Word.greatest(b, dtypes)

        def clear(n: SSAValue) -> None:
            self.words.store(self.greatest.unless(Term(b, n) > s.kept, self.least), Term(b, n))

        b.loop(1, 2 << self.depth, clear)

    def top(self) -> Word:
        return self.words.load(self.root)

    def replace_top(self, word: Word) -> None:
        """Without branches. Once the word has found its place, the rest of the turns change nothing."""

        def sink(_: Index, place: SSAValue) -> Values:
            at = Term(self.b, place)
            left, right = self.words.load(at * 2), self.words.load(at * 2 + 1)
            goes_right = left.before(right)
            child = left.unless(goes_right, right)
            sinks = word.before(child)
            self.words.store(child, at)
            return [select(sinks, at * 2 + goes_right.cast(INDEX), at).value]

        self.words.store(word, Term(self.b, self.k.each(self.depth, sink, [self.root.value])[0]))


def _write(s: Sorting, k: SerialKernel) -> None:
    b, memory, key, width = k.b, k.memory, s.key, k.lanes
    assert key
    memory.use_lanes(width)

    def select_from(turn: Index) -> None:
        heap, line = Heap(k, s), s.line(turn)

        def admit(*state: SSAValue) -> Values:
            words = Word.held_in(b, state)
            heap.replace_top(best := words.least_lane())
            return words.unless(~best.before(words), heap.greatest).values

        def has_better(*state: SSAValue) -> SSAValue:
            return any_lane(Word.held_in(b, state).before(heap.top()))

        def scan(vector: Index, worst: SSAValue) -> Values:
            at = vector * width + lane(width)
            guards = doubtful(-at + (s.length - 1))
            keys = key.of(b, [memory.load(x, s.address(line, at, s.length), guards) for x in s.inputs(k)])

            def look_closely() -> Values:
                inside = Term(b, k.holds(guards))
                words = Word.of(keys, Term(b, memory.value(at, I64))).unless(~inside, heap.greatest)
                b.loop_while(has_better, admit, words.values)
                return [heap.top().key.cast(keys.dtype).value]

            is_filling = Term(b, memory.value(vector * width)) < s.kept
            matters = is_filling | Term(b, any_lane(keys < Term(b, worst)))
            return b.branch(matters.value, look_closely, lambda: [worst])

        def take(n: Index) -> None:
            s.deliver(k, line, -n + (s.kept - 1), heap.top().position)
            heap.replace_top(heap.least)

        k.each(-(-s.length // width), scan, [b.constant(0, integer(key.dtype.bits))])
        k.each(s.kept, take)

    k.in_parallel(s.lines, int(_cycles(s) * s.lines), select_from)


HEAP = Way("a heap", _applies, _cycles, _write)
