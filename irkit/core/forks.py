"""Keeps `fork` from copying work that another thread has half done.

Only the forking thread lives on in the child, so a lock that another held stays held there for ever. A compilation
takes many that are not ours to reset: LLVM's, `functools.cached_property`'s, and one for each module that it imports.
"""

from __future__ import annotations

import gc
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, RLock, get_ident
from weakref import WeakSet

PATIENCE_SECONDS = 10.0
"""How long a fork waits for compilations. One may be tuning, or running a plugin that waits for the fork."""

MANY_MODULES = 10
"""After importing so many, most young objects are there to stay, and collecting them would only waste time."""

LLVM_LOCK = RLock()
"""Held around every use of LLVM. No plugin runs under it, so a fork waits for it however long that takes."""
UNLOAD_LOCK = RLock()
"""Held instead to unload code. That is a finaliser's work, and may fall to a thread for which LLVM's holder waits."""

_gate = RLock()
_busy: dict[int, bool] = {}
"""The threads within `undivided`, and whether the collector was on when each came in."""


@contextmanager
def undivided() -> Iterator[None]:
    """Another thread's fork waits for this to end. Any number of threads may be within at once."""
    if (thread := get_ident()) in _busy:
        yield
        return
    try:
        with _gate:
            _busy[thread] = gc.isenabled()
        yield
    finally:
        _busy.pop(thread, None)


@contextmanager
def collector_paused() -> Iterator[None]:
    """IR is full of cycles and nearly all of it stays alive, so collecting while compiling only doubles the time."""
    with undivided():  # or a child forked meanwhile would never collect again
        was_enabled, modules = gc.isenabled(), len(sys.modules)
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                if len(sys.modules) > modules + MANY_MODULES and not gc.get_freeze_count():
                    gc.freeze()  # with `unfreeze`, this makes every object old without looking at any
                    gc.unfreeze()
                gc.enable()


class Turns:
    """A lock that is free in a forked child, for state that its next holder overwrites anyway."""

    def __init__(self) -> None:
        self.lock = Lock()
        _turns.add(self)


_turns: WeakSet[Turns] = WeakSet()


def _before_fork() -> None:
    _gate.acquire()
    end = time.monotonic() + PATIENCE_SECONDS
    while set(_busy.copy()) - {get_ident()} and time.monotonic() < end:
        time.sleep(0.001)
    LLVM_LOCK.acquire()
    UNLOAD_LOCK.acquire()


def _in_parent() -> None:
    UNLOAD_LOCK.release()
    LLVM_LOCK.release()
    _gate.release()


def _in_child() -> None:
    for thread in _busy.keys() - {get_ident()}:
        if _busy.pop(thread):
            gc.enable()
    for turns in _turns:
        turns.lock = Lock()
    _in_parent()


os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
