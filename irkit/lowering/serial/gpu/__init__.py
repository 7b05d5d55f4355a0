"""Scans, sorts and scatters for a GPU, where each is several launches in which no work-item has much to do.

Groups never wait for one another and there are no atomics, so the results are the same on every run.
"""

from __future__ import annotations

from irkit.core.machine import Machine
from irkit.dialects import tn
from irkit.dialects.types import size_of
from irkit.lowering.kernels import KernelTable
from irkit.lowering.serial.gpu.launches import Launches
from irkit.lowering.serial.gpu.scan import lower_scan
from irkit.lowering.serial.gpu.scatter import lower_scatter
from irkit.lowering.serial.gpu.sort import lower_sort
from irkit.lowering.serial.kernel import Values


def in_launches(op: tn.Scatter | tn.Scan | tn.Sort, table: KernelTable, machine: Machine) -> Values | None:
    """The op's results, or None if a work-item for each line would have little to do."""
    if not size_of(op.results[0]):
        return None
    launches = Launches(op, table, machine)
    if isinstance(op, tn.Sort):
        return lower_sort(op, launches)
    return lower_scan(op, launches) if isinstance(op, tn.Scan) else lower_scatter(op, launches)
