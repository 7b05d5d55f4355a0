"""Arithmetic on vectors. What NEON has no instruction for is done one lane at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.ir import SSAValue

from irkit.dialects.types import BOOL, F16, F32, INDEX, DType
from irkit.isa.arm64.table import ARRANGEMENTS, FORMS
from irkit.lowering.uop_to_arm64 import scalars
from irkit.lowering.uop_to_arm64.builder import Arm64Builder, Scalar, made_by
from irkit.lowering.uop_to_arm64.lanes import (
    REGISTER,
    Vector,
    constant,
    each,
    extract,
    from_scalars,
    narrowed,
    resized,
    shuffle,
    widened,
)
from irkit.lowering.uop_to_arm64.scalars import FLOAT_OPS, LOGIC, MIRRORED

_COMPARISONS = {
    "f": {"eq": "fcmeq", "gt": "fcmgt", "ge": "fcmge"},
    "i": {"eq": "cmeq", "gt": "cmgt", "ge": "cmge"},
    "u": {"eq": "cmeq", "gt": "cmhi", "ge": "cmhs"},
}


def _like(b: Arm64Builder, x: Vector, number: int) -> Vector:
    return constant(b, number.to_bytes(x.size, "little"), x.size, x.lanes)


def _by_lane(
    b: Arm64Builder, args: Sequence[Vector], source: DType, target: DType, apply: Callable[..., Any]
) -> Vector:
    return from_scalars(b, [apply(*(extract(b, x, n, source) for x in args)) for n in range(args[0].lanes)], target)


def _compare(b: Arm64Builder, name: str, kind: str, x: Vector, y: Vector) -> Vector:
    if name == "ne":
        return each(b, "mvn.16b", _compare(b, "eq", kind, x, y))
    if name in ("lt", "le"):
        name, x, y = MIRRORED[name], y, x
    return each(b, f"{_COMPARISONS[kind][name]}.T", x, y)


def select(b: Arm64Builder, mask: Vector, then: Vector, otherwise: Vector) -> Vector:
    parts = []
    for m, x, y in zip(resized(b, mask, then.size).parts, then.parts, otherwise.parts):
        if inverted := made_by(m, "mvn.16b"):
            m, x, y = inverted.operands[0], y, x
        if b.bits.get(y) == 0:
            parts.append(b("and.16b", x, m))
        else:
            parts.append(b("bic.16b", y, m) if b.bits.get(x) == 0 else b("bsl.16b", m, x, y))
    return then._replace(parts=parts)


def apply(b: Arm64Builder, name: str, dtype: DType, args: Sequence[Vector]) -> Vector | None:
    """`dtype` is that of the last operand. None means that the operation is not a primitive."""
    if dtype is BOOL:
        args, name = [resized(b, x, args[0].size) for x in args], {"max": "or", "min": "and"}.get(name, name)
    if name == "select":
        return select(b, *args)
    if dtype.wide is not dtype:
        return None
    if name in MIRRORED:
        return _compare(b, name, dtype.kind.replace("b", "u"), *args)
    if dtype.kind == "f":
        return _on_floats(b, name, dtype, *args)
    x, sign = args[0], "s" if dtype.kind == "i" else "u"
    if name in LOGIC or name == "not":
        return each(b, f"{LOGIC.get(name, 'mvn')}.16b", *args)
    if name in ("max", "min"):
        return _extreme(b, name, dtype.kind, *args)
    if name in ("shl", "shr"):
        return _shift(b, name, sign, *args)
    if name == "popcnt":
        x = each(b, "cnt.16b", x)
        for size in (2, 4, 8)[: x.size.bit_length() - 1]:
            x = each(b, f"uaddlp.{ARRANGEMENTS[size]}", x)
        return x
    if name == "mul":
        for factor, other in (args, args[::-1]):
            if (number := _uniform(b, factor) or 0).bit_count() == 1:
                return each(b, "shl.T", other, number.bit_length() - 1)
    if f"{name}.{x.t}" in FORMS:
        return each(b, f"{name}.T", *args)
    return _by_lane(b, args, dtype, dtype, lambda *lanes: scalars.apply(b, name, dtype, lanes))


def _uniform(b: Arm64Builder, x: Vector) -> int | None:
    """The bits of each lane, if they are one constant."""
    if x.parts[0] not in b.bits or len(set(x.parts)) > 1:
        return None
    data = b.bits[x.parts[0]].to_bytes(REGISTER, "little")
    return int.from_bytes(data[: x.size], "little") if data == data[: x.size] * (REGISTER // x.size) else None


def _extreme(b: Arm64Builder, name: str, kind: str, x: Vector, y: Vector) -> Vector:
    if x.size < 8:
        return each(b, f"{'s' if kind == 'i' else 'u'}{name}.T", x, y)
    return select(b, _compare(b, "gt" if name == "max" else "lt", kind, x, y), x, y)


def _shift(b: Arm64Builder, name: str, sign: str, x: Vector, amount: Vector) -> Vector:
    """The hardware reads the low byte of an amount, shifts right if that is negative, and allows the whole width."""
    if 0 < (number := _uniform(b, amount) or 0) < 8 * x.size:
        return each(b, "shl.T" if name == "shl" else f"{sign}shr.T", x, number)
    amount = _extreme(b, "min", "u", amount, _like(b, x, 8 * x.size))
    return each(b, f"{sign}shl.T", x, amount if name == "shl" else each(b, "neg.T", amount))


def _product(b: Arm64Builder, name: str, t: str, x: SSAValue, y: SSAValue, *addend: SSAValue) -> SSAValue:
    """A factor that is one lane, repeated, is read from where it is."""
    for vector, factor in ((x, y), (y, x)):
        if repeat := made_by(factor, f"dup.{t}.lane"):
            return b(f"{name}.{t}.lane", *addend, vector, *repeat.operands, *repeat.immediates)
    return b(f"{name}.{t}", *addend, x, y)


def _on_floats(b: Arm64Builder, name: str, dtype: DType, *args: Vector) -> Vector | None:
    first, parts = args[0], []
    if name in ("mul", "fma"):
        for x, y, *addend in zip(*(arg.parts for arg in args)):
            negated, x, y = scalars.without_negation(first.t, x, y) if addend else (False, x, y)
            parts.append(_product(b, "fmls" if negated else "fmla" if addend else "fmul", first.t, x, y, *addend))
        return first._replace(parts=parts)
    if name in FLOAT_OPS:
        return each(b, f"{FLOAT_OPS[name]}.T", *args)
    if name == "copysign":
        return each(b, "bit.16b", *args, scalars.sign_bit(b, dtype))
    if name in ("max", "min"):
        result = each(b, f"f{name}.T", *args)
        if any(scalars.zeros_may_differ(b, name, dtype, x, y) for x, y in zip(first.parts, args[1].parts)):
            return select(b, each(b, "fcmeq.T", *args), args[1], result)
        return result
    return None


def divide_by(b: Arm64Builder, x: Vector, divisor: int, *, remainder: bool) -> Vector:
    return _by_lane(b, [x], INDEX, INDEX, lambda lane: scalars.divide_by(b, lane, divisor, remainder=remainder))


def cast(b: Arm64Builder, x: Vector, source: DType, target: DType) -> Vector | None:
    if (source.wide is not source or target.wide is not target) and {source, target} != {F16, F32}:
        return None
    if source is target:
        return x
    if target is BOOL:
        return _compare(b, "ne", "f", x, _like(b, x, 0)) if source.kind == "f" else each(b, "cmtst.T", x, x)
    if source is BOOL:
        one = constant(b, target.numpy.type(1).tobytes(), target.bytes, x.lanes)
        return each(b, "and.16b", resized(b, x, target.bytes), one)
    if source.kind == "f":
        x = widened(b, x, "fcvtl") if x.size < target.bytes else x
        if target.kind == "f":
            return narrowed(b, x, "fcvtn") if x.size > target.bytes else x
        sign = "s" if target.kind == "i" else "u"
        x = each(b, f"fcvtz{sign}.T", x)
        while x.size > target.bytes:
            x = narrowed(b, x, f"{sign}qxtn")
        return x
    if target.kind == "f" and source.bytes > target.bytes:  # by way of f64 it would be rounded twice
        return _by_lane(b, [x], source, target, lambda lane: scalars.cast(b, lane, source, target))
    x = resized(b, x, target.bytes, signed=source.kind == "i")
    return each(b, f"{'s' if source.kind == 'i' else 'u'}cvtf.T", x) if target.kind == "f" else x


def reduce(b: Arm64Builder, combiner: str, dtype: DType, x: Vector) -> Scalar | None:
    """Floats are combined in the order that `uop.reduce` states. For integers the order makes no difference."""
    name = {"or": "max", "and": "min"}.get(combiner, combiner) if dtype is BOOL else combiner
    across = f"{'' if name == 'add' else 's' if dtype.kind == 'i' else 'u'}{name}v.{x.t}"
    while x.lanes > 1:
        if x.lanes * x.size == REGISTER and dtype.kind != "f" and across in FORMS:
            return extract(b, each(b, across, x), 0, dtype)
        if x.lanes == 2 and scalars.in_vector_register(dtype):
            if name == "add":
                return b(f"faddp.{x.t[-1]}", *x.parts)
            return scalars.apply(b, name, dtype, [extract(b, x, n, dtype) for n in (0, 1)])
        halves = [shuffle(b, x, x, range(start, start + x.lanes // 2)) for start in (0, x.lanes // 2)]
        if (combined := apply(b, combiner, dtype, halves)) is None:
            return None
        x = combined
    return extract(b, x, 0, dtype)
