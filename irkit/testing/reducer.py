"""Shrinks a program and a pipeline for as long as they go wrong in the same way."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.traits import IsTerminator

from irkit.analysis.entry import entry_point
from irkit.core.builder import erase, ops_within, replace
from irkit.core.diagnostics import IrkitError, handling
from irkit.core.forks import collector_paused
from irkit.core.ops import yielded
from irkit.core.passes import pipeline_text, run_pipeline
from irkit.core.registry import Registry
from irkit.core.text import parse_module, print_ir
from irkit.core.verify import verify
from irkit.frontend.semantics.cuts import body_of, prefix, set_results
from irkit.frontend.semantics.sandbox import Sandbox
from irkit.frontend.semantics.trials import Trials

Passes = Sequence[ModulePass]
_SHAPE = re.compile(r"(?<=tensor<)(?:\d+x)+|(?<=stop = )\[[\d, ]*\]")


class Failure(NamedTuple):
    passes: Passes
    """Up to the one that fails."""
    message: str
    is_miscompile: bool

    @property
    def kind(self) -> tuple[object, ...]:
        """What must stay the same. Numbers, names and types change as the program shrinks."""
        words = "" if self.is_miscompile else re.sub(r"\w*<[^ ]*|[%@#][\w$.]+|\d+", "", self.message)
        return id(self.passes[-1]), self.is_miscompile, words


class FailureFinder:
    def __init__(self, registry: Registry, sandbox: Sandbox) -> None:
        self.registry, self.sandbox, self.context = registry, sandbox, registry.context()

    def first(self, module: ModuleOp, passes: Passes, *, check_from: int = 0, strict: bool = False) -> Failure | None:
        """Results are checked after each pass from `check_from` on. A program that cannot be run is an error if
        `strict`, and otherwise has no wrong results."""
        versions = [module]
        with handling(lambda diagnostic: None), collector_paused():
            for n, step in enumerate(passes):
                versions.append(versions[-1].clone() if n > check_from or not n else versions[-1])
                try:
                    run_pipeline(self.context, versions[-1], [step], verify_each=True)
                except Exception as error:
                    message = error.message if isinstance(error, IrkitError) else f"{type(error).__name__}: {error}"
                    return Failure(passes[: n + 1], message, False)
            with suppress(*() if strict else (IrkitError,)):
                return self.miscompile(versions, passes, check_from)
        return None

    def miscompile(self, versions: Sequence[ModuleOp], passes: Passes, check_from: int) -> Failure | None:
        """Looks backwards from the last version, since most candidates turn out right."""
        found, checked = None, range(len(versions) - 1, check_from, -1)
        trials = Trials(self.registry, self.sandbox, versions[0], None) if checked else None
        for n in checked:
            if not (trials and (fault := trials.fault(versions[n]))):
                break
            found = Failure(passes[:n], fault, True)
        return found

    def persists(self, failure: Failure, module: ModuleOp, passes: Passes) -> bool:
        again = self.first(module, passes, check_from=max(0, len(passes) - 2) if failure.is_miscompile else len(passes))
        return again is not None and again.kind == failure.kind


def size(module: ModuleOp) -> int:
    return sum(not op.has_trait(IsTerminator) and op.parent_op() is not module for op in ops_within(module))


class Reducer:
    """`module` and `passes` are always the best so far."""

    def __init__(
        self,
        registry: Registry,
        module: ModuleOp,
        passes: Passes,
        is_interesting: Callable[[ModuleOp, Passes], bool],
        on_progress: Callable[[Reducer], None] = lambda reducer: None,
    ) -> None:
        self.context, self.module, self.passes = registry.context(), module, list(passes)
        self.is_interesting, self.on_progress = is_interesting, on_progress
        self.tried: set[tuple[str, str]] = set()

    def attempt(self, make: Callable[[], ModuleOp], passes: Passes | None = None) -> bool:
        passes = self.passes if passes is None else passes
        try:
            verify(module := make())
        except IrkitError:
            return False
        key = print_ir(module), pipeline_text(passes)
        if key in self.tried or key == (print_ir(self.module), pipeline_text(self.passes)):
            return False
        self.tried.add(key)
        if better := self.is_interesting(module, passes):
            self.module, self.passes = module, list(passes)
        self.on_progress(self)
        return better

    def run(self) -> None:
        while True:
            before = self.module, self.passes
            for step in (self.drop_passes, self.shrink_shapes, self.cut_tail, self.drop_ops, self.drop_arguments):
                step()
            if (self.module, self.passes) == before:
                return

    def edited(self, edit: Callable[[ModuleOp], object]) -> ModuleOp:
        edit(module := self.module.clone())
        return module

    def drop_passes(self) -> None:
        """StableHLO is converted first, since `tn` is the easier to shrink."""
        if len(self.passes) > 1 and self.passes[0].name == "stablehlo-to-tn":
            convert = partial(run_pipeline, self.context, passes=self.passes[:1], verify_each=False)
            self.attempt(partial(self.edited, convert), self.passes[1:])
        for step in self.passes[-2::-1]:
            self.attempt(self.module.clone, [other for other in self.passes if other is not step])

    def cut_tail(self) -> None:
        with suppress(IrkitError):
            whole = self.module
            bisect_left(range(len(body_of(whole))), True, key=lambda n: self.attempt(partial(prefix, whole, n + 1)))
            count = len(yielded(entry_point(self.module).regions[0])) if body_of(self.module) else 0
            for chunk in _chunks(count if count > 1 else 0):
                self.attempt(partial(self.edited, partial(_drop_results, chunk)))

    def drop_ops(self) -> None:
        for chunk in _chunks(len(ops_within(self.module))):
            if not self.attempt(partial(self.edited, partial(_remove, chunk, as_arguments=True))):
                self.attempt(partial(self.edited, partial(_remove, chunk, as_arguments=False)))

    def drop_arguments(self) -> None:
        self.attempt(partial(self.edited, _drop_unused_arguments))

    def shrink_shapes(self) -> None:
        """One extent at a time, wherever it appears."""

        def extents() -> list[int]:
            shapes = " ".join(_SHAPE.findall(print_ir(self.module)))
            return sorted(set(map(int, re.findall(r"\d+", shapes))), reverse=True)

        def resized(old: int, new: int) -> ModuleOp:
            text = print_ir(self.module, locations=True)
            text = _SHAPE.sub(lambda shape: re.sub(rf"(?<!\d){old}(?!\d)", str(new), shape[0]), text)
            return parse_module(self.context, text)

        for old in extents():
            for new in sorted(n for n in {1, 2, 3, 17, old // 8, old // 2} if 0 < n < old):
                if self.attempt(partial(resized, old, new)):
                    break


def _chunks(count: int) -> Iterator[slice]:
    """Halves, then quarters and so on, each time from the end, so that a removal moves nothing that is still to try."""
    length = count
    while length:
        length = (length + 1) // 2 if length > 1 else 0
        yield from (slice(start, start + max(1, length)) for start in reversed(range(0, count, length or count + 1)))


def _drop_results(chunk: slice, module: ModuleOp) -> None:
    values = list(yielded(entry_point(module).regions[0]))
    del values[chunk]
    set_results(module, values or yielded(entry_point(module).regions[0]))


def _remove(chunk: slice, module: ModuleOp, *, as_arguments: bool) -> None:
    """An op's results become arguments of its function, or else operands of the op that have their types."""
    for op in reversed(ops_within(module)[chunk]):
        parent = op.parent_op()
        if parent is None or op.has_trait(IsTerminator):
            continue
        if not any(result.uses for result in op.results):
            erase(op)
        elif as_arguments and isinstance(parent, func.FuncOp):
            block = parent.body.blocks[0]
            replace(op, [block.insert_arg(result.type, len(block.args)) for result in op.results])
            parent.arg_attrs = None
            parent.update_function_type()
        elif None not in (stand_ins := _operands_like_results(op)):
            replace(op, stand_ins)
    with suppress(IrkitError):
        if body_of(module):
            set_results(module, yielded(entry_point(module).regions[0]))


def _operands_like_results(op: Operation) -> list[Any]:
    return [next((x for x in op.operands if x.type == result.type), None) for result in op.results]


def _drop_unused_arguments(module: ModuleOp) -> None:
    if isinstance(function := entry_point(module), func.FuncOp):
        for arg in reversed(function.args):
            if not arg.uses:
                function.body.blocks[0].erase_arg(arg)
        function.arg_attrs = None
        function.update_function_type()
