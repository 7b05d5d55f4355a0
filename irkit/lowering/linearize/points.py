"""Positions within a stage, and how loops divide them up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from irkit.analysis.tiles import Range, Tile
from irkit.core.index import Index, constant, minimum, var
from irkit.dialects.schedule import Loop, Plan

LONGEST_ANALYSED = 128
SHORT_VECTOR = 16


class Span(NamedTuple):
    """What the enclosing loops leave of an axis. The size is at least 1, and all of it is inside the stage."""

    start: Index
    size: Index


Spans = dict[str, Span]


class Coord(NamedTuple):
    """A position along one axis. It counts only where no guard is negative, and is inside the stage there."""

    at: Index
    guards: tuple[Index, ...] = ()


Point = dict[str, Coord]


def lane(width: int) -> Index:
    return var(f"lane{width}", 0, width - 1)


def _remainders(index: Index, step: int) -> set[int]:
    """All that it may leave when divided by `step`."""
    found = {index.const % step}
    for atom, weight in index.terms:
        own = set(range(step)) if weight % step else {0}
        if weight % step and atom.kind in ("min", "max"):
            own = _remainders(atom.args[0], step) | _remainders(atom.args[1], step)
        found = {(total + weight * n) % step for total in found for n in own}
    return found


def last_step(size: Index, step: int) -> Index:
    """The size of a partial step, where there is one. Often only the end of the axis has one, and it is a constant."""
    partial = _remainders(size, step) - {0} if step <= LONGEST_ANALYSED else ()
    return constant(*partial) if len(partial) == 1 else minimum(size % step, max(partial, default=step))


def full_spans(axes: dict[str, int]) -> Spans:
    return {axis: Span(constant(0), constant(extent)) for axis, extent in axes.items()}


def tile_of(spans: Spans) -> Tile:
    return {axis: Range(start, count.hi) for axis, (start, count) in spans.items()}


def doubtful(*guards: Index) -> tuple[Index, ...]:
    return tuple(dict.fromkeys(guard for guard in guards if guard.lo < 0))


def bounds_guards(indices: Sequence[Index], shape: Sequence[int]) -> tuple[Index, ...]:
    return doubtful(*(guard for index, extent in zip(indices, shape) for guard in (index, -index + (extent - 1))))


def narrowed(width: int, size: int) -> int:
    """A long vector is halved while it covers so many elements. A tail then costs no more registers than it fills."""
    return min(width, max(SHORT_VECTOR, 1 << (size - 1).bit_length()))


def unrolled_coords(span: Span, width: int, *, may_repeat: bool) -> list[Coord]:
    """Cover a span with scalars or with vectors of this width. Past its end, a vector is masked. A scalar repeats the
    last position if that is harmless, which needs no guard anywhere."""
    start, count = span
    if width == 1 and may_repeat:
        return [Coord(start + minimum(count - 1, n)) for n in range(count.hi)]
    offsets = [lane(width) + n for n in range(0, count.hi, width)]
    return [Coord(start + offset, doubtful(count - offset - 1)) for offset in offsets]


def _shared_coords(span: Span, loops: Sequence[Loop], items: Mapping[Loop, Index], width: int) -> list[Coord]:
    """One work-item's share of a span. Past the end it is masked like a lane, so all work-items run the same loops."""
    (start, count), offsets, reach = span, [constant(0)], span.size.hi
    for loop in loops:
        if loop.kind == "item":
            offsets = [offset + items[loop] * loop.step for offset in offsets]
        elif loop.kind == "unroll":
            offsets = [x + n for x in offsets for n in range(0, min(reach, count.hi - x.const), loop.step)]
        reach = loop.step
    last = constant(width - 1) if not (count % width).hi else lane(width)  # whole vectors are in or out together
    return [Coord(start + offset + lane(width), doubtful(count - offset - last - 1)) for offset in offsets]


def unrolled_points(
    spans: Spans, axes: Sequence[str], plan: Plan, items: Mapping[Loop, Index], *, may_repeat: bool
) -> list[Point]:
    """What the loops that are not rolled make of the spans. `items` has this work-item's turn of each item loop."""

    def coords(axis: str) -> list[Coord]:
        loops = [loop for loop in plan.loops if loop.axis == axis]
        width = plan.width if loops[-1].kind == "vector" else 1
        if any(loop.kind == "item" for loop in loops):
            return _shared_coords(spans[axis], loops, items, width)
        if may_repeat:  # these are spatial axes, whose vectors need not be as wide as any accumulators
            width = narrowed(width, spans[axis].size.hi)
        return unrolled_coords(spans[axis], width, may_repeat=may_repeat)

    return [dict(zip(axes, combination)) for combination in product(*map(coords, axes))]
