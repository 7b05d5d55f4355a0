#!/usr/bin/env python3
"""Switches off each pass, rewrite rule and decision in turn, and lists those whose absence no FileCheck test notices.

    python tools/switch_off.py [NAME...]

It runs the tests in this process, and for each pass or rule only those in which it does something.
"""

from __future__ import annotations

import importlib
import io
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, redirect_stderr, redirect_stdout
from functools import partial, wraps
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import filecheck.main

import irkit
from irkit import builtin
from irkit.cli import opt
from irkit.core.rewrite import Rules
from irkit.testing.run_lines import run_lines

SUITE = Path(__file__).resolve().parent.parent / "tests/filecheck"

Function = Callable[..., Any]
Switch = Callable[[Callable[[Function], Function]], AbstractContextManager[Any]]
"""Puts something made from a pass's `apply`, or from a rule, in its place."""

FUSE, SCHEDULE = "irkit.lowering.fuse", "irkit.passes.schedule"
DECISIONS: dict[str, Any] = {
    f"{FUSE}.stages.STORE_COST": 1000,
    f"{FUSE}.stages.MOST_READS": 0,
    f"{FUSE}.stages.LARGEST_INDEX": 1 << 20,
    f"{FUSE}.stages.Work.finishes": False,
    f"{FUSE}.stages._is_operand": lambda read: False,
    f"{FUSE}.emit._reads_zero_outside": lambda pad: False,
    f"{FUSE}.members._maps": lambda *stages: False,
    f"{FUSE}.members.Group.aliases": {},
    f"{FUSE}.members.joined_for_free": lambda outline: outline,
    f"{FUSE}.members.Group.with_dear_joins": lambda group, *_: group.outline,
    f"{FUSE}.groups.LARGE_BYTES": 1 << 60,
    f"{FUSE}.partition.why_apart": lambda *groups, machine: None,
    f"{FUSE}.partition._is_no_slower": lambda *_: True,
    f"{SCHEDULE}.registers.read_once": lambda *_: (),
    f"{SCHEDULE}.registers.Chooser._is_copy": lambda *_: False,
    f"{SCHEDULE}.blocks._turned": lambda *_: {},
    f"{SCHEDULE}.blocks._is_lookup": lambda *_: False,
    f"{SCHEDULE}.blocks._short_loops": lambda *_: (),
    f"{SCHEDULE}.cpu.with_slabs": lambda *_: None,
    f"{SCHEDULE}.cpu.SECOND_LOOK": float("inf"),
    f"{SCHEDULE}.slabs.FEW_ROWS": 0,
    "irkit.analysis.cost.MAIN_MEMORY": 1,
    f"{SCHEDULE}.tiles.Tiling.reordered": lambda *_: (),
    f"{SCHEDULE}.tiles.Tiling.resized": lambda *_: (),
    f"{SCHEDULE}.tiles.Tiling.with_other_tasks": lambda *_: (),
    f"{SCHEDULE}.drafts._site_cycles": lambda *_: 0,
    f"{SCHEDULE}.drafts._panel": lambda *_: 0,
    f"{SCHEDULE}.drafts._needs_no_mask": lambda *_: False,
    f"{SCHEDULE}.drafts.registers_per_vector": lambda *_: 1,
    f"{SCHEDULE}.drafts.blocked": lambda stage, loops: loops,
    f"{SCHEDULE}.gpu._cooperates": lambda *_: False,
    f"{SCHEDULE}.gpu._covering": lambda cut, extent: cut,
    f"{SCHEDULE}.items.Sharing.suits_matrices": lambda *_: False,
    f"{SCHEDULE}.styles.WORTH_A_CHANGE": 0,
    f"{SCHEDULE}.gpu._staged": lambda draft, *_: draft,
}
"""What fusion and the schedulers decide is no rewrite rule. Each decision is here with what switches it off."""


class Test(NamedTuple):
    file: Path
    command: str
    prefixes: tuple[str, ...]

    def passes(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            piped = Path(folder, "output")
            for n, stage in enumerate(self.command.split(" | ")):
                words = [str(self.file) if word == "%s" else word for word in shlex.split(stage)]
                arguments = [word for word in words[words.index("irkit-opt") + 1 :] if word != "2>&1"]
                status, output, errors = _captured(opt.main, [*arguments, str(piped)] if n else arguments)
                if bool(status) != (words[0] == "not"):
                    return False
                piped.write_text(output + errors if "2>&1" in words else output)
            if not self.prefixes:
                return True
            flags = [f"--input-file={piped}", f"--check-prefixes={','.join(self.prefixes)}"]
            return not _captured(filecheck.main.main, ["filecheck", str(self.file), *flags])[0]


def _captured(main: Function, arguments: list[str]) -> tuple[Any, str, str]:
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", errors="replace") for _ in range(2)]
    with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
        try:
            status = main(arguments)
        except SystemExit as end:
            status = end.code
        except Exception:  # without an earlier pass, a later one may crash
            status = 1
    for stream in streams:
        stream.seek(0)
    return status, streams[0].read(), streams[1].read()


def tests() -> list[Test]:
    """The shortest first."""
    files = sorted(SUITE.rglob("*.mlir"), key=lambda file: file.stat().st_size)
    found = [Test(file, x.command, x.prefixes) for file in files for x in run_lines(file.read_text().splitlines())]
    return [test for test in found if test.command.removeprefix("not ").startswith("irkit-opt")]


def _switch_pass(cls: Any, change: Callable[[Function], Function]) -> AbstractContextManager[Any]:
    return patch.object(cls, "apply", change(cls.apply))


def _switch_rule(rules: Rules, name: str, change: Callable[[Function], Function]) -> AbstractContextManager[Any]:
    def changed(rule: Function) -> Function:
        return wraps(rule)(change(rule)) if rule.__name__ == name else rule

    return patch.object(rules, "by_root", {root: list(map(changed, each)) for root, each in rules.by_root.items()})


def switches() -> Iterator[tuple[str, Switch]]:
    for name in builtin.PASSES:
        yield name, partial(_switch_pass, builtin.default_registry().passes[name])
    root = Path(irkit.__file__).parent
    for file in sorted(root.rglob("*.py")):
        if "= Rules(" in file.read_text():
            module = ".".join(file.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
            for rules in vars(importlib.import_module(module)).values():
                if isinstance(rules, Rules):
                    for name in dict.fromkeys(rule.__name__ for each in rules.by_root.values() for rule in each):
                        yield f"{module}.{name}", partial(_switch_rule, rules, name)


def _forget_estimates() -> None:
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith((FUSE, SCHEDULE)) else ():
            if hasattr(value, "cache_clear"):
                value.cache_clear()


def unnoticed(names: list[str] | None = None) -> list[str]:
    chosen = {name: switch for name, switch in switches() if not names or {name, name.split(".")[-1]} & {*names}}
    users: dict[str, dict[Test, None]] = {name: {} for name in chosen}

    def watched(name: str, function: Function) -> Function:
        def call(*args: Any) -> Any:
            result = function(*args)
            if result is not None or name in builtin.PASSES:
                users[name][test] = None
            return result

        return call

    with ExitStack() as stack:
        for name, switch in chosen.items():
            stack.enter_context(switch(partial(watched, name)))
        for test in tests():
            if not test.passes():
                raise SystemExit(f"{test.file} fails with nothing switched off")
    found = []
    for name, switch in chosen.items():
        with switch(lambda _: lambda *_: None):
            if all(user.passes() for user in users[name]):
                found.append(name)
    deciding = [test for test in tests() if test.file.stem in ("fuse", "schedule")]
    for name, off in DECISIONS.items():
        if not names or name.split(".")[-1] in names:
            with patch(name, off):
                _forget_estimates()
                if all(test.passes() for test in deciding):
                    found.append(name)
    return found


if __name__ == "__main__":
    for name in (found := unnoticed(sys.argv[1:])):
        print(f"no test needs {name}")
    sys.exit(1 if found else 0)
