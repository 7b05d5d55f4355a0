"""Where a value comes from, and the guards that say it is still there."""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from irkit.frontend.capture import values
from irkit.frontend.capture.libraries import is_users_class
from irkit.frontend.capture.values import Contents, exact, is_plain
from irkit.frontend.tracing.script import Script

LONGEST_ITEMIZED = 16
"""A longer list of plain data has one guard for all its items."""


class Role(Enum):
    PASSED = "an argument, whose arrays must not be specialised on"
    DONATED = "the same, and its arrays may be overwritten"
    STATIC = "seen by the function as it is"
    CAPTURED = "reached from a global, a cell or an object"

    @property
    def is_argument(self) -> bool:
        return self in (Role.PASSED, Role.DONATED)


class Path(NamedTuple):
    script: Script
    name: str
    """Of the value, in the script."""
    key: Hashable
    """The same in every trace."""
    role: Role = Role.CAPTURED

    @classmethod
    def root(cls, script: Script, value: Any, role: Role = Role.CAPTURED) -> Path:
        return cls(script, script.constant(value), id(value), role)

    def to(self, expression: str, step: Hashable) -> Path:
        """A value that the script computes from this one."""
        return Path(self.script, self.script.let(expression), (self.key, step), self.role)

    def item(self, key: Any) -> Path:
        return self.to(f"{self.name}[{self.script.constant(key)}]", exact(key))

    def attribute(self, name: str) -> Path:
        is_word = name.isascii() and name.startswith("__") and name.isidentifier()
        getter = f"{self.name}.{name}" if is_word else f"getattr({self.name}, {self.script.constant(name)})"
        return self.to(getter, name)

    def given_to(self, function: Any, *others: Any) -> Path:
        call = self.script.applied(function, self.name, *map(self.script.constant, others))
        return self.to(call, (function, *others))

    def captured(self) -> Path:
        return self._replace(role=Role.CAPTURED)

    def require(self, template: str, *constants: Any) -> None:
        """`{0}` is the value, and the constants follow."""
        self.script.require(template.format(self.name, *map(self.script.constant, constants)))

    def require_same(self, value: Any) -> None:
        if self.name == self.script.constant(value):
            return
        if not is_plain(value) or value is None or type(value) is bool:
            self.require("{0} is {1}", value)
        elif type(value) in (int, str) or (type(value) is float and value == value and value):
            self.require("{0} is {1} or type({0}) is {2} and {0} == {1}", value, type(value))
        else:
            self.require("{0} is {1} or {2}({0}) == {3}", value, exact, exact(value))

    def require_type(self, value: Any) -> None:
        self.require("type({0}) is {1}", type(value))

    def require_form(self, array: Any) -> None:
        self.require(
            "type({0}) is {1} and {0}.shape == {2} and {0}.dtype == {3}", type(array), array.shape, array.dtype
        )

    def require_elements(self, array: np.ndarray) -> None:
        self.require_form(array)
        self.require("{0}.tobytes() == {1}", array.tobytes())

    def require_code(self, function: FunctionType) -> None:
        self.require("{0}.__code__ is {1} and {0}.__globals__ is {2}", function.__code__, function.__globals__)

    def require_keys(self, keys: tuple[Any, ...]) -> None:
        if not keys:
            self.require("not {0}")
        elif all(type(key) is str for key in keys):
            self.require("tuple({0}) == {1}", keys)
        else:
            self.require("{1}(tuple({0}), {2})", values.same_items, keys)

    def parts(self, value: Any, contents: Contents) -> tuple[list[Path | None], list[Path]]:
        """Guards the outline of an object, and gives the paths of its items and attributes. None is guarded already."""
        cls, items = type(value), list[Path | None]()
        if values.is_container(value):
            holder = (
                self.given_to(values.collected) if is_users_class(cls) or isinstance(value, set | frozenset) else self
            )
            if isinstance(value, dict | set | frozenset):
                holder.require_keys(tuple(contents.keys))
                items += map(holder.item, contents.keys)
            elif len(value) > LONGEST_ITEMIZED and not self.role.is_argument and is_plain(tuple(contents.items)):
                holder.require("{1}({0}, {2})", values.same_items, contents.items)
                items += [None] * len(contents.items)
            else:
                holder.require("len({0}) == {1}", len(contents.items))
                items += map(holder.item, range(len(contents.items)))
        owner = self if hasattr(cls, "__dataclass_fields__") else self.captured()
        attributes = [owner.given_to(values.slot, name) for name in values.slots_of(cls)]
        if cls.__dictoffset__:
            names, holder = tuple(values.dict_of(value)), owner.attribute("__dict__")
            holder.require_keys(names)
            attributes[:0] = map(holder.item, names)
        return items, attributes
