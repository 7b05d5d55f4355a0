"""Walks a `uop.program` on the host, for the targets whose kernels run elsewhere: on a device or an emulator.

The interpreter does the loops, the branches and the arithmetic. Whatever touches a buffer goes to the device.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from irkit.analysis.entry import entry_point
from irkit.backends.float_mode import in_default_mode
from irkit.backends.interp.uops import Item
from irkit.backends.program import KernelTime
from irkit.builtin import default_registry
from irkit.core.builder import ops_within
from irkit.core.text import parse_module, print_ir
from irkit.dialects import uop
from irkit.dialects.scalar import splat_of
from irkit.dialects.types import bytes_of, dtype_of, size_of


class Device(Protocol):
    """Its buffers are whatever it likes. Commands take effect in order, and `read` waits for those before it."""

    def allocate(self, size: int) -> Any: ...
    def write(self, buffer: Any, array: np.ndarray) -> None: ...
    def read(self, buffer: Any, array: np.ndarray) -> None: ...
    def copy(self, source: Any, target: Any, size: int) -> None: ...
    def launch(self, kernel: str, args: Sequence[Any]) -> None:
        """An argument is a buffer or a NumPy scalar."""


class Kernel(NamedTuple):
    """What a launcher must know of one."""

    function: str
    groups: tuple[int, ...]
    local: tuple[int, ...]
    """Both have three axes."""
    images: Mapping[int, tuple[int, int]]
    """The size of each argument that is one."""
    local_bytes: int
    flops: int
    bytes: int


def kernel_times(launches: Iterable[tuple[str, float]], runs: int, kernels: Mapping[str, Kernel]) -> list[KernelTime]:
    """From the symbol and the seconds of each launch."""
    times: dict[str, list[float]] = {}
    for symbol, seconds in launches:
        times.setdefault(symbol, []).append(seconds)
    return [
        KernelTime(symbol, len(each) // runs, statistics.median(each), kernels[symbol].flops, kernels[symbol].bytes)
        for symbol, each in times.items()
    ]


def _steps(block: Block) -> float:
    """At most. They have no bound if the host looks into a buffer, or may."""
    total = 0.0
    for op in block.ops:
        turns = 1.0
        if isinstance(op, uop.For) and None not in (bounds := [splat_of(op.lo), splat_of(op.hi)]):
            turns = max(1, (bounds[1] - bounds[0]) / op.step.data)
        elif isinstance(op, uop.Access | uop.While | uop.For):
            return math.inf
        total += 1 + turns * sum(_steps(region.block) for region in op.regions)
    return total


def program_in(module: ModuleOp) -> uop.Program:
    program = entry_point(module)
    assert isinstance(program, uop.Program)
    return program


class Host(Item):
    """Temporaries and constants are put on the device once, so one call at a time may use an instance."""

    def __init__(self, program: uop.Program | str, device: Device) -> None:
        super().__init__({})
        if isinstance(program, str):
            program = program_in(parse_module(default_registry().context(), program))
        self.program, self.device = program, device
        self.resident: dict[Operation, Any] = {}
        temporaries: dict[int, list[uop.Temp]] = {}
        for op in ops_within(program):
            if isinstance(op, uop.Temp):
                temporaries.setdefault(op.offset.data, []).append(op)
            elif isinstance(op, uop.Data):
                self.resident[op] = device.allocate(bytes_of(op.result))
                device.write(self.resident[op], np.ascontiguousarray(op.array))
        for sharing in temporaries.values():  # a buffer for each offset needs no pointers into a larger one
            self.resident |= dict.fromkeys(sharing, device.allocate(max(bytes_of(op.result) for op in sharing)))

    def text(self) -> str:
        """The program, as the cache keeps it."""
        return print_ir(ModuleOp([self.program.clone()]))

    def is_fixed(self, most: int) -> bool:
        """Whether every call issues the same commands, and no more than so many, with no need to wait for any."""
        return _steps(self.program.body.block) <= most

    @in_default_mode
    def call(self, buffers: Sequence[Any]) -> None:
        """With a buffer for each input, then one for each result. The device may still be at work afterwards."""
        try:
            with np.errstate(all="ignore"):
                next(self.run(self.program.body.block, buffers), None)
        finally:
            self.values.clear()

    def step(self, op: Operation, *args: Any) -> Any:
        if op in self.resident:
            return self.resident[op]
        if isinstance(op, uop.Launch):
            return self.device.launch(op.symbol, args)
        if isinstance(op, uop.Copy):
            return self.device.copy(args[0], args[1], bytes_of(op.source))
        if not isinstance(op, uop.Access):
            return super().step(op, *args)
        result = super().step(op, contents := self.fetch(op.operands[0], args[0]), *args[1:])
        if isinstance(op, uop.Store):
            self.device.write(args[0], contents)
        return result

    def fetch(self, value: SSAValue, buffer: Any) -> np.ndarray:
        self.device.read(buffer, contents := np.empty(size_of(value), dtype_of(value).numpy))
        return contents
