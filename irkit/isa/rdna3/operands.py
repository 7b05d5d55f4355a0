"""Registers, constants and source modifiers: what an instruction takes."""

from __future__ import annotations

import math
import re
import struct
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from irkit.core.diagnostics import IrkitError

VGPR = 256
"""The operand code of `v0`."""
VCC, NULL, M0, EXEC, SCC = 106, 124, 125, 126, 253
APERTURES = {235: "src_shared_base", 236: "src_shared_limit", 237: "src_private_base", 238: "src_private_limit"}
_FILES = {"s": range(106), "ttmp": range(108, 124), "v": range(VGPR, 512)}
_NAMES = {(VCC, 1): "vcc_lo", (VCC + 1, 1): "vcc_hi", (VCC, 2): "vcc", (NULL, 1): "null", (M0, 1): "m0"}
_NAMES |= {(EXEC, 1): "exec_lo", (EXEC + 1, 1): "exec_hi", (EXEC, 2): "exec", (SCC, 1): "src_scc"}
_NAMES |= {(code, 1): name for code, name in APERTURES.items()}
ANY_WIDTH = {NULL, SCC, *APERTURES}

INLINE_INTEGERS = {128 + n: n for n in range(65)} | {192 + n: -n for n in range(1, 17)}
INLINE_FLOATS = dict(enumerate([0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532], 240))


class Source:
    """What `-x` and `abs(x)` apply to."""

    def __neg__(self) -> Any:
        return Modified(self, neg=True)

    def __abs__(self) -> Modified:
        return Modified(self, abs=True)


@dataclass(frozen=True, repr=False)
class Register(Source):
    code: int
    """As in a nine-bit source field."""
    count: int = 1
    half: int | None = None

    @property
    def is_vector(self) -> bool:
        return self.code >= VGPR

    @property
    def codes(self) -> range:
        return range(self.code, self.code + self.count)

    def _half(self, half: int) -> Register:
        if not self.is_vector or self.count > 1 or self.half is not None:
            raise IrkitError(f"only a single VGPR has halves, not {self}")
        return replace(self, half=half)

    l = property(lambda self: self._half(0))  # noqa: E741 - LLVM's name for the low half
    h = property(lambda self: self._half(1))

    def __repr__(self) -> str:
        for prefix, codes in _FILES.items():
            if self.code in codes:
                n = self.code - codes.start
                half = "" if self.half is None else "." + "lh"[self.half]
                return f"{prefix}{n}{half}" if self.count == 1 else f"{prefix}[{n}:{n + self.count - 1}]"
        return _NAMES[self.code, self.count]


def register_at(code: int, count: int) -> Register:
    if code in ANY_WIDTH or (code, count) in _NAMES:
        return Register(code, 1 if code in ANY_WIDTH else count)
    for prefix, codes in _FILES.items():
        if code in codes:
            return RegisterFile(prefix)[code - codes.start : code - codes.start + count - 1]
    raise IrkitError(f"no operand of {32 * count} bits has the code {code}")


class RegisterFile:
    """`s[4]`, or `s[4:7]`, which includes `s7` as it does in assembly."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def __getitem__(self, key: int | slice) -> Register:
        first, last, step = (key.start, key.stop, key.step) if isinstance(key, slice) else (key, key, None)
        codes = _FILES[self.prefix]
        name = f"{self.prefix}[{first}]" if first == last else f"{self.prefix}[{first}:{last}]"
        if not (isinstance(first, Integral) and isinstance(last, Integral) and step is None and first <= last):
            raise IrkitError(f"{name} is not a register: give a number, or the first and the last")
        start, count = int(first), int(last) - int(first) + 1
        if start < 0 or start + count > len(codes):
            raise IrkitError(f"there is no {name}: the last is {self.prefix}{len(codes) - 1}")
        if self.prefix != "v" and start % (alignment := min(4, 1 << (count - 1).bit_length())):
            raise IrkitError(f"{name} must start at a multiple of {alignment}")
        return Register(codes[start], count)

    def __repr__(self) -> str:
        return self.prefix


SPECIAL = {name: Register(code, count) for (code, count), name in _NAMES.items()}
REGISTER = re.compile(r"(v|s|ttmp)(?:(\d{1,9})|\[ *(\d{1,9}) *(?:: *(\d{1,9}) *)?\])(?:\.([lh]))?(?![\w.$])")


def register_of(match: re.Match[str]) -> Register:
    prefix, single, first, last, half = match.groups()
    register = RegisterFile(prefix)[int(single or first) : int(single or last or first)]
    return getattr(register, half) if half else register


@dataclass(frozen=True, repr=False)
class Literal(Source):
    """A constant that takes the literal word, even if an inline constant could stand for it."""

    value: int | float

    def __repr__(self) -> str:
        return f"lit({self.value:#x})" if isinstance(self.value, int) else f"lit({self.value})"


@dataclass(frozen=True)
class Modified:
    """A source with the `neg` or `abs` modifier. `abs` applies first."""

    source: Any
    neg: bool = False
    abs: bool = False

    def __neg__(self) -> Any:
        return replace(self, neg=not self.neg) if self.abs else self.source

    def __abs__(self) -> Modified:
        return Modified(self.source, abs=True)


@dataclass(frozen=True, repr=False)
class Off:
    """An address that is left out."""

    def __repr__(self) -> str:
        return "off"


@dataclass(frozen=True, repr=False)
class Label:
    """Among instructions it names a place, and as an operand it refers to that place."""

    name: str

    def __repr__(self) -> str:
        return self.name


def float_bits(value: float, type: str) -> int:
    """Rounded to nearest. A value that would become infinite or zero is an error."""
    letter = {"f16": "e", "f64": "d"}.get(type, "f")
    try:
        data = struct.pack(f"<{letter}", value)
    except OverflowError:
        raise IrkitError(f"{value} is too large for {type}") from None
    bits = int.from_bytes(data, "little")
    if type == "bf16":
        bits = 0x7FC0 if math.isnan(value) else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    if value and not bits & (1 << int(type[-2:]) - 1) - 1:
        raise IrkitError(f"{value} is too small for {type}")
    return bits


def inline_bits(code: int, type: str) -> int:
    """What an inline constant reads as in an operand of this float type's width."""
    if code in INLINE_INTEGERS:
        return INLINE_INTEGERS[code] % (1 << int(type[-2:]))
    return float_bits(INLINE_FLOATS[code], type) - (code == 248 and type == "bf16")  # hardware truncates 1/(2 pi)
