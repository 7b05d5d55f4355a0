"""Reads `uop` index arithmetic back as expressions, with the bounds that loops and launch sizes give."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir import BlockArgument, SSAValue

from irkit.core.builder import ops_within
from irkit.core.index import Index, constant, maximum, minimum, var
from irkit.core.xdsl_fixes import operands_of
from irkit.dialects import uop
from irkit.dialects.scalar import splat_of
from irkit.dialects.types import INDEX, dtype_of

MOST_TERMS, LONGEST_TERM = 32, 400
"""A sum with more terms, or with a longer one in print, is treated as one variable, which keeps the analysis linear."""
NARROW = 1 << 30
"""An index this near zero fits in 32 bits, with room left for a loop's step or a vector's lanes."""
_DERIVED = (uop.Elementwise, uop.IndexDivision, uop.Splat)


class Indices:
    """The expression for each `index` value of a kernel or a program. That of a vector stands for any one lane."""

    def __init__(self, definition: uop.Definition, *, lazily: bool = False) -> None:
        """`lazily` reads only the values that are asked for, and leaves `variables` in no particular order."""
        self.definition = definition
        self.variables: dict[str, SSAValue] = {}
        """Outermost first."""
        self._known: dict[SSAValue, Index] = {}
        for op in [] if lazily else ops_within(definition):
            if isinstance(op, uop.For):
                self[op.body.block.args[0]]
            elif len(results := tuple(op.results)) == 1 and self.covers(results[0]):
                self[results[0]]

    @staticmethod
    def covers(value: SSAValue) -> bool:
        return type(value.type) is IndexType

    def __getitem__(self, value: SSAValue) -> Index:
        if (known := self._known.get(value)) is not None:
            return known
        pending = [value]  # a chain of sums may be too long for recursion
        while pending:
            if unread := [x for x in _sources(pending[-1]) if x not in self._known and self.covers(x)]:
                pending += unread
            elif (ready := pending.pop()) not in self._known:
                self._read(ready)
        return self._known[value]

    def _read(self, value: SSAValue) -> None:
        found = self._derive(value)
        if isinstance(found, Index) and _is_unwieldy(found):
            found = found.lo, found.hi
        if not isinstance(found, Index):
            self.variables[name := f"v{len(self.variables)}"] = value
            found = var(name, *found)
        self._known[value] = found

    def is_narrow(self, value: SSAValue) -> bool:
        return self[value].within(-NARROW, NARROW)

    def _derive(self, value: SSAValue) -> Index | tuple[int, int]:
        """An expression, or else bounds."""
        op = value.owner
        if type(value) is BlockArgument:
            loop = value.block.parent_op()
            if isinstance(loop, uop.For) and value.index == 0:
                lo, hi = self[loop.lo], self[loop.hi]
                last = hi.hi - 1 if lo.terms else hi.hi - 1 - (hi.hi - 1 - lo.const) % loop.step.data
                return lo.lo, max(lo.lo, last)
        elif isinstance(op, uop.Constant):
            known = op.value.data
            return (int(known.min()), int(known.max())) if known.ndim else constant(splat_of(value))
        elif isinstance(op, uop.Splat):
            return self[op.input]
        elif isinstance(op, uop.LaunchId) and isinstance(self.definition, uop.Kernel):
            return 0, self.definition.launch_size(op) - 1
        elif isinstance(op, uop.IndexDivision):
            return self[op.input] % op.by.data if isinstance(op, uop.Mod) else self[op.input] // op.by.data
        elif isinstance(op, uop.Elementwise):
            inputs = operands_of(op)
            if op.SCALAR == "cast" and dtype_of(inputs[0]).kind != "f" and dtype_of(inputs[0]).bits < 64:
                return dtype_of(inputs[0]).limits
            if len(inputs) == 2 and (found := _binary(op.SCALAR, self[inputs[0]], self[inputs[1]])):
                return found
        return INDEX.limits


def _sources(value: SSAValue) -> Sequence[SSAValue]:
    return operands_of(op) if isinstance(op := value.owner, _DERIVED) else ()


def _is_unwieldy(index: Index) -> bool:
    return len(index.terms) > MOST_TERMS or any(len(atom.text) > LONGEST_TERM for atom, _ in index.terms)


def _binary(name: str, a: Index, b: Index) -> Index | None:
    match name:
        case "add":
            return a + b
        case "sub":
            return a - b
        case "min":
            return minimum(a, b)
        case "max":
            return maximum(a, b)
        case "mul" if not (a.terms and b.terms):
            return b * a.const if b.terms else a * b.const
        case "div" | "rem" if a.lo >= 0 and not b.terms and b.const > 0:
            return a // b.const if name == "div" else a % b.const
        case "shr" if not b.terms and 0 <= b.const < NARROW.bit_length():
            return a // (1 << b.const)
        case "and" if not b.terms and b.const >= 0 and (b.const + 1).bit_count() == 1:
            return a % (b.const + 1)
    return None
