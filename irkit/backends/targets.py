"""Finding the target that a module has been lowered for."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from irkit.core.diagnostics import IrkitError, suggestion
from irkit.core.registry import Registry
from irkit.dialects.irkit import machine_in

Emitter = Callable[[ModuleOp], str | bytes]


def resolved(entry: Any) -> Any:
    return pkgutil.resolve_name(entry) if isinstance(entry, str) else entry


def by_dialect(registry: Registry, dialects: Iterable[str]) -> str | None:
    """The target whose code is among these."""
    return next(filter(set(dialects).__contains__, registry.targets), None)


def by_machine(registry: Registry, module: ModuleOp) -> str | None:
    """A target that has no dialect of its name is known by the triple of its machine."""
    if machine := machine_in(module):
        for name in registry.targets:
            target = None if name in registry.dialects.entries else registry.targets[name]
            if target and target.machine and target.default_machine().triple == machine.triple:
                return name
    return None


def owner(registry: Registry, module: ModuleOp) -> str | None:
    return by_dialect(registry, (op.dialect_name() for op in module.ops)) or by_machine(registry, module)


def _emit(registry: Registry, format: str, module: ModuleOp) -> str | bytes:
    """It is a target's business to refuse a module that is not its own, if no other has the format."""
    name = owner(registry, module)
    if not (name and format in registry.targets[name].emitters):
        able = [name for name in registry.targets if format in registry.targets[name].emitters]
        if len(able) > 1 and (first := module.body.block.first_op):
            choices = " or ".join(f"'{registry.targets[name].pipeline}'" for name in able)
            fault = f"has no format '{format}'" if name else "is not machine code"
            raise IrkitError.at(first, f"'{first.name}' {fault}; run {choices} first")
        name = able[0]
    return resolved(registry.targets[name].emitters[format])(module)


def emitter(registry: Registry, format: str) -> Emitter:
    if format in registry.emitters:
        return registry.emitters[format]
    if any(format in registry.targets[name].emitters for name in registry.targets):
        return partial(_emit, registry, format)
    known = [
        *registry.emitters,
        *dict.fromkeys(x for name in registry.targets for x in registry.targets[name].emitters),
    ]
    hint = suggestion(format, known) or f"; the choices are {', '.join(known)}"
    raise IrkitError(f"unknown output format '{format}'{hint}")
