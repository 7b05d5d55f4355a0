"""Makes each kernel respect the limits of the module's device.

    %tile = uop.alloc local : memref<65536xf32>

becomes one more argument, in which each group has its share, if the group's local memory is too small for it.
Likewise, where a kernel has too many arguments, those of one type are copied into one buffer around each launch.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_uop
from irkit.analysis.memory import aligned, temporary_bytes
from irkit.core.builder import Builder, erase, ops_within
from irkit.core.diagnostics import IrkitError
from irkit.core.index import Index
from irkit.core.ops import Ints
from irkit.dialects import uop
from irkit.dialects.types import INDEX, DType, buffer, bytes_of, dtype_of, info, size_of
from irkit.dialects.uop_builder import UopBuilder
from irkit.lowering.kernels import KernelTable
from irkit.lowering.serial.kernel import SerialKernel
from irkit.passes.set_target import target_of


def _relocate(old: SSAValue, new: SSAValue, offset: SSAValue | int) -> None:
    """Send the accesses of one buffer to a place in another."""
    for access in [use.operation for use in old.uses]:
        b = UopBuilder.before(access)
        access.operands = [new, b.apply("add", access.operands[1], offset), *access.operands[2:]]


class Fitting:
    """Of one kernel, with its launches."""

    def __init__(self, module: ModuleOp, kernel: uop.Kernel, launches: Sequence[uop.Launch], free: int) -> None:
        self.module, self.kernel, self.launches, self.machine = module, kernel, launches, target_of(module)
        self.free = free
        """The first byte of the arena that nothing else uses during a launch."""

    def add_argument(self, dtype: DType, size: int, name: str | None) -> SSAValue:
        argument = self.kernel.body.block.insert_arg(buffer(dtype, (size,)), len(self.kernel.args))
        argument.name_hint = name
        for launch in self.launches:
            temp = Builder.before(launch).create(uop.Temp, (), [argument.type], offset=self.free)
            launch.operands = [*launch.operands, temp.result]
        self.free += aligned(bytes_of(argument))
        return argument

    def spill_local_memory(self) -> None:
        allocs = [x for x in ops_within(self.kernel) if isinstance(x, uop.Alloc) and x.space.data == "local"]
        allocs.sort(key=lambda alloc: bytes_of(alloc.result))
        for alloc, total in zip(allocs, list(accumulate(aligned(bytes_of(alloc.result)) for alloc in allocs))):
            if total > self.machine.local_bytes:
                self.spill(alloc.result)
                erase(alloc)

    def spill(self, local: SSAValue) -> None:
        groups, b = self.kernel.groups.data, UopBuilder.before(next(iter(self.kernel.body.ops)))
        share, start = aligned(bytes_of(local)) // dtype_of(local).bytes, b.constant(0, INDEX)
        for axis in range(len(groups)):
            group = b.pure(uop.GroupId, (), INDEX.type, axis=axis)
            start = b.apply("add", start, b.apply("mul", group, share * prod(groups[:axis])))
        _relocate(local, self.add_argument(dtype_of(local), share * prod(groups), local.name_hint), start)

    def pack_arguments(self) -> None:
        kernel, kinds, images = self.kernel, dict[tuple[DType, bool], list[SSAValue]](), self.kernel.images
        for arg in kernel.args:
            if info(arg.type).container == "memref" and arg not in images:
                written = any(isinstance(use.operation, uop.Store) for use in arg.uses)
                kinds.setdefault((dtype_of(arg), written), []).append(arg)
        for (_, written), members in sorted(kinds.items(), key=lambda kind: -len(kind[1])):
            if (excess := len(kernel.args) - self.machine.argument_bytes // 8) > 0:
                self.pack(sorted(members, key=size_of)[: excess + 1], written=written)
        if len(kernel.args) * 8 > self.machine.argument_bytes:
            raise IrkitError.at(kernel, f"the device takes only {self.machine.argument_bytes} bytes of arguments")
        if images:
            kernel.attributes[uop.IMAGES] = Ints(tuple(map(kernel.args.index, images)))

    def pack(self, members: Sequence[SSAValue], *, written: bool) -> None:
        *offsets, size = accumulate(map(size_of, members), initial=0)
        packed, table = self.add_argument(dtype_of(members[0]), size, "packed"), KernelTable(self.module)
        for member, offset in zip(members, offsets):
            _relocate(member, packed, offset)
            n = self.kernel.args.index(member)
            pack = self.mover(table, member, packed, inwards=True)
            unpack = self.mover(table, member, packed, inwards=False) if written else None
            for launch in self.launches:
                b = UopBuilder.before(launch)
                arguments = [launch.operands[n], launch.operands[-1], b.constant(offset, INDEX)]
                b.create(uop.Launch, arguments, callee=pack)
                if unpack:
                    b.anchor = launch.next_op
                    b.create(uop.Launch, arguments, callee=unpack)
                launch.operands = [*launch.operands[:n], *launch.operands[n + 1 :]]
            self.kernel.body.block.erase_arg(self.kernel.body.block.args[n])

    def mover(self, table: KernelTable, member: SSAValue, packed: SSAValue, *, inwards: bool) -> str:
        """A kernel that copies between a buffer and a given place in a larger one."""
        k = SerialKernel(self.kernel, [member.type, packed.type], self.machine)
        offset = k.memory.bind(k.block.insert_arg(INDEX.type, 2), 0, size_of(packed))

        def move(n: Index) -> None:
            alone, within = zip(k.buffers, (n, n + offset))
            source, target = (alone, within) if inwards else (within, alone)
            k.memory.store(k.memory.load(*source, ()), *target, ())

        if size_of(member):
            k.in_parallel(size_of(member), size_of(member), move)
        return k.add_to(table, "pack" if inwards else "unpack")


@dataclass(frozen=True)
class FitDevice(ModulePass):
    name = "fit-device"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop(op)
        machine, launches = target_of(op), dict[str, list[uop.Launch]]()
        programs = [x for x in op.ops if isinstance(x, uop.Program)]
        for launch in (x for program in programs for x in ops_within(program) if isinstance(x, uop.Launch)):
            launches.setdefault(launch.symbol, []).append(launch)
        free = max(map(temporary_bytes, programs), default=0)
        for kernel in [x for x in op.ops if isinstance(x, uop.Kernel)]:
            if machine.is_gpu and (size := prod(kernel.local.data)) > machine.group_size:
                raise IrkitError.at(kernel, f"a group has {size} work-items, but the device takes {machine.group_size}")
            fitting = Fitting(op, kernel, launches.get(kernel.sym_name.data, []), free)
            if machine.local_bytes:
                fitting.spill_local_memory()
            if 0 < machine.argument_bytes < 8 * len(kernel.args):
                fitting.pack_arguments()
