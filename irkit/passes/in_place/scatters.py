"""The parts of a scatter into one tensor."""

from __future__ import annotations

from xdsl.ir import SSAValue

from irkit.dialects import tn

FURTHEST_SEARCH = 128
"""In ops. It keeps the rules' time linear in the length of the program."""


def scatter_of(value: SSAValue) -> tn.Scatter | None:
    return value.owner if isinstance(value.owner, tn.Scatter) and len(value.owner.results) == 1 else None


def base_of(op: tn.Scatter) -> SSAValue:
    return op.arguments[0]


def patch_of(op: tn.Scatter) -> SSAValue:
    return op.arguments[1]


def starts_of(op: tn.Scatter) -> dict[int, SSAValue]:
    return dict(zip(op.axes.data, op.parts[2]))
