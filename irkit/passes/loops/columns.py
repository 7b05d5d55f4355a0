"""Transposes the tensors that a loop goes through column by column, so that each turn reads and writes neighbours.

    tn.while ... {
      %0 = tn.gather %x, %k, axes = [1], along = [0, -1] : tensor<500xf32>

becomes

    %rows = tn.permute %x, order = [1, 0] : tensor<100x500xf32>
    tn.while ... {
      %0 = tn.gather %rows, %k, axes = [0], along = [-1, 0] : tensor<500xf32>

A column is what has one index along the last axis. A carried tensor is transposed back after the loop.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from irkit.analysis.counters import turns_of
from irkit.core.builder import ops_within, replace
from irkit.core.ops import terminator
from irkit.core.statistics import count
from irkit.dialects import tn
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import bytes_of, shape_of, size_of
from irkit.passes.canonicalize import Canonicalizer
from irkit.passes.cse import CSE

SMALLEST_TRANSPOSED = 1 << 16
"""In bytes. The columns of a smaller tensor are in the first-level cache, and not worth compiling a kernel for."""
SHORTEST_COLUMN = 16
"""In elements, which fill a vector."""


def _column_size(op: Operation) -> int:
    """How many elements the op reads or writes, if they lie in one column of its first operand. Otherwise zero."""
    if not isinstance(op, tn.Gather | tn.Scatter) or len(op.results) > 1:
        return 0
    patch, *starts = [op.result, *op.starts] if isinstance(op, tn.Gather) else op.operands[1:]
    base = op.operands[0]
    if len(shape_of(base)) - 1 not in op.axes.data or any(size_of(start) != 1 for start in starts) or patch is base:
        return 0
    along = op.along.data[-1]
    return size_of(patch) if along < 0 or shape_of(patch)[along] == 1 else 0


def _pays(base: SSAValue, ops: Sequence[Operation], turns: int) -> bool:
    """Whether the loop comes to at least half of the tensor."""
    longest = max(map(_column_size, ops), default=0)
    return bytes_of(base) >= SMALLEST_TRANSPOSED and longest >= SHORTEST_COLUMN and 2 * longest * turns >= size_of(base)


def _updates_of(loop: tn.While, n: int) -> list[Operation]:
    """The ops on a carried tensor and its updates, if they are all on columns and lead to its next value."""
    if loop.condition.block.args[n].first_use:
        return []
    versions, ops, end = list[SSAValue]([loop.body.block.args[n]]), [], terminator(loop.body)
    for version in versions:
        for use in version.uses:
            if use.operation is end and use.index == n:
                continue
            if use.index != 0 or not _column_size(use.operation):
                return []
            ops.append(use.operation)
            if isinstance(use.operation, tn.Scatter):
                versions += use.operation.results
    return ops if end.operands[n] in versions else []


def _columns_first(b: TensorBuilder, value: SSAValue) -> SSAValue:
    rank = len(shape_of(value))
    return b.permute(value, [rank - 1, *range(rank - 1)])


def _columns_last(b: TensorBuilder, value: SSAValue) -> SSAValue:
    return b.permute(value, [*range(1, len(shape_of(value))), 0])


class Transposer:
    def __init__(self) -> None:
        self.twins: dict[SSAValue, SSAValue] = {}
        """For a tensor, the same with its last axis first."""

    def visit(self, op: Operation) -> None:
        if isinstance(op, tn.While) and (turns := turns_of(op)):
            self.transpose_invariants(op, turns)
            self.transpose_carried(op, turns)
        elif isinstance(op, tn.Gather | tn.Scatter) and self.has_twin(op) and _column_size(op):
            self.use_twin(op)

    def has_twin(self, op: Operation) -> bool:
        twin = self.twins.get(op.operands[0])
        return twin is not None and _is_visible(twin, op)

    def transpose_invariants(self, loop: tn.While, turns: int) -> None:
        for op in loop.body.ops:
            base = op.operands[0] if isinstance(op, tn.Gather) else None
            if base and not loop.is_ancestor(base.owner) and not self.has_twin(op) and _pays(base, [op], turns):
                self.twins[base] = _columns_first(TensorBuilder.before(loop), base)
                count("tensors transposed")

    def transpose_carried(self, loop: tn.While, turns: int) -> None:
        for n, init in enumerate(list(loop.inits)):
            if not _pays(init, _updates_of(loop, n), turns):
                continue
            twin = loop.operands[n] = _columns_first(TensorBuilder.before(loop), init)
            end = terminator(loop.body)
            end.operands[n] = _columns_first(TensorBuilder.before(end), end.operands[n])
            Rewriter.replace_value_with_new_type(loop.condition.block.args[n], twin.type)
            for old, first in ((loop.body.block.args[n], loop.body.block.first_op), (loop.results[n], loop.next_op)):
                assert first
                new = Rewriter.replace_value_with_new_type(old, twin.type)
                uses, back = list(new.uses), _columns_last(TensorBuilder.before(first), new)
                for use in uses:
                    use.operation.operands[use.index] = back
                self.twins[back] = new
            count("tensors transposed")

    def use_twin(self, op: tn.Gather | tn.Scatter) -> None:
        b, twin, along = TensorBuilder.before(op), self.twins[op.operands[0]], [op.along.data[-1], *op.along.data[:-1]]
        axes = [(axis + 1) % len(along) for axis in op.axes.data]
        if isinstance(op, tn.Gather):
            replace(op, [b.gather(twin, dict(sorted(zip(axes, op.starts))), along, shape_of(op.result))])
            return
        _, patches, starts = op.parts
        body = op.body.detach_block(0) if op.body else None
        [updated] = b.scatter([twin], patches, dict(sorted(zip(axes, starts))), along, body)
        self.twins[back := _columns_last(b, updated)] = updated
        replace(op, [back])


def _is_visible(value: SSAValue, op: Operation) -> bool:
    """For a value that was made earlier in the text."""
    block = value.owner.parent if isinstance(value.owner, Operation) else value.owner
    return block is not None and block.is_ancestor(op)


@dataclass(frozen=True)
class TransposeColumns(ModulePass):
    name = "transpose-columns"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        transposer = Transposer()
        for inner in ops_within(op):
            transposer.visit(inner)
        if transposer.twins:  # the transpositions there and back cancel
            Canonicalizer().apply(ctx, op)
            CSE().apply(ctx, op)
