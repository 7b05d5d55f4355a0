"""`uop`: structured SSA over scalars, vectors and flat buffers, for kernels and for the program that launches them.

A buffer is a `memref`, addressed by one row-major element index whatever its shape. A buffer that a kernel writes
overlaps none of its other buffers.
"""

# ruff: noqa: F401 - the ops are used as `uop.Name`

from xdsl.ir import Dialect

from irkit.core.ops import ops_among
from irkit.dialects.uop.accesses import Access, Load, Prefetch, Store
from irkit.dialects.uop.control import For, If, While, Yield
from irkit.dialects.uop.kernels import (
    IMAGES,
    STOPPABLE,
    WINDOW,
    Alloc,
    Barrier,
    Definition,
    GroupId,
    Kernel,
    KernelDefinition,
    LaunchId,
    LocalId,
)
from irkit.dialects.uop.programs import Copy, Data, Launch, Program, Temp, kernel_parameters, require_same_elements
from irkit.dialects.uop.values import (
    ELEMENTWISE,
    UNCHECKED,
    VALUES,
    Constant,
    Elementwise,
    FloorDiv,
    IndexDivision,
    Mod,
    Reduce,
    Shuffle,
    Splat,
)
from irkit.dialects.uop.waves import LAYOUTS, MATRIX_SIDE, WAVE, WaveProduct, WaveSwap, wave_layout

UOP = Dialect("uop", [*ops_among(globals(), "uop"), *ELEMENTWISE.values()])
