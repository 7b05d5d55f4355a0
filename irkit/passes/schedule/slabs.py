"""Long reductions, cut into slabs. Each slab is added to a whole tile of totals in scratch before the next starts.

A contraction gains where a panel of its whole depth would not stay in cache. A reduction down the columns of a large
matrix gains too: it then reads a few rows from end to end, and not a strip of every row.
"""

from __future__ import annotations

from math import prod

from irkit.analysis.cost.arithmetic import Cut
from irkit.analysis.cost.nests import Term, variable
from irkit.core.index import ceil_div
from irkit.core.machine import Machine
from irkit.dialects.schedule import Loop
from irkit.passes.schedule.drafts import Draft
from irkit.passes.schedule.loops import LONGEST_CHAIN
from irkit.passes.schedule.registers import Choice, Instead, choose_nests

REUSED_DEPTH, STREAMED_DEPTH = 512, 16
"""Of a slab: where rows share it, so that it should stay in cache; and where it is read once, as so many streams."""
FEW_ROWS = 4
"""Their totals are cheap to load again, so they take half the streams where vectors are narrow. Those arrive faster."""


def _loops(choice: Choice, term: Term, machine: Machine) -> tuple[Loop, ...]:
    """The outer loops of a reduction that would leave one slab inside."""
    stage, cuts = term.stage, {axis: choice.block.get(axis, Cut()) for axis in choice.nest.stage.spatial}
    can_resume = not stage.ordered and len(term.lineage) == 1 and all(x.wide is x for x in stage.results)
    if not can_resume or all(cut.width == 1 for cut in cuts.values()):
        return ()
    blocks = prod(ceil_div(choice.nest.extents[axis], cut.step) for axis, cut in cuts.items() if cut.width == 1)
    rows = prod(choice.nest.extents[axis] for axis, cut in cuts.items() if cut.width == 1)
    inside, loops = stage.points // stage.size, list[Loop]()
    streams = STREAMED_DEPTH // 2 if rows <= FEW_ROWS and machine.vector_bits <= 256 else STREAMED_DEPTH
    depth = REUSED_DEPTH if stage.contracts and blocks > 2 else max(streams, ceil_div(inside, LONGEST_CHAIN))
    for axis, extent in stage.over if inside >= 4 * STREAMED_DEPTH else ():
        if inside <= depth * 1.5:
            break
        inside //= extent
        loops.append(Loop(axis, ceil_div(extent, ceil_div(extent * inside, depth))))
        inside *= loops[-1].step
    return () if any(variable(stage, loop.axis) in choice.block for loop in loops) else tuple(loops)


def with_slabs(draft: Draft, instead: Instead = None) -> Draft | None:
    machine = draft.machine
    long = frozenset(
        term.stage.name for x in draft.nests.values() for term in x.nest.reductions if _loops(x, term, machine)
    )
    nests = choose_nests(draft.kernel, long, machine, instead) if long else {}
    cut = {name: _loops(x, x.nest.reductions[0], machine) for name, x in nests.items() if name in long}
    slabs = {name: loops for name, loops in cut.items() if loops}
    return draft._replace(nests=nests, slabs=slabs) if slabs else None
