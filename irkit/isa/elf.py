"""Writes little-endian ELF64 object files and shared objects, for any machine."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

PROGBITS, SYMTAB, STRTAB, RELA, HASH, DYNAMIC, NOTE, DYNSYM = 1, 2, 3, 4, 5, 6, 7, 11
WRITABLE, ALLOCATED, EXECUTABLE, _INFO_LINK = 1, 2, 4, 0x40
LOCAL, GLOBAL, WEAK = range(3)
UNTYPED, OBJECT, FUNCTION = range(3)
_RELOCATABLE, _SHARED, _HEADER_BYTES, _SEGMENT_BYTES = 1, 3, 64, 56
PAGE = 4096


class Relocation(NamedTuple):
    offset: int
    kind: int
    symbol: str
    addend: int = 0


class Section(NamedTuple):
    name: str
    data: bytes
    flags: int = 0
    alignment: int = 1
    relocations: Sequence[Relocation] = ()
    kind: int = PROGBITS
    link: int = 0
    info: int = 0
    entry_bytes: int = 0


class Symbol(NamedTuple):
    name: str
    section: str | None = None
    """None if another object defines it."""
    offset: int = 0
    size: int = 0
    binding: int = GLOBAL
    kind: int = UNTYPED


class ObjectFile(NamedTuple):
    machine: int
    sections: Sequence[Section]
    symbols: Sequence[Symbol]
    flags: int = 0
    os_abi: int = 0
    abi_version: int = 0


class _Strings(bytearray):
    def add(self, text: str) -> int:
        self.extend(encoded := text.encode() + b"\0")
        return len(self) - len(encoded)


def _symbol_table(symbols: Sequence[Symbol], strings: _Strings, numbers: dict[str, int]) -> bytes:
    return bytes(24) + b"".join(
        struct.pack(
            "<IBxHQQ", strings.add(x.name), x.binding << 4 | x.kind, numbers.get(x.section or "", 0), x.offset, x.size
        )
        for x in symbols
    )


def write_elf(file: ObjectFile, segments: Sequence[bytes] = ()) -> bytes:
    """One string table serves both the symbols and the sections. With segments, each address is its offset."""
    strings, numbers = _Strings(1), {section.name: n for n, section in enumerate(file.sections, 1)}
    symbols = sorted(file.symbols, key=lambda symbol: symbol.binding != LOCAL)  # ELF wants the local ones first
    symbol_numbers, symbol_table = {symbol.name: n for n, symbol in enumerate(symbols, 1)}, len(numbers) + 1
    entries = _symbol_table(symbols, strings, numbers)
    first_global = 1 + sum(symbol.binding == LOCAL for symbol in symbols)
    relocated = [section for section in file.sections if section.relocations]
    string_table = symbol_table + len(relocated) + 1
    sections = [*file.sections, Section(".symtab", entries, 0, 8, (), SYMTAB, string_table, first_global, 24)]
    for name, _, _, _, relocations, *_ in relocated:
        data = b"".join(struct.pack("<QIIq", x.offset, x.kind, symbol_numbers[x.symbol], x.addend) for x in relocations)
        sections.append(Section(f".rela{name}", data, _INFO_LINK, 8, (), RELA, symbol_table, numbers[name], 24))
    names = [strings.add(name) for name in (*(section.name for section in sections), ".strtab")]
    sections.append(Section(".strtab", bytes(strings), kind=STRTAB))

    body, headers = bytearray(_HEADER_BYTES) + b"".join(segments), bytearray(_HEADER_BYTES)
    for start, x in zip(names, sections):
        body += bytes(-len(body) % x.alignment)
        place = len(body) if segments and x.flags & ALLOCATED else 0, len(body), len(x.data)
        headers += struct.pack(
            "<IIQQQQIIQQ", start, x.kind, x.flags, *place, x.link, x.info, x.alignment, x.entry_bytes
        )
        body += x.data
    body += bytes(-len(body) % 8)
    identity = b"\x7fELF\x02\x01\x01" + bytes([file.os_abi, file.abi_version])
    tables = (
        _HEADER_BYTES,
        _SEGMENT_BYTES if segments else 0,
        len(segments),
        _HEADER_BYTES,
        len(sections) + 1,
        string_table,
    )
    kind, first = (_SHARED, _HEADER_BYTES) if segments else (_RELOCATABLE, 0)
    struct.pack_into(
        "<16sHHIQQQI6H", body, 0, identity, kind, file.machine, 1, 0, first, len(body), file.flags, *tables
    )
    return bytes(body + headers)


def write_shared(file: ObjectFile, contents: Callable[[dict[str, int]], Sequence[Section]]) -> bytes:
    """A shared object that exports every symbol and needs no relocation. Given the sections' addresses, `contents`
    makes a note, any read-only data, and last the code, which starts a page."""
    at, count = dict[str, int](), len(file.symbols)
    for _ in range(2):  # no size depends on an address
        own, strings = contents(at), _Strings(1)
        symbols = [x._replace(offset=x.offset + at.get(x.section or "", 0)) for x in file.symbols]
        table = _symbol_table(symbols, strings, {x.name: n for n, x in enumerate(own, 4)})
        chain = struct.pack(f"<{count + 4}I", 1, count + 1, count, 0, *range(count))  # one bucket holds them all
        tags = {4: at.get(".hash"), 5: at.get(".dynstr"), 6: at.get(".dynsym"), 10: len(strings), 11: 24, 0: 0}
        dynamic = b"".join(struct.pack("<QQ", tag, value or 0) for tag, value in tags.items())
        sections = [
            Section(".dynsym", table, ALLOCATED, 8, (), DYNSYM, 3, 1, 24),
            Section(".hash", chain, ALLOCATED, 4, (), HASH, 1, 0, 4),
            Section(".dynstr", bytes(strings), ALLOCATED, kind=STRTAB),
            *own,
            Section(".dynamic", dynamic, ALLOCATED | WRITABLE, PAGE, (), DYNAMIC, 3, 0, 16),
        ]
        end = _HEADER_BYTES + 5 * _SEGMENT_BYTES
        for x in sections:
            at[x.name] = end + -end % x.alignment
            end = at[x.name] + len(x.data)

    def segment(kind: int, access: int, last: Section, alignment: int, start: int | None = None) -> bytes:
        start = at[last.name] if start is None else start
        size = at[last.name] + len(last.data) - start
        return struct.pack("<II6Q", kind, access, start, start, start, size, size, alignment)

    loads = [segment(1, 4, own[-2], PAGE, 0), segment(1, 5, own[-1], PAGE), segment(1, 6, sections[-1], PAGE)]
    segments = [*loads, segment(2, 6, sections[-1], 8), segment(4, 4, own[0], 4)]
    return write_elf(file._replace(sections=sections, symbols=symbols), segments)
