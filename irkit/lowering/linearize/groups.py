"""Which group and which work-item is running, and how the work-items of a group combine their totals."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce
from itertools import chain
from math import prod

from xdsl.ir import SSAValue

from irkit.core.index import ZERO, Index, flatten, unflatten
from irkit.dialects import uop
from irkit.dialects.schedule import Loop, Plan
from irkit.dialects.types import INDEX, buffer, dtype_of, lanes_of
from irkit.lowering.linearize.memory import Memory
from irkit.lowering.linearize.points import Coord, Point, doubtful

Values = Sequence[SSAValue]
Combine = Callable[[SSAValue, SSAValue], SSAValue]

LONGEST_OUTER_AXIS = 65535
"""Some GPUs take no more groups than this along their second and third axes."""
FAN_IN = 4
"""Of a reduction tree. Each level costs a barrier, so the last takes up to twice as many."""


def _folded(tasks: Sequence[int]) -> list[Sequence[int]]:
    """The thread loops of each axis of the launch. An axis of their own saves them a division."""
    axes = [axis for axis in (tasks[-1:], tasks[-2:-1], tasks[:-2]) if axis]
    return axes if axes and all(prod(axis) <= LONGEST_OUTER_AXIS for axis in axes[1:]) else [tasks]


class Launch:
    def __init__(self, memory: Memory, tasks: Sequence[int], size: int, *, shuffles: bool = False) -> None:
        """`tasks` has the turns of each thread loop, and `size` is that of a group."""
        self.memory, self.size, self.shuffles = memory, size, shuffles
        axes = _folded(tasks) if size > 1 else [tasks]
        self.groups = [prod(axis) for axis in axes]
        turns = [unflatten(self._id(uop.GroupId, n, prod(axis)), axis) for n, axis in enumerate(axes)]
        self.task = [turn for axis in reversed(turns) for turn in axis]
        """This group's turn of each thread loop."""
        self.item = self._id(uop.LocalId, 0, size)

    def _id(self, cls: type[uop.LaunchId], axis: int, count: int) -> Index:
        return self.memory.bind(self.memory.b.pure(cls, (), INDEX.type, axis=axis), 0, count - 1) if count > 1 else ZERO

    def turns(self, plan: Plan) -> dict[Loop, Index]:
        """This work-item's turn of each item loop. Those that the stage has no use for repeat the work of others."""
        return dict(zip(plan.items, unflatten(self.item, list(plan.items.values()))))

    def spare_guards(self, plan: Plan) -> tuple[Index, ...]:
        return doubtful(-self.item + (plan.group_size - 1))

    def owner_guards(self, plan: Plan, reduced: Collection[str]) -> tuple[Index, ...]:
        """Of the work-items that are at one point of a stage, these pick the one that writes it."""
        return (*self.spare_guards(plan), *(-turn for loop, turn in self.turns(plan).items() if loop.axis in reduced))

    def unless_idle(self, plan: Plan, points: Sequence[Point], body: Callable[[list[Point]], Values]) -> Values:
        """A guard that all of a work-item's points have becomes a branch, which spares each access its mask."""
        each = [[guard for coord in point.values() for guard in coord.guards] for point in points]
        common = [guard for guard in each[0] if self.memory.width(guard) == 1 and all(guard in own for own in each)]
        inside = [
            {axis: Coord(at, tuple(x for x in guards if x not in common)) for axis, (at, guards) in point.items()}
            for point in points
        ]
        busy = self.memory.condition([*common, *self.spare_guards(plan)])
        return self.memory.b.branch(busy, lambda: body(inside)) if busy else body(inside)

    def _combine_in_waves(self, totals: Values, swaps: Mapping[Loop, Sequence[int]], combine: Combine) -> Values:
        b = self.memory.b
        for by in chain(*swaps.values()):
            totals = [combine(x, b.create(uop.WaveSwap, [x], [x.type], by=by).result) for x in totals]
        return totals

    def combine_items(self, plan: Plan, reduced: Collection[str], totals: Values, combine: Combine) -> Values:
        """Over the work-items that share a reduction, of which the first gets the result: by swaps within each wave if
        the machine has them, and then by a tree in local memory.

        Each level has memory of its own, so that `insert-barriers` finds one barrier enough for it."""
        b, memory, turns, items = self.memory.b, self.memory, self.turns(plan), plan.items
        swaps, guards = plan.swaps(reduced, uop.WAVE) if self.shuffles else {}, list(self.spare_guards(plan))
        totals = self._combine_in_waves(totals, swaps, combine)
        for loop, distances in swaps.items():
            met = 1 << len(distances)
            guards.append(-(turns[loop] % met))
            turns[loop], items[loop] = turns[loop] // met, items[loop] // met
        sharing, others = ([x for x in turns if (x.axis in reduced) == kind] for kind in (True, False))
        rank, column = (flatten([turns[x] for x in xs], [items[x] for x in xs]) for xs in (sharing, others))
        count, columns = (prod(items[x] for x in xs) for xs in (sharing, others))
        by_rows = bool(sharing) and sharing[-1] == list(turns)[-1]  # so that neighbours use neighbouring banks

        def level(totals: Values, count: int, left: int) -> Values:
            def at(rank: Index, total: SSAValue) -> Index:
                return (column * count + rank if by_rows else rank * columns + column) * lanes_of(total)

            def gather(total: SSAValue, part: SSAValue) -> SSAValue:
                places = [memory.value(at(rank + n, total)) for n in range(left, count, left)]
                return reduce(combine, [b.load(part, place, lanes_of(total)) for place in places], total)

            types = [buffer(dtype_of(total), (count * columns * lanes_of(total),)) for total in totals]
            parts = [b.create(uop.Alloc, (), [type], space="local").result for type in types]
            writes = memory.condition([-rank + (count - 1), *guards])
            for total, part in zip(totals, parts):
                part.name_hint = "partial"
                b.store(total, part, memory.value(at(rank, total)), writes)
            reads = memory.condition([-rank + (left - 1)])
            assert reads
            return b.branch(reads, lambda: list(map(gather, totals, parts)), lambda: totals)

        while count > 1:
            fan_ins = [count] if count <= 2 * FAN_IN else (FAN_IN, *range(2, count + 1))
            left = count // next(n for n in fan_ins if count % n == 0)
            totals, count = level(totals, count, left), left
        return totals
