#!/usr/bin/env python3
"""Races irkit against XLA, IREE, PyTorch (eager and Inductor), ONNX Runtime, NumPy and tinygrad on this CPU.

Every racer has its own process and is timed in turn, round by round, so drift hits all alike. Caches start empty.
A result that differs from XLA's does not count. It prints Markdown tables, and draws a chart on request.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time

import numpy as np
from racers import COMPILERS, RACERS, listed
from workloads import ALL, GROUPS

from irkit.core.timing import time_calls

ROUNDS, SECONDS_PER_ROUND = 3, 0.12
SETTLE = 0.06  # lets the last racer's threads stop spinning


def median_seconds(run):
    run(), run()
    return statistics.median(time_calls(run, SECONDS_PER_ROUND))


def serve(racer, cache, pipe):
    """Given a workload, build it and send the time and the results. Given None, time it."""
    os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, IRKIT_CACHE_DIR=cache)
    build, run = RACERS[racer](), None
    while True:
        request = pipe.recv()
        try:
            if request is None:
                pipe.send(median_seconds(run))
                continue
            inputs, start = ALL[request[0]].inputs(), time.perf_counter()
            first = (run := build(*request, inputs)) and listed(run())
            seconds = time.perf_counter() - start
            pipe.send(run and (seconds, [np.array(x.numpy() if hasattr(x, "numpy") else x) for x in first]))
        except Exception as error:
            print(f"{racer} failed: {type(error).__name__}: {str(error)[:120]!r}", file=sys.stderr)
            pipe.send(None)


class Racer:
    def __init__(self, name, cache):
        self.name, self.cache = name, cache
        self.start()

    def start(self):
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(self.name, self.cache, theirs))
        self.process.start()

    def ask(self, request):
        try:
            self.pipe.send(request)
            return self.pipe.recv()
        except (EOFError, OSError):
            print(f"{self.name} died", file=sys.stderr)
            self.start()
            return None


def agree(got, want):
    def close(x, y):
        tolerance = 1e-2 if y.itemsize == 2 else 1e-4
        x, y = x.astype("f8"), y.astype("f8")
        return x.shape == y.shape and np.allclose(x, y, tolerance, tolerance / 5 * np.abs(y).max())

    return len(got) == len(want) and all(map(close, got, want))


def race(name, racers):
    """For each racer that is right, its seconds to compile and run once, and its seconds to run."""
    text = ALL[name].stablehlo()
    built = {who: result for who, racer in racers.items() if (result := racer.ask((name, text)))}
    row = {who: [seconds, np.inf] for who, (seconds, results) in built.items() if agree(results, built["xla"][1])}
    for who in built.keys() - row.keys():
        print(f"{who} gives a wrong result on {name}", file=sys.stderr)
    for _ in range(ROUNDS):
        for who in row:
            time.sleep(SETTLE)
            row[who][1] = min(row[who][1], racers[who].ask(None) or np.inf)
    return row


def fastest_rival(row):
    return min((who for who in row if who != "irkit"), key=lambda who: row[who][1])


def lead(row):
    return row[fastest_rival(row)][1] / row["irkit"][1]


def print_summary(table):
    def over_irkit(who, measure):
        ratios = [row[who][measure] / row["irkit"][measure] for row in table.values() if who in row]
        return f"{statistics.geometric_mean(ratios):.2f}" if ratios else ""

    print("\n| Geometric mean of a rival's time over irkit's | Run | Compile and first run |\n|---|---|---|")
    print(f"| Each workload's fastest rival | {statistics.geometric_mean(map(lead, table.values())):.2f} | |")
    for group, names in GROUPS.items():
        if leads := [lead(table[name]) for name in names if name in table]:
            print(f"| The same, {group} | {statistics.geometric_mean(leads):.2f} | |")
    print(f"| The same, worst workload | {min(map(lead, table.values())):.2f} | |")
    for who in RACERS:
        if who != "irkit" and over_irkit(who, 1):
            print(f"| {who} | {over_irkit(who, 1)} | {over_irkit(who, 0) if who in COMPILERS else ''} |")


def draw(table, shares, path):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "irkit", "font.size": 9})
    names = sorted(table, key=lambda name: lead(table[name]))
    leads = [lead(table[name]) for name in names]
    figure, (left, right) = plt.subplots(1, 2, sharey=True, figsize=(9, 1 + 0.24 * len(names)), width_ratios=[2, 1])
    bars = left.barh(names, np.subtract(leads, 1), left=1, color=["#2a78b5" if x >= 1 else "#d1603d" for x in leads])
    left.bar_label(bars, [f" {x:.2f}× {fastest_rival(table[name])}" for x, name in zip(leads, names)], fontsize=8)
    left.set(xscale="log", xlim=(0.4, max(leads) * 2.2), title="Speed over the fastest rival", ymargin=0.01)
    left.set_xticks([0.5, 1, 2, 4, 8], ["½×", "1×", "2×", "4×", "8×"])
    left.minorticks_off()
    right.bar_label(
        right.barh(names, [100 * shares[name] for name in names], color="#8a9199"), fmt=" %.0f%%", fontsize=8
    )
    right.set(xlim=(0, 120), xticks=[0, 50, 100], title="Share of the machine's limit")
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
    figure.tight_layout()
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["fusion", "contraction", "model"], help="workloads or groups")
    parser.add_argument("--racers", default=",".join(RACERS), help="xla and irkit always run")
    parser.add_argument("--chart", help="draw to this file")
    options = parser.parse_args()
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they would hold NumPy's BLAS back
        os.environ.pop(variable, None)
    names = [name for word in options.names for name in GROUPS.get(word, [word])]
    with tempfile.TemporaryDirectory() as cache:
        racers = {who: Racer(who, cache) for who in dict.fromkeys(["xla", *options.racers.split(","), "irkit"])}
        try:
            table = {name: race(name, racers) for name in names}
        finally:
            for racer in racers.values():
                racer.process.kill()
    if failed := [name for name, row in table.items() if "irkit" not in row]:
        sys.exit(f"irkit failed on {', '.join(failed)}")

    import limits

    peak, shares = limits.peak_flops(), {}
    print(f"Peak: {peak / 1e9:.0f} GFLOP/s\n")
    print("| Workload | irkit µs | XLA µs | Fastest rival | Its µs | Lead | Share of limit |\n" + "|---" * 7 + "|")
    for name, row in table.items():
        rival, ours = fastest_rival(row), row["irkit"][1]
        shares[name] = limits.least_seconds(ALL[name].stablehlo(), ALL[name].inputs(), peak) / ours
        times = f"{ours * 1e6:.1f} | {row['xla'][1] * 1e6:.1f} | {rival} | {row[rival][1] * 1e6:.1f}"
        print(f"| {name} | {times} | {lead(row):.2f} | {shares[name]:.0%} |")
    print_summary(table)
    if options.chart:
        draw(table, shares, options.chart)


if __name__ == "__main__":
    main()
