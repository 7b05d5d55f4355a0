"""The root's tile loops and tasks: a first choice, and the changes to it that are worth an estimate."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import lcm, prod

from irkit.analysis.cost import TASK
from irkit.analysis.cost.arithmetic import Cut
from irkit.analysis.cost.levels import level_of
from irkit.analysis.memory import CACHE_LINE
from irkit.core.index import ceil_div
from irkit.dialects.schedule import Loop
from irkit.passes.schedule.blocks import MOST_CHAINS
from irkit.passes.schedule.drafts import Draft
from irkit.passes.schedule.slabs import REUSED_DEPTH

MINOR = 0.04
"""A nest does not get to make the tiles coarser if it would gain less than this share of the kernel's time."""


def _wishes(draft: Draft) -> dict[str, dict[str, Cut]]:
    """For each axis of the root, the nests that move with it, the heaviest first, and the step that each would like."""
    root = draft.kernel.root
    finest = level_of(draft.kernel, None, root.name, map(Loop, root.spatial)).tiles
    wishes: dict[str, dict[str, Cut]] = {axis: {} for axis in root.spatial}
    for name, choice in sorted(draft.nests.items(), key=lambda item: -item[1].own):
        if choice.nest.hottest.stage.contracts or (name == root.name and not choice.nest.reductions):
            most = draft.machine.registers
        else:  # fewer vectors than its block has will do
            most = MOST_CHAINS if choice.nest.reductions else 1
        for own in choice.nest.stage.spatial:
            origin, cut = finest[name][own].origin, choice.block.get(own, Cut())
            for axis in (axis for axis in root.spatial if f"{root.name}.{axis}" in origin.variables):
                step = min(cut.step, most * cut.width) if cut.width > 1 else cut.step
                step = ceil_div(step, abs(origin.stride(f"{root.name}.{axis}") or 1))
                wishes[axis][name] = max(Cut(step, cut.width), wishes[axis].get(name, Cut()))
    return wishes


def _even_step(extent: int, unit: int, wanted: float) -> int:
    """A step of whole units, near the one wanted, that cuts an axis into a power of two of equal parts."""
    parts = 1 << max(0, round(extent / wanted * 1.5).bit_length() - 1)
    return ceil_div(ceil_div(extent, unit), parts) * unit


class Tiling:
    """What the nests of a draft ask of the root's tiles."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.wishes, self.extents = draft, _wishes(draft), draft.kernel.root.spatial
        self.root = draft.nests[draft.kernel.root.name]
        self.work = sum(choice.own for choice in draft.nests.values())
        self.heaviest = max(draft.nests, key=lambda name: draft.nests[name].own)
        own = {axis: cuts[self.heaviest] for axis, cuts in reversed(self.wishes.items()) if self.heaviest in cuts}
        self.columns = [axis for axis, cut in own.items() if cut.width > 1][:1]
        """The axis along which the heaviest nest has its lanes, if there is one."""
        self.rows = sorted((axis for axis, cut in own.items() if cut.width == 1), key=lambda axis: -own[axis].step)
        """The others that it moves with, the most unrolled first."""
        self.turns_squares = not self.root.nest.reductions and len(self.root.block) > 1
        self.units = {axis: self._unit(axis) for axis in self.extents}

    def _unit(self, axis: str) -> int:
        """The least step that suits the nests that matter."""
        step = width = self.root.block.get(axis, Cut()).width
        for name, (wish, *_) in self.wishes[axis].items():
            lost = self.draft.nests[name].own * (ceil_div(step, wish) * wish / step - 1)
            if name == self.heaviest or lost > MINOR * self.work:
                step = lcm(step, wish) if lcm(step, wish) <= 4 * max(step, wish) else step * ceil_div(wish, step)
        return min(step, ceil_div(self.extents[axis], width) * width)

    def _steps_for_slabs(self) -> dict[str, int]:
        """A slab's vectors and the tile of totals share the second-level cache. Streamed totals stay in the first."""
        draft, machine, steps = self.draft, self.draft.machine, {}
        name = max(draft.slabs, key=lambda name: draft.nests[name].own)
        stage = draft.kernel.by_name[name]
        depth = prod((stage.reduced | {loop.axis: loop.step for loop in draft.slabs[name]}).values())
        reused = stage.contracts and depth > REUSED_DEPTH / 4
        room = 0.4 * machine.l2 / depth if reused else machine.l1 / 2 / prod(self.units[x] for x in self.rows[:1])
        for axis in self.columns:
            wanted = room / stage.element_bytes
            if stage.contracts and not reused:  # threads that took rows would each read all of it
                wanted = min(wanted, self.extents[axis] / machine.threads)
            steps[axis] = _even_step(self.extents[axis], self.units[axis], wanted)
        for axis in self.rows if reused else ():
            wanted = machine.l2 / 4 / stage.element_bytes / prod(steps.values())
            steps[axis] = _even_step(self.extents[axis], self.units[axis], max(1, wanted))
        while prod(ceil_div(self.extents[x], step) for x, step in (self.units | steps).items()) < machine.threads:
            axis = max(
                (x for x in steps if steps[x] > self.units[x]), key=lambda x: steps[x] / self.units[x], default=""
            )
            if not axis:
                break
            steps[axis] = ceil_div(steps[axis] // self.units[axis], 2) * self.units[axis]
        return steps

    def first(self) -> Draft:
        """The loops over the axes that most work moves with are outermost, so that little is computed twice."""
        draft = self.draft

        def stationary(axis: str) -> tuple[float, bool]:
            return sum(x.own for name, x in draft.nests.items() if name not in self.wishes[axis]), axis in self.columns

        steps = self.units | (self._steps_for_slabs() if draft.slabs else {})
        tiles = tuple(Loop(axis, steps[axis]) for axis in sorted(steps, key=stationary))
        is_plain = not (self.root.nest.hottest.stage.contracts or draft.slabs or self.turns_squares)
        streamed = tiles[-1].axis if is_plain and tiles and len(self.wishes[tiles[-1].axis]) == 1 else ""
        tasks = draft.machine.threads if self.work > draft.machine.fork_cycles else 1
        return draft._replace(tiles=tiles, tasks=tasks, streamed=streamed)

    def reordered(self, draft: Draft) -> Iterator[Draft]:
        """With the columns last, first, or just outside the rows."""
        if self.columns and self.rows and (len(draft.nests) > 1 or self.root.nest.reductions):
            column = next(loop for loop in draft.tiles if loop.axis in self.columns)
            others = [loop for loop in draft.tiles if loop is not column]
            for n in dict.fromkeys([len(others), 0, [loop.axis for loop in others].index(self.rows[0])]):
                yield draft._replace(tiles=(*others[:n], column, *others[n:]))

    def resized(self, draft: Draft) -> Iterator[Draft]:
        """With longer tiles along the rows or the columns."""
        for axis, step, *_ in draft.tiles:
            matters = len(draft.nests) > 1 or (len(self.root.block) > 1 and axis != draft.tiles[-1].axis)
            if matters and axis in (*self.rows[:1], *self.columns):
                line = CACHE_LINE // self.root.nest.store.element  # a square may use only a part of each
                wanted = line if self.turns_squares and step < line else step * 4
                yield _with_steps(draft, {axis: _even_step(self.extents[axis], self.units[axis], wanted)})

    def with_other_tasks(self, draft: Draft) -> Iterator[Draft]:
        """One, if the work is small. Otherwise more, since they even out."""
        threads = draft.machine.threads
        if threads > 1 and self.work < 4 * draft.machine.fork_cycles:
            yield draft._replace(tasks=1 if draft.tasks > 1 else threads)
        elif threads > 1 and draft.tasks == threads:
            is_long = len(draft.nests) == 1 and self.work > 64 * threads * TASK
            yield draft._replace(tasks=threads * (8 if is_long else 4))


def _with_steps(draft: Draft, steps: Mapping[str, int]) -> Draft:
    return draft._replace(tiles=tuple(Loop(loop.axis, steps.get(loop.axis, loop.step)) for loop in draft.tiles))
