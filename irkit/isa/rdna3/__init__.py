"""The RDNA3 instruction set (gfx1100, wave32): its assembler and disassembler, and all the names of `dsl`."""

from typing import Any

from irkit.core.diagnostics import IrkitError
from irkit.isa.rdna3 import dsl
from irkit.isa.rdna3.assembler import assemble, disassemble, instructions
from irkit.isa.rdna3.encoding import decode, split_mnemonic
from irkit.isa.rdna3.instruction import Instruction

__all__ = ["Instruction", "assemble", "decode", "disassemble", "instructions"]
__all__ += dsl.__all__

COMMENT = ";"


def sizes(code: bytes) -> list[int]:
    return [instruction.size for instruction in instructions(code)]


def kernel_code(code_object: bytes, name: str) -> bytes:
    from irkit.isa.rdna3.code_object import read_kernel

    kernel = read_kernel(code_object, name)
    return kernel.image[kernel.code[0].start : kernel.code[0].stop]


def pseudocode_of(mnemonic: str) -> tuple[str, str, bool]:
    """The instruction's own name, what it does, and whether it does that once for a whole wave."""
    from irkit.isa.rdna3.semantics import SEMANTICS

    name = split_mnemonic(mnemonic.lower())[0][0].name
    if name not in SEMANTICS:
        raise IrkitError(f"{name} is not emulated")
    return name, SEMANTICS[name], name.startswith("s_")


def __getattr__(name: str) -> Any:
    return getattr(dsl, name)
