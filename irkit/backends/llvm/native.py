"""From LLVM IR to machine code in this process. irkit has done the optimising, so LLVM only selects instructions."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import count
from typing import Any

from llvmlite import binding

from irkit.core.diagnostics import IrkitError
from irkit.core.forks import LLVM_LOCK, UNLOAD_LOCK
from irkit.core.interrupts import keep_interrupts
from irkit.core.machine import Machine, host

LIBRARIES_PER_LINKER = 16
"""ORC keeps 10 KB for each library until its linker goes, and a linker takes 130 KB and half a millisecond to make."""
_libraries = count()
_X86_OPTIONS = {
    "enable-misched": False,  # irkit interleaves chains of operations, and this would part them to save registers
    "disable-post-ra": True,
    "disable-lsr": True,  # irkit has made the pointers, and this takes a quarter of LLVM's time
}


def new_target_machine(triple: str, features: str) -> Any:
    """If the description is this host's, LLVM may use all that the host has."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    cpu, flags = "", ",".join(f"+{feature}" for feature in features.split())
    if (triple, features) == host()[:2]:
        cpu = binding.get_host_cpu_name()
        # An ARM core's name implies SVE even where the system or the hypervisor has turned it off.
        flags = binding.get_host_cpu_features().flatten() if host().arch == "x86_64" else f"{flags},-sve,-sme"
    try:
        target = binding.Target.from_triple(triple)
    except RuntimeError:
        raise IrkitError(f"LLVM has no target '{triple}'") from None
    return target.create_target_machine(cpu, flags, opt=2, reloc="pic", codemodel="small")


_target_machine = cache(new_target_machine)


def parse(text: str, machine: Machine) -> tuple[Any, Any]:
    """LLVM's target machine and its module."""
    target = _target_machine(machine.triple, machine.features)
    try:
        module = binding.parse_assembly(f'target datalayout = "{target.target_data}"\n{text}', binding.create_context())
        module.verify()
    except RuntimeError as error:
        raise IrkitError(f"LLVM rejects the module: {error}") from None
    module.triple = target.triple
    return target, module


@contextmanager
def as_written(machine: Machine) -> Iterator[None]:
    """Turns off what LLVM would do again or undo for x86. The options belong to the process, which may hold other users
    of llvmlite."""
    options = _X86_OPTIONS if machine.arch == "x86_64" else {}
    with LLVM_LOCK:
        for name, value in options.items():
            binding.set_option("irkit", f"-{name}={value:d}")
        try:
            yield
        finally:
            for name, value in options.items():
                binding.set_option("irkit", f"-{name}={not value:d}")


def compile_object(text: str, machine: Machine) -> bytes:
    with as_written(machine):
        target, module = parse(text, machine)
        with module:
            return target.emit_object(module)


@lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    """JITLink keeps an object's sections together. The older linker may put constants out of the code's reach."""
    keep_interrupts()  # llvmlite's objects have finalisers
    return binding.create_lljit_compiler(_target_machine(*host()[:2]), use_jit_link=True, suppress_errors=True)


class Library:
    """Object files in memory, until this goes."""

    def __init__(self, objects: Iterable[bytes], exports: Iterable[str], imports: Mapping[str, int]) -> None:
        builder = binding.JITLibraryBuilder().add_current_process()
        for code in objects:
            builder.add_object_img(code)
        for name in exports:
            builder.export_symbol(name)
        for name, address in imports.items():
            builder.import_symbol(name, address)
        with LLVM_LOCK:
            number = next(_libraries)
            linker = _linker(number // LIBRARIES_PER_LINKER)
            try:
                self._loaded = builder.link(linker, f"irkit{number}")
            except RuntimeError as error:
                raise IrkitError(f"cannot load the compiled code: {error}") from None
        # Not at exit, when a worker or a daemon thread may still be running the code.
        weakref.finalize(self, _unload, [linker, self._loaded]).atexit = False

    def __getitem__(self, symbol: str) -> int:
        return self._loaded[symbol]


def _unload(handles: list[Any]) -> None:
    with UNLOAD_LOCK:
        handles.pop().close()
        handles.clear()  # the last library of a linker takes it along
