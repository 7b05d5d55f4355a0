"""The first half of fusion: each op either becomes part of its readers' formulas, or a stage."""

from __future__ import annotations

from collections.abc import Sequence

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


def _work_on_the_spot(ops: Sequence[Operation]) -> dict[SSAValue, int]:
    """What it costs to compute one element of each value from stages and arguments. An operand that is repeated, or
    that is dear and has other readers, will be decided on by itself, and so does not count."""
    work: dict[SSAValue, int] = {}
    for op in ops:
        if is_fusible(op) and not isinstance(op, REDUCTIONS):
            [result], spreads = op.results, isinstance(op, tn.Broadcast | tn.Windows | tn.Gather)
            total = 0 if isinstance(op, tn.Movement | tn.Constant) else cost(op)
            for operand in dict.fromkeys(op.operands):
                own = work.get(operand, 0)
                repeated = spreads and size_of(operand) < size_of(result)
                if not repeated and (own <= STORE_COST or all(use.operation is op for use in operand.uses)):
                    total += own
            work[result] = total
    return work


def _is_operand(read: Read) -> bool:
    static = not any(name in read.reader.dynamic for index in read.indices for name in index.variables)
    matrix = sum(extent > 1 for extent in shape_of(read.value)) > 1
    return bool(read.reader.reduced) and static and matrix and read.repeats >= HEAVY_REUSE


def _is_cheap(op: Operation, work: int, reads: Sequence[Read]) -> bool:
    """Whether computing the value again for every read costs less than storing it."""
    if any(index.size > LARGEST_INDEX and not index.is_affine for read in reads for index in read.indices):
        return False
    if not work or (isinstance(op, tn.Movement) and not any(map(_is_operand, reads))):
        return True
    if len(reads) > MOST_READS or any(read.reader.size > MOST_NODES for read in reads):
        return False
    if size_of(op.results[0]) == 1 or (sum(read.repeats for read in reads) - 1) * work <= STORE_COST:
        return True
    # So little work leaves the loops that repeat it, unless it is repeated inside a reduction.
    return work <= STORE_COST // 2 and not any(read.reader.reduced and read.repeats >= HEAVY_REUSE for read in reads)


def _costs_no_kernel(op: Operation) -> bool:
    return isinstance(op, tn.Reshape) or (isinstance(op, tn.Constant) and size_of(op.result) <= LARGEST_DATA)


class Staging:
    """Visits a block's ops from last to first, so that all the readers of a value are known when its turn comes."""

    def __init__(self, block: Block) -> None:
        self.ops = list(block.ops)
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
        if not needed and not isinstance(op, REDUCTIONS) and _is_cheap(op, self.work[op.results[0]], reads):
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
