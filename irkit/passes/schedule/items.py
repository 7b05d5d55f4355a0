"""How the work-items of a group share one nest. There are three templates: a map, a reduction and a contraction.

In each, neighbouring work-items take neighbouring vectors along the axis that most of the memory traffic follows.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from math import prod
from typing import NamedTuple

from irkit.analysis.cost.arithmetic import Cut, reach
from irkit.analysis.cost.nests import Nest
from irkit.core.index import ceil_div
from irkit.core.machine import Machine
from irkit.dialects.uop import MATRIX_SIDE, WAVE, wave_layout

MOST_LANES = 4
SEGMENT = 32
"""Elements that are worth reading together, for 128 bytes of f32."""

Shares = dict[str, Cut]
"""By the nest's variables, starting with the one along which work-items are neighbours."""


class Style(NamedTuple):
    """The parameters of the templates. A 0 leaves the choice to the template."""

    group_size: int = 256
    lanes: int = MOST_LANES
    cooperate: bool | None = None
    """Whether a group shares each long reduction. By default, those that one work-item would do poorly."""
    repeats: int = 1
    """Vectors for each work-item of a map."""
    turns: int = 4
    """Of its loop that each work-item should have before a reduction takes more of them."""
    segment: int = SEGMENT
    """Neighbouring results of a reduction that a group takes together."""
    rows: int = 0
    columns: int = 1
    """Of vectors, for each work-item of a contraction."""
    across: int = 16
    """Work-items along a row of a contraction's tile or of a transposed map's."""
    depth: int = 1
    """Work-items that share each sum of a contraction."""
    slice: int = 16
    """Of a contraction's reduced axis, for each of them, that passes through local memory at once."""
    staged: bool = True
    matrices: bool = True


def power_of_two_within(n: int) -> int:
    return 1 << max(n, 1).bit_length() - 1


def _traffic(nest: Nest, extents: Mapping[str, int], axis: str, strides: Collection[int]) -> int:
    """The elements that the nest reads with one of these strides along an axis, within a vector."""
    sizes, reaches = {**nest.extents, **extents}, [stride * (MOST_LANES - 1) for stride in strides]
    reads = (x for x in nest.accesses if reach(x, axis, MOST_LANES, MOST_LANES, {}) in reaches)
    return sum(min(x.size, prod(sizes.get(name, 1) for name in x.variables)) for x in reads)


def streamed_axis(nest: Nest, tile: Mapping[str, int], axes: Mapping[str, int], stored: str | None) -> str | None:
    """Of equals, the last."""

    def traffic(axis: str) -> int:
        return _traffic(nest, tile, axis, [1]) + (prod(tile.values()) if axis == stored else 0)

    return max((axis for axis in reversed(list(axes)) if axes[axis] > 1), key=traffic, default=None)


class Sharing:
    """Deals out the work-items of a group to the axes of a nest, for a tile of these extents."""

    def __init__(
        self, nest: Nest, tile: Mapping[str, int], machine: Machine, style: Style, *, cooperative: bool, in_local: bool
    ) -> None:
        self.nest, self.tile, self.style = nest, dict(tile), style
        self.own = nest.reductions[0].own if cooperative else {}
        self.extents = self.tile | self.own
        self.left = self.size = power_of_two_within(min(style.group_size, machine.group_size))
        self.shares: Shares = {}
        stored = next(reversed(self.tile), None)
        along = streamed_axis(nest, tile, self.extents, None if in_local else stored)
        widest = max(access.element for access in (nest.store, *nest.accesses))
        self.lanes = max(1, min(style.lanes, machine.vector_bits // (8 * widest)))
        self.plenty = nest.stage.size // machine.threads
        """The results that each compute unit has to work on."""
        rows = self.row_axes(stored) if stored and not (along and self.own and style.depth == 1) else []
        self.layout = wave_layout(machine) if stored and rows and self.suits_matrices(stored, rows[0]) else None
        if stored and rows:
            (self.matrices if self.layout else self.contraction)(stored, rows)
        elif along:
            (self.reduction if self.own else self.map)(along)
        self.give_rest(self.extents)

    def give(self, axis: str, most: int, unroll: int = 1, lanes: int = 1, run: int = 0) -> None:
        """A power of two of work-items, unless some other number covers the whole of an axis that is not reduced."""
        unroll = min(unroll, power_of_two_within(self.extents[axis] // lanes))
        needed, most = ceil_div(self.extents[axis], unroll * lanes), min(most, self.left)
        items = needed if needed <= most and axis not in self.own else power_of_two_within(min(most, needed))
        self.shares[axis] = Cut(items * unroll * lanes, lanes, items=items, run=min(run, unroll * lanes))
        self.left //= items

    def give_rest(self, axes: Iterable[str]) -> None:
        for axis in reversed([axis for axis in axes if axis not in self.shares]):
            self.give(axis, self.left)

    def grow(self, axes: Iterable[str]) -> None:
        for axis in axes:
            while self.left > 1 and (cut := self.shares[axis]).step * 2 <= self.extents[axis]:
                self.shares[axis], self.left = cut._replace(step=cut.step * 2, items=cut.items * 2), self.left // 2

    def lanes_along(self, axis: str) -> int:
        """Whole vectors only, so that no lane needs a mask, and only if most reads can use them."""
        everything = _traffic(self.nest, self.tile, "", [0])
        pays = 2 * _traffic(self.nest, self.tile, axis, (0, 1)) >= everything or not self.nest.reductions
        scarce = self.nest.reductions and not self.own and self.plenty < self.lanes * self.size
        return (
            next(n for n in (4, 2, 1) if n <= self.lanes and self.extents[axis] % n == 0) if pays and not scarce else 1
        )

    def map(self, along: str) -> None:
        """Where a read runs across the others, each work-item takes a square, which it turns in registers."""
        lanes, others = self.lanes_along(along), {axis: n for axis, n in self.extents.items() if axis != along}
        across = streamed_axis(self.nest, self.tile, others, None)
        if (
            across
            and others[across] >= SEGMENT
            and 2 * _traffic(self.nest, self.tile, across, [1]) >= prod(self.extents.values())
        ):
            self.give(along, self.style.across, lanes=lanes)
            self.give(across, self.left, unroll=1 if self.nest.reductions else lanes)
        else:
            self.give(along, self.left, 1 if self.nest.reductions else self.style.repeats, lanes, run=lanes)

    def reduction(self, along: str) -> None:
        """The fewer the results, the more work-items each one gets."""
        lanes, wanted, turns = self.lanes_along(along), self.size // max(1, self.plenty), self.style.turns
        if along in self.own:
            self.give(along, max(self.extents[along] // (lanes * turns), SEGMENT // lanes, wanted), lanes=lanes)
        else:
            self.give(along, max(1, self.style.segment // lanes), lanes=lanes)
        for axis in reversed([axis for axis in self.own if axis != along]):
            self.give(axis, max(1, self.extents[axis] // turns))
        self.give_rest(self.tile)
        self.grow([axis for axis in self.shares if axis in self.own])

    def row_axes(self, column: str) -> list[str]:
        """Those along which one operand of a contraction stays the same, while the other does along the columns."""
        terms = [term for term in self.nest.reductions if term.stage.contracts]
        reads = [x.variables for term in terms for x in term.accesses if x.variables & term.own.keys()]
        return [
            axis
            for axis, extent in reversed(self.tile.items())
            if extent > 1
            and all(any(a in x and b not in x for x in reads) for a, b in [(axis, column), (column, axis)])
        ]

    def suits_matrices(self, column: str, row: str) -> bool:
        stages = [term.stage for term in self.nest.reductions]
        if self.own or not (self.style.matrices and self.size >= WAVE and all(stage.halves for stage in stages)):
            return False
        return min(self.extents[column], self.extents[row], *(stage.over[-1][1] for stage in stages)) >= MATRIX_SIDE

    def matrices(self, column: str, rows: list[str]) -> None:
        """Each wave has a few squares of results, which its work-items own as `uop.wave_product` has it."""
        assert self.layout
        (height, width), across, style = self.layout.totals, self.layout.across, self.style
        wide = power_of_two_within(min(2 * style.columns, self.extents[column] // MATRIX_SIDE))
        self.shares[column] = Cut(MATRIX_SIDE * wide, items=across, run=width)
        self.left //= across
        tall = power_of_two_within(min(style.rows // 2, self.extents[rows[0]] // MATRIX_SIDE))
        items = min(self.left, power_of_two_within(2 * ceil_div(self.extents[rows[0]], height * tall) - 1))
        self.shares[rows[0]], self.left = Cut(items * height * tall, items=items), self.left // items
        self.give_rest(reversed(rows))

    def contraction(self, column: str, rows: list[str]) -> None:
        """Each work-item keeps a few rows of a few vectors in registers."""
        style, lanes = self.style, self.lanes if self.extents[column] >= 4 * self.lanes else 1
        each = 2 * min(prod(self.tile.values()), self.plenty) // (lanes * self.size)
        depth = min(style.depth, self.left) if self.own else 1
        self.left //= depth
        self.give(column, style.across, style.columns, lanes, run=lanes)
        self.give(rows[0], self.left, style.rows or min(4, power_of_two_within(each)))
        self.give_rest(reversed(rows))
        self.grow([column])
        if self.own:
            self.left, axis = self.left * depth, [*self.own][-1]
            self.give(axis, depth, unroll=min(style.slice, power_of_two_within(self.extents[axis] // depth)))
