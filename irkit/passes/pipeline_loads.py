"""On a GPU, makes a loop that passes its operands through local memory load them one turn ahead.

    uop.for %k = %c0 to %c8 {
      %0 = uop.load %x[%k] : f32
      uop.barrier
      uop.store %0, %tile[%item]
      uop.barrier
      ...

becomes

    %0 = uop.load %x[%c0] : f32
    uop.for %k = %c0 to %c8 (%now = %0) {
      uop.barrier
      uop.store %now, %tile[%item]
      uop.barrier
      %1 = uop.add %k, %c1 : index
      %2 = uop.min %1, %c7 : index
      %next = uop.load %x[%2] : f32
      ...
      uop.yield %next

The wait for global memory then overlaps the turn's arithmetic, where the barriers would have kept them apart.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_uop_kernels
from irkit.core.builder import erase, ops_within, replace
from irkit.core.rewrite import is_pure
from irkit.core.statistics import count
from irkit.dialects import uop
from irkit.dialects.irkit import machine_in
from irkit.dialects.scalar import splat_of
from irkit.dialects.types import INDEX, dtype_of, lanes_of
from irkit.dialects.uop_builder import UopBuilder
from irkit.passes.dce import remove_dead_ops

MOST_AHEAD = 48
"""Elements that a work-item may hold for the next turn. Each takes a register."""


def _follows_counter(loop: uop.For) -> set[SSAValue]:
    """The values inside the loop that plain arithmetic makes of its counter and of values from outside."""
    known: set[SSAValue] = {loop.body.block.args[0]}
    for op in ops_within(loop):
        if is_pure(op) and not op.regions and all(x in known or not loop.is_ancestor(x.owner) for x in op.operands):
            known.update(op.results)
    return known


def _early_loads(loop: uop.For, last: Operation, inputs: Collection[SSAValue]) -> Iterator[uop.Load]:
    """Those before the last barrier that could be made for any turn. One may be directly inside a branch."""
    known = _follows_counter(loop)
    for op in loop.body.ops:
        if op is last:
            return
        for load in op.then.ops if isinstance(op, uop.If) else [op]:
            needs = (*op.operands, *load.operands)
            is_ready = all(x in known or not loop.is_ancestor(x.owner) for x in needs)
            if isinstance(load, uop.Load) and load.buffer in inputs and is_ready:
                yield load


def _loaded(b: UopBuilder, loop: uop.For, loads: Sequence[uop.Load], turn: SSAValue) -> list[SSAValue]:
    copies: dict[SSAValue, SSAValue] = {loop.body.block.args[0]: turn}

    def copy(value: SSAValue) -> SSAValue:
        if value not in copies and isinstance(op := value.owner, Operation) and loop.is_ancestor(op):
            copies[value] = b.insert(op.clone({x: copy(x) for x in op.operands})).results[0]
        return copies.get(value, value)

    def load(op: uop.Load) -> SSAValue:
        index, *masking = map(copy, op.operands[1:])
        if isinstance(branch := op.parent_op(), uop.If):
            mask, fill = masking or (True, b.constant(0, dtype_of(op.result), lanes_of(op.result)))
            masking = [b.apply("and", copy(branch.condition), mask), fill]
        return b.create(uop.Load, [op.buffer, index, *masking], op.result_types).result

    return list(map(load, loads))


def _pipeline(loop: uop.For, inputs: Collection[SSAValue]) -> None:
    block, lo, hi = loop.body.block, splat_of(loop.lo), splat_of(loop.hi)
    barriers = [op for op in block.ops if isinstance(op, uop.Barrier)]
    if not barriers or lo is None or hi is None or len(turns := range(lo, hi, loop.step.data)) < 2:
        return
    found = list(_early_loads(loop, barriers[-1], inputs))
    if not (
        loads := [x for x, held in zip(found, accumulate(lanes_of(x.result) for x in found)) if held <= MOST_AHEAD]
    ):
        return
    firsts = _loaded(UopBuilder.before(loop), loop, loads, loop.lo)
    assert barriers[-1].next_op and block.last_op
    b = UopBuilder.before(barriers[-1].next_op)
    following = b.apply("min", b.apply("add", block.args[0], turns.step), b.constant(turns[-1], INDEX))
    block.last_op.operands = [*block.last_op.operands, *_loaded(b, loop, loads, following)]
    for load in loads:
        replace(load, [block.insert_arg(load.result.type, len(block.args))])
    types = [x.type for x in block.args[1:]]
    body = loop.body.detach_block(block)
    longer = UopBuilder.before(loop).create(uop.For, [*loop.operands, *firsts], types, [body], **loop.properties)
    for old, new in zip(loop.results, longer.results):
        old.replace_all_uses_with(new)
    erase(loop)
    count("loops pipelined")


@dataclass(frozen=True)
class PipelineLoads(ModulePass):
    name = "pipeline-loads"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop_kernels(op)
        machine = machine_in(op)
        for kernel in op.ops if machine and machine.is_gpu else ():
            if isinstance(kernel, uop.Kernel):
                inputs = {x for x in kernel.args if not any(isinstance(use.operation, uop.Store) for use in x.uses)}
                for loop in reversed(ops_within(kernel)):
                    if isinstance(loop, uop.For):
                        _pipeline(loop, inputs)
                remove_dead_ops(kernel)
