"""Turns each allocated `rdna3.func` into lines of assembly in its kernel, each in its shortest encoding.

    %1 = rdna3.global_load_b32 %0, %x if %inside : !rdna3.v<1>

becomes

    rdna3.line "s_and_saveexec_b32 s105, s2"
    rdna3.line "global_load_b32 v1, v0, s[0:1]"
    rdna3.line "s_mov_b32 exec_lo, s105"

Spills go to scratch, after the kernel's private buffers.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.ir import Block
from xdsl.passes import ModulePass

from irkit.analysis.allocation import check_registers
from irkit.core.builder import Builder, erase
from irkit.core.diagnostics import IrkitError
from irkit.core.verify import symbols
from irkit.dialects import mach, rdna3
from irkit.dialects.rdna3 import STATUS, VECTOR, Part
from irkit.isa.rdna3.encoding import build
from irkit.isa.rdna3.operands import EXEC, SPECIAL, VGPR, Label, Modified, Off, Register

_SCRATCH_REACH = 1 << 12


@lru_cache(maxsize=1 << 16)
def _line(name: str, *operands: Any, offset: int = 0) -> Any:
    return build(name, operands, {"offset": offset} if offset else {})


def _register(value: Any) -> Register:
    first = VGPR if value.type.BANK is VECTOR else 0
    return Register(first + value.type.data, value.type.WIDTH)


def _operand(source: rdna3.Source) -> Any:
    if not isinstance(source, Part):
        return SPECIAL.get(source, Off()) if isinstance(source, str) else source
    register = Register(_register(source.value).code + source.start, source.size)
    return Modified(register, source.negated, source.absolute) if source.negated or source.absolute else register


def _move(code: int, source: Any) -> Any:
    return _line("v_mov_b32" if code >= VGPR else "s_mov_b32", Register(code), source)


def _instruction(op: rdna3.Instruction) -> Any:
    name, results = op.OPCODE.name, [_register(x) for x in op.results if x.type.BANK is not STATUS]  # type: ignore[attr-defined]
    sources = [_operand(x) for x in op.sources if not isinstance(x, Part) or x.value.type.BANK is not STATUS]
    if name == "v_fma_f32" and sources[2:] == results:
        name = "v_fmac_f32"
    return _line(
        name, *results, *sources[: -1 if op.is_tied or "fmac" in name or "div_fmas" in name else None], offset=op.offset
    )


def _gather(target: Register, sources: Sequence[Any]) -> Iterator[Any]:
    """Moves that act as if all at once."""
    pending = {code: source for code, source in zip(target.codes, sources) if source != Register(code)}
    while pending:
        if (code := next((x for x in pending if Register(x) not in pending.values()), None)) is not None:
            yield _move(code, pending.pop(code))
            continue
        code, source = pending.popitem()
        yield _line("v_swap_b32", Register(code), source)
        moved = {x: source if y == Register(code) else y for x, y in pending.items()}
        pending = {x: y for x, y in moved.items() if y != Register(x)}


class Listing:
    def __init__(self, function: rdna3.Func, private: int) -> None:
        self.private = self.scratch = private
        self.labels = {block: Label(f"bb{n}") for n, block in enumerate(function.blocks)}
        values: Any = [x for block in function.blocks for op in block.ops for x in (*op.operands, *op.results)]
        ends = [_register(x).codes.stop for x in values if not isinstance(x.type, mach.SlotType)]
        self.spare = Register(max([VGPR + 1, *ends]))
        self.mask: Any = None

    def through_scratch(self, register: Register, slot: Any, *, storing: bool) -> Iterator[Any]:
        self.scratch = max(self.scratch, self.private + sum(slot.data))
        for n, code in enumerate(register.codes):
            far, offset = divmod(self.private + slot.data[0] + 4 * n, _SCRATCH_REACH)
            base, data = Register(rdna3.FAR_OFFSET) if far else Off(), Register(code) if code >= VGPR else self.spare
            if far:
                yield _move(rdna3.FAR_OFFSET, far * _SCRATCH_REACH)
            if storing and code < VGPR:
                yield _move(data.code, Register(code))
            name, operands = ("store", (Off(), data)) if storing else ("load", (data, Off()))
            yield _line(f"scratch_{name}_b32", *operands, base, offset=offset)
            if not storing and code < VGPR:
                yield _line("v_readfirstlane_b32", Register(code), data)

    def switch_mask(self, op: Any) -> Iterator[Any]:
        """Neighbours with one mask share its switch."""
        mask = op.masking[0] if isinstance(op, rdna3.Instruction) and op.masking else None
        if mask is not self.mask:
            if self.mask:
                yield _line("s_mov_b32", Register(EXEC), Register(rdna3.SAVED_EXEC))
            if mask:
                yield _line("s_and_saveexec_b32", Register(rdna3.SAVED_EXEC), _register(mask))
        self.mask = mask

    def jump(self, op: Any, target: Block) -> list[Any]:
        return [] if target is op.parent.next_block else [_line("s_branch", self.labels[target])]

    def expand(self, op: Any) -> Iterator[Any]:
        yield from self.switch_mask(op)
        match op:
            case rdna3.Instruction():
                yield _instruction(op)
            case rdna3.Tuple():
                yield from _gather(_register(op.results[0]), [*map(_operand, op.sources)])
            case mach.Copy():
                yield from _gather(_register(op.results[0]), [*map(Register, _register(op.operands[0]).codes)])
            case mach.Spill():
                yield from self.through_scratch(_register(op.operands[0]), op.results[0].type, storing=True)
            case mach.Reload():
                yield from self.through_scratch(_register(op.results[0]), op.operands[0].type, storing=False)
            case mach.Jump():
                yield from self.jump(op, op.successors[0])
            case rdna3.Branch():
                flipped = op.successors[0] is op.parent.next_block  # type: ignore[union-attr]
                yield _line(f"s_cbranch_scc{int(not flipped)}", self.labels[op.successors[int(flipped)]])
                yield from self.jump(op, op.successors[int(not flipped)])
            case rdna3.End():
                yield _line("s_endpgm")
            case _:
                raise IrkitError(f"'{op.name}' is not RDNA3 code")


def _tidy(lines: Sequence[Any]) -> None:
    """Drops branches over nothing, and then the labels that nothing names."""
    next_labels, targets = set[Label](), set[Label]()
    for line in reversed(lines):
        if isinstance(item := line.item.data, Label):
            next_labels.add(item)
        elif item.target in next_labels:
            erase(line)
        else:
            next_labels.clear()
            targets.add(item.target)
    for line in lines:
        if isinstance(line.item.data, Label) and line.item.data not in targets:
            erase(line)


def _flatten(kernel: rdna3.Kernel, body: rdna3.Body, function: rdna3.Func) -> None:
    check_registers(function)
    listing, b = Listing(function, rdna3.size_in(kernel, rdna3.SCRATCH_BYTES)), Builder.before(body)
    for block in function.blocks:
        if block.prev_block:
            b.create(rdna3.Line, item=rdna3.Assembly(listing.labels[block]))
        for op in block.ops:
            b.location = op.location
            try:
                for item in listing.expand(op):
                    b.create(rdna3.Line, item=rdna3.Assembly(item))
            except IrkitError as error:
                raise IrkitError.at(op, error.message) from None
    _tidy(rdna3.lines_of(kernel))
    if listing.scratch:
        kernel.attributes[rdna3.SCRATCH_BYTES] = IntegerAttr(listing.scratch, i64)
    erase(body)
    erase(function)


@dataclass(frozen=True)
class Rdna3Flatten(ModulePass):
    name = "rdna3-flatten"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = dict(symbols(op))
        for kernel in rdna3.kernels_in(op):
            if isinstance(body := kernel.body.block.first_op, rdna3.Body):
                if not isinstance(function := functions.pop(body.function.data, None), rdna3.Func):
                    raise IrkitError.at(body, f"the kernel needs an 'rdna3.func' of its own, @{body.function.data}")
                _flatten(kernel, body, function)
