"""Code that runs without hooks: functions that have no source, and the methods that operators and libraries call.

Its instructions give the names that it can use. Whatever those names can reach is guarded whole, arrays by their
elements, which is slower than following it but as right. It works on the real objects, so it must not change them:
what its instructions show is refused before it runs, and the guards catch the rest afterwards.
"""

from __future__ import annotations

import builtins
import dis
import inspect
from collections.abc import Hashable, Iterable, Iterator
from enum import Enum
from functools import cached_property, lru_cache, partial, partialmethod, singledispatchmethod
from itertools import product
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from irkit.core.diagnostics import Place
from irkit.frontend.capture import values
from irkit.frontend.capture.libraries import (
    Nature,
    is_generator,
    is_jitted,
    is_library,
    is_users_class,
    is_users_function,
    nature_of,
    owner_of,
)
from irkit.frontend.capture.paths import Path
from irkit.frontend.capture.source import codes_within
from irkit.frontend.tracing.script import Script
from irkit.frontend.tracing.trace import refusal

ADVICE = "define it in a file and call it by name, or move this out of the jitted function"
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_NOT_OPERATORS = {*_CONSTRUCTORS, "__call__", "__del__", "__init_subclass__", "__class_getitem__", "__annotate_func__"}
_CACHED_ON_CLASSES = ("__slotnames__", "__annotations__", "__annotations_cache__", "__annotate_func__")
_WRAPPED = {
    property: ("fget", "fset", "fdel"),
    cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    partial: ("func", "args", "keywords"),
    partialmethod: ("func", "args", "keywords"),
    singledispatchmethod: ("dispatcher",),
    np.vectorize: ("pyfunc",),
    MethodType: ("__func__", "__self__"),
}


class _Use(NamedTuple):
    operation: str
    name: str
    place: Place


@lru_cache(maxsize=1024)
def _uses(outermost: CodeType, file: str) -> list[_Use]:
    """The instructions that name something outside the function, and those that compare identities."""
    found = []
    for code in codes_within(outermost):
        follows_constant = False
        for each in dis.get_instructions(code):
            is_free = each.opcode in dis.hasfree and each.argval in outermost.co_freevars
            if each.opcode in dis.hasname or is_free or (each.opname == "IS_OP" and not follows_constant):
                line, _, column, _ = each.positions or (None,) * 4
                found.append(
                    _Use(each.opname, each.argval, Place(file, line or code.co_firstlineno, (column or 0) + 1))
                )
            is_builtin = each.opname == "LOAD_GLOBAL" and each.argval in (
                "int",
                "float",
                "str",
                "list",
                "tuple",
                "dict",
            )
            follows_constant = is_builtin or each.opname == "LOAD_CONST"
        words = [x for x in code.co_consts if type(x) is str and x.isidentifier()]  # for `getattr`
        found += [_Use("LOAD_CONST", word, Place(file, code.co_firstlineno, 1)) for word in words]
    return found


def uses(code: CodeType) -> list[_Use]:
    return _uses(code, code.co_filename)


def _operators(cls: type) -> Iterator[str]:
    for each in filter(is_users_class, cls.__mro__):
        for name, member in vars(each).items():
            if name.startswith("__") and name not in _NOT_OPERATORS and callable(member):
                yield name


def has_operators(cls: type) -> bool:
    """Whether Python or a library may look into its instances by itself."""
    return values.base_of(cls) is not object or hasattr(cls, "__dataclass_fields__") or any(_operators(cls))


class Unseen:
    def __init__(self, script: Script) -> None:
        self.script = script
        self.names: dict[str, Place] = {}
        """Each attribute or global that such code names, and where."""
        self.exposed: dict[Hashable, Any] = {}
        """The objects that it can reach, by `id`, and the variables of classes and modules, by `id` and name."""
        self.place: Place | None = None
        """Of the first such code."""
        self._owners: dict[int, Any] = {}
        self._library_classes: set[type] = set()
        """Of the libraries' objects that it can reach."""
        self._is_lenient = False

    @staticmethod
    def compares_identities(code: CodeType) -> bool:
        return any(use.operation == "IS_OP" or use[:2] == ("LOAD_GLOBAL", "id") for use in uses(code))

    @staticmethod
    def read_by_classes(code: CodeType) -> list[str]:
        return [
            name for each in codes_within(code) if not each.co_flags & inspect.CO_OPTIMIZED for name in each.co_names
        ]

    def read(self, code: CodeType) -> None:
        """Take in the names that some code uses."""
        self.place = self.place or Place(code.co_filename, code.co_firstlineno, 1)
        for _, name, place in uses(code):
            if type(name) is str and name not in self.names:
                self.names[name] = place
                for owner in list(self._owners.values()):
                    self._variable(owner, name)
                self._require_pure(self._library_classes, [name])

    def _require_pure(self, classes: Iterable[type], names: Iterable[str]) -> None:
        for cls, name in product(classes, names):
            if callable(method := getattr(cls, name, None)) and nature_of(method) is Nature.IMPURE:
                self._refuse(name, self.names[name])

    def expose_state(self, value: Any, state: bytes, path: Path) -> None:
        """A library's object, whose methods may deal with the world."""
        path.require("{1}({0}) == {2}", values.pickled, state)
        self._library_classes.add(type(value))
        self._require_pure([type(value)], self.names)

    def expose_registry(self, function: Any, path: Path) -> None:
        """The functions that `functools.singledispatch` chooses among."""
        if type(function) is FunctionType and hasattr(function, "registry"):
            self.expose(dict(function.registry), path.attribute("registry").given_to(dict))

    def watch(self, owner: Any, *, called: bool = False, constructed: bool = False, inspected: bool = False) -> None:
        """A class or a module that such code can ask for attributes."""
        names = [*self.names, *(_operators(owner) if isinstance(owner, type) else ())]
        if id(owner) not in self._owners:
            self._owners[id(owner)] = owner
            for cls in filter(is_users_class, owner.__mro__ if isinstance(owner, type) else ()):
                Path.root(self.script, vars(cls)).require("{0}.keys() <= {1}", {*vars(cls), *_CACHED_ON_CLASSES})
            for name in names:
                self._variable(owner, name)
        if called:
            self._variable(owner, "__call__")
        possible = list(_CONSTRUCTORS) if constructed else []
        if inspected:  # as by `vars` or `format`
            members = [x for cls in filter(is_users_class, owner.__mro__) for x in vars(cls).items()]
            possible += [name for name, x in members if not (name.startswith("_") or hasattr(type(x), "__get__"))]
        was_lenient, self._is_lenient = self._is_lenient, True  # merely naming a class is no reason to refuse it
        for name in possible:
            self._variable(owner, name)
        self._is_lenient = was_lenient

    def _variable(self, owner: Any, name: str) -> None:
        for each in filter(is_users_class, owner.__mro__) if isinstance(owner, type) else [owner]:
            variables = vars(each)
            if type(each) is ModuleType and is_library(each.__name__):
                if callable(value := variables.get(name)) or type(value) is ModuleType:
                    self.expose(value, Path.root(self.script, value), self.names.get(name))
            elif name in variables:
                self._global(each if isinstance(each, type) else variables, variables, name, self.names.get(name))

    def _global(self, owner: Any, variables: Any, name: str, place: Place | None) -> None:
        if (id(owner), name) not in self.exposed and name not in ("__dict__", "__weakref__", "__dataclass_fields__"):
            self.exposed[id(owner), name] = owner
            self.expose(variables[name], Path.root(self.script, variables).item(name), place)

    def _refuse(self, what: str, place: Place | None) -> None:
        if not self._is_lenient:
            raise refusal(f"irkit.jit cannot follow {what} in code that it cannot rewrite: {ADVICE}", place)

    def expose(self, value: Any, path: Path, place: Place | None = None) -> None:
        cls = type(value)
        if values.is_plain(value):
            return path.require_same(value)
        if id(value) in self.exposed:
            return path.require("{0} is {1}", value)
        self.exposed[id(value)] = value
        if cls in (np.ndarray, np.memmap):
            path.require_elements(value)
        elif cls in _WRAPPED and not is_generator(owner_of(value)):
            path.require_type(value)
            for name in _WRAPPED[cls]:
                self.expose(getattr(value, name), path.attribute(name), place)
        elif cls is MemberDescriptorType or is_jitted(value):  # which follows its function by itself
            path.require_same(value)
        elif is_users_function(value):
            self._function(value, path)
        elif cls is ModuleType or issubclass(cls, type | Enum) or (callable(value) and not values.base_of(cls)):
            self._named(value, path, place)
        elif values.base_of(cls):
            path.require_type(value)
            contents = values.contents_of(value)
            items, attributes = path.parts(value, contents)
            for part, at in zip([*contents.items, *contents.attributes], [*items, *attributes]):
                if at:
                    self.expose(part, at, place)
            if is_users_class(cls):
                self.watch(cls, called=True)
        elif (state := values.pickled(value)) is not None:
            self.expose_state(value, state, path)
        else:
            self._refuse(f"a {cls.__name__}", place)

    def _named(self, value: Any, path: Path, place: Place | None) -> None:
        """A module, a class or a library's function."""
        path.require("{0} == {1}", value)
        if type(value) is ModuleType:
            self.watch(value)
        elif is_users_class(cls := value if isinstance(value, type) else type(value)):
            self.watch(cls, constructed=True)
        elif not isinstance(value, type):
            if nature_of(value) not in (Nature.PURE, Nature.DRAW, Nature.QUERY):
                self._refuse(getattr(value, "__name__", "this call"), place)
            if (owner := owner_of(value)) is not None and is_generator(owner):
                return  # `staging` sees whether a global generator was used
            self.expose_registry(value, path)
            for name in ("__wrapped__", "__self__"):
                if hasattr(value, name) and type(getattr(value, name)) is not ModuleType:
                    self.expose(getattr(value, name), path.attribute(name), place)

    def _function(self, function: FunctionType, path: Path) -> None:
        path.require_code(function)
        variables, code = function.__globals__, function.__code__
        for operation, name, place in uses(code):
            if operation in ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_DEREF", "DELETE_DEREF", "IMPORT_NAME"):
                if operation != "IMPORT_NAME" or not is_library(name):
                    self._refuse(f"a change to {name!r}" if operation != "IMPORT_NAME" else "an import", place)
                else:
                    self.watch(__import__(name))
            elif operation in ("LOAD_GLOBAL", "LOAD_NAME") and name in variables:
                self._global(variables, variables, name, place)
            elif operation == "LOAD_GLOBAL":
                Path.root(self.script, variables).require("{1} not in {0}", name)
                if callable(builtin := vars(builtins).get(name)) and nature_of(builtin) is not Nature.PURE:
                    self._refuse(name, place)
        for n, cell in enumerate(function.__closure__ or ()):
            self.exposed[id(cell)] = cell
            at = path.to(f"{path.name}.__closure__[{n}]", n).given_to(values.slot, "cell_contents")
            self.expose(values.slot(cell, "cell_contents"), at)
        for name in ("__defaults__", "__kwdefaults__", "__dict__"):
            self.expose(getattr(function, name), path.attribute(name))
        self.read(code)
