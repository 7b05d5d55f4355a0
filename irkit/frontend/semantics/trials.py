"""A program's reference results, and whether another version of the program, at any level, still gives them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from irkit.analysis.entry import INPUTS, entry_point, forget_separation, signature_of
from irkit.backends.program import Program
from irkit.backends.targets import by_dialect, by_machine
from irkit.builtin import DIALECTS
from irkit.core.builder import ops_within
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import host
from irkit.core.passes import build_pipeline, run_pipeline
from irkit.core.registry import Registry
from irkit.core.text import print_ir
from irkit.dialects.irkit import TARGET, TargetAttr, machine_in
from irkit.frontend.checking import seeded_inputs
from irkit.frontend.semantics.judge import Endless, Judge, special_inputs
from irkit.frontend.semantics.sandbox import Sandbox

REFERENCE = "interp"
"""The target that says what a program means."""
LARGEST_INTERPRETED = 1 << 11
"""Elements of arguments and results. Kernels on more are finished by the stock pipeline and run as machine code."""
PATIENCE = 20.0
"""In seconds, on top of a hundred times what the reference took."""


class Unchecked(IrkitError):
    """This version of the program cannot be run here."""


class Trials:
    def __init__(self, registry: Registry, sandbox: Sandbox, module: ModuleOp, inputs: Sequence[Any] | None) -> None:
        """Without inputs, there is a seeded set and one with special values."""
        self.registry, self.sandbox, reference = registry, sandbox, module.clone()
        passes = build_pipeline(registry, registry.targets[REFERENCE].pipeline)
        run_pipeline(registry.context(), reference, passes, verify_each=False)
        self.main_only = INPUTS in entry_point(reference).attributes
        """Whether its constants had been separated before, so that the reference is the main function alone."""
        signature, start = signature_of(entry_point(reference)), time.perf_counter()
        made_up = [seeded_inputs(signature), special_inputs(signature)]
        self.judges = []
        for each in made_up if inputs is None else [Program(signature).checked(inputs)]:
            with suppress(Endless):
                self.judges.append(Judge(reference, each))
        if not self.judges:
            raise IrkitError.at(module, "the program does not seem to end on these inputs; give it inputs of your own")
        self.seconds = PATIENCE + 100 * (time.perf_counter() - start)
        self.is_large = sum(prod(shape) for _, shape in signature.inputs + signature.outputs) > LARGEST_INTERPRETED

    def fault(self, module: ModuleOp) -> str | None:
        """What is wrong with this version, if anything. Raises `Unchecked`."""
        if self.main_only:
            forget_separation(entry_point(module := module.clone()))
        text, dialects = print_ir(module), {op.dialect_name() for op in ops_within(module)}
        target = by_dialect(self.registry, dialects)
        if not target and not dialects <= DIALECTS.keys():
            target = by_machine(self.registry, module)
        if target:
            return self.fault_on(target, text)
        if not self.is_large or dialects.isdisjoint(["kern", "uop"]):
            return self.fault_on(REFERENCE, text)
        try:
            fault = self.fault_on(*self.for_stand_in(module))
        except Unchecked:
            return self.fault_on(REFERENCE, text)
        # The fault may be that of a pass that finished it. The interpreter can tell, if it has the time.
        return fault and self.fault_on(REFERENCE, text, if_slow=f"{fault}, once the stock pipeline has finished it")

    def for_stand_in(self, module: ModuleOp) -> tuple[str, str]:
        """A target that can run it, and the text to give that."""
        meant = machine_in(module) or host()
        for name in self.registry.targets:
            if (stands_in := self.registry.targets[name].stands_in) and (machine := stands_in(meant)):
                (module := module.clone()).attributes[TARGET] = TargetAttr(machine)
                return name, print_ir(module)
        raise Unchecked("no target can stand in")

    def fault_on(self, target: str, text: str, if_slow: str = "it does not finish") -> str | None:
        outcome = self.sandbox.run(text, target, [judge.inputs for judge in self.judges], self.seconds)
        if outcome.refusal:
            raise Unchecked(outcome.refusal)
        for n, (judge, results) in enumerate(zip(self.judges, outcome.results)):
            if fault := judge.fault(results):
                return f"{fault} on inputs with special values" if n else fault
        return if_slow if outcome.too_slow else outcome.failure
