"""Pieces of C: names, types, exact literals, and expressions that know when they need parentheses."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
from xdsl.ir import Attribute, SSAValue

from irkit.dialects import c
from irkit.dialects.c_language import Language
from irkit.dialects.types import F32, DType, info, integer

ATOM, PREFIX, SUM, COMPARISON, TERNARY = 16, 14, 12, 10, 3
"""Precedences. Those of the operators lie among them."""


class Text(NamedTuple):
    code: str
    precedence: int = ATOM
    reads: frozenset[SSAValue] = frozenset()
    """The variables and the buffers that its value depends on."""

    def within(self, precedence: int) -> str:
        return self.code if self.precedence >= precedence else f"({self.code})"


def identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")


def type_name(language: Language, type: Attribute) -> str:
    """Of a value, or of a buffer's elements."""
    dtype, shape, container = info(type)
    name = language.types[c.stored_as(dtype)]
    return language.vector_type.format(type=name, lanes=shape[0]) if container == "vector" else name


def literal(language: Language, value: np.ndarray, dtype: DType) -> Text:
    name = language.types[dtype]
    if dtype.kind == "f" and np.isnan(value):
        bits = literal(language, value.view(f"u{dtype.bytes}"), integer(dtype.bits, signed=False))
        return Text(language.reinterpret.format(type=name, x=bits.code))
    if dtype.kind == "f" and np.isinf(value):
        infinity = "INFINITY" if dtype is F32 else "(double)INFINITY"
        code = f"-{infinity}" if value < 0 else infinity
    elif dtype.kind == "f":  # the shortest decimal that reads back as the same number
        code = f"{value[()]!s}f" if dtype is F32 else str(value[()])
    elif (suffix := language.suffixes.get(dtype)) is None:
        code = f"({name}){value}"
    elif dtype.kind == "i" and value == dtype.limits[0]:
        return Text(f"{value + 1}{suffix} - 1", SUM)
    else:
        code = f"{value.item():#x}{suffix}" if dtype.kind == "u" and value > 0xFFFF else f"{value}{suffix}"
    return Text(code, PREFIX if code[0] in "-(" else ATOM)


def operation(row: c.COperator, operands: list[Text]) -> Text:
    if row.arity == 1:
        return Text(row.symbol + operands[0].within(ATOM), PREFIX)
    # Few remember how shifts, comparisons and bitwise operators bind, so their operands are spelt out.
    left = row.precedence if row.precedence >= SUM else SUM if row.tests else PREFIX
    code = f"{operands[0].within(left)} {row.symbol} {operands[1].within(max(left, row.precedence + 1))}"
    return Text(code, row.precedence)


def choice(condition: Text, then: Text, otherwise: Text) -> Text:
    code = f"{condition.within(COMPARISON)} ? {then.within(TERNARY + 1)} : {otherwise.within(TERNARY + 1)}"
    return Text(code, TERNARY)
