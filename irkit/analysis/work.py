"""The most ops that a piece of a `uop` kernel can run."""

from __future__ import annotations

import math
from functools import cached_property

from xdsl.ir import Block, Operation

from irkit.analysis.indices import Indices
from irkit.dialects import uop
from irkit.dialects.scalar import splat_of


class Work:
    def __init__(self, kernel: uop.Kernel) -> None:
        self.kernel = kernel

    @cached_property
    def indices(self) -> Indices:
        return Indices(self.kernel)

    def turns(self, op: Operation) -> float:
        """How often an op may run its regions."""
        if not isinstance(op, uop.For):
            return math.inf if isinstance(op, uop.While) else 1
        lo, hi = splat_of(op.lo), splat_of(op.hi)
        span = (self.indices[op.hi] - self.indices[op.lo]).hi if None in (lo, hi) else hi - lo
        return max(0, -(-span // op.step.data))

    def of_op(self, op: Operation) -> float:
        turns = self.turns(op) if op.regions else 0
        return 1 + turns * sum(self.of_block(region.block) for region in op.regions) if turns else 1

    def of_block(self, block: Block) -> float:
        return sum(map(self.of_op, block.ops), 0.0)
