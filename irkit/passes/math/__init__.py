"""Expands math functions into arithmetic, and makes f16 and bf16 compute in f32.

    %1 = uop.rsqrt %0 : vector<16xf32>

becomes

    %1 = uop.sqrt %0 : vector<16xf32>
    %2 = uop.div %one, %1 : vector<16xf32>

`ldexp`, and casts between f16 and f32, stay on a target that has instructions for them. No expansion reads a table or
calls a library, and each works for any number of lanes.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_uop_kernels
from irkit.core.builder import ops_within, replace
from irkit.core.xdsl_fixes import operands_of
from irkit.dialects import uop
from irkit.dialects.irkit import Machine, machine_in
from irkit.dialects.types import F16, F32, dtype_of
from irkit.dialects.uop_builder import UopBuilder
from irkit.dialects.uop_terms import Term, call
from irkit.passes.math import algebraic, error_functions, gamma, halves, logarithmic  # noqa: F401 - they fill FUNCTIONS
from irkit.passes.math.floats import FUNCTIONS

F16_CASTS = "f16 casts"


def _native(machine: Machine | None) -> set[str]:
    """What the target does by itself."""
    has = {"ldexp": machine and machine.has_ldexp, F16_CASTS: not machine or machine.converts_f16}
    return {name for name, present in has.items() if present}


def _expansion(op: uop.Elementwise, b: UopBuilder, native: Collection[str]) -> Term | None:
    name, dtype, source = op.SCALAR, dtype_of(op.result), dtype_of(operands_of(op)[-1])
    narrow = (dtype.wide is not dtype or source.wide is not source) and name not in ("select", "bitcast")
    function = FUNCTIONS.get(name) if dtype.kind == "f" and name not in native else None
    f16_cast = name == "cast" and {source, dtype} == {F16, F32}
    if not (narrow or function) or (f16_cast and F16_CASTS in native):
        return None
    b.move_before(op)
    args = [Term(b, operand) for operand in op.operands]
    if f16_cast:
        return halves.f16_to_f32(*args) if source is F16 else halves.f32_to_f16(*args)
    args = [halves.widen(arg) for arg in args]
    result = args[0] if name == "cast" else function(*args) if function else call(name, *args)
    return halves.convert(result, dtype) if narrow else result


@dataclass(frozen=True)
class ExpandMath(ModulePass):
    name = "expand-math"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop_kernels(op)
        native = _native(machine_in(op))
        for definition in op.ops:
            if not isinstance(definition, uop.Definition):
                continue
            b, expanded = UopBuilder(definition.body.block), True
            while expanded:  # one function may be written in terms of another
                expanded = False
                b.known.clear()
                for inner in ops_within(definition):
                    if isinstance(inner, uop.Elementwise) and (term := _expansion(inner, b, native)) is not None:
                        replace(inner, [term.value])
                        expanded = True
