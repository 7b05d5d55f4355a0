"""Keeps fusion from delaying a small read of a tensor until after the tensor's update, which would then need a copy.

The read goes into a `case` of one arm, which costs nothing, and which no kernel reaches into.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

from xdsl.ir import Operation, SSAValue

from irkit.core.rewrite import Rules
from irkit.dialects import tn
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import I32, bytes_of
from irkit.passes.in_place.scatters import FURTHEST_SEARCH

rules = Rules(TensorBuilder)

WORTH_A_LAUNCH = 4096
"""In bytes that need not be copied."""


def _downstream(start: Operation, passes_on: Callable[[Operation], bool]) -> set[Operation]:
    """The nearest ops of the same block that depend on one."""
    found, queue = set[Operation](), [start]
    for op in queue:
        for user in (use.operation for result in op.results for use in result.uses):
            if user.parent is start.parent and user not in found and len(found) < FURTHEST_SEARCH and passes_on(user):
                found.add(user)
                queue.append(user)
    return found


def _may_fuse(op: Operation) -> bool:
    return bool(op.results) and not isinstance(op, tn.Scatter | tn.Sort | tn.Scan | tn.While | tn.Case)


@rules.on(tn.Gather, tn.Slice)
def fence_read(op: tn.Gather | tn.Slice, b: TensorBuilder) -> SSAValue | None:
    if bytes_of(op.input) < 4 * bytes_of(op.result) + WORTH_A_LAUNCH:
        return None
    users = (use.operation for use in islice(op.input.uses, FURTHEST_SEARCH))
    updates = [x for x in users if isinstance(x, tn.Scatter) and x.parent is op.parent and op.input in x.parts[0]]
    if not updates:
        return None
    later = _downstream(updates[0], lambda _: True)
    if op in later or later.isdisjoint(_downstream(op, _may_fuse)):
        return None
    arm = b.region([], lambda: b.insert(op.clone()).results)
    return b.inferred(tn.Case, [b.constant(0, I32)], [arm])[0]
