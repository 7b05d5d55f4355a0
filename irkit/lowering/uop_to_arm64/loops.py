"""Counted loops: the pointers that step with them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from xdsl.ir import Block, SSAValue

from irkit.analysis.sums import ZERO, Sum
from irkit.dialects.arm64 import X
from irkit.dialects.types import INDEX
from irkit.lowering.uop_to_arm64 import scalars
from irkit.lowering.uop_to_arm64.builder import Arm64Builder, as_sum, known

MOST_POINTERS = 20
Values = Sequence[SSAValue]


class Induction:
    """A loop that is being built. Its counter goes up from zero by one."""

    def __init__(self, header: Block, level: int) -> None:
        self.header, self.level, self.counter = header, level, header.args[0]
        self.pointers: dict[SSAValue, tuple[Sum, int]] = {}
        """Where each starts, and its stride."""
        self._by_terms: dict[Any, list[tuple[SSAValue, int]]] = {}

    def pointer(self, b: Arm64Builder, address: Sum, fits: Callable[[int], bool]) -> tuple[SSAValue, int] | None:
        """A register that steps with an address, and their distance, if the counter is all that changes it."""
        rest = {value: weight for value, weight in address.terms.items() if value is not self.counter}
        if len(rest) == len(address.terms) or any(b.levels[value] >= self.level for value in rest):
            return None
        similar = self._by_terms.setdefault(frozenset(address.terms.items()), [])
        for pointer, const in similar:
            if fits(address.const - const):
                return pointer, address.const - const
        if len(self.pointers) >= MOST_POINTERS:
            return None
        pointer = self.header.insert_arg(X.at(None), len(self.header.args))
        b.levels[pointer], self.pointers[pointer] = self.level, (Sum(rest, address.const), address.terms[self.counter])
        similar.append((pointer, address.const))
        return pointer, 0


class Loops:
    def __init__(self, b: Arm64Builder) -> None:
        self.b, self.innermost = b, list[Induction | None]([None])

    @contextmanager
    def within(self, loop: Induction | None) -> Iterator[None]:
        self.innermost.append(loop)
        yield
        self.innermost.pop()

    def repeat(self, trips: Sum, inits: Values, body: Callable[[Sum, Values], Values], *, runs: bool = False) -> Values:
        """The test is at the bottom, and at the top too unless the loop is sure to run."""
        b, types, number = self.b, [init.type for init in inits], known(trips)
        if number is not None and number <= 1:
            return body(ZERO, inits) if number == 1 else inits
        header, after, count = Block(arg_types=[X.at(None), *types]), Block(arg_types=types), b.register(trips)
        loop = Induction(header, len(b.scopes))
        with b.inside(header, is_loop=True) as (counter, *args), self.within(loop):
            carried = body(as_sum(counter), args)
            stepped = [b.add(pointer, stride) for pointer, (_, stride) in loop.pointers.items()]
            if counts_up := counter.first_use is not None:
                following = b.add(counter, 1)
                flags = b.flags(scalars.compare(b, "ne", INDEX, following, trips))
            else:
                following, flags = b.emit("subs.x.imm", [counter], 1).results
            b.emit("b.cond", [flags, following, *carried, *stepped, *carried], "ne").successors = [header, after]
        first = [b.integer(0) if counts_up else count, *inits, *(b.register(x) for x, _ in loop.pointers.values())]
        if runs or number:
            b.jump(header, first)
        else:
            b.branch(scalars.compare(b, "gt", INDEX, count, ZERO), header, after, (first, inits))
        return b.enter(after)
