"""Rules for Python's `//` and `%`, which front ends spell as a truncating division and a long correction."""

from __future__ import annotations

from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from irkit.core.rewrite import Rules
from irkit.dialects import tn
from irkit.dialects.scalar import SCALAR_OPS, evaluate, literal_of, scalar_name, splat_of
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import dtype_of

rules = Rules(TensorBuilder)

DEEPEST_CORRECTION = 5
"""In ops."""


def _operands(value: SSAValue, name: str) -> tuple[Any, ...]:
    """Those of the op that made the value, if it is of this kind."""
    return tuple(value.owner.inputs) if isinstance(value.owner, tn.Elementwise) and name == value.owner.SCALAR else ()


def _corrects(condition: SSAValue, x: SSAValue, divisor: int) -> bool:
    """Whether it says that `x rem divisor` is negative. If it looks only at the signs of `x` and of that remainder,
    one sample for each pair of signs settles that."""
    dtype = dtype_of(x)

    def signed(value: SSAValue, sample: int) -> int | None:
        remainder = _operands(value, "rem")
        if remainder and remainder[0] is x and splat_of(remainder[1]) == divisor:
            return sample if abs(sample) < divisor else 0
        return sample if value is x else None

    def sampled(value: SSAValue, sample: int, depth: int = 0) -> Any:
        """None if it may depend on more than the signs."""
        name = scalar_name(value)
        if splat_of(value) is not None:
            return literal_of(value)
        if signed(value, sample) == 0:
            return np.zeros((), dtype.numpy)
        if name not in SCALAR_OPS or depth == DEEPEST_CORRECTION:
            return None
        operands = _operands(value, name)
        arrays = [sampled(operand, sample, depth + 1) for operand in operands]
        if name == "select" and arrays[0] is not None:
            return arrays[1] if arrays[0] else arrays[2]
        if SCALAR_OPS[name].compares and splat_of(operands[1]) == 0 and (known := signed(operands[0], sample)):
            arrays[0] = np.array(known, dtype.numpy)
        return None if any(array is None for array in arrays) else evaluate(name, arrays, dtype_of(value))

    outcomes = [sampled(condition, sample) for sample in (-divisor, -1, 0, 1, divisor)]
    return outcomes == [False, True, False, False, False]


def _power_of_two(truncated: SSAValue, name: str) -> tuple[SSAValue, int] | None:
    """The dividend and the divisor, for a signed integer and a power of two."""
    if dtype_of(truncated).kind != "i" or not (operands := _operands(truncated, name)):
        return None
    divisor = splat_of(operands[1])
    return (operands[0], divisor) if divisor is not None and divisor > 1 and divisor.bit_count() == 1 else None


@rules.on(tn.ELEMENTWISE["select"])
def modulo_as_mask(op: tn.Elementwise, b: TensorBuilder) -> SSAValue | None:
    condition, corrected, remainder = op.inputs
    if not (found := _power_of_two(remainder, "rem")) or not (terms := _operands(corrected, "add")):
        return None
    x, divisor = found
    is_modulo = terms[0] is remainder and splat_of(terms[1]) == divisor and _corrects(condition, x, divisor)
    return b.apply("and", x, divisor - 1) if is_modulo else None


@rules.on(tn.ELEMENTWISE["select"])
def floor_division_as_shift(op: tn.Elementwise, b: TensorBuilder) -> SSAValue | None:
    condition, corrected, quotient = op.inputs
    if not (found := _power_of_two(quotient, "div")) or not (terms := _operands(corrected, "sub")):
        return None
    x, divisor = found
    is_floor = terms[0] is quotient and splat_of(terms[1]) == 1 and _corrects(condition, x, divisor)
    return b.apply("shr", x, divisor.bit_length() - 1) if is_floor else None
