"""The opcode table: `opcodes.txt`, and the families that follow from a rule."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from irkit.isa.rdna3.formats import FORMATS, VOPD_Y_BITS


class Parameter(NamedTuple):
    """One operand of an opcode. `vcc` and `carry` have no field: they read and write `vcc_lo`."""

    name: str
    type: str
    """Such as `f32`, `f16x2` or `mask`, or the name of a kind of immediate."""
    kinds: str = ""
    """Those that it takes, if they are not all that its field can hold."""
    repeats: str = ""

    @property
    def element(self) -> str:
        return self.type.partition("x")[0]

    @property
    def bits(self) -> int:
        return _bits(self.type)

    @property
    def is_float(self) -> bool:
        return self.type.startswith(("f", "bf"))

    @property
    def is_written(self) -> bool:
        return self.name.startswith(("vdst", "sdst", "sdata", "carry"))


@cache
def _bits(type: str) -> int:
    match = re.fullmatch(r"[a-z]+(\d+)(?:x(\d+))?", type)
    return int(match[1]) * int(match[2] or 1) if match else 32


class Opcode(NamedTuple):
    name: str
    format: str
    code: int
    parameters: tuple[Parameter, ...]
    flags: frozenset[str]
    """`e64`: it has both a short form and a VOP3 form. `dpp`, `clamp`, `omod`: it takes these. `tied`: it reads its
    destination. `transcendental`. `gds`: it needs that modifier."""

    @property
    def unit(self) -> str:
        return FORMATS[self.format].unit


FLOAT_RELATIONS = "f lt eq le gt lg ge o u nge nlg ngt nle neq nlt t".split()
INTEGER_RELATIONS = "f lt eq le gt ne ge t".split()
_COMPARISONS = {"f16": 0, "f32": 16, "f64": 32, "i16": 48, "u16": 56, "i32": 64, "u32": 72, "i64": 80, "u64": 88}
_CLASS_TESTS = {"f16": (125, "f16"), "f32": (126, "b32"), "f64": (127, "b32")}
_VOP3_OFFSETS = {"VOPC": 0, "VOP2": 256, "VOP1": 384}
_ADDRESSES = {
    "FLAT": ("addr:b64", ""),
    "GLOBAL": ("addr:b64", "saddr:b64"),
    "SCRATCH": ("addr:b32", "saddr:b32"),
    "MUBUF": ("", "addr:b64 srsrc:b128 soffset:b32"),
}
"""What stands before and after the data."""


def _parameters(text: str) -> tuple[Parameter, ...]:
    return tuple(Parameter(*re.split("[:/]", word)) for word in text.split() if word != "-")


def _listed() -> Iterator[Opcode]:
    text = Path(__file__).with_name("opcodes.txt").read_text()
    for formats, section in re.findall(r"^\[(.*)\]\n((?:.+\n)+)", text, re.MULTILINE):
        for signature, words, names in re.findall(r"^([^|\n]+)\|?(.*)\n((?: .*\n)+)", section, re.MULTILINE):
            parameters, flags = _parameters(signature), frozenset(words.split())
            for format, (name, code) in product(formats.split(), re.findall(r"(\S+)=(\d+)", names)):
                prefix = "buffer" if format == "MUBUF" else format.lower()
                yield _addressed(Opcode(name.replace("*", prefix), format, int(code), parameters, flags))


def _addressed(opcode: Opcode) -> Opcode:
    if opcode.format not in _ADDRESSES or not opcode.parameters:
        return opcode
    before, after = map(_parameters, _ADDRESSES[opcode.format])
    results, data = ([p for p in opcode.parameters if p.name == name] for name in ("vdst", "data"))
    if opcode.format == "MUBUF" and data:  # an atomic returns its result in the registers of its data
        results = []
    return opcode._replace(parameters=(*results, *(() if "addtid" in opcode.name else before), *data, *after))


def _comparisons() -> Iterator[Opcode]:
    rows = [(f"class_{type}", code, type, classes, "") for type, (code, classes) in _CLASS_TESTS.items()]
    for type, first in _COMPARISONS.items():
        for n, relation in enumerate(FLOAT_RELATIONS if type[0] == "f" else INTEGER_RELATIONS):
            if type not in ("i16", "u16") or relation not in ("f", "t"):
                rows.append((f"{relation}_{type}", first + n, type, type, "clamp" if type[0] == "f" else ""))
    for name, code, left, right, clamp in rows:
        dpp = "" if "64" in left else "dpp"
        flags, sources = frozenset(f"e64 {clamp} {dpp}".split()), f"src0:{left} vsrc1:{right}"
        yield Opcode(f"v_cmp_{name}", "VOPC", code, _parameters(f"carry:mask {sources}"), flags)
        yield Opcode(f"v_cmpx_{name}", "VOPC", code + 128, _parameters(sources), flags)


def _long_form(short: Opcode) -> Opcode:
    names = {"vsrc1": "src1", "vcc": "src2", "carry": "sdst"}
    parameters = tuple(p._replace(name=names.get(p.name, p.name)) for p in short.parameters)
    format = "VOP3SD" if "_co_" in short.name else "VOP3"
    return short._replace(format=format, code=short.code + _VOP3_OFFSETS[short.format], parameters=parameters)


OPCODES = [*_listed(), *_comparisons()]
OPCODES += [_long_form(opcode) for opcode in OPCODES if "e64" in opcode.flags]

BY_NAME: dict[str, list[Opcode]] = {}
"""The short form comes first."""
for _opcode in OPCODES:
    BY_NAME.setdefault(_opcode.name, []).append(_opcode)
_BY_CODE = {(opcode.format, opcode.code): opcode for opcode in OPCODES}


def halves(code: int) -> tuple[Opcode | None, Opcode | None]:
    return _BY_CODE.get(("VOPDX", code >> VOPD_Y_BITS)), _BY_CODE.get(("VOPDY", code & (1 << VOPD_Y_BITS) - 1))


@cache
def opcode_at(format: str, code: int) -> Opcode | None:
    """A VOPD is one opcode, whose parameters are those of its halves with `x` and `y` after their names."""
    if format != "VOPD":
        return _BY_CODE.get((format, code))
    x, y = halves(code)
    if not (x and y):
        return None
    parameters = [p._replace(name=p.name + side) for side, half in (("x", x), ("y", y)) for p in half.parameters]
    return Opcode(f"{x.name} :: {y.name}", format, code, tuple(parameters), frozenset())
