"""A jitted function returns, raises and changes what the plain one does, or refuses at the line it cannot follow."""

import copy
import importlib
import linecache
import multiprocessing
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import irkit

MODULES = """collections contextlib dataclasses datetime enum fractions functools irkit logging math operator os random
sys time types"""
X = np.float32([1, 2, 3, 4])
_, *PARTS = re.split(r"^== (.*)\n", Path(__file__).with_name("jit_stories.txt").read_text(), flags=re.MULTILINE)
STORIES = dict(zip(PARTS[::2], PARTS[1::2]))


def run(text, jit, file=None):
    """All that a program shows."""
    seen = []

    def attempt(function, *args):
        try:
            seen.append(copy.deepcopy(function(*args)))
        except (IndexError, ValueError, KeyError, ArithmeticError) as error:
            seen.append(type(error).__name__.removeprefix("Located"))

    if file:
        file.write_text(text)
        linecache.checkcache(str(file))
    scope = {name: importlib.import_module(name) for name in MODULES.split()}
    scope |= {"np": np, "jit": jit, "X": X.copy(), "I": np.arange(4), "attempt": attempt, "__name__": __name__}
    scope["see"] = lambda *values: seen.append(copy.deepcopy(values))
    with np.errstate(all="ignore"):
        exec(compile(text, str(file or "<story>"), "exec"), scope)
    return seen


def assert_alike(got, want):
    assert type(got) is type(want), f"got {got!r}, want {want!r}"
    if isinstance(want, dict):
        got, want = list(got.items()), list(want.items())
    if isinstance(want, list | tuple):
        for x, y in zip(got, want, strict=True):
            assert_alike(x, y)
    elif isinstance(want, np.ndarray | np.generic):
        np.testing.assert_allclose(got, want, 1e-5, strict=True)
    else:
        assert got == want


@pytest.mark.parametrize(
    ("title", "has_source"), [(x, y) for x in STORIES for y in (True, False) if y or "(file)" not in x]
)
def test_story(title, has_source, tmp_path, capsys):
    want, printed = run(STORIES[title], lambda function: function), capsys.readouterr().out
    got = run(STORIES[title], irkit.jit, tmp_path / "story.py" if has_source else None)
    assert want
    for x, y in zip(got, want, strict=True):
        assert_alike(x, y)
    assert capsys.readouterr().out == printed


REFUSED = [
    ("", "x if random.random() < 0.5 else -x", "differs on each call"),
    ("rng = np.random.default_rng(0)", "rng.normal(x * 2)", "fixed distribution"),
    ("", "np.random.shuffle(x)", "permutation"),
    ("", "x * random.choice([1, 2.5])", "permutation"),
    ("", "irkit.fori_loop(0, 3, lambda i, s: s + np.random.rand(), x)", "before it"),
    ("log = []", "irkit.fori_loop(0, 3, lambda i, s: log.append(1) or s, x)", "cannot print or change"),
    ("", "x * datetime.datetime.now().second", "cannot follow now"),
    ("", "x + os.urandom(1)[0]", "cannot follow urandom"),
    ("", "x + np.load('weights.npy')", "cannot follow load"),
    ("", "x + float(open('rate').read())", "cannot follow open"),
    ("", "-time.perf_counter() + time.perf_counter()", "time the call"),
    ("numbers = (n for n in range(9))", "x + next(numbers)", "use of a generator"),
    ("numbers = iter([1, 2])", "x + next(numbers)", "change to this list_iterator"),
    ("import scipy.stats as stats", "x + stats.norm.rvs()", "cannot follow"),
    ("masked = np.ma.masked_less(X, 2)", "x + masked", "own arithmetic"),
    ("masked = np.ma.masked_less(X, 2)", "np.where(x > 0, x, masked)", "own arithmetic"),
    ("masked = np.ma.masked_less(X, 2)", "np.stack([x, masked])", "own arithmetic"),
    ("masked = np.ma.masked_less(X, 2)", "x + [masked]", "own arithmetic"),
    ("", "x.astype('>i4').view('u4')", "byte order"),
    ("", "x + np.datetime64('now').astype(int)", "the date"),
    ("import pathlib; file = pathlib.Path('rate')", "x + float(file.read_text())", "cannot follow read_text"),
    ("", "np.errstate(divide='call')", "floating-point"),
    ("", "x * {1: 2}[x.argmax()]", "Python number"),
    ("view = X[1:]", "np.add(view, 1, out=x[1:])", "shares memory"),
]


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize(("before", "expression", "advice"), REFUSED)
def test_refusals_name_the_line(before, expression, advice, has_source, tmp_path):
    text = f"{before}\ndef f(x):\n    return {expression}\njit(f)(X)"
    with pytest.raises(irkit.IrkitError, match=advice) as caught:
        run(text, irkit.jit, tmp_path / "story.py" if has_source else None)
    assert caught.value.place.line == 3 or (not has_source and caught.value.place.line == 2)


@pytest.mark.parametrize("statement", ["print(x)", "global K; K += 1", "LOG.append(1)", "x = x + np.random.rand()"])
def test_what_a_method_with_no_source_changes_is_refused(statement):
    text = f"K, LOG = 0, []\nclass A:\n def run(self, x):\n  {statement}\n  return x\njit(lambda x: A().run(x))(X)"
    with pytest.raises(irkit.IrkitError, match="define it in a file"):
        run(text, irkit.jit)


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("try:", "except IndexError: return x"),
        ("try:", "except LookupError as error: raise KeyError from error"),
        ("try:", "finally: x[0] += 1"),
        ("with contextlib.suppress(IndexError):", ""),
    ],
)
def test_an_error_on_values_that_the_function_handles_is_refused(opening, closing, has_source, tmp_path):
    text = f"def f(x, i):\n {opening}\n  return x[i]\n {closing}\nf = jit(f)\nsee(f(X, I))\n"
    file = tmp_path / "story.py" if has_source else None
    assert_alike(run(text, irkit.jit, file), run(text, lambda function: function))
    with pytest.raises(irkit.IrkitError, match="handles this IndexError") as caught:
        run(f"{text}f(X, I + 1)", irkit.jit, file)
    assert caught.value.place.line == 3 and not isinstance(caught.value, IndexError)


def test_a_file_that_was_edited_is_not_believed(tmp_path):
    file = tmp_path / "story.py"
    edit = f"open({str(file)!r}, 'w').write('def f(x): return x - 1')"
    assert_alike(run(f"def f(x): return x + 1\n{edit}\nsee(jit(f)(X))", irkit.jit, file), [(X + 1,)])


def test_an_error_on_values_names_the_line():
    def f(x, i):
        y = x[i % 4]
        return y + x[i]

    with pytest.raises(IndexError, match="out of bounds") as caught:
        irkit.jit(f)(X, np.array([9]))
    assert caught.value.place[:2] == (__file__, f.__code__.co_firstlineno + 2)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), IndexError)


def test_indices_that_cannot_be_out_of_range_are_not_checked(monkeypatch):
    from irkit.frontend.tracing import checks

    def f(x, i):
        y = x[i % 4] + x[np.clip(i, 0, 3)] + x[i & 3] + x[x.argmax()] + x[np.argsort(x)] + np.interp(x, x, x)
        return irkit.fori_loop(0, 4, lambda n, s: s + x[n], y)

    monkeypatch.setattr(checks, "check", None)
    assert_alike(irkit.jit(f, "interp")(X, np.arange(4) * 3), f(X, np.arange(4) * 3))


def test_state_that_keeps_changing_stops_being_traced(traces):
    state = {"rate": 1.0, "steps": 0, "log": [], "weights": X}

    def step(x):
        state["steps"] += 1
        state["log"].append(x.sum())
        return x * np.sqrt(state["rate"]) * 0.9 ** state["steps"] + state["weights"]

    f = irkit.jit(step, "interp")
    for _ in range(30):
        f(X)
        state["rate"] *= 0.9
        state["weights"] = state["weights"] + 1
    assert len(traces) == 2 and len(state["log"]) == state["steps"] == 30


@irkit.jit
def decorated(x):
    return x + 1


def scaled(by, x):
    return x * by


def test_it_pickles():
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    bound = irkit.jit(scaled, constants={0: X})
    bound(X)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_alike(pool.map(decorated, [X, -X]) + pool.map(bound, [X]), [X + 1, 1 - X, X * X])
