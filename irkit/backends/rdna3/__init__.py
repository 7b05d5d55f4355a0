"""An emulator for gfx1100 kernels. docs/rdna3.md says what it checks and how it works."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from numbers import Integral
from typing import Any

from irkit.backends.rdna3.entry import Entry
from irkit.backends.rdna3.program import program_of
from irkit.backends.rdna3.reports import Counts, EmulationError, TraceStep
from irkit.backends.rdna3.run import Run
from irkit.backends.rdna3.watch import Trace, Watcher
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import host
from irkit.core.threads import MOST_THREADS
from irkit.isa.rdna3.code_object import Kernel, read_kernel
from irkit.isa.rdna3.immediates import checked

__all__ = ["Counts", "EmulationError", "Kernel", "TraceStep", "launch"]

Sizes = int | Sequence[int]


def _three(what: str, sizes: Any, most: int) -> tuple[int, ...]:
    sizes = [sizes] if isinstance(sizes, Integral) else sizes
    if not hasattr(sizes, "__len__") or not 1 <= len(sizes) <= 3:
        raise IrkitError(f"{what} must be one to three sizes")
    return tuple(checked(f"each size in {what}", size, range(1, most + 1)) for size in (*sizes, 1, 1)[:3])


def launch(
    code_object: bytes | Kernel,
    kernel_name: str,
    args: Sequence[Any],
    groups: Sizes,
    local: Sizes,
    *,
    checks: bool = True,
    trace: Trace | None = None,
    max_instructions: int = 10**9,
    timeout: float | None = None,
    threads: int | None = None,
) -> Counts:
    """Runs `groups` workgroups of `local` work-items each. The kernel works in place on the arrays among `args`.

    `checks=False` lets missing waits and hazards pass; addresses and registers are always checked. `trace` is called
    before each instruction. `max_instructions` bounds each group, and `timeout` the whole launch, in seconds."""
    if not isinstance(code_object, bytes | bytearray | memoryview | Kernel):
        raise IrkitError(f"expected the bytes of a code object, or a Kernel, not {type(code_object).__name__}")
    kernel = code_object if isinstance(code_object, Kernel) else read_kernel(bytes(code_object), kernel_name)
    if kernel.name != kernel_name:
        raise IrkitError(f"the kernel is called '{kernel.name}', not '{kernel_name}'")
    if kernel.mode & 15:
        raise IrkitError(f"'{kernel.name}' asks for a rounding mode, and only rounding to nearest is emulated")
    groups, local = _three("groups", groups, (1 << 32) - 1), _three("local", local, 1024)
    if prod(local) > min(1024, kernel.most_items) or local != (kernel.required_local or local):
        wanted = kernel.required_local or f"at most {min(1024, kernel.most_items)} work-items"
        raise IrkitError(f"'{kernel.name}' takes groups of {wanted}, not {local}")
    if max(n * m for n, m in zip(groups, local)) >> 32 or prod(groups) >> 32:
        raise IrkitError("a launch has fewer than 2^32 groups, and fewer than 2^32 work-items along each axis")
    threads = host().threads if threads is None else checked("threads", threads, range(1, MOST_THREADS + 1))
    most = checked("max_instructions", max_instructions, range(1, 1 << 62))
    entry = Entry(kernel, list(args), groups, local)
    return Run(entry, Watcher(program_of(kernel), groups, checks=checks, trace=trace), threads, most).run(timeout)
