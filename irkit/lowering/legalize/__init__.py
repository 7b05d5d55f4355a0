"""Rewrites the operations that the target does not have in terms of those that every target has.

    %2 = uop.shl %0, %1 : ui32

becomes, since machines disagree on a shift by the width or more,

    %2 = uop.lt %1, %c32 : i1
    %3 = uop.shl %0, %1 {unchecked} : ui32
    %4 = uop.select %2, %3, %c0 : ui32

An op that is `unchecked` needs only the machine's plain instruction. `has` lists what the target does by itself:

| Name | Without it |
|---|---|
| `floor-division` | `uop.floordiv` and `uop.mod` become shifts and masks, or get a dividend that is not negative |
| `safe-division` | An integer `div` or `rem` gets a divisor that cannot trap |
| `shifts`, `vector-shifts` | A shift's amount is guarded. The second name is for vectors alone |
| `saturating-casts` | A float is brought within an integer's range before it is cast |

On a device without `exact-division`, f32 `div` and `sqrt` go through f64, or else are corrected with `fma`. A
`uop.data` that repeats one value over more than a megabyte is removed, so that it takes no memory.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.analysis.levels import require_uop_kernels
from irkit.core.builder import ops_within, replace
from irkit.core.statistics import count
from irkit.dialects import uop
from irkit.dialects.irkit import machine_in
from irkit.lowering.legalize import floats, integers  # noqa: F401 - they hold the rules
from irkit.lowering.legalize.splats import remove_large_splats
from irkit.lowering.legalize.table import Legalizer, Operations, Rule, rules


def legalize(module: ModuleOp, has: Collection[Operations] = ()) -> None:
    """Each instruction selector calls this too, for IR that has not been through the pass."""
    remove_large_splats(module)
    table = cast(Mapping[type, Sequence[Rule]], rules.by_root)
    for definition in module.ops:
        if isinstance(definition, uop.Definition):
            b = Legalizer(definition, machine_in(module), has)
            for op in ops_within(definition):
                if type(op) in table and uop.UNCHECKED not in op.attributes:
                    b.move_before(op)
                    for rule in table[type(op)]:
                        if (term := rule(op, b, *map(b.term, op.operands))) is not None:
                            replace(op, [term.value])
                            count(f"{rule.__name__} fired")
                            break


@dataclass(frozen=True)
class Legalize(ModulePass):
    name = "legalize"

    has: tuple[Operations, ...] | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        require_uop_kernels(op)
        legalize(op, self.has or ())
