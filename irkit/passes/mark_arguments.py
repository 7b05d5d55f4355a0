"""Records which of the program's arguments are the same in every call, and which it may overwrite.

    func.func @main(%x: tensor<4xf32>, %w: tensor<4xf32>) -> tensor<4xf32> {

becomes, with `constant=1 donated=0`,

    func.func @main(...) -> ... attributes {irkit.constant = #irkit.ints<[1]>, irkit.donated = #irkit.ints<[0]>} {

`separate-constants` makes use of the first, and `plan-memory` of the second. Once memory is planned it is too late to
donate an argument.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.analysis.entry import CONSTANT, DONATED, INPUTS, entry_point, numbers_in
from irkit.core.diagnostics import IrkitError
from irkit.core.ops import Ints

_ANY = 1 << 31
"""The number of arguments is not known until `stablehlo-to-tn` has flattened their tuples."""


@dataclass(frozen=True)
class MarkArguments(ModulePass):
    name = "mark-arguments"

    constant: tuple[int, ...] | None = None
    donated: tuple[int, ...] | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        entry, constant, donated = entry_point(op), set(self.constant or ()), set(self.donated or ())
        if negative := [n for n in constant | donated if n < 0]:
            raise IrkitError(f"there is no argument {negative[0]}: they are numbered from 0")
        if constant and INPUTS not in entry.attributes:
            entry.attributes[CONSTANT] = Ints(tuple(sorted({*constant, *numbers_in(entry, CONSTANT, _ANY)})))
        taken = numbers_in(entry, INPUTS, _ANY) if INPUTS in entry.attributes else range(_ANY)
        donated |= {taken[n] for n in numbers_in(entry, DONATED, len(taken))}
        if both := donated & constant:
            raise IrkitError(f"argument {min(both)} cannot be both constant and donated")
        if donated and isinstance(entry, func.FuncOp):
            entry.attributes[DONATED] = Ints(tuple(sorted(taken.index(n) for n in donated if n in taken)))
