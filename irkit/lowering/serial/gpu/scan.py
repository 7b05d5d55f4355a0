"""A scan in tiles. Where a line is longer than a tile, the tiles' totals are found and scanned first."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from math import prod

from xdsl.ir import SSAValue

from irkit.core.index import Index, flatten, maximum, unflatten
from irkit.dialects import tn, uop
from irkit.dialects.types import DType, buffer, dtype_of, shape_of, tensor
from irkit.lowering.linearize.points import bounds_guards
from irkit.lowering.serial.gpu.launches import BANKS, PER_ITEM, Launches, LocalTile, power_above
from irkit.lowering.serial.kernel import SerialKernel, Values, around
from irkit.lowering.serial.scan import neutral


class Tiling:
    """Of a tensor with three axes, of which the middle one is scanned."""

    def __init__(self, combiner: str, dtype: DType, shape: Sequence[int], size: int) -> None:
        self.combiner, self.dtype, self.shape = combiner, dtype, shape
        outer, length, inner = map(power_above, shape)
        span = max(PER_ITEM, min(length, size // min(inner, BANKS)))
        width = min(inner, size // span)
        self.tile = min(outer, size // (span * width)), span, width
        self.counts = [-(-extent // step) for extent, step in zip(shape, self.tile)]
        self.totals = shape[0], self.counts[1] - 1, shape[2]
        """Their shape. Nothing needs the total of a line's last tile."""

    def write_totals(self, k: SerialKernel) -> None:
        group = Group(self, k, [self.counts[0], self.totals[1], self.counts[2]])
        total = group.scan_between_items(group.scan_own(k.buffers[0])[-1])
        place = group.place_of_total(group.number[1])
        is_last = group.part - (self.tile[1] // PER_ITEM - 1)
        k.memory.store(total, k.buffers[1], flatten(place, self.totals), [is_last, *bounds_guards(place, self.totals)])

    def write_scan(self, k: SerialKernel) -> None:
        """What lies beyond the end of a line may be anything, since it reaches only what comes after it."""
        (source, *totals, target), group = k.buffers, Group(self, k, self.counts)
        own = group.scan_own(source)
        before = group.of_earlier_item(group.scan_between_items(own[-1]), 1)
        if totals:
            place = group.place_of_total(maximum(group.number[1] - 1, 0))
            carried = k.memory.load(totals[0], flatten(place, self.totals), bounds_guards(place, self.totals))
            before = group.combine(group.unless_first(group.number[1] - 1, carried), before)
        for value, slot in zip(own, group.slots):
            group.tile.store([group.combine(before, value)], slot)
        group.write(target)


class Group:
    """Each work-item has one part of a line of the tile: `PER_ITEM` elements that follow one another."""

    def __init__(self, t: Tiling, k: SerialKernel, counts: Sequence[int]) -> None:
        self.t, self.k, self.b = t, k, k.b
        rows, span, width = t.tile
        number, self.item = k.in_groups(prod(counts), prod(t.tile) // PER_ITEM)
        self.number = unflatten(number, counts)
        self.row, self.part, self.column = unflatten(self.item, [rows, span // PER_ITEM, width])
        self.tile = LocalTile(k, [t.dtype], prod(t.tile))
        self.slots = [
            self.tile.slot(flatten([self.row, self.part * PER_ITEM + n, self.column], t.tile)) for n in range(PER_ITEM)
        ]
        self.board = k.b.create(uop.Alloc, (), [buffer(t.dtype, (k.items,))], space="local").result

    def at(self, slot: Index) -> tuple[Index, Sequence[Index]]:
        """Its address in the tensor, and the guards."""
        t = self.t
        place = [n * step + offset for n, step, offset in zip(self.number, t.tile, unflatten(slot, t.tile))]
        return flatten(place, t.shape), bounds_guards(place, t.shape)

    def place_of_total(self, number: Index) -> list[Index]:
        return [self.number[0] * self.t.tile[0] + self.row, number, self.number[2] * self.t.tile[2] + self.column]

    def combine(self, earlier: SSAValue, later: SSAValue) -> SSAValue:
        return self.b.apply(self.t.combiner, earlier, later)

    def unless_first(self, guard: Index, value: SSAValue) -> SSAValue:
        """The value, or where the guard is negative one that changes nothing."""
        return self.b.apply("select", self.k.holds([guard]), value, neutral(self.t.combiner, self.t.dtype))

    def scan_own(self, source: SSAValue) -> Values:
        def fetch(n: Index) -> None:
            self.tile.store([self.b.cast(self.k.memory.load(source, *self.at(n)), self.t.dtype)], self.tile.slot(n))

        self.tile.each(self.item, fetch)
        return list(accumulate((self.tile.load(slot)[0] for slot in self.slots), self.combine))

    def write(self, target: SSAValue) -> None:
        tile = self.tile
        tile.each(self.item, lambda n: self.k.memory.store(tile.load(tile.slot(n))[0], target, *self.at(n)))

    def of_earlier_item(self, value: SSAValue, parts: int) -> SSAValue:
        """What the work-item so many parts before this one gives."""
        memory = self.k.memory
        memory.store(value, self.board, self.item, ())
        found = memory.load(self.board, maximum(self.item - parts * self.t.tile[2], 0), ())
        return self.unless_first(self.part - parts, found)

    def scan_between_items(self, total: SSAValue) -> SSAValue:
        for level in range((self.t.tile[1] // PER_ITEM).bit_length() - 1):
            total = self.combine(self.of_earlier_item(total, 1 << level), total)
        return total


def _scan(launches: Launches, combiner: str, x: SSAValue, axis: int) -> SSAValue:
    dtype = dtype_of(x).wide
    t = Tiling(combiner, dtype, around(shape_of(x), axis), launches.largest_tile(2 * dtype.bytes))
    totals = launches.run("totals", [x], [tensor(dtype, t.totals)], t.write_totals) if t.totals[1] else ()
    scanned = map(partial(_scan, launches, combiner, axis=1), totals)
    return launches.run("scan", [x, *scanned], [x.type], t.write_scan)[0]


def lower_scan(op: tn.Scan, launches: Launches) -> Values | None:
    """A product of floats may leave their range in one order and not in another, so it keeps its order."""
    is_product = op.combiner.data == "mul" and dtype_of(op.input).kind == "f"
    if is_product or shape_of(op.input)[op.axis.data] <= PER_ITEM:
        return None
    return [_scan(launches, op.combiner.data, op.input, op.axis.data)]
