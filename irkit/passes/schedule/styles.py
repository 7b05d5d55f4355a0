"""Looks for a GPU kernel's cheapest schedule, by changing a few parameters of its style at a time while that pays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from irkit.analysis.cost import Estimate
from irkit.analysis.outline import Outline
from irkit.core.machine import Machine
from irkit.dialects.schedule import Plan
from irkit.passes.schedule.gpu import plans_in
from irkit.passes.schedule.items import Style

Move = Sequence[dict[str, Any]]
"""Changes of which at most one is kept."""

WORTH_A_CHANGE = 0.9
"""A schedule must take less than this share of the time of the best so far. The model cannot be trusted any further."""


def _values(name: str, *values: Any) -> Move:
    return [{name: value} for value in values]


SIZES = _values("group_size", 256, 128, 64, 512, 1024)
BLOCKS = [
    {"rows": rows, "columns": columns, "depth": depth, "across": across}
    for rows, columns, depth, across in (
        *((8, 2, 1, 16), (8, 1, 1, 16), (4, 1, 1, 16), (2, 1, 1, 16), (1, 1, 1, 16)),
        *((8, 1, 2, 16), (4, 1, 2, 16), (8, 1, 4, 8), (4, 1, 4, 8), (2, 1, 4, 8), (4, 1, 8, 8), (4, 1, 16, 4)),
    )
]
MATRICES = [
    {"group_size": size, "rows": rows, "columns": columns, "depth": 1, "slice": 32}
    for size, rows, columns in ((128, 8, 2), (128, 4, 2), (128, 2, 2), (64, 4, 1), (64, 2, 1))
]
CONTRACTIONS = [BLOCKS, SIZES, _values("slice", 16, 8, 32, 64)]
LAST = [_values("staged", False), _values("matrices", False)]
"""These would mislead the other choices, so they are tried at the end."""
REDUCTIONS = [_values("cooperate", None, True, False), _values("segment", 32, 8, 16, 128), _values("turns", 4, 1, 2, 8)]
MAPS = [SIZES, _values("lanes", 4, 2, 1), _values("repeats", 1, 2, 4), _values("across", 16, 8, 32, 4)]


def moves_for(kernel: Outline) -> list[Move]:
    """The weightiest first."""
    contracts, reduces = any(x.contracts for x in kernel.stages), any(x.combiner for x in kernel.stages)
    first = [MATRICES] if any(x.halves for x in kernel.stages) else []
    return [*first, *(CONTRACTIONS if contracts else ()), *(REDUCTIONS if reduces else ()), *MAPS]


class Search:
    def __init__(self, kernel: Outline, machine: Machine) -> None:
        self.kernel, self.machine = kernel, machine
        self.styles: dict[Style, Estimate] = {}
        self.seen: dict[tuple[Plan, ...], Estimate] = {}
        self.style = Style()

    def estimate(self, style: Style) -> Estimate:
        if style not in self.styles:
            if (plans := plans_in(style, self.kernel, self.machine)) not in self.seen:
                self.seen[plans] = Estimate(self.kernel, plans, self.machine)
            self.styles[style] = self.seen[plans]
        return self.styles[style]

    def sweep(self, moves: Sequence[Move]) -> Estimate:
        for changes in (changes for move in moves for changes in move):
            best, other = self.estimate(self.style), self.estimate(style := self.style._replace(**changes))
            if other.group.fits and other.cycles < best.cycles * WORTH_A_CHANGE:
                self.style = style
        return self.estimate(self.style)


def cheapest(kernel: Outline, machine: Machine, *, quickly: bool) -> Estimate:
    search, moves = Search(kernel, machine), moves_for(kernel)
    if search.estimate(Style()).cycles * WORTH_A_CHANGE < machine.launch_cycles:
        return search.estimate(Style())
    return search.sweep(moves[:2] if quickly else [*moves, *moves, *LAST])


def alternatives(kernel: Outline, machine: Machine) -> Iterator[Estimate]:
    (search := Search(kernel, machine)).sweep([*moves_for(kernel) * 2, *LAST])
    return (estimate for estimate in search.seen.values() if estimate.group.fits)
