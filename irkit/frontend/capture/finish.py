"""Ends a trace: decides what the program returns, and has the script call it, make changes and build results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from types import FunctionType, MethodType
from typing import Any, NamedTuple, NoReturn

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Region, SSAValue

from irkit.core.diagnostics import Place
from irkit.frontend.capture import values
from irkit.frontend.capture.outside import Known, Outside
from irkit.frontend.capture.paths import Path, Role
from irkit.frontend.tracing.array import Origin, Traced, array
from irkit.frontend.tracing.checks import NO_ERROR
from irkit.frontend.tracing.errors import error_at
from irkit.frontend.tracing.numbers import Number
from irkit.frontend.tracing.script import Call
from irkit.frontend.tracing.trace import Check, is_supported, location_of, refusal


class Staged(NamedTuple):
    module: ModuleOp
    bound: dict[int, np.ndarray]
    donated: list[int]
    """Like `bound`, by position among the module's arguments."""
    has_results: bool


Link = Callable[[Callable[..., Any] | None], Call]
"""From the compiled module to the script. A module with no results needs no compiling."""


def _require_separate(arrays: Sequence[np.ndarray], assigned: int, place: Place) -> None:
    """The trace took each array to have memory of its own. The first ones are assigned to."""
    owners = {
        id(owner) for x in arrays if type(owner := x if x.base is None else x.base) is np.ndarray and owner.base is None
    }
    if len(owners) == len(arrays):
        return
    if any(np.shares_memory(x, y) for n, x in enumerate(arrays[:assigned]) for y in arrays[n + 1 :]):
        raise error_at(place, "this assigns to an array that shares memory with another that is used: pass a copy")


def _written_back(results: Sequence[np.ndarray], *targets: np.ndarray) -> Sequence[np.ndarray]:
    """Leave in each array what the function assigned to it, which the program did not do in place."""
    misplaced = {id(target) for target, result in zip(targets, results) if result is not target}
    results = [result.copy() if id(result) in misplaced else result for result in results]
    for target, result in zip(targets, results):
        target[...] = result
    return results


def _fail(checks: Sequence[Check], word: int) -> NoReturn:
    raise error_at(*checks[word])


def _traced_within(value: Any, outside: Outside, seen: dict[int, Any]) -> Iterator[Traced]:
    """In the containers and objects that the function made."""
    if id(value) not in seen and id(value) not in outside.known:
        seen[id(value)] = value
        if type(value) is Traced:
            yield value
        elif values.base_of(type(value)):
            _, items, _, attributes = values.contents_of(value)
            for part in (*items, *attributes):
                yield from _traced_within(part, outside, seen)


class _Plan:
    """Expressions for the values that leave the function, in terms of the program's results."""

    def __init__(self, outside: Outside, assigned: Sequence[Known], returned: Any) -> None:
        self.outside, self.script = outside, outside.trace.script
        self.outputs: list[SSAValue] = [known.seen.value for known in assigned]
        self.statements: list[str] = []
        self.place: Place | None = None
        self._names: dict[int, tuple[Any, str]] = {id(known.seen): (known, known.path.name) for known in assigned}
        leaving = _traced_within([returned, [(x.args, x.kwargs) for x in outside.effects.values()]], outside, {})
        self._sharers = Counter(id(x.memory.storage.clock) for x in leaving)
        """For each allocation, how many of the arrays that leave lie in it."""

    def output(self, value: SSAValue) -> str:
        self.outputs.append(value)
        return f"results[{len(self.outputs) - 1}]"

    def expression(self, value: Any) -> str:
        """What leaves twice is one object."""
        if type(value) is Path or (type(value) is Number and value.value is None):
            return value.name
        if values.is_plain(value) and not (self.outside.trace.stands_alone and isinstance(value, np.generic)):
            return self.script.constant(value)
        if id(value) not in self._names:
            known = self.outside.known.get(id(value))
            if known and not self._is_copied(known):
                return known.path.name
            self._names[id(value)] = value, ""
            source, name = self._built(self.outside.opened(value)), f"r{len(self.statements)}"
            self.statements.append(f"{name} = {source}")
            self._names[id(value)] = value, name
        return self._names[id(value)][1] or self._refuse(value)

    def _is_copied(self, known: Known) -> bool:
        """A program that stands alone has no script to pass it on, and a donated array may be overwritten."""
        if not (self.outside.trace.stands_alone or known.path.role is Role.DONATED):
            return False
        is_tree = values.is_container(known.real) or hasattr(type(known.real), "__dataclass_fields__")
        is_whole = is_tree and known.path.role.is_argument and id(known.real) not in self.outside.stored
        return is_whole or isinstance(known.real, np.ndarray)

    def _built(self, value: Any) -> str:
        cls, script = type(value), self.script
        known = self.outside.known.get(id(value.base)) if cls is np.ndarray else None
        if known and known.real.flags.forc and not self._is_copied(known):  # the function saw a copy, laid out alike
            known.path.require("{0}.strides == {1}", known.real.strides)
            offset = value.ctypes.data - known.seen.ctypes.data
            shape, dtype, strides = map(script.constant, (value.shape, value.dtype, value.strides))
            return script.applied(np.ndarray, shape, dtype, known.path.name, str(offset), strides)
        if cls is np.ndarray and not is_supported(value.dtype):
            return f"{script.constant(value.copy())}.copy()"
        if cls is Traced and not self.outside.trace.stands_alone:
            self.outside.trace.layout_matters |= value.memory.storage.reshaped
            if value.origin and (self._sharers[id(value.memory.storage.clock)] > 1 or self._is_outside(value)):
                return self._view(value, value.origin)
        if cls in (Traced, Number) or issubclass(cls, np.ndarray | np.generic):
            name = self.output(array(value).value)
            return f"{name}[()]" if isinstance(value, np.generic) else name
        if issubclass(cls, type | Enum | Exception | np.ufunc):
            return script.constant(value)
        if cls in (FunctionType, MethodType) or not values.base_of(cls):
            self._refuse(value)
        contents = values.contents_of(value)
        keys, items, names, attributes = (
            [script.constant(x) if x is values.ABSENT else self.expression(x) for x in part] for part in contents
        )
        if cls is dict:
            return f"{{{', '.join(f'{key}: {item}' for key, item in zip(keys, items))}}}"
        lists = [f"[{', '.join(part)}]" for part in (keys, items, names, attributes)]
        if cls in (list, tuple):
            return lists[1] if cls is list else f"({''.join(f'{item}, ' for item in items)})"
        blank = script.applied(values.blank, script.constant(values.blank(value)), lists[0] if keys else lists[1])
        return script.applied(values.fill, blank, *lists)

    def _is_outside(self, view: Traced) -> bool:
        while view.origin:
            view = view.origin.parent
        return id(view) in self.outside.known

    def _view(self, view: Traced, origin: Origin) -> str:
        """It must go on sharing memory, so NumPy makes it."""
        view.memory.read()  # which refuses it if NumPy's layout would decide its values
        keywords = [f"**{self.expression(origin.kwargs)}"] if origin.kwargs else []
        call = self.script.applied(origin.function, *map(self.expression, origin.args), *keywords)
        return call if origin.position is None else f"{call}[{origin.position}]"

    def _refuse(self, value: Any) -> NoReturn:
        message = (
            f"this {value.__class__.__name__} cannot leave a jitted function: use arrays, in containers or objects"
        )
        raise refusal(message, self.place)


def _require_distinct(objects: Sequence[Known], outside: Outside) -> None:
    """What was several objects in the trace must still be."""
    groups: dict[type, list[str]] = {}
    for known in objects:
        groups.setdefault(type(known.real), []).append(known.path.name)
    for names in groups.values():
        if len(names) == 2:
            outside.trace.script.require(" is not ".join(names))
        elif len(names) > 2:
            outside.trace.script.require(f"len({{{', '.join(f'id({name})' for name in names)}}}) == {len(names)}")


def _guard_aliasing(outside: Outside, arrays: Sequence[Known], assigned: Sequence[Known]) -> None:
    trace, script, exposed = outside.trace, outside.trace.script, outside.unseen.exposed
    changed = outside.stored | {id(known.real): known.seen.memory.storage.clock.written_at for known in assigned}
    for key in changed.keys() & exposed.keys():
        if not isinstance(exposed[key], type):
            raise refusal(
                "this changes something that is also read by code that irkit.jit cannot rewrite", changed[key]
            )
    kinds = {type(outside.known[key].real) for key in changed if key in outside.known}
    objects = [
        x
        for key, x in outside.known.items()
        if key == id(x.real) and (x in arrays or x.seen is values.ABSENT or x.contents)
    ]
    _require_distinct([x for x in objects if outside.compares_identities or type(x.real) in kinds], outside)
    _require_distinct(list(outside.atoms.values()) if outside.compares_identities else [], outside)
    for known in arrays if trace.layout_matters else ():
        known.path.require("{0}.strides == {1}", known.real.strides)
    for known in assigned:
        known.path.require("{0}.flags.writeable")
    others = [known.path.name for known in arrays if known not in assigned]
    others += [script.constant(x) for x in exposed.values() if type(x) is np.ndarray]
    if assigned and len(assigned) + len(others) > 1:
        names = [known.path.name for known in assigned] + others
        place = script.constant(changed[id(assigned[0].real)])
        is_view = " or ".join(f"{name}.base is not None" for name in names)
        call = script.applied(_require_separate, f"({', '.join(names)})", str(len(assigned)), place)
        script.run(call if exposed else f"if {is_view}: {call}")  # no guard tells exposed arrays from arguments


def assigned_arrays(outside: Outside) -> list[Known]:
    return [x for x in _arrays(outside) if type(x.seen) is Traced and x.seen.memory.storage.clock.writes]


def _arrays(outside: Outside) -> list[Known]:
    return [x for key, x in outside.known.items() if key == id(x.seen) and type(x.real) in (np.ndarray, np.memmap)]


def finish(outside: Outside, returned: Any, place: Place) -> tuple[Staged, Link]:
    trace, script = outside.trace, outside.trace.script
    outside.settle()
    arrays, assigned = _arrays(outside), assigned_arrays(outside)
    plan, passed = _Plan(outside, assigned, returned), 0
    failure = script.applied(_fail, script.constant(trace.checks), "word")
    for effect in () if trace.stands_alone else outside.effects.values():
        if effect.checks > passed:
            plan.statements.append(f"if word < {(passed := effect.checks)}: {failure}")
        plan.place = effect.place
        operands = [
            *map(plan.expression, effect.args),
            *([f"**{plan.expression(effect.kwargs)}"] if effect.kwargs else []),
        ]
        plan.statements.append(script.applied(effect.function, *operands))
    if trace.error:
        plan.statements.append(f"if word != {NO_ERROR}: {failure}")
    plan.place = place
    plan.statements.append(f"return {plan.expression(returned)}")
    _guard_aliasing(outside, arrays, assigned)
    if trace.error:
        plan.statements.insert(0, f"word = {plan.output(trace.error)}.item()")

    overwritten = [x for x in arrays if x in assigned or x.path.role is Role.DONATED]
    donated = {trace.inputs.get(known.path.name) for known in overwritten}
    bound = {trace.entry.args[n]: known for n, known in trace.bound.items()}
    trace.builder.create(func.ReturnOp, plan.outputs)
    for argument in reversed(trace.entry.args):
        if not (argument.uses or argument in donated or trace.stands_alone):
            trace.entry.erase_arg(argument)
    arguments, names = trace.entry.args, {value: name for name, value in trace.inputs.items()}
    types = trace.entry.arg_types, [value.type for value in plan.outputs]

    def link(program: Callable[..., Any] | None) -> Call:
        if program:
            call = script.applied(program, *(names[x] for x in arguments if x in names))
            script.run(f"results = {call}," if len(plan.outputs) == 1 else f"results = {call}")
        if assigned:
            targets = [known.path.name for known in assigned]
            is_elsewhere = " or ".join(f"results[{n}] is not {name}" for n, name in enumerate(targets))
            script.run(f"if {is_elsewhere}: results = {script.applied(_written_back, 'results', *targets)}")
        for statement in plan.statements:
            script.run(statement)
        return script.function()

    main = func.FuncOp("main", types, Region(trace.entry))
    main.location = location_of(place)
    return Staged(
        ModuleOp([main]),
        {n: bound[x] for n, x in enumerate(arguments) if x in bound},
        [n for n, x in enumerate(arguments) if x in donated],
        bool(plan.outputs),
    ), link
