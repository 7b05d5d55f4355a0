"""Writing `uop` code out again through the builder, which folds constants and shares equal values on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from irkit.core.builder import Builder, erase, ops_within
from irkit.core.xdsl_fixes import operands_of
from irkit.dialects import uop
from irkit.dialects.scalar import splat_of
from irkit.dialects.types import dtype_of, lanes_of
from irkit.dialects.uop_builder import UopBuilder

Values = Sequence[SSAValue]


class Rebuilder:
    """Copies ops into a block. A pass overrides `op` for those that it changes."""

    def __init__(self, block: Block) -> None:
        self.b = UopBuilder(block)
        self.values: dict[SSAValue, SSAValue] = {}
        """The copy of each old value."""

    def block(self, block: Block, args: Values = ()) -> Values:
        self.values.update(zip(block.args, args))
        return self.ops(block.ops)

    def ops(self, ops: Iterable[Operation]) -> Values:
        """Returns what they yield."""
        for op in ops:
            self.b.location, operands = op.location, [self.values[operand] for operand in operands_of(op)]
            if isinstance(op, uop.Yield):
                return operands
            self.values.update(zip(op.results, self.op(op, operands)))
        return ()

    def op(self, op: Operation, operands: Values) -> Values:
        b = self.b
        match op:
            case uop.Constant():
                return [b.constant(op.value.data, dtype_of(op.result), lanes_of(op.result))]
            case uop.Elementwise():
                return [b.copy(op, operands)]
            case uop.Splat():
                return [b.splat(operands[0], lanes_of(op.result))]
            case uop.Shuffle():
                return [b.shuffle(operands[0], operands[1], op.lanes.data)]
            case uop.Load() if op.masking and (always := splat_of(operands[2])) is not None:
                return b.create(uop.Load, operands[:2], op.result_types).results if always else operands[3:]
            case uop.Store():
                b.store(operands[2], *operands[:2], *operands[3:])
                return ()
            case uop.If():
                return b.branch(operands[0], lambda: self.block(op.then.block), lambda: self.block(op.otherwise.block))
        blocks = [self.region(region.block) for region in op.regions]
        return b.create(type(op), operands, op.result_types, blocks, **op.properties).results

    def region(self, block: Block) -> Block:
        return self.b.region(block.arg_types, lambda *args: self.block(block, args))


def rebuild(kernel: uop.Kernel, rebuilder: Callable[[Any], Rebuilder]) -> None:
    """Replace a kernel by its copy. `rebuilder` is given the copy while that is still empty."""
    body = Block(arg_types=kernel.body.block.arg_types)
    copy = Builder.before(kernel).create(uop.Kernel, (), (), [body], **kernel.properties)
    copy.attributes = kernel.attributes
    for old, new in zip(kernel.args, body.args):
        new.name_hint = old.name_hint
    rebuilder(copy).block(kernel.body.block, body.args)
    erase(kernel)


def is_sequential(kernel: uop.Kernel) -> bool:
    """Whether one work-item runs all of it."""
    return max(*kernel.groups.data, *kernel.local.data) == 1


def kernels_with_while(module: ModuleOp) -> list[uop.Kernel]:
    """The sequential ones. Kernels without one come from `linearize`, which leaves nothing to promote or count."""
    kernels = [op for op in module.ops if isinstance(op, uop.Kernel) and is_sequential(op)]
    return [kernel for kernel in kernels if any(isinstance(op, uop.While) for op in ops_within(kernel))]
