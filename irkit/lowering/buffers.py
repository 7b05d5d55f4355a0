"""When buffers are alive, which of them can be one, and where they lie in the arena."""

from __future__ import annotations

import bisect
import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from irkit.analysis.memory import aligned
from irkit.core.builder import erase
from irkit.core.ops import attribute
from irkit.dialects.types import bytes_of


@dataclass(eq=False)
class Buffer:
    value: Any
    role: str
    """`temp`, `result`, or `fixed` for one that must not be written."""
    lives: list[Life] = field(default_factory=list)
    """In order, and disjoint."""


@dataclass(eq=False)
class Life:
    """The time from when a buffer is given a value until that value is last read."""

    buffer: Buffer
    start: int
    end: int
    reads: list[Read] = field(default_factory=list)


Arms = list[range]
"""The times that each arm of a `case` takes up."""


class Read(NamedTuple):
    time: int
    cases: tuple[Arms, ...]
    """Those that it is in, outermost first."""


def _spans(start: int, reads: Sequence[Read]) -> list[tuple[int, int]]:
    """When a value is alive. If it dies in a `case`, it dies in each arm separately, since only one of them runs."""
    arms = next((arms for arms in reads[-1].cases if arms[0].start > start), None)
    if arms is None:
        return [(start, reads[-1].time)]
    spans = [(start, arms[0].start - 1)]
    for arm in arms:
        if own := [read for read in reads if read.time in arm]:
            spans += _spans(arm.start, own)
    return spans


def split_by_arms(home: Buffer) -> None:
    for life in [life for life in home.lives if life.reads]:
        (_, life.end), *others = _spans(life.start, life.reads)
        home.lives += [Life(home, *span) for span in others]
    home.lives.sort(key=lambda life: life.start)


def can_merge(gone: Buffer, kept: Buffer) -> bool:
    return gone.role == "temp" and kept.role != "fixed" and not any(_overlaps(kept.lives, x) for x in gone.lives)


def merge(gone: Buffer, kept: Buffer) -> None:
    for life in gone.lives:
        life.buffer = kept
        bisect.insort(kept.lives, life, key=lambda life: life.start)
    gone.lives = []
    gone.value.replace_all_uses_with(kept.value)
    erase(gone.value.op)


def _overlaps(lives: Sequence[Life], life: Life) -> bool:
    before = bisect.bisect_right(lives, life.end, key=lambda other: other.start)
    return before > 0 and lives[before - 1].end >= life.start


def assign_offsets(temps: list[Buffer]) -> None:
    """First fit, in order of birth."""
    placed: list[tuple[int, int]] = []
    deaths: list[tuple[int, tuple[int, int]]] = []
    for temp in sorted(temps, key=lambda temp: temp.lives[0].start):
        while deaths and deaths[0][0] < temp.lives[0].start:
            placed.pop(bisect.bisect_left(placed, heapq.heappop(deaths)[1]))
        size, offset = aligned(bytes_of(temp.value)), 0
        for start, end in placed:
            if start - offset >= size:
                break
            offset = max(offset, end)
        bisect.insort(placed, (offset, offset + size))
        heapq.heappush(deaths, (temp.lives[-1].end, (offset, offset + size)))
        temp.value.op.properties["offset"] = attribute(offset)
