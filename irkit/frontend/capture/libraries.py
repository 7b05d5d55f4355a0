"""Tells the user's code, which is followed, from libraries, which run as they are; and what a library call may do."""

from __future__ import annotations

import os
import sys
from enum import Enum
from functools import cache
from types import FunctionType, ModuleType, WrapperDescriptorType
from typing import Any

_IMMUTABLE_TYPE = 1 << 8
"""CPython's flag on its built-in classes."""
_PACKAGES = {"irkit", "numpy", "scipy", "pandas", "ml_dtypes"}
_PURE_MODULES = _PACKAGES | set(
    """abc argparse array ast base64 binascii bisect builtins calendar cmath collections collections_abc colorsys
    configparser contextlib copy dataclasses datetime decimal enum fractions functools graphlib hashlib heapq inspect
    itertools json keyword math numbers operator pprint pydatetime random re reprlib sre statistics string struct
    textwrap types typing unicodedata weakref zlib""".split()
)
"""Whatever else the standard library has is taken to deal with the world."""
_IMPURE_NAMES = {
    "builtins": "open input eval exec globals breakpoint",
    "numpy": "load loadtxt genfromtxt fromfile memmap save savez savez_compressed savetxt tofile seterr",
    "pandas": "read_csv read_table read_parquet read_json read_excel read_pickle to_csv to_parquet now today",
    "datetime": "now utcnow today",
    "argparse": "parse_args parse_known_args",
    "configparser": "read read_file write",
    "pprint": "pp pprint",
}
CLOCKS = {
    f"{name}{unit}" for name in "time perf_counter monotonic process_time thread_time".split() for unit in ("", "_ns")
}
LOGGING = set("debug info warning error critical log".split())
_EFFECTS = {"builtins": {"print"}, "warnings": {"warn"}, "logging": LOGGING, "time": {"sleep"}}
_QUERIES = {"os": {"getenv", "cpu_count"}, "posix": {"cpu_count"}, "logging": {"getLogger"}}
_GENERATORS = set(
    "default_rng RandomState Random SystemRandom SeedSequence MT19937 PCG64 PCG64DXSM Philox SFC64".split()
)


class Nature(Enum):
    PURE = "gives the same for the same arguments"
    EFFECT = "gives nothing, and can be done after the program"
    CLOCK = "gives a new number each time"
    SEEDING = "makes a random generator"
    DRAW = "uses NumPy's global generator"
    QUERY = "looks something up, and can be asked again"
    IMPURE = "cannot be followed"


@cache
def is_library(module: str | None) -> bool:
    root = (module or "").partition(".")[0]
    if root not in sys.stdlib_module_names:
        return root in _PACKAGES
    file = getattr(sys.modules.get(root), "__file__", None)  # a user's file may have such a name
    return not file or file.startswith(os.path.dirname(os.__file__))


def is_pure(module: str) -> bool:
    return module.partition(".")[0].lstrip("_") in _PURE_MODULES


def is_users_function(value: Any) -> bool:
    return type(value) is FunctionType and not is_library(value.__globals__.get("__name__"))


def is_users_class(cls: type) -> bool:
    """One that is written in C is a library's, whoever wrote it."""
    if cls.__module__ in ("builtins", "types", "abc"):  # as have the classes that `exec` or a function makes
        if cls.__flags__ & _IMMUTABLE_TYPE or hasattr(sys.modules[cls.__module__], cls.__name__):
            return False
    elif is_library(cls.__module__):
        return False
    return not any(type(x) is WrapperDescriptorType and x.__objclass__ is cls for x in vars(cls).values())


def is_jitted(value: Any) -> bool:
    return type(value).__module__ == "irkit.frontend.jit"


def owner_of(function: Any) -> Any:
    """The object that a method is bound to."""
    owner = getattr(function, "__self__", None)
    return None if type(owner) is ModuleType else owner


def is_generator(value: Any) -> bool:
    names = {f"{cls.__module__.partition('.')[0]}.{cls.__name__}" for cls in type(value).__mro__}
    return not names.isdisjoint({"numpy.Generator", "numpy.RandomState", "random.Random"})


def module_of(function: Any) -> str:
    owner = owner_of(function)
    if owner is None:
        if type(function) is FunctionType:
            return function.__globals__.get("__name__", "")
        maker = type(function).__module__  # a wrapper's own `__module__` is that of what it wraps
        is_wrapper = maker != "builtins" and is_library(maker) and not isinstance(function, type)
        return maker if is_wrapper else getattr(function, "__module__", None) or maker
    classes = (owner if issubclass(type(owner), type) else type(owner)).__mro__
    return next(cls.__module__ for cls in classes if not is_users_class(cls))


def nature_of(function: Any) -> Nature:
    """Of a library's function, class or method."""
    module, name = module_of(function), getattr(function, "__name__", "")
    root = module.partition(".")[0].lstrip("_")
    if is_jitted(function):
        return Nature.PURE
    if name in _EFFECTS.get(root, ()):
        return Nature.EFFECT
    if root == "time" and name in CLOCKS:
        return Nature.CLOCK
    if root in ("numpy", "random") and name in _GENERATORS:
        return Nature.SEEDING
    if module.startswith("numpy.random") and owner_of(function) is None and not isinstance(function, type):
        return Nature.DRAW
    if hasattr(type(function), "cache_info") or name in _QUERIES.get(root, ()) or root in ("posixpath", "genericpath"):
        return Nature.QUERY
    return Nature.PURE if is_pure(root) and name not in _IMPURE_NAMES.get(root, "").split() else Nature.IMPURE
