"""The second half of fusion: each stage joins the first kernel that reads it, if the cost model finds that quicker."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.ir import Operation

from irkit.dialects.types import bytes_of, shape_of
from irkit.lowering.fuse.emit import emit_output, emit_stages
from irkit.lowering.fuse.members import LARGE_BYTES, SERIAL, Group, Member, families
from irkit.lowering.fuse.stages import Staging

MOST_STAGES = 24
"""Of a kernel, so that asking about each next one takes a bounded time."""

Judge = Callable[[Group, Group, Group], str | None]
"""Takes a kernel with a new stage, the kernel without it, and the stage's own. Says why the two should stay apart."""


class Grouping:
    """Visits the stages from last to first. One can only join the earliest kernel that reads it, so no cycle arises."""

    def __init__(self, staging: Staging, judge: Judge) -> None:
        self.staging, self.judge, self.stages = staging, judge, emit_stages(staging.drafts)
        self.reasons: dict[Operation, str] = {}
        """Why each kernel ends where it does."""
        self.groups: dict[int, Group] = {}
        """By position."""
        self.readers: dict[object, set[int]] = {}
        """For each stage, the groups that read it."""
        self.stored_after: dict[int, int] = {}
        """For each position, the bytes that the kernels and other ops after it put in memory."""
        members, stored = families(staging, self.stages), 0
        for position, op in reversed(list(enumerate(staging.ops))):
            self.stored_after[position] = stored
            if op in members:
                self.place(members[op], position)
            if position in self.groups or isinstance(op, SERIAL):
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
        reason = reason or self.judge(together, host, alone)
        if reason:
            self.reasons[member.origin] = reason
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

    def discard(self) -> None:
        """The stages that have not moved into kernels stop reading the function's values."""
        for stage in self.stages.values():
            stage.drop_all_references()
