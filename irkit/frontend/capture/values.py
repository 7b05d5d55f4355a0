"""What objects hold: exact keys for those that cannot change, and the contents of those that can."""

from __future__ import annotations

import operator
import pickle
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from types import CellType, EllipsisType, FunctionType, MemberDescriptorType, NoneType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from irkit.frontend.capture.libraries import is_users_class

ABSENT: Any = object()

_PLAIN = {NoneType, EllipsisType, bool, int, float, complex, str, bytes, range}
_BASES = (OrderedDict, defaultdict, Counter, dict, list, deque, set, frozenset, tuple, SimpleNamespace, object)


def is_plain(value: Any) -> bool:
    """Whether it is data that cannot change."""
    cls = type(value)
    if cls in (tuple, frozenset, slice):
        return all(map(is_plain, (value.start, value.stop, value.step) if cls is slice else value))
    return cls in _PLAIN or value is ABSENT or (issubclass(cls, np.generic | np.dtype) and cls is not np.void)


def exact(value: Any) -> Any:
    """`==` would confuse 1 with 1.0, 0.0 with -0.0 and `range(0)` with `range(5, 5)`, and never match NaN."""
    cls = type(value)
    if cls is float:
        return cls, value.hex()
    if cls in (range, slice):
        return cls, exact(value.start), exact(value.stop), exact(value.step)
    if isinstance(value, tuple | frozenset):
        return cls, *map(exact, value)
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    return cls, repr(value) if cls is complex else value


def same_items(items: Sequence[Any], plain: tuple[Any, ...]) -> bool:
    return len(items) == len(plain) and (all(map(operator.is_, items, plain)) or exact(tuple(items)) == exact(plain))


def pickled(value: Any) -> bytes | None:
    """All that can be known of a library's object."""
    with suppress(Exception):
        return pickle.dumps(value)
    return None


def base_of(cls: type) -> Any:
    """The library class that decides how instances are laid out, if they can be taken apart and put together."""
    native = [each for each in cls.__mro__ if not is_users_class(each) and each.__module__ not in _MIXINS]
    return native[0] if native[0] in _BASES and cls is not object and not hasattr(cls, "__del__") else None


_MIXINS = ("abc", "typing", "collections.abc", "contextlib", "numbers", "numpy.lib.mixins")


def dict_of(value: Any) -> dict[str, Any]:
    """`vars`, which no `__getattr__` can answer for."""
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def slots_of(cls: type) -> list[str]:
    if cls is CellType:
        return ["cell_contents"]
    members = [x for each in cls.__mro__ if "__slots__" in vars(each) for x in vars(each).items()]
    return [name for name, member in members if type(member) is MemberDescriptorType]


def slot(value: Any, name: str) -> Any:
    try:
        return object.__getattribute__(value, name)
    except (AttributeError, ValueError):
        return ABSENT


def collected(value: Any) -> dict[Any, Any] | tuple[Any, ...]:
    """The items of a container, without asking any method of the user's. Those of a set are keys."""
    base = base_of(type(value))
    if issubclass(base, dict):
        return dict(base.items(value))
    return dict.fromkeys(base.__iter__(value)) if base in (set, frozenset) else tuple(base.__iter__(value))


def is_container(value: Any) -> bool:
    return issubclass(type(value), dict | list | deque | set | frozenset | tuple)


class Contents(NamedTuple):
    keys: Sequence[Any]
    """Of a dict or a set."""
    items: Sequence[Any]
    names: Sequence[str]
    attributes: Sequence[Any]

    def is_same(self, other: Contents) -> bool:
        return all(len(x) == len(y) and all(map(operator.is_, x, y)) for x, y in zip(self, other))


def contents_of(value: Any) -> Contents:
    items: Any = collected(value) if is_container(value) else ()
    attributes = dict_of(value) | {name: slot(value, name) for name in slots_of(type(value))}
    keys, items = (tuple(items), tuple(items.values())) if type(items) is dict else ((), items)
    return Contents(keys, items, tuple(attributes), tuple(attributes.values()))


def blank(like: Any, items: Sequence[Any] = ()) -> Any:
    """An object of the same class with nothing in it, but for the items of one that cannot be filled later."""
    cls, base = type(like), base_of(type(like))
    made = base.__new__(cls, items) if base in (tuple, frozenset) else base.__new__(cls)
    if base is deque:
        deque.__init__(made, (), like.maxlen)
    if base is defaultdict:
        made.default_factory = like.default_factory
    return made


def fill(value: Any, keys: Sequence[Any], items: Sequence[Any], names: Sequence[str], attributes: Sequence[Any]) -> Any:
    """Replace all the contents."""
    base, slots = None if type(value) in (CellType, FunctionType) else base_of(type(value)), slots_of(type(value))
    dict_of(value).clear()
    if base in (list, deque, set):
        base.clear(value)
        set.update(value, keys) if base is set else base.extend(value, items)
    elif base and issubclass(base, dict):
        base.clear(value)
        for key, item in zip(keys, items):
            base.__setitem__(value, key, item)
    for name, attribute in zip(names, attributes):
        if name not in slots:
            dict_of(value)[name] = attribute
        elif attribute is not ABSENT:
            object.__setattr__(value, name, attribute)
        elif slot(value, name) is not ABSENT:
            object.__delattr__(value, name)
    return value
