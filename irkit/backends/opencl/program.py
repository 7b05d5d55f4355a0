"""A module of OpenCL kernels as a Python callable."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from irkit.analysis.entry import signature_of
from irkit.backends.arrays import Results
from irkit.backends.c_family.source import described_kernels
from irkit.backends.host import Host, kernel_times, program_in
from irkit.backends.opencl.devices import choose_device
from irkit.backends.opencl.queue import Code, Queue, using_driver
from irkit.backends.opencl.text import features_used, print_opencl
from irkit.backends.program import KernelTime, Program
from irkit.core.forks import Turns
from irkit.dialects import opencl, uop


class OpenCLProgram(Program):
    """Calls take turns, since they share the buffers on the device."""

    cacheable = True

    def __init__(self, code: Code, program: uop.Program | str, device: str | None) -> None:
        self._choice, self._device, self._turns = device, choose_device(device), Turns()
        self._buffers: dict[int, Any] = {}
        """For the arguments and the results that have needed one, by their position."""
        self._constants: Mapping[int, np.ndarray] = {}
        with using_driver(self._device):
            self._queue = Queue(code, self._device)
            self._host = Host(program, self._queue)
        super().__init__(signature_of(self._host.program))
        self._results = Results(self.signature)

    def __reduce__(self) -> tuple[Any, ...]:
        return OpenCLProgram, (self._queue.code, self._host.text(), self._choice)

    def keep(self, constants: Mapping[int, np.ndarray]) -> None:
        with using_driver(self._device):
            for n, array in constants.items():
                self._queue.write(self._buffer(n, array), array)
        self._constants = constants

    def _buffer(self, position: int, like: np.ndarray) -> Any:
        if position not in self._buffers:
            self._buffers[position] = self._queue.allocate(like.nbytes)
        return self._buffers[position]

    def _call(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        queue, count, results, aliases = self._queue, len(inputs), self._results(inputs), self._results.aliases
        in_place, buffers = queue.shares_memory and not _overlap(inputs), list[Any]()
        for n, array in enumerate([*inputs, *results]):
            if n in self._constants:
                buffers.append(self._buffers[n])
            elif n - count in aliases:
                buffers.append(buffers[aliases[n - count]])
            elif in_place and queue.can_borrow(array):
                buffers.append(queue.borrow(array, written=n >= count or n in self.signature.donated))
            else:
                buffers.append(self._buffer(n, array))
                if n < count:
                    queue.write(buffers[n], array)
        try:
            self._host.call(buffers)
            queue.read_all(buffers[count:], results)
        finally:
            queue.commands.finish()
        return results

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        with self._turns.lock, using_driver(self._device):
            return self._call(inputs)

    def profile(self, inputs: Sequence[np.ndarray], runs: int) -> list[KernelTime]:
        """By the device's own clock."""
        with self._turns.lock, using_driver(self._device), self._queue.timing() as events:
            for _ in range(runs):
                self._call(inputs)
            times = [(symbol, max(1, event.profile.end - event.profile.start) * 1e-9) for symbol, event in events]
        return kernel_times(times, runs, self._queue.code.kernels)


def _overlap(arrays: Sequence[np.ndarray]) -> bool:
    spans = sorted((array.ctypes.data, array.nbytes) for array in arrays) if len(arrays) > 1 else []
    return any(start + size > following for (start, size), (following, _) in pairwise(spans))


def build_program(module: ModuleOp, device: str | None) -> OpenCLProgram:
    code = Code(print_opencl(module), described_kernels(opencl.Kernel, module), features_used(module))
    return OpenCLProgram(code, program_in(module), device)
