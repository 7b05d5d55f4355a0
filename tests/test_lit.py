"""Runs the lit suites, checks that they leave nothing out, and tests `irkit-update-checks`."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from irkit import builtin
from irkit.cli.update_checks import main

ROOT = Path(__file__).resolve().parent.parent
SUITES = [ROOT / "tests/filecheck", ROOT / "examples/plugins"]
FILES = [file for suite in SUITES for file in sorted(suite.rglob("*.mlir"))]
FUNCTION = """func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tn.neg %x : tensor<4xf32>
  %1 = tn.neg %x : tensor<4xf32>
  %2 = tn.add %0, %1 : tensor<4xf32>
  func.return %2 : tensor<4xf32>
}
"""
RUN = "// RUN: irkit-opt %s --cse | FileCheck %s\n"


@pytest.fixture(scope="module")
def lit(tool, tmp_path_factory):
    """Gives each output to PyPI's checker and to LLVM's."""
    checkers = [shlex.join([sys.executable, "-m", "filecheck"]), shlex.quote(tool("FileCheck-22"))]
    both = tmp_path_factory.mktemp("lit") / "both.sh"
    both.write_text("set -e\ntext=$(cat)\n" + "".join(f'{checker} "$@" <<<"$text"\n' for checker in checkers))
    command = [sys.executable, "-c", "import lit.main; lit.main.main()", "-v", f"-Dfilecheck=bash {both}"]
    return lambda path: subprocess.run([*command, "-j1", path], capture_output=True, text=True)


@pytest.mark.parametrize("folder", sorted({file.parent for file in FILES}), ids=lambda folder: folder.name)
def test_suite(lit, folder):
    done = lit(folder)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_check_is_dead():
    assert main(["--lint", *map(str, FILES)]) == 0


def test_every_structural_op_is_in_the_suite():
    text = "".join(file.read_text() for file in FILES)
    words, registry = set(re.findall(r"\w[\w.-]*", text)), builtin.default_registry()
    ops = [op for name in ("tn", "kern", "uop") for op in registry.dialects[name].operations]
    assert {op.name for op in ops if "SCALAR" not in vars(op)} - words == set()


def test_the_suite_fails_without_any_pass_or_rule():
    done = subprocess.run([sys.executable, ROOT / "tools/switch_off.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_the_reference_is_up_to_date():
    pages = runpy.run_path(ROOT / "tools/generate_reference.py")["pages"]()
    written = {page.name: page.read_text() for page in (ROOT / "docs/reference").iterdir()}
    assert written == pages, "run tools/generate_reference.py"


def test_updated_checks_pass_bite_and_stay(lit, tmp_path):
    (tmp_path / "lit.cfg.py").write_text((SUITES[0] / "lit.cfg.py").read_text())
    head = "// RUN: irkit-opt %s --split-input-file --cse | FileCheck %s\n// A comment.\n// CHECK: stale\n"
    (file := tmp_path / "t.mlir").write_bytes(f"{head}{FUNCTION}// -----\n{FUNCTION}".replace("\n", "\r\n").encode())
    assert main([str(file)]) == 0
    once = file.read_bytes()
    assert once.count(b"tn.add %[[NEG]], %[[NEG]] : tensor<4xf32>\r\n") == 2
    assert b"stale" not in once and b"// A comment." in once
    assert main([str(file)]) == 0 and file.read_bytes() == once
    assert lit(tmp_path).returncode == 0
    file.write_bytes(once.replace(b"--cse", b"--dce"))
    assert lit(tmp_path).returncode == 1


def test_each_prefix_gets_its_own_checks(tmp_path):
    (file := tmp_path / "t.mlir").write_text(f"{RUN}// RUN: irkit-opt %s | FileCheck %s --check-prefix=RAW\n{FUNCTION}")
    assert main([str(file)]) == 0
    assert [len(re.findall(rf"// {x}.*tn.neg", file.read_text())) for x in ("CHECK", "RAW")] == [1, 2]


def test_a_failing_run_line_changes_nothing(tmp_path, capfd):
    (file := tmp_path / "t.mlir").write_text(text := RUN.replace("cse", "nope") + "// CHECK: kept\n" + FUNCTION)
    assert main([str(file)]) == 1 and file.read_text() == text
    assert "t.mlir:1:1: error: this command failed" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("// CHECK tn.neg", "needs a colon"),
        ("// CHECK-NEXT : tn.neg", "needs a colon"),
        ("// CHEKC: tn.neg", "did you mean 'CHECK'?"),
        ("// check-not: tn.neg", "did you mean 'CHECK-NOT'?"),
        ("// OTHER: tn.neg", "no RUN line checks 'OTHER'"),
        ("// CHECK-NOT: tn.negate", "there is no op 'tn.negate'"),
        ("// expected-error {{x}}", "no RUN line passes --verify-diagnostics"),
        ("// expected-eror {{x}}", "did you mean 'expected-error'?"),
    ],
)
def test_lint(tmp_path, capfd, line, message):
    (file := tmp_path / "t.mlir").write_text(f"{RUN}{line}\n{FUNCTION}")
    assert main(["--lint", str(file)]) == 1
    assert re.search(rf"t.mlir:2:4: error: .*{re.escape(message)}", capfd.readouterr().err)
