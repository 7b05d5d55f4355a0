"""Ops that combine the elements along axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import IntAttr, StringAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsolatedFromAbove

from irkit.core.ops import Ints, require, require_types
from irkit.dialects.scalar import require_combiner
from irkit.dialects.tn.base import (
    TensorOp,
    like,
    require_axes,
    require_lengths,
    require_same_dtype,
    require_same_shape,
    scalars_of,
    without,
)
from irkit.dialects.tn.elements import verify_scalar_body
from irkit.dialects.tn.movement import window_count
from irkit.dialects.types import DTYPES, Shape, dtype_of, shape_of, tensor


@irdl_op_definition
class Reduce(TensorOp):
    """Combines the elements along `axes`, in any order, with `add`, `mul`, `max`, `min`, `and`, `or` or `xor`."""

    name = "tn.reduce"
    LEADING: ClassVar = "combiner"
    combiner = prop_def(StringAttr)
    input = operand_def()
    axes = prop_def(Ints)
    result = result_def()

    def infer(self) -> list[Attribute]:
        require_combiner(self.combiner.data, dtype_of(self.input))
        require_axes(self.axes.data, len(shape_of(self.input)))
        return like(self.input, without(shape_of(self.input), self.axes.data))


@irdl_op_definition
class Fold(TensorOp):
    """A reduction of `n` tensors with any body, in row-major order. The operands are the tensors, then `n` initial
    scalars. The body takes the `n` accumulators, then the `n` elements."""

    name = "tn.fold"
    arguments = var_operand_def()
    axes = prop_def(Ints)
    body = region_def("single_block")
    outputs = var_result_def()
    traits = traits_def(IsolatedFromAbove())

    @property
    def inputs(self) -> Sequence[SSAValue]:
        return self.arguments[: len(self.arguments) // 2]

    @property
    def inits(self) -> Sequence[SSAValue]:
        return self.arguments[len(self.arguments) // 2 :]

    def infer(self) -> list[Attribute]:
        require_same_shape(self.inputs)
        shape, scalars = shape_of(self.inputs[0]), scalars_of(self.inputs)
        require_axes(self.axes.data, len(shape))
        require_types("the initial values", self.inits, scalars)
        verify_scalar_body(self.body, scalars * 2, scalars)
        return [tensor(dtype_of(value), without(shape, self.axes.data)) for value in self.inputs]


class Contraction(TensorOp):
    """A sum of products of two operands."""

    def result_like(self, shape: Sequence[int]) -> list[Attribute]:
        dtype = dtype_of(self.operands[0])
        if isinstance(accumulator := self.properties.get("accumulator"), StringAttr):
            named = [each for each in DTYPES if each.name == accumulator.data]
            require(named, f"'{accumulator.data}' is not an element type")
            [dtype] = named
            for operand in map(dtype_of, self.operands):
                require(dtype.holds(operand), f"an accumulator of {dtype} cannot hold every {operand}")
        else:
            require_same_dtype(*self.operands)
        require_combiner("add", dtype)
        return [tensor(dtype, tuple(shape))]


@irdl_op_definition
class Dot(Contraction):
    """A sum of products over the `contract` axes. The result has the batch axes, then the rest of each operand's.
    With an `accumulator`, it is computed and given in that element type, which must hold both operands' values."""

    name = "tn.dot"
    lhs = operand_def()
    rhs = operand_def()
    lhs_batch = opt_prop_def(Ints)
    rhs_batch = opt_prop_def(Ints)
    lhs_contract = prop_def(Ints)
    rhs_contract = prop_def(Ints)
    accumulator = opt_prop_def(StringAttr)
    result = result_def()

    @property
    def sides(self) -> list[tuple[SSAValue, Shape, Shape]]:
        """Each operand, with its batch axes and its contracted axes."""
        return [
            (self.lhs, self.lhs_batch.data if self.lhs_batch else (), self.lhs_contract.data),
            (self.rhs, self.rhs_batch.data if self.rhs_batch else (), self.rhs_contract.data),
        ]

    def infer(self) -> list[Attribute]:
        paired, free = [], list[int]()
        for value, batch, contract in self.sides:
            shape = shape_of(value)
            require_axes(batch + contract, len(shape))
            paired.append(([shape[axis] for axis in batch], [shape[axis] for axis in contract]))
            free += without(shape, batch + contract)
        for what, left, right in zip(("batch", "contracted"), *paired):
            require(left == right, f"the {what} extents differ: {left} and {right}")
        return self.result_like(paired[0][0] + free)


@irdl_op_definition
class Conv(Contraction):
    """A convolution without padding, of `[batch, space..., feature]` by `[space..., input, output]`, in `groups`.
    The `accumulator` is as in `tn.dot`."""

    name = "tn.conv"
    input = operand_def()
    filter = operand_def()
    stride = prop_def(Ints)
    dilation = prop_def(Ints)
    groups = prop_def(IntAttr)
    accumulator = opt_prop_def(StringAttr)
    result = result_def()

    def infer(self) -> list[Attribute]:
        require(
            len(shape_of(self.input)) == len(shape_of(self.filter)) >= 2, "the operands need one rank, of 2 or more"
        )
        (batch, *space, features), (*size, inputs, outputs) = shape_of(self.input), shape_of(self.filter)
        require_lengths(len(space), stride=self.stride.data, dilation=self.dilation.data)
        groups = self.groups.data
        require(groups > 0 and outputs % groups == 0, f"{outputs} outputs do not make {groups} groups")
        require(features == inputs * groups, f"the filter takes {inputs * groups} features, not {features}")
        return self.result_like([batch, *map(window_count, space, size, self.stride.data, self.dilation.data), outputs])


@irdl_op_definition
class Scan(TensorOp):
    """Each element combined with all those before it along `axis`, such as a cumulative sum."""

    name = "tn.scan"
    LEADING: ClassVar = "combiner"
    combiner = prop_def(StringAttr)
    input = operand_def()
    axis = prop_def(IntAttr)
    result = result_def()

    def infer(self) -> list[Attribute]:
        require_combiner(self.combiner.data, dtype_of(self.input))
        require_axes([self.axis.data], len(shape_of(self.input)))
        return [self.input.type]
