"""`constants=` gives the values at the time of binding, and copies only what could change."""

import numpy as np
import pytest

import irkit
from irkit.frontend.binding import snapshot


def layer(w, b, x):
    return x @ w + b


def arguments():
    return np.ones((200, 200), "f4"), np.ones(200, "f4"), np.ones((64, 200), "f4")


@pytest.mark.parametrize("target", ["interp", "llvm"])
def test_compile_keeps_the_values_that_it_was_given(target):
    w, b, x = arguments()
    program = irkit.compile(irkit.jit(layer).lower(w, b, x), target, constants={0: w, 1: b})
    w *= 2
    b *= 5
    assert (program(x) == 201).all()


def test_jit_keeps_them_for_shapes_that_it_meets_later():
    w, b, x = arguments()
    f = irkit.jit(layer, constants={0: w, 1: b})
    b *= 5
    assert (f(x) == 201).all()
    w *= 2
    assert (f(x) == 201).all() and (f(x[:3]) == 201).all()


def test_what_cannot_change_is_not_copied(tmp_path):
    owner = np.ones(9)
    np.save(tmp_path / "w.npy", owner)
    owner.setflags(write=False)
    for array in (owner, owner[2:], np.load(tmp_path / "w.npy", mmap_mode="r"), np.frombuffer(bytes(16))):
        assert snapshot(array) is array


def test_a_read_only_view_of_writable_memory_is_copied():
    for view in (np.ones(9)[2:], np.frombuffer(bytearray(16))):
        view.setflags(write=False)
        assert not np.shares_memory(snapshot(view), view)


@pytest.mark.parametrize("target", ["interp", "llvm"])
def test_masked_elements_are_refused(target):
    masked = np.ma.masked_less(np.arange(4.0), 2)
    text = irkit.jit(np.sum).lower(masked.data)
    with pytest.raises(irkit.IrkitError, match="argument 0 has masked elements"):
        irkit.compile(text, target)(masked)
    with pytest.raises(irkit.IrkitError, match="argument 0 has masked elements"):
        irkit.compile(text, target, constants={0: masked})
