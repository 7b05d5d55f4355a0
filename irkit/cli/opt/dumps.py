"""Instruments that show the IR: around each pass, as a diff, and at each firing of a rule."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from irkit.core.diagnostics import IrkitError, explaining, place_of, report, suggestion
from irkit.core.diffs import compare_lines
from irkit.core.files import write_whole
from irkit.core.passes import Instrument, leaves
from irkit.core.rewrite import Firing, observing_rewrites
from irkit.core.xdsl_fixes.speedups.printer import FastPrinter

Print = Callable[..., str]


def _symbol(op: Operation) -> str | None:
    name = op.get_attr_or_prop("sym_name")
    return name.data if isinstance(name, StringAttr) else None


def _ancestry(op: Operation) -> list[Operation]:
    """From the module down to the op."""
    chain = [op]
    while parent := chain[0].parent_op():
        chain.insert(0, parent)
    return chain


def _running(passes: Sequence[ModulePass], named: Sequence[str]) -> set[str]:
    running = {step.name for step in leaves(passes)}
    for name in named:
        if name not in running:
            raise IrkitError(f"'{name}' is not a pass that runs{suggestion(name, running)}")
    return running


def print_remarks(passes: Sequence[ModulePass], named: Sequence[str]) -> Instrument:
    running = _running(passes, named)
    return lambda step, op: explaining(report) if step.name in (named or running) else nullcontext()


class Dumper:
    """`--mlir-print-ir-*`."""

    def __init__(self, options: argparse.Namespace, passes: Sequence[ModulePass], show: Print) -> None:
        running = _running(passes, [*options.mlir_print_ir_before, *options.mlir_print_ir_after])
        self.show = show
        self.before = running if options.mlir_print_ir_before_all else set(options.mlir_print_ir_before)
        self.after = running if options.mlir_print_ir_after_all else set(options.mlir_print_ir_after)
        self.only_changes = options.mlir_print_ir_after_change
        self.failures = options.mlir_print_ir_after_failure
        self.whole_module = options.mlir_print_ir_module_scope
        self.folder: Path | None = options.mlir_print_ir_tree_dir
        self.dump_counts: dict[Operation, int] = {}
        if not self.after and (self.only_changes or not (self.before or self.failures)):
            self.after = running

    @contextmanager
    def __call__(self, step: ModulePass, op: Operation) -> Iterator[None]:
        title = type(step).__name__
        if step.name in self.before:
            self.dump(f"Before {title}", step, op)
        original = self.show(op) if self.only_changes else None
        try:
            yield
        except Exception:
            if self.failures or step.name in self.after:  # custom syntax may take the op's validity for granted
                self.dump(f"After {title} Failed", step, op, generic=True)
            raise
        if step.name in self.after and not (self.only_changes and self.show(op) == original):
            self.dump(f"After {title}", step, op)

    def dump(self, title: str, step: ModulePass, op: Operation, **style: bool) -> None:
        symbol = _symbol(op)
        scope = f" ('{op.name}' operation{f': @{symbol}' if symbol else ''})" if self.whole_module else ""
        ir = self.show(_ancestry(op)[0] if self.whole_module else op, **style)
        text = f"// -----// IR Dump {title} ({step.name}){scope} //----- //\n{ir}\n"
        if self.folder:
            write_whole(self.next_file(self.folder, step, op), text.encode())
        else:
            sys.stderr.write(text)

    def next_file(self, folder: Path, step: ModulePass, op: Operation) -> Path:
        """MLIR's layout: a folder for each op, and files numbered by how many dumps each of those ops has had."""
        self.dump_counts[op] = self.dump_counts.get(op, -1) + 1
        numbers = []
        for outer in _ancestry(op):
            folder /= re.sub(r"[^\w$-]", "_", f"{outer.name}_{_symbol(outer) or 'no-symbol-name'}")
            numbers.append(str(self.dump_counts.setdefault(outer, 0)))
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise IrkitError(f"cannot create {folder}: {error.strerror}") from None
        return folder / f"{'_'.join(numbers)}_{step.name}.mlir"


@contextmanager
def print_diff(show: Print, step: ModulePass, op: Operation) -> Iterator[None]:
    before = show(op).splitlines()
    yield
    after = show(op).splitlines()
    if after != before:
        lines = [f"// -----// IR Diff After {type(step).__name__} ({step.name}) //----- //", *_diff(before, after)]
        print("\n".join(lines) + "\n", file=sys.stderr)


def _diff(before: list[str], after: list[str]) -> Iterator[str]:
    for group in compare_lines(before, after).get_grouped_opcodes():
        yield f"@@ -{group[0][1] + 1} +{group[0][3] + 1} @@"
        for tag, old_start, old_end, new_start, new_end in group:
            if tag != "equal":
                yield from (f"-{line}" for line in before[old_start:old_end])
            yield from (f"{' ' if tag == 'equal' else '+'}{line}" for line in after[new_start:new_end])


@contextmanager
def print_firings(step: ModulePass, op: Operation) -> Iterator[None]:
    printer = FastPrinter(elide=16)  # one for the whole pass, so that a value keeps its name from firing to firing

    def line(sign: str, op: Operation) -> str:
        start = printer.output.tell()
        if op.regions:
            printer.print_string(f"{op.name} ...")
        else:
            printer.print_op(op)
        printer.output.seek(start)
        return f"  {sign} {printer.output.read()}"

    def show(firing: Firing) -> None:
        lines = [f"{place_of(firing.op.location) or '<unknown>'}: {step.name}: {firing.rule} fired"]
        lines += [] if firing.op.parent else [line("-", firing.op)]
        print("\n".join(lines + [line("+", new) for new in firing.new]), file=sys.stderr)

    with observing_rewrites(show):
        yield
