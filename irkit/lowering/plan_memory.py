"""Turns each function on tensors into a program on buffers, with its temporaries laid out in one arena.

    func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
      %0 = kern.call @f(%x) : tensor<8xf32>
      %1 = kern.call @g(%0) : tensor<8xf32>
      func.return %1 : tensor<8xf32>
    }

becomes

    uop.program @main(%x: memref<8xf32>) -> (%result: memref<8xf32>) {
      %0 = uop.temp offset = 0 : memref<8xf32>
      uop.launch @f(%x, %0)
      uop.launch @g(%0, %result)
    }

Every value first gets a buffer of its own, with a copy wherever it changes hands. Each copy whose two buffers are
never alive together then goes, which is what makes loops and branches update in place. To that end, what reads a tensor
runs before what updates it, where it can. A result that replaces a donated argument is written to that argument's
buffer.

A loop that cannot update a large state in place has its body written out two or three times, with the condition
between, so that the buffers trade places. The state is then copied only if the loop ends part of the way through.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.entry import signature_of
from irkit.analysis.levels import require_done
from irkit.core.builder import Builder, erase, ops_within
from irkit.core.diagnostics import IrkitError
from irkit.core.verify import symbols
from irkit.dialects import kern, tn, uop
from irkit.dialects.types import INDEX, buffer, bytes_of, dtype_of, info, shape_of
from irkit.dialects.uop_builder import UopBuilder
from irkit.lowering.buffers import Arms, Buffer, Life, Read, assign_offsets, can_merge, merge, split_by_arms
from irkit.lowering.update_order import reads_before_updates
from irkit.passes.loops.turns import noted_turns

WORTH_TRADING = 1 << 14
"""In bytes that a turn copies. Smaller loops tend to be inlined, where a second body would be compiled again."""
MOST_BODIES = 3
"""Enough for a step that reads the two states before it."""

Builds = Callable[[], None]


class Planner:
    def __init__(self, function: func.FuncOp, kernels: Mapping[str, Operation], bodies: Mapping[tn.While, int]) -> None:
        """`bodies` has the loops whose bodies are written out more than once."""
        self.function, self.kernels, self.bodies = function, kernels, bodies
        self.signature = signature_of(function)
        types = (*function.function_type.inputs, *function.function_type.outputs)
        self.block = Block(arg_types=[buffer(*info(type)[:2]) for type in types])
        self.b = UopBuilder(self.block, function.location)
        self.now = 0
        self.lives: dict[SSAValue, Life] = {}
        self.buffers: list[Buffer] = []
        self.copies: list[tuple[Operation, Life, Life]] = []
        self.rare: set[Operation] = set()
        """The copies that run only when a loop ends."""
        self.closing: dict[tn.While, list[Operation]] = {}
        """The copies that lead from each loop's last body back to its first."""
        self.loops: list[tuple[int, list[Life]]] = []
        """For each open loop: when it began, and the older values that it reads, which must outlive it."""
        self.cases: tuple[Arms, ...] = ()

    def run(self) -> Block:
        inputs, aliases = self.function.args, self.signature.aliases
        for n, (old, new) in enumerate(zip(inputs, self.block.args)):
            self.lives[old] = self.born(Buffer(new, "result" if n in aliases.values() else "fixed"))
            new.name_hint = old.name_hint
        homes = []
        for n, result in enumerate(self.block.args[len(inputs) :]):
            homes.append(self.lives[inputs[aliases[n]]].buffer if n in aliases else Buffer(result, "result"))
            result.name_hint = "result"
        self.hand_over(self.convert(self.function.body.block), homes)
        for home in {*homes, *self.buffers}:
            split_by_arms(home)
        self.coalesce()
        assign_offsets([x for x in self.buffers if x.role == "temp" and x.lives])
        return self.block

    def born(self, home: Buffer) -> Life:
        home.lives.append(Life(home, self.now, self.now))
        return home.lives[-1]

    def declare(self, cls: type[Operation], like: SSAValue, **values: Any) -> SSAValue:
        """At the top, since a buffer may come to stand for a value in any block."""
        b = Builder(self.block, self.b.location)
        b.anchor = self.block.first_op
        return b.create(cls, (), [buffer(dtype_of(like), shape_of(like))], **values).results[0]

    def temp(self, like: SSAValue) -> Buffer:
        self.buffers.append(Buffer(self.declare(uop.Temp, like, offset=0), "temp"))
        return self.buffers[-1]

    def use(self, *lives: Life) -> list[SSAValue]:
        self.now += 1
        for life in lives:
            life.end = self.now
            life.reads.append(Read(self.now, self.cases))
            next((kept for began, kept in self.loops if life.start < began), []).append(life)
        return [life.buffer.value for life in lives]

    def copy(self, source: Life, target: Buffer | None = None) -> Life:
        target = target or self.temp(source.buffer.value)
        op = self.b.create(uop.Copy, [*self.use(source), target.value])
        self.now += 1
        self.copies.append((op, source, self.born(target)))
        return self.copies[-1][2]

    def scalar(self, life: Life) -> SSAValue:
        [home] = self.use(life)
        return self.b.create(uop.Load, [home, self.b.constant(0, INDEX)], [dtype_of(home).type]).result

    def convert(self, block: Block, args: Sequence[Life] = ()) -> list[Life]:
        self.lives.update(zip(block.args, args))
        *ops, end = block.ops
        for op in reads_before_updates(ops, self.kernels):
            self.b.location = op.location
            self.lives.update(zip(op.results, self.convert_op(op, [self.lives[x] for x in op.operands]), strict=True))
        return [self.lives[value] for value in end.operands]

    def convert_op(self, op: Operation, operands: list[Life]) -> Sequence[Life]:
        match op:
            case tn.Reshape():
                return operands
            case tn.Constant() if op.result in self.lives:
                return [self.lives[op.result]]
            case tn.Constant():
                return [self.born(Buffer(self.declare(uop.Data, op.result, value=op.value), "fixed"))]
            case kern.Call():
                updates = op.updates(self.kernels[op.symbol])
                updated = [self.copy(life) for life in operands[:updates]]
                arguments = self.use(*updated, *operands[updates:])
                fresh = [self.born(self.temp(result)) for result in op.results[updates:]]
                self.b.create(uop.Launch, [*arguments, *(life.buffer.value for life in fresh)], callee=op.symbol)
                return updated + fresh
            case tn.While():
                return self.convert_while(op, operands)
            case tn.Case() if len(op.branches) == 1:
                return self.convert(op.branches[0].block)
            case tn.Case():
                return self.convert_case(op, self.scalar(operands[0]))
        raise IrkitError.at(op, f"cannot plan memory for '{op.name}'")

    def hand_over(self, lives: Sequence[Life], homes: Sequence[Buffer]) -> list[Operation]:
        """As if all at once: a value may be on its way to the buffer that another is leaving. Returns the copies."""
        before = len(self.copies)
        staged = [self.copy(life) for life in lives]
        self.use(*[self.copy(life, home) for life, home in zip(staged, homes)])
        return [op for op, _, _ in self.copies[before:]]

    def reborn(self, homes: Sequence[Buffer]) -> list[Life]:
        self.now += 1
        return [self.born(home) for home in homes]

    @contextmanager
    def alternatives(self) -> Iterator[Callable[[Builds], Builds]]:
        """Gives a wrapper for the functions that build the arms of a branch, of which only one will run."""
        outer, arms = self.cases, Arms()

        def arm(build: Builds) -> None:
            began = self.now = self.now + 1
            build()
            arms.append(range(began, self.now + 1))

        self.cases = (*outer, arms)
        yield lambda build: partial(arm, build)
        self.cases = outer

    def convert_while(self, op: tn.While, operands: list[Life]) -> list[Life]:
        # The smallest go last, where `inline-launches` can take them along with the loop.
        by_size = sorted(enumerate(operands), key=lambda item: -bytes_of(item[1].buffer.value))
        copies = {n: self.copy(life) for n, life in by_size}
        inits = [copies[n] for n in range(len(operands))]
        homes = [life.buffer for life in inits]
        self.use(*inits)
        carried = self.reborn(homes)
        self.loops.append((self.now, []))

        def condition(state: Sequence[Life]) -> SSAValue:
            going = self.scalar(self.convert(op.condition.block, state)[0])
            self.use(*state)
            return going

        def turns(count: int, state: Sequence[Life]) -> None:
            state = self.convert(op.body.block, state)
            if count == 1:
                self.closing[op] = self.hand_over(state, homes)
                return None
            if total:
                return turns(count - 1, state)
            going = condition(state)
            with self.alternatives() as arm:
                leave = arm(lambda: self.rare.update(self.hand_over(state, homes)))
                self.b.branch(going, arm(partial(turns, count - 1, state)), leave)

        total, bodies = noted_turns(op) or 0, self.bodies.get(op, 1)
        if total:
            self.b.loop(0, total // bodies, lambda _: turns(bodies, carried))
        else:
            self.b.loop_while(partial(condition, carried), partial(turns, bodies, carried), ())
        self.use(*self.loops.pop()[1])
        results = self.reborn(homes)
        for _ in range(total % bodies):
            results = self.convert(op.body.block, results)
        return results

    def convert_case(self, op: tn.Case, selector: SSAValue) -> list[Life]:
        b, homes, last = self.b, [self.temp(result) for result in op.results], len(op.branches) - 1

        def take(n: int) -> None:
            self.hand_over(self.convert(op.branches[n].block), homes)

        with self.alternatives() as arm:
            if last == 1:
                b.branch(b.apply("eq", selector, 0), arm(partial(take, 0)), arm(partial(take, 1)))
            else:
                chosen = b.apply("select", b.apply("lt", selector, 0), last, b.apply("min", selector, last))
                for n in range(last + 1):
                    b.branch(b.apply("eq", chosen, n), arm(partial(take, n)))
        return self.reborn(homes)

    def coalesce(self) -> None:
        """The copies in loops first, and of those the largest."""

        def urgency(op: Operation) -> tuple[bool, bool, int]:
            return op.parent is self.block, op in self.rare, -bytes_of(op.operands[0])

        for op, source, target in sorted(self.copies, key=lambda copy: urgency(copy[0])):
            kept, gone = sorted((source.buffer, target.buffer), key=lambda x: (x.role == "temp", -len(x.lives)))
            if kept is not gone and can_merge(gone, kept):
                merge(gone, kept)
            if source.buffer is target.buffer:
                erase(op)

    def copying_loops(self) -> list[tn.While]:
        """The innermost loops that still copy a large state when they go round."""
        copied = {loop: sum(bytes_of(x.operands[0]) for x in ops if x.parent) for loop, ops in self.closing.items()}
        loops = [loop for loop, size in copied.items() if size >= WORTH_TRADING]
        return [loop for loop in loops if not any(isinstance(op, tn.While) for op in ops_within(loop))]


def _plan(function: func.FuncOp, kernels: Mapping[str, Operation]) -> Block:
    bodies: dict[tn.While, int] = {}
    for count in range(2, MOST_BODIES + 1):
        block = (planner := Planner(function, kernels, bodies)).run()
        if not (loops := planner.copying_loops()):
            return block
        bodies |= dict.fromkeys(loops, count)
    return Planner(function, kernels, bodies).run()


@dataclass(frozen=True)
class PlanMemory(ModulePass):
    name = "plan-memory"
    removes = ("tn", "func", "kern.call")

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_done(op, ["stablehlo-to-tn", "fuse", "lower-serial"])
        kernels = symbols(op)
        for function in kernels.values():
            if isinstance(function, func.FuncOp):
                if len(function.body.blocks) != 1:
                    raise IrkitError.at(function, f"@{function.sym_name.data} must have a body of one block")
                body, inputs = _plan(function, kernels), len(function.args)
                b = Builder.before(function)
                program = b.create(uop.Program, (), (), [body], sym_name=function.sym_name, inputs=inputs)
                program.attributes |= function.attributes
                erase(function)
