"""Ops that put elements where the data says."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    opt_region_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsolatedFromAbove

from irkit.core.ops import Ints, require
from irkit.dialects.tn.base import (
    TensorOp,
    like,
    require_axes,
    require_lengths,
    require_same_dtype,
    require_same_shape,
    scalars_of,
)
from irkit.dialects.tn.elements import verify_scalar_body
from irkit.dialects.types import BOOL, Shape, dtype_of, shape_of, tensor


class Indexed(TensorOp):
    """Relates each position `p` of a patch to the position `start[p] + p[along]` of a base tensor.

    `along` gives, for each axis of the base, the axis of the patch that runs along it, or -1. `axes` lists the axes of
    the base that have a start. A start is an integer tensor that is a scalar or broadcasts to the patch.
    """

    axes = prop_def(Ints)
    along = prop_def(Ints)

    def verify_indexing(self, base: Shape, patch: Shape, starts: Sequence[SSAValue]) -> None:
        require_lengths(len(starts), axes=self.axes.data)
        require_axes(self.axes.data, len(base))
        require_lengths(len(base), along=self.along.data)
        require_axes([axis for axis in self.along.data if axis != -1], len(patch))
        for extent, axis in zip(base, self.along.data):
            require(axis == -1 or patch[axis] <= extent, f"the patch {list(patch)} does not fit in {list(base)}")
        for start in starts:
            require(dtype_of(start).kind in "iu", f"a start must be an integer, not {dtype_of(start)}")
            shape = shape_of(start)
            fits = not shape or (len(shape) == len(patch) and all(n in (1, m) for n, m in zip(shape, patch)))
            require(fits, f"a start of shape {list(shape)} does not broadcast to {list(patch)}")


@irdl_op_definition
class Gather(Indexed):
    """`result[p] = input[start[p] + p[along]]`, each start clamped so that its whole patch is inside the input.
    An empty input gives zeros."""

    name = "tn.gather"
    input = operand_def()
    starts = var_operand_def()
    result = result_def()

    def infer(self) -> list[Attribute]:
        self.verify_indexing(shape_of(self.input), shape_of(self.result), self.starts)
        return like(self.input, shape_of(self.result))


@irdl_op_definition
class Scatter(Indexed):
    """`base[start[p] + p[along]] = patch[p]` on a copy of the base, in row-major order, dropping what falls outside.
    The operands are `n` bases, `n` patches and the starts. A body, if any, combines the old values with the new.
    `unique = 1` promises that no two updates meet, so that they may be made in any order."""

    name = "tn.scatter"
    arguments = var_operand_def()
    unique = opt_prop_def(IntAttr)
    body = opt_region_def("single_block")
    outputs = var_result_def()
    traits = traits_def(IsolatedFromAbove())

    @property
    def parts(self) -> tuple[Sequence[SSAValue], Sequence[SSAValue], Sequence[SSAValue]]:
        """The bases, the patches and the starts."""
        n = max(0, len(self.arguments) - len(self.axes.data)) // 2
        return self.arguments[:n], self.arguments[n : 2 * n], self.arguments[2 * n :]

    def infer(self) -> list[Attribute]:
        bases, patches, starts = self.parts
        require_same_shape(bases)
        require_same_shape(patches)
        for base, patch in zip(bases, patches):
            require_same_dtype(base, patch)
        self.verify_indexing(shape_of(bases[0]), shape_of(patches[0]), starts)
        if self.body:
            verify_scalar_body(self.body, scalars_of(bases) * 2, scalars_of(bases))
        return [base.type for base in bases]


@irdl_op_definition
class Sort(TensorOp):
    """Sorts tensors together along `axis`, stably. The body takes one element of each tensor, then another of each,
    and says whether the first lot belongs before the second. With `keep`, the results have only that many elements
    along the axis, the first. A further result, of integers, says where each element came from."""

    name = "tn.sort"
    inputs = var_operand_def()
    axis = prop_def(IntAttr)
    keep = opt_prop_def(IntAttr)
    body = region_def("single_block")
    outputs = var_result_def()
    traits = traits_def(IsolatedFromAbove())

    def infer(self) -> list[Attribute]:
        require_same_shape(self.inputs)
        require_axes([self.axis.data], len(shape_of(self.inputs[0])))
        verify_scalar_body(self.body, scalars_of(self.inputs) * 2, [tensor(BOOL, ())])
        shape, axis = list(shape_of(self.inputs[0])), self.axis.data
        positions = self.results[len(self.inputs) :][:1]
        for dtype in map(dtype_of, positions):
            require(dtype.kind in "iu" and shape[axis] - 1 <= dtype.limits[1], f"the positions do not fit in {dtype}")
        if self.keep is not None:
            require(0 <= self.keep.data <= shape[axis], f"cannot keep {self.keep.data} of {shape[axis]} elements")
            shape[axis] = self.keep.data
        return [tensor(dtype_of(value), tuple(shape)) for value in (*self.inputs, *positions)]
