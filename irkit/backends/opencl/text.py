"""Prints a module of OpenCL kernels, and says what that source needs of a device."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from irkit.backends.c_family.source import kernels_by_name, print_source
from irkit.core.builder import ops_within
from irkit.dialects import c, opencl
from irkit.dialects.irkit import machine_in
from irkit.dialects.types import F32, F64, DType, dtype_of

PREAMBLES = {
    "fp64": "#pragma OPENCL EXTENSION cl_khr_fp64 : enable",
    "exact-division": "// Build with -cl-fp32-correctly-rounded-divide-sqrt.",
    "images": "__constant sampler_t clamped = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;",
}


def _float_operations(module: ModuleOp) -> set[tuple[str, DType]]:
    named = (op for op in ops_within(module) if isinstance(op, c.Operator | c.Call))
    return {(op.which.data, dtype_of(op.result)) for op in named if dtype_of(op.result).kind == "f"}


def features_used(module: ModuleOp) -> list[str]:
    """Of `DEVICE_FEATURES`."""
    kernels = kernels_by_name(module, opencl.Kernel).values()
    values = [x for kernel in kernels for op in ops_within(kernel) for x in (*op.results, *op.operands)]
    values += [x for kernel in kernels for x in kernel.args]
    machine = machine_in(module)
    is_exact = not (machine and machine.lacks("exact-division"))  # else `legalize` has corrected them
    used = {
        "fp64": any(not isinstance(x.type, c.VariableType) and dtype_of(x) is F64 for x in values),
        "exact-division": is_exact and _float_operations(module) & {("div", F32), ("sqrt", F32)},
        "images": any(kernel.images for kernel in kernels),
    }
    return [feature for feature, needed in used.items() if needed]


def print_opencl(module: ModuleOp) -> str:
    operations = {name for name, _ in _float_operations(module)}
    contracts = "mul" in operations and not operations.isdisjoint(("add", "sub"))
    preamble = ["#pragma OPENCL FP_CONTRACT OFF"] if contracts else []
    preamble += [PREAMBLES[feature] for feature in features_used(module)]
    return print_source(opencl.Kernel, module, preamble)
