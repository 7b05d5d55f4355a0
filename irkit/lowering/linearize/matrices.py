"""A `matrix` loop as `uop.wave_product`: 32 work-items multiply 16 × 16 matrices together.

The work-items must own their results as the machine's layout has it. Where that is not so, `unroll-matrices` must first
make it a plain unrolled loop.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

from xdsl.ir import Block, SSAValue

from irkit.analysis.products import half_factors
from irkit.core.diagnostics import IrkitError
from irkit.core.index import ZERO, Index, var
from irkit.dialects import kern, uop
from irkit.dialects.types import lanes_of, size_of
from irkit.dialects.uop.waves import MATRIX_SIDE, TOTALS, WAVE, Owners, WaveLayout
from irkit.lowering.linearize.formulas import Formulas
from irkit.lowering.linearize.points import Point, Span, Spans, doubtful, lane

Place = tuple[tuple[str, Index], ...]
"""A row or a column, by the axes that its factor's read uses."""


class UnsuitableMatrix(IrkitError):
    stage: kern.Stage

    @classmethod
    def of(cls, stage: kern.Stage) -> UnsuitableMatrix:
        message = f"the matrix loop of '{stage.label.data}' cannot be a matrix instruction; run 'unroll-matrices' first"
        error = cls.at(stage, message)
        error.stage = stage
        return error


class Run(NamedTuple):
    """The points of one instruction's totals, and where a work-item reads each factor on behalf of the wave."""

    points: Sequence[int]
    rows: Sequence[Place]
    columns: Sequence[Place]


def _used(read: kern.Read, point: Point) -> Place:
    axes = frozenset().union(*(index.variables for index in read.indices.data))
    return tuple((axis, coord.at) for axis, coord in point.items() if axis in axes)


def _given(own: Sequence[Place], owners: Owners, item: Index, across: int, shared_along: str) -> list[Place] | None:
    """The rows or the columns that a work-item gives, from those that it has totals in. These must be evenly spaced,
    and the same for the work-items `along` a row or `down` a column."""
    [name], first = item.variables, own[0]
    apart = var("wave", 0, item.hi // WAVE) * WAVE + var("down", 0, WAVE // across - 1) * across
    apart += var("along", 0, across - 1)
    steps = [(second - at).const for (_, at), (_, second) in zip(first, own[1] if len(own) > 1 else first)]

    def place(origin: Place, n: Index | int) -> Place:
        return tuple((axis, at + n * step) for (axis, at), step in zip(origin, steps))

    if any(x != place(first, n) for n, x in enumerate(own)):
        return None
    if any(shared_along in at.substitute({name: apart}).variables for _, at in first):
        return None
    return [
        place(tuple((axis, at.substitute({name: item // WAVE * WAVE + owner})) for axis, at in first), n)
        for owner, n in owners(item % WAVE)
    ]


def _chunks(places: Sequence[Place], size: int) -> Iterator[Sequence[Place]]:
    return (places[start : start + size] for start in range(0, len(places), size))


def _deal(factors: Sequence[kern.Read], points: Sequence[Point], item: Index, layout: WaveLayout) -> list[Run] | None:
    numbers = {(_used(factors[0], point), _used(factors[1], point)): n for n, point in enumerate(points)}
    rows_of, blocks, runs = dict[Place, list[Place]](), dict[tuple[Place, ...], list[Place]](), []
    for row, column in numbers:
        rows_of.setdefault(column, []).append(row)
    for column, rows in rows_of.items():
        blocks.setdefault(tuple(rows), []).append(column)
    height, width = layout.totals
    if len(numbers) < len(points) or any(
        len(rows) % height or len(columns) % width for rows, columns in blocks.items()
    ):
        return None
    for all_rows, all_columns in blocks.items():
        for own_columns, own_rows in product(_chunks(all_columns, width), _chunks(all_rows, height)):
            left = _given(own_rows, layout.rows, item, layout.across, "along")
            right = _given(own_columns, layout.columns, item, layout.across, "down")
            if not (left and right):
                return None
            runs.append(Run([numbers[pair] for pair in product(own_rows, own_columns)], left, right))
    return runs


class MatrixProduct(NamedTuple):
    formulas: Formulas
    axis: str
    factors: Sequence[kern.Read]
    runs: list[Run]
    start: Index
    """Of this work-item's part of each row and column."""
    depth: int

    @staticmethod
    def find(
        formulas: Formulas, stage: kern.Stage, axis: str, points: Sequence[Point], item: Index, layout: WaveLayout
    ) -> MatrixProduct:
        reads = half_factors(stage)
        names = {x for point in points for coord in point.values() for x in coord.at.variables}
        from_loops = all(isinstance(formulas.memory.variables[x].owner, uop.LaunchId | Block) for x in names)
        if from_loops and names.isdisjoint(formulas.memory.lanes) and (item.hi + 1) % WAVE == 0:
            for factors in (reads, reads[::-1]):
                if runs := _deal(factors, points, item, layout):
                    return MatrixProduct(formulas, axis, factors, runs, ZERO + layout.start(item % WAVE), layout.depth)
        raise UnsuitableMatrix.of(stage)

    def fresh(self, initial: Sequence[SSAValue]) -> list[SSAValue]:
        return [self.formulas.b.splat(initial[0], len(self.runs[0].points))] * len(self.runs)

    def _part(self, read: kern.Read, where: Place, spans: Spans) -> SSAValue:
        """A row or a column that lies outside the stage may be anything, since it reaches only such results."""
        place, offset = dict(where) | {axis: spans[axis].start for axis in read.stage.reduced}, lane(self.depth)
        place[self.axis] += self.start + offset
        buffer, layout = self.formulas.storage[read.source]
        address, memory = layout.address([index.substitute(place) for index in read.indices.data]), self.formulas.memory
        inside = doubtful(address, -address + (size_of(buffer) - 1))
        found = memory.load(buffer, address, inside, doubtful(spans[self.axis].size - self.start - offset - 1))
        return memory.b.splat(found, self.depth)

    def _factor(self, read: kern.Read, places: Sequence[Place], spans: Spans) -> SSAValue:
        parts: list[Any] = [self._part(read, place, spans) for place in places]
        return reduce(lambda x, y: self.formulas.b.shuffle(x, y, range(2 * lanes_of(x))), parts)

    def accumulate(self, spans: Spans, totals: Sequence[SSAValue]) -> list[SSAValue]:
        """There is a vector of totals for each run."""
        self.formulas.memory.use_lanes(self.depth)
        b, results, (start, size) = self.formulas.b, list(totals), spans[self.axis]
        for offset in range(0, size.hi, MATRIX_SIDE):
            left = spans | {self.axis: Span(start + offset, size - offset)}
            for n, run in enumerate(self.runs):
                pair = [self._factor(read, places, left) for read, places in zip(self.factors, (run.rows, run.columns))]
                results[n] = b.create(uop.WaveProduct, [*pair, results[n]], [TOTALS]).result
        return results

    def by_points(self, totals: Sequence[SSAValue]) -> list[SSAValue]:
        found = {n: (total, at) for run, total in zip(self.runs, totals) for at, n in enumerate(run.points)}
        return [self.formulas.b.shuffle(total, total, [at]) for total, at in map(found.__getitem__, sorted(found))]
