"""`arm64`: one op for each form in the instruction table, and a few that stand for short sequences.

    %1 = arm64.fmla.4s.lane %sum, %x, %y, 3 : !arm64.v
    %2, %3 = arm64.ldr.q.post %p, 16 in 1 : !arm64.v, !arm64.x

An instruction's operands are the registers that it reads, in the order of its assembly, then the flags if it tests
them, then its immediates. Its results are the registers that it writes, then the flags if it sets them. Accesses `in`
different numbers never overlap. A load or a store ending in `.if` also takes a register and a bit's number, and does
nothing unless that bit is set; such a load first takes the value to give instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import IntAttr, StringAttr, SymbolNameConstraint
from xdsl.ir import Attribute, Data, Dialect, Operation, SSAValue
from xdsl.irdl import IRDLOperation, irdl_attr_definition, irdl_op_definition, prop_def, traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, SymbolOpInterface

from irkit.core.diagnostics import IrkitError
from irkit.core.ops import (
    attribute,
    emit,
    ops_among,
    parse_in_parens,
    parse_result_types,
    parse_value,
    parse_values,
    print_attributes_and_types,
    require,
    require_types,
)
from irkit.dialects.mach import REMOVABLE, Bank, Constraints, MachineFunction, MachineOp, RegisterType
from irkit.isa.arm64.forms import CONDITIONS, Form, Immediate, Register
from irkit.isa.arm64.table import FORMS

SCRATCH = 16
"""x16 is kept for the addresses of distant stack slots. x18 is the platform's, and x29 and x30 are the frame record."""
GENERAL = Bank("x", 31, (*range(16), 17, *range(19, 29)), 8, fewest=3)
VECTOR = Bank("v", 32, (*range(8), *range(16, 32), *range(8, 16)), 16, fewest=3)
STATUS = Bank("flags", 1, (0,), 0)
CALLEE_SAVED = {GENERAL: range(19, 29), VECTOR: range(8, 16)}
ARGUMENT_REGISTERS = 8
_CLOBBERED = {GENERAL: frozenset(range(18)), VECTOR: frozenset(range(32)), STATUS: frozenset([0])}
"""A callee keeps only the low halves of v8 to v15, which is of no use to a vector."""


@irdl_attr_definition
class X(RegisterType):
    """A general register, x0 to x30. An instruction on w registers takes the same type."""

    name = "arm64.x"
    BANK: ClassVar = GENERAL


@irdl_attr_definition
class V(RegisterType):
    """A vector register, v0 to v31, whichever part of it an instruction uses."""

    name = "arm64.v"
    BANK: ClassVar = VECTOR


@irdl_attr_definition
class Flags(RegisterType):
    """The condition flags. They cannot be saved, so only one such value may be live at a time."""

    name = "arm64.flags"
    BANK: ClassVar = STATUS


def _parse_immediate(parser: AttrParser) -> Any:
    number = parser.parse_optional_number()
    return parser.parse_identifier(context_msg=" or a number") if number is None else number


@irdl_attr_definition
class Immediates(Data[tuple[Any, ...]]):
    name = "arm64.immediates"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Any, ...]:
        return tuple(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, lambda: _parse_immediate(parser)))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{', '.join(map(str, self.data))}>")


class Arm64Op(MachineOp):
    """The syntax `arm64.op %a, %b, 1, lt in 2 ^then, ^else : types`, of which every part is optional."""

    OPERANDS: ClassVar[tuple[type[RegisterType], ...]] = ()
    RESULTS: ClassVar[tuple[type[RegisterType], ...]] = ()
    FIELDS: ClassVar[Sequence[Any]] = ()
    """For each immediate, its field in the table or the values that it may have."""
    SUCCESSORS: ClassVar[int] = 0

    @property
    def immediates(self) -> tuple[Any, ...]:
        found: Any = self.properties.get("immediates")
        return found.data if found else ()

    @property
    def buffer(self) -> int | None:
        found: Any = self.properties.get("buffer")
        return None if found is None else found.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, immediates, properties, blocks = [], [], dict[str, Attribute](), []
        for n in range(len(cls.OPERANDS) + len(cls.FIELDS)):
            if n:
                parser.parse_punctuation(",", f"; '{cls.name}' takes more than this")
            if n < len(cls.OPERANDS):
                operands.append(parse_value(parser))
            else:
                immediates.append(_parse_immediate(parser))
        if immediates:
            properties["immediates"] = Immediates(tuple(immediates))
        if parser.parse_optional_keyword("in"):
            properties["buffer"] = attribute(parser.parse_integer())
        for n in range(cls.SUCCESSORS):
            if n:
                parser.parse_punctuation(",")
            blocks.append(cls.parse_edge(parser, operands))
        attributes, types = parser.parse_optional_attr_dict(), parse_result_types(parser)
        return cls.create(
            operands=operands, result_types=types, properties=properties, attributes=attributes, successors=blocks
        )

    def print(self, printer: Printer) -> None:
        items: list[Any] = [*self.own_operands(), *map(str, self.immediates)]
        for n, item in enumerate(items):
            emit(printer, ", " if n else " ", item)
        emit(printer, "" if self.buffer is None else f" in {self.buffer}")
        self.print_edges(printer)
        print_attributes_and_types(printer, self)

    def verify_(self) -> None:
        self.verify_edges(self.SUCCESSORS)
        for what, values, classes in (
            ("the operands", self.own_operands(), self.OPERANDS),
            ("the results", self.results, self.RESULTS),
        ):
            if tuple(type(value.type) for value in values) != classes:
                require_types(what, values, [cls.at(None) for cls in classes])
        require(isinstance(self.properties.get("buffer", attribute(0)), IntAttr), "'buffer' must be a number")
        require(len(self.immediates) == len(self.FIELDS), f"takes {len(self.FIELDS)} immediates")
        for field, value in zip(self.FIELDS, self.immediates):
            if isinstance(field, Immediate):
                fits = field.encode(value) is not None
            else:
                fits = type(value) is type(field[0]) and value in field
            if not fits:
                require(False, f"cannot take the immediate {value}")


class Instruction(Arm64Op):
    FORM: ClassVar[Form]
    GUARDED: ClassVar[bool] = False
    EFFECTS: ClassVar[frozenset[str]]


_CLASSES: dict[str, type[RegisterType]] = {"x": X, "v": V}


def _define(form: Form, *, guarded: bool = False) -> type[Instruction]:
    """Plain subclasses, since IRDL would take half a second to define this many."""
    registers = [field for field in form.fields if isinstance(field, Register)]
    read = [x for x in registers if x.read or guarded]
    written, effects = [x for x in registers if x.written], form.effects
    operands, results = [_CLASSES[x.bank] for x in read], [_CLASSES[x.bank] for x in written]
    name, assembly, immediates = f"arm64.{form.name}", form.template, list[Any](form.immediates)
    if "tests" in effects:
        operands.append(Flags)
    if "sets" in effects:
        results.append(Flags)
    if guarded:
        operands.append(X)
        name, assembly, immediates = f"{name}.if", f"tbz <xt>, #<bit>, #8; {assembly}", [*immediates, range(64)]
    fields = {
        "name": name,
        "traits": traits_def() if "store" in effects else REMOVABLE,
        "ASSEMBLY": assembly,
        "FORM": form,
        "GUARDED": guarded,
        "EFFECTS": effects,
        "OPERANDS": tuple(operands),
        "RESULTS": tuple(results),
        "FIELDS": immediates,
        "CONSTRAINTS": Constraints(tied={n: read.index(x) for n, x in enumerate(written) if x in read}),
        "REMATERIALISABLE": not operands,
    }
    return type(name, (Instruction,), fields)


def _instructions() -> dict[str, type[Instruction]]:
    plain = [x for x in FORMS.values() if not x.effects & {"branch", "control"} and "<label" not in x.template]
    single = [x for x in plain if x.name.startswith(("ldr", "str", "ld1.", "st1."))]
    guardable = [x for x in single if not x.name.endswith((".post", ".pre", ".reg", ".scaled"))]
    classes = [*map(_define, plain), *(_define(form, guarded=True) for form in guardable)]
    return {cls.name.removeprefix("arm64."): cls for cls in classes}


class Constant(Arm64Op):
    traits = REMOVABLE
    REMATERIALISABLE = True


class LiteralX(Constant):
    """Any 64 bits, loaded from a pool after the function."""

    name = "arm64.literal.x"
    RESULTS, FIELDS = (X,), (range(1 << 64),)


class LiteralQ(Constant):
    """Any 128 bits, the low half first, loaded from a pool after the function."""

    name = "arm64.literal.q"
    RESULTS, FIELDS = (V,), (range(1 << 64), range(1 << 64))


class Frame(Constant):
    """`arm64.frame local, 0, 24`: the address of 24 bytes at offset 0 of an area of the stack. The areas are `local`,
    the `incoming` arguments, and the `outgoing` arguments of the next call."""

    name = "arm64.frame"
    RESULTS, FIELDS = (X,), (("local", "incoming", "outgoing"), range(1 << 22), range(1 << 22))


class Branch(Arm64Op):
    traits = traits_def(IsTerminator())
    SUCCESSORS = 2


class BranchOnFlags(Branch):
    """`arm64.b.cond %flags, lt ^then(%a), ^else`."""

    name = "arm64.b.cond"
    OPERANDS, FIELDS = (Flags,), (CONDITIONS,)


class BranchIfNonzero(Branch):
    """`arm64.cbnz %a, x ^then, ^else`. With `w`, only the low 32 bits count."""

    name = "arm64.cbnz"
    OPERANDS, FIELDS = (X,), (("w", "x"),)


class Named(MachineOp):
    @property
    def symbol(self) -> str:
        name = self.properties["symbol"]
        assert isinstance(name, StringAttr)
        return name.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = {"symbol": parser.parse_symbol_name()}
        operands = parse_in_parens(parser, lambda: parse_value(parser)) if cls is Call else []
        attributes, types = parser.parse_optional_attr_dict(), parse_result_types(parser)
        return cls.create(operands=operands, result_types=types, properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        emit(printer, " ")
        printer.print_symbol_name(self.symbol)
        emit(printer, *(("(", self.operands, ")") if isinstance(self, Call) else ()))
        print_attributes_and_types(printer, self)


class Address(Named):
    """`arm64.address @name`: where a function or an `arm64.data` of this executable or library is."""

    name = "arm64.address"
    traits = REMOVABLE
    REMATERIALISABLE = True
    RESULTS = (X,)

    def verify_(self) -> None:
        require(self.symbol and not self.operands and [*map(type, self.result_types)] == [X], "gives one !arm64.x")


def argument_registers(types: Sequence[Attribute]) -> list[int | None]:
    """AAPCS64 passes the first eight values of each bank in registers. None is on the stack."""
    counts = {X: 0, V: 0}
    places = []
    for cls in map(type, types):
        require(cls in counts, "only !arm64.x and !arm64.v can be passed or returned")
        places.append(counts[cls] if counts[cls] < ARGUMENT_REGISTERS else None)  # type: ignore[index]
        counts[cls] += 1  # type: ignore[index]
    return places


def _fixed_for(op: Operation, values: Sequence[SSAValue]) -> dict[int, Any]:
    if None in (places := argument_registers([value.type for value in values])):
        raise IrkitError.at(op, "some arguments must go on the stack; run 'arm64-abi' first")
    return dict(enumerate(places))


def _require_results(values: Sequence[SSAValue]) -> None:
    require(None not in argument_registers([x.type for x in values]), "too many results to return in registers")


class Call(Named):
    """`%r = arm64.call @name(%a, %b) : !arm64.v`, by AAPCS64. The function may be outside the module."""

    name = "arm64.call"

    def constraints(self) -> Constraints:
        fixed = _fixed_for(self, self.operands), _fixed_for(self, self.results)
        return Constraints(fixed_operands=fixed[0], fixed_results=fixed[1], clobbers=_CLOBBERED)

    def verify_(self) -> None:
        require(self.symbol, "needs a name")
        argument_registers(self.operand_types)
        _require_results(self.results)


class Return(MachineOp):
    """`arm64.ret %a`, with any number of values."""

    name = "arm64.ret"
    traits = traits_def(IsTerminator())

    def constraints(self) -> Constraints:
        return Constraints(fixed_operands=_fixed_for(self, self.operands))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(operands=parse_values(parser), attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        emit(printer, " " if self.operands else "", self.operands)
        print_attributes_and_types(printer, self)

    def verify_(self) -> None:
        self.verify_edges(0)
        _require_results(self.operands)


class Func(MachineFunction):
    """`arm64.func @name(%a: !arm64.x, %b: !arm64.v) {...}`: a function that C can call. One whose name starts with
    `kernel.` is private to its object."""

    name = "arm64.func"

    def argument_units(self) -> Sequence[int]:
        return list(_fixed_for(self, self.blocks[0].args).values())

    def verify_(self) -> None:
        super().verify_()
        argument_registers(self.blocks[0].arg_types)


@irdl_op_definition
class ReadOnlyData(IRDLOperation):
    """`arm64.data @name "00ff"`: constant bytes, in hexadecimal, aligned to 64."""

    name = "arm64.data"
    sym_name = prop_def(SymbolNameConstraint())
    digits = prop_def(StringAttr)
    traits = traits_def(SymbolOpInterface())
    assembly_format = "$sym_name $digits attr-dict"

    def verify_(self) -> None:
        digits = self.digits.data
        require(
            len(digits) % 2 == 0 and not digits.strip("0123456789abcdefABCDEF"), "needs pairs of hexadecimal digits"
        )


INSTRUCTIONS = _instructions()
OPS: dict[str, Any] = {cls.name.removeprefix("arm64."): cls for cls in ops_among(globals(), "arm64")} | INSTRUCTIONS
ARM64 = Dialect("arm64", list(OPS.values()), [X, V, Flags, Immediates])
