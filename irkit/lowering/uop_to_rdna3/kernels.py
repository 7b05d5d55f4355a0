"""One `uop` kernel as the body of an `rdna3.func`.

Where work-items part ways, the wave runs each way that any of them takes. Arithmetic still runs in every lane: only
accesses are masked, and results are merged by selection.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from xdsl.ir import Block, SSAValue

from irkit.analysis.uniformity import diverges, varying_values
from irkit.core.ops import yielded
from irkit.dialects import uop
from irkit.dialects.rdna3 import SCALAR, VECTOR
from irkit.dialects.types import BOOL, dtype_of, lanes_of
from irkit.lowering.uop_to_rdna3 import integers
from irkit.lowering.uop_to_rdna3.builder import (
    TRUE,
    Words,
    block_taking,
    constant,
    is_scalar,
    words_of,
)
from irkit.lowering.uop_to_rdna3.integers import resize, word
from irkit.lowering.uop_to_rdna3.ops import NARROW, Lanes, OpLowering


class KernelLowering(OpLowering):
    """What a loop or a branch carries is one flat list of numbers, shaped like its results."""

    def __init__(self, kernel: uop.Kernel) -> None:
        super().__init__(kernel)
        self.varying = varying_values(kernel)

    def control(self, op: Any) -> None:
        (self.branch if isinstance(op, uop.If) else self.count if isinstance(op, uop.For) else self.repeat)(op)

    def pieces(self, value: SSAValue) -> int:
        """The totals of matrix products stay in one tuple."""
        loop, n = value.owner, getattr(value, "index", 0)
        whole = isinstance(loop, uop.For) and isinstance(yielded(loop.body)[n].owner, uop.WaveProduct)
        return 1 if whole else lanes_of(value)

    def shapes(self, like: Sequence[SSAValue]) -> list[Any]:
        sizes = [(x, self.size(x) * lanes_of(x) // self.pieces(x)) for x in like]
        return [(SCALAR if dtype_of(x) is BOOL else VECTOR, size) for x, size in sizes for _ in range(self.pieces(x))]

    def flat(self, values: Sequence[SSAValue], like: Sequence[SSAValue]) -> Lanes:
        each = [(self.fitted(model, self.values[value]), self.pieces(model)) for value, model in zip(values, like)]
        return [x for lanes, pieces in each for x in (lanes if pieces > 1 else [sum(lanes, ())])]

    def bind(self, values: Sequence[SSAValue], numbers: Lanes) -> None:
        remaining = iter(numbers)
        for value in values:
            first = next(remaining)
            lanes = [*zip(first)] if len(first) > 2 else [first, *islice(remaining, lanes_of(value) - 1)]
            self.values[value] = self.fitted(value, lanes)

    def under(self, mask: Words, block: Block, like: Sequence[SSAValue], others: Lanes | None = None) -> Lanes:
        """Runs a block for some work-items. The rest get `others`, if it is given."""
        outer, self.active = self.active, mask
        numbers, self.active = self.flat(self.block(block), like), outer
        if others is None:
            return numbers
        dtypes = [dtype_of(x) for x in like for _ in range(self.pieces(x))]
        return [self.choose(dtype, mask, x, y) for dtype, x, y in zip(dtypes, numbers, others)]

    def either(self, mask: Words, like: Sequence[SSAValue], *arms: Callable[[], Lanes]) -> Lanes:
        """The first arm if any work-item is in the mask, else the second."""
        b, blocks, join = self.b, (Block(), Block()), block_taking(self.shapes(like))
        b.branch(b.any(mask), *blocks)
        for block, arm in zip(blocks, arms):
            with b.scope():
                b.start(block)
                b.jump(join, arm())
        return b.start(join)

    def branch(self, op: uop.If) -> None:
        b, like, active, [condition] = self.b, op.results, self.active, self.values[op.condition]
        then, otherwise, taking = op.then.block, op.otherwise.block, b.both(active, condition)
        if not diverges(op, self.varying):
            arms = lambda: self.under(active, then, like), lambda: self.under(active, otherwise, like)
            return self.bind(like, self.either(taking, like, *arms))
        if len(otherwise.ops) == 1:
            others = self.under(active, otherwise, like)
        else:
            rest, nothing = b.s("and_not1_b32", active, condition), [(0,) * size for _, size in self.shapes(like)]
            others = self.either(rest, like, lambda: self.under(rest, otherwise, like), lambda: nothing)
        self.bind(like, self.either(taking, like, lambda: self.under(taking, then, like, others), lambda: others))

    def loop(
        self, op: uop.For | uop.While, start: Lanes, test: Callable[..., Words], step: Callable[..., Lanes]
    ) -> None:
        """Until no work-item passes the test. `start` holds the counter, if any, and `step` advances it."""
        b, like, divergent = self.b, op.results, diverges(op, self.varying)
        masks = [self.active] if divergent else []  # the work-items that are still in the loop
        shapes = [(SCALAR, 1) for _ in masks] + [(VECTOR, len(x)) for x in start] + self.shapes(like)
        header, body, done = block_taking(shapes), Block(), Block()
        with b.loop(header, masks + start + self.flat(op.inits, like)) as carried:
            running = carried.pop(0) if divergent else self.active
            counters, carried = carried[: len(start)], carried[len(start) :]
            running = b.both(running, test(running, carried, *counters))
            b.branch(b.any(running), body, done)
            b.start(body)
            self.bind(op.body.block.args, counters + carried)
            mask = running if divergent else self.active
            numbers = self.under(mask, op.body.block, like, carried if divergent else None)
            b.jump(header, ([running] if divergent else []) + step(*counters) + numbers)
        b.start(done)
        self.bind(like, carried)

    def repeat(self, op: uop.While) -> None:
        def test(running: Words, carried: Lanes) -> Words:
            self.bind(op.condition.block.args, carried)
            return self.under(running, op.condition.block, op.condition.block.ops.last.operands)[0]  # type: ignore[union-attr]

        self.loop(op, [], test, list)

    def uniform(self, value: SSAValue) -> Words:
        """In an SGPR, if every lane is known to hold the same."""
        [x] = self.values[value]
        if x[1:] or is_scalar(x) or value in self.varying or self.active != TRUE:
            return x
        return self.b.v("readfirstlane_b32", x)

    def count(self, op: uop.For) -> None:
        b, like, bounds = self.b, op.results, [self.uniform(op.lo), self.uniform(op.hi)]
        size = max(*map(len, bounds), 2 if op.step.data >= NARROW else 1)
        (lo, hi), step = (resize(b, x, size) for x in bounds), constant(op.step.data, size)
        if size > 1 or not is_scalar(lo, hi):
            test = lambda running, carried, counter: integers.compare(b, "lt", "i", counter, hi)  # noqa: E731
            return self.loop(op, [lo], test, lambda counter: [integers.add(b, counter, step)])
        shapes, inits, stride = self.shapes(like), self.flat(op.inits, like), op.step.data
        first, end = self.indices[op.lo], self.indices[op.hi]
        body, done, join = block_taking([(SCALAR, 1), *shapes]), Block(), None
        if first.hi >= end.lo:  # it may run no times
            join, entry = block_taking(shapes), Block()
            passed = b.passed(join, inits)
            b.branch(b.compare_scalars("lt", lo, hi), entry, join, passed)
            b.start(entry)
        with b.scope():
            with b.loop(body, [lo, *inits]) as carried:
                self.bind(op.body.block.args, carried)
                numbers = self.under(self.active, op.body.block, like)
                passed = b.passed(body, [counter := word(b, "add", carried[0], stride), *numbers])
                b.branch(b.compare_scalars("lt", counter, hi), body, done, passed)
            b.start(done)
            if join:
                b.jump(join, [*map(words_of, passed[1:])])
        self.bind(like, b.start(join) if join else [*map(words_of, passed[1:])])
