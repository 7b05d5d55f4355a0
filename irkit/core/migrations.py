"""Reads the names that earlier versions of irkit printed."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation, TypeAttribute

from irkit.core.xdsl_fixes import LenientContext


def _current(name: str) -> str:
    """In version 1, the bodies of OpenCL kernels were in the `opencl` dialect too."""
    return f"c.{name.removeprefix('opencl.')}" if name.startswith("opencl.") and name != "opencl.kernel" else name


class MigratingContext(LenientContext):
    def get_optional_op(self, name: str, *, dialect_stack: Sequence[str] = ()) -> type[Operation] | None:
        return super().get_optional_op(_current(name), dialect_stack=dialect_stack)

    def get_optional_type(self, name: str) -> type[TypeAttribute] | None:
        return super().get_optional_type(_current(name))
