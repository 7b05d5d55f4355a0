"""Moves what does not change from one turn of a loop to the next out of the loop.

    uop.for %i = %c0 to %c8 {
      %0 = uop.load %scale[%c0] : f32
      %1 = uop.sqrt %0 : f32
      ...

becomes

    %0 = uop.load %scale[%c0] : f32
    %1 = uop.sqrt %0 : f32
    uop.for %i = %c0 to %c8 {
      ...

A load moves only in a kernel, if the loop does not write its buffer and it cannot fault where the loop would not have.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.indices import Indices
from irkit.analysis.levels import require_uop_kernels
from irkit.core.rewrite import is_pure
from irkit.core.xdsl_fixes import operands_of, ops_of
from irkit.dialects import uop
from irkit.dialects.scalar import splat_of
from irkit.dialects.types import lanes_of, size_of

MOST_VECTOR_LOADS = 8
"""Hoisted from one loop. More would only be spilled and loaded again."""


def _is_offset(op: Operation) -> bool:
    """A constant added to an address is free in the access, and would take a register outside the loop."""
    if not isinstance(op, uop.ELEMENTWISE["add"]) or splat_of(op.operands[1]) is None:
        return False
    return all(isinstance(use.operation, uop.Access) and use.index == 1 for use in op.results[0].uses)


class Hoister:
    def __init__(self, definition: uop.Definition) -> None:
        self.definition = definition
        self.on_gpu = isinstance(definition, uop.Kernel) and max(definition.local.data) > 1

    @cached_property
    def indices(self) -> Indices:
        return Indices(self.definition)

    def visit(self, block: Block) -> set[SSAValue | None]:
        """Inner loops go first. Returns the buffers that the block writes, with None for "any"."""
        written: set[SSAValue | None] = set()
        for op in ops_of(block):
            if op.regions:
                inner = {buffer for region in op.regions for buffer in self.visit(region.block)}
                if isinstance(op, uop.For | uop.While):
                    self.hoist(op, inner)
                written |= inner
            elif isinstance(op, uop.Store):
                written.add(op.buffer)
            elif not op.results and not isinstance(op, uop.Yield | uop.Prefetch):
                written.add(None)
        return written

    def hoist(self, loop: Operation, written: set[SSAValue | None]) -> None:
        assert loop.parent
        loads_allowed = MOST_VECTOR_LOADS if isinstance(self.definition, uop.Kernel) and None not in written else 0
        for block in (region.block for region in loop.regions):
            inside: set[SSAValue] = set(block.args)
            for op in ops_of(block):
                movable = not op.regions and inside.isdisjoint(operands_of(op))
                if movable and isinstance(op, uop.Load):
                    movable = loads_allowed > 0 and op.buffer not in written and self.is_safe(op, loop)
                    if movable and lanes_of(op.result) > 1:
                        loads_allowed -= 1
                elif movable:
                    movable = is_pure(op) and not (self.on_gpu and _is_offset(op))
                if movable:
                    op.detach()
                    loop.parent.insert_op_before(op, loop)
                else:
                    inside.update(op.results)

    def is_safe(self, load: uop.Load, loop: Operation) -> bool:
        if isinstance(loop, uop.For):
            lo, hi = splat_of(loop.lo), splat_of(loop.hi)
            if lo < hi if None not in (lo, hi) else (self.indices[loop.hi] - self.indices[loop.lo]).lo > 0:
                return True
        last = size_of(load.buffer) - lanes_of(load.result)
        return Indices.covers(load.index) and self.indices[load.index].within(0, last)


@dataclass(frozen=True)
class Licm(ModulePass):
    name = "licm"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop_kernels(op)
        for definition in op.ops:
            if isinstance(definition, uop.Definition):
                Hoister(definition).visit(definition.body.block)
