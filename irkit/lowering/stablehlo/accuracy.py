"""What an op may ask of its arithmetic. StableHLO wants each request met or refused, and never something else done."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from irkit.core.ops import require
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import BF16, F16, F32, F64, DType
from irkit.lowering.formulas import Tensor, bits

if TYPE_CHECKING:
    from irkit.lowering.stablehlo.converter import Source

MATH_ULPS = 3
"""The bound of the numeric rules, for every function that takes a `result_accuracy` and is not listed here."""
_ULPS = {"stablehlo.sqrt": 0.5, "stablehlo.logistic": 2 * MATH_ULPS + 2}
ROUNDED_ULPS = 1
"""Of a result that is computed in a wider type."""
_WITHIN_ONE = {f"stablehlo.{name}" for name in ("sine", "cosine", "tanh", "logistic")}
_PRECISIONS = {"f16": F16, "bf16": BF16, "tf32": F32, "f32": F32, "f64": F64}


def _fields(text: str) -> dict[str, str]:
    return dict(re.findall(r"(\w+)\s*=\s*([^,]*)", text))


def accurate_type(op: Source) -> DType:
    """The type to compute a function in, so that it meets its `result_accuracy`."""
    fields, dtype = _fields(op.get("result_accuracy")), op.dtype
    mode = fields.get("mode", "DEFAULT")
    if "DEFAULT" in mode or dtype.kind != "f":
        return dtype
    ulps = min(_ULPS.get(op.name, MATH_ULPS), ROUNDED_ULPS if dtype.wide is not dtype else float("inf"))
    if "HIGHEST" in mode:
        return dtype if ulps <= ROUNDED_ULPS else F64
    relative = max(float(fields.get("rtol", 0)), float(fields.get("atol", 0)) if op.name in _WITHIN_ONE else 0)
    allowed = max(int(fields.get("ulps", 0)), relative * 2**dtype.mantissa_bits)
    best = ulps if dtype is F64 else min(ulps, ROUNDED_ULPS)
    require(best <= allowed, f"its result_accuracy cannot be met: the error in {dtype} may be {best} ULP")
    return dtype if ulps <= allowed else F64


def by_algorithm(b: TensorBuilder, op: Source, *operands: SSAValue) -> tuple[list[SSAValue], DType]:
    """The operands of a product, rounded as its `algorithm` says, and the type that it accumulates in."""
    fields = _fields(op.get("algorithm"))
    counts = [fields[key] for key in ("lhs_component_count", "rhs_component_count", "num_primitive_operations")]
    require(counts == ["1"] * 3, "an algorithm that splits its operands into components is not supported")
    total, rounded = fields["accumulation_type"], []
    require(total in ("f32", "f64"), f"an algorithm that accumulates in {total} is not supported")
    for x, name in zip(operands, (fields["lhs_precision_type"], fields["rhs_precision_type"])):
        fits = name in _PRECISIONS and _PRECISIONS[name].bits <= _PRECISIONS[total].bits
        require(fits, f"an algorithm that accumulates products of {name} in {total} is not supported")
        narrow = Tensor(b, b.cast(x, _PRECISIONS[name]))
        if name == "tf32":
            narrow = bits.reduce_precision(narrow, exponent_bits=8, mantissa_bits=10)
        rounded.append(narrow.value)
    return rounded, _PRECISIONS[total]
