"""IR from text and back."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation, OptPropertyDef
from xdsl.utils.exceptions import ParseError, VerifyException

from irkit.core.diagnostics import IrkitError, Place, blame
from irkit.core.source import as_if_read
from irkit.core.xdsl_fixes.speedups.parser import FastParser
from irkit.core.xdsl_fixes.speedups.printer import FastPrinter


def parse_module(context: Context, text: str, name: str = "<string>", first_line: int = 1) -> ModuleOp:
    parser, text = None, as_if_read(text)
    try:
        parser = FastParser(context, text, name, first_line)
        return parser.parse_module()
    except ParseError as error:
        message, position = error.msg, error.span.start
    except (MemoryError, IrkitError):
        raise
    except RecursionError:
        message, position = "the input is nested too deeply", parser.pos if parser else 0
    except Exception as error:  # xDSL's attributes and ops refuse what they are built from in many ways
        if not isinstance(error, VerifyException) and (failure := blame(error)):
            raise failure from error
        message, position = str(error) or "this cannot be parsed", parser.pos if parser else 0
    line, column = text.count("\n", 0, position) + first_line, position - text.rfind("\n", 0, position)
    raise IrkitError(message, Place(name, line, column))


def print_ir(op: Operation, *, generic: bool = False, locations: bool = False, elide: int | None = None) -> str:
    """Constants with more than `elide` elements are left out."""
    printer = FastPrinter(generic=generic, locations=locations, elide=elide)
    printer.print_op(op)
    if printer.blobs:
        entries = ",\n".join(f'      {name}: "{blob}"' for name, blob in printer.blobs.items())
        printer.print_string("\n\n{-#\n  dialect_resources: {\n    builtin: {\n" + entries + "\n    }\n  }\n#-}")
    return printer.output.getvalue() + "\n"


class _LinePrinter(FastPrinter):
    def __init__(self, elide: int | None) -> None:
        super().__init__(elide=elide)
        self.starts: dict[int, Operation] = {}

    def print_op(self, op: Operation) -> None:
        self.starts[self.output.tell()] = op
        super().print_op(op)


def print_lines(op: Operation, *, elide: int | None = None) -> list[tuple[str, Operation | None]]:
    """Each line of the text, with the op that starts on it."""
    printer, lines, position = _LinePrinter(elide), [], 0
    printer.print_op(op)
    for line in printer.output.getvalue().split("\n"):
        lines.append((line, printer.starts.get(position + len(line) - len(line.lstrip()))))
        position += len(line) + 1
    return lines


def require_roundtrip(context: Context, module: ModuleOp) -> None:
    """Both forms of the module's text must parse back to the same module."""
    for form in ("custom", "generic"):
        name, text = f"<the {form} form>", print_ir(module, generic=form == "generic")
        try:
            again = parse_module(context, text, name)
        except IrkitError as error:
            error.quote(name, text)
            error.notes.append("while checking that the IR parses back")
            raise
        for op, old, new in zip(module.walk(), _descriptions(module), _descriptions(again)):
            if old != new:
                raise IrkitError.at(op, f"the {form} form of '{op.name}' does not parse back to the same op")


def _descriptions(root: Operation) -> Iterator[tuple[object, ...]]:
    """What each op means, in terms that compare between modules: values and blocks are numbered in order."""
    ops = list(root.walk())
    blocks = list(root.walk_blocks())
    things = [*blocks, *(arg for block in blocks for arg in block.args), *(x for op in ops for x in op.results)]
    numbers = {thing: n for n, thing in enumerate(things)}
    for op in ops:
        regions = [[(block.arg_types, len(block.ops)) for block in region.blocks] for region in op.regions]
        references = [numbers[thing] for thing in (*op.operands, *op.successors)]
        properties = {name: value for name, value in op.properties.items() if not _is_default(op, name)}
        yield op.name, references, op.result_types, properties, op.attributes, regions


def _is_default(op: Operation, name: str) -> bool:
    """Parsing may spell out what an op had left out. For optional flags, that is zero or none."""
    value = op.properties[name]
    definition = op.get_irdl_definition().properties.get(name) if isinstance(op, IRDLOperation) else None
    if definition and definition.default_value is not None:
        return value == definition.default_value
    flags = value.value.data if isinstance(value, IntegerAttr) else getattr(value, "data", None)
    return isinstance(definition, OptPropertyDef) and flags in (0, frozenset())
