"""What the kernels of scatter, scan and sort are written with: loops over index expressions, shared between threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

from xdsl.ir import Attribute, Block, Operation, SSAValue

from irkit.core.index import ZERO, Index, minimum
from irkit.core.machine import Machine
from irkit.dialects import uop
from irkit.dialects.types import BOOL, INDEX, buffer, info
from irkit.dialects.uop_builder import UopBuilder
from irkit.lowering.kernels import KernelTable
from irkit.lowering.linearize.memory import Memory
from irkit.lowering.linearize.points import doubtful, lane

Values = Sequence[SSAValue]

SMALLEST_TASK = 1 << 15
"""In elements."""
SMALLEST_GROUP, LARGEST_GROUP = 64, 256
"""In work-items. Small groups spread little work over more of a GPU's compute units."""


def around(shape: Sequence[int], axis: int) -> tuple[int, int, int]:
    return prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :])


class SerialKernel:
    """A kernel under construction, with a buffer for each of the given types of tensor."""

    def __init__(self, op: Operation, types: Sequence[Attribute], machine: Machine) -> None:
        self.block = Block(arg_types=[buffer(*info(type)[:2]) for type in types])
        self.b, self.machine, self.location = UopBuilder(self.block, op.location), machine, op.location
        self.groups = self.items = 1
        self.memory, self.buffers = Memory(self.b), self.block.args
        self.lanes = 1 if machine.is_gpu else machine.vector_bits // max(32, *(info(x).dtype.bits for x in types))

    def add_to(self, table: KernelTable, stem: str) -> str:
        return table.add(uop.Kernel, stem, self.block, self.location, groups=(self.groups,), local=(self.items,))

    def each(self, count: Index | int, body: Callable[..., Values | None], carried: Values = ()) -> Values:
        """A loop, whose body takes its counter as an index expression, and then the carried values."""
        count = ZERO + count
        if count.hi < 1:
            return carried
        if count == ZERO + 1:
            return body(ZERO, *carried) or ()
        hi = self.memory.value(count)
        return self.b.loop(0, hi, lambda i, *state: body(self.memory.bind(i, 0, count.hi - 1), *state), carried)

    def nest(self, shape: Sequence[int], body: Callable[[list[Index]], object], at: Sequence[Index] = ()) -> None:
        if len(at) == len(shape):
            body(list(at))
        else:
            self.each(shape[len(at)], lambda index: self.nest(shape, body, [*at, index]))

    def launch_id(self, cls: type[uop.LaunchId], count: int) -> Index:
        return self.memory.bind(self.b.pure(cls, (), INDEX.type, axis=0), 0, count - 1)

    def in_groups(self, groups: int, items: int) -> tuple[Index, Index]:
        """Sets the size of the launch, and gives the numbers of the group and of the work-item."""
        self.groups, self.items = groups, items
        return self.launch_id(uop.GroupId, groups), self.launch_id(uop.LocalId, items)

    def holds(self, guards: Sequence[Index]) -> SSAValue:
        return self.memory.condition(guards) or self.b.constant(True, BOOL)

    def in_parallel(self, count: int, work: int, body: Callable[[Index], object]) -> None:
        """Share independent turns between groups. On a GPU each is a work-item."""
        if self.machine.is_gpu:
            wanted = LARGEST_GROUP if count >= LARGEST_GROUP * self.machine.threads else SMALLEST_GROUP
            items = min(count, wanted, self.machine.group_size)
            group, item = self.in_groups(-(-count // items), items)
            turn = group * items + item
            self.b.branch(self.holds([-turn + (count - 1)]), lambda: (body(minimum(turn, count - 1)), None)[1])
            return
        chunk = -(-count // max(1, min(4 * self.machine.threads, work // SMALLEST_TASK)))
        self.groups = -(-count // chunk)
        first = self.launch_id(uop.GroupId, self.groups) * chunk
        self.each(minimum(-first + count, chunk), lambda index: (body(first + index), None)[1])

    def lanes_over(self, extent: int) -> tuple[int, Callable[[Index], tuple[Index, Sequence[Index]]]]:
        """How many vectors cover an axis, and the positions and the guards of each."""
        width = min(self.lanes, 1 << (extent - 1).bit_length())
        self.memory.use_lanes(width)
        return -(-extent // width), lambda n: (at := n * width + lane(width), doubtful(-at + (extent - 1)))
