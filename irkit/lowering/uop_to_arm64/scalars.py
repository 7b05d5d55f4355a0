"""Arithmetic on scalars.

An f32 or an f64 is lane 0 of a vector register. Anything else is in a general register, f16 and bf16 as their bits.
What is narrower than 32 bits is kept extended to 32, by its own signedness; the bits above those mean nothing.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any

from xdsl.ir import SSAValue

from irkit.analysis.sums import ZERO, Sum, combined
from irkit.dialects.types import BOOL, F16, F32, F64, INDEX, DType
from irkit.isa.arm64.table import FORMS, LETTERS
from irkit.lowering.uop_to_arm64.builder import Arm64Builder, Scalar, Test, as_sum, known, made_by

FLOAT_OPS = {name: f"f{name}" for name in ("add", "sub", "mul", "div", "neg", "abs", "sqrt")}
FLOAT_OPS |= {"floor": "frintm", "ceil": "frintp", "trunc": "frintz", "round": "frintn"}
MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
"""Each comparison, and the one that says the same of the operands the other way round."""
LOGIC = {"and": "and", "or": "orr", "xor": "eor"}
_UNSIGNED = {"lt": "lo", "le": "ls", "gt": "hi", "ge": "hs"}
_ORDERED = {"lt": "mi", "le": "ls"}
"""After `fcmp`, `lt` and `le` would be true of NaN."""


def in_vector_register(dtype: DType) -> bool:
    return dtype is F32 or dtype is F64


def _letter(dtype: DType) -> str:
    return LETTERS[dtype.bytes] if in_vector_register(dtype) else "x" if dtype.bits == 64 else "w"


def extended(b: Arm64Builder, x: SSAValue, dtype: DType) -> SSAValue:
    """After an instruction that may have left anything above the type's own bits."""
    return b(f"{'s' if dtype.kind == 'i' else 'u'}xt{LETTERS[dtype.bytes]}.w", x) if dtype.bits < 32 else x


def compare(b: Arm64Builder, name: str, dtype: DType, x: Scalar, y: Scalar) -> Test:
    if known(x) is not None:
        name, x, y = MIRRORED[name], y, x
    r, number, condition = _letter(dtype), known(y), name if dtype.kind == "i" else _UNSIGNED.get(name, name)
    if number is not None and abs(number) < 4096:
        return Test(f"{'cmp' if number >= 0 else 'cmn'}.{r}.imm", (b.register(x),), (abs(number),), condition)
    return Test(f"cmp.{r}", (b.register(x), b.register(y)), (), condition)


def apply(b: Arm64Builder, name: str, dtype: DType, args: Sequence[Scalar]) -> Scalar | None:
    """`dtype` is that of the last operand. None means that the operation is not a primitive."""
    if name == "select":
        instruction = f"{'fcsel' if in_vector_register(dtype) else 'csel'}.{_letter(dtype)}"
        return b.conditional(instruction, b.test(args[0]), *map(b.register, args[1:]))
    if dtype.kind == "f":
        return _on_floats(b, name, dtype, *map(b.register, args)) if in_vector_register(dtype) else None
    if dtype is INDEX and (found := combined(name, *map(as_sum, args))):
        return b.sum(found)
    if name in MIRRORED:
        return compare(b, name, dtype, *args)
    if len(args) == 1:
        return _unary(b, name, dtype, b.register(args[0]))
    x, y = args[::-1] if known(args[0]) is not None and name in ("add", "mul", *LOGIC) else args
    return _binary(b, name, dtype, b.register(x), y)


def _unary(b: Arm64Builder, name: str, dtype: DType, x: SSAValue) -> SSAValue:
    r = _letter(dtype)
    if dtype is BOOL:
        return b("eor.w.imm", x, 1)
    if name in ("neg", "not"):
        return extended(b, b(f"{'neg' if name == 'neg' else 'mvn'}.{r}", x), dtype)
    if name == "abs":
        return extended(b, b.conditional(f"csneg.{r}", compare(b, "ge", dtype, x, ZERO), x, x), dtype)
    x = b(f"uxt{LETTERS[dtype.bytes]}.w", x) if dtype.bits < 32 else x
    if name == "clz":
        return b.add(b(f"clz.{r}", x), min(0, dtype.bits - 32), r)
    return b("fmov.w.s", b("addv.16b", b("cnt.16b", b("fmov.d.x" if r == "x" else "fmov.s.w", x))))


def _binary(b: Arm64Builder, name: str, dtype: DType, x: SSAValue, other: Scalar) -> SSAValue:
    r, number, sign = _letter(dtype), known(other), "s" if dtype.kind == "i" else "u"
    if name in ("max", "min"):
        test = compare(b, "gt" if name == "max" else "lt", dtype, x, other)
        return b.conditional(f"csel.{r}", test, x, b.register(other))
    if name in ("shl", "shr"):
        return _shift(b, "lsl" if name == "shl" else "asr" if sign == "s" else "lsr", dtype, x, other)
    if number is not None and name in ("add", "sub"):
        return extended(b, b.add(x, number if name == "add" else -number, r), dtype)
    if name in LOGIC:
        mask = None if number is None else number % (1 << max(32, dtype.bits))
        if FORMS[f"{LOGIC[name]}.{r}.imm"].takes(mask):
            return b(f"{LOGIC[name]}.{r}.imm", x, mask)
        return b(f"{LOGIC[name]}.{r}", x, b.register(other))
    y = b.register(other)
    if name in ("add", "sub", "mul"):
        return extended(b, b(f"{name}.{r}", x, y), dtype)
    quotient = b(f"{sign}div.{r}", x, y)  # 0 if y is 0, and nothing traps
    if name == "rem":
        return b(f"msub.{r}", quotient, y, x)
    if not number:
        quotient = b.conditional(f"csinv.{r}", compare(b, "ne", dtype, y, ZERO), quotient, quotient)
    return extended(b, quotient, dtype)


def _shift(b: Arm64Builder, kind: str, dtype: DType, x: SSAValue, amount: Scalar) -> SSAValue:
    r, number = _letter(dtype), known(amount)
    is_immediate = number is not None and 0 < number < dtype.bits
    shifted = b(f"{kind}.{r}.imm", x, number) if is_immediate else b(f"{kind}.{r}", x, b.register(amount))
    return extended(b, shifted, dtype) if kind == "lsl" else shifted


def zeros_may_differ(b: Arm64Builder, name: str, dtype: DType, x: SSAValue, y: SSAValue) -> bool:
    """Of two zeros, irkit's `max` and `min` give the second, while `fmax` prefers +0 and `fmin` prefers -0."""

    def never(value: SSAValue, sign: int) -> bool:
        """Whether it is a constant that has no zero of this sign."""
        if value not in b.bits:
            return False
        lanes = struct.unpack("<4f" if dtype is F32 else "<2d", b.bits[value].to_bytes(16, "little"))
        return not any(lane == 0 and math.copysign(1, lane) == sign for lane in lanes)

    preferred = 1 if name == "max" else -1
    return not (never(x, preferred) or never(y, -preferred))


def sign_bit(b: Arm64Builder, dtype: DType) -> SSAValue:
    return b.vector(bytes(dtype.bytes - 1) + b"\x80")


def without_negation(t: str, x: SSAValue, y: SSAValue) -> tuple[bool, SSAValue, SSAValue]:
    """Whether a product is to be negated, and its factors then."""
    first, second = made_by(x, f"fneg.{t}"), made_by(y, f"fneg.{t}")
    return bool(first) != bool(second), first.operands[0] if first else x, second.operands[0] if second else y


def _on_floats(b: Arm64Builder, name: str, dtype: DType, *args: SSAValue) -> Scalar | None:
    f = _letter(dtype)
    if name in FLOAT_OPS:
        return b(f"{FLOAT_OPS[name]}.{f}", *args)
    if name in MIRRORED:
        return Test(f"fcmp.{f}", args, (), _ORDERED.get(name, name))
    if name == "fma":
        negated, x, y = without_negation(f, *args[:2])
        return b(f"{'fmsub' if negated else 'fmadd'}.{f}", x, y, args[2])
    if name == "copysign":
        return b("bit.16b", *args, sign_bit(b, dtype))
    if name in ("max", "min"):
        result = b(f"f{name}.{f}", *args)
        if zeros_may_differ(b, name, dtype, *args):
            return b.conditional(f"fcsel.{f}", Test(f"fcmp.{f}", args, (), "eq"), args[1], result)
        return result
    return None


def divide_by(b: Arm64Builder, value: Scalar, divisor: int, *, remainder: bool = False) -> Scalar:
    """An index that is not negative, by a constant. What is negative gives no more than 0 for a power of two."""
    if (number := known(value)) is not None:
        return Sum({}, number % divisor if remainder else number // divisor)
    if divisor == 1:
        return ZERO if remainder else value
    x, log = b.register(value), (divisor - 1).bit_length()
    if divisor.bit_count() == 1:
        return b("and.x.imm", x, divisor - 1) if remainder else b("asr.x.imm", x, log)
    quotient = b("lsr.x.imm", b("umulh.x", x, b.integer(-(-(1 << 63 + log) // divisor))), log - 1)
    return b("msub.x", quotient, b.integer(divisor), x) if remainder else quotient


def bitcast(b: Arm64Builder, value: Scalar, source: DType, target: DType) -> SSAValue:
    x = b.register(value)
    if in_vector_register(source) != in_vector_register(target):
        return b(f"fmov.{_letter(target)}.{_letter(source)}", x)
    return extended(b, x, target) if (source.kind == "i") != (target.kind == "i") else x


def cast(b: Arm64Builder, value: Scalar, source: DType, target: DType) -> Scalar | None:
    x: Any = b.register(value)
    if source.wide is not source or target.wide is not target:
        if (source, target) == (F16, F32):
            return b("fcvt.s.h", b("fmov.s.w", x))
        return b("fmov.w.s", b("fcvt.h.s", x)) if (source, target) == (F32, F16) else None
    if target is BOOL:
        return apply(b, "ne", source, [x, b.vector(bytes(1)) if source.kind == "f" else ZERO])
    types = f"{_letter(target)}.{_letter(source)}"
    if source.kind == "f" and target.kind == "f":
        return x if source is target else b(f"fcvt.{types}", x)
    if target.kind == "f":
        return b(f"{'s' if source.kind == 'i' else 'u'}cvtf.{types}", x)
    if source.kind == "f":  # it saturates, and makes NaN 0
        x = b(f"fcvtz{'s' if target.kind == 'i' else 'u'}.{types}", x)
        for name, limit in zip(("max", "min"), target.limits if target.bits < 32 else ()):
            x = _binary(b, name, target, x, Sum({}, limit)) if limit else x
        return x
    if target.bits == 64 > source.bits:
        return b("sxtw.x" if source.kind == "i" else "mov.w", x)
    fits = target.limits[0] <= source.limits[0] and source.limits[1] <= target.limits[1]
    return x if fits else extended(b, x, target)
