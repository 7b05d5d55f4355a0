"""The kernel of `tn.sort` on a CPU, by whichever way is estimated to take the fewest cycles."""

from __future__ import annotations

from irkit.core.diagnostics import explain
from irkit.core.machine import Machine
from irkit.dialects import tn
from irkit.dialects.types import dtype_of, tensor
from irkit.lowering.serial.kernel import SerialKernel
from irkit.lowering.serial.sort import heap, network, rounds
from irkit.lowering.serial.sort.keys import Sorting

WAYS = [rounds.MERGING, rounds.DIGITS, network.MANY_LINES, network.ONE_LINE, heap.HEAP]


def sort_kernel(op: tn.Sort, machine: Machine) -> SerialKernel:
    """Its buffers are the inputs, the results, and any spares."""
    s = Sorting(op, machine)
    way = min((way for way in WAYS if way.applies(s)), key=lambda way: way.cycles(s))
    explain(op, f"this sort is done by {way.name}")
    spares = [tensor(dtype_of(x), s.shape) for x in op.results] * way.spares(s)
    k = SerialKernel(op, [*op.operand_types, *op.result_types, *spares], machine)
    if s.lines and s.kept:
        way.write(s, k)
    return k
