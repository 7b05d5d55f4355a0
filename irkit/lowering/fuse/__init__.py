"""Groups `tn` ops into kernels, and turns movement into index arithmetic.

    %0 = tn.permute %x, order = [1, 0] : tensor<4x8xf32>
    %1 = tn.exp %0 : tensor<4x8xf32>

becomes a call of

    kern.kernel @exp(%in: tensor<8x4xf32>) {
      %out = kern.stage out(i: 4, j: 8) {
        %0 = kern.read %in[j, i]
        %1 = uop.exp %0 : f32
        kern.yield %1
      }
      kern.yield %out
    }

An op becomes a stage if computing it for each read would cost more than storing it. A stage joins its reader's kernel
if the cost model finds them quicker together than apart, on the module's target or else on `avx512`.
Control flow, scatter, sort and scan stay outside the kernels. Equal kernels are made once.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_done
from irkit.core.builder import Builder, erase
from irkit.core.diagnostics import explain
from irkit.core.machine import PRESETS, Machine
from irkit.core.rewrite import apply_rules, is_dead
from irkit.dialects import kern, tn
from irkit.dialects.irkit import machine_in
from irkit.lowering.fuse import prepare
from irkit.lowering.fuse.assembly import assemble, kernel_name
from irkit.lowering.fuse.partition import partition
from irkit.lowering.kernels import KernelTable
from irkit.passes.set_target import target_of


def _fuse_block(block: Block, table: KernelTable, machine: Machine) -> None:
    for op in block.ops:
        if isinstance(op, tn.While | tn.Case):
            for region in op.regions:
                _fuse_block(region.block, table, machine)
    grouping, outlines = partition(block, machine)
    for op, reason in grouping.reasons.items():
        explain(op, f"a kernel ends at this '{op.name}', since {reason}")
    computed: dict[SSAValue, SSAValue] = {}
    """The calls' results, for the values of the stages."""
    for group, outline in reversed(outlines.items()):
        body, arguments = assemble(group, outline)
        anchor, values = group.returned[0].origin, [x for member in group.returned for x in member.origin.results]
        symbol = table.add(kern.Kernel, kernel_name(body), body, anchor.location)
        arguments = [computed.get(argument, argument) for argument in arguments]
        call = Builder.before(anchor).create(kern.Call, arguments, [value.type for value in values], callee=symbol)
        computed.update(zip((x for member in group.returned for x in member.op.results), call.results))
        for value, result in zip(values, call.results):
            value.replace_all_uses_with(result)
    grouping.discard()
    for op in list(reversed(block.ops)):
        if is_dead(op):
            erase(op)


@dataclass(frozen=True)
class Fuse(ModulePass):
    name = "fuse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_done(op, ["stablehlo-to-tn"])
        table, machine = KernelTable(op), target_of(op) if machine_in(op) else PRESETS["avx512"]
        for function in [inner for inner in op.ops if isinstance(inner, func.FuncOp) and inner.body.blocks]:
            apply_rules(function, prepare.rules)
            for block in function.body.blocks:
                _fuse_block(block, table, machine)
