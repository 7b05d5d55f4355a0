"""xDSL's printer, made to print what reads back the same."""

from __future__ import annotations

import io
from typing import Any

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.printer import Printer

from irkit.core.xdsl_fixes.faults.attributes import blob_of

_ELIDED = "dense_resource<__elided__>"
_LONGEST_LIST = 100
"""xDSL prints longer constants in hexadecimal."""


class FixedPrinter(Printer):
    """Constants with more than `elide` elements are left out."""

    def __init__(self, *, generic: bool = False, locations: bool = False, elide: int | None = None) -> None:
        self.output = io.StringIO()
        super().__init__(self.output, print_generic_format=generic, print_debuginfo=locations)
        self.elide = elide
        self.blobs: dict[str, str] = {}
        """The resources that the ops printed so far refer to."""

    def print_ssa_value(self, value: SSAValue) -> str:
        self.output.write("%" + (name := self.name_of(value)))
        return name

    def name_of(self, value: SSAValue) -> str:
        name = self._ssa_values.get(value)
        if name is None:
            hint = value.name_hint or ""
            usable = hint and hint.isascii()  # MLIR reads no others
            name = self._ssa_values[value] = self._unique(hint) if usable else self._get_new_valid_name_id()
        return name

    def _unique(self, hint: str) -> str:
        """xDSL calls a second `%a` `%a_1`, even if another value has that name."""
        taken = self.ssa_names
        count = taken.get(hint, 0)
        while count and f"{hint}_{count}" in taken:
            count += 1
        name = f"{hint}_{count}" if count else hint
        taken[name], taken[hint] = 1, count + 1
        return name

    def print_op(self, op: Operation) -> None:
        # irkit's own constants hold an array, which they print by themselves.
        array = None if self.elide is None else getattr(op.properties.get("value"), "data", None)
        if getattr(array, "ndim", 0) and array.size > self.elide and len(op.results) == 1:  # type: ignore[union-attr]
            self._print_results(op)
            self.print_string(f"{op.name} {_ELIDED} : ")
            self.print_attribute(op.results[0].type)
        else:
            super().print_op(op)

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, builtin.DenseIntOrFPElementsAttr) and (dense := self._dense_text(attribute)):
            self.print_string(f"{dense} : ")
            self.print_attribute(attribute.type)
        else:
            if isinstance(attribute, builtin.DenseResourceAttr) and (blob := blob_of(attribute)):
                self.blobs[attribute.resource_handle.data] = blob
            super().print_attribute(attribute)

    def _dense_text(self, attribute: Any) -> str | None:
        """None if xDSL's text will do."""
        data, count = attribute.data.data, len(attribute)
        if count < 2 or data == data[: len(data) // count] * count:
            return None
        if self.elide is not None and count > self.elide:
            return _ELIDED
        if attribute.get_element_type() == builtin.i1 and count > _LONGEST_LIST:  # MLIR packs eight to a byte
            data = bytes(sum(bool(x) << n for n, x in enumerate(data[at : at + 8])) for at in range(0, count, 8))
        elif not attribute.is_splat():  # xDSL takes 0.0 and -0.0 for a splat, since they compare equal
            return None
        return f'dense<"0x{data.hex().upper()}">'
