"""Shorthand for building, lowering and comparing programs in tests."""

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region, SSAValue

import irkit
from irkit.analysis.outline import outline
from irkit.backends.targets import emitter
from irkit.builtin import default_registry
from irkit.core.passes import build_pipeline, run_pipeline
from irkit.core.text import parse_module
from irkit.core.verify import verify
from irkit.dialects import kern
from irkit.dialects.irkit import machine_in
from irkit.dialects.schedule import Schedule
from irkit.dialects.tn_builder import TensorBuilder
from irkit.dialects.types import F32, DType, tensor
from irkit.frontend.checking import first_difference, seeded_inputs
from irkit.passes.schedule.gpu import plans_in

emit_assembly, emit_object = (emitter(default_registry(), format) for format in ("asm", "obj"))


def build(body, *arguments):
    """A module whose function is `body(builder, *values)`. An argument is a shape of f32, or a dtype and a shape."""
    types = [tensor(*x) if x and isinstance(x[0], DType) else tensor(F32, x) for x in arguments]
    b = TensorBuilder(Block(arg_types=types))
    results = body(b, *b.block.args)
    results = [results] if isinstance(results, SSAValue) else list(results)
    b.create(func.ReturnOp, results)
    return ModuleOp([func.FuncOp("main", (types, [result.type for result in results]), Region(b.block))])


def lower(source, pipeline=""):
    """A copy of a module or of its text, after some passes. Every step is verified."""
    registry = default_registry()
    context = registry.context()
    module = parse_module(context, source) if isinstance(source, str) else source.clone()
    verify(module)
    run_pipeline(context, module, build_pipeline(registry, pipeline), verify_each=True)
    return module


def assert_same_results(module, reference, target="llvm", inputs=None):
    """`module` on a target gives what `reference` gives in the interpreter."""
    judge = irkit.compile(reference, "interp")
    inputs = seeded_inputs(judge.signature) if inputs is None else inputs
    assert first_difference(irkit.compile(module, target).run(judge.checked(inputs)), judge.run(inputs)) is None


def same_bits(a, b):
    return all(np.array_equal(x.view(f"u{x.itemsize}"), y.view(f"u{y.itemsize}")) for x, y in zip(a, b, strict=True))


def styled(module, style_of):
    """A module for a GPU, fused and with each kernel scheduled in the style that its outline is given."""
    module = lower(module, "lower-to-kern")
    for kernel in module.ops:
        if isinstance(kernel, kern.Kernel):
            kernel.schedule = Schedule(plans_in(style_of(outline(kernel)), outline(kernel), machine_in(module)))
    return module
