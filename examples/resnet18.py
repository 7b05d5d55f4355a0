#!/usr/bin/env python3
"""ResNet-18 with its real weights: written in JAX, exported as StableHLO, compiled by irkit.

    pip install '.[examples]'
    python examples/resnet18.py [--compare]

`--compare` needs PyTorch. It checks the logits against PyTorch's and times both.
"""

import argparse
import time

import numpy as np
from huggingface_hub import hf_hub_download
from measuring import elsewhere, median_milliseconds, report_memory, size_in_bytes, start_measuring
from safetensors.numpy import load_file
from weights import load_frozen

import irkit

MODEL = "timm/resnet18.a1_in1k"
NORM = ("running_mean", "running_var", "weight", "bias")


def resnet18(image, weights, conv, normalise, relu, pool):
    """The network, for any framework that supplies these four operations."""

    def layer(x, convolution, norm, stride):
        statistics = [weights[f"{norm}.{name}"] for name in NORM]
        return normalise(conv(x, weights[f"{convolution}.weight"], stride), *statistics)

    x = pool(relu(layer(image, "conv1", "bn1", 2)))
    for block in (f"layer{stage}.{n}" for stage in range(1, 5) for n in range(2)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        skip = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if stride == 2 else x
        x = relu(layer(x, f"{block}.conv1", f"{block}.bn1", stride))
        x = relu(layer(x, f"{block}.conv2", f"{block}.bn2", 1) + skip)
    return x


def export(shapes):
    """StableHLO for a function of the image and then the weights, in the order of their names."""
    import jax
    from jax import lax

    def conv(x, w, stride):
        padding = [(w.shape[-1] // 2,) * 2] * 2
        return lax.conv_general_dilated(x, w, (stride, stride), padding, dimension_numbers=("NHWC", "OIHW", "NHWC"))

    def normalise(x, mean, variance, gain, bias):
        scale = gain * lax.rsqrt(variance + 1e-5)
        return x * scale + (bias - mean * scale)

    def pool(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)])

    def logits(image, weights):
        features = resnet18(image.transpose(0, 2, 3, 1), weights, conv, normalise, jax.nn.relu, pool)
        return features.mean((1, 2)) @ weights["fc.weight"].T + weights["fc.bias"]

    weights = {name: jax.ShapeDtypeStruct(shape, np.float32) for name, shape in shapes.items()}
    return jax.jit(logits).lower(jax.ShapeDtypeStruct((1, 3, 224, 224), np.float32), weights).as_text()


def with_pytorch(image, path):
    """The logits, and the better of its times with the two memory formats."""
    import torch
    import torch.nn.functional as F

    def conv(x, w, stride):
        return F.conv2d(x, w, stride=stride, padding=w.shape[-1] // 2)

    def logits():
        features = resnet18(x, weights, conv, F.batch_norm, F.relu_, lambda x: F.max_pool2d(x, 3, 2, 1))
        return F.linear(features.mean((2, 3)), weights["fc.weight"], weights["fc.bias"]).numpy()

    times = []
    for layout in (torch.contiguous_format, torch.channels_last):
        weights = {name: torch.from_numpy(w) for name, w in load_file(path).items()}
        weights = {name: w.contiguous(memory_format=layout) if w.ndim == 4 else w for name, w in weights.items()}
        x = torch.from_numpy(image).contiguous(memory_format=layout)
        with torch.inference_mode():
            result = logits()
            times.append(median_milliseconds(logits))
    return result, min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--compare", action="store_true", help="check and time against PyTorch")
    compare = parser.parse_args().compare
    path = hf_hub_download(MODEL, "model.safetensors")
    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    baseline = start_measuring()

    weights = load_frozen(path, lambda name: not name.endswith("num_batches_tracked"))
    text = elsewhere(export, {name: w.shape for name, w in weights.items()})
    start = time.perf_counter()
    program = irkit.compile(text, constants=dict(enumerate(weights.values(), 1)), cache=not compare)
    print(f"compiled in {time.perf_counter() - start:.2f} s")
    weight_bytes = size_in_bytes(weights)
    del weights  # the program has packed copies, and keeps the rest that it needs
    logits = program(image)
    print("the five likeliest classes for an image of noise:", np.argsort(-logits[0])[:5])
    if compare:
        ours = median_milliseconds(lambda: program(image))
        report_memory(baseline, weight_bytes)
        expected, theirs = elsewhere(with_pytorch, image, path)
        np.testing.assert_allclose(logits, expected, rtol=1e-4, atol=1e-4)
        print(f"the logits are PyTorch's to within {np.abs(logits - expected).max():.1e}")
        print(f"irkit {ours:.2f} ms, PyTorch eager {theirs:.2f} ms: {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
