"""Runs LLVM's code generator on other threads, while this one goes on in Python.

A thread that returns from a native call waits up to 5 ms for the GIL, or for the end of a garbage collection. So each
job has a thread of its own, which makes one call. That call goes round the lock that llvmlite holds for every call, as
it may: no two jobs share a context or a target machine.
"""

from __future__ import annotations

import ctypes
from collections import defaultdict
from contextlib import ExitStack, suppress
from threading import Lock, Thread
from typing import Any

from llvmlite.binding import ffi

from irkit.backends.llvm.native import as_written, new_target_machine, parse
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import Machine

MOST_JOBS = 6
"""At one time. Python writes code half as fast again as LLVM compiles it, so it seldom waits for one of so many."""

_idle: defaultdict[tuple[str, str], list[Any]] = defaultdict(list)
"""Target machines by triple and features, since a new one takes a millisecond to warm up."""


class _Job:
    def __init__(self, text: str, machine: Machine) -> None:
        self.idle = _idle[machine.triple, machine.features]
        self.target = self.idle.pop() if self.idle else new_target_machine(machine.triple, machine.features)
        self.module = parse(text, machine)[1]
        self.lock, self.is_due, self.buffer, self.error = Lock(), True, None, ffi.OutputString()
        self.emit = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn

    def run(self) -> None:
        with self.lock:
            if self.is_due:
                self.is_due = False
                self.buffer = self.emit(self.target, self.module, 1, self.error)

    def cancel(self) -> None:
        with self.lock:
            self.is_due = False

    def result(self) -> bytes:
        self.run()  # waits for the thread, or stands in for one that has not begun
        self.idle.append(self.target)
        with self.module, self.error:
            if not self.buffer:
                raise IrkitError(f"LLVM cannot compile the module: {self.error}")
        code = ctypes.string_at(ffi.lib.LLVMPY_GetBufferStart(self.buffer), ffi.lib.LLVMPY_GetBufferSize(self.buffer))
        ffi.lib.LLVMPY_DisposeMemoryBuffer(self.buffer)
        return code


class Jobs(ExitStack):
    """A context in which texts become object files. LLVM is this thread's from the first text to the context's end, and
    no job outlives it."""

    def __init__(self) -> None:
        super().__init__()
        self._jobs: list[_Job] = []
        self._objects: list[bytes] = []

    def start(self, text: str, machine: Machine) -> None:
        if not self._jobs:
            self.enter_context(as_written(machine))
        self._wait(leaving=MOST_JOBS - 1)
        self._jobs.append(job := _Job(text, machine))
        self.callback(job.cancel)
        with suppress(RuntimeError):  # no thread is to be had
            Thread(target=job.run, name="irkit-llvm", daemon=False).start()

    def _wait(self, leaving: int) -> None:
        while len(self._jobs) - len(self._objects) > leaving:
            self._objects.append(self._jobs[len(self._objects)].result())

    def objects(self) -> tuple[bytes, ...]:
        self._wait(leaving=0)
        return tuple(self._objects)
