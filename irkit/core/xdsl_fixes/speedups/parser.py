"""Short cuts on the path that every op takes through the parser."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Operation, Region, SSAValue, TypeAttribute
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

from irkit.core.xdsl_fixes.faults.parser import FixedParser
from irkit.core.xdsl_fixes.speedups.ir import create_op

_SIMPLE_TYPE = re.compile(r"(?:tensor|vector|memref)<[\dx]*[a-z]+\d*>|(?:[su]?i\d+|b?f\d\d|index)(?![\w$.])")
_SIMPLE_LINE = re.compile(
    r"""%(?P<result>\d++|[A-Za-z_]\w*+)\ =\ (?P<name>[A-Za-z_][\w.]*+)
    (?P<uses>(?:\ %\w++(?:,\ %\w++)*+)?+)
    (?P<rest>(?:[ ,][^%^/\n]{0,400}?)?)
    (?:(?P<located>\ )(?=loc\(\#)|\n\s*+(?=%))""",
    re.VERBOSE | re.ASCII,
)
"""`%r = op %a, %b rest`, followed by a location's alias or by another such line."""
_LOCATION = re.compile(r"loc\(#\w+\)\s*")
_UNKNOWN = builtin.UnknownLoc()
_types: dict[str, TypeAttribute] = {}
_integer = cache(builtin.IntAttr)
_PERCENT_IDENT, _HASH_IDENT = Kind.PERCENT_IDENT, Kind.HASH_IDENT  # looking up an enum member is slow


class _Scope(dict[str, tuple[SSAValue, ...]]):
    """xDSL copies all names in scope for each region, which is quadratic. We drop a region's names at its end."""

    def copy(self) -> _Scope:
        return self


class FastParser(FixedParser):
    """Builds each type once, and parses each kind of line once."""

    def __init__(self, ctx: Context, text: str, name: str, first_line: int = 1) -> None:
        super().__init__(ctx, text, name, first_line)
        self.ssa_values = _Scope()
        self._ops: dict[str, type[Operation]] = {}
        self._models: dict[tuple[object, ...], Operation] = {}

    def location(self, line: int, column: int) -> builtin.FileLineColLoc:
        location = object.__new__(builtin.FileLineColLoc)  # checking its parameters would cost as much as an op
        vars(location).update(filename=self._file, line=builtin.IntAttr(line), column=_integer(column))
        return location

    def parse_bare_operation(self) -> Operation:
        line = _SIMPLE_LINE.match(self.text, self._op_start)
        return self._parse_simple_line(line) if line else super().parse_bare_operation()

    def _parse_simple_line(self, line: re.Match[str]) -> Operation:
        """Programs repeat themselves. A line that is an earlier one but for its values is not parsed again."""
        result, name, uses, rest, located = line.group("result", "name", "uses", "rest", "located")
        named = [self.ssa_values.get(use[1:], ()) for use in uses[1:].split(", ")] if uses else []
        if "loc(" in rest or any(len(values) != 1 for values in named):
            return super().parse_bare_operation()
        operands = [value for (value,) in named]
        key = (name, rest, located, *[id(operand.type) for operand in operands])
        if model := self._models.get(key):
            self._resume_from(line.end())
            location = self.parse_optional_location() if located else None
            op = create_op(type(model), operands, model.result_types, dict(model.properties), location or _UNKNOWN)
            op.attributes.update(model.attributes)
            self._register_ssa_definition(result, op.results, Span(*line.span("result"), self.lexer.input))
            return op
        op = super().parse_bare_operation()
        # The op must have taken the whole line and no more, and its operands must be plainly those that it lists.
        read_on = self.text[line.end() : self.pos]
        ends_here = self.pos >= line.end() and (_LOCATION.fullmatch(read_on) if located else not read_on)
        plain = op.name == name and not op.regions and list(op.operands) == operands
        if ends_here and plain and len(set(operands)) == len(operands):
            self._models[key] = op
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        cls = self._ops.get(name) or super()._get_op_by_name(name)
        if cls.name == name:  # otherwise it depends on the op around it
            self._ops[name] = cls
        return cls

    def parse_optional_region(self, arguments: Any = None) -> Region | None:
        outer_names = len(self.ssa_values)
        region = super().parse_optional_region(arguments)
        while len(self.ssa_values) > outer_names:
            self.ssa_values.popitem()
        return region

    def resolve_operand(self, operand: Any, type: Any) -> Any:
        values = self.ssa_values.get(operand.operand_name)
        if values and operand.index == 0 and values[0].type is type:
            return values[0]
        return super().resolve_operand(operand, type)

    def _parse_optional_operand_without_type(self) -> SSAValue | None:
        token = self._parser_state.current_token
        if token.kind is not _PERCENT_IDENT:
            return None
        if values := self.ssa_values.get(token.text[1:]):
            self._consume_token()
            if self._parser_state.current_token.kind is not _HASH_IDENT:
                return values[0]
            self._resume_from(token.start)
        return super()._parse_optional_operand_without_type()

    def parse_optional_type(self) -> TypeAttribute | None:
        match = _SIMPLE_TYPE.match(self.text, self._parser_state.current_token.start)
        if match and (known := _types.get(match[0])) is not None:
            self._resume_from(match.end())
            return known
        parsed = super().parse_optional_type()
        if match and parsed is not None:
            _types[match[0]] = parsed
        return parsed

    # The rest mean what they do in xDSL, with fewer calls.

    @property
    def pos(self) -> int:
        return self._parser_state.current_token.start

    def _consume_token(self, expected_kind: Kind | None = None) -> Any:
        state = self._parser_state
        token = state.current_token
        if expected_kind is not None and token.kind is not expected_kind:
            self.raise_error(f"unexpected '{token.text}'")
        state.current_token = state.lexer.lex()
        return token

    def _parse_optional_token(self, expected_kind: Kind) -> Any:
        state = self._parser_state
        token = state.current_token
        if token.kind is not expected_kind:
            return None
        state.current_token = state.lexer.lex()
        return token

    def parse_optional_characters(self, text: str) -> Any:
        state = self._parser_state
        if state.current_token.text != text:
            return None
        state.current_token = state.lexer.lex()
        return text

    parse_optional_punctuation = parse_optional_characters  # type: ignore[assignment]

    def parse_punctuation(self, punctuation: Any, context_msg: str = "") -> Any:
        return self.parse_optional_characters(punctuation) or self.raise_error(f"expected '{punctuation}'{context_msg}")

    def parse_optional_attr_dict(self) -> dict[str, Any]:
        return super().parse_optional_attr_dict() if self._parser_state.current_token.text == "{" else {}

    def _parse_op_result_list(self) -> list[Any]:
        token = self._parse_optional_token(_PERCENT_IDENT)
        if token is None:
            return []
        if self.parse_optional_characters("="):
            return [(token.span, 1)]
        self._resume_from(token.start)
        return super()._parse_op_result_list()
