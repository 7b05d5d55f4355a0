"""Turns each scheduled `kern.kernel` into a `uop.kernel`. The schedule has made every choice.

    kern.kernel @exp(%x: tensor<64xf32>) {...} schedule { out: loops [i by 16, i vector] }

becomes

    uop.kernel @exp(%x: memref<64xf32>, %out: memref<64xf32>) {
      uop.for %i = %c0 to %c4 {
        %0 = uop.mul %i, %c16 : index
        %1 = uop.load %x[%0] : vector<16xf32>
        %2 = uop.exp %1 : vector<16xf32>
        uop.store %2, %out[%0]
      }
    }
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.passes import ModulePass

from irkit.analysis.flops import flops, traffic
from irkit.analysis.levels import require_done
from irkit.core.builder import Builder, erase
from irkit.core.ops import Ints
from irkit.dialects import kern, uop
from irkit.dialects.irkit import machine_in
from irkit.lowering.linearize.nests import Linearizer


def _read_as_images(kernel: kern.Kernel) -> tuple[int, ...]:
    sources = {read.source for stage, plan in kernel.plans.items() if plan.images for read in stage.reads()}
    return tuple(n for n, arg in enumerate(kernel.args) if arg in sources)


@dataclass(frozen=True)
class Linearize(ModulePass):
    name = "linearize"
    removes = ("kern.kernel",)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_done(op, ["stablehlo-to-tn", "fuse", "schedule"])
        for kernel in list(op.ops):
            if isinstance(kernel, kern.Kernel):
                linearizer = Linearizer(kernel, machine_in(op))
                sizes = {"groups": linearizer.launch.groups, "local": [linearizer.launch.size]}
                b = Builder.before(kernel)
                lowered = b.create(uop.Kernel, (), (), [linearizer.run()], sym_name=kernel.sym_name, **sizes)
                counts = {"flops": flops(kernel), "bytes": traffic(kernel)}
                lowered.attributes = {
                    key: IntegerAttr(min(n, 1 << 62), i64) for key, n in counts.items()
                } | kernel.attributes
                if images := _read_as_images(kernel):
                    lowered.attributes[uop.IMAGES] = Ints(images)
                erase(kernel)
