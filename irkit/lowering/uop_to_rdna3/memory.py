"""Loads and stores: as wide as alignment allows, with constants folded into their offsets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import gcd
from typing import Any, NamedTuple

from xdsl.ir import SSAValue

from irkit.analysis.indices import Indices
from irkit.analysis.sums import MOST_TERMS, Sum, combined
from irkit.dialects import uop
from irkit.dialects.rdna3 import CLASSES, SCALAR, VECTOR
from irkit.dialects.scalar import scalar_name
from irkit.dialects.types import DType
from irkit.lowering.uop_to_rdna3.builder import FALSE, TRUE, Rdna3Builder, Words, constant, is_scalar, words_of
from irkit.lowering.uop_to_rdna3.integers import word

_REACH = {"global": 1 << 12, "scratch": 1 << 12, "ds": 1 << 16}
"""Of an instruction's offset. That of a global access may be as far below zero."""
LARGEST_BUFFER = (1 << 32) - _REACH["global"]


class Buffer(NamedTuple):
    space: str
    """The prefix of its instructions."""
    dtype: DType
    pointer: Words = ()
    start: int = 0
    """Its first byte in the LDS or in scratch."""


class Term(NamedTuple):
    """The low word of an index, with the bounds of the whole."""

    word: Any
    lo: int
    hi: int


class Element(NamedTuple):
    at: Sum
    mask: Words
    least: int
    """What the terms are known to add up to at least."""


class Sums:
    """Takes indices apart, so that an address can be added up afresh: in bytes, and from the outermost loop inwards."""

    def __init__(self, indices: Indices, values: Mapping[SSAValue, Sequence[Words]]) -> None:
        self.indices, self.values, self.known = indices, values, dict[tuple[SSAValue, int], Sum]()

    def of(self, value: SSAValue, lane: int, depth: int = 0) -> Sum:
        if (value, lane) not in self.known:
            found = self._parts(value, lane, depth + 1) if depth < 4 * MOST_TERMS else None
            if not found or len(found.terms) > MOST_TERMS:
                bounds, low = self.indices[value], self.values[value][lane][0]
                is_known = isinstance(low, int) and not low >> 31 and bounds.within(-(1 << 31), 1 << 31)
                found = Sum({}, low) if is_known else Sum({Term(low, bounds.lo, bounds.hi): 1}, 0)
            self.known[value, lane] = found
        return self.known[value, lane]

    def _parts(self, value: SSAValue, lane: int, depth: int) -> Sum | None:
        op: Any = value.owner
        if isinstance(op, uop.Constant):
            return Sum({}, int(op.array.flat[lane]))
        if isinstance(op, uop.Splat):
            return self.of(op.input, 0, depth)
        if (name := scalar_name(value)) in ("add", "sub", "mul"):
            return combined(name, *(self.of(x, lane, depth) for x in op.inputs))
        return None


def _address(b: Rdna3Builder, buffer: Buffer, at: Sum, least: int) -> tuple[Words, int]:
    """A register and an offset. Only the LDS wraps their sum, so elsewhere the register must not go below zero."""
    scale, reach, total = buffer.dtype.bytes, _REACH[buffer.space], constant(0)
    for (part, lo, hi), weight in sorted(at.terms.items(), key=lambda x: (b.depth(x[0].word), not is_scalar(x[0][:1]))):
        x, weight = (part,), weight * scale
        if total == (0,) or is_scalar(x, total) or weight == 1:
            total = word(b, "add", total, word(b, "mul", x, weight))
        elif weight > 0 and weight.bit_count() == 1 and weight < 1 << 32:
            total = b.v("lshl_add_u32", x, weight.bit_length() - 1, total)
        elif min(lo, weight) >= -(1 << 23) and max(hi, weight) < 1 << 23:
            total = b.v("mad_i32_i24", x, weight, total)
        else:
            total = word(b, "add", total, word(b, "mul", x, weight))
    fixed = buffer.start + at.const * scale
    least = max(least, sum(min(weight * x.lo, weight * x.hi) for x, weight in at.terms.items()))
    least = fixed if buffer.space == "ds" else fixed + scale * min(0, least)
    below_zero = -(-least % reach) if buffer.space == "global" else 0
    offset = least % reach if least >= 0 else below_zero
    with b.in_place():  # there may be many of these, and each would take a register all round its loop
        return word(b, "add", total, fixed - offset), offset


def _runs(buffer: Buffer, elements: Sequence[Element]) -> Iterator[slice]:
    """The elements that one instruction can move. Only the LDS needs more than a word's alignment."""
    n, size = 0, buffer.dtype.bytes
    while n < len(elements):
        at, mask, _ = elements[n]
        aligned = gcd(16, size * gcd(at.const, *at.terms.values()))
        count = (aligned if buffer.space == "ds" or aligned < 4 or size < 4 else 16) // size
        while [x[:2] for x in elements[n : n + count]] != [(at.plus(m), mask) for m in range(count)]:
            count //= 2
        yield slice(n, n := n + count)


def _access(b: Rdna3Builder, buffer: Buffer, first: Element, name: str, data: Words, size: int, fill: Words) -> Any:
    (address, offset), mask = _address(b, buffer, first.at, first.least), first.mask
    sources: list[Any] = [b.part(x, VECTOR) for x in (address, data) if x]
    if buffer.space != "ds":
        sources.append(b.part(buffer.pointer, SCALAR) if buffer.pointer else "off")
    masking = [] if mask == TRUE else [b.value(x, bank) for x, bank in ((mask, SCALAR), (fill, VECTOR)) if x]
    types = [CLASSES[VECTOR, size].at(None)] if size else []
    return b.emit(f"{buffer.space}_{name}", sources, types, masking, offset)


def packed(b: Rdna3Builder, numbers: Sequence[Words], dtype: DType) -> Words:
    """As they lie in memory."""
    if dtype.bytes >= 4 or len(numbers) < 2:
        return sum(numbers, ())
    each, bits, words = 4 // dtype.bytes, 8 * dtype.bytes, list[Any]()
    for start in range(0, len(numbers), each):
        total, *rest = group = numbers[start : start + each]
        if (whole := b.fields.get(total)) and [*map(b.fields.get, group)] == [
            (whole[0], n * bits, bits) for n in range(len(group))
        ]:
            total, rest = whole[0], []
        for n, x in enumerate(rest, 1):
            total = word(b, "or", word(b, "and", total, (1 << n * bits) - 1), word(b, "shl", x, n * bits))
        words += total
    return tuple(words)


def load(b: Rdna3Builder, buffer: Buffer, elements: Sequence[Element], fills: Sequence[Words]) -> list[Words]:
    """Without fills, lanes that are masked get anything."""
    loaded, bits, kind = list[Words](), 8 * buffer.dtype.bytes, "i" if buffer.dtype.kind == "i" else "u"
    for run in _runs(buffer, elements):
        total = bits * (run.stop - run.start)
        name, fill = f"load_{'b' if total >= 32 else kind}{total}", packed(b, fills[run], buffer.dtype)
        words = words_of(_access(b, buffer, elements[run.start], name, (), -(-total // 32), fill).results[0])
        for at in range(0, total, bits):
            x = words[at // 32 : -(-(at + bits) // 32)]
            if bits < min(32, total):
                whole, x = x, b.v(f"bfe_{kind}32", x, at % 32, bits)
                b.fields[x] = whole, at % 32, bits
            loaded.append(x)
    return loaded


def store(b: Rdna3Builder, buffer: Buffer, elements: Sequence[Element], data: Sequence[Words]) -> None:
    for run in _runs(buffer, elements):
        if elements[run.start].mask != FALSE:
            name = f"store_b{8 * buffer.dtype.bytes * (run.stop - run.start)}"
            _access(b, buffer, elements[run.start], name, packed(b, data[run], buffer.dtype), 0, ())
