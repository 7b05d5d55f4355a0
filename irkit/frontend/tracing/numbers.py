"""Python numbers that may differ from call to call.

One program should serve every learning rate. So arithmetic on a number is left to the script, where Python does it,
and the program is given the results. A comparison becomes a guard on its outcome. But a number may also be a shape or
an axis. That raises `NeedsValue`, and the function is traced again with the real number, whose value is then guarded.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

import numpy as np
from xdsl.ir import SSAValue

from irkit.dialects.types import F64, DType
from irkit.frontend.tracing.trace import DRAWN, builder, current, element_type, refusal

_ROWS = {operator.add: "add", operator.sub: "sub", operator.mul: "mul", operator.truediv: "div", operator.neg: "neg"}
_DRAWN = (
    "the value of a random number or of a clock is needed here, and it differs on each call: "
    "use np.where or irkit.cond, or draw it outside irkit.jit and pass it in"
)


class NeedsValue(BaseException):
    """Not an `Exception`, so that the traced function does not catch it."""


def is_number(value: Any) -> bool:
    return type(value) in (int, float) or type(value) in _NUMPY_NUMBERS


_NUMPY_NUMBERS = {np.dtype(code).type for code in "bhilqBHILQefd"}


class Number:
    """An `int` or a `float`, which has no width of its own and takes that of the array it meets; or a NumPy number."""

    def __init__(self, name: str, known: Any, sources: frozenset[Hashable], *, changes: bool) -> None:
        self.name, self.known = name, known
        """Its name in the script, and its value in this call."""
        self.sources = sources
        """The keys of the paths that it was computed from."""
        self.changes = changes
        """Whether it has been seen to, so that compiling for each value would never end."""
        self.value: SSAValue | None = None
        """In a program that stands alone, with no script."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` answers as it would without tracing."""
        return type(self.known)

    def need_value(self, *args: Any, **kwargs: Any) -> NoReturn:
        if DRAWN in self.sources:
            raise refusal(_DRAWN)
        current().needed |= self.sources
        raise NeedsValue

    def __copy__(self, memo: Any = None) -> Number:
        return self

    __deepcopy__ = __copy__

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(self.__class__, name):
            self.need_value()
        raise AttributeError(f"'{self.__class__.__name__}' object has no attribute '{name}'")

    def cast(self, dtype: DType) -> SSAValue:
        if self.value is not None:
            if dtype.kind in "iu" and (type(self.known) is float or dtype.bits < 32 or dtype.kind == "u"):
                self.need_value()  # NumPy checks that it fits
            return builder().cast(builder().cast(self.value, F64) if dtype.kind == "f" else self.value, dtype)
        trace = current()
        name, _ = _on_host(np.array, self, dtype.numpy)
        return trace.inputs.get(name) or trace.input(name, dtype.numpy, (), self.sources)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        from irkit.frontend.tracing.array import Traced

        if any(type(x) is Traced for x in (*inputs, *kwargs.get("out", ()))):
            return NotImplemented
        if method == "__call__" and not kwargs and all(map(is_scalar, inputs)):
            return computed(ufunc, *inputs)
        if not self.changes:
            self.need_value()
        return Traced.__array_ufunc__(self, ufunc, method, *inputs, **kwargs)  # type: ignore[arg-type]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        from irkit.frontend.tracing.array import Traced

        if Traced in types:
            return NotImplemented
        if not self.changes or function not in (np.where, np.clip):
            self.need_value()
        return Traced.__array_function__(self, function, types, args, kwargs)  # type: ignore[arg-type]


def is_scalar(value: Any) -> bool:
    return type(value) in (Number, bool) or is_number(value)


def _on_host(function: Callable[..., Any], *operands: Any) -> tuple[str, Any]:
    """Have the script make a call. Gives the name of the result, and its value now."""
    script, numbers = current().script, [x for x in operands if type(x) is Number]
    try:
        with np.errstate(all="ignore"):
            known = function(*(x.known if type(x) is Number else x for x in operands))
    except (ArithmeticError, ValueError, TypeError):  # which the function may catch, if it is raised for real
        numbers[0].need_value()
    call = script.applied(function, *(x.name if type(x) is Number else script.constant(x) for x in operands))
    return script.step(call) if any(DRAWN in x.sources for x in numbers) else script.let(call), known


def computed(function: Callable[..., Any], *operands: Any) -> Any:
    """A pure function of scalars, some of which are `Number`s."""
    trace, numbers = current(), [x for x in operands if type(x) is Number]
    sources = frozenset().union(*(x.sources for x in numbers))
    name, known = _on_host(function, *operands)
    made = Number(name, known, sources, changes=any(x.changes for x in numbers))
    if any(x.value is not None for x in numbers):
        if function not in _ROWS or type(known) not in (int, float) or DRAWN in sources:
            made.need_value()
        trace.locate()
        dtype = element_type(type(known))
        values = [x.cast(dtype) if type(x) is Number else builder().constant(x, dtype) for x in operands]
        made.value = builder().apply(_ROWS[function], *values)
    elif type(known) in (bool, np.bool_) and DRAWN not in sources:
        trace.script.require(name if known else f"not {name}")
        return known
    elif function is bool or not (is_number(known) or type(known) in (bool, np.bool_)):
        made.need_value()
    elif DRAWN not in sources:
        trace.script.require(f"type({name}) is {trace.script.constant(type(known))}")
    return made


def _binary(function: Callable[..., Any], self: Number, other: Any, *, reflected: bool) -> Any:
    if is_scalar(other):
        return computed(function, other, self) if reflected else computed(function, self, other)
    return NotImplemented if hasattr(type(other), "__array_function__") else self.need_value()


def _define_operators() -> None:
    methods: dict[str, Callable[..., Any]] = {}
    for name in "add sub mul truediv floordiv mod pow lshift rshift and or xor eq ne lt le gt ge".split():
        function = getattr(operator, f"__{name}__")
        methods[name] = lambda self, other, function=function: _binary(function, self, other, reflected=False)
        methods[f"r{name}"] = lambda self, other, function=function: _binary(function, self, other, reflected=True)
    unary = {"bool": bool, "abs": abs, "round": round, "floor": math.floor, "ceil": math.ceil, "trunc": math.trunc}
    for name, function in (unary | {"neg": operator.neg, "pos": operator.pos, "invert": operator.invert}).items():
        methods[name] = lambda self, *rest, function=function: computed(function, self, *rest)
    methods |= dict.fromkeys(
        "int float complex index array hash repr format divmod rdivmod reduce_ex".split(), Number.need_value
    )
    for name, function in methods.items():
        setattr(Number, f"__{name}__", function)


_define_operators()
