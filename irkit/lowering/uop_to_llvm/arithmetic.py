"""Scalar operations in LLVM's terms. `legalize` has guarded the cases that LLVM leaves undefined."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.ir import SSAValue

from irkit.dialects.types import BOOL, F16, F32, I16, I32, DType, dtype_of, integer, lanes_of
from irkit.lowering.uop_to_llvm.builder import LlvmBuilder, in_registers

_FLOAT_OPS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "neg": "fneg"}
_FLOAT_INTRINSICS = {name: name for name in ("floor", "ceil", "trunc", "copysign", "sqrt", "fma")}
_FLOAT_INTRINSICS |= {"abs": "fabs", "round": "roundeven"}
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def apply(b: LlvmBuilder, name: str, dtype: DType, args: Sequence[SSAValue], known: Sequence[Any]) -> SSAValue | None:
    """`dtype` is that of the last operand, and `known` holds the value of each operand that is a constant. None means
    that the operation is not a primitive."""
    if name == "select":
        return b.select(*args)
    if dtype.kind == "f":
        return _on_floats(b, name, args, known) if dtype.bits > 16 else None
    x, sign = args[0], "s" if dtype.kind == "i" else "u"
    match name:
        case "add" | "sub" | "mul" | "and" | "or" | "xor":
            return b.value(name, args)
        case "eq" | "ne" | "lt" | "le" | "gt" | "ge":
            return b.compare(name if name in ("eq", "ne") else sign + name, *args)
        case "max" | "min":
            return b.intrinsic(sign + name, args)
        case "neg":
            return b.value("sub", [b.like(x, 0), x])
        case "not":
            return b.value("xor", [x, b.like(x, -1)])
        case "popcnt":
            return b.intrinsic("ctpop", args)
        case "abs" | "clz":
            return b.intrinsic("abs" if name == "abs" else "ctlz", [x, b.constant(False, BOOL)])
        case "shl":
            return b.value(name, args)
        case "shr":
            return b.value("ashr" if sign == "s" else "lshr", args)
    return b.value(sign + name, args)


def _on_floats(b: LlvmBuilder, name: str, args: Sequence[SSAValue], known: Sequence[Any]) -> SSAValue | None:
    if name in _FLOAT_OPS:
        return b.value(_FLOAT_OPS[name], args)
    if name in _FLOAT_INTRINSICS:
        return b.intrinsic(_FLOAT_INTRINSICS[name], args)
    if name in _COMPARISONS:
        return b.compare("une" if name == "ne" else f"o{name}", *args)
    return _extreme(b, "gt" if name == "max" else "lt", args, known) if name in ("max", "min") else None


def _extreme(b: LlvmBuilder, beats: str, args: Sequence[SSAValue], known: Sequence[Any]) -> SSAValue:
    """x86 has one instruction for `a > b ? a : b`, which suits unless a NaN or the sign of a zero is at stake."""
    x, y = args
    x_is_number, y_is_number = (value is not None and value == value for value in known)
    if y_is_number and known[1] != 0:
        return b.select(b.compare(f"o{beats}", y, x), y, x)
    if y_is_number:
        return b.select(b.compare(f"u{beats}", x, y), x, y)
    chosen = b.select(b.compare(f"o{beats}", x, y), x, y)
    if x_is_number:
        return chosen
    if lanes_of(x) == 1:
        return b.select(b.compare("uno", x, x), x, chosen)
    # All ones is a NaN, and setting bits is cheaper than a blend.
    ones = b.convert("sext", b.compare("uno", x, x), integer(dtype_of(x).bits))
    return b.value("bitcast", [b.value("or", [b.value("bitcast", [chosen], ones.type), ones])], x.type)


def scale(b: LlvmBuilder, x: SSAValue, exponent: SSAValue) -> SSAValue:
    """`ldexp` by AVX-512's `scalef`, a whole register at a time."""
    dtype, lanes = dtype_of(x), lanes_of(x)
    full = 512 // dtype.bits
    if lanes == 1:
        return b.shuffle(result := scale(b, b.splat(x, full), b.splat(exponent, full)), result, [0])
    if lanes != full:
        result = x
        for start in range(0, lanes, full):
            part = scale(b, *(b.shuffle(v, v, [min(start + n, lanes - 1) for n in range(full)]) for v in (x, exponent)))
            spread = b.shuffle(part, part, [n % full for n in range(lanes)])
            result = b.shuffle(result, spread, [n + lanes if start <= n < start + full else n for n in range(lanes)])
        return result
    name, current_rounding = f"x86.avx512.mask.scalef.p{'s' if dtype is F32 else 'd'}.512", b.constant(4, I32)
    return b.intrinsic(name, [x, exponent, x, b.constant(-1, integer(full)), current_rounding])


def cast(b: LlvmBuilder, x: SSAValue, source: DType, target: DType) -> SSAValue | None:
    to = in_registers(target)
    if source.wide is not source or target.wide is not target:
        if (source, target) == (F16, F32):
            return b.convert("fpext", b.convert("bitcast", x, F16), F32)
        return b.convert("bitcast", b.convert("fptrunc", x, F16), I16) if (source, target) == (F32, F16) else None
    if target is BOOL:
        return b.compare("une" if source.kind == "f" else "ne", x, b.like(x, 0))
    if source.kind == "f" and target.kind != "f":
        return b.convert("fptosi" if target.kind == "i" else "fptoui", x, to)
    if source.kind != "f" and target.kind == "f":
        return b.convert("sitofp" if source.kind == "i" else "uitofp", x, to)
    if source.bits == target.bits:
        return x
    if source.kind == "f":
        return b.convert("fpext" if source.bits < target.bits else "fptrunc", x, to)
    return b.convert("trunc" if source.bits > target.bits else "sext" if source.kind == "i" else "zext", x, to)
