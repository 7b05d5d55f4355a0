"""Element types, and cheap views of the tensor, vector and buffer types made of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

from irkit.core.signature import dtype_named

Shape = tuple[int, ...]

MAX_RANK = 32
MAX_ELEMENTS = 1 << 48
MAX_LANES = 1024


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    name: str
    kind: str
    """As in NumPy: `b`oolean, signed `i`nteger, `u`nsigned integer or `f`loat."""
    bits: int
    type: Any

    def __repr__(self) -> str:
        return self.name

    @property
    def bytes(self) -> int:
        return -(-self.bits // 8)

    @cached_property
    def numpy(self) -> np.dtype:
        return dtype_named("bfloat16" if self.name == "bf16" else f"{self.kind}{self.bytes}")

    @property
    def mantissa_bits(self) -> int:
        """Of a float type, without the leading one."""
        return {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}[self.name]

    @property
    def wide(self) -> DType:
        """The type that this one computes in: f32 for f16 and bf16."""
        return F32 if self.kind == "f" and self.bits == 16 else self

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        return (-(1 << self.bits - 1), (1 << self.bits - 1) - 1) if self.kind == "i" else (0, (1 << self.bits) - 1)

    def holds(self, other: DType) -> bool:
        """Whether every value of another type is one of this."""
        if "f" not in (self.kind, other.kind):
            return self.limits[0] <= other.limits[0] and other.limits[1] <= self.limits[1]
        if other.kind == "f":
            return self is other or (self.kind == "f" and self.bits > other.bits)
        return other.bits <= self.mantissa_bits + 1


def _integers(prefix: str, kind: str, signedness: builtin.Signedness) -> list[DType]:
    return [DType(f"{prefix}{bits}", kind, bits, builtin.IntegerType(bits, signedness)) for bits in (8, 16, 32, 64)]


BOOL = DType("i1", "b", 1, builtin.i1)
I8, I16, I32, I64 = SIGNED = _integers("i", "i", builtin.Signedness.SIGNLESS)
U8, U16, U32, U64 = UNSIGNED = _integers("ui", "u", builtin.Signedness.UNSIGNED)
F16, BF16, F32, F64 = FLOATS = [
    DType("f16", "f", 16, builtin.f16),
    DType("bf16", "f", 16, builtin.bf16),
    DType("f32", "f", 32, builtin.f32),
    DType("f64", "f", 64, builtin.f64),
]
INDEX = DType("index", "i", 64, builtin.IndexType())
"""For addresses and loop counters: 64 bits, and never wraps."""

DTYPES = [BOOL, *SIGNED, *UNSIGNED, *FLOATS]
_BY_TYPE = {dtype.type: dtype for dtype in [*DTYPES, INDEX]}


def integer(bits: int, *, signed: bool = True) -> DType:
    return next(dtype for dtype in (SIGNED if signed else UNSIGNED) if dtype.bits == bits)


def from_numpy(dtype: np.dtype) -> DType | None:
    if dtype.name == "bfloat16":
        return BF16
    return next((known for known in DTYPES if (known.kind, known.bytes) == (dtype.kind, dtype.itemsize)), None)


class TypeInfo(NamedTuple):
    dtype: DType
    shape: Shape
    container: str
    """`scalar`, `vector`, `tensor` or `memref`."""


_CONTAINERS: dict[type, str] = {
    builtin.TensorType: "tensor",
    builtin.VectorType: "vector",
    builtin.MemRefType: "memref",
}


def info(type: Attribute) -> TypeInfo:
    """Hashing an xDSL type walks all of it, so the answer is kept on the type itself."""
    known = type.__dict__.get("_irkit_info")
    if known is None:
        known = type.__dict__["_irkit_info"] = _describe(type)
    return known


def _describe(attribute: Any) -> TypeInfo:
    container = _CONTAINERS.get(type(attribute), "scalar")
    element, shape = (attribute, ()) if container == "scalar" else (attribute.element_type, attribute.get_shape())
    if element not in _BY_TYPE:
        raise VerifyException(f"the type {element} is not supported")
    if min(shape, default=0) < 0:
        raise VerifyException(f"{attribute} has a dynamic shape, which is not supported")
    if len(shape) > MAX_RANK or prod(max(1, extent) for extent in shape) > MAX_ELEMENTS:
        raise VerifyException(f"{attribute} is beyond the limits of rank {MAX_RANK} and 2^48 elements")
    if container == "vector" and (len(shape) != 1 or not 2 <= prod(shape) <= MAX_LANES):
        raise VerifyException(f"{attribute} is not one-dimensional with 2 to {MAX_LANES} lanes")
    return TypeInfo(_BY_TYPE[element], shape, container)


def dtype_of(value: SSAValue) -> DType:
    return info(value.type).dtype


def shape_of(value: SSAValue) -> Shape:
    return info(value.type).shape


def size_of(value: SSAValue) -> int:
    return prod(info(value.type).shape)


def bytes_of(value: SSAValue) -> int:
    return size_of(value) * dtype_of(value).bytes


def lanes_of(value: SSAValue) -> int:
    shape = info(value.type).shape
    return shape[0] if shape else 1


@cache
def tensor(dtype: DType, shape: Shape) -> Attribute:
    return builtin.TensorType(dtype.type, shape)


@cache
def vector(dtype: DType, lanes: int) -> Attribute:
    """One lane is the scalar itself."""
    return builtin.VectorType(dtype.type, [lanes]) if lanes > 1 else dtype.type


@cache
def buffer(dtype: DType, shape: Shape) -> Attribute:
    return builtin.MemRefType(dtype.type, shape)
