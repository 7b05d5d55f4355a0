"""Which function of a module is the program, and what it takes and gives."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from irkit.core.diagnostics import IrkitError
from irkit.core.ops import Ints
from irkit.core.signature import ArrayType, Signature
from irkit.core.verify import symbols
from irkit.dialects import uop
from irkit.dialects.types import info

SIGNATURE = "irkit.signature"
"""The attribute in which a machine-level function remembers the buffers of the program that it came from."""
ARENA = "irkit.arena"
"""How many bytes of working memory that function must be given."""
DONATED = "irkit.donated"
"""On a function of any level, the numbers of the arguments that it may overwrite."""
CONSTANT = "irkit.constant"
"""The numbers of those that are the same in every call."""

# What `separate-constants` leaves. Values are numbered: the original arguments, the data, the preparation's results.
SOURCE = "irkit.source"
"""On the main function, the types of its original arguments."""
DATA = "irkit.data"
"""On the main function, the literals that have become values."""
INPUTS = "irkit.inputs"
"""On both functions, the number of the value that each argument takes."""
PREPARES = "irkit.prepares"
"""Marks the preparation."""


def _is_private(op: Operation) -> bool:
    return op.properties.get("sym_visibility") == StringAttr("private")


def entry_point(module: ModuleOp) -> Operation:
    """The function called `main`, or else the only one. Private helpers and a preparation do not count."""
    functions = {
        name: op
        for name, op in symbols(module).items()
        if (isinstance(op, func.FuncOp | uop.Program) or SIGNATURE in op.attributes) and op.regions[0].blocks
    }
    functions = {name: op for name, op in functions.items() if PREPARES not in op.attributes}
    functions = {name: op for name, op in functions.items() if name == "main" or not _is_private(op)} or functions
    mains = [op for name, op in functions.items() if name.removeprefix("irkit_") == "main" or len(functions) == 1]
    if not mains:
        raise IrkitError.at(module, "there is nothing to run: a module needs one function, or one called @main")
    return mains[0]


def _types_of(entry: Operation) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
    if isinstance(entry, uop.Program):
        types = [arg.type for arg in entry.args]
        return types[: entry.inputs.data], types[entry.inputs.data :]
    function = entry.function_type if isinstance(entry, func.FuncOp) else entry.attributes[SIGNATURE]
    if not isinstance(function, FunctionType):
        raise IrkitError.at(entry, f"'{SIGNATURE}' must be a function type")
    return function.inputs.data, function.outputs.data


def numbers_in(entry: Operation, name: str, count: int) -> tuple[int, ...]:
    """An attribute that numbers some of `count` arguments or values."""
    numbers = entry.attributes.get(name, Ints(()))
    if not isinstance(numbers, Ints):
        raise IrkitError.at(entry, f"'{name}' must be a #irkit.ints<...>")
    if wrong := [n for n in numbers.data if not 0 <= n < count]:
        raise IrkitError.at(entry, f"there is no argument {wrong[0]}: the program takes {count}")
    return numbers.data


def signature_of(entry: Operation) -> Signature:
    inputs, outputs = (array_types(entry, types) for types in _types_of(entry))
    return Signature(inputs, outputs, tuple(sorted(set(numbers_in(entry, DONATED, len(inputs))))))


def forget_separation(entry: Operation) -> None:
    """The main function becomes a program by itself."""
    for name in (SOURCE, DATA, INPUTS, CONSTANT):
        entry.attributes.pop(name, None)


def array_types(entry: Operation, types: Iterable[Attribute]) -> tuple[ArrayType, ...]:
    try:
        described = tuple(map(info, types))
    except VerifyException as error:
        raise IrkitError.at(entry, str(error)) from None
    if any(type.container not in ("tensor", "memref") for type in described):
        raise IrkitError.at(entry, "a program takes and returns only tensors")
    return tuple(ArrayType(dtype.numpy, shape) for dtype, shape, _ in described)
