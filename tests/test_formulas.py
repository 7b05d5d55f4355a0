"""The formulas, on plain arrays against NumPy and SciPy, and as `tn` against themselves."""

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from programs import build

import irkit
from irkit.dialects.types import from_numpy
from irkit.lowering.formulas import Tensor, arithmetic, bits, order, series, statistics

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = np.float32([0, -0.0, 0.5, -0.5, 1, -1.5, 2.5, 7, -33, 1e-40, 3e38, np.inf, -np.inf, np.nan])
INTEGERS = np.int32([0, 1, -1, 2, 3, -7, 31, 2**31 - 1, -(2**31)])
X = np.random.default_rng(0).standard_normal((4, 3, 5))
SCALE, POSITIVE = np.array([1.0, 2, 3]), np.array([0.3, 1.5, 9, 50])
ORDERS = (0, 1, 2, 3, np.inf, -np.inf)


def pairs(values):
    return [x.ravel() for x in np.meshgrid(values, values)]


def standardized(x, scale, offset):
    mean, variance = x.mean((0, 2)), x.var((0, 2))
    return (x - mean[:, None]) / np.sqrt(variance + 0.1)[:, None] * scale[:, None] + offset[:, None], mean, variance


CASES = {
    "sign": (arithmetic.sign, np.sign, [FLOATS]),
    "round": (arithmetic.round_half_away, lambda x: np.copysign(np.floor(abs(x) + 0.5), x), [FLOATS]),
    "expit": (arithmetic.expit, scipy.special.expit, [FLOATS]),
    "logaddexp": (arithmetic.logaddexp, np.logaddexp, pairs(FLOATS)),
    "modf": (arithmetic.modf, np.modf, [FLOATS]),
    "remainder": (arithmetic.remainder, np.remainder, pairs(FLOATS)),
    "floor_divide": (arithmetic.floor_divide, np.floor_divide, pairs(FLOATS)),
    "integer remainder": (arithmetic.remainder, np.remainder, pairs(INTEGERS)),
    "integer floor_divide": (arithmetic.floor_divide, np.floor_divide, pairs(INTEGERS)),
    "power": (arithmetic.power, np.power, [pairs(INTEGERS)[0], pairs(INTEGERS)[1] & 63]),
    "nextafter": (bits.nextafter, np.nextafter, pairs(FLOATS)),
    "multiply_high": (bits.multiply_high, lambda x, y: (x.astype("i8") * y >> 32).astype("i4"), pairs(INTEGERS)),
    "reduce_precision": (
        lambda x: bits.reduce_precision(x, exponent_bits=8, mantissa_bits=7),
        lambda x: x.astype(ml_dtypes.bfloat16).astype("f4"),
        [FLOATS / 3],
    ),
    "split": (lambda x: bits.regrouped(x, np.dtype("u1")), lambda x: x.view("u1").reshape(-1, 4), [INTEGERS]),
    "join": (lambda x: bits.regrouped(x, np.dtype("i8")), lambda x: x.view("i8")[:, 0], [INTEGERS[:8].reshape(4, 2)]),
    "order": (
        lambda x, y: bits.nan_last_key(x) < bits.nan_last_key(y),
        lambda x, y: (x < y) | (x == x) & (y != y),
        pairs(FLOATS),
    ),
    "zeta": (series.zeta, scipy.special.zeta, [POSITIVE + 1, POSITIVE]),
    "polygamma": (series.polygamma, scipy.special.polygamma, [np.arange(4.0), POSITIVE]),
    "bessel_i1e": (series.bessel_i1e, scipy.special.i1e, [-POSITIVE]),
    "argmax": (lambda x: statistics.first_position(x, np.max(x, 1), 1, "i8"), lambda x: x.argmax(1), [X.round()]),
    "round_to": (lambda x: arithmetic.round_to(x, decimals=1), lambda x: np.round(x, 1), [X]),
    "nan_to_num": (lambda x: arithmetic.nan_to_num(x, 1, 2, 3), lambda x: np.nan_to_num(x, True, 1, 2, 3), [FLOATS]),
    "isclose": (
        lambda *pair: arithmetic.isclose(*pair, rtol=0.5, atol=0.1, equal_nan=True),
        lambda *pair: np.isclose(*pair, 0.5, 0.1, True),
        pairs(FLOATS),
    ),
    "sinc": (arithmetic.sinc, np.sinc, [X.round(1) * 0.3]),
    "mean": (lambda x: statistics.mean(x, (0, 2), where=x > 0), lambda x: x.mean((0, 2), where=x > 0), [X]),
    "variance": (lambda x: statistics.variance(x, (1,), ddof=1), lambda x: x.var(1, ddof=1), [X.astype("f4")]),
    "norms": (
        lambda x: tuple(statistics.norm(x, (1,), order=n) for n in ORDERS),
        lambda x: tuple(np.linalg.norm(x, n, 1) for n in ORDERS),
        [X],
    ),
    "batch_norm": (
        lambda *args: statistics.batch_norm_training(*args, epsilon=0.1, feature_index=1),
        standardized,
        [X, SCALE, -SCALE],
    ),
}  # fmt: skip


def several(results):
    return results if type(results) is tuple else (results,)


@pytest.mark.parametrize("name", CASES)
def test_formula(name):
    formula, reference, args = CASES[name]

    def built(b, *values):
        return [x.value for x in several(formula(*(Tensor(b, value) for value in values)))]

    program = irkit.compile(build(built, *((from_numpy(x.dtype), x.shape) for x in args)), "interp")
    for results in (formula(*args), program(*args)):
        for got, want in zip(several(results), several(reference(*args)), strict=True):
            np.testing.assert_allclose(
                got, want, {4: 1e-6, 8: 1e-12}[want.itemsize] if want.dtype.kind == "f" else 0, strict=True
            )


def test_formulas_on_sorted_data():
    lots, table = np.sort(X), np.sort(X[0, 0])
    np.testing.assert_array_equal(order.count_passed(table, X, lambda entry: entry < X), np.searchsorted(table, X))
    np.testing.assert_allclose(order.interp(X, table, X[1, 1]), np.interp(X, table, X[1, 1]))
    np.testing.assert_array_equal(order.median(lots), np.median(X, -1))
    for fraction in (0, 0.3, 0.7, 1):
        np.testing.assert_allclose(order.quantile(lots, fraction=fraction, dtype=X.dtype), np.quantile(X, fraction, -1))
