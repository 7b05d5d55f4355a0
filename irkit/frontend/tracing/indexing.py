"""Reading and assigning through an index.

Integers and slices make a view. Integer arrays then gather from that view, or scatter into it.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from xdsl.ir import SSAValue

from irkit.dialects.types import I64, Shape, dtype_of, tensor
from irkit.frontend.tracing.array import (
    Function,
    Traced,
    array,
    fresh,
    holds_traced,
    implements,
    kind,
    require_plain,
    result,
)
from irkit.frontend.tracing.checks import check, check_within, unless_failed
from irkit.frontend.tracing.memory import Step
from irkit.frontend.tracing.numbers import Number
from irkit.frontend.tracing.trace import builder, current, element_type, refusal
from irkit.frontend.tracing.views import ravel, reshaped, sliced
from irkit.lowering.formulas.tensor import primitive, tensors

_EVERYTHING = slice(None)


def _entry(item: Any) -> Any:
    """One entry of an index, as None, Ellipsis, a slice, an int, or a traced or plain array."""
    if item is None or item is ... or type(item) is slice:
        return item
    if type(item) is Number and item.changes and isinstance(item, int | np.integer):
        return array(item)
    if type(item) in (int, Number) or (type(item) is not Traced and isinstance(item, np.integer)):
        return operator.index(item)
    if isinstance(item, np.ndarray):
        require_plain(item)
    entry = array(item) if holds_traced(item) else np.asarray(item)
    if not entry.size and type(item) in (list, tuple):
        return entry.astype(np.intp)
    if entry.dtype.kind not in "biu":
        raise IndexError(f"an index must be an integer, a slice or an array of integers or booleans, not {entry.dtype}")
    return entry


def _is_array(entry: Any) -> bool:
    return type(entry) in (Traced, np.ndarray)


def _is_mask(entry: Any) -> bool:
    return _is_array(entry) and entry.dtype.kind == "b"


def _rank(entry: Any) -> int:
    """How many axes of the array an entry stands for."""
    return 0 if entry is None or entry is ... else entry.ndim if _is_mask(entry) else 1


@dataclass
class Selection:
    view: Traced
    """What the slices select. It keeps whole the axes that arrays index, and integers leave axes of 1."""
    indices: dict[int, Any]
    """The integer or the array that indexes each of those axes. A traced mask stands at its first axis."""
    adjacent: bool
    """If the indices stand side by side, their shape takes their place. If not, it comes first."""
    has_ellipsis: bool

    @property
    def arrays(self) -> list[Any]:
        return [index for index in self.indices.values() if _is_array(index)]

    @property
    def is_view(self) -> bool:
        return all(type(index) is Traced and index.is_scalar for index in self.arrays)

    @property
    def mask_axis(self) -> int | None:
        return next((axis for axis, index in self.indices.items() if _is_mask(index)), None)

    def patch(self) -> tuple[dict[int, SSAValue], list[int], Shape]:
        """`starts` and `along` of a gather or a scatter, and the shape of the selected elements."""
        b, extents = builder(), self.view.shape
        common = np.broadcast_shapes(*(index.shape for index in self.arrays))
        free = [axis for axis in range(len(extents)) if axis not in self.indices]
        place = min(self.indices, default=0) if self.adjacent else 0
        shape = (*(extents[axis] for axis in free[:place]), *common, *(extents[axis] for axis in free[place:]))
        along = {axis: n if n < place else n + len(common) for n, axis in enumerate(free)}
        starts = {}
        for axis, index in self.indices.items():
            if _is_array(index):
                if not extents[axis] and all(common):
                    raise IndexError("an empty axis has no element to index")
                unit = [1] * (place + len(common) - index.ndim) + list(index.shape) + [1] * (len(free) - place)
                starts[axis] = b.reshape(
                    _from_start(index, extents[axis]) if all(common) else array(index, np.intp).value,
                    unit if index.ndim else (),
                )
        return starts, [along.get(axis, -1) for axis in range(len(extents))], shape


def _from_start(index: Any, extent: int) -> SSAValue:
    """Negative indices count from the end."""
    if type(index) is np.ndarray:
        if index.size and not -extent <= int(index.min()) <= int(index.max()) < extent:
            raise IndexError(f"indices from {index.min()} to {index.max()} are out of bounds for an axis of {extent}")
        return array(index.astype(np.int64) % max(1, extent)).value
    check_within(index.value, -extent, extent - 1, IndexError, f"an index is out of bounds for an axis of {extent}")
    if kind(index) == "u":
        return index.value
    b = builder()
    [wide] = tensors(b, b.cast(index.value, I64) if index.itemsize < 4 or extent >= 2**31 else index.value)
    return primitive("select", wide < 0, wide + extent, wide).value


def select(a: Traced, index: Any) -> Selection:
    entries: list[Any] = [_entry(item) for item in (index if type(index) is tuple else [index])]
    ellipses, spare = sum(entry is ... for entry in entries), a.ndim - sum(map(_rank, entries))
    if ellipses > 1 or spare < 0:
        raise IndexError("an index may have one '...'" if ellipses > 1 else f"too many indices for rank {a.ndim}")
    advanced = [n for n, entry in enumerate(entries) if type(entry) is int or _is_array(entry)]
    extents, ranges, shape, indices = iter(a.shape), [], list[int](), dict[int, Any]()
    entries += [] if ellipses else [...]
    for entry in entries:
        covered = [next(extents) for _ in range(spare if entry is ... else _rank(entry))]
        taken = [range(extent) for extent in covered]
        if type(entry) is slice:
            taken = [taken[0][entry]]
        elif type(entry) is int:
            if not -covered[0] <= entry < covered[0]:
                raise IndexError(f"index {entry} is out of bounds for an axis of {covered[0]}")
            taken, indices[len(shape)] = [taken[0][entry:][:1]], entry
        elif _is_mask(entry) and list(entry.shape) != covered:
            raise IndexError(f"a mask of shape {entry.shape} does not match axes of shape {tuple(covered)}")
        elif _is_mask(entry) and type(entry) is np.ndarray:
            indices.update(enumerate(np.atleast_1d(entry).nonzero(), len(shape)))
        elif _is_array(entry):
            indices[len(shape)] = entry
        ranges += taken
        shape += [len(each) for each in taken] if taken or entry is ... else [1]
    adjacent = not advanced or advanced[-1] - advanced[0] < len(advanced)
    return Selection(reshaped(sliced(a, ranges), tuple(shape)), indices, adjacent, bool(ellipses))


def _as_view(selection: Selection) -> Traced:
    b, view = builder(), selection.view
    starts, along, shape = selection.patch()
    if not starts:
        return reshaped(view, shape)
    step = Step(lambda x: b.gather(x, starts, along, shape), lambda x, part: b.scatter([x], [part], starts, along)[0])
    return view.viewed(step, view.layout and tuple(n for n, axis in zip(view.layout, along) if axis >= 0))


@implements(operator.getitem)
def getitem(a: Traced, index: Any) -> Traced:
    selection = select(a, index)
    if selection.mask_axis is not None:
        raise refusal("the shape of x[mask] depends on the mask's values: keep the shape, with np.where(mask, x, fill)")
    if selection.is_view:
        made = _as_view(selection)
    else:
        current().row_major &= min(selection.indices) == 0 and selection.adjacent  # NumPy stores the index axes first
        made = fresh(builder().gather(selection.view.value, *selection.patch()))
    return made if made.shape or selection.has_ellipsis else result(made.value)


def _fitted(value: Any, dtype: np.dtype, shape: Shape) -> SSAValue:
    """As the right-hand side of an assignment, which may have extra leading axes of 1."""
    b, source = builder(), array(value, dtype)
    extra = max(0, source.ndim - len(shape))
    if any(n not in (1, m) for n, m in zip(source.shape[::-1], (*shape[::-1], *[1] * extra))):
        raise ValueError(f"could not broadcast a value of shape {source.shape} into shape {shape}")
    return b.broadcast(b.reshape(source.value, source.shape[extra:]), shape)


def _assign_where(selection: Selection, axis: int, value: Any) -> None:
    """`x[mask] = value` has a known shape if every selected position gets the same value."""
    b, view, mask, value = builder(), selection.view, selection.indices[axis], array(value, selection.view.dtype)
    span = max(1, mask.ndim)
    before, after = view.shape[:axis], view.shape[axis + span :]
    varies = value.ndim > len(after) and value.shape[-len(after) - 1] != 1
    if len(selection.arrays) > 1 or varies or (len(selection.indices) > 1 and value.size != 1):
        raise refusal("how many elements x[mask] has depends on the mask's values: use x[...] = np.where(mask, y, x)")
    spread = b.reshape(_fitted(value, view.dtype, (*before, 1, *after)), (*before, *[1] * span, *after))
    chosen = b.broadcast(mask.value, view.shape, range(axis, axis + mask.ndim))
    view.memory.write(b.apply("select", chosen, b.broadcast(spread, view.shape), view.value))


def _require_writable(a: Any) -> None:
    if type(a) is not Traced:
        raise refusal("cannot write a traced value into a plain NumPy array: make it with np.zeros(shape, like=x)")
    if a.is_scalar:
        raise TypeError("a NumPy scalar cannot be assigned to")


def _check_fits(scalar: Any, dtype: np.dtype) -> None:
    """NumPy assigns a scalar to signed integers by way of a Python int, where it would just cast an array."""
    lowest, highest = element_type(dtype).limits
    message = f"a scalar is out of bounds for {dtype}"
    if kind(scalar) == "f":
        whole: Any = np.trunc(array(scalar, np.float64))
        check((whole != whole).value, ValueError, "cannot convert float NaN to integer")
        check(((whole < lowest) | (whole >= highest + 1)).value, OverflowError, message)
    else:
        check_within(scalar.value, lowest, highest, OverflowError, message)


@implements(operator.setitem)
def setitem(a: Traced, index: Any, value: Any) -> None:
    _require_writable(a)
    selection = select(a, index)
    if (axis := selection.mask_axis) is not None:
        _assign_where(selection, axis, value)
    elif selection.is_view:
        target = _as_view(selection)
        if type(value) is Traced and value.is_scalar and kind(a) == "i":
            _check_fits(value, a.dtype)
        target.memory.write(_fitted(value, a.dtype, target.shape))
    else:
        _scatter(selection, value, None)


def update(a: Traced, index: Any, value: Any, combine: Function) -> None:
    """`a[index] = combine(a[index], value)`, one element after another."""
    selection = select(a, index)
    if selection.mask_axis is not None:
        raise refusal("ufunc.at cannot take a traced mask: use np.where")
    _scatter(selection, value, combine)


def _scatter(selection: Selection, value: Any, combine: Function | None) -> None:
    b, view, body = builder(), selection.view, None
    starts, along, shape = selection.patch()
    patch = _fitted(value, view.dtype, shape)
    if combine:
        scalars = [tensor(dtype_of(patch), ())] * 2
        body = current().region(scalars, lambda old, new: [array(combine(result(old), result(new)), view.dtype).value])
    if starts and view.memory.storage.is_outside and current().error:  # what falls outside is dropped
        axis = min(starts)
        starts[axis] = unless_failed(b.cast(starts[axis], I64), view.shape[axis])
    view.memory.write(b.scatter([view.value], [patch], starts, along, body)[0], heeds_errors=bool(starts))


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    _require_writable(dst)
    given = np.result_type(dst.dtype, src.__class__()) if type(src) in (int, float, Number) else array(src).dtype
    if not np.can_cast(given, dst.dtype, casting):
        raise TypeError(f"cannot cast {given} to {dst.dtype} under the rule {casting!r}")
    b, value = builder(), _fitted(src, dst.dtype, dst.shape)
    if where is not True:
        value = b.apply("select", _fitted(where, np.dtype(bool), dst.shape), value, dst.value)
    dst.memory.write(value)


implements(np.ndarray.fill)(lambda a, value: setitem(a, ..., value))


@implements(np.fill_diagonal)
def fill_diagonal(a: Traced, val: Any) -> None:
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"an array of shape {a.shape} has no diagonal")
    positions, values = np.arange(min(a.shape)), ravel(array(val, a.dtype))
    a[(positions,) * a.ndim] = values[positions % values.size]


@implements(np.take, np.ndarray.take)
def take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Traced:
    a = ravel(a) if axis is None or not np.ndim(a) else array(a)
    axis = normalize_axis_index(0 if axis is None else axis, a.ndim)
    indices = _entry(indices)
    if _is_array(indices) and (mode != "raise" or _is_mask(indices)):
        indices = indices.astype(np.intp)
    if mode != "raise":
        indices = indices % a.shape[axis] if mode == "wrap" else np.clip(indices, 0, a.shape[axis] - 1)
    return result(a[(_EVERYTHING,) * axis + (indices,)].value)


def _along_axis(a: Traced, indices: Any, axis: int) -> tuple[Any, ...]:
    if indices.ndim != a.ndim:
        raise ValueError("the indices and the array must have the same rank")
    b, axis = builder(), normalize_axis_index(axis, a.ndim)
    grids = [[extent if n == m else 1 for m in range(a.ndim)] for n, extent in enumerate(a.shape)]
    return tuple(indices if n == axis else fresh(b.iota(I64, grid, n)) for n, grid in enumerate(grids))


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Traced:
    arr = ravel(arr) if axis is None else array(arr)
    return arr[_along_axis(arr, indices, axis or 0)]


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    _require_writable(arr)
    arr[_along_axis(arr, indices, axis)] = values
