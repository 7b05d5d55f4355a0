"""Gives each kernel that has no schedule the one that the cost model finds cheapest, for the module's target.

    kern.kernel @dot(...) {...}

becomes

    kern.kernel @dot(...) {...} schedule {
      out: loops [j by 64 thread, i by 6, i unroll, j vector]
      dot: in registers, loops [k]
      tile2: at out.j by 64, loops [k, j by 64, j vector]
      tile1: in registers
    }
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.analysis.cost import Estimate
from irkit.analysis.levels import require_fused
from irkit.analysis.outline import Outline, outline
from irkit.core.diagnostics import explain, is_explaining
from irkit.core.machine import Machine
from irkit.dialects import kern
from irkit.dialects.schedule import Plan, Schedule
from irkit.passes.schedule import cpu, styles
from irkit.passes.schedule.reasons import reasons
from irkit.passes.set_target import target_of

PLANNED_THREADS = 4
"""Whatever decides the order of a sum is decided for this many cores, so that results do not depend on the number."""
SLACK = 0.02
"""A search stops once no more than this share of the time is left to gain."""


def planned(machine: Machine) -> Machine:
    return machine if machine.is_gpu else machine._replace(threads=PLANNED_THREADS)


@lru_cache(1 << 8)
def _search(kernel: Outline, machine: Machine, slack: float) -> Estimate:
    return (
        styles.cheapest(kernel, machine, quickly=slack > SLACK)
        if machine.is_gpu
        else cpu.cheapest(kernel, machine, planned(machine), slack)
    )


def planned_estimate(kernel: Outline, machine: Machine, slack: float) -> Estimate:
    """Whatever the number of threads. Its stages have other names."""
    return _search(kernel.canonical, planned(machine), slack)


def default_schedule(kernel: Outline, machine: Machine) -> tuple[Plan, ...]:
    names = kernel.canonical_names()
    found, back = _search(kernel.renamed(names), machine, SLACK), {new: old for old, new in names.items()}
    return tuple(plan.renamed(back) for plan in found.schedule)


def alternatives(kernel: Outline, machine: Machine) -> list[Estimate]:
    """The default schedule, then many others, the cheapest first."""
    others = (styles if machine.is_gpu else cpu).alternatives(kernel, machine)
    found = [Estimate(kernel, default_schedule(kernel, machine), machine), *sorted(others, key=lambda x: x.cycles)]
    return list({estimate.schedule: estimate for estimate in found}.values())


@dataclass(frozen=True)
class SchedulePass(ModulePass):
    name = "schedule"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_fused(op)
        for kernel in op.ops:
            if isinstance(kernel, kern.Kernel) and not kernel.schedule:
                kernel.schedule = Schedule(default_schedule(outline(kernel), target_of(op)))
                if is_explaining():
                    estimate, *others = alternatives(outline(kernel), target_of(op))
                    explain(kernel, f"@{kernel.sym_name.data}: {'; '.join(reasons(estimate, others))}")
