"""Functions and constants as assembly for Linux or Darwin, as an object file, and linked at an address."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from irkit.core.diagnostics import IrkitError
from irkit.isa import elf
from irkit.isa.arm64.assembler import Line, encode_line, label_offsets
from irkit.isa.arm64.forms import Instruction
from irkit.isa.arm64.table import FORMS

FUNCTION_ALIGNMENT, DATA_ALIGNMENT, PAGE = 16, 64, 4096
_AARCH64, _NOP = 183, bytes.fromhex("1f2003d5")
_PAGE_OF, _WITHIN_PAGE, _CALL = 275, 277, 283
_RELOCATIONS = {"adrp": _PAGE_OF, "add.x.imm": _WITHIN_PAGE, "bl": _CALL}
"""The forms that may name a symbol."""


class Function(NamedTuple):
    name: str
    lines: Sequence[Line]
    """Its labels are its own."""
    binding: int = elf.GLOBAL


class Unit(NamedTuple):
    functions: Sequence[Function]
    constants: Mapping[str, bytes]
    darwin: bool = False

    def symbol(self, name: str) -> str:
        """Whatever an assembler might take for syntax is spelt in hexadecimal."""
        prefix = "_" if self.darwin else ""
        return prefix + re.sub(r"^[\d.]|[^\w.]", lambda x: f"${x[0].encode().hex()}", name, flags=re.ASCII)


def _symbol_in(line: Line) -> str | None:
    if isinstance(line, Instruction) and line.form.name in _RELOCATIONS and isinstance(line.values[-1], str):
        return line.values[-1]
    return None


def _with_last(line: Instruction, value: str | int) -> Instruction:
    return Instruction(line.form, [*line.values[:-1], value])


def _quoted(symbol: str) -> str:
    """Where it could be mistaken for a register."""
    return f'"{symbol}"' if re.fullmatch(r"[a-z]\d+|w?sp|[wx]zr|lr|fp|\$.*", symbol, re.IGNORECASE) else symbol


def _data_lines(data: bytes) -> Iterator[str]:
    words = len(data) // 4
    for start in range(0, words, 4):
        yield "\t.long " + ", ".join(map(hex, struct.unpack_from(f"<{min(4, words - start)}I", data, 4 * start)))
    if len(data) % 4:
        yield "\t.byte " + ", ".join(map(hex, data[4 * words :]))


def _function_lines(unit: Unit, function: Function, local: str) -> Iterator[str]:
    name = _quoted(unit.symbol(function.name))
    yield f"\t.balign {FUNCTION_ALIGNMENT}"
    if function.binding != elf.LOCAL:
        yield f"\t.weak {name}" if function.binding == elf.WEAK and not unit.darwin else f"\t.globl {name}"
    if function.binding == elf.WEAK and unit.darwin:
        yield f"\t.weak_definition {name}"
    yield from [f"{name}:"] if unit.darwin else [f"\t.type {name}, %function", f"{name}:"]
    spellings = {"adrp": "{}@PAGE", "add.x.imm": "{}@PAGEOFF"} if unit.darwin else {"add.x.imm": ":lo12:{}"}
    for line in function.lines:
        if isinstance(line, str):
            yield f"{local}{line}:"
        elif isinstance(line, bytes):
            yield from _data_lines(line)
        elif symbol := _symbol_in(line):
            text = _with_last(line, spellings.get(line.form.name, "{}").format(_quoted(unit.symbol(symbol))))
            yield f"\t{text}".replace("#", "")
        elif line.values and isinstance(line.values[-1], str) and line.form.immediates[-1].codec == "label":
            yield f"\t{_with_last(line, local + line.values[-1])}"
        else:
            yield f"\t{line}"
    yield from [""] if unit.darwin else [f"\t.size {name}, . - {name}", ""]


def print_assembly(unit: Unit) -> str:
    lines = ["\t.text"]
    for n, function in enumerate(unit.functions):
        lines += _function_lines(unit, function, f"L{n}_" if unit.darwin else f".L{n}_")
    if unit.constants:
        lines.append("\t.section __TEXT,__const" if unit.darwin else "\t.section .rodata")
    for name, data in unit.constants.items():
        lines += [f"\t.balign {DATA_ALIGNMENT}", f"{_quoted(unit.symbol(name))}:", *_data_lines(data)]
    return "\n".join([*lines, *([] if unit.darwin else ['\t.section .note.GNU-stack,"",%progbits']), ""])


def build_object(unit: Unit) -> elf.ObjectFile:
    text, constants, relocations, symbols = bytearray(), bytearray(), [], {}
    for name, lines, binding in unit.functions:
        text += _NOP * (-len(text) % FUNCTION_ALIGNMENT // 4)
        start, labels = len(text), label_offsets(lines)
        for line in lines:
            if isinstance(line, Instruction) and (symbol := _symbol_in(line)):
                relocations.append(elf.Relocation(len(text), _RELOCATIONS[line.form.name], unit.symbol(symbol)))
                line = _with_last(line, 0)
            try:
                text += encode_line(line, len(text) - start, labels)
            except ValueError as error:
                raise IrkitError(f"'{name}' is too large, since a branch reaches only 1 MiB: {error}") from None
        symbols[unit.symbol(name)] = ".text", start, len(text) - start, binding, elf.FUNCTION
    for name, data in unit.constants.items():
        constants += bytes(-len(constants) % DATA_ALIGNMENT)
        symbols[unit.symbol(name)] = ".rodata", len(constants), len(data), elf.LOCAL, elf.OBJECT
        constants += data
    outside = [elf.Symbol(name) for name in sorted({x.symbol for x in relocations} - symbols.keys())]
    sections = [
        elf.Section(".text", bytes(text), elf.ALLOCATED | elf.EXECUTABLE, FUNCTION_ALIGNMENT, relocations),
        elf.Section(".rodata", bytes(constants), elf.ALLOCATED, DATA_ALIGNMENT),
        elf.Section(".note.GNU-stack", b""),  # without it, linkers make the stack executable
    ]
    return elf.ObjectFile(_AARCH64, sections, [*(elf.Symbol(name, *x) for name, x in symbols.items()), *outside])


def link(file: elf.ObjectFile, base: int, imports: Mapping[str, int]) -> tuple[bytes, dict[str, int]]:
    """The sections as they lie in memory from `base` on, and the address of each symbol."""
    image, starts = bytearray(), {}
    for section in file.sections:
        image += bytes(-len(image) % section.alignment)
        starts[section.name] = len(image)
        image += section.data
    addresses = {**imports, **{x.name: base + starts[x.section] + x.offset for x in file.symbols if x.section}}
    for section in file.sections:
        for offset, kind, symbol, addend in section.relocations:
            if symbol not in addresses:
                raise IrkitError(f"the code calls '{symbol}', which nothing here defines; link it with '--emit=obj'")
            at, target = starts[section.name] + offset, addresses[symbol] + addend
            value = {
                _PAGE_OF: (target & -PAGE) - (base + at & -PAGE),
                _WITHIN_PAGE: target % PAGE,
                _CALL: target - (base + at),
            }[kind]
            form = FORMS[next(name for name, its_kind in _RELOCATIONS.items() if its_kind == kind)]
            if (bits := form.immediates[-1].encode(value)) is None:
                raise IrkitError(f"'{symbol}' is out of reach")
            struct.pack_into("<I", image, at, struct.unpack_from("<I", image, at)[0] | bits)
    return bytes(image), addresses
