"""Every choice that the CPU scheduler can make is right. Tiny caches bring out slabs and panels at small sizes."""

import random

import pytest
from support import assert_same_results, build, lower, same_bits

import irkit
from irkit.analysis.outline import outline
from irkit.core.machine import PRESETS, host
from irkit.core.text import print_ir
from irkit.dialects import kern, tn
from irkit.dialects.irkit import TARGET, TargetAttr
from irkit.dialects.schedule import Schedule
from irkit.dialects.types import BF16, F32, F64, I32, dtype_of, shape_of
from irkit.frontend.checking import seeded_inputs
from irkit.passes.schedule import alternatives, default_schedule


def product(rng):
    m, k, n = rng.choice([1, 3, 29, 67]), rng.choice([5, 70, 801, 1700]), rng.choice([6, 37, 101])
    batch, dtype, axes = rng.choice([(), (), (3,)]), rng.choice([F32, F32, F64, I32, BF16]), rng.choices([0, 1], k=2)
    shapes = [(*batch, *((k, free) if axis == 0 else (free, k))) for free, axis in zip((m, n), axes)]
    epilogue = rng.choice(["neg", "tanh"] if dtype.kind == "f" else ["neg"])

    def body(b, x, w):
        total = b.dot(x, w, [[axis + len(batch)] for axis in axes], [range(len(batch))] * 2)
        return b.apply(epilogue, b.apply("div", total, 64))

    return build(body, *((dtype, shape) for shape in shapes))


def convolutions(rng):
    size, features, outputs, stride = rng.choice([1, 3]), rng.choice([3, 100]), rng.choice([5, 40]), rng.choice([1, 2])

    def layer(b, x, w, stride):
        edge = [0, size // 2, size // 2, 0]
        padded = b.pad(x, b.constant(0, F32), edge, edge)
        return b.apply("max", b.inferred(tn.Conv, [padded, w], stride=[stride] * 2, dilation=[1, 1], groups=1)[0], 0)

    image = (rng.choice([1, 2]), rng.choice([5, 11]), rng.choice([7, 13]), features)
    weights = [(size, size, features, outputs), (size, size, outputs, 19)]
    return build(lambda b, x, v, w: layer(b, layer(b, x, v, stride), w, 1), image, *weights)


def short_rows(rng):
    rows, length = rng.choice([64, 97, 1001]), rng.randint(2, 7)

    def body(b, x, by_column, wider):
        shape = shape_of(x)
        x = b.apply("mul", x, b.broadcast(by_column, shape, [1]))
        if rng.random() < 0.5:
            x = b.apply("add", x, b.flip(b.slice_axis(wider, 1, 0, length), [1]))
        return b.apply("sub", x, b.broadcast(b.reduce("max", b.apply("exp", x), [1]), shape, [0]))

    return build(body, (rows, length), (length,), (rows, length + rng.randint(0, 2)))


def columns(rng):
    combiner, shape = rng.choice(["add", "max"]), (rng.choice([70, 301]), rng.choice([150, 1100]))
    return build(lambda b, x: b.reduce(combiner, b.cast(x, dtype_of(x).wide), [0]), (rng.choice([F32, BF16]), shape))


PROGRAMS = {"product": (product, 16), "convolutions": (convolutions, 6), "rows": (short_rows, 8), "sum": (columns, 4)}


def scheduled(module, machine, choose):
    module = module.clone()
    module.attributes[TARGET] = TargetAttr(machine)
    module = lower(module, "lower-to-kern")
    for kernel in module.ops:
        if isinstance(kernel, kern.Kernel):
            kernel.schedule = Schedule(choose(outline(kernel), machine))
    return module


def check(kind, seed):
    rng = random.Random(seed)
    module = PROGRAMS[kind][0](rng)
    like = rng.choice(list(PRESETS.values()))  # its vectors and registers, in this host's instructions
    machine = host()._replace(vector_bits=like.vector_bits, registers=like.registers, threads=rng.choice([1, 2, 5]))
    machine = machine._replace(l1=rng.choice([1024, 4096]), l2=rng.choice([1 << 13, 1 << 16]))
    assert_same_results(scheduled(module, machine, lambda *kernel: rng.choice(alternatives(*kernel)).schedule), module)


@pytest.mark.parametrize(("kind", "seed"), [(kind, n) for kind, (_, count) in PROGRAMS.items() for n in range(count)])
def test_random_choices(kind, seed):
    check(kind, seed)


@pytest.mark.parametrize("rows", [1, 40])
def test_slabs_give_the_same_bits_on_any_number_of_threads(rows):
    module = build(lambda b, x, w: b.dot(x, w, ([1], [0]), ((), ())), (rows, 3001), (3001, 1100))
    versions = [scheduled(module, host()._replace(l2=1 << 18, threads=n), default_schedule) for n in (1, 2, 7)]
    assert all("dot: at" in print_ir(version) for version in versions)
    first, *others = map(irkit.compile, versions)
    inputs = seeded_inputs(first.signature)
    assert all(same_bits(first.run(inputs), other.run(inputs)) for other in others)
