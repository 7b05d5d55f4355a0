"""The candidates for a nest's block: which variable goes into lanes, and how many points are computed together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from math import gcd, inf, prod

from irkit.analysis.cost.arithmetic import (
    LONGEST_SHUFFLED_STRIDE,
    POINTERS,
    Block,
    Cut,
    Layouts,
    cycles,
    likely_cycles,
    neighbours,
    reach,
)
from irkit.analysis.cost.nests import Access, Nest, Term
from irkit.core.index import ceil_div
from irkit.core.machine import Machine

Lanes = tuple[tuple[str, int], ...]
"""One spatial variable, or a reduced one for each outermost reduction, with the width of its vectors."""

MOST_OPS = 200
"""In the unrolled body of a loop, for the sake of compile time. A map gains less by unrolling, so it gets an eighth."""
CODE_SHARE, CODE_CYCLES = 0.0004, 2
"""For each op that it adds to the code, a block must save this share of its time, and so many cycles."""
RAGGED = 0.02
"""The share of time that steps which do not divide their axis lose later, in uneven tasks."""
SPARE = 2
"""Registers for a scalar operand, and for LLVM, which now and then spills a block that takes the very last one."""
TURNING_OPS = 6
"""For each vector of a square that is transposed."""
MOST_ROWS, MOST_STREAMS, MOST_CHAINS = 12, 8, 4
"""Rows of a block that share vectors; that also read vectors of their own, since more might not fit the ways of a set
of the cache; and that share nothing, and so only hide latency."""


def evenly(extent: int, most: int) -> int:
    """The least step that covers an extent in as few turns as `most` does."""
    return ceil_div(extent, ceil_div(extent, most))


def width_for(extent: int, lanes: int) -> int:
    return min(lanes, 1 << (extent - 1).bit_length())


def wanted_layouts(nest: Nest, lanes: Lanes) -> dict[str, int]:
    """Those in which the lanes are neighbours."""
    pairs = (
        (x.source, x.dimension(name)) for x in (*nest.accesses, nest.store) for name, _ in lanes if not x.is_argument
    )
    return {source: dimension for source, dimension in reversed(list(pairs)) if dimension is not None}


@lru_cache(1 << 10)
def lane_choices(nest: Nest, machine: Machine) -> list[tuple[float, Lanes]]:
    """Each with the time that it could take. The most promising come first."""

    def along(name: str) -> Lanes:
        width = width_for(nest.extents[name], nest.lanes(machine))
        return ((name, width),) if width > 1 else ()

    def time(lanes: Lanes) -> float:
        block = {name: Cut(width, width) for name, width in lanes}
        return cycles(nest, {}, block, wanted_layouts(nest, lanes), machine)

    across: Lanes = ()
    for outermost in (term for term in nest.reductions if len(term.lineage) == 1):
        inside = [term for term in nest.reductions if outermost in term.lineage and not term.stage.ordered]
        options = [along(name) for term in reversed(inside) for name in reversed(term.own)] or [()]
        across += options[0] if len(options) == 1 else min(options, key=time)
    choices = dict.fromkeys([*map(along, reversed(nest.stage.spatial)), across])
    if len(choices) > 1 and nest.stage.size > nest.lanes(machine) and not nest.reductions:
        choices.pop((), None)
    return sorted(((likely_cycles(nest, dict(lanes), machine), lanes) for lanes in choices), key=lambda x: x[0])


def _turned(nest: Nest, lanes: Lanes, layouts: Layouts) -> dict[str, int]:
    """The variables whose unrolling would turn a gather into loads of a square, each with the square's side."""
    found: dict[str, int] = {}
    for (lane, width), access in product(lanes, nest.distinct_accesses):
        distance = reach(access, lane, width, width, layouts)
        if distance is None or distance >= LONGEST_SHUFFLED_STRIDE * width:
            found |= {x: width for x in nest.extents if x in access.variables and neighbours(access, x, layouts)}
    return found


def _is_lookup(access: Access, name: str) -> bool:
    return name in access.follows


def registers_per_vector(nest: Nest, name: str, cut: Cut, layouts: Layouts, machine: Machine) -> int:
    """Long vectors suit plain loads, lookups, whose latency they hide, and no conditions."""
    joined = gcd(cut.step // cut.width, machine.longest_vector, 64 // cut.width or 1)
    if any(name in term.switches for term in nest.terms):
        return 1
    for count in (n for n in (4, 2) if n <= joined):
        width = cut.width * count
        plain = (x for x in (*nest.accesses, nest.store) if not _is_lookup(x, name))
        if all(reach(x, name, width, width, layouts) in (0, width - 1) for x in plain):
            return count
    return 1


def _code(nest: Nest, block: Block, layouts: Layouts, machine: Machine) -> float:
    """About how many ops it comes to."""
    counts = {
        name: cut.step / (cut.width * registers_per_vector(nest, name, cut, layouts, machine) if cut.width > 1 else 1)
        for name, cut in block.items()
    }
    lanes = tuple((name, cut.width) for name, cut in block.items() if cut.width > 1)
    turning = TURNING_OPS if block.keys() & _turned(nest, lanes, layouts).keys() else 0
    return sum(
        (term.ops + (0 if term.parent else len(term.accesses) + 2) + (turning if term is nest.hottest else 0))
        * prod([counts.get(name, 1) for name in term.scope])
        for term in nest.terms
    )


def _for_map(nest: Nest, lanes: Lanes, layouts: Layouts, machine: Machine) -> Iterator[Block]:
    if not lanes:
        yield {}
        return
    [(lane, width)], [term] = lanes, nest.terms
    longest, size = ceil_div(nest.extents[lane], width), term.ops + len(term.accesses) + 1
    if lane in term.switches and longest * size <= 2 * MOST_OPS:  # unrolled, the conditions are decided here and now
        yield {lane: Cut(width * longest, width)}
        return
    if any(reach(x, lane, width, width, layouts) is None and x.address.stride(lane) is None for x in term.accesses):
        for vectors in range(3, min(longest, 7, MOST_OPS // size) + 1, 2):  # short rows that were joined have a period
            yield {lane: Cut(width * vectors, width, peel=True)}
    joined = registers_per_vector(nest, lane, Cut(width * machine.longest_vector, width), layouts, machine)
    most = joined if machine.longest_vector > 1 else min(MOST_CHAINS, max(1, MOST_OPS // 8 // size))
    yield {lane: Cut(width * min(most, 1 << longest.bit_length() - 1), width, peel=True)}
    for name in _turned(nest, lanes, layouts):
        rows = min(width, nest.extents[name], width_for(max(1, 2 * MOST_OPS // size), width))
        yield {lane: Cut(width, width), name: Cut(rows, peel=True)}


def _short_loops(term: Term, block: Block, turned: Mapping[str, int], budget: int) -> Iterator[tuple[str, Cut]]:
    """The innermost reduced variables are unrolled while they are too short to be worth a loop."""
    for name, extent in reversed(term.own.items()):
        if name in block:
            continue
        if extent > min(budget, 16 if len(term.lineage) > 1 or name in turned else 4):
            if name in turned and budget >= 4:
                yield name, Cut(min(turned[name], 1 << budget.bit_length() - 1), peel=True)
            return
        yield name, Cut(extent)
        budget //= extent


def _for_reductions(nest: Nest, lanes: Lanes, layouts: Layouts, machine: Machine) -> Iterator[Block]:
    hottest, names, turned = max(nest.reductions, key=lambda x: x.points), dict(lanes), _turned(nest, lanes, layouts)
    vectors_read = [x.variables for x in hottest.accesses if not x.variables.isdisjoint(names) or not names]
    axes = [axis for axis, extent in reversed(nest.stage.axes) if axis not in names and extent > 1]
    sharing = [x for x in axes if any(x not in used and not used.isdisjoint(hottest.own) for used in vectors_read)]
    longest = max((ceil_div(nest.extents[name], width) for name, width in lanes), default=1)
    if longest >= MOST_CHAINS and names.keys() & nest.stage.spatial.keys():  # vectors are chains enough
        axes = [axis for axis in axes if axis in turned]
    live = sum(len(term.stage.results) for term in hottest.lineage)
    room = machine.registers - min(hottest.ops, 8) + 2 - len(hottest.lineage)
    ops = sum(max(1, term.ops) for term in nest.terms)
    # Where no instruction takes an operand from memory, a row without a scalar holds its own vectors. Then tall blocks
    # have the fewest loads, since the rows share the other vectors and their windows overlap.
    holds_vectors = bool(sharing) and not machine.broadcasts and len(vectors_read) == len(hottest.accesses)

    def row_choices(vectors: int) -> Iterator[dict[str, int]]:
        operands = vectors if holds_vectors else 1 - machine.broadcasts
        held = vectors * live + operands
        most = min((room - vectors - SPARE * machine.broadcasts) // held, MOST_OPS // (vectors * ops))
        fits = vectors == 1 or (vectors * live + 2 <= room and vectors * ops <= MOST_OPS)
        if fits and not (sharing and most > 1):
            yield {}
        for axis in sharing or dict.fromkeys([*axes[:1], *(x for x in axes if x in turned)]) if most > 1 else ():
            streams = any(axis in used for used in vectors_read)
            limit = min(most, MOST_CHAINS if not sharing else MOST_STREAMS if streams else MOST_ROWS)
            rows = evenly(nest.extents[axis], limit)
            if rows > POINTERS:
                yield {axis: evenly(nest.extents[axis], POINTERS)}
            yield {axis: rows if sharing or rows == nest.extents[axis] else 1 << limit.bit_length() - 1}
            if streams:  # each row takes a register for its vector too, so a square has the fewest loads
                rows = evenly(nest.extents[axis], min(limit, 4))
            columns = min((most - rows if streams else min(most, MOST_ROWS)) // rows, MOST_STREAMS)
            for other in sharing if columns > 1 and (vectors == 1 or not streams) else ():
                if other != axis:
                    yield {axis: rows, other: evenly(nest.extents[other], columns)}

    counts = (2, 3, 4, 1) if holds_vectors else (4, 3, 2, 5, 6, 1) if sharing else (4, 2, 1, 8, 16)
    for vectors in dict.fromkeys(min(longest, n) for n in counts):
        for rows in row_choices(vectors):
            block = {
                name: Cut(width * min(vectors, ceil_div(nest.extents[name], width)), width, True)
                for name, width in lanes
            }
            block |= {axis: Cut(n, peel=axis in turned) for axis, n in rows.items() if n > 1}
            for term in nest.reductions:
                points = prod(cut.step // cut.width for name, cut in block.items() if name in term.scope)
                block |= _short_loops(term, block, turned, MOST_OPS * 4 // 5 // (points * max(1, term.ops)))
            yield block


def _price(nest: Nest, time: float, block: Block, layouts: Layouts, machine: Machine) -> float:
    """A block's cycles, and what it costs outside its own loops: code, uneven tasks, and rows that crowd the cache."""
    peeled = [x for x, cut in block.items() if cut.peel and cut.step < nest.extents[x] and nest.extents[x] % cut.step]
    code, hottest = _code(nest, block, layouts, machine) * 2 ** len(peeled), nest.hottest
    if not hottest.stage.contracts and any(block.get(name, Cut()).width > 1 for name in hottest.own):
        rows = prod(block.get(axis, Cut()).step for axis in nest.stage.spatial)
        crowding = rows * prod(hottest.own.values()) * nest.bits / 8 / machine.l1
        time *= 1 + min(0.5 + 0.01 * rows, crowding)  # past the first-level cache, each row still crowds the second
    return time * (1 + RAGGED * len(peeled)) + (time * CODE_SHARE + CODE_CYCLES) * code


def timed_blocks(nest: Nest, lanes: Lanes, layouts: Layouts, machine: Machine) -> Iterator[tuple[float, Block]]:
    """The likeliest first."""
    blocks = (_for_reductions if nest.reductions else _for_map)(nest, lanes, layouts, machine)
    return ((cycles(nest, {}, block, layouts, machine), block) for block in blocks)


@lru_cache(1 << 11)
def best_block(nest: Nest, lanes: Lanes, settled: frozenset[tuple[str, int]], machine: Machine) -> tuple[float, Block]:
    """With its cycles, for these layouts."""
    layouts, lowest, enough = dict(settled), inf, likely_cycles(nest, dict(lanes), machine)
    for time, block in timed_blocks(nest, lanes, layouts, machine):
        if time < lowest and (price := _price(nest, time, block, layouts, machine)) < lowest:
            lowest, best = price, (time, block)
        if best[0] <= enough:
            break
    return best
