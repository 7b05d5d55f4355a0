"""The program being built: its ops, its constants, and the line of the user's code that each op comes from."""

from __future__ import annotations

import linecache
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import numpy as np
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.utils.exceptions import VerifyException

from irkit.core.diagnostics import IrkitError, Place, place_of
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import DType, Shape, from_numpy, info, tensor
from irkit.frontend.binding import is_frozen

LARGEST_INLINE = 4096
"""A captured array with more elements becomes a bound argument, which keeps weights out of the text."""

_LIBRARIES = (f"{Path(__file__).parents[2]}{os.sep}", f"{Path(np.__file__).parent}{os.sep}", weakref.__file__)
_NUMPY_ERRORS = (ValueError, TypeError, IndexError, OverflowError, ZeroDivisionError, VerifyException)

ACTIVE: ContextVar[Trace | None] = ContextVar("trace", default=None)


def user_frame() -> FrameType:
    """The innermost caller that is not irkit or a library that it uses."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return frame


def _columns(code: CodeType) -> list[int]:
    """Where the source of each instruction starts."""
    return [(position[2] or 0) + 1 for position in code.co_positions()]


def error_at(place: Place | None, message: str) -> IrkitError:
    error = IrkitError(message, place)
    if place:
        error.quote(place.file, "".join(linecache.getlines(place.file)))
    return error


def refusal(message: str) -> IrkitError:
    """An error at the user's line."""
    frame = user_frame()
    column = _columns(frame.f_code)[frame.f_lasti // 2]
    return _objection(error_at(Place(frame.f_code.co_filename, frame.f_lineno, column), message))


def _objection(error: IrkitError) -> IrkitError:
    if trace := ACTIVE.get():
        trace.objections.append(error)
    return error


@cache
def _known_type(dtype: np.dtype) -> DType | None:
    return from_numpy(dtype)


def element_type(dtype: Any) -> DType:
    if known := _known_type(np.dtype(dtype)):
        return known
    raise refusal(f"the dtype {np.dtype(dtype)} is not supported: use booleans, integers or floats of up to 64 bits")


def current() -> Trace:
    if trace := ACTIVE.get():
        return trace
    raise refusal("a traced array is used after its function returned: return it, and do not store it anywhere else")


def builder() -> TensorBuilder:
    return current().builder


class Trace:
    def __init__(self, largest_inline: float, *, arguments_row_major: bool = True) -> None:
        self.largest_inline = largest_inline
        self.arguments_row_major = arguments_row_major
        self.entry = Block()
        self.builder = TensorBuilder(self.entry)
        self.open_blocks = [self.entry]
        self.bound: dict[int, np.ndarray] = {}
        """The arguments whose values are known, by position."""
        self.needed: set[int] = set()
        """The Python numbers among the arguments whose values the function asked for. See `numbers`."""
        self.row_major = True
        """Whether NumPy is sure to give the current call's result in C order, as it does if all the operands are."""
        self.layout_matters = False
        """Whether some assignment would reach other arrays if the arguments were not in C order."""
        self.objections: list[IrkitError] = []
        """Every refusal so far. One that the function catches still stands, since NumPy would not have raised it."""
        self._in_call = False
        self._columns: dict[int, tuple[CodeType, list[int]]] = {}
        self._captured: dict[tuple[Any, ...], tuple[np.ndarray, SSAValue]] = {}

    def call(self, name: str, function: Any, *args: Any, **kwargs: Any) -> Any:
        """Trace one operation of the user's. Its ops, and those of the functions that it uses, get the user's line."""
        if self._in_call:
            return function(*args, **kwargs)
        self.locate()
        self._in_call = self.row_major = True
        try:
            return function(*args, **kwargs)
        except _NUMPY_ERRORS as error:
            raise _objection(error_at(place_of(self.builder.location), f"{name}: {error}")) from None
        finally:
            self._in_call = False

    def locate(self) -> None:
        frame = user_frame()
        code = frame.f_code
        if id(code) not in self._columns:  # hashing a code object would read all of it
            self._columns[id(code)] = code, _columns(code)
        column = self._columns[id(code)][1][frame.f_lasti // 2]
        self.builder.location = FileLineColLoc(StringAttr(code.co_filename), IntAttr(frame.f_lineno), IntAttr(column))

    def region(self, types: Sequence[Attribute], body: Callable[..., Sequence[SSAValue]]) -> Block:
        """The body of a loop or of a branch. The arrays made in it are out of reach afterwards."""
        location = self.builder.location

        def opened(*args: SSAValue) -> Sequence[SSAValue]:
            self.open_blocks.append(self.builder.block)
            try:
                return body(*args)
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

    def constant(self, array: np.ndarray) -> SSAValue:
        """The values that a NumPy array has now."""
        b, dtype = self.builder, element_type(array.dtype)
        if array.size <= self.largest_inline:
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
