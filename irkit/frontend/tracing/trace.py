"""The program being built: its ops, its constants, and the line of the user's code that each op comes from."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from irkit.core.diagnostics import IrkitError, Place, place_of
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import DType, Shape, from_numpy, info, tensor
from irkit.frontend.binding import is_frozen
from irkit.frontend.tracing.errors import NUMPY_ERRORS, UnsupportedValueError, error_at
from irkit.frontend.tracing.script import Script

LARGEST_INLINE = 4096
"""A constant with more elements becomes a bound argument, which keeps it out of the text."""
DRAWN = "drawn"
"""The source of random numbers and of clocks' readings, whose values cannot be had."""

_PACKAGES = [Path(__file__).parents[2], *(Path(np.__file__).parents[1] / name for name in ("numpy", "scipy", "pandas"))]
LIBRARIES = (*(f"{folder}{os.sep}" for folder in _PACKAGES), weakref.__file__)
_FAILURES: tuple[type[Exception], ...] = (*NUMPY_ERRORS, VerifyException, IrkitError)

ACTIVE: ContextVar[Trace | None] = ContextVar("trace", default=None)


def user_frame() -> FrameType:
    """The innermost caller that is not irkit or a library that it uses."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(LIBRARIES):
        frame = frame.f_back
    return frame


def _columns(code: CodeType) -> list[int]:
    """Where the source of each instruction starts."""
    known = trace.columns if (trace := ACTIVE.get()) else {}
    if id(code) not in known:  # hashing a code object would read all of it
        known[id(code)] = code, [(position[2] or 0) + 1 for position in code.co_positions()]
    return known[id(code)][1]


def user_place() -> Place:
    frame = user_frame()
    code = frame.f_code
    return Place(code.co_filename, frame.f_lineno, _columns(code)[frame.f_lasti // 2])


def location_of(place: Place) -> FileLineColLoc:
    return FileLineColLoc(StringAttr(place.file), IntAttr(place.line), IntAttr(place.column))


def refusal(message: str, place: Place | None = None) -> IrkitError:
    """An error at the user's line."""
    return _objection(error_at(place or user_place(), message))


def _objection(error: IrkitError) -> IrkitError:
    if trace := ACTIVE.get():
        trace.objections.append(error)
    return error


@cache
def _known_type(dtype: np.dtype) -> DType | None:
    return from_numpy(dtype)


def is_supported(dtype: np.dtype) -> bool:
    return _known_type(dtype) is not None


def element_type(dtype: Any) -> DType:
    if not np.dtype(dtype).isnative:
        current().swaps_bytes = True
    if known := _known_type(np.dtype(dtype)):
        return known
    raise refusal(f"the dtype {np.dtype(dtype)} is not supported: use booleans, integers or floats of up to 64 bits")


def current() -> Trace:
    if trace := ACTIVE.get():
        return trace
    raise refusal("a traced array is used after its function returned: return it, and do not store it anywhere else")


def raised_flags() -> list[str]:
    """The floating-point errors that NumPy has been told to raise."""
    return [flag for flag, mode in np.geterr().items() if mode == "raise"]


def builder() -> TensorBuilder:
    return current().builder


class Check(NamedTuple):
    """The error that a call raises if a check fails."""

    place: Place | None
    message: str
    kind: type[Exception]


class Trace:
    def __init__(self, *, stands_alone: bool = False) -> None:
        self.stands_alone = stands_alone
        """Whether the program is wanted as text, which no script goes with."""
        self.script = Script()
        self.entry = Block()
        self.builder = TensorBuilder(self.entry)
        self.open_blocks = [self.entry]
        self.inputs: dict[str, SSAValue] = {}
        """The arguments that the script passes, by their names there."""
        self.bound: dict[int, np.ndarray] = {}
        """The arguments whose values are known, by position."""
        self.sources: dict[SSAValue, frozenset[Hashable]] = {}
        """For each input that another trace could be given as a plain value, the keys of the paths that it is from."""
        self.needed: set[Hashable] = set()
        """The sources whose values the function asked for."""
        self.checks: list[Check] = []
        self.handlers: dict[tuple[Any, ...], list[int]] = {}
        """The checks that lie in `try` or `with` statements, by those statements and the type of error."""
        self.outermost: CodeType | None = None
        """The code that calls the traced function."""
        self.last_write = 0
        """How many checks come before the last assignment to an outside array."""
        self.failing: int | None = None
        """A check that is to fail while tracing, to see what the function makes of that."""
        self.error: SSAValue | None = None
        """The error word of the open block, if that has a check. See `checks`."""
        self.bounds: dict[SSAValue, tuple[int, int]] = {}
        self.settle: Callable[[], None] = lambda: None
        """Records what the function has changed outside itself, before anything that the changes must precede."""
        self.row_major = True
        """Whether NumPy is sure to give the current call's result in C order, as it does if all the operands are."""
        self.layout_matters = False
        """Whether some assignment would reach other arrays if the arguments were not in C order."""
        self.swaps_bytes = False
        """Whether NumPy would hold some array in another byte order than the program does."""
        self.objections: list[IrkitError] = []
        """Every refusal so far. One that the function catches still stands, since NumPy would not have raised it."""
        self.in_call = False
        self.columns: dict[int, tuple[CodeType, list[int]]] = {}
        self._captured: dict[tuple[Any, ...], tuple[np.ndarray, SSAValue]] = {}

    def call(self, name: str, function: Any, *args: Any, **kwargs: Any) -> Any:
        """Trace one operation of the user's. Its ops, and those of the functions that it uses, get the user's line."""
        if self.in_call:
            return function(*args, **kwargs)
        self.locate()
        self.in_call = self.row_major = True
        try:
            return function(*args, **kwargs)
        except _FAILURES as error:
            self.suspect([*args, *kwargs.values()])
            if isinstance(error, IrkitError):
                raise
            located = error_at(place_of(self.builder.location), f"{name}: {error}", type(error))
            if isinstance(error, TypeError | VerifyException | UnsupportedValueError):  # which NumPy might not raise
                _objection(located)
            raise located from None
        finally:
            self.in_call = False

    def suspect(self, operands: Iterable[Any]) -> None:
        """An operation on these cannot be traced. Ask for the values of those that do not depend on arguments."""
        for operand in operands:
            if type(operand) in (list, tuple):
                self.suspect(operand)
            elif hasattr(type(operand), "memory"):
                self.ask_for(operand.memory.value, operand.memory.storage.value)

    def ask_for(self, *values: SSAValue) -> None:
        roots = set().union(*map(_roots, values))
        if roots <= self.sources.keys():
            self.needed.update(*(self.sources[root] for root in roots))

    def locate(self) -> None:
        self.builder.location = location_of(user_place())

    def region(self, types: Sequence[Attribute], body: Callable[..., Sequence[SSAValue]]) -> Block:
        """The body of a loop or of a branch. The arrays made in it are out of reach afterwards."""
        location = self.builder.location
        self.settle()

        def opened(*args: SSAValue) -> Sequence[SSAValue]:
            self.open_blocks.append(self.builder.block)
            try:
                values = body(*args)
                self.settle()
                return values
            finally:
                self.open_blocks.pop()
                self.builder.location = location

        return self.builder.region(types, opened)

    def argument(self, dtype: np.dtype, shape: Shape, known: np.ndarray | None = None) -> SSAValue:
        position, type = len(self.entry.args), tensor(element_type(dtype), shape)
        info(type)
        if known is not None:
            self.bound[position] = known
        return self.entry.insert_arg(type, position)

    def input(self, name: str, dtype: np.dtype, shape: Shape, sources: frozenset[Hashable] = frozenset()) -> SSAValue:
        """An argument that the script passes."""
        value = self.inputs[name] = self.argument(dtype, shape)
        if sources and DRAWN not in sources:
            self.sources[value] = sources
        return value

    def constant(self, array: np.ndarray) -> SSAValue:
        """The values that a NumPy array has now."""
        b, dtype = self.builder, element_type(array.dtype)
        if array.size <= LARGEST_INLINE or self.stands_alone:
            return b.constant(array, dtype, array.shape)
        # Broadcasting and transposing stay ops, so that the data is held once and as it lies.
        distinct = array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
        if distinct.shape != array.shape:
            return b.broadcast(self.constant(distinct), array.shape)
        order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        return b.permute(self._capture(array.transpose(order)), [order.index(axis) for axis in range(array.ndim)])

    def _capture(self, array: np.ndarray) -> SSAValue:
        dtype, bits = element_type(array.dtype), array.view(f"u{array.itemsize}")
        key = (array.ctypes.data, array.dtype, array.shape, array.strides)
        if key in self._captured and np.array_equal(self._captured[key][0], bits):
            return self._captured[key][1]
        if bits.flat[0] == bits.flat[-1] and bits.min() == bits.max():
            return self.builder.constant(array.flat[0], dtype, array.shape)
        snapshot = np.array(array, dtype.numpy, order="C", copy=None if is_frozen(array) else True)
        value = self.argument(dtype.numpy, array.shape, snapshot)
        value.name_hint = "captured"
        self._captured[key] = snapshot.view(bits.dtype), value
        return value


def _roots(value: SSAValue) -> set[SSAValue]:
    """The arguments of blocks that a value is computed from."""
    seen, pending = {value}, [value]
    while pending:
        if isinstance(op := pending.pop().owner, Operation):
            found = {operand for inner in op.walk() for operand in inner.operands} - seen
            seen |= found
            pending += found
    return {each for each in seen if isinstance(each.owner, Block)}
