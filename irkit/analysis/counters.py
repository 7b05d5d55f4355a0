"""The counters of a `while`, at either level, and the test that ends it."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from irkit.core.ops import yielded
from irkit.core.rewrite import is_pure
from irkit.dialects import tn, uop
from irkit.dialects.scalar import scalar_name, splat_of
from irkit.dialects.types import U64, dtype_of, info

Loop = tn.While | uop.While
MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def is_integer(value: SSAValue) -> bool:
    """Whether it is one integer, of a type that an index can hold."""
    dtype, shape, _ = info(value.type)
    return not shape and dtype.kind in "iu" and dtype is not U64


def steps_of(loop: Loop) -> dict[int, int]:
    """For each carried integer that changes by a constant on every turn, that constant."""
    steps = {}
    for arg, following in zip(loop.body.block.args, yielded(loop.body)):
        if is_integer(arg) and (name := scalar_name(following)) in ("add", "sub"):
            left, right = following.owner.operands  # type: ignore[union-attr]
            if left is arg and (step := splat_of(right)):
                steps[arg.index] = step if name == "add" else -step
            elif right is arg and name == "add" and (step := splat_of(left)):
                steps[arg.index] = step
    return steps


class Test(NamedTuple):
    """A loop goes on while `carried[counter] * direction < bound * direction + slack`."""

    counter: int
    bound: SSAValue
    direction: int
    slack: int


def exit_test(loop: Loop, steps: dict[int, int]) -> Test | None:
    """If the condition only compares a counter with a value that no turn changes."""
    block, [going] = loop.condition.block, yielded(loop.condition)
    *ops, _ = block.ops
    name, comparison = scalar_name(going), going.owner
    if name not in MIRRORED or not all(is_pure(op) or isinstance(op, uop.Alloc) for op in ops):
        return None
    assert isinstance(comparison, Operation)
    if any(use.operation is not comparison for arg in block.args for use in arg.uses):
        return None
    left, right = comparison.operands
    for counter, bound, relation in ((left, right, name), (right, left, MIRRORED[name])):
        if counter in block.args and bound not in block.args:
            n, direction = block.args.index(counter), 1 if relation in ("lt", "le") else -1
            if steps.get(n, 0) * direction > 0:
                return Test(n, bound, direction, 1 if relation in ("le", "ge") else 0)
    return None


def turns_of(loop: Loop) -> int | None:
    """If it counts from one constant to another."""
    steps = steps_of(loop)
    if not (test := exit_test(loop, steps)):
        return None
    start, bound, step = splat_of(loop.inits[test.counter]), splat_of(test.bound), steps[test.counter]
    if start is None or bound is None:
        return None
    turns = max(0, -(-((bound - start) * test.direction + test.slack) // abs(step)))
    lowest, highest = dtype_of(test.bound).limits
    return turns if lowest <= start + turns * step <= highest else None
