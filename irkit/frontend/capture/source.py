"""Finds the syntax tree of a code object, if its file still holds what it was compiled from."""

from __future__ import annotations
import __future__

import ast
import linecache
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from types import CodeType
from typing import NamedTuple

Definition = ast.FunctionDef | ast.Lambda


class Source(NamedTuple):
    node: Definition
    class_name: str | None
    """Of the innermost class around it, which mangles private names."""


def codes_within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_within(constant)


def compiled(statements: list[ast.stmt], like: CodeType) -> CodeType:
    flags = like.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with warnings.catch_warnings(action="ignore"):  # Python has given them already
        return compile(ast.Module(statements, []), like.co_filename, "exec", flags, dont_inherit=True)


def _first_line(node: ast.stmt | ast.Lambda) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])


def _holds(body: ast.expr, code: CodeType) -> bool:
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [((line, column), (last, past)) for line, last, column, past in code.co_positions() if past]
    return bool(spans) and all(start <= first and after <= end for first, after in spans)


def _definitions(node: ast.AST, class_name: str | None) -> Iterator[Source]:
    if isinstance(node, Definition):
        yield Source(node, class_name)
    for child in ast.iter_child_nodes(node):
        yield from _definitions(child, node.name if isinstance(node, ast.ClassDef) else class_name)


class _File:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def statements(self) -> list[ast.stmt]:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(self.text).body

    def find(self, code: CodeType) -> Source | None:
        line = code.co_firstlineno
        around = [x for x in self.statements if _first_line(x) <= line <= (x.end_lineno or 0)]
        # Calls on imported names compile differently. A notebook compiles each statement without the imports.
        imports = [x for x in self.statements if not isinstance(x, ast.FunctionDef | ast.ClassDef) and x not in around]
        if not any(code in codes_within(compiled(each, code)) for each in (imports + around, around)):
            return None
        found = [x for top in around for x in _definitions(top, None) if _first_line(x.node) == line]
        if code.co_name == "<lambda>":
            found = [x for x in found if isinstance(x.node, ast.Lambda) and _holds(x.node.body, code)]
        else:
            found = [x for x in found if getattr(x.node, "name", None) == code.co_name]
        return found[-1] if found else None


_file = lru_cache(maxsize=16)(_File)


def source_of(code: CodeType) -> Source | None:
    """The tree is shared, and must not be changed."""
    for _ in ("as it was last read", "as it is now"):
        with suppress(SyntaxError, ValueError):
            if found := _file("".join(linecache.getlines(code.co_filename))).find(code):
                return found
        linecache.checkcache(code.co_filename)
    return None
