"""Python drops an exception that is raised in a finaliser, even if it is the user's Ctrl-C."""

from __future__ import annotations

import sys
from _thread import interrupt_main
from functools import cache
from typing import Any


class _InterruptWhenDropped:
    """No bytecode runs in its finaliser, so the interrupt is raised only once ordinary code runs again."""

    __del__ = staticmethod(interrupt_main)


@cache
def keep_interrupts() -> None:
    """From now on, a KeyboardInterrupt that falls in a finaliser comes again after it."""
    report = sys.unraisablehook

    def hook(dropped: Any) -> Any:
        return _InterruptWhenDropped() if dropped.exc_type is KeyboardInterrupt else report(dropped)

    sys.unraisablehook = hook
