"""Runs a function under capture, again each time that it turns out to need the value of something that was traced."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy._core.umath import _extobj_contextvar  # np.geterr() takes a microsecond

from irkit.core.diagnostics import IrkitError, Place
from irkit.core.forks import collector_paused
from irkit.core.scopes import setting
from irkit.frontend.capture import values
from irkit.frontend.capture.calls import Hooks
from irkit.frontend.capture.finish import Link, Staged, assigned_arrays, finish
from irkit.frontend.capture.outside import History, Outside
from irkit.frontend.capture.paths import Path, Role
from irkit.frontend.capture.unseen import ADVICE
from irkit.frontend.tracing.array import array, fresh, require_plain
from irkit.frontend.tracing.checks import INJECTED
from irkit.frontend.tracing.errors import error_at
from irkit.frontend.tracing.numbers import NeedsValue
from irkit.frontend.tracing.trace import ACTIVE, LIBRARIES, Check, Trace, raised_flags, refusal, user_place
from irkit.frontend.tracing.trees import flatten, unflatten

MOST_ATTEMPTS = 16
"""After so many, every captured array is taken as it is. Finding them one by one would take quadratic time."""

_HOOKS: ContextVar[Hooks] = ContextVar("hooks")


class Subject(NamedTuple):
    """A function, and what `irkit.jit` was told of its parameters."""

    function: Callable[..., Any]
    constants: Mapping[int, Any]
    roles: Mapping[int | str, Role]


class Outcome(NamedTuple):
    staged: Staged
    link: Link
    error: Exception | None
    """What the function raised. The script does all that came before."""
    unseen: Place | None
    """Of code that ran without hooks."""


def apply(subject: Subject, args: Sequence[Any], kwargs: Mapping[str, Any], bind: Callable[[Any], Any] = array) -> Any:
    """Call a function as a part of the one that is being traced."""
    hooks, args = _HOOKS.get(), list(args)
    structure, leaves = flatten(subject.constants)
    leaves = [bind(x) if isinstance(x, np.ndarray | np.generic) else hooks.outside.admit_constant(x) for x in leaves]
    constants = unflatten(structure, leaves := list(map(hooks.opened, leaves)))
    for position, constant in constants.items():
        if position > len(args):
            raise refusal(f"the arguments before the constant at position {position} must be given by position")
        args.insert(position, constant)
    returned = hooks.callee(hooks.outside.admit_constant(subject.function))(*args, **kwargs)
    structure_after, leaves_after = flatten(constants)
    if structure_after != structure or any(x is not y for x, y in zip(leaves, leaves_after)):
        raise refusal("the function changes something that is in constants=: pass it as an argument")
    return returned


def _bound(known: Any) -> Any:
    trace = _HOOKS.get().outside.trace
    require_plain(known)
    made = fresh(trace.argument(known.dtype, known.shape, known), row_major=known.flags.c_contiguous)
    made.is_scalar, made.memory.storage.read_only = isinstance(known, np.generic), "it is in constants=, and read-only"
    return made


def _global_generators() -> list[tuple[Any, Any]]:
    """Each with its state."""
    found = [(sys.modules["random"].setstate, sys.modules["random"].getstate())] if "random" in sys.modules else []
    return found + ([(np.random.set_state, np.random.get_state(legacy=False))] if "numpy.random" in sys.modules else [])


class _Attempt:
    def __init__(self, pins: frozenset[Hashable], history: History, *, stands_alone: bool) -> None:
        self.trace = Trace(stands_alone=stands_alone)
        self.outside = Outside(self.trace, pins, history)
        self.hooks, self.place = Hooks(self.outside), user_place()
        self.trace.outermost = _Attempt.run.__code__
        self.returned: Any = None
        self.error: Exception | None = None

    def _arguments(self, subject: Subject, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, Any]:
        script, outside = self.trace.script, self.outside
        script.require(f"len(args) == {len(args)}")
        is_unchanged = f"{script.applied(_extobj_contextvar.get)} is {script.constant(_extobj_contextvar.get())}"
        script.require(f"{is_unchanged} or {script.applied(raised_flags)} == {script.constant(raised_flags())}")
        Path(script, "kwargs", None).require_keys(tuple(kwargs))
        parameters = [n for n in range(len(args) + len(subject.constants)) if n not in subject.constants]

        def admitted(value: Any, holder: str, key: Any, parameter: int | str) -> Any:
            seen = outside.admit(
                value, Path(script, holder, holder, subject.roles.get(parameter, Role.PASSED)).item(key)
            )
            return outside.opened(seen) if self.trace.stands_alone else seen

        positional = [admitted(x, "args", n, parameter) for n, (x, parameter) in enumerate(zip(args, parameters))]
        return positional, {name: admitted(x, "kwargs", name, name) for name, x in kwargs.items()}

    def run(self, subject: Subject, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """What cannot be traced is an error even if the function, or NumPy, catches that or raises another."""
        trace, generators = self.trace, _global_generators()
        with setting(ACTIVE, trace), setting(_HOOKS, self.hooks):
            trace.locate()
            try:
                self.outside.admit_constant(subject.function)
                self.returned = apply(subject, *self._arguments(subject, args, kwargs), _bound)
                self._require_unchanged(generators)
            except NeedsValue:
                return
            except Exception as error:
                self.error = error
            if trace.objections and not isinstance(self.error, IrkitError):
                self.error = trace.objections[-1]
            elif type(self.error) is ValueError and "read-only" in str(self.error) and self.outside.pins:
                message = "this assigns to an outside array whose values are needed in Python: pass it as an argument"
                self.error = error_at(_raised_at(self.error), message)

    def _require_unchanged(self, generators: list[tuple[Any, Any]]) -> None:
        """What code without hooks did cannot be done again."""
        for copy, state, read_at in self.hooks.copies:
            if values.pickled(copy) != state:
                raise refusal(
                    f"irkit.jit cannot follow the change to this {type(copy).__name__}: make it outside", read_at
                )
        unseen = self.outside.unseen
        place = next(iter(self.hooks.unknown_calls), unseen.names.get("random", unseen.place))
        if place and values.pickled(generators) != values.pickled(_global_generators()[: len(generators)]):
            for restore, state in generators:
                restore(state)
            raise refusal(f"irkit.jit cannot follow these random draws: use NumPy's own, and {ADVICE}", place)

    def is_cut_short(self, check: int) -> bool:
        """Whether a check that was made to fail ended the function, and nothing was changed after it."""
        with setting(ACTIVE, self.trace):
            self.outside.settle()
        is_quiet = all(effect.checks <= check for effect in self.outside.effects.values())
        return INJECTED in str(self.error) and is_quiet and self.trace.last_write <= check

    def outcome(self) -> Outcome:
        error, outside = self.error, self.outside
        if type(error) is IrkitError:
            raise error from None
        with setting(ACTIVE, self.trace):
            outside.settle()
            if error and (
                self.trace.stands_alone or not (outside.effects or self.trace.error or assigned_arrays(outside))
            ):
                raise error
            return Outcome(*finish(outside, self.returned, self.place), error, outside.unseen.place)


def _raised_at(error: Exception) -> Place:
    frame = [x for x in traceback.extract_tb(error.__traceback__) if not x.filename.startswith(LIBRARIES)][-1]
    return Place(frame.filename, frame.lineno or 1, (frame.colno or 0) + 1)


def _refuse_handled(attempt: _Attempt, call: tuple[Any, ...]) -> None:
    """A program cannot run a handler. Where one would act, ask for what decides the check, or refuse if that fails."""
    trace, outside = attempt.trace, attempt.outside
    for checks in trace.handlers.values():
        probe = _Attempt(frozenset(outside.pins), outside.history, stands_alone=False)
        probe.trace.failing = checks[0]
        probe.run(*call)
        if not probe.is_cut_short(checks[0]):
            trace.needed |= probe.trace.needed
            for n in checks:
                place, message, kind = trace.checks[n]
                advice = f"irkit.jit cannot follow how the function handles this {kind.__name__}: use np.where"
                trace.checks[n] = Check(place, f"{message}, and {advice}", Exception)


def stage(
    subject: Subject, args: Sequence[Any], kwargs: Mapping[str, Any], history: History, *, stands_alone: bool = False
) -> Outcome:
    pins, failed, count = frozenset[Hashable](), None, 0
    with collector_paused():
        while True:
            attempt, count = _Attempt(pins, history, stands_alone=stands_alone), count + 1
            attempt.run(subject, args, kwargs)
            if not (trace := attempt.trace).needed:
                _refuse_handled(attempt, (subject, args, kwargs))
            written = {known.path.key for known in assigned_arrays(attempt.outside)}
            rest = attempt.outside.numbers.union(*trace.sources.values()) - written - pins
            if needed := trace.needed - pins - written:
                pins |= needed | (rest if count > MOST_ATTEMPTS else frozenset())
            elif attempt.error and rest:  # a library may have failed on a stand-in without telling it
                pins, failed = pins | rest, failed or attempt
            else:
                return (failed if attempt.error and failed else attempt).outcome()
