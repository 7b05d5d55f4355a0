"""The `interp` target: runs `tn`, `kern` and `uop` with NumPy. As the reference, it uses none of the lowerings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from irkit.analysis.entry import entry_point, signature_of
from irkit.backends.float_mode import in_default_mode
from irkit.backends.interp.tensors import Array, meaning
from irkit.backends.interp.uops import launch, run_program, uninitialised
from irkit.backends.program import Program, Target
from irkit.core.verify import symbols
from irkit.dialects import kern, tn, uop
from irkit.dialects.types import dtype_of, shape_of


class Interpreted(Program):
    def __init__(self, module: ModuleOp) -> None:
        self.entry, self.kernels = entry_point(module), symbols(module)
        super().__init__(signature_of(self.entry))

    @in_default_mode
    def run(self, inputs: Sequence[Array]) -> list[Array]:
        with np.errstate(all="ignore"):
            if isinstance(self.entry, uop.Program):
                return run_program(self.entry, self.kernels, inputs)
            results = self.run_block(self.entry.regions[0].block, inputs, {})
        return [np.array(result, order="C") for result in results]

    def run_block(self, block: Block, args: Sequence[Array], outer: Mapping[SSAValue, Array]) -> list[Array]:
        values = dict(outer)
        values.update(zip(block.args, args))
        *ops, end = block.ops
        uses_left = Counter(operand for op in block.walk() for operand in op.operands)
        for op in ops:
            results = self.results_of(op, [values[operand] for operand in op.operands], values)
            for value, result in zip(op.results, results if isinstance(results, list) else [results], strict=True):
                array = np.asarray(result).astype(dtype_of(value).numpy, copy=False)
                values[value] = array if isinstance(op, tn.Reshape) else array.reshape(shape_of(value))
            for operand in (operand for inner in op.walk() for operand in inner.operands):
                uses_left[operand] -= 1
                if not uses_left[operand]:
                    values.pop(operand, None)
        return [values[operand] for operand in end.operands]

    def results_of(self, op: Operation, args: list[Array], values: Mapping[SSAValue, Array]) -> Array | list[Array]:
        if isinstance(op, tn.While):
            while self.run_block(op.condition.block, args, values)[0]:
                args = self.run_block(op.body.block, args, values)
            return args
        if isinstance(op, tn.Case):
            chosen = int(args[0]) if 0 <= args[0] < len(op.branches) else -1
            return self.run_block(op.branches[chosen].block, [], values)
        if isinstance(op, kern.Call):
            kernel = self.kernels[op.symbol]
            updates = op.updates(kernel)
            updated, fresh = [x.flatten() for x in args[:updates]], [uninitialised(x) for x in op.results[updates:]]
            launch(kernel, [*updated, *(arg.reshape(-1) for arg in args[updates:]), *fresh])
            return updated + fresh
        return meaning(op, *args)


TARGET = Target("lower-to-interp", Interpreted, cache_key=None)
