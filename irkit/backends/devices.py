"""What the targets with drivers have in common. Nothing here imports xDSL."""

from __future__ import annotations

import os
from collections.abc import Sequence

from irkit.core.diagnostics import IrkitError

_first_process: dict[str, int] = {}


def require_unforked(driver: str) -> None:
    """A driver's threads stay behind in the parent, so a forked process would wait for ever."""
    if _first_process.setdefault(driver, process := os.getpid()) != process:
        raise IrkitError(
            f"{driver} cannot be used in a process forked from one that has used it; start it with 'spawn'"
        )


def choose(driver: str, titles: Sequence[str], wanted: str | None) -> int:
    """By its number in `irkit-run --list-devices`, or by a part of its title. The default is the first."""
    for n, title in enumerate(titles):
        if not wanted or (wanted == str(n) if wanted.isdigit() else wanted.lower() in title.lower()):
            return n
    choices = "; ".join(f"{n}: {title}" for n, title in enumerate(titles))
    raise IrkitError(f"there is no {driver} device '{wanted}'; the choices are {choices}")
