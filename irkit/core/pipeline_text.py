"""MLIR's pipeline syntax: `builtin.module(func.func(cse,canonicalize{max-iterations=3}))`."""

from __future__ import annotations

import re
from typing import NamedTuple, NoReturn

from irkit.core.diagnostics import IrkitError, Place

_NAME = re.compile(r"[\w.$-]+")
_VALUE = re.compile(r"""(?:"[^"]*"|'[^']*'|\{[^{}]*\}|[^\s{}"'])*""")
_SPACE = re.compile(r"\s*")
DEEPEST = 32


class Spec(NamedTuple):
    """`name{options}`, or `name(nested)` where the name is an op's."""

    name: str
    options: dict[str, str | None]
    nested: list[Spec] | None = None


def parse_pipeline(text: str) -> list[Spec]:
    reader = _Reader(text)
    specs = reader.specs(0)
    if reader.position < len(text):
        reader.fail("expected ',' or the end of the pipeline")
    return specs


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.position = text.replace("\n", " "), 0

    def fail(self, message: str) -> NoReturn:
        error = IrkitError(message, Place("<pipeline>", 1, self.position + 1))
        error.quote("<pipeline>", self.text)
        raise error

    def match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.position)
        self.position = found.end() if found else self.position
        return found[0] if found else ""

    def take(self, punctuation: str) -> bool:
        self.match(_SPACE)
        found = self.text.startswith(punctuation, self.position)
        if found:
            self.position += 1
        return found

    def specs(self, depth: int) -> list[Spec]:
        self.match(_SPACE)
        if self.text[self.position : self.position + 1] in ("", ")"):
            return []
        specs = [self.spec(depth)]
        while self.take(","):
            specs.append(self.spec(depth))
        return specs

    def spec(self, depth: int) -> Spec:
        self.match(_SPACE)
        name = self.match(_NAME) or self.fail("expected the name of a pass")
        if not self.take("("):
            return Spec(name, self.options() if self.take("{") else {})
        if depth == DEEPEST:
            self.fail(f"a pipeline may be nested at most {DEEPEST} deep")
        nested = self.specs(depth + 1)
        if not self.take(")"):
            self.fail("expected ',' or ')'")
        return Spec(name, {}, nested)

    def options(self) -> dict[str, str | None]:
        options: dict[str, str | None] = {}
        while not self.take("}"):
            key = self.match(_NAME) or self.fail("expected an option or '}'")
            if key in options:
                self.fail(f"the option '{key}' is given twice")
            options[key] = self.match(_VALUE) if self.take("=") else None
        return options
