"""The `cuda` target: CUDA C++, compiled by NVRTC and launched through the driver."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from irkit.backends.cuda.driver import choose_gpu, gpus
from irkit.backends.program import Program, Target
from irkit.core.machine import DEVICES, Machine

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


def _load(module: ModuleOp, device: str | None = None) -> Program:
    choose_gpu(device)  # first, since it says what is not installed
    from irkit.backends.cuda.program import build_program

    return build_program(module, device)


def _on_device(device: str | None) -> Target:
    gpu = choose_gpu(device)
    return TARGET._replace(load=partial(_load, device=device), machine=gpu.machine, cache_key=lambda: gpu.title)


def _devices() -> list[tuple[str, Machine]]:
    return [(gpu.title, gpu.machine) for gpu in gpus()]


_EMITTERS = {"cuda": f"{__name__}.nvrtc:print_cuda", "ptx": f"{__name__}.nvrtc:emit_ptx"}
TARGET = Target("lower-to-cuda", _load, _on_device, DEVICES["sm_90"], _EMITTERS, devices=_devices)
