"""Which constants one instruction can make. Each answer is a form's name and then its immediates."""

from __future__ import annotations

import struct
from functools import cache
from typing import Any

from irkit.isa.arm64.table import FORMS


def _shifted(value: int, width: int, field: int) -> tuple[int, int] | None:
    """A number of `field` bits and a multiple of that many to shift it by."""
    return next(((value >> n, n) for n in range(0, width, field) if not value & ~((1 << field) - 1 << n)), None)


@cache
def integer_constant(value: int) -> tuple[Any, ...] | None:
    """For 64 bits, unsigned. Writing a w register clears the upper half."""
    for r, width in [("x", 64), ("w", 32)] if value < 1 << 32 else [("x", 64)]:
        for name, bits in (("movz", value), ("movn", ~value % (1 << width))):
            if found := _shifted(bits, width, 16):
                return f"{name}.{r}", *found
        if FORMS[f"mov.{r}.mask"].takes(value):
            return f"mov.{r}.mask", value
    return None


@cache
def vector_constant(bits: int) -> tuple[Any, ...] | None:
    data = bits.to_bytes(16, "little")
    if data == data[:1] * 16:
        return ("movi.16b", data[0]) if bits else ("movi.2d.zero",)
    for t, size in (("8h", 2), ("4s", 4)):
        lane = bits % (1 << 8 * size)
        for name, value in (("movi", lane), ("mvni", ~lane % (1 << 8 * size))):
            if data == data[:size] * (16 // size) and (found := _shifted(value, 8 * size, 8)):
                return f"{name}.{t}", *found
    for t, code, size in (("4s", "<f", 4), ("2d", "<d", 8)):
        [number] = struct.unpack_from(code, data)
        if data == data[:size] * (16 // size) and FORMS[f"fmov.{t}"].takes(number):
            return f"fmov.{t}", number
    return None
