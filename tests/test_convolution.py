"""Convolutions of a spread input are split into phases, and agree with XLA's."""

import random

import jax
import numpy as np
import pytest
from support import lower

import irkit
from irkit.analysis.flops import flops
from irkit.dialects import kern


@pytest.mark.parametrize("seed", range(60))
def test_any_window_agrees_with_xla(seed):
    """An infinite element must reach only the outputs whose windows hold it."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    rank, groups = rng.choice([1, 1, 2, 2, 3]), rng.choice([1, 1, 2])

    def each(*choices):
        return [rng.choice(choices) for _ in range(rank)]

    x = numbers.integers(-3, 4, (2, 2 * groups, *each(2, 3, 5, 6))).astype("f4")
    w = numbers.integers(1, 4, (3 * groups, 2, *each(1, 2, 3, 4, 5))).astype("f4")
    x.flat[rng.randrange(x.size)] = np.inf
    padding = list(zip(each(-1, 0, 1, 2, 7), each(0, 1, 3, 6)))
    window = each(1, 1, 1, 2, 3), padding, each(1, 2, 2, 3, 4, 6), each(1, 1, 1, 2, 3)
    f = jax.jit(lambda x, w: jax.lax.conv_general_dilated(x, w, *window, feature_group_count=groups))
    program = irkit.compile(f.lower(x, w).as_text(), "interp" if seed % 4 else "llvm")
    np.testing.assert_array_equal(program(x, w), f(x, w))


@pytest.mark.parametrize(("size", "stride"), [(4, 2), (3, 2), (1, 2), (8, 8)])
def test_no_zero_between_elements_is_multiplied(size, stride):
    x, w = np.ones((1, 40, 40, 16), "f4"), np.ones((size, size, 16, 16), "f4")
    text = jax.jit(lambda x, w: jax.lax.conv_transpose(x, w, (stride, stride), "SAME")).lower(x, w).as_text()
    done = sum(flops(op) for op in lower(text, "lower-to-kern").ops if isinstance(op, kern.Kernel))
    assert done < 1.5 * 2 * 40 * 40 * w.size
