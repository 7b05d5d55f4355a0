"""Loops that update in place and become plain code give the interpreter's results, bit for bit."""

import random
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_same_results, build, lower, same_bits

import irkit
from irkit.core.text import print_ir
from irkit.dialects import tn
from irkit.dialects.types import BOOL, DTYPES, F32, I8, I32, I64, dtype_of, shape_of, tensor
from irkit.lowering import compound, plan_memory
from irkit.passes.in_place import fences, sums
from irkit.passes.loops import columns, unroll
from irkit.testing.fuzz.tensors import Grower


def repeat(b, start, test, bound, step, body, *inits):
    """`body` takes the counter and the carried values. The counter's last value is the first result."""
    types = [start.type, *(init.type for init in inits)]
    condition = b.region(types, lambda n, *_: [b.apply(test, n, bound)])
    turn = b.region(types, lambda n, *carried: [b.apply("add", n, step), *body(n, *carried)])
    return b.create(tn.While, [start, *inits], types, [condition, turn]).results


class LoopGrower(Grower):
    """Each change takes a tensor to another of its type, as the body of a loop does."""

    def __init__(self, rng, b, dtypes):
        super().__init__(rng, b, dtypes, exact=True)
        self.counters = []

    def place(self):
        """An integer scalar: mostly a counter or near one, and sometimes outside any tensor."""
        b, rng = self.b, self.rng
        if not self.counters or rng.random() < 0.15:
            return b.apply("rem", self.shaped((), I32), 5)
        at = b.cast(rng.choice(self.counters), I32)
        at = b.apply(rng.choice(["add", "sub", "mul", "min", "max", "div", "rem"]), at, rng.randint(-1, 3))
        return b.apply("select", b.apply("lt", at, 0), b.apply("add", at, 4), at) if rng.random() < 0.5 else at

    def window(self, x):
        return [self.rng.choice([1, 1, n, self.rng.randint(1, n)]) for n in shape_of(x)]

    def patch(self, x):
        shape = self.window(x)
        if self.rng.random() < 0.4:
            return self.shaped(shape, dtype_of(x))
        source = self.rng.choice([y for y in self.values if y.type == x.type] + [x])
        return self.b.gather(source, {axis: self.place() for axis in range(len(shape))}, range(len(shape)), shape)

    def write(self, x, depth):
        b, patch, rank = self.b, self.patch(x), len(shape_of(x))
        if self.rng.random() < 0.4:
            return compound.update_slice(b, x, patch, [self.place() for _ in range(rank)])
        body = b.region([tensor(dtype_of(x), ())] * 2, lambda old, new: [b.apply("max", old, new)])
        starts = {axis: self.place() for axis in self.some_axes(x)}
        return b.scatter([x], [patch], starts, range(rank), self.rng.choice([body, None]))[0]

    def sparse(self, x, depth):
        b, kind = self.b, self.rng.random()
        if kind < 0.15:
            arms = [b.region([], lambda: [self.sparse(x, depth)]), b.region([], lambda: [b.like(x, 0)])]
            return b.inferred(tn.Case, [self.place()], arms)[0]
        if kind < 0.3:
            patch = self.patch(x)
            room = [n - m for n, m in zip(shape_of(x), shape_of(patch))]
            return b.pad(patch, b.constant(0, dtype_of(x)), [n // 2 for n in room], [n - n // 2 for n in room])
        if kind < 0.4:
            return b.apply("add", self.sparse(x, depth), self.sparse(x, depth))
        return self.write(b.like(x, 0), depth)

    def accumulate(self, x, depth):
        if dtype_of(x) is BOOL:
            return x
        sparse = self.sparse(x, depth)
        sparse = self.b.apply("mul", sparse, 2) if self.rng.random() < 0.3 else sparse
        return self.b.apply(self.rng.choice(["add", "sub"]), x, sparse)

    def where(self, x, depth):
        b, shape = self.b, shape_of(x)
        axes = self.some_axes(x) if self.rng.random() < 0.4 else []
        condition = b.broadcast(self.shaped([shape[axis] for axis in axes], BOOL), shape, axes)
        return b.apply("select", condition, self.changed(x, depth + 1), self.changed(x, depth + 1))

    def branch(self, x, depth):
        selector = self.place()
        arms = [self.b.region([], lambda: self.scoped([x], depth)) for _ in range(self.rng.randint(1, 3))]
        return self.b.inferred(tn.Case, [selector], arms)[0]

    def loop(self, x, depth):
        b, rng, dtype = self.b, self.rng, self.rng.choice([I32, I32, I64, I8])
        test, step = rng.choice([("lt", 1), ("lt", 1), ("le", 2), ("gt", -1), ("ge", -2)])
        ends = [b.constant(rng.randint(-1, 1), dtype), b.constant(rng.randint(1, 4), dtype)]
        if rng.random() < 0.4:
            ends[rng.randrange(2)] = b.cast(b.apply("rem", self.place(), 5), dtype)
        start, bound = ends if step > 0 else ends[::-1]

        def body(n, other, *carried):
            self.counters += [n, other]
            results = self.scoped(carried, depth)
            del self.counters[-2:]
            return [b.apply("add", other, rng.randint(-2, 2)), *(results[::-1] if rng.random() < 0.3 else results)]

        results = repeat(b, start, test, bound, step, body, self.place(), x, self.like(x))
        self.values.append(rng.choice(results))
        return results[2]

    def anything(self, x, depth):
        self.values.append(x)
        self.grow(300)
        return self.b.apply("max", x, self.like(x))

    def scoped(self, values, depth):
        outer, self.values = self.values, [*self.values, *values]
        results = [self.changed(x, depth + 1) for x in values]
        self.values = outer
        return results

    def changed(self, x, depth):
        nesting = [self.where, self.branch, self.loop] if depth < 3 else []
        for _ in range(self.rng.choice([0, 1, 1, 2])):
            x = self.rng.choice([self.write, self.accumulate, self.anything, *nesting])(x, depth)
        return x


def random_loops(seed):
    rng = random.Random(seed)
    dtypes = [rng.choice([F32, F32, I32, *DTYPES]) for _ in range(2)]

    def body(b, *_):
        g = LoopGrower(rng, b, dtypes)
        x = rng.choice([g.values[0], b.like(g.values[0], 0)])
        return g.loop(x, 0), g.values[-1]

    shapes = [tuple(rng.choice([1, 2, 3, 5, 19]) for _ in range(rng.randint(1, 2))) for _ in dtypes]
    return build(body, *zip(dtypes, shapes))


@pytest.fixture(autouse=True)
def small_tensors_count(monkeypatch):
    monkeypatch.setattr(sums, "WORTH_A_SECOND_LOOP", 0)
    monkeypatch.setattr(fences, "WORTH_A_LAUNCH", 0)


@pytest.mark.parametrize("seed", range(60))
def test_random_loops(seed):
    module = random_loops(seed)
    assert_same_results(lower(module, "set-target,lower-to-llvm"), module)


@pytest.fixture
def small_states_count(monkeypatch):
    monkeypatch.setattr(plan_memory, "WORTH_TRADING", 9)
    monkeypatch.setattr(columns, "SMALLEST_TRANSPOSED", 0)
    monkeypatch.setattr(columns, "SHORTEST_COLUMN", 1)
    monkeypatch.setattr(unroll, "SMALLEST_STATE", 0)


@pytest.mark.usefixtures("small_states_count")
@pytest.mark.parametrize("seed", range(100, 112))
def test_random_loops_as_if_they_were_large(seed):
    module = random_loops(seed)
    assert_same_results(lower(module, "set-target,lower-to-llvm"), module)


def stencil(i, state):
    return jnp.roll(state[0], 1) + state[0], state[1]


def wave(i, state):
    return state[1], jnp.roll(state[1], 1, 0) - state[0]


def sweep(i, state):
    return state[0].at[:, i].add(state[0][:, i - 1] * state[1][:, 5 - i]), state[1]


def lookups(i, state):
    return jnp.arange(7, 0, -1)[state[0] % 7] + state[1], state[0] + i


@pytest.mark.usefixtures("small_states_count")
@pytest.mark.parametrize("target", ["llvm", "opencl"])
@pytest.mark.parametrize("body", [stencil, wave, sweep, lookups])
def test_a_loop_may_end_after_any_turn(body, target):
    def program(turns, *state):
        return jax.lax.fori_loop(0, turns, body, jax.lax.fori_loop(1, 5, body, state))

    state = np.random.default_rng(0).integers(-9, 9, (2, 5, 6), np.int32)
    compiled = irkit.compile(jax.jit(program).lower(np.int32(0), *state).as_text(), target, donate=[1])
    for turns in np.arange(8, dtype=np.int32):
        assert same_bits(compiled.run([np.array(turns), *state.copy()]), [*map(np.array, program(turns, *state))])


@pytest.mark.parametrize("target", ["interp", "opencl", "arm64", "rdna3"])
@pytest.mark.parametrize("seed", range(60, 68))
def test_random_loops_on_other_targets(seed, target):
    module = random_loops(seed)
    assert_same_results(lower(module, "set-target,lower-to-uop") if target == "interp" else module, module, target)


@pytest.mark.parametrize(("from_zeros", "turns"), [(True, 4), (False, 0), (False, 1), (False, 4)])
@pytest.mark.parametrize("zero", [0.0, -0.0])
@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("name", ["add", "sub"])
def test_accumulating_keeps_the_signs_of_zeros(name, adds, zero, from_zeros, turns):
    def program(b, x, terms):
        def turn(n, total):
            body = b.region([tensor(F32, ())] * 2, lambda p, q: [b.apply("add", p, q)]) if adds else None
            [sparse] = b.scatter([b.like(x, zero)], [b.gather(terms, {0: n}, [-1], ())], {0: n}, [-1], body)
            return [b.apply(name, total, sparse)]

        return repeat(b, b.constant(0, I32), "lt", turns, 1, turn, b.like(x, 0) if from_zeros else x)[1]

    module = build(program, (7,), (4,))
    inputs = [np.float32([-0.0, -0.0, 0, 0, 0, -0.0, 1]), np.float32([-0.0, 0, -0.0, 0])]
    assert same_bits(irkit.compile(module).run(inputs), irkit.compile(module, "interp").run(inputs))


@pytest.mark.parametrize(
    ("start", "test", "bound", "step"), [(120, "lt", 127, 5), (-120, "gt", -127, -5), (3, "le", 9, 3)]
)
def test_a_counter_may_wrap_round(start, test, bound, step):
    def program(b, turns):
        return repeat(b, b.constant(start, I8), test, bound, step, lambda _, n: [b.apply("add", n, 1)], turns)

    module = build(program, (I32, ()))
    assert_same_results(module, module)


def test_a_scalar_loop_is_one_kernel_that_the_profile_shows():
    program = irkit.compile(Path(__file__).parent / "filecheck/passes/loops_are_code.mlir")
    [kernel] = program.profile([np.ones(1000, "f4"), np.ones(1000, "f4")], 3)
    assert (kernel.name, kernel.launches) == ("loop", 1)


def test_a_kernel_that_is_launched_many_times_is_not_copied_without_end():
    def program(b, x):
        def turn(_, x):
            for _ in range(300):
                x = b.scan("max", b.apply("tanh", x), 0)
            return [x]

        return repeat(b, b.constant(0, I32), "lt", 2, 1, turn, x)[1]

    assert print_ir(lower(build(program, (8,)), "set-target,lower-to-uop")).count("uop.fma") < 50


@pytest.mark.parametrize("seed", range(40))
def test_stencils_that_write_into_their_base(seed):
    rng = random.Random(seed)
    shape = tuple(rng.choice([1, 4, 23, 70]) for _ in range(rng.randint(1, 3)))
    size = [rng.randint(max(1, n - 3), n) for n in shape]

    def corner():
        return [rng.randint(0, n - m) for n, m in zip(shape, size)]

    def program(b, x, y):
        def window(value, start):
            return b.slice(value, start, [n + m for n, m in zip(start, size)])

        for _ in range(3):
            start = corner()
            own = rng.choice([window(x, start), window(x, start), window(x, corner()), window(y, corner())])
            patch = b.apply("add", b.flip(own, [len(shape) - 1]) if rng.random() < 0.2 else own, window(y, corner()))
            starts = {axis: b.constant(n + rng.choice([0] * 20 + [-1, 1]), I32) for axis, n in enumerate(start)}
            x, y = y, b.scatter([x], [patch], starts, range(len(shape)))[0]
        return x, y

    module = build(program, (I32, shape), (I32, shape))
    assert_same_results(lower(module, f"set-target{{threads={rng.choice([1, 3])}}},lower-to-llvm"), module)


@pytest.mark.parametrize("divisor", [2, 64, 3, -4])
def test_floor_division_of_every_byte(divisor):
    x, f = np.arange(-128, 128, dtype="i1"), jax.jit(lambda x: (x // divisor, x % divisor))
    text = f.lower(x).as_text()
    assert same_bits(irkit.compile(text)(x), [x // divisor, x % divisor])
    assert ("tn.select" in print_ir(lower(text, "stablehlo-to-tn,canonicalize"))) == (divisor in (3, -4))
