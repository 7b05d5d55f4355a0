"""Stages on their way into kernels, and the outlines of the kernels that they would make."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from xdsl.ir import Operation, SSAValue

from irkit.analysis.outline import Outline, Read, Stage, outline_stage
from irkit.core.index import flatten, var
from irkit.dialects import kern, tn
from irkit.dialects.types import bytes_of, dtype_of, shape_of
from irkit.lowering.fuse.axes import join, joined_for_free
from irkit.lowering.fuse.drafts import StageDraft
from irkit.lowering.fuse.stages import Staging

LARGE_BYTES = 1 << 20
"""It is not worth ending a kernel to save less memory than this."""
MOST_WAITING = 4
"""Reductions that may wait at one time for a stage that maps them."""

SERIAL = (tn.Sort, tn.Scan, tn.Scatter, tn.While, tn.Case)


@dataclass(eq=False)
class Member:
    op: kern.Stage
    origin: Operation
    copies: list[Member] = field(default_factory=list)
    """The stages that are there only for its operands to be packed."""
    reduction: Member | None = None
    """A recent reduction whose results it merely maps. They are never quicker apart."""

    @property
    def family(self) -> tuple[Member, ...]:
        """The stages that go wherever this one does."""
        copies = (copy for copy in self.copies if copy.op.results[0].uses)
        return self, *copies, *(self.reduction.family if self.reduction else ())

    @cached_property
    def sources(self) -> list[SSAValue]:
        return [read.source for read in self.op.reads()]

    @cached_property
    def stage(self) -> Stage:
        return outline_stage(self.op, dict.fromkeys(self.sources, "%"))

    @cached_property
    def copied(self) -> SSAValue | None:
        """Its source, if it is nothing but that."""
        stage = self.stage
        plain = tuple(var(axis, 0, extent - 1) for axis, extent in stage.axes)
        same = len(stage.reads) == 1 and not stage.ops and not stage.combiner and stage.reads[0].indices == plain
        return self.sources[0] if same and shape_of(self.sources[0]) == shape_of(self.op.results[0]) else None


@dataclass(frozen=True, eq=False)
class Group:
    """A kernel to be."""

    members: tuple[Member, ...]
    """The root first."""
    returned: tuple[Member, ...]
    """Those whose values it gives. The root reads the others at its own point."""
    position: int
    """Where in its block it runs."""

    @cached_property
    def aliases(self) -> dict[SSAValue, SSAValue]:
        """A plain copy of a stage in the same kernel is needless, since that stage can have any layout itself."""
        inside = {member.op for member in self.members}
        copies = (copy for member in self.members for copy in member.copies)
        return {copy.op.results[0]: copy.copied for copy in copies if copy.copied and copy.copied.owner in inside}

    @cached_property
    def kept(self) -> list[Member]:
        return [member for member in self.members if member.op.results[0] not in self.aliases]

    @cached_property
    def outline(self) -> Outline:
        """Names go by position, so that equal kernels have equal outlines."""
        names: dict[SSAValue, str] = {x: f"s{n}" for n, member in enumerate(self.kept) for x in member.op.results}
        stages = []
        for n, member in enumerate(self.kept):
            sources = [self.aliases.get(source, source) for source in member.sources]
            reads = [
                x._replace(source=names.setdefault(sources[k], f"%{n}.{k}")) for k, x in enumerate(member.stage.reads)
            ]
            stages.append(replace(member.stage, name=f"s{n}", reads=tuple(reads)))
        root, extra = stages[0], [result for member in self.returned[1:] for result in member.op.results]
        at = tuple(var(axis, 0, extent - 1) for axis, extent in root.axes)
        reads = [Read(names[result], at, shape_of(result), dtype_of(result)) for result in extra]
        stages[0] = replace(root, reads=(*root.reads, *reads), results=(*root.results, *map(dtype_of, extra)))
        return joined_for_free(Outline(tuple(stages)))

    def with_dear_joins(self, cycles: Callable[[Outline], float], lanes: int) -> Outline:
        """Two joins may be worth their divisions: of a convolution's pixels, and of rows shorter than a vector."""
        best = self.outline
        for n, member in enumerate(self.kept):
            while len((stage := best.stages[n]).axes) > 1:
                axes = list(stage.spatial)
                if isinstance(member.origin, tn.Conv) and stage.contracts and len(axes) > 2:
                    other = join(best, stage, (axes[-3], axes[-2]), at_a_price=True)
                elif not n and stage.axes[-1][1] < lanes:
                    other = join(best, stage, (axes[-2], axes[-1]), at_a_price=True)
                else:
                    break
                if not other or cycles(other) >= cycles(best):
                    break
                best = other
        return best


def _maps(member: Member, source: Member) -> bool:
    """Whether it is the only reader of a stage, and reads each element once, in order."""
    users = {use.operation.parent_op() for result in source.op.results for use in result.uses}
    if member.op.over or users != {member.op} or member.stage.size != source.stage.size:
        return False
    reads = [read for read, value in zip(member.stage.reads, member.sources) if value.owner is source.op]
    at = [var(axis, 0, extent - 1) for axis, extent in member.stage.axes]
    place = flatten(at, shape_of(member.op.results[0]))
    return all(flatten(read.indices, read.shape) == place and not read.padded for read in reads)


def families(staging: Staging, stages: Mapping[StageDraft, kern.Stage]) -> dict[Operation, Member]:
    """For each op that has become a stage, unless it belongs to the family of another."""
    members = {draft: Member(op, draft.origin) for draft, op in stages.items()}
    for draft, copy in members.items():
        if draft.copy_for:
            members[draft.copy_for].copies.append(copy)
    heads = {draft.origin: member for draft, member in members.items() if not draft.copy_for}
    recent: list[Member] = []
    """The reductions since which little has been stored, so that to wait for their readers takes little memory."""
    for op in staging.ops:
        if member := heads.get(op):
            member.reduction = next((x for x in reversed(recent) if _maps(member, x)), None)
            if member.reduction:
                recent.remove(heads.pop(member.reduction.origin))
        if (member or isinstance(op, SERIAL)) and sum(map(bytes_of, op.results)) >= LARGE_BYTES / MOST_WAITING:
            recent = []
        if staging.inlines and member and member.op.over and not any(x in staging.needed_at for x in op.results):
            recent = [*recent[1 - MOST_WAITING :], member]
    return heads
