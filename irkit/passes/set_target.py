"""Records in the module which machine it is for, unless it already says.

    builtin.module attributes {irkit.target = #irkit.target<triple = "x86_64-unknown-linux-gnu", ...>}

`cpu` is `host`, or `avx512`, `avx2`, `sse2` or `neon` for a typical two-core Linux machine of that kind, which gives
the same output wherever irkit runs. `device` is `gpu` for a typical discrete GPU, or `gfx1100`. Either may also be the
name of a target, for that target's own machine: `arm64` is `host` on an ARM64 machine and `neon` elsewhere, and
`opencl` is the OpenCL device here that `on` names, by default the first. Both replace what the module says; `default`
names either kind for a module that says nothing. The other options override those parts of the description.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.core.diagnostics import IrkitError, suggestion
from irkit.core.machine import DEVICES, PRESETS, Machine, arch_of, host
from irkit.core.registry import Setting
from irkit.core.threads import MOST_THREADS
from irkit.dialects.irkit import TARGET, TargetAttr, machine_in

_NAMES = {"cpu": ["host", *PRESETS], "device": [*DEVICES], "default": ["host", *PRESETS, *DEVICES]}


def target_of(module: ModuleOp) -> Machine:
    """The machine to plan for. If the module names none, it is for this one from now on. One that has no vectors is
    planned with short ones, whose lanes `scalarize` makes independent chains of scalar operations."""
    machine = machine_in(module) or host()
    module.attributes[TARGET] = TargetAttr(machine)
    return machine if machine.vector_bits else machine._replace(vector_bits=128)


@dataclass(frozen=True)
class SetTarget(ModulePass):
    name = "set-target"

    cpu: str | None = None
    device: str | None = None
    default: str = "host"
    triple: str | None = None
    threads: int | None = None
    group_size: int | None = None
    local_bytes: int | None = None
    on: str | None = None

    def named(self, ctx: Context, name: str) -> Machine:
        if name in _NAMES["default"]:
            return (PRESETS | DEVICES).get(name) or host()
        return Setting.of(ctx).registry.targets[name].on(self.on, name).default_machine()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for option, names in _NAMES.items():
            name = getattr(self, option)
            if name not in (None, *names) and name not in (targets := Setting.of(ctx).registry.targets):
                raise IrkitError(f"unknown {option} '{name}'{suggestion(name, [*names, *targets])}")
        if self.cpu and self.device:
            raise IrkitError("give 'cpu' or 'device', not both")
        if self.threads is not None and not 1 <= self.threads <= MOST_THREADS:
            raise IrkitError(f"threads must be from 1 to {MOST_THREADS}")
        chosen = self.cpu or self.device
        machine = self.named(ctx, chosen) if chosen else machine_in(op) or self.named(ctx, self.default)
        if self.triple and arch_of(self.triple) != machine.arch:
            raise IrkitError(
                f"the triple '{self.triple}' does not suit a cpu of the {machine.arch} kind; set 'cpu' too"
            )
        given = {key: getattr(self, key) for key in ("triple", "threads", "group_size", "local_bytes")}
        op.attributes[TARGET] = TargetAttr(machine._replace(**{key: x for key, x in given.items() if x is not None}))
