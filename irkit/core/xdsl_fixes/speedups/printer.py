"""Short cuts on the path that every op takes through the printer."""

from __future__ import annotations

import io
import re
from functools import cache
from typing import Any

from xdsl.ir import Attribute, Operation, TypeAttribute
from xdsl.irdl import IRDLOperation

from irkit.core.xdsl_fixes.faults.printer import FixedPrinter

_VALUE = re.compile(r"%([\w$.-]+)")


@cache
def _has_plain_format(cls: Any) -> bool:
    """A declarative format without code of its own looks only at the op, and never at where its operands come from."""
    format = issubclass(cls, IRDLOperation) and cls.get_irdl_definition().assembly_format
    return bool(format) and "custom<" not in str(format)


def _with_gaps(text: str, names: list[str]) -> str | None:
    """A format string for the names, if the text has each once and in their order."""
    if _VALUE.findall(text) != names:
        return None
    return _VALUE.sub("%{}", text.replace("{", "{{").replace("}", "}}"))


class FastPrinter(FixedPrinter):
    """Prints each type once, and each kind of line once."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._types: dict[int, tuple[Attribute, str]] = {}
        self._lines: dict[tuple[object, ...], tuple[Operation, str | None]] = {}
        """For each kind of op: the first, which keeps alive what the key has the ids of, and its text with gaps."""
        self._is_plain = not (self.print_generic_format or self.print_debuginfo or self.elide is not None)

    def print_op(self, op: Operation) -> None:
        if op.regions or op.attributes or op._successors or not (self._is_plain and _has_plain_format(type(op))):
            return super().print_op(op)
        values = (*op.results, *op._operands)
        key = (
            type(op),
            len(op.results),
            *op.properties,
            *map(id, op.properties.values()),
            *[id(x.type) for x in values],
        )
        if (known := self._lines.get(key)) and known[1]:
            self.output.write(known[1].format(*map(self.name_of, values)))
        elif known or len(set(values)) < len(values):
            super().print_op(op)
        else:
            outer, self.output = self.output, io.StringIO()
            self.stream = self.output
            super().print_op(op)
            text, self.output, self.stream = self.output.getvalue(), outer, outer
            outer.write(text)
            self._lines[key] = op, _with_gaps(text, [*map(self.name_of, values)])

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if "\n" in text:
            super().print_string(text, indent=indent)
        else:
            self.output.write(text)

    def print_attribute(self, attribute: Attribute) -> None:
        if known := self._types.get(id(attribute)):
            self.output.write(known[1])
        elif isinstance(attribute, TypeAttribute):
            outer, self.output = self.output, io.StringIO()
            self.stream = self.output
            super().print_attribute(attribute)
            text, self.output, self.stream = self.output.getvalue(), outer, outer
            self._types[id(attribute)] = attribute, text
            outer.write(text)
        else:
            super().print_attribute(attribute)
