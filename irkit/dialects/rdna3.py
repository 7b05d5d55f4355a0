"""`rdna3`: gfx1100 code, first in SSA form with an op for each mnemonic, and in the end as lines of assembly.

    %1 = rdna3.global_load_b64 %offset, %base offset 16 if %mask else %fill : !rdna3.v2
    %2 = rdna3.v_fma_f32 -%1[0], abs %1[1], 0x3f800000 : !rdna3.v

An instruction's sources are those of its assembly, then SCC, VCC or its destination if it reads that without saying.
A source is a value, some registers of one, or a constant's bits. Its results are the registers that it writes, then SCC
if that is wanted. Every lane is active, except in an access with `if`, so the allocator may move any value anywhere.
Global accesses through different base registers are taken not to overlap.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

from xdsl.dialects.builtin import IntegerAttr, StringAttr
from xdsl.ir import Data, Dialect, Operation, SSAValue
from xdsl.irdl import IRDLOperation, irdl_attr_definition, irdl_op_definition, prop_def, traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from irkit.core.builder import Builder
from irkit.core.diagnostics import IrkitError
from irkit.core.ops import emit, ops_among, parse_value, properties, require
from irkit.core.xdsl_fixes import operands_of
from irkit.dialects import uop
from irkit.dialects.mach import REMOVABLE, Bank, Constraints, MachineFunction, MachineOp, RegisterType
from irkit.dialects.types import info
from irkit.isa.rdna3 import Instruction as Encoded
from irkit.isa.rdna3.assembler import parse_item
from irkit.isa.rdna3.opcodes import BY_NAME, Opcode
from irkit.isa.rdna3.operands import SPECIAL, VCC, Label

FAR_OFFSET, SAVED_EXEC = 104, 105
"""The SGPRs that are kept for the address of a distant spill, and for EXEC while an access is masked."""
SCALAR = Bank("s", VCC + 1, tuple(range(FAR_OFFSET)), 4, fewest=8)
VECTOR = Bank("v", 256, tuple(range(255)), 4, fewest=12, budgets=(96, 120, 144, 168, 192, 216, 240))
"""One is left over for spilt SGPRs to pass through."""
STATUS = Bank("scc", 1, (0,), 0)
LDS_BYTES, SCRATCH_BYTES = "lds_bytes", "scratch_bytes"
"""Attributes of a kernel: what a group and a work-item need."""


def _register_class(bank: Bank, width: int) -> Any:
    name = bank.name + (str(width) if width > 1 else "")
    fields = {
        "name": f"rdna3.{name}",
        "BANK": bank,
        "WIDTH": width,
        "ALIGNMENT": min(4, width) if bank is SCALAR else 1,
    }
    fields["__doc__"] = "The scalar condition code." if bank is STATUS else f"{width} of the {bank.name.upper()}GPRs."
    cls: Any = type(name.upper(), (RegisterType,), fields)
    return irdl_attr_definition(cls)


_WIDTHS = {SCALAR: (1, 2, 4, 8, 16), VECTOR: (1, 2, 3, 4, 8), STATUS: (1,)}
CLASSES = {(bank, width): _register_class(bank, width) for bank, widths in _WIDTHS.items() for width in widths}
SCC = CLASSES[STATUS, 1].at(None)


class Part(NamedTuple):
    """`size` registers of a value. In an op's `sources` the value is None, and stands for the next operand."""

    value: Any
    start: int
    size: int
    negated: bool = False
    absolute: bool = False


Source = Part | int | str


@cache
def _sources(text: str) -> tuple[Source, ...]:
    def one(word: str) -> Source:
        if "%" not in word:
            return int(word) if word.isdigit() else word
        start, size = map(int, word.lstrip("-|%").split("+"))
        return Part(None, start, size, word[0] == "-", "|" in word)

    return tuple(map(one, text.split()))


def _modifiers(part: Part, absolute: str) -> str:
    sign = "-" if part.negated else ""
    return sign + absolute if part.absolute else sign


def describe(sources: Sequence[Source]) -> tuple[list[SSAValue], str]:
    """An op's operands, and its `sources` property."""
    words = [f"{_modifiers(x, '|')}%{x.start}+{x.size}" if isinstance(x, Part) else str(x) for x in sources]
    return [x.value for x in sources if isinstance(x, Part)], " ".join(words)


def _parse_source(parser: Parser) -> Source | None:
    if (number := parser.parse_optional_integer(allow_boolean=False, allow_negative=False)) is not None:
        return number
    if name := parser.parse_optional_keyword_in(("off", *SPECIAL)):
        return name
    modifiers = bool(parser.parse_optional_punctuation("-")), bool(parser.parse_optional_keyword("abs"))
    value = parse_value(parser)
    if not parser.parse_optional_punctuation("["):
        return Part(value, 0, getattr(value.type, "WIDTH", 1), *modifiers)
    start = last = parser.parse_integer(allow_negative=False)
    if parser.parse_optional_keyword("to"):
        last = parser.parse_integer(allow_negative=False)
    parser.parse_punctuation("]")
    return Part(value, start, max(0, last - start + 1), *modifiers)


class Rdna3Op(MachineOp):
    """The syntax `rdna3.op sources offset 16 if %mask else %fill : types`."""

    HAS_SOURCES: ClassVar[bool] = True

    @property
    def form(self) -> tuple[Source, ...]:
        text: Any = self.properties["sources"]
        return _sources(text.data)

    @property
    def sources(self) -> Iterator[Source]:
        values = iter(operands_of(self))
        return (x._replace(value=next(values)) if isinstance(x, Part) else x for x in self.form)

    @property
    def masking(self) -> Sequence[SSAValue]:
        """The lanes that are active, and what the others get, if it says."""
        return operands_of(self)[sum(isinstance(x, Part) for x in self.form) :]

    @property
    def offset(self) -> int:
        found: Any = self.properties.get("offset")
        return found.data if found else 0

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        found: Any = cls.HAS_SOURCES and parser.parse_comma_separated_list(
            parser.Delimiter.NONE, lambda: _parse_source(parser)
        )
        operands, text = describe(found or [])
        offset = parser.parse_integer() if parser.parse_optional_keyword("offset") else None
        for keyword in ("if", "else"):
            if not parser.parse_optional_keyword(keyword):
                break
            operands.append(parse_value(parser))
        attributes, typed = parser.parse_optional_attr_dict(), parser.parse_optional_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type) if typed else []
        values = properties(sources=text, offset=offset)
        return cls.create(operands=operands, result_types=types, properties=values, attributes=attributes)

    def print(self, printer: Printer) -> None:
        for n, x in enumerate(self.sources):
            emit(printer, ", " if n else " ")
            if not isinstance(x, Part):
                emit(printer, hex(x) if isinstance(x, int) and x > 64 else str(x))
                continue
            span = f"[{x.start} to {x.start + x.size - 1}]" if x.size > 1 else f"[{x.start}]"
            emit(printer, _modifiers(x, "abs "), x.value, "" if x.size == x.value.type.WIDTH else span)
        if self.offset:
            emit(printer, f" offset {self.offset}")
        for keyword, value in zip((" if ", " else "), self.masking):
            emit(printer, keyword, value)
        printer.print_op_attributes(self.attributes)
        if self.results:
            emit(printer, " : ", self.result_types)

    def verify_(self) -> None:
        require(isinstance(self.properties.get("sources"), StringAttr), "needs its 'sources'")
        require(sum(isinstance(x, Part) for x in self.form) <= len(self.operands), "has too few operands")
        for value in (*self.operands, *self.results):
            require(type(value.type) in CLASSES.values(), "takes and gives only registers")
        for x in self.sources:
            if isinstance(x, Part):
                require(0 < x.size <= x.value.type.WIDTH - x.start, "reads registers that its operand does not have")


_CLOBBERS_SCC = {STATUS: frozenset([0])}


class Instruction(Rdna3Op):
    OPCODE: ClassVar[Opcode]

    @property
    def REMATERIALISABLE(self) -> bool:  # type: ignore[override]
        return self.OPCODE.name in ("s_mov_b32", "v_mov_b32") and isinstance(self.form[0], int)

    @property
    def is_tied(self) -> bool:
        """Whether its last source is what its destination held."""
        return "tied" in self.OPCODE.flags

    def constraints(self) -> Constraints:
        name, unit = self.OPCODE.name, self.OPCODE.unit
        if self.is_tied:
            return Constraints(tied={0: len(self.operands) - 1})
        if name.startswith("v_wmma"):  # it may overwrite its addend, but only exactly
            return Constraints(tied={0: 2}) if len(self.operands) == 3 else Constraints(early=frozenset([0]))
        if name.startswith("v_div_fmas"):
            return Constraints(fixed_operands={len(self.operands) - 1: VCC})
        if unit == "salu" and name != "s_mov_b32":
            return Constraints(clobbers=_CLOBBERS_SCC)
        if unit != "valu" and (masking := self.masking):
            return Constraints(tied={0: len(self.operands) - 1} if masking[1:] else {}, clobbers=_CLOBBERS_SCC)
        return Constraints(early=frozenset([0])) if name.startswith(("v_mad_u64", "v_mad_i64")) else self.CONSTRAINTS

    def verify_(self) -> None:
        super().verify_()
        if self.is_tied:
            require(
                [*map(type, self.operand_types[-1:])] == [*map(type, self.result_types)], "overwrites its last source"
            )
        if masking := self.masking:
            require(self.OPCODE.unit in ("vmem", "lds"), "only an access can be masked")
            require(type(masking[0].type) is CLASSES[SCALAR, 1], "a mask is one SGPR")
            fills = [type(x.type) for x in masking[1:]]
            require(not fills or fills == [*map(type, self.result_types)], "the fill must be like the result")


class Tuple(Rdna3Op):
    """Copies registers and constants into consecutive registers."""

    name = "rdna3.tuple"
    traits = REMOVABLE

    def constraints(self) -> Constraints:
        if self.results[0].type.BANK is not VECTOR:  # type: ignore[attr-defined]
            return Constraints(early=frozenset([0]))  # only VGPRs can be swapped
        places = [n - x.start for n, x in enumerate(self.form) if isinstance(x, Part)]
        return Constraints(parts=dict(enumerate(places)))

    @property
    def REMATERIALISABLE(self) -> bool:  # type: ignore[override]
        return not self.operands

    def verify_(self) -> None:
        super().verify_()
        widths = [getattr(type, "WIDTH", 0) for type in self.result_types]
        require(widths == [len(self.form)] and not self.masking, "takes one source for each register of its result")


class End(Rdna3Op):
    """Ends the wave."""

    name = "rdna3.end"
    traits = traits_def(IsTerminator())
    HAS_SOURCES = False


class Branch(MachineOp):
    """`rdna3.branch %scc ^then(%a), ^else`. The whole wave goes one way."""

    name = "rdna3.branch"
    traits = traits_def(IsTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = [parse_value(parser)]
        blocks = parser.parse_comma_separated_list(parser.Delimiter.NONE, lambda: cls.parse_edge(parser, operands))
        return cls.create(operands=operands, successors=blocks, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        emit(printer, " ", self.operands[0])
        self.print_edges(printer)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        self.verify_edges(2)
        require([type(x.type) for x in self.own_operands()] == [type(SCC)], "tests one !rdna3.scc")


class Func(MachineFunction):
    """The code of a kernel. It takes the address of the arguments, the group's three ids, and the work-item's."""

    name = "rdna3.func"
    ARGUMENTS: ClassVar = [CLASSES[SCALAR, 2], *[CLASSES[SCALAR, 1]] * 3, CLASSES[VECTOR, 1]]

    def argument_units(self) -> Sequence[int]:
        return 0, 13, 14, 15, 0  # gfx1100 needs 16 SGPRs to be set when a wave of 32 starts

    def verify_(self) -> None:
        super().verify_()
        require([*map(type, self.blocks[0].arg_types)] == self.ARGUMENTS, "takes an s2, three s and a v")


@irdl_op_definition
class Kernel(uop.KernelDefinition):
    """Like `uop.kernel`. It holds an `rdna3.body` until `rdna3-flatten` puts lines of assembly there."""

    name = "rdna3.kernel"

    def verify_(self) -> None:
        super().verify_()
        require(all(isinstance(op, Body | Line) for op in self.body.ops), "holds only 'rdna3.body' and 'rdna3.line'")


@irdl_op_definition
class Body(IRDLOperation):
    """`rdna3.body "name"`: stands for the code of that `rdna3.func`."""

    name = "rdna3.body"
    function = prop_def(StringAttr)
    assembly_format = "$function attr-dict"


@irdl_attr_definition
class Assembly(Data[Encoded | Label]):
    name = "rdna3.assembly"

    @staticmethod
    def parse_text(parser: AttrParser) -> Encoded | Label:
        start, text = parser.pos, parser.parse_str_literal()
        try:
            return parse_item(text)
        except IrkitError as error:
            parser.raise_error(error.message, start)

    @property
    def text(self) -> str:
        return f"{self.data}:" if isinstance(self.data, Label) else str(self.data)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Encoded | Label:
        with parser.in_angle_brackets():
            return cls.parse_text(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f'<"{self.text}">')


@irdl_op_definition
class Line(IRDLOperation):
    """`rdna3.line "s_endpgm"`: an instruction or a label, as the assembler reads it."""

    name = "rdna3.line"
    item = prop_def(Assembly)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        item = Assembly(Assembly.parse_text(parser))
        return cls.create(properties={"item": item}, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        emit(printer, f' "{self.item.text}"')
        printer.print_op_attributes(self.attributes)


def lines_of(kernel: Kernel) -> list[Line]:
    if lines := [op for op in kernel.body.ops if isinstance(op, Line)]:
        return lines
    raise IrkitError.at(kernel, "the kernel has no assembly yet; run 'regalloc' and 'rdna3-flatten' first")


def kernels_in(module: Operation) -> list[Kernel]:
    return [op for op in module.regions[0].block.ops if isinstance(op, Kernel)]


def create(
    b: Builder, name: str, sources: Sequence[Source], types: Sequence[Any], masking: Sequence[Any] = (), offset: int = 0
) -> Any:
    operands, text = describe(sources)
    cls = {"tuple": Tuple, "end": End}.get(name) or INSTRUCTIONS[name]
    return b.create(cls, [*operands, *masking], types, sources=text, offset=offset or None)


def touches_scc(op: Operation) -> bool:
    """Nearly every scalar instruction overwrites it, so nothing may come between two such ops."""
    return any(type(x.type) is type(SCC) for x in (*operands_of(op), *op.results))


def memory_of(op: Instruction) -> object:
    """Accesses with different answers never overlap. None, as for a barrier, stands for all memory."""
    space = op.OPCODE.name.partition("_")[0]
    if space == "global" and isinstance(pointer := list(op.sources)[-1], Part):
        return pointer
    return space if space in ("ds", "scratch") or op.OPCODE.unit == "smem" else None


def size_in(kernel: Kernel, attribute: str) -> int:
    found = kernel.attributes.get(attribute)
    return found.value.data if isinstance(found, IntegerAttr) else 0


def argument_layout(kernel: uop.KernelDefinition) -> list[tuple[str, int, int]]:
    """The kind, the offset and the size of each argument, at its natural alignment."""
    layout, end = [], 0
    for dtype, _, container in (info(arg.type) for arg in kernel.args):
        kind, size = ("global_buffer", 8) if container == "memref" else ("by_value", dtype.bytes)
        layout.append((kind, end := end + -end % size, size))
        end += size
    return layout


def _has_ssa_form(opcode: Opcode) -> bool:
    """Not if it changes EXEC or the flow of control. Of those that read their destination, only the sums have."""
    hidden = ("exec", "cmpx", "pc_", "movrel", "atomic", "s_call", "subvector", "s_waitcnt")
    plain = opcode.format not in ("SOPP", "VOPDX", "VOPDY", "MUBUF", "FLAT") and "gds" not in opcode.flags
    plain = plain and ("tied" not in opcode.flags or "fmac" in opcode.name or "dot2acc" in opcode.name)
    return (plain and not any(x in opcode.name for x in hidden)) or opcode.name in ("s_barrier", "buffer_gl0_inv")


def _define(opcode: Opcode) -> Any:
    """Plain subclasses, since IRDL would take a second to define this many."""
    removable = opcode.unit in ("salu", "valu") or "_load_" in opcode.name
    fields = {"name": f"rdna3.{opcode.name}", "traits": REMOVABLE if removable else traits_def(), "OPCODE": opcode}
    fields["HAS_SOURCES"] = any(not x.is_written for x in opcode.parameters)
    fields["ASSEMBLY"] = f"{opcode.name} {', '.join(f'<{x.name}:{x.type}>' for x in opcode.parameters)}".strip()
    return type(f"rdna3.{opcode.name}", (Instruction,), fields)


INSTRUCTIONS = {name: _define(forms[-1]) for name, forms in BY_NAME.items() if _has_ssa_form(forms[-1])}
RDNA3 = Dialect("rdna3", [*ops_among(globals(), "rdna3"), *INSTRUCTIONS.values()], [*CLASSES.values(), Assembly])
