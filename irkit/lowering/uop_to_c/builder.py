"""Building `c` ops, without the conversions and the shuffles that would change nothing."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from xdsl.ir import Attribute, Block, Operation, SSAValue

from irkit.core.builder import Builder
from irkit.dialects import c
from irkit.dialects.c_language import Language
from irkit.dialects.literal import Literal
from irkit.dialects.scalar import literal_of, splat_of
from irkit.dialects.types import DType, dtype_of, info, integer, lanes_of, vector

Pieces = Sequence[SSAValue]
"""A vector of any length, as vectors and scalars that the language has."""
Lane = tuple[SSAValue, int]


_FOLDED: dict[str, Callable[..., Any]] = {"and": operator.and_, "le": operator.le, "ge": operator.ge}
"""What the bounds of a masked access need. Everything else was folded in `uop`."""


def lanes_in(pieces: Pieces) -> list[Lane]:
    return [(piece, n) for piece in pieces for n in range(lanes_of(piece))]


class CBuilder(Builder):
    language: Language

    def widths(self, lanes: int) -> list[int]:
        """Of the pieces."""
        most, *others = self.language.widths
        return [most] * (lanes // most) + [width for width in others if lanes & width]

    def value(self, cls: type[Operation], operands: Pieces, type: Attribute, **values: Any) -> SSAValue:
        return self.create(cls, operands, [type], **values).results[0]

    def constant(self, value: Any, dtype: DType, lanes: int = 1) -> SSAValue:
        return self.value(c.Constant, (), vector(dtype, lanes), value=Literal.of(value, dtype))

    def like(self, other: SSAValue, value: Any) -> SSAValue:
        return self.constant(value, dtype_of(other), lanes_of(other))

    def operator(self, name: str, first: SSAValue, *others: SSAValue | float) -> SSAValue:
        """A number takes the type of the first operand."""
        operands = [first, *(x if isinstance(x, SSAValue) else self.like(first, x) for x in others)]
        type = c.truth_type(first) if c.OPERATORS[name].tests else first.type
        known = [splat_of(x) for x in operands] if dtype_of(first).kind != "f" and lanes_of(first) == 1 else [None]
        if None not in known and name in _FOLDED:
            return self.constant(int(_FOLDED[name](*known)), info(type).dtype)
        return self.value(c.Operator, operands, type, which=name)

    def offset(self, index: SSAValue, by: int) -> SSAValue:
        known = splat_of(index)
        return self.like(index, known + by) if known is not None else self.operator("add", index, by) if by else index

    def call(self, name: str, *args: SSAValue) -> SSAValue:
        return self.value(c.Call, args, args[0].type, which=name)

    def choose(self, condition: SSAValue, then: SSAValue, otherwise: SSAValue) -> SSAValue:
        if lanes_of(condition) > 1:
            condition = self.convert(condition, integer(dtype_of(then).bits))
        return self.value(c.Choose, [condition, then, otherwise], then.type)

    def convert(self, x: SSAValue, dtype: DType) -> SSAValue:
        source = dtype_of(x)
        if source is dtype:
            return x
        if "f" not in (source.kind, dtype.kind):
            if (known := literal_of(x)) is not None:
                return self.constant(known.astype(dtype.numpy), dtype, lanes_of(x))
            if source.bits == dtype.bits:
                return self.reinterpret(x, dtype)
        return self.value(c.Convert, [x], vector(dtype, lanes_of(x)))

    def reinterpret(self, x: SSAValue, dtype: DType) -> SSAValue:
        x = x.owner.inputs[0] if isinstance(x.owner, c.As) else x
        if (known := literal_of(x)) is not None:
            return self.constant(known.view(dtype.numpy), dtype, lanes_of(x))
        return x if dtype_of(x) is dtype else self.value(c.As, [x], vector(dtype, lanes_of(x)))

    def splat(self, x: SSAValue, lanes: int) -> SSAValue:
        return self.value(c.Vector, [x], vector(dtype_of(x), lanes)) if lanes > 1 else x

    def swizzle(self, x: SSAValue, lanes: Sequence[int]) -> SSAValue:
        if list(lanes) == list(range(lanes_of(x))):
            return x
        if (known := literal_of(x)) is not None:
            return self.constant(np.squeeze(known[list(lanes)]) if known.ndim else known, dtype_of(x), len(lanes))
        if lanes_of(x) == 1:
            return self.splat(x, len(lanes))
        return self.value(c.Swizzle, [x], vector(dtype_of(x), len(lanes)), lanes=tuple(lanes))

    def assemble(self, lanes: Sequence[Lane]) -> list[SSAValue]:
        """The pieces of the vector that has these lanes of other values."""
        pieces, remaining = [], iter(lanes)
        for width in self.widths(len(lanes)):
            parts = []
            for source, run in groupby([next(remaining) for _ in range(width)], key=lambda lane: lane[0]):
                picks = iter(numbers := [n for _, n in run])
                parts += [self.swizzle(source, [next(picks) for _ in range(n)]) for n in self.widths(len(numbers))]
            type = vector(dtype_of(parts[0]), width)
            pieces.append(self.value(c.Vector, parts, type) if len(parts) > 1 else parts[0])
        return pieces

    def variable(self, type: Attribute, *initial: SSAValue) -> SSAValue:
        return self.value(c.Variable, initial, c.VariableType(type))

    def read(self, variable: SSAValue) -> SSAValue:
        return self.value(c.Read, [variable], c.held_type(variable))

    def assign(self, variable: SSAValue, value: SSAValue) -> None:
        self.create(c.Assign, [variable, value])

    def region(self, body: Callable[..., object], *types: Attribute) -> Block:
        location = self.location
        with self.inside(Block(arg_types=types)) as block:
            body(*block.args)
        self.location = location
        return block

    def branch(self, condition: SSAValue, then: Callable[[], object], otherwise: Callable[[], object] = tuple) -> None:
        if (known := splat_of(condition)) is not None:
            (then if known else otherwise)()
        else:
            self.create(c.If, [condition], (), [self.region(then), self.region(otherwise)])
