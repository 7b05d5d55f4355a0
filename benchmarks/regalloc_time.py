#!/usr/bin/env python3
"""The CPU time of `regalloc`, with its checker, as ARM64 functions grow to 50,000 instructions."""

import random
import time

from irkit.builtin import default_registry
from irkit.core.forks import collector_paused
from irkit.core.text import parse_module
from irkit.passes.regalloc import allocate

SIZES = (3125, 12500, 50000)
SHAPES = {
    "One block, 16 values live": (16, None),
    "One block, a quarter of all values live": (None, None),
    "Loops of 50 instructions, 64 values live": (64, 50),
}


def function(size, live, loop_size):
    """Each instruction replaces one of the live vectors by a product of others."""
    rng, live = random.Random(0), live or size // 4
    values = [f"%v{n}" for n in range(live)]
    lines = [f"{value} = arm64.ldr.q %p, {n % 4096 * 16} : !arm64.v" for n, value in enumerate(values)]
    for loop, start in enumerate(range(live, size - live, loop_size or size)):
        if loop_size:
            carried = rng.sample(range(live), 8)
            lines.append(f"mach.jump ^loop{loop}({', '.join(values[n] for n in carried)})")
            for n in carried:
                values[n] = f"%a{loop}_{n}"
            lines.append(f"^loop{loop}({', '.join(f'{values[n]}: !arm64.v' for n in carried)}):")
        for n in range(start, min(start + (loop_size or size), size - live)):
            which = rng.choice(carried) if loop_size else rng.randrange(live)
            lines.append(f"%v{n} = arm64.fmla.4s {values[which]}, {', '.join(rng.choices(values, k=2))} : !arm64.v")
            values[which] = f"%v{n}"
        if loop_size:
            lines.append(f"arm64.cbnz %p, x ^loop{loop}({', '.join(values[n] for n in carried)}), ^after{loop}")
            lines.append(f"^after{loop}:")
    lines += [f"arm64.str.q {value}, %p, 0" for value in values]
    text = "\n".join(["arm64.func @f(%p: !arm64.x) {", *lines, "arm64.ret }"])
    return parse_module(default_registry().context(), text).body.block.first_op


def microseconds(size, shape):
    with collector_paused():
        subject, start = function(size, *shape), time.process_time()
        allocate(subject)
        return (time.process_time() - start) / size * 1e6


if __name__ == "__main__":
    print(f"| µs for each instruction | {' | '.join(f'{size:,}' for size in SIZES)} |\n|---|{'--:|' * len(SIZES)}")
    for name, shape in SHAPES.items():
        print(f"| {name} | {' | '.join(f'{microseconds(size, shape):.0f}' for size in SIZES)} |", flush=True)
