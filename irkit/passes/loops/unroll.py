"""Writes out the turns of a short loop that treats each element of large tensors by itself, so that they fuse.

    %0, %y = tn.while (%i = %zero, %a = %x) {
      %1 = tn.lt %i, %two : tensor<i1>
      tn.yield %1
    } do (%j: tensor<i32>, %b: tensor<100000xf32>) {
      %2 = tn.add %j, %one : tensor<i32>
      %3 = tn.mul %b, %b : tensor<100000xf32>
      tn.yield %2, %3
    }

becomes

    %0 = tn.mul %x, %x : tensor<100000xf32>
    %y = tn.mul %0, %0 : tensor<100000xf32>

The state then stays in registers, where the loop would pass over memory on every turn. Bisections, as in
`searchsorted`, and Newton's method are such loops. A loop of one turn or none always goes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.counters import turns_of
from irkit.core.builder import Builder, ops_within, replace
from irkit.core.statistics import count
from irkit.dialects import tn
from irkit.dialects.types import bytes_of, size_of
from irkit.passes.canonicalize import Canonicalizer
from irkit.passes.cse import CSE

MOST_UNROLLED = 600
"""In elementwise ops, each of which takes a few tenths of a millisecond to compile."""
SMALLEST_STATE = 1 << 18
"""In bytes. A smaller state stays in a near cache from turn to turn."""


def _keeps_elements_apart(op: Operation, loop: tn.While) -> bool:
    """Whether each element of the result needs only that element of the state."""
    if isinstance(op, tn.Gather):
        return not loop.is_ancestor(op.input.owner)
    if isinstance(op, tn.Broadcast):
        return size_of(op.input) == 1 or not loop.is_ancestor(op.input.owner)
    return isinstance(op, tn.Elementwise | tn.Reshape | tn.Constant | tn.Yield)


def _turns_to_unroll(loop: tn.While) -> int | None:
    ops, turns = list(loop.body.ops), turns_of(loop)
    if turns is None or turns <= 1:
        return turns
    if turns * sum(isinstance(op, tn.Elementwise) for op in ops) > MOST_UNROLLED:
        return None
    is_large = sum(map(bytes_of, loop.inits)) >= SMALLEST_STATE
    return turns if is_large and all(_keeps_elements_apart(op, loop) for op in ops) else None


def _turn(loop: tn.While, state: Sequence[SSAValue]) -> Sequence[SSAValue]:
    *ops, end = loop.body.ops
    b, values = Builder.before(loop), dict[SSAValue, SSAValue](zip(loop.body.block.args, state))
    for op in ops:
        b.location = op.location
        b.insert(op.clone(values))
    return [values.get(value, value) for value in end.operands]


@dataclass(frozen=True)
class UnrollTurns(ModulePass):
    name = "unroll-turns"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        changed = False
        for loop in reversed(ops_within(op)):
            if isinstance(loop, tn.While) and (turns := _turns_to_unroll(loop)) is not None:
                state: Sequence[SSAValue] = loop.inits
                for _ in range(turns):
                    state = _turn(loop, state)
                replace(loop, state)
                count("loops unrolled")
                changed = True
        if changed:
            Canonicalizer().apply(ctx, op)
            CSE().apply(ctx, op)
