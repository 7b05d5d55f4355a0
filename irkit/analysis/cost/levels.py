"""How often the inside of some loops runs, and how large each stage's tile then is."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from irkit.analysis.outline import Outline
from irkit.analysis.tiles import Range, Tile, needed_tiles, whole
from irkit.core.index import ceil_div, var
from irkit.dialects.schedule import Loop


class Size(NamedTuple):
    size: int
    share: float
    """Of the tiles."""
    bound: int
    """The size that the code for such a tile is written for."""


Sizes = tuple[Size, ...]
"""Those that a tile has along one axis, the full one first. At the edges of the stage it is cut short."""


@lru_cache(1 << 10)
def only(size: int) -> Sizes:
    return (Size(size, 1.0, size),)


def mean(sizes: Sizes) -> float:
    return sum(size * share for size, share, _ in sizes)


class Visits(NamedTuple):
    """A stage's tiles at some level."""

    times: float
    sizes: dict[str, Sizes]
    means: dict[str, float]


class Turns(NamedTuple):
    most: int
    mean: float
    peeled: bool


@lru_cache(1 << 12)
def _sizes(tile: Range, extent: int, loops: tuple[tuple[str, Turns], ...]) -> Sizes:
    origin, size = tile
    if origin.within(0, extent - size):
        return only(size)
    if len(loops) == 1:
        [(name, (turns, _, peeled))], last = loops, extent - origin.hi
        if origin == var(name, 0, turns - 1) * size and last > 0:
            return Size(size, 1 - 1 / turns, size), Size(last, 1 / turns, last if peeled else size)
    starts = origin.evaluate(dict(zip(dict(loops), np.ix_(*(range(turns.most) for _, turns in loops)))))
    counts = np.bincount(np.ravel(np.clip(starts + size, 0, extent) - np.clip(starts, 0, extent)))
    return Size(size, 0.0, size), *(Size(int(n), float(counts[n] / starts.size), size) for n in np.flatnonzero(counts))


class Level:
    """Any one turn of some loops of the `host` stage, which may themselves be inside a level of another stage."""

    def __init__(self, kernel: Outline, outer: Level | None, host: str, loops: frozenset[Loop]) -> None:
        stage = kernel.by_name[host]
        self.kernel, self.host = kernel, host
        self.tile: Tile = (outer.tiles[host] if outer else whole(stage.spatial)) | whole(stage.reduced)
        self.turns: dict[str, Turns] = dict(outer.turns) if outer else {}
        self._visits: dict[str, Visits] = {}
        for axis, step, _, peel in sorted(loops):
            origin, extent = self.tile[axis]
            if step < extent:
                sizes = outer.visits(host).sizes[axis] if outer and axis in stage.spatial else only(extent)
                name, most = f"{host}.{axis}", ceil_div(extent, step)
                self.turns[name] = Turns(most, sum(ceil_div(size, step) * share for size, share, _ in sizes), peel)
                self.tile[axis] = Range(origin + var(name, 0, most - 1) * step, step)

    @cached_property
    def tiles(self) -> dict[str, Tile]:
        return needed_tiles(self.kernel, self.host, self.tile) | {self.host: self.tile}

    def visits(self, name: str) -> Visits:
        if name not in self._visits:
            tile, sizes, moving = self.tile if name == self.host else self.tiles[name], {}, set[str]()
            for axis, extent in self.kernel.by_name[name].axes:
                names = tile[axis].origin.variables
                sizes[axis] = _sizes(tile[axis], extent, tuple((x, self.turns[x]) for x in sorted(names)))
                moving |= names
            times = prod(most if loop in moving else usual for loop, (most, usual, _) in self.turns.items())
            self._visits[name] = Visits(times, sizes, {axis: mean(x) for axis, x in sizes.items()})
        return self._visits[name]


_level = lru_cache(1 << 9)(Level)


def level_of(kernel: Outline, outer: Level | None, host: str, loops: Iterable[Loop]) -> Level:
    """Inside these loops of a stage, whose tile is that of the `outer` level."""
    return _level(kernel, outer, host, frozenset({x.axis: Loop(x.axis, x.step, peel=x.peel) for x in loops}.values()))
