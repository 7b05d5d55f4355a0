"""`irkit-fuzz`: runs random programs through pipelines, compares with the interpreter, and reduces what fails."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tqdm import tqdm

from irkit.builtin import registry_with
from irkit.cli.command import add_extension_flags, run_command
from irkit.core.files import write_whole
from irkit.core.passes import build_pipeline
from irkit.frontend.semantics.sandbox import Sandbox
from irkit.frontend.semantics.trials import REFERENCE
from irkit.testing.fuzz import KINDS, random_module
from irkit.testing.lit_tests import lit_test
from irkit.testing.reducer import FailureFinder, Reducer


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="irkit-fuzz", description=__doc__)
    parser.add_argument("-n", "--count", type=int, default=100, help="how many programs (default: 100)")
    parser.add_argument("--seed", type=int, default=0, help="of the first; each next one has the next")
    parser.add_argument("--kind", action="append", choices=list(KINDS), help="of program (default: all, in turn)")
    parser.add_argument("--target", action="append", default=[], help="test its pipeline; may repeat (default: llvm)")
    parser.add_argument("-p", "--pass-pipeline", action="append", default=[], metavar="PIPELINE", help="or this one")
    parser.add_argument("-o", dest="folder", type=Path, default=Path(), help="for the reduced tests (default: here)")
    add_extension_flags(parser)
    return parser


def _run(options: argparse.Namespace) -> int:
    registry, kinds, failed = registry_with(options.plugins), options.kind or list(KINDS), 0
    targets = options.target or ([] if options.pass_pipeline else ["llvm"])
    for on_device in filter(None, (registry.targets[x].on_device for x in targets)):
        on_device(None)  # a missing driver is no fault of a pass
    # By itself the interpreter is the reference. What it can test is the way down to `uop`.
    texts = [
        "lower-to-uop" if x == REFERENCE else registry.targets[x].pipeline for x in targets
    ] + options.pass_pipeline
    pipelines = [build_pipeline(registry, text, options.placements) for text in texts]
    finder = FailureFinder(registry, Sandbox(options.plugins))
    for seed in tqdm(range(options.seed, options.seed + options.count), unit="program", disable=None):
        module = random_module(kind := kinds[seed % len(kinds)], seed)
        for n, passes in enumerate(pipelines):
            if not (failure := finder.first(module, passes, check_from=len(passes) - 1, strict=True)):
                continue
            failure = finder.first(module, passes, strict=True) or failure  # a race need not show twice
            reducer = Reducer(registry, module, failure.passes, partial(finder.persists, failure))
            reducer.run()
            failure = finder.first(reducer.module, reducer.passes) or failure
            options.folder.mkdir(parents=True, exist_ok=True)
            path, failed = options.folder / f"fuzz-{kind}-{seed}-{n}.mlir", failed + 1
            write_whole(path, lit_test(reducer.module, failure, options.plugins, options.folder).encode())
            tqdm.write(f"{path}: '{failure.passes[-1].name}' goes wrong: {failure.message}", sys.stderr)
    print(f"{options.count * len(pipelines) - failed} passed, {failed} failed")
    return int(failed > 0)


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(lambda: _run(_parser().parse_args(argv)))
