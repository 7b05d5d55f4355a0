"""Writes finished drafts as `kern.stage`s. They are in no kernel yet, and read the function's values directly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from xdsl.ir import Block, SSAValue

from irkit.core.builder import Builder, erase
from irkit.core.index import var
from irkit.core.rewrite import is_dead
from irkit.dialects import kern
from irkit.dialects.scalar import CONVERSIONS
from irkit.dialects.types import BOOL, I32, I64, dtype_of, shape_of, tensor
from irkit.dialects.uop_builder import UopBuilder
from irkit.lowering.fuse.drafts import Node, Read, StageDraft


def _operands(node: Node, stage: StageDraft) -> list[Node]:
    used = sorted({name for index in node.indices for name in index.variables if name in stage.dynamic})
    return [operand.resolved() for operand in (*node.args, *(stage.dynamic[name] for name in used))]


def _in_order(stage: StageDraft) -> list[Node]:
    """The nodes that the results need, operands first."""
    order: dict[Node, None] = {}
    pending = [(node.resolved(), False) for node in reversed(stage.results)]
    while pending:
        node, ready = pending.pop()
        if ready:
            order[node] = None
        elif node not in order:
            if isinstance(node, Read) and node.source and len(node.indices) > len(node.source.spatial):
                node.indices = tuple(index for index, n in zip(node.indices, shape_of(node.value)) if n != 1)
            if node.kind == "pad" and _reads_zero_outside(node):
                node.kind, node.args = "same", node.args[1:2]
            pending += [(node, True), *((operand, False) for operand in reversed(_operands(node, stage)))]
    return list(order)


def _reads_zero_outside(pad: Node) -> bool:
    """A read of the padded tensor itself gives zero outside, with no select. But a stage has no unit axes to leave."""
    _, element, fill = pad.args
    if not isinstance(element, Read) or element.forward or fill.resolved().kind != "constant":
        return False
    return not (element.source and 1 in shape_of(element.value)) and not any(np.asarray(fill.resolved().data).tobytes())


def emit_stages(drafts: Sequence[StageDraft]) -> dict[StageDraft, kern.Stage]:
    """The drafts come readers first."""
    builder, stages = Builder(Block()), dict[StageDraft, kern.Stage]()
    for draft in reversed(drafts):
        body, builder.location = _body(draft, stages), draft.origin.location
        shape, reduces = tuple(draft.spatial.values()), draft.reduced or draft.inits
        stages[draft] = builder.create(
            kern.Stage,
            draft.inits,
            [tensor(node.dtype, shape) for node in draft.results],
            [body],
            label=draft.label,
            axes=kern.Axes(tuple(draft.spatial.items())),
            combiner=draft.combiner if reduces else None,
            over=kern.Axes(tuple(draft.reduced.items())) if reduces else None,
        )
    return stages


def read_in_place(b: Builder, stage: kern.Stage, sources: Sequence[SSAValue]) -> list[SSAValue]:
    """At the stage's own point."""
    indices = kern.Indices(tuple(map(var, stage.spatial)))
    return [b.create(kern.Read, [source], [dtype_of(source).type], indices=indices).result for source in sources]


def emit_output(stage: kern.Stage) -> kern.Stage:
    """A root for a reduction's kernel."""
    b = Builder(Block(), stage.location)
    b.create(kern.Yield, read_in_place(b, stage, stage.results))
    return Builder(Block(), stage.location).create(
        kern.Stage, (), stage.result_types, [b.block], label="out", axes=stage.axes
    )


def _body(stage: StageDraft, stages: Mapping[StageDraft, kern.Stage]) -> Block:
    b = UopBuilder(Block(arg_types=[dtype_of(init).type for init in stage.inits]))
    values: dict[Node, SSAValue] = {}
    for node in _in_order(stage):
        b.location, args = node.location, [values[x] for x in _operands(node, stage)]
        values[node] = _read(b, node, stages, args) if isinstance(node, Read) else _node(b, node, stage, args)
    results = [values[node.resolved()] for node in stage.results]
    if stage.combiner == "add" and not stage.reduced:  # a sum starts from +0, which a single -0 does not survive
        results = [b.apply("add", result, 0) for result in results]
    b.create(kern.Yield, results)
    for op in list(reversed(b.block.ops)):
        if is_dead(op):
            erase(op)
    return b.block


def _read(b: UopBuilder, read: Read, stages: Mapping[StageDraft, kern.Stage], args: list[SSAValue]) -> SSAValue:
    source = stages[read.source].results[read.data] if read.source else read.value
    padded = not all(index.within(0, extent - 1) for index, extent in zip(read.indices, shape_of(source)))
    extra = {"padded": 1} if padded else {}
    return b.pure(kern.Read, [source, *args], read.dtype.type, indices=_indices(read, read.reader), **extra)


def _node(b: UopBuilder, node: Node, stage: StageDraft, args: list[SSAValue]) -> SSAValue:
    match node.kind:
        case "constant":
            return b.constant(node.data, node.dtype)
        case "carried":
            return b.block.args[node.data]
        case "same":
            return args[0]
        case "inside":
            return b.pure(kern.Inside, args, BOOL.type, indices=_indices(node, stage), shape=node.data)
        case "position":
            narrow = node.indices[0].within(-(1 << 31), (1 << 31) - 1)
            dtype = node.dtype if node.dtype.kind in "iu" else I32 if narrow else I64
            position = b.pure(kern.Position, args, dtype.type, indices=_indices(node, stage))
            return b.cast(position, node.dtype)
        case kind if kind in CONVERSIONS:
            return b.cast(args[0], node.dtype, kind)
    return b.apply("select" if node.kind == "pad" else node.kind, *args)


def _indices(node: Node, stage: StageDraft) -> kern.Indices:
    """A stage numbers its computed indices as a whole, but each op numbers its own operands."""
    used = sorted({name for index in node.indices for name in index.variables if name in stage.dynamic})
    renamed = {name: var(f"%{n}") for n, name in enumerate(used)}
    return kern.Indices.of([index.substitute(renamed) for index in node.indices] if used else node.indices)
