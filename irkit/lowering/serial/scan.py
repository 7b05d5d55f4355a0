"""The kernel of `tn.scan`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from xdsl.ir import SSAValue

from irkit.core.index import Index, flatten, minimum, unflatten
from irkit.dialects import tn
from irkit.dialects.scalar import identity
from irkit.dialects.types import F64, DType, dtype_of, shape_of, size_of
from irkit.lowering.serial.kernel import SerialKernel, Values, around

ROWS_TOGETHER = 4
SCAN_BLOCK = 256
"""Floats are added up within blocks of this many, and the blocks' totals in f64, which keeps long scans accurate."""


def neutral(combiner: str, dtype: DType) -> Any:
    """What changes nothing that it is combined with, not even the sign of a zero."""
    return -0.0 if dtype.kind == "f" and combiner == "add" else identity(combiner, dtype)


def write_scan(op: tn.Scan, k: SerialKernel) -> None:
    """Lanes run along the axes after the scanned one. Several rows go together, since each step waits for the last."""
    b, memory, (source, target), name = k.b, k.memory, k.buffers, op.combiner.data
    outer, length, inner = shape = around(shape_of(source), op.axis.data)
    count, vector = k.lanes_over(inner)
    together = 1 if k.machine.is_gpu or outer < ROWS_TOGETHER * k.machine.threads else ROWS_TOGETHER
    dtype = dtype_of(source).wide
    size = SCAN_BLOCK if dtype.kind == "f" and name == "add" else length

    def lines(turn: Index) -> None:
        first, column = unflatten(turn, [-(-outer // together), count])
        rows, (column, guards) = [minimum(first * together + n, outer - 1) for n in range(together)], vector(column)
        fresh = b.constant(neutral(name, dtype), dtype, memory.width(column))

        def block(number: Index, *before: SSAValue) -> Values:
            def step(n: Index, *totals: SSAValue) -> Iterator[SSAValue]:
                for row, earlier, total in zip(rows, before, totals):
                    address = flatten([row, number * size + n, column], shape)
                    total = b.apply(name, total, b.cast(memory.load(source, address, guards), dtype))
                    memory.store(b.apply(name, b.cast(earlier, dtype), total), target, address, guards)
                    yield total

            totals = k.each(minimum(number * -size + length, size), lambda *x: [*step(*x)], [fresh] * together)
            return [b.apply(name, earlier, b.cast(total, dtype_of(earlier))) for earlier, total in zip(before, totals)]

        in_f64 = size < length and not k.machine.lacks("fp64")
        k.each(-(-length // size), block, [b.cast(fresh, F64) if in_f64 else fresh] * together)

    k.in_parallel(-(-outer // together) * count, size_of(source), lines)
