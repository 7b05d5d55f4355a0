"""Cuts a block into kernels that are estimated to be no slower than the unfused block, which has a kernel for each op.

The usual way takes short cuts: it inlines cheap ops unasked, and trusts rules of thumb. So its estimate is held against
a lower bound for the unfused block, which is raised one op at a time for as long as it is too low. If the unfused block
turns out quicker, it is cut again with a search for every op, and the quickest of the three is taken.
"""

from __future__ import annotations

from collections import Counter
from functools import partial
from math import hypot, prod
from typing import NamedTuple

from xdsl.ir import Block, Operation

from irkit.analysis.outline import Outline
from irkit.core.machine import Machine
from irkit.dialects import tn
from irkit.dialects.types import bytes_of, dtype_of, shape_of, size_of
from irkit.lowering.fuse.formulas import is_fusible
from irkit.lowering.fuse.groups import Grouping
from irkit.lowering.fuse.members import Group
from irkit.lowering.fuse.stages import Staging
from irkit.lowering.fuse.verdicts import why_apart, why_slower
from irkit.passes.schedule import SLACK, planned, planned_estimate
from irkit.passes.schedule.cpu import PLANNING_SLACK


class Partition(NamedTuple):
    grouping: Grouping
    outlines: dict[Group, Outline]
    """The last kernel first."""


def _outline(group: Group, machine: Machine) -> Outline:
    return group.with_dear_joins(partial(_cycles, machine=machine, slack=PLANNING_SLACK), machine.vector_bits // 32)


def _cycles(outline: Outline, machine: Machine, slack: float = SLACK) -> float:
    """With more slack they are never fewer."""
    return planned_estimate(outline, machine, slack).cycles


def _points(op: Operation) -> int:
    if isinstance(op, tn.Dot):
        return size_of(op.result) * prod(shape_of(op.lhs)[axis] for axis in op.lhs_contract.data)
    if isinstance(op, tn.Conv):
        return size_of(op.result) * prod(shape_of(op.filter)[:-1])
    return size_of(op.operands[0]) if isinstance(op, tn.Reduce | tn.Fold) else 0


def least_alone(op: Operation, machine: Machine) -> float:
    """What a kernel for this op cannot beat: with every lane busy, it takes one operation for each point that it
    reduces, and a cycle and a write for each result."""
    result = op.results[0]
    lanes = max(1, machine.vector_bits // max(8, dtype_of(result).wide.bits))
    arithmetic = (_points(op) + 2 * size_of(result)) / lanes / machine.issue
    work = hypot(arithmetic, bytes_of(result) * min(1, bytes_of(result) / machine.l2) / machine.memory_rate)
    return machine.launch_cycles + min(work, machine.fork_cycles + work / machine.threads)


def _is_no_slower(usual: Partition, unfused: Grouping, machine: Machine) -> bool:
    """Kernels that both have are left out. Of the others, it schedules no more than it must, the heaviest first."""
    spare = Counter(group.outline.canonical for group in usual.outlines)
    bounds = {}
    for group in unfused.groups.values():
        if spare[group.outline.canonical]:
            spare[group.outline.canonical] -= 1
        else:
            bounds[group] = least_alone(group.returned[0].origin, machine)
    outlines = {group.outline.canonical: outline for group, outline in usual.outlines.items()}
    own = [outlines[key] for key in spare.elements()]
    cycles = sum(_cycles(outline, machine, PLANNING_SLACK) for outline in own)
    for group in sorted(bounds, key=lambda group: -bounds[group]):
        if cycles <= sum(bounds.values()):
            return True
        bounds[group] = _cycles(_outline(group, machine), machine)
    return cycles <= sum(bounds.values()) or sum(_cycles(outline, machine) for outline in own) <= sum(bounds.values())


def partition(block: Block, machine: Machine) -> Partition:
    machine = planned(machine)

    def cut(grouping: Grouping) -> Partition:
        return Partition(grouping, {group: _outline(group, machine) for group in grouping.groups.values()})

    usual = cut(Grouping(Staging(block), partial(why_apart, machine=machine)))
    ops = [op for op in block.ops if is_fusible(op) and not isinstance(op, tn.Constant)]
    if len(ops) < 2:
        return usual
    least = sum(least_alone(op, machine) for op in ops if not isinstance(op, tn.Movement))
    if sum(_cycles(outline, machine, PLANNING_SLACK) for outline in usual.outlines.values()) <= least:
        return usual
    unfused = Grouping(Staging(block, inlines=False), lambda *_: "each op is quicker by itself")
    if _is_no_slower(usual, unfused, machine):
        unfused.discard()
        return usual
    searched = Grouping(Staging(block, inlines=False), partial(why_slower, machine=machine, slack=SLACK))
    best, *others = sorted(
        (usual, cut(searched), cut(unfused)), key=lambda each: sum(_cycles(x, machine) for x in each.outlines.values())
    )
    for other in others:
        other.grouping.discard()
    return best
