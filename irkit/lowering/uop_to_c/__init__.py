"""The one lowering from `uop` to every language of the C family."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_uop
from irkit.core.builder import Builder, erase, ops_within
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import Machine
from irkit.dialects import c, cuda, opencl, uop
from irkit.dialects.types import F64, dtype_of
from irkit.lowering.legalize import legalize
from irkit.lowering.uop_to_c.kernels import KernelLowering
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
        if not c.image_size(image) or any(isinstance(use.operation, uop.Store) for use in image.uses):
            limit = f"at most {c.LARGEST_IMAGE} rows of as many pixels"
            message = f"an image is read-only f32 with a last axis that is a multiple of 4, in {limit}"
            raise IrkitError.at(kernel, f"{image.type} cannot be an image: {message}")


class UopToC(ModulePass):
    """A subclass names its language's kernel."""

    KERNEL: ClassVar[type[c.Kernel]]
    removes = ("uop.kernel",)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop(op)
        legalize(op)
        language, machine = self.KERNEL.LANGUAGE, target_of(op)
        for kernel in list(op.ops):
            if isinstance(kernel, uop.Kernel):
                if "read_image" not in language.extras:
                    kernel.attributes.pop(uop.IMAGES, None)
                _check(kernel, machine)
                body = KernelLowering(kernel, language).run()
                lowered = Builder.before(kernel).create(self.KERNEL, (), (), [body], **kernel.properties)
                lowered.attributes |= kernel.attributes
                if not (machine.is_gpu or language.moved_bytes):  # PoCL often fails to join the parts of a `vload8`
                    lowered.attributes[c.POINTER_CASTS] = UnitAttr()
                erase(kernel)
                remove_dead_ops(lowered)


@dataclass(frozen=True)
class UopToOpenCL(UopToC):
    """Lowers each `uop.kernel` to an `opencl.kernel`. The `uop.program` stays, for the host to walk.

        %1 = uop.add %0, %0 : vector<4xi32>
        uop.store %1, %out[%i] if %inside

    becomes

        %1 = c.as %0 : vector<4xui32>
        %2 = c.operator add %1, %1 : vector<4xui32>
        %3 = c.as %2 : vector<4xi32>
        c.if %inside {
          c.store %out, %i, %3
        }

    An index becomes an `i32` where its bounds allow, and a vector is cut into the lengths that OpenCL has.
    """

    name = "uop-to-opencl"
    KERNEL: ClassVar = opencl.Kernel


@dataclass(frozen=True)
class UopToCuda(UopToC):
    """Lowers each `uop.kernel` to a `cuda.kernel`. The `uop.program` stays, for the host to walk.

        %0 = uop.load %x[%even] : vector<2xf32>
        %1 = uop.neg %0 : vector<2xf32>

    becomes

        %0 = c.load %x, %even : vector<2xf32>
        %1 = c.swizzle %0, lanes = [0] : f32
        %2 = c.swizzle %0, lanes = [1] : f32
        %3 = c.operator neg %1 : f32
        %4 = c.operator neg %2 : f32

    Arithmetic goes lane by lane. Loads and stores move up to 16 bytes at once where their index proves them aligned.
    """

    name = "uop-to-cuda"
    KERNEL: ClassVar = cuda.Kernel
