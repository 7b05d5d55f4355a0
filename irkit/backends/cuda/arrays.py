"""Arrays on a CUDA device, and how they pass to and from other libraries through DLPack."""

from __future__ import annotations

import ctypes
import weakref
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np

from irkit.backends.cuda.driver import STREAM, Gpu, checked, choose_gpu
from irkit.core.diagnostics import IrkitError
from irkit.core.signature import dtype_named

DL_CUDA = 2
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 6: "bool"}
"""By DLPack's codes."""


class _Tensor(ctypes.Structure):
    """`DLTensor`, with which a capsule's contents begin."""

    _fields_ = (
        ("data", ctypes.c_uint64),
        *((name, ctypes.c_int32) for name in ("device_type", "device_id", "ndim")),
        *(("code", ctypes.c_uint8), ("bits", ctypes.c_uint8), ("lanes", ctypes.c_uint16)),
        *((name, ctypes.POINTER(ctypes.c_int64)) for name in ("shape", "strides")),
        ("byte_offset", ctypes.c_uint64),
    )


_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _tensor_in(capsule: Any) -> _Tensor:
    return _Tensor.from_address(_contents(capsule, b"dltensor"))


class Memory:
    """It is freed with this object."""

    def __init__(self, gpu: Gpu, size: int) -> None:
        self.address, self.size = int(checked(gpu.api.cuMemAlloc(max(size, 1)))), size
        self.lent = False
        """Whether another stream has been given it, and so may be reading it still."""
        weakref.finalize(self, gpu.release, gpu.api.cuMemFree, self.address).atexit = False


class DeviceArray:
    """A contiguous array on a CUDA device. `np.asarray` copies it to the host, and the `from_dlpack` of PyTorch, JAX or
    CuPy takes it with no copy."""

    __slots__ = ("address", "dtype", "gpu", "owner", "shape")

    def __init__(self, gpu: Gpu, address: int, dtype: np.dtype, shape: tuple[int, ...], owner: Any) -> None:
        self.gpu, self.address, self.dtype, self.shape, self.owner = gpu, address, dtype, shape, owner

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"DeviceArray({self.dtype}{list(self.shape)} on {self.gpu.title})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("an array on a device comes to the host only as a copy")
        with self.gpu:
            self.gpu.download(self.address, array := np.empty(self.shape, self.dtype))
        return np.asarray(array, dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DL_CUDA, self.gpu.number

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
    ) -> Any:
        """Its contents are ready for any stream, since a call waits for its kernels."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a DeviceArray is handed over only where it is, with no copy")
        if isinstance(self.owner, Memory) and stream not in (None, STREAM):
            self.owner.lent = True
        # NumPy makes the capsule, and keeps this array alive for it. It never reads the memory.
        layout = {"data": (self.address, False), "shape": self.shape, "typestr": f"<u{self.dtype.itemsize}"}
        capsule = np.asarray(SimpleNamespace(__array_interface__=layout, array=self)).__dlpack__()
        tensor, kind = _tensor_in(capsule), self.dtype.name.rstrip("0123456789")
        tensor.device_type, tensor.device_id = self.__dlpack_device__()
        tensor.code = next(code for code, name in _KINDS.items() if name == kind)
        return capsule


def is_on_device(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] == DL_CUDA


def borrowed(what: str, value: Any) -> DeviceArray:
    """Another library's array, whose memory stays alive for as long as the result does."""
    try:
        tensor = _tensor_in(capsule := value.__dlpack__(stream=STREAM))
    except (BufferError, RuntimeError) as error:
        raise IrkitError(f"{what} cannot be shared: {error}") from None
    if tensor.code not in _KINDS:
        raise IrkitError(f"{what} has dtype {value.dtype}, which irkit does not have")
    kind, shape = _KINDS[tensor.code], tuple(tensor.shape[: tensor.ndim])
    if tensor.strides and 0 not in shape:
        pitch = 1
        for extent, stride in zip(reversed(shape), reversed(tensor.strides[: tensor.ndim])):
            if extent > 1 and stride != pitch:
                raise IrkitError(f"{what} is not contiguous; make a contiguous copy of it first")
            pitch *= extent
    dtype = dtype_named(kind if kind == "bool" else f"{kind}{tensor.bits}")
    return DeviceArray(choose_gpu(str(tensor.device_id)), tensor.data + tensor.byte_offset, dtype, shape, capsule)


def device_array(value: Any, device: int | str | None = None) -> DeviceArray:
    """An array for programs of the `cuda` target. One that is on a CUDA device stays there and is not copied. Any other
    is copied to `device`, by default the first."""
    if is_on_device(value):
        return value if isinstance(value, DeviceArray) else borrowed("the array", value)
    gpu, array = choose_gpu(None if device is None else str(device)), np.asarray(value)
    if array.dtype.name.rstrip("0123456789") not in _KINDS.values():
        raise IrkitError(f"the array has dtype {array.dtype}, which irkit does not have")
    array = np.require(array, array.dtype.newbyteorder("="), ["C"])
    with gpu:
        gpu.upload((memory := Memory(gpu, array.nbytes)).address, array)
        checked(gpu.api.cuStreamSynchronize(STREAM))
    return DeviceArray(gpu, memory.address, array.dtype, array.shape, memory)
