"""`c`: the bodies of kernels in a language of the C family, one op for each construct. Printing them decides only names
and layout. The kernel around them says which language it is.

    opencl.kernel @twice(%x: memref<8xf32>, %out: memref<8xf32>) local [8] {
      %c0 = c.constant 0 : i32
      %0 = c.call get_local_id %c0 : i32
      %1 = c.load %x, %0 : f32
      %2 = c.operator add %1, %1 : f32
      c.store %out, %0, %2
    }

Values have C's types only, and what C leaves undefined is undefined here. A condition is an integer. In memory a
boolean is a `ui8`, an f16 or a bf16 is a `ui16`, and an index is an `i64`. Vectors and functions are as in OpenCL C.
"""

from __future__ import annotations

from typing import ClassVar, NamedTuple, Self

from xdsl.dialects.builtin import IntAttr, StringAttr
from xdsl.ir import Attribute, Block, Dialect, Operation, ParametrizedAttribute, Region, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, MemoryAllocEffect, MemoryReadEffect, NoTerminator, Pure

from irkit.core.diagnostics import suggestion
from irkit.core.ops import Ints, Op, emit, ops_among, parse_value, properties, require, require_types
from irkit.dialects import uop
from irkit.dialects.c_language import SCALARS, WIDTHS, Language
from irkit.dialects.scalar import ConstantOp
from irkit.dialects.types import (
    BF16,
    BOOL,
    F16,
    F32,
    I32,
    I64,
    INDEX,
    U8,
    U16,
    DType,
    dtype_of,
    info,
    integer,
    lanes_of,
    shape_of,
    size_of,
    vector,
)

POINTER_CASTS = "pointer_casts"
LARGEST_IMAGE = 8192
"""Each way, in pixels. Every device that has images takes this."""


class COperator(NamedTuple):
    symbol: str
    arity: int
    precedence: int
    tests: bool = False
    """It gives 1 for true, or -1 in each lane of a vector of integers as wide as its operands."""
    floats: bool = True


_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
OPERATORS = {
    "neg": COperator("-", 1, 14),
    "not": COperator("~", 1, 14, floats=False),
    "is_zero": COperator("!", 1, 14, tests=True, floats=False),
    "mul": COperator("*", 2, 13),
    "div": COperator("/", 2, 13),
    "rem": COperator("%", 2, 13, floats=False),
    "add": COperator("+", 2, 12),
    "sub": COperator("-", 2, 12),
    **{name: COperator(x, 2, 11, floats=False) for name, x in {"shl": "<<", "shr": ">>"}.items()},
    **{name: COperator(x, 2, 10, tests=True) for name, x in _COMPARISONS.items()},
    **{name: COperator(x, 2, 8, floats=False) for name, x in {"and": "&", "xor": "^", "or": "|"}.items()},
}

BUILTINS = {
    **dict.fromkeys(("fabs", "floor", "ceil", "trunc", "rint", "sqrt", "popcount", "clz"), 1),
    **dict.fromkeys(("all", "get_group_id", "get_local_id"), 1),
    **dict.fromkeys(("min", "max", "copysign", "ldexp"), 2),
    "fma": 3,
    "from_half": 1,
    "to_half": 1,
    "wave_swap": 2,
    "product_f16": 3,
    "product_bf16": 3,
}
"""How many arguments each takes."""
EXTRAS = frozenset(["read_image", "vload_half", "from_half", "to_half", "wave_swap", "product_f16", "product_bf16"])
"""What a language need not have."""
_RESULTS = {"all": I32.type, "from_half": F32.type, "to_half": U16.type}
_RESULTS |= dict.fromkeys(("product_f16", "product_bf16"), vector(F32, 8))
"""Of the functions that do not give the type of their first argument."""


def stored_as(dtype: DType) -> DType:
    return {BOOL: U8, F16: U16, BF16: U16, INDEX: I64}.get(dtype, dtype)


def truth_type(like: SSAValue) -> Attribute:
    """What a comparison of such values gives."""
    return vector(integer(dtype_of(like).bits), lanes_of(like)) if lanes_of(like) > 1 else I32.type


def image_size(argument: SSAValue) -> tuple[int, int] | None:
    """The width and the height of the RGBA image that holds a buffer, with a row for each run of its last axis."""
    row = (1, *shape_of(argument))[-1]
    if dtype_of(argument) is not F32 or not size_of(argument) or row % 4:
        return None
    size = row // 4, size_of(argument) // row
    return size if max(size) <= LARGEST_IMAGE else None


def _require_values(*values: SSAValue) -> None:
    for value in values:
        dtype, _, container = info(value.type)
        fits = container in uop.VALUES and dtype in SCALARS and lanes_of(value) in WIDTHS
        require(fits, f"C has no values of type {value.type}")


def _require_scalar_integer(what: str, value: SSAValue) -> None:
    _require_values(value)
    require(dtype_of(value).kind in "iu" and lanes_of(value) == 1, f"{what} must be an integer, not {value.type}")


def _require_in_table(name: str, arities: dict[str, int], op: Operation) -> None:
    require(name in arities, f"there is no '{name}'{suggestion(name, arities)}")
    require(len(op.operands) == arities[name], f"'{name}' takes {arities[name]} operands")
    _require_values(*op.operands, *op.results)


@irdl_attr_definition
class VariableType(ParametrizedAttribute, TypeAttribute):
    """A C variable that holds a scalar or a vector."""

    name = "c.variable"
    holds: Attribute


class Kernel(uop.KernelDefinition):
    """Each language has a subclass."""

    LANGUAGE: ClassVar[Language]

    def verify_(self) -> None:
        uop.KernelDefinition.verify_(self)
        for image in self.images:
            require(image_size(image), f"{image.type} does not fit in an image")
            require(all(isinstance(use.operation, ReadImage) for use in image.uses), "an image is read by 'read_image'")
        for op in self.body.walk():
            require(op.dialect_name() == "c", f"cannot hold '{op.name}'")
            if lacking := _lacking(self.LANGUAGE, op):
                require(False, f"{self.LANGUAGE.title} has no {lacking}")


def _lacking(language: Language, op: Operation) -> str | None:
    extra = "read_image" if isinstance(op, ReadImage) else op.which.data if isinstance(op, Call) else None
    if isinstance(op, Load | Store) and converts_halves(op):
        extra = "vload_half"
    if extra in EXTRAS:
        return None if extra in language.extras else f"'{extra}'"
    computes = isinstance(op, Operator | Call | Convert | Swizzle) or (
        isinstance(op, Choose) and lanes_of(op.inputs[0]) > 1
    )
    return f"'{op.name}' on vectors" if computes and lanes_of(op.results[0]) not in language.widths else None


@irdl_op_definition
class Constant(ConstantOp):
    """A literal, which is printed exactly."""

    name = "c.constant"
    CONTAINERS: ClassVar = uop.VALUES

    def verify_(self) -> None:
        ConstantOp.verify_(self)
        _require_values(self.result)


class Expression(Op):
    inputs = var_operand_def()
    result = result_def()
    traits = traits_def(Pure())


@irdl_op_definition
class Operator(Expression):
    """A unary or a binary operator, by name: `c.operator add %a, %b : f32`. It takes no integer narrower than 32
    bits, since C would promote those."""

    name = "c.operator"
    LEADING: ClassVar = "which"
    which = prop_def(StringAttr)

    def verify_(self) -> None:
        _require_in_table(self.which.data, {name: row.arity for name, row in OPERATORS.items()}, self)
        row, first = OPERATORS[self.which.data], self.inputs[0]
        require_types("the operands", self.inputs, [first.type] * row.arity)
        takes = row.floats if dtype_of(first).kind == "f" else dtype_of(first).bits >= 32
        require(takes, f"'{self.which.data}' does not take {first.type}")
        require_types("the result", [self.result], [truth_type(first) if row.tests else first.type])


@irdl_op_definition
class Call(Expression):
    """A built-in function: `c.call fma %a, %b, %c : f32`."""

    name = "c.call"
    LEADING: ClassVar = "which"
    which = prop_def(StringAttr)

    def verify_(self) -> None:
        _require_in_table(name := self.which.data, BUILTINS, self)
        require_types("the result", [self.result], [_RESULTS.get(name, self.inputs[0].type)])


@irdl_op_definition
class Choose(Expression):
    """`a ? b : c`. The condition is an `i32`, or a vector of integers as wide as the others, whose signs count."""

    name = "c.choose"

    def verify_(self) -> None:
        _require_values(*self.inputs, self.result)
        by_lanes = self.inputs and lanes_of(self.inputs[0]) > 1
        condition = truth_type(self.result) if by_lanes else I32.type
        require_types("the operands", self.inputs, [condition, self.result.type, self.result.type])


@irdl_op_definition
class Convert(Expression):
    """The same value in another type. A float must be within the range of the integer that it becomes."""

    name = "c.convert"

    def verify_(self) -> None:
        _require_values(*self.inputs, self.result)
        require([lanes_of(x) for x in self.inputs] == [lanes_of(self.result)], "takes one operand with as many lanes")


@irdl_op_definition
class As(Expression):
    """The same bits in another type."""

    name = "c.as"

    def verify_(self) -> None:
        _require_values(self.result)
        sizes = [
            (stored_as(dtype_of(x)).bits, lanes_of(x), info(x.type).container) for x in (*self.inputs, self.result)
        ]
        require(len(sizes) == 2 and sizes[0] == sizes[1], "takes one operand of the result's size")


@irdl_op_definition
class Swizzle(Expression):
    """Some lanes of a vector."""

    name = "c.swizzle"
    lanes = prop_def(Ints)

    def verify_(self) -> None:
        _require_values(*self.inputs, self.result)
        require(len(self.inputs) == 1 and lanes_of(self.inputs[0]) > 1, "takes one vector")
        require(all(0 <= lane < lanes_of(self.inputs[0]) for lane in self.lanes.data), "the lanes are out of range")
        require_types("the result", [self.result], [vector(dtype_of(self.inputs[0]), len(self.lanes.data))])


@irdl_op_definition
class Vector(Expression):
    """A vector of scalars and shorter vectors laid end to end, or of one scalar in every lane."""

    name = "c.vector"

    def verify_(self) -> None:
        _require_values(*self.inputs, self.result)
        require(all(dtype_of(x) is dtype_of(self.result) for x in self.inputs), "the parts have another element type")
        lanes = lanes_of(self.result)
        require(lanes > 1 and sum(map(lanes_of, self.inputs)) in (1, lanes), "the parts do not fill a vector")


@irdl_op_definition
class Array(Op):
    """An uninitialised `local` or `private` array. C wants a local one in the kernel's outermost block."""

    name = "c.array"
    LEADING: ClassVar = "space"
    space = prop_def(StringAttr)
    result = result_def()
    traits = traits_def(MemoryAllocEffect())

    def verify_(self) -> None:
        require(self.space.data in ("local", "private"), "the space must be 'local' or 'private'")
        require(self.space.data == "private" or isinstance(self.parent_op(), Kernel), "must be outside every loop")
        require(info(self.result.type).container == "memref", "gives a memref")


class Access(Op):
    def verify_access(self, value: SSAValue) -> None:
        buffer, index = self.operands[:2]
        _require_values(value)
        _require_scalar_integer("the index", index)
        require(info(buffer.type).container == "memref", "the first operand must be a memref")
        held, dtype = dtype_of(buffer), dtype_of(value)
        require(dtype is stored_as(held) or (held, dtype) == (F16, F32), f"the buffer holds {held}, not {dtype}")


@irdl_op_definition
class Load(Access):
    """`p[i]` or `vloadn`, and `vload_half` for an f32 from a buffer of f16. With a condition and a fill value after the
    index, it is `c ? p[i] : fill`."""

    name = "c.load"
    buffer = operand_def()
    index = operand_def()
    masking = var_operand_def()
    result = result_def()
    traits = traits_def(MemoryReadEffect())

    def verify_(self) -> None:
        self.verify_access(self.result)
        if self.masking:
            require_types("the condition and the fill value", self.masking, [I32.type, self.result.type])


@irdl_op_definition
class Store(Access):
    """`p[i] = x` or `vstoren`, and `vstore_half` for an f32 into a buffer of f16."""

    name = "c.store"
    buffer = operand_def()
    index = operand_def()
    value = operand_def()

    def verify_(self) -> None:
        self.verify_access(self.value)


def converts_halves(op: Load | Store) -> bool:
    return (dtype_of(op.buffer), dtype_of(op.result if isinstance(op, Load) else op.value)) == (F16, F32)


@irdl_op_definition
class ReadImage(Expression):
    """The pixel of an image argument at a column and a row, or zeros outside it."""

    name = "c.read_image"

    def verify_(self) -> None:
        kernel = self.inputs[0].owner.parent_op() if self.inputs else None
        require(isinstance(kernel, Kernel) and self.inputs[0] in kernel.images, "reads an image argument")
        require_types("the place and the result", [*self.inputs[1:], self.result], [I32.type] * 2 + [vector(F32, 4)])


@irdl_op_definition
class Barrier(Op):
    """Waits for the group. The fence is `local`, or `global` for both kinds of memory."""

    name = "c.barrier"
    LEADING: ClassVar = "fence"
    fence = prop_def(StringAttr)

    def verify_(self) -> None:
        require(self.fence.data in ("local", "global"), "the fence must be 'local' or 'global'")


@irdl_op_definition
class Variable(Op):
    """Declares a variable, with a first value or without."""

    name = "c.variable"
    initial = var_operand_def()
    result = result_def(VariableType)

    def verify_(self) -> None:
        _require_values(Block(arg_types=[self.result.type.holds]).args[0])
        require_types("the first value", self.initial, [self.result.type.holds] if self.initial else [])


def held_type(variable: SSAValue) -> Attribute:
    assert isinstance(variable.type, VariableType)
    return variable.type.holds


@irdl_op_definition
class Read(Op):
    """What a variable holds now."""

    name = "c.read"
    variable = operand_def(VariableType)
    result = result_def()
    traits = traits_def(MemoryReadEffect())

    def verify_(self) -> None:
        require_types("the result", [self.result], [held_type(self.variable)])


@irdl_op_definition
class Assign(Op):
    """`variable = value`."""

    name = "c.assign"
    variable = operand_def(VariableType)
    value = operand_def()

    def verify_(self) -> None:
        require_types("the value", [self.value], [held_type(self.variable)])


@irdl_op_definition
class For(IRDLOperation):
    """`c.for %i = %lo to %hi step 2 {...}`. The step defaults to 1."""

    name = "c.for"
    lo = operand_def()
    hi = operand_def()
    step = prop_def(IntAttr)
    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        counter, _ = parser.parse_argument(expect_type=False), parser.parse_punctuation("=")
        lo, _, hi = parse_value(parser), parser.parse_keyword("to"), parse_value(parser)
        step = parser.parse_integer() if parser.parse_optional_keyword("step") else 1
        body = parser.parse_region([counter.resolve(lo.type)])
        return cls.create(operands=[lo, hi], properties=properties(step=step), regions=[body])

    def print(self, printer: Printer) -> None:
        step = f" step {self.step.data}" * (self.step.data != 1)
        emit(printer, " ", self.body.block.args, " = ", self.lo, " to ", self.hi, step, " ", self.body)

    def verify_(self) -> None:
        _require_scalar_integer("a bound", self.lo)
        require(self.step.data > 0, "the step must be positive")
        require_types("the upper bound and the counter", [self.hi, *self.body.block.args], [self.lo.type] * 2)


@irdl_op_definition
class If(IRDLOperation):
    """`c.if %condition {...} else {...}`, where the `else` is optional."""

    name = "c.if"
    condition = operand_def(I32.type)
    then = region_def("single_block")
    otherwise = region_def("single_block")
    traits = traits_def(NoTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition, then = parse_value(parser), parser.parse_region([])
        otherwise = parser.parse_region([]) if parser.parse_optional_keyword("else") else Region(Block())
        return cls.create(operands=[condition], regions=[then, otherwise])

    def print(self, printer: Printer) -> None:
        emit(printer, " ", self.condition, " ", self.then)
        if self.otherwise.block.ops:
            emit(printer, " else ", self.otherwise)


@irdl_op_definition
class Loop(IRDLOperation):
    """`c.loop {...}` repeats until an `c.break_unless` ends it."""

    name = "c.loop"
    body = region_def("single_block")
    traits = traits_def(NoTerminator())
    assembly_format = "$body attr-dict"


@irdl_op_definition
class BreakUnless(Op):
    """Leaves the `c.loop` that holds it if its operand is zero."""

    name = "c.break_unless"
    condition = operand_def(I32.type)
    traits = traits_def(HasParent(Loop))


C = Dialect("c", ops_among(globals(), "c"), [VariableType])
