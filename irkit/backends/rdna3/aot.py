"""What becomes of a module of `rdna3` kernels: assembly, a code object, or a program that runs it on the emulator."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from irkit.analysis.entry import signature_of
from irkit.backends.host import Host, program_in
from irkit.backends.program import Program
from irkit.backends.rdna3 import launch
from irkit.core.diagnostics import IrkitError
from irkit.core.forks import Turns
from irkit.dialects import rdna3, uop
from irkit.dialects.types import bytes_of, dtype_of, info
from irkit.isa.rdna3.code_object import MOST_LDS, MOST_SCRATCH, Argument
from irkit.isa.rdna3.hsaco import KernelCode, print_assembly, write_code_object


def kernels_in(module: ModuleOp) -> dict[rdna3.Kernel, KernelCode]:
    """The code of `@k` is called `irkit_k`, with underscores for what an identifier cannot hold."""
    kernels, names = {}, set[str]()
    for op in module.ops:
        if isinstance(op, rdna3.Kernel):
            name = "irkit_" + re.sub(r"\W", "_", op.sym_name.data, flags=re.ASCII)
            while name in names:
                name += "_"
            names.add(name)
            lds, scratch = (rdna3.size_in(op, key) for key in (rdna3.LDS_BYTES, rdna3.SCRATCH_BYTES))
            if lds > MOST_LDS or scratch > MOST_SCRATCH or prod(op.local.data) > 1024:
                limits = f"1024 work-items and {MOST_LDS} bytes of LDS, and a work-item {MOST_SCRATCH} of scratch"
                raise IrkitError.at(op, f"a group has at most {limits}")
            items, arguments = [x.item.data for x in rdna3.lines_of(op)], rdna3.argument_layout(op)
            kernels[op] = KernelCode(name, items, [Argument(*x) for x in arguments], op.local.data, lds, scratch)
        elif not isinstance(op, uop.Program):
            raise IrkitError.at(op, f"'{op.name}' is not finished RDNA3 code; run 'lower-to-rdna3' first")
    return kernels


def emit_assembly(module: ModuleOp) -> str:
    return print_assembly(list(kernels_in(module).values()))


def emit_object(module: ModuleOp) -> bytes:
    return write_code_object(list(kernels_in(module).values()))


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


class Launchable(NamedTuple):
    name: str
    """In the code object."""
    groups: tuple[int, ...]
    local: tuple[int, ...]
    arguments: Sequence[int | np.dtype]
    """The bytes of each buffer, and the type of each scalar."""

    @staticmethod
    def of(op: uop.KernelDefinition, name: str) -> Launchable:
        arguments = [bytes_of(x) if info(x.type).container == "memref" else dtype_of(x).numpy for x in op.args]
        return Launchable(name, op.groups.data, op.local.data, arguments)


class Emulator:
    """A device whose buffers are arrays of bytes."""

    def __init__(self, code_object: bytes, kernels: Mapping[str, Launchable]) -> None:
        self.code_object, self.kernels = code_object, kernels
        self.executed = Counter[str]()
        """Wave-instructions so far, by mnemonic."""

    def allocate(self, size: int) -> np.ndarray:
        return np.zeros(size, np.uint8)

    def write(self, buffer: np.ndarray, array: np.ndarray) -> None:
        self.copy(_bytes(array), buffer, array.nbytes)

    def read(self, buffer: np.ndarray, array: np.ndarray) -> None:
        self.copy(buffer, _bytes(array), array.nbytes)

    def copy(self, source: np.ndarray, target: np.ndarray, size: int) -> None:
        target[:size] = source[:size]

    def launch(self, kernel: str, args: Sequence[Any]) -> None:
        name, groups, local, arguments = self.kernels[kernel]
        values = [x[:kind] if isinstance(kind, int) else np.array(x, kind) for x, kind in zip(args, arguments)]
        self.executed += launch(self.code_object, name, values, groups, local).by_name


class EmulatedProgram(Program):
    """Calls take turns, since they share the temporaries."""

    cacheable = True

    def __init__(self, code_object: bytes, kernels: Mapping[str, Launchable], program: uop.Program | str) -> None:
        self.device, self._turns = Emulator(code_object, kernels), Turns()
        self._host = Host(program, self.device)
        super().__init__(signature_of(self._host.program))

    def __reduce__(self) -> tuple[Any, ...]:
        return EmulatedProgram, (self.device.code_object, self.device.kernels, self._host.text())

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        aliases, outputs = self.signature.aliases, enumerate(self.signature.outputs)
        results = [inputs[aliases[n]] if n in aliases else np.empty(x.shape, x.dtype) for n, x in outputs]
        with self._turns.lock:
            self._host.call([*map(_bytes, (*inputs, *results))])
        return results


def build_program(module: ModuleOp) -> EmulatedProgram:
    kernels = kernels_in(module)
    launchables = {op.sym_name.data: Launchable.of(op, code.name) for op, code in kernels.items()}
    return EmulatedProgram(write_code_object(list(kernels.values())), launchables, program_in(module))
