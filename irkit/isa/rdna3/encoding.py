"""From operands to bits and back. Decoding checks its result by encoding it again, so both accept the same things."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

from irkit.core.diagnostics import IrkitError, suggestion
from irkit.isa.rdna3 import immediates
from irkit.isa.rdna3.constants import encode_constant
from irkit.isa.rdna3.formats import DPP_CODES, FORMATS, LITERAL_CODE, VOPD_Y_BITS
from irkit.isa.rdna3.instruction import Instruction
from irkit.isa.rdna3.layout import DPP16_CONTROLS, Layout, Slot, layout_of, slots_in
from irkit.isa.rdna3.limits import check_limits
from irkit.isa.rdna3.opcodes import BY_NAME, Opcode, opcode_at
from irkit.isa.rdna3.operands import ANY_WIDTH, NULL, VCC, Label, Literal, Modified, Off, Register

_KINDS = {"v": "a VGPR", "s": "a scalar register", "c": "an inline constant", "l": "a literal", "o": "off"}
_SUFFIXES = ("_e64_dpp", "_e64", "_e32", "_dpp", "")


class Half(NamedTuple):
    """One of the two operations of a dual-issue instruction."""

    name: str
    operands: tuple[Any, ...]


class _Encoder:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.format, self.word = layout, FORMATS[layout.opcode.format], layout.blank
        self.literal: int | None = None
        self.target: Label | None = None

    def run(self, operands: Sequence[Any], modifiers: Mapping[str, Any]) -> Instruction:
        layout = self.layout
        operands, modifiers = self.spelt_out(list(operands), dict(modifiers))
        self.modifiers(modifiers)
        self.addressing(operands)
        slots = slots_in(layout, self.word)
        if len(operands) != len(slots):
            names = ", ".join(slot.parameter.name for slot in slots)
            listed = f" ({names})" if slots else ""
            raise IrkitError(f"expected {len(slots)} operands{listed}, not {len(operands)}")
        for slot, operand in zip(slots, operands):
            try:
                self.operand(slot, operand)
            except IrkitError as error:
                raise IrkitError(f"{slot.parameter.name}: {error.message}") from None
        word, size = self.word, layout.size
        if self.literal is not None:
            word, size = word | self.literal << 8 * size, size + 4
        check_limits(instruction := Instruction(layout, word, size, self.target))
        return instruction

    def spelt_out(self, operands: list[Any], modifiers: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Undoes the shorthands of the syntax."""
        opcode = self.layout.opcode
        if opcode.name == "s_endpgm" and not operands:
            return [0], modifiers
        if modifiers and not operands and opcode.parameters and opcode.parameters[0].type in immediates.PARTS:
            return [immediates.pack(opcode.parameters[0].type, modifiers)], {}
        if opcode.format == "SMEM" and opcode.parameters and len(operands) == 2:
            return [*operands, Register(NULL)], modifiers
        if opcode.format == "SMEM" and len(operands) == 3 and isinstance(operands[2], Integral):
            if "offset" in modifiers:
                raise IrkitError("there are two offsets")
            return [*operands[:2], Register(NULL)], modifiers | {"offset": operands[2]}
        return operands, modifiers

    def modifiers(self, modifiers: Mapping[str, Any]) -> None:
        known, taken = self.layout.modifiers, dict[Any, str]()
        for name, value in modifiers.items():
            if name not in known:
                raise IrkitError(f"it cannot take the modifier '{name}'{suggestion(name, known)}")
            if taken.setdefault(known[name].fields, name) != name:
                raise IrkitError(f"'{name}' cannot go with '{taken[known[name].fields]}'")
            self.word = known[name].encode(self.word, value)
        if "gds" in self.layout.opcode.flags and not modifiers.get("gds"):
            raise IrkitError("it needs the modifier 'gds'")
        self.selected = "op_sel" in modifiers

    def addressing(self, operands: Sequence[Any]) -> None:
        """Sets the fields that the other operands' widths depend on."""
        if self.format.name in ("GLOBAL", "SCRATCH") and operands:
            self.word = self.format["saddr"].set(self.word, NULL * (operands[-1] == Off()))
        if self.format.name == "SCRATCH":
            address = operands[1:2] if self.layout.slots[0].parameter.name == "vdst" else operands[:1]
            self.word = self.format["sve"].set(self.word, address != [Off()])

    def operand(self, slot: Slot, operand: Any) -> None:
        if isinstance(operand, Modified):
            for name, bit in (("neg", slot.neg), ("abs", slot.abs)):
                if getattr(operand, name):
                    if not bit:
                        raise IrkitError(f"it cannot take the modifier '{name}'")
                    self.word = bit.set(self.word, 1)
            operand = operand.source
        if slot.parameter.type in immediates.TYPES:
            code = self.immediate(slot, operand)
        elif isinstance(operand, Register):
            return self.register(slot, operand)
        elif isinstance(operand, Off):
            self.require(slot, "o", operand)
            code = NULL if slot.parameter.name == "saddr" else 0
        else:
            code = self.constant(slot, operand)
        if slot.field:
            self.word = slot.field.set(self.word, code)

    def require(self, slot: Slot, kind: str, operand: Any) -> None:
        if not kind or kind not in slot.kinds:
            raise IrkitError(f"expected {' or '.join(_KINDS[kind] for kind in slot.kinds)}, not {operand!r}")

    def immediate(self, slot: Slot, operand: Any) -> int:
        assert slot.field
        if slot.parameter.type == "branch" and isinstance(operand, Label | str):
            self.target = Label(str(operand))
            return 0
        unsigned = slot.field.width < 16 or self.layout.opcode.name.endswith("_u32")
        return immediates.checked("it", operand, range(0 if unsigned else -(1 << 15), slot.field.mask + 1))

    def constant(self, slot: Slot, operand: Any) -> int:
        number = operand.value if isinstance(operand, Literal) else operand
        if not isinstance(number, Real) or isinstance(number, bool):
            self.require(slot, "", operand)
        number = int(number) if isinstance(number, Integral) else float(number)
        forced = isinstance(operand, Literal) or slot.kinds == "l"
        code, literal = encode_constant(slot.parameter, Literal(number) if forced else number)
        self.require(slot, "c" if literal is None else "l", operand)
        if literal is not None:
            if self.literal not in (None, literal):
                raise IrkitError("an instruction can hold only one literal")
            self.literal = literal
        return code

    def register(self, slot: Slot, register: Register) -> None:
        code, words, field = register.code, -(-slot.parameter.bits // 32), slot.field
        self.require(slot, "v" if register.is_vector else "c" if code == NULL and "c" in slot.kinds else "s", register)
        if not field:
            if register != Register(VCC):
                raise IrkitError(f"expected vcc_lo, not {register}")
            return
        if register.count != words and code not in ANY_WIDTH:
            raise IrkitError(f"expected {words} {'registers' if words > 1 else 'register'}, not {register}")
        if (code >= 128 and not register.is_vector and (slot.parameter.is_written or field.width < 8)) or (
            code == NULL and "o" in slot.kinds
        ):
            raise IrkitError(f"{register} cannot stand here")
        if slot.parameter.name == "vdsty" and code & 1 == self.format["vdstx"].get(self.word) & 1:
            raise IrkitError("of the two destinations, one must be even and the other odd")
        self.word = field.set(self.word, code >> field.shift)
        if register.half is not None and not slot.half:
            raise IrkitError(f"expected a whole register, not {register}")
        if slot.half and register.is_vector:  # a whole register stands for the half that `op_sel` names
            in_number = field.lo <= slot.half.lo <= field.hi
            if in_number and slot.half.get(self.word):
                raise IrkitError(f"the short form reaches only the halves of v0 to v127, not {register}")
            if register.half is not None:
                if self.selected and not in_number and slot.half.get(self.word) != register.half:
                    raise IrkitError(f"op_sel contradicts {register}")
                self.word = slot.half.set(self.word, register.half)


def _encode(layout: Layout, operands: Sequence[Any], modifiers: Mapping[str, Any]) -> Instruction:
    try:
        return _Encoder(layout).run(operands, modifiers)
    except IrkitError as error:
        raise IrkitError(f"{layout.opcode.name}: {error.message}") from None


def split_mnemonic(mnemonic: str) -> tuple[list[Opcode], str]:
    """The opcodes that it may mean, the shortest first, and its suffix."""
    suffix = next(suffix for suffix in _SUFFIXES if mnemonic.endswith(suffix))
    opcodes = BY_NAME.get(name := mnemonic.removesuffix(suffix), [])
    if not opcodes:
        raise IrkitError(f"there is no instruction '{mnemonic}'{suggestion(name, BY_NAME)}")
    if suffix.startswith("_e"):
        opcodes = [opcode for opcode in opcodes if opcode.format.startswith("VOP3") == suffix.startswith("_e64")]
    if not opcodes:
        raise IrkitError(f"{name} has no {suffix} form")
    return opcodes, suffix


def build(mnemonic: str, operands: Sequence[Any], modifiers: Mapping[str, Any]) -> Instruction | Half:
    """In the shortest form that holds the operands, unless the mnemonic's suffix chooses one."""
    opcodes, suffix = split_mnemonic(mnemonic)
    if opcodes[0].format.startswith("VOPD"):
        if modifiers or len(operands) != len(opcodes[0].parameters):
            raise IrkitError(f"{mnemonic}: expected {len(opcodes[0].parameters)} operands and no modifiers")
        return Half(opcodes[0].name, tuple(operands))
    dpp = "dpp8" if "dpp8" in modifiers else "dpp16" if modifiers.keys() & DPP16_CONTROLS else ""
    if dpp and ("dpp" not in opcodes[0].flags or suffix in ("_e32", "_e64")):
        raise IrkitError(f"{mnemonic} cannot take DPP")
    if suffix.endswith("_dpp") and not dpp:
        raise IrkitError(f"{mnemonic} needs dpp8 or one of {', '.join(DPP16_CONTROLS)}")
    for opcode in opcodes[:-1]:
        try:
            return _encode(layout_of(opcode, dpp), operands, modifiers)
        except IrkitError:
            continue
    return _encode(layout_of(opcodes[-1], dpp), operands, modifiers)


def dual(x: Half, y: Half) -> Instruction:
    """`x :: y`."""
    if not (isinstance(x, Half) and isinstance(y, Half)):
        raise IrkitError("both halves of a dual-issue instruction must be v_dual_ instructions")
    first, second = BY_NAME[x.name][0], BY_NAME[y.name][-1]
    opcode = opcode_at("VOPD", first.code << VOPD_Y_BITS | second.code)
    if not opcode:
        raise IrkitError(f"{x.name} can only be the second half")
    return _encode(layout_of(opcode), [*x.operands, *y.operands], {})


def _layout_at(word: int) -> Layout:
    for format in FORMATS.values():
        if word & format.fixed_mask == format.fixed and (opcode := opcode_at(format.name, format["op"].get(word))):
            return layout_of(opcode, DPP_CODES.get(format["src0"].get(word), "") if "dpp" in opcode.flags else "")
    raise IrkitError("no opcode has these bits")


def decode(data: bytes, offset: int = 0) -> Instruction:
    """The instruction that starts at `offset`."""
    window = bytes(data[offset : offset + 12])
    word, size = int.from_bytes(window, "little"), 4
    try:
        layout = _layout_at(word)
        found = Instruction(layout, word, size := layout.size)
        if any("l" in slot.kinds and found.code_of(slot) == LITERAL_CODE for slot in layout.slots):
            size += 4
        if size > len(window):
            raise IrkitError("the code ends inside it")
        found = Instruction(layout, word & (1 << 8 * size) - 1, size)
        if _encode(layout, list(found.operands.values()), found.modifiers) != found:
            raise IrkitError(f"{found.name} has bits set that mean nothing to it")
    except IrkitError as error:
        raise IrkitError(f"invalid instruction {window[:size].hex()} at offset {offset:#x}: {error.message}") from None
    return found
