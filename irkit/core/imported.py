"""What plugins have imported, and whether it has changed since. Nothing here imports xDSL."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from types import ModuleType

Stamp = tuple[int, int, int] | None
"""Differs for each version of a file. None if there is no such file, or if the version is not known."""

PLUGIN_FOLDERS: list[str] = []
"""Those that are in `sys.path` only because a plugin's file lies there."""
_COVERED = {"__main__", "irkit", "xdsl", "llvmlite", "numpy"}
"""Every key of the cache has the libraries. A script is taken to be no plugin's helper."""
_first_seen: dict[ModuleType, tuple[str, Stamp]] = {}


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def loaded_files(*, just_imported: bool = False) -> dict[str, Stamp]:
    """The file of each loaded module that is not Python's or ours, as it was when this first saw the module. A plugin
    may use any of them: one that the process had imported before leaves no trace when the plugin imports it again."""
    standard = os.path.dirname(os.__file__)
    modules = [x for name, x in sys.modules.copy().items() if type(x) is ModuleType and _is_foreign(name, x, standard)]
    for module in modules:
        if module not in _first_seen:
            path = os.path.abspath(vars(module)["__file__"])
            is_current = just_imported or not _edited_since_import(module, path)
            _first_seen[module] = path, stamp(path) if is_current else None
    return dict(_first_seen[module] for module in modules)


def _edited_since_import(module: ModuleType, path: str) -> bool:
    """An import leaves bytecode that is newer than the source."""
    source, bytecode = stamp(path), stamp(vars(module).get("__cached__") or path)
    return bool(source and bytecode and source[1] > bytecode[1])


def _is_foreign(name: str, module: ModuleType, standard: str) -> bool:
    file, package = vars(module).get("__file__"), name.partition(".")[0]
    if not isinstance(file, str) or package in _COVERED or vars(module).get("__name__") == "__main__":
        return False
    return not (package in sys.stdlib_module_names and file.startswith(standard))


def is_stale(module: ModuleType) -> bool:
    return module in _first_seen and not unchanged(dict([_first_seen[module]]))


def unchanged(files: Mapping[str, Stamp]) -> bool:
    return all(stamp(path) == old for path, old in files.items())


def search_path() -> list[str]:
    """It decides which file a name stands for."""
    return [os.path.abspath(folder) for folder in sys.path if folder not in PLUGIN_FOLDERS]
