"""`irkit-opt`: reads IR, runs passes over it, and writes the result."""

from __future__ import annotations

import argparse
import gc
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from irkit.builtin import registry_with
from irkit.cli.command import run_command
from irkit.cli.opt.dumps import Dumper, print_diff, print_firings, print_remarks
from irkit.cli.opt.flags import SPLIT_MARKER, parse_flags, requested_pipeline
from irkit.cli.opt.listings import listing
from irkit.cli.opt.reports import Statistics, Timer
from irkit.core.diagnostics import Diagnostic, IrkitError, handling, line_at
from irkit.core.expectations import expectations_in, mismatches
from irkit.core.files import write_whole
from irkit.core.forks import collector_paused
from irkit.core.passes import Instrument, build_pipeline, leaves, pipeline_text, run_pipeline
from irkit.core.registry import Registry
from irkit.core.reproducer import local_reproducer, recorded_pipeline, reproducer, written_on_failure
from irkit.core.source import decode, read_text
from irkit.core.text import parse_module, print_ir, require_roundtrip
from irkit.core.verify import verify


class _Driver:
    """One run of the command."""

    def __init__(self, options: argparse.Namespace, registry: Registry) -> None:
        self.registry = registry
        self.options, self.timer, self.statistics = options, Timer(), Statistics()
        self.context = registry.context(
            allow_unregistered=options.allow_unregistered_dialect, placements=options.placements
        )
        self.show = partial(
            print_ir,
            generic=options.mlir_print_op_generic,
            locations=options.mlir_print_debuginfo,
            elide=options.mlir_elide_elementsattrs_if_larger,
        )
        self.emit: Callable[[ModuleOp], str | bytes] = self.show
        if options.emit != "mlir":
            from irkit.backends.targets import emitter

            self.emit = emitter(registry, options.emit)
        # A mistake in the pipeline should not wait for standard input.
        self.passes = build_pipeline(registry, requested_pipeline(options, registry), options.placements)
        self.file = "<stdin>" if options.file == "-" else options.file
        self.text = decode(sys.stdin.buffer.read(), self.file) if options.file == "-" else read_text(Path(self.file))
        if options.run_reproducer:
            self.passes = build_pipeline(registry, recorded_pipeline(self.text, self.file))
        self.instruments = list(self._instruments())
        if options.input and not options.verify_semantics:
            raise IrkitError("--input is for --verify-semantics")
        if options.html_report and options.split_input_file:
            raise IrkitError("a report is of one program, so --html-report cannot go with --split-input-file")
        if not self.passes and (options.html_report or options.verify_semantics or options.mlir_generate_reproducer):
            raise IrkitError("a report, a reproducer or a semantic check needs a pipeline")

    def _instruments(self) -> Iterator[Instrument]:
        """Outermost first. The timer goes inside them all."""
        options = self.options
        if options.mlir_pass_pipeline_local_reproducer:
            if not options.mlir_pass_pipeline_crash_reproducer:
                raise IrkitError("a local reproducer needs --mlir-pass-pipeline-crash-reproducer=FILE")
            yield partial(local_reproducer, options.mlir_pass_pipeline_crash_reproducer)
        if any(value for name, value in vars(options).items() if name.startswith("mlir_print_ir_")):
            yield Dumper(options, self.passes, self.show)
        if options.print_ir_diff:
            yield partial(print_diff, self.show)
        if options.debug_rewrites:
            yield print_firings
        if options.remarks is not None:
            yield print_remarks(self.passes, list(filter(None, options.remarks.split(","))))
        if options.mlir_pass_statistics:
            yield self.statistics

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def run(self) -> int:
        options = self.options
        if options.dump_pass_pipeline:
            count = len(list(leaves(self.passes)))
            print(f"Pass Manager with {count} passes:\n{pipeline_text(self.passes)}\n", file=sys.stderr)
        process = self.check_diagnostics if options.verify_diagnostics else self.report_diagnostics
        outputs = [process(chunk, first_line) for chunk, first_line in _chunks(self.text, options.split_input_file)]
        data = f"{options.split_input_file or SPLIT_MARKER}\n".encode().join(output or b"" for output in outputs)
        failed = None in outputs
        if options.output == "-":
            sys.stdout.buffer.write(data)
            sys.stdout.flush()
        elif not failed:
            write_whole(Path(options.output), data)
        if options.mlir_pass_statistics:
            print(self.statistics.report(self.passes), file=sys.stderr)
        if options.mlir_timing:
            print(self.timer.report(self.passes), file=sys.stderr)
        return int(failed)

    def print_diagnostic(self, diagnostic: Diagnostic, source_line: str | None = None) -> None:
        print(diagnostic.text(line_at(diagnostic.place, self.file, self.lines) or source_line), file=sys.stderr)

    def print_error(self, error: IrkitError) -> None:
        self.print_diagnostic(error.diagnostic, error.source_line)
        for note in (*error.related, *(Diagnostic("note", text) for text in error.notes)):
            self.print_diagnostic(note)

    def report_diagnostics(self, chunk: str, first_line: int) -> bytes | None:
        """The output, or None on failure."""
        try:
            with handling(self.print_diagnostic):
                return self.transform(chunk, first_line)
        except IrkitError as error:
            self.print_error(error)
            return None

    def check_diagnostics(self, chunk: str, first_line: int) -> bytes | None:
        """The output, which is empty after an expected error, or None if the diagnostics are not as expected."""
        try:
            expectations = expectations_in(chunk, self.file, first_line)
        except IrkitError as error:
            self.print_error(error)
            return None
        output, produced = b"", list[Diagnostic]()
        try:
            with handling(produced.append):
                output = self.transform(chunk, first_line)
        except IrkitError as error:
            produced += [error.diagnostic, *error.related]
        # A warning without a place is about the command line, not about the input.
        complaints = mismatches(expectations, [x for x in produced if x.place or x.severity != "warning"])
        for complaint in complaints:
            self.print_diagnostic(complaint)
        return None if complaints else output

    def transform(self, chunk: str, first_line: int) -> bytes:
        with self.timer.timing("Parser"):
            module = parse_module(self.context, chunk, self.file, first_line)
            verify(module)
        if self.options.verify_roundtrip:
            require_roundtrip(self.context, module)
        if self.passes:
            self.run_passes(module)
        with self.timer.timing("Output"):
            output = self.emit(module)
        return output.encode() if isinstance(output, str) else output

    def watchers(self, module: ModuleOp, stack: ExitStack) -> Iterator[Instrument]:
        """The instruments that follow one module, and that are slow to import."""
        options = self.options
        if options.verify_semantics:
            from irkit.analysis.entry import entry_point, signature_of
            from irkit.cli.arrays import load_arrays
            from irkit.frontend.semantics import SemanticCheck
            from irkit.frontend.semantics.sandbox import Sandbox

            inputs = options.input and load_arrays(options.input, signature_of(entry_point(module)))
            asked = options.mlir_pass_pipeline_crash_reproducer
            yield SemanticCheck(self.registry, Sandbox(options.plugins), module, inputs, reproduces=not asked)
        if options.html_report:
            from irkit.explorer import Recorder

            yield (recorder := Recorder(self.registry, module, self.file, self.text))
            stack.push(lambda error, *_: write_whole(options.html_report, recorder.page(finished=not error).encode()))

    def run_passes(self, module: ModuleOp) -> None:
        options = self.options
        whole = partial(reproducer, module, self.passes, verify_each=options.verify_each)
        if options.mlir_generate_reproducer:
            write_whole(options.mlir_generate_reproducer, whole())
        with ExitStack() as stack:
            if options.mlir_pass_pipeline_crash_reproducer and not options.mlir_pass_pipeline_local_reproducer:
                stack.enter_context(written_on_failure(options.mlir_pass_pipeline_crash_reproducer, whole()))
            instruments: list[Instrument] = [*self.instruments, *self.watchers(module, stack), self.timer]
            run_pipeline(self.context, module, self.passes, verify_each=options.verify_each, instruments=instruments)
            if not options.verify_each:
                verify(module)
        if options.verify_roundtrip:
            require_roundtrip(self.context, module)


def _chunks(text: str, marker: str | None) -> Iterator[tuple[str, int]]:
    """Each with the line of the file that it starts on. A longer row of dashes is only a comment."""
    line = 1
    for chunk in re.split(re.escape(marker) + "(?!-)", text) if marker else [text]:
        yield chunk, line
        line += chunk.count("\n")


def _run(argv: Sequence[str]) -> int:
    options = parse_flags(argv)
    with collector_paused():
        registry = registry_with(options.plugins)
        if options.help is not None or options.list_passes or options.show_dialects:
            print(listing(options, registry))
            return 0
        return _Driver(options, registry).run()


def main(argv: Sequence[str] | None = None) -> int:
    if argv is not None:
        return run_command(partial(_run, argv))
    # The process is about to end, and collecting its IR first would take a tenth of the whole run.
    gc.disable()
    status = run_command(partial(_run, sys.argv[1:]))
    gc.freeze()
    return status
