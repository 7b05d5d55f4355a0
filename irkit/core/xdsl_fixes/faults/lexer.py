"""xDSL's lexer hangs on an open quote, and misreads text beyond ASCII. One regular expression takes its place."""

from __future__ import annotations

import re
from typing import Any

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import KIND_BY_PUNCTUATION_SPELLING, MLIRLexer, StringLiteral
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

_BARE = r"[A-Za-z_][\w$.]*+"
# Unlike MLIR, we take letters of any script after a sigil such as `%` or `@`.
_SUFFIX = r"(?:\d++|(?u:(?!\d)[\w$.-]++))"
_SYMBOL = r"(?u:[^\W\d][\w$.]*+)"
_STRING = r'"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"'  # xDSL's backtracks for ever if the quote is missing
_PATTERNS = [
    (None, r"->|\{-#|#-\}|\.\.\.|[-:,=<>{}()\[\]+?/*|]"),
    (Kind.PERCENT_IDENT, f"%{_SUFFIX}"),
    (Kind.BARE_IDENT, _BARE),
    (Kind.FLOAT_LIT, r"\d++\.\d*+(?:[eE][+-]?\d+)?"),
    (Kind.INTEGER_LIT, r"0x[0-9A-Fa-f]++|\d++"),
    (Kind.STRING_LIT, _STRING),
    (Kind.HASH_IDENT, f"#{_SUFFIX}"),
    (Kind.AT_IDENT, f"@(?:{_SYMBOL}|{_STRING})"),
    (Kind.EXCLAMATION_IDENT, f"!{_SUFFIX}"),
    (Kind.CARET_IDENT, rf"\^{_SUFFIX}"),
    (Kind.EOF, r"\Z"),
    (None, "(?s:.)"),
]
_TOKEN = re.compile(
    r"\s*+(?://[^\n\r]*+\s*+)*+(?:" + "|".join(f"({pattern})" for _, pattern in _PATTERNS) + ")", re.ASCII
)
_KINDS = [None, *(kind for kind, _ in _PATTERNS)]
_STRING_LIT = Kind.STRING_LIT


class Token:
    """Stands in for xDSL's token, and makes its span only when asked."""

    __slots__ = ("input", "kind", "start", "text")

    def __init__(self, kind: Kind, text: str, start: int, input: Input[str]) -> None:
        self.kind, self.text, self.start, self.input = kind, text, start, input

    @property
    def span(self) -> Span[str]:
        return Span(self.start, self.start + len(self.text), self.input)


class FixedLexer(MLIRLexer):
    def lex(self) -> Any:
        match: Any = _TOKEN.match(self.input.content, self.pos)
        group = match.lastindex
        text = match[group]
        start, self.pos = match.span(group)
        kind = _KINDS[group] or KIND_BY_PUNCTUATION_SPELLING.get(text)
        if kind is None:
            message = "this string has no end, or a bad escape" if text == '"' else f"unexpected character {text!r}"
            raise ParseError(Span(start, self.pos, self.input), message)
        if kind is _STRING_LIT and "\\" in text and not _is_text(StringLiteral(start, self.pos, self.input)):
            kind = Kind.BYTES_LIT
        return Token(kind, text, start, self.input)


def _is_text(literal: StringLiteral) -> bool:
    """xDSL prints `é` as `\\C3\\A9`, and then takes any escape beyond ASCII for bytes that are not a string."""
    try:
        literal.bytes_contents.decode()
    except UnicodeDecodeError:
        return False
    return True
