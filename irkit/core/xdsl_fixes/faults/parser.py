"""xDSL's parser keeps no positions, refuses an empty file, and does not say where a name is unknown."""

from __future__ import annotations

import bisect
import re
from collections import defaultdict
from typing import Any

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Operation, SSAValue
from xdsl.parser import AttrParser, ParserState
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

from irkit.core.diagnostics import suggestion
from irkit.core.xdsl_fixes.faults.attributes import FixedAttributes
from irkit.core.xdsl_fixes.faults.lexer import FixedLexer


class FixedParser(FixedAttributes):
    """Gives each op its position. `text` starts at line `first_line` of its file."""

    _parser_state: Any

    def __init__(self, ctx: Context, text: str, name: str, first_line: int = 1) -> None:
        AttrParser.__init__(self, ParserState(FixedLexer(Input(text, name))), ctx)
        self.ssa_values, self.blocks = {}, {}
        self.forward_block_references, self.forward_ssa_references = defaultdict(list), {}
        self.text, self.resources, self.early_aliases, self.alias_parts = text, {}, None, {}
        # The name of a file need not be valid text, but a location must be.
        self._file, self._first_line = builtin.StringAttr(name.encode(errors="backslashreplace").decode()), first_line
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._first_uses: dict[str, int] = {}
        self._op_start = 0

    def location_at(self, position: int) -> builtin.FileLineColLoc:
        row = bisect.bisect_right(self._line_starts, position) - 1
        return self.location(row + self._first_line, position - self._line_starts[row] + 1)

    def location(self, line: int, column: int) -> builtin.FileLineColLoc:
        return builtin.FileLineColLoc(self._file, builtin.IntAttr(line), builtin.IntAttr(column))

    def parse_module(self, allow_implicit_module: bool = True) -> builtin.ModuleOp:
        """As in MLIR, a file may be empty."""
        ops = []
        while (kind := self._current_token.kind) is not Kind.EOF:
            if kind in (Kind.HASH_IDENT, Kind.EXCLAMATION_IDENT):
                self._parse_alias_def()
            elif kind is Kind.FILE_METADATA_BEGIN:
                self._parse_file_metadata_dictionary()
            else:
                ops.append(self.expect(self.parse_optional_operation, "expected an op"))
        for name in self.forward_ssa_references:
            self.raise_error(f"%{name} is not defined", self._first_uses[name])
        if len(ops) == 1 and isinstance(ops[0], builtin.ModuleOp):
            return ops[0]
        module = builtin.ModuleOp(ops)
        module.location = self.location_at(0)
        return module

    def parse_operation(self) -> Operation:
        start = self._op_start = self.pos
        op = self.parse_bare_operation()
        if type(op.location) is builtin.UnknownLoc:
            op.location = self.location_at(start)
        return op

    def parse_bare_operation(self) -> Operation:
        return super().parse_operation()

    def _get_op_by_name(self, name: str) -> type[Operation]:
        cls = self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack)
        dialect = self.ctx.get_optional_dialect(name.partition(".")[0])
        if cls is None:
            hint = suggestion(name, [op.name for op in self.ctx.loaded_ops])
            if not dialect and not hint:
                hint = "; load its dialect with --load-dialect-plugin, or pass --allow-unregistered-dialect"
            self.raise_error(f"unknown op '{name}'{hint}", max(self._op_start, self.text.find(name, self._op_start)))
        return cls

    def resolve_operand(self, operand: Any, type: Any) -> Any:
        if operand.operand_name not in self.ssa_values:
            self._first_uses.setdefault(operand.operand_name, operand.span.start)
        return super().resolve_operand(operand, type)

    def _parse_optional_operand_without_type(self) -> SSAValue | None:
        token = self._parser_state.current_token
        if token.kind is Kind.PERCENT_IDENT and token.text[1:] not in self.ssa_values:
            self.raise_error(f"{token.text} is not defined")
        return super()._parse_optional_operand_without_type()
