"""Conversions of StableHLO's sums of products."""

from __future__ import annotations

import re
from typing import Any

from xdsl.ir import SSAValue

from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import BOOL, I32, DType, dtype_of, shape_of
from irkit.lowering.convolution import Window, convolve
from irkit.lowering.stablehlo.accuracy import by_algorithm
from irkit.lowering.stablehlo.converter import Source, converts


def _accumulating_type(dtype: DType, *operands: SSAValue) -> DType:
    """A product is summed in the widest of its types. Booleans count."""
    widest = max([dtype, *map(dtype_of, operands)], key=lambda t: (t.kind == "f", t.bits))
    mixed = len({dtype, *map(dtype_of, operands)}) > 1
    return I32 if widest is BOOL else widest.wide if mixed else widest


@converts("dot_general", "dot")
def dot(b: TensorBuilder, op: Source, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    contract: Any = ([len(shape_of(lhs)) - 1], [0])
    batch: Any = ((), ())
    if op.name.endswith("general"):
        field = op.dimension_numbers("dot_dimension_numbers")
        contract = field("lhs_contracting_dimensions"), field("rhs_contracting_dimensions")
        batch = field("lhs_batching_dimensions"), field("rhs_batching_dimensions")
    dtype = _accumulating_type(op.dtype, lhs, rhs)
    if op.get("algorithm", None):
        (lhs, rhs), dtype = by_algorithm(b, op, lhs, rhs)
    return b.cast(b.dot(lhs, rhs, contract, batch, dtype), op.dtype)


@converts("convolution")
def convolution(b: TensorBuilder, op: Source, x: SSAValue, w: SSAValue) -> SSAValue:
    rank = len(op.shape) - 2
    space = [str(n) for n in range(rank)]
    layouts = re.findall(r"\[(.*?)\]", op.get("dimension_numbers"))
    x_axes, w_axes, out_axes = (re.findall(r"\w+", layout) for layout in layouts)
    stride, spread, dilation = (op.steps(key, rank) for key in ("window_strides", "lhs_dilation", "rhs_dilation"))
    dtype, order = _accumulating_type(op.dtype, x, w), ["b", *space, "f"]
    x = b.permute(x, [x_axes.index(name) for name in order])
    w = b.permute(w, [w_axes.index(name) for name in [*space, "i", "o"]])
    w = b.flip(w, [axis for axis, flipped in enumerate(op.ints("window_reversal", [])) if flipped])
    groups = op.get("feature_group_count", 1)
    if (batch_groups := op.get("batch_group_count", 1)) > 1:  # a group of the batch is just a group of features
        batch, *extents, features = shape_of(x)
        x = b.reshape(x, [batch_groups, batch // batch_groups, *extents, features])
        x = b.permute(x, [*range(1, rank + 2), 0, rank + 2])
        x, groups = b.reshape(x, [batch // batch_groups, *extents, batch_groups * features]), batch_groups
    result = convolve(b, x, w, list(map(Window, stride, dilation, spread, *op.padding(rank))), groups, dtype)
    return b.cast(b.permute(result, [order.index(name) for name in out_axes]), op.dtype)
