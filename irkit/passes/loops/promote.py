"""Keeps small buffers in values, which loops carry and branches yield.

    %n = uop.alloc local : memref<1xi32>
    uop.store %zero, %n[%c0]
    uop.while () {
      %0 = uop.load %n[%c0] : i32
      ...

becomes

    uop.while (%0 = %zero) {
      ...

It takes each buffer that is accessed only at constant places, in kernels of one work-item that have a `while`. An
argument is loaded at the start and stored at the end.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_uop_kernels
from irkit.core.builder import ops_within
from irkit.core.statistics import count
from irkit.dialects import uop
from irkit.dialects.scalar import literal_of, splat_of
from irkit.dialects.types import BOOL, INDEX, bytes_of, dtype_of, info, lanes_of, size_of
from irkit.passes.loops.rebuild import Rebuilder, Values, kernels_with_while, rebuild

LARGEST_PROMOTED, MOST_CELLS = 256, 16
"""In bytes, and in values. More would only be spilled."""


class Cell(NamedTuple):
    """The part of a buffer that one value holds. Lanes past the buffer's end hold anything."""

    buffer: SSAValue
    start: int
    lanes: int

    @property
    def elements(self) -> range:
        return range(self.start, min(self.start + self.lanes, size_of(self.buffer)))


def _lanes(access: Any) -> int:
    return lanes_of(access.value if isinstance(access, uop.Store) else access.result)


def _cells(buffer: SSAValue) -> list[Cell]:
    """Each is as wide as the widest access. There are none if the buffer must stay in memory."""
    accesses: list[Any] = [use.operation for use in buffer.uses]
    if not accesses or info(buffer.type).container != "memref" or bytes_of(buffer) > LARGEST_PROMOTED:
        return []
    for op in accesses:
        if not isinstance(op, uop.Load | uop.Store) or lanes_of(op.index) > 1 or splat_of(op.index) is None:
            return []
    lanes = max(map(_lanes, accesses))
    cells = [Cell(buffer, start, lanes) for start in range(0, size_of(buffer), lanes)]
    return cells if len(cells) <= MOST_CELLS else []


def _reach(access: Any) -> dict[int, int]:
    """The lane for each element that an access may touch."""
    first, lanes, size = splat_of(access.index), _lanes(access), size_of(access.buffer)
    mask = literal_of(access.masking[0]) if access.masking else None
    active = np.broadcast_to(True if mask is None else mask, lanes)
    return {first + lane: lane for lane in range(lanes) if active[lane] and 0 <= first + lane < size}


def _is_certain(access: Any) -> bool:
    return not access.masking or literal_of(access.masking[0]) is not None


class Effects(NamedTuple):
    """What some code does to cells."""

    read: frozenset[Cell] = frozenset()
    """Those whose earlier value it may use."""
    replaced: frozenset[Cell] = frozenset()
    """Those that it is sure to overwrite."""
    written: frozenset[Cell] = frozenset()

    def then(self, later: Effects) -> Effects:
        return Effects(self.live_before(later.read), self.replaced | later.replaced, self.written | later.written)

    def either(self, other: Effects) -> Effects:
        return Effects(self.read | other.read, self.replaced & other.replaced, self.written | other.written)

    def live_before(self, live_after: frozenset[Cell]) -> frozenset[Cell]:
        return self.read | (live_after - self.replaced)


NOTHING = Effects()


class Liveness:
    """Which cells each loop must carry, and each branch yield: those that it writes and that are read again."""

    def __init__(self, kernel: uop.Kernel, cells: dict[SSAValue, list[Cell]]) -> None:
        self.cells, self.effects = cells, dict[Operation | Block, Effects]()
        self.handed_on: dict[Operation, list[Cell]] = {}
        self.stuck: set[SSAValue] = set()
        """Buffers that a loop's condition writes for later code, to which it cannot hand values."""
        self.rank = {cell: n for n, cell in enumerate(cell for each in cells.values() for cell in each)}
        self.written = self.summarise(kernel.body.block).written
        self.results = self.in_order(cell for cell in self.written if cell.buffer in kernel.args)
        self.inputs = self.in_order(self.visit(kernel.body.block, frozenset(self.results)))

    def in_order(self, cells: Iterable[Cell]) -> list[Cell]:
        return sorted(cells, key=self.rank.__getitem__)

    def touched(self, access: Any) -> list[Cell]:
        reach = _reach(access)
        return [cell for cell in self.cells[access.buffer] if not reach.keys().isdisjoint(cell.elements)]

    def summarise(self, block: Block) -> Effects:
        total = NOTHING
        for op in block.ops:
            if op.regions or (isinstance(op, uop.Load | uop.Store) and op.buffer in self.cells):
                self.effects[op] = self.effects_of(op)
                total = total.then(self.effects[op])
        self.effects[block] = total
        return total

    def effects_of(self, op: Operation) -> Effects:
        inner = [self.summarise(region.block) for region in op.regions]
        match op:
            case uop.Load():
                return Effects(read=frozenset(self.touched(op)))
            case uop.Store():
                written, sure = frozenset(self.touched(op)), set(_reach(op) if _is_certain(op) else ())
                replaced = frozenset(cell for cell in written if sure.issuperset(cell.elements))
                return Effects(written - replaced, replaced, written)
            case uop.If():
                return inner[0].either(inner[1])
            case uop.While():
                return inner[0].then(inner[1].either(NOTHING))
        return inner[0].either(NOTHING)

    def visit(self, block: Block, live: frozenset[Cell]) -> frozenset[Cell]:
        """From the cells that are alive at the block's end, to those at its start."""
        for op in (op for op in reversed(block.ops) if op in self.effects):
            after, live = live, self.effects[op].live_before(live)
            if op.regions:
                at_end = after if isinstance(op, uop.If) else live
                self.handed_on[op] = self.in_order(at_end & self.effects[op].written)
                if isinstance(op, uop.While):
                    later = self.visit(op.body.block, at_end) | after
                    self.visit(op.condition.block, later)
                    self.stuck |= {cell.buffer for cell in later & self.effects[op.condition.block].written}
                else:
                    for region in op.regions:
                        self.visit(region.block, at_end)
        return live


class Promoter(Rebuilder):
    def __init__(self, kernel: uop.Kernel, liveness: Liveness, copy: uop.Kernel) -> None:
        super().__init__(copy.body.block)
        self.kernel, self.liveness, self.state = kernel, liveness, dict[Cell, SSAValue]()

    def block(self, block: Block, args: Values = ()) -> Values:
        if block is not self.kernel.body.block:
            return super().block(block, args)
        b, buffers = self.b, dict[SSAValue, SSAValue](zip(block.args, args))
        b.location = self.kernel.location
        for cell in (cell for cell in self.liveness.inputs if cell.buffer in buffers):
            self.state[cell] = b.load(buffers[cell.buffer], b.constant(cell.start, INDEX), cell.lanes, self.mask(cell))
        super().block(block, args)
        for cell in self.liveness.results:
            b.store(self.state[cell], buffers[cell.buffer], b.constant(cell.start, INDEX), self.mask(cell))
        return ()

    def mask(self, cell: Cell) -> SSAValue:
        return self.b.constant((np.arange(cell.lanes) < len(cell.elements)).squeeze(), BOOL, cell.lanes)

    def get(self, cell: Cell) -> SSAValue:
        return self.state.get(cell) or self.b.constant(0, dtype_of(cell.buffer), cell.lanes)

    def op(self, op: Operation, operands: Values) -> Values:
        if isinstance(op, uop.Load | uop.Store) and op.buffer in self.liveness.cells:
            return [self.load(op, *operands[2:])] if isinstance(op, uop.Load) else self.store(op, *operands[2:])
        if isinstance(op, uop.Alloc) and op.result in self.liveness.cells:
            return op.results  # nothing in the copy will use it
        return self.control(op, operands) if op.regions else super().op(op, operands)

    def pick(self, first: SSAValue, second: SSAValue, lanes: Sequence[int | None]) -> SSAValue:
        """A shuffle, in which None stands for any lane."""
        width = lanes_of(first)
        for source, start in ((first, 0), (second, width)):
            if len(lanes) == width and all(lane in (None, start + n) for n, lane in enumerate(lanes)):
                return source
        if width == 1:
            return self.b.splat(first, len(lanes))
        return self.b.shuffle(first, second, [n % width if lane is None else lane for n, lane in enumerate(lanes)])

    def load(self, op: uop.Load, *masking: SSAValue) -> SSAValue:
        if not (cells := self.liveness.touched(op)):
            return masking[1] if masking else self.b.constant(0, dtype_of(op.result), _lanes(op))
        sources = {lane: element - cells[0].start for element, lane in _reach(op).items()}
        value = self.pick(self.get(cells[0]), self.get(cells[-1]), [sources.get(n) for n in range(_lanes(op))])
        return self.b.apply("select", masking[0], value, masking[1]) if masking else value

    def store(self, op: uop.Store, value: SSAValue, mask: SSAValue | None = None) -> Values:
        reach = _reach(op)
        for cell in self.liveness.touched(op):
            sources, old = [reach.get(cell.start + n) for n in range(cell.lanes)], self.get(cell)
            new = self.pick(value, value, sources)
            if mask and not _is_certain(op):
                new = self.b.apply(
                    "select", self.pick(mask, mask, [x and x % lanes_of(mask) for x in sources]), new, old
                )
            lanes: list[int | None] = [None] * cell.lanes
            for n in range(len(cell.elements)):
                lanes[n] = n if sources[n] is None else cell.lanes + n
            self.state[cell] = self.pick(old, new, lanes)
        return ()

    def control(self, op: Operation, operands: Values) -> Values:
        """The cells come after the op's own values, in its regions' arguments, their yields and its results."""
        b, cells, before = self.b, self.liveness.handed_on[op], self.state

        def region(block: Block, *, hands_on: bool = True) -> Callable[..., Values]:
            def build(*args: SSAValue) -> Values:
                self.state = before | dict(zip(cells, args[len(block.args) :]))
                return [*self.block(block, args), *map(self.get, cells if hands_on else ())]

            return build

        if isinstance(op, uop.If):
            results = b.branch(operands[0], region(op.then.block), region(op.otherwise.block))
        else:
            inits, body = list(map(self.get, cells)), op.regions[-1]
            types = [init.type for init in inits]
            blocks = [b.region([*x.block.arg_types, *types], region(x.block, hands_on=x is body)) for x in op.regions]
            results = b.create(
                type(op), [*operands, *inits], [*op.result_types, *types], blocks, **op.properties
            ).results
        self.state = before | dict(zip(cells, results[len(op.results) :]))
        return results


def promote(kernel: uop.Kernel, buffers: Iterable[SSAValue]) -> None:
    cells = {buffer: found for buffer in buffers if (found := _cells(buffer))}
    liveness = Liveness(kernel, cells)
    if liveness.stuck:
        liveness = Liveness(kernel, {buffer: cells[buffer] for buffer in cells if buffer not in liveness.stuck})
    if liveness.cells:
        count("buffers promoted", len(liveness.cells))
        rebuild(kernel, partial(Promoter, kernel, liveness))


@dataclass(frozen=True)
class PromoteBuffers(ModulePass):
    name = "promote-buffers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop_kernels(op)
        for kernel in kernels_with_while(op):
            promote(kernel, [*kernel.args, *(x.result for x in ops_within(kernel) if isinstance(x, uop.Alloc))])
