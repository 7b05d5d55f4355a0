"""Where several loops go over one row of a large buffer, lets the busiest fetch the next row for the first.

    uop.for %i = %c0 to %c128 {
      uop.for %j ... { ... }
      uop.for %j ... {
        %1 = uop.load %x[%0] : vector<16xf32>

gains, before that load,

        %ahead = uop.add %0, %row : index
        uop.prefetch %x, %ahead

Otherwise the first loop of a softmax would only wait for memory, and the second only compute. An inner loop that
moves on by a page or more, which a processor's own prefetching does not follow, fetches for its turn after next.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from irkit.analysis.indices import Indices
from irkit.analysis.levels import require_uop_kernels
from irkit.analysis.memory import CACHE_LINE
from irkit.core.machine import Machine
from irkit.core.xdsl_fixes import ops_of
from irkit.dialects import uop
from irkit.dialects.scalar import splat_of
from irkit.dialects.types import bytes_of, dtype_of, lanes_of
from irkit.dialects.uop_builder import UopBuilder
from irkit.passes.set_target import target_of

PAGE, TURNS_AHEAD = 4096, 2


def _is_long(loop: uop.For) -> bool:
    """Whether few of its prefetches would be for turns that never come."""
    lo, hi = splat_of(loop.lo), splat_of(loop.hi)
    return None not in (lo, hi) and hi - lo >= 8 * TURNS_AHEAD * loop.step.data


class Prefetcher:
    def __init__(self, kernel: uop.Kernel, machine: Machine) -> None:
        self.kernel, self.b = kernel, UopBuilder(kernel.body.block)
        self.rows = range(4 * CACHE_LINE + 1, machine.l2 // 4 + 1)
        self.large = {arg for arg in kernel.args if bytes_of(arg) > machine.l2}

    @cached_property
    def indices(self) -> Indices:
        return Indices(self.kernel, lazily=True)

    def loads(self, loop: uop.For) -> list[uop.Load]:
        loads = (op for op in ops_of(loop.body.block) if isinstance(op, uop.Load))
        return [op for op in loads if op.buffer in self.large and Indices.covers(op.index)]

    def fetch(self, loop: uop.For, loads: Sequence[uop.Load], turns: int, strides: range) -> bool:
        """What these will read so many turns later, each line once, if each turn moves them by a number of bytes in
        `strides`. Returns whether there were any."""
        b, counter, seen = self.b, str(self.indices[loop.body.block.args[0]]), set()
        for load in loads:
            index, size = self.indices[load.index], dtype_of(load.buffer).bytes
            stride, line = (index.stride(counter) or 0) * loop.step.data, CACHE_LINE // size
            for lane in range(0, lanes_of(load.result), line) if stride * size in strides else ():
                if (key := (load.buffer, index - index.const, (index.const + lane) // line)) not in seen:
                    seen.add(key)
                    b.move_before(load)
                    b.create(uop.Prefetch, [load.buffer, b.apply("add", load.index, turns * stride + lane)])
        return bool(seen)

    def visit(self, block: Block) -> list[uop.For]:
        """Returns the innermost loops that read large buffers, but for those that have been dealt with."""
        found: list[Sequence[Operation]] = [self.visit(x.block) or [op] for op in ops_of(block) for x in op.regions]
        nests = [[x for x in nest if isinstance(x, uop.For) and self.loads(x)] for nest in found]
        loops, outer = [loop for nest in nests for loop in nest], block.parent_op()
        readers = Counter(x for nest in nests for x in {load.buffer for loop in nest for load in self.loads(loop)})
        if isinstance(outer, uop.For) and max(readers.values(), default=0) > 1:
            busiest = max(loops, key=lambda loop: len(loop.body.block.ops) / len(self.loads(loop)))
            # A loop of scalars would fetch each line many times over, and a product's block has no time for that.
            shared = [x for x in self.loads(busiest) if readers[x.buffer] > 1 and lanes_of(x.result) > 1]
            if self.fetch(outer, shared, 1, self.rows):
                return []
        if isinstance(outer, uop.For) and not nests and (loads := self.loads(outer)) and _is_long(outer):
            self.fetch(outer, loads, TURNS_AHEAD, range(PAGE, sys.maxsize))
        return loops


@dataclass(frozen=True)
class Prefetch(ModulePass):
    name = "prefetch"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop_kernels(op)
        for kernel in op.ops:
            if isinstance(kernel, uop.Kernel):
                Prefetcher(kernel, target_of(op)).visit(kernel.body.block)
