"""Scalars and vectors: constants, arithmetic, and moving lanes about."""

from __future__ import annotations

from typing import ClassVar

from xdsl.dialects.builtin import IntAttr, StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def, traits_def
from xdsl.traits import Pure

from irkit.core.ops import Ints, Op, define_op, require, require_types
from irkit.dialects.scalar import ConstantOp, ElementwiseOp, elementwise_rows, require_combiner
from irkit.dialects.types import INDEX, dtype_of, info, lanes_of, vector

VALUES = ("scalar", "vector")
UNCHECKED = "unchecked"
"""On an op that `legalize` has guarded, so that the machine's plain instruction will do."""


def require_kind(what: str, value: SSAValue, *containers: str) -> None:
    if info(value.type).container not in containers:
        require(False, f"{what} must be a {' or a '.join(containers)}, not {value.type}")


@irdl_op_definition
class Constant(ConstantOp):
    """A scalar or a vector of known values."""

    name = "uop.constant"
    CONTAINERS: ClassVar = VALUES


class Elementwise(ElementwiseOp):
    CONTAINERS: ClassVar = VALUES


ELEMENTWISE = {
    name: define_op(Elementwise, f"uop.{name}", doc, SCALAR=name) for name, doc in elementwise_rows().items()
}


class PureOp(Op):
    result = result_def()
    traits = traits_def(Pure())


class IndexDivision(PureOp):
    input = operand_def()
    by = prop_def(IntAttr)

    def verify_(self) -> None:
        require(self.by.data > 0, "the divisor must be positive")
        require_types("the types", [self.input, self.result], [vector(INDEX, lanes_of(self.input))] * 2)


@irdl_op_definition
class FloorDiv(IndexDivision):
    """An index divided by a positive constant, rounded down."""

    name = "uop.floordiv"


@irdl_op_definition
class Mod(IndexDivision):
    """What `floordiv` leaves, which is never negative."""

    name = "uop.mod"


@irdl_op_definition
class Splat(PureOp):
    """A vector with one scalar in every lane."""

    name = "uop.splat"
    input = operand_def()

    def verify_(self) -> None:
        require_kind("the result", self.result, "vector")
        require_types("the operand", [self.input], [dtype_of(self.result).type])


@irdl_op_definition
class Shuffle(PureOp):
    """The given lanes of two vectors laid end to end. One lane gives a scalar."""

    name = "uop.shuffle"
    first = operand_def()
    second = operand_def()
    lanes = prop_def(Ints)

    def verify_(self) -> None:
        require_kind("the operand", self.first, "vector")
        require_types("the second operand", [self.second], [self.first.type])
        lanes = self.lanes.data
        require(lanes and all(0 <= lane < 2 * lanes_of(self.first) for lane in lanes), "the lanes are out of range")
        require_types("the result", [self.result], [vector(dtype_of(self.first), len(lanes))])


@irdl_op_definition
class Reduce(PureOp):
    """Combines the lanes of a vector: the low half with the high half, again and again."""

    name = "uop.reduce"
    LEADING: ClassVar = "combiner"
    combiner = prop_def(StringAttr)
    input = operand_def()

    def verify_(self) -> None:
        require_kind("the operand", self.input, "vector")
        require(lanes_of(self.input).bit_count() == 1, "the number of lanes must be a power of two")
        require_combiner(self.combiner.data, dtype_of(self.input))
        require_types("the result", [self.result], [dtype_of(self.input).type])
