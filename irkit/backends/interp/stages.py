"""What a `kern.kernel` means: each stage's formula, over a grid of all its indices. The schedule plays no part."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from irkit.backends.interp.tensors import UFUNCS, Array, combine, meaning
from irkit.dialects import kern
from irkit.dialects.types import dtype_of, shape_of

CHUNK = 1 << 20
"""How many points of a stage's grid are evaluated at a time."""


def run_kernel(kernel: kern.Kernel, args: Sequence[Array]) -> list[Array]:
    tensors = {parameter: arg.reshape(shape_of(parameter)) for parameter, arg in zip(kernel.args, args)}
    for stage in kernel.stages.values():
        results = [np.empty(shape_of(value), dtype_of(value).numpy) for value in stage.results]
        depth = 1 if stage.ordered else prod(stage.reduced.values())
        for box in _boxes(list(stage.spatial.values()), CHUNK // depth):
            for result, values in zip(results, (_fold if stage.ordered else _reduce)(stage, box, tensors)):
                result[tuple(slice(span.start, span.stop) for span in box)] = values
        tensors.update(zip(stage.results, results))
    return [tensors[value] for value in kernel.root.results]


def _boxes(shape: Sequence[int], points: int) -> Iterator[tuple[range, ...]]:
    """Cover a shape with boxes of at most so many points."""
    spans: list[list[range]] = []
    for extent in reversed(shape):
        step = max(1, min(extent, points))
        spans.insert(0, [range(start, min(start + step, extent)) for start in range(0, extent, step)])
        points //= step
    return product(*spans)


def _reduce(stage: kern.Stage, box: Sequence[range], tensors: Mapping[SSAValue, Array]) -> list[Array]:
    totals: list[Array] = []
    for inner in _boxes(list(stage.reduced.values()), CHUNK):
        spans = [*box, *inner]
        terms = _body(stage, dict(zip([*stage.spatial, *stage.reduced], np.ix_(*spans))), tensors, [])
        if not stage.combiner:
            return terms
        name, axes, shape = stage.combiner.data, range(len(box), len(spans)), [len(span) for span in spans]
        parts = [combine(name, np.broadcast_to(x, shape), axes, dtype_of(v)) for x, v in zip(terms, stage.results)]
        totals = list(map(UFUNCS[name], totals, parts)) if totals else parts
    return totals


def _fold(stage: kern.Stage, box: Sequence[range], tensors: Mapping[SSAValue, Array]) -> list[Array]:
    totals = [tensors[init] for init in stage.inits]
    for position in np.ndindex(*stage.reduced.values()):
        totals = _body(stage, dict(zip([*stage.spatial, *stage.reduced], [*np.ix_(*box), *position])), tensors, totals)
    return totals


def _inside(indices: Sequence[Array], shape: Sequence[int]) -> Any:
    inside: Any = np.True_
    for index, extent in zip(indices, shape):
        inside = inside & (index >= 0) & (index < extent)
    return inside


def _body(
    stage: kern.Stage, axes: dict[str, Any], tensors: Mapping[SSAValue, Array], carried: list[Array]
) -> list[Array]:
    values: dict[SSAValue, Array] = dict(zip(stage.body.block.args, carried))
    *ops, end = stage.body.block.ops
    for op in ops:
        if not isinstance(op, kern.Indexing):
            values[op.results[0]] = meaning(op, *(values[operand] for operand in op.operands))
            continue
        variables = axes | {name: values[value].astype("i8") for name, value in op.dynamic.items()}
        indices = [index.evaluate(variables) for index in op.indices.data]
        if isinstance(op, kern.Inside):
            result = _inside(indices, op.shape.data)
        elif isinstance(op, kern.Read) and op.padded:
            source = tensors[op.source]
            nearest = tuple(np.clip(index, 0, extent - 1) for index, extent in zip(indices, source.shape))
            result = np.where(_inside(indices, source.shape), source[nearest], np.zeros((), source.dtype))
        else:
            result = tensors[op.source][tuple(indices)] if isinstance(op, kern.Read) else indices[0]
        values[op.result] = np.asarray(result).astype(dtype_of(op.result).numpy, copy=False)
    return [values[operand] for operand in end.operands]
