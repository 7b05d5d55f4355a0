"""A function's stack frame, and the instructions that make it, reach into it and take it down.

From high addresses to low: incoming arguments, the frame record if there are calls, saved registers, `local` memory,
spill slots, outgoing arguments.
"""

from __future__ import annotations

from typing import Any

from irkit.core.diagnostics import IrkitError
from irkit.dialects import arm64
from irkit.dialects.arm64 import CALLEE_SAVED, GENERAL, SCRATCH
from irkit.dialects.mach import RegisterType, SlotType
from irkit.isa.arm64.forms import SP, ZR, Instruction
from irkit.isa.arm64.objects import PAGE
from irkit.isa.arm64.table import FORMS, instruction

FRAME_POINTER, LINK = 29, 30
LARGEST_FRAME = 1 << 22


def _add(target: int, base: int, amount: int) -> list[Instruction]:
    pages, rest = divmod(amount, PAGE)
    high = [instruction("add.x.imm12", target, base, pages)] if pages else []
    return high + ([instruction("add.x.imm", target, target if pages else base, rest)] if rest or not pages else [])


class Frame:
    def __init__(self, function: arm64.Func) -> None:
        sizes, calls, used = dict.fromkeys(("outgoing", "spills", "local", "incoming"), 0), False, set[Any]()
        for block in function.blocks:
            used.update(block.arg_types)
            for op in block.ops:
                used.update(op.result_types)
                calls |= isinstance(op, arm64.Call)
                if isinstance(op, arm64.Frame):
                    area, offset, size = op.immediates
                    sizes[area] = max(sizes[area], offset + size)
        sizes["spills"] = max((sum(x.data) for x in used if isinstance(x, SlotType)), default=0)
        self.units: dict[Any, list[Any]] = {
            bank: sorted(x.data for x in used if isinstance(x, RegisterType) and x.BANK is bank)
            for bank in CALLEE_SAVED
        }
        self.saved = [("x", [FRAME_POINTER, LINK])] if calls else []
        """In pairs, each of which takes 16 bytes."""
        for bank, units in self.units.items():
            kept = [unit for unit in units if unit in CALLEE_SAVED[bank]]
            self.saved += [("x" if bank is GENERAL else "d", kept[n : n + 2]) for n in range(0, len(kept), 2)]
        self.starts, self.size = {}, 0
        for area in ("outgoing", "spills", "local"):
            self.starts[area], self.size = self.size, self.size + sizes[area] + -sizes[area] % 16
        self.starts["incoming"] = self.size + 16 * len(self.saved)
        if self.size > LARGEST_FRAME:
            raise IrkitError.at(function, f"the stack frame has {self.size} bytes, and the limit is {LARGEST_FRAME}")

    def prologue(self) -> list[Instruction]:
        """Each page of a large frame is touched in turn, so that the stack's guard page cannot be stepped over."""
        code = []
        for kind, units in self.saved:
            code.append(instruction(f"{'stp' if len(units) == 2 else 'str'}.{kind}.pre", *units, SP, -16))
            if LINK in units:
                code += _add(FRAME_POINTER, SP, 0)
        pages, rest = divmod(self.size, PAGE)
        code += [instruction("sub.x.imm12", SP, SP, 1), instruction("str.x", ZR, SP, 0)] * pages
        return [*code, instruction("sub.x.imm", SP, SP, rest)] if rest else code

    def epilogue(self) -> list[Instruction]:
        code = _add(SP, SP, self.size) if self.size else []
        for kind, units in reversed(self.saved):
            code.append(instruction(f"{'ldp' if len(units) == 2 else 'ldr'}.{kind}.post", *units, SP, 16))
        return [*code, instruction("ret")]

    def address(self, target: int, area: str, offset: int) -> list[Instruction]:
        return _add(target, SP, self.starts[area] + offset)

    def access(self, verb: str, register: Any, slot: Any) -> list[Instruction]:
        name, offset = f"{verb}.{'x' if register.BANK is GENERAL else 'q'}", self.starts["spills"] + slot.data[0]
        if FORMS[name].takes(offset):
            return [instruction(name, register.data, SP, offset)]
        return [*_add(SCRATCH, SP, offset & -PAGE), instruction(name, register.data, SCRATCH, offset % PAGE)]
