"""The process around a program: forks, the floating-point mode, threads, memory and signals."""

import ctypes
import gc
import os
import platform
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from support import build

import irkit
from irkit.core import threads
from irkit.core.interrupts import keep_interrupts
from irkit.core.machine import host
from irkit.core.text import print_ir

NEGATE = print_ir(build(lambda b, x: b.apply("neg", x), (3,)))
FORKING = f"""
import gc, os, signal, threading, time
import numpy as np
import irkit

def compile_for_ever():
    while True:
        irkit.compile({NEGATE!r}, cache=False)

for _ in range(2):
    threading.Thread(target=compile_for_ever, daemon=True).start()
for pause in (0.02, 0.1, 0.01, 0.03, 0.02):  # the first falls among the imports
    time.sleep(pause)
    if not (child := os.fork()):
        signal.alarm(60)
        right = irkit.compile({NEGATE!r}, cache=False)(np.ones(3, "f4"))[0] == -1
        os._exit(0 if right and gc.isenabled() else 1)
    if os.waitpid(child, 0)[1]:
        os._exit(1)
os._exit(0)
"""


def test_a_fork_while_other_threads_compile():
    assert subprocess.run([sys.executable, "-c", FORKING]).returncode == 0


@contextmanager
def float_mode(bits):
    libm, before, mode = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(before)
    libm.fesetenv((ctypes.c_uint32 * 8)(*before[:7], before[7] | bits))
    try:
        yield
        libm.fegetenv(mode)
    finally:
        libm.fesetenv(before)
    assert mode[7] & bits == bits


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it sets bits of MXCSR")
@pytest.mark.parametrize("bits", [0x8040, 0x2000, 0x4000], ids=["flush", "down", "up"])
@pytest.mark.parametrize("target", ["interp", "llvm", "opencl", "arm64", "rdna3"])
def test_the_callers_float_mode_changes_nothing(target, bits):
    type = f"tensor<{1 << 18 if target == 'llvm' else 64}xf32>"
    text = f"""func.func @main(%x: {type}) -> {type} {{
      %small = tn.constant 1.0e-39 : {type}
      %third = tn.constant 0.3 : {type}
      %folded = tn.mul %small, %third : {type}
      %0 = tn.mul %x, %third : {type}
      %1 = tn.add %0, %folded : {type}
      func.return %1 : {type}
    }}"""
    x = np.resize(np.float32([1e-39, 1e-38, 0.7, 1.9]), 1 << 18 if target == "llvm" else 64)
    want = x * np.float32(0.3) + np.float32(1e-39) * np.float32(0.3)
    with float_mode(bits):
        program = irkit.compile(text, target, cache=False)
        got = [program(x) for _ in range(3)]
    assert all(each.tobytes() == want.tobytes() for each in got)


@pytest.mark.parametrize(
    ("kind", "own", "root", "files", "cores"),
    [
        ("cgroup2 cgroup2 rw", "0::/", "/", {"cpu.max": "200000 100000"}, 2),
        ("cgroup2 cgroup2 rw", "0::/a/b", "/", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("cgroup2 cgroup2 rw", "0::/a", "/", {"a/cpu.max": "max 100000"}, threads.MOST_THREADS),
        ("cgroup x rw,cpu,cpuacct", "3:cpu,cpuacct:/docker/1", "/docker/1", {"cpu.cfs_quota_us": "500"}, 1),
        ("cgroup x rw,cpu", "3:cpu:/", "/", {"cpu.cfs_quota_us": "-1"}, threads.MOST_THREADS),
    ],
)
def test_a_cpu_quota_is_found(tmp_path, kind, own, root, files, cores):
    (tmp_path / "cgroup").write_text(f"7:memory:/x\n{own}\n")
    (tmp_path / "mountinfo").write_text(
        f"1 0 0:1 / / rw - ext4 /dev/a rw\n2 1 0:2 {root} {tmp_path}/m rw shared:4 - {kind}\n"
    )
    for name, text in (files | {"cpu.cfs_period_us": "100000"}).items():
        (tmp_path / "m" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "m" / name).write_text(text + "\n")
    assert threads.cpu_quota(tmp_path) == cores


def test_the_default_number_of_threads(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: 3)
    monkeypatch.delenv("IRKIT_NUM_THREADS", raising=False)
    assert host().threads == 3
    monkeypatch.setenv("IRKIT_NUM_THREADS", "5")
    assert host().threads == 5
    for text in ("0", "many", "1000"):
        monkeypatch.setenv("IRKIT_NUM_THREADS", text)
        with pytest.raises(irkit.IrkitError, match="IRKIT_NUM_THREADS must be"):
            irkit.compile(NEGATE)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_dropped_program_leaves_nothing():
    code = f"""import irkit
def kib_after(count):
    for _ in range(count):
        irkit.compile({NEGATE!r})
    return int(open("/proc/self/statm").read().split()[1]) * 4
print(-kib_after(100) + kib_after(500))"""
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 1000


def test_ctrl_c_in_a_finaliser_is_not_lost(monkeypatch):
    class Unlucky:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(sys, "unraisablehook", sys.__unraisablehook__)
    keep_interrupts.__wrapped__()
    with pytest.raises(KeyboardInterrupt):
        Unlucky(), Unlucky()
        gc.collect()


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': (), 'fortran_order': False, 'shape': (3,)}",
        "{'descr': [('a',)], 'fortran_order': False, 'shape': (3,)}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (1099511627776,)}",
        "{1: 2, 'a': 3}",
        "[" * 400,
        "-" * 5000 + "1",
    ],
    ids=lambda header: header[:20],
)
def test_a_broken_npy_header(tmp_path, capsys, header):
    from irkit.cli.run import main

    Path(program := tmp_path / "in.mlir").write_text(NEGATE)
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode())
    assert main([str(program), "--input", str(tmp_path / "x.npy")]) == 1
    assert "x.npy is not a plain .npy array" in capsys.readouterr().err
