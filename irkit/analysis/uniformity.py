"""Which values of a kernel may differ between the work-items of a group."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.ir import Operation, SSAValue

from irkit.core.builder import ops_within
from irkit.dialects import uop


def _affected(user: Operation) -> Iterator[SSAValue]:
    """What varies if an operand does. The values that one loop or branch carries are taken together."""
    op = user.parent_op() if isinstance(user, uop.Yield) else user
    assert op
    yield from op.results
    for region in op.regions:
        yield from region.block.args[1:] if isinstance(op, uop.For) else region.block.args


def varying_values(kernel: uop.Kernel) -> set[SSAValue]:
    pending: list[SSAValue] = [
        op.results[0]
        for op in ops_within(kernel)
        if isinstance(op, uop.LocalId) or (isinstance(op, uop.Alloc) and op.space.data == "private")
    ]
    varying: set[SSAValue] = set()
    while pending:
        if (value := pending.pop()) not in varying:
            varying.add(value)
            for use in value.uses:
                pending += _affected(use.operation)
                if isinstance(use.operation, uop.For) and use.index < 2:
                    pending.append(use.operation.body.block.args[0])
    return varying


def diverges(op: Operation, varying: set[SSAValue]) -> bool:
    """Whether work-items may take different ways through a loop or a branch."""
    if isinstance(op, uop.While):
        assert op.condition.block.last_op
        return op.condition.block.last_op.operands[0] in varying
    return not varying.isdisjoint(op.operands[: 2 if isinstance(op, uop.For) else 1])
