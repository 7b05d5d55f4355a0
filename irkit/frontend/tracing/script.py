"""The Python function that is generated for each trace. A call of a jitted function runs one, and nothing else.

def call(args, kwargs):
    try:                                   # guards: they change nothing, so a miss costs only time
        v0 = args[0]
        if not (type(v0) is c0 and v0.shape == (4,) and v0.dtype == c1): return MISS
        v1 = c2['rate']
        if not (v1 is c3 or c4(v1) == c5): return MISS
    except Exception:
        return MISS
    v2 = c6.standard_normal(4)             # steps: draws, the program, effects
    v3 = c7(v0, v2)
    return v3
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

MISS = object()
"""What a script returns if it was traced for other arguments, or for another state of the world."""

Call = Callable[[Sequence[Any], dict[str, Any]], Any]


class Script:
    def __init__(self) -> None:
        self._scope: dict[str, Any] = {"MISS": MISS}
        self._constants: dict[int, str] = {}
        self._guards: dict[str, str] = {}
        """For each expression that is computed or required, the statement that does so."""
        self._names: dict[str, str] = {}
        self._steps: list[str] = []

    def constant(self, value: Any) -> str:
        """A name for an object. No text of the user's becomes code."""
        name = self._constants.setdefault(id(value), f"c{len(self._constants)}")
        self._scope[name] = value
        return name

    def applied(self, function: Any, *operands: str) -> str:
        return f"{self.constant(function)}({', '.join(operands)})"

    def let(self, expression: str) -> str:
        """A name for something that is read or computed among the guards. It is a miss if that raises."""
        name = self._names.setdefault(expression, f"v{len(self._names)}")
        self._guards.setdefault(name, f"{name} = {expression}")
        return name

    def require(self, condition: str) -> None:
        self._guards.setdefault(f"if {condition}", f"if not ({condition}): return MISS")

    def step(self, expression: str) -> str:
        """A name for something that is done once all the guards have passed."""
        name = f"s{len(self._steps)}"
        self.run(f"{name} = {expression}")
        return name

    def run(self, statement: str) -> None:
        self._steps.append(statement)

    def function(self) -> Call:
        lines = ["try:", *_indented(self._guards.values()), "except Exception:", "    return MISS", *self._steps]
        exec("\n".join(["def call(args, kwargs):", *_indented(lines)]), self._scope)
        return self._scope["call"]


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]
