"""Formulas that work on the bits of numbers."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from irkit.lowering.formulas.tensor import Array, element, positions, ufunc

PHILOX_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
PHILOX_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
PHILOX_ROUNDS = 10


def _bits(x: Array, kind: str) -> Array:
    return x.view(f"{kind}{x.dtype.itemsize}")


def shift_right(kind: str, x: Array, amount: Array) -> Array:
    """As integers of kind `i` or `u`, whatever their own."""
    return (_bits(x, kind) >> _bits(amount, kind)).view(x.dtype)


def total_order_key(x: Array) -> Array:
    """Integers that sort as IEEE's total order does: -NaN, -inf, ..., -0, +0, ..., inf, NaN."""
    if element(x).kind != "f":
        return x
    bits = _bits(x, "i")
    return bits ^ ((bits >> (element(x).bits - 1)) & element(bits).limits[1])


def nan_last_key(x: Array) -> Array:
    """Integers that sort as NumPy does: the zeros are equal, and NaN comes last."""
    if element(x).kind != "f":
        return x
    key = total_order_key(x + 0)
    return np.where(x == x, key, element(key).limits[1])


@ufunc
def nextafter(x: Array, towards: Array) -> Array:
    bits = _bits(x, "i")
    stepped = np.where((x < towards) == (x > 0), bits + 1, bits - 1).view(x.dtype)
    smallest = np.copysign(np.full_like(bits, 1).view(x.dtype), towards)
    moved = np.where(x == towards, towards, np.where(x == 0, smallest, stepped))
    return np.where((x != x) | (towards != towards), x + towards, moved)


def multiply_high(x: Array, y: Array) -> Array:
    """The high half of the product, from halves of the operands. A signed shift makes it right for signed types."""
    half = element(x).bits // 2
    mask = (1 << half) - 1
    x_high, x_low, y_high, y_low = x >> half, x & mask, y >> half, y & mask
    middle = x_high * y_low + (((x_low * y_low) >> half) & mask)
    return x_high * y_high + (middle >> half) + ((x_low * y_high + (middle & mask)) >> half)


def reduce_precision(x: Array, *, exponent_bits: int, mantissa_bits: int) -> Array:
    """Round the mantissa to nearest even, then send what the narrower exponent cannot hold to infinity or zero."""
    if element(x).kind != "f" or exponent_bits < 1 or mantissa_bits < 0:
        raise ValueError("takes floats, and at least one exponent bit")
    own_mantissa = element(x).mantissa_bits
    own_exponent = element(x).bits - 1 - own_mantissa
    bits = _bits(abs(x), "u")
    if (dropped := own_mantissa - mantissa_bits) > 0:
        bits = (bits + (2 ** (dropped - 1) - 1) + ((bits >> dropped) & 1)) >> dropped << dropped
    if exponent_bits < own_exponent:
        own_bias, bias, field = 2 ** (own_exponent - 1) - 1, 2 ** (exponent_bits - 1) - 1, bits >> own_mantissa
        infinity = (2**own_exponent - 1) << own_mantissa
        bits = np.where(field <= own_bias - bias, 0, np.where(field > own_bias + bias, infinity, bits))
    return np.where(x != x, x if mantissa_bits else np.inf, np.copysign(bits.view(x.dtype), x))


def regrouped(x: Array, dtype: Any) -> Array:
    """The same bits in a type of another width. The narrow side has one more axis, from the low bits to the high."""
    before, after = (np.dtype(each if each == np.bool_ else f"u{each.itemsize}") for each in (x.dtype, dtype))
    old, new = element(x).bits, element(np.empty(0, dtype)).bits
    if old > new:
        shape = (*x.shape, old // new)
        pieces = x.view(before).reshape((*x.shape, 1)) >> (positions(x, shape, x.ndim, before) * new)
        return (pieces & ((1 << new) - 1)).astype(after).view(dtype)
    if x.shape[-1:] != (new // old,):
        raise ValueError("the sizes in bits differ")
    pieces = x.view(before).astype(after) << (positions(x, x.shape, x.ndim - 1, after) * old)
    return np.sum(pieces, x.ndim - 1).astype(after).view(dtype)


def _words(x: Array) -> list[Array]:
    """The low and the high half of 64 bits."""
    return [x.astype("u4"), (x >> 32).astype("u4")]


def _advanced(low: Array, high: Array, steps: Any) -> list[Array]:
    """A 128-bit counter, `steps` further on."""
    total = low + steps
    return [total, high + (total < low).astype("u8")]


def philox(state: Array, dtype: Any, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Philox4x32-10, in XLA's layout. The state is a key and a counter; of two words, the key is also its high half."""
    [length], is_wide = state.shape, np.dtype(dtype).itemsize == 8
    key, low, high = (state[n % length : n % length + 1] for n in range(3))
    blocks = -(-prod(shape) // (2 if is_wide else 4))
    counter = [word for half in _advanced(low, high, positions(state, (blocks, 1), 0, "u8")) for word in _words(half)]
    keys = _words(key)
    for _ in range(PHILOX_ROUNDS):
        products = [word.astype("u8") * factor for word, factor in zip(counter[::2], PHILOX_MULTIPLIERS)]
        (low0, high0), (low2, high2) = map(_words, products)
        counter = [high2 ^ counter[1] ^ keys[0], low2, high0 ^ counter[3] ^ keys[1], low0]
        keys = [word + step for word, step in zip(keys, PHILOX_KEY_STEPS)]
    if is_wide:
        counter = [counter[n].astype("u8") | (counter[n + 1].astype("u8") << 32) for n in (0, 2)]
    stream = np.concatenate(counter, 1).reshape((blocks * len(counter),))[: prod(shape)]
    return np.concatenate([key, *_advanced(low, high, blocks)][:length]), stream.astype(dtype).reshape(shape)
