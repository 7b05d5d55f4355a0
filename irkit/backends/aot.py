"""What callers need to know of a CPU's machine code, whichever back end made it: for the runtime, and as a C header."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.ir import Operation

from irkit.analysis.entry import ARENA, SIGNATURE, entry_point, signature_of
from irkit.analysis.launches import KERNEL_PREFIX
from irkit.backends.llvm.program import Kernel, MachineCode
from irkit.core.diagnostics import IrkitError
from irkit.core.signature import ArrayType, Signature
from irkit.core.verify import symbols

_C_TYPES = {"bool": "uint8_t", "float32": "float", "float64": "double", "float16": "uint16_t", "bfloat16": "uint16_t"}


def programs_in(module: ModuleOp) -> dict[str, Any]:
    return {name: op for name, op in symbols(module).items() if SIGNATURE in op.attributes}


def _count(op: Operation, name: str) -> int:
    value = op.attributes.get(name)
    return value.value.data if isinstance(value, IntegerAttr) else 0


def machine_code(module: ModuleOp, *objects: bytes, spell: Callable[[str], str] = str) -> MachineCode:
    """What the runtime must know of a module's object files. `spell` gives a function's symbol there."""
    entry, functions = entry_point(module), symbols(module)
    kernels = [
        Kernel(spell(symbol), symbol.removeprefix(KERNEL_PREFIX), _count(op, "flops"), _count(op, "bytes"))
        for symbol, op in functions.items()
        if symbol.startswith(KERNEL_PREFIX)
    ]
    symbol = next(symbol for symbol, op in functions.items() if op is entry)
    return MachineCode(objects, spell(symbol), signature_of(entry), _count(entry, ARENA), kernels)


def _parameter(name: str, type: ArrayType, qualifier: str) -> str:
    element = _C_TYPES.get(type.dtype.name, f"{type.dtype.name}_t")
    return f"    {qualifier}{element} *{name}, /* {type.dtype.name}{list(type.shape)} */"


def _declarations(symbol: str, signature: Signature, arena: int) -> list[str]:
    aliases, inputs = signature.aliases, [f"arg{n}" for n in range(len(signature.inputs))]
    results = [inputs[aliases[n]] if n in aliases else f"result{n}" for n in range(len(signature.outputs))]
    buffers = ", ".join([*(f"(void *){name}" for name in inputs + results), "0"])
    return [
        f"#define {symbol.upper()}_ARENA_BYTES {max(1, arena)}",
        f"void {symbol}(void **buffers, void *arena);",
        "",
        "/* Arrays are dense and row-major, and those that are written overlap no others. The arena is working memory,",
        "   best aligned to 64 bytes; calls that run at the same time need one each. */",
        f"static inline void {symbol}_run(",
        *(_parameter(inputs[n], x, "" if n in aliases.values() else "const ") for n, x in enumerate(signature.inputs)),
        *(_parameter(results[n], x, "") for n, x in enumerate(signature.outputs) if n not in aliases),
        "    void *arena) {",
        f"  void *buffers[] = {{{buffers}}};",
        f"  {symbol}(buffers, arena);",
        "}",
        "",
    ]


def emit_header(module: ModuleOp) -> str:
    programs = programs_in(module)
    if not programs:
        raise IrkitError.at(module, "there is no program to declare; run 'lower-to-llvm' or 'lower-to-arm64' first")
    lines = [
        "/* Written by irkit. Link with the object file and -pthread. */",
        "#pragma once",
        "#include <stdint.h>",
        "",
    ]
    lines += ["#ifdef __cplusplus", 'extern "C" {', "#endif", ""]
    for symbol, op in programs.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", symbol, re.ASCII):
            raise IrkitError.at(op, f"C cannot name '{symbol}'; give the function a name of letters, digits and '_'")
        lines += _declarations(symbol, signature_of(op), _count(op, ARENA))
    return "\n".join([*lines, "#ifdef __cplusplus", "}", "#endif", ""])
