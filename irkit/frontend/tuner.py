"""Times the scheduler's candidates, one kernel at a time, in the order in which the cost model ranks them.

A candidate counts only if it gives the results of the default schedule.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from tqdm import tqdm
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region

from irkit.analysis.outline import outline
from irkit.backends.program import Program
from irkit.core.builder import Builder
from irkit.core.machine import Machine
from irkit.core.timing import time_in_turns
from irkit.dialects import kern
from irkit.dialects.schedule import Schedule
from irkit.frontend.checking import first_difference, seeded_inputs
from irkit.passes.schedule import alternatives
from irkit.passes.set_target import target_of

Finish = Callable[[ModuleOp], Program]
"""Takes a scheduled module the rest of the way."""

SECONDS_PER_TRIAL, PROFILED_RUNS = 0.02, 9
SIGNIFICANT = 0.98
"""A candidate must take less than this share of the best time so far, twice."""


def alone(kernel: kern.Kernel, schedule: Schedule, module: ModuleOp) -> ModuleOp:
    """A program that is one call of the kernel."""
    copy, types = kernel.clone(), kernel.root.result_types
    copy.schedule, b = schedule, Builder(Block(arg_types=[arg.type for arg in kernel.args]), kernel.location)
    b.create(func.ReturnOp, b.create(kern.Call, b.block.args, types, callee=kernel.sym_name).results)
    main = func.FuncOp(f"{kernel.sym_name.data}_alone", (b.block.arg_types, types), Region(b.block))
    return ModuleOp([copy, main], attributes=dict(module.attributes))


def _seconds(programs: Sequence[Program], inputs: Sequence[np.ndarray], machine: Machine) -> list[float]:
    """On a GPU by its own clock if it has one, since copying the arrays would take far longer than the kernel."""
    if machine.is_gpu and all(profiles := [program.profile(inputs, PROFILED_RUNS) for program in programs]):
        return [sum(kernel.seconds * kernel.launches for kernel in profile) for profile in profiles]
    calls = [partial(program.run, inputs) for program in programs]
    return list(map(statistics.median, time_in_turns(calls, SECONDS_PER_TRIAL)))


class KernelSearch:
    def __init__(self, kernel: kern.Kernel, module: ModuleOp, finish: Finish) -> None:
        self.kernel, self.module, self.finish = kernel, module, finish
        self.candidates = (Schedule(x.schedule) for x in alternatives(outline(kernel), target_of(module)))
        kernel.schedule = next(self.candidates)
        self.best, self.tried = finish(alone(kernel, kernel.schedule, module)), 1
        self.inputs = self.best.checked(seeded_inputs(self.best.signature))
        self.expected = self.best.run(self.inputs)
        [self.seconds] = _seconds([self.best], self.inputs, target_of(module))
        self.spent = 0.0

    def try_next(self) -> bool:
        """Returns whether there was one."""
        start, schedule = time.perf_counter(), next(self.candidates, None)
        if schedule:
            self.tried += 1
            program = self.finish(alone(self.kernel, schedule, self.module))
            agrees = first_difference(program.run(self.inputs), self.expected) is None
            trials = (_seconds([program, self.best], self.inputs, target_of(self.module)) for _ in range(2))
            if agrees and all(new < old * SIGNIFICANT for new, old in trials):
                self.best, self.kernel.schedule = program, schedule
        self.spent += time.perf_counter() - start
        return schedule is not None


def tune(module: ModuleOp, finish: Finish, seconds: float) -> None:
    """Schedule each kernel that has no schedule. The time is shared in proportion to how long each takes to run."""
    start, kernels = time.perf_counter(), [op for op in module.ops if isinstance(op, kern.Kernel) and not op.schedule]
    with tqdm(total=seconds, desc="tuning", bar_format="{l_bar}{bar}| {elapsed}{postfix}", disable=None) as bar:
        searches = [KernelSearch(kernel, module, finish) for kernel in kernels]
        while searches and (elapsed := time.perf_counter() - start) < seconds:
            search = min(searches, key=lambda search: search.spent / search.seconds)
            bar.set_postfix_str(f"@{search.kernel.sym_name.data}, schedule {search.tried}", refresh=False)
            bar.update(elapsed - bar.n)
            if not search.try_next():
                searches.remove(search)
