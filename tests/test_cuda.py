"""The `cuda` target: on the first GPU if there is one, and otherwise on a stand-in for the driver."""

import gc
import json
import random
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import cuda_stand_in
import ml_dtypes
import numpy as np
import pytest
import test_numerics
from programs import PRIME_SIZED, random_program
from support import assert_same_results, build

import irkit
from irkit import IrkitError
from irkit.backends.cuda import driver
from irkit.backends.cuda.arrays import DeviceArray
from irkit.cli.run import main
from irkit.core.machine import DEVICES
from irkit.core.text import print_ir
from irkit.dialects.types import BF16, BOOL, F16, F32, F64, I8, I64

DENSE = print_ir(PRIME_SIZED["dense"]())
X = np.arange(24, dtype="f4").reshape(4, 6)
ADD = build(lambda b, x, y: (b.apply("add", x, y), y), (4, 6), (4, 6))
CHAIN = build(lambda b, x: b.reduce("max", b.scan("add", b.apply("neg", x), 0), [1]), (4, 6))


@cache
def has_gpu():
    try:
        return bool(driver.gpus())
    except IrkitError:
        return False


@pytest.fixture
def stand_in(monkeypatch, tool):
    tool("clang++-22")
    has_gpu()
    monkeypatch.setitem(sys.modules, "cuda.bindings", bindings := cuda_stand_in.bindings())
    driver.api.cache_clear(), driver.gpus.cache_clear()
    yield bindings.driver
    driver.api.cache_clear(), driver.gpus.cache_clear()


@pytest.fixture(autouse=True)
def device(request):
    if not has_gpu():
        request.getfixturevalue("stand_in")


class Foreign:
    """Another library's array, of which only DLPack is known."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_a_sample_of_the_public_programs(shared):
    cases, check = shared / "conformance/cases", runpy.run_path(str(shared / "conformance/run.py"))["check"]
    sample = random.Random(0).sample(sorted(json.loads((cases / "index.json").read_text()).items()), 16)
    assert [check(cases, name, case, "cuda") for name, case in sample] == [None] * len(sample)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [BOOL, I8, I64, F16, BF16, F32, F64], ids=str)
def test_the_numeric_rules(dtype):
    engine = test_numerics.running("cuda", DEVICES["sm_90"])
    test_numerics.test_arithmetic(engine, dtype)
    test_numerics.test_casts(engine, dtype)


@pytest.mark.parametrize("seed", range(6))
def test_random_programs(seed):
    module = random_program(random.Random(seed))
    assert_same_results(module.clone(), module, "cuda")


@pytest.mark.parametrize("name", PRIME_SIZED)
def test_programs_of_prime_sizes(name):
    assert_same_results(PRIME_SIZED[name](), PRIME_SIZED[name](), "cuda")


def test_loops_and_branches_on_the_host():
    def collatz(n):
        def step(state):
            return irkit.cond(state[0] % 2 == 0, lambda x: x // 2, lambda x: 3 * x + 1, state[0]), state[1] + 1

        return irkit.while_loop(lambda state: state[0] > 1, step, (n, n * 0))[1]

    assert irkit.jit(collatz, "cuda")(np.array(27, "i4")) == 111


def test_arrays_on_the_host():
    program = irkit.compile(ADD, "cuda")
    first, (second, same) = program(X, X)[0], program(X.T.copy().T, -X)
    assert (first == 2 * X).all() and not second.any() and (same == -X).all()
    with ThreadPoolExecutor(4) as pool:
        assert [total[0, 1] for total, _ in pool.map(lambda n: program(X, X * n), range(20))] == list(range(1, 21))
    donated = X.copy()
    assert irkit.compile(ADD, "cuda", donate=[0])(donated, X)[0] is donated and (donated == 2 * X).all()


def test_results_stay_on_the_device_and_keep_their_values():
    program, x = irkit.compile(ADD, "cuda"), irkit.device_array(X)
    totals = [x]
    for _ in range(5):
        totals.append(program(Foreign(totals[-1]), X)[0])
    assert all(isinstance(total, DeviceArray) for total in totals)
    assert [np.asarray(total)[0, 1] for total in totals] == [1, 2, 3, 4, 5, 6]


def test_a_shared_result_outlives_its_array():
    program, x = irkit.compile(ADD, "cuda"), irkit.device_array(X)
    kept = irkit.device_array(Foreign(program(x, x)[0]))
    for _ in range(4):
        program(x, -X)
    assert (np.asarray(kept) == 2 * X).all()


@pytest.mark.parametrize("dtype", [bool, "i1", "u2", ">i4", "f2", ml_dtypes.bfloat16, "f8"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_every_type_passes_through_dlpack(dtype, shape):
    array = np.ones(shape, dtype)
    back = np.asarray(irkit.device_array(Foreign(irkit.device_array(array))))
    assert (back.shape, back.dtype.name) == (shape, array.dtype.name) and (back == array).all()


def test_donation_on_the_device():
    program, x, y = irkit.compile(ADD, "cuda", donate=[0]), irkit.device_array(X), irkit.device_array(X)
    assert program(x, y)[0].address == x.address and (np.asarray(x) == 2 * X).all()
    total, same = program(y, y)
    assert (np.asarray(total) == 2 * X).all() and (np.asarray(same) == X).all()


def test_an_argument_at_any_address():
    whole = irkit.device_array(np.arange(25, dtype="f4"))
    tail = DeviceArray(whole.gpu, whole.address + 4, whole.dtype, (4, 6), whole)
    assert (np.asarray(irkit.compile(ADD, "cuda")(tail, X)[0]) == 2 * X + 1).all()


def test_a_graph_follows_the_arguments_and_their_contents():
    program, arrays = irkit.compile(CHAIN, "cuda"), [irkit.device_array(X * n) for n in range(11)]
    for n in [1, 1, 1, 2, 1, 2, 2, *range(11), 1, 1]:
        assert (np.asarray(program(arrays[n])) == (-X * n).cumsum(0).max(1)).all()
        assert (program(X * n) == (-X * n).cumsum(0).max(1)).all()


def test_a_repeated_call_is_one_launch_and_allocates_nothing(stand_in):
    program, x = irkit.compile(CHAIN, "cuda", cache=False), irkit.device_array(X)
    for _ in range(3):
        stand_in.calls.clear()
        program(x)
    assert stand_in.calls == ["cuCtxPushCurrent", "cuGraphLaunch", "cuStreamSynchronize", "cuCtxPopCurrent"]
    del program, x
    gc.collect()
    assert not stand_in.memory and not stand_in.depth


def test_memory_that_another_stream_had_is_waited_for(stand_in):
    program, x = irkit.compile(CHAIN, "cuda", cache=False), irkit.device_array(X)
    program(x).__dlpack__(stream=0x1234)
    program(x)
    assert stand_in.calls.count("cuCtxSynchronize") == 1


def test_constants_are_sent_once(stand_in):
    x, w, bias = np.ones((13, 17), "f4"), np.full((17, 37), 0.01, "f4"), np.zeros(37, "f4")
    program = irkit.compile(DENSE, "cuda", constants={1: w, 2: bias}, cache=False)
    stand_in.calls.clear()
    assert np.allclose(program(2 * x), np.tanh(0.34)) and stand_in.calls.count("cuMemcpyHtoD") == 1
    assert np.allclose(np.asarray(program(irkit.device_array(x))), np.tanh(0.17))


def test_a_cached_program_is_not_compiled_again(monkeypatch):
    expected = irkit.compile(print_ir(CHAIN), "cuda")(X)
    monkeypatch.delattr("irkit.frontend.pipeline.compile_source")
    assert (irkit.compile(print_ir(CHAIN), "cuda")(X) == expected).all()


def test_wrong_arguments():
    program = irkit.compile(ADD, "cuda")
    with pytest.raises(IrkitError, match=r"argument 1 has shape \(6, 4\), but the program takes \(4, 6\)"):
        program(X, irkit.device_array(X.T))
    with pytest.raises(IrkitError, match="argument 0 has dtype float64"):
        program(Foreign(irkit.device_array(X.astype("f8"))), X)
    with pytest.raises(IrkitError, match="has dtype complex64"):
        irkit.device_array(X.astype("c8"))


def test_tensors_of_pytorch_and_jax():
    if not has_gpu():
        pytest.skip("it needs a GPU")
    torch, jax, program = pytest.importorskip("torch"), pytest.importorskip("jax"), irkit.compile(ADD, "cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        total = program(torch.from_numpy(X).cuda() * 2, jax.numpy.asarray(X) + 1)[0]
    assert torch.from_dlpack(total).data_ptr() == total.address == jax.numpy.from_dlpack(total).unsafe_buffer_pointer()
    assert (torch.from_dlpack(total).cpu().numpy() == 3 * X + 1).all()
    with pytest.raises(IrkitError, match="argument 0 is not contiguous"):
        program(torch.ones(6, 4).cuda().T, X)
    with pytest.raises(IrkitError, match="argument 0 cannot be shared"):
        program(torch.ones(4, 6, device="cuda", requires_grad=True), X)


def test_the_command(tmp_path, capsys):
    (file := tmp_path / "dense.mlir").write_text(DENSE)
    assert main(["--list-devices"]) == 0 and f"0: {driver.gpus()[0].title}\n   for cuda" in capsys.readouterr().out
    assert main([str(file), "--target", "cuda", "--device", "sm_", "--check", "--benchmark"]) == 0
    assert "GFLOP" in capsys.readouterr().out
    assert main([str(file), "--target", "cuda", "--device", "99"]) == 1
    assert "there is no CUDA device '99'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("setup", "advice"),
    [
        ("os.environ['CUDA_VISIBLE_DEVICES'] = ''", "there is no CUDA device"),
        ("sys.modules['cuda.bindings'] = None", "irkit[cuda]"),
    ],
)
def test_what_is_missing_is_named(setup, advice):
    script = f"import os, sys; {setup}; from irkit.cli.run import main; main(['-', '--target', 'cuda'])"
    run = subprocess.run([sys.executable, "-c", script.replace("'-'", "'examples/softmax.mlir'")], capture_output=True)
    assert advice.encode() in run.stderr and b"Traceback" not in run.stderr
