"""`legalize` and `unroll`: what they leave computes the same. `test_numerics.py` has the integer operations."""

import numpy as np
import pytest
from support import assert_same_results, build, lower

import irkit
from irkit.backends.opencl.text import print_opencl
from irkit.core.builder import ops_within, replace
from irkit.core.machine import DEVICES, host
from irkit.dialects import uop
from irkit.dialects.irkit import TARGET, TargetAttr
from irkit.dialects.types import F32
from irkit.dialects.uop_builder import UopBuilder
from irkit.dialects.uop_terms import Term, select

TARGETS = ["llvm", "opencl", "arm64", "rdna3"]
RNG = np.random.default_rng(0)
SPECIAL = np.float32([0, -0.0, 1, 2, 3, 6, np.inf, -np.inf, np.nan, 1e-45, 3e-45, 4e-45, 2**-126, 3.4028235e38, 2**127])


def hard_operands(count):
    """Any bits; significands of nearly all ones or zeros; quotients among the denormals, ties included."""
    bits = RNG.integers(0, 1 << 32, (2, count), "u4")
    edges = (bits & 0xFF800000) + RNG.integers(-3, 4, (2, count)).astype("u4")
    small = np.stack(
        [bits[0] >> RNG.integers(7, 30, count).astype("u4"), RNG.integers(1, 20, count).astype("f4").view("u4")]
    )
    pairs = np.stack(np.meshgrid(SPECIAL, SPECIAL)).reshape(2, -1).view("u4")
    return np.concatenate([bits, edges, small, pairs], 1).view("f4")


def divide_and_root(size, machine):
    module = build(lambda b, x, y: (b.apply("div", x, y), b.apply("sqrt", x)), (size,), (size,))
    module.attributes[TARGET] = TargetAttr(machine)
    return module


def assert_correctly_rounded(program, x, y):
    with np.errstate(all="ignore"):
        for got, want in zip(program(x, y), (x / y, np.sqrt(x))):
            assert (np.where(np.isnan(want), np.isnan(got), got.view("u4") == want.view("u4"))).all()


@pytest.mark.parametrize("error", [-3, -1, 0, 2, 3])
def test_fma_corrects_a_device_whose_division_is_some_places_off(error):
    x, y = hard_operands(200_000)
    module = lower(divide_and_root(len(x), host()._replace(local_bytes=1 << 20)), "lower-to-uop,legalize")
    rough = [op for op in ops_within(module) if op.name in ("uop.div", "uop.sqrt")]
    assert len(rough) >= 4
    for op in rough:
        b = UopBuilder.before(op)
        exact = Term(b, b.insert(op.clone()).result)
        ordinary = (abs(exact) > 1e-30) & (abs(exact) < 1e30)
        replace(op, [select(ordinary, (exact.bits + error).bitcast(F32), exact).value])
    module.attributes[TARGET] = TargetAttr(host())
    assert_correctly_rounded(irkit.compile(module), x, y)


@pytest.mark.parametrize("features", ["", "fp64"])
def test_an_opencl_device_without_exact_division(features):
    x, y = hard_operands(1000)
    module = divide_and_root(len(x), DEVICES["gpu"]._replace(features=features))
    source = print_opencl(lower(module, "lower-to-opencl"))
    assert "correctly-rounded" not in source and ("double" in source) == bool(features)
    assert_correctly_rounded(irkit.compile(module, "opencl"), x, y)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("type", ["i16", "i64"])
def test_floor_division_of_any_index(target, type):
    divisors, lines = [1, 2, 3, 7, 64, 1000, 1 << 33, (1 << 40) + 1], []
    for n, (name, by) in enumerate((name, by) for name in ("floordiv", "mod") for by in divisors):
        lines += [f"%q{n} = uop.{name} %v, by = {by} : index", f"%w{n} = uop.cast %q{n} : i64"]
        lines += [f"%c{n} = uop.constant {10 * n} : index", f"%at{n} = uop.add %i, %c{n} : index"]
        lines.append(f"uop.store %w{n}, %y[%at{n}]")
    arguments = f"%x: memref<10x{type}>", "%y: memref<16x10xi64>"
    text = f"""uop.kernel @k({", ".join(arguments)}) groups [10] {{
      %i = uop.group_id axis = 0 : index
      %0 = uop.load %x[%i] : {type}
      %v = uop.cast %0 : index
      {" ".join(lines)}
    }}
    uop.program @main({arguments[0]}) -> ({arguments[1]}) {{ uop.launch @k(%x, %y) }}"""
    limits = np.iinfo(f"int{type[1:]}")
    x = np.array([limits.min, -1001, -64, -7, -1, 0, 1, 63, 1000, limits.max], limits.dtype)
    want = [divide(x.astype("i8"), by) for divide in (np.floor_divide, np.mod) for by in divisors]
    assert (irkit.compile(text, target)(x) == want).all()


@pytest.mark.parametrize("target", ["interp", *TARGETS])
def test_a_huge_splat_takes_no_memory(target):
    text = """uop.kernel @k(%x: memref<1000000x1000000xf32>, %y: memref<1xf32>) {
      %0 = uop.constant 0 : index
      %far = uop.constant 999999999 : index
      %1 = uop.load %x[%far] : f32
      uop.store %1, %y[%0]
    }
    uop.program @main() -> (%y: memref<1xf32>, %z: memref<300001xi32>) {
      %huge = uop.data 2.5 : memref<1000000x1000000xf32>
      uop.launch @k(%huge, %y)
      %large = uop.data 7 : memref<300001xi32>
      uop.copy %large, %z
    }"""
    y, z = irkit.compile(text, target)()
    assert y == 2.5 and (z == 7).all()


@pytest.mark.parametrize("target", ["llvm", "arm64"])
@pytest.mark.parametrize("step", [1, 3, 4])
def test_an_unrolled_loop_of_any_length(target, step):
    text = f"""uop.kernel @k(%n: memref<40xi32>, %y: memref<40xi64>) groups [40] {{
      %i = uop.group_id axis = 0 : index
      %two = uop.constant 2 : index
      %many = uop.constant 211 : index
      %0 = uop.load %n[%i] : i32
      %end = uop.cast %0 : index
      %start = uop.constant 5 : i64
      %1 = uop.for %j = %two to %end step {step} carry (%a = %start) {{
        %w = uop.cast %j : i64
        %b = uop.mul %a, %start : i64
        %c = uop.add %b, %w : i64
        uop.yield %c
      }}
      %2 = uop.for %j = %two to %many step {step} carry (%a = %1) {{
        %w = uop.cast %j : i64
        %b = uop.mul %a, %start : i64
        %c = uop.xor %b, %w : i64
        uop.yield %c
      }}
      uop.store %2, %y[%i]
    }}
    uop.program @main(%n: memref<40xi32>) -> (%y: memref<40xi64>) {{ uop.launch @k(%n, %y) }}"""
    unrolled = lower(text, "unroll{factor=3}") if target == "llvm" else text
    assert target != "llvm" or sum(isinstance(op, uop.For) for op in unrolled.walk()) == 3
    assert_same_results(unrolled, text, target, [np.arange(-10, 30, dtype="i4")])
