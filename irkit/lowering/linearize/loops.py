"""Emits a stage's rolled loops, and at the top of each the stages whose site it is."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.ir import SSAValue

from irkit.analysis.outline import outline
from irkit.analysis.tiles import Tile, needed_tiles
from irkit.core.index import Index, constant, maximum, minimum
from irkit.dialects import kern
from irkit.lowering.linearize.groups import Launch
from irkit.lowering.linearize.points import Span, Spans, last_step, tile_of

Values = Sequence[SSAValue]
Body = Callable[[Spans, Values], Values]
"""Emits the inside of a loop: takes what is left of each axis and the carried values, and gives the next."""


class Loops:
    def __init__(self, kernel: kern.Kernel, launch: Launch, in_scratch: Callable[[kern.Stage, Tile], None]) -> None:
        self.outline, self.plans, self.launch, self.in_scratch = outline(kernel), kernel.plans, launch, in_scratch
        self.hosted: dict[tuple[kern.Stage, int], list[kern.Stage]] = {}
        for stage in (stages := kernel.stages).values():
            if site := self.plans[stage].site:
                host = stages[site.stage]
                self.hosted.setdefault((host, self.plans[host].depth(site)), []).append(stage)
        self.enclosing: list[tuple[kern.Stage, Spans]] = []
        """The stages whose loops are open, each with what is left of its axes."""
        self.limits: list[dict[str, Tile]] = []
        """The tiles that the enclosing sites reckoned with. Nothing beyond them has its inputs."""

    def nested(self, stage: kern.Stage, depths: range, spans: Spans, carried: Values, body: Body) -> Values:
        if not depths:
            return body(spans, carried)
        return self.loop(
            stage, depths[0], spans, carried, lambda left, state: self.nested(stage, depths[1:], left, state, body)
        )

    def loop(self, stage: kern.Stage, depth: int, spans: Spans, carried: Values, body: Body) -> Values:
        memory, (axis, step, kind, peel) = self.launch.memory, self.plans[stage].loops[depth]
        b = memory.b
        start, count = spans[axis]
        full, rest = count // step, count % step

        def enter(turn: Index, size: Index, state: Values) -> Values:
            return self.enter(
                stage, depth + 1, spans | {axis: Span(start + turn * step, maximum(size, 1))}, state, body
            )

        def step_of(turn: Index) -> Index:
            return constant(step) if peel or not rest.hi else minimum(count - turn * step, step)

        def when(guard: Index, then: Callable[[], Values], state: Values) -> Values:
            condition = memory.condition([guard])
            return b.branch(condition, then, lambda: state) if condition else then()

        trips = full if peel else (count + (step - 1)) // step
        if kind == "thread":
            turn = self.launch.task[depth]
            when(trips - turn - 1, lambda: enter(turn, step_of(turn), ()), ())
            return when(turn - full, lambda: enter(full, last_step(count, step), ()), ()) if peel and rest.hi else ()
        if trips.hi > 1:

            def each(counter: SSAValue, *state: SSAValue) -> Values:
                counter.name_hint, turn = axis, memory.bind(counter, 0, trips.hi - 1)
                return enter(turn, step_of(turn), state)

            b.location = stage.location
            carried = b.loop(0, memory.value(trips), each, carried)
        elif trips.hi:
            carried = when(trips - 1, lambda: enter(constant(0), step_of(constant(0)), carried), carried)
        if peel and rest.hi:
            return when(rest - 1, lambda: enter(full, last_step(count, step), carried), carried)
        return carried

    def enter(self, stage: kern.Stage, depth: int, spans: Spans, carried: Values, body: Body) -> Values:
        """Inside a loop: first the stages whose site it is, then the body."""
        self.enclosing.append((stage, spans))
        hosted = self.hosted.get((stage, depth), [])
        if hosted:
            tiles = needed_tiles(self.outline, stage.label.data, self.current_tile(len(self.enclosing) - 1))
            self.limits.append(tiles)
            for producer in hosted:
                self.in_scratch(producer, tiles[producer.label.data])
        results = body(spans, carried)
        if hosted:
            self.limits.pop()
        self.enclosing.pop()
        return results

    def current_tile(self, level: int) -> Tile:
        """A stage in registers has loops only over what it reduces. The rest of its tile is what its reader needs."""
        stage, spans = self.enclosing[level]
        if spans.keys() >= stage.spatial.keys():
            return tile_of(spans)
        outer = max(n for n in range(level) if self.enclosing[n][0] is not stage)
        return needed_tiles(self.outline, self.enclosing[outer][0].label.data, self.current_tile(outer))[
            stage.label.data
        ] | tile_of(spans)

    def spans_of(self, stage: kern.Stage, tile: Tile) -> tuple[Spans, list[Index]]:
        """The part of a tile that is inside its stage and the enclosing limits, and the guards that there is one."""
        spans, guards, name = {}, [], stage.label.data
        for axis, extent in stage.spatial.items():
            ranges = [tiles[name][axis] for tiles in reversed(self.limits) if name in tiles]
            start = maximum(ranges[0].origin, 0)
            for origin, _ in ranges[1:]:
                start = maximum(start, origin)
            count = -start + extent
            for origin, size in ranges:
                count = minimum(count, origin + size - start)
            spans[axis] = Span(start, maximum(minimum(count, tile[axis].extent), 1))
            guards.append(count - 1)
        return spans, guards

    def blocked(self, stage: kern.Stage, depth: int, spans: Spans, totals: Values, fresh: Values, body: Body) -> Values:
        """The rolled loops of a reduction from `depth` on. Where a later loop walks the same axis, each turn starts
        from `fresh` totals and adds them to the others at its end, which makes a long sum more accurate."""
        loops, b = [loop for loop in self.plans[stage].loops if loop.rolled], self.launch.memory.b
        if depth >= len(loops):
            return body(spans, totals)

        def turn(spans: Spans, totals: Values) -> Values:
            if not stage.combiner or all(loop.axis != loops[depth].axis for loop in loops[depth + 1 :]):
                return self.blocked(stage, depth + 1, spans, totals, fresh, body)
            parts = self.blocked(stage, depth + 1, spans, fresh, fresh, body)
            return [b.apply(stage.combiner.data, part, total) for part, total in zip(parts, totals)]

        return self.loop(stage, depth, spans, totals, turn)
