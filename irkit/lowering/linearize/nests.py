"""Emits each stage of a scheduled kernel where its plan puts it: in memory, or in its reader's registers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain
from math import prod

from xdsl.ir import Block, SSAValue

from irkit.analysis.products import before_widening, half_factors
from irkit.analysis.tiles import Tile
from irkit.core.diagnostics import IrkitError
from irkit.core.index import Index, ceil_div, constant
from irkit.core.machine import Machine
from irkit.core.ops import yielded
from irkit.dialects import kern, uop
from irkit.dialects.scalar import identity
from irkit.dialects.types import buffer, dtype_of, lanes_of, shape_of
from irkit.dialects.uop_builder import UopBuilder
from irkit.lowering.linearize.formulas import Formulas, Storage
from irkit.lowering.linearize.groups import Launch
from irkit.lowering.linearize.lanes import Accumulators
from irkit.lowering.linearize.loops import Loops
from irkit.lowering.linearize.matrices import MatrixProduct, UnsuitableMatrix
from irkit.lowering.linearize.memory import Layout, Memory
from irkit.lowering.linearize.points import Point, Spans, doubtful, full_spans, narrowed, unrolled_points

Values = Sequence[SSAValue]

MOST_POINTS = 4096
"""That may be unrolled together."""


class Linearizer:
    def __init__(self, kernel: kern.Kernel, machine: Machine | None) -> None:
        self.kernel, self.plans, self.wave_layout = kernel, kernel.plans, uop.wave_layout(machine)
        tensors = uop.kernel_parameters(kernel)
        self.block = Block(arg_types=[buffer(dtype_of(value), shape_of(value)) for value in tensors])
        self.b = UopBuilder(self.block, kernel.location)
        self.memory = Memory(self.b)
        self.formulas = Formulas(self.memory, self.in_registers)
        for value, argument in zip(tensors, self.block.args):
            self.formulas.storage[value] = Storage(argument, Layout.row_major(shape_of(value)))
            argument.name_hint = value.name_hint
        for plan in reversed(self.plans.values()):
            self.memory.use_lanes(plan.width)
        self.independent: set[kern.Stage] = set()
        """The stages that a work-item skips if it has no part in them."""
        self.factors = {stage: half_factors(stage) for stage, plan in self.plans.items() if plan.axis_of("matrix")}
        root = kernel.root
        tasks = [ceil_div(root.spatial[x.axis], x.step) for x in self.plans[root].loops if x.kind == "thread"]
        size = max(plan.group_size for plan in self.plans.values())
        shuffles = machine is not None and machine.has("shuffles")
        if size > 1 and (self.factors or shuffles):
            size = ceil_div(size, uop.WAVE) * uop.WAVE
        self.launch = Launch(self.memory, tasks, size, shuffles=shuffles)
        self.loops = Loops(kernel, self.launch, self.in_scratch)

    def run(self) -> Block:
        """The body of the `uop.kernel`."""
        self.in_memory(self.kernel.root, full_spans(self.kernel.root.spatial))
        return self.block

    # Stages in memory.

    def stored(self, stage: kern.Stage) -> Values:
        """The factors of a matrix loop stay in 16 bits."""
        narrow = {read.source for reads in self.factors.values() for read in reads}
        return [before_widening(x) if y in narrow else x for x, y in zip(yielded(stage.body), stage.results)]

    def in_scratch(self, stage: kern.Stage, tile: Tile) -> None:
        b, plan = self.b, self.plans[stage]
        layout = Layout.of_tile(tile, plan.layout, plan.axis_of("vector"), plan.width)
        b.location = stage.location
        for result, value in zip(stage.results, self.stored(stage)):
            dtype = dtype_of(result if stage.over else value)
            memory = b.create(uop.Alloc, (), [buffer(dtype, (layout.size,))], space="local").result
            self.formulas.storage[result], memory.name_hint = Storage(memory, layout), stage.label.data
        spans, guards = self.loops.spans_of(stage, tile)
        if condition := self.memory.condition(guards):
            b.branch(condition, lambda: self.in_memory(stage, spans))
        else:
            self.in_memory(stage, spans)

    def in_memory(self, stage: kern.Stage, spans: Spans) -> None:
        """The loops down to the last rolled one over a spatial axis make tiles. Each is reduced in registers, and then
        stored, or combined with what an earlier turn of an outer reduction loop has stored."""
        plan = self.plans[stage]
        outer = plan.tile_loops(stage.spatial)
        resumed = [loop.axis for loop in plan.loops[:outer] if loop.axis in stage.reduced]
        if resumed and any(dtype_of(result).wide is not dtype_of(result) for result in stage.results):
            raise IrkitError.at(
                stage, "16-bit floats are summed in f32, so their reduction loops must be the innermost"
            )

        def tile(spans: Spans, _: Values) -> Values:
            points = self.points(stage, spans, stage.spatial, 1)
            if self.launch.size > 1 and not self.needs_group(stage, outer):
                self.independent.add(stage)
                return self.launch.unless_idle(plan, points, lambda points: compute(spans, points))
            return compute(spans, points)

        def compute(spans: Spans, points: list[Point]) -> Values:
            if not stage.over:
                for point, frame in zip(points, self.formulas.evaluate(stage, points)):
                    self.store(stage, point, [frame[value] for value in self.stored(stage)])
                return ()
            first = self.memory.condition([-spans[axis].start for axis in resumed])
            earlier = [self.reload(stage, point, first) for point in points] if first else None
            for point, totals in zip(points, self.reduce(stage, points, outer, spans, earlier)):
                self.store(stage, point, totals)
            return ()

        spans = spans | full_spans(stage.reduced)
        self.loops.enter(stage, 0, spans, (), lambda left, _: self.loops.nested(stage, range(outer), left, (), tile))

    def needs_group(self, stage: kern.Stage, depth: int) -> bool:
        """Whether work-items do anything together inside this many of a stage's loops."""
        sources = {read.source.owner for read in stage.reads()}
        inlined = [x for x in sources if isinstance(x, kern.Stage) and not self.plans[x].site]
        return (
            any(loop.axis in stage.reduced for loop in self.plans[stage].items)
            or any(host is stage and inside > depth for host, inside in self.loops.hosted)
            or any(self.needs_group(source, 0) for source in inlined)
        )

    def points(self, stage: kern.Stage, spans: Spans, axes: dict[str, int], times: int) -> list[Point]:
        plan = self.plans[stage]
        order = [axis for axis in dict.fromkeys(loop.axis for loop in plan.loops[::-1]) if axis in axes][::-1]
        widths = [
            prod(plan.turns(x) for x in plan.loops if x.axis == axis and x.kind in ("item", "vector")) for axis in order
        ]
        if times * prod(-(-spans[axis].size.hi // width) for axis, width in zip(order, widths)) > MOST_POINTS:
            raise IrkitError.at(stage, f"the schedule unrolls '{plan.stage}' more than {MOST_POINTS} times")
        if (axis := plan.axis_of("vector")) in axes:
            self.memory.use_lanes(narrowed(plan.width, spans[axis].size.hi))
        items = self.launch.turns(plan)
        return unrolled_points(spans, order, plan, items, may_repeat=axes.keys() == stage.spatial.keys())

    def place(self, stage: kern.Stage, point: Point) -> tuple[Index, Sequence[Index]]:
        """The address of a point, and the guards that writing there needs. Lanes may spill into a tile's padding."""
        layout, indices = self.formulas.storage[stage.results[0]].layout, [point[axis].at for axis in stage.spatial]
        guards = doubtful(*(guard for coord in point.values() for guard in coord.guards))
        guards = () if guards and self.plans[stage].site and layout.holds(indices) else guards
        owner = () if stage in self.independent else self.launch.owner_guards(self.plans[stage], stage.reduced)
        return layout.address(indices), (*guards, *owner)

    def store(self, stage: kern.Stage, point: Point, values: Values) -> None:
        self.b.location = stage.location
        for result, value in zip(stage.results, values):
            self.memory.store(value, self.formulas.storage[result].buffer, *self.place(stage, point))

    def reload(self, stage: kern.Stage, point: Point, first: SSAValue) -> Values:
        address, guards = self.place(stage, point)
        strict = guards if self.launch.size > 1 else ()  # what this work-item does not write, another may be writing
        stored = [self.memory.load(self.formulas.storage[x].buffer, address, guards, strict) for x in stage.results]
        return [self.b.apply("select", first, fresh, old) for fresh, old in zip(self.initial(stage), stored)]

    # Stages in registers, and reductions.

    def in_registers(self, stage: kern.Stage, points: list[Point]) -> list[Values]:
        if stage.over:
            return self.reduce(stage, points, 0, full_spans(stage.reduced), None)
        return [[frame[value] for value in yielded(stage.body)] for frame in self.formulas.evaluate(stage, points)]

    def initial(self, stage: kern.Stage) -> Values:
        if not stage.combiner:
            return [self.memory.load(self.formulas.storage[init].buffer, constant(0), ()) for init in stage.inits]
        dtypes = [dtype_of(result).wide for result in stage.results]
        return [self.b.constant(identity(stage.combiner.data, dtype), dtype) for dtype in dtypes]

    def reduce(
        self, stage: kern.Stage, points: list[Point], depth: int, spans: Spans, earlier: list[Values] | None
    ) -> list[Values]:
        """Run the reduction loops from `depth` on for all the points together. `earlier` has the totals so far."""
        b, plan, n = self.b, self.plans[stage], len(stage.results)
        b.location = stage.location
        sums: Accumulators | MatrixProduct
        if stage in self.factors:
            sums = self.matrix_product(stage, points)
        else:
            steps = partial(self.points, stage, axes=stage.reduced, times=len(points))
            sums = Accumulators(self.formulas, stage, plan, points, spans, steps)
        start = fresh = sums.fresh(self.initial(stage))
        if earlier and stage.ordered:
            start = [b.splat(value, lanes_of(like)) for value, like in zip(chain(*earlier), fresh)]

        def run(spans: Spans, totals: Values) -> Values:
            return self.loops.blocked(stage, depth, spans, totals, fresh, sums.accumulate)

        totals = self.loops.enter(stage, -1, spans, start, run)
        b.location = stage.location
        totals = sums.by_points(totals)
        if stage.combiner:
            combine = partial(b.apply, stage.combiner.data)
            totals = self.launch.combine_items(plan, stage.reduced, totals, combine)
            totals = list(map(combine, totals, chain(*earlier))) if earlier else totals
        return [list(map(b.cast, totals[p * n :], map(dtype_of, stage.results))) for p in range(len(points))]

    def matrix_product(self, stage: kern.Stage, points: list[Point]) -> MatrixProduct:
        """The whole group must come to it, and find both factors in memory."""
        sources = [read.source.owner for read in self.factors[stage]]
        in_memory = all(not isinstance(x, kern.Stage) or self.plans[x].site for x in sources)
        together = not any(x in self.independent for x, _ in self.loops.enclosing)
        if not (self.wave_layout and sources and in_memory and together):
            raise UnsuitableMatrix.of(stage)
        axis = self.plans[stage].axis_of("matrix")
        return MatrixProduct.find(self.formulas, stage, axis, points, self.launch.item, self.wave_layout)
