"""The table of rules, and what a rule builds with."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, Literal

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from irkit.analysis.indices import Indices
from irkit.core.machine import Machine
from irkit.core.rewrite import Rules
from irkit.dialects import uop
from irkit.dialects.uop_builder import UopBuilder
from irkit.dialects.uop_terms import Term

Operations = Literal["floor-division", "safe-division", "shifts", "vector-shifts", "saturating-casts"]

rules = Rules(UopBuilder)
Rule = Callable[..., Term | None]
"""Takes the op, a `Legalizer` and the operands. Returns what replaces the op, or None if the target has it."""


def legalizes(*roots: str | type[Operation]) -> Callable[[Any], Rule]:
    return rules.on(*(uop.ELEMENTWISE[root] if isinstance(root, str) else root for root in roots))


class Legalizer(UopBuilder):
    def __init__(self, definition: uop.Definition, machine: Machine | None, has: Collection[Operations]) -> None:
        super().__init__(definition.body.block)
        self.definition, self.machine, self.has = definition, machine, has

    @cached_property
    def indices(self) -> Indices:
        return Indices(self.definition, lazily=True)

    def lacks(self, feature: str) -> bool:
        return bool(self.machine and self.machine.lacks(feature))

    def term(self, value: SSAValue) -> Term:
        return Term(self, value)


def unchecked(like: str | Operation, *operands: Term) -> Term:
    """A scalar operation by name, or an op on other operands, as the machine's plain instruction."""
    b, values = operands[0].b, [x.value for x in operands]
    if isinstance(like, str):
        op: Operation = b.create(uop.ELEMENTWISE[like], values, [values[0].type])
    else:
        op = b.create(type(like), values, like.result_types)
        op.properties |= like.properties
    op.attributes[uop.UNCHECKED] = UnitAttr()
    return Term(b, op.results[0])
