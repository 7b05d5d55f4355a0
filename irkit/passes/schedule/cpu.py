"""Schedules a kernel for a CPU. Each step takes a draft and gives new ones, of which the cost model keeps the cheapest.

1. `choose_nests`: each stage goes to registers or to scratch memory, and each nest gets its block and layouts.
2. `with_slabs`: long reductions may be cut into slabs.
3. `Tiling.first`: the root is cut into the smallest tiles that suit all the blocks.
4. `Tiling`'s other methods try to do better, while the estimate says that there is room to.
5. `plans`: each stage in memory gets its site.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from math import hypot

from irkit.analysis.cost import TASK, Estimate
from irkit.analysis.outline import Outline
from irkit.core.machine import Machine
from irkit.passes.schedule.drafts import Draft, plans
from irkit.passes.schedule.registers import Instead, choose_nests
from irkit.passes.schedule.slabs import with_slabs
from irkit.passes.schedule.tiles import Tiling

PLANNING_SLACK = 0.3
"""That of a search whose schedule is only compared with others."""
RUNNERS_UP = 6
"""For each nest."""
SECOND_LOOK = 1e6
"""The cycles that a call must stand to gain, for the runners-up to repay their search within some hundred calls."""


def _least(draft: Draft) -> float:
    """What no tiling could beat: each nest's arithmetic, and the bytes of each argument and result once."""
    machine, root = draft.machine, draft.kernel.root
    sizes = {root.name: root.size * root.element_bytes}
    for nest in (choice.nest for choice in draft.nests.values()):
        sizes |= {x.source: min(x.size, nest.hottest.points) * x.element for x in nest.accesses if x.is_argument}
    moved = sum(size * min(1, size / machine.l2) for size in sizes.values())
    work = hypot(sum(choice.own for choice in draft.nests.values()), moved / machine.memory_rate)
    return machine.launch_cycles + min(work, machine.fork_cycles + TASK + work / machine.threads)


def _descend(draft: Draft, slack: float) -> list[Estimate]:
    """Every schedule that it looks at on its way, the cheapest first. It stops within `slack` of the least."""
    tried: dict[object, Estimate] = {}

    def cycles(draft: Draft) -> float:
        if (key := (draft.tiles, draft.tasks)) not in tried:
            tried[key] = Estimate(draft.kernel, plans(draft), draft.machine)
        return tried[key].cycles

    tiling, enough = Tiling(draft), _least(draft) * (1 + slack)
    draft = tiling.first()
    for step in (tiling.reordered, tiling.resized, tiling.with_other_tasks):
        while (before := cycles(draft)) > enough:
            draft = min((draft, *step(draft)), key=cycles)
            if cycles(draft) >= before * (1 - slack / 2):
                break
    return sorted(tried.values(), key=lambda estimate: estimate.cycles)


def _planned(kernel: Outline, machine: Machine, instead: Instead = None) -> tuple[Draft, Estimate]:
    draft = Draft(kernel, machine, choose_nests(kernel, frozenset(), machine, instead))
    found = [(draft, whole := _descend(draft, PLANNING_SLACK)[0])]
    may_gain = whole.cycles > _least(draft) * (1 + PLANNING_SLACK / 2) or whole.scratch_bytes > machine.l2
    if may_gain and (cut := with_slabs(draft, instead)):
        found.append((cut, _descend(cut, PLANNING_SLACK)[0]))
    return min(found, key=lambda pair: pair[1].cycles)


@lru_cache(1 << 8)
def plan(kernel: Outline, machine: Machine) -> tuple[Draft, Estimate]:
    """Chooses the nests and the slabs, which decide the order of sums. The estimate is from a quick search.

    Blocks are chosen for their arithmetic. If a contraction then mostly waits, its runners-up get their turn."""
    found = [_planned(kernel, machine)]
    draft, estimate = found[0]
    slowest = estimate.nests[estimate.work.index(max(estimate.work))].nest
    if slowest.hottest.stage.contracts and estimate.cycles - 2 * _least(draft) > SECOND_LOOK:
        found += [_planned(kernel, machine, (slowest.stage.name, n)) for n in range(1, RUNNERS_UP + 1)]
    return min(found, key=lambda pair: pair[1].cycles)


def cheapest(kernel: Outline, machine: Machine, planned: Machine, slack: float) -> Estimate:
    draft, estimate = plan(kernel, planned)
    if machine != planned:
        return _descend(draft._replace(machine=machine), slack)[0]
    return estimate if slack == PLANNING_SLACK else min(_descend(draft, slack)[0], estimate, key=lambda x: x.cycles)


def alternatives(kernel: Outline, machine: Machine) -> Iterator[Estimate]:
    """With and without slabs, and with each nest's runners-up."""
    names = choose_nests(kernel, frozenset(), machine)
    others: list[Instead] = [(name, rank) for name in names for rank in range(1, RUNNERS_UP + 1)]
    for instead in (None, *others):
        plain = Draft(kernel, machine, choose_nests(kernel, frozenset(), machine, instead))
        for draft in filter(None, (plain, with_slabs(plain, instead))):
            yield from _descend(draft, 0)[: 1 if instead else None]
