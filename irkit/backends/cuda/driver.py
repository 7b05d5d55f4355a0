"""NVIDIA's driver, its devices and their memory. Nothing here imports xDSL."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

import numpy as np

from irkit.backends.devices import choose, require_unforked
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import DEVICES, Machine
from irkit.core.threads import MOST_THREADS

STREAM = 1
"""The legacy default stream, which is also PyTorch's. The driver and DLPack both know it by this number."""
FIRST_WITH_MMA = 80
"""The compute capability that has both 16-bit matrix instructions."""


@cache
def api() -> Any:
    require_unforked("CUDA")
    try:
        from cuda.bindings import driver
    except ImportError:
        raise IrkitError("CUDA needs cuda-bindings: pip install 'irkit[cuda]'") from None
    try:
        [status] = driver.cuInit(0)
    except RuntimeError:  # the library is not there
        raise IrkitError("there is no CUDA device: install NVIDIA's driver") from None
    if status:
        raise IrkitError(f"there is no CUDA device: the driver says {status.name}")
    return driver


def checked(outcome: tuple[Any, ...]) -> Any:
    """Every call gives a status first, and then what it has to give."""
    if outcome[0]:
        raise IrkitError(f"CUDA failed with {outcome[0].name}")
    return outcome[-1]


class Gpu:
    """Within `with`, its primary context is current. Other libraries use the same one, so arrays pass freely."""

    def __init__(self, number: int) -> None:
        self.number, self.api, self.process = number, api(), os.getpid()
        self.handle = checked(self.api.cuDeviceGet(number))
        self.capability = 10 * self._attribute("COMPUTE_CAPABILITY_MAJOR") + self._attribute("COMPUTE_CAPABILITY_MINOR")
        name = checked(self.api.cuDeviceGetName(256, self.handle)).partition(b"\0")[0].decode()
        self.title = f"{name} (sm_{self.capability}, CUDA {checked(self.api.cuDriverGetVersion()) // 1000})"
        self.machine = self._describe()
        self._context = None

    def _attribute(self, name: str) -> int:
        which = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return checked(self.api.cuDeviceGetAttribute(which, self.handle))

    def _describe(self) -> Machine:
        machine, units = DEVICES["sm_90"], self._attribute("MULTIPROCESSOR_COUNT")
        features = [x for x in machine.features.split() if x != "mma" or self.capability >= FIRST_WITH_MMA]
        return machine._replace(
            features=" ".join(features),
            threads=min(units, MOST_THREADS),
            l2=max(machine.l1 // 8, self._attribute("L2_CACHE_SIZE") // units),
            resident_items=self._attribute("MAX_THREADS_PER_MULTIPROCESSOR"),
            resident_bytes=self._attribute("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"),
        )

    def __enter__(self) -> None:
        require_unforked("CUDA")
        if self._context is None:
            self._context = checked(self.api.cuDevicePrimaryCtxRetain(self.handle))
        checked(self.api.cuCtxPushCurrent(self._context))

    def __exit__(self, *_: object) -> None:
        self.api.cuCtxPopCurrent()

    def release(self, function: Any, handle: Any) -> None:
        """For finalisers, which may run on any thread, or in a forked child that has no driver."""
        if self.process == os.getpid():
            with self:
                function(handle)

    def upload(self, address: int, array: np.ndarray) -> None:
        if array.size:
            checked(self.api.cuMemcpyHtoD(address, array.ctypes.data, array.nbytes))

    def download(self, address: int, array: np.ndarray) -> None:
        """It waits for the work before it."""
        if array.size:
            checked(self.api.cuMemcpyDtoH(array.ctypes.data, address, array.nbytes))


@cache
def gpus() -> list[Gpu]:
    return [Gpu(number) for number in range(checked(api().cuDeviceGetCount()))]


def choose_gpu(wanted: str | None) -> Gpu:
    require_unforked("CUDA")
    return gpus()[choose("CUDA", [gpu.title for gpu in gpus()], wanted)]
