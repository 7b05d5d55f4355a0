"""Which stages a nest computes in registers, with which block, and in which layouts it finds the others."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from irkit.analysis.cost.arithmetic import Block, Layouts, cycles
from irkit.analysis.cost.nests import Nest, nest_of
from irkit.analysis.outline import Outline
from irkit.core.machine import Machine
from irkit.passes.schedule.blocks import Lanes, best_block, lane_choices, timed_blocks, wanted_layouts

MOST_GROWTH = 64
"""Computing a stage in registers puts its reader's indices into its own. They may grow by this factor in one nest."""
LIGHT = 4
"""A stage with more ops than this is not worth trying to compute again for each read."""
DOUBT = 1.04
"""A nest that needs a tile transposed must be this much quicker, which is about how far the model can be trusted."""

Instead = tuple[str, int] | None
"""A stage that is to get a runner-up in place of its best choice, and the rank of that."""


class Choice(NamedTuple):
    total: float
    """Cycles for the nest, and for the stages that it reads from scratch memory."""
    own: float
    nest: Nest
    block: Block
    layouts: Layouts


def read_once(kernel: Outline, name: str, growth: int = 1) -> Iterator[str]:
    """The stages that this one can compute in registers without computing any element twice. So can one that is no
    dearer than storing it, if each of its readers goes over it once."""
    stage = kernel.by_name[name]
    for source in dict.fromkeys(read.source for read in stage.reads if not read.is_argument):
        reads, own = kernel.readers[source], kernel.by_name[source]
        is_trivial = not own.combiner and own.ops <= 1 and all(x.is_argument for x in own.reads) and len(reads) <= 3
        sizes = [index.size for _, read in reads for index in read.indices if not index.is_affine]
        grown = growth * max(sizes, default=1)
        if all(reader.repeats(x) <= 1 for reader, x in reads) and (
            (len(reads) == 1 and grown <= MOST_GROWTH) or (is_trivial and not sizes)
        ):
            yield source
            yield from read_once(kernel, source, grown)


class Chooser:
    """Works from a nest down to what it reads, since a layout that suits a reader may cost its writer dearly."""

    def __init__(self, kernel: Outline, stored: frozenset[str], machine: Machine) -> None:
        """The `stored` stages stay out of registers."""
        self.kernel, self.stored, self.machine = kernel, stored, machine
        self.known: dict[object, list[Choice]] = {}

    def choices(self, name: str, settled: Mapping[str, int]) -> list[Choice]:
        """For a stage in memory, where some layouts are settled. The best comes first."""
        inlined = set(read_once(self.kernel, name)) - self.stored
        nest = nest_of(self.kernel, name, inlined)
        touched = {name, *nest.stages, *(x.source for x in nest.accesses)}
        touched.update(
            read.source for x in nest.accesses if not x.is_argument for read in self.kernel.by_name[x.source].reads
        )
        key = name, frozenset(item for item in settled.items() if item[0] in touched)
        if key not in self.known:
            found = list(self._with_any_lanes(nest, settled, float("inf")))
            for term in nest.reductions:
                best = min(found, key=lambda choice: choice.total)
                least = lane_choices(best.nest, self.machine)[0][0]
                if term.stage.name != name and term.stage.name in best.nest.stages and best.own > DOUBT * least:
                    smaller = nest_of(self.kernel, name, inlined & best.nest.stages.keys() - {term.stage.name})
                    found += self._with_any_lanes(smaller, settled, best.total)
            self.known[key] = sorted(found, key=lambda choice: choice.total)
        return self.known[key]

    def _with_any_lanes(self, nest: Nest, settled: Mapping[str, int], to_beat: float) -> Iterator[Choice]:
        sources = [x.source for x in nest.distinct_accesses if not x.is_argument and not self._is_copy(x.source)]
        below = sum(self._supply(source, None).total for source in dict.fromkeys(sources))
        for least, lanes in lane_choices(nest, self.machine):
            if least + below < to_beat:
                for choice in self._with_lanes(nest, lanes, settled):
                    to_beat = min(to_beat, choice.total)
                    yield choice

    def _is_copy(self, name: str) -> bool:
        """Whether a stage that one reader reads again and again might as well be computed each time."""
        stage, [(reader, read), *others] = self.kernel.by_name[name], self.kernel.readers[name]
        return not (stage.combiner or others) and stage.ops <= LIGHT and reader.repeats(read) > 1

    def _with_lanes(self, nest: Nest, lanes: Lanes, settled: Mapping[str, int]) -> Iterator[Choice]:
        """First with every copy that vectors are read from, in the layout that suits them. Then without each copy in
        turn, and with each other stage in the layout that suits itself."""
        kernel, wanted = self.kernel, wanted_layouts(nest, lanes)
        copies = list(dict.fromkeys(x.source for x in nest.accesses if not x.is_argument and self._is_copy(x.source)))
        needless = [
            x for x in copies if x not in wanted and not kernel.by_name[x].ops and not any(read_once(kernel, x))
        ]
        yield (best := self._assess(nest_of(kernel, nest.stage.name, {*nest.stages, *needless}), lanes, settled))
        for copy in copies:
            if copy not in needless:
                unpacked = nest_of(kernel, nest.stage.name, {*best.nest.stages, copy})
                yield (choice := self._assess(unpacked, lanes, settled, best.block))
                best = min(best, choice, key=lambda choice: choice.total)
        for source, dimension in best.layouts.items():
            if source not in settled and source not in copies and source != nest.stage.name:
                natural = self._supply(source, None).layouts.get(source, dimension)
                if natural != dimension:
                    yield self._assess(best.nest, lanes, {**settled, source: natural})

    def _assess(self, nest: Nest, lanes: Lanes, settled: Mapping[str, int], block: Block | None = None) -> Choice:
        sources = dict.fromkeys(x.source for x in nest.accesses if not x.is_argument)
        layouts = wanted_layouts(nest, lanes) | {x: settled[x] for x in (nest.stage.name, *sources) if x in settled}
        if block is None:
            own, block = best_block(nest, lanes, frozenset(layouts.items()), self.machine)
        else:
            own = cycles(nest, {}, block, layouts, self.machine)
        turned = any(n != len(self.kernel.by_name[x].axes) - 1 for x, n in layouts.items())
        total = own * (DOUBT if turned else 1) + sum(self._supply(x, layouts.get(x)).total for x in sources)
        return Choice(total, own, nest, block, layouts)

    def _supply(self, name: str, dimension: int | None) -> Choice:
        if (name, dimension) not in self.known:
            free = self.known.get((name, None))
            suits = free and free[0].layouts.get(name) == dimension
            self.known[name, dimension] = (
                free if free and suits else self.choices(name, {} if dimension is None else {name: dimension})
            )
        return self.known[name, dimension][0]


def runners_up(chooser: Chooser, name: str, settled: Mapping[str, int]) -> list[Choice]:
    """Every choice, and the best one with other blocks."""
    best, *others = chooser.choices(name, settled)
    lanes = tuple((variable, cut.width) for variable, cut in best.block.items() if cut.width > 1)
    blocks = timed_blocks(best.nest, lanes, best.layouts, chooser.machine)
    others += [
        best._replace(total=best.total - best.own + own, own=own, block=block)
        for own, block in blocks
        if block != best.block
    ]
    return [best, *sorted(others, key=lambda choice: choice.total)]


@lru_cache(1 << 8)
def choose_nests(
    kernel: Outline, stored: frozenset[str], machine: Machine, instead: Instead = None
) -> dict[str, Choice]:
    """For each stage in memory, readers first."""
    chooser, chosen = Chooser(kernel, stored, machine), dict[str, Choice]()
    settled, inlined = {kernel.root.name: len(kernel.root.axes) - 1}, set[str]()
    for stage in kernel.stages:
        if stage.name not in inlined:
            choice = chooser.choices(stage.name, settled)[0]
            if instead and stage.name == instead[0]:
                choice = runners_up(chooser, stage.name, settled)[: instead[1] + 1][-1]
            chosen[stage.name] = choice
            settled = {**choice.layouts, **settled}
            inlined.update(choice.nest.stages)
    return {name: choice._replace(layouts=settled) for name, choice in chosen.items()}
