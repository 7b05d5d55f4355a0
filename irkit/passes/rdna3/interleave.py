"""Interleaves independent arithmetic, so that an instruction seldom needs the result of the one just before it.

    %1 = rdna3.v_mul_f32 %a, %a : !rdna3.v
    %2 = rdna3.v_add_f32 %1, %1 : !rdna3.v
    %3 = rdna3.v_mul_f32 %b, %b : !rdna3.v

has its last two lines swapped. Accesses keep their order, and nothing is brought forward once registers are scarce.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.analysis.liveness import BlockInfo, Liveness, units
from irkit.core.xdsl_fixes import operands_of
from irkit.dialects import rdna3
from irkit.dialects.mach import virtual_functions_in
from irkit.dialects.rdna3 import SCALAR, VECTOR

WINDOW = 96
"""How many ops are looked through for one that need not wait."""
ROOM = {VECTOR: 48, SCALAR: 64}
"""Live registers. The rest of what costs no occupancy is for loads."""
DISTANCE = 8
"""In instructions. A result takes five cycles, and most cycles can issue two."""


def _is_free(op: Any) -> bool:
    """Whether only its operands hold it in place."""
    is_arithmetic = isinstance(op, rdna3.Instruction) and op.OPCODE.unit in ("salu", "valu")
    return (is_arithmetic or isinstance(op, rdna3.Tuple)) and not rdna3.touches_scc(op)


def _interleave(info: BlockInfo) -> None:
    live, waiting, free = (
        units(info.live_in | dict.fromkeys(info.block.args)),
        info.ops[::-1],
        {*filter(_is_free, info.ops)},
    )
    readers = Counter(x for op in info.ops for x in operands_of(op))
    ready, now = dict.fromkeys(info.ops, 0), 0
    op: Any = None
    value: Any
    missing = {op: sum(x.owner in ready for x in operands_of(op)) for op in info.ops}
    while waiting:
        at, roomy = len(waiting) - 1, all(live[bank] < room for bank, room in ROOM.items())
        if ready[waiting[at]] > now and roomy and not (op and rdna3.touches_scc(op)):
            near = range(at, max(at - WINDOW, -1), -1)
            able = (n for n in near if n == at or (not missing[waiting[n]] and waiting[n] in free))
            at = min(able, key=lambda n: max(now, ready[waiting[n]]))
        op, now = waiting.pop(at), now + 1
        if waiting and at < len(waiting):
            op.detach()
            info.block.insert_op_before(op, waiting[-1])
        for value in op.results:
            live[value.type.BANK] += value.type.WIDTH if value.first_use else 0
            for user in (use.operation for use in value.uses if use.operation in ready):
                missing[user] -= 1
                wait = DISTANCE if op in free and not op.REMATERIALISABLE else 0
                ready[user] = max(ready[user], now + wait)
        for value in operands_of(op):
            readers[value] -= 1
            if not readers[value] and value not in info.live_out:
                live[value.type.BANK] -= value.type.WIDTH


@dataclass(frozen=True)
class Rdna3Interleave(ModulePass):
    name = "rdna3-interleave"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in virtual_functions_in(op):
            for info in Liveness(function).blocks.values() if isinstance(function, rdna3.Func) else ():
                _interleave(info)
