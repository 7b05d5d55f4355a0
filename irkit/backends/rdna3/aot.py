"""What becomes of a module of `rdna3` kernels: assembly, a code object, or a program that runs it on the emulator."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from irkit.analysis.entry import entry_point, signature_of
from irkit.backends.host import Host
from irkit.backends.program import Program, Target
from irkit.backends.rdna3 import launch
from irkit.core.diagnostics import IrkitError
from irkit.core.forks import Turns
from irkit.core.machine import DEVICES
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


class Emulator:
    """A device whose buffers are arrays of bytes."""

    def __init__(self, module: ModuleOp) -> None:
        kernels = kernels_in(module)
        self.code_object = write_code_object(list(kernels.values()))
        self.kernels = {op.sym_name.data: (op, code.name) for op, code in kernels.items()}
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
        op, name = self.kernels[kernel]
        values = [
            x[: bytes_of(arg)] if info(arg.type).container == "memref" else np.array(x, dtype_of(arg).numpy)
            for x, arg in zip(args, op.args)
        ]
        self.executed += launch(self.code_object, name, values, op.groups.data, op.local.data).by_name


class EmulatedProgram(Program):
    """Calls take turns, since they share the temporaries."""

    def __init__(self, module: ModuleOp) -> None:
        self.device, self._turns, program = Emulator(module), Turns(), entry_point(module)
        assert isinstance(program, uop.Program)
        super().__init__(signature_of(program))
        self._host = Host(program, self.device)

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        aliases, outputs = self.signature.aliases, enumerate(self.signature.outputs)
        results = [inputs[aliases[n]] if n in aliases else np.empty(x.shape, x.dtype) for n, x in outputs]
        with self._turns.lock:
            self._host.call([*map(_bytes, (*inputs, *results))])
        return results


TARGET = Target("lower-to-rdna3", EmulatedProgram, machine=DEVICES["gfx1100"])
