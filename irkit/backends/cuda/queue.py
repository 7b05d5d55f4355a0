"""A program's kernels on one CUDA device, as the `Device` that the host walks a `uop.program` with.

A launch reads its buffers' addresses from their slots when it is issued. So a list of commands that was recorded once
serves for any arguments, and becomes a CUDA graph for addresses that come again.
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from irkit.backends.cuda.arrays import Memory
from irkit.backends.cuda.driver import STREAM, Gpu, checked
from irkit.backends.host import Kernel

Slot = ctypes.c_uint64
"""Holds the address of a buffer."""
Command = Callable[[Any], object]
"""Takes a stream."""


class Queue:
    def __init__(self, gpu: Gpu, binary: bytes, kernels: Mapping[str, Kernel]) -> None:
        self.gpu, self.api, self.kernels = gpu, gpu.api, kernels
        module = checked(self.api.cuModuleLoadData(binary))
        weakref.finalize(self, gpu.release, self.api.cuModuleUnload, module).atexit = False
        self.functions = {
            symbol: checked(self.api.cuModuleGetFunction(module, kernel.function.encode()))
            for symbol, kernel in kernels.items()
        }
        self.memory: list[Memory] = []
        self.issue: Callable[[str, Command], object] = _issue_now
        """Takes each command, with the symbol of its kernel if it is a launch."""

    def allocate(self, size: int) -> Slot:
        self.memory.append(Memory(self.gpu, size))
        return Slot(self.memory[-1].address)

    def write(self, buffer: Slot, array: np.ndarray) -> None:
        self.gpu.upload(buffer.value, array)

    def read(self, buffer: Slot, array: np.ndarray) -> None:
        self.gpu.download(buffer.value, array)

    def copy(self, source: Slot, target: Slot, size: int) -> None:
        if size and source is not target:
            copy = self.api.cuMemcpyDtoDAsync
            self.issue("", lambda stream: checked(copy(target.value, source.value, size, stream)))

    def launch(self, kernel: str, args: Sequence[Any]) -> None:
        slots = [x if isinstance(x, Slot) else Slot.from_buffer_copy(x.tobytes().ljust(8, b"\0")) for x in args]
        pointers = (ctypes.POINTER(Slot) * len(slots))(*map(ctypes.pointer, slots))  # it keeps the slots alive
        described = self.kernels[kernel]
        launch = partial(self.api.cuLaunchKernel, self.functions[kernel], *described.groups, *described.local, 0)
        self.issue(kernel, lambda stream: checked(launch(stream, ctypes.addressof(pointers), 0)))

    @contextmanager
    def _issuing(self, issue: Callable[[str, Command], object]) -> Iterator[None]:
        self.issue = issue
        try:
            yield
        finally:
            self.issue = _issue_now

    def record(self, walk: Callable[[], None]) -> list[Command]:
        """What a walk that reads and writes nothing would issue."""
        commands: list[Command] = []
        with self._issuing(lambda _, command: commands.append(command)):
            walk()
        return commands

    def time(self, walk: Callable[[], None]) -> list[tuple[str, float]]:
        """The seconds of each launch of a walk, by the device's own clock."""
        api, times = self.api, list[tuple[str, float]]()
        start, end = (checked(api.cuEventCreate(0)) for _ in range(2))

        def issue(symbol: str, command: Command) -> None:
            checked(api.cuEventRecord(start, STREAM))
            command(STREAM)
            checked(api.cuEventRecord(end, STREAM))
            checked(api.cuEventSynchronize(end))
            if symbol:
                times.append((symbol, checked(api.cuEventElapsedTime(start, end)) * 1e-3))

        try:
            with self._issuing(issue):
                walk()
        finally:
            api.cuEventDestroy(start)
            api.cuEventDestroy(end)
        return times


def _issue_now(symbol: str, command: Command) -> None:
    command(STREAM)


class Graph:
    """Some commands as one, with the addresses that their slots hold now."""

    def __init__(self, gpu: Gpu, commands: Sequence[Command]) -> None:
        api = gpu.api
        stream = checked(api.cuStreamCreate(api.CUstream_flags.CU_STREAM_NON_BLOCKING))
        checked(api.cuStreamBeginCapture(stream, api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED))
        try:
            for command in commands:
                command(stream)
        finally:
            captured = api.cuStreamEndCapture(stream)
            api.cuStreamDestroy(stream)
        built = api.cuGraphInstantiate(checked(captured), 0)
        api.cuGraphDestroy(checked(captured))
        self._launch = partial(api.cuGraphLaunch, checked(built))
        weakref.finalize(self, gpu.release, api.cuGraphExecDestroy, checked(built)).atexit = False

    def __call__(self, stream: Any) -> None:
        checked(self._launch(stream))
