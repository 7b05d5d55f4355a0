"""Schedules a kernel for a CPU. Each step takes a draft and gives new ones, of which the cost model keeps the cheapest.

1. `choose_nests`: each stage goes to registers or to scratch memory, and each nest gets its block and layouts.
2. `_with_slabs`: long reductions may be cut into slabs.
3. `_with_tiles`: the root is cut into the smallest tiles that suit all the blocks.
4. `_reordered`, `_resized` and `_with_other_tasks` try to do better, while the estimate says that there is room to.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from math import hypot, lcm, prod

from irkit.analysis.cost import TASK, Estimate
from irkit.analysis.cost.arithmetic import Cut
from irkit.analysis.cost.levels import level_of
from irkit.analysis.cost.nests import Term
from irkit.analysis.outline import Outline
from irkit.core.index import ceil_div
from irkit.core.machine import Machine
from irkit.dialects.schedule import Loop
from irkit.passes.schedule.drafts import Draft, plans
from irkit.passes.schedule.loops import LONGEST_CHAIN
from irkit.passes.schedule.registers import Choice, choose_nests

REUSED_DEPTH, STREAMED_DEPTH = 512, 16
"""Of a slab: where rows share it, so that it should stay in cache; and where it is read once, as so many streams."""
MINOR = 0.04
"""A nest does not get to make the tiles coarser if it would gain less than this share of the kernel's time."""
PLANNING_SLACK = 0.4
"""That of a search whose schedule is only compared with others."""


def _slab_loops(choice: Choice, term: Term) -> tuple[Loop, ...]:
    """The outer loops of a reduction that would leave one slab inside."""
    stage, block = term.stage, choice.block
    lanes = {name for name, cut in block.items() if cut.width > 1}
    if (
        stage.ordered
        or len(term.lineage) > 1
        or stage.results[0].wide is not stage.results[0]
        or not lanes & choice.nest.stage.spatial.keys()
    ):
        return ()
    rows = prod(
        ceil_div(extent, block[axis].step if axis in block else 1)
        for axis, extent in choice.nest.stage.axes
        if axis not in lanes
    )
    inside, loops = prod(stage.reduced.values()), list[Loop]()
    depth = REUSED_DEPTH if stage.contracts and rows > 2 else max(STREAMED_DEPTH, ceil_div(inside, LONGEST_CHAIN))
    for axis, extent in stage.over:
        if inside <= depth * (1.5 if loops or depth == REUSED_DEPTH else 4):
            break
        inside //= extent
        loops.append(Loop(axis, ceil_div(extent, ceil_div(extent * inside, depth))))
        inside *= loops[-1].step
    return tuple(loops)


def _with_slabs(draft: Draft, instead: tuple[str, int]) -> Draft | None:
    long = frozenset(
        x.stage.name for choice in draft.nests.values() for x in choice.nest.reductions if _slab_loops(choice, x)
    )
    if not long:
        return None
    nests = choose_nests(draft.kernel, long, draft.machine._replace(threads=1), instead)
    slabs = {}
    for name in sorted(long):
        choice, reduced = nests[name], nests[name].nest.reductions[0]
        loops = _slab_loops(choice, reduced)
        if loops and not any(f"{name}.{loop.axis}" in choice.block for loop in loops):
            slabs[name] = loops
    return draft._replace(nests=nests, slabs=slabs) if slabs else None


def _wishes(draft: Draft) -> dict[str, dict[str, tuple[int, bool]]]:
    """For each axis of the root and each nest that moves with it: the step that a block needs, and if it has lanes."""
    root = draft.kernel.root
    finest = level_of(draft.kernel, None, root.name, map(Loop, root.spatial)).tiles
    wishes: dict[str, dict[str, tuple[int, bool]]] = {axis: {} for axis in root.spatial}
    for name, choice in sorted(draft.nests.items(), key=lambda item: -item[1].own):
        is_block = choice.nest.reductions or len(choice.block) > 1 or name == root.name  # else one vector will do
        for own in choice.nest.stage.spatial:
            origin, cut = finest[name][own].origin, choice.block.get(own, Cut())
            for axis in (axis for axis in root.spatial if f"{root.name}.{axis}" in origin.variables):
                stride = origin.stride(f"{root.name}.{axis}") or 1
                wish = ceil_div(cut.step if is_block else cut.width, abs(stride)), cut.width > 1
                wishes[axis][name] = max(wish, wishes[axis].get(name, wish))
    return wishes


def _units(draft: Draft) -> dict[str, int]:
    """The least step along each axis of the root that suits the nests that matter."""
    root, total, steps = draft.nests[draft.kernel.root.name], sum(x.own for x in draft.nests.values()), {}
    heaviest = max(draft.nests, key=lambda name: draft.nests[name].own)
    for axis, wishes in _wishes(draft).items():
        step = unit = root.block[axis].width if axis in root.block else 1
        for name, (wish, _) in wishes.items():
            if draft.nests[name].own * (ceil_div(step, wish) * wish / step - 1) > MINOR * total or name == heaviest:
                step = lcm(step, wish) if lcm(step, wish) <= 4 * max(step, wish) else step * ceil_div(wish, step)
        steps[axis] = min(step, ceil_div(draft.kernel.root.spatial[axis], unit) * unit)
    return steps


def _columns_and_rows(draft: Draft) -> tuple[list[str], list[str]]:
    """The axes of the root along which the heaviest nest has its lanes, and the others, the most unrolled first."""
    heaviest = max(draft.nests, key=lambda name: draft.nests[name].own)
    wishes = {axis: own[heaviest] for axis, own in reversed(_wishes(draft).items()) if heaviest in own}
    rows = sorted((axis for axis, (_, lanes) in wishes.items() if not lanes), key=lambda axis: -wishes[axis][0])
    return [axis for axis, (_, lanes) in wishes.items() if lanes], rows


def _with_steps(draft: Draft, steps: Mapping[str, int]) -> Draft:
    return draft._replace(tiles=tuple(Loop(loop.axis, steps.get(loop.axis, loop.step)) for loop in draft.tiles))


def _even_step(extent: int, unit: int, wanted: float) -> int:
    """A step of whole units, near the one wanted, that cuts an axis into a power of two of equal parts."""
    parts = 1 << max(0, round(extent / wanted * 1.5).bit_length() - 1)
    return ceil_div(ceil_div(extent, unit), parts) * unit


def _with_tiles(draft: Draft) -> Draft:
    """The loops over the axes that most work moves with are outermost, so that little is computed twice."""
    kernel, machine, wishes, steps = draft.kernel, draft.machine, _wishes(draft), _units(draft)
    columns, rows = _columns_and_rows(draft)

    def stationary(axis: str) -> tuple[float, bool]:
        return sum(x.own for name, x in draft.nests.items() if name not in wishes[axis]), axis in columns

    if draft.slabs:  # a slab's vectors and the tile of totals share the cache
        name, loops = max(draft.slabs.items(), key=lambda item: draft.nests[item[0]].own)
        stage = kernel.by_name[name]
        depth = prod((stage.reduced | {loop.axis: loop.step for loop in loops}).values())
        reused = depth > 4 * STREAMED_DEPTH and stage.contracts
        width = (
            0.4 * machine.l2 / depth if reused else machine.l1 / 2 / prod(steps[x] for x in rows[:1])
        ) / stage.element_bytes
        for axis in columns[:1]:
            width = steps[axis] = _even_step(
                kernel.root.spatial[axis], steps[axis], min(width, kernel.root.spatial[axis] / min(2, machine.threads))
            )
        height = machine.l2 / 4 / width / stage.element_bytes
        for axis in rows if reused else ():
            steps[axis] = _even_step(kernel.root.spatial[axis], steps[axis], max(1, height))
            height /= steps[axis]
    work = sum(x.own for x in draft.nests.values())
    tasks = machine.threads if work > machine.fork_cycles else 1
    root, order = draft.nests[kernel.root.name].nest, sorted(steps, key=stationary)
    streamed = (
        order[-1]
        if order and len(wishes[order[-1]]) == 1 and not root.hottest.stage.contracts and not draft.slabs
        else ""
    )
    return draft._replace(tiles=tuple(Loop(axis, steps[axis]) for axis in order), tasks=tasks, streamed=streamed)


def _reordered(draft: Draft) -> Iterator[Draft]:
    """With the columns first, last, or just outside the rows."""
    columns, rows = _columns_and_rows(draft)
    if columns and rows and (len(draft.nests) > 1 or draft.nests[draft.kernel.root.name].nest.reductions):
        [column], others = (
            [x for x in draft.tiles if x.axis == columns[0]],
            [x for x in draft.tiles if x.axis != columns[0]],
        )
        for n in dict.fromkeys([len(others), 0, [loop.axis for loop in others].index(rows[0])]):
            yield draft._replace(tiles=(*others[:n], column, *others[n:]))


def _resized(draft: Draft) -> Iterator[Draft]:
    """With longer tiles along the columns or the rows."""
    if len(draft.nests) == 1 and len(draft.nests[draft.kernel.root.name].block) < 2:
        return
    steps, units, extents = {loop.axis: loop.step for loop in draft.tiles}, _units(draft), draft.kernel.root.spatial
    columns, rows = _columns_and_rows(draft)
    for axis in (*rows[:1], *columns[:1]):
        if len(draft.nests) > 1 or axis != draft.tiles[-1].axis:
            yield _with_steps(draft, {axis: _even_step(extents[axis], units[axis], steps[axis] * 4)})


def _with_other_tasks(draft: Draft) -> Iterator[Draft]:
    """One, if the work is small. Otherwise more, since they even out."""
    threads, work = draft.machine.threads, sum(x.own for x in draft.nests.values())
    if threads > 1 and work < 4 * draft.machine.fork_cycles:
        yield draft._replace(tasks=1 if draft.tasks > 1 else threads)
    elif threads > 1 and draft.tasks == threads:
        yield draft._replace(tasks=threads * (8 if len(draft.nests) == 1 and work > 64 * threads * TASK else 4))


def _least(draft: Draft) -> float:
    """What no tiling could beat: each nest's arithmetic and each argument's bytes, once."""
    machine, nests = draft.machine, draft.nests.values()
    sizes = {
        x.source: min(x.size, nest.nest.hottest.points) * x.element
        for nest in nests
        for x in nest.nest.accesses
        if x.is_argument
    }
    moved = sum(
        size * min(1, size / machine.l2)
        for size in (*sizes.values(), draft.kernel.root.size * draft.kernel.root.element_bytes)
    )
    work = hypot(sum(x.own for x in nests), moved / machine.memory_rate)
    return machine.launch_cycles + min(work, machine.fork_cycles + TASK + work / machine.threads)


def _descend(draft: Draft, slack: float) -> list[Estimate]:
    """Every schedule that it looks at on its way. It stops within `slack` of the least."""
    tried: dict[object, Estimate] = {}

    def cycles(draft: Draft) -> float:
        if (key := (draft.tiles, draft.tasks)) not in tried:
            tried[key] = Estimate(draft.kernel, plans(draft), draft.machine)
        return tried[key].cycles

    draft, enough = _with_tiles(draft), _least(draft) * (1 + slack)
    steps: Iterable[Callable[[Draft], Iterator[Draft]]] = (_reordered, _resized, _with_other_tasks)
    for step in steps:
        while (before := cycles(draft)) > enough:
            draft = min((draft, *step(draft)), key=cycles)
            if cycles(draft) > before * (1 - slack / 2) - 1:
                break
    return list(tried.values())


def _drafts(kernel: Outline, machine: Machine, instead: tuple[str, int]) -> Draft:
    return Draft(kernel, machine, choose_nests(kernel, frozenset(), machine._replace(threads=1), instead))


def candidates(kernel: Outline, machine: Machine, planned: Machine, slack: float) -> list[Estimate]:
    """Slabs change the order of sums, so they are decided for the `planned` machine, whatever this one's threads."""
    plain = _drafts(kernel, planned, ("", 0))
    draft, cut = plain, _with_slabs(plain, ("", 0))
    if cut:
        without = min(x.cycles for x in _descend(plain, PLANNING_SLACK))
        if (
            without > _least(plain) * (1 + PLANNING_SLACK / 2)
            and min(x.cycles for x in _descend(cut, PLANNING_SLACK)) < without
        ):
            draft = cut
    return _descend(draft._replace(machine=machine), slack)


def alternatives(kernel: Outline, machine: Machine, runners_up: int) -> Iterator[Estimate]:
    """With and without slabs, and with each nest's runners-up."""
    names = _drafts(kernel, machine, ("", 0)).nests
    for instead in [("", 0), *((name, rank) for name in names for rank in range(1, runners_up + 1))]:
        plain = _drafts(kernel, machine, instead)
        for draft in filter(None, (plain, _with_slabs(plain, instead))):
            found = _descend(draft, 0)
            yield from [min(found, key=lambda x: x.cycles)] if instead[1] else found
