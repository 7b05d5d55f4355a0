"""Evaluates a stage's formula at several points at once, which is what unrolling and vectorising come to."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial, reduce
from typing import Any, NamedTuple

from xdsl.ir import Operation, SSAValue

from irkit.analysis.masks import masking_select
from irkit.core.index import Index
from irkit.core.xdsl_fixes import operands_of, ops_of
from irkit.dialects import kern
from irkit.dialects.types import BOOL, dtype_of, lanes_of, shape_of
from irkit.lowering.linearize.memory import Layout, Memory
from irkit.lowering.linearize.points import Coord, Point, bounds_guards, doubtful

Values = dict[SSAValue, SSAValue]


class Storage(NamedTuple):
    buffer: SSAValue
    layout: Layout


class Formulas:
    def __init__(self, memory: Memory, compute: Callable[[kern.Stage, list[Point]], list[Sequence[SSAValue]]]) -> None:
        self.memory, self.b = memory, memory.b
        self.storage: dict[SSAValue, Storage] = {}
        """Where each tensor is. A stage that is not here is in registers, and `compute` gives its results."""
        self.compute = compute
        self._indexing = cache(lambda op: (op.bounded(), op.dynamic))

    def evaluate(
        self,
        stage: kern.Stage,
        points: Sequence[Point],
        carried: Sequence[Sequence[SSAValue]] = (),
        skip: Collection[Operation] = (),
    ) -> Iterator[Values]:
        """For each point in turn, the values of the body. One point is finished before the next starts, which keeps few
        values alive. Only reads from registers go first and together, so that a reduction has one loop for all."""
        frames: list[Values] = [dict(zip(stage.body.block.args, args)) for args in carried or [()] * len(points)]
        waiting: list[Operation] = []
        for op in ops_of(stage.body.block)[:-1]:
            if isinstance(op, kern.Read) and op.source not in self.storage:
                if op.dynamic:
                    for point, frame in zip(points, frames):
                        self._run(waiting, point, frame)
                    waiting = []
                self._read_registers(op, points, frames)
            elif op not in skip:
                if isinstance(op, kern.Read) and not op.dynamic:
                    self._prepare_transposed(op, points)
                waiting.append(op)
        for point, frame in zip(points, frames):
            self._run(waiting, point, frame)
            yield frame

    def _run(self, ops: Sequence[Operation], point: Point, frame: Values) -> None:
        b, memory = self.b, self.memory
        for op in ops:
            b.location = op.location
            if not isinstance(op, kern.Indexing):
                frame[op.results[0]] = b.copy(op, [frame[operand] for operand in operands_of(op)])
                continue
            coords = self._coords(op, point, frame)
            if isinstance(op, kern.Read):
                frame[op.result] = b.cast(self._load(op, coords), dtype_of(op.result))
            elif isinstance(op, kern.Inside):
                inside = memory.condition(bounds_guards([at for at, _ in coords], op.shape.data))
                frame[op.result] = inside or b.constant(True, BOOL)
            else:
                frame[op.result] = memory.value(coords[0].at, dtype_of(op.result))

    def _coords(self, op: kern.Indexing, point: Point, frame: Values) -> list[Coord]:
        """Each index inherits the guards of the axes that it uses."""
        indices, dynamic = self._indexing(op)
        values = {axis: coord.at for axis, coord in point.items()}
        values |= {name: self.memory.bind(frame[x], *dtype_of(x).limits) for name, x in dynamic.items()}
        return [
            Coord(
                index.substitute(values),
                tuple(g for axis, x in point.items() if axis in index.variables for g in x.guards),
            )
            for index in indices
        ]

    def _address(self, op: kern.Read, coords: Sequence[Coord]) -> Index:
        return self.storage[op.source].layout.address([at for at, _ in coords])

    def _load(self, op: kern.Read, coords: Sequence[Coord]) -> SSAValue:
        guards = doubtful(*(guard for coord in coords for guard in coord.guards))
        inside = bounds_guards([at for at, _ in coords], shape_of(op.source)) if op.padded else ()
        return self.memory.load(self.storage[op.source].buffer, self._address(op, coords), guards, inside)

    def _prepare_transposed(self, op: kern.Read, points: Sequence[Point]) -> None:
        width = self.memory.width(*(coord.at for coord in points[0].values()))
        if op.padded or width == 1 or len(points) == 1:
            return
        first = self._address(op, self._coords(op, points[0], {}))
        if self.memory.width(first) > 1 and self.memory.is_scattered(first):
            each = [self._coords(op, point, {}) for point in points]
            places = {
                self._address(op, coords): doubtful(*(x for _, guards in coords for x in guards)) for coords in each
            }
            self.b.location = op.location
            self.memory.load_transposed(self.storage[op.source].buffer, places)

    def _wanted(self, op: kern.Read, points: Sequence[Point]) -> SSAValue | None:
        """Whether a select lets the value through at any of these points. None unless the read is marked."""
        if kern.SKIPPABLE not in op.attributes or not (mask := masking_select(op)):
            return None
        b, chosen = self.b, []
        for point in points:
            self._run(mask.steps, point, frame := Values())
            chosen.append(frame[mask.condition] if mask.when else b.apply("not", frame[mask.condition]))
        somewhere = reduce(partial(b.apply, "or"), chosen)
        return b.reduce("or", somewhere) if lanes_of(somewhere) > 1 else somewhere

    def _compute_if(self, wanted: SSAValue | None, stage: kern.Stage, at: list[Point]) -> list[Sequence[SSAValue]]:
        if not wanted:
            return self.compute(stage, at)
        values: list[SSAValue] = []

        def compute() -> list[SSAValue]:
            values.extend(value for [value] in self.compute(stage, at))
            return values

        results = self.b.branch(wanted, compute, lambda: [self.b.constant(0, dtype_of(x), lanes_of(x)) for x in values])
        return [[result] for result in results]

    def _read_registers(self, op: kern.Read, points: Sequence[Point], frames: Sequence[Values]) -> None:
        b, source = self.b, op.source.owner
        assert isinstance(source, kern.Stage)
        places, conditions = list[Any](), []
        for point, frame in zip(points, frames):
            coords = self._coords(op, point, frame)
            inside = [bounds_guards([at], [n]) if op.padded else () for (at, _), n in zip(coords, shape_of(op.source))]
            places.append(
                (source, *(Coord(at, doubtful(*guards, *more)) for (at, guards), more in zip(coords, inside)))
            )
            conditions.append([guard for guards in inside for guard in guards])
        wanted = self._wanted(op, points)
        known = {} if wanted else b.known  # what was skipped for these points may be needed for others
        if missing := [place for place in dict.fromkeys(places) if place not in known]:
            at = [dict(zip(source.spatial, place[1:])) for place in missing]
            known.update(zip(missing, self._compute_if(wanted, source, at)))
        b.location = op.location
        for frame, place, guards in zip(frames, places, conditions):
            value, inside_ = known[place][source.results.index(op.source)], self.memory.condition(guards)
            frame[op.result] = b.apply("select", inside_, value, 0) if inside_ else value
