"""Finds the reductions whose value a select may throw away, as a causal mask does with half of attention's scores."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from irkit.dialects import kern, uop


class Mask(NamedTuple):
    condition: SSAValue
    when: bool
    """The value of the condition that lets the reduction through."""
    steps: list[Operation]
    """What computes the condition, from positions and the kernel's arguments alone."""


def masking_select(read: kern.Read) -> Mask | None:
    source, value = read.source.owner, read.result
    if not isinstance(source, kern.Stage) or len(source.results) > 1 or not read.source.has_one_use():
        return None
    while (use := value.get_unique_use()) and isinstance(use.operation, uop.Elementwise):
        if use.operation.SCALAR == "select" and use.index:
            condition = use.operation.inputs[0]
            steps = _steps_to(condition, read.stage)
            return Mask(condition, use.index == 1, steps) if steps else None
        value = use.operation.result
    return None


def _steps_to(value: SSAValue, stage: kern.Stage) -> list[Operation] | None:
    needed, steps = {value}, []
    for op in reversed(stage.body.block.ops):
        if not needed.isdisjoint(op.results):
            steps.append(op)
            needed.update(op.operands)
    if any(isinstance(x.owner, kern.Stage) or x.owner is stage.body.block for x in needed):
        return None
    return steps[::-1]
