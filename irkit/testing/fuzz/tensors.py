"""Random programs on tensors, grown one op at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from random import Random

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region, SSAValue

from irkit.dialects import tn
from irkit.dialects.scalar import COMBINERS, SCALAR_OPS
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import BOOL, DTYPES, F32, F64, I32, I64, DType, dtype_of, shape_of, size_of, tensor
from irkit.lowering import compound

Step = Callable[["Grower", SSAValue], SSAValue]
STEPS: list[Step] = []
"""Each makes a new value from one with at least one axis."""


def step(function: Step) -> Step:
    STEPS.append(function)
    return function


class Grower:
    def __init__(self, rng: Random, b: TensorBuilder, dtypes: Sequence[DType], *, exact: bool) -> None:
        """`exact` keeps floats small and whole, so that even their sums have one right answer."""
        self.rng, self.b, self.dtypes, self.exact = rng, b, dtypes, exact
        self.values = [self.tamed(arg) if exact else arg for arg in b.block.args]

    def pick(self) -> SSAValue:
        return self.rng.choice(self.values[-4:] if self.rng.random() < 0.8 else self.values)

    def cast(self, x: SSAValue, dtype: DType) -> SSAValue:
        """An integer may be too large for an exact sum of floats."""
        result = self.b.cast(x, dtype)
        return self.tamed(result) if self.exact and dtype_of(x).kind != "f" else result

    def shaped(self, shape: Sequence[int], dtype: DType) -> SSAValue:
        """Some value of this type, made from an earlier one."""
        b, x = self.b, self.cast(self.pick(), dtype)
        if not prod(shape) or not size_of(x) or self.rng.random() < 0.1:
            return b.constant(self.rng.choice([0, 1, 2, 3]), dtype, shape)
        if shape_of(x) == tuple(shape):
            return x
        flat, wanted = b.reshape(x, [size_of(x)]), [n if self.rng.random() < 0.8 else 1 for n in shape]
        repeats = -(-prod(wanted) // size_of(x))
        flat = b.reshape(b.broadcast(flat, [repeats, size_of(x)]), [repeats * size_of(x)])
        return b.broadcast(b.reshape(b.slice(flat, [0], [prod(wanted)]), wanted), shape)

    def like(self, x: SSAValue) -> SSAValue:
        return self.shaped(shape_of(x), dtype_of(x))

    def tamed(self, x: SSAValue) -> SSAValue:
        """Floats stay moderate, or rounding would soon leave no result that could be called wrong."""
        b = self.b
        if dtype_of(x).kind != "f":
            return x
        if self.exact:  # and without -0, since a reduction may give either zero
            return b.apply("add", b.apply("round", b.apply("min", b.apply("max", x, -3), 3)), 0)
        return b.apply("tanh", b.apply("mul", x, 0.25))

    def axis(self, x: SSAValue) -> int:
        return self.rng.randrange(len(shape_of(x)))

    def some_axes(self, x: SSAValue) -> list[int]:
        return [axis for axis in range(len(shape_of(x))) if self.rng.random() < 0.5]

    def each(self, x: SSAValue, lo: int, hi: int) -> list[int]:
        return [self.rng.randint(lo, hi) for _ in shape_of(x)]

    def combiner(self, x: SSAValue) -> str:
        dtype = dtype_of(x)
        allowed = [name for name in COMBINERS if dtype.kind in SCALAR_OPS[name].kinds]
        return self.rng.choice([name for name in allowed if name != "mul" or dtype.kind != "f"])

    def grow(self, largest: int) -> None:
        x = self.pick()
        value = self.rng.choice([*STEPS, *[elementwise] * 6] if shape_of(x) else [elementwise, broadcast])(self, x)
        if size_of(value) <= largest:
            self.values.append(value)


def elementwise(g: Grower, x: SSAValue) -> SSAValue:
    dtype = dtype_of(x)
    rows = [row for row in SCALAR_OPS.values() if dtype.kind in row.kinds and row.name != "ldexp"]
    if g.exact and dtype.kind == "f":
        rows = [row for row in rows if row.cost == 1]
    row = g.rng.choice([row for row in rows if row.exact] if g.rng.random() < 0.7 else rows)
    if row.name == "select":
        return g.b.apply("select", g.shaped(shape_of(x), BOOL), x, g.like(x))
    others = [g.like(x) for _ in range(row.arity - 1)]
    if g.exact and row.name == "copysign":  # the sign of a NaN is open
        others = [g.b.apply("select", g.b.apply("eq", sign, sign), sign, 1) for sign in others]
    result = g.b.apply(row.name, x, *others)
    return g.tamed(result) if g.exact else result


@step
def cast(g: Grower, x: SSAValue) -> SSAValue:
    return g.cast(x, g.rng.choice(g.dtypes))


@step
def broadcast(g: Grower, x: SSAValue) -> SSAValue:
    rank = len(shape_of(x))
    return g.b.broadcast(x, [*shape_of(x), g.rng.choice([1, 3, 17])], range(rank)) if rank < 4 else x


@step
def permute(g: Grower, x: SSAValue) -> SSAValue:
    return g.b.permute(x, g.rng.sample(range(len(shape_of(x))), len(shape_of(x))))


@step
def reshape(g: Grower, x: SSAValue) -> SSAValue:
    shape, axis = shape_of(x), g.axis(x)
    return g.b.reshape(x, g.rng.choice([(prod(shape),), shape[::-1], (prod(shape[:axis]), prod(shape[axis:]))]))


@step
def slice_and_flip(g: Grower, x: SSAValue) -> SSAValue:
    starts = [g.rng.randint(0, n // 2) for n in shape_of(x)]
    return g.b.flip(g.b.slice(x, starts, shape_of(x), g.each(x, 1, 3)), g.some_axes(x))


@step
def pad(g: Grower, x: SSAValue) -> SSAValue:
    fill = g.b.constant(g.rng.choice([0, 2]), dtype_of(x))
    return g.b.pad(x, fill, g.each(x, 0, 2), g.each(x, 0, 2), g.each(x, 0, g.rng.randint(0, 1)))


@step
def concat(g: Grower, x: SSAValue) -> SSAValue:
    shape, axis = shape_of(x), g.axis(x)
    shapes = [(*shape[:axis], g.rng.randint(1, 9), *shape[axis + 1 :]) for _ in range(g.rng.choice([1, 2, 5]))]
    return g.b.concat([x, *(g.shaped(each, dtype_of(x)) for each in shapes)], axis)


@step
def reduce(g: Grower, x: SSAValue) -> SSAValue:
    return g.tamed(g.b.reduce(g.combiner(x), x, g.some_axes(x)))


@step
def against_its_row(g: Grower, x: SSAValue) -> SSAValue:
    b, shape, axis = g.b, shape_of(x), g.axis(x)
    total = b.broadcast(b.reduce(g.combiner(x), x, [axis]), shape, tn.without(range(len(shape)), [axis]))
    return g.tamed(b.apply("xor" if dtype_of(x) is BOOL else "sub", x, total))


@step
def dot(g: Grower, x: SSAValue) -> SSAValue:
    x, axis, side = g.b.cast(x, I32) if dtype_of(x) is BOOL else x, g.axis(x), g.rng.randrange(2)
    shape = [shape_of(x)[axis], g.rng.choice([1, 5, 33, 70])]
    return g.tamed(g.b.dot(x, g.shaped(shape[:: -1 if side else 1], dtype_of(x)), ([axis], [side])))


def _matrix(g: Grower, x: SSAValue) -> SSAValue:
    """Its elements as a batch of matrices of numbers."""
    *outer, columns = shape_of(x)
    x = g.b.cast(x, I32) if dtype_of(x) is BOOL else x
    return g.b.reshape(x, [prod(outer[:-1]), *(outer[-1:] or [1]), columns])


def _projected(g: Grower, x: SSAValue, width: int) -> tuple[SSAValue, SSAValue]:
    """A batch of matrices times some weights, and those weights."""
    weights = g.shaped([shape_of(x)[2], width], dtype_of(x))
    return g.tamed(g.b.dot(x, weights, ([2], [0]))), weights


@step
def chained_products(g: Grower, x: SSAValue) -> SSAValue:
    """Two layers, or the gradient of their squares by the first one's weights."""
    b, x = g.b, _matrix(g, x)
    hidden, _ = _projected(g, x, g.rng.choice([2, 16, 37]))
    y, weights = _projected(g, hidden, g.rng.choice([3, 20]))
    if g.rng.random() < 0.5:
        return y
    backward = g.tamed(b.apply("mul", g.tamed(b.dot(y, weights, ([2], [1]))), hidden))
    return g.tamed(b.dot(x, backward, ([0, 1], [0, 1])))


@step
def attention(g: Grower, x: SSAValue) -> SSAValue:
    """With separate projections, or its gradient by the queries. The row's greatest score stands in for a softmax."""
    b, x, width, batch = g.b, _matrix(g, x), g.rng.choice([4, 17]), ([0], [0])
    if shape_of(x)[1] * size_of(x) > 1 << 18:
        return x
    q, k, v = (_projected(g, x, width)[0] for _ in range(3))
    scores = g.tamed(b.dot(q, k, ([2], [2]), batch))
    weights = g.tamed(b.apply("sub", scores, b.broadcast(b.reduce("max", scores, [2]), shape_of(scores), [0, 1])))
    y = g.tamed(b.dot(weights, v, ([2], [1]), batch))
    if g.rng.random() < 0.5:
        return y
    backward = g.tamed(b.apply("mul", g.tamed(b.dot(y, v, ([2], [2]), batch)), weights))
    return g.tamed(b.dot(backward, k, ([2], [1]), batch))


@step
def convolve(g: Grower, x: SSAValue) -> SSAValue:
    if len(shape_of(x)) < 3 or dtype_of(x) is BOOL or not shape_of(x)[-1]:
        return x
    features, rank = shape_of(x)[-1], len(shape_of(x)) - 2
    groups = g.rng.choice([1, 1, features])
    size, stride, dilation = ([g.rng.randint(1, most) for _ in range(rank)] for most in (3, 2, 2))
    weights = g.shaped([*size, features // groups, groups * g.rng.choice([1, 2, 9])], dtype_of(x))
    return g.tamed(g.b.inferred(tn.Conv, [x, weights], stride=stride, dilation=dilation, groups=groups)[0])


@step
def pool(g: Grower, x: SSAValue) -> SSAValue:
    rank, windows = len(shape_of(x)), g.b.windows(x, g.each(x, 1, 3), g.each(x, 1, 2), g.each(x, 1, 2))
    return g.tamed(g.b.reduce(g.combiner(x), windows, range(rank, 2 * rank)))


def _starts(g: Grower, count: int, rank: int) -> SSAValue:
    """Some are outside."""
    starts = g.b.apply("rem", g.shaped([count, *[1] * (rank - 1)], I64), 9)
    return g.b.apply("add", g.b.apply("mul", g.b.iota(I64, shape_of(starts), 0), 2), starts)


@step
def gather_or_scatter(g: Grower, x: SSAValue) -> SSAValue:
    b, shape, axis, count = g.b, shape_of(x), g.axis(x), g.rng.randint(1, 20)
    along = [-1 if n == axis else n + (n < axis) for n in range(len(shape))]
    starts, patch = {axis: _starts(g, count, len(shape))}, [count, *tn.without(shape, [axis])]
    if g.rng.random() < 0.5:
        return b.gather(x, starts, along, patch)
    combiner = g.combiner(x)
    body = b.region([tensor(dtype_of(x), ())] * 2, lambda old, new: [b.apply(combiner, old, new)])
    return g.tamed(b.scatter([x], [g.shaped(patch, dtype_of(x))], starts, along, g.rng.choice([body, None]))[0])


@step
def update(g: Grower, x: SSAValue) -> SSAValue:
    patch = g.shaped([g.rng.randint(min(1, n), n) for n in shape_of(x)], dtype_of(x))
    return compound.update_slice(g.b, x, patch, [g.shaped((), I32) for _ in shape_of(x)])


@step
def scan(g: Grower, x: SSAValue) -> SSAValue:
    return g.tamed(g.b.scan(g.combiner(x), x, g.axis(x)))


@step
def sort(g: Grower, x: SSAValue) -> SSAValue:
    """By integer keys. NaN among floats would make the order inconsistent, and so undefined."""
    return compound.sort(g.b, [g.shaped(shape_of(x), I32), x], g.axis(x), lambda p, q: g.b.apply("lt", p[0], q[0]))[1]


@step
def loop(g: Grower, x: SSAValue) -> SSAValue:
    """Up to three turns, in which two carried values trade places."""
    b, turns, outer = g.b, g.rng.randint(0, 3), g.like(x)
    inits = [b.constant(0, I32), x, g.like(x)]
    types = [init.type for init in inits]
    condition = b.region(types, lambda n, p, q: [b.apply("lt", n, turns)])
    body = b.region(types, lambda n, p, q: [b.apply("add", n, 1), q, b.apply("max", b.flip(p, [0]), outer)])
    return g.rng.choice(b.create(tn.While, inits, types, [condition, body]).results[1:])


@step
def branch(g: Grower, x: SSAValue) -> SSAValue:
    b, selector, other = g.b, g.shaped((), I32), g.like(x)
    arms = [b.region([], lambda: [x]), b.region([], lambda: [b.apply("min", x, other)])]
    return b.inferred(tn.Case, [selector], arms)[0]


def random_program(
    rng: Random, extents: Sequence[int] = (1, 2, 3, 7, 16, 19, 37), largest: int = 20_000, *, exact: bool = False
) -> ModuleOp:
    dtypes = [rng.choice([F32, F32, F32, F64, I32, *DTYPES]) for _ in range(2)]
    shapes = [tuple(rng.choice(extents) for _ in range(rng.randint(1, 3))) for _ in range(3)]
    types = [tensor(rng.choice(dtypes), shape if prod(shape) <= largest else shape[:2]) for shape in shapes]
    grower = Grower(rng, b := TensorBuilder(Block(arg_types=types)), dtypes, exact=exact)
    for _ in range(rng.randint(2, 12)):
        grower.grow(largest)
    results = [grower.values[-1], *rng.sample(grower.values, rng.randint(0, 2))]
    b.create(func.ReturnOp, results)
    return ModuleOp([func.FuncOp("main", (types, [result.type for result in results]), Region(b.block))])
