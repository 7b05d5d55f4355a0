"""Which part of each stage a part of its reader needs. A tile has an affine origin and a constant extent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from irkit.analysis.outline import Outline
from irkit.core.index import ZERO, Atom, Index, constant, var, weighted_sum

LARGEST_ORIGIN = 12
"""In atoms. One that is larger is not divided again, so origins do not grow along a chain of stages."""


class Range(NamedTuple):
    origin: Index
    extent: int


Tile = dict[str, Range]


def whole(axes: Mapping[str, int]) -> Tile:
    return {axis: Range(ZERO, extent) for axis, extent in axes.items()}


def stepped(axes: Mapping[str, int], steps: Mapping[str, int]) -> Tile:
    """Any one turn of loops that take these steps."""
    cut = {axis: step for axis, step in steps.items() if step < axes[axis]}
    return whole(axes) | {axis: Range(var(axis, 0, (axes[axis] - 1) // n) * n, n) for axis, n in cut.items()}


def _image(index: Index, tile: Tile) -> Range:
    """A range that holds every value of the index over the tile."""
    if atom := index.atom:
        return _image_of_atom(atom, tile)
    parts, const, extent = [], index.const, 1
    for atom, weight in index.terms:
        origin, size = _image_of_atom(atom, tile)
        parts.append((origin, weight))
        const += min(0, weight * (size - 1))
        extent += abs(weight) * (size - 1)
    return Range(weighted_sum(parts, const), extent)


def _image_of_atom(atom: Atom, tile: Tile) -> Range:
    if atom.text in tile:
        return tile[atom.text]
    if atom.kind in ("floordiv", "mod"):
        (origin, extent), divisor = _image(atom.args[0], tile), atom.args[1].const
        if origin.size > LARGEST_ORIGIN:
            return Range(constant(atom.lo), atom.hi - atom.lo + 1)
        reach = (origin % divisor).hi + extent
        if atom.kind == "floordiv":
            return Range(origin // divisor, (reach - 1) // divisor + 1)
        if reach <= divisor:
            return Range(origin % divisor, extent)
    return Range(constant(atom.lo), atom.hi - atom.lo + 1)


def _hull(ranges: Sequence[Range], extent: int) -> Range:
    """One range around several. Where their distance varies, that is the whole axis."""
    first = ranges[0].origin
    if len(ranges) == 1 and first.terms and ranges[0].extent < extent:
        return ranges[0]
    if any(other.origin.terms != first.terms for other in ranges):
        return Range(ZERO, extent)
    lo, hi = min(x.origin.const for x in ranges), max(x.origin.const + x.extent for x in ranges)
    if not first.terms:
        lo = min(max(lo, 0), extent - 1)
        hi = max(min(hi, extent), lo + 1)
    return Range(first + (lo - first.const), hi - lo) if hi - lo < extent else Range(ZERO, extent)


def needed_tiles(kernel: Outline, host: str, tile: Tile) -> dict[str, Tile]:
    """The tile of every stage that `host` depends on, when it computes `tile`. That covers its reduced axes too."""
    needs: dict[str, list[list[Range]]] = {}
    tiles = {}
    for stage in kernel.stages:
        if stage.name != host:
            if stage.name not in needs:
                continue
            axes = zip(stage.axes, zip(*needs[stage.name]))
            tiles[stage.name] = {axis: _hull(ranges, extent) for (axis, extent), ranges in axes}
        own = tile if stage.name == host else tiles[stage.name] | whole(stage.reduced)
        for read in stage.reads:
            if not read.is_argument:
                needs.setdefault(read.source, []).append([_image(index, own) for index in read.indices])
    return tiles
