"""How the examples' `--compare` measures time and memory."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from statistics import median

import numpy as np

import irkit
from irkit.core.timing import time_calls


def median_milliseconds(run, count=40):
    return 1e3 * median(time_calls(run, 0, count))


def elsewhere(function, *args):
    """In a process of its own, so that another framework's threads and memory are not counted as irkit's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def start_measuring():
    """Loads the compiler, and returns the memory that Python and its libraries take."""
    irkit.jit(np.exp, cache=False)(np.ones(64, np.float32))
    return peak_bytes()


def size_in_bytes(weights):
    return sum(w.nbytes for w in weights.values())


def report_memory(baseline, weight_bytes):
    grown = (peak_bytes() - baseline) / weight_bytes
    print(f"peak memory: {grown:.2f} times the weights, on top of {baseline >> 20} MiB for Python and its libraries")
