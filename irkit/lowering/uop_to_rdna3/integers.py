"""Integer and boolean operations. An integer of fewer than 32 bits is kept extended to a word, by its own sign."""

from __future__ import annotations

import operator
from typing import Any

from xdsl.ir import Block

from irkit.dialects.rdna3 import SCALAR, VECTOR
from irkit.dialects.types import I32, I64, U32, U64, DType
from irkit.lowering.uop_to_rdna3.builder import (
    ONES,
    Rdna3Builder,
    Words,
    block_taking,
    constant,
    is_scalar,
    known,
)

_ON_WORDS: dict[str, tuple[str, str, Any]] = {
    "add": ("add_i32", "add_nc_u32", operator.add),
    "sub": ("sub_i32", "sub_nc_u32", operator.sub),
    "mul": ("mul_i32", "mul_lo_u32", operator.mul),
    "mul_hi": ("mul_hi_u32", "mul_hi_u32", lambda x, y: x * y >> 32),
    "and": ("and_b32", "and_b32", operator.and_),
    "or": ("or_b32", "or_b32", operator.or_),
    "xor": ("xor_b32", "xor_b32", operator.xor),
    "shl": ("lshl_b32", "lshlrev_b32", lambda x, n: x << n % 32),
    "shr_u": ("lshr_b32", "lshrrev_b32", lambda x, n: x >> n % 32),
    "shr_i": ("ashr_i32", "ashrrev_i32", lambda x, n: x - (x >> 31 << 32) >> n % 32),
    **{f"{name}_{kind}": (f"{name}_{kind}32", f"{name}_{kind}32", None) for name in ("min", "max") for kind in "iu"},
}
"""The scalar instruction, the vector one, and what they give for constants."""
_ON_MASKS = {"and": "and", "min": "and", "or": "or", "max": "or", "xor": "xor", "ne": "xor", "eq": "xnor"}
_ON_MASKS |= {"gt": "and_not1", "ge": "or_not1"}
RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")


def word(b: Rdna3Builder, name: str, x: Words, second: Words | int) -> Words:
    """On the scalar unit if both operands are there."""
    y, (scalar, vector, fold) = constant(second) if isinstance(second, int) else second, _ON_WORDS[name]
    if known(x) is not None:
        if fold and known(y) is not None:
            return constant(fold(x[0], y[0]))
        if name in ("add", "mul", "mul_hi", "and", "or", "xor"):
            x, y = y, x
    if (number := known(y)) == 0 and fold:
        return y if name in ("mul", "mul_hi", "and") else x
    if name == "mul" and number and number.bit_count() == 1:
        return word(b, "shl", x, number.bit_length() - 1)
    if name == "mul" and number == ONES:
        return word(b, "sub", (0,), x)
    if is_scalar(x, y):
        return b.s(scalar, x, y)
    swapped = "rev" in vector or (name != "sub" and is_scalar(y))  # the short form wants a VGPR last
    return b.v(vector, *((y, x) if swapped else (x, y)))


def resize(b: Rdna3Builder, x: Words, size: int, kind: str = "i") -> Words:
    return x[:size] if size <= len(x) else x + (word(b, "shr_i", x, 31) if kind == "i" else (0,))


def wrap(b: Rdna3Builder, x: Words, dtype: DType) -> Words:
    """Extends the low bits of a word."""
    if dtype.bits >= 32:
        return x
    if dtype.kind != "i":
        return word(b, "and", x, (1 << dtype.bits) - 1)
    return b.s(f"sext_i32_i{dtype.bits}", x) if is_scalar(x) else b.v("bfe_i32", x, 0, dtype.bits)


def on_masks(b: Rdna3Builder, name: str, *args: Words) -> Words:
    if name == "not":
        return b.s("not_b32", *args)
    if name in ("lt", "le"):
        return on_masks(b, name.replace("l", "g"), *args[::-1])
    return b.both(*args) if name == "and" else b.s(f"{_ON_MASKS[name]}_b32", *args)


def compare(b: Rdna3Builder, name: str, kind: str, x: Words, y: Words | int) -> Words:
    return b.v(f"cmp_{name}_{kind}{32 * len(x)}", x, y)


def bitwise(b: Rdna3Builder, name: str, x: Words, y: Words) -> Words:
    return tuple(word(b, name, (p,), (q,))[0] for p, q in zip(x, y, strict=True))


def add(b: Rdna3Builder, x: Words, y: Words, name: str = "add") -> Words:
    if len(x) == 1:
        return word(b, name, x, y)
    low, carry = b.valu(f"v_{name}_co_u32", x[:1], y[:1])
    return low + b.v(f"{name}_co_ci_u32", x[1:], y[1:], carry)


def multiply(b: Rdna3Builder, x: Words, y: Words) -> Words:
    low = word(b, "mul", x[:1], y[:1])
    if len(x) == 1:
        return low
    across = word(b, "add", word(b, "mul", x[:1], y[1:]), word(b, "mul", x[1:], y[:1]))
    return low + word(b, "add", across, word(b, "mul_hi", x[:1], y[:1]))


def _shift(b: Rdna3Builder, name: str, dtype: DType, x: Words, amount: Words) -> Words:
    name, count = name if name == "shl" else f"shr_{dtype.kind}", amount[:1]
    return b.v(_ON_WORDS[name][1].replace("32", "64"), count, x) if x[1:] else word(b, name, x, count)


def _sign(b: Rdna3Builder, x: Words) -> Words:
    return word(b, "shr_i", x[-1:], 31) * len(x)


def _flip(b: Rdna3Builder, x: Words, sign: Words) -> Words:
    """Negates where `sign` is all ones."""
    return add(b, bitwise(b, "xor", x, sign), sign, "sub")


def _quotient_of_words(b: Rdna3Builder, x: Words, y: Words) -> Words:
    """A float's reciprocal and one Newton step leave the quotient at most 2 too small."""
    estimate = b.v("cvt_u32_f32", b.v("mul_f32", 0x4F7FFFFE, b.v("rcp_iflag_f32", b.v("cvt_f32_u32", y))))
    error = word(b, "mul", word(b, "sub", (0,), y), estimate)
    quotient = word(b, "mul_hi", x, word(b, "add", estimate, word(b, "mul_hi", estimate, error)))
    for _ in range(2):
        short = compare(b, "ge", "u", word(b, "sub", x, word(b, "mul", quotient, y)), y)
        quotient = b.select(short, word(b, "add", quotient, 1), quotient)
    return quotient


def _long_quotient(b: Rdna3Builder, x: Words, y: Words) -> Words:
    """A bit for each turn. The dividend leaves at the top of the register that the quotient enters."""
    loop, done = block_taking([(SCALAR, 1), (VECTOR, 2), (VECTOR, 2)]), Block()
    with b.loop(loop, [(64,), x, (0, 0)]) as (turns, bits, rest):
        rest = add(b, rest, rest)
        rest = word(b, "or", rest[:1], word(b, "shr_u", bits[1:], 31)) + rest[1:]
        fits, bits = compare(b, "ge", "u", rest, y), add(b, bits, bits)
        bits = word(b, "or", bits[:1], b.select(fits, (1,), (0,))) + bits[1:]
        turns, rest = word(b, "sub", turns, 1), b.select(fits, add(b, rest, y, "sub"), rest)
        passed = b.passed(loop, [turns, bits, rest])
        b.branch(b.compare_scalars("gt", turns, (0,)), loop, done, passed)
    b.start(done)
    return bits


def _quotient(b: Rdna3Builder, x: Words, y: Words, *, small: bool = False) -> Words:
    """Unsigned. `small` says that the dividend's top bit is clear."""
    if (divisor := known(y)) and divisor.bit_count() == 1:
        return _shift(b, "shr", U32, x, constant(divisor.bit_length() - 1, len(x)))
    if divisor and small and len(x) == 1:
        shift = divisor.bit_length() - 1
        return word(b, "shr_u", word(b, "mul_hi", x, (1 << 32 + shift) // divisor + 1), shift)
    return (_long_quotient if x[1:] else _quotient_of_words)(b, x, y)


def _divide(b: Rdna3Builder, name: str, dtype: DType, x: Words, y: Words) -> Words:
    if dtype.kind == "i":
        signs = _sign(b, x), _sign(b, y)
        quotient = _flip(b, _quotient(b, _flip(b, x, signs[0]), _flip(b, y, signs[1])), bitwise(b, "xor", *signs))
    else:
        quotient = _quotient(b, x, y)
    if name == "rem":
        return add(b, x, multiply(b, quotient, y), "sub")
    return quotient if known(y) else b.select(compare(b, "eq", "u", y, 0), (ONES,) * len(x), quotient)


def divide_by(b: Rdna3Builder, x: Words, divisor: int, *, modulo: bool) -> Words:
    """An index that is not negative, by a constant."""
    quotient = _quotient(b, x, y := constant(divisor, len(x)), small=True)
    return add(b, x, multiply(b, quotient, y), "sub") if modulo else quotient


def _count_bits(b: Rdna3Builder, name: str, dtype: DType, x: Words) -> Words:
    x, count = word(b, "and", x, (1 << dtype.bits) - 1) if dtype.bits < 32 else x, constant(0)
    for n, part in enumerate(zip(x)):
        if name == "popcnt":
            count = b.v("bcnt_u32_b32", part, count)
        else:  # the instruction gives all ones for 0
            count = word(b, "min_u", b.v("clz_i32_u32", part), word(b, "add", count, 32) if n else 32)
    padding = max(0, 32 - dtype.bits) if name == "clz" else 0
    return resize(b, word(b, "sub", count, padding), len(x), "u")


def apply(b: Rdna3Builder, name: str, dtype: DType, *args: Words) -> Words:
    x, y = args[0], args[-1]
    match name:
        case _ if name in RELATIONS:
            return compare(b, name, dtype.kind, x, y)
        case "and" | "or" | "xor":
            return bitwise(b, name, x, y)
        case "min" | "max" if len(x) == 1:
            return word(b, f"{name}_{dtype.kind}", x, y)
        case "min" | "max":
            return b.select(compare(b, "lt" if name == "min" else "gt", dtype.kind, x, y), x, y)
        case "popcnt" | "clz":
            return _count_bits(b, name, dtype, x)
        case "shr":
            return _shift(b, name, dtype, x, y)
        case "shl":
            result = _shift(b, name, dtype, x, y)
        case "add" | "sub":
            result = add(b, x, y, name)
        case "mul":
            result = multiply(b, x, y)
        case "neg":
            result = add(b, constant(0, len(x)), x, "sub")
        case "not":
            result = bitwise(b, "xor", x, (ONES,) * len(x))
        case "abs":
            result = _flip(b, x, _sign(b, x))
        case _:
            result = _divide(b, name, dtype, x, y)
    return wrap(b, result, dtype)


def holding(x: Words, kind: str = "i") -> DType:
    """The type that fills these words."""
    return {"i": (I32, I64), "u": (U32, U64)}[kind][len(x) - 1]
