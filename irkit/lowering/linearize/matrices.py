"""A `matrix` loop as `uop.wave_product`: 32 work-items multiply 16 × 16 matrices together.

Each work-item must own runs of eight rows in one column, with sixteen neighbours in the same rows, and the next sixteen
in the same columns. Where that is not so, `unroll-matrices` must first make it a plain unrolled loop.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from xdsl.ir import Block, SSAValue

from irkit.analysis.products import half_factors
from irkit.core.diagnostics import IrkitError
from irkit.core.index import Index, var
from irkit.dialects import kern, uop
from irkit.dialects.types import F32, size_of, vector
from irkit.dialects.uop import MATRIX_ROWS, MATRIX_SIDE, WAVE
from irkit.lowering.linearize.formulas import Formulas
from irkit.lowering.linearize.points import Point, Spans, doubtful, lane

Place = dict[str, Index]


class UnsuitableMatrix(IrkitError):
    stage: kern.Stage

    @classmethod
    def of(cls, stage: kern.Stage) -> UnsuitableMatrix:
        message = f"the matrix loop of '{stage.label.data}' cannot be a matrix instruction; run 'unroll-matrices' first"
        error = cls.at(stage, message)
        error.stage = stage
        return error


class Run(NamedTuple):
    """Some of a work-item's points, and where it reads each factor on behalf of the wave."""

    points: Sequence[int]
    row: Place
    column: Place


def _used(read: kern.Read, point: Point) -> Place:
    axes = frozenset().union(*(index.variables for index in read.indices.data))
    return {axis: coord.at for axis, coord in point.items() if axis in axes}


def _deal(left: kern.Read, right: kern.Read, points: Sequence[Point], item: Index) -> list[Run] | None:
    [name], columns, runs = item.variables, dict[Any, list[int]](), []
    apart = {
        name: var("wave", 0, item.hi // WAVE) * WAVE + var("half", 0, 1) * MATRIX_SIDE + var("n", 0, MATRIX_SIDE - 1)
    }
    for n, point in enumerate(points):
        columns.setdefault(tuple(_used(right, point).items()), []).append(n)
    for column, members in columns.items():
        if len(members) % MATRIX_ROWS or any("half" in at.substitute(apart).variables for _, at in column):
            return None
        for start in range(0, len(members), MATRIX_ROWS):
            rows = [_used(left, points[n]) for n in members[start : start + MATRIX_ROWS]]
            steps = {axis: (rows[1][axis] - at).const for axis, at in rows[0].items()}
            regular = all(row[axis] == rows[0][axis] + n * steps[axis] for n, row in enumerate(rows) for axis in row)
            if not regular or any("n" in at.substitute(apart).variables for at in rows[0].values()):
                return None
            owner = {name: item // WAVE * WAVE + item % 2 * MATRIX_SIDE}  # the halves of a wave take turns at the rows
            row = {axis: at.substitute(owner) + item % MATRIX_SIDE // 2 * steps[axis] for axis, at in rows[0].items()}
            runs.append(Run(members[start : start + MATRIX_ROWS], row, dict(column)))
    return runs


class MatrixProduct(NamedTuple):
    formulas: Formulas
    axis: str
    factors: Sequence[kern.Read]
    runs: list[Run]

    @staticmethod
    def find(formulas: Formulas, stage: kern.Stage, axis: str, points: Sequence[Point], item: Index) -> MatrixProduct:
        reads, names = (
            half_factors(stage),
            {x for point in points for coord in point.values() for x in coord.at.variables},
        )
        from_loops = all(isinstance(formulas.memory.variables[x].owner, uop.LaunchId | Block) for x in names)
        if from_loops and (item.hi + 1) % WAVE == 0:
            for factors in (reads, reads[::-1]):
                if runs := _deal(factors[0], factors[1], points, item):
                    return MatrixProduct(formulas, axis, factors, runs)
        raise UnsuitableMatrix.of(stage)

    def fresh(self, initial: Sequence[SSAValue]) -> list[SSAValue]:
        return [self.formulas.b.splat(initial[0], MATRIX_ROWS)] * len(self.runs)

    def _factor(self, read: kern.Read, place: Place, spans: Spans) -> SSAValue:
        """A row or a column that lies outside the stage may be anything, since it reaches only such results."""
        place = place | {axis: spans[axis].start for axis in read.stage.reduced}
        place[self.axis] += lane(MATRIX_SIDE)
        buffer, layout = self.formulas.storage[read.source]
        address, memory = layout.address([index.substitute(place) for index in read.indices.data]), self.formulas.memory
        inside = doubtful(address, -address + (size_of(buffer) - 1))
        found = memory.load(buffer, address, inside, doubtful(spans[self.axis].size - lane(MATRIX_SIDE) - 1))
        return memory.b.splat(found, MATRIX_SIDE)

    def accumulate(self, spans: Spans, totals: Sequence[SSAValue]) -> list[SSAValue]:
        """There is a vector of totals for each run."""
        self.formulas.memory.use_lanes(MATRIX_SIDE)
        b, results = self.formulas.b, list[SSAValue]()
        for run, total in zip(self.runs, totals):
            pair = [self._factor(read, place, spans) for read, place in zip(self.factors, (run.row, run.column))]
            results.append(b.create(uop.WaveProduct, [*pair, total], [vector(F32, MATRIX_ROWS)]).result)
        return results

    def by_points(self, totals: Sequence[SSAValue]) -> list[SSAValue]:
        found = {n: (total, row) for run, total in zip(self.runs, totals) for row, n in enumerate(run.points)}
        return [self.formulas.b.shuffle(total, total, [row]) for total, row in map(found.__getitem__, sorted(found))]
