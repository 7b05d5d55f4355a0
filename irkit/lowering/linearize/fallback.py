"""Makes a plain unrolled loop of each `matrix` loop that cannot be a matrix instruction on the module's target.

    dot: in registers, loops [k by 16, k matrix]

becomes

    dot: in registers, loops [k by 16, k unroll]
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.core.machine import Machine
from irkit.dialects import kern
from irkit.dialects.irkit import machine_in
from irkit.dialects.schedule import Schedule
from irkit.lowering.linearize.matrices import UnsuitableMatrix
from irkit.lowering.linearize.nests import Linearizer


def _unsuitable(kernel: kern.Kernel, machine: Machine | None) -> kern.Stage | None:
    """Whether the work-items are laid out as the instruction needs shows when the kernel is written out."""
    if not any(plan.axis_of("matrix") for plan in kernel.plans.values()):
        return None
    try:
        Linearizer(kernel, machine).run()
    except UnsuitableMatrix as error:
        return error.stage
    return None


@dataclass(frozen=True)
class UnrollMatrices(ModulePass):
    name = "unroll-matrices"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in (x for x in op.ops if isinstance(x, kern.Kernel) and x.schedule):
            while stage := _unsuitable(kernel, machine_in(op)):
                plans = kernel.plans
                loops = tuple(x._replace(kind="unroll") if x.kind == "matrix" else x for x in plans[stage].loops)
                kernel.schedule = Schedule(tuple((plans | {stage: plans[stage]._replace(loops=loops)}).values()))
