"""The cost model: an estimate of a scheduled kernel's time, from counts and the rates in the machine's description.

Fusion, both schedulers, the tuner and `--remarks` all ask it. `docs/cost-model.md` is its manual.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import hypot, prod
from typing import NamedTuple

from irkit.analysis.cost.arithmetic import Block, Cut, cycles, unrolling
from irkit.analysis.cost.devices import Group
from irkit.analysis.cost.levels import Level, Visits, level_of
from irkit.analysis.cost.nests import Nest, nest_of, variable
from irkit.analysis.cost.traffic import Key, Ring, footprints, misses
from irkit.analysis.memory import CACHE_LINE
from irkit.analysis.outline import Outline
from irkit.core.index import ceil_div
from irkit.core.machine import Machine
from irkit.dialects.schedule import Plan

USABLE = 0.7
"""The share of a cache that data can fill before its lines begin to push each other out."""
RESTART = 96
"""What beginning a new run beyond the second-level cache costs, in bytes: the time that prefetching needs to start."""
LAST_CACHE, MAIN_MEMORY = 8, 3
"""The last cache keeps so many times what the second-level one does, and main memory is so many times slower."""
TASK = 100
"""Cycles for a thread to take one task."""
UNEVEN = 0.1
"""Cores are not equally quick, so at the end they wait for one another for about this share of a task."""


def _block(nest: Nest, plans: Mapping[str, Plan]) -> Block:
    block: dict[str, Cut] = {}
    for stage in nest.stages.values():
        plan, cuts = plans[stage.name], dict[str, Cut]()
        for n, loop in enumerate(plan.loops):
            cut = cuts.get(loop.axis) or Cut(stage.spatial.get(loop.axis) or stage.reduced[loop.axis])
            if loop.rolled:
                in_slabs = n < plan.tile_loops(stage.spatial) and loop.axis in stage.reduced
                cut = Cut(loop.step, peel=loop.peel, slab=loop.step if in_slabs else cut.slab)
            elif loop.kind == "vector":
                cut = cut._replace(width=plan.width)
            elif loop.kind == "item":
                cut = cut._replace(items=cut.items * plan.turns(loop))
            cuts[loop.axis] = cut
        block |= {variable(stage, axis): cut for axis, cut in cuts.items() if cut.step > 1 or cut.slab}
    return block


class Placed(NamedTuple):
    """A nest in its schedule."""

    nest: Nest
    block: Block
    visits: Visits
    rings: list[Ring]


class Estimate:
    def __init__(self, kernel: Outline, plans: Sequence[Plan], machine: Machine) -> None:
        self.kernel, self.machine, self.schedule = kernel, machine, tuple(plans)
        self.plans = {plan.stage: plan for plan in plans}
        self.in_registers = {plan.stage for plan in plans[1:] if not plan.site}
        self.homes = {x.stage: (x.site.stage, self.plans[x.site.stage].depth(x.site)) for x in plans if x.site}
        self.nests = [self._place(x.name) for x in reversed(kernel.stages) if x.name not in self.in_registers]
        threads = plans[0].loops[: plans[0].threads]
        self.tasks = prod(ceil_div(kernel.root.spatial[loop.axis], loop.step) for loop in threads)
        self._largest_task = prod(min(1, loop.step / kernel.root.spatial[loop.axis]) for loop in threads)

    # Where each nest runs.

    def _around(self, name: str) -> Key | None:
        """The loops that a stage is computed directly inside."""
        if name not in self.in_registers:
            return self.homes.get(name)
        reader, _ = self.kernel.readers[name][0]
        return reader.name, sum(loop.rolled for loop in self.plans[reader.name].loops)

    def _level(self, key: Key | None) -> Level | None:
        return key and level_of(
            self.kernel, self._level(self._around(key[0])), key[0], self.plans[key[0]].loops[: key[1]]
        )

    def _path(self, key: Key | None) -> Iterator[Key]:
        """From a whole task down to these loops."""
        if key:
            host, depth = key
            outer = self._around(host)
            yield from self._path(outer)
            yield from ((host, n) for n in range(1 if outer else self.plans[host].threads, depth + 1))

    def _place(self, name: str) -> Placed:
        nest, plan, home = nest_of(self.kernel, name, self.in_registers), self.plans[name], self.homes.get(name)
        rings, visits = [], level_of(self.kernel, None, name, ()).visits(name)
        for key in self._path(home):
            level = self._level(key)
            assert level
            visits = level.visits(name)
            rings.append(Ring(key, visits.times, footprints(nest, visits.means)))
        whole = {**nest.extents, **visits.means}
        extents, turns = dict(whole), dict[str, float]()
        for depth in range(max(plan.tile_loops(nest.stage.spatial), plan.threads) + 1):
            if depth:
                own = variable(nest.stage, plan.loops[depth - 1].axis)
                turns[own] = max(1, -(-whole[own] // plan.loops[depth - 1].step))
                extents[own] = whole[own] / turns[own]
            if depth >= (1 if home else plan.threads):
                times = visits.times * prod(turns.values())
                same = rings and rings[-1].times == times
                rings.append(Ring((name, depth), times, rings[-1].footprints if same else footprints(nest, extents)))
        return Placed(nest, _block(nest, self.plans), visits, rings)

    # Counts.

    @cached_property
    def runs(self) -> dict[str, int]:
        """How often each stage's formula is evaluated, on a scalar or a vector. On a GPU, by any one work-item of each
        group."""
        total = Counter[str]()
        for nest, block, visits, _ in self.nests:
            for term in nest.terms:
                turns, vectors = unrolling(term, visits.sizes, block, max((x.width for x in block.values()), default=1))
                for formula in term.formulas:
                    each = prod(n for name, n in vectors.items() if name in formula.variables)
                    total[formula.stage] += round(visits.times * turns * each)
        return dict(total)

    @property
    def operations(self) -> int:
        return sum(self.kernel.by_name[name].ops * runs for name, runs in self.runs.items())

    @property
    def scratch_bytes(self) -> int:
        """For each thread or group."""
        return sum(self.tile_bytes(x) for x in self.nests if x.nest.stage.name in self.homes)

    @staticmethod
    def tile_bytes(placed: Placed) -> int:
        return prod(sizes[0][0] for sizes in placed.visits.sizes.values()) * placed.nest.stage.element_bytes

    @cached_property
    def l2_bytes(self) -> list[float]:
        """That each nest brings into the first-level cache."""
        found = misses([x.rings for x in self.nests], self.homes, self.machine.l1 * USABLE, CACHE_LINE // 2)
        return [sum(times * size for times, size in own.values()) for own in found]

    @cached_property
    def memory_bytes(self) -> list[float]:
        """That each nest brings into the second-level cache. A small tensor is likely to be there already, and
        the part of a huge one that the last cache cannot keep counts several times."""
        totals, l2 = [], self.machine.l2
        tiles = {x.nest.stage.name: self.tile_bytes(x) for x in self.nests if x.nest.stage.name in self.homes}
        for placed, own in zip(self.nests, misses([x.rings for x in self.nests], self.homes, l2 * USABLE, RESTART)):
            sizes = {
                access.source: access.size * access.element for access in (placed.nest.store, *placed.nest.accesses)
            }
            task = sum(size for size, _ in placed.rings[0].footprints.values())
            total = 0.0
            for source, (times, size) in own.items():
                if (in_memory := 1 - l2 * LAST_CACHE / max(1, tiles.get(source, sizes[source]))) > 0:
                    total += times * size * (1 + in_memory * (MAIN_MEMORY - 1))
                elif task <= l2 * USABLE:
                    total += times * size * min(1, sizes[source] / l2)
                else:
                    total += times * size - min(times * size, sizes[source]) * max(0, 1 - sizes[source] / l2)
            totals.append(total)
        return totals

    # Time.

    @cached_property
    def group(self) -> Group:
        """On a GPU."""
        return Group(self)

    @cached_property
    def work(self) -> list[float]:
        """The cycles of each nest, on all cores together. Arithmetic and waiting for memory overlap in part."""
        if self.machine.is_gpu:
            return [demand.instructions * self.tasks for demand in self.group.demands]
        machine, totals = self.machine, []
        layouts = {
            plan.stage: list(self.kernel.by_name[plan.stage].spatial).index(plan.layout[-1].axis)
            for plan in self.schedule
            if plan.layout
        }
        for (nest, block, visits, _), near, far in zip(self.nests, self.l2_bytes, self.memory_bytes):
            arithmetic = visits.times * cycles(nest, visits.sizes, block, layouts, machine)
            totals.append(hypot(arithmetic, max(near / machine.l2_rate, far / machine.memory_rate)))
        return totals

    @cached_property
    def cycles(self) -> float:
        if self.machine.is_gpu:
            return self.group.load().cycles(self.machine)
        machine, work = self.machine, sum(self.work)
        if self.tasks == 1:
            return machine.launch_cycles + work
        task = work * self._largest_task + TASK
        rounds = ceil_div(self.tasks, machine.threads)
        return (
            machine.launch_cycles
            + machine.fork_cycles
            + min(task * rounds, work / machine.threads + task)
            + task * UNEVEN
        )
