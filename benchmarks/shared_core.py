"""How long calls take when two threads have to share one core, beside one thread on it. Needs Linux.

The 99th percentile with two threads should be at most three times that with one.
"""

import os

import numpy as np

import irkit
from irkit.core.timing import time_calls

SECONDS = 1.0


def percentiles(size, threads):
    program, x = irkit.jit(lambda x: np.tanh(x) + 1, threads=threads), np.ones(size, np.float32)
    program(x)
    return np.percentile(time_calls(lambda: program(x), SECONDS), [50, 99]) * 1e6


if __name__ == "__main__":
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # threads that start later inherit it
    print("| Elements | One thread: median, p99 (us) | Two threads | Ratio of p99 |\n|---|---|---|---|")
    for size in (1 << 14, 1 << 16, 1 << 18, 1 << 20):
        one, two = percentiles(size, 1), percentiles(size, 2)
        print(f"| {size} | {one[0]:.1f}, {one[1]:.1f} | {two[0]:.1f}, {two[1]:.1f} | {two[1] / one[1]:.1f} |")
