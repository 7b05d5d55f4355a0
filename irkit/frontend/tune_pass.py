"""Gives each kernel that has no schedule the fastest one that it finds by running them.

    kern.kernel @dot(...) {...}

becomes, after `seconds` of trials on `target`,

    kern.kernel @dot(...) {...} schedule {...}

It belongs just before `schedule`. `on` chooses among the target's devices. The kernels of a preparation run only once,
so they are left to `schedule`.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_fused
from irkit.backends.program import Program
from irkit.core.passes import build_pipeline, run_pipeline
from irkit.core.registry import Setting
from irkit.dialects.irkit import TARGET, TargetAttr, machine_in
from irkit.frontend.loading import preparation_in
from irkit.frontend.options import DEFAULT_TARGET, TUNING_SECONDS


@dataclass(frozen=True)
class Tune(ModulePass):
    name = "tune"

    seconds: float = TUNING_SECONDS
    target: str = DEFAULT_TARGET
    on: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        from irkit.frontend.tuner import tune

        require_fused(op)
        registry, placements = Setting.of(ctx)
        target = registry.targets[self.target].on(self.on, self.target)
        op.attributes[TARGET] = TargetAttr(machine_in(op) or target.default_machine())
        passes = [x for x in build_pipeline(registry, target.pipeline, placements) if not isinstance(x, Tune)]

        def finish(alone: ModuleOp) -> Program:
            """Any dump resumes the pipeline, so the passes up to here find nothing to do."""
            run_pipeline(ctx, alone, passes, verify_each=bool(registry.plugins))
            return target.load(alone)

        ops, own = preparation_in(op)
        aside = [op.body.block.detach_op(x) for x in ops if x in own]
        tune(op, finish, self.seconds)
        op.body.block.add_ops(aside)
