"""Conversions of StableHLO's gathers, scatters and sorts."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from xdsl.ir import SSAValue

from irkit.core.ops import require
from irkit.dialects import tn
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import I32, I64, dtype_of, shape_of, tensor
from irkit.lowering import compound
from irkit.lowering.formulas.bits import total_order_key
from irkit.lowering.formulas.tensor import tensors
from irkit.lowering.stablehlo.converter import Source, Values, converts


@converts("select_and_scatter")
def select_and_scatter(b: TensorBuilder, op: Source, x: SSAValue, source: SSAValue, init: SSAValue) -> SSAValue:
    """Find the flat position of each window's choice, where padding is -1 and never chosen. Then scatter there."""
    shape, size = shape_of(x), op.ints("window_dimensions")
    rank, stride = len(shape), op.steps("window_strides", len(shape))

    def choose(best: SSAValue, best_at: SSAValue, new: SSAValue, new_at: SSAValue) -> Values:
        prefers, old_place, new_place = tensors(b, op.scalar_body(0, [best, new])[0], best_at, new_at)
        stays = (((old_place >= 0) & prefers) | (new_place < 0)).value
        return b.apply("select", stays, best, new), b.apply("select", stays, best_at, new_at)

    position = I32 if prod(shape) < 1 << 31 else I64
    values = [x, b.reshape(b.iota(position, [prod(shape)], 0), shape)]
    inits = [b.constant(0, dtype_of(x)), b.constant(-1, position)]
    windows = [b.windows(b.pad(v, fill, *op.padding(rank)), size, stride, [1] * rank) for v, fill in zip(values, inits)]
    _, chosen = compound.fold(b, windows, inits, range(rank, 2 * rank), choose)
    body = b.region([tensor(op.dtype, ())] * 2, lambda *args: op.scalar_body(1, args))
    base = b.broadcast(b.cast(init, op.dtype), [prod(shape)])
    return b.reshape(b.scatter([base], [b.cast(source, op.dtype)], {0: chosen}, [-1], body)[0], shape)


def _indexing(
    b: TensorBuilder, op: Source, key: str, fields: Sequence[str], rank: int, patch_rank: int, indices: SSAValue
) -> tuple[dict[int, SSAValue], list[int]]:
    """`starts` and `along` for the dimension numbers of a gather or a scatter, which differ only in their names."""
    field = op.dimension_numbers(key)
    window, collapsed, base_batch, index_batch, index_map = map(field, fields)
    [vector_axis] = field("index_vector_dim") or [0]
    shape = shape_of(indices)
    outer = tn.without(range(patch_rank), window)
    patch_axis = dict(zip(tn.without(range(len(shape)), [vector_axis]), outer, strict=True))
    along = dict(zip(tn.without(range(rank), collapsed + base_batch), window, strict=True))
    along |= {axis: patch_axis[index_axis] for axis, index_axis in zip(base_batch, index_batch, strict=True)}
    extents = {patch_axis[axis]: shape[axis] for axis in patch_axis}
    starts = {}
    for n, axis in enumerate(index_map):
        start = b.slice_axis(indices, vector_axis, n, n + 1)
        starts[axis] = b.reshape(start, [extents.get(axis, 1) for axis in range(patch_rank)])
    return starts, [along.get(axis, -1) for axis in range(rank)]


@converts("gather")
def gather(b: TensorBuilder, op: Source, x: SSAValue, indices: SSAValue) -> SSAValue:
    fields = "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims start_index_map"
    starts, along = _indexing(b, op, "dimension_numbers", fields.split(), len(shape_of(x)), len(op.shape), indices)
    return b.gather(x, starts, along, op.shape)


@converts("scatter")
def scatter(b: TensorBuilder, op: Source, *args: SSAValue) -> Values:
    n = len(args) // 2
    bases, patches = op.halves_for_body(args[:n] + args[n + 1 :])
    fields = "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims"
    names = [*fields.split(), "scatter_dims_to_operand_dims"]
    starts, along = _indexing(
        b, op, "scatter_dimension_numbers", names, len(op.shape), len(shape_of(patches[0])), args[n]
    )
    body = op.body()
    overwrites = body.last_op and tuple(body.last_op.operands) == body.args[n:]
    return b.scatter(bases, patches, starts, along, None if overwrites else body, unique=op.get("unique_indices", 0))


@converts("dynamic_slice")
def dynamic_slice(b: TensorBuilder, op: Source, x: SSAValue, *starts: SSAValue) -> SSAValue:
    return b.gather(x, dict(enumerate(starts)), range(len(starts)), op.ints("slice_sizes"))


@converts("dynamic_update_slice")
def dynamic_update_slice(b: TensorBuilder, op: Source, x: SSAValue, patch: SSAValue, *starts: SSAValue) -> SSAValue:
    return compound.update_slice(b, x, patch, starts)


def _interleaved(xs: Values, ys: Values) -> Values:
    """The order in which a comparator takes its arguments."""
    return [value for pair in zip(xs, ys) for value in pair]


@converts("sort")
def sort(b: TensorBuilder, op: Source, *values: SSAValue) -> Values:
    axis = range(len(op.shape))[op.get("dimension", -1)]
    return compound.sort(b, values, axis, lambda xs, ys: op.scalar_body(0, _interleaved(xs, ys))[0])


@converts("chlo.top_k", "@mhlo.topk")
def top_k(b: TensorBuilder, op: Source, x: SSAValue) -> Values:
    def precedes(first: Values, second: Values) -> SSAValue:
        one, other = map(total_order_key, tensors(b, first[0], second[0]))
        return (one > other).value

    require(op.get("k", op.shape[-1]) == op.shape[-1], "'k' is not the length of the result")
    last = len(op.shape) - 1
    ranked = compound.sort(b, [x, b.iota(I32, shape_of(x), last)], last, precedes)
    return [b.slice_axis(value, last, 0, op.shape[-1]) for value in ranked]


@converts("@ApproxTopK")
def approximate_top_k(b: TensorBuilder, op: Source, *args: SSAValue) -> Values:
    """The exact answer meets any recall target."""
    axis, [comparator] = op.get("mhlo.backend_config")["reduction_dim"], op.get("called_computations")
    ranked = compound.sort(
        b, args[: len(args) // 2], axis, lambda xs, ys: op.converter.call(comparator, _interleaved(xs, ys))[0]
    )
    return [b.slice_axis(value, axis, 0, op.shape[axis]) for value in ranked]
