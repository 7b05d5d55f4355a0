"""The cycles that a nest takes while all its data is in the first-level cache."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from irkit.analysis.cost.levels import Sizes, only
from irkit.analysis.cost.nests import Access, Nest, Term
from irkit.analysis.memory import CACHE_LINE
from irkit.core.index import Index, ceil_div, var
from irkit.core.machine import Machine

LONGEST_SHUFFLED_STRIDE = 4
"""Elements that are no further apart are picked out of whole vectors."""

# In cycles. These are waits that a core does not hide, and so come on top of issuing the instructions.
TURN = 0.5
"""For counting a turn of a loop and branching back."""
LOOP = 3
"""For entering and leaving the loop of a reduction."""
SCALAR_LOAD, VECTOR_LOAD = 0.1, 0.3
SPLIT_LOAD = 0.4
"""Of a vector from an argument, which need not be aligned and so lies in two cache lines."""
FAR_LOAD = 0.7
"""More, from a strip of four cache lines of a wide matrix, which is not prefetched and falls into few of the cache's
sets. A wider strip suffers less."""
FAR_LINE = 2
"""The same for the scalars that share a cache line."""
GUARD_OPS = 4
"""For a read that may be outside its tensor."""
POINTERS = 8
"""Rows whose addresses fit in registers. Each further one is loaded again on every turn."""
NEAR_PEAK = 1.2
"""A nest at its best takes about this many times its bare arithmetic."""
LOADS_SHARE = 1.17
"""Of a product's arithmetic, the share that its loads add, times the root of the number of registers."""
STALLS = 0.5
"""Of a formula's time, the share that a lone chain of operations loses in waiting for its own results."""


class Cut(NamedTuple):
    """What one turn of the innermost loop over a variable covers."""

    step: int = 1
    width: int = 1
    """The lanes of its vectors."""
    peel: bool = False
    items: int = 1
    slab: int = 0
    """If the stage's totals go to memory after each so many elements of this reduced variable, that number."""
    run: int = 0
    """The neighbouring elements that a work-item takes before the next one's begin. By default, all its share."""


Block = Mapping[str, Cut]
"""The points that a nest computes together in registers. A variable that is left out has a plain loop."""
Layouts = Mapping[str, int]
"""For stages in scratch memory, the dimension whose elements are neighbours. By default it is the last."""


@lru_cache(1 << 12)
def cover(sizes: Sizes, step: int, width: int, peel: bool) -> tuple[float, float]:
    """The turns that a loop makes over a tile, and the scalars or vectors of them all. A partial step has as many as
    the others, unless it is peeled."""
    turns = vectors = 0.0
    for size, share, bound in sizes:
        own = ceil_div(size, step)
        turns += share * own
        vectors += share * (ceil_div(size, width) if peel else own * ceil_div(min(step, bound), width))
    return turns, vectors


def unrolling(term: Term, sizes: Mapping[str, Sizes], block: Block, lanes: int) -> tuple[float, dict[str, float]]:
    """The turns of a term, and its vectors of at most so many lanes in each turn, along each unrolled variable."""
    total, vectors = 1.0, {}
    for name, extent in term.scope.items():
        if cut := block.get(name):
            turns, count = cover(sizes.get(name) or only(extent), cut.step, min(cut.width, lanes) * cut.items, cut.peel)
            vectors[name] = count / turns if turns else 0
        else:
            turns = cover(sizes[name], 1, 1, False)[0] if name in sizes else extent
        total *= turns
    return total, vectors


@lru_cache(1 << 12)
def _reach(index: Index, name: str, step: int, width: int) -> int | None:
    """How far apart the lanes of a vector are, from the first to the last, if every vector has the same pattern."""
    if (stride := index.stride(name)) is not None:
        return abs(stride) * (width - 1)
    farthest = 0
    for start in range(0, step, width):
        vector = index.substitute({name: var(name, 0, 1 << 20) * step + var("lane", 0, width - 1) + start})
        varying = Index(tuple(term for term in vector.terms if "lane" in term[0].variables), 0)
        if varying.variables - {"lane"}:
            return None
        farthest = max(farthest, int(np.ptp(varying.evaluate({"lane": np.arange(width)}))))
    return farthest


def reach(access: Access, name: str, step: int, width: int, layouts: Layouts) -> int | None:
    """The same for an access. In scratch memory, the lanes must stay within one row."""
    if name not in access.variables:
        return 0
    if name in access.follows:
        return None
    if access.is_argument:
        return _reach(access.address, name, step, width)
    along = layouts.get(access.source, len(access.indices) - 1)
    if any(
        n != along and name in x.variables and _reach(x, name, step, width) != 0 for n, x in enumerate(access.indices)
    ):
        return None
    return _reach(access.indices[along], name, step, width)


def neighbours(access: Access, name: str, layouts: Layouts) -> bool:
    """Whether a step along a variable leads to the next element in memory."""
    if access.is_argument:
        return access.address.stride(name) == 1 and name not in access.follows
    along = layouts.get(access.source, len(access.indices) - 1)
    return bool(access.indices) and all(x.stride(name) == (n == along) for n, x in enumerate(access.indices))


def _gather(access: Access, lane: str, width: int, machine: Machine) -> float:
    """In cycles. A division in its index is done lane by lane."""
    divisions = sum(atom.size // 2 for _, atom in access.pitches if lane in atom.variables)
    return width * machine.gather_cycles * (1 + divisions)


def _is_far(access: Access, term: Term, strip: int, block: Block, machine: Machine) -> bool:
    """Whether a reduction walks down a narrow strip of a matrix, which is too long to stay in the first-level cache."""
    inner = next((name for name in reversed(term.own) if name in access.variables), None)
    if not inner or not access.is_argument or (inner in block and block[inner].width > 1):
        return False
    depth = prod((name in block and block[name].slab) or extent for name, extent in term.own.items())
    pitch = abs(access.address.stride(inner) or 0)
    return pitch > max(strip, 4 * CACHE_LINE // access.element) and depth * pitch * access.element > machine.l1


def _needs_pointers(access: Access, name: str, term: Term, block: Block) -> bool:
    """Whether unrolled rows lie at distances that are not constant. Past the end of an axis, they repeat the last."""
    ragged = term.scope[name] % block[name].step and term.scope[name] > block[name].step and not block[name].peel
    return name in access.variables and bool(ragged or access.address.stride(name) is None)


def _load(
    access: Access, term: Term, lane: str, width: int, block: Block, layouts: Layouts, machine: Machine
) -> tuple[float, float, float]:
    """The loads and the shuffles that one vector takes, and the cycles that it waits."""
    distance = reach(access, lane, block[lane].step, width, layouts)
    if distance == 0:
        return 1, 0, SCALAR_LOAD
    if distance is not None and distance < min(width, LONGEST_SHUFFLED_STRIDE) * width:
        parts = distance // width + 1
        shuffles = 0 if distance == width - 1 else 2 * parts - 1
        if not access.is_argument:
            return parts, shuffles, parts * VECTOR_LOAD
        strip = block[lane].step * access.element
        far = (
            FAR_LOAD * min(2, 4 * CACHE_LINE / strip) if _is_far(access, term, block[lane].step, block, machine) else 0
        )
        return parts, shuffles, parts * (SPLIT_LOAD + far)
    if not access.padded and not access.follows:
        for name, cut in block.items():
            if name != lane and cut.step > 1 and name in term.scope and neighbours(access, name, layouts):
                rows = min(cut.step, width)  # a square is loaded by rows and turned, whatever part of it is used
                return width / rows, width / rows + rows.bit_length(), width / rows * SPLIT_LOAD
    return 0, 0, _gather(access, lane, width, machine)


def _term_cycles(
    nest: Nest, term: Term, sizes: Mapping[str, Sizes], block: Block, layouts: Layouts, machine: Machine
) -> float:
    lanes = nest.lanes(machine)
    turns, vectors = unrolling(term, sizes, block, lanes)
    lane = next((name for name in vectors if block[name].width > 1), "")
    width, points = min(block[lane].width, lanes) if lane else 1, prod(vectors.values())
    ops = loads = waits = 0.0
    for formula in term.formulas:
        if formula.ops:
            ops += formula.ops * prod([n for name, n in vectors.items() if name in formula.variables])
    for access in term.accesses:
        count = prod([n for name, n in vectors.items() if name in access.variables])
        for a, b in access.overlaps:  # a window's taps meet the same elements at neighbouring points
            if a in vectors and b in vectors and lane not in (a, b) and count:
                count *= (vectors[a] + vectors[b] - 1) / (vectors[a] * vectors[b])
        if access.padded:
            ops += count * GUARD_OPS
        if lane in access.variables:
            own = _load(access, term, lane, width, block, layouts, machine)
            loads, ops, waits = loads + count * own[0], ops + count * own[1], waits + count * own[2]
        else:
            loads, waits = loads + count, waits + count * SCALAR_LOAD
            if count > POINTERS and any(_needs_pointers(access, x, term, block) for x in vectors):
                loads, waits = loads + count - POINTERS, waits + count - POINTERS
            if _is_far(access, term, 1, block, machine):
                waits += (
                    FAR_LINE * count / max([n for x, n in vectors.items() if neighbours(access, x, layouts)], default=1)
                )
    if term.ops > 1:
        ops *= 1 + STALLS / max(1, points)
    chain = finish = 0.0
    if term.parent:
        serial = prod(n for name, n in vectors.items() if name in term.own and name != lane)
        chain = machine.latency * serial * (2 if term.stage.combiner in ("max", "min", "fold") else 1)
        totals = points / serial * len(term.stage.results)
        across = totals / vectors[lane] * width.bit_length() * 2 if lane in term.own and vectors[lane] else 0
        finish = (LOOP + totals / machine.issue + across) * unrolling(term.parent, sizes, block, lanes)[0]
    else:
        stores = points * len(nest.stage.results)
        if lane and not neighbours(nest.store, lane, layouts):
            waits += stores * _gather(nest.store, lane, width, machine)
        loads += 2 * stores
    each = max(max(ops, loads) / machine.issue + waits + TURN, chain)
    if not term.parent or term.stage is nest.stage:
        passes = prod(ceil_div(nest.extents[name], cut.slab) for name, cut in block.items() if cut.slab)
        return turns * each + finish * passes if term.parent else turns * each * (2 * passes - 1)
    return turns * each + finish


def cycles(nest: Nest, sizes: Mapping[str, Sizes], block: Block, layouts: Layouts, machine: Machine) -> float:
    """For one tile. It spans the axes that `sizes` leaves out."""
    return sum(_term_cycles(nest, term, sizes, block, layouts, machine) for term in nest.terms)


def _near_peak(machine: Machine) -> float:
    """`NEAR_PEAK` for a contraction. The fewer the registers, the more loads."""
    return 1 + LOADS_SHARE / machine.registers**0.5


def likely_cycles(nest: Nest, lanes: Mapping[str, int], machine: Machine) -> float:
    """About what the best block with these lanes could take. A reduction's block shares what loads it can."""
    total = 0.0
    for term in nest.terms:
        counts = {name: ceil_div(extent, lanes.get(name, 1)) for name, extent in term.scope.items()}
        loads = sum(not term.parent or (x.variables >= term.scope.keys() and not x.overlaps) for x in term.accesses)
        ops = term.formulas[0].ops if term.parent else term.ops
        each = max(ops, loads + (0 if term.parent else 2)) / machine.issue + loads * SCALAR_LOAD
        total += prod(counts.values()) * each * (_near_peak(machine) if term.stage.contracts else NEAR_PEAK)
        for name in term.own.keys() & lanes.keys():
            total += prod([n for x, n in counts.items() if x not in term.own]) * lanes[name].bit_length() * 2
    return total
