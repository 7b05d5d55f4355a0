"""One `uop` kernel or program as the body of an `arm64` function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, singledispatchmethod
from typing import Any

import numpy as np
from xdsl.ir import Block, Operation, Region, SSAValue

from irkit.analysis.indices import Indices
from irkit.analysis.launches import KERNEL_PREFIX, Launches, group_digit
from irkit.analysis.memory import scratch_layout
from irkit.analysis.sums import ZERO, Sum
from irkit.core.diagnostics import IrkitError
from irkit.core.signature import LAUNCH
from irkit.core.xdsl_fixes import operands_of
from irkit.dialects import uop
from irkit.dialects.arm64 import V, X
from irkit.dialects.types import BOOL, I64, INDEX, bytes_of, dtype_of, info, lanes_of
from irkit.lowering.unsupported import no_primitive, no_reduction
from irkit.lowering.uop_to_arm64 import lanes, scalars, vectors
from irkit.lowering.uop_to_arm64.builder import Arm64Builder, as_sum
from irkit.lowering.uop_to_arm64.lanes import Vector
from irkit.lowering.uop_to_arm64.loops import Loops
from irkit.lowering.uop_to_arm64.memory import Memory, Pointer

Values = Sequence[SSAValue]


class FunctionLowering:
    """A function takes a pointer to eight-byte slots that hold its arguments or, if it is `direct`, the arguments
    themselves. Then comes its scratch or arena, and for a kernel the number of its group."""

    def __init__(self, definition: uop.Definition, launches: Launches, *, direct: bool = False) -> None:
        self.definition, self.launches, self.is_kernel = definition, launches, isinstance(definition, uop.Kernel)
        floats = [x for x in definition.args if info(x.type).container == "scalar" and dtype_of(x).kind == "f"]
        first = [(V if x in floats else X).at(None) for x in definition.args] if direct else [X.at(None)]
        last = [X.at(None), X.at(None)] if self.is_kernel else [X.at(None)]
        self.b = b = Arm64Builder([*first, *last], definition.location)
        self.direct, self.own_memory = direct, as_sum(b.entry.args[len(first)])
        self.loops = Loops(b)
        self.memory, self.values = Memory(b, self.loops, self.data), dict[SSAValue, Any]()
        self.scratch = scratch_layout(definition)

    @cached_property
    def indices(self) -> Indices:
        return Indices(self.definition, lazily=True)

    def run(self) -> Region:
        self.block(self.definition.body.block, ())
        self.b.emit("ret", ())
        return Region(self.b.layout)

    def data(self, contents: bytes) -> SSAValue:
        return self.b("address", symbol=self.launches.data(contents))

    def argument(self, arg: Any) -> Any:
        """Each is fetched when it is first needed, since there may be thousands."""
        b, dtype, n = self.b, dtype_of(arg), arg.index
        is_buffer = info(arg.type).container == "memref"
        if self.direct:
            value = b.entry.args[n]
            value = b("fmov.w.s", value) if dtype.wide is not dtype and not is_buffer else value
        else:
            name = "ldr.d" if scalars.in_vector_register(dtype) and not is_buffer else "ldr.x"
            page = b("add.x.imm12", b.entry.args[0], n // 512, level=0) if n >= 512 else b.entry.args[0]
            value = b(name, page, n % 512 * 8, level=0)
        if is_buffer:
            return Pointer(as_sum(value), n if self.is_kernel else None)
        return scalars.extended(b, value, dtype)

    def block(self, block: Block, args: Sequence[Any]) -> list[Any]:
        values = self.values
        values.update(zip(block.args, args))
        for op in block.ops:
            self.b.location = op.location
            operands = [values[x] if x in values else self.argument(x) for x in operands_of(op)]
            if isinstance(op, uop.Yield):
                return operands
            if isinstance(op, uop.Elementwise):
                values[op.results[0]] = self.elementwise(op, operands)
            else:
                results = self.lower(op, *operands)
                values.update(zip(op.results, results if op.regions else [results]))
        return []

    def registers(self, values: Sequence[Any], like: Values) -> list[SSAValue]:
        """To pass values from block to block."""
        found: list[SSAValue] = []
        for value, old in zip(values, like):
            if isinstance(value, Vector):
                found += lanes.resized(self.b, value, lanes.lane_size(dtype_of(old), value.lanes)).parts
            else:
                found.append(self.b.register(value))
        return found

    @staticmethod
    def regrouped(registers: Values, like: Values) -> list[Any]:
        found, rest = list[Any](), iter(registers)
        for old in like:
            size, count = lanes.lane_size(dtype_of(old), lanes_of(old)), lanes_of(old)
            parts = [next(rest) for _ in range(lanes.parts_for(size, count))]
            found.append(Vector(parts, size, count) if count > 1 else parts[0])
        return found

    def elementwise(self, op: uop.Elementwise, args: Sequence[Any]) -> Any:
        b, name, dtype, target = self.b, op.SCALAR, dtype_of(operands_of(op)[-1]), dtype_of(op.results[0])
        arithmetic: Any = vectors if isinstance(args[0], Vector) else scalars
        if name == "bitcast":
            return args[0] if arithmetic is vectors else scalars.bitcast(b, args[0], dtype, target)
        if name == "cast":
            result = arithmetic.cast(b, args[0], dtype, target)
        else:
            result = arithmetic.apply(b, name, dtype, args)
        if result is None:
            raise no_primitive(op, dtype)
        return result

    @singledispatchmethod
    def lower(self, op: Operation, *args: Any) -> Any:
        raise IrkitError.at(op, f"cannot lower '{op.name}' to ARM64")

    @lower.register
    def _(self, op: uop.Constant) -> Any:
        dtype, count, array = dtype_of(op.result), lanes_of(op.result), op.value.data
        if count > 1:
            size = lanes.lane_size(dtype, count)
            array = np.negative(array.astype(f"i{size}")) if dtype is BOOL else array
            return lanes.constant(self.b, array.tobytes(), size, count)
        if scalars.in_vector_register(dtype):
            return self.b.vector(array.tobytes())
        return Sum({}, int.from_bytes(array.tobytes(), "little", signed=dtype.kind == "i"))

    @lower.register
    def _(self, op: uop.IndexDivision, x: Any) -> Any:
        divide: Any = vectors.divide_by if isinstance(x, Vector) else scalars.divide_by
        return divide(self.b, x, op.by.data, remainder=isinstance(op, uop.Mod))

    @lower.register
    def _(self, op: uop.Splat, x: Any) -> Vector:
        return lanes.splat(self.b, x, dtype_of(op.result), lanes_of(op.result))

    @lower.register
    def _(self, op: uop.Shuffle, first: Vector, second: Vector) -> Any:
        if len(op.lanes.data) > 1:
            return lanes.shuffle(self.b, first, second, op.lanes.data)
        which, lane = divmod(op.lanes.data[0], first.lanes)
        return lanes.extract(self.b, second if which else first, lane, dtype_of(op.result))

    @lower.register
    def _(self, op: uop.Reduce, x: Vector) -> Any:
        if (result := vectors.reduce(self.b, op.combiner.data, dtype_of(op.input), x)) is None:
            raise no_reduction(op)
        return result

    @lower.register
    def _(self, op: uop.Load, start: Pointer, index: Any, *masking: Any) -> Any:
        dtype, count = dtype_of(op.result), lanes_of(op.result)
        if count > 1:
            return self.memory.load(start, index, dtype, count, *masking)
        return self.memory.load_scalar(start.plus(as_sum(index), dtype.bytes), dtype, *masking)

    @lower.register
    def _(self, op: uop.Store, start: Pointer, index: Any, value: Any, *mask: Any) -> None:
        dtype = dtype_of(op.value)
        if isinstance(value, Vector):
            self.memory.store(value, start, index, dtype, *mask)
        else:
            self.memory.store_scalar(value, start.plus(as_sum(index), dtype.bytes), dtype, *mask)

    @lower.register
    def _(self, op: uop.Prefetch, start: Pointer, index: Any) -> None:
        self.memory.prefetch(start.plus(as_sum(index), dtype_of(op.buffer).bytes))

    @lower.register
    def _(self, op: uop.For, lo: Any, hi: Any, *inits: Any) -> Sequence[Any]:
        b, step, start = self.b, op.step.data, as_sum(lo)
        span, runs = as_sum(hi).plus(start, -1), (self.indices[op.hi] - self.indices[op.lo]).lo > 0
        if not runs and step.bit_count() > 1:
            span = as_sum(scalars.apply(b, "max", INDEX, [span, ZERO]))

        def body(n: Sum, registers: Values) -> Values:
            values = self.block(op.body.block, [start.plus(n, step), *self.regrouped(registers, op.results)])
            return self.registers(values, op.results)

        trips = as_sum(scalars.divide_by(b, span.plus(step - 1), step))
        return self.regrouped(self.loops.repeat(trips, self.registers(inits, op.results), body, runs=runs), op.results)

    @lower.register
    def _(self, op: uop.While, *inits: Any) -> Sequence[Any]:
        b, first = self.b, self.registers(inits, op.results)
        head, body, after = Block(arg_types=[x.type for x in first]), Block(), Block(arg_types=[x.type for x in first])
        with b.inside(head, is_loop=True) as args, self.loops.within(None):
            [condition] = self.block(op.condition.block, self.regrouped(args, op.results))
            with b.inside(body, is_loop=True):
                b.jump(head, self.registers(self.block(op.body.block, self.regrouped(args, op.results)), op.results))
            b.branch(b.test(condition), body, after, ((), args))
        b.jump(head, first)
        return self.regrouped(b.enter(after), op.results)

    @lower.register
    def _(self, op: uop.If, condition: Any) -> Sequence[Any]:
        """An arm that computes nothing gets no block."""
        b, after, targets, passed = self.b, Block(), [], []
        for region in op.regions:
            with b.inside(arm := Block()):
                values = self.registers(self.block(region.block, ()), op.results)
                if empty := not arm.first_op and b.layout[-1] is arm and after not in targets:
                    b.layout.pop()
                else:
                    b.jump(after, values)
            targets.append(after if empty else arm)
            passed.append(values if empty else [])
        for n, value in enumerate(values):
            after.insert_arg(value.type, n)
        b.branch(b.test(condition), targets[0], targets[1], passed)
        return self.regrouped(b.enter(after), op.results)

    @lower.register
    def _(self, op: uop.LaunchId) -> Any:
        assert isinstance(self.definition, uop.Kernel)
        if self.definition.launch_size(op) == 1:
            return ZERO
        divisor, modulus = group_digit(self.definition, op.axis.data)
        id = scalars.divide_by(self.b, self.b.entry.args[-1], divisor)
        return scalars.divide_by(self.b, id, modulus, remainder=True) if modulus else id

    @lower.register
    def _(self, op: uop.Barrier) -> None:
        """A group has one work-item."""

    @lower.register
    def _(self, op: uop.Alloc) -> Pointer:
        offset, _, region = self.scratch[op]
        return Pointer(self.own_memory.plus(offset), len(self.definition.args) + region)

    @lower.register
    def _(self, op: uop.Temp) -> Pointer:
        return Pointer(self.own_memory.plus(op.offset.data), None)

    @lower.register
    def _(self, op: uop.Data) -> Pointer:
        return Pointer(as_sum(self.data(op.array.tobytes())), -1)

    @lower.register
    def _(self, op: uop.Copy, source: Pointer, target: Pointer) -> None:
        self.memory.copy(source, target, bytes_of(op.source))

    @lower.register
    def _(self, op: uop.Launch, *arguments: Any) -> None:
        b = self.b
        slots = b("frame", "local", 0, 8 * len(arguments))
        for n, (value, old) in enumerate(zip(arguments, op.arguments)):
            value, dtype = (value.address, I64) if isinstance(value, Pointer) else (value, dtype_of(old))
            self.memory.store_scalar(value, Pointer(as_sum(slots).plus(8 * n), None), dtype)
        groups, offset, stride, threads = self.launches.sizes[op]
        kernel, scratch = b("address", symbol=KERNEL_PREFIX + op.symbol), b.register(self.own_memory.plus(offset))
        b.call(LAUNCH, [kernel, slots, b.integer(groups), scratch, b.integer(stride), b.integer(threads)])
