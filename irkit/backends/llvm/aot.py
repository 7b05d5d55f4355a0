"""Ahead-of-time output: an object file with the thread pool in it, and its assembly."""

from __future__ import annotations

import re

from xdsl.dialects.builtin import ModuleOp

from irkit.backends.aot import programs_in
from irkit.backends.llvm.native import as_written, parse
from irkit.backends.llvm.runtime import pool_source
from irkit.backends.llvm.text import print_llvm
from irkit.core.signature import LAUNCH
from irkit.passes.set_target import target_of


def emit_assembly(module: ModuleOp) -> str:
    """Without the thread pool, which would only be in a reader's way."""
    target, parsed = parse(print_llvm(module), target_of(module))
    with as_written(target_of(module)):
        return target.emit_assembly(parsed)


def emit_object(module: ModuleOp) -> bytes:
    """Only the programs are exported. The pool is weak, so all the objects in one executable share one."""
    machine, programs = target_of(module), programs_in(module)
    text = re.sub(rf'^declare void @"{LAUNCH}".*$', "", print_llvm(module), flags=re.MULTILINE)
    target, parsed = parse(text + pool_source(machine.arch), machine)
    for function in parsed.functions:
        if not function.is_declaration and function.name not in programs:
            function.linkage = "weak_odr" if function.name == LAUNCH else "internal"
    with as_written(machine):
        return target.emit_object(parsed)


def emit_pool(module: ModuleOp) -> bytes:
    """The thread pool alone, for objects that come without one."""
    machine = target_of(module)
    target, parsed = parse(pool_source(machine.arch), machine)
    for name in ("irkit.forget_workers", "irkit.exchange_mode"):
        parsed.get_function(name).linkage = "internal"
    return target.emit_object(parsed)
