"""One operation's pseudocode, run on a wave: what its names stand for, and the modifiers around it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.ir import SSAValue

from irkit.backends.rdna3.forms import Operand, Operation
from irkit.backends.rdna3.registers import Registers
from irkit.backends.rdna3.state import LANES, Event, Region, Wave, address_of
from irkit.dialects.types import U32, U64, lanes_of
from irkit.isa.rdna3.opcodes import BY_NAME
from irkit.isa.rdna3.operands import EXEC, M0, VCC
from irkit.isa.rdna3.pseudocode import Type
from irkit.isa.rdna3.semantics import SEMANTICS
from irkit.lowering.pseudocode import OPERAND_NAMES, functions
from irkit.lowering.pseudocode.compiler import Compiler
from irkit.lowering.pseudocode.values import BIT, WORD, Value

_SCALAR_STATE = {"EXEC": (EXEC, 64), "VCC": (VCC, 64), "M0": (M0, 32), "SCC": (Wave.SCC, 1), "MODE": (Wave.MODE, 32)}
_EVENTS = {"WAVE_STATUS.ENDED": Event.ENDED, "WAVE_STATUS.IN_BARRIER": Event.AT_BARRIER}
_LANE_RESULTS = ("D0[laneId]", "VCC[laneId]", "D1")
_LISTS = {"NEG": "neg_lo", "OPSEL": "op_sel", "OPSEL_HI": "op_sel_hi"}
_LAST_SGPR = 105

_DPP_SOURCES: dict[str, Callable[[int, Any], int]] = {
    "quad_perm": lambda lane, lanes: lane & 12 | lanes[lane & 3],
    "row_shl": lambda lane, n: lane + n,
    "row_shr": lambda lane, n: lane - n,
    "row_ror": lambda lane, n: (lane - n) % 16,
    "row_mirror": lambda lane, _: 15 - lane,
    "row_half_mirror": lambda lane, _: lane ^ 7,
    "row_share": lambda lane, n: n,
    "row_xmask": lambda lane, n: lane ^ n,
    "dpp8": lambda lane, lanes: lane & 8 | lanes[lane & 7],
}
"""The lane that each reads, within a row of 16."""


class Execution:
    """The machine that the pseudocode compiler sees. `run` only reads registers, and `finish` writes them."""

    def __init__(self, registers: Registers, operation: Operation) -> None:
        self.r, self.v, self.b, self.operation = registers, registers.v, registers.b, operation
        self.modifiers = dict(registers.form.modifiers)
        self.operands = {x.parameter.name: x for x in operation.operands if x.parameter.type != "mask"}
        masks = {x.parameter.is_written: x for x in operation.operands if x.parameter.type == "mask"}
        self.mask_in, self.mask_out = masks.get(False), masks.get(True)
        self.lanes = registers.exec
        """Those that it writes."""
        self.results: dict[str, Value] = {}

    def run(self) -> Execution:
        self.results = Compiler(self.v, self).run(SEMANTICS[self.operation.name], f"<{self.operation.name}>")
        return self

    def field(self, operand: Operand, suffix: str = "") -> SSAValue:
        return self.r.fields[operand.parameter.name + self.operation.side + suffix]

    def operand_named(self, name: str) -> Operand | None:
        return next((self.operands[key] for key in OPERAND_NAMES.get(name, "").split() if key in self.operands), None)

    def words(self, operand: Operand) -> list[SSAValue]:
        r, place, count = self.r, self.field(operand), -(-operand.parameter.bits // 32)
        if operand.place != "scalar":
            return [r.vector(place, n) if operand.place == "vector" else place for n in range(count)]
        if operand.parameter.is_written or operand.parameter.name == "sbase":
            return [r.scalar(place, n) for n in range(count)]
        if count > 2:  # only a constant is this wide, and it repeats
            return [self.field(operand, ".0")] * count
        return [self.b.apply("or", r.scalar(place, n), self.field(operand, f".{n}")) for n in range(count)]

    def read(self, name: str) -> Any:
        r, v, b = self.r, self.v, self.b
        if operand := self.operand_named(name):
            return self.source(operand)
        if name in _SCALAR_STATE:
            place, bits = _SCALAR_STATE[name]
            return v.view(v.of("b64", r.scalar(place), r.scalar(place, 1)), Type("b", bits))
        if name in _LISTS:
            return v.constant(sum(bit << n for n, bit in enumerate(self.modifiers.get(_LISTS[name], ()))), Type("b", 3))
        match name:
            case "laneId":
                return v.of(WORD, r.lane_ids())
            case "VCC[laneId]":
                return v.of(BIT, r.spread(self.words(self.mask_in)[0] if self.mask_in else r.scalar(VCC)))
            case "D0[laneId]" | "EXEC[laneId]" | "D1" | "WAVE_STATUS.ENDED" | "WAVE_STATUS.IN_BARRIER":
                return v.constant(0, BIT)
            case "CLAMP":
                return v.constant("clamp" in self.modifiers, BIT)
            case "OFFSET":
                return v.constant(self.modifiers["pattern"], Type("b", 16))
            case "OFFSET0" | "OFFSET1":
                return v.extract(v.of(WORD, r.fields["offset"]), 8 * int(name[-1]), 8)
            case "ADDR":
                return v.of(WORD, b.apply("add", self.words(self.operands["addr"])[0], r.fields["offset"]))
            case "PC":
                return v.of("u64", b.apply("add", b.cast(r.fields["address"], U64), address_of(Region.IMAGE)))
            case "SRC0" | "DST" if operand := self.operand_named("S0" if name == "SRC0" else "D0"):
                number = self.field(operand)
                if operand.place == "vector":
                    number = b.apply("div", b.apply("sub", number, int(Wave.VGPRS)), LANES)
                return v.of(WORD, number)
        return None

    # Modifiers.

    def source(self, operand: Operand) -> Value:
        v, parameter, modifiers = self.v, operand.parameter, self.modifiers
        words = self.words(operand)
        value = v.of(Type("b", 32 * len(words)), *words)
        if parameter.name == "src0" and modifiers.keys() & _DPP_SOURCES:
            value = self.from_other_lanes(value)
        if parameter.bits == 16:
            value = v.extract(value, 16 * operand.half, 16)
        signs = [(parameter.bits - 1, operand.neg, operand.abs)]
        if self.r.form.format == "VOP3P" and not parameter.is_written:
            value, signs = self.packed(value, operand)
        for bit, neg, abs in signs:
            if neg or abs:
                sign = v.constant(neg, BIT) if abs else v.unary("!", v.extract(value, bit, 1))
                value = v.insert(value, bit, sign)
        return self.flushed(value, operand, 0)

    def packed(self, value: Value, operand: Operand) -> tuple[Value, list[tuple[int, bool, bool]]]:
        """The halves that a VOP3P source selects, and for each sign bit whether it is negated and cleared."""
        v, parameter, n, mixed = (
            self.v,
            operand.parameter,
            int(operand.parameter.name[-1]),
            "_mix" in self.operation.name,
        )
        defaults = {"op_sel": 0, "op_sel_hi": int(not mixed), "neg_lo": 0, "neg_hi": 0}
        low, high, neg_low, neg_high = (self.modifiers.get(key, [x] * 3)[n] for key, x in defaults.items())
        if mixed:
            return value, [(15 if high and not low else 31, operand.neg, operand.abs)]
        if parameter.type.endswith("16x2"):
            value = (
                value if (low, high) == (0, 1) else v.join([v.extract(value, 16 * half, 16) for half in (high, low)])
            )
        elif not parameter.is_float:
            return value, []
        width = int(parameter.element[-2:])
        tops = range(width - 1, parameter.bits, width)
        if n == 2 and not parameter.type.endswith("16x2"):  # on an addend, `neg_hi` means `abs`
            return value, [(bit, neg_low, neg_high and "wmma" in self.operation.name) for bit in tops]
        return value, [(bit, neg_high if bit % 32 == 31 else neg_low, False) for bit in tops]

    def from_other_lanes(self, value: Value) -> Value:
        """DPP. A lane with no source reads zero under `bound_ctrl` and in DPP8, and otherwise writes nothing."""
        r, b, modifiers = self.r, self.b, self.modifiers
        [kind] = modifiers.keys() & _DPP_SOURCES
        in_row = [_DPP_SOURCES[kind](lane % 16, modifiers[kind]) for lane in range(LANES)]
        sources = [lane & 16 | source % 16 for lane, source in enumerate(in_row)]
        valid = b.constant(sum((0 <= source < 16) << lane for lane, source in enumerate(in_row)), U32)
        if not modifiers.get("fi"):
            active = b.apply("and", r.exec, b.constant([1 << source for source in sources], U32, LANES))
            valid = b.apply("and", valid, r.ballot(b.apply("ne", active, 0)))
        rows, banks = modifiers.get("row_mask", 15), modifiers.get("bank_mask", 15)
        self.lanes = b.apply("and", r.exec, sum((rows >> n // 16 & banks >> n // 4 % 4 & 1) << n for n in range(LANES)))
        if kind != "dpp8" and not modifiers.get("bound_ctrl"):
            self.lanes = b.apply("and", self.lanes, valid)
        return self.v.of(value.type, b.apply("select", r.spread(valid), b.shuffle(value.ssa, value.ssa, sources), 0))

    def flushed(self, value: Value, operand: Operand, mode_bit: int) -> Value:
        """The mode has a bit for sources and a bit for results. A transcendental of f32 never keeps a denormal."""
        v, name, element = self.v, self.operation.name, operand.parameter.element
        always = element == "f32" and "transcendental" in BY_NAME[name][0].flags
        if element[0] != "f" or not (always or self.r.form.flushes) or "class" in name or "wmma" in name:
            return value
        type = Type.named(element)
        keeps = v.constant(0) if always else v.extract(self.read("MODE"), mode_bit + (4 if element == "f32" else 6), 1)
        for low in range(0, value.type.bits, type.bits):
            x = v.extract(value, low, type.bits)
            stays = v.binary("||", keeps, functions.exponent(v, v.view(x, type))).ssa
            zero = v.insert(v.constant(0, x.type), type.bits - 1, functions.sign(v, x))
            value = v.insert(value, low, v.select(stays, x, zero))
        return value

    def ignores_scale(self, element: str) -> SSAValue:
        """`mul:` and `div:` do nothing in IEEE mode, or where a result may be denormal."""
        v, mode = self.v, self.read("MODE")
        ieee, keeps = v.extract(mode, 9, 1), v.extract(mode, 5 if element == "f32" else 7, 1)
        always_flushes = element == "f32" and "transcendental" in BY_NAME[self.operation.name][0].flags
        return v.binary("||", ieee, ieee if always_flushes else keeps).ssa

    def result(self, value: Value, operand: Operand) -> Value:
        v, element = self.v, operand.parameter.element
        scale = self.modifiers.get("mul", 1) / self.modifiers.get("div", 1)
        clamps = "clamp" in self.modifiers and "CLAMP" not in SEMANTICS[self.operation.name]
        if operand.parameter.is_float and (clamps or scale != 1):
            type = Type.named(element)
            for low in range(0, value.type.bits, type.bits):
                x = v.view(v.extract(value, low, type.bits), type)
                if scale != 1:
                    x = v.select(self.ignores_scale(element), x, v.binary("*", x, v.constant(scale, type)))
                value = v.insert(value, low, functions.saturate(v, x) if clamps else x)
        return self.flushed(value, operand, 1)

    # Registers by number.

    def register(self, space: str, indices: Sequence[Value]) -> SSAValue:
        """Its place. One that does not exist is a fault, and some other stands in."""
        r, b, number = self.r, self.b, self.v.view(indices[-1], WORD).ssa
        last = b.constant(_LAST_SGPR, U32) if space == "SGPR" else r.scalar(Wave.LAST_VGPR)
        r.fail_with(b.apply("gt", number, last), f"M0 leads beyond the last {space}")
        number = b.apply("min", number, last)
        return number if space == "SGPR" else b.apply("add", b.apply("mul", number, LANES), int(Wave.VGPRS))

    def element(self, place: SSAValue, lane: Value) -> SSAValue | None:
        """None for `laneId`, which is the only lane that differs between lanes."""
        return None if lanes_of(lane.ssa) > 1 else self.b.apply("add", place, self.v.view(lane, WORD).ssa)

    def load(self, space: str, indices: Sequence[Value], bits: int) -> Value:
        place = self.register(space, indices)
        one = place if space == "SGPR" else self.element(place, indices[0])
        value = self.v.of("b32", self.r.scalar(one) if one else self.r.vector(place))
        return self.from_other_lanes(value) if self.modifiers.keys() & _DPP_SOURCES else value

    def store(self, space: str, indices: Sequence[Value], value: Value, mask: SSAValue) -> None:
        place = self.register(space, indices)
        if one := place if space == "SGPR" else self.element(place, indices[0]):
            self.r.set_scalars(one, [value.ssa], mask)
        else:
            self.r.set_vectors(place, [value.ssa], self.b.apply("and", self.lanes, self.r.ballot(mask)))

    def fail(self, condition: SSAValue, message: str) -> None:
        self.r.fail_with(condition, message)

    # Results.

    def finish(self) -> None:
        r, v, b = self.r, self.v, self.b
        for name, value in self.results.items():
            if operand := self.operand_named(name):
                self.write(operand, value)
            elif name in _SCALAR_STATE:
                r.set_scalars(_SCALAR_STATE[name][0], v.words(value))
            elif name == "EXEC[laneId]" or (name in _LANE_RESULTS and self.mask_out):
                place = self.field(self.mask_out) if self.mask_out else EXEC
                r.set_scalars(place, [b.apply("and", r.ballot(value.ssa), self.lanes)])
            elif name == "PC":
                r.set_scalars(Wave.PC, v.words(value))
                r.set_scalars(Wave.EVENT, [Event.JUMPED])
            elif name in _EVENTS:
                r.set_scalars(Wave.EVENT, [_EVENTS[name]])

    def write(self, operand: Operand, value: Value) -> None:
        value = self.result(value, operand)
        if operand.parameter.bits == 16:
            value = self.v.insert(self.v.of("b32", *self.words(operand)), 16 * operand.half, value)
        if operand.place == "scalar":
            self.r.set_scalars(self.field(operand), self.v.words(value))
        else:
            self.r.set_vectors(self.field(operand), self.v.words(value), self.lanes)
