"""Prints the `llvm` dialect as LLVM IR."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from xdsl.dialects import builtin, llvm
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue

from irkit.core.diagnostics import IrkitError
from irkit.core.xdsl_fixes import operands_of, ops_of
from irkit.dialects.types import BOOL, DType, info

_FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
_SYNTAXES = {
    "binary": "add sub mul sdiv udiv srem urem and or xor shl lshr ashr fadd fsub fmul fdiv frem",
    "cast": "trunc zext sext fpext fptrunc sitofp uitofp fptosi fptoui bitcast ptrtoint",
    "typed": "fneg select insertelement extractelement",
}
_FORMS = {f"llvm.{name}": form for form, names in _SYNTAXES.items() for name in names.split()}
_ONE_INDEX = struct.pack("<i", llvm.GEP_USE_SSA_VAL)
_ESCAPES = np.frombuffer(b"".join(b"\\%02X" % byte for byte in range(256)), "S3")

Annotate = Callable[[Operation], str]
"""The metadata of a function or of an instruction."""


@lru_cache(1 << 10)
def symbol(name: str) -> str:
    return '@"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in name.encode()) + '"'


def _type(type: Attribute) -> str:
    text = type.__dict__.get("_irkit_llvm")
    if text is None:
        match type:
            case llvm.LLVMPointerType():
                text = "ptr"
            case builtin.VectorType():
                text = f"<{type.get_shape()[0]} x {_type(type.element_type)}>"
            case llvm.LLVMVoidType():
                text = "void"
            case _:
                text = _FLOATS.get(str(type), str(type))
        type.__dict__["_irkit_llvm"] = text
    return text


def _number(value: Any, dtype: DType) -> str:
    if dtype is BOOL:
        return "true" if value else "false"
    return f"0x{struct.pack('>d', value).hex().upper()}" if dtype.kind == "f" else str(value)


def _constant(op: llvm.ConstantOp) -> str:
    dtype, value = info(op.result.type).dtype, op.value
    if not isinstance(value, builtin.DenseIntOrFPElementsAttr):
        return _number(value.value.data, dtype)
    data, element = value.data.data, _type(dtype.type)
    numbers = np.frombuffer(data, dtype.numpy)
    if data == data[: numbers.itemsize] * len(numbers):
        return f"splat ({element} {_number(numbers.item(0), dtype)})"
    return f"<{', '.join([f'{element} {_number(x, dtype)}' for x in numbers.tolist()])}>"


class _Names(dict[Any, str]):
    def __missing__(self, key: SSAValue | Block) -> str:
        name = self[key] = f"%{'b' if type(key) is Block else 'v'}{len(self)}"
        return name


class _FunctionPrinter:
    def __init__(self, function: llvm.FuncOp, annotate: Annotate) -> None:
        self.function, self.names, self.annotate = function, _Names(), annotate
        self.incoming: dict[Block, list[tuple[Block, Sequence[SSAValue]]]] = {}

    def typed(self, *values: SSAValue) -> str:
        return ", ".join([f"{_type(value.type)} {self.names[value]}" for value in values])

    def lines(self) -> list[str]:
        function, blocks = self.function, list(self.function.body.blocks)
        head = f"{_type(function.function_type.output)} {symbol(function.sym_name.data)}"
        if not blocks:
            return [f"declare {head}({', '.join(map(_type, function.function_type.inputs))})"]
        lines = [f"define {head}({self.typed(*blocks[0].args)}) nounwind{self.annotate(function)} {{"]
        bodies = [[line + self.annotate(op) for op in ops_of(x) if (line := self.instruction(op))] for x in blocks]
        for block, body in zip(blocks, bodies):
            lines.append(f"{self.names[block][1:]}:")
            for arg in () if block is blocks[0] else block.args:
                lines.append(self.phi(arg))
            lines += body
        return [*lines, "}"]

    def phi(self, arg: BlockArgument) -> str:
        names = self.names
        edges = [f"[{names[args[arg.index]]}, {names[source]}]" for source, args in self.incoming[arg.block]]
        return f"  {names[arg]} = phi {_type(arg.type)} {', '.join(edges)}"

    def instruction(self, op: Operation) -> str | None:
        """Constants and addresses of symbols are not instructions: their text stands in for their names."""
        args, results, name = operands_of(op), tuple(op.results), op.name[5:]
        match _FORMS.get(op.name):
            case "binary":
                text = f"{name} {self.typed(args[0])}, {self.names[args[1]]}"
            case "cast":
                text = f"{name} {self.typed(*args)} to {_type(results[0].type)}"
            case "typed":
                text = f"{name} {self.typed(*args)}"
            case _ if type(op) is llvm.ConstantOp:
                self.names[results[0]] = _constant(op)
                return None
            case _ if type(op) is llvm.AddressOfOp:
                self.names[op.result] = symbol(op.global_name.root_reference.data)
                return None
            case _:
                text = self.special(op, name, args)
        return f"  {self.names[results[0]]} = {text}" if results else f"  {text}"

    def special(self, op: Any, name: str, args: Sequence[SSAValue]) -> str:
        properties, result = op.properties, _type(op.results[0].type) if op.results else "void"
        alignment = f", align {properties['alignment'].value.data}" if "alignment" in properties else ""
        match name:
            case "getelementptr" if properties["rawConstantIndices"].data.data == _ONE_INDEX:
                return f"getelementptr {_type(properties['elem_type'])}, {self.typed(*args)}"
            case "load":
                return f"load {result}, {self.typed(*args)}{alignment}"
            case "store":
                return f"store {self.typed(*args)}{alignment}"
            case "call_intrinsic":  # LLVM's parser declares an intrinsic itself, and works out its suffixes
                return f"call {result} {symbol(op.intrin.data)}({self.typed(*args)})"
            case "call" if op.callee:
                return f"call {result} {symbol(op.callee.root_reference.data)}({self.typed(*args)})"
            case "icmp" | "fcmp":
                flags = llvm.ICmpPredicateFlag if name == "icmp" else llvm.FCmpPredicateFlag
                predicate = flags.from_int(op.predicate.value.data).value.lstrip("_")
                return f"{name} {predicate} {self.typed(args[0])}, {self.names[args[1]]}"
            case "shufflevector":
                lanes = [f"i32 {n}" for n in op.mask.get_values()]
                return f"shufflevector {self.typed(*args)}, <{len(lanes)} x i32> <{', '.join(lanes)}>"
            case "alloca":
                return f"alloca {_type(op.elem_type)}, {self.typed(*args)}{alignment}"
            case "br":
                return f"br {self.edge(op, op.successor, args)}"
            case "cond_br":
                edges = self.edge(op, op.then_block, op.then_arguments), self.edge(op, op.else_block, op.else_arguments)
                return f"br {self.typed(args[0])}, {', '.join(edges)}"
            case "return":
                return f"ret {self.typed(*args) or 'void'}"
        raise IrkitError.at(op, f"cannot print '{op.name}' as LLVM IR")

    def edge(self, op: Operation, target: Block, args: Sequence[SSAValue]) -> str:
        assert op.parent
        self.incoming.setdefault(target, []).append((op.parent, args))
        return f"label {self.names[target]}"


def print_symbol(op: Operation, annotate: Annotate = lambda op: "") -> tuple[str, str]:
    """The name and the text of a function or a constant."""
    if isinstance(op, llvm.FuncOp):
        return symbol(op.sym_name.data), "\n".join(_FunctionPrinter(op, annotate).lines())
    if isinstance(op, llvm.GlobalOp) and op.constant and isinstance(op.value, builtin.DenseIntOrFPElementsAttr):
        name, data = symbol(op.sym_name.data), op.value.data.data
        text = _ESCAPES[np.frombuffer(data, np.uint8)].tobytes().decode()
        return name, f'{name} = private constant [{len(data)} x i8] c"{text}", align 64'
    raise IrkitError.at(op, f"cannot print '{op.name}' as LLVM IR; run 'lower-to-llvm' first")


def print_llvm(module: builtin.ModuleOp, annotate: Annotate = lambda op: "") -> str:
    return "\n".join(f"{print_symbol(op, annotate)[1]}\n" for op in module.ops)
