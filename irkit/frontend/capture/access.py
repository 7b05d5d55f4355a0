"""Attributes and items of objects from outside: each read extends a path, and each assignment is recorded."""

from __future__ import annotations

import operator
from functools import cached_property, partialmethod, singledispatchmethod
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any

import numpy as np

from irkit.frontend.capture.libraries import is_jitted, is_users_class, is_users_function
from irkit.frontend.capture.outside import Known, Outside
from irkit.frontend.capture.paths import Path
from irkit.frontend.capture.values import ABSENT, dict_of, is_container, is_plain
from irkit.frontend.tracing.array import array, holds_traced
from irkit.frontend.tracing.trace import refusal

_CUSTOM_ACCESS = ("__getattr__", "__getattribute__", "__setattr__", "__delattr__")


def _defining(classes: tuple[type, ...], name: str) -> type | None:
    return next((cls for cls in classes if name in vars(cls)), None)


class Access:
    def __init__(self, outside: Outside) -> None:
        self.outside = outside

    def _closed(self, value: Any, *customs: str) -> Known | None:
        """An object that is closed, and that ordinary lookup is enough for. Any other is opened."""
        cls = type(value)
        is_custom = any(name in vars(each) for each in filter(is_users_class, cls.__mro__) for name in customs)
        return None if is_custom or is_container(value) else self.outside.closed(value)

    def of_class(self, classes: tuple[type, ...], name: str) -> Any:
        """What the first of some classes that has the name holds, before any descriptor has its say."""
        outside = self.outside
        for cls in classes:
            if not is_users_class(cls):
                if name in vars(cls):
                    return vars(cls)[name]
                continue
            known = outside.class_of(cls)
            if name in known.attributes:
                return known.attributes[name]
            variables = Path.root(known.path.script, vars(cls))._replace(key=id(cls))
            if name in vars(cls):
                member, path = vars(cls)[name], variables.item(name)
                if hasattr(type(member), "__get__") and not is_users_function(member):
                    path.require("{0} is {1}", member)
                    return member
                return outside.admit(member, path)
            variables.require("{1} not in {0}", name)
        return ABSENT

    def _bound(self, member: Any, instance: Any, cls: type, name: str) -> Any:
        kind, followed = type(member), self.outside.admit_constant
        if kind is staticmethod or kind is classmethod:
            function = followed(member.__func__)
            return function if kind is staticmethod else MethodType(function, cls)
        if instance is not ABSENT and kind is property and member.fget:
            return followed(member.fget)(instance)
        if instance is not ABSENT and kind is cached_property:
            self.set_attribute(instance, name, value := followed(member.func)(instance))
            return value
        if not hasattr(kind, "__get__") or kind is MethodType:
            return member
        if kind is not FunctionType or not is_users_function(member):
            if is_users_class(kind) or kind in (partialmethod, singledispatchmethod):
                self.outside.unseen.expose(member, Path.root(self.outside.trace.script, member))
            if not is_jitted(member):
                instance = self.outside.opened(instance, always=True)
        return member.__get__(None if instance is ABSENT else instance, cls)

    def attribute(self, value: Any, name: str) -> Any:
        outside, cls = self.outside, type(value)
        if name == "__class__":
            return value.__class__
        if cls is super:
            classes, instance = value.__self_class__.__mro__, value.__self__
            member = self.of_class(classes[classes.index(value.__thisclass__) + 1 :], name)
            if member is ABSENT or name == "__new__":
                return getattr(value, name)
            return self._bound(member, ABSENT if instance is classes[0] else instance, classes[0], name)
        if issubclass(cls, type):
            if name == "__dict__":
                outside.unseen.watch(value, inspected=True)
                return vars(value)
            member = self.of_class(value.__mro__, name)
            return getattr(value, name) if member is ABSENT else self._bound(member, ABSENT, value, name)
        if (known := outside.closed(value)) and (cls, name) in ((list, "append"), (dict, "get")):
            return MethodType(self._append if cls is list else self._get, value)
        known = None if name == "__dict__" else self._closed(value, *_CUSTOM_ACCESS[:2])
        value = value if known else outside.opened(value, always=True)
        if known and name in known.attributes:
            return known.attributes[name]
        owner = _defining(cls.__mro__, name)
        kind = type(vars(owner)[name]) if owner else None
        if kind is MemberDescriptorType or (name in dict_of(value) and not hasattr(kind, "__set__")):
            if known and hasattr(value, name):
                path = known.path if hasattr(cls, "__dataclass_fields__") else known.path.captured()
                return outside.admit(getattr(value, name), path.attribute(name))
            return getattr(outside.opened(value, always=True), name)
        if known and cls.__dictoffset__:
            known.path.require("{1} not in {0}.__dict__", name)
        member = self.of_class(cls.__mro__, name)
        return getattr(value, name) if member is ABSENT else self._bound(member, value, cls, name)

    def set_attribute(self, value: Any, name: str, new: Any) -> None:
        outside, cls = self.outside, type(value)
        if issubclass(cls, type):
            if not is_users_class(value):
                raise refusal("a library's class cannot be changed inside irkit.jit")
            known: Known | None = outside.class_of(value)
        else:
            owner = _defining(cls.__mro__, name)
            kind = type(vars(owner)[name]) if owner else None
            if kind is property and (setter := self.of_class(cls.__mro__, name).fset):
                return outside.admit_constant(setter)(value, new)
            is_ordinary = kind is MemberDescriptorType or (cls.__dictoffset__ and not hasattr(kind, "__set__"))
            known = self._closed(value, *_CUSTOM_ACCESS) if is_ordinary else None
        if not known:
            return setattr(outside.opened(value, always=True), name, new)
        known.attributes[name] = new
        outside.store(value, name, setattr, known.path, name, new)

    def delete_attribute(self, value: Any, name: str) -> None:
        if issubclass(type(value), type):
            raise refusal("an attribute of a class cannot be deleted inside irkit.jit")
        delattr(self.outside.opened(value, always=True), name)

    def item(self, value: Any, key: Any) -> Any:
        outside = self.outside
        if (known := outside.closed(value)) and is_plain(key) and type(key) is not slice:
            if type(value) is dict and key in known.items:
                return known.items[key]
            in_list = type(value) is list and type(key) is int and -len(value) <= key < len(value)
            if (type(value) is dict and key in value) or (in_list and not known.appended):
                return outside.admit(value[key], known.path.item(key))
        value = outside.opened(value, always=True)
        if type(value) is np.ndarray and not value.flags.writeable and holds_traced(key):
            value = outside.trace.call("indexing", array, value)
            value.memory.storage.read_only = "the destination is read-only"
        return self._special(value, "__getitem__", operator.getitem, key)

    def set_item(self, value: Any, key: Any, new: Any) -> None:
        if (known := self.outside.closed(value)) and type(value) is dict and is_plain(key):
            known.items[key] = new
            self.outside.store(value, (key,), operator.setitem, known.path, key, new)
        else:
            self._special(self.outside.opened(value, always=True), "__setitem__", operator.setitem, key, new)

    def _special(self, value: Any, name: str, otherwise: Any, *args: Any) -> Any:
        method: Any = self.of_class(type(value).__mro__, name) if is_users_class(type(value)) else None
        return method(value, *args) if is_users_function(method) else otherwise(value, *args)

    def _append(self, value: list[Any], new: Any) -> None:
        """A log that only grows needs no guard on its length."""
        if known := self.outside.closed(value):
            known.appended.append(new)
            self.outside.store(value, ABSENT, list.append, known.path, new)
        else:
            self.outside.opened(value).append(new)

    def _get(self, value: dict[Any, Any], key: Any, default: Any = None) -> Any:
        if not (known := self.outside.closed(value)) or not is_plain(key):
            return self.outside.opened(value).get(key, default)
        if key in known.items or key in value:
            return self.item(value, key)
        known.path.require("{1} not in {0}", key)
        return default

    def on(self, value: Any) -> Any:
        """What to take an attribute or an item of, in place of a value."""
        cls = type(value)
        is_ours = self.outside.closed(value) or is_users_class(cls) or cls in (super, np.ndarray)
        if is_ours or (issubclass(cls, type) and is_users_class(value)):
            return _Accessor(self, value, False)
        return self.outside.opened(value)

    def target(self, value: Any) -> Any:
        """The same, to assign to. `+=` may change in place what it reads, so that is opened."""
        return _Accessor(self, value, True)


class _Accessor:
    """Lets Python's own statements, with their slices, mangled names and orders of evaluation, reach `Access`."""

    def __init__(self, access: Access, value: Any, opens: bool) -> None:
        object.__setattr__(self, "fields", (access, value, access.outside.opened if opens else lambda x: x))

    def __getattribute__(self, name: str) -> Any:
        access, value, opened = _fields(self)
        return opened(access.attribute(value, name) if _is_followed(access, value) else getattr(value, name))

    def __setattr__(self, name: str, new: Any) -> None:
        access, value, _ = _fields(self)
        access.set_attribute(value, name, new) if _is_followed(access, value) else setattr(value, name, new)

    def __delattr__(self, name: str) -> None:
        access, value, _ = _fields(self)
        access.delete_attribute(value, name)

    def __getitem__(self, key: Any) -> Any:
        access, value, opened = _fields(self)
        return opened(access.item(value, key))

    def __setitem__(self, key: Any, new: Any) -> None:
        access, value, _ = _fields(self)
        access.set_item(value, key, new)

    def __delitem__(self, key: Any) -> None:
        _, value, opened = _fields(self)
        del opened(value)[key]


def _fields(accessor: _Accessor) -> tuple[Access, Any, Any]:
    return object.__getattribute__(accessor, "fields")


def _is_followed(access: Access, value: Any) -> bool:
    cls, known = type(value), access.outside.known.get(id(value))
    return bool(known and known.real is value) or is_users_class(cls) or issubclass(cls, type | super)
