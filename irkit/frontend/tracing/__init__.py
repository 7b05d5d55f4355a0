"""Runs a NumPy function on stand-ins for its arrays, which build `tn` ops in place of computing.

`trace` is the program being built, and `array` the stand-in. Each module imported here registers some of NumPy's
functions; most are written in terms of simpler NumPy functions, which are traced in turn.
"""

from irkit.frontend.tracing import (
    creation,
    elementwise,
    flags,
    indexing,
    ordering,
    products,
    reductions,
    shapes,
    ufuncs,
    views,
)

__all__ = [
    "creation",
    "elementwise",
    "flags",
    "indexing",
    "ordering",
    "products",
    "reductions",
    "shapes",
    "ufuncs",
    "views",
]
