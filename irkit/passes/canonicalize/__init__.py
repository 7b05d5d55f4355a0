"""Folds constants and simplifies, never changing a result by more than the numeric rules allow.

    %one = tn.constant 1.0 : tensor<f32>
    %0 = tn.broadcast %one, axes = [] : tensor<4xf32>
    %1 = tn.mul %x, %0 : tensor<4xf32>
    func.return %1 : tensor<4xf32>

becomes

    func.return %x : tensor<4xf32>

Ops of other dialects get their own xDSL folders and canonicalization patterns. With `max-iterations=N`, what has
been rewritten N times in a row is left as it is; the default, -1, goes on until nothing changes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from irkit.core.diagnostics import IrkitError
from irkit.core.rewrite import Rewrite, apply_rules
from irkit.core.xdsl_patterns import canonicalizations


@dataclass(frozen=True)
class _Canonicalizations:
    context: Context

    def rewrites(self, cls: type[Operation]) -> Sequence[Rewrite]:
        if cls.name.partition(".")[0] not in ("tn", "uop"):
            return canonicalizations(self.context, cls)
        from irkit.passes.canonicalize import control, divisions, rules, sorts  # late, since they load NumPy

        return [rewrite for each in (rules, control, divisions, sorts) for rewrite in each.rules.rewrites(cls)]


@dataclass(frozen=True)
class Canonicalizer(ModulePass):
    name = "canonicalize"
    anchor = "any"

    max_iterations: int = -1

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.max_iterations == 0 or self.max_iterations < -1:
            raise IrkitError("max-iterations must be positive, or -1 for no limit")
        apply_rules(op, _Canonicalizations(ctx), max_iterations=self.max_iterations)
