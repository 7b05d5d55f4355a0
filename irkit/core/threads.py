"""How many threads this process should use."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from irkit.core.diagnostics import IrkitError

MOST_THREADS = 256
_QUOTA_FILES = {"cgroup2": ["cpu.max"], "cgroup": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}
"""For each version of Linux's control groups, where it keeps a quota and its period."""


def _groups(proc: Path) -> Iterator[tuple[str, Path]]:
    """The kind and the folder of each control group that limits this process's CPU time, its ancestors included."""
    lines = [line.split(":", 2) for line in (proc / "cgroup").read_text(errors="surrogateescape").splitlines()]
    paths = {controller: Path(path) for _, controllers, path in lines for controller in controllers.split(",")}
    for line in (proc / "mountinfo").read_text(errors="surrogateescape").splitlines():
        _, _, _, root, mount, *_, kind, _, options = line.split(" ")
        controller = "" if kind == "cgroup2" else "cpu"
        if (kind == "cgroup2" or (kind == "cgroup" and "cpu" in options.split(","))) and controller in paths:
            own = paths[controller].relative_to(root) if paths[controller].is_relative_to(root) else Path()
            yield from ((kind, mount / group) for group in (own, *own.parents))


@cache
def cpu_quota(proc: Path = Path("/proc/self")) -> int:
    """In cores, rounded up. A container usually sees every core of its host, and is held to this."""
    cores = MOST_THREADS
    with suppress(OSError):  # only Linux has these files
        for kind, folder in _groups(proc):
            with suppress(OSError, ValueError):  # no limit is no file, "max" or -1
                quota, period = map(int, " ".join((folder / name).read_text() for name in _QUOTA_FILES[kind]).split())
                if quota > 0:
                    cores = min(cores, -(-quota // period))
    return cores


def default_threads() -> int:
    if chosen := os.environ.get("IRKIT_NUM_THREADS", "").strip():
        if not (chosen.isdecimal() and len(chosen) < 9 and 1 <= int(chosen) <= MOST_THREADS):
            raise IrkitError(f"IRKIT_NUM_THREADS must be a number from 1 to {MOST_THREADS}, not '{chosen}'")
        return int(chosen)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, cpu_quota())
