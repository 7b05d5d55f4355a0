"""Lets values in from outside the function, and records what the function does to them.

| What is there | What the function sees | The guard |
|---|---|---|
| An array | A traced input; a read-only copy, if its values are needed | Shape and dtype; the elements |
| Plain data | Itself; a `Number`, if it is an argument or has changed | The exact value; the type |
| A user's function | A rewritten copy, with mirrors for globals and cells | Its code |
| A container, a user's object | Itself while closed (see `access`); a mirror once opened | The parts that are read |
| Anything else | See `standins` | |

A mirror is an object of the same class that holds what the function sees of each part. Python works on it as on any
other, and `settle` finds what has changed.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from irkit.core.diagnostics import Place
from irkit.frontend.capture import values
from irkit.frontend.capture.libraries import is_users_class, is_users_function, owner_of
from irkit.frontend.capture.paths import Path, Role
from irkit.frontend.capture.rewrite import rewritten
from irkit.frontend.capture.unseen import Unseen, has_operators
from irkit.frontend.capture.values import ABSENT, Contents, contents_of, exact, is_plain
from irkit.frontend.tracing.array import Traced, fresh, require_plain
from irkit.frontend.tracing.numbers import NeedsValue, Number, is_number
from irkit.frontend.tracing.trace import Trace, is_supported, refusal, user_place

EAGER = "eager"
"""Among the pins: open everything at once, since some code will use it without hooks."""
IDENTITIES = "identities"
"""Likewise: some code uses `is` or `id`, so even plain data must have one stand-in for each object."""
KEEPS_CHANGING = 4
"""How many values a number must have had before a slower program for all of them is better than one for each."""

History = dict[Hashable, set[Hashable]]
"""The values that each path's number has had in the traces so far."""


@dataclass(eq=False)
class Known:
    """An object from outside."""

    real: Any
    path: Path
    seen: Any = ABSENT
    """What the function sees, once that is not the object itself."""
    contents: Contents | None = None
    """Of the mirror, when it was last settled."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """What was assigned while it was closed. Likewise `items` and `appended`."""
    items: dict[Any, Any] = field(default_factory=dict)
    appended: list[Any] = field(default_factory=list)


class Effect(NamedTuple):
    """A call that the script makes after the program."""

    function: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    checks: int
    """How many come before it."""
    place: Place


class Globals(dict[str, Any]):
    """The mirror of a module's variables, which lets each in when it is first read."""

    def __init__(self, outside: Outside, real: dict[str, Any]) -> None:
        super().__init__({name: real[name] for name in ("__name__", "__package__", "__spec__") if name in real})
        self.update(outside.provided)
        self.outside, self.real, self.settled = outside, real, dict(self)
        self.path = Path.root(outside.trace.script, real)

    def __missing__(self, name: str) -> Any:
        if name not in self.real or name in self.settled:
            if name not in self.real:
                self.path.require("{1} not in {0}", name)
            raise KeyError(name)
        value = self[name] = self.settled[name] = self.outside.admit(self.real[name], self.path.item(name))
        return value

    def settle(self) -> None:
        for name in {**self.settled, **self}:
            value = self.get(name, ABSENT)
            if value is not self.settled.get(name, ABSENT) and not name.startswith("__"):
                self.settled[name] = value
                if value is ABSENT:
                    self.outside.store(self.real, name, dict.pop, self.path, name)
                else:
                    self.outside.store(self.real, name, dict.__setitem__, self.path, name, value)


class Outside:
    def __init__(self, trace: Trace, pins: Collection[Hashable], history: History) -> None:
        self.trace, self.pins, self.history = trace, pins, history
        """`pins` are the keys of the paths whose values an earlier attempt turned out to need."""
        self.is_eager = EAGER in pins
        self.known: dict[int, Known] = {}
        """By the `id` of the object, and by that of what stands for it."""
        self.unseen = Unseen(trace.script)
        self.effects: dict[Hashable, Effect] = {}
        self.stored: dict[Hashable, Place] = {}
        """The objects, and the variables of classes and modules, that the function changes."""
        self.provided: dict[str, Any] = {}
        """The globals that every followed function has."""
        self.stand_in: Callable[[Any, Path], Any] = lambda value, path: value
        self.compares_identities = IDENTITIES in pins
        self.atoms: dict[int, Known] = {}
        """The plain data, by `id`."""
        self.numbers: set[Hashable] = set()
        """The keys of those that are traced."""
        self.mirrors: list[Known] = []
        self._globals: dict[int, Globals] = {}
        trace.settle = self.settle

    def admit(self, value: Any, path: Path) -> Any:
        """What the function sees of a value."""
        cls = type(value)
        if is_plain(value) and not (path.role.is_argument and cls is tuple):
            return self._atom(value, path)
        if cls in (MethodType, BuiltinMethodType) and owner_of(value) is not None:
            return self._method(value, path)
        if (known := self.known.get(id(value))) and self.trace.stands_alone and isinstance(value, np.ndarray):
            known = None
        if known:
            if known.path.name != path.name:
                path.require(f"{{0}} is {known.path.name}")
        else:
            known = self.known[id(value)] = Known(value, path)
            self._first_sight(known)
        if known.seen is ABSENT and (self.is_eager or issubclass(cls, tuple | frozenset)):
            self._open(known)
        return value if known.seen is ABSENT else known.seen

    def _atom(self, value: Any, path: Path) -> Any:
        if self.compares_identities and not self.trace.stands_alone and (known := self.atoms.get(id(value))):
            path.require(f"{{0}} is {known.path.name}")
            if path.key in self.pins or path.role is Role.STATIC:
                return known.seen.need_value() if type(known.seen) is Number else known.seen
            return known.seen
        if path.role.is_argument and issubclass(type(value), np.generic):
            seen = self._array(value, path)
        elif not is_number(value) or (seen := self._number(value, path)) is None:
            path.require_same(seen := value)
        if value is not None and type(value) is not bool:
            self.atoms[id(value)] = Known(value, path, seen)
        return seen

    def admit_constant(self, value: Any) -> Any:
        return self.admit(value, Path.root(self.trace.script, value, Role.STATIC))

    def closed(self, value: Any) -> Known | None:
        known = self.known.get(id(value))
        return known if known and known.seen is ABSENT else None

    def opened(self, value: Any, *, always: bool = False) -> Any:
        """A user's object that has only ordinary methods can stay closed: nothing can look into it without hooks."""
        known = self.known.get(id(value))
        if known is None:
            return value
        if known.seen is ABSENT:
            if not has_operators(type(value)):
                if not always:
                    return value
                self.become_eager()  # mirrors that hold the object itself would not take its mirror for it
            self._open(known)
        return known.seen

    def become_eager(self) -> None:
        if not self.is_eager:
            if any(known.seen is ABSENT for known in self.known.values()) or len(self.known) > 1:
                self.trace.needed.add(EAGER)
                raise NeedsValue
            self.is_eager = True

    def globals_of(self, real: dict[str, Any]) -> Globals:
        if id(real) not in self._globals:
            self._globals[id(real)] = Globals(self, real)
        return self._globals[id(real)]

    def class_of(self, cls: type) -> Known:
        """Every class of the user's is outside, wherever it was found."""
        return self.known.setdefault(id(cls), Known(cls, Path.root(self.trace.script, cls), cls))

    def effect(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], key: Hashable = None) -> None:
        """One takes the place of an earlier one with the same key, unless an error may come between them."""
        if len(self.trace.open_blocks) > 1:
            raise refusal("a loop body or a branch cannot print or change what is outside it: return the value instead")
        checks = len(self.trace.checks)
        self.effects[key or len(self.effects), checks] = Effect(function, args, kwargs, checks, user_place())

    def store(self, owner: Any, part: Hashable, function: Any, *args: Any) -> None:
        self.stored[id(owner)] = self.stored[id(owner), part] = user_place()
        self.effect(function, args, {}, None if part is ABSENT else (id(owner), part, function))

    def settle(self) -> None:
        for variables in self._globals.values():
            variables.settle()
        for known in self.mirrors:
            if not (now := contents_of(known.seen)).is_same(known.contents or now):
                known.contents = now
                self.store(known.real, None, values.fill, known.path, *now)

    def show(self, known: Known, seen: Any) -> Any:
        known.seen, self.known[id(seen)] = seen, known
        return seen

    def _first_sight(self, known: Known) -> None:
        value, path, cls = known.real, known.path, type(known.real)
        if cls in (np.ndarray, np.memmap):
            self.show(known, self._array(value, path))
        elif is_users_function(value):
            self._follow(known)
        elif cls is functools.partial:
            path.require_type(value)
            function, args, kwargs = (self._part(value, path.captured(), x) for x in ("func", "args", "keywords"))
            self.show(known, cls(self.provided["__irkit__"].callee(function), *args, **kwargs))
        elif issubclass(cls, Enum) or (issubclass(cls, type) and is_users_class(value)):
            path.require_same(value)
            self.show(known, value)
            if self.is_eager:
                self.unseen.watch(cls if issubclass(cls, Enum) else value, constructed=True)
        elif values.base_of(cls):
            path.require_type(value)
        else:
            if path.role.is_argument:
                require_plain(value)
            self.show(known, self.stand_in(value, path))

    def _part(self, value: Any, path: Path, name: str) -> Any:
        return self.opened(self.admit(getattr(value, name), path.attribute(name)))

    def _number(self, value: Any, path: Path) -> Number | None:
        if path.role is Role.STATIC:
            return None
        had = self.history.setdefault(path.key, set())
        if len(had) < KEEPS_CHANGING:
            had.add(exact(value))
        if path.key in self.pins or not (path.role.is_argument or len(had) > 1):
            return None
        path.require_type(value)
        self.numbers.add(path.key)
        number = Number(path.name, value, frozenset([path.key]), changes=len(had) == KEEPS_CHANGING)
        if self.trace.stands_alone:
            number.value = self.trace.input(path.name, np.dtype(type(value)), (), number.sources)
        return number

    def _array(self, array: Any, path: Path) -> Any:
        trace, is_argument = self.trace, path.role.is_argument
        if not is_argument and (path.key in self.pins or path.role is Role.STATIC or not is_supported(array.dtype)):
            path.require_elements(array)
            copy = np.array(array)
            copy.flags.writeable = False
            return copy
        path.require_form(array)
        is_scalar = isinstance(array, np.generic)
        with trace.builder.inside(trace.entry):
            if trace.stands_alone and not is_argument:
                value = trace.constant(np.asarray(array))
                trace.sources[value] = frozenset([path.key])
            else:
                name = path.given_to(np.asarray).name if is_scalar else path.name
                value = trace.input(name, array.dtype, array.shape, frozenset([] if is_argument else [path.key]))
            made = fresh(value, row_major=array.flags.c_contiguous)
        made.is_scalar, made.memory.storage.is_outside = is_scalar, True
        if not (
            array.flags.c_contiguous or trace.stands_alone or any(stride % array.itemsize for stride in array.strides)
        ):
            made.layout = tuple(stride // array.itemsize for stride in array.strides)
        if not array.flags.writeable and not trace.stands_alone:
            made.memory.storage.read_only = "the destination is read-only"
        return made

    def _method(self, method: Any, path: Path) -> Any:
        path = path.captured()
        owner = self.admit(method.__self__, path.attribute("__self__"))
        if (
            type(method) is MethodType
            and not hasattr(type(owner), "stands_in")
            and not isinstance(owner, type | Traced)
        ):
            function = self.admit(method.__func__, path.attribute("__func__"))
            return MethodType(
                function, owner if is_users_function(method.__func__) else self.opened(owner, always=True)
            )
        if is_users_function(getattr(method, "__func__", None)):
            return MethodType(self.admit(method.__func__, path.attribute("__func__")), owner)
        path.attribute("__name__").require_same(method.__name__)
        return getattr(self.opened(owner, always=True), method.__name__)

    def _follow(self, known: Known) -> None:
        real, path, code = known.real, known.path.captured(), rewritten(known.real.__code__)
        path.require_code(real)
        if code is None:
            self.become_eager()
            self.unseen.read(real.__code__)
        if not self.compares_identities and self.unseen.compares_identities(real.__code__):
            if self.atoms:
                self.trace.needed.add(IDENTITIES)
                raise NeedsValue
            self.compares_identities = True
        variables, cells, new = self.globals_of(real.__globals__), {}, []
        for n, (name, cell) in enumerate(zip(real.__code__.co_freevars, real.__closure__ or ())):
            at = path.to(f"{path.name}.__closure__[{n}]", name)
            if shared := self.known.get(id(cell)):
                at.require(f"{{0}} is {shared.path.name}")
            else:
                new.append(shared := self.known.setdefault(id(cell), Known(cell, at)))
                self.show(shared, CellType())
            cells[name] = shared.seen
        code = code or real.__code__
        copy = FunctionType(code, variables, real.__name__, None, tuple(cells[name] for name in code.co_freevars))
        self.show(known, copy)
        for each in (*new, known):
            self._fill(each, lazily=each is not known)
        copy.__defaults__, copy.__kwdefaults__ = (self._part(real, path, x) for x in ("__defaults__", "__kwdefaults__"))
        for name in self.unseen.read_by_classes(code):  # their bodies look into the dict itself
            if name in real.__globals__:
                variables[name]

    def _open(self, known: Known) -> None:
        real, cls = known.real, type(known.real)
        if is_users_class(cls):
            self.unseen.watch(cls, called=self.is_eager)
        if issubclass(cls, tuple | frozenset):
            known.seen = real
            keys, items, *attributes = self._contents(known, lazily=False)
            self.show(known, values.fill(values.blank(real, keys or items), (), (), *attributes))
            return
        mirror = self.show(known, values.blank(real))
        if values.base_of(cls).__name__ == "defaultdict":
            mirror.default_factory = self._part(real, known.path.captured(), "default_factory")
        self._fill(known, lazily=False)

    def _contents(self, known: Known, *, lazily: bool) -> Contents:
        def seen(value: Any, path: Path | None) -> Any:
            admitted = self.admit(value, path) if path else value
            return admitted if lazily else self.opened(admitted)

        real = contents_of(known.real)
        item_paths, attribute_paths = known.path.parts(known.real, real)
        keys = [key if is_plain(key) else self.opened(self.admit_constant(key)) for key in real.keys]
        items = list(map(seen, real.items, item_paths))
        return Contents(keys, items, real.names, list(map(seen, real.attributes, attribute_paths)))

    def _fill(self, known: Known, *, lazily: bool) -> None:
        keys, items, names, attributes = self._contents(known, lazily=lazily)
        if known.items:
            merged = dict(zip(keys, items)) | known.items
            keys, items = list(merged), list(merged.values())
        named = dict(zip(names, attributes)) | known.attributes
        values.fill(known.seen, keys, [*items, *known.appended], list(named), list(named.values()))
        known.contents = contents_of(known.seen)
        self.mirrors.append(known)
