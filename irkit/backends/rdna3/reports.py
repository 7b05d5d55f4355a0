"""What a launch tells its caller: counts, a trace, or why it failed."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from irkit.core.diagnostics import IrkitError
from irkit.isa.rdna3 import Instruction


class Counts(NamedTuple):
    """Of instructions that waves ran. A dual-issue instruction counts once."""

    by_kind: Counter[str]
    """`salu`, `valu`, `smem`, `vmem`, `lds` and `control`."""
    by_name: Counter[str]

    @property
    def total(self) -> int:
        return self.by_kind.total()


class Position(NamedTuple):
    group: tuple[int, ...]
    wave: int
    offset: int
    """In bytes from the kernel's first instruction."""
    instruction: Instruction | None


class TraceStep(NamedTuple):
    """A wave that is about to run an instruction."""

    position: Position
    exec: int
    sgprs: np.ndarray
    """By operand code, so `vcc_lo` is at 106."""
    vgprs: np.ndarray
    """A row of 32 lanes for each."""

    def __str__(self) -> str:
        group, wave, offset, instruction = self.position
        return f"group {group} wave {wave} exec {self.exec:08x} {offset:+#06x}: {instruction}"


class EmulationError(IrkitError):
    """Something that a kernel must not do."""

    position: Position
    lane: int | None
    """The first lane at fault. It is None if no lane is active."""

    @classmethod
    def of(cls, kernel: str, position: Position, lanes: int, problem: str) -> EmulationError:
        lane = (lanes & -lanes).bit_length() - 1 if lanes else None
        what = f"'{position.instruction}' at " if position.instruction else ""
        where = f"group {position.group}, wave {position.wave}"
        if lane is not None:
            where += f", lane {lane}"
        error = cls(f"{what}{kernel}{position.offset:+#x}, {where}: {problem}")
        error.position, error.lane = position, lane
        return error
