"""Assembles and disassembles RDNA3 and ARM64 code, in LLVM's syntax, and shows what RDNA3 instructions do."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import irkit.isa
from irkit.cli.command import run_command
from irkit.core.diagnostics import IrkitError, Place
from irkit.core.files import write_whole
from irkit.core.source import decode, read_bytes

_ARCHITECTURES = [module.name for module in pkgutil.iter_modules(irkit.isa.__path__) if module.ispkg]
"""Each has `assemble`, `disassemble`, `sizes` and `COMMENT`, and may have `kernel_code` and `pseudocode_of`."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="irkit-mc", description=__doc__)
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="by default, standard input")
    parser.add_argument("--arch", choices=_ARCHITECTURES, default="rdna3", help="by default, rdna3")
    parser.add_argument("-o", dest="output", type=Path, metavar="FILE", help="write the raw bytes, or the text, here")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("-d", "--disassemble", action="store_true", help="read raw bytes")
    modes.add_argument("--hex", action="store_true", help="disassemble bytes written as 0x01,0x02 or as 0102")
    modes.add_argument("--kernel", metavar="NAME", help="disassemble one kernel of an HSA code object")
    modes.add_argument("--semantics", metavar="INSTRUCTION", help="show an RDNA3 instruction's pseudocode and its uop")
    return parser


def _from_hex(text: str, file: str) -> bytes:
    data = bytearray()
    for number, line in enumerate(text.split("\n"), 1):
        for word in re.finditer(r"[^\s,\[\]]+", line.partition("#")[0]):
            try:
                data += bytes([int(word[0], 16)]) if word[0].startswith("0x") else bytes.fromhex(word[0])
            except ValueError:
                raise IrkitError("expected bytes in hexadecimal", Place(file, number, word.start() + 1)) from None
    return bytes(data)


def _listing(isa: Any, code: bytes) -> str:
    """Each instruction as it reads back, with its bytes."""
    lines, start = [], 0
    for text, size in zip(isa.disassemble(code).splitlines(), isa.sizes(code)):
        encoding = ",".join(f"{byte:#04x}" for byte in code[start : start + size])
        start += size
        lines.append(f"{text:<47} {isa.COMMENT} encoding: [{encoding}]")
    return "\n".join(lines)


def _semantics(name: str, pseudocode: str, is_scalar: bool) -> str:
    from irkit.core.text import print_ir
    from irkit.lowering.pseudocode import WAVE, compile_pseudocode

    module = compile_pseudocode(pseudocode, name, 1 if is_scalar else WAVE)
    return "".join(f"// {line}\n" for line in pseudocode.split("\n")) + print_ir(module)


def _result(options: argparse.Namespace) -> str | bytes:
    isa = importlib.import_module(f"irkit.isa.{options.arch}")
    for flag, needed in (("semantics", "pseudocode_of"), ("kernel", "kernel_code")):
        if getattr(options, flag) is not None and not hasattr(isa, needed):
            raise IrkitError(f"{options.arch} has no --{flag}")
    if options.semantics is not None:
        return _semantics(*isa.pseudocode_of(options.semantics))
    file, data = (
        ("<stdin>", sys.stdin.buffer.read()) if options.file == "-" else (options.file, read_bytes(Path(options.file)))
    )
    if options.kernel is not None:
        return isa.disassemble(isa.kernel_code(data, options.kernel))
    if options.disassemble or options.hex:
        return isa.disassemble(_from_hex(decode(data, file), file) if options.hex else data)
    code = isa.assemble(decode(data, file), file)
    return code if options.output else _listing(isa, code)


def _run(argv: Sequence[str] | None) -> int:
    options = _parser().parse_args(argv)
    result = _result(options)
    data = result if isinstance(result, bytes) else "".join(f"{line}\n" for line in result.splitlines()).encode()
    if options.output:
        write_whole(options.output, data)
    else:
        sys.stdout.write(data.decode())
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(lambda: _run(argv))
