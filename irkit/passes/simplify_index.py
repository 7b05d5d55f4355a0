"""Simplifies index arithmetic with what is known of loop counters and launch ids.

    uop.for %j = %c0 to %c4 {
      %0 = uop.mul %i, %c4 : index
      %1 = uop.add %0, %j : index
      %2 = uop.mod %1, by = 4 : index
      %3 = uop.lt %2, %c4 : i1

leaves `%j` for `%2` and true for `%3`.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.indices import Indices
from irkit.analysis.levels import require_uop_kernels
from irkit.core.builder import ops_within
from irkit.core.index import Index
from irkit.core.xdsl_fixes import operands_of
from irkit.dialects import uop
from irkit.dialects.scalar import SCALAR_OPS
from irkit.dialects.types import BOOL
from irkit.dialects.uop_builder import UopBuilder

_COMPARISONS = {uop.ELEMENTWISE[name] for name, row in SCALAR_OPS.items() if row.compares}
_NONLINEAR = {uop.FloorDiv, uop.Mod, *(uop.ELEMENTWISE[name] for name in ("div", "rem", "min", "max"))}
_SUMS = {uop.ELEMENTWISE["add"], uop.ELEMENTWISE["sub"]}


def _nonlinear_atoms(index: Index) -> int:
    return sum(1 + sum(map(_nonlinear_atoms, atom.args)) for atom, _ in index.terms if atom.args)


def _simpler(op: Operation, indices: Indices, b: UopBuilder) -> SSAValue | None:
    operands = [indices[operand] for operand in operands_of(op)]
    if type(op) in _COMPARISONS:
        assert isinstance(op, uop.Elementwise)
        outcome = known_outcome(op.SCALAR, operands[0] - operands[1])
        return None if outcome is None else b.constant(outcome, BOOL)
    result = indices[op.results[0]]
    fewer = _nonlinear_atoms(result) < sum(map(_nonlinear_atoms, operands)) + (type(op) in _NONLINEAR)
    cancels = type(op) in _SUMS and result.variables < operands[0].variables | operands[1].variables
    opaque = any(indices.variables[name] is op.results[0] for name in result.variables)
    if opaque or not (fewer or cancels):
        return None
    b.move_before(op)
    return b.index(result, indices.variables)


def known_outcome(comparison: str, difference: Index) -> bool | None:
    outcomes = {bool(SCALAR_OPS[comparison].meaning(x, 0)) for x in (-1, 0, 1) if _may_have_sign(difference, x)}
    return outcomes.pop() if len(outcomes) == 1 else None


def _may_have_sign(index: Index, sign: int) -> bool:
    return index.lo < 0 if sign < 0 else index.hi > 0 if sign > 0 else index.lo <= 0 <= index.hi


@dataclass(frozen=True)
class SimplifyIndex(ModulePass):
    name = "simplify-index"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop_kernels(op)
        roots = _COMPARISONS | _NONLINEAR | _SUMS
        for definition in op.ops:
            if isinstance(definition, uop.Definition):
                indices, b = Indices(definition), UopBuilder(definition.body.block, definition.location)
                candidates = [
                    x for x in ops_within(definition) if type(x) in roots and Indices.covers(operands_of(x)[0])
                ]
                for old, new in [(inner, _simpler(inner, indices, b)) for inner in candidates]:
                    if new:
                        old.results[0].replace_all_uses_with(new)
