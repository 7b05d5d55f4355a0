"""The bases of the elementwise and constant ops of every level, and what passes ask of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import prop_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from irkit.core.ops import Op, emit, print_attributes_and_types, require
from irkit.dialects.literal import Literal, parse_elements, typed_literal
from irkit.dialects.scalar.table import COMBINERS, CONVERSIONS, SCALAR_OPS, Array
from irkit.dialects.types import BOOL, DType, dtype_of, info


def require_combiner(combiner: str, dtype: DType) -> None:
    require(combiner in COMBINERS, f"'{combiner}' is not one of {', '.join(COMBINERS)}")
    require(dtype.kind in SCALAR_OPS[combiner].kinds, f"'{combiner}' does not take {dtype}")


def result_dtype(name: str, dtypes: Sequence[DType]) -> DType:
    """The element type that a scalar operation gives. Raises VerifyException if it does not take these."""
    row = SCALAR_OPS[name]
    if len(dtypes) != row.arity:
        raise VerifyException(f"takes {row.arity} operands, not {len(dtypes)}")
    if name == "select":
        require(dtypes[0] is BOOL, f"the condition must be i1, not {dtypes[0]}")
        dtypes = dtypes[1:]
    if any(dtype is not dtypes[0] for dtype in dtypes):
        raise VerifyException(f"the operands have different element types: {', '.join(map(str, dtypes))}")
    if dtypes[0].kind not in row.kinds:
        raise VerifyException(f"does not take {dtypes[0]}")
    return BOOL if row.compares else dtypes[0]


class ElementwiseOp(Op):
    """An op of `tn` or `uop` made from a row of the table. All its operands have the shape of its result."""

    SCALAR: ClassVar[str]
    CONTAINERS: ClassVar[tuple[str, ...]]

    inputs = var_operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        dtype, shape, _ = info(self.result.type)
        for value in (*self.inputs, self.result):
            if info(value.type).container not in self.CONTAINERS:
                raise VerifyException(f"works on a {' or a '.join(self.CONTAINERS)}, not on {value.type}")
            if info(value.type).shape != shape:
                raise VerifyException(f"the operand {value.type} does not have the shape of {self.result.type}")
        dtypes = [dtype_of(value) for value in self.inputs]
        if self.SCALAR in CONVERSIONS:
            require(len(dtypes) == 1, "takes one operand")
            require(self.SCALAR == "cast" or dtypes[0].bits == dtype.bits, f"{dtypes[0]} and {dtype} differ in width")
        elif (expected := result_dtype(self.SCALAR, dtypes)) is not dtype:
            raise VerifyException(f"gives {expected}, not {dtype}")


def scalar_name(value: SSAValue) -> str | None:
    """Which scalar operation made this value, if any did."""
    return value.owner.SCALAR if isinstance(value.owner, ElementwiseOp) else None


def cost(op: Operation) -> int:
    return SCALAR_OPS[op.SCALAR].cost if isinstance(op, ElementwiseOp) and op.SCALAR in SCALAR_OPS else 1


class ConstantOp(Op):
    """`%r = dialect.op 1.5 : type`."""

    CONTAINERS: ClassVar[tuple[str, ...]]

    value = prop_def(Literal)
    result = result_def()
    traits = traits_def(Pure())

    @property
    def array(self) -> Array:
        return np.broadcast_to(self.value.data, info(self.result.type).shape)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, elements = parser.pos, parse_elements(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        value = typed_literal(parser, start, elements, type := parser.parse_type())
        return cls.create(result_types=[type], properties={"value": value}, attributes=attributes)

    def print(self, printer: Printer) -> None:
        emit(printer, " ", self.value.text())
        print_attributes_and_types(printer, self)

    def verify_(self) -> None:
        dtype, shape, container = info(self.result.type)
        require(container in self.CONTAINERS, f"gives a {' or a '.join(self.CONTAINERS)}")
        require(
            self.value.data.dtype == dtype.numpy and self.value.data.shape in ((), shape), "the value has another type"
        )


def literal_of(value: SSAValue) -> Array | None:
    """A constant's elements, with rank 0 for a splat."""
    return op.value.data if isinstance(op := value.owner, ConstantOp) else None


def splat_of(value: SSAValue) -> Any:
    """The Python number that every element of a constant equals, or None."""
    array = literal_of(value)
    return array.item() if array is not None and not array.ndim else None
