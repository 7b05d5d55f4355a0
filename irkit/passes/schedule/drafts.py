"""A draft holds the CPU scheduler's decisions. This turns one into a schedule, which leaves only sites to choose."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

from irkit.analysis.cost.arithmetic import Block, Cut, cover
from irkit.analysis.cost.levels import Level, Sizes, level_of, only
from irkit.analysis.cost.nests import Nest, variable
from irkit.analysis.outline import Outline, Stage
from irkit.core.index import ceil_div
from irkit.core.machine import Machine
from irkit.dialects.schedule import Loop, Plan, Site, in_nesting_order
from irkit.passes.schedule.blocks import evenly, registers_per_vector, width_for
from irkit.passes.schedule.loops import blocked, contiguous_along, inner_loops
from irkit.passes.schedule.registers import Choice

OVERRUN = 0.05
"""The share of its work that a block may waste past the end of an axis, to save the code of a peeled step."""


class Draft(NamedTuple):
    kernel: Outline
    machine: Machine
    nests: Mapping[str, Choice]
    """For each stage in memory, the root first."""
    slabs: Mapping[str, tuple[Loop, ...]] = {}
    """For reductions that are cut into slabs, the loops that step from one to the next."""
    tiles: tuple[Loop, ...] = ()
    """A loop for each axis of the root."""
    tasks: int = 1
    streamed: str = ""
    """An axis that only the root moves with. Unless threads share it, it is not cut, so that rows are walked whole."""


class Place(NamedTuple):
    site: Site
    level: Level


def _shared(draft: Draft) -> list[Loop]:
    """The tile loops, with thread loops split off the outer ones until there are enough tasks."""
    loops, tasks = [], draft.tasks
    for loop in draft.tiles:
        turns = ceil_div(draft.kernel.root.spatial[loop.axis], loop.step)
        chunk = ceil_div(turns, tasks)
        if chunk < turns:
            loops.append(Loop(loop.axis, loop.step * chunk, "thread"))
        if chunk > 1 and not (loop is draft.tiles[-1] and loop.axis == draft.streamed):
            loops.append(loop)
        tasks = 1 if chunk > 1 else ceil_div(tasks, turns)
    return list(in_nesting_order(loops))


def _fitted(
    choice: Choice, sizes: Mapping[str, Sizes], within: Mapping[str, int], machine: Machine, *, is_root: bool
) -> Block:
    """The block for a tile of these sizes. Its steps must divide those that it is `within`. What it does along reduced
    variables stays, since the order of a sum must not depend on the tiles, which depend on the threads."""
    nest, block = choice.nest, {}
    for name, cut in choice.block.items():
        own = sizes.get(name) or only(nest.extents[name])
        largest, width, count = own[0][0], cut.width, cut.step // cut.width
        if name in within:
            count = next(n for n in range(count, 0, -1) if within[name] % (n * width) == 0)
        elif name in sizes and largest < nest.extents[name]:
            width = width_for(largest, width)
            count = min(count, ceil_div(largest, width)) if cut.peel else evenly(ceil_div(largest, width), count)
        step = width * count
        ragged = any(size % step and share and (size > step or size < largest) for size, share, _ in own)
        peel = cut.peel and not _needs_no_mask(choice, name, own, step)
        cut = Cut(step, width, ragged and (peel or (is_root and width > 1 and _masks_are_dear(nest, name, machine))))
        if width > 1:
            cut = cut._replace(width=width * registers_per_vector(nest, name, cut, choice.layouts, machine))
        block[name] = cut
    return block


def _masks_are_dear(nest: Nest, name: str, machine: Machine) -> bool:
    """Unless the last step is peeled, every store to a result has a mask."""
    depth = nest.hottest.points / nest.stage.size
    return name in nest.stage.spatial and machine.mask_cycles > OVERRUN * depth / machine.issue


def _needs_no_mask(choice: Choice, name: str, sizes: Sizes, step: int) -> bool:
    """A contraction that reads its vectors from scratch memory may run past their end, if that wastes little."""
    nest, width = choice.nest, choice.block[name].width
    if not (nest.hottest.stage.contracts and name in nest.stage.spatial and width > 1):
        return False
    packed = not any(x.is_argument for term in nest.reductions for x in term.accesses if name in x.variables)
    return packed and cover(sizes, step, width, False)[1] <= (1 + OVERRUN) * cover(sizes, step, width, True)[1]


def _reduction_loops(stage: Stage, block: Block, slabs: Sequence[Loop] = ()) -> list[Loop]:
    loops, left = [], stage.reduced | {loop.axis: loop.step for loop in slabs}
    cuts = {axis: block.get(variable(stage, axis), Cut()) for axis in stage.reduced}
    for axis, cut in sorted(cuts.items(), key=lambda item: item[1].width > 1):
        if cut.step < left[axis] or cut.width > 1 or not any(x.axis == axis for x in (*slabs, *inner_loops(axis, cut))):
            loops.append(Loop(axis, cut.step, peel=cut.peel))
        loops += inner_loops(axis, cut)
    return loops if slabs else blocked(stage, loops)


def _loops(nest: Nest, block: Block, outer: Sequence[Loop], slabs: Sequence[Loop]) -> tuple[Loop, ...]:
    """All the loops of a nest's own stage. That of the lanes comes last, unless a contraction's rows share them."""
    cuts = {axis: block.get(axis, Cut()) for axis in nest.stage.spatial}
    axes = sorted(cuts, key=lambda axis: cuts[axis].width > 1)
    rows = [axis for axis in axes if nest.hottest.stage.contracts and cuts[axis].step > cuts[axis].width == 1]
    rolled = {(loop.axis, loop.step): loop for loop in (*outer, *slabs)}
    for axis in sorted(axes, key=lambda axis: axis in rows):
        step, _, peel, *_ = cuts[axis]
        rolled[axis, step] = rolled.get((axis, step), Loop(axis, step))._replace(peel=peel)
    inner = [loop for axis in axes for loop in inner_loops(axis, cuts[axis])]
    return in_nesting_order([*rolled.values(), *_reduction_loops(nest.stage, block, slabs), *inner])


def _site_cycles(choice: Choice, level: Level, machine: Machine) -> float:
    """Further out a tile is computed less often, but it may leave the cache."""
    stage, (times, _, means) = choice.nest.stage, level.visits(choice.nest.stage.name)
    computed, size = times * prod(means.values()) / stage.size, prod(means.values()) * stage.element_bytes
    moved = 0 if size <= machine.l1 / 2 else times * size / machine.l2_rate * max(1, size / (machine.l2 / 2)) ** 4
    return round(choice.own * computed + moved)


def _panel(draft: Draft, name: str, blocks: Mapping[str, Block], level: Level) -> int:
    """The width of the strips in which a contraction reads this stage, if it should lie in such strips."""
    (reader, _), *others = draft.kernel.readers[name]
    stage, dimension = draft.kernel.by_name[name], draft.nests[name].layouts.get(name)
    if others or not reader.contracts or dimension is None or not stage.axes:
        return 0
    owner = next(x.nest for x in draft.nests.values() if reader.name in x.nest.stages)
    column = str(next(x for x in owner.accesses if x.source == name).indices[dimension])
    cut, axis = blocks[owner.stage.name].get(column, Cut()), stage.axes[dimension][0]
    origin, extent = level.tiles[name][axis]
    is_strip = column in owner.stage.spatial and 1 < cut.width <= cut.step < extent and not (origin % cut.step).hi
    return cut.step if is_strip and cut.step % draft.nests[name].block.get(axis, Cut()).width == 0 else 0


def plans(draft: Draft) -> tuple[Plan, ...]:
    kernel, machine = draft.kernel, draft.machine
    result = {stage.name: Plan(stage.name) for stage in kernel.stages}
    blocks: dict[str, Block] = {}
    open_to: dict[str, list[Place]] = {}
    """For each stage in memory, the places that are around all its readers so far, outermost first."""
    for name, choice in draft.nests.items():
        stage, slabs, outer = choice.nest.stage, draft.slabs.get(name, ()), list[Loop]()
        if name == kernel.root.name:
            outer, site, layout, places, level = _shared(draft), None, contiguous_along(stage, None), [], None
            sizes = level_of(kernel, None, name, ()).visits(name).sizes
            within = {loop.axis: loop.step for loop in outer}
        else:
            places = open_to[name]
            costs = [_site_cycles(choice, place.level, machine) for place in places]
            places = places[: len(costs) - costs[::-1].index(min(costs))]
            site, level = places[-1]
            dimension, panel = choice.layouts.get(name), _panel(draft, name, blocks, level)
            layout, sizes = contiguous_along(stage, dimension, panel), level.visits(name).sizes
            within = {layout[0].axis: panel} if panel else {}
        blocks[name] = block = _fitted(choice, sizes, within, machine, is_root=not site)
        loops = _loops(choice.nest, block, outer, slabs)
        result[name] = plan = Plan(name, loops, site, layout)
        for term in choice.nest.reductions:
            if term.stage.name != name:
                result[term.stage.name] = Plan(term.stage.name, in_nesting_order(_reduction_loops(term.stage, block)))
        sources = dict.fromkeys(x.source for x in choice.nest.accesses if not x.is_argument)
        depths = range(1, len(slabs) + 1) if site else range(plan.threads, len(outer) + len(slabs) + 1)
        for depth in depths if sources else ():
            inside = Site(name, *loops[depth - 1][:2]) if depth else Site(name)
            places = [*places, Place(inside, level_of(kernel, level, name, loops[:depth]))]
        for source in sources:
            open_to[source] = [place for place in open_to.get(source, places) if place in places]
    return tuple(result.values())
