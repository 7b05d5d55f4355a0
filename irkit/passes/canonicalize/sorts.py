"""Rules that leave a sort less to do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.ir import Block, SSAValue

from irkit.core.builder import replace
from irkit.core.rewrite import Rules
from irkit.dialects import tn
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import dtype_of, shape_of, tensor

rules = Rules(TensorBuilder)


def _body(op: tn.Sort, arguments: Sequence[int]) -> Block:
    """A copy of the body that takes these of its arguments, in this order."""
    old = op.body.block
    block = Block(arg_types=[old.arg_types[n] for n in arguments])
    values: dict[SSAValue, SSAValue] = {old.args[n]: new for n, new in zip(arguments, block.args)}
    block.add_ops([inner.clone(values) for inner in old.ops])
    return block


@rules.on(tn.Sort)
def positions_for_iota(op: tn.Sort, b: TensorBuilder) -> Sequence[SSAValue] | None:
    """An iota that is only taken along need not be stored first."""
    count, axis, iota = len(op.inputs), op.axis.data, op.inputs[-1].owner
    if count == 1 or len(op.results) > count or not isinstance(iota, tn.Iota) or iota.axis.data != axis:
        return None
    dtype, unread = dtype_of(iota.result), [count - 1, 2 * count - 1]
    if dtype.kind not in "iu" or shape_of(iota.result)[axis] - 1 > dtype.limits[1]:
        return None
    if any(op.body.block.args[n].first_use for n in unread):
        return None
    body = _body(op, tn.without(range(2 * count), unread))
    return b.create(tn.Sort, op.inputs[:-1], op.result_types, [body], **op.properties).results


@rules.on(tn.Sort)
def keep_what_is_sliced(op: tn.Sort, b: TensorBuilder) -> Sequence[SSAValue] | None:
    """The last elements of a stable sort are the first of the reversed elements, in the opposite order."""
    slices: list[Any] = [use.operation for result in op.results for use in result.uses]
    if not slices or not all(isinstance(user, tn.Slice) for user in slices):
        return None
    axis, count, shape = op.axis.data, len(op.inputs), list(shape_of(op.results[0]))
    length = shape[axis]
    first, last = max(x.stop.data[axis] for x in slices), length - min(x.start.data[axis] for x in slices)
    from_the_end = op.keep is None and 4 * last <= first  # which must be worth reversing the inputs for
    keep = shape[axis] = last if from_the_end else first
    if keep == length:
        return None
    types = [tensor(dtype_of(result), tuple(shape)) for result in op.results]
    if from_the_end:
        inputs, body = [b.flip(x, [axis]) for x in op.inputs], _body(op, [*range(count, 2 * count), *range(count)])
        kept = [b.flip(x, [axis]) for x in b.create(tn.Sort, inputs, types, [body], axis=axis, keep=keep).results]
        kept[count:] = [b.apply("sub", length - 1, positions) for positions in kept[count:]]
    else:
        kept = [*b.create(tn.Sort, op.inputs, types, [_body(op, range(2 * count))], axis=axis, keep=keep).results]
    for old in slices:
        start, stop = list(old.start.data), list(old.stop.data)
        if from_the_end:
            start[axis] -= length - keep
            stop[axis] -= length - keep
        replace(old, [b.slice(kept[old.input.index], start, stop, old.step.data)])
    return op.results
