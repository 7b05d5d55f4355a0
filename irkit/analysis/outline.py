"""A kernel as plain values: its stages' axes, reads and amounts of arithmetic, with the formulas left out.

That is all that tiles, schedules and costs depend on. Outlines hash and compare by value, so whatever is worked out
for one can be remembered, and fusion can ask about kernels that it has not made.
"""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

from xdsl.ir import SSAValue

from irkit.analysis.products import half_factors
from irkit.core.index import Index
from irkit.core.ops import yielded
from irkit.core.xdsl_fixes import operands_of
from irkit.dialects import kern, uop
from irkit.dialects.scalar import cost, scalar_name
from irkit.dialects.types import BOOL, INDEX, DType, Shape, dtype_of, shape_of

Axes = tuple[tuple[str, int], ...]


class Read(NamedTuple):
    source: str
    """The name of a stage. That of an argument starts with `%`."""
    indices: tuple[Index, ...]
    shape: Shape
    dtype: DType
    follows: frozenset[str] = frozenset()
    """The axes that its computed indices depend on."""

    @property
    def padded(self) -> bool:
        return not all(index.within(0, extent - 1) for index, extent in zip(self.indices, self.shape))

    @property
    def variables(self) -> frozenset[str]:
        return self.follows.union(*(index.variables for index in self.indices))

    @property
    def is_argument(self) -> bool:
        return self.source.startswith("%")


@dataclass(frozen=True)
class Stage:
    name: str
    axes: Axes
    over: Axes
    combiner: str | None
    """None for a map, and `fold` for a fold."""
    results: tuple[DType, ...]
    reads: tuple[Read, ...]
    tests: tuple[Index, ...] = ()
    """The indices that `kern.inside` and `kern.position` look at."""
    ops: int = 0
    """For one point, in the units of `ScalarOp.cost`."""
    bits: int = 0
    """Of the widest type that it computes in."""
    halves: bool = False
    """Whether it sums products of 16-bit floats."""

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.name, self.axes, self.over, self.reads, self.ops))

    @cached_property
    def digest(self) -> str:
        return f"{zlib.crc32(repr((self.axes, self.over, self.ops, [x.shape for x in self.reads])).encode()):x}"

    @cached_property
    def spatial(self) -> dict[str, int]:
        return dict(self.axes)

    @cached_property
    def reduced(self) -> dict[str, int]:
        return dict(self.over)

    @property
    def ordered(self) -> bool:
        return self.combiner == "fold"

    @cached_property
    def size(self) -> int:
        return prod(self.spatial.values())

    @cached_property
    def points(self) -> int:
        return self.size * prod(self.reduced.values())

    @cached_property
    def element_bytes(self) -> int:
        return sum(dtype.bytes for dtype in self.results)

    @cached_property
    def contracts(self) -> bool:
        """Whether it is a reduction with two operands, each of which is the same all along an axis of the other."""
        uses = [x.variables & self.spatial.keys() for x in self.reads if not x.variables.isdisjoint(self.reduced)]
        return not self.ordered and any(a - b and b - a for a in uses for b in uses)

    def repeats(self, read: Read) -> float:
        """About how often one of its reads meets each element."""
        used = read.variables
        unused = prod([extent for axis, extent in self.axes + self.over if axis not in used])
        return max(self.points / prod(read.shape), unused)


@dataclass(frozen=True)
class Outline:
    stages: tuple[Stage, ...]
    """Readers come before what they read, so the root is first."""

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self.stages)

    @property
    def root(self) -> Stage:
        return self.stages[0]

    @cached_property
    def by_name(self) -> dict[str, Stage]:
        return {stage.name: stage for stage in self.stages}

    @cached_property
    def readers(self) -> dict[str, list[tuple[Stage, Read]]]:
        """For each stage, its different reads."""
        found: dict[str, dict[object, tuple[Stage, Read]]] = {stage.name: {} for stage in self.stages}
        for stage in self.stages:
            for read in stage.reads:
                if not read.is_argument:
                    found[read.source][stage.name, read.indices] = stage, read
        return {name: list(reads.values()) for name, reads in found.items()}

    def renamed(self, names: Mapping[str, str]) -> Outline:
        return Outline(
            tuple(_renamed(x, names[x.name], tuple(names[read.source] for read in x.reads)) for x in self.stages)
        )

    @cached_property
    def canonical(self) -> Outline:
        return self.renamed(self.canonical_names())

    def canonical_names(self) -> dict[str, str]:
        """Names that depend on what a stage is like, and not on its place, so that it is known again anywhere."""
        names, counts = dict[str, str](), Counter[str]()
        for stage in self.stages:
            counts[stage.digest] += 1
            names[stage.name] = name = f"s{stage.digest}_{counts[stage.digest]}"
            for n, read in enumerate(stage.reads):
                if read.is_argument:
                    names.setdefault(read.source, f"%{name}_{n}")
        return names


@lru_cache(1 << 10)
def _renamed(stage: Stage, name: str, sources: tuple[str, ...]) -> Stage:
    return replace(stage, name=name, reads=tuple(read._replace(source=x) for read, x in zip(stage.reads, sources)))


def is_sum_of_products(stage: kern.Stage) -> bool:
    return stage.combiner is not None and stage.combiner.data == "add" and scalar_name(yielded(stage.body)[0]) == "mul"


def outline_stage(stage: kern.Stage, names: Mapping[SSAValue, str]) -> Stage:
    """`names` has a name for each tensor that it reads."""
    reads, tests, ops, bits = list[Read](), list[Index](), 0, 0
    depends: dict[SSAValue, frozenset[str]] = {}
    axes = stage.spatial | stage.reduced
    depends.update(dict.fromkeys(stage.body.block.args, frozenset(axes)))
    for op in stage.body.block.ops:
        if not isinstance(op, kern.Indexing | uop.Elementwise):
            continue
        follows = frozenset[str]().union(*[depends[x] for x in operands_of(op) if x in depends])
        if isinstance(op, kern.Indexing):
            indices = op.bounded()
            if isinstance(op, kern.Read):
                reads.append(Read(names[op.source], indices, shape_of(op.source), dtype_of(op.source), follows))
            else:
                tests += indices
            follows = follows.union(*[index.variables & axes.keys() for index in indices])
        if follows and not isinstance(op, kern.Read):  # what depends on no axis leaves the loops
            ops += cost(op)
        depends[op.result] = follows
        if (dtype := dtype_of(op.result)) not in (BOOL, INDEX):
            bits = max(bits, dtype.wide.bits)
    if stage.combiner and not is_sum_of_products(stage):
        ops += 1
    combiner = stage.combiner.data if stage.combiner else "fold" if stage.over else None
    return Stage(
        stage.label.data,
        stage.axes.data,
        stage.over.data if stage.over else (),
        combiner,
        tuple(map(dtype_of, stage.results)),
        tuple(reads),
        tuple(tests),
        ops,
        bits,
        bool(half_factors(stage)),
    )


def outline(kernel: kern.Kernel) -> Outline:
    stages: Sequence[kern.Stage] = list(kernel.stages.values())
    names: dict[SSAValue, str] = {argument: f"%{n}" for n, argument in enumerate(kernel.args)}
    names |= {result: stage.label.data for stage in stages for result in stage.results}
    return Outline(tuple(outline_stage(stage, names) for stage in reversed(stages)))
