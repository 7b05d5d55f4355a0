"""`irkit.jit` itself: when it traces, what it takes and gives, control flow, and what it refuses."""

import re
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from jit_oracle import TARGETS, assert_same, check, function_of, sample

import irkit

X, ROW = sample("f4", 5, 7), sample("f4", 7)
Pair = namedtuple("Pair", "first second")


@dataclass
class Layer:
    weights: np.ndarray
    bias: np.ndarray


def test_once_for_each_set_of_shapes_and_dtypes(traces):
    f = irkit.jit(lambda x: x + 1)
    for x in (X, X * 2, X[::-1], ROW, X.astype("i2"), X, ROW):
        assert_same(f(x), x + 1)
    assert len(traces) == 3


def test_a_python_number_is_an_argument_until_its_value_is_needed(traces):
    scale = irkit.jit(lambda x, rate: x * (1 - rate))
    for rate in (0.5, 0.25, -0.0):
        assert_same(scale(X, rate), X * (1 - rate), exact=True)
    assert len(traces) == 1
    total = irkit.jit(lambda x, axis: x.sum(axis))
    for axis in (0, 1, 0):
        assert_same(total(X, axis), X.sum(axis))


def test_as_a_decorator_and_a_method():
    class Model:
        @irkit.jit(target="interp", static=["self"])
        def __call__(self, x, *, negate=False):
            """Documented."""
            return -x if negate else x

    assert_same(Model()(X, negate=True), -X)
    assert Model.__call__.__doc__ == "Documented."


@pytest.mark.parametrize("target", TARGETS)
def test_nested_arguments_and_results(target):
    def f(tree, layer):
        (a, b), c = tree["pair"], tree["list"][0]
        return {"z": Pair(a + b, [c.sum(), None]), "a": (a * layer.weights + layer.bias, "text", 3)}

    check(f, {"pair": Pair(X, ROW), "list": [X]}, Layer(X, ROW), target=target)


def test_one_jitted_function_calls_another():
    inner = irkit.jit(lambda x: x * x)
    check(lambda x: inner(x) + inner(x[0]), X)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("size", [7, 300])
def test_a_captured_array_is_read_on_each_call(target, size):
    table, x = sample("f4", size, size), sample("f4", 9, size)
    f, before = irkit.jit(lambda x: x @ np.abs(table) + x @ table.T, target=target), table.copy()
    first = f(x)
    np.testing.assert_allclose(first, x @ np.abs(before) + x @ before.T, rtol=1e-4, atol=1e-2)
    table[:] = 0
    assert not f(x).any()


def test_constant_parameters():
    weights = {"w": sample("f4", 7, 1000), "b": sample("f4", 1000)}
    f = irkit.jit(lambda weights, x: x @ weights["w"] + weights["b"], constants={0: weights})
    assert_same(f(X), X @ weights["w"] + weights["b"])


@pytest.mark.parametrize("target", TARGETS)
def test_a_donated_array_ends_up_as_numpy_would_leave_it(target):
    def step(spare, cache, row, at):
        cache[at] = row
        return cache.sum(0) + spare[0], cache

    f = irkit.jit(step, target=target, donate=["spare", "cache"])
    for cache in (X.copy(), np.asfortranarray(X)):
        expected = X.copy()
        want = step(X, expected, ROW, 2)
        got = f(X.copy(), cache, ROW, 2)
        assert_same(got, want)
        assert_same(cache, expected, exact=True)
        assert got[1] is cache


def test_a_view_of_a_donated_argument_is_not_overwritten():
    assert_same(irkit.jit(lambda x: (x + 1, x, x.T), donate=[0])(X.copy()), (X + 1, X, X.T))


CONTROL = [
    "irkit.fori_loop(0, n, lambda i, s: s * 0.5 + i.astype('f4'), x)",
    "irkit.fori_loop(n, 0, lambda i, s: s + 1, x)",
    "irkit.while_loop(lambda s: s[0].max() < 500, lambda s: (abs(s[0]) * 2, s[1] + 1), (x, 0))",
    "irkit.scan(lambda total, row: (total + row, {'top': row.max(), 'so far': total}), x[0], x)",
    "irkit.cond(n > 2, lambda a: a + x, lambda a: -a, x), irkit.cond(n > 9, lambda: x, lambda: -x)",
    "irkit.fori_loop(0, n, lambda i, s: irkit.cond(i % 2 == 0, lambda: s + x[i], lambda: s * 2), x[0])",
    "irkit.dynamic_slice(x, [n, -n], [3, 2]), irkit.dynamic_update_slice(x, x[:2, :2], [n * 9, n])",
]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("source", CONTROL)
def test_control_flow_gives_what_it_gives_without_tracing(source, target):
    check(function_of(source, "x", "n"), X, np.int32(4), target=target)


def test_control_flow_without_tracing_is_plain_python():
    assert irkit.fori_loop(2, 5, lambda i, total: total + i, 0) == 9
    assert_same(irkit.scan(lambda total, x: (total + x, total), 0, np.arange(4)), (np.int64(6), np.array([0, 0, 1, 3])))


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("x if x[0, 0] > 0 else -x", "use np.where"),
        ("max(x[0, 0], x[0, 1])", "use np.where"),
        ("x[x > 0]", "np.where"),
        ("np.nonzero(x)", "depends on values"),
        ("np.linalg.svd(x)", "call it outside irkit.jit"),
        ("float(x.sum())", "cannot become a Python number"),
        ("x[: x.argmax()]", "irkit.dynamic_slice"),
        ("np.zeros(5)[x.argmax(1)]", "like=x"),
        ("x * 1j", "complex"),
        ("f'{x.sum():.2f}'", "cannot become text"),
        ("irkit.fori_loop(0, 3, lambda i, s: s[1:], x)", "must give float32[5, 7], not float32[4, 7]"),
    ],
)
def test_what_cannot_be_traced_is_an_error_at_its_line(source, advice):
    with pytest.raises(irkit.IrkitError, match=re.escape(advice)) as error:
        irkit.jit(function_of(f"y = x + 1; {source}", "x"))(X)
    assert error.value.place[:2] == ("<case>", 3)


def test_a_refusal_that_the_function_catches_still_stands():
    def f(x):
        try:
            return x if x.sum() > 0 else -x
        except Exception:
            return x * 0

    with pytest.raises(irkit.IrkitError, match="cannot branch"):
        irkit.jit(f)(X)


def test_lower_gives_text_with_python_lines():
    def f(x):
        y = np.exp(x)
        return y.sum(1)

    text, first = irkit.jit(f).lower(X), f.__code__.co_firstlineno
    assert re.search(rf'tn\.exp .* loc\("{re.escape(__file__)}":{first + 1}:', text)
    assert re.search(rf'tn\.reduce add .* loc\("{re.escape(__file__)}":{first + 2}:', text)
    assert_same(irkit.compile(text)(X), f(X))
