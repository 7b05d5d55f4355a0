"""Random legal schedules, with every kind of loop, site and layout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from random import Random

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import VerifyException

from irkit.builtin import default_registry
from irkit.core.diagnostics import IrkitError
from irkit.core.passes import build_pipeline, run_pipeline
from irkit.dialects import kern
from irkit.dialects.schedule import Loop, Plan, Schedule, Site, in_nesting_order
from irkit.lowering.linearize.nests import Linearizer
from irkit.testing.fuzz.tensors import random_program


def _loops(
    rng: Random, stage: kern.Stage, axes: Mapping[str, int], *, is_root: bool, vectors: bool, items: bool
) -> tuple[Loop, ...]:
    """Each axis is split up to four times. The loops of different axes are shuffled within each kind."""
    lane_axis = rng.choice(list(axes)) if axes and vectors and rng.random() < 0.7 else None
    chains, unrolled, group = [], 1, 1
    for axis in axes:
        chain = [Loop(axis, 1, "vector")] if axis == lane_axis else []
        step = rng.choice([2, 4, 8, 16]) if chain else 1
        if rng.random() < 0.4 and unrolled < 4:
            chain.insert(0, Loop(axis, step, "unroll"))
            factor = rng.choice([2, 3])
            step, unrolled = step * factor, unrolled * factor
        if items and rng.random() < 0.6 and group < 6:
            factor = rng.choice([2, 3, 4, 8])
            place = rng.choice([0, sum(loop.kind == "unroll" for loop in chain)])
            inner = chain[0].step if place else step
            chain[:place] = [loop._replace(step=loop.step * factor) for loop in chain[:place]]
            chain.insert(place, Loop(axis, inner, "item"))
            step, group = step * factor, group * factor
        for _ in range(rng.choice([1, 1, 2])):
            chain.insert(0, Loop(axis, step, "serial", rng.random() < 0.2))
            step *= rng.choice([2, 3, 5])
        if is_root and axis in stage.spatial and rng.random() < 0.4:
            chain[0] = chain[0]._replace(kind="thread")
        chains.append(chain)
    loops = []
    while chains := [chain for chain in chains if chain]:
        loops.append((chains[0] if stage.ordered and rng.random() < 0.8 else rng.choice(chains)).pop(0))
    return in_nesting_order(loops)


def _plan(rng: Random, name: str, stage: kern.Stage, readers: Sequence[Plan], *, items: bool) -> Plan:
    if not readers:
        return Plan(name, _loops(rng, stage, stage.spatial | stage.reduced, is_root=True, vectors=True, items=items))
    if rng.random() < (0.3 if stage.over else 0.4):
        return Plan(name, _loops(rng, stage, stage.reduced, is_root=False, vectors=rng.random() < 0.5, items=False))
    sites = [Site(plan.stage, *loop[:2]) for plan in readers for loop in plan.loops if loop.rolled]
    layout = [Loop(axis) for axis in rng.sample(list(stage.spatial), len(stage.spatial))]
    if layout and rng.random() < 0.3:
        layout.insert(0, Loop(rng.choice(layout).axis, rng.choice([2, 8])))
    loops = _loops(rng, stage, stage.spatial | stage.reduced, is_root=False, vectors=True, items=items)
    return Plan(name, loops, rng.choice([*sites, Site(readers[0].stage)]), tuple(layout))


def schedule_randomly(rng: Random, kernel: kern.Kernel, *, items: bool = False) -> None:
    """Change one stage at a time, from a plain schedule, keeping each change that the verifier accepts.

    With `items`, loops may be bound to work-items."""
    stages = dict(reversed(kernel.stages.items()))
    root = next(iter(stages))
    plans = [Plan(name, tuple(map(Loop, x.spatial | x.reduced)), Site(root)) for name, x in stages.items()]
    plans[0] = plans[0]._replace(site=None)
    for n, (name, stage) in enumerate(stages.items()):
        for _ in range(50):
            proposal = [*plans[:n], _plan(rng, name, stage, plans[:n], items=items), *plans[n + 1 :]]
            kernel.schedule = Schedule(tuple(proposal))
            try:
                kernel.verify_()
            except VerifyException:
                continue
            plans = proposal
            break
    kernel.schedule = Schedule(tuple(plans))


def random_scheduled_program(rng: Random, *, items: bool = False) -> ModuleOp:
    """Its floats are whole numbers, so that no order of a sum changes the result. With `items` it needs a GPU."""
    module, registry = random_program(rng, (1, 2, 5, 7, 19), 1500, exact=True), default_registry()
    run_pipeline(registry.context(), module, build_pipeline(registry, "lower-to-kern"), verify_each=False)
    for kernel in module.ops:
        if isinstance(kernel, kern.Kernel):
            schedule_randomly(rng, kernel, items=items)
            try:
                Linearizer(kernel, None).run()
            except IrkitError:  # it unrolls too much
                kernel.schedule = None
    return module
