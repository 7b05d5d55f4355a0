"""Floating-point errors, for those who have asked NumPy to raise them.

A program cannot read the processor's flags, since it computes some values that it does not use. So each operation is
checked by its results: a NaN from numbers is invalid, and an infinity from finite numbers is an overflow or a pole.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from irkit.frontend.tracing.array import Function, Traced, array, implements, kind
from irkit.frontend.tracing.checks import check
from irkit.frontend.tracing.numbers import Number, is_number
from irkit.frontend.tracing.trace import raised_flags
from irkit.frontend.tracing.trees import flatten

_POLES = {
    **dict.fromkeys(["divide", "floor_divide", "divmod"], (1, 0)),
    **dict.fromkeys(["reciprocal", "power", "float_power", "log", "log2", "log10"], (0, 0)),
    "log1p": (0, -1),
    "arctanh": (0, 1),
}
"""Which operand makes the result infinite, at which value or its negative."""
_INTEGER_DIVISIONS = ("floor_divide", "remainder", "fmod", "divmod")
_SHRINKING = ("multiply", "divide", "square", "power", "float_power", "exp", "exp2", "astype")
"""These may underflow."""


@implements(np.errstate)
def checked(name: str, is_elementwise: bool, operands: Sequence[Any], compute: Function, where: Any) -> Any:
    """Trace an operation, and check what it gives."""
    numeric = [x for x in flatten(operands)[1] if type(x) in (Traced, np.ndarray, Number) or is_number(x)]
    given = [array(x, np.float64 if type(x) is int else None).copy() for x in numeric]  # it may overwrite them
    made, raised = compute(), raised_flags()

    def all_operands(test: Callable[[Any], Any]) -> Any:
        return reduce(np.logical_and, [test(x) if is_elementwise else test(x).all() for x in given], np.True_)

    def flag(which: str, what: str, failed: Any) -> None:
        if which in raised:
            check(array(failed & where).value, FloatingPointError, f"{what} encountered in {name}")

    for y in [x for x in (made if type(made) is tuple else [made]) if type(x) is Traced and given and name != "view"]:
        if kind(y) == "f":
            is_infinite, at_pole = np.isinf(y) & all_operands(np.isfinite), np.False_
            if is_elementwise and name in _POLES:
                at_pole = abs(given[_POLES[name][0]]) == abs(_POLES[name][1])
            flag("divide", "divide by zero", is_infinite & at_pole)
            flag("over", "overflow", is_infinite & ~at_pole)
            if is_elementwise and name in _SHRINKING:
                is_tiny = abs(y) < np.finfo(y.dtype if y.dtype.kind == "f" else np.float32).tiny
                flag("under", "underflow", is_tiny & all_operands(lambda x: np.isfinite(x) & (x != 0)))
            flag("invalid", "invalid value", np.isnan(y) & all_operands(lambda x: x == x))
        elif is_elementwise and name in _INTEGER_DIVISIONS:
            flag("divide", "divide by zero", given[1] == 0)
        elif name == "astype" and kind(y) != "b":
            flag("invalid", "invalid value", ~all_operands(np.isfinite))
    return made
