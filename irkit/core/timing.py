"""The one timing loop, for the tuner, `irkit-run`, the benchmarks and the examples."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence


def time_in_turns(calls: Sequence[Callable[[], object]], seconds: float, least: int = 3) -> list[list[float]]:
    """The seconds of each run of each call. They take turns, so that drift hits all alike, for about so long."""
    times: list[list[float]] = [[] for _ in calls]
    end = time.perf_counter() + seconds
    while len(times[0]) < least or time.perf_counter() < end:
        for call, own in zip(calls, times):
            start = time.perf_counter()
            call()
            own.append(time.perf_counter() - start)
    return times


def time_calls(call: Callable[[], object], seconds: float, least: int = 3) -> list[float]:
    return time_in_turns([call], seconds, least)[0]
