"""Has a kernel write its result straight into the window of a larger buffer that it would be copied to next.

    uop.launch @add(%x, %patch)
    uop.launch @scatter(%y, %patch, %start)

becomes

    uop.launch @add_1(%x, %y)

where `@add_1` is `@add` with other addresses in its stores. `lower-serial` marks a scatter that only copies to a fixed
window. The kernel may also read the larger buffer, at just the elements that it is about to write. On a device nothing
changes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.indices import Indices
from irkit.analysis.levels import require_uop
from irkit.core.builder import Builder, erase, ops_within
from irkit.core.index import ZERO, Atom, Index, constant, minimum, unflatten, weighted_sum
from irkit.core.ops import Ints
from irkit.core.statistics import count
from irkit.core.verify import symbols
from irkit.dialects import uop
from irkit.dialects.scalar import literal_of, scalar_name
from irkit.dialects.types import lanes_of, shape_of, size_of
from irkit.dialects.uop_builder import UopBuilder
from irkit.lowering.kernels import KernelTable, remove_unlaunched
from irkit.passes.set_target import target_of

MOST_COUNTED = 1 << 10
"""Turns of loops whose inner loops' bounds depend on them."""


class Window(NamedTuple):
    """Where a patch lies in a larger buffer."""

    shape: Sequence[int]
    offset: int
    strides: Sequence[int]

    def address(self, element: Index) -> Index:
        """The outermost axis does not wrap round: the bounds of a short last task reach past its end."""
        shape = list(self.shape)
        if outer := [axis for axis, extent in enumerate(shape) if extent > 1]:
            shape[outer[0]] += max(0, element.hi)
        return weighted_sum(zip(unflatten(element, shape), self.strides), self.offset)

    @property
    def run(self) -> int:
        """How many of the patch's elements at a time are neighbours in the larger buffer."""
        run = 1
        for extent, stride in zip(self.shape[::-1], self.strides[::-1]):
            if extent > 1 and stride != run:
                break
            run *= extent
        return run


class Turns(NamedTuple):
    counter: SSAValue | None
    lo: Index
    hi: Index
    step: int


def _active_lanes(store: uop.Store) -> Sequence[int] | None:
    """None if only the run can tell."""
    mask = literal_of(store.masking[0]) if store.masking else np.True_
    return None if mask is None else np.flatnonzero(np.broadcast_to(mask, lanes_of(store.value))).tolist()


class Producer:
    """A copy of a kernel, which one argument's stores are to be moved in."""

    def __init__(self, original: uop.Kernel, patch: int, window: Window) -> None:
        self.kernel, self.window = original.clone(), window
        self.patch, self.indices = self.kernel.args[patch], Indices(self.kernel)
        self.stores: list[Any] = [use.operation for use in self.patch.uses]

    def address(self, store: uop.Store) -> Index:
        return self.window.address(self.indices[store.index])

    def can_move(self) -> bool:
        """Each store must stay within a run, and its address must be no harder to work out."""
        for store in self.stores:
            if not isinstance(store, uop.Store) or lanes_of(store.index) > 1:
                return False
            element, lanes = self.indices[store.index], _active_lanes(store) or range(lanes_of(store.value))
            if self.window.run < size_of(self.patch) and (element % self.window.run).hi + lanes[-1] >= self.window.run:
                return False
            if element.lo < 0 or not _divisions(self.address(store)) <= _divisions(element):
                return False
        return True

    def reads_only_what_it_replaces(self, base: SSAValue) -> bool:
        """Each load must come before a store to the same elements, which nothing else writes."""
        if any(isinstance(op, uop.Shuffle | uop.Reduce | uop.Alloc) for op in ops_within(self.kernel)):
            return False  # lanes that are loaded but not stored might matter
        stores = {(store.parent, self.address(store), lanes_of(store.value)): store for store in self.stores}
        for load in (use.operation for use in base.uses):
            if not isinstance(load, uop.Load) or lanes_of(load.index) > 1:
                return False
            store = stores.get((load.parent, self.indices[load.index], lanes_of(load.result)))
            if not store or not load.is_before_in_block(store):
                return False
        return self.elements_stored() == size_of(self.patch)  # each is stored, so none is stored twice

    def elements_stored(self) -> int | None:
        total = 0
        for store in self.stores:
            loops, inner = list[Any](), store
            while inner.parent_op() is not self.kernel:
                loops.insert(0, self.turns_of(inner.parent))
                inner = inner.parent_op()
            lanes = _active_lanes(store)
            if lanes is None or None in loops or (times := self.times_run(loops)) is None:
                return None
            total += times * len(lanes)
        return total

    def turns_of(self, block: Block) -> Turns | None:
        """The branch that finishes a peeled loop is a loop of at most one turn."""
        op: Any = block.parent_op()
        if isinstance(op, uop.For):
            return Turns(block.args[0], self.indices[op.lo], self.indices[op.hi], op.step.data)
        if isinstance(op, uop.If) and block.parent is op.regions[0] and scalar_name(op.operands[0]) == "ge":
            left, right = op.operands[0].owner.operands  # type: ignore[union-attr]
            if Indices.covers(left):
                return Turns(None, ZERO, minimum(self.indices[left] - self.indices[right] + 1, constant(1)), 1)
        return None

    def times_run(self, loops: Sequence[Turns]) -> int | None:
        """How often all the groups together run the body of the last of these nested loops."""
        names: dict[SSAValue | None, str] = {value: name for name, value in self.indices.variables.items()}
        wanted = {name for loop in loops for bound in (loop.lo, loop.hi) for name in bound.variables}
        ids = {name: x.owner for name, x in self.indices.variables.items() if isinstance(x.owner, uop.GroupId)}
        if prod(self.kernel.groups.data) > MOST_COUNTED:
            return None
        states = [
            ({name: constant(group[id.axis.data]) for name, id in ids.items()}, 1)
            for group in np.ndindex(self.kernel.groups.data)
        ]
        for loop in loops:
            name, inner = names.get(loop.counter, ""), list[tuple[dict[str, Index], int]]()
            for known, times in states:
                lo, hi = loop.lo.substitute(known), loop.hi.substitute(known)
                turns = range(lo.const, hi.const, loop.step)
                if lo.terms or hi.terms or (name in wanted and len(inner) + len(turns) > MOST_COUNTED):
                    return None
                if name in wanted:
                    inner += [(known | {name: constant(turn)}, times) for turn in turns]
                else:
                    inner.append((known, times * len(turns)))
            states = inner
        return sum(times for _, times in states)

    def move_stores(self, target: SSAValue) -> None:
        b = UopBuilder(self.kernel.body.block)
        for store, address in [(store, self.address(store)) for store in self.stores]:
            b.move_before(store)
            b.known.clear()  # the stores are in no order
            store.operands = [target, b.index(address, self.indices.variables), *store.operands[2:]]
        self.kernel.body.block.erase_arg(self.kernel.body.block.args[self.kernel.args.index(self.patch)])


def _divisions(index: Index) -> set[Atom]:
    return {atom for atom, _ in index.terms if atom.kind in ("floordiv", "mod")}


def _writer_of_patch(scatter: uop.Launch) -> uop.Launch | None:
    """The one launch that fills the patch, if the base is ready by then and nothing else looks at either meanwhile."""
    base, patch = scatter.arguments[:2]
    others = [use.operation for use in patch.uses if use.operation is not scatter]
    if not isinstance(patch.owner, uop.Temp) or len(others) != 1 or not isinstance(writer := others[0], uop.Launch):
        return None
    between = scatter.prev_op
    while between and between is not writer and not between.regions and base not in between.operands:
        between = between.prev_op
    return writer if between is writer else None


class Forwarder:
    def __init__(self, module: ModuleOp) -> None:
        self.kernels, self.table = symbols(module), KernelTable(module)
        self.variant = cache(self._variant)
        self.replaced: set[str] = set()

    def _variant(self, writer: str, scatter: str, patch: int, base: int) -> str | None:
        """The writer with the scatter's addresses. `base` may be the number of a further argument."""
        original, places = self.kernels[writer], self.kernels[scatter].attributes[uop.WINDOW]
        if not isinstance(original, uop.Kernel) or not isinstance(places, Ints):
            return None
        whole, part = uop.kernel_parameters(self.kernels[scatter])[:2]
        producer = Producer(original, patch, Window(shape_of(part), places.data[0], places.data[1:]))
        body: Block = producer.kernel.body.block
        target = body.args[base] if base < len(body.args) else body.insert_arg(whole.type, base)
        if not producer.can_move() or (target.first_use and not producer.reads_only_what_it_replaces(target)):
            return None
        producer.move_stores(target)
        sizes = {"groups": original.groups.data, "local": original.local.data}
        symbol = self.table.add(uop.Kernel, writer, producer.kernel.body.detach_block(0), original.location, **sizes)
        if kernel := body.parent_op():
            kernel.attributes |= original.attributes
        return symbol

    def forward(self, scatter: uop.Launch) -> None:
        writer = _writer_of_patch(scatter) if uop.WINDOW in self.kernels[scatter.symbol].attributes else None
        if not writer or writer.symbol not in self.kernels:  # a kernel is moved only once
            return
        (base, patch), arguments = scatter.arguments[:2], list(writer.arguments)
        if base not in arguments:
            arguments.append(base)
        if arguments.count(base) > 1:
            return
        if symbol := self.variant(writer.symbol, scatter.symbol, arguments.index(patch), arguments.index(base)):
            arguments.remove(patch)
            Builder.before(writer).create(uop.Launch, arguments, callee=symbol)
            self.replaced |= {writer.symbol, scatter.symbol}
            for op in (writer, scatter, patch.owner):
                assert isinstance(op, Operation)
                erase(op)
            count("patches forwarded")


@dataclass(frozen=True)
class ForwardPatches(ModulePass):
    name = "forward-patches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop(op)
        if target_of(op).local_bytes:
            return
        forwarder = Forwarder(op)
        for program in [inner for inner in op.ops if isinstance(inner, uop.Program)]:
            for launch in ops_within(program):
                if isinstance(launch, uop.Launch):
                    forwarder.forward(launch)
        remove_unlaunched(op, forwarder.replaced)
