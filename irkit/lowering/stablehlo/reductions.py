"""Conversions of StableHLO's reductions.

A body that we recognise becomes `tn.reduce` or `tn.scan`, and any other `tn.fold`.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Block, SSAValue

from irkit.core.ops import require
from irkit.dialects import tn
from irkit.dialects.scalar import COMBINERS, SCALAR_OPS, evaluate, identity, scalar_name, splat_of
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import BOOL, dtype_of, shape_of
from irkit.lowering import compound
from irkit.lowering.formulas.statistics import first_position
from irkit.lowering.formulas.tensor import Tensor
from irkit.lowering.stablehlo.converter import Source, Values, converts

LONGEST_FOLDED_WINDOW = 32


def _combiners(body: Block) -> list[str] | None:
    """One for each input, if the body combines each with a commutative operation and mixes none."""
    *_, end = body.ops
    totals, combiners = end.operands, []
    for total, *pair in zip(totals, body.args, body.args[len(totals) :]):
        step = total.owner
        if not isinstance(step, tn.Elementwise) or step.SCALAR not in COMBINERS or set(step.operands) != set(pair):
            return None
        combiners.append(step.SCALAR)
    return combiners if 2 * len(totals) == len(body.args) else None


def _only_compares_and_chooses(body: Block) -> bool:
    """Whether a body of (element, place) pairs depends on nothing but how the elements compare, and the places."""
    sorts: dict[SSAValue, int] = {arg: n % 2 for n, arg in enumerate(body.args) if dtype_of(arg) is not BOOL}
    *steps, _ = body.ops
    for step in steps:
        name, used = scalar_name(step.results[0]), {sorts[x] for x in step.operands if x in sorts}
        is_order = name in ("select", "max", "min") or (name in SCALAR_OPS and SCALAR_OPS[name].compares)
        if len(used) > 1 or not (is_order if used else step.operands and dtype_of(step.results[0]) is BOOL):
            return False
        if dtype_of(step.results[0]) is not BOOL:
            sorts[step.results[0]] = used.pop()
    return True


def _extreme_found(body: Block) -> str | None:
    """`max` or `min`, if the body keeps that element with its first place. However it is written, few cases tell."""
    if len(body.args) != 4 or not _only_compares_and_chooses(body):
        return None
    dtype, counter = map(dtype_of, body.args[:2])
    elements = np.array([0, 1, np.nan] if dtype.kind == "f" else [0, 1], dtype.numpy)
    old, new, later = np.meshgrid(elements, elements, np.array([0, 1], counter.numpy))
    values: dict[SSAValue, np.ndarray] = dict(zip(body.args, [old, np.zeros_like(later), new, later]))
    *steps, end = body.ops
    for step in steps:
        [result] = step.results
        values[result] = evaluate(str(scalar_name(result)), [values[x] for x in step.operands], dtype_of(result))
    old, new, extreme, place = (x.astype("f8") for x in (old, new, *(values[x] for x in end.operands)))
    for combiner, beats in (("max", np.greater), ("min", np.less)):
        moves = beats(new, old) | (np.isnan(new) & ~np.isnan(old))
        if np.array_equal(extreme, np.where(moves, new, old), True) and (place == np.where(moves, later, 0)).all():
            return combiner
    return None


def _is_identity(init: SSAValue, combiner: str) -> bool:
    return splat_of(init) == identity(combiner, dtype_of(init))


def _reduce(b: TensorBuilder, body: Block, inputs: Values, inits: Values, axes: Sequence[int]) -> Values:
    if not (combiners := _combiners(body)):
        return b.fold(inputs, inits, axes, body)
    totals = [b.reduce(combiner, x, axes) for combiner, x in zip(combiners, inputs)]
    return [
        total if _is_identity(init, combiner) else b.apply(combiner, b.broadcast(init, shape_of(total)), total)
        for combiner, total, init in zip(combiners, totals, inits)
    ]


def _counts_along(positions: SSAValue, axis: int) -> bool:
    """Whether this is 0, 1, 2, ... along a non-empty axis, in integers that do not wrap."""
    iota, dtype = positions.owner, dtype_of(positions)
    along = isinstance(iota, tn.Iota) and iota.axis.data == axis
    return along and dtype.kind in "iu" and 0 < shape_of(positions)[axis] <= dtype.limits[1]


@converts("reduce")
def reduce(b: TensorBuilder, op: Source, *args: SSAValue) -> Values:
    (inputs, inits), axes, body = op.halves_for_body(args), op.ints("dimensions"), op.body()
    if len(axes) == 1 and (combiner := _extreme_found(body)):
        (x, positions), (start, first) = inputs, inits
        if _counts_along(positions, axes[0]) and _is_identity(start, combiner) and splat_of(first) == 0:
            extreme = b.reduce(combiner, x, axes)
            return extreme, first_position(Tensor(b, x), Tensor(b, extreme), axes[0], dtype_of(positions).numpy).value
    return _reduce(b, body, inputs, inits, axes)


def _long_windows(b: TensorBuilder, body: Block, inputs: Values, inits: Values, axis: int, size: int) -> Values:
    """A window is two of half its size, so `log(size)` steps do. StableHLO lets a body be applied as any tree."""
    count = shape_of(inputs[0])[axis] - size + 1

    def part(values: Values, start: int, length: int) -> list[SSAValue]:
        return [b.slice_axis(value, axis, start, start + length) for value in values]

    totals: Values = [b.broadcast(init, shape_of(part(inputs, 0, count)[0])) for init in inits]
    for span in (1 << bit for bit in range(size.bit_length())):  # `inputs` holds every window of `span` elements
        if size & span:
            totals = compound.elementwise(b, body, [*totals, *part(inputs, size % span, count)])
        if 2 * span <= size:
            length = shape_of(inputs[0])[axis] - span
            inputs = compound.elementwise(b, body, [*part(inputs, 0, length), *part(inputs, span, length)])
    return totals


@converts("reduce_window")
def reduce_window(b: TensorBuilder, op: Source, *args: SSAValue) -> Values:
    inputs, inits = op.halves_for_body(args)
    shape, size = shape_of(inputs[0]), op.ints("window_dimensions")
    rank, (low, high) = len(shape), op.padding(len(shape))
    require(len(size) == rank and min(size, default=1) > 0, "needs a positive window size for each axis")
    steps = [op.steps(key, rank) for key in ("window_strides", "base_dilations", "window_dilations")]
    stride, spread, dilation = steps
    body = op.body()
    combiners, wide = _combiners(body), [axis for axis in range(rank) if size[axis] > 1]
    slides = len(wide) == 1 and steps == [[1] * rank] * 3

    # A cumulative operation arrives as one window as long as its axis, sliding in from the padding.
    if combiners and slides and size[wide[0]] == shape[wide[0]] and all(map(_is_identity, inits, combiners)):
        lead_in, none = [n - 1 for n in size], [0] * rank
        if (low, high) in ((lead_in, none), (none, lead_in)):
            flipped = wide if low == none else []
            return [b.flip(b.scan(how, b.flip(x, flipped), wide[0]), flipped) for how, x in zip(combiners, inputs)]

    padded = [b.pad(x, init, low, high, [n - 1 for n in spread]) for x, init in zip(inputs, inits)]
    if not combiners and slides and LONGEST_FOLDED_WINDOW < size[wide[0]] <= shape_of(padded[0])[wide[0]]:
        return _long_windows(b, body, padded, inits, wide[0], size[wide[0]])
    return _reduce(b, body, [b.windows(x, size, stride, dilation) for x in padded], inits, range(rank, 2 * rank))
