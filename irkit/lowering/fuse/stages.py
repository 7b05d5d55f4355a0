"""The first half of fusion: each op either becomes part of its readers' formulas, or a stage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from irkit.core.builder import ops_within
from irkit.dialects import tn
from irkit.dialects.scalar import cost
from irkit.dialects.types import shape_of, size_of
from irkit.lowering.fuse.drafts import Read, StageDraft
from irkit.lowering.fuse.formulas import REDUCTIONS, formula, is_fusible, reduction

STORE_COST = 6
"""Of writing an element and reading it back, in the units of `ScalarOp.cost`."""
HEAVY_REUSE = 4
"""A reduction that reads each element so often is given a stage to read from, which its schedule may pack."""
LARGEST_DATA = 64
"""A larger splat is filled in by a kernel rather than stored."""

# These keep the time to compile a stage in proportion to the ops that it came from.
MOST_NODES = 400
MOST_READS = 12
"""Of one value that is computed anew for each."""
LARGEST_INDEX = 12
"""In atoms. A read whose index has grown larger is answered by a stage, whose axes start afresh."""


def _label(op: Operation) -> str:
    if isinstance(op, tn.Reduce):
        return {"add": "sum", "mul": "product"}.get(op.combiner.data, op.combiner.data)
    return op.name.partition(".")[2]


class Work(NamedTuple):
    """What computing one element of a value on the spot would involve, down to stages and arguments."""

    ops: int = 0
    finishes: bool = False
    """Whether it is all that becomes of a reduction's element. One of the two has to be stored, so this is free to."""


def _work_on_the_spot(ops: Sequence[Operation]) -> dict[SSAValue, Work]:
    """An operand that is repeated, or dear and read by others too, is decided on by itself, and so does not count."""
    work: dict[SSAValue, Work] = {}
    for op in filter(is_fusible, ops):
        total = Work(
            0 if isinstance(op, (tn.Movement, tn.Constant, *REDUCTIONS)) else cost(op), isinstance(op, REDUCTIONS)
        )
        size, spreads = size_of(op.results[0]), isinstance(op, tn.Broadcast | tn.Windows | tn.Gather)
        for operand in () if total.finishes else dict.fromkeys(op.operands):
            own, alone = work.get(operand, Work()), all(use.operation is op for use in operand.uses)
            if own.finishes and not (alone and size_of(operand) == size):
                continue
            if not (spreads and size_of(operand) < size) and (alone or own.ops <= STORE_COST):
                total = Work(total.ops + own.ops, total.finishes or own.finishes)
        work.update(dict.fromkeys(op.results, total))
    return work


def _is_operand(read: Read) -> bool:
    static = not any(name in read.reader.dynamic for index in read.indices for name in index.variables)
    matrix = sum(extent > 1 for extent in shape_of(read.value)) > 1
    return bool(read.reader.reduced) and static and matrix and read.repeats >= HEAVY_REUSE


def _is_cheap(op: Operation, work: Work, reads: Sequence[Read]) -> bool:
    """Whether computing the value again for every read costs less than storing it."""
    if any(index.size > LARGEST_INDEX and not index.is_affine for read in reads for index in read.indices):
        return False
    if not work.ops or (isinstance(op, tn.Movement) and not any(map(_is_operand, reads))):
        return True
    if work.finishes:
        return len(reads) == 1 and reads[0].repeats <= 1 and not reads[0].padded
    if len(reads) > MOST_READS or any(read.reader.size > MOST_NODES for read in reads):
        return False
    if size_of(op.results[0]) == 1 or (sum(read.repeats for read in reads) - 1) * work.ops <= STORE_COST:
        return True
    # So little work leaves the loops that repeat it, unless it is repeated inside a reduction.
    return work.ops <= STORE_COST // 2 and not any(
        read.reader.reduced and read.repeats >= HEAVY_REUSE for read in reads
    )


def _costs_no_kernel(op: Operation) -> bool:
    return isinstance(op, tn.Reshape) or (isinstance(op, tn.Constant) and size_of(op.result) <= LARGEST_DATA)


class Staging:
    """Visits a block's ops from last to first, so that all the readers of a value are known when its turn comes."""

    def __init__(self, block: Block, *, inlines: bool = True) -> None:
        """Unless it `inlines` arithmetic, each op that has any becomes a stage."""
        self.ops, self.inlines = list(block.ops), inlines
        self.work = _work_on_the_spot(self.ops)
        self.pending: dict[SSAValue, list[Read]] = {}
        self.needed_at: dict[SSAValue, int] = {}
        """The first position at which the value must be in memory, for an op that is no stage."""
        self.drafts: list[StageDraft] = []
        """Readers first."""
        for position, op in reversed(list(enumerate(self.ops))):
            if not is_fusible(op) or not self.place(op, position):
                for inner in (op, *ops_within(op)):
                    self.needed_at.update(dict.fromkeys(inner.operands, position))
        for value in list(self.pending):
            self.copy_operands(value)

    def place(self, op: Operation, position: int) -> bool:
        """False leaves the op to the host."""
        reads = [read for value in op.results for read in self.pending.get(value, ())]
        needed = any(value in self.needed_at for value in op.results)
        if not needed and not reads:
            return True
        may_inline = not isinstance(op, REDUCTIONS) if self.inlines else isinstance(op, tn.Movement | tn.Constant)
        if may_inline and not needed and _is_cheap(op, self.work[op.results[0]] if self.inlines else Work(), reads):
            self.inline(op)
        elif needed and _costs_no_kernel(op):
            return False
        else:
            for value in op.results:
                self.copy_operands(value)
            self.drafts.append(stage := StageDraft(_label(op), shape_of(op.results[0]), op, self.pending))
            for n, value in enumerate(op.results):
                for read in self.pending.pop(value, ()):
                    read.source, read.data = stage, n
            is_reduction = isinstance(op, REDUCTIONS)
            stage.results = reduction(op, stage.indices, stage) if is_reduction else [formula(op, stage.indices, stage)]
            self.needed_at.update(dict.fromkeys(stage.inits, position))
        return True

    def inline(self, op: Operation) -> None:
        if not isinstance(op, tn.Broadcast | tn.Windows | tn.Iota):  # a copy of these would be larger than its source
            self.copy_operands(op.results[0])
        for read in self.pending.pop(op.results[0], []):
            read.reader.location = op.location
            read.forward = formula(op, read.indices, read.reader)

    def copy_operands(self, value: SSAValue) -> None:
        """Put a stage between a value and each reduction that reads it again and again."""
        for read in self.pending.pop(value, []):
            if _is_operand(read):
                self.drafts.append(
                    stage := StageDraft("tile", shape_of(value), read.reader.origin, self.pending, read.indices)
                )
                read.source, read.data = stage, 0
                stage.copy_for, stage.results = read.reader, [stage.read(value, stage.indices)]
            else:
                self.pending.setdefault(value, []).append(read)
