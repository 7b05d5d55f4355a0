#!/usr/bin/env python3
"""Checks and times irkit's `cuda` target beside XLA, PyTorch and Inductor, on an NVIDIA GPU.

Every racer keeps its arguments and results on the device, and multiplies in full f32. A result that differs from XLA's
does not count. "Call" is the time until the results are ready, and "kernels" is the device's own time within that, as
PyTorch's profiler sees it. With `--tests`, it first runs the target's tests on the GPU.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from irkit.core.timing import time_calls

SECONDS, PROFILED_CALLS = 0.15, 10
RIVALS = ("xla", "eager", "inductor")


def xla(workload, name, inputs):
    import jax

    args, f = jax.device_put(inputs), jax.jit(workload.function)
    return lambda: jax.block_until_ready(f(*args))


def eager(workload, name, inputs, wrap=lambda f: f):
    import torch
    from rivals import torch_versions

    if name not in torch_versions():
        return None
    args, f = [torch.from_dlpack(irkit_array(x)).clone() for x in inputs], wrap(torch_versions()[name])

    def run():
        results = f(*args)
        torch.cuda.synchronize()
        return results

    return run


def inductor(workload, name, inputs):
    import torch

    torch.compiler.reset()
    return eager(workload, name, inputs, lambda f: torch.compile(f, dynamic=False))


def irkit_array(array):
    import irkit

    return irkit.device_array(array)


def irkit(workload, name, inputs):
    import irkit

    program, args = irkit.compile(workload.stablehlo(), "cuda", cache=False), [*map(irkit_array, inputs)]
    return lambda: program(*args)


def on_host(result):
    return np.asarray(result.double().cpu() if hasattr(result, "cpu") else result)


def kernel_seconds(run):
    from torch import profiler

    with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(PROFILED_CALLS):
            run()
    on_device = [event for event in profile.events() if event.device_type == profiler.DeviceType.CUDA]
    return sum(event.device_time for event in on_device) / PROFILED_CALLS * 1e-6


def race(name, racers):
    """For each racer that is right: its seconds to compile and run once, for a call, and in kernels."""
    import jax
    from race import agree
    from racers import listed
    from workloads import ALL

    workload, built, row = ALL[name], {}, {}
    inputs = workload.inputs()
    with jax.enable_x64(workload.is_wide):
        for who in racers:
            try:
                start = time.perf_counter()
                if run := globals()[who](workload, name, inputs):
                    results = listed(run())
                    built[who] = run, time.perf_counter() - start, [*map(on_host, results)]
            except Exception as error:
                print(f"{who} failed on {name}: {type(error).__name__}: {str(error)[:300]!r}", file=sys.stderr)
        yield
        for who, (run, seconds, results) in built.items():
            if not agree(results, built["xla"][2]):
                print(f"{who} gives a wrong result on {name}", file=sys.stderr)
                continue
            row[who] = seconds, statistics.median(time_calls(run, SECONDS)), kernel_seconds(run)
    yield row


def serve(names, racers, built, turn, rows):
    """All processes compile at once, and then take turns on an idle machine."""
    import torch

    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False
    races = {name: race(name, racers) for name in names}
    try:
        for each in races.values():
            next(each)
    finally:
        built.wait()
    with turn:
        rows.update({name: next(each) for name, each in races.items()})


def lead(row, measure):
    return min(row[who][measure] for who in row if who != "irkit") / row["irkit"][measure]


def print_tables(table, racers, groups):
    print(f"| Call (kernels), µs | {' | '.join(racers)} | Lead |\n" + "|---" * (len(racers) + 2) + "|")
    for name, row in table.items():
        cells = [f"{row[who][1] * 1e6:.1f} ({row[who][2] * 1e6:.1f})" if who in row else "" for who in racers]
        print(f"| {name} | {' | '.join(cells)} | {lead(row, 1):.2f} ({lead(row, 2):.2f}) |")
    print(
        "\n| The fastest rival's time over irkit's | Call | Kernels | Worst call | XLA's compile |\n" + "|---" * 5 + "|"
    )
    for group, names in groups.items():
        if rows := [table[name] for name in names if name in table]:
            figures = [statistics.geometric_mean(lead(row, measure) for row in rows) for measure in (1, 2)]
            figures.append(min(lead(row, 1) for row in rows))
            figures.append(statistics.geometric_mean(row["xla"][0] / row["irkit"][0] for row in rows))
            print(f"| {group} | {' | '.join(f'{x:.2f}' for x in figures)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["fusion", "contraction", "model"], help="workloads or groups")
    parser.add_argument("--racers", default=",".join(RIVALS), help="xla and irkit always run")
    parser.add_argument("--jobs", type=int, default=4, help="processes that compile")
    parser.add_argument("--tests", action="store_true")
    options = parser.parse_args()
    if options.tests:
        subprocess.run([sys.executable, "-m", "pytest", Path(__file__).parents[1] / "tests/test_cuda.py"], check=True)
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", JAX_DEFAULT_MATMUL_PRECISION="highest")
    from workloads import GROUPS

    names = [name for word in options.names for name in GROUPS.get(word, [word])]
    racers, context = (
        [*dict.fromkeys(["irkit", "xla", *options.racers.split(",")])],
        multiprocessing.get_context("spawn"),
    )
    with tempfile.TemporaryDirectory() as cache, context.Manager() as manager:
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, TORCHINDUCTOR_COMPILE_THREADS="1")
        shared = manager.Barrier(options.jobs), manager.Lock(), manager.dict()
        workers = [
            context.Process(target=serve, args=(names[n :: options.jobs], racers, *shared)) for n in range(options.jobs)
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        table = {name: row for name in names if {"irkit", "xla"} <= (row := shared[2].get(name, {})).keys()}
    print_tables(table, racers, GROUPS)
    if failed := [name for name in names if name not in table]:
        sys.exit(f"no result for {', '.join(failed)}")


if __name__ == "__main__":
    main()
