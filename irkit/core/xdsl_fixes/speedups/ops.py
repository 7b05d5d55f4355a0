"""A base for ops, and a class of results, that answer the commonest questions with fewer calls, or with none."""

from __future__ import annotations

from abc import ABCMeta
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from xdsl import ir
from xdsl.irdl import IRDLOperation, VarIRConstruct
from xdsl.irdl.operations import BeforeVariadicSingleAccessor, UniqueVariadicAccessor

_item: Any = tuple.__getitem__


class _Operand(BeforeVariadicSingleAccessor):
    def __get__(self, op: Any, objtype: Any = None) -> Any:
        return _item(op._operands, self.idx)


class _Result(BeforeVariadicSingleAccessor):
    def __get__(self, op: Any, objtype: Any = None) -> Any:
        return _item(op.results, self.idx)


class _AllOperands(UniqueVariadicAccessor):
    def __get__(self, op: Any, objtype: Any = None) -> Any:
        return op._operands


_SINGLES = {VarIRConstruct.OPERAND: _Operand, VarIRConstruct.RESULT: _Result}


class _QuickClass(ABCMeta):
    """`isinstance` skips `ABCMeta`, since no op has virtual subclasses. Accessors are exchanged as xDSL sets them."""

    __instancecheck__ = type.__instancecheck__

    def __setattr__(cls, name: str, value: Any) -> None:
        if type(value) is BeforeVariadicSingleAccessor and value.construct in _SINGLES:
            value = _SINGLES[value.construct](value.construct, value.idx)
        elif type(value) is UniqueVariadicAccessor and (value.construct, value.num_defs) == (VarIRConstruct.OPERAND, 1):
            value = _AllOperands(value.construct, value.idx, value.num_defs)
        super().__setattr__(name, value)


class QuickOperation(IRDLOperation, metaclass=_QuickClass):
    if not TYPE_CHECKING:
        __hash__, __eq__ = object.__hash__, object.__eq__
        next_op = property(attrgetter("_next_op"))


class OpResult(ir.OpResult):
    if not TYPE_CHECKING:
        __hash__, __eq__ = object.__hash__, object.__eq__
        type, owner = property(attrgetter("_type")), property(attrgetter("op"))
