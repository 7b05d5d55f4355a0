"""Turns arithmetic on whole tensors around a scatter into a scatter, which can update its base in place.

    %0 = tn.scatter %x, %v, %i, axes = [0], along = [-1] : tensor<100xf32>
    %1 = tn.broadcast %c, axes = [] : tensor<100xi1>
    %2 = tn.select %1, %0, %x : tensor<100xf32>

becomes a scatter that falls outside, and so is dropped, unless `%c` holds:

    %outside = tn.constant 100 : tensor<i32>
    %0 = tn.select %c, %i, %outside : tensor<i32>
    %2 = tn.scatter %x, %v, %0, axes = [0], along = [-1] : tensor<100xf32>

Likewise `x + scatter(zeros, ...)` adds to `x`. No result changes, not even the sign of a zero, but for the order of
sums. Small reads of the old tensor are put in a `case` of one arm, so that fusion cannot delay them past the update.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.core.builder import ops_within
from irkit.core.rewrite import apply_rules
from irkit.dialects import tn
from irkit.passes.in_place import fences, selects, sums


@dataclass(frozen=True)
class UpdateInPlace(ModulePass):
    name = "update-in-place"
    anchor = "any"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if any(isinstance(inner, tn.Scatter | tn.While) for inner in ops_within(op)):
            apply_rules(op, selects.rules, sums.rules)
            apply_rules(op, sums.rules, sums.loop_rules)  # once the bodies have their last form
            apply_rules(op, fences.rules)
