"""Building `tn` ops. Every op is checked as it is made, and a movement that moves nothing is left out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.ir import Attribute, Block, OpResult, SSAValue, SSAValues
from xdsl.utils.exceptions import VerifyException

from irkit.core.builder import Builder
from irkit.dialects import tn
from irkit.dialects.literal import Literal
from irkit.dialects.scalar import result_dtype
from irkit.dialects.types import DType, dtype_of, shape_of, size_of, tensor

Axes = Sequence[int]


class TensorBuilder(Builder):
    def inferred(
        self, cls: type[tn.TensorOp], operands: Sequence[SSAValue], blocks: Sequence[Block] = (), **values: Any
    ) -> Sequence[SSAValue]:
        """An op whose result types follow from its operands and properties."""
        op = self.create(cls, operands, (), blocks, **values)
        op.results = SSAValues(OpResult(type, op, n) for n, type in enumerate(op.infer()))
        return op.results

    def shaped(
        self, cls: type[tn.TensorOp], operands: Sequence[SSAValue], dtype: DType, shape: Axes, **values: Any
    ) -> SSAValue:
        """An op that is told its result's shape."""
        op = self.create(cls, operands, [tensor(dtype, tuple(shape))], **values)
        op.infer()
        return op.results[0]

    def region(self, types: Sequence[Attribute], body: Callable[..., Sequence[SSAValue]]) -> Block:
        """A block that yields what `body` builds from its arguments."""
        with self.inside(Block(arg_types=types)) as block:
            self.create(tn.Yield, body(*block.args))
        return block

    def constant(self, values: Any, dtype: DType, shape: Axes = ()) -> SSAValue:
        return self.create(tn.Constant, (), [tensor(dtype, tuple(shape))], value=Literal.of(values, dtype)).result

    def like(self, value: SSAValue, number: Any) -> SSAValue:
        return self.constant(number, dtype_of(value), shape_of(value))

    def iota(self, dtype: DType, shape: Axes, axis: int) -> SSAValue:
        return self.shaped(tn.Iota, (), dtype, shape, axis=axis)

    def apply(self, name: str, *args: Any) -> SSAValue:
        """An elementwise op. A Python number takes the type of the last operand that is a value."""
        model = next(arg for arg in reversed(args) if isinstance(arg, SSAValue))
        operands = [arg if isinstance(arg, SSAValue) else self.like(model, arg) for arg in args]
        shape = shape_of(model)
        if any(shape_of(operand) != shape for operand in operands):
            raise VerifyException(f"the operands differ in shape: {', '.join(str(x.type) for x in operands)}")
        dtype = result_dtype(name, [dtype_of(operand) for operand in operands])
        return self.create(tn.ELEMENTWISE[name], operands, [tensor(dtype, shape)]).result

    def cast(self, value: SSAValue, dtype: DType, kind: str = "cast") -> SSAValue:
        if dtype_of(value) is dtype:
            return value
        return self.create(tn.ELEMENTWISE[kind], [value], [tensor(dtype, shape_of(value))]).result

    def bitcast(self, value: SSAValue, dtype: DType) -> SSAValue:
        return self.cast(value, dtype, "bitcast")

    def reshape(self, value: SSAValue, shape: Axes) -> SSAValue:
        return value if shape_of(value) == tuple(shape) else self.shaped(tn.Reshape, [value], dtype_of(value), shape)

    def permute(self, value: SSAValue, order: Axes) -> SSAValue:
        if list(order) == list(range(len(shape_of(value)))):
            return value
        return self.inferred(tn.Permute, [value], order=order)[0]

    def broadcast(self, value: SSAValue, shape: Axes, axes: Axes | None = None) -> SSAValue:
        """Without `axes`, the shapes line up at their ends, as in NumPy."""
        axes = range(len(shape) - len(shape_of(value)), len(shape)) if axes is None else axes
        if shape_of(value) == tuple(shape) and list(axes) == list(range(len(shape))):
            return value
        return self.shaped(tn.Broadcast, [value], dtype_of(value), shape, axes=axes)

    def slice(self, value: SSAValue, start: Axes, stop: Axes, step: Axes | None = None) -> SSAValue:
        step = [1] * len(start) if step is None else step
        if tuple(stop) == shape_of(value) and list(start) == [0] * len(stop) and list(step) == [1] * len(stop):
            return value
        return self.inferred(tn.Slice, [value], start=start, stop=stop, step=step)[0]

    def slice_axis(self, value: SSAValue, axis: int, start: int, stop: int) -> SSAValue:
        bounds = [(start, stop) if n == axis else (0, extent) for n, extent in enumerate(shape_of(value))]
        return self.slice(value, [a for a, _ in bounds], [b for _, b in bounds])

    def flip(self, value: SSAValue, axes: Axes) -> SSAValue:
        return self.inferred(tn.Flip, [value], axes=axes)[0] if axes else value

    def pad(self, value: SSAValue, fill: SSAValue, low: Axes, high: Axes, interior: Axes | None = None) -> SSAValue:
        """Negative padding takes elements away."""
        interior = [0] * len(low) if interior is None else interior
        before, after = [max(0, n) for n in low], [max(0, n) for n in high]
        if any((*before, *after, *interior)):
            value = self.inferred(tn.Pad, [value, fill], low=before, high=after, interior=interior)[0]
        return self.slice(value, [max(0, -n) for n in low], [m + min(0, n) for m, n in zip(shape_of(value), high)])

    def concat(self, values: Sequence[SSAValue], axis: int) -> SSAValue:
        return values[0] if len(values) == 1 else self.inferred(tn.Concat, values, axis=axis)[0]

    def windows(self, value: SSAValue, size: Axes, stride: Axes, dilation: Axes) -> SSAValue:
        return self.inferred(tn.Windows, [value], size=size, stride=stride, dilation=dilation)[0]

    def reduce(self, combiner: str, value: SSAValue, axes: Axes) -> SSAValue:
        return self.inferred(tn.Reduce, [value], combiner=combiner, axes=sorted(axes))[0]

    def fold(
        self, values: Sequence[SSAValue], inits: Sequence[SSAValue], axes: Axes, body: Block
    ) -> Sequence[SSAValue]:
        return self.inferred(tn.Fold, [*values, *inits], [body], axes=sorted(axes))

    def scan(self, combiner: str, value: SSAValue, axis: int) -> SSAValue:
        return self.inferred(tn.Scan, [value], combiner=combiner, axis=axis)[0]

    def dot(
        self,
        lhs: SSAValue,
        rhs: SSAValue,
        contract: tuple[Axes, Axes],
        batch: tuple[Axes, Axes] = ((), ()),
        accumulator: DType | None = None,
    ) -> SSAValue:
        axes = {"lhs_batch": batch[0] or None, "rhs_batch": batch[1] or None}
        return self.contraction(
            tn.Dot, lhs, rhs, accumulator, lhs_contract=contract[0], rhs_contract=contract[1], **axes
        )

    def contraction(
        self, cls: type[tn.Dot | tn.Conv], lhs: SSAValue, rhs: SSAValue, accumulator: DType | None, **values: Any
    ) -> SSAValue:
        """Operands stay narrow where the accumulator holds them, and are otherwise cast to it."""
        if accumulator:
            lhs, rhs = (x if accumulator.holds(dtype_of(x)) else self.cast(x, accumulator) for x in (lhs, rhs))
        is_implied = not accumulator or dtype_of(lhs) is dtype_of(rhs) is accumulator
        return self.inferred(cls, [lhs, rhs], (), accumulator=None if is_implied else str(accumulator), **values)[0]

    def gather(self, value: SSAValue, starts: dict[int, SSAValue], along: Axes, shape: Axes) -> SSAValue:
        return self.shaped(tn.Gather, [value, *starts.values()], dtype_of(value), shape, axes=starts, along=along)

    def scatter(
        self,
        bases: Sequence[SSAValue],
        patches: Sequence[SSAValue],
        starts: dict[int, SSAValue],
        along: Axes,
        body: Block | None = None,
        *,
        unique: bool = False,
    ) -> Sequence[SSAValue]:
        operands = [*bases, *patches, *starts.values()]
        promise = 1 if unique and any(size_of(start) > 1 for start in starts.values()) else None
        return self.inferred(tn.Scatter, operands, [body] if body else [], axes=starts, along=along, unique=promise)
