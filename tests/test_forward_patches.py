"""A patch that its kernel writes straight into the base, whatever the sizes and however the tasks divide them."""

import random

import numpy as np
import pytest

import irkit


def stencil(seed, reads):
    """`x[here] = first + y[there]`, where `x` is donated: the program, its inputs and its result."""
    rng = random.Random(seed)
    rank = rng.choice([1, 2, 2, 3])
    shape = [rng.randint(4, (200_000, 500, 70)[rank - 1]) for _ in range(rank)]
    margins = [(0, 1), *((rng.randint(0, 1), rng.randint(0, 1)) for _ in shape[1:])]
    here = tuple(slice(low, n - high) for (low, high), n in zip(margins, shape))
    there = tuple(slice(high, n - low) for (low, high), n in zip(margins, shape))
    name, dtype = rng.choice([("f32", np.float32), ("f64", np.float64), ("i32", np.int32)])
    x, y = np.random.default_rng(seed).integers(-99, 99, (2, *shape)).astype(dtype)
    whole, part = (f"tensor<{'x'.join(map(str, a.shape))}x{name}>" for a in (x, x[here]))

    def sliced(source, at):
        starts, stops = [s.start for s in at], [s.stop for s in at]
        return f"tn.slice %{source}, start = {starts}, stop = {stops}, step = {[1] * rank} : {part}"

    source, at = {"itself": ("x", here), "another": ("y", here), "neighbours": ("x", there)}[reads]
    starts, axes = ", ".join(f"%c{low}" for low, _ in margins), list(range(rank))
    text = f"""
    func.func @main(%x: {whole}, %y: {whole}) -> {whole} {{
      %c0 = tn.constant 0 : tensor<i32>
      %c1 = tn.constant 1 : tensor<i32>
      %first = {sliced(source, at)}
      %second = {sliced("y", there)}
      %patch = tn.add %first, %second : {part}
      %result = tn.scatter %x, %patch, {starts}, axes = {axes}, along = {axes} : {whole}
      func.return %result : {whole}
    }}"""
    expected = x.copy()
    expected[here] = {"x": x, "y": y}[source][at] + y[there]
    return text, (x, y), expected


@pytest.mark.parametrize("reads", ["itself", "another", "neighbours"])
@pytest.mark.parametrize("seed", range(12))
def test_the_result_is_numpys(seed, reads):
    text, inputs, expected = stencil(seed, reads)
    np.testing.assert_array_equal(irkit.compile(text, donate=[0])(*inputs), expected)
