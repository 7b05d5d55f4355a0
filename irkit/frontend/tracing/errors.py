"""Errors that point at the user's line. Where NumPy would raise too, the error is also of NumPy's type."""

from __future__ import annotations

import linecache

from numpy.exceptions import AxisError

from irkit.core.diagnostics import IrkitError, Place


class UnsupportedValueError(ValueError):
    """NumPy might not raise it, so the traced function must not get away with catching it."""


class LocatedAxisError(IrkitError, AxisError): ...


class LocatedIndexError(IrkitError, IndexError): ...


class LocatedValueError(IrkitError, ValueError): ...


class LocatedTypeError(IrkitError, TypeError): ...


class LocatedOverflowError(IrkitError, OverflowError): ...


class LocatedZeroDivisionError(IrkitError, ZeroDivisionError): ...


class LocatedFloatingPointError(IrkitError, FloatingPointError): ...


_LOCATED: dict[type[Exception], type[IrkitError]] = {
    AxisError: LocatedAxisError,
    IndexError: LocatedIndexError,
    ValueError: LocatedValueError,
    TypeError: LocatedTypeError,
    OverflowError: LocatedOverflowError,
    FloatingPointError: LocatedFloatingPointError,
    ZeroDivisionError: LocatedZeroDivisionError,
}
NUMPY_ERRORS = tuple(_LOCATED)


def error_at(place: Place | None, message: str, kind: type[Exception] = Exception) -> IrkitError:
    error = next((_LOCATED[base] for base in kind.__mro__ if base in _LOCATED), IrkitError)(message, place)
    if place:
        error.quote(place.file, "".join(linecache.getlines(place.file)))
    return error
