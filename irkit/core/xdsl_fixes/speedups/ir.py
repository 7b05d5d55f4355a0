"""Making ops and reading their operands, without xDSL's checks and wrappers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues, Use

OpT = TypeVar("OpT", bound=Operation)


def create_op(
    cls: type[OpT],
    operands: Sequence[SSAValue],
    types: Sequence[Attribute],
    properties: dict[str, Attribute],
    location: builtin.LocationAttr,
    regions: Sequence[Region] = (),
) -> OpT:
    """`Operation.create` at a third of the cost. It fills in no default properties, and keeps the dictionary."""
    op = cls.__new__(cls)
    op._operands = SSAValues(operands)
    op._operand_uses = uses = tuple([Use(op, n) for n in range(len(operands))])
    for operand, use in zip(operands, uses):
        operand.add_use(use)
    op.results = SSAValues([OpResult(type, op, n) for n, type in enumerate(types)])
    op.properties, op.attributes, op.location = properties, {}, location
    for region in regions:
        op.add_region(region)
    return op


def operands_of(op: Operation) -> tuple[SSAValue, ...]:
    """`op.operands` without its wrapper, for the loops that visit every op."""
    return op._operands


def successors_of(op: Operation) -> Sequence[Block]:
    return op._successors
