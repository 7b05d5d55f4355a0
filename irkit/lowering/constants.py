"""Moves the work that depends only on constants out of the program, into a function that runs once.

    func.func @main(%x: tensor<4xf32>, %w: tensor<4xf32>) -> ... attributes {irkit.constant = #irkit.ints<[1]>} {
      %0 = tn.exp %w : tensor<4xf32>
      %1 = tn.mul %x, %0 : tensor<4xf32>

becomes

    func.func @main(%x: tensor<4xf32>, %0: tensor<4xf32>) -> ... attributes {irkit.inputs = #irkit.ints<[0, 2]>} {
      %1 = tn.mul %x, %0 : tensor<4xf32>
    ...
    func.func @prepare(%w: tensor<4xf32>) -> ... attributes {irkit.inputs = #irkit.ints<[1]>, irkit.prepares} {
      %0 = tn.exp %w : tensor<4xf32>

`irkit.inputs` says which value each argument takes. Values are numbered: the original arguments, whose types are kept
in `irkit.source`; then the literals in `irkit.data`; then the preparation's results. Weights of contractions are packed
into panels there.

The constants are the arguments that `mark-arguments` has named. With `large-literals`, which `irkit.compile` gives,
each `tn.constant` of more than 4096 elements is one too: it moves to `irkit.data`, and never passes through a back end.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, UnitAttr
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue, Use
from xdsl.passes import ModulePass

from irkit.analysis.entry import (
    CONSTANT,
    DATA,
    DONATED,
    INPUTS,
    PREPARES,
    SOURCE,
    entry_point,
    numbers_in,
    signature_of,
)
from irkit.core.builder import Builder, erase, ops_within, replace
from irkit.core.machine import Machine
from irkit.core.ops import Ints
from irkit.core.verify import symbols
from irkit.dialects import tn
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import shape_of, size_of
from irkit.passes.pack_weights import column_axis, pack, packed_axis, unpack
from irkit.passes.set_target import target_of

LARGEST_EMBEDDED = 1 << 12


def _large_constants(function: func.FuncOp) -> list[tn.Constant]:
    return [x for x in ops_within(function) if isinstance(x, tn.Constant) and x.value.data.size > LARGEST_EMBEDDED]


def _is_streamed(op: Operation) -> bool:
    """Whether this transposes weights for products that would not have them packed, and can read them as they lie."""
    uses = op.results[0].uses
    return isinstance(op, tn.Permute) and all(isinstance(x.operation, tn.Dot) and column_axis(x) is None for x in uses)


def _constant_ops(block: Block, known: set[SSAValue]) -> list[Operation]:
    """Those worth running once. Where one only repeats or relabels its operand for the rest, it stays."""
    derived = {value: size_of(value) for value in known}  # with how many elements of constants each comes from
    generated, ops = set[SSAValue](), []
    for op in block.ops:
        if isinstance(op, tn.TensorOp | tn.Elementwise | tn.Constant) and not isinstance(op, tn.Case):
            if all(operand in generated for operand in op.operands):
                generated.update(op.results)
                ops.append(op)
            elif all(operand in derived or operand in generated for operand in op.operands):
                sources = sum(min(derived.get(operand, 0), size_of(operand)) for operand in op.operands)
                derived.update(dict.fromkeys(op.results, sources))
                ops.append(op)
    moved = {op for op in ops if op.results[0] in derived}
    for op in reversed(ops):
        grows = size_of(op.results[0]) > derived.get(op.results[0], 0) * 1.25
        escapes = any(use.operation not in moved for result in op.results for use in result.uses)
        if escapes and (grows or isinstance(op, tn.Reshape | tn.Slice) or _is_streamed(op)):
            moved.discard(op)
    needed = set(moved)
    for op in reversed(ops):
        if any(use.operation in needed for result in op.results for use in result.uses):
            needed.add(op)
    return [op for op in ops if op in needed]


class _Separator:
    def __init__(self, function: func.FuncOp, literals: Sequence[tn.Constant], machine: Machine) -> None:
        self.function, self.block, self.machine = function, function.body.block, machine
        original = len(function.args)
        constant_args, self.donated = numbers_in(function, CONSTANT, original), numbers_in(function, DONATED, original)
        function.attributes[SOURCE] = ArrayAttr(self.block.arg_types)
        function.attributes[DATA] = ArrayAttr([op.value for op in literals])
        for op in literals:
            replace(op, [self.block.insert_arg(op.result.type, len(self.block.args))])
        self.numbers: dict[SSAValue, int] = {arg: n for n, arg in enumerate(self.block.args)}
        self.known = [arg for arg, n in self.numbers.items() if n in constant_args or n >= original]
        self.b = TensorBuilder(Block(arg_types=[value.type for value in self.known]), function.location)
        self.prepared: list[SSAValue] = []

    def run(self) -> None:
        once, derived = dict.fromkeys(_constant_ops(self.block, set(self.known))), dict.fromkeys(self.known)
        there: dict[SSAValue, SSAValue] = dict(zip(self.known, self.b.block.args))
        for op in once:
            self.b.block.add_op(op.clone(there))
            if any(operand in derived for operand in op.operands):
                derived.update(dict.fromkeys(op.results))
        for value in derived:
            groups: dict[int | None, list[Use]] = {}
            for use in value.uses:
                if use.operation not in once:
                    groups.setdefault(packed_axis(value, use, self.machine), []).append(use)
            for axis, uses in groups.items():
                if axis is not None or value not in self.numbers:
                    self.hand_over(there[value], axis, uses)
        for op in reversed(once):
            if not any(result.uses for result in op.results):
                erase(op)
        self.finish_main()

    def hand_over(self, value: SSAValue, axis: int | None, uses: Sequence[Use]) -> None:
        """Make a value of `prepare` one of its results, and an argument of the main function for these uses."""
        self.prepared.append(value if axis is None else pack(self.b, value, axis, self.machine))
        argument = self.block.insert_arg(self.prepared[-1].type, len(self.block.args))
        self.numbers[argument] = len(self.numbers)
        for use in uses:
            b = TensorBuilder.before(use.operation)
            use.operation.operands[use.index] = argument if axis is None else unpack(b, argument, axis, shape_of(value))

    def finish_main(self) -> None:
        for arg in reversed(self.known):
            if isinstance(arg, BlockArgument) and not arg.uses:
                self.block.erase_arg(arg)
        self.function.arg_attrs = None
        self.function.update_function_type()
        inputs = tuple(self.numbers[arg] for arg in self.block.args)
        self.function.attributes[INPUTS] = Ints(inputs)
        if self.donated:
            self.function.attributes[DONATED] = Ints(tuple(inputs.index(n) for n in self.donated if n in inputs))

    def preparation(self, name: str) -> func.FuncOp:
        self.b.create(func.ReturnOp, self.prepared)
        types = self.b.block.arg_types, [value.type for value in self.prepared]
        prepare = func.FuncOp(name, types, Region(self.b.block))
        prepare.attributes |= {INPUTS: Ints(tuple(self.numbers[x] for x in self.known)), PREPARES: UnitAttr()}
        return prepare


@dataclass(frozen=True)
class SeparateConstants(ModulePass):
    name = "separate-constants"

    large_literals: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not (self.large_literals or any(CONSTANT in inner.attributes for inner in op.ops)):
            return
        entry = entry_point(op)
        if not isinstance(entry, func.FuncOp) or len(entry.body.blocks) != 1 or INPUTS in entry.attributes:
            return
        literals = _large_constants(entry) if self.large_literals else []
        if literals or CONSTANT in entry.attributes:
            signature_of(entry)  # it says if an argument is no tensor
            (separator := _Separator(entry, literals, target_of(op))).run()
            if separator.prepared:
                name = next(x for n in count() if (x := "prepare" + "_" * n) not in symbols(op))
                Builder(op.body.block, entry.location).insert(separator.preparation(name))
