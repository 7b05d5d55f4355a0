"""Parsing the dense constants, locations and resources that xDSL gets wrong or refuses."""

from __future__ import annotations

import re
from math import prod
from typing import Any

from xdsl.dialects import builtin
from xdsl.ir import Attribute
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

_LOCATION_ALIAS = re.compile(r"^[ \t]*(#[\w$.-]+)\s*=\s*loc\b", re.MULTILINE)
_ALIAS = re.compile(r"[#!][\w$.-]+")

MAX_SPLAT_BYTES = 1 << 30
"""xDSL writes out every element. The ops for constants have syntax of their own, which keeps a splat as one."""
MAX_ALIAS_PARTS = 1 << 16
"""A few lines of aliases, each naming the last twice, would stand for more text than any disk holds."""
MAX_INTEGER_BITS = 1 << 12


class _Element(Parser._TensorLiteralElement):
    def to_type(self, parser: Any, type: Any) -> Any:
        # In MLIR a hexadecimal integer is the bit pattern of a float. xDSL takes it for its value.
        if isinstance(type, builtin.AnyFloat) and isinstance(self.value, int) and self.span.text.startswith("0x"):
            if self.value >> type.bitwidth:
                parser.raise_error(f"{self.span.text} has too many bits for {type}", self.span)
            return type.unpack(self.value.to_bytes(type.compile_time_size, "little"), 1)[0]
        return super().to_type(parser, type)


def _booleans(data: bytes, count: int) -> list[bool] | None:
    """MLIR packs eight to a byte, and writes a splat as 0x00 or 0xFF. xDSL gives each a byte."""
    if len(data) == count or data in (b"\x00", b"\xff"):
        return [byte != 0 for byte in data]
    if len(data) == -(-count // 8):
        return [bool(data[n // 8] >> n % 8 & 1) for n in range(count)]
    return None


def blob_of(attribute: builtin.DenseResourceAttr) -> str | None:
    """A resource's text stays on its handle, which all its uses share. xDSL keeps one table for the whole process."""
    return vars(attribute.resource_handle).get("_irkit_blob")


def resource_bytes(attribute: builtin.DenseResourceAttr) -> bytes:
    """The blob behind a `dense_resource`, without the four bytes that give its alignment."""
    if not (blob := blob_of(attribute)):
        raise VerifyException(f"the resource '{attribute.resource_handle.data}' is not in this file")
    return bytes.fromhex(blob.removeprefix("0x"))[4:]


class FixedAttributes(Parser):
    text: str
    resources: dict[str, builtin.StringAttr]
    early_aliases: dict[int, int] | None
    """Where each location alias that was read ahead of its turn starts and ends."""
    alias_parts: dict[str, int]
    """How many aliases each stands for, itself included."""

    def _parse_optional_integer_or_float_type(self) -> Any:
        start, type = self.pos, super()._parse_optional_integer_or_float_type()
        if isinstance(type, builtin.IntegerType) and type.bitwidth > MAX_INTEGER_BITS:
            self.raise_error(f"an integer type is beyond the limit of {MAX_INTEGER_BITS} bits", start)
        return type

    def _parse_tensor_literal_element(self) -> Parser._TensorLiteralElement:
        element = super()._parse_tensor_literal_element()
        return _Element(element.is_negative, element.value, element.span)

    def parse_optional_builtin_int_or_float_attr(self) -> Any:
        start, number = self.pos, super().parse_optional_builtin_int_or_float_attr()
        if number is not None and isinstance(number.type, builtin.Float80Type | builtin.Float128Type):
            self.raise_error(f"{number.type} constants are not supported", start)  # xDSL could not print them
        return number

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> Any:
        start = self.pos
        self.parse_punctuation("<", " in dense attribute")
        if self._current_token.text not in ("[", ">"):
            content = self.parse_optional_str_literal() or self._parse_tensor_literal_element()
            self.parse_punctuation(">", " in dense attribute")
            shaped = type or (self.parse_punctuation(":", " in dense attribute") and self._parse_dense_literal_type())
            count = prod(shaped.get_shape())
            size = count * shaped.element_type.compile_time_size
            if size > MAX_SPLAT_BYTES and (not isinstance(content, str) or len(content) < size // 4):
                self.raise_error("this splat is beyond the limit of 1 GiB; use a constant op's custom form", start)
            if not isinstance(content, str):  # xDSL would convert a splat once for each element
                return builtin.DenseIntOrFPElementsAttr.from_list(shaped, [content.to_type(self, shaped.element_type)])
            if shaped.element_type == builtin.i1:
                if (values := _booleans(bytes.fromhex(content.removeprefix("0x")), count)) is None:
                    self.raise_error(f"the data does not hold {count} booleans", start)
                return builtin.DenseIntOrFPElementsAttr.from_list(shaped, values)
        self._resume_from(start)
        return super().parse_dense_int_or_fp_elements_attr(type)

    def _parse_location(self) -> Any:
        token = self._current_token
        if token.kind is Kind.HASH_IDENT:
            if token.text not in self.attribute_aliases and self.early_aliases is None:
                self._read_aliases_ahead()
            if isinstance(known := self.attribute_aliases.get(token.text), builtin.LocationAttr):
                self._consume_token()
                return known
        if self.parse_optional_keyword("fused"):
            metadata: Attribute = builtin.NoneAttr()
            if self.parse_optional_punctuation("<"):
                metadata = self.parse_attribute()
                self.parse_punctuation(">")
            parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
            return builtin.FusedLoc(builtin.ArrayAttr(parts), metadata)
        return self._parse_file_range() or super()._parse_location()

    def _parse_file_range(self) -> builtin.FileLineColLoc | None:
        """`"f":1`, `"f":1:2`, `"f":1:2 to :5` or `"f":1:2 to 3:4`. xDSL has no ranges, so we keep the start."""
        start, file = self.pos, self.parse_optional_str_literal()
        if file is None or not self.parse_optional_punctuation(":"):
            self._resume_from(start)
            return None
        line = self.parse_integer(False, False)
        column = self.parse_integer(False, False) if self.parse_optional_punctuation(":") else 0
        if self.parse_optional_keyword("to"):
            self.parse_optional_integer(False, False)
            self.parse_punctuation(":")
            self.parse_integer(False, False)
        return builtin.FileLineColLoc(builtin.StringAttr(file), builtin.IntAttr(line), builtin.IntAttr(column))

    def _read_aliases_ahead(self) -> None:
        """MLIR prints location aliases after the ops that use them."""
        position = self.pos
        self.early_aliases = {}
        for match in _LOCATION_ALIAS.finditer(self.text, position):
            self._resume_from(match.start(1))
            self._define_alias()
            self.early_aliases[match.start(1)] = self.pos
        self._resume_from(position)

    def _parse_alias_def(self) -> None:
        if self.early_aliases and self.pos in self.early_aliases:
            self._resume_from(self.early_aliases[self.pos])
        else:
            self._define_alias()

    def _define_alias(self) -> None:
        start, name = self.pos, self._current_token.text
        super()._parse_alias_def()
        parts = 1 + sum(self.alias_parts.get(used, 0) for used in _ALIAS.findall(self.text, start, self.pos))
        if parts > MAX_ALIAS_PARTS:
            self.raise_error(f"{name} is beyond the limit of {MAX_ALIAS_PARTS} aliases within one", start)
        self.alias_parts[name] = parts

    def _parse_handle(self) -> builtin.StringAttr:
        name = self.parse_identifier(context_msg=" for a resource")
        return self.resources.setdefault(name, builtin.StringAttr(name))

    def _parse_builtin_dense_resource_attr(self) -> builtin.DenseResourceAttr:
        with self.in_angle_brackets():
            handle = self._parse_handle()
        self.parse_punctuation(":")
        if not isinstance(type := self.parse_type(), builtin.ShapedType):
            self.raise_error(f"a dense resource needs a shaped type, not {type}")
        return builtin.DenseResourceAttr.from_params(handle, type)

    def _parse_resource(self, dialect_name: str, interface: Any) -> None:
        handle = self._parse_handle()
        self.parse_punctuation(":")
        start, blob = self.pos, self.parse_str_literal()
        if not re.fullmatch(r"0x[0-9A-Fa-f]*", blob) or len(blob) % 2:
            self.raise_error("a resource must be a string of hexadecimal bytes", start)
        vars(handle)["_irkit_blob"] = blob

    def _parse_external_resources(self) -> None:
        """They are for tools, such as a reproducer's pipeline, and say nothing about the IR."""

        def entry() -> None:
            self.parse_identifier_or_str_literal()
            self.parse_punctuation(":")
            if self.parse_optional_comma_separated_list(self.Delimiter.BRACES, entry) is None:
                self.parse_attribute()

        self.parse_comma_separated_list(self.Delimiter.BRACES, entry)
