"""Vectors of any length in 128-bit registers, and moving their lanes about."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from xdsl.ir import SSAValue

from irkit.dialects.types import BOOL, DType
from irkit.isa.arm64.table import ARRANGEMENTS, LETTERS
from irkit.lowering.uop_to_arm64.builder import Arm64Builder, Scalar, made_by
from irkit.lowering.uop_to_arm64.scalars import in_vector_register

REGISTER = 16


class Vector(NamedTuple):
    """The lanes fill the parts in order, and what is left of the last part holds anything. A boolean lane is all ones
    or all zeros, and has whatever size its comparison left."""

    parts: Sequence[SSAValue]
    size: int
    lanes: int

    @property
    def t(self) -> str:
        return ARRANGEMENTS[self.size]

    def place(self, lane: int) -> tuple[SSAValue, int]:
        part, index = divmod(lane, REGISTER // self.size)
        return self.parts[part], index


def parts_for(size: int, lanes: int) -> int:
    return -(-size * lanes // REGISTER)


def lane_size(dtype: DType, lanes: int) -> int:
    """Booleans that no comparison made are as wide as fits one register."""
    return min(8, max(1, REGISTER >> (lanes - 1).bit_length())) if dtype is BOOL else dtype.bytes


def constant(b: Arm64Builder, data: bytes, size: int, lanes: int) -> Vector:
    """From the bytes of one lane or of all."""
    data *= size * lanes // len(data)
    return Vector([b.vector(data[at : at + REGISTER]) for at in range(0, len(data), REGISTER)], size, lanes)


def each(b: Arm64Builder, name: str, *args: Any) -> Vector:
    """An instruction on each part of some vectors, with immediates after them. `.T` is their arrangement."""
    first = args[0]
    name = name.replace(".T", f".{first.t}")
    parts = [b(name, *(x.parts[n] if isinstance(x, Vector) else x for x in args)) for n in range(len(first.parts))]
    return Vector(parts, first.size, first.lanes)


def widened(b: Arm64Builder, x: Vector, mnemonic: str) -> Vector:
    t, count = ARRANGEMENTS[2 * x.size], parts_for(2 * x.size, x.lanes)
    halves = f"{mnemonic}.{t}", f"{mnemonic}2.{t}"
    return Vector([b(halves[n % 2], x.parts[n // 2]) for n in range(count)], 2 * x.size, x.lanes)


def narrowed(b: Arm64Builder, x: Vector, mnemonic: str) -> Vector:
    t, parts = ARRANGEMENTS[x.size // 2], []
    for low, *high in (x.parts[n : n + 2] for n in range(0, len(x.parts), 2)):
        if mnemonic == "uzp1":
            parts.append(b(f"uzp1.{t}", low, *high or [low]))
        else:
            half = b(f"{mnemonic}.{t}", low)
            parts.append(b(f"{mnemonic}2.{t}", half, *high) if high else half)
    return Vector(parts, x.size // 2, x.lanes)


def resized(b: Arm64Builder, x: Vector, size: int, *, signed: bool = True) -> Vector:
    while x.size != size:
        x = widened(b, x, "sxtl" if signed else "uxtl") if x.size < size else narrowed(b, x, "uzp1")
    return x


def extract(b: Arm64Builder, x: Vector, lane: int, dtype: DType) -> SSAValue:
    part, index = x.place(lane)
    if in_vector_register(dtype):
        return b(f"dup.{x.t}.lane", part, index) if index else part
    bits = b(f"{'smov' if dtype.kind == 'i' and x.size < 4 else 'umov'}.{LETTERS[x.size]}", part, index)
    return b("and.w.imm", bits, 1) if dtype is BOOL else bits


def _as_lane(b: Arm64Builder, value: Scalar, dtype: DType) -> SSAValue:
    return b("neg.x", b("and.x.imm", b.register(value), 1)) if dtype is BOOL else b.register(value)


def splat(b: Arm64Builder, value: Scalar, dtype: DType, lanes: int) -> Vector:
    size, x = lane_size(dtype, lanes), _as_lane(b, value, dtype)
    name = f"dup.{ARRANGEMENTS[size]}"
    part = b(name, x) if not in_vector_register(dtype) else x if made_by(x, f"{name}.lane") else b(f"{name}.lane", x, 0)
    return Vector([part] * parts_for(size, lanes), size, lanes)


def from_scalars(b: Arm64Builder, values: Sequence[Scalar], dtype: DType) -> Vector:
    size, parts = lane_size(dtype, len(values)), list[SSAValue]()
    for lane, value in enumerate(values):
        x, index = _as_lane(b, value, dtype), lane % (REGISTER // size)
        if in_vector_register(dtype):
            parts.append(b(f"ins.{LETTERS[size]}.lane", parts.pop(), x, index, 0) if index else x)
        elif index:
            parts.append(b(f"ins.{LETTERS[size]}", parts.pop(), x, index))
        else:
            parts.append(b(f"dup.{ARRANGEMENTS[size]}", x))
    return Vector(parts, size, len(values))


@cache
def _permutations() -> list[tuple[tuple[Any, ...], list[int]]]:
    """Each instruction on two registers, and the byte of the pair that it puts in each place."""
    found: list[tuple[tuple[Any, ...], list[int]]] = []
    for size, t in reversed(ARRANGEMENTS.items()):
        n = REGISTER // size
        for second in (0, 1):
            for name, lanes in (
                ("zip", [k // 2 + k % 2 * n + second * n // 2 for k in range(n)]),
                ("uzp", [2 * k + second for k in range(n)]),
                ("trn", [k - k % 2 + k % 2 * n + second for k in range(n)]),
            ):
                found.append(((f"{name}{second + 1}.{t}",), [lane * size + k for lane in lanes for k in range(size)]))
    return found + [(("ext.16b", start), list(range(start, start + REGISTER))) for start in range(1, REGISTER)]


def _assembled(b: Arm64Builder, wanted: Sequence[tuple[SSAValue, int]], size: int) -> SSAValue:
    """One register, from lanes of others."""
    sources = list(dict.fromkeys(part for part, _ in wanted))
    base = max(sources, key=lambda source: sum(place == (source, n) for n, place in enumerate(wanted)))
    misplaced = [n for n, place in enumerate(wanted) if place != (base, n)]
    if misplaced and len(set(wanted)) == 1:
        return b(f"dup.{ARRANGEMENTS[size]}.lane", *wanted[0])
    needed = [(part, index * size + k) for part, index in wanted for k in range(size)]
    if misplaced and len(sources) <= 2:
        for pair in ((sources[0], sources[-1]), (sources[-1], sources[0])):
            for (name, *immediates), pattern in _permutations():
                if all((pair[at >> 4], at & 15) == place for at, place in zip(pattern, needed)):
                    return b(name, *pair, *immediates)
    if len(misplaced) < len(sources) + 1:
        for n in misplaced:
            base = b(f"ins.{LETTERS[size]}.lane", base, wanted[n][0], n, wanted[n][1])
        return base
    for n, source in enumerate(sources):
        table = b.vector(bytes(at if part is source else 255 for part, at in needed).ljust(REGISTER, b"\xff"))
        base = b("tbx.16b", base, source, table) if n else b("tbl.16b", source, table)
    return base


def shuffle(b: Arm64Builder, first: Vector, second: Vector, lanes: Sequence[int]) -> Vector:
    second, per_part = resized(b, second, first.size), REGISTER // first.size
    places = [first.place(n) if n < first.lanes else second.place(n - first.lanes) for n in lanes]
    parts = [_assembled(b, places[n : n + per_part], first.size) for n in range(0, len(lanes), per_part)]
    return Vector(parts, first.size, len(lanes))
