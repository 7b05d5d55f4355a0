"""Whether some stages are quicker in their reader's kernel or in one of their own.

Scheduling both ways takes milliseconds. So bounds come first, and often settle it.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from irkit.analysis.cost.levels import level_of
from irkit.analysis.outline import Outline, Stage
from irkit.core.machine import Machine
from irkit.dialects.schedule import Loop
from irkit.lowering.fuse.members import Group
from irkit.passes.schedule import PLANNED_THREADS, SLACK, planned_estimate
from irkit.passes.schedule.cpu import PLANNING_SLACK

WORTH_A_SEARCH = 0.05
"""The share of their time that two kernels must stand to gain."""


def _lanes(machine: Machine) -> int:
    return machine.vector_bits // 32


def _bare_cycles(stages: Sequence[Stage], machine: Machine) -> float:
    """Of their arithmetic alone, on one core."""
    return sum(stage.points * max(stage.ops, 1) for stage in stages) / _lanes(machine) / machine.issue


def _is_operand(kernel: Outline, stage: Stage) -> bool:
    """Whether it only passes arguments on to a reduction, so that each task can do the same."""
    [(reader, read), *others] = kernel.readers[stage.name]
    return not (others or stage.ops) and reader.repeats(read) > 1 and all(x.is_argument for x in stage.reads)


def _is_small_operand(kernel: Outline, stage: Stage, machine: Machine) -> bool:
    """Whether each task can also keep all of it in cache."""
    return stage.size * stage.element_bytes <= machine.l2 / 4 and _is_operand(kernel, stage)


def _shared_axes(kernel: Outline, stages: Sequence[Stage]) -> list[str]:
    """The axes of the root that all these stages move with."""
    root = kernel.root
    finest = level_of(kernel, None, root.name, map(Loop, root.spatial)).tiles
    moving = [set().union(*(x.origin.variables for x in finest[stage.name].values())) for stage in stages]
    return [axis for axis in root.spatial if all(f"{root.name}.{axis}" in names for names in moving)]


def _goes_along(kernel: Outline, stage: Stage, axes: Sequence[str], machine: Machine) -> bool:
    """Whether a stage asks nothing new of the kernel's tiles: there are plenty along these axes, it computes nothing
    twice in them, and a vector of them fits in the cache."""
    times, _, extents = level_of(kernel, None, kernel.root.name, map(Loop, axes)).visits(stage.name)
    tile, lanes = prod(extents.values()), _lanes(machine)
    fits = tile * lanes * stage.element_bytes <= machine.l2 / 4
    return fits and times >= 2 * PLANNED_THREADS * lanes and times * tile <= stage.size


def why_slower(together: Group, host: Group, alone: Group, machine: Machine, slack: float) -> str | None:
    """By scheduling them both ways. A quick search leaves more to gain in the larger kernel, so a near tie is its."""
    fused, rest = (planned_estimate(group.outline, machine, slack) for group in (together, host))
    if fused.scratch_bytes > max(machine.local_bytes if machine.is_gpu else machine.l2, rest.scratch_bytes):
        return "the part of it that one tile of its reader needs does not fit in cache"
    if fused.cycles <= rest.cycles + machine.launch_cycles:
        return None
    apart = rest.cycles + planned_estimate(alone.outline, machine, slack).cycles
    if fused.cycles > apart * (1 + SLACK if slack > SLACK else 1):
        return f"it and its reader's kernel take about {apart:,.0f} cycles apart and {fused.cycles:,.0f} together"
    return None


def why_apart(together: Group, host: Group, alone: Group, machine: Machine) -> str | None:
    """By bounds if they will do, and otherwise by a quick search."""
    if not machine.is_gpu:
        kernel, count = together.outline, sum(member in alone.members for member in together.kept)
        old, new = kernel.stages[:-count], kernel.stages[-count:]
        before, added = _bare_cycles(old, machine), _bare_cycles(new, machine)
        axes = _shared_axes(kernel, [stage for stage in old[1:] if not _is_operand(kernel, stage)])
        if before + added <= 2 * machine.fork_cycles:
            return None
        if all(_goes_along(kernel, x, axes, machine) for x in new if not _is_small_operand(kernel, x, machine)):
            return None
        if axes and not set(axes) & set(_shared_axes(kernel, new[:1])):
            return "every task of its reader's kernel would need all of it"
        read = {x.source for stage in old for x in stage.reads}
        shared = {x.source: prod(x.shape) * x.dtype.bytes for stage in new for x in stage.reads if x.source in read}
        sizes = [*shared.values(), *[new[0].size * new[0].element_bytes] * 2]
        moved = sum(size / (machine.l2_rate if size < machine.l2 / 4 else machine.memory_rate) for size in sizes)
        most_gain = moved + PLANNED_THREADS * (machine.launch_cycles + machine.fork_cycles)
        if most_gain < WORTH_A_SEARCH * min(before, added) or most_gain < SLACK * (before + added):
            return "storing it takes next to no time beside the arithmetic"
        if not axes and min(before, added) > most_gain:
            return "its reader's kernel has no axis left to share it along"
    return why_slower(together, host, alone, machine, PLANNING_SLACK)
