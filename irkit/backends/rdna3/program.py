"""A kernel's code, decoded into the steps that the dispatcher follows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache

import numpy as np

from irkit.backends.rdna3.forms import describe, plain
from irkit.backends.rdna3.handlers import handlers_for
from irkit.backends.rdna3.state import Step
from irkit.core.diagnostics import IrkitError
from irkit.isa.rdna3 import Instruction, decode
from irkit.isa.rdna3.code_object import Kernel
from irkit.isa.rdna3.hazards import Hazard, Pending, advance, merge
from irkit.isa.rdna3.operands import VGPR

_INDIRECT = ("s_setpc_b64", "s_swappc_b64")
_NO_WAY_ON = ("s_endpgm", "s_branch", "s_trap", "s_code_end")
_SETS_MODE = ("s_denorm_mode", "s_setreg_b32", "s_setreg_imm32_b32")


def _target(instruction: Instruction, address: int) -> int | None:
    if not any(parameter.type == "branch" for parameter in instruction.opcode.parameters):
        return None
    return address + 4 + 4 * ((instruction["simm16"] ^ 0x8000) - 0x8000)


def _ends_run(instruction: Instruction) -> bool:
    return instruction.name in (*_NO_WAY_ON, *_INDIRECT) or _target(instruction, 0) is not None


class Program:
    """Nothing that is wrong with an instruction is an error until a wave reaches it."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.code = kernel, kernel.code or (range(len(kernel.image)),)
        self.entry = self.code[0].start
        self.instructions: dict[int, Instruction] = {}
        self.refusals: dict[int, str] = {}
        self.computed: set[int] = set()
        """Where a jump through a register may lead, as far as the code shows."""
        self.jumps_anywhere = False
        self._decode([self.entry])
        if self.jumps_anywhere:
            self._decode([part.start for part in self.code])
        self.addresses = sorted(self.instructions.keys() | self.refusals.keys())
        self.numbers = {address: n for n, address in enumerate(self.addresses)}
        self._lay_out()

    def _successors(self, address: int) -> Iterator[int]:
        if instruction := self.instructions.get(address):
            if instruction.name not in (*_NO_WAY_ON, *_INDIRECT) or self.jumps_anywhere:
                yield address + instruction.size
            if (target := _target(instruction, address)) is not None and self._holds(target):
                yield target
            if instruction.name in _INDIRECT:
                yield from self.computed

    def _holds(self, address: int) -> bool:
        return any(address in part for part in self.code)

    def _decode(self, pending: list[int]) -> None:
        seen = set()
        while pending:
            if (address := pending.pop()) not in seen:
                seen.add(address)
                try:
                    if not self._holds(address):
                        raise IrkitError("the wave ran past the end of its code")
                    instruction = self.instructions[address] = decode(self.kernel.image, address)
                    pending += self._addresses_taken(instruction, address + instruction.size)
                except IrkitError as error:
                    self.refusals[address] = error.message
                pending += self._successors(address)

    def _addresses_taken(self, instruction: Instruction, end: int) -> list[int]:
        """A call takes the address to return to. A compiler takes any other with `s_getpc_b64` and an addition, or
        stores it in the image."""
        taken = [end] if instruction.name in ("s_swappc_b64", "s_call_b64") else []
        if instruction.name in _INDIRECT:
            stored = (int.from_bytes(self.kernel.image[at : at + 8], "little") for at in self.kernel.pointers)
            taken += filter(self._holds, stored)
        if instruction.name == "s_getpc_b64":
            self.jumps_anywhere, was = True, self.jumps_anywhere
            with suppress(IrkitError):
                addition = decode(self.kernel.image, end)
                if addition.name == "s_add_u32" and addition.literal and addition["ssrc0"] == instruction["sdst"]:
                    self.jumps_anywhere, taken = was, list(filter(self._holds, [(end + addition.literal) % (1 << 32)]))
        self.computed.update(taken)
        return taken

    def _lay_out(self) -> None:
        flushes = self.kernel.mode & 0xF0 != 0xF0 or any(x.name in _SETS_MODE for x in self.instructions.values())
        self.steps, forms = np.zeros((len(self.addresses), Step.WORDS), np.uint32), []
        for step, address in zip(self.steps, self.addresses):
            form, step[Step.ADDRESS] = plain("s_trap"), address
            if instruction := self.instructions.get(address):
                try:
                    self._check_registers(instruction)
                    form, fields = describe(instruction, flushes and instruction.opcode.unit == "valu")
                    step[Step.FIELDS : Step.FIELDS + len(fields)] = fields
                    step[Step.NEXT] = self.numbers.get(address + instruction.size, 0)
                except IrkitError as error:
                    self.refusals[address] = error.message
            forms.append(form)
        self.idle = [form == plain("s_nop") for form in forms]
        compiled = handlers_for(set(forms))
        self.handlers = [compiled[form] for form in forms]
        self.atomic = np.array(["_atomic_" in form.operations[0].name for form in forms])
        self.first_address = self.addresses[0]
        self.jumps = np.full((self.addresses[-1] - self.first_address) // 4 + 2, -1, np.int32)
        """The step at each word of the code. The last entry is for anywhere else."""
        self.jumps[(np.array(self.addresses) - self.first_address) // 4] = range(len(self.addresses))

    @cached_property
    def brisk_steps(self) -> np.ndarray:
        """Each leads past any steps after it that do nothing, which are often a third of all."""
        steps = self.steps.copy()
        for step in steps[::-1]:
            if self.idle[step[Step.NEXT]]:
                step[Step.NEXT] = steps[step[Step.NEXT], Step.NEXT]
        return steps

    def with_idle_counts(self, counts: list[int]) -> list[int]:
        """Adds what `brisk_steps` passed over."""
        for n, (address, following) in enumerate(zip(self.addresses, self.steps[:, Step.NEXT].tolist())):
            if counts[n] and self.idle[following] and not _ends_run(self.instructions[address]):
                counts[following] += counts[n]
        return counts

    def _check_registers(self, instruction: Instruction) -> None:
        for register in instruction.registers.values():
            if register.codes.stop > VGPR + self.kernel.vgprs:
                raise IrkitError(f"{register} is beyond the {self.kernel.vgprs} VGPRs that the kernel declares")

    def straight_run(self, address: int) -> Iterator[int]:
        """The addresses from this one to the next jump, taken or not."""
        while instruction := self.instructions.get(address):
            yield address
            if _ends_run(instruction):
                return
            address += instruction.size

    def advance(self, pending: Pending, address: int) -> None:
        advance(pending, self.instructions[address], address, wgp_mode=self.kernel.wgp_mode)

    @cached_property
    def proved_safe(self) -> bool:
        """Whether no path has a hazard. If one may, or the paths are not known, the waves must be watched."""
        if self.jumps_anywhere:
            return False
        targets = {_target(instruction, address) for address, instruction in self.instructions.items()}
        entries: dict[int, Pending] = {self.entry: {}}
        stale = {self.entry} & self.instructions.keys()
        while stale:
            stale.remove(start := min(stale))
            pending = dict(entries[start])
            for address in self.straight_run(start):
                try:
                    self.advance(pending, address)
                except Hazard:
                    return False
                if address + self.instructions[address].size in targets:
                    break
            for successor in self.instructions.keys() & self._successors(address):
                known = successor in entries
                if merge(entries.setdefault(successor, {}), pending) or not known:
                    stale.add(successor)
        return True


@lru_cache(maxsize=64)
def program_of(kernel: Kernel) -> Program:
    return Program(kernel)
