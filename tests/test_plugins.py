"""Plugins in every command and in `irkit.compile`, and the pass framework as a plugin's author meets it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import irkit
from irkit.cli import opt, run

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/plugins"
EXP = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tn.exp %x : tensor<4xf32>
  func.return %0 : tensor<4xf32>
}"""
HEADER = """from dataclasses import dataclass
from typing import Literal
from xdsl.passes import ModulePass
from irkit.core.analyses import analysis
from irkit.core.rewrite import RulePass, Rules
from irkit.dialects import tn
from irkit.dialects.tn_builder import TensorBuilder
rules = Rules(TensorBuilder)
"""
FIRST_LINE = HEADER.count("\n") + 1
MINE = 'class Mine(RulePass):\n    name = "mine"\n    rules = rules\n'
X = np.arange(4, dtype="f4")


def rule(old, new):
    return f'@rules.on(tn.ELEMENTWISE["{old}"])\ndef {old}_to_{new}(op, b): return b.apply("{new}", *op.operands)\n'


def module_pass(body, fields=""):
    head = f'@dataclass(frozen=True)\nclass Mine(ModulePass):\n    name = "mine"\n    {fields}\n'
    return f"{head}    def apply(self, ctx, op):\n        {body}\n"


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Saves a plugin, and runs a command with it on `EXP`. Gives the status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    Path("in.mlir").write_text(EXP)

    def call(plugin, *flags, main=opt.main):
        Path("my.py").write_text(HEADER + plugin)
        return main(["in.mlir", "--load-pass-plugin=my.py", *flags]), "".join(capfd.readouterr())

    return call


def test_a_rewrite_keeps_the_location(command):
    _, text = command(rule("exp", "neg") + MINE, "--mine", "--mlir-print-debuginfo")
    assert 'tn.neg %x : tensor<4xf32> loc("in.mlir":2:3)' in text


def test_rules_that_never_stop_are_named(command):
    status, text = command(rule("exp", "neg") + rule("neg", "exp") + MINE, "--mine")
    assert status == 1 and "in.mlir:2:3: error: these rules never stop firing: exp_to_neg, neg_to_exp" in text


def test_typed_options(command):
    fields = "sizes: tuple[int, ...]; on: bool = False; how: Literal['a', 'b'] = 'a'; label: str = ''"
    plugin = module_pass("print(repr(self))", fields)
    _, text = command(plugin, "-p", "mine{sizes=1,2 on how=b label='x y'}")
    assert "Mine(sizes=(1, 2), on=True, how='b', label='x y')" in text
    assert "needs the option 'sizes'" in command(plugin, "--mine")[1]
    assert "it takes a or b" in command(plugin, "--mine=sizes=1 how=c")[1]


def test_an_analysis_is_kept_until_the_ir_changes(command):
    plugin = "@analysis\ndef size(op):\n    print('computed')\n" + module_pass("size(op)")
    assert command(plugin, "-p", "mine,cse,mine,fuse,mine,mine")[1].count("computed") == 2


@pytest.mark.parametrize("verify_each", ["true", "false"])
def test_broken_ir_is_never_printed(command, verify_each):
    plugin = module_pass("next(x for x in op.walk() if x.name == 'tn.exp').operands = []")
    status, text = command(plugin, "--mine", f"--verify-each={verify_each}")
    assert status == 1 and text.startswith("in.mlir:2:3: error: 'tn.exp': takes 1 operand")
    assert ("the pass 'mine' left" in text) == (verify_each == "true")


@pytest.mark.parametrize(
    ("plugin", "line", "message"),
    [
        ("def f(:\n", 0, "SyntaxError"),
        ("import no_such_module\n", 0, "ModuleNotFoundError"),
        ("def register(registry):\n    registry.place('cse', after='fuze')\n", 1, "did you mean 'fuse'?"),
        (module_pass("{}['key']"), 5, "KeyError: 'key'"),
    ],
)
def test_a_broken_plugin_shows_its_own_line(command, plugin, line, message):
    status, text = command(plugin, "--mine")
    assert status == 1 and re.match(rf".*my.py:{FIRST_LINE + line}:\d+: error: .*{re.escape(message)}", text), text
    assert plugin.split("\n")[line] in text and "Traceback" not in text


def test_a_plugin_that_is_missing_or_empty(command):
    assert "defines no ModulePass subclass" in command("")[1]
    assert "cannot read gone.py" in command(MINE, "--load-dialect-plugin=gone.py")[1]
    assert "No module named 'gone'" in command(MINE, "--load-pass-plugin=gone")[1]
    assert "already a pass called 'cse'" in command(MINE.replace("mine", "cse"))[1]


@pytest.mark.parametrize(
    ("flag", "expected"),
    [("before", "},mine,cse,"), ("after", "},cse,mine,"), ("instead-of", "},mine,unroll-turns")],
)
def test_placing_a_pass(command, flag, expected):
    plugin, placement = rule("exp", "neg") + MINE, f"--{flag}=cse=mine"
    assert expected in command(plugin, "--lower-to-llvm", placement, "--dump-pass-pipeline")[1]
    assert command(plugin, placement, "--output=y.npy", main=run.main)[0] == 0
    assert (np.load("y.npy") < 0).any()
    keywords = {"plugins": ["my.py"], flag.removesuffix("-of"): {"cse": "mine"}}
    np.testing.assert_array_equal(irkit.compile(EXP, **keywords)(X), -X)
    np.testing.assert_array_equal(irkit.jit(np.exp, **keywords)(X), -X)


def test_a_plugin_may_place_itself(command):
    command(rule("exp", "neg") + MINE + "def register(registry):\n    registry.place('mine', before='fuse')\n")
    np.testing.assert_array_equal(irkit.compile(EXP, plugins=["my.py"])(X), -X)


def test_an_installed_package_is_found(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--target", tmp_path]
    subprocess.run([*pip, EXAMPLES / "package"], check=True)
    path = os.pathsep.join([str(tmp_path), str(EXAMPLES.parent.parent)])
    file = EXAMPLES / "package/kernels.mlir"
    check = [sys.executable, "-m", "irkit.cli", "run", file, "--target=interp-kern", "--check"]
    assert b"agree" in subprocess.check_output(check, env=os.environ | {"PYTHONPATH": path})
