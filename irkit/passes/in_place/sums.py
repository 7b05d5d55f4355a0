"""Adding a tensor that is zero but for some patches is adding those patches, if the signs of zeros allow."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence, Set
from typing import Any

import numpy as np
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from irkit.core.builder import ops_within
from irkit.core.ops import terminator, yielded
from irkit.core.rewrite import Rules
from irkit.dialects import tn
from irkit.dialects.scalar import literal_of, scalar_name, splat_of
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import BOOL, I32, I64, bytes_of, dtype_of, integer, shape_of, size_of, tensor
from irkit.dialects.uop_builder import without_identity
from irkit.passes.in_place.scatters import FURTHEST_SEARCH, base_of, patch_of, scatter_of, starts_of

rules = Rules(TensorBuilder)
loop_rules = Rules(TensorBuilder)

WORTH_A_SECOND_LOOP = 1 << 14
"""In bytes that each turn would go through. Fewer take less than a microsecond."""
AS_WRITTEN = "as_written"
"""On a loop that waits for negative zeros to go."""


def _adds(op: tn.Scatter) -> bool:
    if not op.body:
        return False
    total: Any = yielded(op.body)[0]
    return scalar_name(total) == "add" and set(total.owner.inputs) == set(op.body.block.args)


def _never_repeats(op: tn.Scatter) -> bool:
    """Whether each element of the patch is sure to have a place of its own."""
    patch, starts = shape_of(patch_of(op)), starts_of(op)
    fixed = {x for axis, x in enumerate(op.along.data) if axis not in starts or size_of(starts[axis]) == 1}
    return all(extent == 1 or axis in fixed for axis, extent in enumerate(patch))


def _sparse_terms(value: SSAValue, depth: int = 0) -> list[tn.Scatter] | None:
    """The scatters, if the value is only the sum of their patches, and nothing else needs it."""
    if splat_of(value) == 0:
        return []
    if not value.has_one_use() or depth == FURTHEST_SEARCH:
        return None
    if scalar_name(value) == "add":
        left, right = (_sparse_terms(operand, depth + 1) for operand in value.owner.operands)  # type: ignore[union-attr]
        return None if left is None or right is None else left + right
    op = scatter_of(value)
    if not op or (before := _sparse_terms(base_of(op), depth + 1)) is None:
        return None
    return [*before, op] if _adds(op) or (not op.body and not before and _never_repeats(op)) else None


def _has_no_negative_zero(
    value: SSAValue, assumed: Set[SSAValue] = frozenset(), steps: Iterator[int] | None = None
) -> bool:
    """By induction over the turns of loops. A sum is -0.0 only if both its terms are."""
    steps = steps or iter(range(FURTHEST_SEARCH))

    def holds(other: SSAValue) -> bool:
        return _has_no_negative_zero(other, assumed | {value}, steps)

    if value in assumed or dtype_of(value).kind != "f":
        return True
    if next(steps, None) is None:
        return False
    if (literal := literal_of(value)) is not None:
        return not np.any((literal == 0) & np.signbit(literal))
    op: Any = value.block.parent_op() if isinstance(value, BlockArgument) else value.owner
    n: int = value.index  # type: ignore[attr-defined]
    match op:
        case tn.While():
            return holds(op.inits[n]) and holds(yielded(op.body)[n])
        case tn.Case():
            return all(holds(yielded(branch)[n]) for branch in op.branches)
        case tn.Scatter() if scatter_of(value):
            return holds(base_of(op)) and (_adds(op) or (not op.body and holds(patch_of(op))))
        case tn.Movement():
            return holds(op.input)
        case tn.Elementwise(SCALAR="add"):
            return any(map(holds, op.inputs))
        case tn.Elementwise(SCALAR="sub"):
            return holds(op.inputs[0])
        case tn.Elementwise(SCALAR="select"):
            return all(map(holds, op.inputs[1:]))
    return False


def _written(b: TensorBuilder, op: tn.Scatter) -> SSAValue:
    """What a scatter into zeros writes, down to the sign of a zero."""
    return b.apply("add", patch_of(op), splat_of(base_of(op))) if op.body else patch_of(op)


def _combining(b: TensorBuilder, name: str, like: SSAValue) -> Block:
    return b.region([tensor(dtype_of(like), ())] * 2, lambda old, new: [b.apply(name, old, new)])


def _accumulations(op: Operation) -> Iterator[tuple[SSAValue, SSAValue, list[tn.Scatter]]]:
    """The ways to see an op as a total, plus or minus a sparse tensor, with that tensor's scatters."""
    if not isinstance(op, tn.Elementwise) or op.SCALAR not in ("add", "sub"):
        return
    left, right = op.inputs
    for total, sparse in [(left, right), (right, left)] if op.SCALAR == "add" else [(left, right)]:
        terms = _sparse_terms(sparse)
        if not terms or sum(size_of(patch_of(term)) for term in terms) >= size_of(total):
            continue
        # Small terms that are added to a narrow total one by one would be rounded away.
        if dtype_of(total).wide is dtype_of(total) or (len(terms) == 1 and _never_repeats(terms[0])):
            yield total, sparse, terms


@rules.on(tn.ELEMENTWISE["add"], tn.ELEMENTWISE["sub"])
def accumulate_in_place(op: tn.Elementwise, b: TensorBuilder) -> SSAValue | None:
    """`x + scatter(zeros, ...)` adds the patch to `x`, provided that adding zero changes no element of `x`."""
    for total, sparse, terms in _accumulations(op):
        if _has_no_negative_zero(total):
            patches = list(map(patch_of, terms))
        elif terms == [sparse.owner] and without_identity(op.SCALAR, [total, base_of(terms[0])]) is total:
            patches = [_written(b, terms[0])]
        else:
            continue
        for term, patch in zip(terms, patches):
            [total] = b.scatter([total], [patch], starts_of(term), term.along.data, _combining(b, op.SCALAR, total))
        return total
    return None


@rules.on(tn.ELEMENTWISE["add"])
def add_no_zeros(op: tn.Elementwise, b: TensorBuilder) -> SSAValue | None:
    total, other = op.inputs
    return (
        total if splat_of(other) == 0 and isinstance(op.parent_op(), tn.Case) and _has_no_negative_zero(total) else None
    )


def _is_known_at(value: SSAValue, op: Operation) -> bool:
    """For a value that a later op of the same block uses."""
    return (
        not isinstance(value.owner, Operation)
        or value.owner.parent is not op.parent
        or value.owner.is_before_in_block(op)
    )


@rules.on(tn.ELEMENTWISE["add"])
def accumulate_in_each_arm(op: tn.Elementwise, b: TensorBuilder) -> SSAValue | None:
    """As in the gradient of indexing under a condition."""
    for total, chosen in (op.inputs, op.inputs[::-1]):
        case = chosen.owner
        if not isinstance(case, tn.Case) or case.parent is not op.parent or not chosen.has_one_use():
            continue
        n, ends = case.results.index(chosen), list(map(terminator, case.branches))
        terms = [_sparse_terms(end.operands[n]) for end in ends]
        if None not in terms and any(terms) and _is_known_at(total, case):
            for end in ends:
                end.operands[n] = TensorBuilder.before(end).apply("add", total, end.operands[n])
            return chosen
    return None


@rules.on(tn.Pad)
def pad_as_scatter(op: tn.Pad, b: TensorBuilder) -> SSAValue | None:
    """As in the gradient of a slice, where a loop adds it up."""
    user = op.result.get_user_of_unique_use()
    if not isinstance(user, tn.ELEMENTWISE["add"]) or not isinstance(op.parent_op(), tn.While):
        return None
    if (
        splat_of(op.fill) != 0
        or any(op.interior.data)
        or bytes_of(op.result) < 4 * bytes_of(op.input) + WORTH_A_SECOND_LOOP
    ):
        return None
    starts = {axis: b.constant(low, I64) for axis, low in enumerate(op.low.data) if low}
    return b.scatter([b.like(op.result, splat_of(op.fill))], [op.input], starts, range(len(op.low.data)))[0]


def _gains_without_negative_zeros(loop: tn.While, n: int) -> bool:
    """Whether a carried total could be added to in place, if only it began without -0.0."""
    arg = loop.body.block.args[n]
    if bytes_of(arg) < WORTH_A_SECOND_LOOP or _has_no_negative_zero(arg):
        return False
    sums = (inner for inner in ops_within(loop) if isinstance(inner, tn.ELEMENTWISE["add"]))
    totals = (total for inner in sums for total, _, _ in _accumulations(inner))
    gains = any(_has_no_negative_zero(total, {arg}) and not _has_no_negative_zero(total) for total in totals)
    return gains and _has_no_negative_zero(yielded(loop.body)[n], {arg})


def _any_negative_zero(b: TensorBuilder, values: Sequence[SSAValue]) -> SSAValue:
    found = b.constant(False, BOOL)
    for value in values:
        bits = b.bitcast(value, integer(dtype_of(value).bits))
        is_negative_zero = b.apply("eq", bits, dtype_of(bits).limits[0])
        found = b.apply("or", found, b.reduce("or", is_negative_zero, range(len(shape_of(value)))))
    return found


@loop_rules.on(tn.While)
def wait_for_negative_zeros_to_go(op: tn.While, b: TensorBuilder) -> Sequence[SSAValue] | None:
    """The loop runs as written while its totals hold a -0.0, which is seldom more than a turn. Then a copy takes over,
    whose totals are known to have none."""
    parent: Operation | None = op
    while parent and AS_WRITTEN not in parent.attributes:
        parent = parent.parent_op()
    totals = [] if parent else [n for n in range(len(op.inits)) if _gains_without_negative_zeros(op, n)]
    if not totals:
        return None
    first = b.insert(op.clone())
    first.attributes[AS_WRITTEN] = UnitAttr()
    end = terminator(first.condition)
    inside = TensorBuilder.before(end)
    waiting = _any_negative_zero(inside, [first.condition.block.args[n] for n in totals])
    end.operands = [inside.apply("and", end.operands[0], waiting)]

    def the_rest() -> Sequence[SSAValue]:
        inits = [b.apply("add", x, 0.0) if n in totals else x for n, x in enumerate(first.results)]
        second = b.insert(op.clone())
        second.operands = inits
        return second.results

    has_ended = b.cast(_any_negative_zero(b, [first.results[n] for n in totals]), I32)
    return b.inferred(tn.Case, [has_ended], [b.region([], the_rest), b.region([], lambda: first.results)])


@rules.on(tn.ELEMENTWISE["mul"])
def scale_the_patch(op: tn.Elementwise, b: TensorBuilder) -> SSAValue | None:
    """`scatter(zeros, patch) * 0.1` is `scatter(zeros, patch * 0.1)`."""
    for sparse, other in (op.inputs, op.inputs[::-1]):
        scatter, factor = scatter_of(sparse), splat_of(other)
        if not scatter or factor is None or not math.isfinite(factor):
            continue
        if _sparse_terms(sparse) == [scatter] and splat_of(base_of(scatter)) == 0 and _never_repeats(scatter):
            base, patch = (
                b.like(sparse, splat_of(base_of(scatter)) * factor),
                b.apply("mul", _written(b, scatter), factor),
            )
            return b.scatter([base], [patch], starts_of(scatter), scatter.along.data)[0]
    return None
