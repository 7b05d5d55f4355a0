"""Ctrl-C stops every command, and a program that would never end."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import irkit
from irkit.backends import stopping
from irkit.backends.llvm.program import NativeProgram

DOUBLING = """
func.func @main(%start: tensor<i32>) -> tensor<i32> {
  %limit = tn.constant 1000 : tensor<i32>
  %0 = tn.while (%x = %start) {
    %small = tn.lt %x, %limit : tensor<i1>
    tn.yield %small
  } do (%x: tensor<i32>) {
    %twice = tn.add %x, %x : tensor<i32>
    tn.yield %twice
  }
  func.return %0 : tensor<i32>
}"""
COUNTING = """
func.func @main(%n: tensor<i32>) -> tensor<i32> {
  %zero = tn.constant 0 : tensor<i32>
  %one = tn.constant 1 : tensor<i32>
  %0, %1 = tn.while (%i = %zero, %total = %zero) {
    %more = tn.lt %i, %n : tensor<i1>
    tn.yield %more
  } do (%i: tensor<i32>, %total: tensor<i32>) {
    %2, %3 = tn.while (%j = %zero, %sum = %total) {
      %more = tn.lt %j, %n : tensor<i1>
      tn.yield %more
    } do (%j: tensor<i32>, %sum: tensor<i32>) {
      %4 = tn.add %j, %one : tensor<i32>
      %5 = tn.add %sum, %one : tensor<i32>
      tn.yield %4, %5
    }
    %6 = tn.add %i, %one : tensor<i32>
    tn.yield %6, %3
  }
  func.return %1 : tensor<i32>
}"""
WITHOUT_KERNELS = """
uop.program @main(%on: memref<1xi1>) -> () {
  %0 = uop.constant 0 : index
  uop.while () {
    %1 = uop.load %on[%0] : i1
    uop.yield %1
  } do () {
    uop.yield
  }
}"""
STUCK_KERNEL = """
uop.kernel @spin(%y: memref<1xi32>) {
  %0 = uop.constant 0 : index
  %one = uop.constant 1 : i32
  %on = uop.constant true : i1
  uop.while () {
    uop.yield %on
  } do () {
    uop.store %one, %y[%0]
    uop.yield
  }
}
uop.program @main() -> (%y: memref<1xi32>) {
  uop.launch @spin(%y)
}"""


def assert_stops(program, *args):
    (timer := threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            program(*args)
    finally:
        timer.cancel()


@pytest.mark.parametrize("target", ["interp", "llvm", "opencl", "arm64", "rdna3"])
def test_a_stuck_program_stops_and_can_be_called_again(target):
    program = irkit.compile(DOUBLING, target)
    assert program(1) == 1024
    assert_stops(program, 0)
    assert program(3) == 1536


@pytest.mark.parametrize("target", ["interp", "arm64", "rdna3"])
def test_an_emulator_stops_inside_a_kernel(target):
    if isinstance(program := irkit.compile(STUCK_KERNEL, target), NativeProgram):
        pytest.skip("this machine needs no emulator")
    assert_stops(program)


def test_work_never_begins_after_an_interrupt(monkeypatch):
    """It would write to the temporaries of the next call."""
    late, done = [], []

    def interrupted_start(function, args):
        late.append(function)
        raise KeyboardInterrupt

    monkeypatch.setattr(stopping, "start_new_thread", interrupted_start)
    with pytest.raises(KeyboardInterrupt):
        stopping.run_stoppably(lambda: done.append(1), lambda: None)
    late[0]()
    assert not done


@pytest.mark.parametrize("target", ["llvm", "arm64"])
def test_counted_loops_that_would_take_centuries_stop(target):
    program = irkit.compile(COUNTING, target)
    assert program(1500) == 1500**2
    assert_stops(program, 2**31 - 1)


def test_a_loop_without_kernels_stops():
    assert_stops(irkit.compile(WITHOUT_KERNELS), np.ones(1, bool))


def test_profiling_stops():
    assert_stops(irkit.compile(DOUBLING).profile, [np.array(1, "i4")], 10**6)


def test_a_handler_may_call_a_program_and_let_the_stuck_one_go_on():
    program, results = irkit.compile(DOUBLING), []

    def handler(*_):
        results.append(program(5))
        if len(results) == 2:
            raise KeyboardInterrupt
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()

    signal.signal(signal.SIGINT, handler)
    assert_stops(program, 0)
    assert results == [1280, 1280]


def interrupted(folder, *words, wait=0.0):
    """Ctrl-C comes once the command has opened its input, which is a pipe."""
    os.mkfifo(pipe := folder / "in.mlir")
    process = subprocess.Popen([sys.executable, "-m", "irkit.cli", *words, pipe], cwd=folder, stderr=subprocess.PIPE)
    try:
        with pipe.open("w") as file:
            if wait:
                file.write(STUCK_KERNEL)
                file.close()
                time.sleep(wait)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1] == b""
    finally:
        process.kill()
    assert process.returncode in (-signal.SIGINT, 130) and os.listdir(folder) == ["in.mlir"]


@pytest.mark.parametrize("command", ["opt -o out", "mc -o out", "reduce -p cse", "update-checks"])
def test_a_command_ends_quietly(tmp_path, command):
    interrupted(tmp_path, *command.split())


def test_a_command_ends_even_inside_a_kernel(tmp_path):
    irkit.compile(STUCK_KERNEL)  # into the cache, so that the command soon gets there
    interrupted(tmp_path, "run", "--output=y.npy", wait=1.5)
