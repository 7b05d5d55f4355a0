"""Scalar operations in C's terms. `legalize` has guarded the cases that C leaves undefined, but for overflow.

A boolean is an `int`: 1 or 0 alone, and -1 or 0 in a vector, as OpenCL's comparisons give them.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import SSAValue

from irkit.dialects import c
from irkit.dialects.scalar import SCALAR_OPS, splat_of
from irkit.dialects.types import BOOL, F16, F32, I32, INDEX, U16, DType, buffer, dtype_of, integer, lanes_of, vector
from irkit.lowering.uop_to_c.builder import CBuilder

_FLOAT_BUILTINS = {name: name for name in ("floor", "ceil", "trunc", "copysign", "sqrt", "fma")}
_FLOAT_BUILTINS |= {"abs": "fabs", "round": "rint"}


def apply(b: CBuilder, name: str, dtype: DType, args: Sequence[SSAValue]) -> SSAValue | None:
    """`dtype` is what the last operand was in `uop`. None means that the operation is not a primitive."""
    if name == "select":
        return b.choose(*args)
    if dtype.wide is not dtype:
        return None
    if dtype.kind != "f" and dtype is not BOOL and dtype.bits < 32:
        wide = [b.convert(arg, integer(32, signed=dtype.kind == "i")) for arg in args]
        if SCALAR_OPS[name].compares:
            return _compare(b, name, wide)
        return b.convert(_on_integers(b, name, dtype, wide), dtype)
    if (name, dtype) == ("ge", INDEX) and (negated := _negated(args[0])) and (bound := splat_of(args[1])) is not None:
        return _compare(b, "le", [negated, b.like(negated, -bound)])
    if SCALAR_OPS[name].compares:
        return _compare(b, name, [_as_number(b, arg) for arg in args] if dtype is BOOL else args)
    if dtype is BOOL:
        return b.operator({"not": "is_zero", "max": "or", "min": "and"}.get(name, name), *args)
    return _on_floats(b, name, args) if dtype.kind == "f" else _on_integers(b, name, dtype, args)


def _compare(b: CBuilder, name: str, args: Sequence[SSAValue]) -> SSAValue:
    return b.convert(b.operator(name, *args), I32)


def _as_number(b: CBuilder, truth: SSAValue) -> SSAValue:
    return b.operator("neg", truth) if lanes_of(truth) > 1 else truth


def _unsigned(b: CBuilder, x: SSAValue) -> SSAValue:
    return b.reinterpret(x, integer(dtype_of(x).bits, signed=False))


def _wrapping(b: CBuilder, name: str, *args: SSAValue) -> SSAValue:
    """Only unsigned arithmetic may overflow in C."""
    return b.reinterpret(b.operator(name, *(_unsigned(b, arg) for arg in args)), dtype_of(args[0]))


def _negated(x: SSAValue) -> SSAValue | None:
    return x.owner.inputs[0] if isinstance(x.owner, c.Operator) and x.owner.which.data == "neg" else None


def _on_indices(b: CBuilder, name: str, args: Sequence[SSAValue]) -> SSAValue:
    """They never wrap. Their normal form has only sums, where a person would subtract."""
    known = splat_of(args[-1])
    if name == "mul" and known == -1:
        return b.operator("neg", args[0])
    if name == "add" and known is not None and -(1 << 30) < known < 0:
        return b.operator("sub", args[0], -known)
    if name == "add" and (negated := _negated(args[1])):
        return b.operator("sub", args[0], negated)
    return b.operator(name, *args)


def _on_integers(b: CBuilder, name: str, dtype: DType, args: Sequence[SSAValue]) -> SSAValue:
    """The operands have at least 32 bits, though `dtype` may have fewer."""
    x = args[0]
    match name:
        case "add" | "sub" | "mul" | "neg":
            return _on_indices(b, name, args) if dtype is INDEX else _wrapping(b, name, *args)
        case "min" | "max":
            return b.call(name, *args)
        case "abs":
            return b.choose(b.operator("lt", x, 0), _wrapping(b, "neg", x), x)
        case "popcnt" | "clz":
            own_bits = _unsigned(b, b.convert(x, integer(dtype.bits)))
            return b.convert(b.call("popcount" if name == "popcnt" else name, own_bits), dtype_of(x))
        case "shl":
            return _wrapping(b, name, *args)
    return b.operator(name, *args)


def _on_floats(b: CBuilder, name: str, args: Sequence[SSAValue]) -> SSAValue | None:
    if name in ("add", "sub", "mul", "div", "neg"):
        return b.operator(name, *args)
    if name in _FLOAT_BUILTINS:
        return b.call(_FLOAT_BUILTINS[name], *args)
    if name == "ldexp":
        power = b.choose(b.operator("eq", args[1], args[1]), args[1], b.like(args[1], 0))  # NaN has no integer
        return b.call(name, args[0], b.convert(power, I32))
    if name not in ("max", "min"):
        return None
    (x, y), (beats, loses) = args, ("gt", "le") if name == "max" else ("lt", "ge")  # `fmax` would drop a NaN
    plain = [(known := splat_of(arg)) is not None and known == known for arg in args]
    if plain[1]:
        return b.choose(b.operator(loses, x, y), y, x)
    chosen = b.choose(b.operator(beats, x, y), x, y)
    return chosen if plain[0] else b.choose(b.operator("ne", x, x), x, chosen)


def cast(b: CBuilder, x: SSAValue, source: DType, target: DType) -> SSAValue | None:
    """An index goes by the name of the integer that holds it."""
    if source is target:
        return x
    if source.wide is not source or target.wide is not target:
        return _through_half(b, x, U16 if target is F16 else F32) if {source, target} == {F16, F32} else None
    if target is BOOL:
        return apply(b, "ne", source, [x, b.like(x, 0)])
    return b.convert(_as_number(b, x) if source is BOOL else x, target)


def _through_half(b: CBuilder, x: SSAValue, target: DType) -> SSAValue:
    """In OpenCL without `cl_khr_fp16`, only loads and stores convert."""
    if (function := "from_half" if target is F32 else "to_half") in b.language.extras:
        return b.value(c.Call, [x], target.type, which=function)
    slot, first = b.value(c.Array, (), buffer(F16, (lanes_of(x),)), space="private"), b.constant(0, I32)
    b.create(c.Store, [slot, first, x])
    return b.value(c.Load, [slot, first], vector(target, lanes_of(x)))
