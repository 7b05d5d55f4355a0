"""Schedules: where each stage of a kernel is computed, and with which loops. `docs/schedules.md` is their manual.

out: loops [j by 64 thread, i by 6, i unroll, j by 16 unroll, j vector]
acc: in registers, loops [k]
panel: at out.j by 64, loops [k, j by 16 unroll, j vector], layout [k, j]
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import pairwise
from math import prod
from typing import NamedTuple, Protocol

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from irkit.core.diagnostics import suggestion
from irkit.core.ops import require

KINDS = {"thread": 0, "serial": 1, "unroll": 2, "item": 2, "matrix": 2, "vector": 3}
"""How deep each kind of loop nests."""


class Loop(NamedTuple):
    """Walks, `step` elements at a time, what the previous loop over the same axis leaves to it."""

    axis: str
    step: int = 1
    kind: str = "serial"
    peel: bool = False
    """A last, partial step gets code of its own, so that the others need no masks."""

    @property
    def rolled(self) -> bool:
        return self.kind in ("thread", "serial")

    def __str__(self) -> str:
        words = [self.axis]
        if self.step != 1:
            words.append(f"by {self.step}")
        if self.kind != "serial":
            words.append(self.kind)
        if self.peel:
            words.append("peel")
        return " ".join(words)


class Site(NamedTuple):
    """Inside a loop of a stage. With no axis: at the start of each task of the root stage."""

    stage: str
    axis: str | None = None
    step: int = 1

    def __str__(self) -> str:
        return f"{self.stage}.{Loop(self.axis, self.step)}" if self.axis else self.stage


class Plan(NamedTuple):
    """How one stage is computed. The root writes the results. Any other is in registers unless it has a site."""

    stage: str
    loops: tuple[Loop, ...] = ()
    site: Site | None = None
    layout: tuple[Loop, ...] = ()
    """The dimensions of its scratch memory, outermost first. By default, its axes in order."""
    images: bool = False
    """Whether it reads the kernel's arguments as images, on a device that has them."""

    @property
    def threads(self) -> int:
        return sum(loop.kind == "thread" for loop in self.loops)

    @property
    def width(self) -> int:
        """The lanes of its vector loop, which takes one step of the loop before it over that axis."""
        if not self.loops or self.loops[-1].kind != "vector":
            return 1
        return self.turns(self.loops[-1])

    @property
    def items(self) -> dict[Loop, int]:
        """The work-items of each item loop. Those of the last loop are neighbours."""
        return {loop: self.turns(loop) for loop in self.loops if loop.kind == "item"}

    @property
    def group_size(self) -> int:
        return prod(self.items.values())

    def swaps(self, reduced: Container[str], wave: int) -> dict[Loop, list[int]]:
        """For the item loops over these axes, the bits of a work-item's number in its wave that count their turns."""
        found, apart = {}, 1
        for loop, turns in reversed(self.items.items()):
            if loop.axis in reduced and apart < wave and (apart * turns).bit_count() == 1:
                found[loop] = [apart << n for n in range(min(turns, wave // apart).bit_length() - 1)]
            apart *= turns
        return found

    def turns(self, loop: Loop) -> int:
        """Of a loop that is inside another over its axis."""
        return min(x.step for x in self.loops if x.axis == loop.axis and x.step > loop.step) // loop.step

    def axis_of(self, kind: str) -> str:
        """That of its `vector` or `matrix` loop, or nothing."""
        return next((loop.axis for loop in self.loops if loop.kind == kind), "")

    def renamed(self, names: Mapping[str, str]) -> Plan:
        return self._replace(
            stage=names[self.stage], site=self.site and self.site._replace(stage=names[self.site.stage])
        )

    def tile_loops(self, spatial: Container[str]) -> int:
        """How many loops there are down to the last rolled one over a spatial axis. Those inside it reduce a block."""
        return max((n + 1 for n, loop in enumerate(self.loops) if loop.rolled and loop.axis in spatial), default=0)

    def depth(self, site: Site) -> int:
        """How many of this stage's loops enclose a site in it."""
        if site.axis is None:
            return self.threads
        for n, loop in enumerate(self.loops):
            if loop.rolled and (loop.axis, loop.step) == (site.axis, site.step):
                return n + 1
        raise VerifyException(f"'{site}' is not a thread or serial loop")


def in_nesting_order(loops: Iterable[Loop]) -> tuple[Loop, ...]:
    return tuple(sorted(loops, key=lambda loop: KINDS[loop.kind]))


def _listed(loops: Iterable[Loop]) -> str:
    return f"[{', '.join(map(str, loops))}]"


def plan_lines(plans: Sequence[Plan]) -> list[str]:
    lines = []
    for plan in plans:
        parts = [f"at {plan.site}" if plan.site else "" if plan is plans[0] else "in registers"]
        parts += [f"loops {_listed(plan.loops)}" if plan.loops or plan is plans[0] else ""]
        parts += [f"layout {_listed(plan.layout)}" if plan.layout else "", "from images" if plan.images else ""]
        lines.append(f"{plan.stage}: {', '.join(filter(None, parts))}")
    return lines


def parse_plans(parser: AttrParser) -> tuple[Plan, ...]:
    def step() -> int:
        return parser.parse_integer() if parser.parse_optional_keyword("by") else 1

    def loop() -> Loop:
        axis, size, kind = parser.parse_identifier(), step(), parser.parse_optional_keyword_in(KINDS) or "serial"
        return Loop(axis, size, kind, bool(parser.parse_optional_keyword("peel")))

    plans = []
    with parser.in_braces():
        while name := parser.parse_optional_identifier():
            parser.parse_punctuation(":")
            plan, more = Plan(name), True
            while more:
                match parser.parse_keyword_in(("at", "in", "loops", "layout", "from")):
                    case "at":
                        stage, _, axis = parser.parse_identifier().partition(".")
                        plan = plan._replace(site=Site(stage, axis, step()) if axis else Site(stage))
                    case "in":
                        parser.parse_keyword("registers")
                    case "from":
                        plan = plan._replace(images=bool(parser.parse_keyword("images")))
                    case key:
                        loops = tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, loop))
                        plan = plan._replace(loops=loops) if key == "loops" else plan._replace(layout=loops)
                more = bool(parser.parse_optional_punctuation(","))
            plans.append(plan)
    return tuple(plans)


@irdl_attr_definition
class Schedule(Data[tuple[Plan, ...]]):
    """One plan for each stage, the root's first."""

    name = "kern.schedule"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Plan, ...]:
        with parser.in_angle_brackets():
            return parse_plans(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{{{'  '.join(plan_lines(self.data))}}}>")


class StageShape(Protocol):
    """What legality depends on."""

    @property
    def spatial(self) -> dict[str, int]: ...
    @property
    def reduced(self) -> dict[str, int]: ...
    @property
    def ordered(self) -> bool: ...


def check_schedule(plans: Sequence[Plan], stages: Mapping[str, StageShape], readers: Mapping[str, set[str]]) -> None:
    """Raise VerifyException unless the schedule is legal. `stages` is in the kernel's order, so the root is last."""
    by_name, root = {plan.stage: plan for plan in plans}, list(stages)[-1]
    for plan in plans:
        require(plan.stage in stages, f"there is no stage '{plan.stage}'{suggestion(plan.stage, stages)}")
        require(by_name[plan.stage] is plan, f"the schedule has two lines for '{plan.stage}'")
    for name in stages:
        require(name in by_name, f"the schedule has no line for '{name}'")
    require(
        plans[0].stage == root and not plans[0].site, f"the schedule must start with the root, '{root}', with no 'at'"
    )

    # For each stage, how deep inside the loops of other stages all its work is, and whether lanes run through it.
    inside: dict[str, dict[str, int]] = {}
    in_lanes: dict[str, bool] = {}
    for name in reversed(list(stages)):
        plan, in_registers = by_name[name], name != root and not by_name[name].site
        try:
            _check_loops(plan, stages[name], in_registers=in_registers, is_root=name == root)
            common = _common_loops([inside[reader] | {reader: len(by_name[reader].loops)} for reader in readers[name]])
            lanes_come_in = in_registers and any(in_lanes[reader] for reader in readers[name])
            require(not (lanes_come_in and plan.width > 1), "a vector loop cannot be nested in its reader's")
            in_lanes[name] = lanes_come_in or plan.width > 1
            inside[name] = _check_site(plan.site, by_name, inside, common, root) if plan.site else common
        except VerifyException as error:
            raise VerifyException(f"in the schedule of '{name}': {error}") from None


def _common_loops(nests: list[dict[str, int]]) -> dict[str, int]:
    shared = [name for name in (nests[0] if nests else ()) if all(name in nest for nest in nests)]
    return {name: min(nest[name] for nest in nests) for name in shared}


def _check_site(
    site: Site, plans: Mapping[str, Plan], inside: Mapping[str, dict[str, int]], readers: Mapping[str, int], root: str
) -> dict[str, int]:
    require(site.stage in plans, f"there is no stage '{site.stage}'{suggestion(site.stage, plans)}")
    require(site.axis or site.stage == root, f"'{site}' names no loop")
    host = plans[site.stage]
    depth = host.depth(site)
    require(depth >= host.threads, f"'{site}' has another thread loop inside it")
    require(readers.get(site.stage, -1) >= depth, f"it is read outside '{site}'")
    return inside[site.stage] | {site.stage: depth}


def _check_loops(plan: Plan, stage: StageShape, *, in_registers: bool, is_root: bool) -> None:
    loops = plan.loops
    _check_steps(loops, stage.reduced if in_registers else stage.spatial | stage.reduced, "loops")
    require(loops == in_nesting_order(loops), "loops must nest in the order thread, serial, unroll or item, vector")
    require(all(loop.rolled for loop in loops if loop.peel), "only thread and serial loops can be peeled")
    threaded = [loop.axis for loop in loops if loop.kind == "thread"]
    require(is_root or not threaded, "only the root stage has thread loops")
    require(len(set(threaded) & set(stage.spatial)) == len(threaded), "each thread loop needs its own unreduced axis")
    for n, loop in enumerate(loops):
        if loop.kind == "item":
            require(not in_registers, "a stage in registers has no item loops: it runs in its reader's work-item")
            require(loop.axis in (x.axis for x in loops[:n]), "an item loop comes inside another loop over its axis")
            require(not (stage.ordered and loop.axis in stage.reduced), "work-items cannot share a folded axis")
        if loop.kind == "matrix":
            steps = [x.step for x in loops[:n] if x.axis == loop.axis]
            inner = [
                x for x in loops if x.axis in stage.reduced and not x.rolled and x != Loop(loop.axis, 16, "unroll")
            ]
            alone = inner == [loop] and loop.step == 1
            require(alone and steps[-1:] == [16], "a matrix loop is all that a loop by 16 leaves of a reduction")
        if loop.kind == "vector":
            split = sum(other.axis == loop.axis for other in loops) > 1
            require(loop is loops[-1] and split, "a vector loop comes last, inside another loop over its axis")
            require(plan.width in (2, 4, 8, 16, 32, 64), "a vector has 2, 4, 8, 16, 32 or 64 lanes")
    if stage.ordered:
        axes = list(stage.reduced)
        order = [axes.index(loop.axis) for loop in loops if loop.axis in axes]
        require(order == sorted(order), "a fold must visit its elements in order")
        require(plan.width == 1 or loops[-1].axis not in axes, "a fold cannot be vectorised along a folded axis")
    if plan.layout:
        require(plan.site, "only a stage with an 'at' has a layout")
        require(all(loop == Loop(loop.axis, loop.step) for loop in plan.layout), "a layout has only axes and steps")
        _check_steps(plan.layout, stage.spatial, "layout")


def _check_steps(loops: Sequence[Loop], axes: Mapping[str, int], what: str) -> None:
    for loop in loops:
        require(loop.axis in axes, f"its {what} may use only [{', '.join(axes)}], not '{loop.axis}'")
    for axis in axes:
        steps = [loop.step for loop in loops if loop.axis == axis]
        require(steps[-1:] == [1], f"its {what} must end with a step of 1 over '{axis}'")
        nested = all(outer > inner > 0 and outer % inner == 0 for outer, inner in pairwise(steps))
        require(nested, f"each step over '{axis}' must be a proper divisor of the one before")
