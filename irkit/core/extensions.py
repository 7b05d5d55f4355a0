"""What a user adds to a compilation: plugins, and where their passes go.

This module imports no xDSL and runs no plugin, so that a cache can key on it cheaply.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Literal, NamedTuple

from irkit.core.diagnostics import IrkitError

ENTRY_POINT_GROUP = "irkit.plugins"

Where = Literal["before", "after", "instead"]


class Placement(NamedTuple):
    """Run the pipeline `passes` before, after or instead of each pass or pipeline called `anchor`."""

    where: Where
    anchor: str
    passes: str


class Extensions(NamedTuple):
    plugins: tuple[str, ...] = ()
    """Each is a file's path or a module's name."""
    placements: tuple[Placement, ...] = ()

    @staticmethod
    def of(
        plugins: Iterable[str | os.PathLike[str]] = (),
        before: Mapping[str, str] | None = None,
        after: Mapping[str, str] | None = None,
        instead: Mapping[str, str] | None = None,
    ) -> Extensions:
        """From the keywords of `irkit.compile`."""
        placements = [Placement("before", *pair) for pair in (before or {}).items()]
        placements += [Placement("after", *pair) for pair in (after or {}).items()]
        placements += [Placement("instead", *pair) for pair in (instead or {}).items()]
        if not all(isinstance(text, str) for placement in placements for text in placement):
            raise IrkitError("a placement maps a pass's name to a pipeline's text, as in after={'cse': 'my-pass'}")
        listed = [plugins] if isinstance(plugins, str | os.PathLike) else list(plugins)
        if not all(isinstance(plugin, str | os.PathLike) for plugin in listed):
            raise IrkitError("a plugin is given by its file's path or its module's name")
        return Extensions(tuple(os.fspath(plugin) for plugin in listed), tuple(placements))

    @property
    def has_plugins(self) -> bool:
        return bool(self.plugins or installed_plugins())


def is_file_plugin(plugin: str) -> bool:
    return plugin.endswith(".py") or os.sep in plugin


@cache
def installed_plugins() -> tuple[str, ...]:
    """The `module` or `module:function` of each entry point, in an order that does not depend on the file system."""
    from importlib.metadata import entry_points

    return tuple(sorted({entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)}))
