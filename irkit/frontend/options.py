"""What a caller asks of a compilation. Nothing here imports xDSL."""

from __future__ import annotations

from typing import NamedTuple

from irkit.core.extensions import Extensions

DEFAULT_TARGET = "llvm"
TUNING_SECONDS = 20.0


class Options(NamedTuple):
    """Everything but the source and the machine that decides what code comes out."""

    target: str = DEFAULT_TARGET
    extensions: Extensions = Extensions()
    threads: int | None = None
    constants: tuple[int, ...] = ()
    donate: tuple[int, ...] = ()
    tune: float = 0
    device: str | None = None
