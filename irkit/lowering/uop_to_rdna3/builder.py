"""Emits RDNA3 instructions on words, putting each operand where its instruction can read it.

A number is a tuple of 32-bit words, the lowest first, and each word is a constant or one register of a value. A boolean
is one word: a mask with a bit for each lane.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block, Operation, SSAValue

from irkit.core.builder import Builder
from irkit.dialects import mach, rdna3
from irkit.dialects.mach import Bank
from irkit.dialects.rdna3 import CLASSES, INSTRUCTIONS, SCALAR, SCC, VECTOR, Part, Source
from irkit.isa.rdna3.constants import is_inline
from irkit.isa.rdna3.opcodes import Parameter

Words = tuple[Any, ...]
ONES = 0xFFFFFFFF
FALSE, TRUE = (0,), (ONES,)


class Negated(NamedTuple):
    """A float source with the `neg` modifier."""

    words: Words


def constant(number: int, size: int = 1) -> Words:
    return tuple(number >> 32 * n & ONES for n in range(size))


def known(x: Words) -> int | None:
    """The bits of a constant."""
    return sum(word << 32 * n for n, word in enumerate(x)) if all(type(word) is int for word in x) else None


def words_of(value: Any) -> Words:
    return tuple(Part(value, n, 1) for n in range(value.type.WIDTH))


def is_scalar(*numbers: Words) -> bool:
    return all(type(word) is int or word.value.type.BANK is SCALAR for x in numbers for word in x)


def _whole(value: Any) -> Part:
    return Part(value, 0, value.type.WIDTH)


def _run_of(x: Words) -> Part | None:
    """If the words are consecutive registers already."""
    first = x[0]
    if type(first) is int or any(word != (first.value, first.start + n, 1, False, False) for n, word in enumerate(x)):
        return None
    return first._replace(size=len(x))


class Rdna3Builder(Builder):
    def __init__(self, location: LocationAttr) -> None:
        super().__init__(Block(arg_types=[cls.at(None) for cls in rdna3.Func.ARGUMENTS]), location)
        self.blocks = [self.block]
        self.available: dict[Any, Any] = {}
        """Results that dominate this point, by what they compute."""
        self.loops: list[tuple[Any, dict[Any, Any]]] = []
        """For each that is open: the jump into it, and the results that have been put before that."""
        self.depths = {self.block: 0}
        self.fields: dict[Words, tuple[Words, int, int]] = {}
        """For narrow numbers that were loaded together: their word, their first bit and their width."""

    @contextmanager
    def scope(self) -> Iterator[None]:
        size = len(self.available)
        yield
        while len(self.available) > size:
            self.available.popitem()

    @contextmanager
    def loop(self, header: Block, numbers: Sequence[Words]) -> Iterator[list[Words]]:
        """Enters a loop with these values, and gives the header's arguments."""
        self.jump(header, numbers)
        self.loops.append((self.block.last_op, {}))
        with self.scope():
            yield self.start(header)
        self.loops.pop()

    @contextmanager
    def in_place(self) -> Iterator[None]:
        loops, self.loops = self.loops, []
        yield
        self.loops = loops

    def depth(self, source: Source) -> int:
        """How many loops were open where it was made."""
        if not isinstance(source, Part):
            return 0
        return self.depths[owner if isinstance(owner := source.value.owner, Block) else owner.parent]

    def emit(
        self, name: str, sources: Sequence[Source], types: Sequence[Any], masking: Sequence[Any] = (), offset: int = 0
    ) -> Operation:
        return rdna3.create(self, name, sources, types, masking, offset)

    def pure(self, name: str, sources: Sequence[Source], types: Sequence[Any]) -> Sequence[SSAValue]:
        """Made once, and outside the loops that do not change its sources."""
        key, known, b = (name, type(types[0]), *sources), self.available, Builder(self.block, self.location)
        if key not in known and self.loops and (depth := max(map(self.depth, sources))) < len(self.loops):
            jump, known = self.loops[depth]
            b.block, b.anchor = jump.parent, jump
        if key not in known:
            known[key] = rdna3.create(b, name, sources, types).results
        return known[key]

    def value(self, x: Words, bank: Bank) -> SSAValue:
        """One value that holds just these words."""
        if (run := _run_of(x)) and type(run.value.type) is CLASSES[bank, len(x)]:
            return run.value
        return self.pure("tuple" if x[1:] else f"{bank.name}_mov_b32", x, [CLASSES[bank, len(x)].at(None)])[0]

    def part(self, x: Words, bank: Bank) -> Part:
        run = _run_of(x)
        return run if run and run.value.type.BANK is bank else _whole(self.value(x, bank))

    def in_vgprs(self, x: Words) -> Words:
        return words_of(self.value(x, VECTOR)) if is_scalar(x) else x

    def valu(self, name: str, *args: Any) -> list[Words]:
        """All the results. Scalars beyond what the constant bus carries are copied to VGPRs."""
        parameters = INSTRUCTIONS[name].OPCODE.parameters
        read = [x for x in parameters if not x.is_written]
        if "div_fmas" in name:
            read.append(Parameter("vcc", "mask"))
        most, bus, sources = 1 if name.endswith(("rev_b64", "rev_i64")) else 2, set[Any](), dict[int, Source]()
        for n, parameter in sorted(enumerate(read), key=lambda pair: pair[1].type != "mask"):
            negated = isinstance(x := args[n], Negated)
            x = x.words if negated else constant(x, -(-parameter.bits // 32)) if type(x) is int else x
            source: Any = None if negated else known(x)
            if parameter.type == "mask":
                bus.add(source := self.part(x, SCALAR))
            elif source is None or not is_inline(parameter, source):
                scalar = is_scalar(x)
                if source is None or x[1:]:
                    source = self.part(x, SCALAR if scalar else VECTOR)
                if scalar and source not in bus:
                    if len(bus) == most or (type(source) is int and int in map(type, bus)):
                        source = self.part(x, VECTOR)
                    else:
                        bus.add(source)
            sources[n] = source._replace(negated=True) if negated else source
        written = [(x.type == "mask" or x.kinds == "s", -(-x.bits // 32)) for x in parameters if x.is_written]
        types = [CLASSES[SCALAR if scalar else VECTOR, size].at(None) for scalar, size in written]
        return [*map(words_of, self.pure(name, [sources[n] for n in range(len(read))], types))]

    def v(self, name: str, *args: Any) -> Words:
        return self.valu(f"v_{name}", *args)[0]

    def _scalar_sources(self, args: Sequence[Words]) -> list[Source]:
        """An instruction has one literal at most."""
        return [
            self.part(x, SCALAR) if n and known(x) is not None and known(args[0]) is not None else x[0]
            for n, x in enumerate(args)
        ]

    def s(self, name: str, *args: Words) -> Words:
        return words_of(self.pure(f"s_{name}", self._scalar_sources(args), [CLASSES[SCALAR, 1].at(None)])[0])

    def compare_scalars(self, relation: str, x: Words, y: Words) -> SSAValue:
        return self.emit(f"s_cmp_{relation}_i32", self._scalar_sources([x, y]), [SCC]).results[0]

    def any(self, mask: Words) -> SSAValue:
        """SCC, for the branch that comes next. A mask's bits for lanes that the wave lacks mean nothing."""
        return self.emit("s_and_b32", [mask[0], "exec_lo"], [CLASSES[SCALAR, 1].at(None), SCC]).results[1]

    def both(self, x: Words, y: Words) -> Words:
        return y if x in (TRUE, y) else x if y == TRUE else FALSE if FALSE in (x, y) else self.s("and_b32", x, y)

    def select(self, mask: Words, x: Words, y: Words) -> Words:
        if mask in (TRUE, FALSE):
            return x if mask == TRUE else y
        return tuple(p if p == q else self.v("cndmask_b32", (q,), (p,), mask)[0] for p, q in zip(x, y, strict=True))

    def select_masks(self, mask: Words, x: Words, y: Words) -> Words:
        return self.s("or_b32", self.both(mask, x), self.s("and_not1_b32", y, mask))

    def start(self, block: Block) -> list[Words]:
        self.blocks.append(block)
        self.block, self.depths[block] = block, len(self.loops)
        return [*map(words_of, block.args)]

    def passed(self, block: Block, numbers: Sequence[Words]) -> list[SSAValue]:
        types: Any = block.arg_types
        return [self.value(x, type.BANK) for x, type in zip(numbers, types, strict=True)]

    def jump(self, block: Block, numbers: Sequence[Words] = ()) -> None:
        self.create(mach.Jump, self.passed(block, numbers)).successors = [block]

    def branch(self, scc: SSAValue, then: Block, otherwise: Block, passed: Sequence[SSAValue] = ()) -> None:
        self.create(rdna3.Branch, [scc, *passed]).successors = [then, otherwise]


def block_taking(shapes: Sequence[tuple[Bank, int]]) -> Block:
    return Block(arg_types=[CLASSES[shape].at(None) for shape in shapes])
