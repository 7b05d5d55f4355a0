"""Calling a ufunc: NumPy picks the types, and the formula library says what to compute in them."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from irkit.core.diagnostics import IrkitError
from irkit.dialects.scalar import literal_of
from irkit.frontend.tracing import indexing, products, reductions
from irkit.frontend.tracing.array import Traced, array, fresh, implements, result, unsupported
from irkit.frontend.tracing.checks import bounds, check_within
from irkit.frontend.tracing.numbers import Number
from irkit.frontend.tracing.trace import DRAWN, builder, current, element_type, refusal, user_frame
from irkit.lowering.formulas import UFUNCS, arithmetic
from irkit.lowering.formulas.tensor import COMPARISONS, Array, known, tensors

_PLAIN_OUT = (
    "cannot write a traced value into a plain NumPy array: make it with np.zeros(shape, like=x), with any traced x"
)


def _power(base: Array, exponent: Array) -> Array:
    if base.element.kind == "f":
        is_root = known(exponent) == 0.5 and not exponent.shape  # NumPy's shortcut, which differs at -0 and -inf
        return np.sqrt(base) if is_root else base**exponent
    message, literal = "integers to negative integer powers are not allowed", literal_of(exponent.value)
    if literal is not None and (literal < 0).any():
        raise ValueError(message)
    if all(base.shape):
        check_within(exponent.value, 0, exponent.element.limits[1], ValueError, message)
    return base**exponent


def _remainder(a: Array, b: Array) -> Array:
    """An index that wraps round needs no check."""
    rest = arithmetic.remainder(a, b)
    if rest.element.kind != "f":
        lowest, highest = bounds(b.value)
        current().bounds[rest.value] = min(0, lowest + 1), max(0, highest - 1)
    return rest


def _comparison(name: str, a: Array, b: Array) -> Array:
    """No type holds both int64 and uint64. If neither is negative, uint64 does; if one is, the signs decide."""
    compare = UFUNCS[name]
    if a.element is b.element:
        return compare(a, b)
    by_sign = compare((b < 0).astype("i1"), (a < 0).astype("i1"))
    return np.where((a < 0) | (b < 0), by_sign, compare(a.astype("u8"), b.astype("u8")))


FORMULAS = UFUNCS | {"power": _power, "remainder": _remainder} | {x: partial(_comparison, x) for x in COMPARISONS}


@implements(np.ufunc)
def apply_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, out: Sequence[Any] = (), **kwargs: Any) -> Any:
    name = ufunc.__name__
    if name not in FORMULAS and name not in products.GENERALIZED:
        unsupported(f"the ufunc {name}")
    if method == "at":
        return _at(ufunc, *inputs)
    if method == "outer":
        a, b = map(array, inputs)
        inputs = a.reshape(a.shape + (1,) * b.ndim), b
    targets = [x if x is None or type(x) is Traced else _take_over(x) for x in out or [None] * ufunc.nout]
    if method in ("__call__", "outer"):
        return _call(ufunc, inputs, targets, **kwargs)
    if method not in ("reduce", "accumulate"):
        unsupported(f"{name}.{method}")
    if targets[0] is not None and kwargs.get("dtype") is None:
        kwargs["dtype"] = targets[0].dtype
    value = getattr(reductions, method)(ufunc, *inputs, **kwargs)
    return value if targets[0] is None else _store(targets[0], value, True)


def _operand(x: Any) -> Any:
    """Python numbers stay as they are, since they take their width from the other operands."""
    return x if x.__class__ in (int, float) else array(x)


def _loop(ufunc: np.ufunc, operands: Sequence[Any], targets: Sequence[Any], dtype: Any, casting: Any) -> Sequence[Any]:
    """The types of the inputs and the outputs of the inner loop that NumPy would run."""
    given = [x.dtype if type(x) is Traced else x.__class__ for x in operands]
    given += [None if target is None else target.dtype for target in targets]
    if dtype is None:
        return ufunc.resolve_dtypes(tuple(given), casting=casting)
    signature = (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout
    return ufunc.resolve_dtypes(tuple(given), signature=signature, casting=casting)


def _out_of_range(x: Any, dtype: np.dtype) -> bool:
    lowest, highest = element_type(dtype).limits
    return type(x) is int and dtype.kind in "iu" and not lowest <= x <= highest


def _is_worth_compiling(exponent: Any) -> bool:
    """Most exponents have a faster form, and NumPy's for one half differs at -0 and -inf."""
    return not exponent.changes or (DRAWN not in exponent.sources and exponent == 0.5)


def _compute(ufunc: np.ufunc, operands: Sequence[Any], loop: Sequence[np.dtype], **kwargs: Any) -> list[Traced]:
    name = ufunc.__name__
    if name in COMPARISONS and any(map(_out_of_range, operands, loop)):  # every element compares as zero does
        [shape] = [x.shape for x in operands if type(x) is Traced]
        return [array(np.broadcast_to(ufunc(*(np.int8(0) if type(x) is Traced else x for x in operands)), shape))]
    if name == "power" and type(exponent := operands[1]) is Number and _is_worth_compiling(exponent):
        exponent.need_value()
    arrays = list(map(array, operands, loop))
    if name in products.GENERALIZED:
        return [array(products.GENERALIZED[name](*arrays, **kwargs), loop[-1])]
    values = FORMULAS[name](*tensors(builder(), *(x.value for x in arrays)))
    values = values if ufunc.nout > 1 else [values]
    return [result(x.astype(dtype).value) for x, dtype in zip(values, loop[ufunc.nin :])]


def _call(
    ufunc: np.ufunc,
    inputs: Sequence[Any],
    targets: Sequence[Traced | None],
    *,
    dtype: Any = None,
    casting: str = "same_kind",
    where: Any = True,
    **kwargs: Any,
) -> Any:
    if unknown := set(kwargs) - ({"axis"} if ufunc is np.vecdot else set()):
        unsupported(f"{ufunc.__name__} with {min(unknown)}=")
    if where is not True and any(target is None for target in targets):
        raise refusal("where= without out= leaves elements undefined: pass out=, or use np.where")
    operands = [_operand(x) for x in inputs]
    values = _compute(ufunc, operands, _loop(ufunc, operands, targets, dtype, casting), **kwargs)
    if ufunc.signature is None:  # a formula need not use every operand
        shapes = {x.shape for x in operands if type(x) is Traced and x.shape}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        results = [result(builder().broadcast(x.value, shape)) for x in values]
    else:
        results = [result(x.value) for x in values]
    results = [x if target is None else _store(target, x, where) for target, x in zip(targets, results)]
    return results[0] if ufunc.nout == 1 else tuple(results)


def _store(target: Traced, value: Any, where: Any) -> Traced:
    if np.broadcast_shapes(target.shape, value.shape) != target.shape:
        raise ValueError(f"a result of shape {value.shape} does not fit an output of shape {target.shape}")
    indexing.copyto(target, value, "unsafe", where)
    return target


def _take_over(plain: np.ndarray) -> Traced:
    """Lets `total = np.zeros(n)` be followed by `total += x`, which rebinds `total` to the traced array made here.

    The plain array does not change, which is right only if nothing else can see it: it must die in this statement.
    """
    if type(plain) is not np.ndarray or plain.base is not None or not plain.flags.writeable:
        raise refusal(_PLAIN_OUT)
    trace, frame = current(), user_frame()
    statement = id(frame), frame.f_lineno

    def withdraw(objection: IrkitError) -> None:
        if (id(now := user_frame()), now.f_lineno) == statement:
            trace.objections.remove(objection)

    weakref.finalize(plain, withdraw, refusal(_PLAIN_OUT))
    return fresh(array(plain.copy("K")).value)


def _at(ufunc: np.ufunc, target: Any, index: Any, *operands: Any) -> None:
    """Unlike `x[index] += y`, it takes in every repeat of an index."""
    if type(target) is not Traced:
        raise refusal(_PLAIN_OUT)
    if len(operands) != 1:
        unsupported(f"{ufunc.__name__}.at")
    operand = array(operands[0])
    wide = array(target, np.result_type(target.dtype, operand.dtype))
    if wide is target:
        return indexing.update(target, index, operand, ufunc)
    # Each step is computed in the wider type and then rounded to the target's.
    indexing.update(wide, index, operand, lambda old, new: array(ufunc(old, new), target.dtype))
    target[...] = wide
