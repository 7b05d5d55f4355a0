"""Errors that users can cause, warnings and remarks, and the places that they point at."""

from __future__ import annotations

import re
import sys
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple, Self

from irkit.core.scopes import setting

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from xdsl.ir import Attribute, Operation


class Place(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


def place_of(location: Attribute) -> Place | None:
    """The innermost file position in an MLIR location."""
    from xdsl.dialects import builtin

    pending = [location]
    while pending:
        match location := pending.pop():
            case builtin.FileLineColLoc():
                return Place(location.filename.data, location.line.data, location.column.data)
            case builtin.NameLoc():
                pending.append(location.location)
            case builtin.CallSiteLoc():
                pending += [location.caller, location.callee]
            case builtin.FusedLoc():
                pending.append(location.locations)
            case builtin.ArrayAttr():
                pending += reversed(location.data)
    return None


class Diagnostic(NamedTuple):
    severity: str
    """`error`, `warning`, `remark` or `note`."""
    message: str
    place: Place | None = None

    def text(self, source_line: str | None = None) -> str:
        """`file:line:col: error: message`, then the source line and a caret."""
        if not self.place:
            return f"{self.severity}: {self.message}"
        lines = [f"{self.place}: {self.severity}: {self.message}"]
        if source_line is not None:
            start = max(0, self.place.column - 120)
            before = source_line[start : max(0, self.place.column - 1)]
            lines += [source_line[start : start + 240], "".join(c if c == "\t" else " " for c in before) + "^"]
        return "\n".join(lines)


def line_at(place: Place | None, file: str, lines: Sequence[str]) -> str | None:
    """The line of `file` that a place points at, if it is in that file."""
    if place and place.file == file and 0 < place.line <= len(lines):
        return lines[place.line - 1].rstrip("\r")
    return None


class IrkitError(Exception):
    """The base of every error that a user can cause."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place
        self.source_line: str | None = None
        self.related: list[Diagnostic] = []
        """Notes that point at other places."""
        self.notes: list[str] = []

    @classmethod
    def at(cls, op: Operation, message: str) -> Self:
        return cls(message, place_of(op.location))

    def with_note(self, op: Operation, message: str) -> IrkitError:
        self.related.append(Diagnostic("note", message, place_of(op.location)))
        return self

    @property
    def diagnostic(self) -> Diagnostic:
        return Diagnostic("error", self.message, self.place)

    def quote(self, file: str, text: str) -> None:
        """Show the offending line, if the error lies in this file."""
        self.source_line = line_at(self.place, file, re.split(r"\r\n?|\n", text)) or self.source_line

    def __str__(self) -> str:
        notes = [*self.related, *(Diagnostic("note", note) for note in self.notes)]
        return "\n".join([self.diagnostic.text(self.source_line), *(note.text() for note in notes)])


PLUGIN_PACKAGES: set[str] = set()


def blame(error: Exception, module: str = "irkit") -> IrkitError | None:
    """An exception as an error at the last line that a plugin, or the package of `module`, ran. irkit is left out."""
    import linecache
    import traceback

    packages = (PLUGIN_PACKAGES | {module.partition(".")[0]}) - {"irkit"}
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        message, place = f"SyntaxError: {error.msg}", Place(error.filename, error.lineno, error.offset or 1)
    else:
        frames = zip(traceback.walk_tb(error.__traceback__), traceback.extract_tb(error.__traceback__))
        own = [line for (frame, _), line in frames if frame.f_globals.get("__name__", "").split(".")[0] in packages]
        if not own:
            return None
        message = error.message if isinstance(error, IrkitError) else f"{type(error).__name__}: {error}"
        place = Place(own[-1].filename, own[-1].lineno or 1, (own[-1].colno or 0) + 1)
    failure = IrkitError(message, place)
    linecache.checkcache(place.file)
    failure.source_line = linecache.getline(place.file, place.line).rstrip() or None
    return failure


_handler: ContextVar[Callable[[Diagnostic], None] | None] = ContextVar("diagnostic handler", default=None)


def handling(handler: Callable[[Diagnostic], None]) -> AbstractContextManager[None]:
    """Send warnings, remarks and notes to `handler` and not to standard error."""
    return setting(_handler, handler)


def report(diagnostic: Diagnostic) -> None:
    if handler := _handler.get():
        handler(diagnostic)
    else:
        print(diagnostic.text(), file=sys.stderr)


def warning(op: Operation, message: str) -> None:
    report(Diagnostic("warning", message, place_of(op.location)))


def remark(op: Operation, message: str) -> None:
    report(Diagnostic("remark", message, place_of(op.location)))


def note(op: Operation, message: str) -> None:
    """More about the warning or remark just given."""
    report(Diagnostic("note", message, place_of(op.location)))


_listeners: ContextVar[tuple[Callable[[Diagnostic], None], ...]] = ContextVar("remark listeners", default=())


def explaining(listener: Callable[[Diagnostic], None]) -> AbstractContextManager[None]:
    return setting(_listeners, (*_listeners.get(), listener))


def is_explaining() -> bool:
    return bool(_listeners.get())


def explain(op: Operation, message: str) -> None:
    """Why a pass decided as it did. Unlike a `remark`, it is given only to those who ask, as `--remarks` does."""
    for listener in _listeners.get():
        listener(Diagnostic("remark", message, place_of(op.location)))


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt name, or nothing if no known name is close."""
    import difflib

    close = difflib.get_close_matches(word, list(known), 1)
    return f"; did you mean '{close[0]}'?" if close else ""
