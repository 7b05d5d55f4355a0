"""The time of a kernel on a GPU: what one group asks of its compute unit, and how many groups that holds at once.

Groups that are resident together hide each other's waits. So a kernel takes as long as its busiest resource needs, or
as long as its rounds of groups wait, whichever is more.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from irkit.analysis.cost.arithmetic import GUARD_OPS, Block, unrolling
from irkit.analysis.cost.nests import Access, Term, variable
from irkit.core.index import Index, ceil_div, flatten
from irkit.core.machine import Machine
from irkit.dialects.schedule import Loop
from irkit.dialects.uop import MATRIX_SIDE, WAVE

if TYPE_CHECKING:
    from irkit.analysis.cost import Estimate, Placed

LINE, BANKS = 128, 32
"""In one cycle, a wave reaches so many bytes in a row of global memory, or a word in each bank of local memory."""
REGISTER_FILE, MOST_GROUPS = 1 << 16, 32
"""Of a compute unit."""
SPARE_REGISTERS = 24
"""For addresses and counters."""
IN_FLIGHT, UNROLLED = 32, 4
"""A work-item waits once for so many words, from up to so many turns of a loop."""
MATRIX_OPS = 8
"""What one `uop.wave_product` costs, in plain instructions."""

# In cycles. These are estimates: none is fitted to a measurement.
STEP = 2.0
"""From one instruction of a work-item to its next."""
GLOBAL_WAIT, LOCAL_WAIT, BARRIER = 400.0, 30.0, 30.0
GROUP = 30.0
"""For starting one."""
EARLY = 0.7
"""The share of the wait for a contraction's operand that `pipeline-loads` hides."""
OVERLAP = 3.0
"""The norm that joins the times of the resources. The higher it is, the more they overlap."""


class Demand(NamedTuple):
    """Of one group."""

    instructions: float = 0
    """Of all its waves."""
    passes: float = 0
    """Through the first-level cache and local memory, which share their ports."""
    steps: float = 0
    global_waits: float = 0
    local_waits: float = 0
    barriers: float = 0
    """These four follow one another in each work-item."""

    def __add__(self, other: Demand) -> Demand:  # type: ignore[override]
        return Demand(*map(float.__add__, map(float, self), map(float, other)))


Lanes = tuple[tuple[str, int, int], ...]
"""The variable, the step and the turns of each item loop, those of neighbouring work-items first."""


@lru_cache(1 << 12)
def _passes(address: Index, lanes: Lanes, element: int, width: int, *, banked: bool) -> int:
    """That a wave needs for one access of so many neighbouring elements."""
    number, at = np.arange(WAVE), dict.fromkeys(address.variables, np.zeros(WAVE, int))
    for name, step, turns in lanes:
        number, turn = np.divmod(number, turns)
        at[name] = at.get(name, 0) + turn * step
    starts, size = np.broadcast_to(address.evaluate(at), WAVE) * element, width * element
    if not banked:
        return max(len(np.unique((starts - starts.min()) // LINE)), size // 4)
    words = np.unique(starts[:, None] // 4 + np.arange(ceil_div(size, 4)))
    return max(int(np.bincount(words % BANKS).max()), size // 8)


def _vector(address: Index, points: Mapping[str, float], element: int, *, aligned: bool) -> int:
    """The elements of each access. A work-item's neighbouring ones move together."""
    name = next((name for name, n in points.items() if n > 1 and address.stride(name) == 1), None)
    width = min(16 // element, 1 << int(points[name]).bit_length() - 1) if name else 1
    others = [address.const, *(weight for atom, weight in address.terms if name not in atom.variables)]
    while aligned and any(x % width for x in others):
        width //= 2
    return width


class Group:
    """The counts of a scheduled kernel."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate, self.machine, self.plans = estimate, estimate.machine, estimate.plans
        self.size = max(plan.group_size for plan in estimate.schedule)
        self.tiles = {x.nest.stage.name: x for x in estimate.nests if x.nest.stage.name in estimate.homes}
        self.registers, self.tree_bytes = SPARE_REGISTERS, 0
        self.demands = [sum(self._nest(placed), Demand()) for placed in estimate.nests]

    def _address(self, access: Access) -> Index:
        if access.source not in self.tiles:
            return access.address
        placed, layout = self.tiles[access.source], self.plans[access.source].layout
        at = dict(zip(placed.nest.stage.spatial, access.indices))
        left, digits, extents = {axis: sizes[0].size for axis, sizes in placed.visits.sizes.items()}, [], []
        for axis, step, *_ in layout or map(Loop, list(at)):
            digits.append(at[axis] // step)
            extents.append(ceil_div(left[axis], step))
            at[axis], left[axis] = at[axis] % step, step
        return flatten(digits, extents)

    def _accesses(self, access: Access, points: Mapping[str, float], lanes: Lanes, block: Block) -> tuple[float, float]:
        """The instructions and the passes of a wave in one turn."""
        own, address = {name: n for name, n in points.items() if name in access.variables}, self._address(access)
        joinable = {name: n for name, n in own.items() if block[name].width > 1 or not access.padded}
        aligned = access.source in self.tiles or not self.machine.has("unaligned")
        width = _vector(address, joinable, access.element, aligned=aligned)
        count = prod(own.values()) / width
        scattered = min(WAVE, prod(turns for name, _, turns in lanes if name in access.follows))
        passes = _passes(address, lanes, access.element, width, banked=access.source in self.tiles)
        return count * (1 + (GUARD_OPS if access.padded else 0)), count * max(passes, scattered)

    def _nest(self, placed: Placed) -> Iterator[Demand]:
        (nest, block, visits, _), plan = placed, self.plans[placed.nest.stage.name]
        lanes = tuple((variable(nest.stage, x.axis), x.step, n) for x, n in reversed(plan.items.items()))
        times, waves = visits.times / self.estimate.tasks, ceil_div(plan.group_size, WAVE)
        exposed = 1 - EARLY if plan.site and plan.site.axis else 1
        for term in nest.terms:
            turns, points = unrolling(term, visits.sizes, block, 1)
            accesses = term.accesses if term.parent else [*term.accesses, *[nest.store] * len(nest.stage.results)]
            ops = sum(x.ops * prod(n for name, n in points.items() if name in x.variables) for x in term.formulas)
            moves, passes = map(sum, zip((0, 0), *(self._accesses(x, points, lanes, block) for x in accesses)))
            totals = prod(n for name, n in points.items() if name not in term.own) * len(term.stage.results)
            if term.parent and self.plans[term.stage.name].axis_of("matrix"):
                products = prod(points.values()) / (MATRIX_SIDE**3 / WAVE)
                ops, moves = products * MATRIX_OPS, 4 * products / (totals / 8) ** 0.5
                passes = 3 * moves
            self.registers = max(self.registers, SPARE_REGISTERS + round(totals + 2 * totals**0.5))
            each, turns = ops + moves + 2, turns * times
            words = sum(prod(n for name, n in points.items() if name in x.variables) for x in term.accesses)
            waits = max(times, turns * max(words / IN_FLIGHT, 1 / UNROLLED))
            far, near = (any((x.source in self.tiles) == kind for x in term.accesses) for kind in (False, True))
            yield Demand(
                each * turns * waves, passes * turns * waves, each * turns, waits * far * exposed, waits * near
            )
            if term.parent and term.stage is nest.stage:
                yield self._tree(term, block, totals, waves, times * unrolling(term.parent, visits.sizes, block, 1)[0])
        if plan.site:
            yield Demand(barriers=times)

    def _tree(self, term: Term, block: Block, totals: float, waves: int, times: float) -> Demand:
        """For combining the totals of the work-items that share a reduction."""
        plan, sharing = self.plans[term.stage.name], prod(block[name].items for name in term.own if name in block)
        swaps = sum(map(len, plan.swaps(term.stage.reduced, WAVE).values())) if self.machine.has("shuffles") else 0
        left, ops = sharing >> swaps, times * totals * swaps
        if left == 1:
            return Demand(2 * ops * waves, ops * waves, 2 * ops, local_waits=times * swaps)
        self.tree_bytes += round(totals * (plan.group_size >> swaps) * term.stage.results[0].wide.bytes * 4 / 3)
        levels, moved = times * max(1, (left.bit_length() - 1) // 2), ops + 2 * times * totals
        return Demand(
            2 * moved * waves, moved * waves, 2 * ops + 8 * levels * totals, 0, times * swaps + levels, levels
        )

    @property
    def local_bytes(self) -> int:
        return self.estimate.scratch_bytes + self.tree_bytes

    @property
    def fits(self) -> bool:
        registers = min(self.machine.registers, REGISTER_FILE // self.size)
        return self.local_bytes <= self.machine.local_bytes and self.registers <= registers

    def load(self) -> Load:
        estimate, machine = self.estimate, self.machine
        items = ceil_div(self.size, WAVE) * WAVE
        limits = machine.resident_items // items, REGISTER_FILE // (items * self.registers)
        resident = max(1, min(*limits, machine.resident_bytes // (self.local_bytes + 1), MOST_GROUPS))
        touched = Counter[str]()
        for placed in estimate.nests:
            for access in (placed.nest.store, *placed.nest.accesses):
                if access.source not in self.tiles:
                    size, _ = placed.rings[0].footprints[access.source]
                    touched[access.source] = round(min(size * placed.rings[0].times, access.size * access.element))
        near = sum(estimate.l2_bytes) / estimate.tasks
        return Load(sum(self.demands, Demand()), near, touched.total(), estimate.tasks, resident)


class Load(NamedTuple):
    """All that a kernel's time depends on."""

    group: Demand
    l2_bytes: float
    """That one group moves to or from the second-level cache."""
    touched_bytes: int
    groups: int
    resident: int

    def cycles(self, machine: Machine) -> float:
        each, groups = self.group, ceil_div(self.groups, machine.threads)
        missed = min(1, self.touched_bytes / (machine.l2 * machine.threads)) ** 2
        wait = each.steps * STEP + each.barriers * BARRIER
        wait += each.global_waits * GLOBAL_WAIT + each.local_waits * LOCAL_WAIT
        times = (
            groups * (each.instructions * WAVE / machine.issue + GROUP),
            groups * each.passes,
            groups * self.l2_bytes / machine.l2_rate,
            missed * self.touched_bytes / (machine.memory_rate * machine.threads),
            max(1, groups / self.resident) * wait,
        )
        return machine.launch_cycles + sum(time**OVERLAP for time in times) ** (1 / OVERLAP)
