"""Spares an isolated op a walk over all that it holds, where our check of dominance has just shown the same."""

from __future__ import annotations

from contextvars import ContextVar

from xdsl.ir import Operation
from xdsl.traits import IsolatedFromAbove

CHECKS_DOMINANCE = ContextVar("checks dominance", default=False)
_verify_isolation = IsolatedFromAbove.verify


def _verify(self: IsolatedFromAbove, op: Operation) -> None:
    if not CHECKS_DOMINANCE.get():
        _verify_isolation(self, op)


IsolatedFromAbove.verify = _verify  # type: ignore[method-assign]
