"""Cuts a block into kernels, and sees to it that they are estimated to be no slower than a kernel for each op.

The usual way takes short cuts: it inlines cheap ops unasked, and trusts bounds. Only if that comes out well above what
the ops would take apart at their very best is the block cut again, with a full search for every op.
"""

from __future__ import annotations

from functools import partial
from math import prod
from typing import NamedTuple

from xdsl.ir import Block, Operation

from irkit.analysis.outline import Outline
from irkit.core.machine import Machine
from irkit.dialects import tn
from irkit.dialects.scalar import cost
from irkit.dialects.types import bytes_of, dtype_of, shape_of, size_of
from irkit.lowering.fuse.formulas import is_fusible
from irkit.lowering.fuse.groups import Grouping, Judge
from irkit.lowering.fuse.members import Group
from irkit.lowering.fuse.stages import Staging
from irkit.lowering.fuse.verdicts import why_apart, why_slower
from irkit.passes.schedule import SLACK, planned, planned_estimate
from irkit.passes.schedule.cpu import PLANNING_SLACK

SUSPECT = 1.45
"""Kernels by themselves take about this many times their bare arithmetic and traffic, or more."""


class Partition(NamedTuple):
    grouping: Grouping
    outlines: dict[Group, Outline]
    """The last kernel first."""
    cycles: float


def _partition(grouping: Grouping, machine: Machine, slack: float) -> Partition:
    def cycles(outline: Outline) -> float:
        return planned_estimate(outline, machine, slack).cycles

    outlines = {group: group.with_dear_joins(cycles, machine.vector_bits // 32) for group in grouping.groups.values()}
    return Partition(grouping, outlines, sum(map(cycles, outlines.values())))


def _points(op: Operation) -> int:
    if isinstance(op, tn.Dot):
        return size_of(op.result) * prod(shape_of(op.lhs)[axis] for axis in op.lhs_contract.data)
    if isinstance(op, tn.Conv):
        return size_of(op.result) * prod(shape_of(op.filter)[:-1])
    return size_of(op.operands[0] if isinstance(op, tn.Reduce | tn.Fold) else op.results[0])


def _least_alone(op: Operation, machine: Machine) -> float:
    """The cycles of a kernel for this op, if every lane were busy and every operand and result moved once."""
    lanes = machine.vector_bits // max(8, dtype_of(op.results[0]).wide.bits)
    sizes = [
        bytes_of(x)
        for x in (*op.results, *op.operands)
        if not isinstance(x.owner, tn.Broadcast | tn.Constant | tn.Windows)
    ]
    moved = sum(size / (machine.l2_rate if size < machine.l2 else machine.memory_rate) for size in sizes)
    work = _points(op) * cost(op) / lanes / machine.issue + moved
    return machine.launch_cycles + min(work, machine.fork_cycles + work / machine.threads)


def partition(block: Block, machine: Machine) -> Partition:
    usual = _partition(Grouping(Staging(block), partial(why_apart, machine=machine)), machine, PLANNING_SLACK)
    ops = [op for op in block.ops if is_fusible(op) and not isinstance(op, tn.Movement | tn.Constant)]
    if len(ops) < 2 or usual.cycles <= SUSPECT * sum(_least_alone(op, planned(machine)) for op in ops):
        return usual
    found = [_partition(usual.grouping, machine, SLACK)]
    judges: list[Judge] = [lambda *_: "each op is quicker by itself", partial(why_slower, machine=machine, slack=SLACK)]
    for judge in judges:
        found.append(_partition(Grouping(Staging(block, inlines=False), judge), machine, SLACK))
        if found[0].cycles <= found[1].cycles:
            break
    best = min(found, key=lambda each: each.cycles)
    for other in found:
        if other is not best:
            other.grouping.discard()
    return best
