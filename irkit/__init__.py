"""irkit: an MLIR-style tensor compiler framework.

program = irkit.compile(Path("softmax.mlir"))
y = program(x)

f = irkit.jit(lambda x: np.exp(x) / np.exp(x).sum())
y = f(x)
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from irkit.core.diagnostics import IrkitError

if TYPE_CHECKING:
    from irkit.backends.cuda.arrays import device_array
    from irkit.frontend.compile import compile
    from irkit.frontend.jit import jit
    from irkit.frontend.tracing.control import cond, dynamic_slice, dynamic_update_slice, fori_loop, scan, while_loop

__all__ = [
    "IrkitError",
    "compile",
    "cond",
    "device_array",
    "dynamic_slice",
    "dynamic_update_slice",
    "fori_loop",
    "jit",
    "scan",
    "while_loop",
]

_CONTROL = ("cond", "dynamic_slice", "dynamic_update_slice", "fori_loop", "scan", "while_loop")
_LAZY = {
    "compile": "irkit.frontend.compile",
    "device_array": "irkit.backends.cuda.arrays",
    "jit": "irkit.frontend.jit",
    **dict.fromkeys(_CONTROL, "irkit.frontend.tracing.control"),
}


def __getattr__(name: str) -> Any:
    """Importing irkit imports neither xDSL nor NumPy: each command pays only for what it uses."""
    if name not in _LAZY:
        raise AttributeError(f"module 'irkit' has no attribute '{name}'")
    import importlib

    from irkit.core.forks import collector_paused
    from irkit.core.startup import quick_imports

    with collector_paused(), quick_imports():
        value = globals()[name] = getattr(importlib.import_module(_LAZY[name]), name)
    return value
