"""LLVM compiles a program's functions on other threads, while Python lowers the next ones."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import build

import irkit
from irkit.backends.llvm import build as building
from irkit.backends.llvm import jobs
from irkit.core.forks import LLVM_LOCK
from irkit.frontend.checking import seeded_inputs


def chain(b, x):
    for name in ("tanh", "sin", "abs", "neg"):
        x = b.apply(name, b.dot(x, x, ((0,), (0,))))
    return x


@pytest.fixture
def module(monkeypatch):
    monkeypatch.setattr(building, "LEAST_BATCH", 1)
    monkeypatch.setattr(jobs, "MOST_JOBS", 3)
    return build(chain, (128, 128))


def objects_of(module):
    return irkit.compile(module, cache=False)._code.objects


def test_a_program_of_many_objects_runs_and_is_stored(module):
    program, reference = irkit.compile(module, cache=False), irkit.compile(module, "interp")
    inputs = [x / np.float32(64) for x in seeded_inputs(program.signature)]
    assert len(program._code.objects) > jobs.MOST_JOBS
    for each in (program, pickle.loads(pickle.dumps(program))):
        np.testing.assert_allclose(each(*inputs), reference(*inputs), rtol=1e-3, atol=1e-3)
    assert sum(kernel.launches for kernel in program.profile(inputs, 1)) > jobs.MOST_JOBS


def test_the_objects_do_not_depend_on_the_threads(module, monkeypatch):
    with ThreadPoolExecutor(3) as pool:
        raced = list(pool.map(objects_of, [module.clone() for _ in range(3)]))

    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert raced == [objects_of(module)] * 3


def test_an_interrupt_leaves_no_job_running(module, monkeypatch):
    started, start = [], jobs.Jobs.start

    def interrupted(self, text, machine):
        start(self, text, machine)
        started.extend(self._jobs)
        raise KeyboardInterrupt

    monkeypatch.setattr(jobs.Jobs, "start", interrupted)
    with pytest.raises(KeyboardInterrupt):
        objects_of(module)
    assert [job.is_due for job in started] == [False]
    assert not LLVM_LOCK._is_owned()
