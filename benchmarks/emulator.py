#!/usr/bin/env python3
"""Times the RDNA3 emulator, with every check on, on matrix products that clang compiles. Needs clang-22 and lld-22.

tinygrad's emulator is in its repository's tests and not in its package, so its figures here are recorded ones: for
tinygrad 0.14.0 and the plain 128 x 128 product, on the two-core machine that docs/rdna3.md names.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from irkit.backends.rdna3 import launch
from irkit.core.timing import time_calls

TINYGRAD_RATE = 0.7e6
TINYGRAD_START = 2.7
SOURCE = Path(__file__).resolve().parent.parent / "tests" / "rdna3" / "kernels.cl"
FIRST_LAUNCH = """
import sys
import numpy as np
from irkit.backends.rdna3 import launch
launch(open(sys.argv[1], "rb").read(), "matmul", [*np.ones((3, 16, 16), "f4"), 16], 1, (16, 16))
"""


def build(folder, level):
    flags = f"-x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -w {level}".split()
    subprocess.run(["clang-22", *flags, "-c", SOURCE, "-o", folder / "kernels.o"], check=True)
    subprocess.run(["ld.lld-22", "-shared", folder / "kernels.o", "-o", path := folder / f"{level}.hsaco"], check=True)
    return path


def seconds(action, runs):
    return statistics.median(time_calls(action, 0, runs))


def rate(code, name, n, threads, runs):
    a, b, c = np.random.default_rng(0).random((3, n, n), "f4")

    def product():
        return launch(code, name, [c, a, b, n], (n // 16, n // 16), (16, 16), threads=threads)

    total = product().total
    np.testing.assert_allclose(c, a @ b, rtol=1e-4)
    return total / seconds(product, runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as name:
        paths = {level: build(Path(name), level) for level in ("-O3", "-O0")}
        print("| Kernel | M wave-instructions/s | On one thread | Times tinygrad's 0.7 M/s |\n|---|---|---|---|")
        cases = [("matmul", 128, "-O3"), ("matmul", 512, "-O3"), ("tiled_matmul", 512, "-O3"), ("matmul", 128, "-O0")]
        for kernel, n, level in cases:
            both, one = (rate(paths[level].read_bytes(), kernel, n, threads, runs) for threads in (None, 1))
            print(f"| `{kernel}` {n}×{n}, {level} | {both / 1e6:.0f} | {one / 1e6:.0f} | {both / TINYGRAD_RATE:.0f} |")

        def start():
            command = [sys.executable, "-c", FIRST_LAUNCH, paths["-O3"]]
            subprocess.run(command, check=True, env=os.environ | {"IRKIT_CACHE_DIR": name})

        cold, warm = seconds(start, 1), seconds(start, runs)
        print(f"\nA new process to its first result: {warm:.2f} s, or {cold:.2f} s with an empty cache", end="")
        print(f" (tinygrad: {TINYGRAD_START} s)")


if __name__ == "__main__":
    main()
