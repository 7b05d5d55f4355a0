"""Selects gfx1100 instructions for each `uop.kernel`, on virtual registers. The `uop.program` stays, for the host.

    %1 = uop.load %x[%i] if %inside else %zero : vector<2xf32>
    %2 = uop.reduce add %1 : f32

becomes

    %1 = rdna3.global_load_b64 %offset, %x if %inside else %zero : !rdna3.v2
    %2 = rdna3.v_add_f32 %1[0], %1[1] : !rdna3.v

Integers that come from arguments, group ids and constants stay in SGPRs, and an index is one word where its bounds
allow. Each `rdna3.kernel` gets its code in an `rdna3.func`.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.ir import Block, Region
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_uop
from irkit.core.builder import Builder, erase
from irkit.core.diagnostics import IrkitError
from irkit.core.verify import symbols
from irkit.dialects import rdna3, uop
from irkit.lowering.legalize import legalize
from irkit.lowering.uop_to_rdna3.kernels import KernelLowering
from irkit.passes.dce import remove_dead_ops
from irkit.passes.set_target import target_of


def _lower(old: uop.Kernel, symbol: str) -> None:
    lowering, b = KernelLowering(old), Builder.before(old)
    blocks = lowering.run()
    body = Block(arg_types=old.body.block.arg_types)
    for arg, like in zip(body.args, old.args):
        arg.name_hint = like.name_hint
    Builder(body, old.location).create(rdna3.Body, function=symbol)
    kernel = b.create(rdna3.Kernel, (), (), [body], **old.properties)
    sizes = {rdna3.LDS_BYTES: lowering.used["ds"], rdna3.SCRATCH_BYTES: lowering.used["scratch"]}
    kernel.attributes |= old.attributes | {name: IntegerAttr(size, i64) for name, size in sizes.items() if size}
    (function := b.create(rdna3.Func, sym_name=symbol)).add_region(Region(blocks))
    remove_dead_ops(function)
    erase(old)


@dataclass(frozen=True)
class UopToRdna3(ModulePass):
    name = "uop-to-rdna3"
    removes = ("uop.kernel",)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop(op)
        if (arch := target_of(op).arch) != "amdgcn":
            raise IrkitError.at(op, f"the module is for {arch}; begin with 'set-target{{device=gfx1100}}'")
        legalize(op, ["safe-division", "saturating-casts"])
        names = set(symbols(op))
        for kernel in [x for x in op.ops if isinstance(x, uop.Kernel)]:
            symbol = kernel.sym_name.data
            while symbol in names:
                symbol += ".body"
            names.add(symbol)
            _lower(kernel, symbol)
