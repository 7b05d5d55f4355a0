"""The native code that all programs share: the thread pool, and the way in from Python."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache
from math import prod
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np

from irkit.backends.cache import cached, key_of
from irkit.backends.llvm.native import Library, compile_object
from irkit.core.forks import LLVM_LOCK
from irkit.core.machine import host
from irkit.core.signature import LAUNCH

_EXPORTS = ("start", "enter", "look_and_launch", "forget_workers", "exchange_mode")
_METH_FASTCALL = 0x80


class _MethodDef(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)]


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def pool_source(arch: str) -> str:
    return _source("pool.ll") + _source(f"{arch}.ll")


@cache
def _object() -> bytes:
    entry = _source("entry.ll").replace("OBJECT_HEAD", str(object.__basicsize__))
    text = pool_source(host().arch) + _source("signals.ll") + entry
    return cached(key_of(text), lambda: compile_object(text, host()))


@cache
def compile_ahead() -> None:
    """Begins on another thread what the first `runtime()` would do, which is also left to report any failure."""

    def work() -> None:
        with LLVM_LOCK, suppress(Exception):
            _object()

    with suppress(RuntimeError):  # no thread is to be had
        Thread(target=work, name="irkit-llvm", daemon=False).start()


class Runtime:
    def __init__(self) -> None:
        library = Library([_object()], [LAUNCH, *(f"irkit.{name}" for name in _EXPORTS)], {})
        self._library = library  # never unloaded, since the workers never leave it
        ctypes.PYFUNCTYPE(None)(library["irkit.start"])()
        self.launch: int = library[LAUNCH]
        self.stoppable_launch: int = library["irkit.look_and_launch"]
        """For programs that are called through `entrance`. See `signals.ll`."""
        self.exchange_mode = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(library["irkit.exchange_mode"])
        """Sets this thread's floating-point mode, of which 0 is the default, and returns the old one."""
        self._enter = _MethodDef(b"enter", library["irkit.enter"], _METH_FASTCALL, None)
        os.register_at_fork(after_in_child=ctypes.PYFUNCTYPE(None)(library["irkit.forget_workers"]))

    def entrance(
        self, program: int, arrays: Sequence[tuple[np.dtype, Sequence[int]]], overwritten: Collection[int]
    ) -> Callable[..., bool]:
        """A built-in function that runs a program on arrays like these, or returns False. See `entry.ll`."""
        plan = [program, len(arrays), id(np.ndarray)]
        for n, (dtype, shape) in enumerate(arrays):
            plan += [id(dtype), len(shape), prod(shape) * dtype.itemsize, n in overwritten, *shape]
        prototype: Any = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
        return prototype(("PyCFunction_NewEx", ctypes.pythonapi))(
            ctypes.addressof(self._enter), np.array(plan, np.uint64), None
        )


@cache
def _runtime() -> Runtime:
    return Runtime()


def runtime() -> Runtime:
    with LLVM_LOCK:  # or two threads might make one each
        return _runtime()
