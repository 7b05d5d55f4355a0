"""Building ops of the `llvm` dialect."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects import builtin, llvm
from xdsl.ir import Attribute, Block, Operation, SSAValue

from irkit.core.builder import Builder
from irkit.core.ops import attribute
from irkit.core.xdsl_fixes import create_op
from irkit.dialects.llvm import OPS
from irkit.dialects.types import BOOL, F32, F64, I8, I32, I64, DType, dtype_of, integer, lanes_of, vector

POINTER = llvm.LLVMPointerType()


@cache
def in_registers(dtype: DType) -> DType:
    """LLVM's integers have no sign, and f16 and bf16 are only ever carried about as bits."""
    return dtype if dtype in (BOOL, F32, F64) else integer(dtype.bits)


def in_memory(dtype: DType) -> DType:
    return I8 if dtype is BOOL else in_registers(dtype)


def converted_type(value: SSAValue) -> Attribute:
    return vector(in_registers(dtype_of(value)), lanes_of(value))


@cache
def _defaults(name: str) -> dict[str, Attribute]:
    properties: Any = OPS[name].get_irdl_definition().properties  # type: ignore[attr-defined]
    return {key: field.default_value for key, field in properties.items() if field.default_value is not None}


@cache
def number(value: int, bits: int = 64) -> Attribute:
    return builtin.IntegerAttr(value, bits)


@cache
def _i32s(values: tuple[int, ...]) -> Attribute:
    return builtin.DenseArrayBase.from_list(builtin.i32, values)


_ONE_INDEX = {"rawConstantIndices": _i32s((llvm.GEP_USE_SSA_VAL,)), "noWrapFlags": number(0, 32)}


@cache
def _constant_attribute(data: bytes, dtype: DType, lanes: int) -> Attribute:
    if lanes > 1:
        type: Any = vector(dtype, lanes)
        data = data.replace(b"\1", b"\xff") if dtype is BOOL else data  # xDSL's true
        return builtin.DenseIntOrFPElementsAttr(type, builtin.BytesAttr(data * (lanes * dtype.bytes // len(data))))
    value = np.frombuffer(data, dtype.numpy).item()
    return builtin.FloatAttr(value, dtype.type) if dtype.kind == "f" else builtin.IntegerAttr(int(value), dtype.type)


class LlvmBuilder(Builder):
    def __init__(self, entry: Block, location: builtin.LocationAttr) -> None:
        super().__init__(entry, location)
        self.entry = entry
        self._constants: dict[tuple[bytes, DType, int], SSAValue] = {}

    def op(self, name: str, operands: Sequence[SSAValue], types: Sequence[Attribute], **values: Attribute) -> Operation:
        return self.insert(create_op(OPS[name], operands, types, _defaults(name) | values, self.location))

    def value(
        self, name: str, operands: Sequence[SSAValue], type: Attribute | None = None, **values: Attribute
    ) -> SSAValue:
        """An op with one result, by default of its last operand's type."""
        op = create_op(OPS[name], operands, [type or operands[-1].type], _defaults(name) | values, self.location)
        [result] = self.insert(op).results
        return result

    def at_entry(self, name: str, operands: Sequence[SSAValue], type: Attribute, **values: Attribute) -> SSAValue:
        """An op at the top of the function, straight after its operands."""
        outer = self.block, self.anchor
        owner = operands[-1].owner if operands else None
        self.block, self.anchor = self.entry, owner.next_op if isinstance(owner, Operation) else self.entry.first_op
        result = self.value(name, operands, type, **values)
        self.block, self.anchor = outer
        return result

    def constant(self, values: Any, dtype: DType = I64, lanes: int = 1) -> SSAValue:
        key = (np.asarray(values, dtype.numpy).tobytes(), in_registers(dtype), lanes)
        if key not in self._constants:
            self._constants[key] = self.at_entry("mlir.constant", (), vector(*key[1:]), value=_constant_attribute(*key))
        return self._constants[key]

    def like(self, value: SSAValue, values: Any) -> SSAValue:
        return self.constant(values, dtype_of(value), lanes_of(value))

    def convert(self, name: str, value: SSAValue, dtype: DType) -> SSAValue:
        return self.value(name, [value], vector(dtype, lanes_of(value)))

    def compare(self, predicate: str, a: SSAValue, b: SSAValue) -> SSAValue:
        floats = dtype_of(a).kind == "f"
        code = (llvm.FCmpPredicateFlag if floats else llvm.ICmpPredicateFlag)(predicate).to_int()
        return self.value("fcmp" if floats else "icmp", [a, b], vector(BOOL, lanes_of(a)), predicate=number(code))

    def select(self, condition: SSAValue, then: SSAValue, otherwise: SSAValue) -> SSAValue:
        return self.value("select", [condition, then, otherwise])

    def intrinsic(self, name: str, args: Sequence[SSAValue], types: Sequence[Attribute] | None = None) -> Any:
        """By default the result has the first argument's type."""
        properties = {"intrin": attribute(f"llvm.{name}"), "operandSegmentSizes": _i32s((len(args), 0))}
        op = self.op("call_intrinsic", args, [args[0].type] if types is None else types, **properties)
        return op.results[0] if op.results else None

    def shuffle(self, first: SSAValue, second: SSAValue, lanes: Sequence[int]) -> SSAValue:
        dtype = dtype_of(first)
        if len(lanes) > 1:
            return self.value("shufflevector", [first, second], vector(dtype, len(lanes)), mask=_i32s(tuple(lanes)))
        which, lane = divmod(lanes[0], lanes_of(first))
        return self.value("extractelement", [second if which else first, self.constant(lane, I32)], dtype.type)

    def splat(self, value: SSAValue, lanes: int) -> SSAValue:
        if lanes_of(value) == lanes:
            return value
        blank = self.constant(0, dtype_of(value), lanes)
        first = self.value("insertelement", [blank, value, self.constant(0, I32)], blank.type)
        return self.shuffle(first, blank, [0] * lanes)

    def address(self, base: SSAValue, index: SSAValue | int, element: DType = I8) -> SSAValue:
        index = self.constant(index) if isinstance(index, int) else index
        return self.value(
            "getelementptr", [base, index], _pointers(lanes_of(index)), elem_type=element.type, **_ONE_INDEX
        )

    def load(self, address: SSAValue, type: Attribute, alignment: int) -> SSAValue:
        return self.value("load", [address], type, alignment=number(alignment))

    def store(self, value: SSAValue, address: SSAValue, alignment: int) -> None:
        self.op("store", [value, address], [], alignment=number(alignment))

    def enter(self, block: Block) -> Sequence[SSAValue]:
        """Go on in a block, which takes its place after all those so far."""
        assert self.entry.parent
        self.entry.parent.add_block(block)
        self.block = block
        return block.args

    def jump(self, target: Block, args: Sequence[SSAValue] = ()) -> None:
        self.op("br", args, []).successors = [target]

    def branch(
        self,
        condition: SSAValue,
        then: Block,
        otherwise: Block,
        args: tuple[Sequence[SSAValue], Sequence[SSAValue]] = ((), ()),
    ) -> None:
        sizes = _i32s((1, *map(len, args)))
        op = self.op("cond_br", [condition, *args[0], *args[1]], [], operandSegmentSizes=sizes)
        op.successors = [then, otherwise]


@cache
def _pointers(lanes: int) -> Attribute:
    return builtin.VectorType(POINTER, [lanes]) if lanes > 1 else POINTER
