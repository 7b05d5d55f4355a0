"""The accumulators of a reduction, for all the points that are computed together.

Lanes run either through the points, or across the reduced axis. In that case each unrolled vector has accumulators of
its own, so that their additions overlap, and all are combined at the end.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product

from xdsl.ir import SSAValue

from irkit.analysis.products import fusible_products
from irkit.core.index import ceil_div
from irkit.core.ops import yielded
from irkit.dialects import kern
from irkit.dialects.schedule import Plan
from irkit.dialects.types import dtype_of, lanes_of
from irkit.lowering.linearize.formulas import Formulas
from irkit.lowering.linearize.points import Point, Spans

Values = Sequence[SSAValue]


class Accumulators:
    """They are listed by point, then by vector, then by result."""

    def __init__(
        self,
        formulas: Formulas,
        stage: kern.Stage,
        plan: Plan,
        points: Sequence[Point],
        spans: Spans,
        steps: Callable[[Spans], list[Point]],
    ) -> None:
        """`steps` gives the points along the reduced axes in one turn of the innermost rolled loop."""
        self.formulas, self.b, self.stage, self.points, self.steps = formulas, formulas.b, stage, points, steps
        self.across = plan.axis_of("vector") if plan.axis_of("vector") in stage.reduced else ""
        self.width, self.vectors = plan.width, 1
        if not self.across:
            widths = (formulas.memory.width(at, *guards) for point in points for at, guards in point.values())
            self.width = max(widths, default=1)
        elif not plan.items:
            rolled = [loop.step for loop in plan.loops if loop.rolled and loop.axis == self.across]
            self.vectors = ceil_div(min([spans[self.across].size.hi, *rolled]), self.width)

    def fresh(self, initial: Values) -> list[SSAValue]:
        return [self.b.splat(value, self.width) for value in initial] * (len(self.points) * self.vectors)

    def accumulate(self, spans: Spans, totals: Values) -> list[SSAValue]:
        """One turn of the innermost rolled loop."""
        b, stage, points, n = self.b, self.stage, self.points, len(self.stage.results)
        steps, totals, terms = self.steps(spans), list(totals), yielded(stage.body)
        products = fusible_products(stage) if kern.FMA in stage.attributes else {}
        for batch in [[step] for step in steps] if stage.ordered else [steps]:
            carried = [totals[p * n : (p + 1) * n] for p in range(len(points))] if stage.ordered else ()
            frames = self.formulas.evaluate(
                stage, [point | step for step in batch for point in points], carried, products.values()
            )
            for step in batch:
                vector = (step[self.across].at - spans[self.across].start).const // self.width if self.across else 0
                counts = self.formulas.memory.condition([guard for coord in step.values() for guard in coord.guards])
                for p, frame in zip(range(len(points)), frames):
                    b.location = stage.location
                    for at, term in enumerate(terms, (p * self.vectors + vector % self.vectors) * n):
                        if term in products:
                            new = b.apply("fma", *(frame[x] for x in products[term].operands), totals[at])
                        elif stage.combiner:
                            new = b.apply(stage.combiner.data, b.cast(frame[term], dtype_of(term).wide), totals[at])
                        else:
                            new = b.splat(frame[term], lanes_of(totals[at]))
                        totals[at] = b.apply("select", counts, new, totals[at]) if counts else new
        return totals

    def by_points(self, totals: Values) -> Values:
        """One for each point and result."""
        if not (self.across and self.stage.combiner):
            return totals
        b, n, combiner, own = self.b, len(self.stage.results), self.stage.combiner.data, []
        for p, result in product(range(len(self.points)), range(n)):
            parts = list(totals[p * self.vectors * n + result : (p + 1) * self.vectors * n : n])
            while len(parts) > 1:
                parts = [*parts[2:], b.apply(combiner, parts[0], parts[1])]
            own.append(b.reduce(combiner, parts[0]))
        return own
