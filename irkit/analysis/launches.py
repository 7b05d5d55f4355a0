"""How a program launches kernels on a CPU, whichever back end compiles it, and the memory that this takes.

A kernel is `void kernel(void *arguments, void *scratch, int64_t group)`, where each argument has eight bytes. The arena
holds the program's temporaries, and then scratch for each thread.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from xdsl.dialects import builtin
from xdsl.ir import Attribute

from irkit.analysis.entry import ARENA, SIGNATURE
from irkit.analysis.memory import scratch_layout, temporary_bytes
from irkit.core.builder import ops_within
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import Machine
from irkit.dialects import uop

KERNEL_PREFIX = "kernel."


class LaunchSizes(NamedTuple):
    groups: int
    scratch_offset: int
    scratch_per_thread: int
    threads: int


def group_digit(kernel: uop.Kernel, axis: int) -> tuple[int, int | None]:
    """A group's id along an axis is its number, divided by the first of these and modulo the second, if any."""
    sizes = kernel.groups.data
    return prod(sizes[:axis]), sizes[axis] if prod(sizes[axis + 1 :]) > 1 else None


def _needs(kernel: uop.KernelDefinition) -> tuple[int, int]:
    """The number of groups, and the scratch bytes of each."""
    if not isinstance(kernel, uop.Kernel):
        raise IrkitError.at(kernel, f"'{kernel.name}' is lowered for another target")
    if prod(kernel.local.data) > 1:
        raise IrkitError.at(kernel, "on a CPU a group has one work-item; use loops and vectors instead of 'local'")
    return prod(kernel.groups.data), max((x.end for x in scratch_layout(kernel).values()), default=0)


class Launches:
    """The launches of a module of `uop`, and the constants that its lowering has asked for so far."""

    def __init__(self, module: builtin.ModuleOp, machine: Machine) -> None:
        self.sizes: dict[uop.Launch, LaunchSizes] = {}
        self.arenas: dict[uop.Program, int] = {}
        self.constants: dict[bytes, str] = {}
        needs = {op.sym_name.data: _needs(op) for op in module.ops if isinstance(op, uop.KernelDefinition)}
        for program in module.ops:
            if isinstance(program, uop.Program):
                self.arenas[program] = temporaries = temporary_bytes(program)
                for op in ops_within(program):
                    if isinstance(op, uop.Launch):
                        groups, each = needs[op.symbol]
                        self.sizes[op] = LaunchSizes(groups, temporaries, each, threads := min(groups, machine.threads))
                        self.arenas[program] = max(self.arenas[program], temporaries + each * threads)
            elif uop.STOPPABLE in program.attributes:  # it launches only an empty kernel, to take Ctrl-C
                self.sizes |= {op: LaunchSizes(1, 0, 0, 1) for op in ops_within(program) if isinstance(op, uop.Launch)}
        self.launched = {op.symbol for op in self.sizes}

    def data(self, contents: bytes) -> str:
        """The symbol of a constant."""
        return self.constants.setdefault(contents, f"data.{len(self.constants)}")

    def attributes(self, program: uop.Program) -> dict[str, Attribute]:
        """What the program's function must remember for its callers."""
        types, inputs = program.body.block.arg_types, program.inputs.data
        signature = builtin.FunctionType.from_lists(types[:inputs], types[inputs:])
        return {SIGNATURE: signature, ARENA: builtin.IntegerAttr(self.arenas[program], 64)}
