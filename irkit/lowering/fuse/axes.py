"""Joins neighbouring axes of an outline, which makes rows long. `x[i, j]` over `(i: 7, j: 7)` becomes `x[i]` over 49.

Any two axes can be joined, since each is then a quotient or a remainder of the new one. Where those cancel, it costs
nothing. Elsewhere the cost model says whether it is worth the price.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from math import prod

from irkit.analysis.outline import Axes, Outline, Read, Stage
from irkit.core.index import ZERO, Index, flatten, var

Pair = tuple[str, str]
"""An axis of a stage, and the next."""


def _pairs_of(stage: Stage) -> Iterator[Pair]:
    for axes in (stage.reduced, stage.spatial):
        yield from reversed(list(pairwise(axes)))


def _walked(read: Read, stage: Stage, n: int) -> Pair | None:
    """The neighbouring axes of a stage that are the whole of dimension `n` of its read, and of the next."""
    outer, inner = read.indices[n].atom, read.indices[n + 1].atom
    if not (outer and inner) or (outer.hi + 1, inner.hi + 1) != read.shape[n : n + 2]:
        return None
    return (outer.text, inner.text) if (outer.text, inner.text) in _pairs_of(stage) else None


def _in_step(kernel: Outline, stage: Stage, pair: Pair, *, at_a_price: bool) -> dict[str, Pair] | None:
    """The pair to join in each stage that walks in step with this one. None if that would hide which tile it needs."""
    pairs, pending = dict[str, Pair](), [(stage, pair)]
    while pending:
        stage, pair = pending.pop()
        if stage.name in pairs:
            if pairs[stage.name] != pair:
                return None
            continue
        pairs[stage.name] = pair
        for read in stage.reads:
            for n in range(0 if read.is_argument else len(read.indices) - 1):
                if _walked(read, stage, n) == pair:
                    source = kernel.by_name[read.source]
                    pending.append((source, (source.axes[n][0], source.axes[n + 1][0])))
        for reader, read in kernel.readers[stage.name] if pair[0] in stage.spatial else ():
            n = list(stage.spatial).index(pair[0])
            outer, inner = read.indices[n : n + 2]
            if walked := _walked(read, reader, n):
                pending.append((reader, walked))
            elif read.padded or not (
                at_a_price or (not inner.is_affine and (outer * read.shape[n + 1] + inner).is_affine)
            ):
                return None
    return pairs


def _cancels(index: Index, pair: Pair, extent: int) -> bool:
    """Whether the two axes appear only as `outer * extent + inner`."""
    if index.variables.isdisjoint(pair):
        return True
    weights = {atom.text: weight for atom, weight in index.terms}
    nested = (arg for atom, _ in index.terms for arg in atom.args)
    return weights.get(pair[0], 0) == weights.get(pair[1], 0) * extent and all(
        _cancels(x, pair, extent) for x in nested
    )


def _merged(read: Read, n: int) -> Read:
    indices, shape = read.indices, read.shape
    return read._replace(
        indices=(*indices[:n], indices[n] * shape[n + 1] + indices[n + 1], *indices[n + 2 :]),
        shape=(*shape[:n], shape[n] * shape[n + 1], *shape[n + 2 :]),
    )


def _joined_stage(kernel: Outline, stage: Stage, pairs: Mapping[str, Pair], *, at_a_price: bool) -> Stage | None:
    pair, reads = pairs.get(stage.name), []
    for read in stage.reads:
        if read.source in pairs and pairs[read.source][0] in (axes := list(kernel.by_name[read.source].spatial)):
            read = _merged(read, axes.index(pairs[read.source][0]))
        elif pair and read.is_argument and not read.variables.isdisjoint(pair) and not read.padded:
            read = read._replace(indices=(flatten(read.indices, read.shape),), shape=(prod(read.shape),))
        elif pair and read.is_argument:
            read = next((_merged(read, n) for n in range(len(read.shape) - 1) if _walked(read, stage, n) == pair), read)
        reads.append(read)
    if not pair:
        return stage if reads == list(stage.reads) else replace(stage, reads=tuple(reads))
    (outer, inner), extents = pair, stage.spatial | stage.reduced
    joined = var(outer, 0, extents[outer] * extents[inner] - 1)
    if all(_cancels(x, pair, extents[inner]) for x in (*stage.tests, *(x for read in reads for x in read.indices))):
        values = {outer: ZERO, inner: joined}
    elif at_a_price:
        values = {outer: joined // extents[inner], inner: joined % extents[inner]}
    else:
        return None

    def moved(read: Read) -> Read:
        follows = frozenset(outer if axis == inner else axis for axis in read.follows)
        return read._replace(indices=tuple(index.substitute(values) for index in read.indices), follows=follows)

    def without_inner(axes: Axes) -> Axes:
        return tuple((axis, joined.hi + 1 if axis == outer else n) for axis, n in axes if axis != inner)

    tests = tuple(test.substitute(values) for test in stage.tests)
    return replace(
        stage,
        axes=without_inner(stage.axes),
        over=without_inner(stage.over),
        reads=tuple(map(moved, reads)),
        tests=tests,
    )


def join(kernel: Outline, stage: Stage, pair: Pair, *, at_a_price: bool = False) -> Outline | None:
    pairs, stages = _in_step(kernel, stage, pair, at_a_price=at_a_price), []
    if pairs is None:
        return None
    for other in kernel.stages:
        if not (joined := _joined_stage(kernel, other, pairs, at_a_price=at_a_price)):
            return None
        stages.append(joined)
    return Outline(tuple(stages))


@lru_cache(1 << 8)
def joined_for_free(kernel: Outline) -> Outline:
    for n in range(len(kernel.stages)):
        for pair in list(_pairs_of(kernel.stages[n])):
            kernel = join(kernel, kernel.stages[n], pair) or kernel
    return kernel
