"""Schedules a kernel for a GPU. A style gives one schedule, in four steps. `styles.py` looks for the cheapest.

1. `_placed`: a stage goes to registers if that repeats no work, and a long reduction to local memory, for a group.
2. `_in_groups`: the root is cut along the axes that all stages in local memory share, as finely as that memory demands.
3. `_dealt`: each nest deals out the work-items by one of the templates in `items.py`.
4. `_staged`: a contraction's operands pass through what is left of local memory, a slice of the reduction at a time.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

from irkit.analysis.cost.arithmetic import Cut
from irkit.analysis.cost.nests import Nest, Term, nest_of, variable
from irkit.analysis.outline import Outline, Stage
from irkit.analysis.tiles import Tile, needed_tiles, stepped, whole
from irkit.core.index import ceil_div
from irkit.core.machine import Machine
from irkit.dialects.schedule import Loop, Plan, Site, in_nesting_order
from irkit.dialects.uop import MATRIX_SIDE
from irkit.passes.schedule.items import SEGMENT, Shares, Sharing, Style, power_of_two_within, streamed_axis
from irkit.passes.schedule.loops import blocked, contiguous_along, inner_loops
from irkit.passes.schedule.registers import read_once

MOST_UNROLLED = 16
MOST_RECOMPUTED = 4
"""Times that an element may be computed to save local memory."""


class Draft(NamedTuple):
    kernel: Outline
    machine: Machine
    style: Style
    in_registers: frozenset[str]
    operands: Mapping[str, str]
    """The stages that a contraction may have computed a slice at a time, each with that contraction."""
    cooperative: frozenset[str]
    steps: Mapping[str, int] = {}
    """Of the root's thread loops."""
    room: int = 0
    """The bytes of local memory that are left."""
    shares: Mapping[str, Shares] = {}
    slices: Mapping[str, int] = {}
    layouts: Mapping[str, int | None] = {}
    matrices: frozenset[str] = frozenset()

    @property
    def computed(self) -> list[Stage]:
        """Those in local memory for as long as the group runs."""
        return [x for x in self.kernel.stages[1:] if x.name not in self.in_registers and x.name not in self.operands]

    def nest(self, stage: Stage) -> Nest:
        return nest_of(self.kernel, stage.name, self.in_registers)

    def sharing(self, stage: Stage, tile: Tile) -> Sharing:
        extents = {axis: tile[axis].extent for axis in stage.spatial}
        style = self.style._replace(repeats=1) if stage.name in self.operands else self.style
        how = {"cooperative": stage.name in self.cooperative, "in_local": stage.name != self.kernel.root.name}
        return Sharing(self.nest(stage), extents, self.machine, style, **how)

    def tiles(self, steps: Mapping[str, int]) -> dict[str, Tile]:
        root = self.kernel.root
        tile = stepped(root.spatial, steps)
        return needed_tiles(self.kernel, root.name, tile | whole(root.reduced)) | {root.name: tile}

    def local_bytes(self, steps: Mapping[str, int]) -> int:
        tiles = self.tiles(steps)
        return sum(_bytes(stage, tiles[stage.name]) for stage in self.computed)

    def cut(self, stage: Stage, axis: str) -> Cut:
        return self.shares.get(stage.name, {}).get(variable(stage, axis), Cut())


def _bytes(stage: Stage, tile: Tile) -> int:
    return prod(extent for _, extent in tile.values()) * stage.element_bytes


def _cooperates(nest: Nest, machine: Machine, style: Style) -> bool:
    """By default, if one work-item for each result would leave the device idle, or would read across the grain."""
    stage, enough = nest.stage, machine.threads * Style().group_size
    if stage.contracts and style.rows:
        return style.depth > 1
    if style.cooperate is not None:
        return style.cooperate
    if stage.contracts:
        return stage.size * 4 < enough
    along = streamed_axis(nest, stage.spatial, nest.reductions[0].scope, None)
    return stage.size < enough or along in nest.reductions[0].own


def _placed(kernel: Outline, machine: Machine, style: Style) -> Draft:
    in_registers, operands, nested = set[str](), dict[str, str](), set[str]()
    for stage in kernel.stages:
        if stage.name not in in_registers:
            in_registers.update(read_once(kernel, stage.name))
        for read in (read for read in stage.reads if not read.is_argument):
            source, alone = kernel.by_name[read.source], len(kernel.readers[read.source]) == 1
            if alone and stage.contracts and stage.name not in nested and not source.combiner and not read.follows:
                operands[source.name] = stage.name
                in_registers.discard(source.name)
            elif not (source.ops or source.combiner) and all(x.is_argument for x in source.reads):
                in_registers.add(source.name)  # it only moves elements
            elif source.name in in_registers and (stage.combiner or stage.name in nested):
                nested.add(source.name)
    long = [
        x
        for x in kernel.stages
        if x.combiner and not x.ordered and x.points >= SEGMENT * x.size and x.name not in nested
    ]
    cooperative = frozenset(x.name for x in long if _cooperates(nest_of(kernel, x.name, in_registers), machine, style))
    return Draft(kernel, machine, style, frozenset(in_registers - cooperative), operands, cooperative)


def _wished_steps(draft: Draft) -> dict[str, int]:
    """For each shared axis of the root, the longest step of the nests that matter."""
    root = draft.kernel.root
    finest, steps = draft.tiles(dict.fromkeys(root.spatial, 1)), {}
    shares = {x: draft.sharing(x, whole(x.spatial)).shares for x in (*draft.computed, root)}
    points = {stage: sum(term.points for term in draft.nest(stage).terms) for stage in shares}
    for axis, extent in root.axes:
        walks = {x: [own for own in x.spatial if axis in finest[x.name][own].origin.variables] for x in shares}
        if all(walks.values()):
            step = max(shares[x][walks[x][0]].step for x in shares if 8 * points[x] >= max(points.values()))
            steps[axis] = min(extent, power_of_two_within(2 * step - 1))
    return steps


def _in_groups(draft: Draft) -> Draft:
    """Where the steps must shrink a lot, a cheap stage leaves local memory and is computed for each reader."""
    most = draft.machine.local_bytes * 3 // 4  # the rest is for trees and operands
    steps = dict(wished := _wished_steps(draft))
    while (size := draft.local_bytes(steps)) > most and max(steps.values(), default=1) > 1:
        axis = max(steps, key=steps.__getitem__)
        steps[axis] = power_of_two_within(steps[axis] - 1)
    if size > most or 2 * prod(steps.values()) < prod(wished.values()):
        for stage in draft.computed:
            evaluations = sum(reader.repeats(read) for reader, read in draft.kernel.readers[stage.name])
            large = 8 * _bytes(stage, draft.tiles(steps)[stage.name]) >= size
            if large and evaluations <= MOST_RECOMPUTED and not draft.nest(stage).reductions:
                return _in_groups(draft._replace(in_registers=draft.in_registers | {stage.name}))
    return draft._replace(steps=steps, room=draft.machine.local_bytes - size)


def _covering(cut: Cut, extent: int) -> Cut:
    turns = ceil_div(extent, cut.step)
    return cut if turns > MOST_UNROLLED else cut._replace(step=cut.step * turns, run=cut.run or cut.step // cut.items)


def _dealt(draft: Draft, stage: Stage, tile: Tile) -> Draft:
    sharing = draft.sharing(stage, tile)
    shares, room = sharing.shares, draft.room
    if stage.name in draft.operands:  # with no loop of its own, so that all its loads can be under way at once
        shares = {axis: _covering(cut, tile[axis].extent) for axis, cut in shares.items()}
    if stage.name in draft.cooperative:  # each level of a tree is at most a quarter of the one before
        totals = prod(cut.step if axis in tile else cut.items for axis, cut in shares.items())
        room -= totals * sum(dtype.wide.bytes for dtype in stage.results) * 4 // 3
    draft = draft._replace(shares={**draft.shares, stage.name: shares}, room=room)
    turn = stepped(stage.spatial, {axis: min(shares[axis].step, extent) for axis, (_, extent) in tile.items()})
    inner = needed_tiles(draft.kernel, stage.name, turn | whole(stage.reduced)) | {stage.name: turn}
    for term in sharing.nest.reductions:
        draft = _staged(draft, term, inner[term.stage.name], sharing)
    return draft


def _staged(draft: Draft, term: Term, tile: Tile, sharing: Sharing) -> Draft:
    """The operands that several work-items read, or that have work in them, with the longest slice for which there is
    room. Each is laid out for its reader's lanes. The others are computed where they are read."""
    contraction, kernel, shares = term.stage, draft.kernel, sharing.shares
    lane = next((axis for axis, cut in shares.items() if cut.width > 1), "")
    if sharing.layout:
        draft, lane = draft._replace(matrices=draft.matrices | {contraction.name}), [*term.own][-1]
    staged = {
        kernel.by_name[x.source]: x.dimension(lane)
        for x in term.accesses
        if draft.operands.get(x.source) == contraction.name and draft.style.staged
        if kernel.by_name[x.source].ops or any(cut.items > 1 for axis, cut in shares.items() if axis not in x.variables)
    }
    if not staged:
        return draft
    steps = {axis: draft.cut(contraction, axis).step for axis in contraction.reduced}
    axis, extent = contraction.over[-1]
    longest = draft.style.slice
    for step in [steps[axis]] if steps[axis] > 1 else [min(longest >> n, extent) for n in range(3)]:
        tiles = needed_tiles(kernel, contraction.name, tile | stepped(contraction.reduced, steps | {axis: step}))
        size = sum(_bytes(x, tiles[x.name]) for x in staged) * (2 if extent % step else 1)  # a peeled loop has its own
        if size <= draft.room:
            layouts = {**draft.layouts, **{x.name: dimension for x, dimension in staged.items()}}
            draft = draft._replace(
                room=draft.room - size, slices={**draft.slices, contraction.name: step}, layouts=layouts
            )
            for operand in staged:
                draft = _dealt(draft, operand, tiles[operand.name])
            break
    return draft


def _in_matrices(draft: Draft, contraction: str | None) -> bool:
    return contraction in draft.matrices and draft.slices.get(contraction, 1) % MATRIX_SIDE == 0


def _reduction_loops(draft: Draft, stage: Stage) -> list[Loop]:
    """Without those of the shares. Short axes of a light reduction are unrolled."""
    light = stage.ops <= 4 and len(draft.nest(stage).reductions) == 1
    may_unroll, loops, size = MOST_UNROLLED if light else 0, list[Loop](), draft.slices.get(stage.name, 0)
    for axis, extent in reversed(stage.over):
        step = draft.cut(stage, axis).step
        if not loops and step == 1 and size > 1:
            own = [Loop(axis, size, peel=extent % size > 0), Loop(axis, 1, "unroll" if light else "serial")]
            if _in_matrices(draft, stage.name):
                own[1:] = [
                    *([Loop(axis, MATRIX_SIDE, "unroll")] if size > MATRIX_SIDE else ()),
                    Loop(axis, 1, "matrix"),
                ]
        elif not loops and size > 1:
            own = [Loop(axis, step, peel=extent % step > 0)]
        else:
            own = [Loop(axis, 1, "unroll") if step == 1 and not size and extent <= may_unroll else Loop(axis, step)]
        may_unroll, loops = 0 if own[0].rolled else may_unroll // extent, own + loops
    return blocked(stage, loops)


def _plan(draft: Draft, stage: Stage) -> Plan:
    name, root, reductions = stage.name, draft.kernel.root, _reduction_loops(draft, stage)
    if name not in draft.shares:
        return Plan(name, in_nesting_order(reductions))
    threads = {axis: step for axis, step in draft.steps.items() if name == root.name and step < root.spatial[axis]}
    loops = [Loop(axis, step, "thread") for axis, step in threads.items()]
    loops += [Loop(axis, step) for axis in stage.spatial if (step := draft.cut(stage, axis).step) != threads.get(axis)]
    loops += reductions
    for shared, cut in reversed(draft.shares[name].items()):
        loops += inner_loops(shared.removeprefix(f"{name}."), cut)
    site = None if name == root.name else Site(root.name)
    if contraction := draft.operands.get(name):
        site = Site(contraction, draft.kernel.by_name[contraction].over[-1][0], draft.slices[contraction])
    panel = MATRIX_SIDE if _in_matrices(draft, contraction) and site and site.step > MATRIX_SIDE else 0
    return Plan(name, in_nesting_order(loops), site, contiguous_along(stage, draft.layouts.get(name), panel))


def plans_in(style: Style, kernel: Outline, machine: Machine) -> tuple[Plan, ...]:
    draft = _in_groups(_placed(kernel, machine, style))
    tiles = draft.tiles(draft.steps)
    for stage in (kernel.root, *draft.computed):
        draft = _dealt(draft, stage, tiles[stage.name])
    return tuple(_plan(draft, stage) for stage in kernel.stages)
