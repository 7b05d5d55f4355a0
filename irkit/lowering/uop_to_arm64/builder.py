"""Building `arm64` ops. An instruction without effects is built once, and before every loop that it does not depend on.

A block gets its branch only when all that it leads to has been built, so moving out of a loop is just appending to the
block above it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from irkit.analysis.sums import MOST_TERMS, Sum
from irkit.core.ops import attribute
from irkit.core.xdsl_fixes import create_op
from irkit.dialects import mach
from irkit.dialects.arm64 import OPS, Immediates
from irkit.isa.arm64.immediates import integer_constant, vector_constant
from irkit.isa.arm64.table import FORMS


class Test(NamedTuple):
    """A boolean as a comparison that has not been made yet. Flags cannot be saved, so each user makes it anew."""

    compare: str
    operands: tuple[SSAValue, ...]
    immediates: tuple[int, ...]
    condition: str


Scalar = SSAValue | Sum | Test


@dataclass
class Scope:
    block: Block
    is_loop: bool = False
    keys: list[Any] = field(default_factory=list)
    comparison: tuple[Any, ...] = ()
    """The last one, the block that it is in, and its flags."""


@cache
def _types(cls: Any) -> list[Attribute]:
    return [result.at(None) for result in getattr(cls, "RESULTS", ())]


@cache
def _immediates(name: str, values: tuple[Any, ...]) -> Attribute:
    """The name is there to tell 1.0 from 1."""
    return Immediates(values)


def as_sum(value: Any) -> Sum:
    return value if isinstance(value, Sum) else Sum({value: 1})


def known(value: Any) -> int | None:
    return value.const if isinstance(value, Sum) and not value.terms else None


def made_by(value: SSAValue, name: str) -> Any:
    """The op that gave a value, if it is this instruction."""
    return value.owner if type(value.owner) is OPS.get(name) else None


class Arm64Builder:
    def __init__(self, types: Sequence[Attribute], location: LocationAttr) -> None:
        self.entry, self.location = Block(arg_types=types), location
        self.layout, self.scopes = [self.entry], [Scope(self.entry)]
        self.levels: dict[SSAValue, int] = dict.fromkeys(self.entry.args, 0)
        """The scope that each value belongs to."""
        self.bits: dict[SSAValue, int] = {}
        """Of the constants in vector registers."""
        self._known: dict[Any, SSAValue] = {}

    def emit(
        self, name: str, operands: Sequence[SSAValue], *immediates: Any, level: int = -1, **properties: Any
    ) -> Any:
        cls, level = OPS[name], level % len(self.scopes)
        found = {key: attribute(value) for key, value in properties.items() if value is not None}
        if immediates:
            found["immediates"] = _immediates(name, immediates)
        op = create_op(cls, operands, _types(cls), found, self.location)
        self.scopes[level].block.add_op(op)
        for result in op.results:
            self.levels[result] = level
        return op

    def outermost(self, operands: Sequence[SSAValue]) -> int:
        """Nothing leaves a branch, since that may be the rare path."""
        needed, level = max(map(self.levels.__getitem__, operands)), len(self.scopes) - 1
        while level > needed and self.scopes[level].is_loop:
            level -= 1
        return level

    def _remember(self, key: Any, value: SSAValue) -> SSAValue:
        self._known[key] = value
        self.scopes[self.levels[value]].keys.append(key)
        return value

    def __call__(self, name: str, *args: Any, level: int | None = None, **properties: Any) -> SSAValue:
        """An instruction without effects, on registers and then immediates. Constants go to the outermost scope."""
        if found := self._known.get(key := (name, *args, *properties.values())):
            return found
        n = sum(isinstance(arg, SSAValue) for arg in args)
        level = level if level is not None else self.outermost(args[:n]) if n else 0
        return self._remember(key, self.emit(name, args[:n], *args[n:], level=level, **properties).results[0])

    def flags(self, test: Test, level: int = -1) -> SSAValue:
        scope = self.scopes[level]
        if scope.comparison[:2] != (test[:3], scope.block):
            op = self.emit(test.compare, test.operands, *test.immediates, level=level)
            scope.comparison = test[:3], scope.block, op.results[0]
        return scope.comparison[2]

    def conditional(self, name: str, test: Test, *operands: SSAValue) -> SSAValue:
        if found := self._known.get(key := (name, test, *operands)):
            return found
        level = self.outermost([*test.operands, *operands])
        op = self.emit(name, [*operands, self.flags(test, level)], test.condition, level=level)
        return self._remember(key, op.results[0])

    def call(self, symbol: str, operands: Sequence[SSAValue]) -> None:
        self.emit("call", operands, symbol=symbol)
        self.scopes[-1].comparison = ()

    def integer(self, value: int) -> SSAValue:
        value %= 1 << 64
        return self(*integer_constant(value) or ("literal.x", value))

    def vector(self, data: bytes) -> SSAValue:
        """The bytes repeat until they fill a register."""
        bits = int.from_bytes((data * 16)[:16], "little")
        value = self(*vector_constant(bits) or ("literal.q", bits % (1 << 64), bits >> 64))
        self.bits[value] = bits
        return value

    def register(self, value: Scalar) -> SSAValue:
        if isinstance(value, SSAValue):
            return value
        if isinstance(value, Test):
            return self.conditional("cset.w", value)
        if not value.terms:
            return self.integer(value.const)
        terms = sorted(value.terms.items(), key=lambda term: (self.levels[term[0]], term[1] != 1))
        total, const = None, value.const
        for term, weight in terms:
            if total and const and self.levels[term] > self.levels[total] and not FORMS["add.x.imm"].takes(abs(const)):
                total, const = self.add(total, const), 0  # outside the loop
            total = self._add_multiple(total, term, weight)
        assert total
        return self.add(total, const)

    def _add_multiple(self, total: SSAValue | None, term: SSAValue, weight: int) -> SSAValue:
        weight = (weight + (1 << 63)) % (1 << 64) - (1 << 63)
        shift, name = abs(weight).bit_length() - 1, "add.x" if weight > 0 else "sub.x"
        if abs(weight).bit_count() != 1:
            factor = self.integer(weight)
            return self("madd.x", term, factor, total) if total else self("mul.x", term, factor)
        if total:
            return self(f"{name}.lsl", total, term, shift) if shift else self(name, total, term)
        term = self("lsl.x.imm", term, shift) if shift else term
        return term if weight > 0 else self("neg.x", term)

    def add(self, value: SSAValue, amount: int, r: str = "x") -> SSAValue:
        name, size = f"add.{r}" if amount > 0 else f"sub.{r}", abs(amount)
        if size < 1 << 12:
            return self(f"{name}.imm", value, size) if size else value
        if size < 1 << 24 and not size % (1 << 12):
            return self(f"{name}.imm12", value, size >> 12)
        return self(f"add.{r}", value, self.integer(amount))

    def sum(self, value: Sum) -> Sum:
        return value if len(value.terms) <= MOST_TERMS else as_sum(self.register(value))

    def test(self, value: Scalar) -> Test:
        """That a boolean is true."""
        return value if isinstance(value, Test) else Test("cmp.w.imm", (self.register(value),), (0,), "ne")

    def enter(self, block: Block) -> Sequence[SSAValue]:
        """Go on in a block, which takes its place after all those so far."""
        self.layout.append(block)
        self.scopes[-1].block = block
        self.levels.update(dict.fromkeys(block.args, len(self.scopes) - 1))
        return block.args

    @contextmanager
    def inside(self, block: Block, *, is_loop: bool = False) -> Iterator[Sequence[SSAValue]]:
        self.scopes.append(Scope(block, is_loop))
        yield self.enter(block)
        for key in self.scopes.pop().keys:
            del self._known[key]

    def jump(self, target: Block, args: Sequence[SSAValue] = ()) -> None:
        self.scopes[-1].block.add_op(op := create_op(mach.Jump, args, (), {}, self.location))
        op.successors = [target]

    def branch(self, test: Test, then: Block, otherwise: Block, args: Sequence[Sequence[SSAValue]] = ((), ())) -> None:
        op: Operation
        if test.immediates == (0,) and test.condition in ("eq", "ne"):
            if test.condition == "eq":
                then, otherwise, args = otherwise, then, args[::-1]
            op = self.emit("cbnz", [*test.operands, *args[0], *args[1]], test.compare.split(".")[1])
        else:
            op = self.emit("b.cond", [self.flags(test), *args[0], *args[1]], test.condition)
        op.successors = [then, otherwise]
