"""Sums of products. Each is an `einsum`, which is a series of `tn.dot`."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from irkit.dialects.types import I64
from irkit.frontend.tracing.array import (
    Function,
    Traced,
    array,
    as_indices,
    common_type,
    fresh,
    implements,
    kind,
    result,
)
from irkit.frontend.tracing.errors import UnsupportedValueError
from irkit.frontend.tracing.trace import builder, current
from irkit.frontend.tracing.views import perhaps_view, transpose

Labels = Sequence[Hashable]


class Term(NamedTuple):
    array: Any
    labels: Labels
    """One for each axis."""

    def axes(self, labels: Labels) -> list[int]:
        return [self.labels.index(label) for label in labels]


def _summed(term: Term, needed: set[Hashable]) -> Term:
    unused = [label for label in term.labels if label not in needed]
    total = term.array.sum(tuple(term.axes(unused)), term.array.dtype) if unused else term.array
    return Term(total, [label for label in term.labels if label in needed])


def _multiplied(left: Term, right: Term, needed: set[Hashable]) -> Term:
    left, right = _summed(left, {*needed, *right.labels}), _summed(right, {*needed, *left.labels})
    shared = [label for label in left.labels if label in right.labels]
    batch, summed = [x for x in shared if x in needed], [x for x in shared if x not in needed]
    labels = [*batch, *(label for label in (*left.labels, *right.labels) if label not in shared)]
    if not summed:
        return Term(_spread(left, labels) * _spread(right, labels), labels)
    dtype = left.array.dtype
    axes = (left.axes(summed), right.axes(summed)), (left.axes(batch), right.axes(batch))
    total = builder().dot(left.array.value, right.array.value, *axes, I64 if kind(left.array) == "b" else None)
    return Term(array(result(total), dtype), labels)


def _spread(term: Term, labels: Labels) -> Any:
    """The array with its axes in this order, and axes of 1 for the labels that it lacks."""
    extents = dict(zip(term.labels, term.array.shape))
    ordered = transpose(term.array, term.axes([label for label in labels if label in extents]))
    return ordered.reshape([extents.get(label, 1) for label in labels])


def _without_repeats(term: Term) -> Term:
    """A label that repeats takes a diagonal."""
    x, labels = term.array, list(term.labels)
    while repeated := [label for label in labels if labels.count(label) > 1]:
        first = labels.index(repeated[0])
        second = labels.index(repeated[0], first + 1)
        if x.shape[first] != x.shape[second]:
            raise ValueError(f"the axes labelled {repeated[0]!r} differ in extent")
        x = x.diagonal(0, first, second)
        labels = [label for axis, label in enumerate(labels) if axis not in (first, second)] + repeated[:1]
    return Term(x, labels)


def contract(terms: Sequence[Term], output: Labels) -> Traced:
    """The terms have one dtype. An axis of 1 broadcasts against the others of its label."""
    terms, extents = [_without_repeats(term) for term in terms], dict[Hashable, int]()
    for x, labels in terms:
        for label, extent in zip(labels, x.shape):
            extents[label] = np.broadcast_shapes(extents.get(label, 1), extent)[0]
    for n, (x, labels) in enumerate(terms):
        full = [label for label, extent in zip(labels, x.shape) if extent == extents[label]]
        terms[n] = Term(x.reshape([extents[label] for label in full]), full)

    def needed_after(pair: tuple[int, int]) -> set[Hashable]:
        return {*output, *(label for n, term in enumerate(terms) if n not in pair for label in term.labels)}

    def size_of_product(pair: tuple[int, int]) -> int:
        return prod(extents[x] for x in {*terms[pair[0]].labels, *terms[pair[1]].labels} & needed_after(pair))

    while len(terms) > 1:
        i, j = min(itertools.combinations(range(len(terms)), 2), key=size_of_product)
        terms[i] = _multiplied(terms[i], terms[j], needed_after((i, j)))
        del terms[j]
    return result(_spread(_summed(terms[0], set(output)), output).value)


def _labelled(subscripts: str, rank: int) -> Labels:
    """The axes of `...` are labelled ..., -2, -1, so that they line up at their ends."""
    if not re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", subscripts):
        raise ValueError(f"{subscripts!r} is not a list of subscripts")
    before, dots, after = subscripts.partition("...")
    spare = rank - len(before + after)
    if spare < 0 or (spare and not dots):
        raise ValueError(f"the subscripts {subscripts!r} do not fit {rank} axes")
    return [*before, *range(-spare, 0), *after]


@implements(np.einsum)
def einsum(subscripts: Any, *operands: Any, dtype: Any = None, optimize: Any = False) -> Traced:
    if not isinstance(subscripts, str):
        raise TypeError("only the form with a string of subscripts can be traced")
    inputs, arrow, written = subscripts.replace(" ", "").partition("->")
    arrays = [array(x) for x in operands]
    if len(arrays) != inputs.count(",") + 1:
        raise ValueError(f"{subscripts!r} does not describe {len(arrays)} operands")
    dtype = common_type(*arrays) if dtype is None else dtype
    terms = [Term(array(x, dtype), _labelled(each, x.ndim)) for x, each in zip(arrays, inputs.split(","))]
    uses = Counter(label for term in terms for label in term.labels)
    spare = sum(isinstance(label, int) for label in uses)
    if not arrow:
        written = "..." + "".join(sorted(label for label, n in uses.items() if n == 1 and isinstance(label, str)))
    output = _labelled(written, len(written.replace(".", "")) + spare)
    if len(set(output)) < len(output) or not set(output) <= set(uses):
        raise ValueError(f"the output {written!r} repeats a subscript, or has one that no operand has")
    current().row_major = False
    total = contract(terms, output)
    return perhaps_view(arrays[0], total.value) if len(terms) == 1 and 0 < len(output) == len(uses) else total


def _require_equal(*extents: int) -> None:
    if extents[0] != extents[1]:
        raise ValueError(f"the summed axes differ in extent: {extents[0]} and {extents[1]}")


def _generalized(a: Traced, a_core: str, b: Traced, b_core: str) -> Traced:
    """Sums over `k`. The axes before the core ones broadcast."""
    terms = [Term(x, _labelled(f"...{core}", x.ndim)) for x, core in ((a, a_core), (b, b_core))]
    _require_equal(*(x.shape[labels.index("k")] for x, labels in terms))
    spare = max(a.ndim - len(a_core), b.ndim - len(b_core))
    return contract(terms, [*range(-spare, 0), *(a_core + b_core).replace("k", "")])


def _vecdot(a: Any, b: Any, axis: int = -1) -> Traced:
    return _generalized(np.moveaxis(a, axis, -1), "k", np.moveaxis(b, axis, -1), "k")


GENERALIZED: dict[str, Function] = {
    "matmul": lambda a, b: _generalized(a, "ik" if a.ndim > 1 else "k", b, "kj" if b.ndim > 1 else "k"),
    "vecdot": _vecdot,
    "matvec": lambda a, b: _generalized(a, "ik", b, "k"),
    "vecmat": lambda a, b: _generalized(a, "k", b, "kj"),
}
"""The ufuncs that work on whole axes."""


def _promoted(*operands: Any) -> list[Any]:
    arrays = [array(x) for x in operands]
    return [array(x, common_type(*arrays)) for x in arrays]


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Traced:
    a, b = _promoted(a, b)
    axes = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    left, right = (normalize_axis_tuple(as_indices(each), x.ndim) for each, x in zip(axes, (a, b), strict=True))
    a_labels, b_labels = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for i, j in zip(left, right, strict=True):
        _require_equal(a.shape[i], b.shape[j])
        b_labels[j] = i
    output = [label for label in a_labels + b_labels if label not in left]
    return fresh(contract([Term(a, a_labels), Term(b, b_labels)], output).value)


@implements(np.dot, np.ndarray.dot)
def dot(a: Any, b: Any) -> Traced:
    a, b = _promoted(a, b)
    return tensordot(a, b, (-1, -min(2, b.ndim)))[()] if a.ndim and b.ndim else a * b


@implements(np.inner)
def inner(a: Any, b: Any) -> Traced:
    a, b = _promoted(a, b)
    return tensordot(a, b, (-1, -1))[()] if a.ndim and b.ndim else a * b


implements(np.vdot)(lambda a, b: dot(array(a).flatten(), array(b).flatten()))
implements(np.outer, np.linalg.outer)(lambda a, b: array(a).flatten()[:, None] * array(b).flatten())


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = _promoted(a, b)
    rank = max(a.ndim, b.ndim)
    left, right = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    product = a.reshape([n for extent in left for n in (extent, 1)]) * b.reshape([n for x in right for n in (1, x)])
    return product.reshape([m * n for m, n in zip(left, right)])


@implements(np.cross, np.linalg.cross)
def cross(a: Any, b: Any, *, axis: int = -1) -> Any:
    a, b = (np.moveaxis(x, axis, -1) for x in _promoted(a, b))
    if (a.shape[-1], b.shape[-1]) != (3, 3):
        raise UnsupportedValueError("only vectors of three elements can be traced")
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return np.moveaxis(np.stack(parts, -1), -1, axis)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2] or n < 0:
        raise UnsupportedValueError("only powers of square matrices, from 0 up, can be traced")
    total = a if n else array(np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape))
    for bit in f"{n:b}"[1:]:
        total = total @ total @ a if bit == "1" else total @ total
    return total


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = map(np.atleast_1d, _promoted(a, v))
    if (a.ndim, v.ndim) != (1, 1) or not (a.size and v.size) or mode not in ("valid", "same", "full"):
        raise ValueError("takes two vectors that are not empty, and a mode of 'valid', 'same' or 'full'")
    if a.size < v.size:
        return correlate(v, a, mode)[::-1].copy()
    padding = {"valid": (0, 0), "same": (v.size // 2, (v.size - 1) // 2), "full": (v.size - 1, v.size - 1)}[mode]
    windows = partial(np.lib.stride_tricks.sliding_window_view, window_shape=v.size)
    if kind(v) != "f" or not any(padding):
        return dot(windows(np.pad(a, padding)), v)

    def margin(part: Any, widths: tuple[int, int]) -> Any:
        """The padding is left out of the sums, since zero times an infinity is NaN."""
        inside = windows(np.pad(np.ones_like(part, bool), widths))
        return np.vecdot(windows(np.pad(part, widths)), np.where(inside, v, 0))

    head, tail = margin(a[: v.size], (padding[0], 0))[:-1], margin(a[-v.size :], (0, padding[1]))[1:]
    return np.concatenate([head, dot(windows(a), v), tail])


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    longer, shorter = sorted(map(np.atleast_1d, _promoted(a, v)), key=len, reverse=True)
    return correlate(longer, shorter[::-1], mode)


@implements(np.cov)
def cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None) -> Any:
    parts = [array(x, np.float64) for x in (m, y) if x is not None]
    if any(x.ndim > 2 for x in parts):
        raise UnsupportedValueError("takes vectors and matrices")
    x = np.vstack([x if rowvar else x.T for x in parts])
    x = x - x.mean(1, keepdims=True)
    if ddof is None:
        ddof = 0 if bias else 1
    return (x @ x.T / max(0, x.shape[1] - ddof)).squeeze()


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    c = cov(x, y, rowvar)
    if not c.ndim:
        return c / c
    deviation = np.sqrt(c.diagonal())
    return np.clip(c / deviation[:, None] / deviation, -1, 1)
