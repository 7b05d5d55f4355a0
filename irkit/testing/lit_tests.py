"""A failure as a lit test, which fails until the pass is mended."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from irkit.core.extensions import is_file_plugin
from irkit.core.passes import pipeline_text
from irkit.core.text import print_ir
from irkit.testing.reducer import Failure


def lit_test(module: ModuleOp, failure: Failure, plugins: Sequence[str], folder: Path) -> str:
    """`folder` is where the test will be saved."""
    named = [f"%S/{shlex.quote(os.path.relpath(x, folder))}" if is_file_plugin(x) else x for x in plugins]
    flags = [f"--load-pass-plugin={plugin}" for plugin in named]
    flags += ["-p", shlex.quote(pipeline_text(failure.passes))]
    if failure.is_miscompile:
        flags.append("--verify-semantics")
    summary = " ".join(failure.message.split()).replace("RUN:", "RUN")
    return f"// RUN: irkit-opt %s {' '.join(flags)}\n// The last pass goes wrong: {summary}\n\n{print_ir(module)}"
