"""What every way of sorting needs: the sizes, the key that the body compares, and words that hold key and position."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Block, SSAValue

from irkit.core.builder import erase
from irkit.core.index import Index, flatten, unflatten
from irkit.core.machine import Machine
from irkit.core.rewrite import is_dead
from irkit.dialects import tn, uop
from irkit.dialects.types import I32, I64, U32, DType, buffer, dtype_of, integer, lanes_of, shape_of
from irkit.dialects.uop_builder import UopBuilder
from irkit.dialects.uop_terms import Term, call, select
from irkit.lowering.serial.kernel import SerialKernel, Values, around

SAMPLES = 64

Guards = Sequence[Index]
Line = Sequence[Index]
"""Its places along the axes before the sorted one, and along those after it."""


class Key(NamedTuple):
    """A body that only compares one integer function of each lot of elements."""

    function: Block
    dtype: DType
    descending: bool
    is_the_element: bool

    def of(self, b: UopBuilder, elements: Values) -> Term:
        """As a signed integer that ascends."""
        [key] = b.replay(self.function, elements)
        return Term(b, key).bitcast(integer(self.dtype.bits)) ^ self.flipped_bits

    def usual_element(self, key: Term, dtype: DType) -> Term:
        """The element with this key, if the order is the usual one for its type."""
        bits = key ^ self.flipped_bits
        if dtype.kind == "f":
            bits ^= (bits >> (dtype.bits - 1)) & bits.dtype.limits[1]
        return bits.bitcast(dtype)

    @property
    def flipped_bits(self) -> int:
        sign = integer(self.dtype.bits).limits[0] if self.dtype.kind == "u" else 0
        return ~sign if self.descending else sign


def key_of(body: Block) -> Key | None:
    """The builder makes equal values only once, so the two sides are one function if they give the same value."""
    types = [dtype_of(arg).type for arg in body.args]
    b, n = UopBuilder(Block(arg_types=types + types[: len(types) // 2])), len(types) // 2
    xs, ys, zs = (b.block.args[start : start + n] for start in (0, n, 2 * n))
    lots = [(xs, ys), (zs, xs), (xs, zs)]
    comparisons: list[Any] = [b.replay(body, [*first, *second])[0].owner for first, second in lots]
    one, other, third = comparisons
    if getattr(one, "SCALAR", "") not in ("lt", "gt") or len(set(map(type, comparisons))) > 1:
        return None
    for side in (0, 1):
        key = one.operands[side]
        if key is other.operands[1 - side] is third.operands[side] and dtype_of(key).kind in "iu":
            b.create(uop.Yield, [key])
            for op in list(reversed(b.block.ops)):
                if is_dead(op):
                    erase(op)
            return Key(b.block, dtype_of(key), (one.SCALAR == "gt") == (side == 0), key is xs[0])
    return None


class Sorting:
    """A line is the elements that are sorted together."""

    def __init__(self, op: tn.Sort, machine: Machine) -> None:
        self.op, self.machine, self.key = op, machine, key_of(op.body.block)
        self.outer, self.length, self.inner = self.shape = around(shape_of(op.inputs[0]), op.axis.data)
        self.lines, self.kept = self.outer * self.inner, shape_of(op.results[0])[op.axis.data]
        self.has_words = self.key is not None and self.length < I32.limits[1]

    @cached_property
    def needs_positions(self) -> bool:
        """Unless there is one tensor, whose order is the usual one on a spread of samples."""
        dtype, b = dtype_of(self.op.inputs[0]), UopBuilder(Block())
        if not self.key or len(self.op.results) > 1 or self.key.dtype.bits != dtype.bits:
            return True
        patterns = np.frombuffer(Random(0).randbytes(SAMPLES * dtype.bytes), dtype.numpy)
        with np.errstate(invalid="ignore"):
            samples = b.constant(np.where(patterns == patterns, patterns, patterns.dtype.type(1)), dtype, SAMPLES)
        return self.key.usual_element(self.key.of(b, [samples]), dtype).value is not samples

    def inputs(self, k: SerialKernel) -> Values:
        return k.buffers[: len(self.op.inputs)]

    def results(self, k: SerialKernel) -> Values:
        return k.buffers[len(self.op.inputs) :][: len(self.op.results)]

    def line(self, number: Index) -> Line:
        return unflatten(number, [self.outer, self.inner])

    def address(self, line: Line, at: Index, length: int) -> Index:
        return flatten([line[0], at, line[1]], [self.outer, length, self.inner])

    def deliver(
        self, k: SerialKernel, line: Line, at: Index, position: Term, guards: Guards = (), buffers: Values = ()
    ) -> None:
        """Write the elements from a position of the inputs to their place in the results. `buffers` has those two, if
        they are not the kernel's first."""
        memory, buffers, count = k.memory, buffers or k.buffers, len(self.op.inputs)
        source = self.address(line, memory.bind(position.value, 0, self.length - 1), self.length)
        values = [memory.load(x, source, guards) for x in buffers[:count]]
        for value, result in zip([*values, position.value], buffers[count:][: len(self.op.results)]):
            memory.store(value, result, self.address(line, at, self.kept), guards)


class Way(NamedTuple):
    name: str
    applies: Callable[[Sorting], bool]
    cycles: Callable[[Sorting], float]
    """For one line."""
    write: Callable[[Sorting, SerialKernel], None]
    spares: Callable[[Sorting], int] = lambda _: 0
    """How many buffers of the inputs' size it needs for each result."""


class Word(NamedTuple):
    """A key and a position, in one integer where they fit. No two words of a line are equal, so every way of
    sorting them is stable."""

    parts: tuple[Term, ...]

    @staticmethod
    def dtypes(key: Key) -> list[DType]:
        return [I64] if key.dtype.bits <= 32 else [I64, I64]

    @staticmethod
    def of(key: Term, position: Term) -> Word:
        if key.dtype.bits <= 32:
            return Word(((key.cast(I64) << 32) | position.cast(I64),))
        return Word((key, Term(key.b, key.b.splat(position.cast(I64).value, lanes_of(key.value)))))

    @staticmethod
    def greatest(b: UopBuilder, dtypes: Sequence[DType], lanes: int = 1) -> Word:
        return Word(tuple(Term(b, b.constant(dtype.limits[1], dtype, lanes)) for dtype in dtypes))

    @staticmethod
    def held_in(b: UopBuilder, values: Values) -> Word:
        return Word(tuple(Term(b, value) for value in values))

    @property
    def values(self) -> list[SSAValue]:
        return [part.value for part in self.parts]

    @property
    def key(self) -> Term:
        return self.parts[0] if len(self.parts) > 1 else self.parts[0] >> 32

    @property
    def position(self) -> Term:
        return self.parts[-1] & U32.limits[1]

    def before(self, other: Word) -> Term:
        less = self.parts[-1] < other.parts[-1]
        if len(self.parts) == 1:
            return less
        return (self.parts[0] < other.parts[0]) | (self.parts[0].equals(other.parts[0]) & less)

    def unless(self, condition: Term, other: Word) -> Word:
        return Word(tuple(select(condition, theirs, own) for own, theirs in zip(self.parts, other.parts)))

    def ordered_with(self, other: Word) -> tuple[Word, Word]:
        if len(self.parts) == 1:
            return Word((call("min", *self.parts, *other.parts),)), Word((call("max", *self.parts, *other.parts),))
        swaps = other.before(self)
        return self.unless(swaps, other), other.unless(swaps, self)

    def least_lane(self) -> Word:
        first, b = self.parts[0], self.parts[0].b
        if lanes_of(first.value) == 1:
            return self
        least = Term(b, b.reduce("min", first.value))
        others = [select(first.equals(least), part, I64.limits[1]) for part in self.parts[1:]]
        return Word((least, *(Term(b, b.reduce("min", part.value)) for part in others)))


class Words:
    """An array of words in scratch memory."""

    def __init__(self, k: SerialKernel, dtypes: Sequence[DType], count: int) -> None:
        self.b = k.b
        self.buffers = [k.b.create(uop.Alloc, (), [buffer(dtype, (count,))], space="local").result for dtype in dtypes]

    def load(self, at: Term, lanes: int = 1) -> Word:
        return Word.held_in(self.b, [self.b.load(each, at.value, lanes) for each in self.buffers])

    def store(self, word: Word, at: Term) -> None:
        for part, each in zip(word.parts, self.buffers):
            self.b.store(part.value, each, at.value)
