"""`cuda`: kernels in CUDA C++. Their bodies are in the `c` dialect, and a `uop.program` launches them."""

from __future__ import annotations

from typing import ClassVar

from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition

from irkit.dialects import c
from irkit.dialects.c_language import SCALARS, Language
from irkit.dialects.types import I32, I64, U32, U64


def _product(name: str, factors: str) -> str:
    """Two instructions, each for eight of the sixteen columns."""
    return f"""\
static __device__ vec<float, 8> {name}(vec<uint16, 8> rows, vec<uint16, 8> columns, vec<float, 8> c) {{
  const vec<uint32, 4> a = as<vec<uint32, 4>>(rows), b = as<vec<uint32, 4>>(columns);
  for (int n = 0; n < 2; n++)
    asm("mma.sync.aligned.m16n8k16.row.col.f32.{factors}.{factors}.f32 "
        "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
        : "+f"(c.s[2 * n]), "+f"(c.s[2 * n + 1]), "+f"(c.s[2 * n + 4]), "+f"(c.s[2 * n + 5])
        : "r"(a.s[0]), "r"(a.s[2]), "r"(a.s[1]), "r"(a.s[3]), "r"(b.s[2 * n]), "r"(b.s[2 * n + 1]));
  return c;
}}"""


_INTEGERS = {"char": 8, "short": 16, "int": 32, "long long": 64}
_DEFINITIONS = {
    **{f"int{bits}": f"typedef signed {name} int{bits};" for name, bits in _INTEGERS.items()},
    **{f"uint{bits}": f"typedef unsigned {name} uint{bits};" for name, bits in _INTEGERS.items()},
    "vec": "template <class T, int N> struct alignas(sizeof(T) * N) vec { T s[N]; };",
    "as": "template <class T, class U> __device__ T as(U x) { T y; memcpy(&y, &x, sizeof y); return y; }",
    "INFINITY": "#undef INFINITY\n#define INFINITY as<float>(0x7f800000)",
    "popcount": "template <class T> __device__ T popcount(T x) { return sizeof x > 4 ? __popcll(x) : __popc(x); }",
    "clz": "template <class T> __device__ T clz(T x) {\n"
    "  return sizeof x > 4 ? __clzll(x) : __clz(x) - 32 + 8 * sizeof x;\n}",
    "from_half": "static __device__ float from_half(uint16 x) {\n"
    '  float y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y;\n}',
    "to_half": "static __device__ uint16 to_half(float x) {\n"
    '  uint16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y;\n}',
    "wave_swap": "template <class T> __device__ T wave_swap(T x, int by) { return __shfl_xor_sync(~0u, x, by); }",
    "product_f16": _product("product_f16", "f16"),
    "product_bf16": _product("product_bf16", "bf16"),
}

CUDA_C = Language(
    title="CUDA C++",
    types=dict(zip(SCALARS, "int8 int16 int int64 uint8 uint16 uint32 uint64 float double".split())),
    suffixes={I32: "", U32: "u", I64: "LL", U64: "ull"},
    header='extern "C" __global__ __launch_bounds__({size})',
    pointers={"global": "", "local": "", "private": ""},
    local_array="__shared__ ",
    restrict="__restrict__",
    barriers={"local": "__syncthreads()", "global": "__syncthreads()"},
    functions={"get_group_id": "blockIdx.{axis}", "get_local_id": "threadIdx.{axis}"},
    reinterpret="as<{type}>({x})",
    vector_type="vec<{type}, {lanes}>",
    vector="{type}{{{parts}}}",
    lanes="{x}.s[{lane}]",
    moved_bytes=16,
    extras=frozenset(["from_half", "to_half", "wave_swap", "product_f16", "product_bf16"]),
    definitions=_DEFINITIONS,
)


@irdl_op_definition
class Kernel(c.Kernel):
    """A `__global__` function, written like a `uop.kernel`. Its arithmetic is on scalars. A vector is only loaded,
    stored, put together and taken apart, and in memory it must be aligned to its size."""

    name = "cuda.kernel"
    LANGUAGE: ClassVar = CUDA_C


CUDA = Dialect("cuda", [Kernel])
