"""The StableHLO ops that are a row of the scalar table or a formula."""

from __future__ import annotations

import inspect
import math
from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from irkit.core.ops import require
from irkit.dialects.scalar import SCALAR_OPS
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import U64, dtype_of, shape_of
from irkit.lowering.formulas import UFUNCS, Tensor, arithmetic, bits, series, statistics
from irkit.lowering.formulas.tensor import Formula, row_for
from irkit.lowering.stablehlo.converter import Source, converts, require_operands

ROWS = {
    **{name: name for name in "add and atan2 cbrt ceil floor log not or popcnt rsqrt sqrt tan tanh xor".split()},
    "cosine": "cos",
    "count_leading_zeros": "clz",
    "divide": "div",
    "exponential": "exp",
    "exponential_minus_one": "expm1",
    "log_plus_one": "log1p",
    "maximum": "max",
    "minimum": "min",
    "multiply": "mul",
    "negate": "neg",
    "remainder": "rem",
    "round_nearest_even": "round",
    "shift_left": "shl",
    "sine": "sin",
    "subtract": "sub",
    **{f"chlo.{name}": name for name in "acos acosh asin asinh atan atanh cosh sinh tan".split()},
    **{f"chlo.{name}": name for name in "erf erfc lgamma".split()},
    "chlo.erf_inv": "erfinv",
}
ROWS |= {f"@mhlo.{name}": name for name in "erf tan acos acosh asin asinh atanh cosh sinh".split()}
ELEMENTWISE: dict[str, Formula] = {
    "abs": UFUNCS["absolute"],
    "is_finite": UFUNCS["isfinite"],
    "logistic": arithmetic.expit,
    "power": arithmetic.power,
    "reduce_precision": bits.reduce_precision,
    "round_nearest_afz": arithmetic.round_half_away,
    "shift_right_arithmetic": partial(bits.shift_right, "i"),
    "shift_right_logical": partial(bits.shift_right, "u"),
    "sign": arithmetic.sign,
    "chlo.bessel_i1e": series.bessel_i1e,
    "chlo.digamma": series.digamma,
    "chlo.is_inf": UFUNCS["isinf"],
    "chlo.is_neg_inf": lambda x: x == -math.inf,
    "chlo.is_pos_inf": lambda x: x == math.inf,
    "chlo.mulhi": bits.multiply_high,
    "chlo.next_after": bits.nextafter,
    "chlo.polygamma": series.polygamma,
    "chlo.square": UFUNCS["square"],
    "chlo.zeta": series.zeta,
}
BROADCASTING: dict[str, Formula] = {
    "batch_norm_grad": statistics.batch_norm_gradient,
    "batch_norm_inference": statistics.batch_norm,
    "batch_norm_training": statistics.batch_norm_training,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
}


def _row(name: str, b: TensorBuilder, op: Source, *args: SSAValue) -> SSAValue:
    return b.apply(row_for(name, dtype_of(args[0])), *args)


def _formula(name: str, formula: Formula) -> None:
    """Its positional parameters are the op's operands, and the others its attributes."""
    parameters = inspect.signature(formula).parameters.values()
    attributes = [x.name for x in parameters if x.kind is x.KEYWORD_ONLY]

    count = len(parameters) - len(attributes)

    @converts(name)
    def conversion(b: TensorBuilder, op: Source, *args: SSAValue) -> Any:
        require_operands(len(args), count)
        require(name in BROADCASTING or len({x.type for x in args}) == 1, "the operands differ in type")
        results = formula(*(Tensor(b, x) for x in args), **{key: op.get(key) for key in attributes})
        return [x.value for x in results] if type(results) is tuple else results.value


for _source, _name in ROWS.items():
    converts(_source)(partial(_row, _name))
for _source, _function in (ELEMENTWISE | BROADCASTING).items():
    _formula(_source, _function)


@converts("convert")
def convert(b: TensorBuilder, op: Source, x: SSAValue) -> SSAValue:
    return b.cast(x, op.dtype)


@converts("bitcast_convert")
def bitcast_convert(b: TensorBuilder, op: Source, x: SSAValue) -> SSAValue:
    if dtype_of(x).bits == op.dtype.bits:
        return b.bitcast(x, op.dtype)
    return bits.regrouped(Tensor(b, x), op.dtype.numpy).value


@converts("compare")
def compare(b: TensorBuilder, op: Source, x: SSAValue, y: SSAValue) -> SSAValue:
    direction = op.get("comparison_direction").lower()
    require(direction in SCALAR_OPS and SCALAR_OPS[direction].compares, f"'{direction.upper()}' is not a comparison")
    if op.get("compare_type", None) == "TOTALORDER":
        x, y = (bits.total_order_key(Tensor(b, each)).value for each in (x, y))
    return b.apply(direction, x, y)


@converts("select")
def select(b: TensorBuilder, op: Source, condition: SSAValue, x: SSAValue, y: SSAValue) -> SSAValue:
    return b.apply("select", b.broadcast(condition, op.shape), x, y)


@converts("rng_bit_generator")
def rng_bit_generator(b: TensorBuilder, op: Source, state: SSAValue) -> Any:
    dtype, shape = dtype_of(op.op.results[1]), shape_of(op.op.results[1])
    require(op.get("rng_algorithm") in ("DEFAULT", "PHILOX"), "only the algorithms DEFAULT and PHILOX are supported")
    require(dtype_of(state) is U64 and shape_of(state) in ((2,), (3,)), "the state must be two or three ui64")
    require(dtype.kind in "iu", "only integer results are supported")
    return [x.value for x in bits.philox(Tensor(b, state), dtype.numpy, shape)]
