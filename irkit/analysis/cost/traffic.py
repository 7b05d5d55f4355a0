"""The bytes that must come into a cache of a given size.

What one turn of a loop touches is still there in the next if it fits, so the whole loop then brings in each byte once.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import ceil, prod
from typing import NamedTuple

from irkit.analysis.cost.nests import Access, Nest
from irkit.analysis.memory import CACHE_LINE
from irkit.core.index import Atom

STREAMS = 32
"""That a processor's prefetcher can follow at once."""

Key = tuple[str, int]
"""The inside of so many loops of a stage."""


class Footprint(NamedTuple):
    bytes: float
    runs: float


class Ring(NamedTuple):
    """What a nest does inside some of the loops that are around its block."""

    key: Key
    times: float
    footprints: dict[str, Footprint]


def _span(atom: Atom, access: Access, extents: Mapping[str, float]) -> float:
    """About how many values it takes."""
    if not atom.args:
        return extents[atom.text] if atom.text in extents else prod(extents[name] for name in access.follows)
    inner = 1 + sum(abs(weight) * (_span(x, access, extents) - 1) for arg in atom.args for x, weight in arg.terms)
    return ceil(inner / atom.args[1].const) if atom.kind == "floordiv" else min(inner, atom.hi - atom.lo + 1)


def _footprint(access: Access, extents: Mapping[str, float]) -> Footprint:
    """Terms of the address extend a run, from the shortest pitch up, for as long as they overlap or nearly touch."""
    counts, unit, gap = [1.0], 1, CACHE_LINE // access.element
    for pitch, atom in access.pitches:
        span = _span(atom, access, extents)
        if span > 1 and pitch <= max(unit * counts[-1], gap):
            counts[-1] += (span - 1) * pitch / unit
        elif span > 1:
            counts.append(span)
            unit = pitch
    runs = min(prod(counts[1:]), access.size / counts[0])
    return Footprint(runs * counts[0] * access.element, runs)


def footprints(nest: Nest, extents: Mapping[str, float]) -> dict[str, Footprint]:
    """Of each tensor that a tile of the nest reads or writes. Several reads of one are taken to be near each other."""
    extents = {**nest.extents, **extents}
    stored = _footprint(nest.store, extents)
    found = {nest.stage.name: Footprint(stored.bytes * nest.stage.element_bytes / nest.store.element, stored.runs)}
    for access in nest.distinct_accesses:
        own = _footprint(access, extents)
        found[access.source] = max(own, found.get(access.source, own))
    return found


def _run(rings: Sequence[Ring], source: str) -> float:
    """The bytes that are read in a row. A loop goes on with the runs of its last turn, if there were few of them."""
    found = [ring.footprints[source] for ring in reversed(rings)]
    size, runs = next((footprint for footprint in found if footprint.runs > STREAMS), found[-1])
    return size / runs if size else 1


def misses(
    nests: Sequence[Sequence[Ring]], homes: Mapping[str, Key], capacity: float, restart: int
) -> list[dict[str, tuple[float, float]]]:
    """For each nest and tensor, how often it is brought in and at what cost in bytes.

    Each nest has its rings from the outermost in. `homes` says where each stage in scratch memory is allocated.
    Beginning a new run of memory costs as much as `restart` bytes."""
    working: dict[Key, dict[str, float]] = {}
    for rings in nests:
        held: dict[str, float] = {}  # further out than its home, scratch memory is only used again
        for key, _, found in reversed(rings):
            sizes = working.setdefault(key, {})
            for source, (size, _) in found.items():
                sizes[source] = max(sizes.get(source, 0), held.get(source, size))
                if homes.get(source) == key:
                    held[source] = size
    fits = {key: sum(sizes.values()) <= capacity for key, sizes in working.items()}
    results, present = [], set[tuple[Key, str]]()
    for rings in nests:
        depth = next((n for n, ring in enumerate(rings[1:]) if fits[ring.key]), len(rings) - 1)
        kept, own = rings[min(depth + 1, len(rings) - 1)].key, {}
        for source in rings[0].footprints:
            if (source in homes and fits[homes[source]]) or (fits[kept] and (kept, source) in present):
                continue
            present.add((kept, source))
            home = next((n for n, ring in enumerate(rings) if ring.key == homes.get(source)), 0)
            _, times, found = rings[max(depth, home)]
            size = found[source].bytes
            own[source] = times, size if source in homes else size * (1 + restart / _run(rings[depth:], source))
        results.append(own)
    return results
