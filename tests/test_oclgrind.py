"""GPU schedules are right on Oclgrind, and it sees no race, divergent barrier or access out of bounds."""

import pickle
import random
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax.numpy as jnp
import pytest
import workloads
from programs import PRIME_SIZED
from support import lower, styled
from test_schedules import randomly_scheduled
from workloads import RACE, A, W, indices, positive

import irkit
from irkit.analysis.outline import outline
from irkit.core.text import print_ir
from irkit.dialects import kern
from irkit.dialects.schedule import Schedule
from irkit.frontend.checking import first_difference, seeded_inputs
from irkit.passes.schedule import alternatives
from irkit.passes.schedule.items import Style
from irkit.passes.set_target import target_of


def rope(x, cos, sin):
    a, b = x[..., :7], x[..., 7:]
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


SHAPES = {
    "axpy_small": [A(263), A(263)],
    "bias_gelu": [A(7, 53), A(53)],
    "softmax": [A(5, 131)],
    "layernorm": [A(11, 67), A(67), A(67)],
    "residual_rmsnorm": [A(7, 101), A(7, 101), A(101)],
    "adam": [A(307), A(307), A(307), positive(307)],
    "cross_entropy": [A(3, 257), indices(3, below=257)],
    "column_stats": [A(67, 37)],
    "transpose_add": [A(37, 41), A(41, 37)],
    "jacobi": [A(19, 23)],
    "black_scholes": [positive(269)] * 3,
    "nbody": [A(29, 3), positive(29)],
    "rope": [A(3, 11, 14), A(11, 7), A(11, 7)],
    "max_pool": [A(2, 11, 7, 13)],
    "nearest_centroid": [A(13, 5), A(37, 5)],
    "matmul_1024": [A(68, 32), W(32, 20)],
    "matmul_odd": [A(19, 23), W(23, 67)],
    "matvec": [A(11, 131), A(131)],
    "batch_matmul": [A(5, 7, 19), A(5, 19, 11)],
    "conv3x3_relu": [A(1, 5, 7, 3), W(3, 3, 3, 17), A(17)],
    "depthwise_conv": [A(1, 7, 5, 13), W(3, 3, 1, 13)],
    "causal_attention": [A(1, 2, 37, 5)] * 3,
    "mlp_train_step": [W(13, 17), W(17, 3), A(7, 13), A(7, 3)],
    "gpt2_block": [A(7, 10), A(10), A(10), W(10, 30), W(10, 10), A(10), A(10), W(10, 19), W(19, 10)],
    "llama_decode": [A(1, 21), A(21), W(21, 21), *[A(3, 37, 7)] * 2, W(21, 21), A(21), *[W(21, 41)] * 2, W(41, 21)],
    "resnet_bottleneck": [A(1, 5, 3, 17), W(1, 1, 17, 5), A(5), W(3, 3, 5, 5), A(5), W(1, 1, 5, 17), A(17)],
    "lstm_scan": [A(3, 5, 7), W(14, 28), A(5, 7), A(5, 7)],
}
FUNCTIONS = {
    "rope": rope,
    "depthwise_conv": partial(workloads.conv, groups=13),
    "gpt2_block": partial(workloads.gpt_block, heads=2),
}
SMALL = {name: workloads.Workload(SHAPES[name], FUNCTIONS.get(name, RACE[name].function)) for name in RACE}

GPU = "set-target{device=gpu threads=1}"
"""With one compute unit, small shapes get the templates that large ones would."""


@pytest.fixture
def oclgrind(tool, tmp_path, monkeypatch):
    """Takes IR and inputs by name. Gives the results by name, and whatever Oclgrind complained of."""
    monkeypatch.setenv("PYOPENCL_NO_CACHE", "1")

    def run(programs):
        (file := tmp_path / "programs").write_bytes(pickle.dumps(programs))
        child = Path(__file__).with_name("oclgrind_child.py")
        checks = ["--data-races", "--uniform-writes", "--max-errors", "5", "--log", log := tmp_path / "log"]
        checks += ["--build-options", "-cl-opt-disable"]  # so that it sees each access as we wrote it
        done = subprocess.run([tool("oclgrind"), *checks, sys.executable, child, file], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return pickle.loads(file.read_bytes()), log.read_text()

    return run


def assert_clean_and_right(oclgrind, cases):
    """A case is a module, its inputs and the results to expect."""
    texts = {name: print_ir(case[0]).replace(" exact-division", "") for name, case in cases.items()}  # it has none
    results, complaints = oclgrind({name: (texts[name], case[1]) for name, case in cases.items()})
    assert not complaints, complaints
    assert {name: first_difference(results[name], case[2]) for name, case in cases.items()} == dict.fromkeys(cases)


def judged(module, reference):
    judge = irkit.compile(reference, "interp")
    inputs = judge.checked(seeded_inputs(judge.signature))
    return module, inputs, judge.run(inputs)


@pytest.mark.parametrize(("target", "names"), [(GPU, list(SMALL)), ("set-target{device=gpu}", list(SMALL)[3::4])])
def test_the_race_at_small_and_prime_shapes(oclgrind, target, names):
    cases = {
        x: (lower(SMALL[x].stablehlo(), target), SMALL[x].inputs(), SMALL[x].expected(SMALL[x].inputs())) for x in names
    }
    assert_clean_and_right(oclgrind, cases)


def test_random_schedules(oclgrind):
    seeds = {"softmax": 2, "layernorm": 3, "dense": 4, "convolution": 5, "blur": 6, "fold": 7, "integers": 8}
    cases = {x: judged(randomly_scheduled(x, seed, items=True), PRIME_SIZED[x]()) for x, seed in seeds.items()}
    assert_clean_and_right(oclgrind, cases)


def test_the_schedules_that_the_tuner_may_try(oclgrind):
    cases = {}
    for seed, name in enumerate(["softmax", "column_stats", "matmul_odd", "conv3x3_relu", "causal_attention"]):
        module, rng = lower(SMALL[name].stablehlo(), f"{GPU},lower-to-kern"), random.Random(seed)
        for kernel in (op for op in module.ops if isinstance(op, kern.Kernel)):
            kernel.schedule = Schedule(rng.choice(alternatives(outline(kernel), target_of(module))).schedule)
        cases[name] = judged(module, SMALL[name].stablehlo())
    assert_clean_and_right(oclgrind, cases)


def test_a_missing_barrier_is_seen(oclgrind):
    """Each in turn, which also shows that the pass adds none to spare."""
    workload = workloads.Workload([A(8, 32), W(32, 16)], jnp.matmul)
    module = styled(lower(workload.stablehlo(), GPU), lambda _: Style(rows=1))
    lines = print_ir(lower(module, "lower-to-opencl")).splitlines()
    barriers = [n for n, line in enumerate(lines) if "c.barrier" in line]
    assert len(barriers) == 2
    for n in barriers:
        assert "data race" in oclgrind({"broken": ("\n".join(lines[:n] + lines[n + 1 :]), workload.inputs())})[1]
