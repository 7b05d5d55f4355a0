"""What each run of 32 work-items, a wave, does together. Like a barrier, these must be reached by the whole group."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Operation
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def

from irkit.core.machine import Machine
from irkit.core.ops import Op, require, require_types
from irkit.dialects.types import BF16, F16, F32, dtype_of, lanes_of, vector
from irkit.dialects.uop.kernels import Kernel, require_inside
from irkit.dialects.uop.values import VALUES, require_kind

WAVE, MATRIX_SIDE = 32, 16

Owners = Callable[[Any], Sequence[tuple[Any, Any]]]
"""From a work-item's number in its wave, as an integer or an index. It names each row or column by a work-item that has
totals in it, and by which of that one's rows or columns it is."""


class WaveLayout(NamedTuple):
    """How a machine's matrix instruction spreads its factors and totals over a wave."""

    across: int
    """So many neighbours have totals in the same rows. Work-items this far apart have them in the same columns."""
    rows: Owners
    columns: Owners
    """Those of which a work-item gives a part, one after the other."""
    depth: int
    """The length of such a part."""
    start: Callable[[Any], Any]

    @property
    def totals(self) -> tuple[int, int]:
        """The rows and the columns of one work-item's."""
        return MATRIX_SIDE * self.across // WAVE, MATRIX_SIDE // self.across

    @property
    def lanes(self) -> int:
        """Of each factor."""
        return self.depth * len(self.rows(0))


LAYOUTS = {
    "wmma": WaveLayout(16, lambda n: [(n % 2 * 16, n % 16 // 2)], lambda n: [(n, 0)], 16, lambda n: 0),
    "mma": WaveLayout(
        4, lambda n: [(n, 0), (n, 1)], lambda n: [(n // 8, n // 4 % 2 + x) for x in (0, 2)], 4, lambda n: n % 4 * 4
    ),
}
"""By the feature that a machine has."""


def wave_layout(machine: Machine | None) -> WaveLayout | None:
    return next((layout for name, layout in LAYOUTS.items() if machine and machine.has(name)), None)


def _require_whole_waves(op: Operation) -> None:
    require_inside(op, Kernel)
    kernel: Any = op
    while not isinstance(kernel, Kernel):
        kernel = kernel.parent_op()
    require(len(kernel.local.data) == 1 and kernel.local.data[0] % WAVE == 0, "needs a group of whole runs of 32")


@irdl_op_definition
class WaveSwap(Op):
    """Gives each work-item the value of the one in its run of 32 whose number differs from its own in the bits of `by`.
    The whole group must reach it, and the machine must have the feature `shuffles`."""

    name = "uop.wave_swap"
    input = operand_def()
    by = prop_def(IntAttr)
    result = result_def()

    def verify_(self) -> None:
        _require_whole_waves(self)
        require_kind("the operand", self.input, *VALUES)
        require(0 < self.by.data < WAVE, "'by' must be from 1 to 31")
        require_types("the result", [self.result], [self.input.type])


@irdl_op_definition
class WaveProduct(Op):
    """Each run of 32 work-items adds a product of 16 × 16 matrices of f16 or bf16 to its totals, in any order. The
    whole group must reach it. The factors' lanes tell which machine's layout it has, for work-item `n` of a run:

    | Lanes | Feature | It gives | Its totals |
    |---|---|---|---|
    | 16 | `wmma` | Row and column `n % 16`, as `n ± 16` must | That column, in every second row from `n // 16` |
    | 8 | `mma` | Elements `4q` to `4q + 3` of its two rows, and of two columns | Rows `g` and `g + 8`, by 4 columns |

    There `g, q = divmod(n, 4)`. The totals' columns start at `4q`, and those given are `g // 2 * 4 + g % 2` and the
    next but one."""

    name = "uop.wave_product"
    row = operand_def()
    column = operand_def()
    totals = operand_def()
    result = result_def()

    @property
    def layout(self) -> WaveLayout:
        return next((x for x in LAYOUTS.values() if x.lanes == lanes_of(self.row)), LAYOUTS["wmma"])

    def verify_(self) -> None:
        _require_whole_waves(self)
        factor = vector(BF16 if dtype_of(self.row) is BF16 else F16, self.layout.lanes)
        require_types("the factors", [self.row, self.column], [factor] * 2)
        require_types("the totals and the result", [self.totals, self.result], [TOTALS] * 2)


TOTALS = vector(F32, MATRIX_SIDE**2 // WAVE)
