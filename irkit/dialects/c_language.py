"""What sets one language of the C family apart from the others. The lowering and the printer read nothing else."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from irkit.dialects.types import F32, F64, SIGNED, UNSIGNED, DType

SCALARS = (*SIGNED, *UNSIGNED, F32, F64)
WIDTHS = (16, 8, 4, 2, 1)


class Language(NamedTuple):
    """The strings are templates for `str.format`."""

    title: str
    types: Mapping[DType, str]
    """A name for each of `SCALARS`."""
    suffixes: Mapping[DType, str]
    """Of the integers that have literals."""
    header: str
    """Goes before a kernel, whose groups are `x` by `y` by `z` work-items, or `size` in all."""
    pointers: Mapping[str, str]
    """Goes before the type in a pointer to `global`, `local` or `private` memory."""
    local_array: str
    restrict: str
    barriers: Mapping[str, str]
    """By their fences."""
    functions: Mapping[str, str]
    """Those that are not written `name(arguments)`. The last argument is also an `axis`, from `x` to `z`."""
    reinterpret: str
    """The bits of `x` as a `type`."""
    vector_type: str
    vector: str
    """One of a `type`, from its `parts`."""
    lanes: str
    """Of `x`. It may use the first `lane`, or a hexadecimal digit for each, as `digits`."""
    widths: tuple[int, ...] = (1,)
    """The lanes that arithmetic may have, the most first."""
    moved_bytes: int = 0
    """If arithmetic is on scalars: the longest vector that one aligned load or store moves."""
    extras: frozenset[str] = frozenset()
    """Those of `c.EXTRAS` that it has."""
    definitions: Mapping[str, str] = {}
    """Each goes before the kernels if they use its name. One may use those before it."""
