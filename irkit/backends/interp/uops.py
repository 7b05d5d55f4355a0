"""Runs `uop` one op at a time, and refuses any access outside a buffer.

A block runs as a generator that pauses at each barrier, which is how the work-items of a group take turns.
"""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from irkit.analysis.entry import signature_of
from irkit.analysis.memory import temporary_bytes
from irkit.backends.interp.stages import run_kernel
from irkit.backends.interp.tensors import Array, meaning
from irkit.core.diagnostics import IrkitError
from irkit.dialects import kern, uop
from irkit.dialects.scalar import evaluate
from irkit.dialects.types import bytes_of, dtype_of, lanes_of, shape_of, size_of

Run = Generator[Operation, None, list[Array]]


def uninitialised(value: SSAValue) -> Array:
    """A flat buffer of bytes that make NaN or -1, so that reading before writing shows."""
    dtype = dtype_of(value)
    return np.full(bytes_of(value), 1 if dtype.kind == "b" else 255, np.uint8).view(dtype.numpy)


def launch(kernel: Operation, args: Sequence[Array]) -> None:
    """Run a kernel of either level on flat buffers."""
    if isinstance(kernel, kern.Kernel):
        n = len(kernel.args)
        for buffer, result in zip(args[n:], run_kernel(kernel, args[:n])):
            buffer[:] = result.reshape(-1)
        return
    if not isinstance(kernel, uop.Kernel):
        raise IrkitError.at(kernel, f"'{kernel.name}' is lowered for a device, so the interpreter cannot run it")
    for group in np.ndindex(kernel.groups.data):
        shared: dict[Operation, Array] = {}
        items = [Item({}, group, local, shared).run(kernel.body.block, args) for local in np.ndindex(kernel.local.data)]
        for barriers in zip_longest(*items):
            if len(set(barriers)) > 1:
                barrier = next(filter(None, barriers))
                raise IrkitError.at(barrier, "not every work-item of the group reaches this barrier")


def run_program(program: uop.Program, kernels: Mapping[str, Operation], inputs: Sequence[Array]) -> list[Array]:
    outputs, aliases = program.args[len(inputs) :], signature_of(program).aliases
    buffers = [x.reshape(-1).view() for x in inputs]
    for n, buffer in enumerate(buffers):
        buffer.flags.writeable = n in aliases.values()
    results = [buffers[aliases[n]] if n in aliases else uninitialised(value) for n, value in enumerate(outputs)]
    host = Item(kernels, arena=np.full(temporary_bytes(program), 255, np.uint8))
    next(host.run(program.body.block, buffers + results), None)
    return [result.reshape(shape_of(value)) for result, value in zip(results, outputs)]


class Item:
    """One work-item, or the host."""

    def __init__(
        self,
        kernels: Mapping[str, Operation],
        group: Sequence[int] = (),
        local: Sequence[int] = (),
        shared: dict[Operation, Any] | None = None,
        arena: Any = None,
    ) -> None:
        self.kernels, self.shared, self.arena = kernels, {} if shared is None else shared, arena
        self.ids = {uop.GroupId.name: (*group, 0, 0), uop.LocalId.name: (*local, 0, 0)}
        self.values: dict[SSAValue, Array] = {}

    def run(self, block: Block, args: Sequence[Any]) -> Run:
        self.values.update(zip(block.args, args))
        for op in block.ops:
            operands = [self.values[operand] for operand in op.operands]
            if isinstance(op, uop.Yield):
                return operands
            if isinstance(op, uop.Barrier):
                yield op
            elif isinstance(op, uop.WaveProduct):
                self.values[op.result] = yield from self.wave_product(op, *operands)
            elif isinstance(op, uop.WaveSwap):
                own, given = yield from self.wave(op, operands[0])
                self.values[op.result] = given[own ^ op.by.data]
            elif op.regions:
                self.values.update(zip(op.results, (yield from self.control(op, operands))))
            else:
                self.values.update(zip(op.results, [self.step(op, *operands)]))
        return []

    def wave(self, op: Operation, mine: Any) -> Generator[Operation, None, tuple[int, list[Any]]]:
        """This work-item's number in its wave, and what each of the wave's has given."""
        given: Any = self.shared.setdefault(op, {})
        item = self.ids[uop.LocalId.name][0]
        given[item] = mine
        yield op
        found = [given[item - item % uop.WAVE + n] for n in range(uop.WAVE)]
        yield op  # so that none gives again before all have read
        return item % uop.WAVE, found

    def wave_product(self, op: uop.WaveProduct, *operands: Array) -> Generator[Operation, None, Array]:
        own, given = yield from self.wave(op, operands)
        layout, factors = op.layout, []
        for which, owners in enumerate((layout.rows, layout.columns)):
            factor, parts = np.zeros((layout.totals[which], uop.MATRIX_SIDE), "f4"), dict[tuple[int, int], bytes]()
            for n, start in enumerate(map(layout.start, range(uop.WAVE))):
                for (owner, line), part in zip(owners(n), given[n][which].reshape(-1, layout.depth)):
                    if divmod(owner, layout.across)[which] == divmod(own, layout.across)[which]:
                        if parts.setdefault((line, start), part.tobytes()) != part.tobytes():
                            raise IrkitError.at(op, "the second 16 work-items must give the same factors as the first")
                        factor[line, start : start + layout.depth] = part
            factors.append(factor)
        return operands[2] + (factors[0][:, None] * factors[1]).sum(-1).reshape(-1)

    def control(self, op: Operation, operands: list[Array]) -> Run:
        if isinstance(op, uop.If):
            return (yield from self.run((op.then if operands[0] else op.otherwise).block, []))
        if isinstance(op, uop.While):
            while (yield from self.run(op.condition.block, operands))[0]:
                operands = yield from self.run(op.body.block, operands)
            return operands
        if not isinstance(op, uop.For):
            return meaning(op)
        lo, hi, *carried = operands
        for counter in np.arange(int(lo), int(hi), op.step.data):
            carried = yield from self.run(op.body.block, [counter, *carried])
        return carried

    def step(self, op: Operation, *args: Any) -> Any:
        match op:
            case uop.Data():
                return op.array.reshape(-1)
            case uop.Elementwise() | uop.Constant():
                return meaning(op, *args)
            case uop.Load():
                result = np.array(args[3]) if op.masking else np.empty(shape_of(op.result), args[0].dtype)
                active, indices = _lanes(op, op.result, args[0], args[1], args[2:3])
                result[active] = args[0][indices]
                return result
            case uop.Store():
                active, indices = _lanes(op, op.value, args[0], args[1], args[3:])
                _writable(op, args[0])[indices] = np.asarray(args[2])[active]
            case uop.FloorDiv():
                return args[0] // op.by.data
            case uop.Mod():
                return args[0] % op.by.data
            case uop.Splat():
                return np.full(lanes_of(op.result), args[0])
            case uop.Shuffle():
                return np.concatenate(args)[list(op.lanes.data)].reshape(shape_of(op.result))
            case uop.Reduce():
                [lanes] = args
                while len(lanes) > 1:
                    lanes = evaluate(op.combiner.data, np.split(lanes, 2), dtype_of(op.result))
                return lanes[0]
            case uop.LaunchId():
                return np.int64(self.ids[op.name][op.axis.data])
            case uop.Alloc():
                fresh = uninitialised(op.result)
                return self.shared.setdefault(op, fresh) if op.space.data == "local" else fresh
            case uop.Temp():
                return self.arena[op.offset.data :][: bytes_of(op.result)].view(dtype_of(op.result).numpy)
            case uop.Copy():
                _writable(op, args[1])[: size_of(op.target)] = args[0]
            case uop.Launch():
                launch(self.kernels[op.symbol], args)
            case uop.Prefetch():
                pass
            case _:
                meaning(op, *args)
        return None


def _writable(op: Operation, buffer: Array) -> Array:
    if not buffer.flags.writeable:
        raise IrkitError.at(op, f"'{op.name}' writes to an input or a constant")
    return buffer


def _lanes(op: Operation, value: SSAValue, buffer: Array, index: Any, mask: Sequence[Any]) -> tuple[Array, Array]:
    """Which lanes take part in an access, and the element that each of those names."""
    shape = shape_of(value)
    active = np.broadcast_to(mask[0] if mask else True, shape)
    indices = np.asarray(index if np.ndim(index) or not shape else index + np.arange(shape[0]))[active]
    if len(outside := indices[(indices < 0) | (indices >= len(buffer))]):
        raise IrkitError.at(op, f"'{op.name}' reaches element {outside[0]} of a buffer of {len(buffer)}")
    return active, indices
