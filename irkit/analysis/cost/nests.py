"""A loop nest: a stage in memory, together with the stages that it computes in registers.

The nest's variables are the stage's own axes, and `stage.axis` for each axis that is reduced anywhere in it.
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from math import prod
from typing import NamedTuple

from irkit.analysis.outline import Outline, Read, Stage
from irkit.core.index import Atom, Index, flatten, var
from irkit.core.machine import Machine


class Access:
    """A read from memory, in the nest's variables."""

    def __init__(self, read: Read) -> None:
        self.source, self.indices, self.follows = read.source, read.indices, read.follows
        self.is_argument, self.padded, self.variables = read.is_argument, read.padded, read.variables
        self.element, self.size = read.dtype.bytes, prod(read.shape)
        self.address = flatten(read.indices, read.shape)
        self.pitches: list[tuple[int, Atom]] = sorted(
            ((abs(weight), atom) for atom, weight in self.address.terms), key=lambda term: term[0]
        )
        self.overlaps = [
            (a.text, b.text) for (pitch, a), (other, b) in pairwise(self.pitches) if pitch == other and not read.follows
        ]
        """The pairs of variables that move it alike, as in `x[i + k]`."""

    def dimension(self, variable: str) -> int | None:
        """The last dimension of its source that moves with a variable."""
        return max((n for n, index in enumerate(self.indices) if variable in index.variables), default=None)


class Formula(NamedTuple):
    stage: str
    ops: int
    variables: frozenset[str]
    """Unrolled points that agree in these share one evaluation."""


@dataclass(eq=False)
class Term:
    """What happens in one innermost loop: that of a reduction, or else the one that stores the nest's results."""

    stage: Stage
    parent: Term | None
    own: dict[str, int]
    """The variables that it reduces."""
    scope: dict[str, int]
    """All the variables that it runs over."""
    formulas: list[Formula] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    switches: set[str] = field(default_factory=set)
    """Variables that conditions depend on."""

    @cached_property
    def ops(self) -> int:
        return sum(formula.ops for formula in self.formulas)

    @cached_property
    def points(self) -> int:
        return prod(self.scope.values())

    @property
    def lineage(self) -> list[Term]:
        """This reduction, and those that it is inside."""
        return [self, *self.parent.lineage] if self.parent else []


def variable(stage: Stage, axis: str) -> str:
    return f"{stage.name}.{axis}" if axis in stage.reduced else axis


class Nest:
    def __init__(self, stages: tuple[Stage, ...]) -> None:
        self.stage, self.stages = stages[0], {stage.name: stage for stage in stages}
        self.terms = [Term(self.stage, None, {}, self.stage.spatial)]
        at = {axis: var(axis, 0, extent - 1) for axis, extent in self.stage.axes}
        self._visit(self.stage, at, frozenset(), self.terms[0], set())
        self.reductions = self.terms[1:]
        self.accesses = [access for term in self.terms for access in term.accesses]
        self.distinct_accesses = list({(x.source, x.address.terms): x for x in self.accesses}.values())
        """Without those that are a constant distance from another."""
        self.extents = {name: extent for term in self.terms for name, extent in term.scope.items()}
        self.hottest = max(self.terms, key=lambda term: term.points)
        self.bits = max(stage.bits for stage in stages) or 32
        self.store = Access(
            Read(self.stage.name, tuple(at.values()), (*self.stage.spatial.values(),), self.stage.results[0])
        )

    def lanes(self, machine: Machine) -> int:
        """Of one register."""
        return max(1, machine.vector_bits // self.bits)

    def _visit(self, stage: Stage, at: Mapping[str, Index], follows: frozenset[str], term: Term, seen: set) -> None:
        if stage.combiner:
            own = {variable(stage, axis): extent for axis, extent in stage.over}
            self.terms.append(term := Term(stage, term, own, term.scope | own))
            at = {**at, **{axis: var(variable(stage, axis), 0, extent - 1) for axis, extent in stage.over}}
        term.formulas.append(Formula(stage.name, stage.ops, follows.union(*(x.variables for x in at.values()))))
        term.switches.update(*(test.substitute(at).variables for test in stage.tests))
        for read in stage.reads:
            indices = tuple(index.substitute(at) for index in read.indices)
            if (key := (term, read.source, indices)) in seen and not read.follows:
                continue
            seen.add(key)
            computed = follows.union(*(at[axis].variables for axis in read.follows))
            if source := self.stages.get(read.source):
                self._visit(source, dict(zip(source.spatial, indices)), computed, term, seen)
            else:
                gathered = any(name.startswith("%") for index in indices for name in index.variables)
                term.accesses.append(
                    Access(read._replace(indices=indices, follows=computed if gathered else frozenset()))
                )


_nest = lru_cache(1 << 10)(Nest)


def nest_of(kernel: Outline, name: str, in_registers: Container[str]) -> Nest:
    names = [name]
    for each in names:
        for read in kernel.by_name[each].reads:
            if read.source in in_registers and read.source not in names:
                names.append(read.source)
    return _nest(tuple([kernel.by_name[each] for each in names]))
