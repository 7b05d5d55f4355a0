"""What a kernel finds when it starts: its memory, its arguments and its registers."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from irkit.backends.rdna3.state import LANES, LARGEST_REGION, REGION_ROW, Region, Wave, address_of
from irkit.core.diagnostics import IrkitError
from irkit.isa.rdna3.code_object import MOST_LDS, Argument, Kernel
from irkit.isa.rdna3.operands import EXEC

_FLOATS = {"half": 2, "float": 4, "double": 8}
Triple = tuple[int, ...]


def _natural_layout(args: Sequence[Any]) -> list[Argument]:
    arguments, end = [], 0
    for arg in args:
        pointer = arg is None or isinstance(arg, np.ndarray)
        size = 8 if pointer else max(1, getattr(arg, "nbytes", 4))
        arguments.append(Argument("global_buffer" if pointer else "by_value", end := end + -end % size, size))
        end += size
    return arguments


def _value_bytes(value: Any, argument: Argument) -> bytes:
    size = argument.size
    if isinstance(value, np.generic | np.ndarray):
        if value.nbytes != size or value.dtype.hasobject:
            raise IrkitError(f"takes {size} bytes, not the {value.nbytes} of this {value.dtype}")
        return value.tobytes()
    if isinstance(value, int) and argument.type not in _FLOATS:
        if not -(1 << 8 * size) <= 2 * value < 2 << 8 * size:
            raise IrkitError(f"takes {size} bytes, which cannot hold {value}")
        return (value % (1 << 8 * size)).to_bytes(size, "little")
    if isinstance(value, int | float) and size in _FLOATS.values() and argument.type in ("", *_FLOATS):
        return np.array(value, f"f{size}").tobytes()
    raise IrkitError(f"takes {argument.type or f'a number of {size} bytes'}, not {type(value).__name__}")


class Entry:
    def __init__(self, kernel: Kernel, args: Sequence[Any], groups: Triple, local: Triple) -> None:
        self.kernel, self.groups, self.local, self.lds_bytes = kernel, groups, local, kernel.lds_bytes
        self.regions: dict[int, tuple[str, np.ndarray]] = {}
        """What each is called in errors, and its memory."""
        self.add(Region.ARGUMENTS, "the kernel's arguments", self.arguments(args))
        if self.lds_bytes > MOST_LDS:
            raise IrkitError(f"a group has at most {MOST_LDS} bytes of LDS, not {self.lds_bytes}")
        grid = [n * m for n, m in zip(groups, local)]
        sizes = kernel.scratch_bytes, self.lds_bytes, 0, address_of(Region.ARGUMENTS)
        self.add(
            Region.DISPATCH, "the dispatch packet", struct.pack("<5H2x5I2Q16x", 2, self.axes, *local, *grid, *sizes)
        )
        image = bytearray(kernel.image)
        for place in kernel.pointers:
            struct.pack_into("<q", image, place, struct.unpack_from("<q", image, place)[0] + address_of(Region.IMAGE))
        self.add(Region.IMAGE, "the code object", image)

    @property
    def axes(self) -> int:
        return max(n + 1 for n in range(3) if not n or self.groups[n] * self.local[n] > 1)

    def add(self, region: int, name: str, data: bytes | bytearray) -> None:
        self.regions[region] = name, np.frombuffer(data, np.uint8)

    def arguments(self, args: Sequence[Any]) -> bytes:
        layout = _natural_layout(args) if self.kernel.arguments is None else self.kernel.arguments
        explicit = [argument for argument in layout if not argument.kind.startswith("hidden_")]
        if len(args) != len(explicit):
            raise IrkitError(f"'{self.kernel.name}' takes {len(explicit)} arguments, not {len(args)}")
        end = max((x.offset + x.size for x in layout), default=0)
        data = bytearray(end + -end % 64)  # a compiler may round a load up
        for n, (value, argument) in enumerate(zip(args, explicit)):
            try:
                data[argument.offset : argument.offset + argument.size] = self.argument(n, value, argument)
            except IrkitError as error:
                raise IrkitError(f"argument {n} of '{self.kernel.name}' {error.message}") from None
        hidden = {"hidden_grid_dims": self.axes, "hidden_dynamic_lds_size": self.lds_bytes - self.kernel.lds_bytes}
        for axis, count, size in zip("xyz", self.groups, self.local):
            hidden |= {f"hidden_block_count_{axis}": count, f"hidden_group_size_{axis}": size}
        for x in layout:
            if x.kind in hidden:
                data[x.offset : x.offset + x.size] = _value_bytes(hidden[x.kind], x)
        return bytes(data)

    def argument(self, n: int, value: Any, argument: Argument) -> bytes:
        if argument.kind == "by_value":
            return _value_bytes(value, argument)
        if argument.kind == "dynamic_shared_pointer":
            if not isinstance(value, int | np.integer) or value < 0:
                raise IrkitError("is local memory, so give its size in bytes")
            start = self.lds_bytes + -self.lds_bytes % 16
            self.lds_bytes = start + int(value)
            return _value_bytes(start, argument)
        if argument.kind != "global_buffer":
            raise IrkitError(f"is of the kind '{argument.kind}', which is not emulated")
        if value is None:
            return _value_bytes(0, argument)
        if not isinstance(value, np.ndarray) or value.dtype.hasobject or not value.dtype.isnative:
            raise IrkitError("takes a NumPy array of plain values in this machine's byte order")
        if not value.flags.c_contiguous or value.nbytes > LARGEST_REGION:
            raise IrkitError("must be C-contiguous and smaller than 4 GiB, since the kernel works on it in place")
        self.regions[region := Region.FIRST_BUFFER + 2 * n] = f"argument {n}", value
        return _value_bytes(address_of(region), argument)

    def table(self) -> np.ndarray:
        """A row for each region, and an empty one for all that lie beyond."""
        table = np.zeros((max(self.regions) + 2, len(REGION_ROW)), np.uint64)
        for region, (_, array) in self.regions.items():
            host, size = array.ctypes.data, array.nbytes
            whole_words = size + -size % 4 if host % 4 == 0 else size
            table[region] = host, size, size if array.flags.writeable else 0, min(whole_words, LARGEST_REGION)
        return table

    def group_id_places(self) -> list[int]:
        first, enabled = self.kernel.system_registers
        return [first + sum(enabled[:axis]) if enabled[axis] else Wave.TRASH for axis in range(3)]

    def waves(self, first_step: int) -> np.ndarray:
        """Each wave of a group, but for the group's ids. A register that nothing sets is all ones: NaN, or -1."""
        kernel, items = self.kernel, prod(self.local)
        count = -(-items // LANES)
        waves = np.full((count, Wave.VGPRS + kernel.vgprs * LANES), 0xFFFFFFFF, np.uint32)
        waves[:, EXEC : Wave.TRASH] = 0
        waves[:, EXEC] = [(1 << min(LANES, items - n * LANES)) - 1 for n in range(count)]
        waves[:, [Wave.MODE, Wave.LAST_VGPR, Wave.STEP]] = kernel.mode, kernel.vgprs - 1, first_step
        pointers = {"dispatch_ptr": address_of(Region.DISPATCH), "kernarg_ptr": address_of(Region.ARGUMENTS)}
        others = {"private_segment_buffer": [0] * 4, "private_segment_size": [kernel.scratch_bytes]}
        user = [
            word for x in kernel.user_registers for word in others.get(x) or divmod(pointers.get(x, 0), 1 << 32)[::-1]
        ]
        waves[:, : len(user)] = user
        first, enabled = kernel.system_registers
        if enabled[3]:
            waves[:, first + sum(enabled[:3])] = [(n == 0) << 31 | n << 20 | count for n in range(count)]
        ids = np.unravel_index(np.arange(count * LANES) % items, self.local, order="F")
        packed = sum(ids[axis] << 10 * axis for axis in range(kernel.item_axes))
        waves[:, Wave.VGPRS : Wave.VGPRS + LANES] = np.reshape(packed, (count, LANES))
        return waves
