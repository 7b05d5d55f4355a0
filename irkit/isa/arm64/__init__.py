"""ARM64: the instruction table, and the assembler, disassembler and object files that come from it."""

from irkit.isa.arm64.assembler import assemble, disassemble

__all__ = ["assemble", "disassemble"]

COMMENT = "//"


def sizes(code: bytes) -> list[int]:
    return [4] * (len(code) // 4)
