"""Replaces a pure op by an equal one that dominates it.

    %0 = tn.exp %x : tensor<4xf32>
    %1 = tn.exp %x : tensor<4xf32>
    %2 = tn.add %0, %1 : tensor<4xf32>

becomes

    %0 = tn.exp %x : tensor<4xf32>
    %2 = tn.add %0, %0 : tensor<4xf32>
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.traits import IsolatedFromAbove

from irkit.core.builder import erase, replace
from irkit.core.rewrite import is_dead, is_pure, prune
from irkit.core.statistics import count
from irkit.core.xdsl_fixes import operands_of, ops_of, same_regions


def _same(a: Operation, b: Operation) -> bool:
    return (
        a.result_types == b.result_types
        and a.properties == b.properties
        and a.attributes == b.attributes
        and (not (a.regions or b.regions) or same_regions(a, b))
    )


def _visit(block: Block, known: dict[Any, list[Operation]]) -> None:
    added = []
    for op in ops_of(block):
        for region in op.regions:
            isolated = op.has_trait(IsolatedFromAbove)
            for inner in region.blocks:
                _visit(inner, {} if isolated else known)
        if is_dead(op):
            erase(op)
            count("dead ops removed")
        elif op.results and is_pure(op):
            candidates = known.setdefault(
                (op.name, operands_of(op), *op.properties.values(), *op.attributes.values()), []
            )
            if earlier := next((other for other in candidates if _same(op, other)), None):
                replace(op, earlier.results)
                count("duplicates removed")
            else:
                candidates.append(op)
                added.append(candidates)
    for candidates in added:
        candidates.pop()


@dataclass(frozen=True)
class CSE(ModulePass):
    name = "cse"
    anchor = "any"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for region in op.regions:
            for block in region.blocks:
                _visit(block, {})
        prune(op)
