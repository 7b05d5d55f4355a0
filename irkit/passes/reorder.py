"""Computes each tensor just before it is needed, where that takes far less memory than the order given.

    %0 = tn.exp %x : tensor<1048576xf32>
    %1 = tn.log %x : tensor<1048576xf32>
    %2 = tn.sqrt %x : tensor<1048576xf32>
    %3 = tn.reduce add %0, axes = [0] : tensor<f32>
    ...

becomes

    %0 = tn.exp %x : tensor<1048576xf32>
    %3 = tn.reduce add %0, axes = [0] : tensor<f32>
    %1 = tn.log %x : tensor<1048576xf32>
    ...
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from irkit.core.builder import ops_within
from irkit.core.statistics import count
from irkit.dialects import tn
from irkit.dialects.types import bytes_of

WORTH_SAVING = 1 << 20
"""In bytes."""

Needs = Mapping[Operation, Sequence[Operation]]


def _needs(ops: Sequence[Operation]) -> Needs:
    """For each op of a block, those of the block that it reads, in their order."""
    position: dict[object, int] = {op: n for n, op in enumerate(ops)}
    owners = ({x.owner for inner in (op, *ops_within(op)) for x in inner.operands} for op in ops)
    return {op: [ops[n] for n in sorted(position[x] for x in read if x in position)] for op, read in zip(ops, owners)}


def _on_demand(ops: Sequence[Operation], needs: Needs) -> list[Operation]:
    """Depth first, from the terminator. What nothing needs goes just before that."""
    order: dict[Operation, None] = {}
    stack = [(ops[-1], iter([*needs[ops[-1]], *ops[:-1]]))]
    while stack:
        if waiting := next((op for op in stack[-1][1] if op not in order), None):
            stack.append((waiting, iter(needs[waiting])))
        else:
            order[stack.pop()[0]] = None
    return list(order)


def _peak(order: Sequence[Operation], needs: Needs, sizes: Mapping[Operation, int]) -> int:
    alive: set[Operation] = set()
    now = peak = 0
    for op in reversed(order):
        now += sum(sizes[needed] for needed in needs[op] if needed not in alive)
        alive.update(needs[op])
        peak = max(peak, now)
        if op in alive:
            now -= sizes[op]
    return peak


def _reorder(block: Block) -> None:
    ops = list(block.ops)
    if not all(op.dialect_name() == "tn" for op in ops[:-1]):  # others may have effects
        return
    stored = (op for op in ops if not isinstance(op, tn.Broadcast | tn.Constant | tn.Iota | tn.Windows))
    sizes = dict.fromkeys(ops, 0) | {op: sum(map(bytes_of, op.results)) for op in stored}
    needs = _needs(ops)
    if (given := _peak(ops, needs, sizes)) > 2 * WORTH_SAVING:
        order = _on_demand(ops, needs)
        if 1.5 * _peak(order, needs, sizes) <= given:
            count("blocks reordered")
            for op in order:
                op.detach()
                block.add_op(op)


@dataclass(frozen=True)
class Reorder(ModulePass):
    name = "reorder"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for parent in ops_within(op):
            if isinstance(parent, func.FuncOp | tn.While | tn.Case):
                for region in parent.regions:
                    for block in region.blocks:
                        _reorder(block)
