"""The `opencl` target: OpenCL C, built and run through pyopencl."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from irkit.backends.opencl.devices import choose_device, describe, opencl_devices, title
from irkit.backends.program import Program, Target
from irkit.core.machine import Machine

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


def _load(module: ModuleOp, device: str | None = None) -> Program:
    choose_device(device)  # first, since it says what is not installed
    from irkit.backends.opencl.program import build_program

    return build_program(module, device)


def _machine(device: str | None = None) -> Machine:
    return describe(choose_device(device))


def _on_device(device: str | None) -> Target:
    driver = title(choose_device(device))
    return TARGET._replace(load=partial(_load, device=device), machine=_machine(device), cache_key=lambda: driver)


def _stands_in(machine: Machine) -> Machine | None:
    """For any device."""
    return machine if machine.local_bytes else None


def _devices() -> list[tuple[str, Machine]]:
    return [(title(device), describe(device)) for device in opencl_devices()]


_EMITTERS = {"opencl": f"{__name__}.text:print_opencl"}
TARGET = Target("lower-to-opencl", _load, _on_device, _machine, _EMITTERS, stands_in=_stands_in, devices=_devices)
