"""The ops of a `uop` kernel that run straight on: arguments, arithmetic and accesses."""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatchmethod
from typing import Any

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from irkit.analysis.indices import Indices
from irkit.core.diagnostics import IrkitError
from irkit.dialects import uop
from irkit.dialects.rdna3 import CLASSES, SCALAR, VECTOR, argument_layout
from irkit.dialects.types import BOOL, F32, F64, I64, INDEX, U8, DType, bytes_of, dtype_of, lanes_of
from irkit.lowering.uop_to_rdna3 import floats, integers, memory
from irkit.lowering.uop_to_rdna3.builder import (
    TRUE,
    Rdna3Builder,
    Words,
    constant,
    is_scalar,
    known,
    words_of,
)
from irkit.lowering.uop_to_rdna3.integers import resize, word
from irkit.lowering.uop_to_rdna3.memory import Buffer, Element

NARROW = 1 << 30
"""An index this near zero is one word, with room left for a loop's step."""
_I24 = 1 << 23
Lanes = list[Words]
"""A number for each element of a vector."""


class OpLowering:
    def __init__(self, kernel: uop.Kernel) -> None:
        self.kernel, self.indices = kernel, Indices(kernel)
        self.b, self.values, self.buffers = Rdna3Builder(kernel.location), dict[SSAValue, Lanes](), dict[Any, Buffer]()
        self.used = {"ds": 0, "scratch": 0}
        self.active: Words = TRUE
        """The work-items that the op at hand is for."""
        self.sums = memory.Sums(self.indices, self.values)
        self.arguments, *self.group_ids, self.item_ids = map(words_of, self.b.block.args)

    def run(self) -> list[Block]:
        b = self.b
        for arg, (kind, offset, size) in zip(self.kernel.args, argument_layout(self.kernel)):
            dtype, count, sources = dtype_of(arg), -(-size // 4), [b.part(self.arguments, SCALAR), "null"]
            load = b.emit(f"s_load_b{32 * count}", sources, [CLASSES[SCALAR, count].at(None)], offset=offset & ~3)  # type: ignore[arg-type]
            x = words_of(load.results[0])
            if kind == "by_value":
                x = x if size >= 4 else word(b, "shr_u", x, 8 * (offset & 3))
                self.values[arg] = [self.from_memory(integers.wrap(b, x, U8 if dtype is BOOL else dtype), dtype)]
            elif bytes_of(arg) > memory.LARGEST_BUFFER:
                raise IrkitError.at(self.kernel, f"on RDNA3 a buffer has at most 4 GiB less 4 KiB, unlike {arg.type}")
            else:
                load.results[0].name_hint, self.buffers[arg] = arg.name_hint, Buffer("global", dtype, x)
        self.block(self.kernel.body.block)
        b.emit("end", (), ())
        return b.blocks

    def size(self, value: SSAValue) -> int:
        """In words."""
        dtype = dtype_of(value)
        return 1 if dtype.bits <= 32 or (dtype is INDEX and self.indices[value].within(-NARROW, NARROW)) else 2

    def fitted(self, value: SSAValue, lanes: Lanes) -> Lanes:
        return [resize(self.b, x, self.size(value)) for x in lanes] if dtype_of(value) is INDEX else lanes

    def to_memory(self, x: Words, dtype: DType) -> Words:
        return self.b.select(x, (1,), (0,)) if dtype is BOOL else resize(self.b, x, 2) if dtype is INDEX else x

    def from_memory(self, x: Words, dtype: DType) -> Words:
        return integers.compare(self.b, "ne", "u", x, 0) if dtype is BOOL else x

    def block(self, block: Block) -> Sequence[SSAValue]:
        """Returns what it yields."""
        for op in block.ops:
            self.b.location = op.location
            if isinstance(op, uop.Yield):
                return op.values
            if isinstance(op, uop.If | uop.For | uop.While):
                self.control(op)
            elif (lanes := self.lower(op)) is not None:
                self.values[op.results[0]] = self.fitted(op.results[0], lanes)
        return ()

    def control(self, op: Any) -> None:
        raise NotImplementedError

    @singledispatchmethod
    def lower(self, op: Operation) -> Any:
        raise IrkitError.at(op, f"cannot lower '{op.name}' to RDNA3")

    def apply(self, op: Operation, name: str, dtype: DType, args: Sequence[Words]) -> Words:
        b, target, result = self.b, dtype_of(op.results[0]), None
        if name == "select":
            size = max(map(len, args))
            result = self.choose(dtype, args[0], *(resize(b, x, size) for x in args[1:]))
        elif name == "bitcast":
            x = resize(b, args[0], -(-target.bits // 32))
            result = x if target is BOOL else integers.wrap(b, x, target)
        elif name == "cast":
            source = integers.holding(args[0]) if dtype is INDEX else dtype
            result = floats.cast(b, args[0], source, I64 if target is INDEX else target)
        elif dtype is BOOL:
            result = integers.on_masks(b, name, *args)
        elif dtype is INDEX:
            size = self.size(op.results[0])  # the low word of a sum or a product needs only low words
            size = size if name in ("add", "sub", "mul") else max(size, *map(len, args))
            args = [resize(b, x, size) for x in args]
            short = name == "mul" and size == 1 and all(self.indices[x].within(-_I24, _I24 - 1) for x in op.operands)
            if short and not is_scalar(*args) and (known(args[1]) or 3).bit_count() > 1:  # four times as fast
                return b.v("mul_i32_i24", *args[::-1])
            result = integers.apply(b, name, integers.holding(args[0]), *args)
        elif dtype.kind != "f":
            result = integers.apply(b, name, dtype, *args)
        elif dtype in (F32, F64):
            result = floats.Floats(b, dtype).apply(name, *args)
        if result is None:
            raise IrkitError.at(op, f"the target has no '{name}' for {dtype}; run 'expand-math' first")
        return result

    def choose(self, dtype: DType, mask: Words, x: Words, y: Words) -> Words:
        return self.b.select_masks(mask, x, y) if dtype is BOOL else self.b.select(mask, x, y)

    @lower.register
    def _(self, op: uop.Elementwise) -> Lanes:
        operands = zip(*(self.values[x] for x in op.inputs))
        return [self.apply(op, op.SCALAR, dtype_of(op.inputs[-1]), args) for args in operands]

    @lower.register
    def _(self, op: uop.Constant) -> Lanes:
        dtype, array = dtype_of(op.result), np.array(op.array, ndmin=1)
        numbers = (array.view(f"u{dtype.bytes}") if dtype.kind == "f" else array).tolist()
        return [constant(-x if dtype is BOOL else x, self.size(op.result)) for x in numbers]

    @lower.register
    def _(self, op: uop.IndexDivision) -> Lanes:
        size = 2 if op.by.data > NARROW else self.size(op.input)
        lanes, modulo = [resize(self.b, x, size) for x in self.values[op.input]], isinstance(op, uop.Mod)
        return [integers.divide_by(self.b, x, op.by.data, modulo=modulo) for x in lanes]

    @lower.register
    def _(self, op: uop.Splat) -> Lanes:
        return self.values[op.input] * lanes_of(op.result)

    @lower.register
    def _(self, op: uop.Shuffle) -> Lanes:
        lanes = self.values[op.first] + self.values[op.second]
        return [lanes[n] for n in op.lanes.data]

    @lower.register
    def _(self, op: uop.Reduce) -> Lanes:
        lanes = self.values[op.input]
        while half := len(lanes) // 2:
            lanes = [self.apply(op, op.combiner.data, dtype_of(op.input), x) for x in zip(lanes, lanes[half:])]
        return lanes

    @lower.register
    def _(self, op: uop.LaunchId) -> Lanes:
        if self.kernel.launch_size(op) == 1:
            return [(0,)]
        if isinstance(op, uop.GroupId):
            return [resize(self.b, self.group_ids[op.axis.data], self.size(op.result), "u")]
        alone = len(self.kernel.local.data) == 1
        return [self.item_ids if alone else self.b.v("bfe_u32", self.item_ids, 10 * op.axis.data, 10)]

    @lower.register
    def _(self, op: uop.WaveProduct) -> Lanes:
        if op.layout is not uop.LAYOUTS["wmma"]:
            raise IrkitError.at(op, "RDNA3 has this product only in the layout of 'wmma'")
        dtype = dtype_of(op.row)
        numbers = [memory.packed(self.b, self.values[x], dtype_of(x)) for x in op.operands]
        sources = [self.b.part(x, VECTOR) for x in numbers]
        [total] = self.b.emit(f"v_wmma_f32_16x16x16_{dtype}", sources, [CLASSES[VECTOR, 8].at(None)]).results
        return [(x,) for x in words_of(total)]

    @lower.register
    def _(self, op: uop.Barrier) -> None:
        self.b.emit("s_barrier", (), ())
        self.b.emit("buffer_gl0_inv", (), ())

    @lower.register
    def _(self, op: uop.Prefetch) -> None:
        """There is no instruction for it."""

    @lower.register
    def _(self, op: uop.Alloc) -> None:
        space = "ds" if op.space.data == "local" else "scratch"
        self.buffers[op.result] = Buffer(space, dtype_of(op.result), start=self.used[space])
        self.used[space] += -(-bytes_of(op.result) // 16) * 16

    def place(self, op: uop.Load | uop.Store, count: int) -> tuple[Buffer, list[Element]]:
        masks = [self.b.both(self.active, x) for x in self.values[op.masking[0]]] if op.masking else [self.active]
        sums = [self.sums.of(op.index, n) for n in range(lanes_of(op.index))]
        least = [self.indices[op.index].lo - x.const for x in sums]
        sums += [sums[0].plus(n) for n in range(len(sums), count)]
        elements = [Element(x, masks[n % len(masks)], least[n % len(least)]) for n, x in enumerate(sums)]
        return self.buffers[op.buffer], elements

    @lower.register
    def _(self, op: uop.Load) -> Lanes:
        dtype = dtype_of(op.result)
        fills = [self.to_memory(x, dtype) for x in self.values[op.masking[1]]] if op.masking else []
        return [self.from_memory(x, dtype) for x in memory.load(self.b, *self.place(op, lanes_of(op.result)), fills)]

    @lower.register
    def _(self, op: uop.Store) -> None:
        data = [self.to_memory(x, dtype_of(op.value)) for x in self.values[op.value]]
        memory.store(self.b, *self.place(op, len(data)), data)
