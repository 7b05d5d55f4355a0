"""Parallel copies: the moves on an edge that turn what one block left into what the next expects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from irkit.dialects.mach import Location, SlotType, bytes_in
from irkit.passes.regalloc.ranges import Range, slot_at
from irkit.passes.regalloc.state import windows


class Transfer(NamedTuple):
    value: Range
    source: Location | None
    """None for the value's recipe."""
    target: Location


@cache
def cells(location: Any) -> tuple[Any, ...]:
    """Two locations overlap if they share a cell. Slots are either the same or apart."""
    if location is None or isinstance(location, SlotType):
        return (location,) if location else ()
    return tuple((location.BANK, location.data + n) for n in range(location.WIDTH))


class ParallelCopy:
    """Orders transfers so that none overwrites what another has yet to read. It reserves no register: a cycle, or a
    copy between slots, goes through one that is free, or else through memory from `spare` on."""

    def __init__(self, transfers: Sequence[Transfer], limit: int | None, spare: int) -> None:
        self.limit, self.spare = limit, spare
        self.pending = [x for x in transfers if x.source != x.target]
        self.finished = [x for x in transfers if x.source == x.target]

    def __iter__(self) -> Iterator[Transfer]:
        while self.pending:
            readers = Counter(cell for x in self.pending for cell in cells(x.source))
            ready = [x for x in self.pending if not any(readers[cell] for cell in cells(x.target))]
            for transfer in ready:
                yield from self.move(transfer)
                self.pending.remove(transfer)
                self.finished.append(transfer)
            if not ready:
                yield from self.break_cycle()

    def break_cycle(self) -> Iterator[Transfer]:
        import networkx  # it is slow to import, and most functions have no cycle

        writers = {cell: n for n, x in enumerate(self.pending) for cell in cells(x.target)}
        reads = [(n, writers[cell]) for n, x in enumerate(self.pending) for cell in cells(x.source) if cell in writers]
        (first, _), *_ = networkx.find_cycle(networkx.DiGraph(reads))
        (value, source, _), targets = self.pending[first], set(writers)
        temporary = self.free_register(value, targets) or self.new_slot(source)
        yield from self.move(Transfer(value, source, temporary))
        self.pending = [x._replace(source=temporary) if x.source == source else x for x in self.pending]

    def in_use(self) -> dict[Location, Range]:
        return {x.target: x.value for x in self.finished} | {x.source: x.value for x in self.pending if x.source}

    def free_register(self, value: Range, others: set[Any]) -> Any:
        busy = others.union(*map(cells, self.in_use()))
        return next((x for x in map(value.cls.at, windows(value.cls, self.limit)) if busy.isdisjoint(cells(x))), None)

    def new_slot(self, like: Location | None) -> SlotType:
        size = bytes_in(like)
        self.spare += -self.spare % (size & -size) + size
        return slot_at(self.spare - size, size)

    def move(self, transfer: Transfer) -> Iterator[Transfer]:
        value, source, target = transfer
        if not (isinstance(target, SlotType) and isinstance(source, SlotType | None)):
            yield transfer
            return
        register = self.free_register(value, set()) or value.cls.at(next(iter(windows(value.cls, self.limit))))
        spare, needed = self.spare, set(cells(register))
        saves = [Transfer(x, at, self.new_slot(at)) for at, x in self.in_use().items() if needed & set(cells(at))]
        yield from (*saves, Transfer(value, source, register), Transfer(value, register, target))
        yield from (Transfer(x, slot, at) for x, at, slot in saves if at)
        self.spare = spare
