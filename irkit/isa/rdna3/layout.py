"""Where the operands and the modifiers of one opcode lie. Encoder, decoder, printer and parser all follow this."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from irkit.core.diagnostics import IrkitError
from irkit.isa.rdna3.formats import DPP, FORMATS, Field
from irkit.isa.rdna3.immediates import TYPES as IMMEDIATES
from irkit.isa.rdna3.immediates import checked
from irkit.isa.rdna3.opcodes import Opcode, Parameter
from irkit.isa.rdna3.operands import EXEC, NULL


class Slot(NamedTuple):
    """An operand's place, and the bits of its modifiers where it takes them."""

    parameter: Parameter
    field: Field | None
    kinds: str
    neg: Field | None = None
    abs: Field | None = None
    half: Field | None = None


class Modifier(NamedTuple):
    """`values[n]` is stored as `first + n` in the fields, the first of them lowest. One with `digits` is a list."""

    name: str
    fields: tuple[Field, ...]
    values: Sequence[int] = (False, True)
    first: int = 0
    default: int | None = 0
    """The stored value that is not printed."""
    digits: int = 0

    @property
    def width(self) -> int:
        return sum(field.width for field in self.fields)

    def stored(self, word: int) -> int:
        code = 0
        for field in reversed(self.fields):
            code = code << field.width | field.get(word)
        return code

    def store(self, word: int, code: int) -> int:
        for field in self.fields:
            word, code = field.set(word, code), code >> field.width
        return word

    def encode(self, word: int, value: Any) -> int:
        if self.digits:
            bits = self.width // self.digits
            if not isinstance(value, Sequence) or len(value) != self.digits:
                raise IrkitError(f"{self.name} takes a list of {self.digits} numbers")
            value = sum(checked(f"each of {self.name}", x, range(1 << bits)) << bits * n for n, x in enumerate(value))
        elif value is True and len(self.values) > 2:
            raise IrkitError(f"{self.name} needs a value")
        return self.store(word, self.first + self.values.index(checked(self.name, value, self.values)))

    def decode(self, word: int) -> Any:
        """None if it is absent."""
        code = self.stored(word)
        index = (code - self.first) % (1 << self.width)
        if code == self.default or index >= len(self.values):
            return None
        if not self.digits:
            return self.values[index]
        bits = self.width // self.digits
        return tuple(index >> bits * n & (1 << bits) - 1 for n in range(self.digits))


class Layout(NamedTuple):
    opcode: Opcode
    dpp: str
    """`dpp16`, `dpp8` or nothing."""
    mnemonic: str
    size: int
    """In bytes, without a literal."""
    blank: int
    """The bits before any operand or modifier is set."""
    slots: tuple[Slot, ...]
    modifiers: dict[str, Modifier]


_ROW_CONTROLS = {
    "row_shl": (0x101, range(1, 16)),
    "row_shr": (0x111, range(1, 16)),
    "row_ror": (0x121, range(1, 16)),
    "row_mirror": (0x140, (True,)),
    "row_half_mirror": (0x141, (True,)),
    "row_share": (0x150, range(16)),
    "row_xmask": (0x160, range(16)),
}
DPP16_CONTROLS = ("quad_perm", *_ROW_CONTROLS)
_SOURCES = {"src0": 0, "src1": 1, "vsrc1": 1, "src2": 2}


def _number(name: str, field: Field, *, signed: bool = False, default: int | None = 0) -> Modifier:
    first = -(1 << field.width - 1) if signed else 0
    return Modifier(name, (field,), range(first, first + (1 << field.width)), first, default)


def _bit_list(name: str, bits: Sequence[Field], default: int = 0) -> Modifier:
    return Modifier(name, tuple(bits), range(1 << len(bits)), default=default, digits=len(bits))


def _dpp_fields(opcode: Opcode, dpp: str) -> dict[str, Field]:
    return {name: field.moved(8 * FORMATS[opcode.format].size) for name, field in DPP.get(dpp, {}).items()}


def _slot(opcode: Opcode, dpp: str, parameter: Parameter) -> Slot:
    format, extra, name = FORMATS[opcode.format], _dpp_fields(opcode, dpp), parameter.name
    if name not in format.fields:
        return Slot(parameter, None, "l" if name.startswith("literal") else "s")
    if parameter.type in IMMEDIATES:
        return Slot(parameter, format[name], "")
    field, n = extra.get(name) or format[name], _SOURCES.get(name)
    kinds = "s" if parameter.type == "mask" else parameter.kinds or field.kinds
    if dpp and n is not None and parameter.type != "mask":
        kinds = "v" if n < 2 else kinds.replace("l", "")
    slot = Slot(parameter, field, kinds)
    if parameter.bits == 16 and format.name in ("VOP1", "VOP2", "VOPC"):
        slot = slot._replace(half=field.bit(7))
    elif parameter.bits == 16 and format.name == "VOP3":
        slot = slot._replace(half=format["op_sel"].bit(3 if n is None else n))
    signed = parameter.is_float or ("cndmask" in opcode.name and parameter.type != "mask")
    if n is None or (opcode.name, n) == ("v_ldexp_f16", 1):
        return slot
    if "_mix" in opcode.name:
        return slot._replace(neg=format["neg"].bit(n), abs=format["neg_hi"].bit(n))
    if signed and format.name in ("VOP3", "VOP3SD"):
        return slot._replace(neg=format["neg"].bit(n), abs=format["abs"].bit(n) if format.name == "VOP3" else None)
    if signed and dpp == "dpp16" and format.name != "VOP3P":
        return slot._replace(neg=extra[f"neg{n}"], abs=extra[f"abs{n}"])
    return slot


def _alu_modifiers(opcode: Opcode, dpp: str) -> Iterator[Modifier]:
    format, name, parameters = FORMATS[opcode.format], opcode.name, opcode.parameters
    sources = range(sum(p.name in _SOURCES for p in parameters))
    if format.name == "VOP3P":
        if "_iu" not in name and not name.startswith(("v_dot4", "v_dot8", "v_wmma_f32")):
            high = [format["op_sel_hi"].bit(0), format["op_sel_hi"].bit(1), format["op_sel_hi2"]][: len(sources)]
            yield _bit_list("op_sel", [format["op_sel"].bit(n) for n in sources])
            yield _bit_list("op_sel_hi", high, 0 if "_mix" in name else (1 << len(high)) - 1)
        if "_mix" not in name:
            yield _bit_list("neg_lo", [format["neg"].bit(n) for n in sources])
            yield _bit_list("neg_hi", [format["neg_hi"].bit(n) for n in sources])
    elif format.name == "VOP3" and "permlane" in name:
        yield _bit_list("op_sel", [format["op_sel"].bit(n) for n in (0, 1)])
    elif format.name == "VOP3" and any(p.bits == 16 for p in parameters) and "cndmask" not in name:
        bits = sources if name.startswith("v_cmp" if dpp else "v_cmpx") else [*sources, 3]
        yield _bit_list("op_sel", [format["op_sel"].bit(n) for n in (range(4) if "fmac" in name else bits)])
    if "clamp" in opcode.flags:
        yield Modifier("clamp", (format["clamp"],))
    if "omod" in opcode.flags:
        yield Modifier("mul", (format["omod"],), (1, 2, 4))
        yield Modifier("div", (format["omod"],), (2,), 3)


def _memory_modifiers(opcode: Opcode) -> Iterator[Modifier]:
    format = FORMATS[opcode.format]
    if not opcode.parameters and "gds" not in opcode.flags:
        return
    before, after = (("idxen", "offen"), ("tfe",)) if format.name == "MUBUF" else ((), ())
    yield from (Modifier(name, (format[name],)) for name in before)
    for name in ("offset0", "offset1") if "2addr" in opcode.name else ("offset",):
        yield _number(name, format[name], signed=format.name in ("SMEM", "GLOBAL", "SCRATCH"))
    if format.name == "DS":
        if not opcode.name.endswith("permute_b32") and "bvh" not in opcode.name:
            yield Modifier("gds", (format["gds"],))
    elif "atc_probe" not in opcode.name:
        yield from (Modifier(name, (format[name],)) for name in ("glc", "slc", "dlc", *after) if name in format.fields)


def _dpp_modifiers(opcode: Opcode, dpp: str) -> Iterator[Modifier]:
    fields = _dpp_fields(opcode, dpp)
    if dpp == "dpp8":
        yield Modifier("dpp8", (fields["lanes"],), range(1 << 24), default=None, digits=8)
        yield Modifier("fi", (FORMATS[opcode.format]["src0"],), (0, 1), 233, 233)
    elif dpp:
        yield Modifier("quad_perm", (fields["control"],), range(256), default=None, digits=4)
        for name, (first, values) in _ROW_CONTROLS.items():
            yield Modifier(name, (fields["control"],), values, first, None)
        yield from (_number(name, fields[name], default=None) for name in ("row_mask", "bank_mask"))
        yield from (_number(name, fields[name]) for name in ("bound_ctrl", "fi"))


def _mnemonic(opcode: Opcode, dpp: str) -> str:
    long = opcode.format.startswith("VOP3")
    if dpp:
        return opcode.name + ("_e64_dpp" if long else "" if opcode.format == "VOPC" else "_dpp")
    return opcode.name + (("_e64" if long else "_e32") if "e64" in opcode.flags and (long or opcode.parameters) else "")


@cache
def layout_of(opcode: Opcode, dpp: str = "") -> Layout:
    format = FORMATS[opcode.format]
    modifiers = [*_alu_modifiers(opcode, dpp)] if format.name.startswith("VOP3") else []
    modifiers += _memory_modifiers(opcode) if "offset" in format.fields else _dpp_modifiers(opcode, dpp)
    if format.name == "FLAT":
        modifiers[0] = modifiers[0]._replace(values=range(1 << 12))
    blank = format["op"].set(format.fixed, opcode.code)
    if format.name == "FLAT":
        blank = format["saddr"].set(blank, NULL)
    elif format.name == "VOP3P":
        blank = format["op_sel_hi2"].set(format["op_sel_hi"].set(blank, 3), 1)
    elif format.name == "VOP3" and opcode.name.startswith("v_cmpx"):
        blank = format["sdst"].set(blank, EXEC)
    if dpp == "dpp16":
        extra = _dpp_fields(opcode, dpp)
        blank = format["src0"].set(extra["row_mask"].set(extra["bank_mask"].set(blank, 15), 15), 250)
    for modifier in modifiers:
        if modifier.default is not None:
            blank = modifier.store(blank, modifier.default)
    slots = tuple(_slot(opcode, dpp, parameter) for parameter in opcode.parameters)
    size = format.size + 4 if dpp else format.size
    return Layout(opcode, dpp, _mnemonic(opcode, dpp), size, blank, slots, {m.name: m for m in modifiers})


def slots_in(layout: Layout, word: int) -> Sequence[Slot]:
    """Which operands a memory instruction has, and how wide they are, depends on its other fields."""
    format = FORMATS[layout.opcode.format]
    if format.unit != "vmem":
        return layout.slots
    slots = []
    for slot in layout.slots:
        name, words = slot.parameter.name, slot.parameter.bits // 32
        if format.name == "MUBUF":
            if name == "addr":
                words = format["idxen"].get(word) + format["offen"].get(word)
            words += name in ("vdst", "data") and format["tfe"].get(word)
        elif name == "vdst" and "atomic" in layout.opcode.name and not format["glc"].get(word):
            continue
        elif name == "addr" and format.name == "SCRATCH":
            words = format["sve"].get(word)
        elif name == "addr" and format["saddr"].get(word) != NULL:
            words = 1
        parameter = slot.parameter._replace(type=f"b{32 * words}")
        slots.append(slot._replace(parameter=parameter, kinds=slot.kinds if words else "o"))
    return slots
