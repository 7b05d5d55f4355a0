"""Loops and branches, which carry values in and out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Block, Region
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure

from irkit.core.ops import (
    CarryingLoop,
    Op,
    emit,
    parse_bindings,
    parse_keyword_attributes,
    parse_value,
    print_bindings,
    properties,
    require,
    require_types,
    terminator,
    yielded,
)
from irkit.core.xdsl_fixes import QuickOperation
from irkit.dialects.types import BOOL, INDEX
from irkit.dialects.uop.values import VALUES, require_kind


@irdl_op_definition
class Yield(Op):
    """Ends a region with its values. A `for` or an `if` with nothing to yield may leave it out."""

    name = "uop.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator(), Pure())


def _parse_body(parser: Parser, arguments: Sequence[Parser.Argument] = ()) -> Region:
    region = parser.parse_region(arguments)
    if not isinstance(region.blocks[-1].last_op, Yield):
        region.blocks[-1].add_op(Yield.create())
    return region


def _print_body(printer: Printer, region: Region) -> None:
    emit(printer, " ")
    printer.print_region(region, False, False, print_block_terminators=bool(terminator(region).operands))


@irdl_op_definition
class For(QuickOperation):
    """`%r = uop.for %i = %lo to %hi step 2 carry(%a = %init) {...}`. It may run no times. The step defaults to 1."""

    name = "uop.for"
    lo = operand_def(INDEX.type)
    hi = operand_def(INDEX.type)
    inits = var_operand_def()
    step = prop_def(IntAttr)
    body = region_def("single_block")
    outputs = var_result_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        counter = parser.parse_argument(expect_type=False).resolve(INDEX.type)
        parser.parse_punctuation("=")
        lo, _, hi = parse_value(parser), parser.parse_keyword("to"), parse_value(parser)
        step = parser.parse_integer() if parser.parse_optional_keyword("step") else 1
        arguments, inits = parse_bindings(parser) if parser.parse_optional_keyword("carry") else ([], [])
        return cls.create(
            operands=[lo, hi, *inits],
            result_types=[init.type for init in inits],
            properties=properties(step=step),
            attributes=parse_keyword_attributes(parser),
            regions=[_parse_body(parser, [counter, *arguments])],
        )

    def print(self, printer: Printer) -> None:
        counter, *carried = self.body.block.args
        emit(printer, " ", counter, " = ", self.lo, " to ", self.hi)
        if self.step.data != 1:
            emit(printer, f" step {self.step.data}")
        if carried:
            emit(printer, " carry")
            print_bindings(printer, carried, self.inits)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        _print_body(printer, self.body)

    def verify_(self) -> None:
        types = self.inits.types
        require(self.step.data > 0, "the step must be positive")
        for init in self.inits:
            require_kind("a carried value", init, *VALUES)
        require_types("the body's arguments", self.body.block.args, [INDEX.type, *types])
        require_types("the values that the body yields", yielded(self.body), types)
        require_types("the results", self.results, types)


@irdl_op_definition
class While(CarryingLoop):
    """Replaces the carried values by what the body yields, for as long as the condition yields true."""

    name = "uop.while"
    inits = var_operand_def()
    condition = region_def("single_block")
    body = region_def("single_block")
    outputs = var_result_def()

    def verify_(self) -> None:
        for init in self.inits:
            require_kind("a carried value", init, *VALUES)
        self.verify_carried(BOOL.type)


@irdl_op_definition
class If(QuickOperation):
    """`%r = uop.if %condition {...} else {...}`. Without results, the `else` is optional."""

    name = "uop.if"
    condition = operand_def(BOOL.type)
    then = region_def("single_block")
    otherwise = region_def("single_block")
    outputs = var_result_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition, attributes, then = parse_value(parser), parse_keyword_attributes(parser), _parse_body(parser)
        otherwise = _parse_body(parser) if parser.parse_optional_keyword("else") else Region(Block([Yield.create()]))
        types = [value.type for value in yielded(then)]
        return cls.create(operands=[condition], result_types=types, attributes=attributes, regions=[then, otherwise])

    def print(self, printer: Printer) -> None:
        emit(printer, " ", self.condition)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        _print_body(printer, self.then)
        if self.results or len(self.otherwise.block.ops) > 1:
            emit(printer, " else")
            _print_body(printer, self.otherwise)

    def verify_(self) -> None:
        for result in self.results:
            require_kind("a result", result, *VALUES)
        for branch in self.regions:
            require(not branch.block.args, "a branch takes no arguments")
            require_types("the values that each branch yields", yielded(branch), self.result_types)
