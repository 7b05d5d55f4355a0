"""Whatever style the search might choose for a GPU must give the right results."""

import random

import numpy as np
import pytest
from programs import PRIME_SIZED
from support import assert_same_results, lower, styled
from test_cuda import device, stand_in  # noqa: F401 - fixtures

import irkit
from irkit.core.text import print_ir
from irkit.passes.schedule import styles
from irkit.passes.schedule.items import Style


def product(rows, depth, columns, dtype):
    x, w, result = (
        f"tensor<{rows}x{depth}x{dtype}>",
        f"tensor<{depth}x{columns}x{dtype}>",
        f"tensor<{rows}x{columns}xf32>",
    )
    text = f"""func.func @main(%x: {x}, %w: {w}) -> {result} {{
      %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ({x}, {w}) -> {result}
      func.return %0 : {result}
    }}"""
    return lower(text, "stablehlo-to-tn")


def on(machine, module, style_of):
    return styled(lower(module.clone(), f"set-target{{device={machine}}}"), style_of)


@pytest.mark.parametrize("name", [*PRIME_SIZED, "product"])
@pytest.mark.parametrize(("machine", "target"), [("sm_90", "cuda"), ("gpu", "opencl")])
def test_random_styles(name, machine, target):
    rng, module = random.Random(name + machine), PRIME_SIZED.get(name, lambda: product(70, 150, 130, "f32"))()

    def style_of(kernel):
        return Style(**{key: x for move in styles.moves_for(kernel) for key, x in rng.choice(move).items()})

    assert_same_results(on(machine, module, style_of), module, target)


@pytest.mark.parametrize("block", styles.BLOCKS[::2], ids=str)
def test_blocks(block):
    module = product(70, 150, 130, "f32")
    assert_same_results(on("sm_90", module, lambda _: Style(**block)), module, "cuda")


@pytest.mark.parametrize(("machine", "target"), [("sm_90", "cuda"), ("sm_90", "interp"), ("gfx1100", "rdna3")])
@pytest.mark.parametrize(("shape", "dtype"), [((32, 64, 16), "f16"), ((19, 51, 37), "bf16")])
def test_matrix_instructions(machine, target, shape, dtype):
    module = product(*shape, dtype)
    lowered = lower(on(machine, module, lambda _: Style(**styles.MATRICES[-1])), "lower-to-uop")
    assert "uop.wave_product" in print_ir(lowered)
    assert_same_results(lowered, module, target)


def test_swaps_in_the_interpreter():
    lowered = lower(PRIME_SIZED["softmax"](), "set-target{device=sm_90},lower-to-uop")
    assert "uop.wave_swap" in print_ir(lowered)
    assert_same_results(lowered, PRIME_SIZED["softmax"](), "interp")


@pytest.mark.parametrize("turns", [2, 5, 6])
@pytest.mark.parametrize("target", ["cuda", "opencl"])
def test_counted_loops_whose_states_trade_places(turns, target):
    def steps(x, y):
        return irkit.fori_loop(0, turns, lambda n, state: (state[1], np.roll(state[0], 1) + state[1] + n), (x, y))

    x, y = np.arange(50_000), np.ones(50_000, int)
    found = irkit.jit(steps, target)(x, y)
    for n in range(turns):
        x, y = y, np.roll(x, 1) + y + n
    assert (found[0] == x).all() and (found[1] == y).all()
