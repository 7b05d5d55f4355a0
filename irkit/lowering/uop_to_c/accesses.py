"""Loads and stores of one piece. C has no masks and no gathers, so where they matter each lane goes by itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from xdsl.ir import SSAValue

from irkit.dialects import c
from irkit.dialects.scalar import literal_of, splat_of
from irkit.dialects.types import F32, I32, DType, dtype_of, lanes_of, size_of, vector
from irkit.lowering.uop_to_c.builder import CBuilder


class Place(NamedTuple):
    buffer: SSAValue
    at: Callable[[int], SSAValue]
    """Builds the index of a lane."""
    lanes: int
    consecutive: bool
    mask: SSAValue | None
    """One condition, or one for each lane."""

    @property
    def is_whole(self) -> bool:
        return self.lanes == 1 or (self.consecutive and not (self.mask and lanes_of(self.mask) > 1))

    def lane(self, b: CBuilder, n: int) -> Place:
        mask = b.swizzle(self.mask, [n]) if self.mask and lanes_of(self.mask) > 1 else self.mask
        return Place(self.buffer, lambda _: self.at(n), 1, True, mask)


def _all(b: CBuilder, mask: SSAValue) -> SSAValue:
    known = literal_of(mask)
    return b.value(c.Call, [mask], I32.type, which="all") if known is None else b.constant(known.all(), I32)


def load(b: CBuilder, place: Place, dtype: DType, fill: SSAValue | None, *, may_overread: bool) -> SSAValue:
    """`may_overread` allows reading masked lanes too, as long as they are within the buffer."""
    buffer, index, lanes, consecutive, mask = place
    type = vector(dtype, lanes)
    if mask and fill and splat_of(mask) == 0:
        return fill
    if place.is_whole:
        masking = [mask, fill] if mask and fill and splat_of(mask) is None else []
        return b.value(c.Load, [buffer, index(0), *masking], type)

    def by_lanes() -> SSAValue:
        fills = [fill and b.swizzle(fill, [n]) for n in range(lanes)]
        parts = [load(b, place.lane(b, n), dtype, fills[n], may_overread=False) for n in range(lanes)]
        return b.value(c.Vector, parts, type)

    if not consecutive or size_of(buffer) < lanes:
        return by_lanes()
    assert mask and fill
    first = index(0)

    def whole() -> SSAValue:
        loaded = b.value(c.Load, [buffer, first], type)
        return b.choose(mask, loaded, fill) if may_overread else loaded

    last = min(size_of(buffer) - lanes, dtype_of(first).limits[1])
    inside = b.operator("and", b.operator("ge", first, 0), b.operator("le", first, last))
    if (known := splat_of(safe := inside if may_overread else _all(b, mask))) is not None:
        return whole() if known else by_lanes()
    result = b.variable(type)
    b.branch(safe, lambda: b.assign(result, whole()), lambda: b.assign(result, by_lanes()))
    return b.read(result)


def store(b: CBuilder, place: Place, value: SSAValue) -> None:
    buffer, index, lanes, consecutive, mask = place

    def whole() -> None:
        b.create(c.Store, [buffer, index(0), value])

    def by_lanes() -> None:
        for n in range(lanes):
            store(b, place.lane(b, n), b.swizzle(value, [n]))

    if place.is_whole and mask:
        b.branch(mask, whole)
    elif place.is_whole:
        whole()
    elif consecutive and mask:
        b.branch(_all(b, mask), whole, by_lanes)
    else:
        by_lanes()


def load_from_image(b: CBuilder, place: Place, fill: SSAValue | None, *, aligned: bool) -> SSAValue:
    """`aligned` says that consecutive lanes start at a pixel. The sampler makes every place safe to read."""
    size = c.image_size(place.buffer)
    assert size

    def pixel(index: SSAValue) -> SSAValue:
        number = b.convert(b.operator("shr", index, 2), I32)
        at = [b.operator(name, number, size[0]) for name in ("rem", "div")]
        return b.value(c.ReadImage, [place.buffer, *at], vector(F32, 4))

    def element(index: SSAValue) -> SSAValue:
        part = pixel(index)
        for half in (2, 1):
            low, high = (b.swizzle(part, range(start, start + half)) for start in (0, half))
            part = b.choose(b.convert(b.operator("and", index, half), I32), high, low)
        return part

    if aligned and place.consecutive and place.lanes >= 4:
        parts = [pixel(place.at(n)) for n in range(0, place.lanes, 4)]
    else:
        parts = [element(place.at(n)) for n in range(place.lanes)]
    loaded = b.value(c.Vector, parts, vector(F32, place.lanes)) if len(parts) > 1 else parts[0]
    return b.choose(place.mask, loaded, fill) if place.mask and fill else loaded
