"""Short cuts on the path that every op takes through the printer."""

from __future__ import annotations

import io
from typing import Any

from xdsl.ir import Attribute, TypeAttribute

from irkit.core.xdsl_fixes.faults.printer import FixedPrinter


class FastPrinter(FixedPrinter):
    """Prints each type once."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._types: dict[int, tuple[Attribute, str]] = {}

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
