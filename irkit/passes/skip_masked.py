"""Marks the reductions in registers that a select may throw away, as a causal mask does half of attention's scores.

    %score = kern.read %dot[i, j]
    %kept = uop.select %causal, %score, %least : f32

becomes

    %score = kern.read %dot[i, j] {skippable}

A block of points then computes the reduction only if the select lets one of them through.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass

from irkit.analysis.masks import masking_select
from irkit.dialects import kern

SHORTEST = 16
"""A shorter reduction costs no more than asking whether it is needed."""


def _mark(kernel: kern.Kernel) -> None:
    plans = kernel.plans
    if any(plan.items for plan in plans.values()):  # work-items must all reach each barrier
        return
    for read in (read for stage in plans for read in stage.reads()):
        source = read.source.owner
        is_long = (
            isinstance(source, kern.Stage) and not plans[source].site and prod(source.reduced.values()) >= SHORTEST
        )
        if is_long and masking_select(read):
            read.attributes[kern.SKIPPABLE] = UnitAttr()


@dataclass(frozen=True)
class SkipMasked(ModulePass):
    name = "skip-masked"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in op.ops:
            if isinstance(kernel, kern.Kernel) and kernel.schedule:
                _mark(kernel)
