"""Judges a traced function by what NumPy gives for the same function."""

import copy
import warnings
from dataclasses import is_dataclass

import numpy as np

import irkit
from irkit.frontend.tracing.trees import flatten

TARGETS = ["interp", "llvm"]
TOLERANCE = {2: 4e-3, 4: 2e-5, 8: 1e-12}
"""For results that are not exact, by the size of a float."""


def sample(dtype, *shape, seed=0):
    """Floats have fractions, and signed types have both signs."""
    rng, kind = np.random.default_rng([seed, *shape]), np.dtype(dtype).kind
    values = rng.integers({"b": 0, "u": 0}.get(kind, -9), 2 if kind == "b" else 10, shape)
    return np.asarray(values + (rng.random(shape) if kind == "f" else 0)).astype(dtype)


def by_numpy(function, *args, **kwargs):
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*copy.deepcopy(args), **kwargs)


def assert_same(got, want, *, exact=False, signs=None):
    """The same structure, types, shapes and values. Exact results also have the same signs of zero."""
    both_scalars = isinstance(want, np.generic) and isinstance(got, np.generic)
    assert type(got) is type(want) or both_scalars, f"got {got!r}, want {want!r}"
    if is_dataclass(want):
        got, want = vars(got), vars(want)
    if isinstance(want, dict):
        assert list(got) == list(want)
        got, want = list(got.values()), list(want.values())
    if isinstance(want, tuple | list):
        for x, y in zip(got, want, strict=True):
            assert_same(x, y, exact=exact, signs=signs)
    elif not isinstance(want, np.ndarray | np.generic):
        assert got == want
    elif want.dtype.kind != "f" or exact:
        np.testing.assert_array_equal(got, want, strict=True)
        if want.dtype.kind == "f" and signs is not False:
            np.testing.assert_array_equal(np.signbit(got) | np.isnan(got), np.signbit(want) | np.isnan(want))
    else:
        tolerance = TOLERANCE[want.itemsize]
        np.testing.assert_allclose(got, want, tolerance, tolerance * 4, strict=True)


def check(function, *args, target="interp", **how):
    before = copy.deepcopy(args)
    got, want = irkit.jit(function, target=target)(*args), by_numpy(function, *args)
    assert_same(got, want, **how)
    if any(isinstance(x, np.ndarray) and x.base is not None for x in flatten(got)[1]):  # NumPy makes returned views
        assert_same(irkit.jit(lambda *args: copy.deepcopy(function(*args)), target=target)(*args), want, **how)
    assert_same(args, before, exact=True)


def function_of(source, *parameters, **names):
    """A function from an expression, or from statements that end in one, separated by `;`."""
    *statements, last = source.split("; ")
    lines = "".join(f"    {line}\n" for line in [*statements, f"return {last}"])
    scope = {"np": np, "irkit": irkit, **names}
    exec(compile(f"def function({', '.join(parameters)}):\n{lines}", "<case>", "exec"), scope)
    return scope["function"]
