"""An instruction form: its assembly template, which also says where each operand's bits go.

    fmla <vd+>.4s, <vn>.4s, <vm>.s[<u:11,21>]

A register is `<KP>`. The kind K is its letter in assembly, or `p` for an x register whose number 31 means `sp`. The
place P is `d` or `t` (bit 0), `n` (5), `a` (10), `m` (16) or `b` (both `n` and `m`). A register at `d` or marked `=` is
written, one marked `+` is read and written, and any other is read.

An immediate is `<codec:bits*scale>`, with its bits from the highest to the lowest.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

CONDITIONS = "eq ne hs lo mi pl vs vc hi ls ge lt gt le".split()
SP = ZR = 31

_PLACES = {"d": 1, "t": 1, "n": 1 << 5, "a": 1 << 10, "m": 1 << 16, "b": 1 << 5 | 1 << 16}
_FIELD = re.compile(r"<([^>]+)>")


def inverse(condition: str) -> str:
    return CONDITIONS[CONDITIONS.index(condition) ^ 1]


def _bitmasks(width: int) -> dict[int, int]:
    """A logical immediate is a rotated run of ones, repeated to fill the register."""
    codes = {}
    for size in (2, 4, 8, 16, 32, 64)[: width.bit_length() - 1]:
        full, repeat = (1 << size) - 1, ((1 << width) - 1) // ((1 << size) - 1)
        for ones in range(1, size):
            run = (1 << ones) - 1
            for turn in range(size):
                value = ((run >> turn | run << size - turn) & full) * repeat
                codes[value] = (size == 64) << 12 | turn << 6 | -2 * size & 63 | ones - 1
    return codes


def _small_floats() -> dict[float, int]:
    return {(-1) ** (n >> 7) * (16 + n % 16) * 2.0 ** (((n >> 4 & 7) ^ 4) - 7): n for n in range(256)}


_TABLES: dict[str, Callable[[int], Mapping[Any, int]]] = {
    "cond": lambda _: {name: n for n, name in enumerate(CONDITIONS)},
    "unless": lambda _: {name: n ^ 1 for n, name in enumerate(CONDITIONS)},
    "mask": _bitmasks,
    "float": lambda _: _small_floats(),
    "left": lambda width: {n: (width - n) << 6 | width - 1 - n for n in range(1, width)},
    "right": lambda width: {n: width - n for n in range(1, width + 1)},
}
"""The codecs that are not plain `u`nsigned or `s`igned numbers, or a `label`'s distance. Some end in a width."""


@cache
def _table(codec: str) -> tuple[Mapping[Any, int], Mapping[int, Any]]:
    name = codec.rstrip("0123456789")
    codes = _TABLES[name](int(codec[len(name) :] or 0))
    return codes, {code: value for value, code in codes.items()}


class Register:
    def __init__(self, text: str) -> None:
        self.kind, self.place, mark = text[0], _PLACES[text[1]], text[2:]
        self.bank = "x" if self.kind in "wxp" else "v"
        self.written = bool(mark) or text[1] == "d"
        self.read = mark == "+" or not self.written
        self.mask = 31 * self.place

    def encode(self, number: int) -> int | None:
        return number * self.place

    def decode(self, word: int) -> int | None:
        number = word // (self.place & -self.place) & 31
        return number if word & self.mask == number * self.place else None

    def text(self, number: int) -> str:
        if number == 31 and self.bank == "x":
            return "sp" if self.kind == "p" else f"{self.kind}zr"
        return f"{self.kind.replace('p', 'x')}{number}"

    def parse(self, text: str) -> int | None:
        return next((number for number in range(32) if self.text(number) == text.lower()), None)


class Immediate:
    def __init__(self, text: str) -> None:
        self.codec, _, rest = text.partition(":")
        bits, _, scale = rest.partition("*")
        spans = [[int(bit) for bit in span.split("-")] for span in bits.split(",")]
        self.spans = [(span[-1], span[0] - span[-1] + 1) for span in reversed(spans)]
        """The position and the length of each run of bits, the least significant first."""
        self.scale, self.width = int(scale or 1), sum(length for _, length in self.spans)
        self.mask = sum((1 << length) - 1 << at for at, length in self.spans)
        self.lowest = {"u": 0, "s": -(1 << self.width - 1), "label": -(1 << self.width - 1)}.get(self.codec)

    def encode(self, value: Any) -> int | None:
        """None if the field cannot hold the value."""
        if self.lowest is None:
            code = _table(self.codec)[0].get(value) if isinstance(value, float) == (self.codec == "float") else None
        elif type(value) is int and value % self.scale == 0:
            code = value // self.scale if 0 <= value // self.scale - self.lowest < 1 << self.width else None
        else:
            code = None
        if code is None:
            return None
        word = 0
        for at, length in self.spans:
            word, code = word | (code & (1 << length) - 1) << at, code >> length
        return word

    def decode(self, word: int) -> Any:
        code = 0
        for at, length in reversed(self.spans):
            code = code << length | word >> at & (1 << length) - 1
        if self.lowest is None:
            return _table(self.codec)[1].get(code)
        return ((code - self.lowest) % (1 << self.width) + self.lowest) * self.scale

    def text(self, value: Any) -> str:
        if self.codec == "label" and isinstance(value, int):
            return f"#{value}"
        return hex(value) if self.codec.startswith("mask") else str(value)

    def parse(self, text: str) -> Any:
        """A label stays a string."""
        text = text.removeprefix("#")
        try:
            value = float(text) if self.codec == "float" else int(text, 0)
        except ValueError:
            if self.codec == "label":
                return text
            value = text.lower()  # type: ignore[assignment]
        return value if self.encode(value) is not None else None


_field = cache(lambda text: Immediate(text) if ":" in text else Register(text))


class Form:
    """`effects` are words: `load`, `store`, `branch`, `sets` and `tests` (the flags), and `control` (of the
    floating-point mode)."""

    def __init__(self, name: str, template: str, bits: int, effects: str = "", size: int = 0) -> None:
        self.name, self.template, self.bits, self.effects = name, template, bits, frozenset(effects.split())
        self.size = size
        """The bytes of memory that it reads or writes."""
        pieces = _FIELD.split(template)
        self.literals: list[str] = pieces[::2]
        self.fields: list[Register | Immediate] = [_field(text) for text in pieces[1::2]]

    @cached_property
    def immediates(self) -> list[Immediate]:
        return [field for field in self.fields if isinstance(field, Immediate)]

    @cached_property
    def mask(self) -> int:
        """The bits that identify the form."""
        return 0xFFFFFFFF - sum(field.mask for field in self.fields)

    def takes(self, *immediates: Any) -> bool:
        return all(field.encode(value) is not None for field, value in zip(self.immediates, immediates))


class Instruction(NamedTuple):
    form: Form
    values: Sequence[Any]
    """One for each field. A string in a numeric field is a label or a symbol."""

    def encode(self) -> int:
        word = self.form.bits
        for field, value in zip(self.form.fields, self.values, strict=True):
            if (bits := field.encode(value)) is None:
                raise ValueError(f"{value} is out of range for '{self.form.name}'")
            word |= bits
        return word

    def __str__(self) -> str:
        texts = [field.text(value) for field, value in zip(self.form.fields, self.values)]
        return "".join(literal + text for literal, text in zip(self.form.literals, [*texts, ""]))
