"""Large buffers of one repeated value, which would otherwise be written out in the program's code."""

from __future__ import annotations

from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr

from irkit.core.builder import Builder, erase, ops_within, replace
from irkit.core.diagnostics import IrkitError
from irkit.core.index import Index
from irkit.core.ops import Ints
from irkit.core.verify import symbols
from irkit.dialects import uop
from irkit.dialects.types import bytes_of, dtype_of, lanes_of, size_of
from irkit.dialects.uop_builder import UopBuilder
from irkit.lowering.kernels import KernelTable
from irkit.lowering.serial.kernel import SerialKernel
from irkit.passes.set_target import target_of

LARGEST_WRITTEN_OUT = 1 << 20
"""In bytes."""


def _fold_access(access: Any, value: Any) -> None:
    if isinstance(access, uop.Prefetch):
        return erase(access)
    if not isinstance(access, uop.Load):
        raise IrkitError.at(access, f"'{access.name}' cannot write to a 'uop.data', which is read-only")
    b = UopBuilder.before(access)
    loaded = b.constant(value, dtype_of(access.result), lanes_of(access.result))
    replace(access, [b.apply("select", access.masking[0], loaded, access.masking[1]) if access.masking else loaded])


def _fill(module: ModuleOp, table: KernelTable, copy: uop.Copy, value: Any) -> None:
    k = SerialKernel(copy, [copy.target.type], target_of(module))
    vectors, places = k.lanes_over(size_of(copy.target))

    def store(n: Index) -> None:
        k.memory.store(k.b.constant(value, dtype_of(copy.target)), k.buffers[0], *places(n))

    k.in_parallel(vectors, size_of(copy.target), store)
    Builder.before(copy).create(uop.Launch, [copy.target], callee=k.add_to(table, "fill"))
    erase(copy)


def _specialise(module: ModuleOp, table: KernelTable, launch: uop.Launch, n: int, value: Any) -> None:
    """The launch gets a copy of its kernel that has the value in place of argument `n`."""
    kernel = (original := symbols(module)[launch.symbol]).clone()
    assert isinstance(kernel, uop.Kernel)
    body, images = kernel.body.block, [x for x in kernel.images if x is not kernel.args[n]]
    for use in list(body.args[n].uses):
        _fold_access(use.operation, value)
    body.erase_arg(body.args[n])
    if kernel.attributes.pop(uop.IMAGES, None) and images:
        kernel.attributes[uop.IMAGES] = Ints(tuple(map(kernel.args.index, images)))
    sizes = {"groups": kernel.groups, "local": kernel.local}
    name = table.add(uop.Kernel, launch.symbol, kernel.body.detach_block(body), kernel.location, **sizes)
    symbols(module)[name].attributes |= kernel.attributes
    launch.callee, launch.operands = StringAttr(name), [*launch.operands[:n], *launch.operands[n + 1 :]]
    if all(op.symbol != kernel.sym_name.data for op in ops_within(module) if isinstance(op, uop.Launch)):
        erase(original)


def _is_large_splat(op: uop.Data) -> bool:
    return not op.value.data.ndim and bytes_of(op.result) > LARGEST_WRITTEN_OUT


def remove_large_splats(module: ModuleOp) -> None:
    programs = [op for op in module.ops if isinstance(op, uop.Program)]
    for data in [x for op in programs for x in ops_within(op) if isinstance(x, uop.Data) and _is_large_splat(x)]:
        table, value, kernels = KernelTable(module), data.value.data, symbols(module)
        users = [use.operation for use in data.result.uses]
        if any(isinstance(x, uop.Launch) and not isinstance(kernels[x.symbol], uop.Kernel) for x in users):
            continue  # its kernel has been lowered already
        while use := data.result.first_use:
            if isinstance(use.operation, uop.Launch):
                _specialise(module, table, use.operation, use.index, value)
            elif isinstance(use.operation, uop.Copy) and use.index == 0:
                _fill(module, table, use.operation, value)
            else:
                _fold_access(use.operation, value)
        erase(data)
