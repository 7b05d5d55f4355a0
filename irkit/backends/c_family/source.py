"""Prints a module's kernels as one source file, and says what a launcher must know of each."""

from __future__ import annotations

import re
from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp

from irkit.analysis.flops import recorded_work
from irkit.backends.c_family.printer import KernelPrinter
from irkit.backends.c_family.syntax import identifier
from irkit.backends.host import Kernel
from irkit.core.diagnostics import IrkitError
from irkit.dialects import c, uop
from irkit.dialects.types import bytes_of


def kernels_by_name(module: ModuleOp, cls: type[c.Kernel]) -> dict[str, c.Kernel]:
    """By their names in C, where a prefix keeps `dot` and `max` from the built-in functions."""
    if left := next((op for op in module.ops if not isinstance(op, cls | uop.Program)), None):
        advice = f"run 'lower-to-{cls.dialect_name()}' first"
        raise IrkitError.at(left, f"'{left.name}' cannot be printed as {cls.LANGUAGE.title}; {advice}")
    named: dict[str, c.Kernel] = {}
    for op in module.ops:
        if isinstance(op, cls):
            name = f"irkit_{identifier(op.sym_name.data)[:40]}"
            while name in named:
                name += f"_{len(named)}"
            named[name] = op
    return named


def print_source(cls: type[c.Kernel], module: ModuleOp, preamble: Sequence[str] = ()) -> str:
    typedefs: set[str] = set()
    kernels = [KernelPrinter(name, kernel, typedefs).run() for name, kernel in kernels_by_name(module, cls).items()]
    used, definitions = set(re.findall(r"\w+", " ".join(kernels))), list[str]()
    for name, definition in reversed(list(cls.LANGUAGE.definitions.items())):
        if name in used:
            used.update(re.findall(r"\w+", definition))
            definitions.insert(0, definition)
    return "\n\n".join(filter(None, ["\n".join([*preamble, *definitions, *sorted(typedefs)]), *kernels])) + "\n"


def _described(function: str, kernel: c.Kernel) -> Kernel:
    sizes = {n: c.image_size(arg) for n, arg in enumerate(kernel.args) if arg in kernel.images}
    images = {n: size for n, size in sizes.items() if size}
    arrays = [op for op in kernel.body.ops if isinstance(op, c.Array)]
    local_bytes = sum(bytes_of(op.result) for op in arrays if op.space.data == "local")
    groups, local = ((*sizes.data, 1, 1)[:3] for sizes in (kernel.groups, kernel.local))
    return Kernel(function, groups, local, images, local_bytes, **recorded_work(kernel))


def described_kernels(cls: type[c.Kernel], module: ModuleOp) -> dict[str, Kernel]:
    """By their symbols in the IR."""
    return {kernel.sym_name.data: _described(name, kernel) for name, kernel in kernels_by_name(module, cls).items()}
