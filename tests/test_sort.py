"""Every way to sort gives NumPy's stable order."""

import random

import ml_dtypes
import numpy as np
import pytest
from support import assert_same_results, build, lower, same_bits

import irkit
from irkit.core.machine import host
from irkit.core.text import print_ir
from irkit.dialects.types import BF16, F32, F64, I8, I32, I64, U32, U64, dtype_of, shape_of
from irkit.lowering import compound
from irkit.lowering.formulas import Tensor
from irkit.lowering.formulas.bits import total_order_key
from irkit.lowering.serial import sort

IS_X86 = host().arch == "x86_64"


def awkward(dtype, shape):
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    x = rng.integers(0, 256, (*shape, dtype.itemsize), np.uint8).view(dtype).reshape(shape)
    specials = [0, 1, 1] if dtype.kind in "iu" else [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf]
    x.flat[::3] = rng.choice(np.array(specials, dtype), x.flat[::3].size)
    return x


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u8", "f2", ml_dtypes.bfloat16, "f4", "f8"])
@pytest.mark.parametrize(("shape", "axis"), [((1, 30011), 1), ((2, 50, 3), 1), ((19, 37), 1), ((21, 19), 0)])
def test_stable_order(dtype, shape, axis):
    x = awkward(dtype, shape)
    with np.errstate(invalid="ignore"):
        order = np.argsort(x.astype("f4") if dtype is ml_dtypes.bfloat16 else x, axis, stable=True)
    values, positions = irkit.jit(lambda x: (np.sort(x, axis), np.argsort(x, axis)))(x)
    assert same_bits([values, positions], [np.take_along_axis(x, order, axis), order])


ORDERS = {
    "descending": (True, lambda b, p, q: b.apply("gt", p[0], q[0])),
    "by a key of both": (True, lambda b, p, q: b.apply("lt", b.apply("xor", *p), b.apply("xor", *q))),
    "the second lot first": (True, lambda b, p, q: b.apply("lt", q[1], p[1])),
    "turned round": (False, lambda b, p, q: b.apply("and", b.apply("le", q[0], p[0]), b.apply("ne", p[0], q[0]))),
    "by the second, backwards": (False, lambda b, p, q: b.apply("not", b.apply("le", p[1], q[1]))),
}


@pytest.mark.parametrize("target", ["llvm", "arm64", "opencl"])
@pytest.mark.parametrize("order", ORDERS)
def test_any_comparison(order, target):
    has_key, precedes = ORDERS[order]
    module = build(lambda b, *xs: compound.sort(b, xs, 1, lambda p, q: precedes(b, p, q)), *[(I32, (3, 101))] * 2)
    assert ("uop.alloc" in print_ir(lower(module, "set-target,lower-to-uop"))) == has_key
    assert_same_results(module, module, target)


def random_sort(rng):
    """Its elements have many ties, and often only some of the results are wanted."""
    shape = [rng.choice([1, 2, 5, 19]), rng.choice([1, 2, 7, 8, 17, 33, 70, 150, 300]), rng.choice([1, 1, 3, 11])]
    dtype, test, extra = (
        rng.choice([F32, F32, F64, BF16, I8, I32, U32, I64, U64]),
        rng.choice(["lt", "gt"]),
        rng.random(),
    )
    by_size, count = rng.random() < 0.2, rng.randint(1, min(shape[1], 9))
    start, stop = rng.choice([(0, shape[1]), (0, count), (shape[1] - count, shape[1])])

    def program(b, x):
        def key(value):
            if dtype_of(value).kind == "f":
                return total_order_key(abs(Tensor(b, value)) if by_size else Tensor(b, value) + 0).value
            return b.apply("and", value, 6) if by_size else value

        others = [] if extra < 0.5 else [b.iota(I32, shape_of(x), 1 if extra < 0.8 else 0)]
        results = compound.sort(b, [x, *others], 1, lambda p, q: b.apply(test, key(p[0]), key(q[0])))
        return [b.slice_axis(result, 1, start, stop) for result in results]

    x = awkward(dtype.numpy, shape)
    return build(program, (dtype, tuple(shape))), np.where(x == x, x, x.dtype.type(2))


@pytest.mark.parametrize("way", sort.WAYS, ids=lambda way: way.name)
@pytest.mark.parametrize("seed", range(16))
def test_each_way_gives_the_interpreters_order(way, seed, monkeypatch):
    monkeypatch.setattr(sort, "WAYS", [way._replace(cycles=lambda _: 0), *sort.WAYS])
    module, x = random_sort(rng := random.Random(f"{way.name} {seed}"))
    target = ["llvm", "llvm", "llvm", "llvm", "interp", "arm64", "opencl", "rdna3"][seed % 8]
    machine = f"set-target{{cpu={rng.choice(['host', 'sse2'] if target == 'llvm' and IS_X86 else ['host'])}}},"
    lowered = lower(module, f"{machine}lower-to-uop" if target in ("llvm", "interp") else f"lower-to-{target}")
    assert same_bits(irkit.compile(lowered, target).run([x]), irkit.compile(module, "interp").run([x]))
