"""`--html-report`: one page on which to follow a program through its passes. `page.html` draws what this gathers."""

from __future__ import annotations

import json
import linecache
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from irkit.analysis.dataflow import dataflow
from irkit.backends.targets import owner, resolved
from irkit.core.diagnostics import Diagnostic, Place, explaining, place_of
from irkit.core.diffs import compare_lines
from irkit.core.registry import Registry
from irkit.core.text import print_lines
from irkit.explorer.ranges import live_ranges

LONGEST_CONSTANT = 16
CONTEXT = 4
"""Lines of Python shown around those that ops come from."""


class Recorder:
    """An instrument for one run of a pipeline over `module`, which was read from `text`."""

    def __init__(self, registry: Registry, module: ModuleOp, file: str, text: str) -> None:
        self.registry, self.module, self.file, self.text = registry, module, file, text
        self.places: dict[Place | None, int] = {None: 0}
        """Each line of each version carries the number of its place in the source, which is what links them."""
        self.versions: list[dict[str, Any]] = []
        self.remarks: list[tuple[str, int, str]] = []
        self.graph: list[tuple[str, str, int, list[tuple[int, str]]]] = []
        self.ranges: list[dict[str, Any]] = []
        self.record("input", 0)

    def number(self, place: Place | None) -> int:
        return self.places.setdefault(place, len(self.places))

    def number_of(self, op: Operation | None) -> int:
        return self.number(place_of(op.location) if op and not isinstance(op, ModuleOp) else None)

    @contextmanager
    def __call__(self, step: ModulePass, op: Operation) -> Iterator[None]:
        def listen(remark: Diagnostic) -> None:
            self.remarks.append((step.name, self.number(remark.place), remark.message))

        start = time.perf_counter()
        with explaining(listen):
            yield
        self.record(step.name, time.perf_counter() - start)

    def record(self, name: str, seconds: float) -> None:
        lines = print_lines(self.module, elide=LONGEST_CONSTANT)
        if not self.add(name, seconds, [(text, self.number_of(op)) for text, op in lines]):
            return
        names = {op.name for _, op in lines if op}
        if "kern.call" in names or (not self.graph and "func.func" in names and name != "input"):
            self.graph = [(x.title, x.detail, self.number_of(x.op), x.inputs) for x in dataflow(self.module)]
        self.ranges = [x | {"after": name} for x in live_ranges(self.module, self.number_of)] or self.ranges

    def add(self, name: str, seconds: float, lines: Sequence[tuple[str, int]]) -> bool:
        """Returns whether anything changed. A version in which nothing did has no lines of its own."""
        texts = [text for text, _ in lines]
        before: list[str] = next((x["lines"] for x in reversed(self.versions) if x["lines"]), [])
        version = {"name": name, "seconds": seconds, "lines": [], "places": [], "edits": []}
        if texts != before:
            edits = [edit[1:] for edit in compare_lines(before, texts).get_opcodes() if edit[0] != "equal"]
            version |= {"lines": texts, "places": [place for _, place in lines], "edits": edits if before else []}
        self.versions.append(version)
        return texts != before

    def sources(self) -> dict[str, dict[int, str]]:
        """Of other files than the input, only Python, and only near the ops: a location may name any file at all."""
        own, found = self.text.split("\n"), dict[str, dict[int, str]]()
        for file, line, _ in filter(None, self.places):
            lines = own if file == self.file else linecache.getlines(file) if file.endswith(".py") else []
            near = range(max(1, line - CONTEXT), min(len(lines), line + CONTEXT) + 1)
            found.setdefault(file, {}).update({n: lines[n - 1].rstrip()[:400] for n in near})
        return {file: lines for file, lines in found.items() if lines}

    def page(self, *, finished: bool) -> str:
        name = owner(self.registry, self.module) if finished else None
        places = name and resolved(self.registry.targets[name].places)
        if places and (assembly := places(self.module, self.number_of)):
            self.add("assembly", 0, assembly)
        data: dict[str, Any] = {"title": Path(self.file).name, "places": list(self.places), "sources": self.sources()}
        data |= {"versions": self.versions, "remarks": self.remarks, "graph": self.graph, "ranges": self.ranges}
        text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")  # so that nothing can end the script
        return Path(__file__).with_name("page.html").read_text(encoding="utf-8").replace("/*DATA*/null", text)
