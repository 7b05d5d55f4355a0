"""Building the `tn` ops that hold a body or take starts. Every front end takes them from here."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.ir import Block, SSAValue

from irkit.core.ops import require
from irkit.dialects import tn
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import I64, dtype_of, shape_of, tensor
from irkit.lowering.formulas.tensor import tensors


def sort(
    b: TensorBuilder,
    values: Sequence[SSAValue],
    axis: int,
    before: Callable[[Sequence[SSAValue], Sequence[SSAValue]], SSAValue],
) -> Sequence[SSAValue]:
    """`before` takes two lots of elements, one of each tensor, and builds whether the first lot comes first."""
    scalars, n = [tensor(dtype_of(value), ()) for value in values], len(values)
    body = b.region(scalars * 2, lambda *args: [before(args[:n], args[n:])])
    return b.inferred(tn.Sort, values, [body], axis=axis)


def fold(
    b: TensorBuilder,
    values: Sequence[SSAValue],
    inits: Sequence[SSAValue],
    axes: Sequence[int],
    step: Callable[..., Sequence[SSAValue]],
) -> Sequence[SSAValue]:
    """`step` takes the accumulators, then the elements, and builds the next accumulators."""
    return b.fold(values, inits, axes, b.region([init.type for init in inits] * 2, step))


def elementwise(b: TensorBuilder, body: Block, inputs: Sequence[SSAValue]) -> Sequence[SSAValue]:
    """Apply a block of scalar ops to whole tensors of one shape."""
    require(len({shape_of(x) for x in inputs}) == 1, "the operands differ in shape")
    values: dict[SSAValue, SSAValue] = dict(zip(body.args, inputs, strict=True))
    *steps, end = body.ops
    for step in steps:
        scalar = isinstance(step, tn.Elementwise | tn.Constant) and not shape_of(step.result)
        require(scalar, "its body may hold only elementwise ops of rank 0")
        types, operands = [tensor(dtype_of(step.results[0]), shape_of(inputs[0]))], [values[x] for x in step.operands]
        values[step.results[0]] = b.create(type(step), operands, types, (), **step.properties).results[0]
    return [values[operand] for operand in end.operands]


def update_slice(b: TensorBuilder, base: SSAValue, patch: SSAValue, starts: Sequence[SSAValue]) -> SSAValue:
    """`base` with `patch` written at scalar `starts`, each clamped so that all of the patch fits."""
    clamped = {}
    for axis, (start, extent, size) in enumerate(zip(starts, shape_of(base), shape_of(patch), strict=True)):
        if extent > size:
            highest = min(extent - size, dtype_of(start).limits[1])
            clamped[axis] = b.cast(np.minimum(np.maximum(tensors(b, start)[0], 0), highest).value, I64)
    return b.scatter([base], [patch], clamped, range(len(starts)))[0]
