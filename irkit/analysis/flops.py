"""How much arithmetic and memory a kernel stands for, whatever its schedule."""

from __future__ import annotations

from math import prod

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation

from irkit.dialects import kern, uop
from irkit.dialects.scalar import CONVERSIONS
from irkit.dialects.types import bytes_of, dtype_of


def points(stage: kern.Stage) -> int:
    return prod((stage.spatial | stage.reduced).values())


def flops(kernel: kern.Kernel) -> int:
    """Floating-point operations, where a math function counts as one."""
    total = 0
    for stage in kernel.stages.values():
        steps = [op for op in stage.body.block.ops if isinstance(op, uop.Elementwise) and op.SCALAR not in CONVERSIONS]
        values = [op.inputs[-1] for op in steps] + (list(stage.results) if stage.combiner else [])
        total += points(stage) * sum(dtype_of(value).kind == "f" for value in values)
    return total


def traffic(kernel: kern.Kernel) -> int:
    """The bytes that must be read and written at least once."""
    read: dict[object, int] = {}
    for stage in kernel.stages.values():
        for op in stage.reads():
            read[op.source] = read.get(op.source, 0) + points(stage) * dtype_of(op.source).bytes
    return sum(min(bytes_of(arg), read.get(arg, 0)) for arg in kernel.args) + sum(map(bytes_of, kernel.root.results))


def recorded_work(kernel: Operation) -> dict[str, int]:
    """The `flops` and `bytes` that `linearize` has noted on a kernel. One written by hand has 0."""
    noted = {name: kernel.attributes.get(name) for name in ("flops", "bytes")}
    return {name: x.value.data if isinstance(x, IntegerAttr) else 0 for name, x in noted.items()}
