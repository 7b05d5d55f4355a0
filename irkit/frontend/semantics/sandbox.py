"""Runs IR of any level in a process of its own, since wrong code may crash or never end."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from irkit.builtin import DIALECTS, registry_with
from irkit.core.builder import ops_within
from irkit.core.diagnostics import IrkitError
from irkit.core.forks import collector_paused
from irkit.core.passes import build_pipeline, run_pipeline
from irkit.core.text import parse_module
from irkit.frontend.loading import load

_SERVE = f"import signal; signal.signal(signal.SIGINT, signal.SIG_DFL); from {__name__} import serve; serve()"
"""Ctrl-C reaches this process too, and ends it without a traceback."""


class Outcome(NamedTuple):
    """At most one is given."""

    results: Sequence[list[np.ndarray]] = ()
    """For each set of inputs."""
    refusal: str | None = None
    """Why the target could not take the IR."""
    failure: str | None = None
    """What went wrong while it ran."""
    too_slow: bool = False


@collector_paused()
def _finish_and_run(text: str, target: str, plugins: Sequence[str], inputs: Sequence[Sequence[np.ndarray]]) -> Outcome:
    """The rest of the way is the stock pipeline, unless a plugin's dialect needs the plugin's passes."""
    try:
        registry = registry_with(plugins)
        module, backend = parse_module(context := registry.context(), text), registry.targets[target]
        dialects = {op.dialect_name() for op in ops_within(module)}
        if dialects <= DIALECTS.keys():
            registry.placements.clear()
        run_pipeline(context, module, build_pipeline(registry, backend.pipeline), verify_each=False)
        program = load(backend, module).bind({})
    except IrkitError as error:
        return Outcome(refusal=error.message)
    try:
        return Outcome([program.run(program.checked([x.copy() for x in each])) for each in inputs])
    except IrkitError as error:
        return Outcome(failure=error.message)


def serve() -> None:
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a plugin prints must not get among the answers
    while requests.peek(1):
        pickle.dump(_finish_and_run(*pickle.load(requests)), answers)
        answers.flush()


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()


class Sandbox:
    def __init__(self, plugins: Sequence[str]) -> None:
        self.plugins = plugins
        self.process: Any = None

    def start(self) -> None:
        path = os.pathsep.join([str(Path(__file__).parents[3]), *sys.path])
        self.process = process = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": path},
        )
        self.stop = weakref.finalize(self, _end, process)

    def run(self, text: str, target: str, inputs: Sequence[Sequence[np.ndarray]], seconds: float) -> Outcome:
        if not self.process:
            self.start()
        (timer := threading.Timer(seconds, self.process.kill)).start()
        try:
            pickle.dump((text, target, self.plugins, inputs), self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status, self.process = self.process.wait(), None
            self.stop()
        finally:
            timer.cancel()
        if status == -signal.SIGKILL:
            return Outcome(too_slow=True)
        return Outcome(failure=f"it crashes ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})")
