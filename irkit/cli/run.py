"""`irkit-run`: compiles a program and runs it, and on request checks it and times it."""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from irkit.backends.program import Program
from irkit.builtin import default_registry, registry_with
from irkit.cli.arrays import load_arrays, save_arrays
from irkit.cli.command import add_extension_flags, extensions_of, run_command
from irkit.core.diagnostics import IrkitError
from irkit.core.extensions import Extensions
from irkit.core.files import write_whole
from irkit.core.registry import Registry
from irkit.core.timing import time_calls
from irkit.frontend.checking import first_difference, seeded_inputs
from irkit.frontend.compile import compile_with
from irkit.frontend.options import DEFAULT_TARGET, TUNING_SECONDS, Options

BENCHMARK_SECONDS = 0.5


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="irkit-run", description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", help="IR at any level, StableHLO included")
    parser.add_argument(
        "--target",
        default=DEFAULT_TARGET,
        help=f"one of {', '.join(default_registry().targets)} (default: %(default)s)",
    )
    parser.add_argument("--device", help="for opencl and cuda: a number from --list-devices, or a part of a name")
    parser.add_argument("--list-devices", action="store_true", help="list each target's devices, and exit")
    files: dict[str, Any] = {"action": "append", "type": Path, "default": []}
    parser.add_argument(
        "--input", metavar="X.npy", help="one for each argument (default: seeded random values)", **files
    )
    parser.add_argument("--output", metavar="Y.npy", help="one for each result (default: print a summary)", **files)
    parser.add_argument("--seed", type=int, default=0, help="for the random inputs")
    parser.add_argument("--check", action="store_true", help="compare the results with the interpreter's")
    parser.add_argument("--benchmark", action="store_true", help="time the program and each of its kernels")
    parser.add_argument("--threads", type=int, help="default: one for each core")
    tuning: dict[str, Any] = {"nargs": "?", "type": float, "const": TUNING_SECONDS, "default": 0}
    parser.add_argument(
        "--tune", metavar="SECONDS", help="search for better schedules (default: %(const)s s)", **tuning
    )
    parser.add_argument("--save-tuned", type=Path, metavar="FILE", help="where they go (default: NAME.tuned.mlir)")
    parser.add_argument("--no-cache", action="store_true", help="neither read nor write the compile cache")
    parser.add_argument("--dump-pass-pipeline", action="store_true", help="print the passes that would run, and exit")
    add_extension_flags(parser)
    return parser


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-2 else f"{seconds * 1e3:.1f} ms"


def _benchmark(program: Program, inputs: Sequence[np.ndarray]) -> None:
    times = time_calls(partial(program, *inputs), BENCHMARK_SECONDS)
    print(f"run: {_duration(statistics.median(times))} (median of {len(times)} calls)")
    if kernels := program.profile(inputs, min(len(times), 200)):
        print(f"{'kernel':24}{'launches':>9}{'time':>12}{'GFLOP/s':>10}{'GB/s':>9}")
    for name, launches, seconds, flops, traffic in kernels:
        print(
            f"{name:24}{launches:9}{_duration(seconds):>12}{flops / seconds / 1e9:10.1f}{traffic / seconds / 1e9:9.1f}"
        )


def _reference(file: Path, extensions: Extensions) -> Program:
    """The interpreter skips most passes, and so whatever was placed beside them."""
    kept = [x for x in extensions.placements if x.anchor in default_registry().pipelines["lower-to-interp"]]
    return compile_with(file, Options("interp", extensions._replace(placements=tuple(kept))))


def _list_devices(registry: Registry) -> int:
    """Each target numbers its own."""
    lines, faults = [], []
    for name in registry.targets:
        try:
            devices = listed() if (listed := registry.targets[name].devices) else ()
        except IrkitError as error:
            faults.append(error.message)
            continue
        for n, (title, machine) in enumerate(devices):
            groups = f"groups of {machine.group_size}" if machine.is_gpu else "CPU schedules"
            facts = [f"{machine.threads} compute units", groups, f"{machine.local_bytes // 1024} KiB of local memory"]
            lines.append(f"{n}: {title}\n   for {name}: {', '.join([*facts, *machine.features.split()])}")
    if not lines:
        raise IrkitError("; ".join(faults))
    print(*lines, sep="\n")
    return 0


def _run(options: argparse.Namespace) -> int:
    if options.list_devices:
        return _list_devices(registry_with(extensions_of(options).plugins))
    if not options.file:
        _parser().error("the following arguments are required: file")
    start = time.perf_counter()
    extensions = extensions_of(options)
    how = Options(options.target, extensions, options.threads, tune=options.tune, device=options.device)
    if options.dump_pass_pipeline:
        from irkit.core.passes import pipeline_text
        from irkit.frontend.pipeline import passes_for

        print(pipeline_text(passes_for(registry_with(extensions.plugins), how)))
        return 0
    program = compile_with(options.file, how, cache=not options.no_cache)
    compile_time, signature = time.perf_counter() - start, program.signature
    if program.tuned_ir:
        path = options.save_tuned or Path(f"{options.file.stem}.tuned.mlir")
        write_whole(path, program.tuned_ir.encode())
        print(f"tuned: the winning schedules are in {path}")
    if options.output and len(options.output) != len(signature.outputs):
        raise IrkitError(
            f"the program has {len(signature.outputs)} results, but --output was given {len(options.output)} times"
        )
    inputs = program.checked(load_arrays(options.input, signature) or seeded_inputs(signature, options.seed))
    results = program.run([array.copy() for array in inputs] if signature.donated else inputs)
    save_arrays(options.output, results)
    for n, result in enumerate(() if options.output else results):
        values = np.array2string(result.reshape(-1), threshold=8, max_line_width=200)
        print(f"result {n}: {result.dtype}{list(result.shape)} {values}")
    if options.check:
        if difference := first_difference(results, _reference(options.file, extensions).run(inputs)):
            print(f"error: '{options.target}' and 'interp' disagree: {difference}", file=sys.stderr)
            return 1
        print("check: the results agree with the interpreter's")
    if options.benchmark:
        print(f"compile: {_duration(compile_time)}")
        _benchmark(program, inputs)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(lambda: _run(_parser().parse_args(argv)))
