"""Lets Ctrl-C stop long loops on a CPU. The runtime takes it at launches, so such loops launch an empty kernel."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from irkit.analysis.work import Work
from irkit.core.builder import Builder, ops_within
from irkit.dialects import uop
from irkit.dialects.types import I64, INDEX, buffer
from irkit.dialects.uop_builder import UopBuilder
from irkit.lowering.kernels import KernelTable
from irkit.passes.loops.promote import promote
from irkit.passes.loops.rebuild import is_sequential

LONGEST_UNSTOPPABLE = 1 << 30
"""In ops, which is about a second."""
BETWEEN_LOOKS = 1 << 22
"""In ops."""


def make_loops_stoppable(module: ModuleOp) -> None:
    table = KernelTable(module)

    def look(b: Builder) -> None:
        b.create(uop.Launch, callee=table.add(uop.Kernel, "idle", Block(), b.location, groups=(1,), local=(1,)))

    for definition in list(module.ops):
        if isinstance(definition, uop.Program):
            for loop in (op for op in ops_within(definition) if isinstance(op, uop.While)):
                if not any(isinstance(op, uop.Launch) for region in loop.regions for op in region.ops):
                    look(Builder.before(next(iter(loop.body.ops))))
        elif isinstance(definition, uop.Kernel) and uop.STOPPABLE in definition.attributes:
            _look_now_and_then(definition, look)


def _look_now_and_then(kernel: uop.Kernel, look: Callable[[Builder], None]) -> None:
    """Each turn of a long loop takes its work from an allowance, and looks when that is spent."""
    work = Work(kernel)
    nests = [op for op in ops_within(kernel) if op.regions and work.of_op(op) > LONGEST_UNSTOPPABLE]
    loops = [op for op in nests if not isinstance(op, uop.If)]
    if not loops or not is_sequential(kernel):
        return
    b = UopBuilder.before(next(iter(kernel.body.block.ops)))
    allowance, first = b.create(uop.Alloc, (), [buffer(I64, (1,))], space="local").result, b.constant(0, INDEX)
    b.store(b.constant(BETWEEN_LOOKS, I64), allowance, first)

    def own_work(op: Operation) -> float:
        """Of one turn, without the long loops in it, which pay for themselves."""
        inner = [x for region in op.regions for x in region.block.ops if x not in loops]
        return sum(own_work(x) if x in nests else work.of_op(x) for x in inner)

    def renew() -> list[SSAValue]:
        look(b)
        return [b.constant(BETWEEN_LOOKS, I64)]

    for loop, cost in [(loop, own_work(loop)) for loop in loops]:
        b.move_before(next(iter(loop.regions[-1].block.ops)))
        left = b.apply("sub", b.load(allowance, first), int(cost))
        b.store(b.branch(b.apply("lt", left, 0), renew, partial(list, [left]))[0], allowance, first)
    promote(kernel, [allowance])
