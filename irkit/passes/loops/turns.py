"""For a device, notes on each loop that counts from one constant to another how many turns it makes.

    %0 = tn.while (%i = %zero) {
      %1 = tn.lt %i, %ten : tensor<i1>
      ...
    } do (%j: tensor<i32>) {...}

gets the attribute `{turns = 10}`. `plan-memory` then makes it a `uop.for`, so that the host never waits for the device
to test the condition. A pass that changes how often such a loop goes round must remove the attribute.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.passes import ModulePass

from irkit.analysis.counters import turns_of
from irkit.core.builder import ops_within
from irkit.dialects import tn
from irkit.dialects.irkit import machine_in

TURNS = "turns"


def noted_turns(loop: tn.While) -> int | None:
    return noted.value.data if isinstance(noted := loop.attributes.get(TURNS), IntegerAttr) else None


@dataclass(frozen=True)
class CountTurns(ModulePass):
    name = "count-turns"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        machine = machine_in(op)
        for loop in ops_within(op) if machine and machine.local_bytes else ():
            if isinstance(loop, tn.While) and (turns := turns_of(loop)) and turns.bit_length() < 63:
                loop.attributes[TURNS] = IntegerAttr(turns, i64)
