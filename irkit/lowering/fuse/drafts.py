"""Stages under construction.

Fusion works from consumers to producers. A stage's formula starts as reads of `tn` values, and each read is later
forwarded to the producer's own formula, pointed at another stage, or left to become a kernel argument.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from math import prod
from typing import Any

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Operation, SSAValue

from irkit.core.index import ZERO, Index, maximum, minimum, var
from irkit.dialects.scalar import literal_of
from irkit.dialects.types import BOOL, I64, U64, DType, dtype_of, shape_of, size_of

Indices = tuple[Index, ...]


@dataclass(eq=False)
class Node:
    """One scalar in a formula. Besides the scalar operations, `kind` may be `constant`, `position`, `inside`,
    `carried`, `read`, or `pad` for a select between the inside and the outside of a tensor."""

    kind: str
    dtype: DType
    location: LocationAttr
    args: Sequence[Node] = ()
    indices: Indices = ()
    data: Any = None
    forward: Node | None = None

    def resolved(self) -> Node:
        node = self
        while node.forward:
            node = node.forward
        return node


@dataclass(eq=False, kw_only=True)
class Read(Node):
    value: SSAValue
    reader: StageDraft
    source: StageDraft | None = None
    """The stage that computes the value, in which `data` says which result it is. None for a kernel argument."""

    @property
    def padded(self) -> bool:
        return not all(index.within(0, extent - 1) for index, extent in zip(self.indices, shape_of(self.value)))

    @property
    def repeats(self) -> float:
        """About how often this reads each element of the value."""
        used = frozenset().union(*(index.variables for index in self.indices))
        unused = prod(extent for axis, extent in self.reader.extents.items() if axis not in used)
        times = prod(self.reader.extents.values()) / size_of(self.value)
        return max(times, unused) if unused > 1 else times


def _names(letters: str) -> Iterator[str]:
    yield from letters
    yield from (f"{letters[0]}{n}" for n in count(1))


class StageDraft:
    """A stage for a tensor of the given shape. Axes of extent 1 are left out."""

    def __init__(
        self,
        label: str,
        shape: Sequence[int],
        origin: Operation,
        pending: dict[SSAValue, list[Read]],
        like: Indices = (),
    ) -> None:
        """Where a reader's indices, `like`, have one of its own axes, the name carries over."""
        self.label, self.origin, self.pending = label, origin, pending
        self.location: LocationAttr = origin.location
        """Of the op whose formula is being written."""
        self.spatial: dict[str, int] = {}
        self.reduced: dict[str, int] = {}
        self.copy_for: StageDraft | None = None
        """The reduction that reads it, if it is there only so that an operand can be packed."""
        self.combiner: str | None = None
        self.inits: Sequence[SSAValue] = ()
        self.results: list[Node] = []
        self.dynamic: dict[str, Node] = {}
        self.reads: dict[tuple[SSAValue, Indices], Read] = {}
        self.size = 0
        taken = [x.atom.text if x.atom and x.atom.text.isalnum() else None for x in like] or [None] * len(shape)
        fresh = (name for name in _names("ijlmnopq") if name not in taken)
        self.indices = tuple(
            self._axis(self.spatial, name if name and taken.index(name) == n else next(fresh), extent)
            if extent != 1
            else ZERO
            for n, (name, extent) in enumerate(zip(taken, shape))
        )

    @property
    def extents(self) -> dict[str, int]:
        return self.spatial | self.reduced

    def reduce_axis(self, extent: int) -> Index:
        name = next(name for name in _names("krstuv") if name not in self.extents)
        return self._axis(self.reduced, name, extent) if extent != 1 else ZERO

    @staticmethod
    def _axis(axes: dict[str, int], name: str, extent: int) -> Index:
        axes[name] = extent
        return var(name, 0, extent - 1)

    def node(self, kind: str, dtype: DType, *args: Node, indices: Indices = (), data: Any = None) -> Node:
        self.size += 1
        return Node(kind, dtype, self.location, args, indices, data)

    def constant(self, value: Any, dtype: DType) -> Node:
        return Node("constant", dtype, self.location, data=value)

    def read(self, value: SSAValue, indices: Sequence[Index]) -> Node:
        """One element of a tensor. Outside the tensor it is some harmless value."""
        literal = literal_of(value)
        if not size_of(value) or (literal is not None and not literal.ndim):
            return self.constant(0 if literal is None else literal, dtype_of(value))
        key = (value, tuple(indices))
        if key not in self.reads:
            self.reads[key] = Read("read", dtype_of(value), self.location, indices=key[1], value=value, reader=self)
            self.pending.setdefault(value, []).append(self.reads[key])
        return self.reads[key]

    def inside(self, indices: Sequence[Index], shape: Sequence[int]) -> Node:
        doubtful = [(index, extent) for index, extent in zip(indices, shape) if not index.within(0, extent - 1)]
        if not doubtful or any(index.hi < 0 or index.lo >= extent or not extent for index, extent in doubtful):
            return self.constant(not doubtful, BOOL)
        return self.node("inside", BOOL, indices=tuple(x for x, _ in doubtful), data=tuple(n for _, n in doubtful))

    def read_or(self, value: SSAValue, indices: Sequence[Index], otherwise: Node) -> Node:
        inside = self.inside(indices, shape_of(value))
        if inside.kind == "constant":
            return self.read(value, indices) if inside.data else otherwise
        return self.node("pad", otherwise.dtype, inside, self.read(value, indices), otherwise)

    def clamped(self, value: Node, highest: int) -> Index:
        """An integer that the program computed, as an index."""
        if value.dtype is U64:
            value = self.node("cast", I64, self.node("min", U64, value, self.constant(highest, U64)))
        name = next((name for name, known in self.dynamic.items() if known is value), f"%{len(self.dynamic)}")
        self.dynamic[name] = value
        return minimum(maximum(var(name, *value.dtype.limits), 0), highest)
