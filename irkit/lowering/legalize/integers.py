"""Integer operations, whose results the numeric rules fix even where a machine traps or leaves them open."""

from __future__ import annotations

from irkit.dialects import uop
from irkit.dialects.scalar import literal_of, splat_of
from irkit.dialects.types import INDEX, dtype_of, integer, lanes_of
from irkit.dialects.uop_terms import Term, call, select
from irkit.lowering.legalize.table import Legalizer, legalizes, unchecked


@legalizes(uop.FloorDiv, uop.Mod)
def floor_division(op: uop.IndexDivision, b: Legalizer, x: Term) -> Term | None:
    if "floor-division" in b.has:
        return None
    divisor, is_mod = op.by.data, isinstance(op, uop.Mod)
    if (number := splat_of(x.value)) is not None:
        return x.like(number % divisor if is_mod else number // divisor)
    if divisor.bit_count() == 1:
        return x & (divisor - 1) if is_mod else x >> (divisor.bit_length() - 1)
    bounds = b.indices[x.value]
    lift = max(0, -(bounds.lo // divisor))
    if max(bounds.hi, 0) + lift * divisor <= INDEX.limits[1]:
        lifted = unchecked(op, x + lift * divisor)
        return lifted if is_mod else lifted - lift
    sign = x >> 63  # a negative x is ~(~x), and ~x is not negative
    result = unchecked(op, x ^ sign) ^ sign
    return result + (sign & divisor) if is_mod else result


@legalizes("div", "rem")
def safe_division(op: uop.Elementwise, b: Legalizer, x: Term, y: Term) -> Term | None:
    """The two divisors that can trap become 1, which already gives the right answer for the least integer over -1."""
    if "safe-division" in b.has or x.dtype.kind == "f" or splat_of(y.value) not in (None, 0, -1):
        return None
    traps = by_zero = y.equals(0)
    if x.dtype.kind == "i":
        traps = by_zero | x.equals(x.dtype.limits[0]) & y.equals(-1)
    result = unchecked(op, x, select(traps, 1, y))
    return select(by_zero, ~x.like(0) if op.SCALAR == "div" else x, result)


@legalizes("shl", "shr")
def guarded_shift(op: uop.Elementwise, b: Legalizer, x: Term, amount: Term) -> Term | None:
    bits, known = x.dtype.bits, literal_of(amount.value)
    if "shifts" in b.has or ("vector-shifts" in b.has and lanes_of(x.value) > 1):
        return None
    if known is not None and 0 <= known.min() <= known.max() < bits:
        return None
    size = amount.bitcast(integer(bits, signed=False))
    if op.SCALAR == "shr" and x.dtype.kind == "i":
        return unchecked(op, x, call("min", size, bits - 1).bitcast(x.dtype))
    return select(size < bits, unchecked(op, x, amount), 0)


@legalizes("cast")
def saturating_cast(op: uop.Elementwise, b: Legalizer, x: Term) -> Term | None:
    target = dtype_of(op.result)
    if "saturating-casts" in b.has or x.dtype.kind != "f" or x.dtype.bits < 32 or target.kind not in "iu":
        return None
    lowest, highest = target.limits
    raised = select(x > float(lowest), x, float(lowest))  # which is where NaN goes too
    if highest.bit_length() <= x.dtype.mantissa_bits:
        result = unchecked(op, select(raised < float(highest), raised, float(highest)))
    else:
        above = x >= float(highest + 1)
        result = select(above, highest, unchecked(op, select(above, 0.0, raised)))
    return select(x.differs(x), 0, result) if lowest else result
