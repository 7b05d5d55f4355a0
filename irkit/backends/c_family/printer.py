"""Prints one kernel as a function in its language.

A value that is used once, and not in an inner loop, is written where it is used, unless what it reads may change first.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatchmethod
from math import prod
from textwrap import wrap

import numpy as np
from xdsl.ir import Attribute, Block, Operation, SSAValue

from irkit.analysis.flops import recorded_work
from irkit.backends.c_family.syntax import ATOM, PREFIX, SUM, Text, choice, identifier, literal, operation, type_name
from irkit.core.builder import ops_within
from irkit.core.diagnostics import IrkitError
from irkit.dialects import c
from irkit.dialects.scalar import splat_of
from irkit.dialects.types import bytes_of, dtype_of, info, lanes_of, size_of

LONGEST_FOLDED = 72
"""In characters. A longer expression gets a name."""
WIDTH = 110
_AXES = dict(enumerate("xyz"))


def _is_written(buffer: SSAValue) -> bool:
    return any(isinstance(use.operation, c.Store) for use in buffer.uses)


def _runs_once_at_most(op: Operation, block: Block) -> bool:
    return op.parent is block or (isinstance(branch := op.parent_op(), c.If) and branch.parent is block)


class KernelPrinter:
    def __init__(self, name: str, kernel: c.Kernel, typedefs: set[str]) -> None:
        self.name, self.kernel, self.typedefs, self.depth = name, kernel, typedefs, 0
        self.language = kernel.LANGUAGE
        self.lines: list[str] = []
        self.texts: dict[SSAValue, Text] = {}
        self.uses_left: dict[SSAValue, int] = {}
        """Of the values that are not in constants of their own, and so must not outlive what they read."""
        self.names = 0

    def run(self) -> str:
        kernel, local = self.kernel, (*self.kernel.local.data, 1, 1)[:3]
        facts = [f"groups {list(kernel.groups.data)}", f"local {list(kernel.local.data)}"]
        facts += [f"{n:,} {what}" for what, n in recorded_work(kernel).items() if n]
        self.line(f"// {', '.join(facts)}")
        self.line(self.language.header.format(**dict(zip("xyz", local)), size=prod(local)))
        parameters = ",".join(f"\n    {self.parameter(arg)}" for arg in kernel.args)
        self.lines.append(f"void {self.name}({parameters or 'void'}) {{")
        self.block(kernel.body.block)
        return "\n".join([*self.lines, "}"])

    def line(self, code: str) -> None:
        indent = "  " * self.depth
        parts = [code] if len(code) <= WIDTH else wrap(code, WIDTH, break_long_words=False, break_on_hyphens=False)
        self.lines.append(indent + f"\n{indent}    ".join(parts))

    def new_name(self, value: SSAValue, stem: str = "") -> str:
        """No keyword, type, macro or built-in function is in lower case and ends like these."""
        stem = identifier(value.name_hint or "").lower().lstrip("0123456789_") or stem
        self.texts[value], self.names = Text(f"{stem}_{self.names}" if stem else f"v{self.names}"), self.names + 1
        return self.texts[value].code

    def type_name(self, type: Attribute) -> str:
        return type_name(self.language, type)

    def pointer(self, buffer: SSAValue, type: str, *, const: bool) -> str:
        space = buffer.owner.space.data if isinstance(buffer.owner, c.Array) else "global"
        return f"{'const ' if const else ''}{self.language.pointers[space]}{type} *"

    def parameter(self, arg: SSAValue) -> str:
        name, type, written = self.new_name(arg, "arg"), self.type_name(arg.type), _is_written(arg)
        if arg in self.kernel.images:
            return f"__read_only image2d_t {name}"
        if info(arg.type).container == "scalar":
            return f"const {type} {name}"
        # `restrict` would let a compiler move an access past a barrier, since it cannot see the other work-items.
        shared = written and any(isinstance(op, c.Barrier) for op in ops_within(self.kernel))
        return f"{self.pointer(arg, type, const=not written)}{'' if shared else f'{self.language.restrict} '}{name}"

    def take(self, value: SSAValue) -> Text:
        if value in self.uses_left:
            self.uses_left[value] -= 1
            if not self.uses_left[value]:
                del self.uses_left[value]
        return self.texts[value]

    def define(self, value: SSAValue) -> None:
        code = self.texts[value].code
        self.uses_left.pop(value, None)
        self.line(f"const {self.type_name(value.type)} {self.new_name(value)} = {code};")

    def settle(self, ops: Sequence[Operation]) -> None:
        """Before these ops, define whatever reads what they may change."""
        changed = {op.operands[0] for op in ops if isinstance(op, c.Store | c.Assign)}
        if any(isinstance(op, c.Barrier) for op in ops):
            read = {source for value in self.uses_left for source in self.texts[value].reads}
            changed |= {source for source in read if not isinstance(source.type, c.VariableType)}
        for value in [x for x in self.uses_left if self.texts[x].reads & changed]:
            self.define(value)

    def block(self, block: Block) -> None:
        self.depth += 1
        for op in block.ops:
            operands = [self.take(operand) for operand in op.operands]
            if not op.results or isinstance(op, c.Array | c.Variable):
                self.settle([op, *ops_within(op)])
                self.statement(op, *operands)
                continue
            [result], text = op.results, self.expression(op, *operands)
            reads = [op.operands[0]] if isinstance(op, c.Read | c.Load) else []
            self.texts[result] = text._replace(reads=frozenset(reads).union(*(x.reads for x in operands)))
            users = [use.operation for use in result.uses]
            nearby = len(users) == 1 and _runs_once_at_most(users[0], block)
            # Every work-item of a wave must make such a call, so it cannot go into an arm of `?:`.
            together = isinstance(op, c.Call) and op.which.data.startswith(("wave_", "product_"))
            folds = nearby and not together and (len(text.code) <= LONGEST_FOLDED or not users[0].results)
            if folds or (users and isinstance(op, c.Read)):
                self.uses_left[result] = len(users)
            elif not isinstance(op, c.Constant):
                self.define(result)
        self.depth -= 1

    # Expressions.

    @singledispatchmethod
    def expression(self, op: Operation, *args: Text) -> Text:
        raise IrkitError.at(op, f"'{op.name}' cannot be printed as {self.language.title}")

    @expression.register
    def _(self, op: c.Constant) -> Text:
        parts = [literal(self.language, np.asarray(part), dtype_of(op.result)) for part in op.value.data.reshape(-1)]
        return parts[0] if lanes_of(op.result) == 1 else self.vector(op.result, parts)

    def vector(self, result: SSAValue, parts: Sequence[Text]) -> Text:
        listed = ", ".join(part.code for part in parts)
        return Text(self.language.vector.format(type=self.type_name(result.type), parts=listed), PREFIX)

    @expression.register
    def _(self, op: c.Vector, *parts: Text) -> Text:
        return self.vector(op.result, parts)

    @expression.register
    def _(self, op: c.Operator, *args: Text) -> Text:
        operands, last = list(args), op.inputs[-1].owner
        if len(args) == 2 and isinstance(last, c.Constant) and splat_of(last.result) is not None:
            operands[1] = literal(self.language, last.value.data, dtype_of(last.result))  # C widens it
        return operation(c.OPERATORS[op.which.data], operands)

    @expression.register
    def _(self, op: c.Call, *args: Text) -> Text:
        name, codes = op.which.data, [arg.code for arg in args]
        code = f"{name}({', '.join(codes)})"
        if template := self.language.functions.get(name):
            code = template.format(*codes, axis=_AXES.get(splat_of(op.inputs[-1])))
        return Text(f"({self.type_name(op.result.type)}){code}", PREFIX) if name.startswith("get_") else Text(code)

    @expression.register
    def _(self, op: c.Choose, *args: Text) -> Text:
        return self.choose(op.result, *args)

    def choose(self, result: SSAValue, *args: Text) -> Text:
        promoted = lanes_of(result) == 1 and dtype_of(result).bits < 32
        return Text(f"({self.type_name(result.type)})({choice(*args).code})", PREFIX) if promoted else choice(*args)

    @expression.register
    def _(self, op: c.Convert, x: Text) -> Text:
        type = self.type_name(op.result.type)
        if lanes_of(op.result) > 1:
            return Text(f"convert_{type}({x.code})")
        return Text(f"({type}){x.within(PREFIX)}", PREFIX)

    @expression.register
    def _(self, op: c.As, x: Text) -> Text:
        return Text(self.language.reinterpret.format(type=self.type_name(op.result.type), x=x.code))

    @expression.register
    def _(self, op: c.Swizzle, x: Text) -> Text:
        digits = "".join(f"{lane:x}" for lane in op.lanes.data)
        return Text(self.language.lanes.format(x=x.within(ATOM), lane=op.lanes.data[0], digits=digits))

    @expression.register
    def _(self, op: c.Read, variable: Text) -> Text:
        return variable

    @expression.register
    def _(self, op: c.ReadImage, image: Text, x: Text, y: Text) -> Text:
        return Text(f"read_imagef({image.code}, clamped, (int2)({x.code}, {y.code}))")

    def access(self, op: c.Load | c.Store, value: SSAValue, buffer: Text, index: Text) -> tuple[str, Text]:
        """The ending of a `vload` or `vstore` and the pointer to give it, or else no ending and an lvalue."""
        lanes, type, const = lanes_of(value), self.type_name(value.type), isinstance(op, c.Load)
        pointer = buffer if index.code == "0" else operation(c.OPERATORS["add"], [buffer, index])
        if c.converts_halves(op):
            halves = Text(f"({self.pointer(op.buffer, 'half', const=const)}){pointer.code}", SUM)
            return f"_half{lanes}" if lanes > 1 else "_half", halves
        if lanes == 1:
            return "", Text(f"{buffer.code}[{index.code}]")
        if c.POINTER_CASTS in self.kernel.attributes:
            self.typedefs.add(f"typedef {type} __attribute__((aligned({dtype_of(value).bytes}))) {type}u;")
            type += "u"
        elif not self.language.moved_bytes:
            return str(lanes), pointer
        return "", Text(f"*({self.pointer(op.buffer, type, const=const)}){pointer.within(ATOM)}", PREFIX)

    @expression.register
    def _(self, op: c.Load, buffer: Text, index: Text, *masking: Text) -> Text:
        ending, place = self.access(op, op.result, buffer, index)
        loaded = Text(f"vload{ending}(0, {place.code})") if ending else place
        return self.choose(op.result, masking[0], loaded, masking[1]) if masking else loaded

    # Statements.

    @singledispatchmethod
    def statement(self, op: Operation, *args: Text) -> None:
        raise IrkitError.at(op, f"'{op.name}' cannot be printed as {self.language.title}")

    @statement.register
    def _(self, op: c.Store, buffer: Text, index: Text, value: Text) -> None:
        ending, place = self.access(op, op.value, buffer, index)
        self.line(f"vstore{ending}({value.code}, 0, {place.code});" if ending else f"{place.code} = {value.code};")

    @statement.register
    def _(self, op: c.Array) -> None:
        space = self.language.local_array if op.space.data == "local" else ""
        name, size, aligned = self.new_name(op.result, "array"), size_of(op.result) or 1, ""
        if size > 1:
            aligned = f" __attribute__((aligned({min(64, 1 << bytes_of(op.result).bit_length() - 1)})))"
        self.line(f"{space}{self.type_name(op.result.type)} {name}[{size}]{aligned};")

    @statement.register
    def _(self, op: c.Variable, *initial: Text) -> None:
        name = self.new_name(op.result, "var")
        self.line(f"{self.type_name(c.held_type(op.result))} {name}{''.join(f' = {x.code}' for x in initial)};")

    @statement.register
    def _(self, op: c.Assign, variable: Text, value: Text) -> None:
        self.line(f"{variable.code} = {value.code};")

    @statement.register
    def _(self, op: c.Barrier) -> None:
        self.line(f"{self.language.barriers[op.fence.data]};")

    @statement.register
    def _(self, op: c.For, lo: Text, hi: Text) -> None:
        type, bound = self.type_name(op.lo.type), hi.within(SUM)
        if hi.reads:  # C would read it again for each turn
            self.line(f"const {type} {(bound := f'end_{self.names}')} = {hi.code};")
        i = self.new_name(op.body.block.args[0], "i")
        step = f"{i}++" if op.step.data == 1 else f"{i} += {op.step.data}"
        self.nested(f"for ({type} {i} = {lo.code}; {i} < {bound}; {step}) {{", op.body.block)
        self.line("}")

    @statement.register
    def _(self, op: c.If, condition: Text) -> None:
        self.nested(f"if ({condition.code}) {{", op.then.block)
        if op.otherwise.block.ops:
            self.nested("} else {", op.otherwise.block)
        self.line("}")

    @statement.register
    def _(self, op: c.Loop) -> None:
        self.nested("while (true) {", op.body.block)
        self.line("}")

    @statement.register
    def _(self, op: c.BreakUnless, condition: Text) -> None:
        self.line(f"if (!{condition.within(ATOM)}) break;")

    def nested(self, opening: str, block: Block) -> None:
        self.line(opening)
        self.block(block)
