"""A module of CUDA kernels as a Python callable."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from math import prod
from sys import getrefcount
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from irkit.analysis.entry import signature_of
from irkit.backends.arrays import KEPT, Results
from irkit.backends.c_family.source import described_kernels
from irkit.backends.cuda.arrays import DeviceArray, Memory, borrowed, is_on_device
from irkit.backends.cuda.driver import STREAM, Gpu, checked, choose_gpu
from irkit.backends.cuda.nvrtc import compile_source, print_cuda
from irkit.backends.cuda.queue import Command, Graph, Queue, Slot
from irkit.backends.host import Host, Kernel, kernel_times, program_in
from irkit.backends.program import KernelTime, Program, as_array, require_type
from irkit.core.diagnostics import IrkitError
from irkit.core.forks import Turns
from irkit.core.signature import ArrayType
from irkit.dialects import cuda, uop

MOST_RECORDED = 1 << 14
"""Commands of one call. A program that has more is walked again for each."""
MOST_GRAPHS = 8
"""Sets of addresses that a program remembers. Allocators mostly go round among a few."""


class DeviceResults:
    """Gives arrays of one type, in memory that is used again once nothing refers to it."""

    def __init__(self, gpu: Gpu, type: ArrayType) -> None:
        self.gpu, self.type, self.kept = gpu, type, deque[Memory](maxlen=KEPT)

    def __call__(self) -> DeviceArray:
        for memory in self.kept:
            if getrefcount(memory) == self.unused:
                break
        else:
            self.kept.append(memory := Memory(self.gpu, prod(self.type.shape) * self.type.dtype.itemsize))
            self.unused: int = getrefcount(memory)
        if memory.lent:
            checked(self.gpu.api.cuCtxSynchronize())
            memory.lent = False
        return DeviceArray(self.gpu, memory.address, *self.type, memory)


class CudaProgram(Program):
    """If any argument is on the device, the results stay there. Calls take turns, and wait for their kernels."""

    cacheable = True

    def __init__(
        self, binary: bytes, kernels: Mapping[str, Kernel], program: uop.Program | str, device: str | None
    ) -> None:
        self._binary, self._choice, self._gpu, self._turns = binary, device, choose_gpu(device), Turns()
        with self._gpu:
            self._queue = Queue(self._gpu, binary, kernels)
            self._host = Host(program, self._queue)
        super().__init__(signature := signature_of(self._host.program))
        self._aliases, self._on_host = signature.aliases, Results(signature)
        self._on_device = [DeviceResults(self._gpu, type) for type in signature.outputs]
        self._slots = [Slot() for _ in signature.inputs]
        for n in range(len(signature.outputs)):
            self._slots.append(self._slots[self._aliases[n]] if n in self._aliases else Slot())
        self._copies: dict[int, DeviceResults] = {}
        """For the arguments that have needed one, by their position."""
        self._constants: dict[int, DeviceArray] = {}
        self._walk = partial(self._host.call, self._slots)
        self._commands = self._queue.record(self._walk) if self._host.is_fixed(MOST_RECORDED) else None
        self._graphs: dict[tuple[int, ...], Graph | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return CudaProgram, (self._binary, self._queue.kernels, self._host.text(), self._choice)

    def keep(self, constants: Mapping[int, np.ndarray]) -> None:
        with self._gpu:
            self._constants = {n: self._copied(n, array) for n, array in constants.items()}

    def argument(self, what: str, value: Any, type: ArrayType) -> Any:
        if value.__class__ is not DeviceArray:
            if not is_on_device(value):
                return as_array(what, value, type)
            value = borrowed(what, value)
        require_type(what, value, type)
        if value.gpu is not self._gpu:
            raise IrkitError(f"{what} is on CUDA device {value.gpu.number}, but the program is on {self._gpu.number}")
        return value

    def safe_to_overwrite(self, arrays: list[Any]) -> list[np.ndarray]:
        """`_placed` sees to those on the device."""
        return arrays if any(x.__class__ is DeviceArray for x in arrays) else super().safe_to_overwrite(arrays)

    def _copied(self, position: int, array: Any) -> DeviceArray:
        if position not in self._copies:
            self._copies[position] = DeviceResults(self._gpu, self.signature.inputs[position])
        copy = self._copies[position]()
        if array.__class__ is DeviceArray:
            self._queue.copy(Slot(array.address), Slot(copy.address), array.nbytes)
        else:
            self._gpu.upload(copy.address, array)
        return copy

    def _placed(self, position: int, inputs: Sequence[Any]) -> DeviceArray:
        """An argument, aligned for the longest vector, and apart from the others if it will be overwritten."""
        array = self._constants.get(position) or inputs[position]
        fits = array.__class__ is DeviceArray and not array.address % cuda.CUDA_C.moved_bytes
        if fits and position in self.signature.donated:
            others = (x for n, x in enumerate(inputs) if n != position and x.__class__ is DeviceArray)
            fits = not any(-array.nbytes < array.address - x.address < x.nbytes for x in others)
        return array if fits else self._copied(position, array)

    def _bind(self, inputs: Sequence[Any]) -> list[DeviceArray]:
        """The arguments and then the results, whose addresses it puts in their slots."""
        arrays = [self._placed(n, inputs) for n in range(len(inputs))]
        arrays += [arrays[self._aliases[n]] if n in self._aliases else new() for n, new in enumerate(self._on_device)]
        for slot, array in zip(self._slots, arrays):
            slot.value = array.address
        return arrays

    def _quickest(self, commands: list[Command]) -> Sequence[Command]:
        """Making a graph costs more than issuing its commands, so it is for addresses that have come before."""
        if len(commands) < 2:
            return commands
        graphs, key = self._graphs, tuple([slot.value for slot in self._slots])
        graph = graphs[key] = (graphs.pop(key) or Graph(self._gpu, commands)) if key in graphs else None
        if len(graphs) > MOST_GRAPHS:
            del graphs[next(iter(graphs))]
        return [graph] if graph else commands

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        with self._turns.lock, self._gpu:
            arrays = self._bind(inputs)
            try:
                if self._commands is None:
                    self._walk()
                else:
                    for command in self._quickest(self._commands):
                        command(STREAM)
            finally:  # the arguments must outlive the kernels
                checked(self._gpu.api.cuStreamSynchronize(STREAM))
            if any(x.__class__ is DeviceArray for x in inputs):
                return arrays[len(inputs) :]
            results = self._on_host(inputs)
            for array, result in zip(arrays[len(inputs) :], results):
                self._gpu.download(array.address, result)
            return results

    def profile(self, inputs: Sequence[np.ndarray], runs: int) -> list[KernelTime]:
        with self._turns.lock, self._gpu:
            _alive = self._bind(inputs)
            times = [launch for _ in range(runs) for launch in self._queue.time(self._walk)]
        return kernel_times(times, runs, self._queue.kernels)


def build_program(module: ModuleOp, device: str | None) -> CudaProgram:
    binary = compile_source(print_cuda(module), f"sm_{choose_gpu(device).capability}")
    return CudaProgram(binary, described_kernels(cuda.Kernel, module), program_in(module), device)
