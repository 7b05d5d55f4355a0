"""What this machine can do at best: fused multiply-adds in registers, and moving a given amount of memory."""

from __future__ import annotations

import numpy as np

import irkit
from irkit.core.machine import host
from irkit.core.timing import time_calls

CHAINS, TURNS = 12, 1 << 18


def best_seconds(run, seconds=0.1):
    return min(time_calls(run, seconds, least=5))


def peak_flops():
    """Independent chains of f32 FMAs on every core."""
    lanes, threads, chains = host().vector_bits // 32, host().threads, range(CHAINS)
    vector, buffer = f"vector<{lanes}xf32>", f"memref<{threads * CHAINS * lanes}xf32>"
    newline = "\n"
    program = irkit.compile(f"""
        uop.kernel @spin(%x: {buffer}, %y: {buffer}) groups [{threads}] {{
          %zero = uop.constant 0 : index
          %turns = uop.constant {TURNS} : index
          %share = uop.constant {CHAINS * lanes} : index
          %group = uop.group_id axis = 0 : index
          %base = uop.mul %group, %share : index
          {newline.join(f"%o{n} = uop.constant {n * lanes} : index" for n in chains)}
          {newline.join(f"%i{n} = uop.add %base, %o{n} : index" for n in chains)}
          {newline.join(f"%x{n} = uop.load %x[%i{n}] : {vector}" for n in chains)}
          %r:{CHAINS} = uop.for %t = %zero to %turns carry({", ".join(f"%a{n} = %x{n}" for n in chains)}) {{
            {newline.join(f"%b{n} = uop.fma %x0, %x1, %a{n} : {vector}" for n in chains)}
            uop.yield {", ".join(f"%b{n}" for n in chains)}
          }}
          {newline.join(f"uop.store %r#{n}, %y[%i{n}]" for n in chains)}
        }}
        uop.program @main(%x: {buffer}) -> (%y: {buffer}) {{ uop.launch @spin(%x, %y) }}""")
    x = np.ones(threads * CHAINS * lanes, "f4")
    return 2 * x.size * TURNS / best_seconds(lambda: program(x), 0.5)


def streaming_seconds(size):
    """To read so many bytes, from whichever level of cache they fit in."""
    count = max(1, size // 4096) * 1024
    program = irkit.compile(f"""
        func.func @main(%x: tensor<{count}xi32>) -> tensor<i32> {{
          %0 = tn.reduce or %x, axes = [0] : tensor<i32>
          func.return %0 : tensor<i32>
        }}""")
    x = np.ones(count + 16, "i4")
    x = x[-x.ctypes.data % 64 // 4 :][:count]
    return best_seconds(lambda: program(x))


def least_seconds(text, inputs, peak):
    """A floor for a program: its arithmetic at the peak rate, or its arguments and results at streaming speed."""
    program = irkit.compile(text)
    kernels = program.profile(program.checked(inputs), 1)
    arrays = sum(array.nbytes for array in (*inputs, *program.run(program.checked(inputs))))
    touched = min(arrays, sum(kernel.bytes * kernel.launches for kernel in kernels) or arrays)
    width = max(1, max(array.itemsize for array in inputs) // 4)
    return max(sum(kernel.flops * kernel.launches for kernel in kernels) * width / peak, streaming_seconds(touched))
