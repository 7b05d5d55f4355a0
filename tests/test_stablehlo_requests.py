"""`result_accuracy` and `algorithm` are met or refused, and reductions are recognised however they are written."""

import jax
import ml_dtypes
import numpy as np
import pytest

import irkit
from irkit.builtin import default_registry
from irkit.core.text import parse_module, print_ir
from irkit.lowering.stablehlo import StablehloToTn

X = np.random.default_rng(0).uniform(-80, 80, 1 << 16).astype("f4")


def function(name, fields, dtype="f32"):
    mode = "TOLERANCE" if fields else "HIGHEST"
    accuracy = f"#stablehlo.result_accuracy<{fields}mode = #stablehlo.result_accuracy_mode<{mode}>>"
    t = f"tensor<{X.size}x{dtype}>"
    return f"""func.func @main(%x: {t}) -> {t} {{
      %0 = stablehlo.{name} %x {{result_accuracy = {accuracy}}} : {t}
      return %0 : {t}
    }}"""


@pytest.mark.parametrize(
    ("fields", "ulps"), [("", 0.51), ("ulps = 1, ", 0.51), ("atol = 1.0e-9, rtol = 2.0e-7, ", 0.51), ("ulps = 8, ", 8)]
)
@pytest.mark.parametrize(("name", "exact"), [("tan", np.tan), ("logistic", lambda x: 1 / (1 + np.exp(-x)))])
def test_an_accuracy_is_met(name, exact, fields, ulps):
    want = exact(X.astype("f8"))
    error = abs(irkit.compile(function(name, fields))(X) - want) / np.spacing(abs(want).astype("f4"))
    assert error.max() <= ulps
    assert ulps < 1 or error.max() > 1, "a loose tolerance should not cost f64"


@pytest.mark.parametrize(
    ("fields", "dtype"), [("ulps = 1, ", "f64"), ("rtol = 1.0e-9, ", "f32"), ("atol = 0.1, ", "f32")]
)
def test_an_accuracy_out_of_reach_is_refused(fields, dtype):
    with pytest.raises(irkit.IrkitError, match=r":2:.*result_accuracy cannot be met"):
        irkit.compile(function("exponential", fields, dtype), "interp")


def product(precision, total, operations=1):
    return f"""func.func @main(%x: tensor<64xf32>) -> tensor<f32> {{
      %0 = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0], algorithm = <lhs_precision_type = {precision},
        rhs_precision_type = {precision}, accumulation_type = {total}, lhs_component_count = 1, rhs_component_count = 1,
        num_primitive_operations = {operations}, allow_imprecise_accumulation = false>
        : (tensor<64xf32>, tensor<64xf32>) -> tensor<f32>
      return %0 : tensor<f32>
    }}"""


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize(
    ("precision", "total", "like"),
    [("bf16", "f32", ml_dtypes.bfloat16), ("f16", "f32", "f2"), ("tf32", "f32", "f2"), ("f64", "f64", "f8")],
)
def test_an_algorithm_is_followed(precision, total, like, generic):
    text, rounded = product(precision, total), X[:64].astype(like).astype("f8")
    if generic:
        text = print_ir(parse_module(default_registry().context(), text))
    np.testing.assert_allclose(irkit.compile(text)(X[:64]), rounded @ rounded, 3e-7 if total == "f32" else 6e-8)


@pytest.mark.parametrize("algorithm", [("bf16", "f32", 3), ("f16", "f16"), ("f8E5M2", "f32"), ("f64", "f32")])
def test_another_algorithm_is_refused(algorithm):
    with pytest.raises(irkit.IrkitError, match=r":2:.*an algorithm that"):
        irkit.compile(product(*algorithm), "interp")


def test_with_no_mantissa_bits_nan_becomes_infinity():
    text = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %0 = stablehlo.reduce_precision %x, format = e5m0 : tensor<4xf32>
      return %0 : tensor<4xf32>
    }"""
    np.testing.assert_array_equal(irkit.compile(text)(np.float32([np.nan, -0.7, 1.6, 1e9])), [np.inf, -0.5, 2, np.inf])


@pytest.mark.parametrize(
    ("extreme", "start", "stays", "is_recognised"),
    [("maximum", -128, "GE", True), ("minimum", 127, "LE", True), ("maximum", -128, "GT", False)],
)
def test_an_argmax_need_not_be_written_as_jax_writes_it(extreme, start, stays, is_recognised):
    text = f"""func.func @main(%x: tensor<6xi8>) -> tensor<i8> {{
      %n = stablehlo.iota dim = 0 : tensor<6xi8>
      %start = stablehlo.constant dense<{start}> : tensor<i8>
      %zero = stablehlo.constant dense<0> : tensor<i8>
      %0:2 = stablehlo.reduce(%x init: %start), (%n init: %zero) across dimensions = [0]
        : (tensor<6xi8>, tensor<6xi8>, tensor<i8>, tensor<i8>) -> (tensor<i8>, tensor<i8>)
      reducer(%a: tensor<i8>, %b: tensor<i8>) (%i: tensor<i8>, %j: tensor<i8>) {{
        %stays = stablehlo.compare {stays}, %a, %b : (tensor<i8>, tensor<i8>) -> tensor<i1>
        %best = stablehlo.{extreme} %b, %a : tensor<i8>
        %at = stablehlo.select %stays, %i, %j : tensor<i1>, tensor<i8>
        stablehlo.return %best, %at : tensor<i8>, tensor<i8>
      }}
      return %0#1 : tensor<i8>
    }}"""
    context = default_registry().context()
    StablehloToTn().apply(context, module := parse_module(context, text))
    assert ("tn.fold" not in print_ir(module)) == is_recognised
    assert irkit.compile(text, "interp")(np.int8([3, 9, 1, 9, 1, 2])) == {"GE": 1, "LE": 2, "GT": 3}[stays]


@pytest.mark.parametrize("target", ["interp", "llvm"])
@pytest.mark.parametrize(("narrow", "wide"), [("int8", "int32"), ("bfloat16", "float32"), ("float16", "float64")])
def test_narrow_operands_reach_their_product_as_they_are(narrow, wide, target):
    def products(x, w):
        transposed = {"lhs_dilation": [2], "dimension_numbers": ("NWC", "WIO", "NWC"), "preferred_element_type": wide}
        return jax.lax.dot(x[0], w[0], preferred_element_type=wide), jax.lax.conv_general_dilated(
            x, w, [1], [(1, 1)], **transposed
        )

    x, w = X[:640].reshape(2, 5, 64).astype(narrow), X[-19200:].reshape(3, 64, 100).astype(narrow)
    with jax.enable_x64():
        text, want = jax.jit(products).lower(x, w).as_text(), products(x.astype(wide), w.astype(wide))
    context = default_registry().context()
    StablehloToTn().apply(context, module := parse_module(context, text))
    assert "tn.cast" not in print_ir(module)
    for got, each in zip(irkit.compile(print_ir(module), target, constants={1: w})(x), want, strict=True):
        np.testing.assert_allclose(got, np.asarray(each), 1e-5, 0.05, strict=True)


def test_an_accumulator_must_hold_its_operands():
    text = """func.func @main(%x: tensor<4xi32>) -> tensor<f32> {
      %0 = tn.dot %x, %x, lhs_contract = [0], rhs_contract = [0], accumulator = f32 : tensor<f32>
      func.return %0 : tensor<f32>
    }"""
    with pytest.raises(irkit.IrkitError, match="an accumulator of f32 cannot hold every i32"):
        irkit.compile(text, "interp")
