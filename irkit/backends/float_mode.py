"""The numeric rules hold even where the caller has its thread flush denormals or round another way, as PyTorch can.

Native code sees to that itself. This is for the arithmetic that Python and NumPy do: folding, reading and interpreting.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def _is_default(small: float = 2.0**-1022, nudge: float = 2.0**-60) -> bool:
    """The numbers are arguments so that Python computes with them now."""
    return small / 2 * 2 == small and 1 + nudge == 1 - nudge


def in_default_mode(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        if _is_default():
            return function(*args, **kwargs)
        from irkit.backends.llvm.runtime import runtime

        mode = runtime().exchange_mode(0)
        try:
            return function(*args, **kwargs)
        finally:
            runtime().exchange_mode(mode)

    return guarded
