"""Turns the `tn` ops that no formula describes (scatter, scan and sort) straight into `uop` kernels.

    %1 = tn.scan add %0, axis = 0 : tensor<8xf32>

becomes

    %1 = kern.call @scan(%0) : tensor<8xf32>

For a GPU, one op may become several calls, so that no work-item has much to do.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_fused
from irkit.core.builder import Builder, ops_within, replace
from irkit.core.machine import Machine
from irkit.core.ops import Ints
from irkit.dialects import kern, tn, uop
from irkit.dialects.types import dtype_of, shape_of, size_of, tensor
from irkit.lowering.kernels import KernelTable
from irkit.lowering.serial.gpu import in_launches
from irkit.lowering.serial.kernel import SerialKernel, Values
from irkit.lowering.serial.scan import write_scan
from irkit.lowering.serial.scatter import fixed_window, write_scatter
from irkit.lowering.serial.sort import sort_kernel
from irkit.passes.set_target import target_of


def _kernel(op: tn.Scatter | tn.Scan | tn.Sort, machine: Machine) -> SerialKernel:
    if isinstance(op, tn.Sort):
        return sort_kernel(op, machine)
    kernel = SerialKernel(op, [*op.operand_types, *(op.result_types if isinstance(op, tn.Scan) else ())], machine)
    if isinstance(op, tn.Scatter):
        write_scatter(op, kernel)
    elif size_of(op.result):
        write_scan(op, kernel)
    return kernel


def _in_one_kernel(op: tn.Scatter | tn.Scan | tn.Sort, table: KernelTable, machine: Machine) -> Values:
    kernel = _kernel(op, machine)
    symbol = kernel.add_to(table, op.name.partition(".")[2])
    window = fixed_window(op) if isinstance(op, tn.Scatter) else None
    if window and (added := kernel.block.parent_op()):
        added.attributes[uop.WINDOW] = Ints(window)
    spares = kernel.buffers[len(op.operands) + len(op.results) :]
    types = [*op.result_types, *(tensor(dtype_of(x), shape_of(x)) for x in spares)]
    return Builder.before(op).create(kern.Call, op.operands, types, callee=symbol).results[: len(op.results)]


@dataclass(frozen=True)
class LowerSerial(ModulePass):
    name = "lower-serial"
    removes = ("tn.scatter", "tn.sort", "tn.scan")

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_fused(op)
        table = KernelTable(op)
        for inner in ops_within(op):
            if isinstance(inner, tn.Scatter | tn.Scan | tn.Sort):
                machine = target_of(op)
                shared = in_launches(inner, table, machine) if machine.is_gpu else None
                replace(inner, shared or _in_one_kernel(inner, table, machine))
