"""Converts the functions of a module, once it is sure that all of them can be converted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, Block, Operation
from xdsl.utils.exceptions import VerifyException

from irkit.core.builder import erase, ops_within
from irkit.core.diagnostics import IrkitError, place_of
from irkit.core.ops import terminator
from irkit.core.verify import symbols
from irkit.dialects.stablehlo import HloOp
from irkit.dialects.types import info
from irkit.lowering.stablehlo import (  # noqa: F401 - they register their conversions
    contractions,
    control,
    indexing,
    movement,
    reductions,
    tables,
)
from irkit.lowering.stablehlo.converter import CONVERSIONS, Converter, conversion_name, flattened, plain

MAX_INLINED_OPS = 1 << 20
MOST_PLACES = 5


def _unsupported_types(types: Sequence[Attribute]) -> Iterator[str]:
    for type in types:
        try:
            if isinstance(type, builtin.TupleType):
                yield from _unsupported_types(type.types.data)
            else:
                info(type)
        except VerifyException as error:
            yield str(error)


def _unsupported(op: Operation) -> Iterator[str]:
    if isinstance(op, HloOp) and (name := conversion_name(op)) not in CONVERSIONS and name != "stablehlo.return":
        yield f"the custom call {name} is not supported" if name.startswith("@") else f"'{name}' is not supported"
    arguments = [type for region in op.regions for block in region.blocks for type in block.arg_types]
    if isinstance(op, func.FuncOp) and not _is_private(op) and any(isinstance(t, builtin.TupleType) for t in arguments):
        yield "a tuple as an argument of the program is not supported"
    yield from _unsupported_types([*op.result_types, *arguments])


def _check_supported(functions: Sequence[func.FuncOp]) -> None:
    found: dict[str, list[Operation]] = {}
    for function in functions:
        for op in (function, *ops_within(function)):
            for message in dict.fromkeys(_unsupported(op)):
                found.setdefault(message, []).append(op)
    if not found:
        return
    first = next(iter(found))
    error = IrkitError.at(found[first].pop(0), first)
    for message, ops in found.items():
        places = list(dict.fromkeys(str(place_of(op.location) or "an unknown place") for op in ops))
        more = f" and {len(places) - MOST_PLACES} more" if len(places) > MOST_PLACES else ""
        if places:
            error.notes.append(f"{message}: {', '.join(places[:MOST_PLACES])}{more}")
    raise error


def _is_private(function: func.FuncOp) -> bool:
    return plain(function.sym_visibility) == "private" and function.sym_name.data != "main"


def _referenced(op: Operation, key: str) -> list[str]:
    value = op.get_attr_or_prop(key)
    items = value.data if isinstance(value, builtin.ArrayAttr) else [value]
    return [plain(item) for item in items if isinstance(item, builtin.SymbolRefAttr)]


def _check_inlining(functions: Mapping[str, func.FuncOp]) -> None:
    """A few functions that each call the next twice would otherwise take for ever."""
    bodies, keys = {name: ops_within(op) for name, op in functions.items()}, ("callee", "decomposition")
    calls = {name: [x for op in ops for key in keys for x in _referenced(op, key)] for name, ops in bodies.items()}
    sizes: dict[str, int] = {}
    try:
        for name in TopologicalSorter(calls).static_order():
            sizes[name] = len(bodies.get(name, ())) + sum(sizes[callee] for callee in calls.get(name, ()))
            if sizes[name] > MAX_INLINED_OPS:
                raise IrkitError.at(
                    functions[name], f"@{name} has over {MAX_INLINED_OPS} ops once its calls are inlined"
                )
    except CycleError as error:
        name = error.args[1][0]
        raise IrkitError.at(functions[name], f"@{name} is recursive, which is not supported") from None


def _converted_body(converter: Converter, function: func.FuncOp) -> Block:
    b = converter.builder
    with b.inside(Block(arg_types=function.function_type.inputs)) as block:
        b.location = function.location
        try:
            b.create(func.ReturnOp, flattened(converter.convert(function.body, block.args, {})))
        except VerifyException as error:
            raise IrkitError.at(function, str(error)) from None
    return block


def _replace_body(function: func.FuncOp, block: Block) -> None:
    for old, new in zip(function.args, block.args):
        new.name_hint, new.location = old.name_hint, old.location
    function.body.detach_block(0)
    function.body.add_block(block)
    if any(isinstance(type, builtin.TupleType) for type in function.function_type.outputs):
        function.res_attrs, leaves = None, terminator(function.body).operand_types
        function.function_type = builtin.FunctionType.from_lists(block.arg_types, leaves)


def convert_module(module: builtin.ModuleOp) -> None:
    """Convert the entry points, and erase what only served them."""
    functions = {name: op for name, op in symbols(module).items() if isinstance(op, func.FuncOp)}
    _check_supported(list(functions.values()))
    _check_inlining(functions)
    comparators = {name for op in ops_within(module) for name in _referenced(op, "called_computations")}
    entries = [op for name, op in functions.items() if not _is_private(op) and name not in comparators]
    entries = entries or list(functions.values())
    converter = Converter(functions)
    bodies = {function: _converted_body(converter, function) for function in entries if function.body.blocks}
    for function, block in bodies.items():
        _replace_body(function, block)
    for op in list(module.ops):
        if op.name == "sdy.mesh" or (isinstance(op, func.FuncOp) and op not in entries):
            erase(op)
