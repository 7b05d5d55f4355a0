"""Turns a `while` that counts into a `for`, and drops the clamps and tests that its range makes needless.

    uop.while (%n = %zero) {
      %0 = uop.lt %n, %hundred : i1
      uop.yield %0
    } do (%n: i32) {
      %1 = uop.max %n, %zero : i32
      %2 = uop.cast %1 : index
      %3 = uop.load %x[%2] : f32
      ...
      %4 = uop.add %n, %one : i32
      uop.yield %4
    }

becomes

    uop.for %n = %c0 to %c100 {
      %3 = uop.load %x[%n] : f32
      ...

Integer arithmetic on counters is done on `index` wherever it cannot overflow. Kernels of one work-item are taken.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.counters import exit_test, is_integer, steps_of
from irkit.analysis.indices import Indices
from irkit.analysis.levels import require_uop_kernels
from irkit.core.builder import erase
from irkit.core.statistics import count
from irkit.dialects import uop
from irkit.dialects.scalar import SCALAR_OPS, splat_of
from irkit.dialects.types import BOOL, INDEX, DType, dtype_of
from irkit.passes.loops.rebuild import Rebuilder, Values, kernels_with_while, rebuild
from irkit.passes.simplify_index import known_outcome

SAFE = 1 << 62
"""Sums and differences of indices this near zero do not overflow."""


class Counter(Rebuilder):
    def __init__(self, copy: uop.Kernel) -> None:
        super().__init__(copy.body.block)
        self.indices = Indices(copy)
        self.twins: dict[SSAValue, SSAValue] = {}
        """For an integer, the index that is known to equal it."""

    def twin(self, value: SSAValue) -> SSAValue | None:
        if not is_integer(value):
            return None
        if splat_of(value) is not None:
            return self.b.cast(value, INDEX)
        return value if dtype_of(value) is INDEX else self.twins.get(value)

    def as_index(self, value: SSAValue) -> SSAValue:
        return self.twin(value) or self.b.cast(value, INDEX)

    def narrowed(self, index: SSAValue, dtype: DType) -> SSAValue | None:
        """The index as an integer of this type, if it is sure to fit."""
        known = self.indices[index]
        if dtype is not INDEX and not (known.within(*dtype.limits) and known.within(-SAFE, SAFE)):
            return None
        self.twins[value := self.b.cast(index, dtype)] = index
        return value

    def op(self, op: Operation, operands: Values) -> Values:
        if isinstance(op, uop.Elementwise) and (value := self.on_indices(op, operands)):
            return [value]
        if isinstance(op, uop.While) and (results := self.counted(op, operands)) is not None:
            return results
        if isinstance(op, uop.For):
            loop = self.open(*operands, step=op.step.data)
            with self.b.inside(loop.body.block) as body:
                self.b.create(uop.Yield, self.block(op.body.block, body.args))
            return loop.results
        return super().op(op, operands)

    def open(self, lo: SSAValue, hi: SSAValue, *inits: SSAValue, step: int) -> uop.For:
        """A loop that is still empty, but whose counter already has its range."""
        types = [init.type for init in inits]
        return self.b.create(uop.For, [lo, hi, *inits], types, [Block(arg_types=[INDEX.type, *types])], step=step)

    def on_indices(self, op: uop.Elementwise, operands: Values) -> SSAValue | None:
        b, name, dtype = self.b, op.SCALAR, dtype_of(op.result)
        twins: list[Any] = [self.twin(operand) for operand in operands]
        if not all(twins) or not (dtype is BOOL or is_integer(op.result)):
            return None
        if name == "cast":
            return None if dtype is BOOL else self.narrowed(twins[0], dtype)
        if len(twins) != 2:
            return None
        left, right = (self.indices[twin] for twin in twins)
        if SCALAR_OPS[name].compares:
            outcome = known_outcome(name, left - right)
            return b.apply(name, *twins) if outcome is None else b.constant(outcome, BOOL)
        if name in ("min", "max") and (outcome := known_outcome("le" if name == "min" else "ge", left - right)):
            return operands[0]
        if name in ("min", "max") and known_outcome("ge" if name == "min" else "le", left - right):
            return operands[1]
        if name in ("add", "sub", "mul", "min", "max", "div", "rem"):
            return self.narrowed(b.apply(name, *twins), dtype)
        return None

    def counted(self, op: uop.While, inits: Values) -> Values | None:
        b, steps = self.b, steps_of(op)
        if not (test := exit_test(op, steps)):
            return None
        self.block(op.condition.block, inits)
        start, bound = self.as_index(inits[test.counter]), self.as_index(self.values[test.bound])
        step, dtype = steps[test.counter], dtype_of(test.bound)
        beyond = self.indices[bound] + (step + (test.slack - 1) * test.direction)
        is_near = all(self.indices[x].within(-SAFE, SAFE) for x in (start, bound))
        if not beyond.within(*dtype.limits) or (test.direction < 0 and not is_near):
            return None  # the counter might wrap round before the test fails
        count("loops counted")
        lo = b.apply("mul", start, test.direction)
        hi = b.apply("add", b.apply("mul", bound, test.direction), test.slack)
        loop = self.open(lo, hi, *inits, step=abs(step))
        with b.inside(loop.body.block) as body:
            turn, *carried = body.args
            counter: Any = b.cast(b.apply("mul", turn, test.direction), dtype)
            self.twins[counter] = b.apply("mul", turn, test.direction)
            args: list[SSAValue] = list(carried)
            for n, own in steps.items():
                if n == test.counter:
                    args[n] = counter
                elif own % abs(step) == 0 and is_near:
                    distance = b.apply("mul", b.apply("sub", turn, lo), own // abs(step))
                    args[n] = (
                        self.narrowed(b.apply("add", self.as_index(inits[n]), distance), dtype_of(args[n])) or args[n]
                    )
            following = self.block(op.body.block, args)
            kept = [n for n, arg in enumerate(carried) if args[n] is arg or op.results[n].first_use]
            b.create(uop.Yield, [following[n] for n in kept])
        return self.carrying_only(loop, kept)

    def carrying_only(self, loop: uop.For, kept: list[int]) -> Values:
        """The loop's results, with its starting values in place of the others, which nothing uses."""
        results, body = list(loop.inits), loop.body.detach_block(0)
        for n in reversed(range(len(results))):
            if n not in kept:
                body.erase_arg(body.args[1 + n])
        inits = [results[n] for n in kept]
        shorter = self.b.create(uop.For, [loop.lo, loop.hi, *inits], [x.type for x in inits], [body], step=loop.step)
        erase(loop)
        for n, result in zip(kept, shorter.results):
            results[n] = result
        return results


@dataclass(frozen=True)
class CountLoops(ModulePass):
    name = "count-loops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop_kernels(op)
        for kernel in kernels_with_while(op):
            rebuild(kernel, Counter)
