"""One `uop` kernel or program as the body of an LLVM function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatchmethod
from typing import Any

from xdsl.dialects import llvm
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from irkit.analysis.launches import KERNEL_PREFIX, Launches, group_digit
from irkit.analysis.memory import CACHE_LINE, scratch_layout
from irkit.core.diagnostics import IrkitError
from irkit.core.machine import Machine
from irkit.core.signature import LAUNCH
from irkit.core.xdsl_fixes import operands_of, ops_of
from irkit.dialects import uop
from irkit.dialects.scalar import literal_of, splat_of
from irkit.dialects.types import BOOL, F32, F64, I8, I32, I64, bytes_of, dtype_of, info, integer, lanes_of, vector
from irkit.lowering.unsupported import no_primitive, no_reduction
from irkit.lowering.uop_to_llvm import arithmetic
from irkit.lowering.uop_to_llvm.builder import POINTER, LlvmBuilder, converted_type, in_memory
from irkit.lowering.uop_to_llvm.pointers import Pointers

Values = Sequence[SSAValue]


class FunctionLowering:
    """Either kind takes a pointer to eight-byte slots that hold its arguments, and a pointer to memory of its own: the
    scratch of a kernel, the arena of a program. A kernel also takes the number of its group."""

    def __init__(self, definition: uop.Definition, launches: Launches, machine: Machine) -> None:
        self.definition, self.launches, self.machine = definition, launches, machine
        types = [POINTER, POINTER, I64.type] if isinstance(definition, uop.Kernel) else [POINTER, POINTER]
        self.region = Region(entry := Block(arg_types=types))
        self.b, self.values = LlvmBuilder(entry, definition.location), dict[SSAValue, SSAValue]()
        self.pointers, self.addresses = Pointers(definition), dict[tuple[SSAValue, SSAValue], SSAValue]()
        self.slots: SSAValue | None = None

    def run(self) -> Region:
        b, args = self.b, []
        for n, arg in enumerate(self.definition.args):
            type = POINTER if info(arg.type).container == "memref" else converted_type(arg)
            args.append(b.load(b.address(b.entry.args[0], n, I64), type, 8))
        for alloc, place in scratch_layout(self.definition).items():
            b.location = alloc.location
            self.values[alloc.results[0]] = b.address(b.entry.args[1], place.start)
        self.block(self.definition.body.block, args)
        b.op("return", [], [])
        return self.region

    def block(self, block: Block, args: Values) -> Values:
        values, yielded, indices = self.values, [], self.pointers.buffers
        values.update(zip(block.args, args))
        lower = self.lower  # binding a dispatching method costs as much as making an op
        for index in filter(indices.__contains__, block.args):
            self.point(index)
        for op in ops_of(block):
            self.b.location, results = op.location, tuple(op.results)
            if results and results[0] in self.pointers.steps:
                self.point(results[0], *operands_of(op))
                continue
            operands: list[Any] = [values.get(operand) for operand in operands_of(op)]  # a step has no value
            if isinstance(op, uop.Elementwise):
                values[results[0]] = self.elementwise(op, operands)
            elif type(op) is uop.Yield:
                yielded = operands
            else:
                lowered = lower(op, *operands)
                values.update(zip(results, lowered if isinstance(lowered, tuple) else [lowered]))
            for result in filter(indices.__contains__, results):
                self.point(result)
        return yielded

    def point(self, index: SSAValue, start: SSAValue | None = None, step: SSAValue | None = None) -> None:
        for buffer in self.pointers.buffers[index]:
            base = self.addresses[buffer, start] if start else self.values[buffer]
            offset = self.values[step or index]
            self.addresses[buffer, index] = self.b.address(base, offset, in_memory(dtype_of(buffer)))

    def address(self, access: Operation) -> SSAValue:
        buffer, index, *_ = operands_of(access)
        known = self.addresses.get((buffer, index))
        return known or self.b.address(self.values[buffer], self.values[index], in_memory(dtype_of(buffer)))

    def elementwise(self, op: uop.Elementwise, args: Values) -> SSAValue:
        b, name, operands = self.b, op.SCALAR, operands_of(op)
        dtype, result = dtype_of(operands[-1]), None
        if name == "bitcast":
            type = converted_type(op.result)
            result = args[0] if args[0].type == type else b.value("bitcast", args, type)
        elif name == "cast":
            result = arithmetic.cast(b, args[0], dtype, dtype_of(op.result))
        elif name == "ldexp" and dtype.bits > 16 and self.machine.has_ldexp:
            result = arithmetic.scale(b, *args)
        else:
            result = arithmetic.apply(b, name, dtype, args, [splat_of(operand) for operand in operands])
        if result is None:
            raise no_primitive(op, dtype)
        return result

    @singledispatchmethod
    def lower(self, op: Operation, *args: SSAValue) -> Any:
        raise IrkitError.at(op, f"cannot lower '{op.name}' to LLVM")

    @lower.register
    def _(self, op: uop.Constant) -> SSAValue:
        return self.b.constant(op.value.data, dtype_of(op.result), lanes_of(op.result))

    @lower.register
    def _(self, op: uop.IndexDivision, x: SSAValue) -> SSAValue:
        return self.b.value("urem" if isinstance(op, uop.Mod) else "udiv", [x, self.b.like(x, op.by.data)])

    @lower.register
    def _(self, op: uop.Splat, x: SSAValue) -> SSAValue:
        return self.b.splat(x, lanes_of(op.result))

    @lower.register
    def _(self, op: uop.Shuffle, first: SSAValue, second: SSAValue) -> SSAValue:
        return self.b.shuffle(first, second, op.lanes.data)

    @lower.register
    def _(self, op: uop.Reduce, x: Any) -> SSAValue:
        while (lanes := lanes_of(x)) > 1:
            halves = [self.b.shuffle(x, x, range(start, start + lanes // 2)) for start in (0, lanes // 2)]
            if (x := arithmetic.apply(self.b, op.combiner.data, dtype_of(op.input), halves, [None, None])) is None:
                raise no_reduction(op)
        return x

    @lower.register
    def _(self, op: uop.Load, buffer: SSAValue, index: SSAValue, *masking: SSAValue) -> SSAValue:
        b, dtype, lanes = self.b, in_memory(dtype_of(op.result)), lanes_of(op.result)
        address, type, scattered = self.address(op), vector(dtype, lanes), lanes_of(operands_of(op)[1]) > 1
        mask, fill = masking or (None, None)
        if scattered or (mask and lanes_of(mask) > 1):
            active = self.active(op, mask, type)
            name, stored_fill = "gather" if scattered else "load", fill and self.to_memory(fill)
            return self.from_memory(
                op, b.intrinsic(f"masked.{name}", [address, active, stored_fill or b.constant(0, dtype, lanes)], [type])
            )
        if not (mask and fill):
            return self.from_memory(op, b.load(address, type, dtype.bytes))
        # With one condition for all lanes, reading harmless zeros instead is cheaper than a mask or a branch.
        zeros = self.address_of(self.launches.data(bytes(max(CACHE_LINE, lanes * dtype.bytes))))
        loaded = self.from_memory(op, b.load(b.select(mask, address, zeros), type, dtype.bytes))
        constant = op.masking[1].owner
        return (
            loaded
            if isinstance(constant, uop.Constant) and not any(constant.value.data.tobytes())
            else b.select(mask, loaded, fill)
        )

    @lower.register
    def _(
        self, op: uop.Store, buffer: SSAValue, index: SSAValue, value: SSAValue, mask: SSAValue | None = None
    ) -> None:
        b, value = self.b, self.to_memory(value)
        address, scattered = self.address(op), lanes_of(operands_of(op)[1]) > 1
        if scattered or (mask and lanes_of(mask) > 1):
            active = self.active(op, mask, value.type)
            b.intrinsic("masked.scatter" if scattered else "masked.store", [value, address, active], [])
        elif mask:
            b.branch(mask, then := Block(), after := Block())
            b.enter(then)
            b.store(value, address, dtype_of(value).bytes)
            b.jump(after)
            b.enter(after)
        else:
            b.store(value, address, dtype_of(value).bytes)

    def active(self, op: uop.Load | uop.Store, mask: SSAValue | None, moved: Attribute) -> SSAValue:
        """The mask of a vector access. LLVM 22 goes wrong on x86 where it can see through some, so those are hidden."""
        b, (dtype, (lanes,), _) = self.b, info(moved)
        active = b.splat(mask, lanes) if mask else b.constant(True, BOOL, lanes)
        if self.machine.has("avx512f"):
            if isinstance(op, uop.Store) and dtype.kind != "f" and dtype.bits < 64:
                # Where it sees one active lane among narrowed integers, it stores that at its old width.
                always = b.compare("ne", b.value("ptrtoint", [b.entry.args[0]], I64.type), b.constant(0))
                return b.value("and", [active, b.splat(always, lanes)])
        elif self.machine.arch == "x86_64" and dtype.bits >= 32 and mask and literal_of(op.masking[0]) is None:
            # Where it works out that a whole register's lanes are off, it loads them all, or aborts.
            signs = b.convert("sext", active, integer(dtype.bits))
            fenced = b.intrinsic("arithmetic.fence", [b.convert("bitcast", signs, F32 if dtype.bits == 32 else F64)])
            return b.compare("slt", b.convert("bitcast", fenced, integer(dtype.bits)), b.like(signs, 0))
        return active

    def to_memory(self, value: SSAValue) -> SSAValue:
        return self.b.convert("zext", value, I8) if dtype_of(value) is BOOL else value

    def from_memory(self, op: uop.Load, value: SSAValue) -> SSAValue:
        return self.b.compare("ne", value, self.b.like(value, 0)) if dtype_of(op.result) is BOOL else value

    def address_of(self, symbol: str) -> SSAValue:
        return self.b.at_entry("mlir.addressof", (), POINTER, global_name=SymbolRefAttr(symbol))

    @lower.register
    def _(self, op: uop.Prefetch, buffer: SSAValue, index: SSAValue) -> None:
        b, (read, into_l2, data) = self.b, (self.b.constant(n, I32) for n in (0, 2, 1))
        b.intrinsic("prefetch", [self.address(op), read, into_l2, data], [])

    @lower.register
    def _(self, op: uop.For, lo: SSAValue, hi: SSAValue, *inits: SSAValue) -> Values:
        """The test is at the bottom, and at the top only if the loop might not run."""
        b, types = self.b, [init.type for init in inits]
        body, after = Block(arg_types=[I64.type, *types]), Block(arg_types=types)
        bounds = splat_of(op.lo), splat_of(op.hi)
        if None not in bounds and bounds[0] < bounds[1]:
            b.jump(body, [lo, *inits])
        else:
            b.branch(b.compare("slt", lo, hi), body, after, ([lo, *inits], inits))
        carried = self.block(op.body.block, b.enter(body))
        counter = b.value("add", [body.args[0], b.constant(op.step.data)])
        b.branch(
            b.compare("ne" if op.step.data == 1 else "slt", counter, hi), body, after, ([counter, *carried], carried)
        )
        return b.enter(after)

    @lower.register
    def _(self, op: uop.While, *inits: SSAValue) -> Values:
        b, head, body, after = self.b, Block(arg_types=[init.type for init in inits]), Block(), Block()
        b.jump(head, inits)
        b.branch(self.block(op.condition.block, b.enter(head))[0], body, after)
        b.enter(body)
        b.jump(head, self.block(op.body.block, head.args))
        b.enter(after)
        return head.args

    @lower.register
    def _(self, op: uop.If, condition: SSAValue) -> Values:
        b, arms, after = self.b, (Block(), Block()), Block(arg_types=map(converted_type, op.results))
        b.branch(condition, *arms)
        for arm, region in zip(arms, op.regions):
            b.jump(after, self.block(region.block, b.enter(arm)))
        return b.enter(after)

    @lower.register
    def _(self, op: uop.LaunchId) -> SSAValue:
        assert isinstance(self.definition, uop.Kernel)
        b, id = self.b, self.b.entry.args[2]
        if self.definition.launch_size(op) == 1:
            return b.constant(0)
        divisor, modulus = group_digit(self.definition, op.axis.data)
        quotient = b.value("udiv", [id, b.constant(divisor)]) if divisor > 1 else id
        return b.value("urem", [quotient, b.constant(modulus)]) if modulus else quotient

    @lower.register
    def _(self, op: uop.Barrier) -> None:
        """A group has one work-item."""

    @lower.register
    def _(self, op: uop.Alloc) -> SSAValue:
        return self.values[op.result]

    @lower.register
    def _(self, op: uop.Temp) -> SSAValue:
        return self.b.address(self.b.entry.args[1], op.offset.data)

    @lower.register
    def _(self, op: uop.Data) -> SSAValue:
        return self.address_of(self.launches.data(op.array.tobytes()))

    @lower.register
    def _(self, op: uop.Copy, source: SSAValue, target: SSAValue) -> None:
        self.b.intrinsic(
            "memmove", [target, source, self.b.constant(bytes_of(op.source)), self.b.constant(False, BOOL)], []
        )

    @lower.register
    def _(self, op: uop.Launch, *arguments: SSAValue) -> None:
        """A launch ends its block and finds its temporaries anew. LLVM's time grows faster than a block's length, and
        than the number of values that live across calls."""
        b = self.b
        if not self.slots:
            most = max(len(x.arguments) for x in self.definition.walk() if isinstance(x, uop.Launch))
            self.slots = b.at_entry("alloca", [b.constant(max(1, most))], POINTER, elem_type=I64.type)
        for n, (old, argument) in enumerate(zip(operands_of(op), arguments)):
            value = self.lower(old.owner) if isinstance(old.owner, uop.Temp) else argument
            b.store(value, b.address(self.slots, n, I64), 8)
        groups, offset, *others = self.launches.sizes[op]
        kernel, scratch = self.address_of(KERNEL_PREFIX + op.symbol), b.address(b.entry.args[1], offset)
        b.insert(llvm.CallOp(LAUNCH, kernel, self.slots, b.constant(groups), scratch, *map(b.constant, others)))
        b.jump(after := Block())
        b.enter(after)
