"""The `opencl` target, on the first device of this machine, which in CI is PoCL."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np
import pytest
import test_numerics
from programs import PRIME_SIZED, random_program, softmax
from support import assert_same_results, build, lower

import irkit
from irkit.backends.opencl.queue import Queue
from irkit.backends.opencl.text import print_opencl
from irkit.cli.run import main
from irkit.core.machine import DEVICES
from irkit.core.text import print_ir
from irkit.dialects.irkit import TARGET, TargetAttr
from irkit.dialects.types import BOOL, F16, F32, F64, I8, I32, I64

DENSE = print_ir(PRIME_SIZED["dense"]())
X = np.arange(24, dtype="f4").reshape(4, 6)


def for_gpu(module, **changes):
    module.attributes[TARGET] = TargetAttr(DEVICES["gpu"]._replace(**changes))
    return module


@pytest.fixture(params=["shared memory", "separate memory"])
def memory(request, monkeypatch):
    """PoCL works in the caller's arrays, so the copies that a discrete GPU needs must be asked for."""
    monkeypatch.setattr("irkit.backends.opencl.queue.is_cpu", lambda _: request.param == "shared memory")


def test_a_sample_of_the_public_programs(shared):
    command = [sys.executable, shared / "conformance/run.py", "--target", "opencl", "--sample", "24"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert "opencl: 24 passed, 0 failed" in run.stdout, run.stdout + run.stderr


def test_the_shared_traps(shared):
    run = subprocess.run(
        [sys.executable, shared / "traps/traps.py", "--target", "opencl"], capture_output=True, text=True
    )
    assert run.returncode == 0 and " 0 failed" in run.stdout, run.stdout + run.stderr


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [BOOL, I8, I64, F16, F32], ids=str)
def test_the_numeric_rules(dtype):
    """On a device that divides in f64, too."""
    engine = test_numerics.running("opencl", DEVICES["gpu"]._replace(features="fp64"))
    test_numerics.test_arithmetic(engine, dtype)
    test_numerics.test_casts(engine, dtype)


@pytest.mark.parametrize("seed", range(2, 6))
def test_random_programs(seed):
    module = random_program(random.Random(seed))
    assert_same_results(for_gpu(module.clone()) if seed % 2 else module, module, "opencl")


def test_loops_and_branches_on_the_host(memory):
    def collatz(n):
        def step(state):
            return irkit.cond(state[0] % 2 == 0, lambda x: x // 2, lambda x: 3 * x + 1, state[0]), state[1] + 1

        return irkit.while_loop(lambda state: state[0] > 1, step, (n, n * 0))[1]

    assert irkit.jit(collatz, "opencl")(np.array(27, "i4")) == 111


def test_arguments_and_results(memory):
    module = build(lambda b, x, y: (b.apply("add", x, y), y), (4, 6), (4, 6))
    program = irkit.compile(module, "opencl")
    first, (second, same) = program(X, X)[0], program(X.T.copy().T, -X)
    assert (first == 2 * X).all() and not second.any() and (same == -X).all()
    with ThreadPoolExecutor(4) as pool:
        assert [total[0, 1] for total, _ in pool.map(lambda n: program(X, X * n), range(20))] == list(range(1, 21))
    donated = X.copy()
    assert irkit.compile(module, "opencl", donate=[0])(donated, X)[0] is donated and (donated == 2 * X).all()


def test_constants_and_buffers_stay_on_the_device(monkeypatch):
    monkeypatch.setattr("irkit.backends.opencl.queue.is_cpu", lambda _: False)
    x, w, bias = np.ones((13, 17), "f4"), np.full((17, 37), 0.01, "f4"), np.zeros(37, "f4")
    program, written, write = irkit.compile(DENSE, "opencl", constants={1: w, 2: bias}), [], Queue.write
    program(x)
    monkeypatch.setattr(Queue, "write", lambda queue, to, array: (written.append(array.shape), write(queue, to, array)))
    monkeypatch.delattr(Queue, "allocate")
    assert np.allclose(program(2 * x), np.tanh(0.34)) and written == [x.shape]


def test_a_cached_program_is_not_lowered_again(monkeypatch):
    inputs = np.ones((13, 17), "f4"), np.ones((17, 37), "f4"), np.ones(37, "f4")
    expected = irkit.compile(DENSE, "opencl")(*inputs)
    monkeypatch.delattr("irkit.frontend.pipeline.compile_source")
    assert (irkit.compile(DENSE, "opencl")(*inputs) == expected).all()


def test_halves_at_any_address():
    module = build(lambda b, x: b.apply("mul", b.slice(x, [1], [33]), b.slice(x, [0], [32])), (F16, (33,)))
    x = np.linspace(-9, 9, 34).astype("f2")[1:]
    assert (irkit.compile(module, "opencl")(x) == x[1:] * x[:-1]).all()


def test_what_local_memory_cannot_hold_goes_to_global_memory():
    scheduled = lower(for_gpu(build(softmax, (5, 1024))), "lower-to-kern,schedule")
    assert "__local float exp" in print_opencl(lower(scheduled, "lower-to-opencl"))
    source = print_opencl(lower(for_gpu(scheduled, local_bytes=2048), "lower-to-opencl"))
    assert "__global float *exp" in source and "__global float *restrict out" not in source
    assert "CLK_GLOBAL_MEM_FENCE" in source
    assert_same_results(scheduled, build(softmax, (5, 1024)), "opencl")


def test_more_arguments_than_the_device_takes():
    def running_sums(b, *xs):
        return reduce(lambda sums, x: [*sums, b.apply("add", sums[-1], x)], xs[1:], [b.apply("neg", xs[0])])

    module = build(running_sums, *[(I32, (70,))] * 40)
    lowered = lower(for_gpu(module.clone(), argument_bytes=256), "lower-to-opencl")
    assert max(len(op.args) for op in lowered.ops if op.name == "opencl.kernel") == 32
    assert_same_results(lowered, module, "opencl")


@pytest.mark.parametrize("loops", ["j by 4, j vector", "j", "j by 8, j vector"])
def test_images(loops):
    text = """
    kern.kernel @k(%x: tensor<5x12xf32>) {
      %out = kern.stage out(i: 5, j: 12) {
        %0 = kern.read %x[i, j]
        %1 = kern.read %x[i - 1, j + 1] or zero
        %2 = uop.sub %0, %1 : f32
        kern.yield %2
      }
      kern.yield %out
    } schedule { out: loops [i thread, LOOPS], from images }
    func.func @main(%x: tensor<5x12xf32>) -> tensor<5x12xf32> {
      %0 = kern.call @k(%x) : tensor<5x12xf32>
      func.return %0 : tensor<5x12xf32>
    }""".replace("LOOPS", loops)
    assert "read_imagef" in print_opencl(lower(text, "lower-to-opencl"))
    assert_same_results(text, text, "opencl")


def test_a_device_without_f64():
    doubles = build(lambda b, x: b.apply("neg", x), (F64, (3,)))
    with pytest.raises(irkit.IrkitError, match="the device has no f64"):
        irkit.compile(for_gpu(doubles, features="exact-division"), "opencl")
    scan = build(lambda b, x: b.scan("add", x, 0), (1000,))
    assert "double" not in print_opencl(lower(for_gpu(scan.clone(), features=""), "lower-to-opencl"))


@pytest.mark.parametrize("lanes", [3, 7, 37])
def test_vectors_of_any_length(lanes):
    v, mask = f"vector<{lanes}xi16>", f"vector<{lanes}xi1>"
    text = f"""
    uop.kernel @k(%x: memref<40xi16>, %n: i1, %y: memref<{lanes}xi16>) {{
      %zero = uop.constant 0 : index
      %five = uop.constant 5 : {v}
      %a = uop.load %x[%zero] : {v}
      %less = uop.lt %a, %five : {mask}
      %both = uop.splat %n : {mask}
      %turned = uop.shuffle %less, %both, lanes = {list(range(lanes, 0, -1))} : {mask}
      %b = uop.load %x[%zero] if %turned else %five : {v}
      uop.store %five, %y[%zero]
      %c = uop.mul %b, %a : {v}
      uop.store %c, %y[%zero] if %less
    }}
    uop.program @main(%x: memref<40xi16>) -> (%y: memref<{lanes}xi16>) {{
      %true = uop.constant true : i1
      uop.launch @k(%x, %true, %y)
    }}"""
    assert_same_results(text, text, "opencl")


@pytest.mark.parametrize("target", ["interp", "llvm"])
def test_other_targets_refuse_its_kernels(target):
    with pytest.raises(irkit.IrkitError, match="is lowered for"):
        irkit.compile(lower(build(lambda b, x: b.apply("neg", x), (4, 6)), "lower-to-opencl"), target)(X)


def test_a_forked_process_gets_an_error_and_does_not_hang(monkeypatch):
    program = irkit.compile(build(lambda b, x: b.apply("neg", x), (4, 6)), "opencl")
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(irkit.IrkitError, match="forked"):
        program(X)


def test_the_command_line(tmp_path, capsys):
    assert main(["--list-devices"]) == 0
    name = capsys.readouterr().out.splitlines()[0].removeprefix("0: ")
    (file := tmp_path / "dense.mlir").write_text(DENSE)
    assert main([str(file), "--target", "opencl", "--device", name[:9].upper(), "--check", "--benchmark"]) == 0
    assert "\ndot " in capsys.readouterr().out
    for flags, message in {"--target opencl --device 99": name, "--device 0": "'llvm' has no devices"}.items():
        assert main([str(file), *flags.split()]) == 1 and message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("setup", "advice"), [("pass", "apt install pocl-opencl-icd"), ("sys.modules['pyopencl'] = None", "irkit[opencl]")]
)
def test_the_error_says_what_to_install(tmp_path, setup, advice):
    code = f"import sys; {setup}; from irkit.cli.run import main; sys.exit(main(['--list-devices']))"
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert run.returncode == 1 and advice in run.stderr and "Traceback" not in run.stderr
