"""How well the cost model knows this machine: its estimates beside measured times, and how far the default schedule is
behind the quickest of those that the tuner would try first.

The kernels are those of the workloads, of random programs, or of the given files.
"""

import argparse
import random
import statistics
from functools import partial
from pathlib import Path

import numpy as np

import irkit
from irkit.analysis.outline import outline
from irkit.builtin import default_registry
from irkit.core.passes import build_pipeline, run_pipeline
from irkit.core.text import parse_module
from irkit.core.timing import time_calls
from irkit.dialects import kern
from irkit.dialects.schedule import Schedule
from irkit.frontend.checking import seeded_inputs
from irkit.frontend.tuner import alone
from irkit.passes.schedule import alternatives
from irkit.passes.set_target import target_of
from irkit.testing.fuzz.tensors import random_program

SHORTEST = 10_000
"""In estimated cycles. A shorter kernel's time is mostly the call's."""
ROUNDS, SECONDS = 2, 0.005


def fused(source):
    registry = default_registry()
    context = registry.context()
    module = parse_module(context, source) if isinstance(source, str) else source
    run_pipeline(context, module, build_pipeline(registry, "set-target,lower-to-kern"), verify_each=False)
    return module


def measured(sources, count):
    """For each different kernel: its best few estimates, the default's first, and their seconds."""
    seen = set()
    for module in map(fused, sources):
        for kernel in (op for op in module.ops if isinstance(op, kern.Kernel) and outline(op) not in seen):
            seen.add(outline(kernel))
            estimates = alternatives(outline(kernel), target_of(module))[:count]
            if estimates[0].cycles >= SHORTEST:
                programs = [irkit.compile(alone(kernel, Schedule(x.schedule), module), cache=False) for x in estimates]
                inputs = seeded_inputs(programs[0].signature)
                rounds = [
                    [statistics.median(time_calls(partial(program, *inputs), SECONDS)) for program in programs]
                    for _ in range(ROUNDS)
                ]
                yield estimates, np.min(rounds, 0)


def report(rows):
    rates = np.array([estimates[0].cycles / seconds[0] for estimates, seconds in rows])
    clock = statistics.geometric_mean(rates)
    errors, behind = np.maximum(rates / clock, clock / rates), np.array([x[0] / x.min() for _, x in rows])
    print(f"{len(rows)} kernels, at {clock / 1e9:.1f} G estimated cycles a second\n")
    print("| | Geometric mean | Median | 90th percentile | Worst |\n|---|---|---|---|---|")
    for name, ratios in (("Factor between estimate and time", errors), ("Default's time over the best one's", behind)):
        figures = statistics.geometric_mean(ratios), *np.percentile(ratios, [50, 90, 100])
        print(f"| {name} | {' | '.join(f'{x:.2f}' for x in figures)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--random", type=int, default=100, help="how many random programs")
    parser.add_argument("--schedules", type=int, default=8, help="to time for each kernel")
    options = parser.parse_args()
    sources = [file.read_text() for file in options.files]
    if not sources:
        from workloads import OTHERS, RACE

        sources = [workload.stablehlo() for workload in (RACE | OTHERS).values()]
        sizes = (3, 8, 37, 64, 200, 512)
        sources += [random_program(random.Random(seed), sizes, 1 << 21) for seed in range(options.random)]
    report(list(measured(sources, options.schedules)))


if __name__ == "__main__":
    main()
