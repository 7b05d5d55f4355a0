"""Errors that depend on values, such as an index that is out of range.

A program cannot raise. So the checks are numbered in order, and it returns one more result, the error word: the number
of the first check that failed. The script raises. A check that intervals prove needless is left out.
"""

from __future__ import annotations

import dis
import operator
import sys
import traceback
from collections.abc import Hashable, Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from irkit.core.diagnostics import place_of
from irkit.dialects import tn
from irkit.dialects.scalar import literal_of
from irkit.dialects.types import I32, dtype_of, shape_of, size_of
from irkit.frontend.tracing.errors import error_at
from irkit.frontend.tracing.trace import LIBRARIES, Check, builder, current

NO_ERROR = I32.limits[1]
INJECTED = "a check is made to fail"
DEEPEST_PROOF = 40
"""In ops. Indices are computed in far fewer, and Python's stack must hold the walk."""

Bounds = tuple[int, int]
_MOVEMENTS = (tn.Reshape, tn.Broadcast, tn.Permute, tn.Slice, tn.Flip, tn.Gather, tn.Windows)
_MONOTONIC: dict[str, Any] = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "min": min, "max": max}


@lru_cache(maxsize=1024)
def _protected(code: CodeType) -> list[Any]:
    return dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]


def _handlers() -> Iterator[Hashable]:
    """Those of the traced function, and of its helpers, that an error raised now would meet."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        code = frame.f_code
        if code is current().outermost:
            return
        if not code.co_filename.startswith(LIBRARIES):
            yield from ((code, x.target) for x in _protected(code) if x.start <= frame.f_lasti < x.end)


def check(failed: SSAValue, kind: type[Exception], message: str) -> None:
    """The call raises here if any element is true."""
    trace, b = current(), builder()
    if trace.stands_alone or not size_of(failed):
        return
    trace.settle()
    if trace.failing == len(trace.checks):
        trace.ask_for(failed)
        trace.checks.append(Check(None, message, kind))
        raise error_at(None, INJECTED, kind)
    if handlers := tuple(_handlers()):
        trace.handlers.setdefault((handlers, kind), []).append(len(trace.checks))
    any_failed = b.reduce("or", failed, range(len(shape_of(failed)))) if shape_of(failed) else failed
    report(b.apply("select", any_failed, len(trace.checks), b.constant(NO_ERROR, I32)))
    trace.checks.append(Check(place_of(b.location), message, kind))


def report(word: SSAValue) -> None:
    trace = current()
    trace.error = word if trace.error is None else builder().apply("min", trace.error, word)


def unless_failed(value: SSAValue, otherwise: Any) -> SSAValue:
    """What follows an error must leave the caller's arrays as they are."""
    b = builder()
    is_sound = b.apply("eq", current().error, NO_ERROR)
    return b.apply("select", b.broadcast(is_sound, shape_of(value)), value, otherwise)


def check_within(value: SSAValue, lowest: int, highest: int, kind: type[Exception], message: str) -> None:
    trace, b, (low, high) = current(), builder(), bounds(value)
    tests = [b.apply("lt", value, lowest)] if low < lowest else []
    tests += [b.apply("gt", value, highest)] if high > highest else []
    if tests:
        check(tests[0] if len(tests) == 1 else b.apply("or", *tests), kind, message)
        if b.block is trace.entry:  # a branch may not run
            trace.bounds[value] = max(low, lowest), min(high, highest)


def bounds(value: SSAValue, depth: int = 0) -> Bounds:
    """Of the elements of an integer tensor."""
    known, limits = current().bounds, dtype_of(value).limits
    if value not in known:
        found = _derived(value, depth + 1) if depth < DEEPEST_PROOF else None
        known[value] = found if found and limits[0] <= found[0] and found[1] <= limits[1] else limits
    return known[value]


def _derived(value: SSAValue, depth: int) -> Bounds | None:
    """Before any overflow."""
    op = value.owner
    if (literal := literal_of(value)) is not None:
        return (int(np.min(literal)), int(np.max(literal))) if literal.size else None
    if isinstance(op, tn.Iota):
        return 0, shape_of(value)[op.axis.data] - 1
    if isinstance(op, _MOVEMENTS):
        return bounds(op.operands[0], depth)
    if isinstance(op, tn.Sort):
        return bounds(op.operands[op.results.index(value)], depth)
    if not isinstance(op, tn.Elementwise) or any(dtype_of(x).kind == "f" for x in op.operands):
        return None
    operands = [bounds(x, depth) for x in (op.operands[1:] if op.SCALAR == "select" else op.operands)]
    if op.SCALAR in ("cast", "select"):
        return min(low for low, _ in operands), max(high for _, high in operands)
    if op.SCALAR in _MONOTONIC:
        corners = [_MONOTONIC[op.SCALAR](x, y) for x in operands[0] for y in operands[1]]
        return min(corners), max(corners)
    masks = [high for low, high in operands if low >= 0]
    return (0, min(masks)) if op.SCALAR == "and" and masks else None
