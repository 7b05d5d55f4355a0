"""`kern`: fused kernels. A kernel is a few pure stages over named axes, and a schedule that says how to run them.

    kern.kernel @row_sums(%x: tensor<8x100xf32>) {
      %sum = kern.stage sum(i: 8) reduce add(k: 100) {
        %0 = kern.read %x[i, k]
        kern.yield %0
      }
      kern.yield %sum
    }

A stage's body holds scalar `uop` arithmetic. The last stage is the root, and its results are the kernel's.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Self

from xdsl.dialects.builtin import IntAttr, StringAttr
from xdsl.ir import Data, Dialect, Operation, SSAValue
from xdsl.irdl import (
    irdl_attr_definition,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, Pure, SymbolOpInterface

from irkit.core.builder import erase
from irkit.core.index import Index, parse_index, var
from irkit.core.ops import (
    Ints,
    Op,
    Prunable,
    SymbolUse,
    emit,
    parse_argument,
    parse_in_parens,
    parse_ints,
    parse_keyword_attributes,
    parse_value,
    print_arguments,
    print_attributes_and_types,
    properties,
    require,
    require_types,
    yielded,
)
from irkit.core.xdsl_fixes import QuickOperation, parse_defined_value, parse_value_name
from irkit.dialects import uop
from irkit.dialects.scalar import require_combiner
from irkit.dialects.schedule import Plan, Schedule, check_schedule, parse_plans, plan_lines
from irkit.dialects.types import BOOL, dtype_of, info, shape_of, tensor

FMA = "fma"
"""An attribute of a stage that sums products: each is added with one rounding."""
SKIPPABLE = "skippable"
"""An attribute of a read of a stage in registers: it is not computed where a select would throw it away."""

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_RESERVED = {"min", "max", "mod", "floordiv", "true", "false"}


def _parse_axes(parser: AttrParser) -> tuple[tuple[str, int], ...]:
    def axis() -> tuple[str, int]:
        name, _ = parser.parse_identifier(), parser.parse_punctuation(":")
        return name, parser.parse_integer()

    return tuple(parse_in_parens(parser, axis))


@irdl_attr_definition
class Axes(Data[tuple[tuple[str, int], ...]]):
    """Names and extents."""

    name = "kern.axes"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[tuple[str, int], ...]:
        with parser.in_angle_brackets():
            return _parse_axes(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.text()}>")

    def text(self) -> str:
        return f"({', '.join(f'{name}: {extent}' for name, extent in self.data)})"


@irdl_attr_definition
class Indices(Data[tuple[Index, ...]]):
    """Expressions over a stage's axes, and over `%0`, `%1`, ... for an op's integer operands. The variables have no
    bounds here: `Indexing.bounded` adds them."""

    name = "kern.indices"

    @staticmethod
    def of(indices: Sequence[Index]) -> Indices:
        return Indices(tuple(index.substitute({name: var(name) for name in index.variables}) for index in indices))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Index, ...]:
        def one() -> Index:
            return parse_index(parser, lambda: parse_value_name(parser))

        return tuple(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, one))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{', '.join(map(str, self.data))}>")


@irdl_op_definition
class Yield(Op):
    """Ends a stage with the value of one element, or a kernel with the results of its root."""

    name = "kern.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator(), Pure())


@irdl_op_definition
class Stage(QuickOperation):
    """A tensor, defined by a formula for one element. With `reduce`, the formula is combined over further axes in any
    order. With `fold`, the operands are initial scalars, and the body takes the accumulators and yields the next."""

    name = "kern.stage"
    label = prop_def(StringAttr)
    axes = prop_def(Axes)
    combiner = opt_prop_def(StringAttr)
    over = opt_prop_def(Axes)
    inits = var_operand_def()
    body = region_def("single_block")
    outputs = var_result_def()

    @property
    def spatial(self) -> dict[str, int]:
        return dict(self.axes.data)

    @property
    def reduced(self) -> dict[str, int]:
        return dict(self.over.data) if self.over else {}

    @property
    def ordered(self) -> bool:
        return bool(self.over and not self.combiner)

    def reads(self) -> Iterator[Read]:
        return (op for op in self.body.block.ops if isinstance(op, Read))

    def readers(self) -> set[str]:
        """The names of the stages that read this one."""
        users = (use.operation for result in self.results for use in result.uses)
        return {op.stage.label.data for op in users if isinstance(op, Read)}

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        label, axes = parser.parse_identifier(), _parse_axes(parser)
        kind = parser.parse_optional_keyword_in(("reduce", "fold"))
        combiner = parser.parse_identifier() if kind == "reduce" else None
        over = Axes(_parse_axes(parser)) if kind else None
        arguments, inits = [], []
        if kind == "fold":
            parser.parse_keyword("from")
            inits = parse_in_parens(parser, lambda: parse_value(parser))
            arguments = parse_in_parens(parser, lambda: parse_argument(parser))
        attributes, body = parse_keyword_attributes(parser), parser.parse_region(arguments)
        return cls.create(
            operands=inits,
            result_types=[tensor(dtype_of(value), tuple(extent for _, extent in axes)) for value in yielded(body)],
            properties=properties(label=label, axes=Axes(axes), combiner=combiner, over=over),
            attributes=attributes,
            regions=[body],
        )

    def print(self, printer: Printer) -> None:
        emit(printer, " ", self.label.data, self.axes.text())
        if self.over:
            emit(printer, f" reduce {self.combiner.data}" if self.combiner else " fold", self.over.text())
        if self.ordered:
            emit(printer, " from(", self.inits, ") ")
            print_arguments(printer, self.body.block)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        emit(printer, " ", self.body)

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), Kernel), "belongs in a 'kern.kernel'")
        axes = self.axes.data + (self.over.data if self.over else ())
        require(len(dict(axes)) == len(axes), "two axes have the same name")
        require(_NAME.fullmatch(self.label.data), f"'{self.label.data}' cannot name a stage")
        for name, extent in axes:
            require(_NAME.fullmatch(name) and name not in _RESERVED, f"'{name}' cannot name an axis")
            require(extent > 0, f"the axis '{name}' is empty")
        for op in self.body.block.ops:
            allowed = isinstance(op, Indexing | uop.Elementwise | uop.Constant | Yield)
            require(allowed, f"a stage cannot hold '{op.name}'")
            require(all(info(type).container == "scalar" for type in op.result_types), "a stage computes on scalars")
        values = yielded(self.body)
        require(values and all(info(value.type).container == "scalar" for value in values), "must yield scalars")
        shape, dtypes = tuple(self.spatial.values()), [dtype_of(value) for value in values]
        require_types("the results", self.results, [tensor(dtype, shape) for dtype in dtypes])
        carried = dtypes if self.ordered else []
        require_types("the initial values", self.inits, [tensor(dtype, ()) for dtype in carried])
        require_types("the body's arguments", self.body.block.args, [dtype.type for dtype in carried])
        require(not any(isinstance(init.owner, Stage) for init in self.inits), "a fold starts from kernel arguments")
        if self.combiner:
            require(self.over, "a reduction needs axes")
            for dtype in dtypes:
                require_combiner(self.combiner.data, dtype)


@cache
def _bounded(indices: tuple[Index, ...], bounds: tuple[tuple[str, int, int], ...]) -> tuple[Index, ...]:
    variables = {name: var(name, lo, hi) for name, lo, hi in bounds}
    return tuple(index.substitute(variables) for index in indices)


class Indexing(QuickOperation):
    """An op with index expressions, written `[i, k + %v]`."""

    indices = prop_def(Indices)
    arguments = var_operand_def()
    result = result_def()
    traits = traits_def(Pure(), HasParent(Stage))

    @property
    def stage(self) -> Stage:
        stage = self.parent_op()
        assert isinstance(stage, Stage)
        return stage

    @property
    def dynamic(self) -> dict[str, SSAValue]:
        """The operands that the expressions use, by the names that they have there."""
        return {f"%{n}": value for n, value in enumerate(self.arguments[isinstance(self, Read) :])}

    def bounded(self) -> tuple[Index, ...]:
        """The expressions, with each variable bounded by its axis or its type."""
        bounds = [(name, 0, extent - 1) for name, extent in (self.stage.spatial | self.stage.reduced).items()]
        bounds += [(name, *dtype_of(value).limits) for name, value in self.dynamic.items()]
        return _bounded(self.indices.data, tuple(bounds))

    @staticmethod
    def parse_indices(parser: Parser) -> tuple[Indices, list[SSAValue]]:
        names: dict[SSAValue, str] = {}

        def name_of_value() -> str | None:
            value = parse_defined_value(parser)
            return names.setdefault(value, f"%{len(names)}") if value else None

        indices = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_index(parser, name_of_value))
        return Indices(tuple(indices)), list(names)

    def print_indices(self, printer: Printer) -> None:
        pieces = re.split(r"(%\d+)", f"[{', '.join(map(str, self.indices.data))}]")
        emit(printer, *(self.dynamic.get(piece, piece) for piece in pieces))

    def verify_(self) -> None:
        known = {*self.stage.spatial, *self.stage.reduced, *self.dynamic}
        for name in sorted(name for index in self.indices.data for name in index.variables):
            require(name in known, f"the stage has no axis '{name}'")
        for value in self.dynamic.values():
            dtype, _, container = info(value.type)
            fits = container == "scalar" and dtype.kind in "iu" and dtype.limits[1] < 1 << 63
            require(fits, f"{value.type} cannot be used in an index")


@irdl_op_definition
class Read(Indexing):
    """One element of a kernel argument or an earlier stage. The indices must be provably inside it, unless the read
    ends with `or zero`, which is then the value outside."""

    name = "kern.read"
    padded = opt_prop_def(IntAttr)

    @property
    def source(self) -> SSAValue:
        return self.arguments[0]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, (indices, dynamic) = parse_value(parser), cls.parse_indices(parser)
        padded = parser.parse_optional_keyword("or") and parser.parse_keyword("zero")
        return cls.create(
            operands=[source, *dynamic],
            result_types=[dtype_of(source).type],
            properties=properties(indices=indices, padded=1 if padded else None),
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        emit(printer, " ", self.source)
        self.print_indices(printer)
        emit(printer, " or zero" if self.padded else "")
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        require(self.arguments and info(self.source.type).container == "tensor", "reads from a tensor")
        Indexing.verify_(self)
        shape = shape_of(self.source)
        require(len(self.indices.data) == len(shape), f"{self.source.type} takes {len(shape)} indices")
        require_types("the result", [self.result], [dtype_of(self.source).type])
        for index, extent in zip(() if self.padded else self.bounded(), shape):
            message = (
                f"'{index}' spans {index.lo} to {index.hi}, outside an extent of {extent}; clamp it or add 'or zero'"
            )
            require(index.within(0, extent - 1), message)


@irdl_op_definition
class Position(Indexing):
    """The value of an index expression, as an integer of the given type."""

    name = "kern.position"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        (indices, dynamic), attributes = cls.parse_indices(parser), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = [parser.parse_type()]
        return cls.create(operands=dynamic, result_types=types, properties={"indices": indices}, attributes=attributes)

    def print(self, printer: Printer) -> None:
        emit(printer, " ")
        self.print_indices(printer)
        print_attributes_and_types(printer, self)

    def verify_(self) -> None:
        Indexing.verify_(self)
        require(len(self.indices.data) == 1 and dtype_of(self.result).kind in "iu", "gives one integer")


@irdl_op_definition
class Inside(Indexing):
    """Whether each index is at least 0 and less than its extent."""

    name = "kern.inside"
    shape = prop_def(Ints)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        (indices, dynamic), _ = cls.parse_indices(parser), parser.parse_keyword("of")
        return cls.create(
            operands=dynamic,
            result_types=[BOOL.type],
            properties=properties(indices=indices, shape=parse_ints(parser)),
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        emit(printer, " ")
        self.print_indices(printer)
        emit(printer, f" of {list(self.shape.data)}")
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        Indexing.verify_(self)
        require(len(self.indices.data) == len(self.shape.data), "needs one extent for each index")
        require_types("the result", [self.result], [BOOL.type])


@irdl_op_definition
class Kernel(Prunable):
    """Stages that run as one launch. `schedule {...}` may follow the body."""

    name = "kern.kernel"
    sym_name = prop_def(StringAttr)
    schedule = opt_prop_def(Schedule)
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface())

    @property
    def args(self) -> Sequence[SSAValue]:
        return self.body.block.args

    @property
    def stages(self) -> dict[str, Stage]:
        """By name, with producers first."""
        return {op.label.data: op for op in self.body.block.ops if isinstance(op, Stage)}

    @property
    def root(self) -> Stage:
        return list(self.stages.values())[-1]

    @property
    def plans(self) -> dict[Stage, Plan]:
        assert self.schedule
        stages = self.stages
        return {stages[plan.stage]: plan for plan in self.schedule.data}

    def prune(self) -> None:
        for name, stage in reversed(self.stages.items()):
            if not any(result.first_use for result in stage.results):
                erase(stage)
                if self.schedule:
                    self.schedule = Schedule(tuple(plan for plan in self.schedule.data if plan.stage != name))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, arguments = parser.parse_symbol_name(), parse_in_parens(parser, lambda: parse_argument(parser))
        attributes, body = parse_keyword_attributes(parser), parser.parse_region(arguments)
        schedule = Schedule(parse_plans(parser)) if parser.parse_optional_keyword("schedule") else None
        return cls.create(
            properties=properties(sym_name=name, schedule=schedule), attributes=attributes, regions=[body]
        )

    def print(self, printer: Printer) -> None:
        emit(printer, " ")
        printer.print_symbol_name(self.sym_name)
        print_arguments(printer, self.body.block)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        emit(printer, " ", self.body)
        if self.schedule:
            emit(printer, " schedule {", *(f"\n  {line}" for line in plan_lines(self.schedule.data)), "\n}")

    def verify_(self) -> None:
        *ops, end = self.body.block.ops or [None]
        stages = self.stages
        require(
            ops and all(isinstance(op, Stage) for op in ops) and isinstance(end, Yield), "holds stages, then a yield"
        )
        require(len(stages) == len(ops), "two stages have the same name")
        require(yielded(self.body) == tuple(self.root.results), "must yield the results of its last stage")
        for arg in self.args:
            require(info(arg.type).container == "tensor", f"the argument {arg.type} is not a tensor")
        readers = {name: stage.readers() for name, stage in stages.items()}
        for name in list(stages)[:-1]:
            require(readers[name], f"nothing reads the stage '{name}'")
        if self.schedule:
            check_schedule(self.schedule.data, stages, readers)
            if any(plan.items for plan in self.schedule.data):
                marked = any(SKIPPABLE in read.attributes for stage in stages.values() for read in stage.reads())
                require(not marked, f"no read can be {SKIPPABLE} where work-items must all reach each barrier")


@irdl_op_definition
class Call(SymbolUse):
    """Runs a kernel on tensors, which need the element type and size of its arguments but not their shape. If the
    kernel has fewer arguments than there are operands and results, the first results are the first operands, updated.
    """

    name = "kern.call"
    callee = prop_def(StringAttr)
    arguments = var_operand_def()
    outputs = var_result_def()
    traits = traits_def(Pure())

    def updates(self, callee: Operation) -> int:
        """How many of the operands the kernel writes to."""
        return len(self.arguments) + len(self.outputs) - len(uop.kernel_parameters(callee))

    def verify_against(self, callee: Operation) -> None:
        parameters, updates = uop.kernel_parameters(callee), self.updates(callee)
        if isinstance(callee, Kernel):
            fits = (len(self.arguments), updates) == (len(callee.args), 0)
        else:
            fits = 0 <= updates <= min(len(self.arguments), len(self.outputs))
        require(fits, f"has the wrong number of operands or results for @{self.symbol}")
        given, updated = (*self.arguments, *self.outputs[updates:]), self.outputs[:updates]
        for n, (value, expected) in enumerate([*zip(given, parameters), *zip(updated, parameters)]):
            require(
                info(value.type).container == "tensor" and info(expected.type).container != "scalar", "passes tensors"
            )
            uop.require_same_elements(f"argument #{n % len(parameters)}", value, expected)


KERN = Dialect("kern", [Kernel, Stage, Read, Position, Inside, Yield, Call], [Axes, Indices, Schedule])
