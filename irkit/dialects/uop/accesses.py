"""Reading and writing buffers."""

from __future__ import annotations

from typing import Self

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect

from irkit.core.ops import Op, emit, parse_value, print_attributes_and_types, require, require_types
from irkit.core.xdsl_fixes import QuickOperation
from irkit.dialects.types import BOOL, INDEX, dtype_of, lanes_of, vector
from irkit.dialects.uop.values import VALUES, require_kind


class Access(QuickOperation):
    """A scalar index names consecutive elements, and a vector of indices names one for each lane. A mask is one boolean
    or one for each lane, and memory is not touched where it is false."""

    @staticmethod
    def parse_address(parser: Parser) -> list[SSAValue]:
        buffer = parse_value(parser)
        with parser.in_square_brackets():
            return [buffer, parse_value(parser)]

    def verify_access(self, value: SSAValue, mask: SSAValue | None) -> None:
        buffer, index = self.operands[:2]
        require_kind("the buffer", buffer, "memref")
        require_kind("the value", value, *VALUES)
        require(dtype_of(value) is dtype_of(buffer), f"the buffer holds {dtype_of(buffer)}, not {dtype_of(value)}")
        for what, operand, dtype in (("the index", index, INDEX), ("the mask", mask, BOOL)):
            if operand and operand.type != dtype.type:
                require_types(what, [operand], [vector(dtype, lanes_of(value))])


@irdl_op_definition
class Load(Access):
    """`%v = uop.load %buffer[%index] if %mask else %fill : type`, where the mask and the fill are optional."""

    name = "uop.load"
    buffer = operand_def()
    index = operand_def()
    masking = var_operand_def()
    result = result_def()
    traits = traits_def(MemoryReadEffect())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = cls.parse_address(parser)
        if parser.parse_optional_keyword("if"):
            operands.append(parse_value(parser))
            parser.parse_keyword("else")
            operands.append(parse_value(parser))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(operands=operands, result_types=[parser.parse_type()], attributes=attributes)

    def print(self, printer: Printer) -> None:
        emit(printer, " ", self.buffer, "[", self.index, "]")
        if self.masking:
            emit(printer, " if ", self.masking[0], " else ", self.masking[1])
        print_attributes_and_types(printer, self)

    def verify_(self) -> None:
        self.verify_access(self.result, self.masking[0] if self.masking else None)
        if self.masking:
            require_types("the fill value", self.masking[1:], [self.result.type])


@irdl_op_definition
class Store(Access):
    """`uop.store %value, %buffer[%index] if %mask`, where the mask is optional. Of two equal indices the later wins."""

    name = "uop.store"
    buffer = operand_def()
    index = operand_def()
    value = operand_def()
    masking = var_operand_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        value = parse_value(parser)
        parser.parse_punctuation(",")
        operands = [*cls.parse_address(parser), value]
        if parser.parse_optional_keyword("if"):
            operands.append(parse_value(parser))
        return cls.create(operands=operands, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        emit(printer, " ", self.value, ", ", self.buffer, "[", self.index, "]")
        if self.masking:
            emit(printer, " if ", self.masking)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        require(len(self.masking) < 2, "takes one mask")
        self.verify_access(self.value, self.masking[0] if self.masking else None)


@irdl_op_definition
class Prefetch(Op):
    """A hint that an element will soon be read. The index may lie outside the buffer."""

    name = "uop.prefetch"
    buffer = operand_def()
    index = operand_def()

    def verify_(self) -> None:
        require_kind("the buffer", self.buffer, "memref")
        require_types("the index", [self.index], [INDEX.type])
