"""A program's kernels on one OpenCL device, as the `Device` that the host walks a `uop.program` with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from irkit.backends.arrays import raw_bytes
from irkit.backends.devices import require_unforked
from irkit.backends.host import Kernel
from irkit.backends.opencl.devices import describe, is_cpu, title
from irkit.backends.program import Misfit
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import KIB

_RGBA = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)


class Code(NamedTuple):
    source: str
    kernels: Mapping[str, Kernel]
    """By their symbols in the IR."""
    features: Sequence[str]
    """Those that the device must have."""


@cache
def _context(device: Any) -> Any:
    return cl.Context([device])


@contextmanager
def using_driver(device: Any) -> Iterator[None]:
    require_unforked("OpenCL")
    try:
        yield
    except (cl.Error, MemoryError) as error:
        raise IrkitError(f"OpenCL failed on {title(device)}: {error}") from None


def _require_fit(code: Code, device: Any) -> None:
    """The module may have been lowered for another device."""
    faults = [f"lacks {feature}" for feature in code.features if describe(device).lacks(feature)]
    for symbol, kernel in code.kernels.items():
        if prod(kernel.local) > device.max_work_group_size:
            faults.append(f"takes {device.max_work_group_size} work-items in a group, fewer than @{symbol} has")
        if kernel.local_bytes > device.local_mem_size:
            faults.append(f"has {device.local_mem_size} bytes of local memory, less than @{symbol} needs")
    if faults:
        raise IrkitError(f"the device {title(device)} {faults[0]}; remove the module's target to compile for it")


def _require_launchable(function: Any, kernel: Kernel, device: Any) -> None:
    """Only a built kernel says how many work-items its registers leave room for, and what the driver has added."""
    items = function.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
    local_bytes = function.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device)
    subject, advice = f"on {title(device)}, {kernel.function}", "remove the module's target to compile for it"
    if prod(kernel.local) > items:
        message = f"{subject} may have {items} work-items in a group, not {prod(kernel.local)}; {advice}"
        raise Misfit(message, group_size=1 << (items.bit_length() - 1))
    if (excess := local_bytes - device.local_mem_size) > 0:
        message = f"{subject} needs {excess} bytes of local memory too many; {advice}"
        raise Misfit(message, local_bytes=max(KIB, kernel.local_bytes - excess))


class Queue:
    def __init__(self, code: Code, device: Any) -> None:
        _require_fit(code, device)
        self.code, self.device, self.context, self.shares_memory = code, device, _context(device), is_cpu(device)
        self.plain = self.commands = cl.CommandQueue(self.context)
        self.events: list[tuple[str, Any]] | None = None
        """While timing, each launch."""
        options = ["-w"]  # PoCL warns about the calling convention of its own functions for long vectors
        if "exact-division" in code.features:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        built = cl.Program(self.context, code.source).build(options) if code.kernels else None
        self.kernels = {symbol: self._prepare(built, kernel) for symbol, kernel in code.kernels.items()}

    def _prepare(self, built: Any, kernel: Kernel) -> tuple[Any, tuple[int, ...], tuple[int, ...], dict[int, Any]]:
        images = {
            n: cl.create_image(self.context, cl.mem_flags.READ_ONLY, _RGBA, size) for n, size in kernel.images.items()
        }
        function = cl.Kernel(built, kernel.function)
        _require_launchable(function, kernel, self.device)
        return function, tuple(a * b for a, b in zip(kernel.groups, kernel.local)), kernel.local, images

    @contextmanager
    def timing(self) -> Iterator[list[tuple[str, Any]]]:
        """Time stamps cost something, so they have a queue of their own."""
        self.commands = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self.events = []
        try:
            yield self.events
        finally:
            self.commands, self.events = self.plain, None

    def allocate(self, size: int) -> Any:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, max(size, 1))

    def can_borrow(self, array: np.ndarray) -> bool:
        """PoCL's `vload_half` faults unless a whole vector is aligned."""
        return array.size > 0 and (array.dtype != np.float16 or array.ctypes.data % 32 == 0)

    def borrow(self, array: np.ndarray, *, written: bool) -> Any:
        """A buffer in the array's own memory. No other buffer may overlap it."""
        access = cl.mem_flags.READ_WRITE if written else cl.mem_flags.READ_ONLY
        return cl.Buffer(self.context, access | cl.mem_flags.USE_HOST_PTR, hostbuf=raw_bytes(array))

    def write(self, buffer: Any, array: np.ndarray) -> None:
        if array.size:
            cl.enqueue_copy(self.commands, buffer, raw_bytes(array))

    def read(self, buffer: Any, array: np.ndarray) -> None:
        self.read_all([buffer], [array])

    def read_all(self, buffers: Sequence[Any], arrays: Sequence[np.ndarray]) -> None:
        """Waiting is what costs, so it waits once. Reading a borrowed buffer into its own memory copies nothing."""
        pairs = [(raw_bytes(array), buffer) for buffer, array in zip(buffers, arrays) if array.size]
        if events := [cl.enqueue_copy(self.commands, *pair, is_blocking=False) for pair in pairs]:
            events[-1].wait()

    def copy(self, source: Any, target: Any, size: int) -> None:
        if size and source is not target:
            cl.enqueue_copy(self.commands, target, source, byte_count=size)

    def launch(self, kernel: str, args: Sequence[Any]) -> None:
        function, total, local, images = self.kernels[kernel]
        for n, arg in enumerate(args):
            if image := images.get(n):
                whole: Any = {"offset": 0, "origin": (0, 0), "region": image.shape}  # its stubs leave out the offset
                cl.enqueue_copy(self.commands, image, arg, **whole)
            function.set_arg(n, image or (arg if isinstance(arg, cl.Buffer) else np.asarray(arg).tobytes()))
        event = cl.enqueue_nd_range_kernel(self.commands, function, total, local)
        if self.events is not None:
            self.events.append((kernel, event))
