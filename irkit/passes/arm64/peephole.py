"""Merges nearby instructions of a block, on virtual registers.

    %0 = arm64.ldr.q %p, 0 : !arm64.v
    %1 = arm64.ldr.q %p, 16 : !arm64.v
    %2 = arm64.add.x.imm %p, 32 : !arm64.x

becomes

    %0, %1, %2 = arm64.ldp.q.post %p, 32 : !arm64.v, !arm64.v, !arm64.x

Also, adjacent f32 factors are loaded as one vector and used by lane, a load that is only repeated becomes `ld1r`, an
integer product joins the sum that uses it, and a select takes the form that overwrites a dying operand.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.core.builder import Builder, erase, replace
from irkit.core.statistics import count
from irkit.dialects.arm64 import OPS, Func, Immediates, V
from irkit.dialects.mach import virtual_functions_in
from irkit.isa.arm64.table import ARRANGEMENTS, FORMS
from irkit.passes.arm64.accesses import Access, access_of, may_conflict, with_offset

PAIRING_DISTANCE = 24
"""How many instructions a load may move up, or a store down. Each move keeps a register for longer."""
GATHERING_DISTANCE = 256
_ADDITIONS = {OPS[f"add.{t}"] for t in ("w", "x", *ARRANGEMENTS.values())}
_BY_LANE = {OPS[f"{name}.4s.lane"] for name in ("fmla", "fmls", "fmul", "dup")}


def _insert(before: Operation, name: str, operands: Sequence[SSAValue], *immediates: Any, buffer: Any = None) -> Any:
    count(name)
    types, numbers = [cls.at(None) for cls in OPS[name].RESULTS], Immediates(immediates) if immediates else None
    return Builder.before(before).create(OPS[name], operands, types, immediates=numbers, buffer=buffer)


def _neighbours(first: Access, wanted: Sequence[int], distance: int) -> dict[int, Access]:
    """Later accesses of the same kind at some offsets, which can all happen together with the first."""
    found, passed, op = dict[int, Access](), list[Operation](), first.op
    for _ in range(distance):
        if (op := op.next_op) is None or len(found) == len(wanted):
            break
        other = access_of(op)
        alike = other and (other.kind, other.base) == (first.kind, first.base) and other.offset in wanted
        moved = op if first.loads else first.op  # a load goes up, and a store down
        if other and alike and other.offset not in found and not any(may_conflict(x, moved) for x in passed):
            found[other.offset] = other
        elif getattr(op, "EFFECTS", True):
            passed.append(op)
    return found


def _is_factor(value: SSAValue) -> bool:
    return all(
        type(op := use.operation) in _BY_LANE and use.index == len(op.operands) - 1 and op.immediates == (0,)
        for use in value.uses
    )


def gather_factors(first: Access) -> None:
    if first.kind != "ldr.s" or not _is_factor(first.op.results[0]) or not (name := with_offset("ldr.q", first.offset)):
        return
    others = _neighbours(first, [first.offset + 4 * n for n in (1, 2, 3)], GATHERING_DISTANCE)
    if len(others) == 3 and all(_is_factor(x.op.results[0]) for x in others.values()):
        load = _insert(first.op, name, [first.base], first.offset, buffer=first.op.buffer)
        for x in (first, *others.values()):
            for use in x.op.results[0].uses:
                use.operation.properties = {"immediates": Immediates(((x.offset - first.offset) // 4,))}
            replace(x.op, load.results)


def load_and_repeat(load: Access) -> None:
    if load.loads and not load.offset and isinstance((value := load.op.results[0]).type, V) and load.size < 16:
        t, user = ARRANGEMENTS[load.size], value.get_user_of_unique_use()
        if type(user) is OPS[f"dup.{t}.lane"] and user and user.immediates == (0,) and len(load.op.results) == 1:
            replace(user, _insert(load.op, f"ld1r.{t}", [load.base], buffer=load.op.buffer).results)
            erase(load.op)


def pair(first: Access) -> None:
    name = first.kind.replace("r.", "p.")
    if name == first.kind or name not in FORMS:
        return
    for second in _neighbours(first, [first.offset + first.size, first.offset - first.size], PAIRING_DISTANCE).values():
        low, high = sorted((first, second), key=lambda x: x.offset)
        if FORMS[name].takes(low.offset) and first.op.buffer == second.op.buffer:
            values = [] if first.loads else [low.op.operands[0], high.op.operands[0]]
            at = first.op if first.loads else second.op
            both = _insert(at, name, [*values, first.base], low.offset, buffer=first.op.buffer)
            replace(low.op, both.results[:1])
            replace(high.op, both.results[1:])
            return


def post_index(step: Any, order: dict[Operation, int]) -> None:
    """The access at offset 0 steps the pointer, and those after it count back from where that then points."""
    pointer, stride = step.operands[0], step.immediates[0]
    users = [use.operation for use in pointer.uses if use.operation is not step]
    if pointer.owner is not step.parent or any(order.get(op, len(order)) > order[step] for op in users):
        return
    later: list[tuple[Access, str]] = []
    for op in sorted(users, key=order.__getitem__, reverse=True):
        if not (x := access_of(op)) or pointer in op.operands[:-1]:
            return
        form = FORMS.get(f"{x.kind}.post")
        if not x.offset and form and (form.takes(stride) if form.immediates else stride == x.size):
            stepping = _insert(op, form.name, op.operands, *[stride] * len(form.immediates), buffer=x.op.buffer)
            *values, stepped = stepping.results
            order[stepping] = order[op]
            replace(op, values)
            replace(step, [stepped])
            for y, name in later:
                moved = _insert(y.op, name, [*y.op.operands[:-1], stepped], y.offset - stride, buffer=y.op.buffer)
                order[moved] = order[y.op]
                replace(y.op, moved.results)
            return
        if not (name := with_offset(x.kind, x.offset - stride) or ""):
            return
        later.append((x, name))


def retie_select(op: Operation, order: dict[Operation, int]) -> None:
    """`bsl` overwrites the mask, `bif` the value for true and `bit` the value for false. A value that a loop carries is
    best, since the result is likely to go round in its place."""

    def dies(value: SSAValue) -> bool:
        owner = value.owner if isinstance(value, BlockArgument) else value.owner.parent
        return owner is op.parent and all(order.get(use.operation, len(order)) <= order[op] for use in value.uses)

    mask, then, otherwise = op.operands
    forms = [("bsl", mask, then, otherwise), ("bif", then, otherwise, mask), ("bit", otherwise, then, mask)]
    name, *operands = max(forms, key=lambda form: (dies(form[1]), dies(form[1]) and isinstance(form[1], BlockArgument)))
    if name != "bsl":
        order[new := _insert(op, f"{name}.16b", operands)] = order[op]
        replace(op, new.results)


def multiply_add(op: Operation, order: dict[Operation, int]) -> None:
    t = op.name.rpartition(".")[2]
    for product, addend in (op.operands, op.operands[::-1]):
        made: Any = product.owner
        if type(made) is OPS.get(f"mul.{t}") and made.parent is op.parent and product.has_one_use():
            name, operands = ("madd", [*made.operands, addend]) if t in "wx" else ("mla", [addend, *made.operands])
            order[new := _insert(op, f"{name}.{t}", operands)] = order[op]
            replace(op, new.results)
            erase(made)
            return


def improve(block: Block) -> None:
    for rule in (gather_factors, load_and_repeat, pair):
        for op in list(block.ops):
            if op.parent and (access := access_of(op)):
                rule(access)
    order = {op: n for n, op in enumerate(block.ops)}
    for op in list(order):
        if type(op) is OPS["add.x.imm"]:
            post_index(op, order)
        elif type(op) is OPS["bsl.16b"]:
            retie_select(op, order)
        elif type(op) in _ADDITIONS:
            multiply_add(op, order)


@dataclass(frozen=True)
class Arm64Peephole(ModulePass):
    name = "arm64-peephole"
    anchor = "any"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in virtual_functions_in(op):
            if isinstance(function, Func):
                for block in function.blocks:
                    improve(block)
