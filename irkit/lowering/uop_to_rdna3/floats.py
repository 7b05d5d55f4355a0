"""Operations on f32 and f64, and conversions. Division and square roots are correctly rounded."""

from __future__ import annotations

from typing import Any

from irkit.dialects.types import BOOL, F16, F32, F64, DType
from irkit.isa.rdna3.operands import float_bits
from irkit.lowering.uop_to_rdna3 import integers
from irkit.lowering.uop_to_rdna3.builder import Negated, Rdna3Builder, Words, constant, is_scalar, known
from irkit.lowering.uop_to_rdna3.integers import word

_SIGN = 1 << 31
_ZERO_OR_INFINITY = 0x260
_DIRECT = {name: name for name in ("add", "mul", "fma", "floor", "ceil", "trunc", *integers.RELATIONS)}
_DIRECT |= {name: f"cmp_{name}" for name in integers.RELATIONS} | {"ne": "cmp_neq", "round": "rndne"}


class Floats:
    def __init__(self, b: Rdna3Builder, dtype: DType) -> None:
        self.b, self.dtype = b, dtype

    def number(self, value: float) -> Words:
        return constant(float_bits(value, self.dtype.name), self.dtype.bits // 32)

    def __call__(self, name: str, *args: Any) -> Words:
        return self.b.v(f"{name}_{self.dtype}", *(self.number(x) if isinstance(x, float) else x for x in args))

    def divide(self, x: Words, y: Words) -> Words:
        f, b = self, self.b
        x, y = b.in_vgprs(x), b.in_vgprs(y)
        below, (above, scaled) = f("div_scale", y, y, x), b.valu(f"v_div_scale_{self.dtype}", x, y, x)
        inverse, minus = f("rcp", below), Negated(below)
        for _ in range(len(x)):
            inverse = f("fma", f("fma", minus, inverse, 1.0), inverse, inverse)
        quotient = f("mul", above, inverse)
        if self.dtype is F32:
            quotient = f("fma", f("fma", minus, quotient, above), inverse, quotient)
        return f("div_fixup", f("div_fmas", f("fma", minus, quotient, above), inverse, quotient, scaled), y, x)

    def square_root(self, x: Words) -> Words:
        f, b, (least, power) = self, self.b, (2.0**-96, 32) if self.dtype is F32 else (2.0**-767, 256)
        tiny = f("cmp_lt", x, least)
        x = f("ldexp", x, b.select(tiny, (power,), (0,)))
        if self.dtype is F32:  # the instruction is within one place, so try both neighbours
            root = f("sqrt", x)
            down, up = word(b, "sub", root, 1), word(b, "add", root, 1)
            lower = b.select(f("cmp_le", f("fma", Negated(down), root, x), 0.0), down, root)
            root = b.select(f("cmp_gt", f("fma", Negated(up), root, x), 0.0), up, lower)
        else:  # Goldschmidt's iteration, then two of Newton's
            root, half = f("mul", x, estimate := f("rsq", x)), f("mul", estimate, 0.5)
            error = f("fma", Negated(half), root, 0.5)
            root, half = f("fma", root, error, root), f("fma", half, error, half)
            for _ in range(2):
                root = f("fma", f("fma", Negated(root), root, x), half, root)
        root = f("ldexp", root, b.select(tiny, constant(-power // 2), (0,)))
        return b.select(f("cmp_class", x, _ZERO_OR_INFINITY), x, root)

    def is_number(self, x: Words) -> bool:
        """Whether it is a constant other than NaN."""
        bits, infinity = known(x), float_bits(float("inf"), self.dtype.name)
        return bits is not None and bits % (1 << self.dtype.bits - 1) <= infinity

    def extreme(self, name: str, x: Words, y: Words) -> Words:
        """The instructions would drop a NaN."""
        beats, loses = ("gt", "le") if name == "max" else ("lt", "ge")
        if self.is_number(y):
            return self.b.select(self(f"cmp_{loses}", x, y), y, x)
        if self.is_number(x):
            return self.b.select(self(f"cmp_{beats}", x, y), x, y)
        return self.b.select(self.b.s("or_b32", self(f"cmp_{beats}", x, y), self("cmp_u", x, x)), x, y)

    def apply(self, name: str, *args: Words) -> Words | None:
        """None if the operation is not a primitive."""
        b, x, y = self.b, args[0], args[-1]
        match name:
            case "add" | "mul" if is_scalar(y):
                return self(name, y, x)
            case "sub":
                return self("sub", x, y) if self.dtype is F32 else self("add", x, Negated(y))
            case "neg":
                return x[:-1] + word(b, "xor", x[-1:], _SIGN)
            case "abs":
                return x[:-1] + word(b, "and", x[-1:], _SIGN - 1)
            case "copysign":
                return x[:-1] + b.v("bfi_b32", _SIGN - 1, x[-1:], y[-1:])
            case "max" | "min":
                return self.extreme(name, x, y)
            case "div":
                return self.divide(x, y)
            case "sqrt":
                return self.square_root(x)
            case "ldexp":
                return self("ldexp", x, self("cvt_i32", y))
        return self(_DIRECT[name], *args) if name in _DIRECT else None


def _to_integer(b: Rdna3Builder, x: Words, source: DType, target: DType) -> Words:
    (lowest, highest), kind, f = target.limits, target.kind, Floats(b, F64)
    if target.bits <= 32:
        x = b.v(f"cvt_{kind}32_{source}", x)
        return x if target.bits == 32 else word(b, f"max_{kind}", word(b, f"min_{kind}", x, highest), lowest)
    x = f("trunc", x if source is F64 else b.v("cvt_f64_f32", x))
    high = f("floor", f("ldexp", x, -32))
    result = f("cvt_u32", f("fma", high, -(2.0**32), x)) + f(f"cvt_{kind}32", high)
    result = b.select(f("cmp_ge", x, float(highest + 1)), constant(highest, 2), result)
    return b.select(f("cmp_le", x, float(lowest)), constant(lowest, 2), result)


def _from_integer(b: Rdna3Builder, x: Words, kind: str, target: DType) -> Words:
    if len(x) == 1:
        return b.v(f"cvt_{target}_{kind}32", x)
    low, high = x[:1], x[1:]
    if target is F32:  # bits that an f64 cannot hold become one sticky bit, so that only the last step rounds
        lowest = -(1 << 21) if kind == "i" else 0
        large = integers.compare(b, "ge", "u", word(b, "add", high, -lowest), (1 << 21) - lowest)
        sticky = word(b, "or", low, word(b, "add", word(b, "and", low, 0x7FF), 0x7FF))
        low = b.select(large, word(b, "and", sticky, ~0x7FF), low)
    wide = Floats(b, F64)("fma", b.v(f"cvt_f64_{kind}32", high), 2.0**32, b.v("cvt_f64_u32", low))
    return wide if target is F64 else b.v("cvt_f32_f64", wide)


def cast(b: Rdna3Builder, x: Words, source: DType, target: DType) -> Words | None:
    size = -(-target.bits // 32)
    if source is target:
        return x
    if source.wide is not source or target.wide is not target:
        if {source, target} != {F16, F32}:
            return None
        return integers.wrap(b, b.v(f"cvt_{target}_{source}", b.in_vgprs(x)), target)
    if source is BOOL:
        return b.select(x, Floats(b, target).number(1.0) if target.kind == "f" else constant(1, size), (0,) * size)
    if target is BOOL:
        return Floats(b, source)("cmp_neq", x, 0.0) if source.kind == "f" else integers.compare(b, "ne", "u", x, 0)
    if source.kind == "f":
        return b.v(f"cvt_{target}_{source}", x) if target.kind == "f" else _to_integer(b, x, source, target)
    if target.kind == "f":
        return _from_integer(b, x, source.kind, target)
    return integers.wrap(b, integers.resize(b, x, size, source.kind), target)
