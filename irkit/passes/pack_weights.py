"""Packs the weights of a contraction into panels once, before the loop that uses them on every turn.

    tn.while ... {
      %1 = tn.dot %h, %w, ... : tensor<8x512xf32>

becomes

    %0 = tn.permute ... : tensor<32x256x16xf32>
    tn.while ... {
      %1 = tn.permute %0, ... : tensor<256x32x16xf32>
      %2 = tn.reshape %1 : tensor<256x512xf32>
      %3 = tn.dot %h, %2, ... : tensor<8x512xf32>

The panels' width comes from the module's target. Without one, nothing changes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue, Use
from xdsl.passes import ModulePass

from irkit.core.builder import ops_within
from irkit.core.machine import Machine
from irkit.dialects import tn
from irkit.dialects.irkit import machine_in
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import dtype_of, shape_of, size_of

SMALL_WEIGHTS = 1 << 12
"""In elements. These stay in the first-level cache in any layout."""
FEWEST_ROWS = 4
"""A product with fewer streams its weights as fast as they lie, so a packed copy would only take memory."""


def column_axis(use: Use) -> int | None:
    """If this is the weights of a contraction, the axis that becomes the last of its result."""
    op = use.operation
    if isinstance(op, tn.Conv) and use.index == 1 and op.groups.data == 1:
        return len(shape_of(op.filter)) - 1
    if isinstance(op, tn.Dot) and use.index == 1 and not op.sides[1][1]:
        rows = prod(tn.without(shape_of(op.lhs), op.lhs_contract.data))
        columns = tn.without(range(len(shape_of(op.rhs))), op.rhs_contract.data)
        return max(columns, default=None) if rows >= FEWEST_ROWS else None
    return None


def _panel_width(weights: SSAValue, machine: Machine) -> int:
    """That of the usual register block: four vectors, or two where registers are few. Narrow weights sum in 32 bits."""
    return machine.vector_bits // max(32, dtype_of(weights).bits) * (machine.registers // 8)


def packed_axis(weights: SSAValue, use: Use, machine: Machine) -> int | None:
    """The axis to cut into panels, if this use of the weights gains by it."""
    axis = column_axis(use) if size_of(weights) > SMALL_WEIGHTS and not machine.is_gpu else None
    return axis if axis is not None and shape_of(weights)[axis] > _panel_width(weights, machine) else None


def pack(b: TensorBuilder, weights: SSAValue, axis: int, machine: Machine) -> SSAValue:
    """`[..., n, ...]` as `[n / width, ..., width]`."""
    shape, width = shape_of(weights), _panel_width(weights, machine)
    panels, zeros = -(-shape[axis] // width), [0] * len(shape)
    high = [panels * width - extent if n == axis else 0 for n, extent in enumerate(shape)]
    padded = b.pad(weights, b.constant(0, dtype_of(weights)), zeros, high)
    split = b.reshape(padded, [*shape[:axis], panels, width, *shape[axis + 1 :]])
    return b.permute(split, _panel_order(len(shape), axis))


def _panel_order(rank: int, axis: int) -> list[int]:
    return [axis, *tn.without(range(rank + 1), [axis, axis + 1]), axis + 1]


def unpack(b: TensorBuilder, packed: SSAValue, axis: int, shape: Sequence[int]) -> SSAValue:
    """Fusion turns this into index arithmetic."""
    panels, *_, width = shape_of(packed)
    split = b.permute(packed, np.argsort(_panel_order(len(shape), axis)).tolist())
    return b.slice_axis(b.reshape(split, [*shape[:axis], panels * width, *shape[axis + 1 :]]), axis, 0, shape[axis])


def _outermost_loop(user: Operation, weights: SSAValue) -> Operation | None:
    """Of those round the user that the weights come from outside of."""
    home, loop = weights.owner.parent if isinstance(weights.owner, Operation) else weights.owner, None
    while user.parent is not home and (outer := user.parent_op()):
        user, loop = outer, outer if isinstance(outer, tn.While) else loop
    return loop


@dataclass(frozen=True)
class PackWeights(ModulePass):
    name = "pack-weights"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        machine, packed = machine_in(op), dict[object, SSAValue]()
        for user in ops_within(op):
            if not (machine and isinstance(user, tn.Dot | tn.Conv)):
                continue
            weights = user.operands[1]
            loop, axis = _outermost_loop(user, weights), packed_axis(weights, Use(user, 1), machine)
            if loop and axis is not None:
                if (key := (loop, weights, axis)) not in packed:
                    packed[key] = pack(TensorBuilder.before(loop), weights, axis, machine)
                user.operands[1] = unpack(TensorBuilder.before(user), packed[key], axis, shape_of(weights))
