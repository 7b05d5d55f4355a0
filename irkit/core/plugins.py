"""Loading a plugin, and registering what it defines."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from xdsl.ir import Dialect
from xdsl.passes import ModulePass

from irkit.core.diagnostics import PLUGIN_PACKAGES, IrkitError, blame
from irkit.core.extensions import is_file_plugin
from irkit.core.imported import PLUGIN_FOLDERS, is_stale, loaded_files
from irkit.core.registry import Registry

_FILE_PREFIX = "_irkit_plugin_"
_executed: dict[tuple[Path, bytes], ModuleType] = {}
_helpers: dict[str, dict[str, ModuleType]] = {}
"""For the folder of each plugin's file, the modules that it has imported from there."""


def load_plugin(registry: Registry, plugin: str) -> None:
    """`plugin` is a file's path, a module's name, or `module:function` for a function that does the registering."""
    is_file = is_file_plugin(plugin)
    name, _, function = (_FILE_PREFIX + Path(plugin).stem, "", "") if is_file else plugin.partition(":")
    PLUGIN_PACKAGES.add(name.partition(".")[0])
    try:
        module = _load_file(name, plugin) if is_file else importlib.import_module(name)
        if (module, function) not in registry.plugins:
            registry.plugins.add((module, function))
            _register(registry, module, function)
    except Exception as error:
        failure = blame(error) or (error if isinstance(error, IrkitError) else IrkitError(str(error)))
        failure.notes.append(f"while loading the plugin '{plugin}'")
        raise failure from error


def _source(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise IrkitError(f"cannot read {file}: {error.strerror}") from None


def _load_file(name: str, file: str) -> ModuleType:
    """A file runs again only when it or a helper has changed, so that its ops stay the same classes otherwise."""
    path, source = Path(file).resolve(), _source(file)
    _forget_helpers(path.parent)
    if (path, source) in _executed:
        module = sys.modules[name] = _executed[path, source]
        return module
    module = sys.modules[name] = ModuleType(name)  # dataclasses and IRDL look their module up
    module.__file__ = str(Path(file).absolute())
    with _importing_from(str(path.parent)):
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    _executed[path, source] = module
    return module


@contextmanager
def _importing_from(folder: str) -> Iterator[None]:
    """The folder comes first, as a script's does, and stays last for what the plugin's functions import later. No
    bytecode is written, since Python would take it for current after an edit within the same second."""
    if folder not in sys.path:
        sys.path.append(folder)
        PLUGIN_FOLDERS.append(folder)
    loaded_files()
    before, skipped = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(folder)
        sys.dont_write_bytecode = skipped
        loaded_files(just_imported=True)
        new = {name: module for name, module in sys.modules.copy().items() if name not in before}
        own = {name for name, module in new.items() if "." not in name and _lies_in(module, folder)}
        _helpers.setdefault(folder, {}).update({name: x for name, x in new.items() if name.partition(".")[0] in own})


def _lies_in(module: ModuleType, folder: str) -> bool:
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    return any(os.path.dirname(place) == folder for place in places)


def _forget_helpers(folder: Path) -> None:
    """Those of a folder in which one has changed, and those of another folder whose names this one has too."""
    for home, helpers in list(_helpers.items()):
        clash = home != str(folder) and any(PathFinder.find_spec(x, [str(folder)]) for x in helpers if "." not in x)
        if clash or any(map(is_stale, helpers.values())):
            for name in _helpers.pop(home):
                sys.modules.pop(name, None)
            for key in [key for key in _executed if str(key[0].parent) == home]:
                del _executed[key]


def _register(registry: Registry, module: ModuleType, function: str) -> None:
    def is_own(cls: type) -> bool:
        return cls.__module__.partition(".")[0] == module.__name__.partition(".")[0]

    values = list(vars(module).values())
    passes = [x for x in values if isinstance(x, type) and issubclass(x, ModulePass) and is_own(x)]
    dialects = [x for x in values if isinstance(x, Dialect) and any(map(is_own, [*x.operations, *x.attributes]))]
    for cls in passes:
        if hasattr(cls, "name"):
            registry.passes.add(cls.name, cls)
        elif not cls.__subclasses__():
            raise IrkitError(f'the pass {cls.__name__} needs a name, as in: name = "my-pass"')
    for dialect in dialects:
        registry.dialects.add(dialect.name, dialect)
    if function or hasattr(module, "register"):
        getattr(module, function or "register")(registry)
    elif not passes and not dialects:
        raise IrkitError("the plugin defines no ModulePass subclass, no Dialect and no function register(registry)")
