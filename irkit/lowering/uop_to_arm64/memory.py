"""Loads and stores. None touches a byte that its `uop` does not name."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from xdsl.ir import Block, SSAValue

from irkit.analysis.sums import ZERO, Sum
from irkit.dialects.types import BOOL, I8, INDEX, DType
from irkit.isa.arm64.table import FORMS, LETTERS
from irkit.lowering.uop_to_arm64 import scalars, vectors
from irkit.lowering.uop_to_arm64.builder import Arm64Builder, Scalar, Test, as_sum
from irkit.lowering.uop_to_arm64.lanes import REGISTER, Vector, each, extract, resized
from irkit.lowering.uop_to_arm64.loops import Loops, Values

Guard = tuple[SSAValue, int] | tuple[()]
"""A register and the bit of it that says whether an access happens."""
Build = Callable[[], Values]
ZEROS = 1024
"""The bytes of the constant that a load reads in place of its own address, if it is off and is to give zero."""


class Pointer(NamedTuple):
    address: Sum
    buffer: int | None
    """Pointers with different numbers never reach the same memory."""

    def plus(self, offset: Sum | int, times: int = 1) -> Pointer:
        return Pointer(self.address.plus(offset, times), self.buffer)


class Share(NamedTuple):
    """The lanes of an access that lie in one register."""

    places: Sequence[Pointer]
    guards: Sequence[Guard]
    size: int
    scattered: bool
    lanewise: bool
    """Whether the guards may differ."""


def _scalar_form(verb: str, dtype: DType) -> str:
    if dtype.bytes < 4:
        sign = "s" if verb == "ldr" and dtype.kind == "i" else ""
        return f"{verb}{sign}{LETTERS[dtype.bytes]}.w"
    return f"{verb}.{LETTERS[dtype.bytes] if scalars.in_vector_register(dtype) else 'x' if dtype.bytes == 8 else 'w'}"


def _pieces(size: int) -> list[tuple[int, int]]:
    """Offsets and sizes that cover some bytes, each as large as can be."""
    whole = [(at, REGISTER) for at in range(0, size - REGISTER + 1, REGISTER)]
    return whole + [(size & -2 * piece, piece) for piece in (8, 4, 2, 1) if size & piece]


class Memory:
    def __init__(self, b: Arm64Builder, loops: Loops, data: Callable[[bytes], SSAValue]) -> None:
        self.b, self.loops, self.data = b, loops, data

    def addressing(self, name: str, address: Sum, *, indexed: bool = True) -> tuple[str, list[SSAValue], list[int]]:
        """The variant of an instruction that suits an address, with its registers and immediates."""
        b, loop, const = self.b, self.loops.innermost[-1], address.const

        def variant(offset: int) -> str | None:
            return next((x for x in (name, f"{name}.unscaled") if x in FORMS and FORMS[x].takes(offset)), None)

        if loop and (found := loop.pointer(b, address, lambda offset: bool(variant(offset)))):
            return variant(found[1]) or name, [found[0]], [found[1]]
        last, weight = max(address.terms.items(), key=lambda term: (b.levels[term[0]], term[1]))
        if indexed and not const and len(address.terms) > 1 and weight == FORMS[name].size < REGISTER:
            return f"{name}.scaled", [b.register(address.plus(as_sum(last), -weight)), last], []
        near = next((offset for offset in (const, const % 4096, const % 256) if variant(offset)), 0)
        return variant(near) or name, [b.register(Sum(address.terms, const - near))], [near]

    def read(self, name: str, at: Pointer, guard: Guard = (), fill: SSAValue | None = None) -> SSAValue:
        name, registers, immediates = self.addressing(name, at.address, indexed=not guard)
        if guard and fill and self.b.bits.get(fill) == 0 and 0 <= immediates[0] <= ZEROS - REGISTER:
            base = self.b.conditional("csel.x", self.b.test(guard[0]), registers[0], self.data(bytes(ZEROS)))
            registers, guard = [base], ()  # loads with one base and one mask share this, and can be paired
        return self._access(name, [fill, *registers] if guard else registers, immediates, at, guard).results[0]

    def write(self, name: str, value: SSAValue, at: Pointer, guard: Guard = ()) -> None:
        name, registers, immediates = self.addressing(name, at.address, indexed=not guard)
        self._access(name, [value, *registers], immediates, at, guard)

    def _access(self, name: str, operands: Sequence[Any], immediates: list[int], at: Pointer, guard: Guard) -> Any:
        if guard:
            register, bit = guard
            return self.b.emit(f"{name}.if", [*operands, register], *immediates, bit, buffer=at.buffer)
        return self.b.emit(name, operands, *immediates, buffer=at.buffer)

    def _lane(self, verb: str, size: int, part: SSAValue, index: int, at: Pointer, guard: Guard) -> Any:
        """These instructions take no offset."""
        loop = self.loops.innermost[-1]
        stepping = loop and loop.pointer(self.b, at.address, lambda offset: abs(offset) < 4096)
        address = self.b.add(*stepping) if stepping else self.b.register(at.address)
        return self._access(f"{verb}.{LETTERS[size]}", [part, address], [index], at, guard)

    def _guard(self, mask: Scalar | None) -> Guard:
        return () if mask is None else (self.b.register(mask), 0)

    def load_scalar(self, at: Pointer, dtype: DType, mask: Scalar | None = None, fill: Scalar = ZERO) -> Scalar:
        guard = self._guard(mask)
        value = self.read(_scalar_form("ldr", dtype), at, guard, self.b.register(fill) if guard else None)
        return self.b.test(value) if dtype is BOOL else value

    def store_scalar(self, value: Scalar, at: Pointer, dtype: DType, mask: Scalar | None = None) -> None:
        self.write(_scalar_form("str", dtype), self.b.register(value), at, self._guard(mask))

    def _load_run(self, at: Pointer, size: int, guard: Guard = (), fill: Sequence[SSAValue] = ()) -> list[SSAValue]:
        parts: list[SSAValue] = []
        for offset, piece in _pieces(size):
            if index := offset % REGISTER // piece:
                parts.append(self._lane("ld1", piece, parts.pop(), index, at.plus(offset), guard).results[0])
            else:
                otherwise = fill[len(parts)] if guard else None
                parts.append(self.read(f"ldr.{LETTERS[piece]}", at.plus(offset), guard, otherwise))
        return parts

    def _store_run(self, parts: Sequence[SSAValue], at: Pointer, size: int, guard: Guard = ()) -> None:
        for offset, piece in _pieces(size):
            if index := offset % REGISTER // piece:
                self._lane("st1", piece, parts[offset // REGISTER], index, at.plus(offset), guard)
            else:
                self.write(f"str.{LETTERS[piece]}", parts[offset // REGISTER], at.plus(offset), guard)

    def _lane_guards(self, mask: Any, lanes: int) -> list[Guard]:
        if not isinstance(mask, Vector):
            return [self._guard(mask)] * lanes
        while mask.size > 1 and mask.size * lanes > 8:
            mask = resized(self.b, mask, mask.size // 2)
        offsets = [n * mask.size for n in range(lanes)]
        return [(self.b("umov.d", mask.parts[at // REGISTER], at // 8 % 2), at % 8 * 8) for at in offsets]

    def _by_mask(self, guards: Sequence[Any], whole: Build, piecemeal: Build, untouched: Values) -> Values:
        """Most masks are all true or all false, and only the others need each lane tested."""
        b, needed = self.b, dict[SSAValue, int]()
        for word, bit in guards:
            needed[word] = needed.get(word, 0) | 1 << bit

        def any_lane(word_of: Callable[[SSAValue], SSAValue]) -> Test:
            found: Any = [scalars.apply(b, "and", INDEX, [word_of(x), Sum({}, bits)]) for x, bits in needed.items()]
            return Test("cmp.x.imm", (b("orr.x", *found) if found[1:] else found[0],), (0,), "ne")

        not_all, some, every, after = Block(), Block(), Block(), Block(arg_types=[x.type for x in untouched])
        with b.inside(not_all):
            with b.inside(some):
                b.jump(after, piecemeal())
            b.branch(any_lane(lambda word: word), some, after, ((), untouched))
        with b.inside(every):
            b.jump(after, whole())
        b.branch(any_lane(lambda word: b("mvn.x", word)), not_all, every)
        return b.enter(after)

    def _shares(self, start: Pointer, index: Any, size: int, lanes: int, mask: Any) -> Iterator[Share]:
        b, step = self.b, REGISTER // size
        masks = resized(b, mask, size).parts if isinstance(mask, Vector) and lanes > step else None
        for part, first in enumerate(range(0, lanes, step)):
            numbers = range(first, min(first + step, lanes))
            if isinstance(index, Vector):
                offsets = [as_sum(extract(b, index, n, INDEX)) for n in numbers]
            else:
                offsets = [as_sum(index).plus(n) for n in numbers]
            own = Vector([masks[part]], size, len(numbers)) if masks else mask
            places = [start.plus(offset, size) for offset in offsets]
            guards = self._lane_guards(own, len(numbers))
            yield Share(places, guards, size, isinstance(index, Vector), isinstance(mask, Vector))

    def _access_share(self, share: Share, whole: Build, piecemeal: Build, untouched: Values) -> Values:
        if share.scattered:
            return piecemeal()
        return self._by_mask(share.guards, whole, piecemeal, untouched) if share.lanewise else whole()

    def _load_register(self, share: Share, fill: Any) -> SSAValue:
        places, guards, size, _, lanewise = share

        def whole() -> Values:
            return self._load_run(places[0], size * len(places), () if lanewise else guards[0], [fill])

        def piecemeal() -> Values:
            part = fill
            for n, (at, guard) in enumerate(zip(places, guards)):
                if part:
                    part = self._lane("ld1", size, part, n, at, guard).results[0]
                else:
                    part = self.read(f"ldr.{LETTERS[size]}", at)
            return [part]

        return self._access_share(share, whole, piecemeal, [fill])[0]

    def _store_register(self, share: Share, part: SSAValue) -> None:
        places, guards, size, _, lanewise = share

        def whole() -> Values:
            self._store_run([part], places[0], size * len(places), () if lanewise else guards[0])
            return ()

        def piecemeal() -> Values:
            for n, (at, guard) in enumerate(zip(places, guards)):
                self._lane("st1", size, part, n, at, guard)
            return ()

        self._access_share(share, whole, piecemeal, ())

    def load(self, start: Pointer, index: Any, dtype: DType, lanes: int, mask: Any = None, fill: Any = None) -> Vector:
        fills = resized(self.b, fill, dtype.bytes).parts if fill else repeat(None)
        parts = map(self._load_register, self._shares(start, index, dtype.bytes, lanes, mask), fills)
        loaded = Vector(list(parts), dtype.bytes, lanes)
        return each(self.b, "cmtst.T", loaded, loaded) if dtype is BOOL else loaded

    def store(self, value: Any, start: Pointer, index: Any, dtype: DType, mask: Any = None) -> None:
        value = vectors.cast(self.b, value, BOOL, I8) if dtype is BOOL else value
        for share, part in zip(self._shares(start, index, value.size, value.lanes, mask), value.parts):
            self._store_register(share, part)

    def copy(self, source: Pointer, target: Pointer, size: int) -> None:
        step = 4 * REGISTER

        def move(offset: Sum, length: int) -> Sequence[SSAValue]:
            self._store_run(self._load_run(source.plus(offset, step), length), target.plus(offset, step), length)
            return ()

        self.loops.repeat(Sum({}, size // step), (), lambda n, _: move(n, step))
        move(Sum({}, size // step), size % step)

    def prefetch(self, at: Pointer) -> None:
        name, registers, immediates = self.addressing("prfm", at.address, indexed=False)
        self._access(name, registers, immediates, at, ())
