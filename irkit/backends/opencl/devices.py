"""The OpenCL devices of this machine, and their descriptions. Nothing here imports xDSL."""

from __future__ import annotations

from functools import cache
from typing import Any

from irkit.backends.devices import choose, require_unforked
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import DEVICES, DRIVER_BYTES, KIB, OPENCL_TRIPLE, Machine, host
from irkit.core.threads import MOST_THREADS


@cache
def opencl_devices() -> list[Any]:
    """As pyopencl's, with GPUs first."""
    require_unforked("OpenCL")
    try:
        import pyopencl as cl
    except ImportError:
        raise IrkitError("OpenCL needs pyopencl: pip install 'irkit[opencl]'") from None
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # the loader's way of saying that there are none
        platforms = []
    if not (devices := [device for platform in platforms for device in platform.get_devices()]):
        raise IrkitError(
            "there is no OpenCL device: install your GPU's OpenCL driver, or PoCL for the CPU "
            "(on Debian and Ubuntu, apt install pocl-opencl-icd)"
        )
    return sorted(devices, key=lambda device: not device.type & cl.device_type.GPU)


def title(device: Any) -> str:
    return f"{device.name.strip()} ({device.platform.name}, driver {device.driver_version})"


def choose_device(wanted: str | None) -> Any:
    require_unforked("OpenCL")
    return opencl_devices()[choose("OpenCL", [*map(title, opencl_devices())], wanted)]


def is_cpu(device: Any) -> bool:
    import pyopencl as cl

    return bool(device.type & cl.device_type.CPU and not device.type & cl.device_type.GPU)


def describe(device: Any) -> Machine:
    """A CPU device is this CPU, with one work-item for each group, so it gets the schedules for a CPU."""
    import pyopencl as cl

    features = {
        "fp64": "cl_khr_fp64" in device.extensions.split(),
        "exact-division": device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT,
        "images": device.image_support,
    }
    if is_cpu(device):
        machine = host()._replace(longest_vector=1)
        if device.native_vector_width_float * 32 < machine.vector_bits:  # the driver leaves out the wider registers
            machine = machine._replace(vector_bits=max(128, device.native_vector_width_float * 32), registers=16)
    else:
        machine = DEVICES["gpu"]
        largest = min(machine.group_size, device.max_work_group_size, device.max_work_item_sizes[0])
        machine = machine._replace(group_size=1 << largest.bit_length() - 1)
    return machine._replace(
        triple=OPENCL_TRIPLE,
        features=" ".join(name for name, present in features.items() if present),
        threads=min(device.max_compute_units, MOST_THREADS),
        local_bytes=max(KIB, device.local_mem_size - DRIVER_BYTES),
        argument_bytes=device.max_parameter_size,
    )
