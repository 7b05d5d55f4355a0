"""Compiles a module of the `llvm` dialect for this machine, a few functions at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from xdsl.dialects import llvm
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from irkit.analysis.entry import entry_point
from irkit.backends.aot import machine_code
from irkit.backends.llvm.jobs import Jobs
from irkit.backends.llvm.program import NativeProgram
from irkit.backends.llvm.runtime import compile_ahead
from irkit.backends.llvm.text import print_symbol, symbol
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import Machine, host, missing_here
from irkit.core.scopes import setting
from irkit.lowering.uop_to_llvm import ON_LOWERED
from irkit.passes.set_target import target_of

LEAST_BATCH = 12_000
"""Characters of LLVM IR. These take LLVM some 8 ms, and a job and its object cost 1 ms more."""
_REFERENCE = re.compile(r'@"(?!llvm\.)[^"]*"')


def _has_code(op: Operation) -> bool:
    return isinstance(op, llvm.FuncOp) and bool(op.body.blocks)


class _Build:
    """Where the batches end depends on their text alone, so a program always gets the same objects."""

    def __init__(self, jobs: Jobs) -> None:
        self.jobs, self.programs = jobs, list[NativeProgram]()
        self.batch: dict[str, str] = {}
        self.outside: dict[str, str] = {}
        """For each symbol so far, what a batch that only refers to it must say. Each has its own copy of a constant."""

    def add(self, op: Operation, machine: Machine) -> None:
        if missing_here(machine) or (isinstance(op, llvm.FuncOp) and symbol(op.sym_name.data) in self.outside):
            return
        name, text = print_symbol(op)
        self.outside[name] = _declaration(name) if _has_code(op) else text
        if _has_code(op):
            self.batch[name] = text
            if sum(map(len, self.batch.values())) >= LEAST_BATCH:
                self.start_batch(machine)

    def start_batch(self, machine: Machine) -> None:
        text = "\n".join(self.batch.values())
        others = [name for name in dict.fromkeys(_REFERENCE.findall(text)) if name not in self.batch]
        lines = [self.outside.get(name) or _declaration(name) for name in others]
        self.jobs.start("\n".join([*lines, text]), machine._replace(triple=host().triple))
        self.batch = {}

    def load(self, module: ModuleOp) -> NativeProgram:
        entry_point(module)  # first, since it says if there is nothing to run
        machine = target_of(module)
        if missing := missing_here(machine):
            raise IrkitError(
                f"this machine cannot run code for {', '.join(missing)}, which the module's target asks for"
            )
        for op in sorted(module.ops, key=_has_code):
            self.add(op, machine)
        if self.batch:
            self.start_batch(machine)
        self.programs.append(NativeProgram(machine_code(module)))
        return self.programs[-1]


def _declaration(name: str) -> str:
    """The type does not matter, since a call states its own."""
    return f"declare void {name}()"


@contextmanager
def overlapped_build() -> Iterator[Callable[[ModuleOp], NativeProgram]]:
    """LLVM starts on each function as soon as `uop-to-llvm` has made it."""
    compile_ahead()
    with Jobs() as jobs:
        build = _Build(jobs)
        with setting(ON_LOWERED, build.add):
            yield build.load
        objects = jobs.objects()
    for program in build.programs:
        program.link(objects)


def build_program(module: ModuleOp) -> NativeProgram:
    with overlapped_build() as load:
        return load(module)
