"""`stablehlo`, `chlo` and the sharding notes of `sdy`, as input only: both forms parse, and ops print generically.

These ops hold what they were given. `stablehlo-to-tn` checks their meaning, and says which ones it cannot convert.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Block, Dialect, Operation, Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from irkit.core.ops import (
    emit,
    parse_argument,
    parse_bindings,
    parse_in_parens,
    parse_ints,
    parse_value,
    parse_values,
    require,
)
from irkit.core.xdsl_fixes import location_at, parse_defined_value, rewind, token_text, unregistered_attribute
from irkit.dialects.literal import Literal, parse_elements, typed_literal
from irkit.dialects.types import I64, tensor

_DENSE_REALS = re.compile(r"dense\s*<[\s\[]*[^\s\[(]")
_ANGLE_BRACKETS = re.compile(r"<((?:[^<>]|<[^<>]*>)*)>")

# What the pretty form calls a property, where the generic form has another name for it.
_GENERIC_NAMES = {
    "broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "concatenate": {"dim": "dimension"},
    "dynamic_slice": {"sizes": "slice_sizes"},
    "get_dimension_size": {"dim": "dimension"},
    "iota": {"dim": "iota_dimension"},
    "pad": {"low": "edge_padding_low", "high": "edge_padding_high", "interior": "interior_padding"},
    "reverse": {"dims": "dimensions"},
    "transpose": {"dims": "permutation"},
    "convolution": {
        "stride": "window_strides",
        "pad": "padding",
        "lhs_dilate": "lhs_dilation",
        "rhs_dilate": "rhs_dilation",
        "reverse": "window_reversal",
    },
}


@cache
def _integers(values: int | tuple[int, ...]) -> Attribute:
    if isinstance(values, int):
        return builtin.IntegerAttr(values, builtin.i64)
    return builtin.DenseArrayBase.from_list(builtin.i64, values)


def _enum(name: str, value: str) -> Attribute:
    return unregistered_attribute(f"stablehlo.{name}", value, opaque=True)


def _parse_plain(parser: Parser) -> Any:
    """An integer, a word, or a list or `<key = ...>` record of them."""
    for delimiter in (parser.Delimiter.SQUARE, parser.Delimiter.ANGLE):
        if (items := parser.parse_optional_comma_separated_list(delimiter, lambda: _parse_plain(parser))) is not None:
            return tuple(items)
    if (number := parser.parse_optional_integer()) is not None:
        return int(number)
    word = parser.parse_identifier()
    return (word, _parse_plain(parser)) if parser.parse_optional_punctuation("=") else word


def _attribute(value: Any) -> Attribute:
    if isinstance(value, int) or (isinstance(value, tuple) and all(isinstance(item, int) for item in value)):
        return _integers(value)
    return builtin.StringAttr(value) if isinstance(value, str) else builtin.ArrayAttr(map(_attribute, value))


def _parse_result_types(parser: Parser, *, one_each: bool = False) -> list[Attribute]:
    """From `: (a, b) -> c`, `: a, b -> c` or `: a, c`."""
    if not parser.parse_optional_punctuation(":"):
        return []
    if function := parser.parse_optional_function_type():
        return list(function.outputs)
    types: list[Attribute] = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    if not parser.parse_optional_punctuation("->"):
        return types if one_each else types[-1:]
    several = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return [parser.parse_type()] if several is None else list(several)


class HloOp(Operation):
    """`%r = stablehlo.op %a, %b, key = value {attributes} : types`, unless a subclass knows better."""

    traits = traits_def(Pure())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, fields = cls.parse_head(parser)
        attributes = parser.parse_optional_attr_dict()
        types = _parse_result_types(parser, one_each=cls.name == "stablehlo.optimization_barrier")
        names = _GENERIC_NAMES.get(cls.name.partition(".")[2], {})
        properties = {
            names.get(key, key): value if isinstance(value, Attribute) else _attribute(value)
            for key, value in fields.items()
        }
        return cls.create(operands=operands, result_types=types, properties=properties, attributes=attributes)

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[Sequence[SSAValue], dict[str, Any]]:
        operands: list[SSAValue] = []
        fields: dict[str, Any] = {}
        if name := parser.parse_optional_symbol_name():
            fields["call_target_name"] = name
        elif (text := parser.parse_optional_str_literal()) is not None:
            fields["name"] = text
        parenthesised = parser.parse_optional_punctuation("(")
        while token_text(parser) not in (":", "{", ")", "}", "loc", ""):
            if operand := parse_defined_value(parser):
                operands.append(operand)
            else:
                cls.parse_field(parser, fields)
            if not parser.parse_optional_punctuation(",") and token_text(parser) != "[":
                break
        if parenthesised:
            parser.parse_punctuation(")")
        return operands, fields

    @classmethod
    def parse_field(cls, parser: Parser, fields: dict[str, Any]) -> None:
        key = parser.parse_identifier()
        parser.parse_punctuation("=")
        fields[key] = _parse_plain(parser)


class Compare(HloOp):
    name = "stablehlo.compare"

    @classmethod
    def parse_field(cls, parser: Parser, fields: dict[str, Any]) -> None:
        key, kind = ("compare_type", "comparison_type") if fields else ("comparison_direction",) * 2
        fields[key] = _enum(kind, parser.parse_identifier())


class Slice(HloOp):
    name = "stablehlo.slice"

    @classmethod
    def parse_field(cls, parser: Parser, fields: dict[str, Any]) -> None:
        def bounds() -> tuple[int, int, int]:
            start, _, stop = parser.parse_integer(), parser.parse_punctuation(":"), parser.parse_integer()
            return start, stop, parser.parse_integer() if parser.parse_optional_punctuation(":") else 1

        ranges = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, bounds)
        for n, key in enumerate(("start_indices", "limit_indices", "strides")):
            fields[key] = tuple(bound[n] for bound in ranges)


class GetTupleElement(HloOp):
    name = "stablehlo.get_tuple_element"

    @classmethod
    def parse_field(cls, parser: Parser, fields: dict[str, Any]) -> None:
        with parser.in_square_brackets():
            fields["index"] = parser.parse_integer()


class ReducePrecision(HloOp):
    name = "stablehlo.reduce_precision"

    @classmethod
    def parse_field(cls, parser: Parser, fields: dict[str, Any]) -> None:
        _, _, start = parser.parse_keyword("format"), parser.parse_punctuation("="), parser.pos
        if not (match := re.fullmatch(r"e(\d+)m(\d+)", parser.parse_identifier())):
            parser.raise_error("expected a format such as e5m10", start)
        fields.update(exponent_bits=int(match[1]), mantissa_bits=int(match[2]))


class RngBitGenerator(HloOp):
    name = "stablehlo.rng_bit_generator"

    @classmethod
    def parse_field(cls, parser: Parser, fields: dict[str, Any]) -> None:
        _, _, algorithm = parser.parse_keyword("algorithm"), parser.parse_punctuation("="), parser.parse_identifier()
        fields["rng_algorithm"] = _enum("rng_algorithm", algorithm)


class DotGeneral(HloOp):
    name = "stablehlo.dot_general"

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[Sequence[SSAValue], dict[str, Any]]:
        operands, fields = super().parse_head(parser)
        numbers = ", ".join(f"{key} = {list(axes)}" for key, axes in fields.items() if key.endswith("_dimensions"))
        kept = {"dot_dimension_numbers": unregistered_attribute("stablehlo.dot", numbers)}
        if "algorithm" in fields:
            text = ", ".join(f"{key} = {value}" for key, value in fields["algorithm"])
            kept["algorithm"] = unregistered_attribute("stablehlo.dot_algorithm", text)
        return operands, kept

    @classmethod
    def parse_field(cls, parser: Parser, fields: dict[str, Any]) -> None:
        if not (key := parser.parse_optional_keyword_in(("batching_dims", "contracting_dims"))):
            return super().parse_field(parser, fields)
        for before, side in (("=", "lhs"), ("x", "rhs")):
            parser.parse_characters(before)
            fields[f"{side}_{key.removesuffix('_dims')}_dimensions"] = parse_ints(parser)


class Convolution(HloOp):
    name = "stablehlo.convolution"

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[Sequence[SSAValue], dict[str, Any]]:
        def layout(after: str) -> str:
            parser.parse_characters(after)
            return f"[{', '.join(map(str, parser.parse_comma_separated_list(parser.Delimiter.SQUARE, plain)))}]"

        def plain() -> Any:
            return _parse_plain(parser)

        operands = parse_in_parens(parser, lambda: parse_value(parser))
        parser.parse_keyword("dim_numbers")
        numbers = f"{layout('=')}x{layout('x')}->{layout('->')}"
        fields: dict[str, Any] = {"dimension_numbers": unregistered_attribute("stablehlo.conv", numbers)}
        for text in (",", "window", "="):
            parser.parse_characters(text)
        parser.parse_comma_separated_list(parser.Delimiter.BRACES, lambda: cls.parse_field(parser, fields))
        if pairs := fields.pop("pad", None):
            padding: Any = tensor(I64, (len(pairs), 2))
            fields["pad"] = builtin.DenseIntOrFPElementsAttr.from_list(padding, [n for pair in pairs for n in pair])
        return operands, fields


def _parse_dense(parser: Parser) -> tuple[Literal, Attribute]:
    """Unlike xDSL, this keeps a splat as one number. Raises VerifyException for what only xDSL can read."""
    start = parser.pos
    require(_DENSE_REALS.match(parser.lexer.input.content, start), "not dense, or complex")
    parser.parse_keyword("dense")
    with parser.in_angle_brackets():
        elements = [] if token_text(parser) == ">" else parse_elements(parser)
    parser.parse_punctuation(":")
    return typed_literal(parser, start, elements, type := parser.parse_type()), type


class Constant(HloOp):
    name = "stablehlo.constant"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes, start = parser.parse_optional_attr_dict(), parser.pos
        value: Any
        try:
            value, type = _parse_dense(parser)
        except VerifyException:  # a resource, or a type that the conversion will list as unsupported
            rewind(parser, start)
            value = parser.parse_attribute()
            if not isinstance(value, builtin.DenseIntOrFPElementsAttr | builtin.DenseResourceAttr):
                parser.raise_error("expected a dense constant", start)
            type = value.type
        return cls.create(result_types=[type], properties={"value": value}, attributes=attributes)

    def verify_(self) -> None:
        require("value" in self.properties, "it has no value")

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        if isinstance(value := self.properties["value"], Literal):
            emit(printer, f" dense<{value.text()}> : ", self.result_types)
        else:
            emit(printer, " ", value)


class Return(HloOp):
    name = "stablehlo.return"
    traits = traits_def(IsTerminator(), Pure())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = parse_values(parser)
        _parse_result_types(parser)
        return cls.create(operands=operands)


class Reduce(HloOp):
    name = "stablehlo.reduce"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def pair() -> tuple[SSAValue, SSAValue]:
            with parser.in_parens():
                value, _, _ = parse_value(parser), parser.parse_keyword("init"), parser.parse_punctuation(":")
                return value, parse_value(parser)

        inputs, inits = zip(*parser.parse_comma_separated_list(parser.Delimiter.NONE, pair))
        start = parser.pos
        applies = parser.parse_identifier() if parser.parse_optional_keyword("applies") else None
        for text in ("across", "dimensions", "="):
            parser.parse_characters(text)
        properties = {"dimensions": _integers(parse_ints(parser))}
        attributes, types = parser.parse_optional_attr_dict(), _parse_result_types(parser)
        if applies:
            if not (combiner := parser.ctx.get_optional_op(applies)):
                parser.raise_error(f"unknown op '{applies}'", start)
            body = Region(block := Block(arg_types=[inits[0].type] * 2))
            block.add_op(op := combiner.create(operands=block.args, result_types=[inits[0].type]))
            block.add_op(end := Return.create(operands=op.results))
            op.location = end.location = location_at(parser, start)
        else:
            parser.parse_keyword("reducer")
            pairs = [parse_in_parens(parser, lambda: parse_argument(parser)) for _ in inputs]
            body = parser.parse_region([argument for side in zip(*pairs) for argument in side])
        return cls.create(
            operands=inputs + inits, result_types=types, properties=properties, attributes=attributes, regions=[body]
        )


class While(HloOp):
    name = "stablehlo.while"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arguments, inits = parse_bindings(parser)
        _parse_result_types(parser)
        parser.parse_optional_attr_dict_with_keyword()
        regions = [parser.parse_region(arguments) for word in ("cond", "do") if parser.parse_keyword(word)]
        return cls.create(operands=inits, result_types=[init.type for init in inits], regions=regions)


def _parse_sdy_attribute(parser: Parser, name: str) -> Attribute:
    """`<...>`, kept as text."""
    if not (match := _ANGLE_BRACKETS.match(parser.lexer.input.content, parser.pos)):
        parser.raise_error(f"expected a {name} in angle brackets")
    rewind(parser, match.end())
    return unregistered_attribute(f"sdy.{name}", match[1])


class Mesh(HloOp):
    name = "sdy.mesh"

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[Sequence[SSAValue], dict[str, Any]]:
        name, _ = parser.parse_symbol_name(), parser.parse_punctuation("=")
        return (), {"sym_name": name, "mesh": _parse_sdy_attribute(parser, "mesh")}


class ShardingConstraint(HloOp):
    name = "sdy.sharding_constraint"

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[Sequence[SSAValue], dict[str, Any]]:
        return [parse_value(parser)], {"sharding": _parse_sdy_attribute(parser, "sharding")}


class Reshard(ShardingConstraint):
    name = "sdy.reshard"


def _dialect(name: str, special: list[type[Operation]], plain: str) -> Dialect:
    define: Callable[..., Any] = type
    ops = [define(op.title().replace("_", ""), (HloOp,), {"name": f"{name}.{op}"}) for op in plain.split()]
    return Dialect(name, special + ops)


STABLEHLO = _dialect(
    "stablehlo",
    [
        *(Compare, Slice, GetTupleElement, ReducePrecision, RngBitGenerator, DotGeneral, Convolution),
        *(Constant, Return, Reduce, While),
    ],
    """abs add after_all all_gather all_reduce all_to_all and atan2 batch_norm_grad batch_norm_inference
    batch_norm_training bitcast_convert broadcast broadcast_in_dim case cbrt ceil cholesky clamp collective_broadcast
    collective_permute complex composite concatenate convert cosine count_leading_zeros create_token custom_call divide
    dot dynamic_broadcast_in_dim dynamic_conv dynamic_gather dynamic_iota dynamic_pad dynamic_reshape dynamic_slice
    dynamic_update_slice exponential exponential_minus_one fft floor gather get_dimension_size if imag infeed iota
    is_finite log log_plus_one logistic map maximum minimum multiply negate not optimization_barrier or outfeed pad
    partition_id popcnt power real real_dynamic_slice recv reduce_scatter reduce_window remainder replica_id reshape
    reverse rng round_nearest_afz round_nearest_even rsqrt scatter select select_and_scatter send
    set_dimension_size shift_left shift_right_arithmetic shift_right_logical sign sine sort sqrt subtract tan tanh
    transpose triangular_solve tuple uniform_dequantize uniform_quantize xor""",
)
CHLO = _dialect(
    "chlo",
    [type("ChloConstant", (Constant,), {"name": "chlo.constant"})],
    """acos acosh asin asinh atan atanh bessel_i1e conj constant_like cosh digamma erf erf_inv erfc is_inf
    is_neg_inf is_pos_inf lgamma mulhi next_after polygamma ragged_dot sinh square tan top_k zeta""",
)
SDY = Dialect("sdy", [Mesh, ShardingConstraint, Reshard])
