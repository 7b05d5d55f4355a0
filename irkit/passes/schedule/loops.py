"""Writes a block out as the loops of a schedule. CPUs and GPUs share this."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from irkit.analysis.cost.arithmetic import Cut
from irkit.analysis.outline import Stage
from irkit.core.index import ceil_div
from irkit.dialects.schedule import Loop

LONGEST_CHAIN = 1024
"""A longer run of additions into one accumulator is done in blocks, which keeps the sum accurate. A contraction may
have four times as many, since a second set of accumulators would not fit in its registers."""


def inner_loops(axis: str, cut: Cut) -> list[Loop]:
    """Those inside the loop that takes the cut's step."""
    each = cut.run if cut.run and cut.items > 1 else cut.step // cut.items
    loops = [Loop(axis, each * cut.items, "unroll")] if each * cut.items < cut.step else []
    if cut.items > 1:
        loops.append(Loop(axis, each, "item"))
    if each > cut.width:
        loops.append(Loop(axis, cut.width, "unroll"))
    return [*loops, Loop(axis, 1, "vector")] if cut.width > 1 else loops


def blocked(stage: Stage, loops: Sequence[Loop]) -> list[Loop]:
    """These loops over a stage's reduced axes, with more around them where a sum would be too long."""
    if stage.combiner != "add":
        return list(loops)
    longest, chain, result = LONGEST_CHAIN * (4 if stage.contracts else 1), 1, list[Loop]()
    for n, loop in reversed(list(enumerate(loops))):
        result.insert(0, loop)
        if all(other.axis != loop.axis for other in loops[:n]):
            extent = stage.reduced[loop.axis]
            chain *= ceil_div(extent, loop.step)
            while chain > longest and loop.rolled and extent > 2 * result[0].step:
                turns = min(LONGEST_CHAIN // 4, 1 << ceil_div(extent, result[0].step).bit_length() // 2)
                result.insert(0, Loop(loop.axis, result[0].step * turns))
                chain //= turns
    return result


def contiguous_along(stage: Stage, dimension: int | None, panel: int = 0) -> tuple[Loop, ...]:
    """The layout that has this dimension last, cut into panels if they have a width. The default one is empty."""
    axes = list(stage.spatial)
    if dimension is None or not axes or (dimension == len(axes) - 1 and not panel):
        return ()
    along = axes.pop(dimension)
    order: Iterable[Loop] = map(Loop, [*axes, along])
    return (Loop(along, panel), *order) if panel else tuple(order)
