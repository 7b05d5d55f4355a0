"""Cuts a block into kernels that are estimated to be no slower than the unfused block, which has a kernel for each op.

The usual way takes short cuts: it inlines cheap ops unasked, and trusts rules of thumb. So its estimate is held against
a lower bound for the unfused block, which is raised one op at a time for as long as it is too low. If the unfused block
turns out quicker, the block is cut again with a search for every stage, then for every op, and at last left unfused.
"""

from __future__ import annotations

from functools import partial
from itertools import chain
from math import hypot, prod
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from irkit.analysis.outline import Outline
from irkit.core.machine import Machine
from irkit.dialects import tn
from irkit.dialects.scalar import cost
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
    return size_of(op.operands[0] if isinstance(op, tn.Reduce | tn.Fold) else op.results[0])


def _is_stored(value: SSAValue) -> bool:
    """Whether each of its elements has a place of its own in memory, in the unfused block."""
    while isinstance(op := value.owner, tn.Reshape | tn.Permute):
        value = op.operands[0]
    return not isinstance(op, tn.Movement | tn.Constant)


def least_alone(op: Operation, machine: Machine) -> float:
    """What a kernel for this op cannot beat: every lane is busy, and each operand and result is moved once."""
    result, is_map = op.results[0], isinstance(op, tn.Elementwise)
    operands = [x for x in set(op.operands) if _is_stored(x)] if is_map or isinstance(op, tn.Reduce | tn.Dot) else []
    each = max(cost(op), len(operands) + 2) if is_map and operands and size_of(result) > 1 else 1
    arithmetic = _points(op) * each / max(1, machine.vector_bits // max(8, dtype_of(result).wide.bits)) / machine.issue
    moved = sum(size * min(1, size / machine.l2) for size in map(bytes_of, (result, *operands)))
    work = hypot(arithmetic, moved / machine.memory_rate)
    return machine.launch_cycles + min(work, machine.fork_cycles + work / machine.threads)


def _is_no_slower(usual: Partition, unfused: Grouping, machine: Machine) -> bool:
    """It schedules no more of the unfused kernels than it must, the heaviest first. Those that both have cancel."""
    bounds = {group: least_alone(group.returned[0].origin, machine) for group in unfused.groups.values()}
    own = {group: _cycles(outline, machine, PLANNING_SLACK) for group, outline in usual.outlines.items()}
    margin = sum(bounds.values()) - sum(own.values())
    twins: dict[Outline, list[Group]] = {}
    for group in own:
        twins.setdefault(group.outline.canonical, []).append(group)
    for group in sorted(bounds, key=lambda group: -bounds[group]):
        if margin >= 0:
            return True
        if same := twins.get(group.outline.canonical):
            margin += own.pop(same.pop()) - bounds[group]
        else:
            margin += _cycles(_outline(group, machine), machine) - bounds[group]
    gains = (cycles - _cycles(usual.outlines[group], machine) for group, cycles in own.items())
    return not own or margin >= 0 or margin + sum(gains) >= 0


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
    careful = partial(why_slower, machine=machine, slack=SLACK)
    others = (cut(Grouping(Staging(block, inlines=inlines), careful)) for inlines in (True, False))
    for attempt in chain([usual], others):
        if _is_no_slower(attempt, unfused, machine):
            unfused.discard()
            return attempt
        attempt.grouping.discard()
    return cut(unfused)
