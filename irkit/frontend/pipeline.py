"""The passes that `irkit.compile` runs, which are one list that `irkit-opt` can run too."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from irkit.backends.program import Misfit, Target
from irkit.backends.targets import resolved
from irkit.builtin import registry_with
from irkit.core.diagnostics import IrkitError
from irkit.core.extensions import Placement
from irkit.core.forks import collector_paused
from irkit.core.options import pass_text
from irkit.core.passes import Instrument, build_pipeline, leaves, run_pipeline
from irkit.core.registry import Registry
from irkit.core.text import parse_module, print_ir
from irkit.core.verify import verify
from irkit.dialects.irkit import TARGET
from irkit.frontend.binding import Compiled
from irkit.frontend.loading import load
from irkit.frontend.options import Options
from irkit.frontend.tune_pass import Tune
from irkit.passes.mark_arguments import MarkArguments
from irkit.passes.set_target import SetTarget

_SEPARATING = {"large-literals": "true"}


def _require_module(source: object) -> None:
    if not isinstance(source, ModuleOp):
        raise IrkitError(f"cannot compile a {type(source).__name__}: give IR text, a Path or a ModuleOp")


def checked_text(module: ModuleOp) -> str:
    _require_module(module)
    verify(module)
    return print_ir(module)


def passes_for(registry: Registry, options: Options, **limits: Any) -> list[ModulePass]:
    """`limits` override parts of the machine's description."""
    target, placements = registry.targets[options.target], options.extensions.placements
    passes = build_pipeline(registry, target.pipeline, placements, _SEPARATING)
    if options.tune:
        if not any(step.name == "schedule" for step in leaves(passes)):
            raise IrkitError(f"the target '{options.target}' has no schedules to tune")
        tuning = Placement("before", "schedule", pass_text(Tune(options.tune, options.target, options.device)))
        passes = build_pipeline(registry, target.pipeline, [*placements, tuning], _SEPARATING)
    if options.constants or options.donate:
        passes.insert(0, MarkArguments(options.constants or None, options.donate or None))
    if target.machine or target.on_device or options.threads is not None:
        passes.insert(0, SetTarget(default=options.target, threads=options.threads, on=options.device, **limits))
    return passes


def _is_trusted(registry: Registry, options: Options, checks: Any) -> bool:
    """Our own passes are. Broken IR from a plugin's pass must not become a wrong program."""
    return checks is False and not registry.plugins and not options.extensions.placements


def _compile(
    registry: Registry, target: Target, module: ModuleOp, options: Options, checks: Any, **limits: int
) -> Compiled:
    extensions = options.extensions
    tuned: list[str] = []

    @contextmanager
    def keep_tuned(step: ModulePass, op: Operation) -> Iterator[None]:
        yield
        if isinstance(step, Tune):
            tuned.append(print_ir(module))

    instruments: list[Instrument] = [keep_tuned] if options.tune else []
    if checks is not False:
        from irkit.frontend.semantics import SemanticCheck
        from irkit.frontend.semantics.sandbox import Sandbox

        inputs = None if checks is True else checks
        instruments.append(SemanticCheck(registry, Sandbox(extensions.plugins), module, inputs))
    verify_each = not _is_trusted(registry, options, checks)
    context, passes = registry.context(placements=extensions.placements), passes_for(registry, options, **limits)
    run_pipeline(context, module, passes, verify_each=verify_each, instruments=instruments)
    compiled = load(target, module)._replace(tuned_ir=tuned[0] if tuned else None)
    count = len(compiled.signature.inputs)
    if wrong := [n for n in (*options.constants, *options.donate) if n >= count]:
        raise IrkitError(f"there is no argument {wrong[0]}: the program takes {count}")
    return compiled


def compile_source(
    source: str | ModuleOp, name: str, options: Options, verify_semantics: bool | Sequence[Any]
) -> Compiled:
    if not isinstance(source, str):
        _require_module(source)
    with collector_paused():  # for the imports
        registry = registry_with(options.extensions.plugins)
        target = registry.targets[options.target].on(options.device, options.target)
        may_overlap = _is_trusted(registry, options, verify_semantics) and not options.tune
        overlapped = resolved(target.overlapped) if may_overlap else None
    # The IR is garbage by the time that the collector resumes, so one collection frees it all while the target works.
    with overlapped() if overlapped else nullcontext(target.load) as load_module, collector_paused():
        return _compile_to_fit(registry, target._replace(load=load_module), source, name, options, verify_semantics)


def _compile_to_fit(
    registry: Registry, target: Target, source: str | ModuleOp, name: str, options: Options, checks: Any
) -> Compiled:
    limits: dict[str, int] = {}
    try:
        while True:
            module = parse_module(registry.context(), source, name) if isinstance(source, str) else source.clone()
            verify(module)
            names_its_machine = TARGET in module.attributes
            try:
                return _compile(registry, target, module, options, checks, **limits)
            except Misfit as misfit:
                if names_its_machine or not _is_stricter(misfit.limits, limits):
                    raise
                limits |= misfit.limits
    except IrkitError as error:
        error.quote(name, source if isinstance(source, str) else "")
        raise


def _is_stricter(new: Mapping[str, int], old: Mapping[str, int]) -> bool:
    return any(key not in old or limit < old[key] for key, limit in new.items())
