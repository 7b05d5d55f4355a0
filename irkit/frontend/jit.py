"""`irkit.jit`: traces a NumPy function once for each kind of arguments, compiles it, and calls the right program."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np

from irkit.core.text import print_ir
from irkit.frontend.binding import snapshot
from irkit.frontend.capture.finish import Staged
from irkit.frontend.capture.outside import History
from irkit.frontend.capture.paths import Role
from irkit.frontend.capture.staging import Subject, apply, stage
from irkit.frontend.capture.unseen import ADVICE
from irkit.frontend.compile import compile
from irkit.frontend.options import DEFAULT_TARGET
from irkit.frontend.tracing.script import MISS, Call
from irkit.frontend.tracing.trace import ACTIVE, refusal
from irkit.frontend.tracing.trees import map_leaves

Function = Callable[..., Any]

MOST_SCRIPTS = 256
"""For one set of shapes. Trying them all still takes less time than a trace."""
MOST_RACES = 4
"""How often another thread may change what a function reads, between its trace and its first call."""


@dataclass
class Family:
    """What has been traced for one set of shapes and dtypes."""

    scripts: list[Call] = field(default_factory=list)
    """The last used comes first."""
    latest: tuple[Staged, Function] | None = None
    """A change outside often leaves the program as it was, and needs only another script."""


def _is_same_program(one: Staged, other: Staged) -> bool:
    def is_same_array(x: np.ndarray, y: np.ndarray) -> bool:
        return x is y or x.tobytes() == y.tobytes()

    return (
        (one.donated, one.bound.keys()) == (other.donated, other.bound.keys())
        and one.module.is_structurally_equivalent(other.module)
        and all(map(is_same_array, one.bound.values(), other.bound.values()))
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

    def __init__(self, subject: Subject, target: str, options: Mapping[str, Any]) -> None:
        functools.update_wrapper(self, subject.function, updated=())
        constants = map_leaves(lambda x: snapshot(x) if isinstance(x, np.ndarray) else x, subject.constants)
        self._subject, self._target, self._options = subject._replace(constants=constants), target, options
        self._families: dict[tuple[Any, ...], Family] = {}
        self._history: History = {}
        self._last: Call = lambda args, kwargs: MISS

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if ACTIVE.get():
            return apply(self._subject, args, kwargs)
        result = self._last(args, kwargs)
        return self._dispatch(args, kwargs) if result is MISS else result

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        """By name if it has taken the name of its function, which could not be found then. Programs stay behind."""
        name, found = getattr(self, "__qualname__", ""), sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (Jitted, (self._subject, self._target, self._options))

    def lower(self, /, *args: Any, **kwargs: Any) -> str:
        """The function as `tn` text, with Python lines as locations. Captured arrays of any size are in the text."""
        return print_ir(stage(self._subject, args, kwargs, {}, stands_alone=True).staged.module, locations=True)

    def _dispatch(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        key = tuple([(x.shape, x.dtype) if type(x) is np.ndarray else type(x) for x in (*args, *kwargs.values())])
        family = self._families.get(key) or self._families.setdefault(key, Family())
        for script in (scripts := family.scripts):
            if (result := script(args, kwargs)) is not MISS:
                self._last = script
                if script is not scripts[0]:
                    family.scripts = [script, *(each for each in scripts if each is not script)]
                return result
        for _ in range(MOST_RACES):
            staged, link, error, unseen = stage(self._subject, args, kwargs, self._history)
            script = link(self._program(staged, family))
            if not error:
                self._last, family.scripts = script, [script, *family.scripts[: MOST_SCRIPTS - 1]]
            if (result := script(args, kwargs)) is not MISS:
                if error:
                    raise error
                return result
            if unseen:
                raise refusal(
                    f"this code, which irkit.jit cannot rewrite, changed what is outside it: {ADVICE}", unseen
                )
        raise refusal(
            "something that the function reads is different each time that it is read: pass it as an argument"
        )

    def _program(self, staged: Staged, family: Family) -> Function | None:
        if not staged.has_results:
            return None
        if not ((latest := family.latest) and _is_same_program(staged, latest[0])):
            program = compile(
                staged.module, self._target, constants=staged.bound, donate=staged.donated, **self._options
            )
            latest = family.latest = staged, program
        return latest[1]


@overload
def jit(function: Function, target: str = ..., **options: Any) -> Jitted: ...
@overload
def jit(*, target: str = ..., **options: Any) -> Callable[[Function], Jitted]: ...
def jit(
    function: Function | None = None,
    target: str = DEFAULT_TARGET,
    *,
    static: Iterable[int | str] = (),
    constants: Mapping[int, Any] | None = None,
    donate: Iterable[int | str] = (),
    **options: Any,
) -> Any:
    """Compile a NumPy function, once for each set of shapes and dtypes that it is called with. Also a decorator.

    `static` names the parameters that the function sees as they are; each new value compiles it again. `constants`
    binds parameters by position, and calls leave them out. `donate` names the parameters whose arrays may be used up.
    Other options go to `irkit.compile`.
    """
    if function is None:
        return functools.partial(jit, target=target, static=static, constants=constants, donate=donate, **options)
    if not callable(function):
        raise refusal(f"irkit.jit takes a function, not a {type(function).__name__}; give the target as target=...")
    constants = {} if constants is None else constants
    if not isinstance(constants, Mapping) or not all(type(key) is int for key in constants):
        raise refusal("constants= must map the positions of parameters to their values, as in {0: weights}")
    roles = _declared_roles(function, {Role.STATIC: static, Role.CAPTURED: constants, Role.DONATED: donate})
    return Jitted(Subject(function, dict(sorted(constants.items())), roles), target, options)
