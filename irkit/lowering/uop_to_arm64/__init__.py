"""Selects ARM64 instructions for `uop`, on virtual registers.

    %1 = uop.splat %0 : vector<4xf32>
    %3 = uop.load %x[%i] : vector<4xf32>
    %4 = uop.fma %1, %3, %sum : vector<4xf32>

becomes, with a pointer that steps as `%i` does,

    %1 = arm64.ldr.q %pointer, 0 in 1 : !arm64.v
    %2 = arm64.fmla.4s.lane %sum, %1, %0, 0 : !arm64.v

The program `@main` becomes `void irkit_main(void **buffers, void *arena)`. A kernel `@k` that nothing launches becomes
`void irkit_k(arguments..., void *scratch, int64_t group)`.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.analysis.launches import KERNEL_PREFIX, Launches
from irkit.analysis.levels import require_uop
from irkit.core.builder import Builder, erase
from irkit.core.diagnostics import IrkitError
from irkit.core.ops import Ints
from irkit.dialects import arm64, uop
from irkit.dialects.types import dtype_of, info
from irkit.lowering.legalize import legalize
from irkit.lowering.stopping import make_loops_stoppable
from irkit.lowering.uop_to_arm64.functions import FunctionLowering
from irkit.passes.arm64.abi import SIZES
from irkit.passes.dce import remove_dead_ops
from irkit.passes.set_target import target_of


def _lower(old: uop.Definition, launches: Launches, b: Builder) -> None:
    name, is_kernel = old.sym_name.data, isinstance(old, uop.Kernel)
    launched = is_kernel and name in launches.launched
    body = FunctionLowering(old, launches, direct=is_kernel and not launched).run()
    b.location = old.location
    function = b.create(arm64.Func, sym_name=KERNEL_PREFIX + name if launched else f"irkit_{name}")
    function.add_region(body)
    remove_dead_ops(function)
    function.attributes |= old.attributes
    if isinstance(old, uop.Program):
        function.attributes |= launches.attributes(old)
    elif not launched:
        sizes = [8 if info(arg.type).container == "memref" else dtype_of(arg).bytes for arg in old.args]
        function.attributes[SIZES] = Ints((*sizes, 8, 8))


@dataclass(frozen=True)
class UopToArm64(ModulePass):
    name = "uop-to-arm64"
    removes = ("uop",)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop(op)
        legalize(op, ["safe-division", "vector-shifts", "saturating-casts"])
        make_loops_stoppable(op)
        machine = target_of(op)
        if machine.arch != "aarch64":
            raise IrkitError.at(op, f"the module is for {machine.arch}; begin with 'set-target{{cpu=neon}}'")
        launches, b = Launches(op, machine), Builder(op.body.block, op.location)
        definitions = [x for x in op.ops if isinstance(x, uop.Definition)]
        for definition in definitions:
            _lower(definition, launches, b)
        for definition in definitions:
            erase(definition)
        for contents, name in launches.constants.items():
            b.create(arm64.ReadOnlyData, sym_name=name, digits=contents.hex())
