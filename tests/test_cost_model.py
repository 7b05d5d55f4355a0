"""The cost model's counts are what the code does, and fusion never loses by them."""

import random
from collections import Counter
from functools import cache
from itertools import count

import numpy as np
import pytest
from support import build, lower
from xdsl.dialects import func
from xdsl.dialects.builtin import StringAttr

from irkit.analysis.cost import Estimate
from irkit.analysis.outline import outline
from irkit.backends.interp import uops
from irkit.builtin import default_registry
from irkit.core.builder import Builder
from irkit.core.index import var
from irkit.core.machine import PRESETS
from irkit.core.passes import build_pipeline, run_pipeline
from irkit.core.rewrite import apply_rules
from irkit.dialects import kern, tn, uop
from irkit.dialects.irkit import TARGET, TargetAttr
from irkit.dialects.schedule import Schedule
from irkit.dialects.types import INDEX, dtype_of, shape_of, size_of
from irkit.lowering.fuse import prepare
from irkit.lowering.fuse.formulas import is_fusible
from irkit.lowering.fuse.groups import Grouping
from irkit.lowering.fuse.partition import least_alone
from irkit.lowering.fuse.stages import Staging
from irkit.lowering.linearize.formulas import Formulas
from irkit.lowering.linearize.nests import Linearizer
from irkit.lowering.linearize.points import Coord
from irkit.passes.schedule import alternatives, planned, planned_estimate
from irkit.testing.fuzz.tensors import random_program


def on(machine, module, pipeline):
    module = module.clone()
    module.attributes[TARGET] = TargetAttr(machine)
    return lower(module, pipeline)


def kernels(module):
    return [op for op in module.ops if isinstance(op, kern.Kernel)]


def executed(kernel, monkeypatch):
    """How often the interpreter runs each stage's formula, and how many tasks it runs.

    The model counts a run for each point of the loops that a stage depends on. Where two such points happen to need the
    same element, as in `x[i + k]`, `linearize` goes on to share it. A guard that always holds keeps them apart here."""
    evaluate, step, runs = Formulas.evaluate, uops.Item.step, Counter()
    unrolled, numbers = Linearizer.points, count()

    def told_apart(self, *args, **keywords):
        self.memory.variables["zero"] = self.b.constant(0, INDEX)
        guard = cache(lambda axis, coord: var("zero", -1 << 30, 0) + next(numbers))
        points = unrolled(self, *args, **keywords)
        return [{axis: Coord(x.at, (*x.guards, guard(axis, x))) for axis, x in point.items()} for point in points]

    def marking(self, stage, points, *others):
        for _ in points:
            self.b.create(uop.Prefetch).attributes["stage"] = stage.label
        return evaluate(self, stage, points, *others)

    def counting(self, op, *args):
        if isinstance(label := op.attributes.get("stage"), StringAttr):
            runs[label.data] += 1
        return step(self, op, *args)

    with monkeypatch.context() as patch, np.errstate(all="ignore"):
        patch.setattr(Formulas, "evaluate", marking)
        patch.setattr(Linearizer, "points", told_apart)
        patch.setattr(uops.Item, "step", counting)
        linearizer = Linearizer(kernel, None)
        sizes = {"groups": linearizer.launch.groups, "local": [1]}
        lowered = Builder(uops.Block()).create(uop.Kernel, (), (), [linearizer.run()], sym_name="counted", **sizes)
        uops.launch(lowered, [np.ones(size_of(x), dtype_of(x).numpy) for x in lowered.args])
    return dict(runs), np.prod(linearizer.launch.groups)


@pytest.mark.parametrize("seed", range(40))
def test_counts_are_what_the_interpreter_executes(seed, monkeypatch):
    rng = random.Random(seed)
    machine = rng.choice(list(PRESETS.values()))._replace(
        l1=1024, l2=1 << 13, fork_cycles=50, threads=rng.choice([1, 3])
    )
    module = on(machine, random_program(rng, (1, 2, 5, 7, 19, 37), 1200), "lower-to-kern")
    for kernel in kernels(module):
        default, *others = alternatives(outline(kernel), machine)
        for estimate in [default, *rng.sample(others, min(1, len(others)))] if default.operations < 20_000 else ():
            kernel.schedule = Schedule(estimate.schedule)
            runs, tasks = executed(kernel, monkeypatch)
            assert tasks == estimate.tasks
            for name, counted in estimate.runs.items():
                assert runs.get(name, 0) == counted


def cycles(module, machine):
    """Of each launch once."""
    named = {x.sym_name.data: Estimate(outline(x), x.schedule.data, machine).cycles for x in kernels(module)}
    return sum(named[op.symbol] for op in module.walk() if isinstance(op, kern.Call))


def unfused(module):
    """With a scan, which nothing fuses with, after each op that has arithmetic. It is only fit to be estimated."""
    module = module.clone()
    for op in list(module.walk()):
        if (
            is_fusible(op)
            and not isinstance(op, tn.Movement | tn.Constant)
            and isinstance(op.parent_op(), func.FuncOp | tn.While | tn.Case)
        ):
            b = Builder.before(op.next_op)
            for value in op.results:
                uses = list(value.uses)
                barrier = b.create(tn.Scan, [value], [value.type], combiner="max", axis=0).results[0]
                for use in uses:
                    use.operation.operands[use.index] = barrier
    return module


@pytest.mark.parametrize("seed", range(60))
def test_fusion_is_never_estimated_to_lose(seed):
    rng, registry = random.Random(seed), default_registry()
    machine = planned(PRESETS[rng.choice(["avx512", "avx2", "neon"])])
    module = on(machine, random_program(rng, (1, 3, 8, 37, 64, 200), 300_000), "canonicalize,cse,split-reductions")
    apart = unfused(module)
    run_pipeline(registry.context(), apart, build_pipeline(registry, "fuse,schedule"), verify_each=False)
    assert cycles(lower(module, "fuse,schedule"), machine) <= cycles(apart, machine)


@pytest.mark.parametrize("seed", range(20))
def test_no_op_alone_is_estimated_below_its_bound(seed):
    rng = random.Random(seed)
    machine = planned(PRESETS[rng.choice(["avx512", "avx2", "neon"])])
    module = on(machine, random_program(rng, (1, 3, 8, 37, 64, 200), 300_000), "canonicalize,cse,split-reductions")
    function = next(op for op in module.ops if isinstance(op, func.FuncOp))
    apply_rules(function, prepare.rules)
    for group in Grouping(Staging(function.body.block, inlines=False), lambda *_: "apart").groups.values():
        assert least_alone(group.returned[0].origin, machine) <= planned_estimate(group.outline, machine, 0).cycles


@pytest.mark.parametrize("target", ["cpu=avx512", "cpu=neon", "device=gpu"])
def test_projections_are_not_computed_again_for_each_query(target):
    def attention(b, x, *weights):
        q, k, v = (b.permute(b.reshape(b.dot(x, w, ([2], [0])), [8, 64, 4, 32]), [0, 2, 1, 3]) for w in weights)
        batch = ([0, 1], [0, 1])
        return b.dot(b.apply("exp", b.dot(q, k, ([3], [3]), batch)), v, ([3], [2]), batch)

    module = lower(build(attention, (8, 64, 128), *[(128, 128)] * 3), f"set-target{{{target}}},lower-to-kern,schedule")
    for kernel in kernels(module):
        estimate = Estimate(outline(kernel), kernel.schedule.data, module.attributes[TARGET].data)
        for stage in (x for x in estimate.kernel.stages if x.contracts):
            assert estimate.runs[stage.name] <= stage.points / 2


def test_indices_and_stages_grow_no_faster_than_the_program():
    def shuffles(steps):
        def body(b, x):
            for _ in range(steps):
                x = b.reshape(b.permute(b.reshape(x, [4, 13]), [1, 0]), shape_of(x))
                x = b.concat([b.slice(x, [49], [52]), b.slice(x, [0], [49])], 0) if _ % 3 else x
            return x

        return sum(1 for _ in lower(build(body, (52,)), "set-target{cpu=avx512},lower-to-uop").walk())

    assert all(shuffles(steps) < 40 * steps for steps in (20, 40, 80))
