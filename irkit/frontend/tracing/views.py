"""The NumPy functions that return views, and those that return copies where a view might be expected."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from xdsl.ir import SSAValue

from irkit.core.index import row_major_strides
from irkit.dialects.types import BOOL, I64, Shape, dtype_of, shape_of
from irkit.frontend.tracing.array import Strides, Traced, array, as_indices, fresh, implements, result
from irkit.frontend.tracing.memory import Step, Storage, View
from irkit.frontend.tracing.trace import builder, current, element_type, refusal
from irkit.lowering.formulas.tensor import tensors


def hollow(shape: Shape) -> np.ndarray:
    """An array without memory, on which NumPy works out shapes and raises its own errors."""
    return np.empty(shape, np.dtype([]))


def perhaps_view(source: Traced, value: SSAValue) -> Traced:
    """What NumPy makes either a view or a copy. It serves as both until one of the two is assigned to."""
    storage = source.memory.storage
    return Traced(View(Storage(value, storage.read_only, twin=storage), value), None)


def require_c_order(order: str | None) -> None:
    if order not in ("C", None):
        raise refusal(f"order={order!r} cannot be traced: use C order, with a transpose if need be")


def _restrided(shape: Shape, strides: Sequence[int], new_shape: Shape) -> Strides:
    """The strides that show the same memory in a new shape, if there are any."""
    runs: list[list[int]] = []  # the extent and the stride of each stretch of evenly spaced elements
    for extent, stride in zip(shape, strides):
        if extent != 1 and runs and runs[-1][1] == extent * stride:
            runs[-1] = [runs[-1][0] * extent, stride]
        elif extent != 1:
            runs.append([extent, stride])
    found = []
    for extent in reversed(new_shape):
        if extent == 1:
            found.append(0)
            continue
        left, stride = runs.pop()
        if left % extent:
            return None
        found.append(stride)
        if left > extent:
            runs.append([left // extent, stride * extent])
    return tuple(reversed(found))


def reshaped(a: Traced, shape: Shape) -> Traced:
    b, old = builder(), a.shape
    step = Step(lambda x: b.reshape(x, shape), lambda _, part: b.reshape(part, old))
    if not a.size:
        return a.viewed(step, tuple(row_major_strides(shape)))
    only_splits = _restrided(old, [1] * a.ndim, shape) is not None  # no two of these strides merge
    if a.layout is None:
        return a.viewed(step, None) if only_splits else perhaps_view(a, step.read(a.value))
    layout = _restrided(old, a.layout, shape)
    made = fresh(step.read(a.value), row_major=True) if layout is None else a.viewed(step, layout)
    if not only_splits:
        a.memory.storage.reshaped = made.memory.storage.reshaped = True
    return made


def _like_source(source: Traced, made: Traced) -> Traced:
    """What is left of a scalar is a scalar."""
    return source if source.is_scalar and not made.shape else made


@implements(np.reshape)
def reshape(a: Any, shape: Any, order: str = "C", *, copy: bool | None = None) -> Traced:
    a, shape = array(a), as_indices(shape)
    if order == "F":
        return transpose(reshape(transpose(a), shape[::-1], copy=copy))
    require_c_order(order)
    made = reshaped(a, hollow(a.shape).reshape(shape).shape)
    return fresh(made.value, row_major=True) if copy else _like_source(a, made)


@implements(np.ndarray.reshape)
def reshape_method(a: Traced, *shape: Any, **options: Any) -> Traced:
    return reshape(a, shape[0] if len(shape) == 1 else shape, **options)


@implements(np.ndarray.flatten)
def flatten(a: Traced, order: str = "C") -> Traced:
    require_c_order(None if order == "F" else order)
    return fresh(builder().reshape((transpose(a) if order == "F" else a).value, [a.size]))


@implements(np.ravel, np.ndarray.ravel)
def ravel(a: Any, order: str = "C") -> Traced:
    """Unlike `reshape(-1)`, it copies whatever is not contiguous."""
    a = transpose(a) if order == "F" else array(a)
    require_c_order(None if order == "F" else order)
    if a.layout is None:
        return perhaps_view(a, flatten(a).value)
    contiguous = a.size < 2 or _restrided(a.shape, a.layout, (a.size,)) == (1,)
    made = reshaped(a, (a.size,)) if contiguous else flatten(a)
    a.memory.storage.reshaped = made.memory.storage.reshaped = True
    return made


@implements(np.squeeze, np.ndarray.squeeze)
def squeeze(a: Any, axis: Any = None) -> Traced:
    a = array(a)
    return reshape(a, hollow(a.shape).squeeze(None if axis is None else as_indices(axis)).shape)


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Traced:
    a = array(a)
    return reshaped(a, np.expand_dims(hollow(a.shape), as_indices(axis)).shape)


def _at_least(function: Any) -> None:
    @implements(function)
    def at_least(*arrays: Any) -> Any:
        made = tuple(reshaped(a, function(hollow(a.shape)).shape) for a in map(array, arrays))
        return made[0] if len(made) == 1 else made


for _function in (np.atleast_1d, np.atleast_2d, np.atleast_3d):
    _at_least(_function)


@implements(np.transpose)
def transpose(a: Any, axes: Any = None) -> Traced:
    a, b = array(a), builder()
    order = range(a.ndim)[::-1] if axes is None else normalize_axis_tuple(as_indices(axes), a.ndim)
    if len(order) != a.ndim:
        raise ValueError(f"the axes {axes} do not match an array of rank {a.ndim}")
    inverse = [order.index(axis) for axis in range(a.ndim)]
    step = Step(lambda x: b.permute(x, order), lambda _, part: b.permute(part, inverse))
    return _like_source(a, a.viewed(step, a.layout and tuple(a.layout[axis] for axis in order)))


@implements(np.ndarray.transpose)
def transpose_method(a: Traced, *axes: Any) -> Traced:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


@implements(np.swapaxes, np.ndarray.swapaxes)
def swapaxes(a: Traced, axis1: int, axis2: int) -> Traced:
    order = list(range(a.ndim))
    first, second = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    order[first], order[second] = second, first
    return transpose(a, order)


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Traced) -> Traced:
    return swapaxes(x, -1, -2)


@implements(np.moveaxis)
def moveaxis(a: Traced, source: Any, destination: Any) -> Traced:
    source, destination = (normalize_axis_tuple(as_indices(axes), a.ndim) for axes in (source, destination))
    order = [axis for axis in range(a.ndim) if axis not in source]
    for place, axis in sorted(zip(destination, source, strict=True)):
        order.insert(place, axis)
    return transpose(a, order)


@implements(np.flip)
def flip(m: Traced, axis: Any = None) -> Traced:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(as_indices(axis), m.ndim)
    return m[tuple(slice(None, None, -1 if n in axes else 1) for n in range(m.ndim))]


implements(np.flipud)(lambda m: flip(m, 0))
implements(np.fliplr)(lambda m: flip(m, 1))


@implements(np.rot90)
def rot90(m: Traced, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Traced:
    normalize_axis_tuple(axes, m.ndim)
    for _ in range(k % 4):
        m = swapaxes(flip(m, axes[1]), *axes)
    return m


def sliced(a: Traced, ranges: Sequence[range]) -> Traced:
    """A view of the elements at these positions along each axis."""
    b, flipped = builder(), [axis for axis, each in enumerate(ranges) if each.step < 0 and len(each) > 1]
    rising = [range(0) if not each else each[::-1] if each.step < 0 else each for each in ranges]
    start, stop = [each.start for each in rising], [each[-1] + 1 if each else 0 for each in rising]
    step = [each.step if len(each) > 1 else 1 for each in rising]
    return a.viewed(
        Step(
            lambda x: b.flip(b.slice(x, start, stop, step), flipped),
            lambda whole, part: _overwritten(whole, b.flip(part, flipped), start, stop, step),
        ),
        a.layout and tuple(stride * each.step for stride, each in zip(a.layout, ranges)),
    )


def _overwritten(whole: SSAValue, part: SSAValue, start: list[int], stop: list[int], step: list[int]) -> SSAValue:
    """A large part is selected, which fuses with its neighbours. A small one is scattered, which happens in place."""
    b, shape, size = builder(), shape_of(whole), shape_of(part)
    if size == shape or not prod(size):
        return part if size == shape else whole
    if 2 * prod(size) >= prod(shape):
        padding = start, list(map(operator.sub, shape, stop)), [n - 1 for n in step]
        inside = b.pad(b.constant(True, BOOL, size), b.constant(False, BOOL), *padding)
        return b.apply("select", inside, b.pad(part, b.constant(0, dtype_of(part)), *padding), whole)
    starts = {axis: b.constant(first, I64) for axis, first in enumerate(start) if first}
    for axis in (axis for axis, n in enumerate(step) if n > 1):
        [count] = tensors(b, b.iota(I64, size, axis))
        starts[axis] = (count * step[axis] + start[axis]).value
    return b.scatter([whole], [part], starts, [axis if n == 1 else -1 for axis, n in enumerate(step)], unique=True)[0]


@implements(np.broadcast_to)
def broadcast_to(a: Any, shape: Any, subok: bool = False) -> Traced:
    a, b = array(a), builder()
    target = np.broadcast_to(hollow(a.shape), as_indices(shape)).shape
    own = a.layout and [0 if extent == 1 else stride for extent, stride in zip(a.shape, a.layout)]
    layout = None if own is None else (*[0] * (len(target) - a.ndim), *own)
    return a.viewed(Step(lambda x: b.broadcast(x, target)), layout)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> tuple[Traced, ...]:
    arrays = [array(x) for x in args]
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    return tuple(x if x.shape == shape else broadcast_to(x, shape) for x in arrays)


@implements(np.diagonal, np.ndarray.diagonal)
def diagonal(a: Traced, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Traced:
    offset = operator.index(offset)
    square = moveaxis(a, (axis1, axis2), (-2, -1))[..., max(0, -offset) :, max(0, offset) :]
    b, shape = builder(), (*square.shape[:-2], min(square.shape[-2:]))
    last = len(shape) - 1
    # The column is given by a start, since only one axis of the input may run along each axis of the result.
    step = Step(lambda x: b.gather(x, {last + 1: b.iota(I64, shape, last)}, [*range(last + 1), -1], shape))
    return square.viewed(step, None)


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: Traced, window_shape: Any, axis: Any = None) -> Traced:
    b, sizes = builder(), as_indices(window_shape)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(as_indices(axis), x.ndim)
    shape = np.lib.stride_tricks.sliding_window_view(np.broadcast_to(0, x.shape), sizes, tuple(axes)).shape
    size, ones = [dict(zip(axes, sizes)).get(n, 1) for n in range(x.ndim)], [1] * x.ndim
    order = [*range(x.ndim), *(x.ndim + n for n in [*axes, *(n for n in range(x.ndim) if n not in axes)])]
    return x.viewed(Step(lambda v: b.reshape(b.permute(b.windows(v, size, ones, ones), order), shape)), None)


@implements(np.ndarray.view)
def view(a: Traced, dtype: Any = None) -> Traced:
    b, old, new = builder(), element_type(a.dtype), element_type(a.dtype if dtype is None else dtype)
    if current().swaps_bytes and new.bits > 8 and dtype is not None:
        raise refusal(
            "cannot view the bytes of data in another byte order: convert it with .astype() outside irkit.jit"
        )
    if old is BOOL and new.bits == 8:
        made = a.viewed(Step(lambda x: b.cast(x, new)), a.layout)
    elif old.bits == new.bits:
        made = a.viewed(Step(lambda x: b.bitcast(x, new), lambda _, part: b.bitcast(part, old)), a.layout)
    else:
        raise refusal(f"cannot view {a.dtype} as {new.numpy}: only views of the same width can be traced")
    return result(made.value) if a.is_scalar else made


@implements(np.array_split)
def array_split(ary: Traced, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
    axis = normalize_axis_index(axis, ary.ndim)
    if np.iterable(indices_or_sections):
        cuts = [0, *as_indices(indices_or_sections), ary.shape[axis]]
    else:
        parts = np.array_split(hollow((ary.shape[axis],)), operator.index(indices_or_sections))
        cuts = np.cumsum([0, *map(len, parts)]).tolist()
    return [ary[(slice(None),) * axis + (slice(start, stop),)] for start, stop in pairwise(cuts)]


@implements(np.split)
def split(ary: Traced, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
    if not np.iterable(indices_or_sections) and ary.shape[axis] % operator.index(indices_or_sections):
        raise ValueError(f"an axis of {ary.shape[axis]} does not make {indices_or_sections} equal parts")
    return array_split(ary, indices_or_sections, axis)


implements(np.vsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, 0))
implements(np.hsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, min(1, ary.ndim - 1)))
implements(np.dsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, 2))
implements(np.unstack)(lambda x, *, axis=0: tuple(moveaxis(x, axis, 0)))
implements(np.real, np.ndarray.conj, np.ndarray.conjugate)(lambda val: val)
