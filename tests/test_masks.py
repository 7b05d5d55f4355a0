"""Masks that are partly constant, of which LLVM may work out that whole registers are off."""

import numpy as np
import pytest
from support import lower

import irkit
from irkit.core.machine import PRESETS, missing_here

KERNEL = """
uop.kernel @k(%x: memref<{n}x{t}>, %c: memref<1xi1>, %loaded: memref<{n}x{t}>, %stored: memref<{n}x{t}>) {{
  %zero = uop.constant 0 : index
  %fill = uop.constant 0.0 : vector<{n}x{t}>
  %some = uop.constant {some} : vector<{n}xi1>
  %0 = uop.load %c[%zero] : i1
  %1 = uop.splat %0 : vector<{n}xi1>
  %mask = uop.and %1, %some : vector<{n}xi1>
  %2 = uop.load %x[%zero] if %mask else %fill : vector<{n}x{t}>
  uop.store %2, %loaded[%zero]
  %3 = uop.load %x[%zero] : vector<{n}x{t}>
  uop.store %fill, %stored[%zero]
  uop.store %3, %stored[%zero] if %mask
}}
uop.program @main(%x: memref<{n}x{t}>, %c: memref<1xi1>) -> (%loaded: memref<{n}x{t}>, %stored: memref<{n}x{t}>) {{
  uop.launch @k(%x, %c, %loaded, %stored)
}}
"""


@pytest.mark.parametrize("cpu", [name for name, machine in PRESETS.items() if not missing_here(machine)])
@pytest.mark.parametrize(("dtype", "lanes"), [("f32", 16), ("f32", 32), ("f64", 8)])
def test_lanes_that_are_off_stay_off(cpu, dtype, lanes):
    for on in (slice(1), slice(lanes // 4), slice(lanes // 2), slice(lanes // 2 + 1), slice(lanes // 2, None)):
        some = np.zeros(lanes, bool)
        some[on] = True
        text = KERNEL.format(n=lanes, t=dtype, some=str(some.tolist()).lower())
        program = irkit.compile(lower(text, f"set-target{{cpu={cpu}}}"))
        x = np.arange(1, lanes + 1, dtype=program.signature.inputs[0].dtype)
        for condition in (True, False):
            for result in program(x, np.array([condition])):
                np.testing.assert_array_equal(result, x * (some & condition))
