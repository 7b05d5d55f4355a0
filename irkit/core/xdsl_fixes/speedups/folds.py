"""Spares xDSL's folder the ops that it is sure to leave alone."""

from __future__ import annotations

from functools import cache

from xdsl.ir import Operation
from xdsl.traits import ConstantLike

_NEED_A_CONSTANT = {("xdsl.dialects.arith", "SignlessIntegerBinaryOperation.fold")}
"""By name, since the dialect is slow to import."""


@cache
def _needs_a_constant(cls: type) -> bool:
    fold = getattr(cls, "fold", None)
    return fold is not None and (fold.__module__, fold.__qualname__) in _NEED_A_CONSTANT


@cache
def _is_constant(cls: type) -> bool:
    return issubclass(cls, Operation) and cls.has_trait(ConstantLike)


def may_fold(op: Operation) -> bool:
    return not _needs_a_constant(type(op)) or any(_is_constant(type(value.owner)) for value in op._operands)
