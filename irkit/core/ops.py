"""The syntax that all our ops share unless they define their own.

    %r = dialect.op kind %a, %b, key = [1, 2] {discardable} : result-type (%arg: type) { region }

Operands carry no types: a value is always defined before it is used.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar, Self, TypeVar

from xdsl.dialects.builtin import IntAttr, StringAttr
from xdsl.ir import Attribute, Block, Data, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, irdl_attr_definition, irdl_op_definition
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from irkit.core.diagnostics import suggestion
from irkit.core.xdsl_fixes import QuickOperation, parse_defined_value

T = TypeVar("T")
OpT = TypeVar("OpT", bound=IRDLOperation)


@irdl_attr_definition
class Ints(Data[tuple[int, ...]]):
    name = "irkit.ints"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[int, ...]:
        with parser.in_angle_brackets():
            return parse_ints(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{list(self.data)}>")


def parse_ints(parser: AttrParser) -> tuple[int, ...]:
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer))


@cache
def attribute(value: int | str | tuple[int, ...]) -> Attribute:
    """The one attribute for a plain Python value."""
    return IntAttr(value) if isinstance(value, int) else StringAttr(value) if isinstance(value, str) else Ints(value)


def properties(**values: Any) -> dict[str, Attribute]:
    """Attributes for plain Python values. None leaves a property out."""
    return {
        key: value if isinstance(value, Attribute) else attribute(value if isinstance(value, int | str) else (*value,))
        for key, value in values.items()
        if value is not None
    }


def require(condition: object, message: str) -> None:
    if not condition:
        raise VerifyException(message)


def parse_values(parser: Parser) -> list[SSAValue]:
    """Zero or more values, separated by commas."""
    values = [first] if (first := parse_defined_value(parser)) else []
    while values and parser.parse_optional_punctuation(","):
        values.append(parse_value(parser))
    return values


def parse_value(parser: Parser) -> SSAValue:
    return parser.expect(lambda: parse_defined_value(parser), "expected a value")


def parse_in_parens(parser: AttrParser, parse_one: Callable[[], T]) -> list[T]:
    return parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_one)


def parse_argument(parser: Parser) -> Parser.Argument:
    argument = parser.parse_argument()
    argument.location = parser.parse_optional_location()
    return argument


def parse_bindings(parser: Parser) -> tuple[list[Parser.Argument], list[SSAValue]]:
    """`(%argument = %value, ...)`: block arguments and the values that they start from."""

    def binding() -> tuple[Parser.Argument, SSAValue]:
        name = parser.parse_argument(expect_type=False)
        parser.parse_punctuation("=")
        value = parse_value(parser)
        return name.resolve(value.type), value

    pairs = parse_in_parens(parser, binding)
    return [argument for argument, _ in pairs], [value for _, value in pairs]


def parse_keyword_attributes(parser: Parser) -> dict[str, Attribute]:
    """`attributes {...}`, the form that cannot be mistaken for the region after it."""
    found = parser.parse_optional_attr_dict_with_keyword()
    return dict(found.data) if found else {}


def parse_result_types(parser: Parser) -> list[Attribute]:
    """`: type, ...`, or nothing."""
    has_results = parser.parse_optional_punctuation(":")
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type) if has_results else []


def _parse_regions(parser: Parser) -> list[Region]:
    """Any number of `(%argument: type, ...) {...}`."""
    regions, argument = [], partial(parse_argument, parser)
    while (arguments := parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, argument)) is not None:
        regions.append(parser.parse_region(arguments))
    return regions


def emit(printer: Printer, *parts: str | SSAValue | Attribute | Region | Iterable[SSAValue | Attribute]) -> None:
    """Print text, values, attributes, regions and comma-separated lists, one after another."""
    for part in parts:
        if isinstance(part, str):
            printer.print_string(part)
        elif isinstance(part, SSAValue):
            printer.print_ssa_value(part)
        elif isinstance(part, Attribute):
            printer.print_attribute(part)
        elif isinstance(part, Region):
            printer.print_region(part, print_entry_block_args=False, print_empty_block=False)
        else:
            printer.print_list(part, lambda item: emit(printer, item))


def print_attributes_and_types(printer: Printer, op: Operation) -> None:
    printer.print_op_attributes(op.attributes)
    if op.results:
        emit(printer, " : ", op.result_types)


def print_arguments(printer: Printer, block: Block, which: slice = slice(None)) -> None:
    with printer.in_parens():
        printer.print_list(block.args[which], printer.print_block_argument)


def print_bindings(printer: Printer, arguments: Sequence[SSAValue], values: Sequence[SSAValue]) -> None:
    with printer.in_parens():
        printer.print_list(zip(arguments, values), lambda pair: emit(printer, pair[0], " = ", pair[1]))


def terminator(region: Region) -> Operation:
    last = region.block.last_op
    if last is None:
        raise VerifyException("a region is empty")
    return last


def yielded(region: Region) -> Sequence[SSAValue]:
    return tuple(terminator(region).operands)


def require_types(what: str, values: Iterable[SSAValue], expected: Iterable[Attribute]) -> None:
    found, expected = [value.type for value in values], list(expected)
    if found != expected:
        got, want = (", ".join(map(str, types)) for types in (found, expected))
        raise VerifyException(f"{what} must be ({want}), not ({got})")


class Op(QuickOperation):
    """An op in the shared syntax. Its properties are integers, lists of integers or words."""

    LEADING: ClassVar[str | None] = None
    """The word property that stands before the operands."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        definition = cls.get_irdl_definition()
        values: dict[str, Any] = {cls.LEADING: parser.parse_identifier()} if cls.LEADING else {}
        operands = [first] if definition.operands and (first := parse_defined_value(parser)) else []
        key = None if operands else parser.parse_optional_keyword_in(definition.properties)
        while key or parser.parse_optional_punctuation(","):
            if not key and (operand := parse_defined_value(parser)):
                operands.append(operand)
                continue
            start, key = parser.pos, key or parser.parse_identifier()
            if key not in definition.properties:
                parser.raise_error(f"'{cls.name}' has no '{key}'{suggestion(key, definition.properties)}", start)
            parser.parse_punctuation("=")
            number = parser.parse_optional_integer()
            values[key] = number if number is not None else parser.parse_optional_identifier() or parse_ints(parser)
            key = None
        attributes, types = parser.parse_optional_attr_dict(), parse_result_types(parser)
        return cls.create(
            operands=operands,
            result_types=types,
            properties=properties(**values),
            attributes=attributes,
            regions=_parse_regions(parser) if definition.regions else [],
        )

    def print(self, printer: Printer) -> None:
        values: dict[str, Any] = {key: value.data for key, value in self.properties.items() if isinstance(value, Data)}
        if self.LEADING:
            emit(printer, " ", values.pop(self.LEADING))
        if self.operands:
            emit(printer, " ", self.operands)
        for n, key in enumerate(key for key in self.get_irdl_definition().properties if key in values):
            value = list(values[key]) if type(values[key]) is tuple else values[key]
            emit(printer, ", " if n or self.operands else " ", f"{key} = {value}")
        print_attributes_and_types(printer, self)
        for region in self.regions:
            emit(printer, " ")
            print_arguments(printer, region.block)
            emit(printer, " ", region)


class SymbolUse(QuickOperation):
    """`%r = dialect.op @callee(%a, %b) : result-type`."""

    @property
    def symbol(self) -> str:
        callee = self.properties["callee"]
        assert isinstance(callee, StringAttr)
        return callee.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        callee = parser.parse_symbol_name()
        operands = parse_in_parens(parser, lambda: parse_value(parser))
        attributes, types = parser.parse_optional_attr_dict(), parse_result_types(parser)
        return cls.create(operands=operands, result_types=types, properties={"callee": callee}, attributes=attributes)

    def print(self, printer: Printer) -> None:
        emit(printer, " ")
        printer.print_symbol_name(self.symbol)
        emit(printer, "(", self.operands, ")")
        print_attributes_and_types(printer, self)

    def verify_against(self, callee: Operation) -> None:
        """Check this use against the op that its symbol names."""
        raise NotImplementedError


class Prunable(QuickOperation):
    """An op at the top of a module, with parts that it must lose once nothing uses them."""

    def prune(self) -> None:
        raise NotImplementedError


class CarryingLoop(QuickOperation):
    """`%r = dialect.while (%a = %init) { yield %condition } do { yield %next }`, where both regions see `%a`."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arguments, inits = parse_bindings(parser)
        attributes = parse_keyword_attributes(parser)
        condition = parser.parse_region(arguments)
        parser.parse_keyword("do")
        body = parser.parse_region(parse_in_parens(parser, lambda: parse_argument(parser)))
        types = [init.type for init in inits]
        return cls.create(operands=inits, result_types=types, attributes=attributes, regions=[condition, body])

    def print(self, printer: Printer) -> None:
        condition, body = self.regions
        emit(printer, " ")
        print_bindings(printer, condition.block.args, self.operands)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        emit(printer, " ", condition, " do ")
        print_arguments(printer, body.block)
        emit(printer, " ", body)

    def verify_carried(self, condition_type: Attribute) -> None:
        condition, body = self.regions
        for what, values in [
            ("the results", self.results),
            ("the condition's arguments", condition.block.args),
            ("the body's arguments", body.block.args),
            ("the values that the body yields", yielded(body)),
        ]:
            require_types(what, values, self.operand_types)
        require_types("the condition", yielded(condition), [condition_type])


def ops_among(namespace: dict[str, Any], dialect: str) -> list[type[Operation]]:
    """The ops of a dialect that a module defines, given its `globals()`."""
    classes = [item for item in namespace.values() if isinstance(item, type) and issubclass(item, Operation)]
    return [cls for cls in classes if getattr(cls, "name", "").startswith(f"{dialect}.")]


@cache
def _defined(base: type[OpT]) -> Any:
    return irdl_op_definition(type(base.__name__, (base,), {"name": "irkit.row"}))


def define_op(base: type[OpT], name: str, doc: str, **constants: Any) -> type[OpT]:
    """An op class from a row of a table. IRDL looks at the base just once, for all the rows."""
    title, shared = "".join(word.title() for word in name.partition(".")[2].split("_")), _defined(base)
    definition = replace(shared.get_irdl_definition(), name=name)
    fields = {"name": name, "__doc__": doc, "get_irdl_definition": staticmethod(lambda: definition), **constants}
    return type(title, (shared,), fields)
