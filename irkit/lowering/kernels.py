"""Adding kernels to a module: each gets a name of its own, and equal ones are kept once."""

from __future__ import annotations

from itertools import count
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from irkit.core.builder import Builder, erase, ops_within
from irkit.core.verify import symbols
from irkit.dialects import uop


def _fingerprint(body: Block) -> tuple[Any, ...]:
    numbers: dict[SSAValue, int] = {}

    def number(value: SSAValue) -> int:
        return numbers.setdefault(value, len(numbers))

    def describe(op: Operation) -> tuple[Any, ...]:
        values = (*op.operands, *op.results, *(arg for region in op.regions for arg in region.block.args))
        return op.name, *map(number, values), *op.result_types, *op.properties.items()

    return *((number(arg), arg.type) for arg in body.args), *map(describe, body.walk())


class KernelTable:
    def __init__(self, module: ModuleOp) -> None:
        self.builder = Builder(module.body.block)
        self.builder.anchor = next((op for op in module.ops if isinstance(op, func.FuncOp | uop.Program)), None)
        self.names = set(symbols(module))
        self.known: dict[tuple[Any, ...], str] = {}
        self.suffixes: dict[str, count[int]] = {}

    def add(self, cls: type[Operation], stem: str, body: Block, location: LocationAttr, **values: Any) -> str:
        """Returns the symbol to call."""
        key = (*values.items(), _fingerprint(body))
        if key not in self.known:
            name = stem
            while name in self.names:
                name = f"{stem}_{next(self.suffixes.setdefault(stem, count(1)))}"
            self.names.add(name)
            self.known[key], self.builder.location = name, location
            self.builder.create(cls, (), (), [body], sym_name=name, **values)
        return self.known[key]


def remove_unlaunched(module: ModuleOp, candidates: set[str]) -> None:
    """Those of these kernels that no program launches any more."""
    if candidates:
        programs, kernels = [op for op in module.ops if isinstance(op, uop.Program)], symbols(module)
        launched = {op.symbol for program in programs for op in ops_within(program) if isinstance(op, uop.Launch)}
        for symbol in candidates - launched:
            erase(kernels[symbol])
