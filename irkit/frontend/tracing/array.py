"""`Traced`, the stand-in for an array, and the ways in which NumPy hands operations over to it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from xdsl.ir import SSAValue

from irkit.core.index import row_major_strides
from irkit.dialects.types import Shape, info
from irkit.frontend.tracing.errors import UnsupportedValueError
from irkit.frontend.tracing.memory import Step, Storage, View
from irkit.frontend.tracing.numbers import Number
from irkit.frontend.tracing.trace import ACTIVE, builder, current, element_type, raised_flags, refusal
from irkit.frontend.tracing.trees import map_leaves

Function = Callable[..., Any]
FunctionT = TypeVar("FunctionT", bound=Function)
Strides = tuple[int, ...] | None

IMPLEMENTATIONS: dict[Any, Function] = {}
"""By the NumPy function or the `ndarray` method that each stands for. `np.ufunc` stands for all ufuncs, and
`np.errstate` for the checks of floating-point errors."""

_SHAPED_BY_VALUES = (
    "nonzero flatnonzero argwhere unique unique_values unique_counts extract compress trim_zeros".split()
)


def implements(*functions: Any) -> Callable[[FunctionT], FunctionT]:
    def register(implementation: FunctionT) -> FunctionT:
        IMPLEMENTATIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def unsupported(name: str) -> NoReturn:
    if name.rpartition(".")[2] in _SHAPED_BY_VALUES:
        raise refusal(f"the shape of {name}'s result depends on values: keep the shape, with np.where(mask, x, fill)")
    raise refusal(f"{name} cannot be traced: write it with other NumPy functions, or call it outside irkit.jit")


def _is_row_major(shape: Shape, strides: Strides) -> bool:
    long = [axis for axis, extent in enumerate(shape) if extent > 1]
    if len(long) < 2 or strides is None:
        return len(long) < 2
    steps = [abs(strides[axis]) for axis in long]
    return all(map(operator.gt, steps, [*steps[1:], 0]))


class Origin(NamedTuple):
    """The call that made a view, which NumPy can make again on the real array."""

    parent: Traced
    function: Function
    args: Sequence[Any]
    kwargs: dict[str, Any]
    position: int | None
    """Among the call's results, if it has several."""


def _checked(name: str, is_elementwise: bool, operands: Sequence[Any], compute: Function, where: Any = True) -> Any:
    trace = current()
    if trace.in_call or not raised_flags():
        return trace.call(name, lambda *_: compute(), operands)
    return trace.call(name, IMPLEMENTATIONS[np.errstate], name, is_elementwise, operands, compute, where)


def _call(name: str, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Trace a NumPy function, and note which of its results are views."""
    is_users = not current().in_call
    compute = partial(_with_out, IMPLEMENTATIONS[function], *args, **kwargs)
    made = _checked(name, name == "astype", [*args, *kwargs.values()], compute)
    parents = [x for x in (*args, *kwargs.values()) if type(x) is Traced and not x.is_scalar] if is_users else []
    for position, view in enumerate(made) if type(made) in (list, tuple) else [(None, made)]:
        if type(view) is Traced and all(view is not x for x in parents):
            for parent in (x for x in parents if x.memory.storage.clock is view.memory.storage.clock):
                view.origin = Origin(parent, function, map_leaves(lambda x: x, args), kwargs, position)
    return made


class Traced(NDArrayOperatorsMixin):
    """An array, or a NumPy scalar, whose elements are not known until the program runs."""

    __slots__ = ("_dtype", "_shape", "is_scalar", "layout", "memory", "origin")

    def __init__(self, memory: View, layout: Strides, *, is_scalar: bool = False) -> None:
        dtype, self._shape, _ = info(memory.value.type)
        self._dtype = dtype.numpy
        self.memory = memory
        self.layout = layout
        """The strides that NumPy's array would have, in elements, if they are certain."""
        self.is_scalar = is_scalar
        """A scalar cannot be changed: `s += 1` makes another."""
        self.origin: Origin | None = None
        """If it is a view, or may be one."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` answers as it would without tracing."""
        return self._dtype.type if self.is_scalar else np.ndarray

    @property
    def value(self) -> SSAValue:
        if not _is_row_major(self._shape, self.layout):
            current().row_major = False
        return self.memory.read()

    def viewed(self, step: Step, layout: Strides) -> Traced:
        return Traced((fresh(self.value) if self.is_scalar else self).memory.child(step), layout)

    @property
    def dtype(self) -> np.dtype:
        return self._dtype

    @property
    def shape(self) -> Shape:
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        raise refusal("the shape of a traced array cannot be assigned: use x = x.reshape(...)")

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return prod(self._shape)

    @property
    def itemsize(self) -> int:
        return self._dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> Traced:
        return self

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len() of unsized object")
        return self._shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[n] for n in range(len(self)))

    def __repr__(self) -> str:
        if (trace := ACTIVE.get()) and not trace.in_call:
            self.__format__("")
        return f"Traced({self._dtype}{list(self._shape)})"

    def __format__(self, spec: str) -> NoReturn:
        self._refuse("a traced value cannot become text: give it to print() as it is, or return it")

    def _refuse(self, message: str) -> NoReturn:
        current().suspect([self])
        raise refusal(message)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        compute = partial(IMPLEMENTATIONS[np.ufunc], ufunc, method, *inputs, **kwargs)
        if method != "__call__" or ufunc.signature:
            return _checked(ufunc.__name__, False, [*inputs, kwargs.get("initial")], compute)
        return _checked(ufunc.__name__, True, inputs, compute, kwargs.get("where", True))

    def __array_function__(self, function: Function, types: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if function not in IMPLEMENTATIONS:
            current().suspect([*args, *kwargs.values()])
            unsupported(f"{function.__module__}.{function.__name__}")
        return _call(function.__name__, function, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute '{name}'")
        if name in ("item", "tolist"):
            self._no_number()
        if (method := getattr(np.ndarray, name)) not in IMPLEMENTATIONS:
            current().suspect([self])
            unsupported(f"ndarray.{name}")
        return partial(_call, name, method, self)

    def __getitem__(self, index: Any) -> Any:
        return _call("indexing", operator.getitem, self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        current().call("assignment", IMPLEMENTATIONS[operator.setitem], self, index, value)

    def __pow__(self, exponent: Any) -> Any:
        if type(exponent) is Number and not exponent.changes:
            exponent.need_value()
        if type(exponent) is int and exponent == 2 and not self.is_scalar:  # as NumPy does, which shows in booleans
            return np.square(self)
        return np.power(self, exponent)

    def __round__(self, digits: int | None = None) -> Any:
        return self._no_number() if digits is None else self.round(digits)

    def __copy__(self, memo: Any = None) -> Any:
        return self if self.is_scalar else np.copy(self)

    __deepcopy__ = __copy__

    def __bool__(self) -> NoReturn:
        self._refuse("cannot branch on a traced value: use np.where, np.maximum, irkit.cond or irkit.while_loop")

    def __hash__(self) -> int:
        if not self.is_scalar:
            raise TypeError("unhashable type: 'numpy.ndarray'")
        self._no_number()

    def __index__(self) -> NoReturn:
        self._refuse(
            "a traced value cannot be a size, a count or the bound of a slice: use irkit.dynamic_slice, "
            "irkit.dynamic_update_slice or irkit.fori_loop, or pass a Python int"
        )

    def _no_number(self) -> NoReturn:
        self._refuse(
            "a traced value cannot become a Python number: use NumPy's functions and .astype(...), "
            "and make any array that it is assigned into with np.zeros(shape, like=x)"
        )

    __int__ = __float__ = __complex__ = _no_number

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        self._refuse(
            "a traced array cannot become a plain NumPy array, be assigned into one or index one: add like=x, with any "
            "traced x, where the plain array is made, as in np.zeros(shape, like=x) or np.asarray(table, like=x)[ids]"
        )


def _rebinding_scalars(name: str) -> Function:
    in_place = getattr(NDArrayOperatorsMixin, name)
    return lambda self, other: NotImplemented if self.is_scalar else in_place(self, other)


for _name in "add sub mul matmul truediv floordiv mod pow lshift rshift and xor or".split():
    setattr(Traced, f"__i{_name}__", _rebinding_scalars(f"__i{_name}__"))


def _with_out(implementation: Function, *args: Any, out: Any = None, device: Any = None, **kwargs: Any) -> Any:
    """Handles the options that many functions share. NumPy has only one device."""
    result = implementation(*args, **kwargs)
    if out is None:
        return result
    if type(out) is not Traced:
        raise refusal("out= must be a traced array: make it with np.empty(shape, like=x), with any traced x")
    if (out.shape, out.dtype) != (result.shape, result.dtype):
        raise UnsupportedValueError(
            f"out= must be {result.dtype}{list(result.shape)}, not {out.dtype}{list(out.shape)}"
        )
    out[...] = result
    return out


def fresh(value: SSAValue, *, row_major: bool | None = None) -> Traced:
    """An array that shares memory with no other."""
    shape = info(value.type).shape
    certain = (current().row_major if row_major is None else row_major) or _is_row_major(shape, None)
    return Traced(View(Storage(value), value), tuple(row_major_strides(shape)) if certain else None)


def result(value: SSAValue) -> Traced:
    """The same, except that rank 0 is a scalar, as from a ufunc or a reduction."""
    made = fresh(value)
    made.is_scalar = not made.shape
    return made


def holds_traced(x: Any) -> bool:
    return any(map(holds_traced, x)) if type(x) in (list, tuple) else type(x) is Traced


def holds_stand_in(x: Any) -> bool:
    """A traced array, or a number that it is no use to ask the value of."""
    if type(x) in (list, tuple):
        return any(map(holds_stand_in, x))
    return type(x) is Traced or (type(x) is Number and x.changes)


def array(x: Any, dtype: Any = None) -> Traced:
    """`np.asarray`, giving a traced array."""
    if type(x) is Number:
        return result(x.cast(element_type(x.__class__ if dtype is None else dtype)))
    if type(x) is Traced:
        if dtype is None or dtype == x.dtype:
            return x
        converted = fresh(builder().cast(x.value, element_type(dtype)))
        converted.is_scalar = x.is_scalar
        return converted
    if holds_stand_in(x):
        return IMPLEMENTATIONS[np.stack]([array(item, dtype) for item in x])
    require_plain(x)
    known = np.asarray(x, dtype)
    current().row_major &= _is_row_major(known.shape, known.strides)
    return fresh(current().constant(known))


def require_plain(x: Any) -> None:
    """Masked arrays, matrices and pandas' objects compute differently from the arrays that they convert to."""
    if type(x) in (list, tuple):
        for item in x:
            require_plain(item)
    elif hasattr(type(x), "__array_ufunc__") and type(x) not in (np.ndarray, np.memmap, Number, Traced):
        raise refusal(f"a {type(x).__name__} has its own arithmetic, which cannot be traced: use np.asarray on it")


def as_indices(values: Any) -> tuple[int, ...]:
    """A shape or some axes, given as one integer or several."""
    return tuple(map(operator.index, values if np.iterable(values) else [values]))


def common_type(*operands: Any) -> np.dtype:
    """`np.result_type`, in which Python numbers have no width."""

    def described(x: Any) -> Any:
        if type(x) is Number:
            return x.__class__()
        require_plain(x)
        return array(x).dtype if type(x) in (Traced, list, tuple, range) else x

    return np.result_type(*map(described, operands))


def kind(x: Traced) -> str:
    """`b`, `i`, `u` or `f`. NumPy itself does not know that bfloat16 is a float."""
    return element_type(x.dtype).kind
