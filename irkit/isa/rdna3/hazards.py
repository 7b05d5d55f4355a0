"""What a wave must wait for, which hardware does not check: memory counters, and the pipeline's hazards.

A `Pending` holds what is still in flight after the instructions so far. It depends only on the path through the code,
so the same rules serve for all paths at once, by merging, and for the one that a wave takes.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from irkit.core.diagnostics import IrkitError
from irkit.isa.rdna3.immediates import PARTS
from irkit.isa.rdna3.instruction import Instruction
from irkit.isa.rdna3.limits import implicit_sources
from irkit.isa.rdna3.operands import EXEC, NULL, VCC, Register

Pending = dict[tuple[str, int], tuple[int, int]]
"""For a kind of event and a half of a register, or NO_REGISTER: its age, and the address of its instruction. A load
ages with each later operation that its counter keeps in order, and the result of a transcendental with each VALU."""

NO_REGISTER = -1
_OLDEST = 63
_TRANSCENDENTAL_VALUS = 5
_WAITS = {"vm": "s_waitcnt vmcnt({})", "lds": "s_waitcnt lgkmcnt({})", "smem": "s_waitcnt lgkmcnt(0)"}
_BEFORE_BARRIER = {"vm": "s_waitcnt vmcnt(0)", "lds": "s_waitcnt lgkmcnt(0)", "store": "s_waitcnt_vscnt null, 0"}


class Hazard(IrkitError):
    def __init__(self, message: str, cause: int | None = None, cure: str = "") -> None:
        super().__init__(message)
        self.cause = cause
        """The address of the earlier instruction."""
        self.cure = cure
        """An instruction to put before this one, if that can help."""


class Use(NamedTuple):
    """Halves of registers."""

    reads: frozenset[int]
    writes: frozenset[int]


def _halves(register: Register, half: int | None) -> Iterator[int]:
    if register.code != NULL:
        yield from (2 * code + n for code in register.codes for n in (0, 1) if half in (None, n))


@lru_cache(maxsize=1 << 16)
def registers_used(instruction: Instruction) -> Use:
    name, reads, writes = instruction.name, set[int](), set[int]()
    part = int("hi" in name) if "d16" in name or "mixlo" in name or "mixhi" in name else None
    for key, register in instruction.registers.items():
        operation = name.split(" :: ")[-1 if key.endswith("y") else 0]
        halves = set(_halves(register, part if part is not None and key[:4] in ("vdst", "data") else register.half))
        written = instruction.slots[key].parameter.is_written
        (writes if written else reads).update(halves)
        if key.startswith("vdst") and ("fmac" in operation or "dot2acc" in operation):
            reads.update(halves)
    implied = [Register(VCC)] if name.startswith("s_cbranch_vcc") else []
    if instruction.opcode.unit in ("valu", "vmem", "lds") or "exec" in name:
        implied.append(Register(EXEC))
    for register in (*implied, *implicit_sources(instruction)):
        reads.update(_halves(register, None))
    return Use(frozenset(reads), frozenset(writes))


def merge(into: Pending, other: Pending) -> bool:
    """Keeps the worse of two paths. Returns whether anything changed."""
    worse = {key: entry for key, entry in other.items() if key not in into or entry[0] < into[key][0]}
    into.update(worse)
    return bool(worse)


def _drop(pending: Pending, *kinds: str, age: int = 0) -> None:
    for key in [key for key, entry in pending.items() if key[0] in kinds and entry[0] >= age]:
        del pending[key]


def _age(pending: Pending, *kinds: str) -> None:
    pending.update({key: (min(age + 1, _OLDEST), at) for key, (age, at) in pending.items() if key[0] in kinds})


def _counters(instruction: Instruction) -> tuple[str, ...]:
    unit, returns = instruction.opcode.unit, "vdst" in instruction.operands
    if unit == "vmem" and instruction.operands:
        own = ("vm",) if returns else () if instruction.opcode.format == "SCRATCH" else ("store",)
        return (*own, "lds") if instruction.opcode.format == "FLAT" else own
    return (unit,) if unit in ("lds", "smem") and instruction.operands else ()


def _check_loads(pending: Pending, use: Use, counters: tuple[str, ...]) -> None:
    """A load may overwrite the result of an earlier one that is sure to come back first."""
    found = [
        (age, kind, half, cause)
        for (kind, half), (age, cause) in pending.items()
        if kind in _WAITS and (half in use.reads or (half in use.writes and (kind == "smem" or kind not in counters)))
    ]
    if found:
        age, kind, half, cause = min(found)
        action = "read" if half in use.reads else "written"
        cure = _WAITS[kind].format(min(age, _OLDEST - 1))  # the greatest count waits for nothing
        raise Hazard(f"{Register(half // 2)} is {action} before its load is waited for; add '{cure}'", cause, cure)


def _check_valu(pending: Pending, instruction: Instruction, use: Use) -> None:
    name, registers = instruction.name, instruction.registers
    factors = {h for key in ("src0", "src1") if "wmma" in name for h in _halves(registers[key], None)}
    for (kind, half), (_, cause) in pending.items():
        if kind in ("transcendental", "second transcendental") and half in use.reads:
            cure = "s_waitcnt_depctr depctr_va_vdst(0)"
            raise Hazard(
                f"{Register(half // 2)} is read too soon after a transcendental wrote it; add '{cure}'", cause, cure
            )
        if kind == "wmma" and half in factors:
            raise Hazard(f"{Register(half // 2)} is the result of the WMMA just before; add 'v_nop'", cause, "v_nop")
        if kind == "cmpx" and name.startswith("v_permlane"):
            raise Hazard("a v_cmpx and a permlane need another VALU between them, and v_nop does not count", cause)
    if name in (
        "v_mad_u64_u32",
        "v_mad_i64_i32",
    ):  # LLVM lets it overlap the addend's high word, when that is undefined
        sources = [registers[key].code for key in ("src0", "src1", "src2") if key in registers]
        if set(sources).intersection(registers["vdst"].codes):
            raise Hazard("its destination overlaps a source")


def _run_valu(pending: Pending, instruction: Instruction, use: Use, address: int) -> None:
    name, kinds = instruction.name, ("transcendental", "second transcendental")
    _drop(pending, "wmma", *(() if name == "v_nop" else ("cmpx",)))
    _age(pending, *kinds)
    _drop(pending, *kinds, age=_TRANSCENDENTAL_VALUS + 1)
    if transcendental := "transcendental" in instruction.opcode.flags:
        _drop(pending, kinds[1])
        pending.update({(kinds[1], key[1]): pending.pop(key) for key in list(pending) if key[0] == kinds[0]})
    if transcendental or "wmma" in name:
        pending.update({(kinds[0] if transcendental else "wmma", half): (0, address) for half in use.writes})
    if name.startswith("v_cmpx"):
        pending["cmpx", NO_REGISTER] = 0, address


def _wait(pending: Pending, instruction: Instruction) -> None:
    name, value = instruction.name, instruction["simm16"]
    if name == "s_waitcnt":
        counts = {counter: field.get(value) for counter, field in PARTS["waitcnt"].items()}
    elif name == "s_wait_idle":
        counts = dict.fromkeys(("vmcnt", "lgkmcnt", "vscnt", "depctr"), 0)
    elif name == "s_waitcnt_depctr":
        counts = {"depctr": PARTS["depctr"]["depctr_va_vdst"].get(value)}
    else:
        counts = {name.removeprefix("s_waitcnt_"): value & 63}
    for counter, kind in (("vmcnt", "vm"), ("lgkmcnt", "lds"), ("vscnt", "store")):
        if counts.get(counter, _OLDEST) < _OLDEST:
            _drop(pending, kind, age=counts[counter])
    if counts.get("lgkmcnt") == 0:
        _drop(pending, "smem")
    if counts.get("depctr") == 0:
        _drop(pending, "transcendental", "second transcendental")


def _barrier(pending: Pending, address: int, two_caches: bool) -> None:
    for (kind, half), (_, cause) in pending.items():
        if kind in _BEFORE_BARRIER and half == NO_REGISTER:
            cure = _BEFORE_BARRIER[kind]
            raise Hazard(f"an access may still be in flight at this barrier; add '{cure}'", cause, cure)
    if pending.pop(("stored", NO_REGISTER), None) and two_caches:
        pending["stale", NO_REGISTER] = 0, address


def advance(pending: Pending, instruction: Instruction, address: int, *, wgp_mode: bool) -> None:
    """Raises Hazard if the instruction cannot run yet. In WGP mode a group's waves may have different caches."""
    name, unit, use, counters = (
        instruction.name,
        instruction.opcode.unit,
        registers_used(instruction),
        _counters(instruction),
    )
    _check_loads(pending, use, counters)
    if unit == "valu":
        _check_valu(pending, instruction, use)
        _run_valu(pending, instruction, use, address)
    elif name.startswith("s_wait"):
        _wait(pending, instruction)
    elif name == "s_barrier":
        _barrier(pending, address, wgp_mode)
    elif name == "buffer_gl0_inv":
        _drop(pending, "stale")
    elif name.startswith("global_load") and not instruction["glc"] and (stale := pending.get(("stale", NO_REGISTER))):
        cure = "buffer_gl0_inv"
        raise Hazard(f"it may miss what was stored before the barrier; add '{cure}' after that", stale[1], cure)
    if unit in ("vmem", "lds"):
        _drop(pending, "transcendental", "second transcendental")
    _age(pending, *counters)
    shared = [] if name.startswith("scratch_") else [NO_REGISTER]  # a barrier need not wait for private memory
    for kind in counters:
        pending.update({(kind, half): (0, address) for half in (*use.writes, *shared)})
    if shared and "store" in counters and "atomic" not in name:
        pending["stored", NO_REGISTER] = 0, address
