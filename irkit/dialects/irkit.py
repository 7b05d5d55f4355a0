"""`irkit`: the attributes that every level shares, and the description of the machine that a module is meant for."""

from __future__ import annotations

import json
from typing import Any

from xdsl.ir import Data, Dialect, Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from irkit.core.diagnostics import IrkitError, suggestion
from irkit.core.machine import Machine
from irkit.core.ops import Ints, require
from irkit.core.threads import MOST_THREADS
from irkit.dialects.literal import Literal

TARGET = "irkit.target"


@irdl_attr_definition
class TargetAttr(Data[Machine]):
    name = TARGET

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Machine:
        def field() -> tuple[str, Any]:
            start, key = parser.pos, parser.parse_identifier()
            if key not in Machine._fields:
                parser.raise_error(f"a target has no '{key}'{suggestion(key, Machine._fields)}", start)
            parser.parse_punctuation("=")
            return key, parser.parse_str_literal() if key in ("triple", "features") else parser.parse_integer()

        fields = dict(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, field))
        if missing := [key for key in Machine._fields if key not in fields | Machine._field_defaults]:
            parser.raise_error(f"the target lacks {', '.join(missing)}")
        return Machine(**fields)

    def print_parameter(self, printer: Printer) -> None:
        fields = {key: x for key, x in self.data._asdict().items() if x != Machine._field_defaults.get(key)}
        printer.print_string(f"<{', '.join(f'{key} = {json.dumps(x)}' for key, x in fields.items())}>")

    def verify(self) -> None:
        machine = self.data
        require(machine.vector_bits in (0, 128, 256, 512), "vector_bits must be 0, 128, 256 or 512")
        require(machine.registers >= 8 and min(machine.l1, machine.l2) >= 1024, "too few registers or too little cache")
        require(1 <= machine.threads <= MOST_THREADS, f"threads must be from 1 to {MOST_THREADS}")
        require(machine.local_bytes >= (1024 if machine.is_gpu else 0), "a GPU needs local_bytes of at least 1024")
        for name in ("group_size", "issue", "latency", "gather_cycles", "l2_rate", "memory_rate", "launch_cycles"):
            require(getattr(machine, name) > 0, f"{name} must be positive")
        require(machine.fork_cycles >= 0, "fork_cycles cannot be negative")
        require(machine.longest_vector in (1, 2, 4), "longest_vector must be 1, 2 or 4")
        require(machine.argument_bytes == 0 or machine.argument_bytes >= 256, "argument_bytes must be at least 256")


def machine_in(module: Operation) -> Machine | None:
    target = module.attributes.get(TARGET)
    if target is not None and not isinstance(target, TargetAttr):
        raise IrkitError.at(module, f"'{TARGET}' must be a #{TARGET}<...>")
    return target.data if target else None


IRKIT = Dialect("irkit", [], [Ints, Literal, TargetAttr])
