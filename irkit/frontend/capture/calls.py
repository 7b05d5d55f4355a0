"""The hooks of rewritten code, and what becomes of each call: the user's functions are followed, and a library's are
run, left to the script or refused."""

from __future__ import annotations

import builtins
import gc
import inspect
import operator
import os
import pickle
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from irkit.core.diagnostics import Place
from irkit.frontend.capture import standins, values
from irkit.frontend.capture.access import Access
from irkit.frontend.capture.libraries import (
    Nature,
    is_generator,
    is_jitted,
    is_users_class,
    is_users_function,
    module_of,
    nature_of,
    owner_of,
)
from irkit.frontend.capture.outside import Globals, Outside
from irkit.frontend.capture.paths import Path
from irkit.frontend.capture.rewrite import HOOKS
from irkit.frontend.tracing.array import Traced, holds_stand_in
from irkit.frontend.tracing.numbers import Number, computed, is_scalar
from irkit.frontend.tracing.trace import refusal, user_place

_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_INCURIOUS = (isinstance, len, zip, enumerate, reversed, list, tuple, dict, id, callable, iter, next, range, print)
"""These never look into the objects that they are given, except through operators."""
_CURIOUS = (operator.attrgetter, operator.methodcaller)
_CONVERSIONS = (np.asarray, np.asanyarray, np.ascontiguousarray, np.array)
_WATCHED = ("errstate", "datetime64", "Timestamp", "to_datetime", *(each.__name__ for each in _CONVERSIONS))
"""Pure for most arguments, so their calls must be seen."""
_WARNING_FILTERS = (warnings.simplefilter, warnings.filterwarnings)
_LIBRARY_FUNCTIONS = (FunctionType, BuiltinFunctionType, np.ufunc, np.vectorize, type(np.sum))
_VIEWS: dict[type, Any] = {type(view({})): view for view in (dict.keys, dict.values, dict.items, MappingProxyType)}


def _viewed(view: Any) -> Any:
    """The mapping behind a view, which has no public way to it."""
    return gc.get_referents(view)[0]


def _among(function: Any, functions: tuple[Any, ...]) -> bool:
    return any(function is each for each in functions)


def _within(value: Any, seen: set[int]) -> Iterator[Any]:
    """A value and all that its containers hold."""
    if id(value) not in seen:
        seen.add(id(value))
        yield value
        if type(value) in (list, tuple, dict):
            for item in value.values() if type(value) is dict else value:
                if not values.is_plain(item):
                    yield from _within(item, seen)


def _type_of(*args: Any, **kwargs: Any) -> Any:
    """`type`, which stand-ins cannot fool as they do `isinstance`."""
    if len(args) == 1 and issubclass(type(args[0]), Traced | Number | standins.StandIn):
        return args[0].__class__
    return type(*args, **kwargs)


_TYPE = standins.intercepting(type, _type_of)


class Hooks:
    def __init__(self, outside: Outside) -> None:
        self.outside, self.access = outside, Access(outside)
        self.on, self.target, self.opened = self.access.on, self.access.target, outside.opened
        self.copies: list[tuple[Any, bytes | None, Place]] = []
        """Of libraries' objects, each with its state and where it was first read."""
        self.unknown_calls: list[Place] = []
        """Those that might draw from a global generator by themselves."""
        self._has_read_clock = self._catches_warnings = False
        replaced = {name: self._guarded(getattr(builtins, name)) for name in _IMPURE_BUILTINS}
        provided = vars(builtins) | replaced | {"type": _TYPE, "__import__": self._import}
        outside.provided, outside.stand_in = {HOOKS: self, "__builtins__": provided}, self._stand_in

    def _import(self, *args: Any) -> Any:
        return self.outside.admit_constant(__import__(*args))

    def matched(self, subject: Any) -> Any:
        self.outside.become_eager()
        if is_users_class(type(subject)):
            self.outside.unseen.watch(type(subject))
        return subject

    def callee(self, function: Any) -> Any:
        """What to call in its place. The arguments may be closed."""
        cls, outside = type(function), self.outside
        inner = function.__func__ if cls is MethodType else function
        if is_users_function(inner):
            if type(inner.__globals__) is not Globals:
                inner = outside.admit_constant(inner)
                function = MethodType(inner, function.__self__) if cls is MethodType else inner
            return partial(self._opening, function) if inner.__code__.co_flags & _VARIADIC else function
        if function is super or function is locals:  # these look at their caller's frame
            return function
        if issubclass(cls, type) and is_users_class(function):
            return partial(self._construct, function)
        if is_users_class(cls) and is_users_function(method := self.access.of_class(cls.__mro__, "__call__")):
            return self.callee(MethodType(method, function))
        return partial(self._library_call, outside.opened(function, always=True))

    def _opening(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return function(*map(self.opened, args), **{name: self.opened(x) for name, x in kwargs.items()})

    def _construct(self, cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_ordinary = type(cls).__call__ is type.__call__ and cls.__new__ is object.__new__
        self.outside.unseen.watch(cls, constructed=not is_ordinary)
        if not is_ordinary or cls.__init__ is object.__init__:
            return self._opening(cls, *args, **kwargs)
        made = object.__new__(cls)
        self.callee(MethodType(self.access.of_class(cls.__mro__, "__init__"), made))(*args, **kwargs)
        return made

    def _library_call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if function is getattr or function is hasattr:
            try:
                found = getattr(self.on(args[0]), args[1])
            except AttributeError:
                if function is getattr and len(args) == 2:
                    raise
                return function is getattr and args[2]
            return function is hasattr or found
        if _among(function, (isinstance, _TYPE, id)):
            return function(args[0] if function is not id else self.opened(args[0]), *map(self.opened, args[1:]))
        args, kwargs = tuple(map(self.opened, args)), {name: self.opened(x) for name, x in kwargs.items()}
        if function is setattr or function is delattr:
            return function(self.target(args[0]), *args[1:])
        if (nature := nature_of(function)) is not Nature.PURE:
            return self._impure_call(function, nature, args, kwargs)
        module, has_number = module_of(function), any(type(x) is Number for x in args)
        if has_number and not kwargs and all(map(is_scalar, args)):
            is_cast = isinstance(function, type) and issubclass(function, int | float | np.number)
            if is_cast or module == "math" or _among(function, (min, max, pow)):
                return computed(function, *args)
        if _among(function, _CONVERSIONS) and args and holds_stand_in(args[0]) and "like" not in kwargs:
            return Traced.__array_function__(args[0], function, (), args, kwargs)
        if function is np.errstate and "call" in kwargs.values():
            raise refusal("a program cannot call back on floating-point errors: use 'raise', or np.isfinite")
        if module.startswith(("numpy", "pandas")) and args and type(args[0]) is str and args[0] in ("now", "today"):
            raise refusal("irkit.jit cannot follow the date, which differs on each call: use time.time()")
        if not _among(function, _INCURIOUS) and type(owner_of(function)) not in (list, dict, set):
            self._hand_over(function, (args, kwargs, owner_of(function)))
        if module.partition(".")[0] in ("scipy", "pandas"):
            self.unknown_calls.append(user_place())
        return function(*args, **kwargs)

    def _hand_over(self, function: Any, given: Any) -> None:
        """A library may look into the user's objects, call them and make more."""
        outside = self.outside
        if _among(function, _CURIOUS):
            outside.become_eager()
        for value in _within(given, set()):
            if issubclass(type(value), type) and is_users_class(value):
                outside.unseen.watch(value, constructed=True, inspected=True)
            elif is_users_class(type(value)):
                if outside.closed(value):
                    outside.become_eager()
                outside.unseen.watch(type(value), called=True, constructed=True, inspected=True)

    def _impure_call(self, function: Any, nature: Nature, args: Any, kwargs: dict[str, Any]) -> Any:
        outside, script, name = self.outside, self.outside.trace.script, getattr(function, "__name__", "this call")
        if function is warnings.catch_warnings and not args and kwargs in ({}, {"action": "ignore"}):
            return self._catching_warnings(**kwargs)
        if self._catches_warnings and module_of(function).lstrip("_") == "warnings":
            if _among(function, _WARNING_FILTERS) and [*args, kwargs.get("action")][0] == "ignore":
                return function(*args, **kwargs)
        elif nature is Nature.EFFECT or _among(function, _WARNING_FILTERS):
            return standins.later(outside, function, *args, **kwargs)
        if nature is Nature.QUERY:
            return standins.query(outside, function, *args, **kwargs)
        if nature is Nature.CLOCK:
            if self._has_read_clock:
                raise refusal("a jitted function cannot time its parts, which run as one: time the call instead")
            self._has_read_clock = True
            return standins.drawn(outside, script.step(script.applied(function)), function())
        if nature is Nature.DRAW and hasattr(shared := np.random.rand.__self__, name):  # type: ignore[attr-defined]
            return getattr(outside.admit_constant(shared), name)(*args, **kwargs)
        if nature is Nature.SEEDING:
            seed = next(iter([*args, *kwargs.values()]), None)
            if type(seed) is standins.Generator:
                return seed
            is_fresh = seed is None or (type(seed) is Number and seed.changes)
            if not is_fresh:
                return function(*args, **kwargs)
            if is_generator(sample := function() if seed is None else function(seed.known)):
                seeds = [] if seed is None else [seed.name]
                return standins.Generator(outside, sample, script.step(script.applied(function, *seeds)))
        raise refusal(f"irkit.jit cannot follow {name}, which may do something else on each call: call it outside")

    @contextmanager
    def _catching_warnings(self, **options: Any) -> Iterator[None]:
        """A program gives no warnings, so there are none to ignore but those of the trace."""
        caught_before, self._catches_warnings = self._catches_warnings, True
        try:
            with warnings.catch_warnings(**options):
                yield
        finally:
            self._catches_warnings = caught_before

    def _guarded(self, function: Any) -> Any:
        """A library's function or class, made safe to be called from code that has no hooks."""
        if not callable(function):
            return function
        is_watched = module_of(function) == "datetime" or getattr(function, "__name__", "") in _WATCHED
        if nature_of(function) is Nature.PURE and not (is_watched and self.outside.is_eager):
            return function
        call = partial(self._library_call, function)
        if not isinstance(function, type):
            return call
        is_needed = self.outside.is_eager and not issubclass(function, BaseException)
        return standins.intercepting(function, call, self._guarded) if is_needed else function

    def _stand_in(self, value: Any, path: Path) -> Any:
        """For what is neither data nor the user's."""
        outside, cls = self.outside, type(value)
        if cls is ModuleType or value is os.environ:
            path.require_same(value)
            return standins.Environment(outside) if value is os.environ else standins.Module(outside, value, path.name)
        if cls in _VIEWS:
            path.require_type(value)
            return _VIEWS[cls](outside.opened(outside.admit(_viewed(value), path.given_to(_viewed)), always=True))
        if is_generator(value):
            path.require_type(value)
            return standins.Generator(outside, value, path.name)
        is_named = hasattr(value, "__qualname__") or cls in _LIBRARY_FUNCTIONS or is_jitted(value)
        is_record = issubclass(cls, tuple) and values.is_plain(tuple(value))  # such as `sys.float_info`
        if cls is object or is_record or (callable(value) and is_named):
            path.require_same(value)
            if callable(value) and nature_of(value) is Nature.PURE and not is_jitted(value):
                for name in ("__wrapped__", "pyfunc"):  # a library's wrapper calls the real function
                    if is_users_function(wrapped := getattr(value, name, None)):
                        outside.unseen.expose(wrapped, path.attribute(name))
                outside.unseen.expose_registry(value, path)
            return self._guarded(value)
        state = None if cls.__module__ == "logging" else values.pickled(value)
        if state is None:
            path.require_type(value)
            return standins.Handle(outside, value, path.name)
        if path.role.is_argument:
            raise refusal(
                f"cannot trace an argument of type {cls.__name__}: "
                "make it an array with np.asarray, or name it in irkit.jit's static="
            )
        outside.unseen.expose_state(value, state, path)
        copy = pickle.loads(state)
        self.copies.append((copy, values.pickled(copy), user_place()))
        return copy


_IMPURE_BUILTINS = [name for name, x in vars(builtins).items() if type(x) is BuiltinFunctionType]
_IMPURE_BUILTINS = [name for name in _IMPURE_BUILTINS if nature_of(getattr(builtins, name)) is not Nature.PURE]
