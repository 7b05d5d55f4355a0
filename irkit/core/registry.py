"""What is on offer: dialects, passes, pipelines, targets and output formats. Each is imported when first used."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from irkit.core.diagnostics import IrkitError, suggestion
from irkit.core.extensions import Placement

if TYPE_CHECKING:
    from xdsl.context import Context

Loaders = Mapping[str, Callable[[], Any]]


class Table:
    """Things by name. An entry is the thing itself, or a `module:attribute` string that says where it is.

    Behind the entries stand xDSL's own, which can be looked up but are not iterated over.
    """

    def __init__(self, kind: str, list_upstream: str | None = None) -> None:
        self.kind = kind
        self.entries: dict[str, Any] = {}
        self._list_upstream = list_upstream

    @cached_property
    def upstream(self) -> Loaders:
        return pkgutil.resolve_name(self._list_upstream)() if self._list_upstream else {}

    def add(self, name: str, entry: Any) -> None:
        if self.entries.setdefault(name, entry) != entry:
            raise IrkitError(f"there is already a {self.kind} called '{name}'")

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def with_upstream(self) -> list[str]:
        return list(self.entries | dict(self.upstream))

    def __contains__(self, name: str) -> bool:
        return name in self.entries or name in self.upstream

    def __getitem__(self, name: str) -> Any:
        if name in self.entries:
            entry = self.entries[name]
            return pkgutil.resolve_name(entry) if isinstance(entry, str) else entry
        if name in self.upstream:
            return self.upstream[name]()
        hint = suggestion(name, self.with_upstream()) or f"; the choices are {', '.join(self.entries)}"
        raise IrkitError(f"unknown {self.kind} '{name}'{hint}")


class Registry:
    def __init__(self) -> None:
        self.dialects = Table("dialect", "xdsl.dialects:get_all_dialects")
        """xDSL `Dialect`s."""
        self.passes = Table("pass", "xdsl.transforms:get_all_passes")
        """`ModulePass` subclasses."""
        self.pipelines = Table("pipeline")
        """Lists of passes and other pipelines, each as it is written on the command line."""
        self.targets = Table("target")
        """`Target`s."""
        self.emitters = Table("output format")
        """Functions from a module to text or bytes. A target has its own besides."""
        self.placements: list[Placement] = []
        """Plugins' changes to the named pipelines."""
        self.plugins: set[object] = set()
        """Those loaded so far, so that naming one twice does no harm."""

    def place(self, passes: str, *, before: str = "", after: str = "", instead: str = "") -> None:
        """Put `passes` before, after or instead of a pass, in each named pipeline that has that pass."""
        options = [Placement("before", before, passes), Placement("after", after, passes)]
        chosen = [placement for placement in (*options, Placement("instead", instead, passes)) if placement.anchor]
        if len(chosen) != 1:
            raise IrkitError("give one of before=, after= and instead=")
        self.require_pass(chosen[0].anchor)
        self.placements += chosen

    def require_pass(self, name: str) -> None:
        if name not in self.pipelines and name not in self.passes:
            hint = suggestion(name, [*self.passes, *self.pipelines]) or suggestion(name, self.passes.upstream)
            raise IrkitError(f"unknown pass '{name}'{hint}")

    def context(self, *, allow_unregistered: bool = False, placements: Sequence[Placement] = ()) -> Context:
        from irkit.core.migrations import MigratingContext

        context = MigratingContext(allow_unregistered)
        for name in self.dialects.with_upstream():
            context.register_dialect(name, partial(self.dialects.__getitem__, name))
        vars(context)["setting"] = Setting(self, placements)
        return context


class Setting(NamedTuple):
    """What a pass may need to know of the run that it is part of."""

    registry: Registry
    placements: Sequence[Placement]

    @staticmethod
    def of(context: Context) -> Setting:
        if "setting" not in vars(context):
            raise IrkitError("this pass needs a context that comes from a registry")
        return vars(context)["setting"]
