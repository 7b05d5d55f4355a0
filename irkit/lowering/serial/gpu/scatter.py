"""A scatter whose updates may meet. They are sorted, stably, by where they go, so that those for one place form a run.
One work-item then applies each run in order.

If the body may be regrouped, the totals of whole blocks of a long run are found first, and then those of whole blocks
of totals, so a run takes few steps however long it is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

from xdsl.ir import SSAValue

from irkit.core.index import ZERO, Index, flatten, maximum, minimum, unflatten
from irkit.core.ops import yielded
from irkit.dialects import tn
from irkit.dialects.scalar import COMBINERS, scalar_name
from irkit.dialects.types import I32, I64, dtype_of, shape_of, size_of, tensor
from irkit.dialects.uop_terms import Term, call, select
from irkit.lowering.linearize.points import bounds_guards
from irkit.lowering.serial.gpu.launches import Launches
from irkit.lowering.serial.gpu.network import Network, Sink, Source
from irkit.lowering.serial.gpu.orders import by_key, counter_for
from irkit.lowering.serial.kernel import SerialKernel, Values
from irkit.lowering.serial.scatter import axes_apart, offsets_at, place

MOST_UNSORTED = 16
"""So many updates, each of which waits for the last, take about as long as a second launch."""
BLOCK = 32
LONGEST_WALK = 256
"""Totals are found until a line has no more than this many."""


def _regrouping(op: tn.Scatter) -> list[str] | None:
    """For each base, what combines its updates with one another, if that can come before they are applied."""
    if not op.body:
        return None
    args, names = op.body.block.args, []
    results: Sequence[Any] = yielded(op.body)
    for value, old, new in zip(results, args, args[len(results) :]):
        name, dtype = scalar_name(value), dtype_of(value)
        if name not in (*COMBINERS, "sub"):
            return None
        operands = tuple(value.owner.operands)
        rounds_badly = dtype.kind == "f" and (name == "mul" or (name in ("add", "sub") and dtype.bits == 16))
        if rounds_badly or not (operands == (old, new) or (operands == (new, old) and name != "sub")):
            return None
        names.append("add" if name == "sub" else name)
    return names


class Updates:
    """The patch has three kinds of axis. A *line* of updates runs over those along which they may meet. Of the others,
    those along which a start varies tell lines apart, and the rest tell apart *columns*, which share their order."""

    def __init__(self, op: tn.Scatter, apart: Sequence[int]) -> None:
        self.op, self.count = op, len(op.results)
        self.base, self.patch = shape_of(op.results[0]), shape_of(op.parts[1][0])
        varying = {axis for start in op.parts[2] for axis, extent in enumerate(shape_of(start)) if extent > 1}
        self.meeting = [axis for axis, extent in enumerate(self.patch) if axis not in apart and extent > 1]
        self.batch = [axis for axis in apart if axis in varying]
        self.columns = [axis for axis in apart if axis not in varying]
        self.length, self.lines, self.width = (prod(self.extents(x)) for x in (self.meeting, self.batch, self.columns))
        self.keyed = [axis for axis, x in enumerate(op.along.data) if x not in apart]
        """The axes of the base that a key gives the place along."""
        self.places = [self.base[axis] for axis in self.keyed]
        self.nowhere = prod(self.places)
        """The key of what falls outside."""
        self.are_columns_inner = max((n for n, x in enumerate(self.patch) if x > 1), default=-1) in self.columns

    def extents(self, axes: Sequence[int]) -> list[int]:
        return [self.patch[axis] for axis in axes]

    def element(self, line: Index, at: Index, column: Index) -> list[Index]:
        """Its place in the patch."""
        found: dict[int, Index] = {}
        for axes, number in ((self.batch, line), (self.meeting, at), (self.columns, column)):
            found |= zip(axes, unflatten(number, self.extents(axes)))
        return [found.get(axis, ZERO) for axis in range(len(self.patch))]

    def shape(self, length: int) -> list[int]:
        """Of something for each column at so many places of each line, laid out as the patch is."""
        return [self.lines, length, self.width] if self.are_columns_inner else [self.width, self.lines, length]

    def address(self, line: Index, at: Index, column: Index, length: int) -> Index:
        return flatten([line, at, column] if self.are_columns_inner else [column, line, at], self.shape(length))

    def each(self, k: SerialKernel, length: int, visit: Callable[[Index, Index, Index], object]) -> None:
        """A work-item for each line, place and column."""

        def one(turn: Index) -> None:
            first, second, third = unflatten(turn, self.shape(length))
            visit(*((first, second, third) if self.are_columns_inner else (second, third, first)))

        k.in_parallel(prod(self.shape(length)), 0, one)

    def sorted(self, launches: Launches) -> Values:
        """The keys in order, and the place in its line that each came from."""
        op, dtype, counter = self.op, I32 if self.nowhere <= I32.limits[1] else I64, counter_for(self.length)
        order = by_key(dtype, self.nowhere.bit_length() + 1, self.length)

        def read(k: SerialKernel, starts: Values, line: Index, at: Index) -> Values:
            element = self.element(line, at, ZERO)
            target = place(op, element, offsets_at(op, k.memory, dict(zip(op.axes.data, starts)), element))
            target = [target[axis] for axis in self.keyed]
            clamped = [minimum(maximum(x, 0), extent - 1) for x, extent in zip(target, self.places)]
            key = k.memory.value(flatten(clamped, self.places), dtype)
            key = k.b.apply("select", k.holds(bounds_guards(target, self.places)), key, self.nowhere)
            return order.word(k.b, [key], Term(k.b, k.memory.value(at, counter)))

        def write(k: SerialKernel, results: Values, line: Index, at: Index, word: Values) -> None:
            [key], position = order.parts(k.b, word)
            for value, result in zip((key, position.value), results):
                k.memory.store(value, result, line * self.length + at, ())

        sink = Sink((), [tensor(x, (self.lines, self.length)) for x in (dtype, counter)], self.length, write)
        return Network(launches, order, self.lines, self.length).sort(Source(op.parts[2], read), sink)


class Column:
    """One column of a sorted line. Level 0 is its updates, and each further level the totals of blocks of the last."""

    def __init__(self, u: Updates, k: SerialKernel, buffers: Values, line: Index, column: Index) -> None:
        self.u, self.k, self.b, self.line, self.column = u, k, k.b, line, column
        self.keys, self.origins, *rest = buffers
        self.levels = [rest[n : n + u.count] for n in range(0, len(rest), u.count)]

    def key(self, at: Index) -> Term:
        return Term(self.b, self.k.memory.load(self.keys, self.line * self.u.length + at, ()))

    def values(self, level: int, at: Index) -> Values:
        u, memory = self.u, self.k.memory
        if level:
            address = u.address(self.line, at, self.column, u.length // BLOCK**level)
        else:
            origin = memory.bind(memory.load(self.origins, self.line * u.length + at, ()), 0, u.length - 1)
            address = flatten(u.element(self.line, origin, self.column), u.patch)
        return [memory.load(x, address, ()) for x in self.levels[level]]

    def end_of_run(self, first: Index) -> Term:
        """By steps that double and then halve, so a short run takes few."""
        b, last, key = self.b, self.u.length - 1, self.key(first)
        start = Term(b, self.k.memory.value(first))

        def is_in_run(at: Term) -> Term:
            return (at <= last) & self.key(self.k.memory.bind(call("min", at, last).value, 0, last)).equals(key)

        def halve(reached: SSAValue, step: SSAValue) -> Values:
            half = Term(b, step) / 2
            further = Term(b, reached) + half
            return [select(is_in_run(further), further, Term(b, reached)).value, half.value]

        one = start.like(1).value
        [step] = b.loop_while(lambda x: is_in_run(start + Term(b, x)).value, lambda x: [b.apply("add", x, x)], [one])
        return Term(b, b.loop_while(lambda _, x: b.apply("gt", x, 1), halve, [start.value, step])[0]) + 1

    def applied(self, old: Values, level: int, lo: Term, hi: Term) -> Values:
        """After the values of a level from `lo` up to `hi`, of which whole blocks come from the next level."""
        b, body = self.b, self.u.op.body
        assert body

        def step(at: SSAValue, *state: SSAValue) -> Values:
            new = self.values(level, self.k.memory.bind(at, 0, self.u.length // BLOCK**level - 1))
            return b.replay(body.block, [*state, *new])

        if level + 1 < len(self.levels):
            first = (lo + (BLOCK - 1)) / BLOCK
            last = call("max", hi / BLOCK, first)
            old = b.loop(lo.value, call("min", first * BLOCK, hi).value, step, old)
            old, lo = self.applied(old, level + 1, first, last), last * BLOCK
        return b.loop(lo.value, hi.value, step, old)


def _write_totals(u: Updates, names: Sequence[str], level: int, k: SerialKernel) -> None:
    """Only of the blocks that lie within one run, since no others are read."""
    b, size = k.b, BLOCK**level

    def visit(line: Index, block: Index, column: Index) -> None:
        c = Column(u, k, k.buffers, line, column)

        def add(n: Index, *totals: SSAValue) -> Values:
            return list(map(b.apply, names, totals, c.values(level - 1, block * BLOCK + n + 1)))

        def add_up() -> None:
            for total, result in zip(k.each(BLOCK - 1, add, c.values(level - 1, block * BLOCK)), c.levels[level]):
                k.memory.store(total, result, u.address(line, block, column, u.length // size), ())

        key = c.key(block * size)
        b.branch((key.equals(c.key(block * size + (size - 1))) & (key < u.nowhere)).value, add_up)

    u.each(k, u.length // size, visit)


def _write_runs(u: Updates, k: SerialKernel) -> None:
    """The first of each run applies it. Where updates only overwrite, the last is all that counts."""
    op, b, memory = u.op, k.b, k.memory
    bases, starts = k.buffers[: u.count], dict(zip(op.axes.data, k.buffers[u.count :]))
    starts = {axis: start for axis, start in starts.items() if axis not in u.keyed}

    def visit(line: Index, at: Index, column: Index) -> None:
        c, element = Column(u, k, k.buffers[u.count + len(op.axes.data) :], line, column), u.element(line, ZERO, column)
        key, neighbour = c.key(at), at - 1 if op.body else at + 1
        has_neighbour = Term(b, k.holds(bounds_guards([neighbour], [u.length])))
        is_inside_run = has_neighbour & key.equals(c.key(minimum(maximum(neighbour, 0), u.length - 1)))
        keyed = dict(zip(u.keyed, unflatten(memory.bind(key.value, 0, u.nowhere - 1), u.places)))
        others = place(op, element, offsets_at(op, memory, starts, element))
        target = [keyed.get(axis, index) for axis, index in enumerate(others)]

        def apply() -> None:
            address = flatten(target, u.base)
            if op.body:
                old = [memory.load(base, address, ()) for base in bases]
                values = c.applied(old, 0, Term(b, memory.value(at)), c.end_of_run(at))
            else:
                values = c.values(0, at)
            for value, base in zip(values, bases):
                memory.store(value, base, address, ())

        fits = (key < u.nowhere) & Term(b, k.holds(bounds_guards(target, u.base)))
        b.branch((fits & ~is_inside_run).value, apply)

    u.each(k, u.length, visit)


def lower_scatter(op: tn.Scatter, launches: Launches) -> Values | None:
    u, (bases, patches, starts) = Updates(op, axes_apart(op, launches.machine)), op.parts
    if u.length <= MOST_UNSORTED or not size_of(patches[0]):
        return None
    known, names, level = [*u.sorted(launches), *patches], _regrouping(op), 0
    while names and u.length // BLOCK**level > LONGEST_WALK:
        level += 1
        types = [tensor(dtype_of(x), tuple(u.shape(u.length // BLOCK**level))) for x in patches]
        known += launches.run("totals", known, types, partial(_write_totals, u, names, level))
    operands = [*bases, *starts, *known]
    symbol = launches.kernel("scatter", [x.type for x in operands], partial(_write_runs, u))
    return launches.call(symbol, operands, op.result_types)
