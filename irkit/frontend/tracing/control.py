"""Loops, conditions and slices that depend on values. Outside `irkit.jit` they run on plain NumPy, to the same end.

What goes into a body or a branch, and what comes out, is a copy: assigning to it changes nothing outside.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Attribute, Block, SSAValue

from irkit.dialects import tn
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import I32, I64, Shape, dtype_of, shape_of, tensor
from irkit.frontend.tracing.array import Function, Traced, array, as_indices, common_type, fresh, result
from irkit.frontend.tracing.checks import NO_ERROR, bounds, report
from irkit.frontend.tracing.numbers import Number
from irkit.frontend.tracing.trace import ACTIVE, Trace, refusal
from irkit.frontend.tracing.trees import flatten, leaves_in_order, map_leaves, unflatten
from irkit.lowering.formulas.tensor import tensors


def _own(leaf: Any, dtype: Any = None) -> Any:
    """A copy in C order, or a scalar, traced if a function is being traced."""
    if trace := ACTIVE.get():
        return _carried(trace.call("irkit", array, leaf, dtype).value)
    return np.array(leaf, dtype, order="C")[()]


def _carried(value: SSAValue) -> Traced:
    made = fresh(value, row_major=True)
    return made if made.shape else result(value)


def _values(tree: Any) -> list[SSAValue]:
    return [leaf.value for leaf in flatten(tree)[1]]


def _holding(model: Any, values: Sequence[SSAValue]) -> Any:
    return unflatten(flatten(model)[0], map(_carried, values))


def _describe(tree: Any) -> str:
    return str(map_leaves(lambda leaf: f"{leaf.dtype}{list(leaf.shape)}", tree)).replace("'", "")


def _conformed(tree: Any, model: Any, what: str) -> Any:
    """A copy of `tree`, which must have the structure, shapes and dtypes of `model`. Python numbers adapt."""
    structure, wanted = flatten(model)
    leaves = leaves_in_order(structure, tree)
    if leaves is not None:
        copies = [
            _own(x, common_type(y.dtype, x) if type(x) in (int, float, Number) else None)
            for x, y in zip(leaves, wanted)
        ]
        if all((x.dtype, x.shape) == (y.dtype, y.shape) for x, y in zip(copies, wanted)):
            return unflatten(structure, copies)
    raise refusal(f"{what} must give {_describe(model)}, not {_describe(map_leaves(_own, tree))}")


def _scalar(value: Any, what: str, dtype: Any) -> Any:
    converted = _own(value)
    if converted.shape or (dtype is not bool and converted.dtype.kind not in "iu"):
        raise refusal(f"{what} must be one {'truth value' if dtype is bool else 'integer'}, not {_describe(converted)}")
    return converted.astype(dtype)


class _Region(NamedTuple):
    block: Block
    error: SSAValue | None
    """The error word of its own checks."""

    def yield_also(self, value: Callable[[TensorBuilder], SSAValue]) -> None:
        end = self.block.ops.last
        assert end
        end.operands = [*end.operands, value(TensorBuilder.before(end))]

    def word(self, b: TensorBuilder) -> SSAValue:
        return self.error or b.constant(NO_ERROR, I32)


def _checked_region(trace: Trace, types: Sequence[Attribute], body: Function) -> _Region:
    outer, trace.error = trace.error, None
    try:
        return _Region(trace.region(types, body), trace.error)
    finally:
        trace.error = outer


def _loop(trace: Trace, inits: list[SSAValue], test: _Region, step: _Region) -> Sequence[SSAValue]:
    """It ends at the first error, and does not start after one: it might never end on what a failed step leaves."""
    b, blocks, end = trace.builder, [test.block, step.block], test.block.ops.last
    words = [trace.error, test.error]
    if step.error:
        words.append(test.block.insert_arg(step.error.type, len(inits)))
        step.block.insert_arg(step.error.type, len(inits))
        step.yield_also(step.word)
    assert end
    goes_on, *errors = tensors(TensorBuilder.before(end), end.operands[0], *filter(None, words))
    for word in errors:
        goes_on = goes_on & (word == NO_ERROR)
    end.operands[0] = goes_on.value
    first = [*inits, b.constant(NO_ERROR, I32)] if step.error else inits
    results = b.create(tn.While, first, step.block.arg_types, blocks).results
    if step.error:
        report(results[-1])
    return results[: len(inits)]


def while_loop(condition: Function, body: Function, init: Any) -> Any:
    """`state = init; while condition(state): state = body(state)`. The state keeps its structure, shapes and dtypes."""
    state = map_leaves(_own, init)

    def goes_on(state: Any) -> Any:
        return _scalar(condition(state), "a loop's condition", bool)

    def advanced(before: Any) -> Any:
        return _conformed(body(before), state, "the loop's body")

    if not (trace := ACTIVE.get()):
        while goes_on(map_leaves(_own, state)):
            state = advanced(map_leaves(_own, state))
        return state
    trace.locate()
    inits = _values(state)
    types = [value.type for value in inits]
    test = _checked_region(trace, types, lambda *args: _values(goes_on(_holding(state, args))))
    step = _checked_region(trace, types, lambda *args: _values(advanced(_holding(state, args))))
    last = _holding(state, _loop(trace, inits, test, step))
    if test.error:  # a condition yields no error word. It ended the loop, and fails again here
        goes_on(map_leaves(_own, last))
    return last


def fori_loop(lower: Any, upper: Any, body: Function, init: Any) -> Any:
    """`state = init; for i in range(lower, upper): state = body(i, state)`, where `i` is an `np.int64`."""
    lower, upper = (_scalar(bound, "a loop's bound", np.int64) for bound in (lower, upper))
    model = map_leaves(_own, init)

    def step(state: tuple[Any, Any]) -> tuple[Any, Any]:
        if trace := ACTIVE.get():
            trace.bounds[state[0].value] = bounds(lower.value)[0], bounds(upper.value)[1] - 1
        return state[0] + 1, _conformed(body(*state), model, "the loop's body")

    return while_loop(lambda state: state[0] < upper, step, (lower, model))[1]


def scan(body: Function, init: Any, xs: Any, length: int | None = None) -> tuple[Any, Any]:
    """`state, y = body(state, x)` for each `x` along the first axis of `xs`. Gives the last state and every `y`."""
    model, xs = map_leaves(_own, init), map_leaves(_own, xs)
    lengths = {x.shape[:1] for x in flatten(xs)[1]} | (set() if length is None else {as_indices(length)})
    if len(lengths) != 1 or min(lengths) < (1,):
        raise refusal(f"scan needs one length of at least 1, from length= or the first axes of {_describe(xs)}")
    [(steps,)] = lengths

    def step(i: Any, state: Any) -> tuple[Any, Any]:
        state, y = body(state, map_leaves(lambda x: _own(x[i]), xs))
        return _conformed(state, model, "the loop's body"), map_leaves(_own, y)

    if trace := ACTIVE.get():
        return _traced_scan(trace, step, model, steps)
    state, ys = map_leaves(_own, model), list[Any]()
    for i in range(steps):
        state, y = step(i, state)
        ys.append(_conformed(y, ys[0], "each step") if ys else y)
    return state, unflatten(flatten(ys[0])[0], map(np.stack, zip(*(flatten(y)[1] for y in ys))))


def _traced_scan(trace: Trace, step: Function, init: Any, steps: int) -> tuple[Any, Any]:
    """What the loop must carry for `y` is known only once the body has been traced, so the body gains it then."""
    b, found = trace.builder, []
    inits = [b.constant(0, I64), *_values(init)]

    def body(i: SSAValue, *carried: SSAValue) -> list[SSAValue]:
        trace.bounds[i] = 0, steps - 1
        state, y = step(result(i), _holding(init, carried))
        found.append(y)
        filled: list[SSAValue] = []
        for row in _values(y):
            rows = b.block.insert_arg(tensor(dtype_of(row), (steps, *shape_of(row))), len(b.block.args))
            filled += b.scatter([rows], [row], {0: i}, range(-1, len(shape_of(row))))
        return [b.apply("add", i, 1), *_values(state), *filled]

    trace.locate()
    region = _checked_region(trace, [value.type for value in inits], body)
    test = _checked_region(trace, region.block.arg_types, lambda i, *_: [b.apply("lt", i, steps)])
    empty = [b.like(rows, 0) for rows in region.block.args[len(inits) :]]
    return _holding((init, found[0]), _loop(trace, inits + empty, test, region)[1:])


def cond(predicate: Any, if_true: Function, if_false: Function, *operands: Any) -> Any:
    """`if_true(*operands) if predicate else if_false(*operands)`. Both give the same structure, shapes and dtypes."""
    predicate, operands = _scalar(predicate, "a condition", bool), map_leaves(_own, operands)
    if not (trace := ACTIVE.get()):
        return map_leaves(_own, (if_true if predicate else if_false)(*operands))
    given: list[Any] = []

    def branch(function: Function) -> list[SSAValue]:
        values = function(*map_leaves(_own, operands))
        # A Python number keeps its own width here, as it must without tracing, where only one branch runs.
        given.append(map_leaves(_own, values))
        return _values(_conformed(given[-1], given[0], "like the first branch, the second"))

    selector = (~predicate).astype(np.int32).value
    regions = [_checked_region(trace, [], partial(branch, function)) for function in (if_true, if_false)]
    if may_fail := any(region.error for region in regions):
        for region in regions:
            region.yield_also(region.word)
    results = list(trace.builder.inferred(tn.Case, [selector], [region.block for region in regions]))
    if may_fail:
        report(results.pop())
    return _holding(given[0], results)


def _window(shape: Shape, starts: Sequence[Any], sizes: Shape) -> list[Any]:
    """Each start, counted from the end if it is negative, and then moved so that the window fits."""
    if not len(shape) == len(starts) == len(sizes) or not all(0 <= size <= n for size, n in zip(sizes, shape)):
        raise refusal(f"{len(starts)} starts and the sizes {sizes} do not make a window of shape {shape}")
    found = []
    for start, size, extent in zip(starts, sizes, shape):
        start = np.int64(start) if type(start) is int else _scalar(start, "a start", np.int64)
        found.append(np.clip(np.where(start < 0, start + extent, start)[()], 0, extent - size))
    return found


def _slices(starts: Sequence[Any], sizes: Shape) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes))


def _moving(starts: Sequence[Any]) -> dict[int, SSAValue]:
    return {axis: array(start).value for axis, start in enumerate(starts) if type(start) is Traced or start}


def dynamic_slice(x: Any, starts: Sequence[Any], sizes: Sequence[int]) -> Any:
    """A copy of `x[start : start + size, ...]`, each start clamped so that the slice fits."""
    x, sizes = x if type(x) is np.ndarray and not ACTIVE.get() else _own(x), as_indices(sizes)
    starts = _window(x.shape, starts, sizes)
    if not (trace := ACTIVE.get()):
        return _own(x[_slices(starts, sizes)])
    return _carried(trace.builder.gather(x.value, _moving(starts), range(x.ndim), sizes))


def dynamic_update_slice(x: Any, update: Any, starts: Sequence[Any]) -> Any:
    """A copy of `x` with `update` written from `starts` on, each clamped so that it fits."""
    x = _own(x)
    update = _own(update, x.dtype)
    starts = _window(x.shape, starts, update.shape)
    if not x.ndim:
        return update
    if not (trace := ACTIVE.get()):
        x[_slices(starts, update.shape)] = update
        return x
    return _carried(trace.builder.scatter([x.value], [update.value], _moving(starts), range(x.ndim))[0])
