"""Walks StableHLO functions and applies one conversion to each op."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from irkit.core.builder import ops_within
from irkit.core.diagnostics import IrkitError, place_of
from irkit.core.ops import require
from irkit.dialects import tn
from irkit.dialects.literal import Literal, from_bytes
from irkit.dialects.stablehlo import HloOp
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import dtype_of, info
from irkit.lowering.stablehlo.accuracy import accurate_type

MAX_NESTING = 100
_REQUIRED = object()

Values = Sequence[SSAValue]
Conversion = Callable[..., Any]
ConversionT = TypeVar("ConversionT", bound=Conversion)
CONVERSIONS: dict[str, Conversion] = {}


def converts(*names: str) -> Callable[[ConversionT], ConversionT]:
    """Register a function of a builder, a `Source` and the converted operands. It returns the converted results.

    A name is that of an op, where `stablehlo.` may be left out, or `@target` for a custom call.
    """

    def register(conversion: ConversionT) -> ConversionT:
        CONVERSIONS.update({name if "." in name or "@" in name else f"stablehlo.{name}": conversion for name in names})
        return conversion

    return register


def plain(attribute: Any) -> Any:
    """An attribute as Python numbers, strings, lists and arrays."""
    match attribute:
        case builtin.IntegerAttr() | builtin.FloatAttr():
            return attribute.value.data
        case builtin.DenseArrayBase():
            return list(attribute.get_values())
        case builtin.DenseIntOrFPElementsAttr():
            dtype, shape, _ = info(attribute.type)
            return np.broadcast_to(from_bytes(attribute.data.data, dtype, shape), shape)
        case builtin.ArrayAttr():
            return [plain(item) for item in attribute]
        case builtin.DictionaryAttr():
            return {key: plain(item) for key, item in attribute.data.items()}
        case builtin.UnregisteredAttr():
            return attribute.value.data.strip()
        case builtin.SymbolRefAttr():
            return attribute.root_reference.data
        case builtin.StringAttr() | Literal():
            return attribute.data
    return attribute


def conversion_name(op: Operation) -> str:
    """A composite that wraps a `chlo` op is taken as that op, which is faster and more exact than its decomposition."""
    if op.name == "stablehlo.custom_call":
        return f"@{plain(op.get_attr_or_prop('call_target_name'))}"
    wrapped = str(plain(op.get_attr_or_prop("name"))) if op.name == "stablehlo.composite" else ""
    return wrapped if wrapped.startswith("chlo.") and wrapped in CONVERSIONS else op.name


def flattened(values: Sequence[Any]) -> list[SSAValue]:
    """A StableHLO tuple is converted to a Python tuple. `tn` has none, so regions take and yield their leaves."""
    return [leaf for value in values for leaf in (flattened(value) if type(value) is tuple else [value])]


def nested(types: Sequence[Attribute], leaves: Iterator[SSAValue]) -> list[Any]:
    """The inverse of `flattened`."""
    return [tuple(nested(t.types.data, leaves)) if isinstance(t, builtin.TupleType) else next(leaves) for t in types]


class Source:
    """A StableHLO op, as its conversion sees it."""

    def __init__(self, op: Operation, converter: Converter, values: dict[SSAValue, Any]) -> None:
        self.op, self.converter, self.values = op, converter, values
        self.name = conversion_name(op)
        if op.results and isinstance(op.results[0].type, builtin.TensorType):
            self.dtype, self.shape, _ = info(op.results[0].type)

    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        attribute = self.op.get_attr_or_prop(name)
        require(attribute is not None or default is not _REQUIRED, f"lacks the attribute '{name}'")
        return default if attribute is None else plain(attribute)

    def ints(self, name: str, default: Any = _REQUIRED) -> list[int]:
        return [int(value) for value in np.ravel(self.get(name, default))]

    def steps(self, name: str, rank: int) -> list[int]:
        """A stride or a dilation for each axis of a window, which is 1 unless given."""
        return self.ints(name, []) or [1] * rank

    def padding(self, rank: int) -> tuple[list[int], list[int]]:
        """The low and the high padding of each axis of a window."""
        pairs = self.ints("padding", []) or [0] * 2 * rank
        return pairs[::2], pairs[1::2]

    def halves_for_body(self, args: Values) -> tuple[Values, Values]:
        """Both halves of the operands of a reduction or a scatter, in the types that its body works in."""
        parameters = self.op.regions[0].block.args
        require(args and len(args) == len(parameters) and not len(args) % 2, "its body does not fit its operands")
        cast = [self.converter.builder.cast(arg, dtype_of(parameter)) for arg, parameter in zip(args, parameters)]
        return cast[: len(args) // 2], cast[len(args) // 2 :]

    def dimension_numbers(self, name: str) -> Callable[[str], list[int]]:
        """The fields of a `#stablehlo.gather<a = [1], b = 2>`. One that is left out is empty."""
        fields = dict(re.findall(r"(\w+)\s*=\s*(\[[^\]]*\]|-?\d+)", self.get(name)))
        return lambda key: [int(number) for number in re.findall(r"-?\d+", fields.get(key, ""))]

    def inline(self, region: int, args: Sequence[Any]) -> list[Any]:
        """Convert a region at the builder's position, and return what it yields."""
        return self.converter.convert(self.op.regions[region], args, self.values)

    def body(self) -> Block:
        """The scalar body of a reduction or a scatter."""
        return self.converter.builder.region(self.op.regions[0].block.arg_types, lambda *x: self.scalar_body(0, x))

    def scalar_body(self, region: int, args: Sequence[Any]) -> list[Any]:
        """The same for a region that goes where outer values are out of reach. It gets its own copy of constants."""
        values = {}
        for op in self.op.regions[region].walk():
            for operand in op.operands:
                if operand in self.values and not self.op.is_ancestor(operand.owner):
                    outer = self.values[operand].owner
                    require(
                        isinstance(outer, tn.Constant), "its body uses a value from outside, which is not supported"
                    )
                    values[operand] = self.converter.builder.insert(outer.clone()).results[0]
        return self.converter.convert(self.op.regions[region], args, values)


class Converter:
    def __init__(self, functions: dict[str, func.FuncOp]) -> None:
        self.functions = functions
        self.builder = TensorBuilder(Block())
        self.depth = 0

    def call(self, name: str, args: Sequence[Any]) -> list[Any]:
        require(name in self.functions and self.functions[name].body.blocks, f"@{name} has no body")
        return self.convert(self.functions[name].body, args, {})

    def convert(self, region: Region, args: Sequence[Any], values: dict[SSAValue, Any]) -> list[Any]:
        require(self.depth < MAX_NESTING, f"calls and regions recurse, or nest more than {MAX_NESTING} deep")
        require(len(region.blocks) == 1 and region.block.ops, "a region must have one block, with a terminator")
        _require_types("its region takes", region.block.arg_types, args)
        values.update(zip(region.block.args, args))
        location, self.depth = self.builder.location, self.depth + 1
        *ops, end = region.block.ops
        for op in ops:
            self.builder.location = location if isinstance(op.location, builtin.UnknownLoc) else op.location
            try:
                results = self.convert_op(op, [values[operand] for operand in op.operands], values)
                _require_types("it is declared to give", op.result_types, results)
            except VerifyException as error:
                raise IrkitError(f"'{op.name}': {error}", place_of(self.builder.location)) from None
            except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, StopIteration) as error:
                message = f"'{op.name}': its operands and attributes do not fit together ({error})"
                raise IrkitError(message, place_of(self.builder.location)) from error
            values.update(zip(op.results, results))
        self.builder.location, self.depth = location, self.depth - 1
        return [values[operand] for operand in end.operands]

    def convert_op(self, op: Operation, operands: list[Any], values: dict[SSAValue, Any]) -> Sequence[Any]:
        if isinstance(op, func.CallOp):
            return self.call(op.callee.root_reference.data, operands)
        if isinstance(op, HloOp):
            source = Source(op, self, values)
            _require_operand_count(conversion := CONVERSIONS[source.name], len(operands))
            if op.get_attr_or_prop("result_accuracy") is not None:
                wide = [self.builder.cast(x, accurate_type(source)) for x in operands]
                return [self.builder.cast(conversion(self.builder, source, *wide), source.dtype)]
            results = conversion(self.builder, source, *operands)
            return [results] if isinstance(results, SSAValue) else results
        if not any(isinstance(inner, HloOp | func.CallOp) for inner in ops_within(op)):
            return self.builder.insert(op.clone(values)).results
        require(isinstance(op, tn.While | tn.Case | tn.Fold | tn.Scatter | tn.Sort), "cannot hold calls or StableHLO")
        copy = self.builder.insert(op.clone_without_regions(values))
        for old, new in zip(op.regions, copy.regions):
            new.add_block(
                self.builder.region(old.block.arg_types, lambda *args, old=old: self.convert(old, args, values))
            )
        return copy.results


@cache
def _require_operand_count(conversion: Conversion, count: int) -> None:
    """A conversion's own signature says how many operands its op takes."""
    _, _, *parameters = inspect.signature(conversion).parameters.values()
    least = sum(parameter.kind is not parameter.VAR_POSITIONAL for parameter in parameters)
    require_operands(count, least, or_more=least < len(parameters))


def require_operands(count: int, least: int, *, or_more: bool = False) -> None:
    if count < least or (count > least and not or_more):
        wanted = "1 operand" if least == 1 else f"{least} operands"
        raise VerifyException(f"takes at least {wanted}, not {count}" if or_more else f"takes {wanted}, not {count}")


def _type_of(value: Any) -> Any:
    return builtin.TupleType(builtin.ArrayAttr(map(_type_of, value))) if type(value) is tuple else value.type


def _require_types(what: str, declared: Sequence[Attribute], values: Sequence[Any]) -> None:
    found = tuple(map(_type_of, values))
    if found != tuple(declared) and [_plain_type(type) for type in declared] != [_plain_type(type) for type in found]:
        raise VerifyException(f"{what} ({', '.join(map(str, declared))}), not ({', '.join(map(str, found))})")


def _plain_type(type: Attribute) -> Any:
    return info(type) if isinstance(type, builtin.TensorType) else type
