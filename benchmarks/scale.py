"""Shows how compile time and memory grow with a program's size. Each program is compiled in a process of its own.

python benchmarks/scale.py [--passes] [--target T] [SHAPE:SIZE ...]
"""

import argparse
import multiprocessing
import resource
import time
from collections import Counter
from contextlib import contextmanager

import numpy as np

import irkit

DEFAULT = [f"{shape}:{ops}" for shape in ("chain", "rows", "fan") for ops in (1000, 10_000, 100_000)]
DEFAULT += ["blocks:3", "blocks:12", "blocks:48"]


def chain(ops):
    """Elementwise ops, each on the last. The constants differ, so no two kernels are the same."""

    def f(x, y):
        for n in range(ops // 3):
            x = x * y + np.float32(n)
        return x

    return f, [(64, 256)] * 2


def rows(ops):
    """A chain with a reduction in every few ops."""

    def f(x):
        for n in range(ops // 6):
            x = x * np.float32(n + 2) - x.max(-1, keepdims=True)
        return x

    return f, [(64, 256)]


def fan(ops):
    """One value with many readers, which meet again in a tree."""

    def f(x):
        x = np.exp(x)
        parts = [x * np.float32(n + 2) for n in range(ops // 3)]
        while len(parts) > 1:
            parts = [np.maximum(*parts[n : n + 2]) for n in range(0, len(parts) - 1, 2)] + parts[len(parts) // 2 * 2 :]
        return parts[0]

    return f, [(64, 256)]


def blocks(count):
    """Transformer blocks, each with weights of its own."""

    def norm(x):
        x = x - x.mean(-1, keepdims=True)
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)

    def f(x, *weights):
        for n in range(0, len(weights), 4):
            qkv, out, up, down = weights[n : n + 4]
            q, k, v = (norm(x) @ qkv).reshape(128, 3, 12, 64).transpose(1, 2, 0, 3)
            scores = np.where(np.tri(128, dtype=bool), q @ k.transpose(0, 2, 1) / 8, -np.inf)
            e = np.exp(scores - scores.max(-1, keepdims=True))
            x = x + (e / e.sum(-1, keepdims=True) @ v).transpose(1, 0, 2).reshape(128, 768) @ out
            x = x + np.tanh(norm(x) @ up) @ down
        return x

    return f, [(128, 768), *[(768, 2304), (768, 768), (768, 3072), (3072, 768)] * count]


def source(case):
    shape, size = case.split(":")
    f, shapes = {f.__name__: f for f in (chain, rows, fan, blocks)}[shape](int(size))
    return irkit.jit(f).lower(*(np.broadcast_to(np.float32(0), shape) for shape in shapes))


def measure(text, target):
    """CPU seconds, in all and for each pass, and the bytes by which the peak of memory rose."""
    from irkit.frontend import pipeline

    passes, run_pipeline = Counter(), pipeline.run_pipeline

    @contextmanager
    def timed(step, module):
        start = time.process_time()
        yield
        passes[step.name] += time.process_time() - start

    irkit.compile(source("chain:3"), target, cache=False)  # loads the modules
    pipeline.run_pipeline = lambda *args, **options: run_pipeline(*args, **options | {"instruments": [timed]})
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    irkit.compile(text, target, cache=False)
    seconds = time.process_time() - start
    passes["parse and emit"] = seconds - passes.total()
    return seconds, passes, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=DEFAULT, help="chain, rows or fan with ops, or blocks with a count")
    parser.add_argument("--passes", action="store_true", help="show the slowest passes")
    parser.add_argument("--target", default="llvm")
    options = parser.parse_args()
    print("| Program | Ops | Seconds | µs for each op | KB for each op |\n|---|---|---|---|---|")
    for case in options.cases:
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            text = pool.apply(source, [case])
            seconds, passes, grown = pool.apply(measure, [text, options.target])
        ops = text.count(" = tn.")
        print(f"| {case} | {ops:,} | {seconds:.2f} | {seconds / ops * 1e6:.0f} | {grown / ops / 1e3:.1f} |", flush=True)
        if options.passes:
            print("  " + ", ".join(f"{name} {time / ops * 1e6:.0f}" for name, time in passes.most_common(8)))


if __name__ == "__main__":
    main()
