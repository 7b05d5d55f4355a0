"""Runs ARM64 code under Unicorn, where a stray access is an error and not a crash.

Each buffer ends where a page does, with unmapped pages before and after it, and inputs are read-only. The slack at the
start of its first page is filled with a pattern that must still be there at the end.
"""

from __future__ import annotations

import ctypes
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from irkit.backends.arm64.launcher import SERIAL_LAUNCH
from irkit.backends.arrays import Results, raw_bytes
from irkit.backends.float_mode import in_default_mode
from irkit.backends.llvm.program import MachineCode
from irkit.backends.program import Program
from irkit.backends.stopping import run_stoppably
from irkit.core.diagnostics import IrkitError
from irkit.core.signature import LAUNCH
from irkit.isa import elf
from irkit.isa.arm64.objects import PAGE, Function, Unit, build_object, link

LAUNCHER, CODE, MEMORY = 0x10000, 0x20000, 1 << 32
STACK_BYTES = 8 << 20
_RETURN, _PATTERN = LAUNCHER + PAGE - 4, 0xFF
"""As a float the pattern is NaN, so a read of it shows."""


class Region(NamedTuple):
    name: str
    start: int
    size: int
    writable: bool


def _unicorn() -> Any:
    with suppress(ImportError):
        import unicorn

        return unicorn
    raise IrkitError("this is not an ARM64 machine, so target='arm64' needs Unicorn: pip install 'irkit[arm64]'")


class Emulator:
    """Memory is one mapping, and the guard pages are faults in address translation, since Unicorn can have only a
    thousand mappings."""

    def __init__(self, image: bytes, buffers: Sequence[tuple[str, int, bool]]) -> None:
        self.unicorn, self.regions, end = _unicorn(), list[Region](), MEMORY
        for name, size, writable in (*buffers, ("the stack", STACK_BYTES, True)):
            end += size + -size % PAGE + PAGE
            self.regions.append(Region(name, end - size, size, writable))
        self._ends, self.fault = [region.start + region.size for region in self.regions], ""
        try:
            memory = np.zeros(end - MEMORY + PAGE, np.uint8)
        except (MemoryError, ValueError) as error:
            raise IrkitError(f"out of memory: {error}") from None
        self.memory = memory[-memory.ctypes.data % PAGE :]
        for region in self.regions:
            self.slack(region)[:] = _PATTERN
        u = self.unicorn
        self.cpu = cpu = u.Uc(u.UC_ARCH_ARM64, u.UC_MODE_ARM)
        cpu.ctl_set_tlb_mode(u.UC_TLB_VIRTUAL)
        cpu.mem_map(LAUNCHER, CODE - LAUNCHER + len(image) + -len(image) % PAGE, u.UC_PROT_READ | u.UC_PROT_EXEC)
        cpu.mem_write(LAUNCHER, link(build_object(Unit([Function(LAUNCH, SERIAL_LAUNCH)], {})), LAUNCHER, {})[0])
        cpu.mem_write(CODE, image)
        cpu.mem_map_ptr(
            MEMORY, end - MEMORY, u.UC_PROT_READ | u.UC_PROT_WRITE, ctypes.c_void_p(self.memory.ctypes.data)
        )

    def bytes_of(self, region: Region) -> np.ndarray:
        return self.memory[region.start - MEMORY :][: region.size]

    def slack(self, region: Region) -> np.ndarray:
        return self.memory[(region.start & -PAGE) - MEMORY : region.start - MEMORY]

    def translate(self, cpu: Any, page: int, access: int, entry: Any, _: Any) -> bool:
        u = self.unicorn
        entry.paddr, entry.perms = page, u.UC_PROT_READ | u.UC_PROT_EXEC
        if page < MEMORY:
            return True
        n, verb = bisect_right(self._ends, page), "writes" if access == u.UC_MEM_WRITE else "reads"
        if n == len(self.regions) or page < self.regions[n].start & -PAGE:
            self.fault = f"{verb} beyond {self.regions[max(0, n - 1)].name}"
        elif verb == "writes" and not self.regions[n].writable:
            self.fault = f"writes to {self.regions[n].name}"
        else:
            entry.perms = u.UC_PROT_READ | u.UC_PROT_WRITE if self.regions[n].writable else u.UC_PROT_READ
        return not self.fault

    def call(self, address: int, *args: int) -> None:
        u, cpu, names = self.unicorn, self.cpu, self.unicorn.arm64_const
        for n, arg in enumerate(args):
            cpu.reg_write(names.UC_ARM64_REG_X0 + n, arg)
        cpu.reg_write(names.UC_ARM64_REG_SP, self._ends[-1])
        cpu.reg_write(names.UC_ARM64_REG_LR, _RETURN)
        hook = cpu.hook_add(u.UC_HOOK_TLB_FILL, self.translate)
        try:
            run_stoppably(lambda: cpu.emu_start(address, _RETURN), cpu.emu_stop)
        except u.UcError as error:
            raise IrkitError(f"the ARM64 code {self.fault or f'stopped: {error}'}") from None
        finally:
            cpu.hook_del(hook)  # it refers to this object, which would wait for the collector with all its memory
        for region in self.regions:
            if np.any(self.slack(region) != _PATTERN):
                raise IrkitError(f"the ARM64 code writes before {region.name}")


def run_image(
    image: bytes,
    entry: int,
    code: MachineCode,
    inputs: Sequence[np.ndarray],
    watch: Callable[[Emulator], None] | None = None,
) -> list[np.ndarray]:
    """Call a program that is linked at `CODE`. `watch` may add hooks first."""
    results, aliases = Results(code.signature)(inputs), code.signature.aliases
    buffers = [(f"argument {n}", x.nbytes, n in aliases.values()) for n, x in enumerate(inputs)]
    buffers += [(f"result {n}", 0 if n in aliases else x.nbytes, True) for n, x in enumerate(results)]
    buffers += [("its arguments", 8 * len(buffers), False), ("the arena", code.arena_bytes, True)]
    emulator = Emulator(image, buffers)
    *regions, table, arena, _ = emulator.regions
    for n, home in aliases.items():
        regions[len(inputs) + n] = regions[home]
    for region in (*regions[len(inputs) :], arena):
        emulator.bytes_of(region)[:] = _PATTERN
    for region, array in zip(regions, inputs):
        emulator.bytes_of(region)[:] = raw_bytes(array)
    emulator.bytes_of(table).view("<u8")[:] = [region.start for region in regions]
    if watch:
        watch(emulator)
    emulator.call(entry, table.start, arena.start)
    for region, result in zip(regions[len(inputs) :], results):
        raw_bytes(result)[:] = emulator.bytes_of(region)
    return results


class EmulatedProgram(Program):
    """The groups of a launch run one after another."""

    cacheable = True

    def __init__(self, code: MachineCode, file: elf.ObjectFile) -> None:
        _unicorn()
        super().__init__(code.signature)
        self.code, self.file = code, file
        self.image, addresses = link(file, CODE, {LAUNCH: LAUNCHER})
        self.entry = addresses[code.entry]

    def __reduce__(self) -> tuple[Any, ...]:
        return EmulatedProgram, (self.code, self.file)

    @in_default_mode
    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return run_image(self.image, self.entry, self.code, inputs)
