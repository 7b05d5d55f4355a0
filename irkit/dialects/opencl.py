"""`opencl`: kernels in OpenCL C. Their bodies are in the `c` dialect, and a `uop.program` launches them."""

from __future__ import annotations

from typing import ClassVar

from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition

from irkit.dialects import c
from irkit.dialects.c_language import SCALARS, WIDTHS, Language
from irkit.dialects.types import I32, I64, U32, U64

OPENCL_C = Language(
    title="OpenCL C",
    types=dict(zip(SCALARS, "char short int long uchar ushort uint ulong float double".split())),
    suffixes={I32: "", U32: "u", I64: "L", U64: "ul"},
    header="__kernel __attribute__((reqd_work_group_size({x}, {y}, {z})))",
    pointers={"global": "__global ", "local": "__local ", "private": "__private "},
    local_array="__local ",
    restrict="restrict",
    barriers={
        "local": "barrier(CLK_LOCAL_MEM_FENCE)",
        "global": "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    },
    functions={},
    reinterpret="as_{type}({x})",
    vector_type="{type}{lanes}",
    vector="({type})({parts})",
    lanes="{x}.s{digits}",
    widths=WIDTHS,
    extras=frozenset(["read_image", "vload_half"]),
)


@irdl_op_definition
class Kernel(c.Kernel):
    """A `__kernel` function, written like a `uop.kernel`. The attribute `images` numbers its `image2d_t` arguments.
    With `pointer_casts`, it reaches vectors through pointers to unaligned vector types, not `vloadn` and `vstoren`."""

    name = "opencl.kernel"
    LANGUAGE: ClassVar = OPENCL_C


OPENCL = Dialect("opencl", [Kernel])
