"""On a machine without vectors, which has `vector_bits = 0`, writes out each vector operation lane by lane.

    %1 = uop.load %x[%i] : vector<2xf32>
    %2 = uop.reduce add %1 : f32

becomes

    %1 = uop.load %x[%i] : f32
    %next = uop.add %i, %c1 : index
    %2 = uop.load %x[%next] : f32
    %3 = uop.add %1, %2 : f32
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_uop_kernels
from irkit.core.diagnostics import IrkitError
from irkit.dialects import uop
from irkit.dialects.irkit import machine_in
from irkit.dialects.types import dtype_of, info, lanes_of
from irkit.dialects.uop_builder import UopBuilder


def _types(values: Iterable[SSAValue]) -> list[Attribute]:
    each = ([dtype_of(x).type] * lanes_of(x) if info(x.type).container == "vector" else [x.type] for x in values)
    return list(chain(*each))


class _Scalarizer:
    def __init__(self, definition: uop.Definition) -> None:
        self.b = UopBuilder(Block(arg_types=definition.body.block.arg_types), definition.location)
        self.lanes: dict[SSAValue, list[SSAValue]] = {}

    def bind(self, old: Iterable[SSAValue], new: Iterable[SSAValue]) -> None:
        remaining = iter(new)
        for value in old:
            self.lanes[value] = list(islice(remaining, len(_types([value]))))
            self.lanes[value][0].name_hint = self.lanes[value][0].name_hint or value.name_hint

    def block(self, old: Block, new: Block) -> Block:
        self.bind(old.args, new.args)
        with self.b.inside(new):
            for op in old.ops:
                self.b.location = op.location
                self.bind(op.results, self.op(op, [self.lanes[x] for x in op.operands]))
        return new

    def copy(self, op: Operation, operands: Iterable[SSAValue], types: list[Attribute]) -> list[SSAValue]:
        blocks = [self.block(x.block, Block(arg_types=_types(x.block.args))) for x in op.regions]
        new = self.b.create(type(op), list(operands), types, blocks)
        new.properties |= op.properties
        new.attributes |= op.attributes
        return list(new.results)

    def op(self, op: Operation, args: list[list[SSAValue]]) -> list[SSAValue]:
        b, types = self.b, _types(op.results)
        match op:
            case uop.Constant():
                return [b.constant(number, dtype_of(op.result)) for number in op.array.reshape(-1)]
            case uop.Splat():
                return args[0] * len(types)
            case uop.Shuffle():
                return [(args[0] + args[1])[n] for n in op.lanes.data]
            case uop.Reduce():
                lanes = args[0]
                while half := len(lanes) // 2:
                    lanes = [b.apply(op.combiner.data, x, y) for x, y in zip(lanes, lanes[half:])]
                return lanes
            case uop.Elementwise() | uop.IndexDivision() | uop.WaveSwap():
                return [self.copy(op, lane, types[:1])[0] for lane in zip(*args)]
            case uop.Load() | uop.Store():
                [buffer], indices, *rest = args
                count = len(types or rest[0])
                indices = indices if len(indices) == count else [b.apply("add", indices[0], n) for n in range(count)]
                each = ([buffer, at, *(x[n % len(x)] for x in rest)] for n, at in enumerate(indices))
                return [result for operands in each for result in self.copy(op, operands, types[:1])]
            case uop.WaveProduct():
                raise IrkitError.at(op, "a machine without vectors has no 'uop.wave_product'")
        return self.copy(op, chain(*args), types)


@dataclass(frozen=True)
class Scalarize(ModulePass):
    name = "scalarize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if (machine := machine_in(op)) and not machine.vector_bits:
            require_uop_kernels(op)
            for definition in op.ops:
                if isinstance(definition, uop.Definition):
                    scalarizer = _Scalarizer(definition)
                    body = scalarizer.block(definition.body.block, scalarizer.b.block)
                    definition.detach_region(0).erase()
                    definition.add_region(Region(body))
