"""The assembly formats of xDSL's own dialects are parsed when first used, and not as each dialect is imported."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from xdsl.irdl import OpDef
from xdsl.irdl.declarative_assembly_format import FormatProgram

_SOUND = ("arith.", "func.", "llvm.")
"""A mistake in anyone else's format must still be reported where the op is defined."""
_parse_format = FormatProgram.from_str


class _Format:
    def __init__(self, text: str, definition: OpDef) -> None:
        self.text, self.definition = text, definition

    @cached_property
    def program(self) -> FormatProgram:
        return _parse_format(self.text, self.definition)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.program, name)


def _from_str(input: str, op_def: OpDef) -> Any:
    return _Format(input, op_def) if op_def.name.startswith(_SOUND) else _parse_format(input, op_def)


FormatProgram.from_str = _from_str  # type: ignore[method-assign]
