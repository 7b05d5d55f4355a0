"""`--verify-semantics`: runs the program after every pass, and blames the first after which it is wrong."""

from __future__ import annotations

import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from irkit.analysis.entry import INPUTS
from irkit.core.builder import ops_within
from irkit.core.diagnostics import Diagnostic, IrkitError, handling, place_of, report
from irkit.core.diffs import compare_lines
from irkit.core.passes import from_the_top, run_pipeline
from irkit.core.registry import Registry
from irkit.core.reproducer import reproducer
from irkit.core.rewrite import Firing, observing_rewrites
from irkit.core.text import print_ir, print_lines
from irkit.core.verify import symbols
from irkit.frontend.semantics.cuts import body_of, prefix
from irkit.frontend.semantics.sandbox import Sandbox
from irkit.frontend.semantics.trials import Trials, Unchecked


class Miscompile(IrkitError):
    """A pass has changed what the program computes."""


class SemanticCheck:
    """An instrument for one run of a pipeline over `module`."""

    def __init__(
        self,
        registry: Registry,
        sandbox: Sandbox,
        module: ModuleOp,
        inputs: Sequence[Any] | None = None,
        *,
        reproduces: bool = True,
    ) -> None:
        """If it `reproduces`, it leaves a reproducer among the temporary files."""
        self.registry, self.context, self.module, self.reproduces = registry, registry.context(), module, reproduces
        self.trials = Trials(registry, sandbox, module, inputs)
        self.inputs = inputs
        self.original = self.before = module.clone()
        self.steps: dict[int, ModulePass] = {}
        """Those run so far, each nested as it ran."""
        self.tensors, self.steps_to_tensors = self.original, 0
        """The last version that was still one function on whole tensors."""

    @contextmanager
    def __call__(self, step: ModulePass, op: Operation) -> Iterator[None]:
        yield
        self.steps.setdefault(id(step), from_the_top(step, op)[0])
        if print_ir(self.module) == print_ir(self.before):
            return
        try:
            if fault := self.trials.fault(self.module):
                with handling(lambda diagnostic: None):  # the passes run again, and have had their say
                    raise self.blame(step, fault)
        except Unchecked as error:
            report(Diagnostic("warning", f"cannot check the program after '{step.name}': {error.message}"))
        self.before = self.module.clone()
        if all(op.dialect_name() in ("tn", "func") and INPUTS not in op.attributes for op in ops_within(self.module)):
            self.tensors, self.steps_to_tensors = self.before, len(self.steps)

    def blame(self, step: ModulePass, fault: str) -> Miscompile:
        firing, changed = self.guilty_firing(), self.changed_ops()
        placed = [op.location for op in changed if place_of(op.location)]
        touched = [firing.op.location] if firing else list(dict.fromkeys(placed))
        location = touched[0] if len(touched) == 1 else self.first_wrong_location()
        suspects = [op for op in changed if op.location == location] or changed
        location = location or next(iter(placed), self.module.location)
        error = Miscompile(f"the pass '{step.name}' changes what the program computes: {fault}", place_of(location))
        if firing:
            error.notes.append(f"it is one firing of the rule '{firing.rule}', on this '{firing.op.name}'")
        owners = (name for op in suspects for name, x in symbols(self.module).items() if x.is_ancestor(op))
        if names := sorted(dict.fromkeys(owners), key=lambda name: name.removeprefix("irkit_") == "main"):
            error.notes.append(f"the wrong code is in @{names[0]}")
        if self.reproduces:
            with tempfile.NamedTemporaryFile(prefix="irkit-miscompile-", suffix=".mlir", delete=False) as file:
                file.write(reproducer(self.original, list(self.steps.values()), verify_each=True))
            error.notes.append(f"wrote a reproducer to {file.name}; give it to irkit-reduce")
        return error

    def guilty_firing(self) -> Firing | None:
        """Runs the pass with fewer and fewer firings of its rules allowed."""
        *_, step = self.steps.values()
        firings: list[Firing] = []
        with suppress(IrkitError), observing_rewrites(firings.append):
            run_pipeline(self.context, self.before.clone(), [step], verify_each=False)

        def is_wrong(limit: int) -> bool:
            module = self.before.clone()
            with suppress(IrkitError):
                with observing_rewrites(lambda firing: None, limit):
                    run_pipeline(self.context, module, [step], verify_each=True)
                return bool(self.trials.fault(module))
            return False

        count = bisect_left(range(len(firings)), True, key=is_wrong)
        return firings[count - 1] if count else None

    def first_wrong_location(self) -> LocationAttr | None:
        """Of the tensor op that ends the shortest beginning of the program that still goes wrong."""
        ops, steps = body_of(self.tensors), list(self.steps.values())[self.steps_to_tensors :]

        def is_wrong(n: int) -> bool:
            with suppress(IrkitError):
                part = prefix(self.tensors, n + 1)
                trials = Trials(self.registry, self.trials.sandbox, part, self.inputs)
                run_pipeline(self.context, part, steps, verify_each=True)
                return bool(trials.fault(part))
            return False

        n = bisect_left(range(len(ops)), True, key=is_wrong)
        return ops[n].location if n < len(ops) else None

    def changed_ops(self) -> list[Operation]:
        """Those that the pass made or altered, or that follow what it removed."""
        before, after = print_lines(self.before), print_lines(self.module)
        edits = compare_lines(*([text for text, _ in lines] for lines in (before, after))).get_opcodes()
        lines = (n for tag, _, _, start, end in edits if tag != "equal" for n in range(start, max(end, start + 1)))
        return [op for n in lines if n < len(after) and (op := after[n][1])]
