"""`Tensor`, a `tn` value that takes NumPy's notation, and the few words that formulas need beyond it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from irkit.dialects.scalar import evaluate, splat_of
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import BOOL, DType, from_numpy, info

Array = Any
"""A `Tensor` or a plain array."""
Formula = Callable[..., Any]

_ON_BOOLEANS = {"add": "or", "mul": "and", "max": "or", "min": "and"}
_element_type: Callable[[np.dtype], Any] = cache(from_numpy)


class Tensor:
    """Shapes broadcast and Python numbers adapt, as in NumPy. Other types are never promoted."""

    __slots__ = ("b", "element", "shape", "value")

    def __init__(self, b: TensorBuilder, value: SSAValue) -> None:
        self.b, self.value = b, value
        self.element, self.shape, _ = info(value.type)

    @property
    def dtype(self) -> np.dtype:
        return self.element.numpy

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def astype(self, dtype: Any) -> Tensor:
        return Tensor(self.b, self.b.cast(self.value, _element_type(np.dtype(dtype))))

    def view(self, dtype: Any) -> Tensor:
        return Tensor(self.b, self.b.bitcast(self.value, _element_type(np.dtype(dtype))))

    def reshape(self, shape: Sequence[int]) -> Tensor:
        return Tensor(self.b, self.b.reshape(self.value, shape))

    def __getitem__(self, part: slice) -> Tensor:
        return Tensor(self.b, self.b.slice_axis(self.value, 0, *part.indices(self.shape[0])[:2]))

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on values")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> Any:
        return UFUNCS[ufunc.__name__](*operands)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _FUNCTIONS[function](*args, **kwargs)


def tensors(b: TensorBuilder, *values: SSAValue) -> list[Array]:
    return [Tensor(b, value) for value in values]


def element(x: Array) -> DType:
    """Unlike a dtype, it knows that bfloat16 is a float."""
    return x.element if type(x) is Tensor else _element_type(x.dtype)


def row_for(name: str, dtype: DType) -> str:
    return _ON_BOOLEANS.get(name, name) if dtype is BOOL else name


def primitive(name: str, *operands: Any) -> Array:
    """A row of the scalar table. Numbers take the type of the last operand that is an array."""
    arrays = [x for x in operands if type(x) is Tensor or isinstance(x, np.ndarray | np.generic)]
    dtype, b = element(arrays[-1]), next((x.b for x in arrays if type(x) is Tensor), None)
    if b is None:
        return evaluate(name, [x if hasattr(x, "dtype") else np.array(x, dtype.numpy) for x in operands], dtype)
    shapes = {x.shape for x in arrays}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)

    def spread(x: Any) -> SSAValue:
        if type(x) is Tensor:
            return b.broadcast(x.value, shape)
        return b.broadcast(b.constant(x, dtype, x.shape), shape) if np.ndim(x) else b.constant(x, dtype, shape)

    return Tensor(b, b.apply(row_for(name, dtype), *map(spread, operands)))


def positions(x: Array, shape: Sequence[int], axis: int, dtype: Any) -> Array:
    """Each element's index along an axis, in an array of the same kind as `x`."""
    if type(x) is Tensor:
        return Tensor(x.b, x.b.iota(_element_type(np.dtype(dtype)), shape, axis))
    return np.indices(shape, dtype)[axis]


def known(x: Array) -> Any:
    """The number that every element is, if that is known while compiling."""
    return splat_of(x.value) if type(x) is Tensor else None


def in_f32(formula: Formula) -> Formula:
    """A formula of several steps, which rounds to f16 or bf16 only once."""

    @wraps(formula)
    def widened(*operands: Array, **options: Any) -> Any:
        results = formula(*(x.astype(element(x).wide.numpy) for x in operands), **options)
        dtype = operands[0].dtype
        return tuple(x.astype(dtype) for x in results) if type(results) is tuple else results.astype(dtype)

    return widened


_ROWS = {
    **{name: name for name in "add sqrt cbrt exp exp2 expm1 log log2 log10 log1p hypot copysign".split()},
    **{name: name for name in "sin cos tan sinh cosh tanh erf erfc erfinv".split()},
    **{f"arc{name}": f"a{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()},
    **{f"bitwise_{name}": name for name in ("and", "or", "xor")},
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "negative": "neg",
    "fabs": "abs",
    "rint": "round",
    "float_power": "pow",
    "maximum": "max",
    "minimum": "min",
    "left_shift": "shl",
    "right_shift": "shr",
    "invert": "not",
    "gammaln": "lgamma",
    "psi": "digamma",
}
COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}
UFUNCS: dict[str, Formula] = {name: partial(primitive, row) for name, row in (_ROWS | COMPARISONS).items()}
"""What NumPy's and SciPy's ufuncs mean for tensors, by name."""


def ufunc(formula: Formula) -> Formula:
    UFUNCS[formula.__name__] = formula
    return formula


def _reduce(combiner: str, x: Tensor, axis: int | Sequence[int], *, keepdims: bool = False) -> Tensor:
    axes = [axis] if isinstance(axis, int) else axis
    reduced = Tensor(x.b, x.b.reduce(combiner, x.value, axes))
    return reduced.reshape([1 if n in axes else extent for n, extent in enumerate(x.shape)]) if keepdims else reduced


_FUNCTIONS: dict[Any, Formula] = {
    np.where: partial(primitive, "select"),
    np.full_like: lambda x, number: Tensor(x.b, x.b.like(x.value, number)),
    np.broadcast_to: lambda x, shape: Tensor(x.b, x.b.broadcast(x.value, shape)),
    np.concatenate: lambda parts, axis=0: Tensor(parts[0].b, parts[0].b.concat([x.value for x in parts], axis)),
    np.sum: partial(_reduce, "add"),
    np.max: partial(_reduce, "max"),
    np.min: partial(_reduce, "min"),
}
_OPERATORS = {
    **{row: name for name, row in COMPARISONS.items()},
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "pow": "power",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "left_shift",
    "rshift": "right_shift",
    "neg": "negative",
    "invert": "invert",
    "abs": "absolute",
}
for _method, _name in _OPERATORS.items():
    setattr(Tensor, f"__{_method}__", lambda *operands, name=_name: UFUNCS[name](*operands))
    setattr(Tensor, f"__r{_method}__", lambda self, other, name=_name: UFUNCS[name](other, self))
