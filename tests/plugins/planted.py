"""Passes that are wrong on purpose, at every level."""

from xdsl.dialects import llvm
from xdsl.passes import ModulePass

from irkit.core.builder import Builder, replace
from irkit.core.ops import attribute
from irkit.core.rewrite import RulePass, Rules
from irkit.dialects import kern, tn, uop
from irkit.dialects.scalar import scalar_name, splat_of
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import INDEX, shape_of
from irkit.dialects.uop_builder import UopBuilder


def rule_pass(name, root, rule):
    rules = Rules(TensorBuilder)
    rules.on(tn.ELEMENTWISE[root])(rule)
    return type(name, (RulePass,), {"name": name, "rules": rules, "__module__": __name__})


def op_pass(name, matches, edit):
    """Edits the last op that matches."""

    def apply(self, ctx, module):
        if found := [op for op in module.walk() if matches(op)]:
            edit(found[-1])

    return type(name, (ModulePass,), {"name": name, "apply": apply, "__module__": __name__})


def drop_zero(op, b):
    """Wrong only for -0."""
    return op.operands[0] if splat_of(op.operands[1]) == 0 else None


def contract(op, b):
    """Wrong only in the last bit."""
    if scalar_name(op.operands[0]) == "mul":
        return b.apply("fma", *op.operands[0].owner.operands, op.operands[1])


def move_negation(op, b):
    """Right for `mul`, and wrong for `max`."""
    if (name := scalar_name(op.operands[0])) in ("mul", "max"):
        x, y = op.operands[0].owner.operands
        return b.apply(name, b.apply("neg", x), y)


def swap(op):
    op.operands = op.operands[::-1]


def mirror(op):
    op.indices = kern.Indices((*op.indices.data[:-1], -op.indices.data[-1] + (shape_of(op.source)[-1] - 1)))


def shorten(op):
    b = UopBuilder(op.parent)
    b.move_before(op)
    op.operands[1] = b.apply("sub", op.hi, 1)


def stray(op):
    op.operands[1] = UopBuilder(op.parent).constant(1 << 40, INDEX)


def to_product(op):
    b = Builder.before(op)
    replace(op, b.create(llvm.FMulOp, op.operands, op.result_types, **op.properties).results)


def named(*names):
    return lambda op: op.name in names


def set_combiner(op):
    op.properties["combiner"] = attribute("min")


A = rule_pass("drop-zero", "add", drop_zero)
B = rule_pass("contract", "add", contract)
C = rule_pass("move-negation", "neg", move_negation)
D = op_pass("tn-combiner", lambda op: isinstance(op, tn.Reduce), set_combiner)
E = op_pass("kern-mirror", lambda op: isinstance(op, kern.Read) and op.indices.data, mirror)
F = op_pass("kern-combiner", lambda op: isinstance(op, kern.Stage) and op.combiner, set_combiner)
G = op_pass("uop-swap", named("uop.sub"), swap)
H = op_pass("uop-shorten", lambda op: isinstance(op, uop.For), shorten)
J = op_pass("uop-stray", lambda op: isinstance(op, uop.Store), stray)
K = op_pass("llvm-product", named("llvm.fsub"), to_product)
L = op_pass("opencl-swap", lambda op: op.name == "c.operator" and "div" in str(op), swap)
M = op_pass("arm64-swap", lambda op: op.name.startswith("arm64.fdiv"), swap)


class Crash(ModulePass):
    name = "crash"

    def apply(self, ctx, module):
        if any(op.name == "tn.max" and scalar_name(op.operands[0]) == "neg" for op in module.walk()):
            raise KeyError("max of neg")
