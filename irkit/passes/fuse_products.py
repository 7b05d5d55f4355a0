"""Marks each sum of products of f32 or f64, so that it multiplies and adds with one rounding.

    %dot = kern.stage dot(i: 8, j: 8) reduce add(k: 8) {

becomes

    %dot = kern.stage dot(i: 8, j: 8) reduce add(k: 8) attributes {fma} {
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass

from irkit.analysis.products import fusible_products
from irkit.dialects import kern


@dataclass(frozen=True)
class FuseProducts(ModulePass):
    name = "fuse-products"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in op.ops:
            for stage in kernel.stages.values() if isinstance(kernel, kern.Kernel) else ():
                if fusible_products(stage):
                    stage.attributes[kern.FMA] = UnitAttr()
