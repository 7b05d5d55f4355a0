"""One `uop` kernel as the body of a kernel in a language of the C family."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial, singledispatchmethod
from itertools import accumulate, chain
from math import prod
from typing import Any

from xdsl.ir import Attribute, Block, Operation, SSAValue

from irkit.analysis.indices import NARROW, Indices
from irkit.core.builder import ops_within
from irkit.core.diagnostics import IrkitError
from irkit.core.ops import yielded
from irkit.dialects import c, uop
from irkit.dialects.c_language import Language
from irkit.dialects.scalar import CONVERSIONS, literal_of, scalar_name, splat_of
from irkit.dialects.types import BOOL, F16, F32, I32, I64, INDEX, U8, DType, dtype_of, info, lanes_of, vector
from irkit.lowering.unsupported import no_primitive, no_reduction
from irkit.lowering.uop_to_c import accesses, arithmetic
from irkit.lowering.uop_to_c.builder import CBuilder, Pieces, lanes_in


def _is_cast(op: object, source: DType, target: DType) -> bool:
    return isinstance(op, uop.ELEMENTWISE["cast"]) and (dtype_of(op.inputs[0]), dtype_of(op.result)) == (source, target)


def _cut(items: Sequence[Any], parts: int) -> list[Sequence[Any]]:
    size = len(items) // parts
    return [items[start : start + size] for start in range(0, len(items), size)]


class KernelLowering:
    def __init__(self, kernel: uop.Kernel, language: Language) -> None:
        self.kernel, self.language, self.indices = kernel, language, Indices(kernel)
        self.entry = Block(arg_types=kernel.body.block.arg_types)
        self.b, self.values = CBuilder(self.entry, kernel.location), dict[SSAValue, Pieces]()
        self.b.language = language
        self.written = {op.buffer for op in ops_within(kernel) if isinstance(op, uop.Store)}

    def run(self) -> Block:
        b = self.b
        for old, new in zip(self.kernel.args, self.entry.args):
            new.name_hint, dtype = old.name_hint, dtype_of(old)
            if info(old.type).container == "memref":
                self.values[old] = [new]
            else:
                self.values[old] = [self.from_memory(b.reinterpret(new, c.stored_as(dtype)), dtype)]
        for op in ops_within(self.kernel):
            if isinstance(op, uop.Alloc) and op.space.data == "local":
                self.values[op.result] = [self.array(op)]
        self.block(self.kernel.body.block)
        return self.entry

    def dtype(self, value: SSAValue) -> DType:
        """Of the pieces that stand for it."""
        dtype = dtype_of(value)
        if dtype is INDEX:
            return I32 if self.indices.is_narrow(value) else I64
        return I32 if dtype is BOOL else F32 if dtype is F16 and self.stays_f32(value) else c.stored_as(dtype)

    def stays_f32(self, value: SSAValue) -> bool:
        """Whether an f16 only passes between memory and a cast, so that `vload_half` or `vstore_half` can do both.
        PoCL's need whole vectors to be aligned."""

        if "vload_half" not in self.language.extras:
            return False

        def aligned(op: object) -> bool:
            return (
                isinstance(op, uop.Access) and not (self.indices[op.operands[1]] % self.b.widths(lanes_of(value))[0]).hi
            )

        if isinstance(load := value.owner, uop.Load):
            known_fill = not load.masking or splat_of(load.masking[1]) is not None
            return known_fill and aligned(load) and all(_is_cast(use.operation, F16, F32) for use in value.uses)
        stored = all(aligned(x := use.operation) and isinstance(x, uop.Store) and use.index == 2 for use in value.uses)
        return stored and _is_cast(value.owner, F32, F16)

    def types(self, value: SSAValue) -> list[Attribute]:
        return [vector(self.dtype(value), width) for width in self.b.widths(lanes_of(value))]

    def common(self, *values: SSAValue) -> DType:
        """In which to compute with these indices."""
        return I64 if any(dtype_of(x) is INDEX and self.dtype(x) is I64 for x in values) else I32

    def pieces(self, value: SSAValue, indices_as: DType) -> Pieces:
        found = self.values[value]
        return [self.b.convert(piece, indices_as) for piece in found] if dtype_of(value) is INDEX else found

    def mask(self, value: SSAValue, count: int) -> Pieces:
        """For each piece of a vector. One condition for all lanes stays a scalar."""
        value = value.owner.input if isinstance(value.owner, uop.Splat) else value
        return self.values[value] if lanes_of(value) > 1 else [self.values[value][0]] * count

    def assemble(self, value: SSAValue, lanes: Sequence[tuple[SSAValue, int]]) -> Pieces:
        """A boolean changes its form between a vector and a scalar, so all of them go through 0 and 1."""
        if dtype_of(value) is not BOOL:
            return self.b.assemble(lanes)
        numbers = {x: self.to_memory(x, BOOL) for x in dict.fromkeys(x for x, _ in lanes)}
        return [self.from_memory(x, BOOL) for x in self.b.assemble([(numbers[x], n) for x, n in lanes])]

    def to_memory(self, x: SSAValue, dtype: DType) -> SSAValue:
        if dtype is BOOL:
            return arithmetic.cast(self.b, x, BOOL, U8) or x
        return self.b.convert(x, I64) if dtype is INDEX else x

    def from_memory(self, x: SSAValue, dtype: DType) -> SSAValue:
        return (arithmetic.cast(self.b, x, U8, BOOL) or x) if dtype is BOOL else x

    def block(self, block: Block, variables: Sequence[SSAValue] = ()) -> None:
        """What it yields is assigned to the variables."""
        b = self.b
        for op in block.ops:
            b.location = op.location
            if isinstance(op, uop.Yield):
                for variable, piece in zip(variables, chain(*(self.values[value] for value in op.values))):
                    b.assign(variable, b.convert(piece, info(c.held_type(variable)).dtype))
            elif (pieces := self.lower(op)) is not None:
                is_index = dtype_of(result := op.results[0]) is INDEX
                self.values[result] = [b.convert(x, self.dtype(result)) for x in pieces] if is_index else pieces

    @singledispatchmethod
    def lower(self, op: Operation) -> Any:
        raise IrkitError.at(op, f"cannot lower '{op.name}' to {self.language.title}")

    @lower.register
    def _(self, op: uop.Elementwise) -> Pieces:
        b, name, source, target = self.b, op.SCALAR, dtype_of(op.inputs[-1]), dtype_of(op.result)
        common = I64 if name in CONVERSIONS and source is not INDEX else self.common(*op.inputs, op.result)
        args = [self.pieces(x, I64 if name == "bitcast" else common) for x in op.inputs]
        if name == "select":
            args[0] = self.mask(op.inputs[0], len(args[1]))
        if name == "bitcast":
            return [x if target is BOOL else b.reinterpret(x, c.stored_as(target)) for x in args[0]]
        if name == "cast":
            if F16 in (source, target) and self.stays_f32(op.inputs[0] if source is F16 else op.result):
                return args[0]
            source, target = (common if dtype is INDEX else dtype for dtype in (source, target))
            results = [arithmetic.cast(b, x, source, target) for x in args[0]]
        else:
            results = [arithmetic.apply(b, name, source, xs) for xs in zip(*args)]
        if None in results:
            raise no_primitive(op, source)
        return [x for x in results if x]

    @lower.register
    def _(self, op: uop.Constant) -> Pieces:
        dtype, pieces, sizes = dtype_of(op.result), [], self.b.widths(lanes_of(op.result))
        for end, width in zip(accumulate(sizes), sizes):
            part = op.value.data[end - width : end].squeeze() if op.value.data.ndim else op.value.data
            if dtype is BOOL:
                part = part * (-1 if width > 1 else 1)
            elif dtype is not INDEX:
                part = part.view(c.stored_as(dtype).numpy)
            pieces.append(self.b.constant(part, self.dtype(op.result), width))
        return pieces

    @lower.register
    def _(self, op: uop.IndexDivision) -> Pieces:
        name = "rem" if isinstance(op, uop.Mod) else "div"
        pieces = self.pieces(op.input, self.dtype(op.input) if op.by.data <= NARROW else I64)
        return [self.b.operator(name, x, op.by.data) for x in pieces]

    @lower.register
    def _(self, op: uop.Splat) -> Pieces:
        [x], b = self.values[op.input], self.b
        lane = b.operator("neg", x) if dtype_of(op.input) is BOOL else x
        return [b.splat(lane, width) if width > 1 else x for width in self.b.widths(lanes_of(op.result))]

    @lower.register
    def _(self, op: uop.Shuffle) -> Pieces:
        lanes = lanes_in([x for value in op.operands for x in self.pieces(value, self.common(*op.operands))])
        return self.assemble(op.result, [lanes[n] for n in op.lanes.data])

    @lower.register
    def _(self, op: uop.Reduce) -> Pieces:
        b, dtype, name = self.b, dtype_of(op.input), op.combiner.data
        pieces: list[Any] = list(self.pieces(op.input, I64))
        negated = dtype is BOOL and lanes_of(pieces[0]) > 1
        while (half := len(lanes := lanes_in(pieces)) // 2) > 0:
            pairs = zip(b.assemble(lanes[:half]), b.assemble(lanes[half:]))
            if None in (pieces := [arithmetic.apply(b, name, dtype, pair) for pair in pairs]):
                raise no_reduction(op)
        return [b.operator("neg", pieces[0])] if negated else pieces

    @lower.register
    def _(self, op: uop.LaunchId) -> Pieces:
        function = "get_group_id" if isinstance(op, uop.GroupId) else "get_local_id"
        return [self.b.call(function, self.b.constant(op.axis.data, self.dtype(op.result)))]

    @lower.register
    def _(self, op: uop.Barrier) -> None:
        reread = any(isinstance(use.operation, uop.Load) for x in self.written & {*self.kernel.args} for use in x.uses)
        self.b.create(c.Barrier, fence="global" if reread else "local")

    def require(self, op: Operation, function: str) -> None:
        if function not in self.language.extras:
            raise IrkitError.at(op, f"cannot lower '{op.name}' to {self.language.title}")

    @lower.register
    def _(self, op: uop.WaveSwap) -> Pieces:
        self.require(op, "wave_swap")
        return [self.b.call("wave_swap", x, self.b.constant(op.by.data, I32)) for x in self.values[op.input]]

    @lower.register
    def _(self, op: uop.WaveProduct) -> Pieces:
        self.require(op, function := f"product_{dtype_of(op.row)}")
        if op.layout is not uop.LAYOUTS["mma"]:
            raise IrkitError.at(op, f"{self.language.title} has this product only in the layout of 'mma'")
        operands = [self.joined(self.values[x]) for x in op.operands]
        return self.b.assemble(lanes_in([self.b.value(c.Call, operands, op.result.type, which=function)]))

    @lower.register
    def _(self, op: uop.Prefetch) -> None:
        """OpenCL's own may not be given a place outside the buffer."""

    @lower.register
    def _(self, op: uop.Alloc) -> None:
        if op.space.data == "private":
            self.values[op.result] = [self.array(op)]

    def array(self, op: uop.Alloc) -> SSAValue:
        array = self.b.value(c.Array, (), op.result.type, space=op.space)
        array.name_hint = op.result.name_hint
        return array

    # Memory.

    def lane_index(self, index: SSAValue, lane: int, depth: int = 3) -> SSAValue:
        """Strided lanes are a scalar plus a constant vector, and then the vector need not be computed."""
        b, op = self.b, index.owner
        if isinstance(op, uop.Splat):
            return self.values[op.input][0]
        if isinstance(op, uop.Elementwise) and scalar_name(index) == "add" and depth:
            terms = [b.convert(self.lane_index(x, lane, depth - 1), self.common(index, *op.inputs)) for x in op.inputs]
            return b.operator("add", *terms) if (known := splat_of(terms[1])) is None else b.offset(terms[0], known)
        piece, n = lanes_in(self.values[index])[lane]
        return b.swizzle(piece, [n])

    def places(self, op: uop.Load | uop.Store, value: SSAValue) -> Iterable[accesses.Place]:
        sizes, consecutive = self.b.widths(lanes_of(value)), lanes_of(op.index) == 1
        masks: Sequence[Any] = self.mask(op.masking[0], len(sizes)) if op.masking else [None] * len(sizes)

        def index(start: int, lane: int) -> SSAValue:
            if not consecutive:
                return self.lane_index(op.index, start + lane)
            return self.b.offset(self.values[op.index][0], start + lane)

        for end, width, mask in zip(accumulate(sizes), sizes, masks):
            yield accesses.Place(self.values[op.buffer][0], partial(index, end - width), width, consecutive, mask)

    def fills(self, op: uop.Load, stored: DType) -> Sequence[SSAValue | None]:
        sizes, dtype = self.b.widths(lanes_of(op.result)), dtype_of(op.result)
        if not op.masking:
            return [None] * len(sizes)
        if (dtype, stored) == (F16, F32):
            return [self.b.constant(literal_of(op.masking[1]), F32, width) for width in sizes]
        return [self.to_memory(x, dtype) for x in self.values[op.masking[1]]]

    def runs(self, op: uop.Load | uop.Store, value: SSAValue) -> list[accesses.Place]:
        """For a language that computes on scalars: the longest aligned vectors that make up an access, if any do."""
        mask = op.masking[0] if op.masking else None
        if lanes_of(op.index) > 1 or (mask and lanes_of(mask) > 1 and not isinstance(mask.owner, uop.Splat)):
            return []
        lanes, width = lanes_of(value), self.language.moved_bytes // c.stored_as(dtype_of(value)).bytes
        while width > 1 and (lanes % width or (self.indices[op.index] % width).hi):
            width //= 2
        if width < 2:
            return []
        first, condition = self.values[op.index][0], self.mask(mask, 1)[0] if mask else None
        starts = (self.b.offset(first, start) for start in range(0, lanes, width))
        return [
            accesses.Place(self.values[op.buffer][0], partial(self.b.offset, x), width, True, condition) for x in starts
        ]

    def joined(self, scalars: Sequence[Any]) -> SSAValue:
        return self.b.value(c.Vector, scalars, vector(dtype_of(scalars[0]), len(scalars)))

    @lower.register
    def _(self, op: uop.Load) -> Pieces:
        b, dtype = self.b, dtype_of(op.result)
        stored = self.dtype(op.result) if dtype is F16 else c.stored_as(dtype)
        if runs := self.runs(op, op.result):
            fills = _cut(self.fills(op, stored), len(runs))
            loaded = [
                accesses.load(b, x, stored, own[0] and self.joined(own), may_overread=False)
                for x, own in zip(runs, fills)
            ]
            return [self.from_memory(b.swizzle(x, [n]), dtype) for x, n in lanes_in(loaded)]
        pairs = zip(self.places(op, op.result), self.fills(op, stored))
        if op.buffer in self.kernel.images:
            aligned = not (self.indices[op.index] % 4).hi
            return [accesses.load_from_image(b, *pair, aligned=aligned) for pair in pairs]
        alone = op.buffer not in self.kernel.args and prod(self.kernel.local.data) == 1
        overread = alone or op.buffer not in self.written
        return [self.from_memory(accesses.load(b, x, stored, fill, may_overread=overread), dtype) for x, fill in pairs]

    @lower.register
    def _(self, op: uop.Store) -> None:
        pieces = [self.to_memory(piece, dtype_of(op.value)) for piece in self.values[op.value]]
        if runs := self.runs(op, op.value):
            pieces = [self.joined(own) for own in _cut(pieces, len(runs))]
        for place, piece in zip(runs or self.places(op, op.value), pieces):
            accesses.store(self.b, place, piece)

    # Control flow. What a loop or a branch carries lives in variables.

    def declare(self, results: Sequence[SSAValue], inits: Sequence[SSAValue] = ()) -> list[SSAValue]:
        initial = [[x] for init in inits for x in self.pieces(init, I64)]
        types = [type for result in results for type in self.types(result)]
        return [self.b.variable(type, *first) for type, first in zip(types, initial or [[]] * len(types))]

    def bind(self, values: Sequence[SSAValue], variables: Sequence[SSAValue]) -> None:
        remaining = iter(variables)
        for value in values:
            self.values[value] = [self.b.read(next(remaining)) for _ in self.b.widths(lanes_of(value))]

    @lower.register
    def _(self, op: uop.For) -> None:
        (counter, *carried), variables = op.body.block.args, self.declare(op.results, op.inits)
        dtype = self.common(op.lo, op.hi) if op.step.data < NARROW else I64

        def body(turn: SSAValue) -> None:
            turn.name_hint, self.values[counter] = counter.name_hint, [self.b.convert(turn, self.dtype(counter))]
            self.bind(carried, variables)
            self.block(op.body.block, variables)

        bounds = [self.pieces(bound, dtype)[0] for bound in (op.lo, op.hi)]
        self.b.create(c.For, bounds, (), [self.b.region(body, dtype.type)], step=op.step)
        self.bind(op.results, variables)

    @lower.register
    def _(self, op: uop.While) -> None:
        variables = self.declare(op.results, op.inits)

        def body() -> None:
            self.bind(op.condition.block.args, variables)
            self.block(op.condition.block)
            self.b.create(c.BreakUnless, self.values[yielded(op.condition)[0]])
            self.bind(op.body.block.args, variables)
            self.block(op.body.block, variables)

        self.b.create(c.Loop, (), (), [self.b.region(body)])
        self.bind(op.results, variables)

    @lower.register
    def _(self, op: uop.If) -> None:
        variables = self.declare(op.results)
        self.b.branch(self.values[op.condition][0], *(partial(self.block, x.block, variables) for x in op.regions))
        self.bind(op.results, variables)
