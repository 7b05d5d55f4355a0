"""Records in the module which machine it is for, unless it already says.

    builtin.module attributes {irkit.target = #irkit.target<triple = "x86_64-unknown-linux-gnu", ...>}

`cpu` is `host`, or `avx512`, `avx2`, `sse2` or `neon` for a typical two-core Linux machine of that kind, which gives
the same output wherever irkit runs. `arm64` is `host` on an ARM64 machine and `neon` elsewhere. `device` is `opencl`
for the first OpenCL device here, `gpu` for a typical discrete GPU, or `gfx1100`. Both replace what the module says;
`default` names either kind for a module that says nothing. `triple` and `threads` override those parts of the
description.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.core.devices import choose_device, describe
from irkit.core.diagnostics import IrkitError, suggestion
from irkit.core.machine import DEVICES, PRESETS, Machine, arch_of, host, nearest_arm64
from irkit.core.threads import MOST_THREADS
from irkit.dialects.irkit import TARGET, TargetAttr, machine_in

_NAMES = {"cpu": ["host", "arm64", *PRESETS], "device": ["opencl", *DEVICES]}


def target_of(module: ModuleOp) -> Machine:
    """The module's machine. If it names none, it is for this one from now on."""
    machine = machine_in(module) or host()
    module.attributes[TARGET] = TargetAttr(machine)
    return machine


def _named(name: str) -> Machine:
    if name == "arm64":
        return nearest_arm64()
    return describe(choose_device(None)) if name == "opencl" else (PRESETS | DEVICES).get(name) or host()


@dataclass(frozen=True)
class SetTarget(ModulePass):
    name = "set-target"

    cpu: str | None = None
    device: str | None = None
    default: str = "host"
    triple: str | None = None
    threads: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for option, names in (_NAMES | {"default": _NAMES["cpu"] + _NAMES["device"]}).items():
            if (name := getattr(self, option)) not in (None, *names):
                raise IrkitError(f"unknown {option} '{name}'{suggestion(name, names)}")
        if self.cpu and self.device:
            raise IrkitError("give 'cpu' or 'device', not both")
        if self.threads is not None and not 1 <= self.threads <= MOST_THREADS:
            raise IrkitError(f"threads must be from 1 to {MOST_THREADS}")
        chosen = self.cpu or self.device
        machine = _named(chosen) if chosen else machine_in(op) or _named(self.default)
        if self.triple and arch_of(self.triple) != machine.arch:
            raise IrkitError(
                f"the triple '{self.triple}' does not suit a cpu of the {machine.arch} kind; set 'cpu' too"
            )
        machine = machine._replace(triple=self.triple or machine.triple, threads=self.threads or machine.threads)
        op.attributes[TARGET] = TargetAttr(machine)
