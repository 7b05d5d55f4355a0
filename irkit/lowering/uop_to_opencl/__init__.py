"""Lowers each `uop.kernel` to the `opencl` dialect. The `uop.program` stays, for the host to walk.

    %1 = uop.add %0, %0 : vector<4xi32>
    uop.store %1, %out[%i] if %inside

becomes

    %1 = opencl.as %0 : vector<4xui32>
    %2 = opencl.operator add %1, %1 : vector<4xui32>
    %3 = opencl.as %2 : vector<4xi32>
    opencl.if %inside {
      opencl.store %out, %i, %3
    }

An index becomes an `i32` where its bounds allow, and a vector is cut into the lengths that OpenCL has.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_uop
from irkit.core.builder import Builder, erase, ops_within
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import Machine
from irkit.dialects import opencl, uop
from irkit.dialects.types import F64, dtype_of
from irkit.lowering.legalize import legalize
from irkit.lowering.uop_to_opencl.kernels import KernelLowering
from irkit.passes.dce import remove_dead_ops
from irkit.passes.set_target import target_of


def _check(kernel: uop.Kernel, machine: Machine) -> None:
    if machine.lacks("fp64"):
        for op in (kernel, *ops_within(kernel)):
            if any(dtype_of(value) is F64 for value in (kernel.args if op is kernel else op.results)):
                raise IrkitError.at(op, "the device has no f64 (cl_khr_fp64); compute in f32, or choose another device")
    for image in kernel.images:
        if machine.lacks("images"):
            raise IrkitError.at(kernel, "the device has no images; remove 'from images' from the schedule")
        if not opencl.image_size(image) or any(isinstance(use.operation, uop.Store) for use in image.uses):
            limit = f"at most {opencl.LARGEST_IMAGE} rows of as many pixels"
            message = f"an image is read-only f32 with a last axis that is a multiple of 4, in {limit}"
            raise IrkitError.at(kernel, f"{image.type} cannot be an image: {message}")


@dataclass(frozen=True)
class UopToOpenCL(ModulePass):
    name = "uop-to-opencl"
    removes = ("uop.kernel",)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop(op)
        legalize(op)
        for kernel in list(op.ops):
            if isinstance(kernel, uop.Kernel):
                _check(kernel, target_of(op))
                body = KernelLowering(kernel, target_of(op)).run()
                lowered = Builder.before(kernel).create(opencl.Kernel, (), (), [body], **kernel.properties)
                lowered.attributes |= kernel.attributes
                if not target_of(op).is_gpu:  # PoCL's `vload8` is four short loads, which it often fails to join
                    lowered.attributes[opencl.POINTER_CASTS] = UnitAttr()
                erase(kernel)
                remove_dead_ops(lowered)
