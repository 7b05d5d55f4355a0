"""Kernels, and the ops that mean something only inside one."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import ClassVar, Self

from xdsl.dialects.builtin import IntAttr, StringAttr
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import irdl_op_definition, prop_def, region_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, MemoryAllocEffect, NoTerminator, SymbolOpInterface

from irkit.core.ops import (
    Ints,
    Op,
    emit,
    parse_argument,
    parse_in_parens,
    parse_ints,
    parse_keyword_attributes,
    print_arguments,
    properties,
    require,
    require_types,
)
from irkit.core.xdsl_fixes import QuickOperation
from irkit.dialects.types import INDEX, MAX_ELEMENTS
from irkit.dialects.uop.control import Yield
from irkit.dialects.uop.values import PureOp, require_kind

IMAGES = "images"
"""On a kernel: the numbers of the arguments to read as images. A target that has none reads them as buffers."""
WINDOW = "window"
"""On a kernel that only copies its second argument into its first: the place of the first element, and then the step
along each axis."""
STOPPABLE = "stoppable"
"""On a kernel of one group: Ctrl-C must stop its long loops on a CPU, as it does those of the program."""


class Definition(QuickOperation):
    sym_name = prop_def(StringAttr)
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface(), NoTerminator())

    @property
    def args(self) -> Sequence[SSAValue]:
        return self.body.block.args


def require_inside(op: Operation, cls: type[Operation]) -> None:
    parent = op.parent_op()
    while parent and not isinstance(parent, Definition):
        parent = parent.parent_op()
    require(isinstance(parent, cls), f"belongs in a '{cls.name}'")


class KernelDefinition(Definition):
    """What a kernel keeps when it is lowered for a device: its arguments and its launch sizes."""

    groups = prop_def(Ints)
    local = prop_def(Ints)

    @property
    def images(self) -> list[SSAValue]:
        numbers = self.attributes.get(IMAGES)
        return [arg for n, arg in enumerate(self.args) if isinstance(numbers, Ints) and n in numbers.data]

    def launch_size(self, id: LaunchId) -> int:
        sizes = self.groups if isinstance(id, GroupId) else self.local
        return (*sizes.data, 1, 1)[id.axis.data]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, arguments = parser.parse_symbol_name(), parse_in_parens(parser, lambda: parse_argument(parser))
        sizes = {key: parse_ints(parser) if parser.parse_optional_keyword(key) else (1,) for key in ("groups", "local")}
        return cls.create(
            properties=properties(sym_name=name, **sizes),
            attributes=parse_keyword_attributes(parser),
            regions=[parser.parse_region(arguments)],
        )

    def print(self, printer: Printer) -> None:
        emit(printer, " ")
        printer.print_symbol_name(self.sym_name)
        print_arguments(printer, self.body.block)
        for key, sizes in (("groups", self.groups.data), ("local", self.local.data)):
            emit(printer, "" if sizes == (1,) else f" {key} {list(sizes)}")
        printer.print_op_attributes(self.attributes, print_keyword=True)
        emit(printer, " ", self.body)

    def verify_(self) -> None:
        for sizes in (self.groups.data, self.local.data):
            require(1 <= len(sizes) <= 3 and min(sizes) > 0, "a launch has one to three positive sizes")
            require(prod(sizes) <= MAX_ELEMENTS, "a launch is beyond the limit of 2^48 groups or work-items")
        for arg in self.args:
            require_kind("an argument", arg, "memref", "scalar")
        require(not isinstance(self.body.block.last_op, Yield), "a kernel yields nothing")


@irdl_op_definition
class Kernel(KernelDefinition):
    """`uop.kernel @name(%x: memref<...>, %n: i32) groups [16] local [1] {...}`: code that runs once for each work-item
    of each group. Both sizes have up to three axes, and default to 1."""

    name = "uop.kernel"


class LaunchId(PureOp):
    axis = prop_def(IntAttr)

    def verify_(self) -> None:
        require_inside(self, Kernel)
        require(0 <= self.axis.data < 3, "the axis must be 0, 1 or 2")
        require_types("the result", [self.result], [INDEX.type])


@irdl_op_definition
class GroupId(LaunchId):
    """Which group of the launch this is. On a CPU a group is one task for the thread pool."""

    name = "uop.group_id"


@irdl_op_definition
class LocalId(LaunchId):
    """Which work-item of its group this is."""

    name = "uop.local_id"


@irdl_op_definition
class Barrier(Op):
    """Waits for every work-item of the group, and makes their writes visible."""

    name = "uop.barrier"

    def verify_(self) -> None:
        require_inside(self, Kernel)


@irdl_op_definition
class Alloc(Op):
    """Uninitialised memory until the end of the block: `local` is shared by the group, `private` is not."""

    name = "uop.alloc"
    LEADING: ClassVar = "space"
    space = prop_def(StringAttr)
    result = result_def()
    traits = traits_def(MemoryAllocEffect())

    def verify_(self) -> None:
        require_inside(self, Kernel)
        require(self.space.data in ("local", "private"), "the space must be 'local' or 'private'")
        require_kind("the result", self.result, "memref")
