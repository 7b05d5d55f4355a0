"""What the function sees of modules, random generators, files and libraries' other objects."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from logging import Logger
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from irkit.frontend.capture.libraries import LOGGING, is_library, is_pure
from irkit.frontend.capture.outside import Outside
from irkit.frontend.capture.paths import Path
from irkit.frontend.capture.values import is_plain
from irkit.frontend.tracing.array import Traced, fresh
from irkit.frontend.tracing.numbers import Number, is_number
from irkit.frontend.tracing.trace import DRAWN, is_supported, refusal
from irkit.frontend.tracing.trees import flatten, map_leaves

_QUESTIONS: dict[str, Any] = {"get": ContextVar, "isEnabledFor": Logger, "getEffectiveLevel": Logger}
"""Methods that only look something up, with their classes."""


class StandIn:
    """`isinstance` takes it for the real thing."""

    stands_in = True

    def __init__(self, outside: Outside, real: Any, name: str) -> None:
        vars(self).update(_outside=outside, _real=real, _name=name)

    _outside: Outside
    _real: Any
    _name: str
    """In the script."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)

    def _refuse(self, *args: Any) -> NoReturn:
        raise refusal(f"irkit.jit cannot follow this use of a {type(self._real).__name__}: do it outside the function")

    def __setattr__(self, name: str, value: Any) -> None:
        self._refuse()

    __reduce_ex__ = _refuse


class Module(StandIn):
    def __getattr__(self, name: str) -> Any:
        outside, module = self._outside, self._real
        if not is_library(module.__name__):
            try:
                return outside.globals_of(vars(module))[name]
            except KeyError:
                pass
        value, root = getattr(module, name), Path.root(outside.trace.script, module)
        if is_library(module.__name__) and (callable(value) or type(value) is ModuleType):
            return outside.admit_constant(value)
        return value if is_pure(module.__name__) else outside.admit(value, root.attribute(name))

    def __setattr__(self, name: str, value: Any) -> None:
        if is_library(self._real.__name__):
            self._refuse()
        self._outside.globals_of(vars(self._real))[name] = value


class Handle(StandIn):
    """A file, a logger or the like. It can be written to, passed to `print`, and asked the `_QUESTIONS`."""

    def __getattr__(self, name: str) -> Any:
        if isinstance(self._real, _QUESTIONS.get(name, ())):
            return partial(self._ask, getattr(type(self._real), name))
        if name not in (*LOGGING, "write", "flush"):
            self._refuse()
        return partial(later, self._outside, _call_method, self, name)

    def _ask(self, method: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return query(self._outside, method, self, *args, **kwargs)
        except LookupError:  # no guard would notice an answer that comes later
            self._refuse()

    __call__ = __iter__ = __next__ = __len__ = __getitem__ = __setitem__ = __contains__ = StandIn._refuse
    __enter__ = __exit__ = StandIn._refuse

    def __bool__(self) -> bool:
        return True


def _call_method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> None:
    getattr(owner, name)(*args, **kwargs)


def later(outside: Outside, function: Any, /, *args: Any, **kwargs: Any) -> None:
    """Have each call do something with the values that the arguments have now."""
    outside.settle()
    args, kwargs = map_leaves(lambda x: copy.copy(x) if type(x) in (Traced, np.ndarray) else x, (args, kwargs))
    outside.effect(function, args, kwargs)


class Environment(Mapping[str, str]):
    def __init__(self, outside: Outside) -> None:
        self._outside = outside

    def __getitem__(self, name: str) -> str:
        if (value := query(self._outside, os.getenv, name)) is None:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        raise refusal("irkit.jit can follow only single environment variables")

    __len__ = __iter__  # type: ignore[assignment]


def query(outside: Outside, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call that the guards make again, and whose result is from outside like any other."""
    _settle_numbers((args, kwargs))
    real = partial(function, *map(partial(_real, outside), args), **{k: _real(outside, x) for k, x in kwargs.items()})
    value, script = real(), outside.trace.script
    return outside.admit(value, Path(script, script.let(script.applied(real)), (function, repr(real.args))))


def _real(outside: Outside, value: Any) -> Any:
    if known := outside.known.get(id(value)):
        known.path.require("{0} is {1}", known.real)
    return known.real if known and type(value) is not Traced else value


def _settle_numbers(tree: Any) -> None:
    for leaf in flatten(tree)[1]:
        if type(leaf) is Number:
            leaf.need_value()


class Generator(StandIn):
    """Each draw is a step of the script, and its result an input of the program. A copy shows what to expect."""

    _is_seeded = False
    """Inside the function, so that every call draws the same."""

    def __init__(self, outside: Outside, real: Any, name: str) -> None:
        super().__init__(outside, real if type(real).__name__ == "SystemRandom" else copy.deepcopy(real), name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if not callable(getattr(self._real, name)):
            self._refuse()
        return partial(self._draw, name)

    def _draw(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        outside, script = self._outside, self._outside.trace.script
        is_in_place = name == "shuffle" or "out" in kwargs
        picks = name in ("choice", "choices", "sample") and not hasattr(self._real, "permutation")
        if (is_in_place or (picks and not (args and _holds_like_numbers(args[0])))) and not self._is_seeded:
            raise refusal(f"irkit.jit cannot repeat this {name}: use NumPy's permutation or choice, with no out=")
        pairs = [self._operand(x) for x in (*args, *kwargs.values())]
        names, samples = [name for name, _ in pairs], [sample for _, sample in pairs]
        keywords = [f"**{{{script.constant(key)}: {x}}}" for key, x in zip(kwargs, names[len(args) :])]
        step = script.step(
            f"getattr({self._name}, {script.constant(name)})({', '.join(names[: len(args)] + keywords)})"
        )
        sample = getattr(self._real, name)(*samples[: len(args)], **dict(zip(kwargs, samples[len(args) :])))
        is_constant = all(type(x) not in (Number, Traced) for x in (*args, *kwargs.values()))
        if name == "seed":
            vars(self)["_is_seeded"] = is_constant and any(x is not None for x in samples)
        elif not is_constant:
            vars(self)["_is_seeded"] = False
        if self._is_seeded or sample is None:
            require_straight_line(outside)
            return sample
        if picks and type(sample) is list:
            return [drawn(outside, script.step(f"{step}[{n}]"), x) for n, x in enumerate(sample)]
        return drawn(outside, step, sample)

    def _operand(self, value: Any) -> tuple[str, Any]:
        """Its name in the script, and its value now. An integer may decide the result's shape."""
        outside, known = self._outside, self._outside.known.get(id(value))
        if type(value) is Number and isinstance(value, float | np.floating):
            return value.name, value.known
        if type(value) is Traced and known and value.ndim and not value.memory.storage.clock.writes:
            return known.path.name, known.real
        _settle_numbers(value)
        if any(type(leaf) is Traced for leaf in flatten(value)[1]):
            outside.trace.suspect([value])
            raise refusal(
                "a random draw cannot depend on traced values: draw from a fixed distribution and transform that, "
                "as in mean + deviation * rng.standard_normal(shape)"
            )
        return outside.trace.script.constant(value if is_plain(value) else copy.deepcopy(value)), value


def _holds_like_numbers(population: Any) -> bool:
    """Then whichever is picked has the type that the trace saw."""
    if type(population) not in (list, tuple):
        return type(population) is range
    _settle_numbers(population)
    return len({*map(type, population)}) == 1 and is_number(population[0])


def require_straight_line(outside: Outside) -> None:
    if len(outside.trace.open_blocks) > 1:
        raise refusal(
            "a loop body or a branch cannot draw numbers or read a clock: do that before it, for all the steps"
        )


def drawn(outside: Outside, name: str, sample: Any) -> Any:
    """What stands for the result of a step that gives something else on each call."""
    require_straight_line(outside)
    if is_number(sample):
        return Number(name, sample, frozenset([DRAWN]), changes=True)
    if type(sample) is not np.ndarray or not is_supported(sample.dtype):
        raise refusal(
            f"irkit.jit cannot draw a new {type(sample).__name__} on each call: draw numbers or arrays of them"
        )
    return fresh(outside.trace.input(name, sample.dtype, sample.shape), row_major=sample.flags.c_contiguous)


def intercepting(cls: type, call: Callable[..., Any], attribute: Callable[[Any], Any] = lambda x: x) -> Any:
    """A class that passes for another, except in what calling it does."""

    class Meta(type):
        def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
            return call(*args, **kwargs)

        def __instancecheck__(self, value: Any) -> bool:
            return isinstance(value, cls)

        def __getattr__(self, name: str) -> Any:
            return attribute(getattr(cls, name))

    return Meta(cls.__name__, (), {})
