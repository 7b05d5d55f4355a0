"""Moves a group's stages into the body of a kernel, with the axes that its outline has come to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from xdsl.ir import Block, SSAValue

from irkit.analysis.outline import Outline, Stage
from irkit.core.builder import Builder
from irkit.core.ops import yielded
from irkit.dialects import kern
from irkit.dialects.scalar import SCALAR_OPS
from irkit.dialects.types import Shape, dtype_of, tensor
from irkit.lowering.fuse.emit import read_in_place
from irkit.lowering.fuse.members import Group


def _labels(stems: Sequence[str]) -> Iterator[str]:
    totals, seen = Counter(stems), Counter[str]()
    for stem in stems:
        seen[stem] += 1
        yield stem if totals[stem] == 1 else f"{stem}{seen[stem]}"


def _also_return(root: kern.Stage, sources: Sequence[SSAValue]) -> None:
    end = root.body.block.last_op
    assert end
    end.operands = [*yielded(root.body), *read_in_place(Builder.before(end), root, sources)]


def assemble(group: Group, outline: Outline) -> tuple[Block, list[SSAValue]]:
    """The kernel's body, and the values to call it with."""
    builder, moved = Builder(Block()), dict[SSAValue, SSAValue]()
    arguments: dict[tuple[SSAValue, Shape], SSAValue] = {}

    def argument(value: SSAValue, shape: Shape) -> SSAValue:
        if (value, shape) not in arguments:
            arguments[value, shape] = builder.block.insert_arg(tensor(dtype_of(value), shape), len(arguments))
            arguments[value, shape].name_hint = "in"
        return arguments[value, shape]

    def rewire(op: kern.Stage, stage: Stage) -> None:
        reads, tests = iter(stage.reads), iter(stage.tests)
        for inner in op.body.block.ops:
            if isinstance(inner, kern.Read):
                read, source = next(reads), group.aliases.get(inner.source, inner.source)
                inner.operands[0] = moved.get(source) or argument(source, read.shape)
                inner.indices = kern.Indices.of(read.indices)
            elif isinstance(inner, kern.Indexing):
                inner.indices = kern.Indices.of(list(islice(tests, len(inner.indices.data))))

    members = group.kept[::-1]
    _also_return(members[-1].op, [result for member in group.returned[1:] for result in member.op.results])
    labels = _labels([*(member.op.label.data for member in members[:-1]), "out"])
    for member, stage, label in zip(members, reversed(outline.stages), labels):
        op, shape = member.op, tuple(stage.spatial.values())
        rewire(op, stage)
        builder.location = op.location
        new = builder.create(
            kern.Stage,
            [argument(init, ()) for init in op.inits],
            [tensor(dtype, shape) for dtype in stage.results],
            [op.body.detach_block(0)],
            label=label,
            axes=kern.Axes(stage.axes),
            combiner=op.combiner,
            over=kern.Axes(stage.over) if op.over else None,
        )
        for result in new.results:
            result.name_hint = label
        moved.update(zip(op.results, new.results))
    builder.create(kern.Yield, new.results)
    return builder.block, [value for value, _ in arguments]


def kernel_name(body: Block) -> str:
    """After its reductions, or else its dearest arithmetic."""
    stages = [op for op in body.ops if isinstance(op, kern.Stage)]
    labels = [stage.label.data.rstrip("0123456789") for stage in stages if stage.over]
    costs = Counter(
        {name: SCALAR_OPS[name].cost for op in body.walk() if (name := getattr(op, "SCALAR", "")) in SCALAR_OPS}
    )
    return "_".join(dict.fromkeys(labels or [name for name, _ in costs.most_common(1)])) or "copy"
