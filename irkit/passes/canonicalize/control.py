"""The rules by which `canonicalize` simplifies loops and branches."""

from __future__ import annotations

from xdsl.ir import Block

from irkit.analysis.counters import exit_test, steps_of
from irkit.core.builder import erase
from irkit.core.ops import terminator, yielded
from irkit.core.rewrite import Rules
from irkit.dialects import tn
from irkit.dialects.scalar import splat_of
from irkit.dialects.tn_builder import TensorBuilder
from irkit.passes.canonicalize.rules import Result

rules = Rules(TensorBuilder)


@rules.on(tn.While)
def count_once(op: tn.While, b: TensorBuilder) -> Result:
    """A counter that keeps its distance from the tested one, as in JAX's `fori_loop`, is worked out from that."""
    steps = steps_of(op)
    if not (test := exit_test(op, steps)):
        return None
    start, args = op.inits[test.counter], op.body.block.args
    for n, step in steps.items():
        if n == test.counter or step != steps[test.counter] or op.inits[n].type != start.type:
            continue
        if op.inits[n] is start:
            distance = b.like(start, 0)
        elif splat_of(start) is not None and splat_of(op.inits[n]) is not None:
            distance = b.apply("sub", op.inits[n], start)
        else:
            continue  # it would hide the counter's range from `count-loops`
        for values, first in ((args, op.body.block.first_op), (op.results, op.next_op)):
            assert first
            values[n].replace_all_uses_with(TensorBuilder.before(first).apply("add", values[test.counter], distance))
        terminator(op.body).operands[n] = args[n]
        return uncarry_invariants(op, b)
    return None


@rules.on(tn.While)
def uncarry_invariants(op: tn.While, b: TensorBuilder) -> Result:
    """A value that the body hands on unchanged need not be carried."""
    condition, body = op.condition.block, op.body.block
    fixed = [n for n, value in enumerate(yielded(op.body)) if value in (body.args[n], op.inits[n])]
    if not fixed:
        return None
    end = terminator(op.body)
    end.operands = tn.without(end.operands, fixed)
    for block in (condition, body):
        for n in reversed(fixed):
            block.args[n].replace_all_uses_with(op.inits[n])
            block.erase_arg(block.args[n])
    inits = tn.without(op.inits, fixed)
    blocks = [region.detach_block(0) for region in op.regions]
    results = iter(b.create(tn.While, inits, [init.type for init in inits], blocks).results)
    return [init if n in fixed else next(results) for n, init in enumerate(op.inits)]


@rules.on(tn.Case)
def known_branch(op: tn.Case, b: TensorBuilder) -> Result:
    if (selector := splat_of(op.selector)) is None:
        return None
    block: Block = op.branches[selector if 0 <= selector < len(op.branches) else -1].block
    *ops, end = block.ops
    values = list(end.operands)
    erase(end)
    for inner in ops:
        inner.detach()
        b.location = inner.location
        b.insert(inner)
    return values
