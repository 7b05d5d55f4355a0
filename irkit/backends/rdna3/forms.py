"""Splits an instruction into its form, which is compiled, and its fields, which that code reads when it runs.

`v_add_f32 v1, s2, v3` and `v_add_f32 v7, 1.0, v9` have one form. So a kernel needs a few dozen small functions however
long it is, and finds most of them in the cache.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from irkit.backends.rdna3.state import LANES, Region, Wave
from irkit.core.diagnostics import IrkitError
from irkit.isa.rdna3.constants import constant_bits
from irkit.isa.rdna3.immediates import TYPES as IMMEDIATES
from irkit.isa.rdna3.instruction import Instruction
from irkit.isa.rdna3.layout import Slot
from irkit.isa.rdna3.opcodes import Parameter
from irkit.isa.rdna3.operands import APERTURES, NULL, SCC, VGPR, Off
from irkit.isa.rdna3.semantics import NOTHING, SEMANTICS

_IRRELEVANT = ("offset", "offset0", "offset1", "glc", "slc", "dlc")
_APERTURE_VALUES = [(region << 32) + end for region in (Region.LDS, Region.SCRATCH) for end in (0, (1 << 32) - 1)]


class Operand(NamedTuple):
    """The field with its name is where its register lies in the wave. A scalar source is that register, or zero,
    together with the constant in the fields `NAME.0` and `NAME.1`. An immediate is the field itself."""

    parameter: Parameter
    place: str
    """`vector`, `scalar` or `immediate`."""
    neg: bool = False
    abs: bool = False
    half: int = 0


class Operation(NamedTuple):
    name: str
    side: str
    """`x` or `y` in a dual-issue instruction: it ends the name of each of the operation's fields."""
    operands: tuple[Operand, ...]


class Form(NamedTuple):
    operations: tuple[Operation, ...]
    format: str = ""
    modifiers: tuple[tuple[str, Any], ...] = ()
    fields: tuple[str, ...] = ()
    flushes: bool = False
    """Whether the kernel's mode may ever flush denormals."""


def plain(name: str) -> Form:
    return Form((Operation(name, "", ()),))


def _operand(instruction: Instruction, slot: Slot, side: str, fields: dict[str, int]) -> Operand:
    parameter, code, register = (
        slot.parameter,
        instruction.code_of(slot),
        instruction.registers.get(slot.parameter.name),
    )
    short = parameter.name.removesuffix(side)
    parameter = Parameter({"vsrc1": "src1"}.get(short, short), parameter.type)
    name = parameter.name + side
    if parameter.type in IMMEDIATES or slot.kinds == "l":
        fields[name] = instruction.literal if slot.kinds == "l" else code
        return Operand(Parameter(parameter.name, "b32"), "immediate")
    neg, abs, half = (bit.get(instruction.word) if bit else 0 for bit in (slot.neg, slot.abs, slot.half))
    if register and register.is_vector:
        fields[name] = Wave.VGPRS + (code - VGPR) * LANES
        return Operand(parameter, "vector", bool(neg), bool(abs), half)
    if parameter.is_written:
        fields[name] = Wave.TRASH if code == NULL else code
        return Operand(parameter, "scalar")
    constant = _APERTURE_VALUES[code - min(APERTURES)] if code in APERTURES else 0
    if not register:
        constant = _constant(instruction, slot.parameter, code)
    fields[name] = Wave.SCC if code == SCC else code if register and code < 128 and code != NULL else Wave.ZERO
    fields[f"{name}.0"] = constant & 0xFFFFFFFF
    if parameter.bits == 64:
        fields[f"{name}.1"] = constant >> 32
    return Operand(
        parameter, "scalar", bool(neg), bool(abs), half if instruction.opcode.format.startswith("VOP3") else 0
    )


def _constant(instruction: Instruction, parameter: Parameter, code: int) -> int:
    if "_mix" in instruction.name and instruction.modifiers.get("op_sel_hi", (0, 0, 0))[int(parameter.name[-1])]:
        parameter = Parameter(parameter.name, "f16x2")
    return constant_bits(parameter, code, instruction.literal)


def describe(instruction: Instruction, flushes: bool) -> tuple[Form, list[int]]:
    """Its form, and the value of each field."""
    names, format = instruction.name.split(" :: "), instruction.opcode.format
    if names[0] not in SEMANTICS:
        raise IrkitError(f"{instruction.name} is not emulated")
    if "gds" in instruction.modifiers:
        raise IrkitError("the global data share is not emulated")
    if SEMANTICS[names[0]] == NOTHING:
        return plain("s_nop"), []
    fields: dict[str, int] = {}
    operations = []
    for name, side in zip(names, "xy" if format == "VOPD" else [""]):
        present = [
            slot for key, slot in instruction.slots.items() if key.endswith(side) and instruction.operands[key] != Off()
        ]
        operations.append(Operation(name, side, tuple(_operand(instruction, slot, side, fields) for slot in present)))
    modifiers = {name: value for name, value in instruction.modifiers.items() if name not in _IRRELEVANT}
    if instruction.opcode.unit in ("smem", "vmem", "lds"):
        fields["offset"] = (
            instruction["offset"] if format == "DS" else instruction.modifiers.get("offset", 0) % (1 << 32)
        )
    if instruction.name == "ds_swizzle_b32":  # as a constant, it makes the lanes' moves a shuffle
        modifiers["pattern"] = fields["offset"]
    return Form(tuple(operations), format, tuple(modifiers.items()), tuple(fields), flushes), list(fields.values())
