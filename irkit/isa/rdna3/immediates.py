"""Immediates with a structure of their own: wait counts, delays, hardware registers, messages and swizzles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from irkit.core.diagnostics import IrkitError
from irkit.isa.rdna3.formats import Field

_DEPENDENCIES = ["NO_DEP", *(f"VALU_DEP_{n}" for n in (1, 2, 3, 4)), *(f"TRANS32_DEP_{n}" for n in (1, 2, 3))]
_DEPENDENCIES += ["FMA_ACCUM_CYCLE_1", *(f"SALU_CYCLE_{n}" for n in (1, 2, 3))]
_VALUE_NAMES = {"instid0": _DEPENDENCIES, "instid1": _DEPENDENCIES}
_VALUE_NAMES["instskip"] = ["SAME", "NEXT", *(f"SKIP_{n}" for n in (1, 2, 3, 4))]

# fmt: off
PARTS = {
    "waitcnt": {"vmcnt": Field(15, 10), "expcnt": Field(2, 0), "lgkmcnt": Field(9, 4)},
    "depctr": {
        "depctr_hold_cnt": Field(7, 7), "depctr_sa_sdst": Field(0, 0), "depctr_va_vdst": Field(15, 12),
        "depctr_va_sdst": Field(11, 9), "depctr_va_ssrc": Field(8, 8), "depctr_va_vcc": Field(1, 1),
        "depctr_vm_vsrc": Field(4, 2),
    },
    "delay": {"instid0": Field(3, 0), "instskip": Field(6, 4), "instid1": Field(10, 7)},
}
_HARDWARE_REGISTERS = {number: f"HW_REG_{name}" for number, name in {
    1: "MODE", 2: "STATUS", 3: "TRAPSTS", 5: "GPR_ALLOC", 6: "LDS_ALLOC", 7: "IB_STS", 15: "SH_MEM_BASES",
    18: "PERF_SNAPSHOT_PC_LO", 19: "PERF_SNAPSHOT_PC_HI", 20: "FLAT_SCR_LO", 21: "FLAT_SCR_HI", 23: "HW_ID1",
    24: "HW_ID2", 27: "PERF_SNAPSHOT_DATA", 29: "SHADER_CYCLES",
}.items()}
_MESSAGES = {number: f"MSG_{name}" for number, name in {
    1: "INTERRUPT", 2: "HS_TESSFACTOR", 3: "DEALLOC_VGPRS", 5: "STALL_WAVE_GEN", 6: "HALT_WAVES", 9: "GS_ALLOC_REQ",
    128: "RTN_GET_DOORBELL", 129: "RTN_GET_DDID", 130: "RTN_GET_TMA", 131: "RTN_GET_REALTIME", 132: "RTN_SAVE_WAVE",
    133: "RTN_GET_TBA", 134: "RTN_GET_TBA_TO_PC",
}.items()}
# fmt: on
VERSIONS = {"UC_VERSION_GFX7": 0, "UC_VERSION_GFX10": 4, "UC_VERSION_GFX11": 6, "UC_VERSION_GFX12": 9}
TYPES = {*PARTS, "number", "decimal", "hex", "branch", "hwreg", "message", "version"}


def checked(what: str, value: Any, allowed: Sequence[int], names: Mapping[int, str] = {}) -> int:
    value = next((number for number, name in names.items() if name == value), value)
    if not isinstance(value, Integral) or int(value) not in allowed:
        span = isinstance(allowed, range)
        choices = f"from {allowed[0]} to {allowed[-1]}" if span else f"one of {', '.join(map(str, allowed))}"
        raise IrkitError(f"{what} must be {choices}{' or a known name' if names else ''}, not {value!r}")
    return int(value)


def _default(type: str, field: Field) -> int:
    """A count that is left out is not waited for."""
    return 0 if type == "delay" else field.mask


def pack(type: str, parts: Mapping[str, Any]) -> int:
    if unknown := parts.keys() - PARTS[type].keys():
        raise IrkitError(f"expected {' or '.join(PARTS[type])}, not '{min(unknown)}'")
    word = 0
    for name, field in PARTS[type].items():
        names, value = dict(enumerate(_VALUE_NAMES.get(name, ()))), parts.get(name, _default(type, field))
        word = field.set(word, checked(name, value, range(len(names) or field.mask + 1), names))
    return word


def hwreg(register: str | int, offset: int = 0, size: int = 32) -> int:
    number = checked("a hardware register", register, range(64), _HARDWARE_REGISTERS)
    return number | checked("the offset", offset, range(32)) << 6 | checked("the size", size, range(1, 33)) - 1 << 11


def sendmsg(message: str | int, operation: int = 0, stream: int = 0) -> int:
    checked("the operation", operation, [0])
    checked("the stream", stream, [0])
    return checked("a message", message, range(256), _MESSAGES)


def swizzle(mode: str, *args: Any) -> int:
    """The offset of a `ds_swizzle_b32`. Most modes are three five-bit masks: and, or, xor."""
    sizes, lane = [2, 4, 8, 16, 32], range(32)
    match mode, *args:
        case "QUAD_PERM", _, _, _, _:
            return 0x8000 | sum(checked("a lane", x, range(4)) << 2 * n for n, x in enumerate(args))
        case "BITMASK_PERM", str(pattern) if len(pattern) == 5 and set(pattern) <= set("01pi"):
            bits = {"0": 0, "p": 1, "1": 1 << 5, "i": 1 | 1 << 10}
            return sum(bits[letter] << n for n, letter in enumerate(reversed(pattern)))
        case "BROADCAST", size, source:
            count = checked("the size", size, sizes)
            return 32 - count | checked("the lane", source, range(count)) << 5
        case "SWAP", size:
            return 31 | checked("the size", size, [1, *sizes[:-1]]) << 10
        case "REVERSE", size:
            return 31 | checked("the size", size, sizes) - 1 << 10
        case "ROTATE", direction, distance:
            return 0xC000 | checked("the direction", direction, [0, 1]) << 10 | checked("the size", distance, lane) << 5
        case "FFT", mask:
            return 0xE000 | checked("the mask", mask, lane)
    raise IrkitError(f"swizzle({', '.join(map(str, (mode, *args)))}) is not a swizzle")


FUNCTIONS: dict[str, Any] = {"hwreg": hwreg, "sendmsg": sendmsg, "swizzle": swizzle}


def swizzle_text(value: int) -> str:
    keep, force, flip = value & 31, value >> 5 & 31, value >> 10 & 31
    pattern = "".join("01pi"[(keep >> n & 1) * 2 + ((force | flip) >> n & 1)] for n in reversed(range(5)))
    candidates: list[tuple[Any, ...]] = [
        ("FFT", keep),
        ("ROTATE", flip & 1, force),
        ("QUAD_PERM", *(value >> 2 * n & 3 for n in range(4))),
        ("SWAP", flip),
        ("REVERSE", flip + 1),
        ("BROADCAST", 32 - keep, force),
        ("BITMASK_PERM", pattern),
    ]
    for mode, *args in candidates:
        try:
            if swizzle(mode, *args) == value:
                return f"swizzle({mode},{','.join(map(repr, args))})".replace("'", '"')
        except IrkitError:
            continue
    return str(value)


def immediate_text(type: str, value: int) -> str:
    """By name only where the names give back the same bits."""
    if type in PARTS:
        fields = PARTS[type]
        values: dict[str, Any] = {name: field.get(value) for name, field in fields.items()}
        named = all(values[name] < len(_VALUE_NAMES[name]) for name in values.keys() & _VALUE_NAMES.keys())
        if not named or pack(type, values) != value:
            return f"{value:#x}"
        shown = [name for name, field in fields.items() if values[name] != _default(type, field)]
        if type == "delay":
            return " | ".join(f"{name}({_VALUE_NAMES[name][values[name]]})" for name in shown) or "0"
        return " ".join(f"{name}({values[name]})" for name in shown or fields)
    if type == "hwreg":
        part = f", {value >> 6 & 31}, {(value >> 11) + 1}" if value >> 6 != 31 << 5 else ""
        return f"hwreg({_HARDWARE_REGISTERS.get(value & 63, value & 63)}{part})"
    if type == "message" and value < 256:
        return f"sendmsg({_MESSAGES.get(value, f'{value}, 0, 0')})"
    if type == "version" and value in VERSIONS.values():
        return next(name for name, number in VERSIONS.items() if number == value)
    return f"{value:#x}" if type == "hex" or (type in ("number", "version") and value > 64) else str(value)
