"""JAX's own exports of the race's workloads, at full size."""

import pytest
from support import lower, same_bits
from workloads import RACE

import irkit
from irkit.builtin import default_registry
from irkit.core.builder import ops_within
from irkit.core.diagnostics import place_of
from irkit.core.passes import build_pipeline
from irkit.core.text import print_ir
from irkit.dialects import kern
from irkit.frontend.checking import first_difference

PASSES = [step.name for step in build_pipeline(default_registry(), "lower-to-llvm")]


@pytest.mark.parametrize("name", RACE)
def test_the_ir_after_every_pass_parses_back_and_resumes(name):
    text, inputs = RACE[name].stablehlo(), RACE[name].inputs()
    results = irkit.compile(text).run(inputs)
    assert first_difference(results, RACE[name].expected(inputs)) is None
    module, seen = lower(text), set()
    for step in PASSES:
        module = lower(module, step)
        assert all(place_of(op.location) for op in ops_within(module) if op.results), f"{step} lost a location"
        printed = print_ir(module, locations=True)
        if printed not in seen:
            seen.add(printed)
            parsed = lower(printed)
            assert print_ir(parsed, locations=True) == printed, step
            assert same_bits(irkit.compile(parsed).run(inputs), results), step


@pytest.mark.parametrize("name", ["softmax", "lstm_scan", "cross_entropy"])
@pytest.mark.parametrize("pipeline", ["", "stablehlo-to-tn", "lower-to-kern,schedule", "lower-to-uop", "lower-to-llvm"])
def test_the_generic_form_parses_back(name, pipeline):
    module = lower(RACE[name].stablehlo(), pipeline)
    generic = print_ir(module, generic=True)
    assert print_ir(lower(generic), generic=True) == generic


@pytest.mark.parametrize("name", ["softmax", "layernorm", "bias_gelu", "causal_attention"])
@pytest.mark.parametrize("cpu", ["avx512", "avx2"])
def test_one_kernel(name, cpu):
    fused = lower(RACE[name].stablehlo(), f"set-target{{cpu={cpu}}},lower-to-kern")
    assert sum(isinstance(op, kern.Call) for op in fused.walk()) == 1


@pytest.mark.parametrize("name", ["column_stats", "cross_entropy", "matmul_odd", "llama_decode", "mlp_train_step"])
def test_the_bits_do_not_depend_on_the_number_of_threads(name):
    text, inputs = RACE[name].stablehlo(), RACE[name].inputs()
    one, *others = (irkit.compile(lower(text, f"set-target{{threads={n}}}")).run(inputs) for n in (1, 2, 7))
    assert all(same_bits(one, other) for other in others)
