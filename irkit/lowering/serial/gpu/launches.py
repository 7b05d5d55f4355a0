"""Putting launches in the place of an op, and the tiles in local memory that their groups work on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.ir import Attribute, Operation

from irkit.core.index import Index
from irkit.core.machine import Machine
from irkit.dialects import kern, uop
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import I32, INDEX, DType, buffer
from irkit.dialects.uop_terms import Term
from irkit.lowering.kernels import KernelTable
from irkit.lowering.serial.kernel import LARGEST_GROUP, SerialKernel, Values

ITEM_BITS = 3
PER_ITEM = 1 << ITEM_BITS
"""The elements of a tile that one work-item holds in registers."""
BANKS = 32
"""Of local memory. As many neighbouring elements are also enough for a full-speed access to global memory."""


def power_above(n: int) -> int:
    """The least power of two that is at least `n`."""
    return 1 << (n - 1).bit_length()


def power_below(n: int) -> int:
    return 1 << max(1, n).bit_length() - 1


def shuffled(element: Term) -> Term:
    """Its slot. Work-items that each take `PER_ITEM` elements, any power of two apart, then use different banks.
    The slot of `a ^ b` is `shuffled(a) ^ shuffled(b)`."""
    return element ^ ((element >> ITEM_BITS) & (BANKS - 1))


class Launches:
    """Adds kernels to the module, and calls them before an op."""

    def __init__(self, op: Operation, table: KernelTable, machine: Machine) -> None:
        self.op, self.table, self.machine, self.b = op, table, machine, TensorBuilder.before(op)

    def kernel(self, stem: str, types: Sequence[Attribute], write: Callable[[SerialKernel], object]) -> str:
        write(k := SerialKernel(self.op, types, self.machine))
        return k.add_to(self.table, stem)

    def call(self, symbol: str, operands: Values, types: Sequence[Attribute]) -> Values:
        return self.b.create(kern.Call, operands, types, callee=symbol).results

    def run(
        self, stem: str, operands: Values, types: Sequence[Attribute], write: Callable[[SerialKernel], object]
    ) -> Values:
        """A kernel that is launched once, and whose buffers are the operands and then the results."""
        return self.call(self.kernel(stem, [*(x.type for x in operands), *types], write), operands, types)

    def largest_tile(self, element_bytes: int) -> int:
        """In elements."""
        items = min(LARGEST_GROUP, self.machine.group_size, self.machine.local_bytes // (PER_ITEM * element_bytes))
        return power_below(items) * PER_ITEM


class LocalTile:
    """Arrays in local memory whose size is a power of two. A *slot* is where an element of them is kept, as an i32."""

    def __init__(self, k: SerialKernel, dtypes: Sequence[DType], size: int) -> None:
        self.k, self.b, self.size = k, k.b, size
        self.arrays = [k.b.create(uop.Alloc, (), [buffer(dtype, (size,))], space="local").result for dtype in dtypes]

    def slot(self, index: Index) -> Term:
        return shuffled(Term(self.b, self.k.memory.value(index, I32)))

    def load(self, slot: Term) -> Values:
        return [self.b.load(array, slot.cast(INDEX).value) for array in self.arrays]

    def store(self, values: Values, slot: Term) -> None:
        for value, array in zip(values, self.arrays, strict=True):
            self.b.store(value, array, slot.cast(INDEX).value)

    def each(self, item: Index, visit: Callable[[Index], Any], count: int | None = None) -> None:
        """Share out the numbers below `count`, or a few more, with neighbours going to neighbouring work-items."""
        items = self.k.items
        self.k.each(-(-(count or self.size) // items), lambda turn: (visit(turn * items + item), None)[1])
