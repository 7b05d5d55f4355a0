"""`irkit.jit`: traces a NumPy function once for each kind of arguments, compiles it, and calls the right program."""

from __future__ import annotations

import functools
import inspect
import math
import types
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, overload

import numpy as np

from irkit.core.text import print_ir
from irkit.frontend.binding import snapshot
from irkit.frontend.compile import compile
from irkit.frontend.tracing.array import array
from irkit.frontend.tracing.numbers import is_traceable
from irkit.frontend.tracing.staging import Output, Role, Specialize, Staged, stage
from irkit.frontend.tracing.trace import ACTIVE, LARGEST_INLINE, Trace, refusal
from irkit.frontend.tracing.trees import Structure, flatten, map_leaves, unflatten

Function = Callable[..., Any]

_ARRAYS = (np.ndarray, np.generic)
_UNCHANGING = (bool, int, float, str, bytes, range, np.dtype, type, Enum, types.EllipsisType)
_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, np.ufunc, type(np.sum))


class Specialization:
    """A program, with what turns the leaves of a call into its inputs and its results into the function's."""

    def __init__(self, staged: Staged, target: str, options: Mapping[str, Any]) -> None:
        self.inputs, self.assigned, self.layout_matters = staged.inputs, staged.assigned, staged.layout_matters
        self.structure, self.results = staged.structure, staged.results
        self.program: Function = lambda *inputs: ()
        if staged.assigned or any(type(leaf) is Output for leaf in staged.results):
            self.program = compile(staged.module, target, constants=staged.bound, donate=staged.donated, **options)

    def __call__(self, *leaves: Any) -> Any:
        if self.assigned:
            _require_separate(leaves, self.assigned)
        values = self.program(*[leaves[n] for n in self.inputs])
        values = list(values) if type(values) is tuple else [values]
        if self.assigned:
            _write_back([leaves[n] for n in self.assigned], values)
        return unflatten(self.structure, [_finished(leaf, values) for leaf in self.results])

    def shortest_call(self) -> Function:
        """For arguments that are all arrays: the program itself, if its results need no rebuilding."""
        count = len(self.results)
        plain = not self.assigned and all(type(leaf) is Output for leaf in self.results)
        in_order = plain and self.results == [Output(n, None) for n in range(count)]
        return self.program if in_order and self.structure == flatten((0,) * count if count != 1 else 0)[0] else self


def _finished(leaf: Any, values: Sequence[np.ndarray]) -> Any:
    if type(leaf) is not Output:
        return leaf
    return leaf.finish(values[leaf.position]) if leaf.finish else values[leaf.position]


def _require_separate(leaves: Sequence[Any], assigned: Sequence[int]) -> None:
    """The trace took each argument to have memory of its own."""
    if not all(leaves[n].flags.writeable for n in assigned):
        raise refusal("the function assigns to a donated array that is read-only")
    arrays = {n: leaf for n, leaf in enumerate(leaves) if isinstance(leaf, np.ndarray)}
    if len({id(x) for x in arrays.values() if x.flags.owndata}) == len(arrays):
        return
    if any(m != n and np.shares_memory(leaves[n], other) for n in assigned for m, other in arrays.items()):
        raise refusal("the function assigns to a donated array that shares memory with another argument: pass a copy")


def _write_back(targets: Sequence[np.ndarray], values: list[np.ndarray]) -> None:
    """Leave in each donated array what the function assigned to it, if the program did not do so in place."""
    misplaced = {id(target) for target, value in zip(targets, values) if value is not target}
    if misplaced:
        values[:] = [value.copy() if id(value) in misplaced else value for value in values]
        for n, target in enumerate(targets):
            target[...], values[n] = values[n], target


@dataclass
class Family:
    """The programs for one structure of shapes and dtypes."""

    by_value: list[int] = field(default_factory=list)
    """The Python numbers among the leaves whose values the function needs."""
    programs: dict[Hashable, Specialization] = field(default_factory=dict)


class Call(NamedTuple):
    """The arguments of one call, taken apart."""

    structure: Structure
    leaves: list[Any]
    roles: list[Role]

    @property
    def kinds(self) -> Hashable:
        return self.structure, *map(_kind, self.leaves, self.roles)


def _kind(leaf: Any, role: Role) -> Any:
    if role is Role.STATIC:
        return type(leaf), _exactly(leaf)
    return (type(leaf), leaf.shape, leaf.dtype) if isinstance(leaf, _ARRAYS) else type(leaf)


def _exactly(value: Any) -> Hashable:
    """`==` would confuse 0.0 with -0.0, and never match NaN."""
    return float(value).hex() if isinstance(value, float | np.floating) else value


def _role(leaf: Any, declared: Role) -> Role:
    if declared is Role.STATIC:
        if not isinstance(leaf, Hashable):
            raise refusal(f"a static argument cannot hold a {type(leaf).__name__}, which is not hashable")
        return declared
    if isinstance(leaf, _ARRAYS):
        return Role.PASSED if declared is Role.DONATED and isinstance(leaf, np.generic) else declared
    if is_traceable(leaf) and declared is not Role.BOUND:
        return Role.PASSED
    if isinstance(leaf, (*_UNCHANGING, *_FUNCTIONS, Jitted)):
        return Role.STATIC
    raise refusal(
        f"cannot trace an argument of type {type(leaf).__name__}: "
        "make it an array with np.asarray, or name it in irkit.jit's static= if it never changes"
    )


def _declared_roles(function: Function, marked: Mapping[Role, Iterable[int | str]]) -> dict[int | str, Role]:
    """By the position and by the name of each parameter, since a call may use either."""
    roles: dict[int | str, Role] = {}
    for role, keys in marked.items():
        for key in [keys] if isinstance(keys, int | str) else keys:
            parameters = inspect.signature(function).parameters
            names = [name for name, x in parameters.items() if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
            kinds = {x.kind for x in parameters.values()}
            aliases: list[int | str]
            if isinstance(key, str):
                exists = key in parameters or inspect.Parameter.VAR_KEYWORD in kinds
                aliases = [key, names.index(key)] if key in names else [key]
            else:
                exists = key >= 0 and (key < len(names) or inspect.Parameter.VAR_POSITIONAL in kinds)
                aliases = [key, *names[key : key + 1]]
            if not exists:
                raise refusal(f"the function has no parameter {key!r}")
            if roles.get(key, role) is not role:
                raise refusal(f"the parameter {key!r} may be in only one of static=, constants= and donate=")
            roles |= dict.fromkeys(aliases, role)
    return roles


class Jitted:
    """What `irkit.jit` returns."""

    def __init__(
        self,
        function: Function,
        target: str,
        constants: Mapping[int, Any],
        roles: Mapping[int | str, Role],
        options: Mapping[str, Any],
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._target, self._roles, self._options = function, target, roles, options
        self._constants = map_leaves(
            lambda x: snapshot(x) if isinstance(x, np.ndarray) else x, dict(sorted(constants.items()))
        )
        self._families: dict[Hashable, Family] = {}
        self._shortcuts: dict[tuple[Any, ...], Function] = {}
        """For calls whose arguments are all arrays, and given by position."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            shortcut = self._shortcuts[tuple([(type(x), x.shape, x.dtype) for x in args])]
        except (KeyError, AttributeError, TypeError):
            shortcut = None
        return shortcut(*args) if shortcut and not kwargs else self._dispatch(args, kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def lower(self, /, *args: Any, **kwargs: Any) -> str:
        """The function as `tn` text, with Python lines as locations. Captured arrays of any size are in the text."""
        staged = self._stage(self._taken_apart(args, kwargs), Family(), lambda: Trace(largest_inline=math.inf))
        return print_ir(staged.module, locations=True)

    def _dispatch(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if trace := ACTIVE.get():  # called by another function that is being traced, of which it becomes a part
            constants = map_leaves(
                lambda x: trace.call("jit", array, x) if isinstance(x, _ARRAYS) else x, self._constants
            )
            return self._apply((list(args), kwargs, constants))
        call = self._taken_apart(args, kwargs)
        compiled = self._compiled(call, row_major=True)
        if compiled.layout_matters:
            if not all(leaf.flags.c_contiguous for leaf in call.leaves if isinstance(leaf, np.ndarray)):
                compiled = self._compiled(call, row_major=False)
        elif not kwargs and Role.STATIC not in call.roles and all(isinstance(x, _ARRAYS) for x in args):
            self._shortcuts[tuple(map(_kind, args, call.roles))] = compiled.shortest_call()
        return compiled(*call.leaves)

    def _apply(self, arguments: tuple[list[Any], dict[str, Any], Mapping[int, Any]]) -> Any:
        args, kwargs, constants = arguments
        args = list(args)
        for position, constant in constants.items():
            if position > len(args):
                raise refusal(f"the arguments before the constant at position {position} must be given by position")
            args.insert(position, constant)
        return self._function(*args, **kwargs)

    def _taken_apart(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Call:
        structure, leaves = flatten((list(args), kwargs))
        if not self._roles:
            return Call(structure, leaves, [_role(leaf, Role.PASSED) for leaf in leaves])
        keys: list[Any] = [n for n in range(len(args) + len(self._constants)) if n not in self._constants]
        roles = [
            _role(leaf, self._roles.get(key, Role.PASSED))
            for key, arg in zip([*keys, *kwargs], [*args, *kwargs.values()])
            for leaf in flatten(arg)[1]
        ]
        return Call(structure, leaves, roles)

    def _compiled(self, call: Call, *, row_major: bool) -> Specialization:
        kinds = call.kinds, row_major
        family = self._families.get(kinds) or self._families.setdefault(kinds, Family())

        def values() -> Hashable:
            return tuple([(n, _exactly(call.leaves[n])) for n in family.by_value])

        compiled = family.programs.get(values())
        if compiled is None:
            staged = self._stage(call, family, lambda: Trace(LARGEST_INLINE, arguments_row_major=row_major))
            compiled = family.programs[values()] = Specialization(staged, self._target, self._options)
        return compiled

    def _stage(self, call: Call, family: Family, new_trace: Callable[[], Trace]) -> Staged:
        """Trace the function, again each time that it turns out to need the value of another Python number."""
        args, kwargs = unflatten(call.structure, call.leaves)
        structure, leaves = flatten((args, kwargs, self._constants))
        roles = call.roles + [_role(leaf, Role.BOUND) for leaf in leaves[len(call.leaves) :]]
        while True:
            for n in family.by_value:
                roles[n] = Role.STATIC
            try:
                return stage(new_trace(), self._apply, structure, leaves, roles)
            except Specialize as needed:
                family.by_value = sorted({*family.by_value, *needed.leaves})


@overload
def jit(function: Function, target: str = ..., **options: Any) -> Jitted: ...
@overload
def jit(*, target: str = ..., **options: Any) -> Callable[[Function], Jitted]: ...
def jit(
    function: Function | None = None,
    target: str = "llvm",
    *,
    static: Iterable[int | str] = (),
    constants: Mapping[int, Any] | None = None,
    donate: Iterable[int | str] = (),
    **options: Any,
) -> Any:
    """Compile a NumPy function, once for each set of shapes and dtypes that it is called with. Also a decorator.

    `static` names the parameters that the function sees as they are; each new value compiles it again. `constants`
    binds parameters by position, and calls leave them out. `donate` names the parameters whose arrays may be written.
    Other options go to `irkit.compile`.
    """
    if function is None:
        return functools.partial(jit, target=target, static=static, constants=constants, donate=donate, **options)
    if not callable(function):
        raise refusal(f"irkit.jit takes a function, not a {type(function).__name__}; give the target as target=...")
    constants = {} if constants is None else constants
    if not isinstance(constants, Mapping) or not all(type(key) is int for key in constants):
        raise refusal("constants= must map the positions of parameters to their values, as in {0: weights}")
    roles = _declared_roles(function, {Role.STATIC: static, Role.BOUND: constants, Role.DONATED: donate})
    return Jitted(function, target, constants, roles, options)
