"""Building a pipeline from its text, and running it.

A pass is an xDSL `ModulePass`. It may add two class attributes:

    anchor = "func.func"        # the op that `apply` is given; "any" lets it nest anywhere; default "builtin.module"
    removes = ("tn", "kern.call")  # dialects and ops that must be gone when it returns
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.traits import IsolatedFromAbove
from xdsl.utils.exceptions import DiagnosticException

from irkit.core.builder import ops_within
from irkit.core.diagnostics import Diagnostic, IrkitError, blame, place_of, report, suggestion
from irkit.core.extensions import Placement
from irkit.core.options import make_pass, options_of, pass_text
from irkit.core.pipeline_text import Spec, parse_pipeline
from irkit.core.registry import Registry
from irkit.core.verify import verify

MODULE, ANY = "builtin.module", "any"

Options = Mapping[str, str | None]
Instrument = Callable[[ModulePass, Operation], AbstractContextManager[None]]
"""Wraps each run of a pass over an op, to print, time or count."""


@dataclass(frozen=True)
class Nested(ModulePass):
    """`func.func(cse)`: passes that run on each op of one kind directly inside the current op."""

    name = "nested"

    on: str
    passes: tuple[ModulePass, ...]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        run_pipeline(ctx, op, [self], verify_each=False)

    def matches(self, op: Operation) -> bool:
        return op.name == self.on or (self.on == ANY and op.has_trait(IsolatedFromAbove, value_if_unregistered=False))


def anchor_of(step: ModulePass | type[ModulePass]) -> str:
    return getattr(step, "anchor", MODULE)


def leaves(passes: Sequence[ModulePass]) -> Iterator[ModulePass]:
    for step in passes:
        yield from leaves(step.passes) if isinstance(step, Nested) else [step]


def from_the_top(step: ModulePass, op: Operation) -> tuple[ModulePass, Operation]:
    """A pass that runs on a nested op, as one that runs on the whole module; and that module."""
    while parent := op.parent_op():
        step, op = Nested(op.name, (step,)), parent
    return step, op


def pipeline_text(passes: Sequence[ModulePass], on: str = MODULE) -> str:
    steps = (pipeline_text(x.passes, x.on) if isinstance(x, Nested) else pass_text(x) for x in passes)
    return f"{on}({','.join(steps)})"


def build_pipeline(
    registry: Registry, text: str, placements: Sequence[Placement] = (), options: Options | None = None
) -> list[ModulePass]:
    """The passes of `a,b{option=1}`, with named pipelines spelt out. Each placement must find its anchor. `options` go
    to whichever passes have them."""
    for placement in placements:
        registry.require_pass(placement.anchor)
    builder = _PipelineBuilder(registry, handed=options or {})
    passes = builder.build(outermost(text), MODULE, placements)
    for where, anchor, placed in placements:
        if anchor not in builder.seen:
            place = "instead of" if where == "instead" else where
            raise IrkitError(f"cannot put '{placed}' {place} '{anchor}', which the pipeline '{text}' does not run")
    return passes


def outermost(text: str) -> list[Spec]:
    """The outer `builtin.module(...)` may be left out."""
    specs = parse_pipeline(text)
    return specs[0].nested if len(specs) == 1 and specs[0].name == MODULE and specs[0].nested is not None else specs


@dataclass
class _PipelineBuilder:
    registry: Registry
    seen: set[str] = field(default_factory=set)
    open_pipelines: list[str] = field(default_factory=list)
    placing: bool = False
    """Placed passes attract no further placements, so that one may wrap the pass that it stands in for."""
    handed: Options = field(default_factory=dict)
    """The options of the open pipelines."""

    def build(self, specs: Sequence[Spec], on: str, placements: Sequence[Placement]) -> list[ModulePass]:
        passes: list[ModulePass] = []
        for spec in specs:
            self.seen.add(spec.name)
            here = [placement for placement in placements if placement.anchor == spec.name]
            passes += self.placed(here, "before", on)
            if any(placement.where == "instead" for placement in here):
                passes += self.placed(here, "instead", on)
            else:
                passes += self.step(spec, on, placements)
            passes += self.placed(here, "after", on)
        return passes

    def placed(self, placements: Sequence[Placement], where: str, on: str) -> list[ModulePass]:
        specs = [spec for x in placements if x.where == where for spec in outermost(x.passes)]
        return _PipelineBuilder(self.registry, placing=True, handed=self.handed).build(specs, on, ())

    def step(self, spec: Spec, on: str, placements: Sequence[Placement]) -> list[ModulePass]:
        if spec.nested is not None:
            self.require_anchor(spec.name)
            return [Nested(spec.name, tuple(self.build(spec.nested, spec.name, placements)))]
        self.registry.require_pass(spec.name)
        if spec.name in self.registry.pipelines:
            return self.named_pipeline(spec, on, placements)
        cls = self.registry.passes[spec.name]
        step = make_pass(cls, spec.options | {key: x for key, x in self.handed.items() if key in options_of(cls)})
        if (anchor := anchor_of(step)) in (ANY, on):
            return [step]
        if on != MODULE:
            raise IrkitError(f"the pass '{step.name}' runs on '{anchor}', so it cannot be nested in '{on}'")
        self.require_anchor(anchor)
        return [Nested(anchor, (step,))]

    def named_pipeline(self, spec: Spec, on: str, placements: Sequence[Placement]) -> list[ModulePass]:
        """It hands each of its options to the passes that have it."""
        if spec.name in self.open_pipelines:
            raise IrkitError(f"the pipeline '{spec.name}' contains itself")
        if not self.open_pipelines and not self.placing:
            placements = [*self.registry.placements, *placements]
        outer, given = self.handed, {key.replace("_", "-"): text for key, text in spec.options.items()}
        self.open_pipelines.append(spec.name)
        self.handed = {**given, **outer}
        passes = self.build(parse_pipeline(",".join(self.registry.pipelines[spec.name])), on, placements)
        self.handed = outer
        self.open_pipelines.pop()
        known = [key for step in leaves(passes) for key in options_of(type(step))] if given else []
        if unknown := next((key for key in given if key not in known), None):
            raise IrkitError(
                f"no pass of the pipeline '{spec.name}' has an option '{unknown}'{suggestion(unknown, known)}"
            )
        return passes

    def require_anchor(self, name: str) -> None:
        if name == ANY:
            return
        context = self.registry.context()
        if (cls := context.get_optional_op(name)) is None:
            known = [MODULE, "func.func", ANY, *(op.name for op in context.loaded_ops)]
            raise IrkitError(f"unknown anchor '{name}'{suggestion(name, known)}")
        if not cls.has_trait(IsolatedFromAbove):
            raise IrkitError(f"'{name}' cannot be an anchor, since it is not isolated from above")


def run_pipeline(
    context: Context,
    module: Operation,
    passes: Sequence[ModulePass],
    *,
    verify_each: bool,
    instruments: Sequence[Instrument] = (),
) -> None:
    for step in passes:
        if isinstance(step, Nested):
            children = (op for region in module.regions for block in region.blocks for op in block.ops)
            anchors = [op for op in children if step.matches(op)]
            if not anchors and module.parent is None:
                report(Diagnostic("warning", f"'{pipeline_text(step.passes, step.on)}' finds no op to run on"))
            for op in anchors:
                run_pipeline(context, op, step.passes, verify_each=verify_each, instruments=instruments)
            continue
        with ExitStack() as stack:
            for instrument in instruments:
                stack.enter_context(instrument(step, module))
            _run_pass(context, module, step, verify_each)


def _run_pass(context: Context, op: Any, step: ModulePass, verify_after: bool) -> None:
    note = f"in the pass '{step.name}'"
    try:
        step.apply(context, op)
        _require_removed(op, getattr(step, "removes", ()))
        if verify_after:
            note = f"in the IR that the pass '{step.name}' left"
            verify(op)
    except IrkitError as error:
        error.notes.append(note)
        raise
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, DiagnosticException):  # xDSL's way for a pass to refuse its input
            failure = IrkitError.at(op, str(error))
        elif blamed := blame(error, type(step).__module__):
            failure = blamed
        else:  # a fault of our own, which deserves its traceback
            error.add_note(note)
            raise
        failure.notes.append(note)
        raise failure from error


def _require_removed(root: Operation, removes: Sequence[str]) -> None:
    ops = ops_within(root) if removes else []
    names = {name for name in {op.name for op in ops} if name in removes or name.partition(".")[0] in removes}
    if names:
        left = [op for op in ops if op.name in names]
        counts = ", ".join(f"{count} x '{name}'" for name, count in Counter(op.name for op in left).items())
        raise IrkitError(f"failed to lower '{left[0].name}'; what is left: {counts}", place_of(left[0].location))
