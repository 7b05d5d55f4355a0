"""Mutable arrays and their views, on top of tensors that never change.

A `Storage` holds the latest value of one allocation. A `View` is a chain of steps away from a storage: reading applies
the steps to that value, and writing undoes them one by one to make the next value.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import SSAValue

from irkit.core.diagnostics import Place, place_of
from irkit.frontend.tracing.checks import unless_failed
from irkit.frontend.tracing.errors import UnsupportedValueError
from irkit.frontend.tracing.trace import current, refusal


class Step(NamedTuple):
    read: Callable[[SSAValue], SSAValue]
    """From the whole to the part."""
    write: Callable[[SSAValue, SSAValue], SSAValue] | None = None
    """From the old whole and the new part to the new whole. A read-only view has none."""


@dataclass
class Clock:
    writes: int = 0
    written_at: Place | None = None


class Storage:
    def __init__(self, value: SSAValue, read_only: str | None = None, twin: Storage | None = None) -> None:
        self.value = value
        self.read_only = read_only
        """Why it may not be written."""
        self.is_outside = False
        """Whether it is an array that the caller can see, even after an error."""
        self.clock: Clock = twin.clock if twin else Clock()
        """Storages that NumPy may or may not make one share a clock, so that writing to one outdates the others."""
        self.version = self.clock.writes
        self.block = current().builder.block
        self.reshaped = False
        """Whether C order was relied on to decide that another array is, or is not, a view of this one."""


class View:
    def __init__(self, storage: Storage, value: SSAValue, parent: View | None = None, step: Step | None = None) -> None:
        self.storage, self.parent, self.step = storage, parent, step
        self.value, self.version = value, storage.version
        self.block = current().builder.block

    def child(self, step: Step) -> View:
        return View(self.storage, step.read(self.read()), self, step)

    def read(self) -> SSAValue:
        storage, trace = self.storage, current()
        if self.block not in trace.open_blocks:
            raise refusal("a traced array is used outside the function, loop body or branch that made it: return it")
        if storage.version != storage.clock.writes:
            raise refusal(
                "this array may share memory with one that was assigned to, depending on how NumPy lays them out: "
                "call .copy() before reshaping",
                storage.clock.written_at,
            )
        outdated, view = [], self
        while view.parent and view.version != storage.version:
            outdated.append(view)
            view = view.parent
        value = view.value if view.parent else storage.value
        for view in reversed(outdated):
            assert view.step
            value = view.step.read(value)
            if view.block is trace.builder.block:  # a value built in a loop's body is of no use after the loop
                view.value, view.version = value, storage.version
        return value

    def write(self, value: SSAValue, *, heeds_errors: bool = False) -> None:
        """`heeds_errors` says that the value is the old one if a check has failed."""
        storage, trace, view = self.storage, current(), self
        old = self.read()
        if storage.read_only:
            raise UnsupportedValueError(storage.read_only)
        if storage.block is not trace.builder.block:
            raise refusal("a loop body or a branch cannot assign to an array from outside: pass it in and return it")
        whole = unless_failed(value, old) if storage.is_outside and trace.error and not heeds_errors else value
        while view.parent and view.step:
            if not view.step.write:
                raise UnsupportedValueError("this view is read-only: assign to a .copy() of it")
            whole, view = view.step.write(view.parent.read(), whole), view.parent
        if storage.is_outside:
            trace.last_write = len(trace.checks)
        storage.clock.writes += 1
        storage.clock.written_at = storage.clock.written_at or place_of(trace.builder.location)
        storage.value, storage.version = whole, storage.clock.writes
        trace.layout_matters |= storage.reshaped
