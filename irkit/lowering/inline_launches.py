"""Makes one kernel of a loop whose launches are all small, so that a turn costs only its arithmetic.

    uop.program @main(%x: memref<1xi32>) -> (%y: memref<1xi32>) {
      uop.copy %x, %y
      uop.while () {
        uop.launch @lt(%y, %going)
        ...
      } do () {
        uop.launch @add(%y, %next)
        ...

becomes

    uop.kernel @loop(%x: memref<1xi32>, %y: memref<1xi32>) attributes {stoppable} {
      %going = uop.alloc local : memref<1xi1>
      ...
      uop.while () {
        %0 = uop.load %y[%c0] : i32
        ...
    uop.program @main(%x: memref<1xi32>) -> (%y: memref<1xi32>) {
      uop.launch @loop(%x, %y)
    }

Nested loops, branches and copies go along. On a device nothing changes, since Ctrl-C cannot stop a kernel there.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.entry import signature_of
from irkit.analysis.levels import require_uop
from irkit.analysis.memory import temporary_bytes
from irkit.analysis.work import Work
from irkit.core.builder import Builder, erase, ops_within
from irkit.core.diagnostics import explain
from irkit.core.machine import Machine
from irkit.core.ops import attribute
from irkit.core.verify import symbols
from irkit.dialects import uop
from irkit.dialects.scalar import literal_of, splat_of
from irkit.dialects.types import BOOL, INDEX, bytes_of, dtype_of, info, lanes_of, size_of
from irkit.lowering.kernels import KernelTable, remove_unlaunched
from irkit.passes.loops.rebuild import Rebuilder, Values, is_sequential
from irkit.passes.set_target import target_of

LONGEST_INLINED = 1 << 14
"""In ops that a launch runs. A launch itself costs as much as some hundred, which beyond this is about one per cent."""
MOST_REPEATED = 2000
"""In ops that are compiled again because a kernel is launched from several places."""
LONGEST_UNROLLED_COPY = 8
"""In vectors."""


class Inliner(Rebuilder):
    def __init__(self, block: Block, kernels: Mapping[str, Operation], machine: Machine) -> None:
        super().__init__(block)
        self.kernels, self.machine = kernels, machine
        self.data: dict[SSAValue, SSAValue] = {}
        """The `uop.data` that each constant buffer came from."""

    def op(self, op: Operation, operands: Values) -> Values:
        match op:
            case uop.Launch():
                return self.block(self.kernels[op.symbol].regions[0].block, operands)
            case uop.LaunchId():
                return [self.b.constant(0, INDEX)]
            case uop.Barrier():
                return ()
            case uop.Copy():
                self.copy(*operands)
                return ()
            case uop.Load() if not op.masking and (
                known := self.constant_at(operands[0], operands[1], lanes_of(op.result))
            ):
                return [known]
        return super().op(op, operands)

    def constant_at(self, buffer: SSAValue, index: SSAValue, lanes: int) -> SSAValue | None:
        literal = literal_of(self.data[buffer]) if buffer in self.data else None
        if literal is None or (literal.ndim and (lanes > 1 or splat_of(index) not in range(literal.size))):
            return None
        return self.b.constant(literal.flat[splat_of(index)] if literal.ndim else literal, dtype_of(buffer), lanes)

    def copy(self, source: SSAValue, target: SSAValue) -> None:
        b, size = self.b, size_of(source)
        if not size:
            return
        lanes = min(_lanes(source, self.machine), 1 << (size - 1).bit_length())
        whole, rest = divmod(size, lanes)

        def move(at: SSAValue, mask: SSAValue | None = None) -> None:
            b.store(self.constant_at(source, at, lanes) or b.load(source, at, lanes, mask), target, at, mask)

        if whole > LONGEST_UNROLLED_COPY:
            b.loop(0, whole, lambda turn: move(b.apply("mul", turn, lanes)))
        else:
            for turn in range(whole):
                move(b.constant(turn * lanes, INDEX))
        if rest:
            move(b.constant(whole * lanes, INDEX), b.constant(np.arange(lanes) < rest, BOOL, lanes))


def _definer(value: SSAValue) -> Any:
    return value.owner.parent_op() if isinstance(value.owner, Block) else value.owner


def _lanes(buffer: SSAValue, machine: Machine) -> int:
    return max(1, machine.vector_bits // max(32, dtype_of(buffer).bits))


class Outliner:
    def __init__(self, program: uop.Program, module: ModuleOp, table: KernelTable, machine: Machine) -> None:
        self.program, self.kernels, self.table, self.machine = program, symbols(module), table, machine
        self.is_small = cache(self._is_small)
        self.inlined: set[str] = set()
        self.repeated = 0
        inputs, aliases = program.inputs.data, signature_of(program).aliases
        self.aliased = {program.args[inputs + result] for result in aliases}

    def _is_small(self, symbol: str) -> bool:
        kernel = self.kernels[symbol]
        if not isinstance(kernel, uop.Kernel) or not is_sequential(kernel):
            return False
        return Work(kernel).of_block(kernel.body.block) <= LONGEST_INLINED

    def can_inline(self, op: Operation) -> bool:
        if not self.aliased.isdisjoint(op.operands):  # it is an argument's buffer under a second name
            return False
        if isinstance(op, uop.Launch):
            return self.is_small(op.symbol)
        if isinstance(op, uop.Copy):
            return size_of(op.source) <= LONGEST_INLINED * _lanes(op.source, self.machine) // 2
        return not isinstance(op, uop.Temp | uop.Data)

    def visit(self, block: Block, *, runs_once: bool) -> None:
        for op in list(block.ops):
            is_loop = isinstance(op, uop.While | uop.For)
            if not (is_loop and self.outline(op, runs_once=runs_once)):
                for region in op.regions:
                    self.visit(region.block, runs_once=runs_once and not is_loop)

    def afford(self, ops: Sequence[Operation]) -> bool:
        """Count the ops that would be compiled a second time, unless they are too many."""
        seen, repeated = set(self.inlined), self.repeated
        for symbol in (op.symbol for op in ops if isinstance(op, uop.Launch)):
            if symbol in seen:
                repeated += len(ops_within(self.kernels[symbol]))
            seen.add(symbol)
        if repeated <= MOST_REPEATED:
            self.inlined, self.repeated = seen, repeated
        return repeated <= MOST_REPEATED

    def outline(self, loop: Operation, *, runs_once: bool) -> bool:
        run, inside = [loop], [loop, *ops_within(loop)]
        if loop.results or not all(map(self.can_inline, inside)):
            explain(loop, "this loop launches kernels, since not all that it does is small")
            return False
        while isinstance(first := run[0].prev_op, uop.Copy) and self.can_inline(first):  # the starting values
            run.insert(0, first)
            inside.append(first)
        members = set(inside)
        outside = [x for x in dict.fromkeys(x for op in inside for x in op.operands) if _definer(x) not in members]
        constants = [x for x in outside if isinstance(x.owner, uop.Constant)]
        if any(info(x.type).container == "vector" for x in outside if x not in constants) or not self.afford(inside):
            return False
        temps = [x for x in outside if isinstance(x.owner, uop.Temp)]
        private = [x for x in temps if runs_once and all(use.operation in members for use in x.uses)]
        arguments = [x for x in outside if x not in {*private, *constants}]
        self.keep_apart([x.owner for x in arguments if isinstance(x.owner, uop.Temp)])

        body = Block(arg_types=[x.type for x in arguments])
        inliner = Inliner(body, self.kernels, self.machine)
        inliner.b.location = loop.location
        inliner.values.update(zip(arguments, body.args))
        inliner.data = {new: old for old, new in zip(arguments, body.args) if isinstance(old.owner, uop.Data)}
        for temp in private:
            inliner.values[temp] = inliner.b.create(uop.Alloc, (), [temp.type], space="local").result
        inliner.ops([*map(_definer, constants), *run])
        for n in reversed([arg.index for arg in body.args if arg.first_use is None]):
            body.erase_arg(body.args[n])
            del arguments[n]
        symbol = self.table.add(uop.Kernel, "loop", body, loop.location, groups=(1,), local=(1,))
        if kernel := body.parent_op():
            kernel.attributes[uop.STOPPABLE] = UnitAttr()
        Builder.before(loop).create(uop.Launch, arguments, callee=symbol)
        for op in run:
            erase(op)
        for temp in private:
            erase(_definer(temp))
        return True

    def keep_apart(self, temps: Sequence[uop.Temp]) -> None:
        """Temporaries that took turns in one place become arguments of one kernel, which must not overlap."""
        reached = 0
        for temp in sorted(temps, key=lambda temp: temp.offset.data):
            if temp.offset.data < reached:
                temp.properties["offset"] = attribute(temporary_bytes(self.program))
            else:
                reached = temp.offset.data + bytes_of(temp.result)


@dataclass(frozen=True)
class InlineLaunches(ModulePass):
    name = "inline-launches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop(op)
        machine, table = target_of(op), KernelTable(op)
        if machine.local_bytes:
            return
        inlined: set[str] = set()
        for program in [inner for inner in op.ops if isinstance(inner, uop.Program)]:
            outliner = Outliner(program, op, table, machine)
            outliner.visit(program.body.block, runs_once=True)
            inlined |= outliner.inlined
        remove_unlaunched(op, inlined)
