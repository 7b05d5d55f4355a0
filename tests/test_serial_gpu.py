"""Scans, sorts and scatters that groups of work-items share give what NumPy gives."""

import random

import numpy as np
import pytest
from support import assert_same_results, build, lower, same_bits
from test_oclgrind import assert_clean_and_right, oclgrind  # noqa: F401 - a fixture
from test_sort import ORDERS, awkward, random_sort
from workloads import A, Workload

import irkit
from irkit.core.machine import DEVICES
from irkit.core.text import print_ir
from irkit.dialects.irkit import TARGET, TargetAttr
from irkit.dialects.types import BF16, BOOL, F16, F32, F64, I8, I32, I64, U32, U64, tensor
from irkit.lowering import compound

UFUNCS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
UFUNCS |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
TARGETS = ["opencl", "rdna3", "opencl", "interp"]


def for_gpu(module, target="opencl", group_size=4):
    """Small groups have small tiles, so that short lines take all the launches that long ones would."""
    module, device = module.clone(), DEVICES["gfx1100" if target == "rdna3" else "gpu"]
    module.attributes[TARGET] = TargetAttr(device._replace(group_size=group_size, threads=2))
    return module


def run(module, inputs, target="opencl", group_size=4):
    lowered = lower(for_gpu(module, target, group_size), f"lower-to-{'uop' if target == 'interp' else target}")
    return irkit.compile(lowered, target).run(inputs)


def whole_numbers(rng, dtype, shape):
    """Small ones, whose sums are exact in any order."""
    return np.random.default_rng(rng.randrange(1000)).integers(-3, 4, shape).astype(dtype.numpy)


def random_scan(rng, most):
    dtype = rng.choice([F32, F32, F64, F16, BF16, I8, I32, U64, BOOL])
    name = rng.choice({"f": ["add", "add", "max", "min"], "b": ["and", "or", "xor"]}.get(dtype.kind, ["add", "mul"]))
    outer, inner = rng.choice([1, 1, 2, 7]), rng.choice([1, 1, 3, 37])
    shape = (outer, rng.randint(9, max(20, most // (outer * inner))), inner)
    x = whole_numbers(rng, dtype, shape)
    x = x | 1 if name == "mul" else x
    wide = x.astype(dtype.wide.numpy)
    expected = np.flip(UFUNCS[name].accumulate(np.flip(wide, 1), 1, wide.dtype), 1).astype(x.dtype)
    return build(lambda b, x: b.flip(b.scan(name, b.flip(x, [1]), 1), [1]), (dtype, shape)), [x], [expected]


LAYOUTS = {
    "elements": lambda n: ((9,), (n,), {0: (n,)}, [-1]),
    "rows": lambda n: ((9, 5), (n // 4, 3), {0: (n // 4, 1), 1: ()}, [-1, 1]),
    "columns": lambda n: ((3, 9), (3, n // 3), {1: (1, n // 3)}, [0, -1]),
    "each row its own": lambda n: ((2, 9, 2), (2, n // 3, 2), {1: (2, n // 3, 1)}, [0, -1, 2]),
    "pairs of indices": lambda n: ((4, 3), (5, n // 5), {0: (5, 1), 1: (5, n // 5)}, [-1, -1]),
    "windows that overlap": lambda n: ((11, 2), (n // 6, 3, 2), {0: (n // 6, 1, 1)}, [1, 2]),
    "one place": lambda n: ((3,), (n,), {0: ()}, [-1]),
}
BODIES = {
    **{name: lambda b, old, new, name=name: b.apply(name, old, new) for name in ("add", "sub", "max")},
    "ordered": lambda b, old, new: b.apply("sub", new, old),
    "overwrite": None,
}


def random_scatter(rng, layout, body, count):
    """Some updates fall outside, and often most go to one place."""
    base, patch, starts, along = LAYOUTS[layout](count)
    dtype, index = rng.choice([F32, I32, F64, I8]), rng.choice([I8, I32, I64, U32, U64])
    numbers, skew = np.random.default_rng(rng.randrange(1000)), rng.choice([0, 0.9])
    at = [numbers.integers(-2, base[axis] + 2, shape) for axis, shape in starts.items()]
    at = [np.where(numbers.random(x.shape) < skew, 1, x if x.shape else x % 4).astype(index.numpy) for x in at]
    inputs = [whole_numbers(rng, dtype, base), whole_numbers(rng, dtype, patch), *at]

    def program(b, x, updates, *indices):
        block = BODIES[body] and b.region([tensor(dtype, ())] * 2, lambda *args: [BODIES[body](b, *args)])
        return b.scatter([x], [updates], dict(zip(starts, indices)), along, block)

    expected, offsets = inputs[0].copy(), {axis: np.broadcast_to(x, patch) for axis, x in zip(starts, at)}
    combine = UFUNCS.get(body) or {"ordered": lambda old, new: np.subtract(new, old), "overwrite": lambda _, x: x}[body]
    for p in np.ndindex(patch):
        to = tuple((p[x] if x >= 0 else 0) + (int(offsets[n][p]) if n in offsets else 0) for n, x in enumerate(along))
        if all(0 <= n < extent for n, extent in zip(to, base)):
            expected[to] = combine(expected[to], inputs[1][p])
    return build(program, (dtype, base), (dtype, patch), *((index, x.shape) for x in at)), inputs, [expected]


@pytest.mark.parametrize("seed", range(12))
def test_scans(seed):
    target = TARGETS[seed % 4]
    module, inputs, expected = random_scan(random.Random(seed), 200 if target == "interp" else 30000)
    assert same_bits(run(module, inputs, target, 2 if target == "interp" else [256, 8, 40][seed % 3]), expected)


def test_a_long_sum_is_accurate_and_keeps_negative_zeros():
    x = np.random.default_rng(0).random(1 << 20, "f4")
    x[:5000] = -0.0
    [found] = run(build(lambda b, x: b.scan("add", x, 0), x.shape), [x], group_size=256)
    assert np.signbit(found[:5000]).all()
    np.testing.assert_allclose(found, np.cumsum(x, dtype="f8"), rtol=5e-7)


def test_a_product_of_floats_keeps_its_order():
    x = np.float32([0, *[1e30] * 9999])
    assert not run(build(lambda b, x: b.scan("mul", x, 0), x.shape), [x])[0].any()


@pytest.mark.parametrize("seed", range(15))
def test_sorts(seed):
    module, x = random_sort(random.Random(seed))
    target = "interp" if x.size < 100 else TARGETS[seed % 2]
    assert same_bits(run(module, [x], target, [2, 4, 256][seed % 3]), irkit.compile(module, "interp").run([x]))


@pytest.mark.parametrize(
    ("dtype", "kept", "target"),
    [(I32, 40009, "rdna3"), (I8, 40009, "opencl"), (U64, 3000, "opencl"), (I32, 5, "opencl"), (U64, 300, "rdna3")],
)
def test_a_long_line(dtype, kept, target):
    def program(b, x):
        results = compound.sort(b, [x, b.iota(I32, [40009], 0)], 0, lambda p, q: b.apply("lt", p[0], q[0]))
        return [b.slice_axis(result, 0, 0, kept) for result in results]

    x = awkward(dtype.numpy, (40009,))
    order = np.argsort(x, stable=True)[:kept].astype("i4")
    assert same_bits(run(build(program, (dtype, x.shape)), [x], target, 256), [x[order], order])


@pytest.mark.parametrize("order", list(ORDERS)[1:4])
def test_any_comparison(order):
    precedes, inputs = ORDERS[order][1], [whole_numbers(random.Random(n), I32, (3, 101)) for n in range(2)]
    module = build(lambda b, *xs: compound.sort(b, xs, 1, lambda p, q: precedes(b, p, q)), *[(I32, (3, 101))] * 2)
    assert same_bits(run(module, inputs), irkit.compile(module, "interp").run(inputs))


@pytest.mark.parametrize(("dtype", "target"), [(F32, "opencl"), (BF16, "rdna3")], ids=str)
def test_a_comparison_that_contradicts_itself_loses_nothing(dtype, target):
    """`<` on NaNs is no order."""
    x = awkward(dtype.numpy, (301,))
    module = build(
        lambda b, x: compound.sort(b, [x, b.iota(I32, [301], 0)], 0, lambda p, q: b.apply("lt", p[0], q[0])),
        (dtype, x.shape),
    )
    values, positions = run(module, [x], target)
    assert sorted(positions) == list(range(301)) and same_bits([values], [x[positions]])


SCATTERS = [(layout, body) for n, layout in enumerate(LAYOUTS) for body in ("add", list(BODIES)[1 + n % 4])]


@pytest.mark.parametrize(("layout", "body"), SCATTERS)
def test_scatters(layout, body):
    n = SCATTERS.index((layout, body))
    target = TARGETS[n % 3]
    module, inputs, expected = random_scatter(random.Random(n), layout, body, [130, 1500, 11000][n // 2 % 3])
    assert same_bits(run(module, inputs, target, [256, 8][n // 3 % 2]), expected)


@pytest.mark.parametrize("target", ["opencl", "rdna3"])
@pytest.mark.parametrize("base", [(), (5,)])
def test_several_bases_of_narrow_types(base, target):
    dtypes = [BOOL, F16, BF16]

    def program(b, at, *xs):
        def combine(*args):
            return list(map(b.apply, ["xor", "max", "min"], args[:3], args[3:]))

        body = b.region([tensor(x, ()) for x in dtypes] * 2, combine)
        return b.scatter(xs[:3], xs[3:], {0: at} if base else {}, [-1] * len(base), body)

    module = build(program, (I32, (700,)), *((x, shape) for shape in (base, (700,)) for x in dtypes))
    assert_same_results(for_gpu(module, target), module, target)


@pytest.mark.parametrize("target", ["opencl", "rdna3"])
@pytest.mark.parametrize("count", [0, 3])
def test_a_comparison_of_none_or_many_operands(count, target):
    dtypes = [BOOL, F16, F64, I8]

    def program(b, *xs):
        def precedes(p, q):
            result = b.constant(False, BOOL)
            for x, y in reversed(list(zip(p, q))[:count]):
                result = b.apply("select", b.apply("eq", x, y), result, b.apply("lt", b.cast(x, F64), b.cast(y, F64)))
            return result

        return compound.sort(b, xs, 0, precedes)

    module = build(program, *((x, (70, 2)) for x in dtypes))
    inputs = [whole_numbers(random.Random(n), x, (70, 2)) for n, x in enumerate(dtypes)]
    assert_same_results(for_gpu(module, target), module, target, inputs)


def test_short_runs_are_added_in_order():
    rng = np.random.default_rng(0)
    x, at, expected = rng.standard_normal(9000, "f4"), rng.integers(0, 1000, 9000, "i4"), np.ones(1000, "f4")
    np.add.at(expected, at, x)

    def program(b, x, at):
        body = b.region([tensor(F32, ())] * 2, lambda old, new: [b.apply("add", old, new)])
        return b.scatter([b.constant(1, F32, [1000])], [x], {0: at}, [-1], body)

    assert same_bits(run(build(program, x.shape, (I32, at.shape)), [x, at], group_size=256), [expected])


@pytest.mark.parametrize("trace", ["numpy", "jax"])
def test_a_strided_update_is_one_launch(trace):
    def update(x, y):
        x = x.copy()
        x[1::3] = y
        return x

    x, y = np.arange(300, dtype="f4"), np.ones(100, "f4")
    traced = Workload([A(300), A(100)], lambda x, y: x.at[1::3].set(y)).stablehlo()
    module = lower(traced if trace == "jax" else irkit.jit(update).lower(x, y))
    text = print_ir(lower(for_gpu(module), "lower-to-uop"))
    assert "@scatter" in text and "@sort" not in text
    assert same_bits(run(module, [x, y]), [update(x, y)])


def test_no_races(oclgrind):  # noqa: F811
    cases = {f"scan {n}": random_scan(random.Random(n), 700) for n in range(3)}
    cases |= {x: random_scatter(random.Random(x), x, "add", 400) for x in ("elements", "each row its own")}
    cases["overwrite"] = random_scatter(random.Random(0), "rows", "overwrite", 200)
    for n in range(4):
        module, x = random_sort(random.Random(n))
        cases[f"sort {n}"] = module, [x], irkit.compile(module, "interp").run([x])
    assert_clean_and_right(oclgrind, {name: (for_gpu(module), *rest) for name, (module, *rest) in cases.items()})
