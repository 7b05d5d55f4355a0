"""Loads and stores at symbolic addresses: the cheapest safe access for each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from irkit.analysis.cost.arithmetic import LONGEST_SHUFFLED_STRIDE
from irkit.analysis.tiles import Tile
from irkit.core.index import ZERO, Index, ceil_div, constant, flatten, maximum, minimum, var, weighted_sum
from irkit.dialects.scalar import splat_of
from irkit.dialects.schedule import Loop
from irkit.dialects.types import BOOL, I32, INDEX, DType, dtype_of, lanes_of, size_of
from irkit.dialects.uop_builder import UopBuilder
from irkit.lowering.linearize.points import bounds_guards, lane, narrowed

NARROWEST_GUARDED = 8
"""A narrower vector that needs guards is gathered, which is no dearer than guarding loads and shuffling them."""


class Layout(NamedTuple):
    """Where the elements of a tile lie in a flat buffer."""

    origins: Sequence[Index]
    dimensions: Sequence[tuple[int, int, int]]
    """For each dimension of the buffer: which axis it takes a digit of, that digit's unit, and its extent."""

    @staticmethod
    def row_major(shape: Sequence[int]) -> Layout:
        return Layout([ZERO] * len(shape), [(axis, 1, extent) for axis, extent in enumerate(shape)])

    @staticmethod
    def of_tile(tile: Tile, order: Sequence[Loop], lane_axis: str, width: int) -> Layout:
        """Rows are padded to whole vectors if that is how they are written."""
        axes, left = list(tile), {axis: extent for axis, (_, extent) in tile.items()}
        dimensions = []
        for loop in order or [Loop(axis) for axis in axes]:
            dimensions.append((axes.index(loop.axis), loop.step, ceil_div(left[loop.axis], loop.step)))
            left[loop.axis] = loop.step
        if [axes[axis] for axis, _, _ in dimensions].count(lane_axis) == 1 and axes[dimensions[-1][0]] == lane_axis:
            axis, unit, extent = dimensions[-1]
            last = narrowed(width, extent % width or width)
            dimensions[-1] = axis, unit, ceil_div(extent, last) * last
        return Layout([origin for origin, _ in tile.values()], dimensions)

    @property
    def size(self) -> int:
        return prod(extent for _, _, extent in self.dimensions)

    def digits(self, indices: Sequence[Index]) -> list[Index]:
        left, digits = [index - origin for index, origin in zip(indices, self.origins)], []
        for axis, unit, _ in self.dimensions:
            digits.append(left[axis] // unit if unit > 1 else left[axis])
            left[axis] = left[axis] % unit if unit > 1 else ZERO
        return digits

    def address(self, indices: Sequence[Index]) -> Index:
        return flatten(self.digits(indices), [extent for _, _, extent in self.dimensions])

    def holds(self, indices: Sequence[Index]) -> bool:
        return all(digit.within(0, extent - 1) for digit, (_, _, extent) in zip(self.digits(indices), self.dimensions))


class Memory:
    def __init__(self, b: UopBuilder) -> None:
        self.b = b
        self.variables: dict[str, SSAValue] = {}
        self.lanes: dict[str, int] = {}
        """The variables that differ from lane to lane, and how many lanes they have."""
        self._names: dict[SSAValue, str] = {}

    def bind(self, value: SSAValue, lo: int, hi: int) -> Index:
        """An integer value as a variable of index expressions."""
        if (known := splat_of(value)) is not None:
            return constant(known)
        value = self.b.cast(value, INDEX)
        name = self._names.setdefault(value, f"v{len(self._names)}")
        self.variables[name] = value
        if lanes_of(value) > 1:
            self.lanes[name] = lanes_of(value)
        return var(name, lo, hi)

    def use_lanes(self, width: int) -> None:
        if width > 1 and (name := str(lane(width))) not in self.lanes:
            self.variables[name], self.lanes[name] = self.b.constant(np.arange(width), INDEX, width), width

    def width(self, *indices: Index) -> int:
        widest = 1
        for index in indices:
            for name in index.variables.intersection(self.lanes):
                widest = max(widest, self.lanes[name])
        return widest

    def along_lanes(self, index: Index) -> tuple[Index, int] | None:
        """The value in lane 0 and the step from lane to lane, if there is one step."""
        width = self.width(index)
        if width == 1:
            return index, 0
        name = f"lane{width}"
        stride = index.stride(name)
        if stride is None or not index.variables.intersection(self.lanes) <= {name}:
            return None
        return weighted_sum([(index, 1), (lane(width), -stride)]), stride

    def value(self, index: Index, dtype: DType = INDEX) -> SSAValue:
        b, width = self.b, self.width(index)
        if width == 1 or not (linear := self.along_lanes(index)):
            return b.cast(b.index(index, self.variables), dtype)
        base, stride = linear  # its constant goes with the steps, so that unrolled vectors share one splat
        steps = b.cast(b.constant(np.arange(width) * stride + base.const, INDEX, width), dtype)
        return b.apply("add", self.value(base - base.const, dtype), steps)

    def condition(self, guards: Sequence[Index]) -> SSAValue | None:
        """Whether no guard is negative. None if that is certain."""
        b, result = self.b, None
        for guard in sorted((guard for guard in guards if guard.lo < 0), key=self.width):
            width, linear = self.width(guard), self.along_lanes(guard)
            if guard.hi < 0:
                return b.constant(False, BOOL)
            if width > 1 and linear and abs(linear[1]) < 1 << 20:  # 32-bit lanes make a mask at half the cost
                base = minimum(maximum(linear[0], -(1 << 30)), 1 << 30)
                holds = b.apply("ge", self.value(base, I32), b.constant(np.arange(width) * -linear[1], I32, width))
            else:
                holds = b.apply("ge", self.value(guard - guard.const), -guard.const)
            result = b.apply("and", result, holds) if result else holds
        return result

    def load(
        self, buffer: SSAValue, address: Index, guards: Sequence[Index], zero_unless: Sequence[Index] = ()
    ) -> SSAValue:
        """Where a guard fails the value does not matter, so guards are needed only if memory might not be there."""
        b = self.b
        guards = [*zero_unless, *(() if address.within(0, size_of(buffer) - 1) else guards)]
        if not zero_unless and (turned := b.known.get((buffer, address))):
            return turned
        width, (base, stride) = self.width(address, *guards), self.along_lanes(address) or (address, None)
        if width == 1 or stride == 1:
            return b.load(buffer, self.value(base), width, self.condition(guards))
        if stride == -1 and all(map(self.along_lanes, guards)):
            backwards = {f"lane{width}": -lane(width) + (width - 1)}
            mask = self.condition([guard.substitute(backwards) for guard in guards])
            loaded = b.load(buffer, self.value(base - (width - 1)), width, mask)
            return b.shuffle(loaded, loaded, range(width)[::-1])
        if (not guards or width >= NARROWEST_GUARDED) and (pattern := self.lane_pattern(address)):
            base, offsets = pattern
            if 0 < max(offsets) < min(width, LONGEST_SHUFFLED_STRIDE) * width:
                found, inside = (
                    self._load_shuffled(buffer, base, offsets, guarded=bool(guards)),
                    self.condition(zero_unless),
                )
                return b.apply("select", inside, found, 0) if inside else found
        return b.load(buffer, b.splat(self.value(address), width), width, self.condition(guards))

    def lane_pattern(self, address: Index) -> tuple[Index, list[int]] | None:
        """The lowest address of any lane and each lane's distance from it, if those distances are constant."""
        name = str(lane(width := self.width(address)))
        varying = Index(tuple(term for term in address.terms if not term[0].variables.isdisjoint(self.lanes)), 0)
        if varying.variables != {name}:
            return None
        offsets = [varying.substitute({name: constant(n)}).const for n in range(width)]
        return address - varying + min(offsets), [offset - min(offsets) for offset in offsets]

    def _load_shuffled(self, buffer: SSAValue, base: Index, wanted: Sequence[int], *, guarded: bool) -> SSAValue:
        """Load the vectors that the elements lie in, going no further than the last element, and pick them out. Where
        some of the elements may not exist, the loads stay inside the buffer."""
        b, width, span = self.b, len(wanted), max(wanted) + 1
        size, result = min(width, 1 << span.bit_length() - 1), None
        for start in (min(start, span - size) for start in range(0, span, size)):
            self.use_lanes(size)
            inside = bounds_guards([base + start + lane(size)], [size_of(buffer)]) if guarded else ()
            part = b.load(buffer, self.value(base + start), size, self.condition(inside))
            part = b.shuffle(part, part, [min(max(x - start, 0), size - 1) for x in wanted])
            result = (
                b.shuffle(result, part, [n + width * (x >= start) for n, x in enumerate(wanted)]) if result else part
            )
        assert result
        return result

    def is_scattered(self, address: Index) -> bool:
        """Whether a vector's elements lie too far apart to be picked out of whole vectors."""
        width, linear = self.width(address), self.along_lanes(address)
        offsets = [abs(linear[1]) * (width - 1)] if linear else (self.lane_pattern(address) or (0, [width * width]))[1]
        return max(offsets) >= min(width, LONGEST_SHUFFLED_STRIDE) * width

    def load_transposed(self, buffer: SSAValue, places: Mapping[Index, Sequence[Index]]) -> None:
        """Where scattered vectors are neighbours, load the rows of their rectangle and turn it, for `load` to find.
        `places` has the guards of each address."""
        b, width, wanted = self.b, self.width(*places), dict(places)
        name = str(lane(width))
        for address in sorted(places, key=lambda address: address.const):
            guards, run = places[address], list[Index]()
            while len(run) < min(width, size_of(buffer)) and wanted.get(address + len(run)) == guards:
                run.append(address + len(run))
            is_square = len(run) == width and not guards
            if (
                len(run) < 2
                or address.variables & self.lanes.keys() != {name}
                or (width < NARROWEST_GUARDED and not is_square)
            ):
                continue
            size = 1 << (len(run) - 1).bit_length()
            mask = b.constant(np.arange(size) < len(run), BOOL, size) if len(run) < size else None
            starts = [address.substitute({name: constant(n)}) for n in range(width)]
            if guards:  # what is loaded for a lane that does not count may come from anywhere
                starts = [minimum(maximum(start, 0), size_of(buffer) - len(run)) for start in starts]
            rows = [b.load(buffer, self.value(start), size, mask) for start in starts]
            b.known.update(zip([(buffer, column) for column in run], swap_bits(b, _end_to_end(b, rows))))
            for column in run:
                del wanted[column]

    def store(self, value: SSAValue, buffer: SSAValue, address: Index, guards: Sequence[Index]) -> None:
        b, width, (base, stride) = self.b, self.width(address, *guards), self.along_lanes(address) or (address, None)
        index = self.value(base) if width == 1 or stride == 1 else b.splat(self.value(address), width)
        b.store(b.splat(b.cast(value, dtype_of(buffer)), width), buffer, index, self.condition(guards))


def _end_to_end(b: UopBuilder, rows: list[SSAValue]) -> list[SSAValue]:
    """Short rows as squares side by side: as many vectors as a row has lanes."""
    side = lanes_of(rows[0])
    while len(rows) > side:
        firsts = [n for n in range(len(rows)) if not n & side]
        rows = [b.shuffle(rows[n], rows[n + side], range(2 * lanes_of(rows[n]))) for n in firsts]
    return rows


def swap_bits(b: UopBuilder, vectors: Sequence[SSAValue], lowest: int = 1) -> list[SSAValue]:
    """Each round swaps one bit of the vector's number with one of the lane's, of which the first is worth `lowest`.
    That transposes a square."""
    width, rows = lanes_of(vectors[0]), list(vectors)
    for apart in (1 << n for n in range(len(rows).bit_length() - 1)):
        bit = apart * lowest
        low = [width + n - bit if n & bit else n for n in range(width)]
        high = [width + n if n & bit else n + bit for n in range(width)]
        for n in (n for n in range(len(rows)) if not n & apart):
            pair = rows[n], rows[n + apart]
            rows[n], rows[n + apart] = b.shuffle(*pair, low), b.shuffle(*pair, high)
    return rows
