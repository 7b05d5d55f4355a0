"""Importing xDSL in less time. Half goes on compiling methods of dataclasses, most of which are never called."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

_OURS = ("xdsl.", "irkit.")
_ORIGINALS: dict[str, Any] = {name: vars(dataclasses).get(name) for name in ("_create_fn", "_process_class")}
"""From Python 3.13 on there is no `_create_fn`, and all the methods of a class are compiled together."""


class _Method:
    """Compiles a method when it is first looked up, and gives way to it."""

    def __init__(self, name: str, compile: Callable[[], Any]) -> None:
        self.__name__, self.compile = name, compile

    @cached_property
    def function(self) -> Any:
        return self.compile()

    def __get__(self, instance: Any, owner: type) -> Any:
        for cls in owner.__mro__:
            if vars(cls).get(self.__name__) is self:
                self.function.__qualname__ = f"{cls.__qualname__}.{self.__name__}"
                setattr(cls, self.__name__, self.function)
        return self.function if instance is None else self.function.__get__(instance, owner)

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)


def _create_fn(name: str, *args: Any, **options: Any) -> Any:
    compile = partial(_ORIGINALS["_create_fn"], name, *args, **options)
    module = (options.get("globals") or {}).get("__name__", "")
    return _Method(name, compile) if module.startswith(_OURS) else compile()


def _process_class(cls: type, *args: Any) -> Any:
    if not cls.__doc__ and cls.__module__.startswith(_OURS):
        cls.__doc__ = f"{cls.__name__}(...)"  # or `__init__` would be compiled for its signature
    return _ORIGINALS["_process_class"](cls, *args)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Nobody else's classes are affected."""
    if not _ORIGINALS["_create_fn"]:
        yield
        return
    vars(dataclasses).update(_create_fn=_create_fn, _process_class=_process_class)
    try:
        yield
    finally:
        vars(dataclasses).update(_ORIGINALS)
