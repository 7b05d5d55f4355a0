"""Making ops and reading their operands, without xDSL's checks and wrappers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue, SSAValues, Use

from irkit.core.xdsl_fixes.speedups.ops import OpResult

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
    uses: list[Use] = []
    for operand in operands:
        following = operand.first_use
        operand.first_use = use = Use(op, len(uses), None, following)
        if following is not None:
            following._prev_use = use
        uses.append(use)
    results: list[OpResult] = []
    for type in types:
        results.append(OpResult(type, op, len(results)))
    op._operand_uses, op.results = tuple(uses), SSAValues(results)
    op.properties, op.attributes, op.location = properties, {}, location
    for region in regions:
        op.add_region(region)
    return op


def operands_of(op: Operation) -> tuple[SSAValue, ...]:
    """`op.operands` as a plain tuple, for the loops that visit every op."""
    return tuple(op._operands)


def append_op(block: Block, op: Operation) -> None:
    """`block.add_op`, but for a new op without regions it skips the search for the op among the block's ancestors."""
    last = block._last_op
    if last is None or op.regions or op.parent:
        block.add_op(op)
    else:
        op.parent, op._prev_op = block, last
        last._next_op = block._last_op = op


def ops_of(block: Block) -> list[Operation]:
    """`list(block.ops)`, which goes through them twice, with two calls for each."""
    found, op = [], block._first_op
    while op is not None:
        found.append(op)
        op = op._next_op
    return found


def successors_of(op: Operation) -> Sequence[Block]:
    return op._successors
