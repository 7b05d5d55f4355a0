"""The second half of fusion: each stage joins the first kernel that reads it, if the cost model finds that quicker."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

from xdsl.ir import Operation, SSAValue

from irkit.analysis.outline import Outline, Read, Stage, outline_stage
from irkit.core.diagnostics import explain
from irkit.core.index import flatten, var
from irkit.core.machine import Machine
from irkit.dialects import kern, tn
from irkit.dialects.types import bytes_of, dtype_of, shape_of
from irkit.lowering.fuse.axes import join, joined_for_free
from irkit.lowering.fuse.emit import emit_output, emit_stages
from irkit.lowering.fuse.stages import Staging
from irkit.lowering.fuse.verdicts import why_apart
from irkit.passes.schedule import planned_estimate

MOST_STAGES = 24
"""Of a kernel, so that asking about each next one takes a bounded time."""
LARGE_BYTES = 1 << 20
"""It is not worth ending a kernel to save less memory than this."""

MOST_WAITING = 4

_SERIAL = (tn.Sort, tn.Scan, tn.Scatter, tn.While, tn.Case)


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

    def with_dear_joins(self, machine: Machine) -> Outline:
        """Two joins may be worth their divisions: of a convolution's pixels, and of rows shorter than a vector."""
        best = self.outline
        for n, member in enumerate(self.kept):
            while len((stage := best.stages[n]).axes) > 1:
                axes = list(stage.spatial)
                if isinstance(member.origin, tn.Conv) and stage.contracts and len(axes) > 2:
                    other = join(best, stage, (axes[-3], axes[-2]), at_a_price=True)
                elif not n and stage.axes[-1][1] * 8 * stage.results[0].bytes < machine.vector_bits:
                    other = join(best, stage, (axes[-2], axes[-1]), at_a_price=True)
                else:
                    break
                if not other or planned_estimate(other, machine).cycles >= planned_estimate(best, machine).cycles:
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


def _members(staging: Staging) -> dict[Operation, Member]:
    """For each op that has become a stage, unless it belongs to the family of another."""
    members = {draft: Member(op, draft.origin) for draft, op in emit_stages(staging.drafts).items()}
    for draft, member in members.items():
        if draft.copy_for:
            members[draft.copy_for].copies.append(member)
    heads = {draft.origin: member for draft, member in members.items() if not draft.copy_for}
    recent: list[Member] = []
    """The reductions since which little has been stored, so that to wait for their readers takes little memory."""
    for op in staging.ops:
        if member := heads.get(op):
            member.reduction = next((x for x in reversed(recent) if _maps(member, x)), None)
            if member.reduction:
                recent.remove(heads.pop(member.reduction.origin))
        if (member or isinstance(op, _SERIAL)) and sum(map(bytes_of, op.results)) >= LARGE_BYTES / MOST_WAITING:
            recent = []
        if member and member.op.over and not any(x in staging.needed_at for x in op.results):
            recent = [*recent[1 - MOST_WAITING :], member]
    return heads


class Grouping:
    """Visits the stages from last to first. One can only join the earliest kernel that reads it, so no cycle arises."""

    def __init__(self, staging: Staging, machine: Machine) -> None:
        self.staging, self.machine = staging, machine
        self.groups: dict[int, Group] = {}
        """By position."""
        self.readers: dict[object, set[int]] = {}
        """For each stage, the groups that read it."""
        self.stored_after: dict[int, int] = {}
        """For each position, the bytes that the kernels and other ops after it put in memory."""
        members, stored = _members(staging), 0
        self.members = [each for member in members.values() for each in member.family]
        for position, op in reversed(list(enumerate(staging.ops))):
            self.stored_after[position] = stored
            if op in members:
                self.place(members[op], position)
            if position in self.groups or isinstance(op, _SERIAL):
                stored += sum(map(bytes_of, op.results))

    def place(self, member: Member, position: int) -> None:
        needs = [self.staging.needed_at[x] for x in member.origin.results if x in self.staging.needed_at]
        readers = self.readers.get(member.op, set())
        if not needs and not readers:  # folding has removed its reads
            return
        family = member.family
        output = (Member(emit_output(member.op), member.origin),) if member.op.over else ()
        alone = together = Group((*output, *family), (member,), position)
        if readers:
            host = self.groups[min(readers)]
            escapes = bool(needs) or len(readers) > 1
            together = Group(
                (*host.members, *family), (*host.returned, member) if escapes else host.returned, host.position
            )
        reason = self.why_impossible(together, member, min(needs, default=None), position)
        reason = reason or self.why_slower(together, host, alone)
        if reason:
            explain(member.origin, f"a kernel ends at this '{member.origin.name}', since {reason}")
        group = alone if reason else together
        self.groups[group.position] = group
        for source in (source for each in family for source in each.sources):
            self.readers.setdefault(source.owner, set()).add(group.position)

    def why_impossible(self, together: Group, member: Member, needed_at: int | None, position: int) -> str | None:
        ops, root = self.staging.ops, together.members[0]
        fits = member not in together.returned or shape_of(member.op.results[0]) == shape_of(root.op.results[0])
        if needed_at is not None and (together.position == position or needed_at < together.position or not fits):
            return "it is a result" if needed_at == len(ops) - 1 else f"'{ops[needed_at].name}' needs it in memory"
        if not fits:
            return "several kernels read it, and it does not have the shape of the first one's results"
        if len(together.members) > MOST_STAGES:
            return "its reader's kernel is already large"
        reduction = member.reduction or member
        meanwhile = self.stored_after[position] - self.stored_after[together.position - 1]
        read = max(map(bytes_of, reduction.origin.operands)) if reduction.op.over else 0
        if meanwhile >= read >= max(LARGE_BYTES, 8 * bytes_of(member.origin.results[0])):
            return "its operand would have to stay in memory while as much again is computed"
        return None

    def why_slower(self, together: Group, host: Group, alone: Group) -> str | None:
        member = alone.returned[0]
        if len(host.members) == 1 and together.returned == host.returned and _maps(host.members[0], member):
            return None
        count = sum(each in member.family for each in together.kept)
        return why_apart(together.outline, count, lambda: (host.outline, alone.outline), self.machine)
