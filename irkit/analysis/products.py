"""Recognises sums of products, for which a machine may have fused or matrix instructions."""

from __future__ import annotations

from typing import Any

from xdsl.ir import SSAValue

from irkit.core.ops import yielded
from irkit.dialects import kern
from irkit.dialects.scalar import scalar_name
from irkit.dialects.types import BF16, F16, F32, dtype_of


def before_widening(value: Any) -> SSAValue:
    """The f16 or bf16 that an f32 was cast from, or else the value itself."""
    widens = scalar_name(value) == "cast" and dtype_of(value) is F32 and dtype_of(value.owner.inputs[0]) in (F16, BF16)
    return value.owner.inputs[0] if widens else value


def _exact_type(read: kern.Read) -> Any:
    stage = read.source.owner
    if isinstance(stage, kern.Stage) and not stage.over:
        return dtype_of(before_widening(yielded(stage.body)[stage.results.index(read.source)]))
    return dtype_of(read.source)


def half_factors(stage: kern.Stage) -> list[kern.Read]:
    """The two reads, if the stage sums in f32 the product of two f16 or of two bf16."""
    term: Any
    term, *others = yielded(stage.body)
    if others or not stage.combiner or (stage.combiner.data, scalar_name(term), dtype_of(term)) != ("add", "mul", F32):
        return []
    reads: list[Any] = [before_widening(x).owner for x in term.owner.inputs]
    plain = all(isinstance(x, kern.Read) and not x.padded and not x.dynamic for x in reads)
    return reads if plain and {*map(_exact_type, reads)} in ({F16}, {BF16}) else []


def fusible_products(stage: kern.Stage) -> dict[SSAValue, Any]:
    """The terms of a sum that are products of wide floats and nothing else's, each with its multiplication."""
    if not stage.combiner or stage.combiner.data != "add":
        return {}
    wide = (term for term in yielded(stage.body) if dtype_of(term).kind == "f" and dtype_of(term).bits > 16)
    return {term: term.owner for term in wide if scalar_name(term) == "mul" and term.has_one_use()}
