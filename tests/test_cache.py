"""The compile cache on disk."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import irkit
from irkit.backends import cache

TEXT = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = tn.neg %x : tensor<3xf32>
  func.return %0 : tensor<3xf32>
}"""
X = np.array([1, -2, 3], "f4")
SCRIPT = f"""import sys, numpy, irkit
print(irkit.compile({TEXT!r})(numpy.ones(3, "f4")), any(name.startswith("xdsl") for name in sys.modules))"""

PLUGIN = """from dataclasses import dataclass
from xdsl.passes import ModulePass
from irkit.core.builder import replace
from irkit.dialects.tn_builder import TensorBuilder

@dataclass(frozen=True)
class Swap(ModulePass):
    name = "swap"

    def apply(self, ctx, module):
        for op in list(module.walk()):
            if op.name == "tn.neg":
                replace(op, [TensorBuilder.before(op).apply("mul", op.operands[0], FACTOR)])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("IRKIT_CACHE_DIR", str(tmp_path / "cache"))
    return cache.folder()


def in_new_processes(count):
    processes = [
        subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, text=True) for _ in range(count)
    ]
    return [process.communicate()[0].strip() for process in processes]


def test_racing_processes_fill_it_and_a_hit_imports_no_xdsl():
    assert all(output.startswith("[-1. -1. -1.]") for output in in_new_processes(3))
    assert in_new_processes(1) == ["[-1. -1. -1.] False"]


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[:-1] + b"?"]
)
def test_a_damaged_entry_is_made_again(folder, damage):
    irkit.compile(TEXT)
    sizes = {path: path.stat().st_size for path in folder.iterdir()}
    for path in sizes:
        path.write_bytes(damage(path.read_bytes()))
    assert np.array_equal(irkit.compile(TEXT)(X), -X)
    assert any(cache.fetch(path.name) for path in sizes)


def test_options_and_plugin_sources_are_in_the_key(tmp_path):
    assert irkit.compile(TEXT)(x := X.copy()) is not x
    assert irkit.compile(TEXT, donate=[0])(x) is x
    for factor in (2, 3):
        (plugin := tmp_path / "swap.py").write_text(PLUGIN.replace("FACTOR", str(factor)))
        assert np.array_equal(irkit.compile(TEXT, plugins=[plugin], before={"canonicalize": "swap"})(X), X * factor)


def test_the_least_recently_used_go_first(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3500)
    for age, key in enumerate("abc"):
        cache.store(key, bytes(1000))
        os.utime(folder / key, (age, age))
    assert cache.fetch("a")
    cache.store("d", bytes(1000))
    assert sorted(path.name for path in folder.iterdir()) == ["a", "c", "d"]


def test_compiling_needs_no_cache(folder, monkeypatch):
    assert np.array_equal(irkit.compile(TEXT, cache=False)(X), -X)
    assert not folder.exists() or len(list(folder.iterdir())) == 1  # at most the shared runtime
    monkeypatch.setenv("IRKIT_CACHE_DIR", str(Path(__file__) / "not a folder"))
    assert np.array_equal(irkit.compile(TEXT)(X), -X)


def test_a_failed_write_leaves_nothing(folder, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    cache.store("a", b"data")
    assert not list(folder.iterdir())


def with_helper(folder, factor, statement="from factors.inner import FACTOR"):
    (folder / "factors").mkdir(parents=True, exist_ok=True)
    (folder / "factors" / "__init__.py").touch(exist_ok=True)
    (folder / "factors" / "inner.py").write_text(f"FACTOR = {factor}")
    if not (plugin := folder / "swap.py").exists():
        plugin.write_text(f"{statement}\n{PLUGIN}")
    return {"plugins": [str(plugin)], "before": {"canonicalize": "swap"}}


def test_a_plugin_imports_what_is_beside_it_and_follows_its_changes(tmp_path):
    for name, factor in (("a", 2), ("a", 3), ("b", 4), ("a", 5)):
        assert np.array_equal(irkit.compile(TEXT, **with_helper(tmp_path / name, factor))(X), X * factor)


def test_the_cache_follows_a_helper_that_the_process_imported_first(tmp_path):
    def run():
        code = "import factors.inner\n" + SCRIPT.replace(")(numpy", f", **{options})(numpy")
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path / "far", text=True).strip()

    options = with_helper(tmp_path / "far", 2)
    options["plugins"] = [str(Path(options["plugins"][0]).rename(tmp_path / "swap.py"))]
    assert run() == "[2. 2. 2.] True"
    (tmp_path / "unrelated.py").touch()
    assert run() == "[2. 2. 2.] False"
    (tmp_path / "far" / "factors" / "inner.py").write_text("FACTOR = 3")
    assert run() == "[3. 3. 3.] True"


def test_a_helper_that_was_edited_after_its_import_leaves_no_stale_entry(tmp_path):
    options = with_helper(tmp_path, 2)
    compiling = SCRIPT.replace(")(numpy", f", **{options})(numpy")
    editing = "import time, factors.inner as x; time.sleep(0.05); open(x.__file__, 'w').write('FACTOR = 30')\n"
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    for code, result in ((editing + compiling, "[2. 2. 2.]"), (compiling, "[30. 30. 30.]")):
        output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
        assert output.startswith(result)
