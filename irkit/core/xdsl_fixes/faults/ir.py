"""What xDSL lacks or keeps private: for custom syntax, comparing regions, and unknown attributes."""

from __future__ import annotations

from functools import cache
from typing import Any

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Operation, SSAValue, TypeAttribute
from xdsl.parser import Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind


def parse_defined_value(parser: Parser) -> SSAValue | None:
    """A `%value` with no type beside it, if one is next."""
    return parser._parse_optional_operand_without_type()


def parse_value_name(parser: Any) -> str | None:
    """The text of a `%value`, if one is next."""
    token = parser._parse_optional_token(MLIRTokenKind.PERCENT_IDENT)
    return token.text if token else None


def token_text(parser: Any) -> str:
    """The next token, which stays unread."""
    return parser._current_token.text


def same_regions(a: Operation, b: Operation) -> bool:
    """xDSL's `is_structurally_equivalent` does not look at the types of results."""
    return (
        len(a.regions) == len(b.regions)
        and all(x.is_structurally_equivalent(y) for x, y in zip(a.regions, b.regions))
        and all(x.result_types == y.result_types for x, y in zip(a.walk(), b.walk()))
    )


def location_at(parser: Any, position: int) -> builtin.LocationAttr:
    """For an op that the text only implies. xDSL's own parser keeps no positions."""
    return parser.location_at(position) if hasattr(parser, "location_at") else builtin.UnknownLoc()


def rewind(parser: Any, position: int) -> None:
    parser._resume_from(position)


class LenientContext(Context):
    """Keeps attributes and types that nothing defines as text, since exporters attach many that do not matter to us.
    Ops must still be known; xDSL has only one switch for all three."""

    def _or_unregistered(self, known: Any, name: str, *, is_type: bool) -> Any:
        dialect = self.get_optional_dialect(name.partition(".")[0])
        if known or (dialect and any(dialect.attributes)):
            return known
        return _unregistered(name, is_type)

    def get_optional_attr(self, name: str) -> type[Attribute] | None:
        return self._or_unregistered(super().get_optional_attr(name), name, is_type=False)

    def get_optional_type(self, name: str) -> type[TypeAttribute] | None:
        return self._or_unregistered(super().get_optional_type(name), name, is_type=True)


_unregistered = cache(builtin.UnregisteredAttr.with_name_and_type)


def unregistered_attribute(name: str, body: str, *, opaque: bool = False) -> Attribute:
    """`#dialect.name<body>`, or `#dialect<name body>` if opaque."""
    return _unregistered(name, False)(name, False, opaque, f" {body}" if opaque else body)
