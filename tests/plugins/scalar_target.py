"""The target `abacus`: an unknown triple, no vectors, and a dialect of its own, which the interpreter runs."""

import os
from dataclasses import dataclass

from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition
from xdsl.passes import ModulePass

from irkit.backends.interp import Interpreted
from irkit.backends.program import Target
from irkit.builtin import default_registry
from irkit.core.builder import erase, replace
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import Machine
from irkit.core.text import parse_module, print_ir
from irkit.dialects.types import lanes_of
from irkit.dialects.uop_builder import UopBuilder


@irdl_op_definition
class Checked(IRDLOperation):
    name = "abacus.checked"


ABACUS = Dialect("abacus", [Checked])


@dataclass(frozen=True)
class UopToAbacus(ModulePass):
    name = "uop-to-abacus"

    wrong: bool = False

    def apply(self, ctx, module):
        for op in list(module.walk()):
            if any(str(x.type).startswith("vector") and lanes_of(x) > 1 for x in op.results):
                raise IrkitError.at(op, "an abacus has no vectors")
            if self.wrong and op.name == "uop.sub":
                replace(op, [UopBuilder.before(op).apply("add", *op.operands)])
        if not isinstance(module.body.block.last_op, Checked):
            module.body.block.add_op(Checked())


class AbacusProgram(Interpreted):
    cacheable = True

    def __init__(self, text):
        super().__init__(parse_module(default_registry().context(), text))
        self.text = text

    def __reduce__(self):
        return AbacusProgram, (self.text,)


def load(module):
    print("loading")
    erase(module.body.block.last_op)
    return AbacusProgram(print_ir(module))


def register(registry):
    steps = ["set-target{default=abacus}", "lower-to-uop", "unroll", "legalize", "uop-to-abacus"]
    registry.pipelines.add("lower-to-abacus", steps)
    machine = Machine("bead-unknown-none", "", vector_bits=0, registers=16, l1=4096, l2=65536, threads=1)
    emitters = {"asm": lambda module: "slide\n", "beads": lambda module: b"ooo"}
    target = Target(
        "lower-to-abacus", load, machine=machine, emitters=emitters, cache_key=lambda: os.getenv("RODS", "")
    )
    registry.targets.add("abacus", target)
