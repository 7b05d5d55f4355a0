"""An instruction is its bits. Its operands, its modifiers and its text are read from them."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from irkit.core.diagnostics import IrkitError
from irkit.isa.rdna3 import immediates
from irkit.isa.rdna3.constants import constant_text, decode_constant
from irkit.isa.rdna3.formats import FORMATS, LITERAL_CODE
from irkit.isa.rdna3.layout import Layout, Slot, slots_in
from irkit.isa.rdna3.opcodes import Opcode, halves
from irkit.isa.rdna3.operands import (
    INLINE_FLOATS,
    INLINE_INTEGERS,
    NULL,
    VCC,
    VGPR,
    Label,
    Modified,
    Off,
    Register,
    register_at,
)


@dataclass(frozen=True, repr=False)
class Instruction:
    layout: Layout = field(compare=False)
    word: int
    """All its bits, with those of its DPP word or its literal."""
    size: int
    target: Label | None = None
    """Where it branches to, until it is assembled."""

    @property
    def opcode(self) -> Opcode:
        return self.layout.opcode

    @property
    def name(self) -> str:
        return self.layout.opcode.name

    @property
    def literal(self) -> int:
        return self.word >> 8 * self.layout.size

    def __bytes__(self) -> bytes:
        if self.target:
            raise IrkitError(f"'{self}' has no bytes until it is assembled with its label")
        return self.word.to_bytes(self.size, "little")

    def __getitem__(self, name: str) -> int:
        """A field of its format."""
        return FORMATS[self.opcode.format][name].get(self.word)

    @cached_property
    def slots(self) -> dict[str, Slot]:
        return {slot.parameter.name: slot for slot in slots_in(self.layout, self.word)}

    @cached_property
    def operands(self) -> dict[str, Any]:
        """By parameter name, in assembly order."""
        return {name: self._operand(slot) for name, slot in self.slots.items()}

    @cached_property
    def modifiers(self) -> dict[str, Any]:
        values = {name: modifier.decode(self.word) for name, modifier in self.layout.modifiers.items()}
        return {name: value for name, value in values.items() if value is not None}

    @cached_property
    def registers(self) -> dict[str, Register]:
        """The operands that are registers, without `neg` and `abs`."""
        sources = {name: x.source if isinstance(x, Modified) else x for name, x in self.operands.items()}
        return {name: source for name, source in sources.items() if isinstance(source, Register)}

    def code_of(self, slot: Slot) -> int:
        """As a nine-bit source field would hold it."""
        if not slot.field:
            return LITERAL_CODE if slot.kinds == "l" else VCC
        code = slot.field.get(self.word) << slot.field.shift
        if slot.parameter.name == "vdsty":
            code |= ~self["vdstx"] & 1
        if slot.kinds == "v" and slot.field.width < 9:
            code += VGPR
        return slot.half.set(code << slot.field.lo, 0) >> slot.field.lo if code >= VGPR and slot.half else code

    def _operand(self, slot: Slot) -> Any:
        parameter, code = slot.parameter, self.code_of(slot)
        if parameter.type in immediates.TYPES:
            return self.target or code
        if slot.kinds == "o" or (code == NULL and "o" in slot.kinds):
            return Off()
        source: Any
        if slot.kinds == "l":
            source = self.literal
        elif code in INLINE_INTEGERS or code in INLINE_FLOATS or code == LITERAL_CODE:
            source = decode_constant(parameter, code, self.literal)
        elif slot.half and code >= VGPR:
            source = Register(code, half=slot.half.get(self.word))
        else:
            source = register_at(code, -(-parameter.bits // 32))
        neg, abs = (bool(bit and bit.get(self.word)) for bit in (slot.neg, slot.abs))
        return Modified(source, neg, abs) if neg or abs else source

    def __repr__(self) -> str:
        texts = {name: _operand_text(self.slots[name], operand) for name, operand in self.operands.items()}
        if self.opcode.format == "VOPD":
            sides = [", ".join(text for name, text in texts.items() if name[-1] == side) for side in "xy"]
            return " :: ".join(f"{half.name} {side}" for half, side in zip(halves(self.opcode.code), sides) if half)
        modifiers = dict(self.modifiers)
        if self.opcode.format == "SMEM" and "offset" in modifiers and self["soffset"] == NULL:
            texts["soffset"] = f"{modifiers.pop('offset'):#x}"
        if self.name == "s_setreg_imm32_b32":
            texts["literal"] = constant_text(self.slots["literal"].parameter, self.literal)
        if self.name == "s_endpgm" and not self["simm16"]:
            texts = {}
        words = [self.layout.mnemonic, ", ".join(texts.values()), *(self._modifier_text(*x) for x in modifiers.items())]
        return " ".join(filter(None, words))

    def _modifier_text(self, name: str, value: Any) -> str:
        if isinstance(value, tuple):
            return f"{name}:[{','.join(map(str, value))}]"
        if (self.name, name) == ("ds_swizzle_b32", "offset"):
            return f"{name}:{immediates.swizzle_text(value)}"
        in_hex = name.endswith("_mask") or self.opcode.format == "SMEM"
        return name if value is True else f"{name}:{value:#x}" if in_hex else f"{name}:{value}"


def _operand_text(slot: Slot, operand: Any) -> str:
    if isinstance(operand, Modified):
        text = _operand_text(slot, operand.source)
        if operand.abs:
            return f"-|{text}|" if operand.neg else f"|{text}|"
        return f"-{text}" if isinstance(operand.source, Register) else f"neg({text})"
    if isinstance(operand, Register | Off | Label):
        return str(operand)
    if slot.parameter.type in immediates.TYPES:
        return immediates.immediate_text(slot.parameter.type, operand)
    return f"{operand:#x}" if slot.kinds == "l" else constant_text(slot.parameter, operand)
