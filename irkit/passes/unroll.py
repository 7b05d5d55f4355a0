"""Repeats the bodies of small loops, for targets whose code no other compiler sees.

    uop.for %i = %c0 to %c64 {
      uop.store %x, %y[%i]
    }

becomes

    uop.for %i = %c0 to %c64 step 4 {
      uop.store %x, %y[%i]
      %0 = uop.add %i, %c1 : index
      uop.store %x, %y[%0]
      ...

A short loop disappears. On a CPU, turns that are left over follow the loop. On a GPU only innermost loops of known
length are unrolled, by a factor that leaves none over. `factor` takes the place of these choices, for innermost loops.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.indices import Indices
from irkit.analysis.levels import require_uop_kernels
from irkit.core.builder import ops_within, replace
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import Machine
from irkit.core.statistics import count
from irkit.dialects import uop
from irkit.dialects.scalar import cost, scalar_name, splat_of
from irkit.dialects.types import BOOL, F32, INDEX, dtype_of, lanes_of
from irkit.dialects.uop_builder import UopBuilder
from irkit.passes.set_target import target_of

Values = Sequence[SSAValue]

WRITTEN_OUT = 128
"""On a CPU, a loop disappears if all its turns together are about this many instructions."""
UNROLLED_BODY = {4: 12, 2: 32}
"""For each factor, the most instructions of a body that gains from it: beyond those, counting costs next to nothing."""
PRODUCT_BODY = 48
"""The same for four turns of a product. They read four adjacent factors, which can be loaded as one vector."""
GPU_BODY = 256
"""The most that the body of a GPU's loop may cost once it is unrolled, in additions."""
MOST_COPIES = 16
_ENDLESS = 1 << 20


def _is_innermost(loop: uop.For) -> bool:
    return not any(isinstance(op, uop.For | uop.While) for op in ops_within(loop))


def _gpu_factor(loop: uop.For, trips: int | None) -> int:
    ops = ops_within(loop)
    if not trips or not _is_innermost(loop):
        return 1
    each = sum(cost(op) * lanes_of(x) for op in ops for x in op.results if dtype_of(x) is not INDEX) + 4
    return max(n for n in range(1, MOST_COPIES + 1) if n == 1 or (trips % n == 0 and n * each <= GPU_BODY))


class CpuSizes:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.size: Callable[[Operation], int] = cache(self._size)

    def registers(self, value: SSAValue) -> int:
        """A mask is taken to fill one."""
        bits = 0 if dtype_of(value) is BOOL else dtype_of(value).bits * lanes_of(value)
        return max(1, -(-bits // self.machine.vector_bits)) if lanes_of(value) > 1 else 1

    def _size(self, op: Operation) -> int:
        """Roughly how many instructions an op's regions become."""
        return max(1, sum(self.instructions(inner) for region in op.regions for inner in region.block.ops))

    def instructions(self, op: Operation) -> int:
        match op:
            case uop.For():
                lo, hi = splat_of(op.lo), splat_of(op.hi)
                return _ENDLESS if None in (lo, hi) else max(0, -((lo - hi) // op.step.data)) * self.size(op)
            case uop.While() | uop.Launch() | uop.Copy():
                return _ENDLESS
            case uop.If():
                return 2 + self.size(op)
            case uop.Load() | uop.Store():
                value = op.result if isinstance(op, uop.Load) else op.value
                by_lane = any(lanes_of(x) > 1 for x in (op.index, *op.masking[:1]))
                return 4 * lanes_of(value) if by_lane else self.registers(value)
            case uop.Elementwise() | uop.Shuffle() | uop.Reduce():
                joins_address = dtype_of(op.result) is INDEX and scalar_name(op.result) in ("add", "sub", "mul")
                return 0 if joins_address else self.registers(op.result)
        return 0

    def factor(self, loop: uop.For, trips: int | None) -> int:
        size = self.size(loop)
        if trips and trips * size <= WRITTEN_OUT:
            return trips
        loads = [op.result for op in loop.body.block.ops if isinstance(op, uop.Load)]
        factors = [x for x in loads if dtype_of(x) is F32 and any(isinstance(u.operation, uop.Splat) for u in x.uses)]
        fits = sum(map(self.registers, [*loop.results, *loads])) <= self.machine.registers
        limits = UNROLLED_BODY | {4: PRODUCT_BODY} if factors and fits else UNROLLED_BODY
        factor = next((factor for factor, most in limits.items() if size <= most), 1)
        return factor if trips is None or trips >= 2 * factor else 1


class Unroller:
    def __init__(self, definition: uop.Definition, factor: Callable[[uop.For, int | None], int]) -> None:
        self.definition, self.factor, self.b = definition, factor, UopBuilder(definition.body.block)

    @cached_property
    def indices(self) -> Indices:
        return Indices(self.definition, lazily=True)

    def visit(self, op: Operation) -> None:
        """Inner loops are unrolled before they are copied, but an outer one is measured with them still rolled."""
        trips, factor = None, 1
        if isinstance(op, uop.For):
            span = self.indices[op.hi] - self.indices[op.lo]
            trips = None if span.terms else max(0, -(-span.const // op.step.data))
            factor = self.factor(op, trips)
        for inner in [inner for region in op.regions for inner in region.block.ops if inner.regions]:
            self.visit(inner)
        if isinstance(op, uop.For) and (factor > 1 or trips in (0, 1)):
            count("loops unrolled")
            self.b.known.clear()
            self.b.move_before(op)
            for alloc in [x for x in ops_within(op) if isinstance(x, uop.Alloc)]:  # so that the copies share it
                alloc.detach()
                self.b.block.insert_op_before(alloc, op)
            replace(op, self.unroll_unknown(op, factor) if trips is None else self.unroll_known(op, trips, factor))

    def turns(self, loop: uop.For, first: SSAValue, copies: int, carried: Values) -> Values:
        for n in range(copies):
            counter = self.b.apply("add", first, n * loop.step.data)
            values: dict[SSAValue, SSAValue] = dict(zip(loop.body.block.args, [counter, *carried]))
            for op in loop.body.block.ops:
                if isinstance(op, uop.Yield):
                    carried = [values.get(x, x) for x in op.operands]
                else:
                    self.copy(op, values)
        self.b.location = loop.location
        return carried

    def copy(self, op: Operation, values: dict[SSAValue, SSAValue]) -> None:
        self.b.location = op.location
        if isinstance(op, uop.Elementwise) and not op.attributes:  # so that it folds
            values[op.result] = self.b.copy(op, [values.get(x, x) for x in op.operands])
        else:
            self.b.insert(op.clone(values))

    def unroll_known(self, loop: uop.For, trips: int, factor: int) -> Values:
        b, step, types, carried = self.b, loop.step.data, loop.body.block.arg_types, list(loop.inits)
        looped = trips - trips % factor if trips >= 2 * factor else 0
        rest = b.apply("add", loop.lo, looped * step)
        if looped:
            body = b.region(types, lambda first, *values: self.turns(loop, first, factor, values))
            carried = [*b.create(uop.For, [loop.lo, rest, *carried], types[1:], [body], step=factor * step).results]
        return self.turns(loop, rest, trips - looped, carried)

    def unroll_unknown(self, loop: uop.For, factor: int) -> Values:
        b, step = self.b, loop.step.data

        def repeat(turns: SSAValue, first: SSAValue, copies: int, inits: Values) -> Values:
            def body(n: SSAValue, *carried: SSAValue) -> Values:
                return self.turns(loop, b.apply("add", first, b.apply("mul", n, copies * step)), copies, carried)

            return b.loop(0, turns, body, inits)

        trips = b.apply("sub", loop.hi, loop.lo)
        if step > 1:
            trips = b.pure(uop.FloorDiv, [b.apply("add", trips, step - 1)], INDEX.type, by=step)
        if self.indices[trips].lo < 0:
            trips = b.apply("max", trips, 0)
        rounds, rest = (b.pure(cls, [trips], INDEX.type, by=factor) for cls in (uop.FloorDiv, uop.Mod))
        carried = repeat(rounds, loop.lo, factor, loop.inits)
        return repeat(rest, b.apply("add", loop.lo, b.apply("mul", rounds, factor * step)), 1, carried)


@dataclass(frozen=True)
class Unroll(ModulePass):
    name = "unroll"

    factor: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop_kernels(op)
        if self.factor is not None and not 1 <= self.factor <= WRITTEN_OUT:
            raise IrkitError(f"the factor must be from 1 to {WRITTEN_OUT}")
        machine = target_of(op)
        choose = self.given if self.factor else _gpu_factor if machine.is_gpu else CpuSizes(machine).factor
        for definition in op.ops:
            if isinstance(definition, uop.Kernel):
                Unroller(definition, choose).visit(definition)

    def given(self, loop: uop.For, trips: int | None) -> int:
        return self.factor if self.factor and _is_innermost(loop) else 1
