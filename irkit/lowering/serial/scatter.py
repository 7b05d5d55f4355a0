"""The kernel of `tn.scatter`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod

from xdsl.ir import SSAValue

from irkit.core.index import ZERO, Index, flatten, row_major_strides, unflatten
from irkit.core.machine import Machine
from irkit.dialects import tn
from irkit.dialects.scalar import splat_of
from irkit.dialects.types import U64, dtype_of, shape_of, size_of
from irkit.lowering.linearize.memory import Memory
from irkit.lowering.linearize.points import bounds_guards, doubtful
from irkit.lowering.serial.kernel import SerialKernel


def axes_apart(op: tn.Scatter, machine: Machine) -> list[int]:
    """The axes of the patch along which no two updates can meet. A CPU gains nothing from `unique`, since
    its threads would then write to the same cache lines."""
    if machine.is_gpu and op.unique and op.unique.data:
        return list(range(len(shape_of(op.parts[1][0]))))
    moved = {axis for axis, start in zip(op.axes.data, op.parts[2]) if size_of(start) > 1}
    return sorted({x for axis, x in enumerate(op.along.data) if x >= 0 and axis not in moved})


def offsets_at(op: tn.Scatter, memory: Memory, starts: Mapping[int, SSAValue], at: Sequence[Index]) -> dict[int, Index]:
    """What these buffers of starts hold for an element of the patch."""
    offsets, shape, known = {}, shape_of(op.results[0]), dict(zip(op.axes.data, map(splat_of, op.parts[2])))
    for axis, start in starts.items():
        address = flatten([ZERO if extent == 1 else x for x, extent in zip(at, shape_of(start))], shape_of(start))
        if known[axis] is not None and abs(known[axis]) <= shape[axis]:
            offsets[axis] = ZERO + known[axis]
        else:
            offsets[axis] = _bounded(memory, memory.load(start, address, ()), shape[axis])
    return offsets


def place(op: tn.Scatter, at: Sequence[Index], offsets: Mapping[int, Index]) -> list[Index]:
    """Where in the base an element of the patch goes."""
    return [(at[x] if x >= 0 else ZERO) + offsets.get(axis, 0) for axis, x in enumerate(op.along.data)]


def write_scatter(op: tn.Scatter, k: SerialKernel) -> None:
    """In order, but for the axes along which no two updates can meet, which are shared out. Lanes run along the last
    axis if it is a plain run of the base."""
    n, memory = len(op.results), k.memory
    bases, patches, starts = k.buffers[:n], k.buffers[n : 2 * n], dict(zip(op.axes.data, k.buffers[2 * n :]))
    shape, patch = shape_of(bases[0]), shape_of(patches[0])
    last = len(patch) - 1
    is_run = k.lanes > 1 and last >= 0 and op.along.data[-1:] == (last,)
    is_run = is_run and all(shape_of(x)[-1:] in ((), (1,)) for x in starts.values())

    def update(at: Sequence[Index], offsets: Mapping[int, Index], guards: Sequence[Index], *, checked: bool) -> None:
        position = place(op, at, offsets)
        guards, target = [*guards, *(bounds_guards(position, shape) if checked else ())], flatten(position, shape)
        if guards and memory.width(target, *guards) == 1:  # one branch is cheaper than a mask on each access
            k.b.branch(k.holds(guards), lambda: combine(at, target, ()))
        else:
            combine(at, target, guards)

    def combine(at: Sequence[Index], target: Index, guards: Sequence[Index]) -> None:
        values = [memory.load(source, flatten(at, patch), guards) for source in patches]
        if op.body:
            values = k.b.replay(op.body.block, [*(memory.load(base, target, guards) for base in bases), *values])
        for base, value in zip(bases, values):
            memory.store(value, base, target, guards)

    def row(at: list[Index]) -> None:
        offsets = offsets_at(op, memory, starts, at)
        if not is_run:
            return update(at, offsets, (), checked=True)
        count, vector = k.lanes_over(patch[-1])

        def step(turn: Index, *, checked: bool, whole: bool = False) -> None:
            along, guards = vector(turn)
            update([*at[:-1], along], offsets, () if whole else guards, checked=checked)

        def inside() -> None:  # as nearly every run is, so that only its last vector needs a mask
            k.each(count - 1, lambda turn: step(turn, checked=False, whole=True))
            step(ZERO + (count - 1), checked=False)

        ends = [bounds_guards(place(op, [*at[:-1], ZERO + end], offsets), shape) for end in (0, patch[-1] - 1)]
        fits = k.holds(doubtful(*ends[0], *ends[1]))
        k.b.branch(fits, inside, lambda: k.each(count, lambda turn: step(turn, checked=True)))

    def share(turn: Index) -> None:
        own = dict(zip(apart, unflatten(turn, [rows[axis] for axis in apart])))
        rest = [1 if axis in own else extent for axis, extent in enumerate(rows)]
        k.nest(rest, lambda at: row([own.get(axis, index) for axis, index in enumerate(at)]))

    rows = (*patch[:-1], 1) if is_run else patch
    apart = axes_apart(op, k.machine)
    if size_of(patches[0]) and size_of(bases[0]):
        k.in_parallel(prod(rows[axis] for axis in apart), size_of(patches[0]), share)


def fixed_window(op: tn.Scatter) -> tuple[int, ...] | None:
    """`uop.WINDOW`, if the scatter only copies a patch to a known place that is all inside the base."""
    shape, patch, along = shape_of(op.results[0]), shape_of(op.parts[1][0]), op.along.data
    starts = dict.fromkeys(range(len(shape)), 0) | dict(zip(op.axes.data, map(splat_of, op.parts[2])))
    extents = [patch[x] if x >= 0 else 1 for x in along]
    if op.body or len(op.results) > 1 or None in starts.values() or not 0 < prod(patch) == prod(extents):
        return None
    if not all(0 <= starts[axis] <= shape[axis] - extent for axis, extent in enumerate(extents)):
        return None
    strides = row_major_strides(shape)
    steps = [strides[along.index(axis)] if axis in along else 0 for axis in range(len(patch))]
    return sum(starts[axis] * stride for axis, stride in enumerate(strides)), *steps


def _bounded(memory: Memory, start: SSAValue, extent: int) -> Index:
    """A start that is far outside stays outside, but cannot make an address wrap."""
    b = memory.b
    if dtype_of(start).bits < 64:
        return memory.bind(start, *dtype_of(start).limits)
    start = b.apply("min", start, extent)
    return memory.bind(start if dtype_of(start) is U64 else b.apply("max", start, -extent), -extent, extent)
