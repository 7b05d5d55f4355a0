"""Creating ops at an insertion point, each with the location of what it came from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from irkit.core.ops import properties
from irkit.core.xdsl_fixes import append_op, create_op, ops_of

OpT = TypeVar("OpT", bound=Operation)


class Builder:
    """Inserts ops before `anchor`, or at the end of `block` when there is none."""

    def __init__(self, block: Block, location: LocationAttr | None = None) -> None:
        self.block = block
        self.anchor: Operation | None = None
        self.location: LocationAttr = location or UnknownLoc()

    @classmethod
    def before(cls, op: Operation) -> Self:
        assert op.parent
        builder = cls(op.parent)
        builder.move_before(op)
        return builder

    def move_before(self, op: Operation) -> None:
        assert op.parent
        self.block, self.anchor, self.location = op.parent, op, op.location

    def insert(self, op: OpT) -> OpT:
        op.location = self.location
        if self.anchor:
            self.block.insert_op_before(op, self.anchor)
        else:
            append_op(self.block, op)
        return op

    def create(
        self,
        cls: type[OpT],
        operands: Sequence[SSAValue] = (),
        types: Sequence[Attribute] = (),
        blocks: Sequence[Block] = (),
        **values: Any,
    ) -> OpT:
        """Each block becomes a region, and each keyword a property."""
        regions = [Region(block) for block in blocks]
        return self.insert(
            create_op(cls, operands, types, properties(**values) if values else {}, self.location, regions)
        )

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer = self.block, self.anchor
        self.block, self.anchor = block, None
        try:
            yield block
        finally:
            self.block, self.anchor = outer


def erase(op: Operation) -> None:
    assert op.parent
    op.parent.erase_op(op)


def replace(op: Operation, values: Sequence[SSAValue]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    erase(op)


def ops_within(root: Operation) -> list[Operation]:
    """Every op nested in `root`, each before those that it contains. The IR may change while the list is in use."""
    found: list[Operation] = []

    def visit(parent: Operation) -> None:
        for region in parent.regions:
            for block in region.blocks:
                for op in ops_of(block):
                    found.append(op)
                    if op.regions:
                        visit(op)

    visit(root)
    return found
