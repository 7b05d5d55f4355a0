"""Live ranges: of registers in machine functions, and before those exist, of vectors in `uop` kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from irkit.analysis.liveness import Liveness
from irkit.core.verify import symbols
from irkit.dialects import uop
from irkit.dialects.irkit import machine_in
from irkit.dialects.mach import MachineFunction, RegisterType
from irkit.dialects.types import dtype_of, info, lanes_of

Range = tuple[SSAValue, str, int, list[tuple[int, int]]]
"""A value, its bank, how many registers it takes, and the runs of positions at which it is live."""


def _of_registers(function: MachineFunction) -> Iterator[Range]:
    for value, runs in Liveness(function).intervals().items():
        if isinstance(value.type, RegisterType):
            yield value, value.type.BANK.name, value.type.WIDTH, runs


def _of_vectors(kernel: uop.Kernel, register_bits: int) -> Iterator[Range]:
    """A value that a loop uses but does not make lives to the loop's end. Constants can be made again."""
    runs: dict[SSAValue, list[int]] = {}
    position = 0

    def visit(block: Block) -> set[SSAValue]:
        nonlocal position
        used: set[SSAValue] = set()
        runs.update({arg: [position, position] for arg in block.args})
        for op in block.ops:
            position = start = position + 1
            for value in op.operands:
                runs[value][1] = position
            inner = {value for region in op.regions for value in visit(region.block) if runs[value][0] < start}
            for value in inner if isinstance(op, uop.For | uop.While) else ():
                runs[value][1] = position
            used |= {*op.operands, *inner}
            runs.update({result: [position, position] for result in op.results})
        return used

    visit(kernel.body.block)
    for value, (start, end) in runs.items():
        if info(value.type).container == "vector" and not isinstance(value.owner, uop.Constant):
            yield value, "vector", -(-lanes_of(value) * dtype_of(value).bits // register_bits), [(start, end)]


def live_ranges(module: ModuleOp, number_of: Callable[[Operation | None], int]) -> Iterator[dict[str, Any]]:
    bits = (machine.vector_bits or 64) if (machine := machine_in(module)) else 128
    for name, op in symbols(module).items():
        if not isinstance(op, MachineFunction | uop.Kernel):
            continue
        values, ranges = [], _of_vectors(op, bits) if isinstance(op, uop.Kernel) else _of_registers(op)
        for value, bank, units, runs in ranges:
            maker = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
            values.append((f"{maker.name if maker else ''} : {value.type}", number_of(maker), bank, units, runs))
        if values:
            yield {"name": name, "values": values}
