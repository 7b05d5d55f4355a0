"""`irkit.compile`: from IR at any level to a program that can be called. xDSL is imported only if the cache misses."""

from __future__ import annotations

import operator
import os
import pickle
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from irkit.backends import cache as disk
from irkit.backends.float_mode import in_default_mode
from irkit.backends.program import Program
from irkit.builtin import TARGETS, registry_with
from irkit.core.diagnostics import IrkitError
from irkit.core.extensions import Extensions, installed_plugins, is_file_plugin
from irkit.core.forks import collector_paused, undivided
from irkit.core.imported import loaded_files, search_path, stamp, unchanged
from irkit.core.source import read_text
from irkit.core.startup import quick_imports
from irkit.frontend.options import DEFAULT_TARGET, TUNING_SECONDS, Options

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


def compile(
    source: str | os.PathLike[str] | ModuleOp,
    target: str = DEFAULT_TARGET,
    *,
    threads: int | None = None,
    device: int | str | None = None,
    constants: Mapping[int, Any] | None = None,
    donate: Iterable[int] = (),
    tune: bool | float = False,
    cache: bool = True,
    verify_semantics: bool | Sequence[Any] = False,
    plugins: Iterable[str | os.PathLike[str]] = (),
    before: Mapping[str, str] | None = None,
    after: Mapping[str, str] | None = None,
    instead: Mapping[str, str] | None = None,
) -> Program:
    """Compile IR text, a file or a module, which is left as it is. The IR may be at any level, StableHLO included.

    `threads` defaults to `IRKIT_NUM_THREADS`, or to one for each core that this process may use.
    `device` chooses among a target's devices, by number or by a part of the name. See `irkit-run --list-devices`.
    `constants` gives arguments by number, once. Calls leave them out, and see the values that they have now.
    `donate` numbers the arguments that a call may overwrite and return as results of the same type.
    `tune` searches for better schedules, for this many seconds or a default time. See `Program.tuned_ir`.
    `verify_semantics` runs the program after every pass, on made-up arguments or on those given, to find a wrong pass.
    `plugins` are files or modules to load. `after={"cse": "my-pass"}` puts passes into the target's pipeline.
    """
    try:
        constants = {operator.index(n): array for n, array in (constants or {}).items()}
        numbers = tuple(sorted(constants)), tuple(sorted(set(map(operator.index, donate))))
        threads = None if threads is None else operator.index(threads)
        seconds = TUNING_SECONDS if tune is True else float(tune)
    except (TypeError, ValueError, AttributeError):
        message = "'threads' is an integer, 'constants' maps argument numbers to arrays, 'donate' lists such numbers"
        raise IrkitError(f"{message}, and 'tune' is true or a number of seconds") from None
    chosen = None if device is None else str(device)
    options = Options(target, Extensions.of(plugins, before, after, instead), threads, *numbers, seconds, chosen)
    return compile_with(source, options, constants, cache=cache, verify_semantics=verify_semantics)


@undivided()
@in_default_mode
def compile_with(
    source: str | os.PathLike[str] | ModuleOp,
    options: Options,
    constants: Mapping[int, Any] | None = None,
    *,
    cache: bool = True,
    verify_semantics: bool | Sequence[Any] = False,
) -> Program:
    name = os.fspath(source) if isinstance(source, os.PathLike) else "<string>"
    if isinstance(source, os.PathLike):
        source = read_text(Path(source))
    elif isinstance(source, str) and source.endswith(".mlir") and "\n" not in source:
        raise IrkitError(f"a string is IR text; to compile a file, pass pathlib.Path({source!r})")
    key = _cache_key(source, options) if cache and verify_semantics is False else None
    if key and (stored := disk.fetch(key)):
        imported, program = pickle.loads(stored)
        if unchanged(imported):
            return pickle.loads(program).bind(constants or {})

    with quick_imports():
        with collector_paused():  # importing xDSL makes many objects and no garbage
            from irkit.frontend.pipeline import compile_source

        compiled = compile_source(source, name, options, verify_semantics)
    if key and compiled.main.cacheable:
        imported = loaded_files() if options.extensions.has_plugins else {}
        disk.store(key, pickle.dumps((imported, pickle.dumps(compiled))))
    return compiled.bind(constants or {})


def _cache_key(source: str | ModuleOp, options: Options) -> str | None:
    name = options.target  # one of ours is found without running the plugins, which would import xDSL
    target = (
        pkgutil.resolve_name(TARGETS[name])
        if name in TARGETS
        else registry_with(options.extensions.plugins).targets[name]
    )
    if not (target := target.on(options.device, name)).cache_key:
        return None
    if not isinstance(source, str):
        from irkit.frontend.pipeline import checked_text

        source = checked_text(source)
    return disk.key_of(
        source, target.cache_key(), repr((options, target.default_machine(), _plugins_key(options.extensions)))
    )


def _plugins_key(extensions: Extensions) -> object:
    """Which they are. What they import is known only afterwards, so that is kept in the entry."""
    files = [os.path.realpath(plugin) for plugin in extensions.plugins if is_file_plugin(plugin)]
    return extensions.has_plugins and (installed_plugins(), files, [*map(stamp, files)], search_path())
