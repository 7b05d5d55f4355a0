"""Where a kernel's allocations lie in its scratch memory, and how much of the arena a program's temporaries take."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.ir import Block, Operation

from irkit.core.builder import ops_within
from irkit.core.xdsl_fixes import ops_of
from irkit.dialects import uop
from irkit.dialects.types import bytes_of

CACHE_LINE = 64


def aligned(size: int) -> int:
    return -(-size // CACHE_LINE) * CACHE_LINE


def temporary_bytes(root: Operation) -> int:
    """Where the last `uop.temp` ends, in whole cache lines."""
    ends = (op.offset.data + bytes_of(op.result) for op in ops_within(root) if isinstance(op, uop.Temp))
    return aligned(max(ends, default=0))


class Scratch(NamedTuple):
    start: int
    end: int
    region: int
    """Allocations that may share bytes have the same number."""


def scratch_layout(definition: uop.Definition) -> dict[Operation, Scratch]:
    """An allocation ends with its block, and the next block uses the same memory."""
    spans: list[tuple[int, int, Operation]] = []

    def visit(block: Block, used: int) -> None:
        for op in ops_of(block):
            if isinstance(op, uop.Alloc):
                spans.append((used, used := used + aligned(bytes_of(op.result)), op))
            for region in op.regions:
                visit(region.block, used)

    visit(definition.body.block, 0)
    layout, region, reached = {}, -1, 0
    for start, end, op in sorted(spans, key=lambda span: span[0]):
        if start >= reached:
            region += 1
        reached = max(reached, end)
        layout[op] = Scratch(start, end, region)
    return layout
