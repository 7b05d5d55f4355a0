"""`irkit.compile`, and calling what it returns."""

import gc
import os
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from programs import PRIME_SIZED, softmax
from support import assert_same_results, build, lower, same_bits

import irkit
from irkit.core.machine import host
from irkit.core.text import print_ir
from irkit.dialects import kern, tn, uop
from irkit.dialects.types import BF16, F32, I32
from irkit.frontend.checking import first_difference, seeded_inputs
from irkit.lowering import compound

TARGETS = ["interp", "llvm"]
X, Y = np.arange(12, dtype="f4").reshape(3, 4), np.ones((3, 4), "f4")


def subtract(shape=(3, 4)):
    return build(lambda b, x, y: b.apply("sub", x, y), shape, shape)


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
        lambda x: np.repeat(x, 2, 1)[:, ::2],
        lambda x: x.astype(">f4"),
        lambda x: x.view(np.recarray),
        memoryview,
        unaligned,
        read_only,
    ],
)
def test_any_layout_works(target, disguise):
    assert np.array_equal(irkit.compile(subtract(), target)(disguise(X), Y), X - Y)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((X,), "argument 1 is missing"),
        ((X, Y, Y), "argument 2 is extra"),
        ((X, Y.T), r"argument 1 has shape \(4, 3\), but the program takes \(3, 4\)"),
        ((X.ravel(), Y), r"argument 0 has shape \(12,\)"),
        ((X, Y.astype("f8")), "argument 1 has dtype float64, but the program takes float32"),
        ((X, Y.view("i4")), "argument 1 has dtype int32"),
        ((None, Y), "argument 0 has dtype object"),
        ((X, [[1], [2, 3]]), "argument 1 is not an array"),
    ],
)
def test_a_wrong_argument_is_named(target, args, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.compile(subtract(), target)(*args)


def test_python_numbers_and_bf16():
    program = irkit.compile(build(lambda b, x, n: b.apply("mul", x, b.cast(n, BF16)), (BF16, ()), (I32, ())))
    assert program(1.5, 3) == program(ml_dtypes.bfloat16(1.5), np.int32(3)) == 4.5
    with pytest.raises(irkit.IrkitError, match="argument 1"):
        program(1.5, 2.5)


@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_sources(tmp_path, prefix, newline):
    text = print_ir(module := subtract())
    (path := tmp_path / "größe.mlir").write_bytes(prefix + text.rstrip().replace("\n", newline).encode())
    for source in (path, text, module):
        assert np.array_equal(irkit.compile(source)(X, Y), X - Y)
    assert print_ir(module) == text


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (7, {}, "cannot compile a int"),
        ("model.mlir", {}, "pass pathlib.Path"),
        ("builtin.module {}", {}, "nothing to run"),
        ("func.func @f() {\n  %0 = tn.exq\n}", {}, r"<string>:2:\d+: error"),
        (subtract(), {"target": "lvm"}, "did you mean 'llvm'"),
        (subtract(), {"threads": 0}, "threads must be from 1"),
        (subtract(), {"threads": "many"}, "'threads' is an integer"),
        (subtract(), {"donate": [2]}, "there is no argument 2"),
        (subtract(), {"constants": {0: X}, "donate": [0]}, "both constant and donated"),
        (subtract(), {"constants": {1: X.T}}, "constant argument 1 has shape"),
        (subtract(), {"target": "interp", "tune": 1}, "no schedules to tune"),
    ],
)
def test_bad_requests(source, options, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.compile(source, **options)


def test_code_for_another_cpu_is_refused():
    other = "neon" if host().arch == "x86_64" else "avx2"
    with pytest.raises(irkit.IrkitError, match="this machine cannot run"):
        irkit.compile(lower(subtract(), f"set-target{{cpu={other}}}"))


@pytest.mark.parametrize("target", TARGETS)
def test_results_belong_to_the_caller(target):
    program = irkit.compile(build(lambda b, x: (x, b.apply("neg", x), x), (100, 100)), target)
    inputs = [np.full((100, 100), n, "f4") for n in range(6)]
    kept = [[result[5:, ::2].T for result in program(x)] for x in inputs]  # views, whose arrays are otherwise gone
    for n, (first, second, third) in enumerate(kept):
        assert (first == n).all() and (second == -n).all()
        assert not np.may_share_memory(first, third) and not np.may_share_memory(first, inputs[n])


def test_the_memory_of_a_dropped_result_is_used_again():
    program, x = irkit.compile(subtract((200, 200))), np.ones((200, 200), "f4")
    [address] = {program(x, x).ctypes.data for _ in range(10)}
    assert address % 64 == 0


@pytest.fixture(scope="module")
def threaded():
    module = build(softmax, (512, 300))
    assert any(
        op.groups.data != (1,)
        for op in lower(module, "set-target{threads=3},lower-to-uop").ops
        if isinstance(op, uop.Kernel)
    )
    program = irkit.compile(module, threads=3)
    return program, [seeded_inputs(program.signature, seed)[0] for seed in range(4)]


def test_calls_from_several_threads(threaded):
    program, inputs = threaded
    expected = [program(x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda n: np.array_equal(program(inputs[n % 4]), expected[n % 4]), range(400)))


def test_a_call_releases_the_gil():
    """The program spins until another Python thread changes its input. With two groups, the kernel is not inlined."""
    program = irkit.compile("""
        uop.kernel @look(%flag: memref<1xi32>, %seen: memref<1xi32>) groups [2] {
          %0 = uop.constant 0 : index
          %group = uop.group_id axis = 0 : index
          %is_first = uop.eq %group, %0 : i1
          %1 = uop.load %flag[%0] : i32
          uop.store %1, %seen[%0] if %is_first
        }
        uop.program @main(%flag: memref<1xi32>) -> (%seen: memref<1xi32>) {
          %0 = uop.constant 0 : index
          %zero = uop.constant 0 : i32
          uop.while () {
            uop.launch @look(%flag, %seen)
            %1 = uop.load %seen[%0] : i32
            %2 = uop.eq %1, %zero : i1
            uop.yield %2
          } do () { uop.yield }
        }""")
    flag = np.zeros(1, "i4")
    threading.Timer(0.05, flag.fill, [7]).start()
    assert program(flag) == 7


@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_fork(threaded):
    program, [x, *_] = threaded
    expected = program(x)
    if (child := os.fork()) == 0:
        right = all(np.array_equal(program(x), expected) for _ in range(20))
        os._exit(0 if right and len(os.listdir("/proc/self/task")) == 3 else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_threads_follow_affinity():
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(allowed)})
        assert host().threads == 1
    finally:
        os.sched_setaffinity(0, allowed)
    assert host().threads == len(allowed)


def test_many_calls_leak_nothing():
    program, strided = irkit.compile(subtract()), np.asfortranarray(X)
    program(X, Y)
    tracemalloc.start()
    for n in range(100_000):
        program(X if n % 100 else strided, Y)
    gc.collect()
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 10_000


def append_row(b, cache, row, position):
    updated = compound.update_slice(b, cache, row, [position, b.constant(0, I32)])
    return b.reduce("add", updated, [0]), updated


def test_a_donated_argument_is_updated_in_place():
    module = build(append_row, (9, 4), (1, 4), (I32, ()))
    program, cache = irkit.compile(module, donate=[0]), np.zeros((9, 4), "f4")
    for n in range(3):
        total, returned = program(cache, X[n : n + 1], n)
        assert returned is cache and np.array_equal(total, X[: n + 1].sum(0))
    module.body.block.first_op.attributes["irkit.donated"] = irkit.core.ops.Ints((0,))
    assert not any(isinstance(op, uop.Copy) for op in lower(module, "lower-to-uop").walk())


@pytest.mark.parametrize("target", TARGETS)
def test_donated_arguments_that_swap_overlap_or_are_read_only(target):
    module = build(lambda b, x, y: (b.flip(y, [0]), b.apply("add", x, b.flip(y, [1]))), (3, 4), (3, 4))
    program = irkit.compile(module, target, donate=[0, 1])
    for x, y in [(X.copy(), 2 * X), (same := X.copy(), same), (read_only(X), X.T.copy().T)]:
        expected = y[::-1].copy(), x + y[:, ::-1]
        assert same_bits(program(x, y), expected)


def test_an_empty_view_does_not_overlap_a_donated_argument():
    program, x = irkit.compile(build(lambda b, x, _: b.apply("neg", x), (3, 4), (0,)), donate=[0]), X.copy()
    assert program(x, np.ndarray((0,), x.dtype, x, 8)) is x


def two_layers(b, x, w1, w2, scale):
    hidden = b.dot(x, b.apply("mul", w1, b.broadcast(b.apply("exp", scale), (70, 130))), ([1], [0]))
    return b.dot(b.apply("tanh", hidden), w2, ([1], [1])), b.reduce("add", w2, [0]), scale


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("rows", [1, 19])
@pytest.mark.parametrize("bound", [(1, 2, 3), (2,), (0, 1, 2, 3), (0,)])
def test_constant_arguments(target, rows, bound):
    module = build(two_layers, (rows, 70), (70, 130), (201, 130), (130,))
    judge = irkit.compile(module, "interp")
    for seed in range(2):  # the second finds the code in the cache, and must not find the first's values there
        inputs = [x / np.float32(8) for x in seeded_inputs(judge.signature, seed)]
        program = irkit.compile(module, target, constants={n: inputs[n] for n in bound})
        results = program(*(x for n, x in enumerate(inputs) if n not in bound))
        assert first_difference(results, judge.run(inputs)) is None
    with pytest.raises(irkit.IrkitError, match=f"the program takes {4 - len(bound)} and"):
        program(*inputs)


def test_constant_weights_are_packed_once():
    module = build(lambda b, x, w: b.dot(x, w, ([1], [0])), (64, 128), (128, 512))
    program = irkit.compile(module, constants={1: np.ones((128, 512), "f4")}, tune=1e-9)
    [kernel] = [op for op in lower(program.tuned_ir).ops if isinstance(op, kern.Kernel) and op.schedule]
    assert not any(plan.site for plan in kernel.schedule.data)


def test_large_constants_in_the_text():
    weights = np.random.default_rng(0).standard_normal((3, 3, 8, 100))

    def convolve(b, x):
        return b.inferred(
            tn.Conv, [x, b.constant(weights, F32, weights.shape)], stride=[1, 1], dilation=[1, 1], groups=1
        )

    module = build(convolve, (1, 9, 9, 8))
    assert_same_results(print_ir(module), module)


@pytest.mark.parametrize("name", ["dense", "attention"])
def test_tuning_gives_text_that_compiles_to_the_same_program(name):
    tuned = irkit.compile(PRIME_SIZED[name](), tune=1)
    assert "schedule {" in tuned.tuned_ir
    assert_same_results(tuned.tuned_ir, PRIME_SIZED[name]())
    inputs = seeded_inputs(tuned.signature)
    assert same_bits(irkit.compile(tuned.tuned_ir).run(inputs), tuned.run(inputs))


@pytest.mark.parametrize(("wide", "narrow"), [("i16", "i8"), ("i32", "i16"), ("i32", "i8"), ("i64", "i32")])
@pytest.mark.parametrize(("lanes", "count"), [(16, 1), (64, 17)])
def test_a_masked_store_of_narrowed_lanes_writes_no_others(wide, narrow, lanes, count):
    """With AVX-512, LLVM 22 stores a register's only active lane at the width that it had before narrowing."""
    types = f"memref<{lanes}x{wide}>", f"memref<{lanes}x{narrow}>"
    program = irkit.compile(f"""
        uop.kernel @k(%x: {types[0]}, %y: {types[1]}) {{
          %0 = uop.constant 0 : index
          %on = uop.constant {str([n < count for n in range(lanes)]).lower()} : vector<{lanes}xi1>
          %wide = uop.load %x[%0] : vector<{lanes}x{wide}>
          %narrow = uop.cast %wide : vector<{lanes}x{narrow}>
          uop.store %narrow, %y[%0] if %on
        }}
        uop.program @main(%x: {types[0]}) -> (%y: {types[1]}) {{
          %sevens = uop.data 7 : {types[1]}
          uop.copy %sevens, %y
          uop.launch @k(%x, %y)
        }}""")
    assert program(np.ones(lanes, program.signature.inputs[0].dtype)).tolist() == [1] * count + [7] * (lanes - count)
