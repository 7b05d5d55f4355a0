"""A target owns its behaviour, and what `irkit.compile` runs is a pipeline like any other."""

import re
from pathlib import Path

import numpy as np
import pytest
from programs import PRIME_SIZED, softmax
from support import assert_same_results, build, lower

import irkit
from irkit.backends.opencl import queue
from irkit.backends.program import Misfit
from irkit.builtin import default_registry
from irkit.cli import opt, run
from irkit.core.machine import DEVICES
from irkit.core.passes import build_pipeline, pipeline_text
from irkit.core.text import print_ir
from irkit.frontend.checking import first_difference, seeded_inputs
from irkit.frontend.options import Options
from irkit.frontend.pipeline import passes_for

PLUGIN = str(Path(__file__).parent / "plugins" / "scalar_target.py")
SOFTMAX = print_ir(build(softmax, (3, 20)))
STORED = sorted((Path(__file__).parent / "stored").glob("*/*.mlir"))


@pytest.fixture
def irkit_opt(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def command(text, *flags):
        Path("in.mlir").write_text(text)
        return opt.main(["in.mlir", f"--load-pass-plugin={PLUGIN}", *flags]), *capfd.readouterr()

    return command


@pytest.mark.parametrize("name", PRIME_SIZED)
def test_a_machine_without_vectors_gets_none(irkit_opt, name):
    status, output, errors = irkit_opt(print_ir(PRIME_SIZED[name]()), "--lower-to-abacus")
    assert status == 0 and "bead-unknown-none" in output, errors
    assert_same_results(output.replace('"abacus.checked"() : () -> ()', ""), PRIME_SIZED[name](), "interp")


def test_a_plugins_target_emits(irkit_opt):
    assert irkit_opt(SOFTMAX, "--lower-to-abacus", "--emit=asm")[1] == "slide\n"
    assert irkit_opt(SOFTMAX, "--lower-to-abacus", "--emit=beads")[1] == "ooo"
    assert "irkit_main" in irkit_opt(SOFTMAX, "--lower-to-llvm", "--emit=asm")[1]
    assert "has no format 'obj'" in irkit_opt(SOFTMAX, "--lower-to-abacus", "--emit=obj")[2]
    assert "did you mean 'beads'" in irkit_opt(SOFTMAX, "--emit=bead")[2]


def test_a_plugins_target_is_cached_by_its_own_key(capsys, monkeypatch):
    x = np.ones((3, 20), "f4")
    for rods, loads in (("5", True), ("5", False), ("7", True)):
        monkeypatch.setenv("RODS", rods)
        assert np.allclose(irkit.compile(SOFTMAX, "abacus", plugins=[PLUGIN])(x), 1 / 20)
        assert ("loading" in capsys.readouterr().out) == loads


@pytest.mark.parametrize("shape", [(3, 20), (11, 100)], ids=["interpreted", "by a stand-in"])
def test_a_plugins_target_is_judged(irkit_opt, shape):
    text = print_ir(build(lambda b, x, y: b.apply("sub", x, y), shape, shape))
    status, _, errors = irkit_opt(text, "--lower-to-abacus", "--verify-semantics")
    assert status == 0 and "cannot check" not in errors, errors
    status, _, errors = irkit_opt(text, "-p", "lower-to-abacus{wrong}", "--verify-semantics")
    assert status == 1 and "'uop-to-abacus' changes what the program computes" in errors


def test_no_code_outside_a_target_tests_for_it():
    root, names = Path(irkit.__file__).parent, "|".join(default_registry().targets)
    shared = [x for x in root.rglob("*.py") if not re.search(names, str(x.relative_to(root)))]
    assert len(shared) > 100
    assert not [x for x in shared if re.search(rf'(==|!=) "({names})"|"({names})" (not )?in ', x.read_text())]


def test_rdna3_programs_are_cached(monkeypatch):
    x = np.arange(60, dtype="f4").reshape(3, 20)
    expected = irkit.compile(SOFTMAX, "rdna3")(x)
    monkeypatch.delattr("irkit.frontend.pipeline.compile_source")
    assert (irkit.compile(SOFTMAX, "rdna3")(x) == expected).all()


def test_a_kernel_that_takes_fewer_work_items_is_compiled_again(monkeypatch):
    sizes, require = [], queue._require_launchable

    class Hungry:
        def get_work_group_info(self, what, device):
            return 48 if what == queue.cl.kernel_work_group_info.WORK_GROUP_SIZE else 0

    monkeypatch.setattr("irkit.backends.opencl.describe", lambda device: DEVICES["gpu"])
    monkeypatch.setattr(
        queue, "_require_launchable", lambda _, k, on: (sizes.append(k.local), require(Hungry(), k, on))
    )
    module = build(softmax, (64, 1024))
    assert np.allclose(irkit.compile(module, "opencl", cache=False)(np.ones((64, 1024), "f4")), 1 / 1024)
    assert np.prod(sizes[0]) > 48 >= np.prod(sizes[-1])
    with pytest.raises(Misfit, match="may have 48 work-items"):
        irkit.compile(lower(module, "set-target{device=gpu}"), "opencl", cache=False)


def test_a_named_pipeline_hands_on_its_options():
    text = pipeline_text(build_pipeline(default_registry(), "lower-to-arm64{max-regs=6 threads=3},regalloc"))
    assert text.count("max-regs=6") == text.count("threads=3") == 1
    with pytest.raises(irkit.IrkitError, match="has an option 'max-reg'; did you mean 'max-regs'"):
        build_pipeline(default_registry(), "lower-to-arm64{max-reg=6}")


def weighted(b, state, w, x):
    table = b.constant(np.linspace(0, 1, 70 * 70).reshape(70, 70), irkit.dialects.types.F32, (70, 70))
    return b.apply("add", state, b.dot(x, b.apply("mul", b.apply("tanh", w), table), ([1], [0])))


@pytest.mark.parametrize("target", ["llvm", "opencl", "arm64", "rdna3"])
def test_irkit_opt_reproduces_a_compile_with_weights_and_any_dump_resumes(target):
    module = build(weighted, (5, 70), (70, 70), (5, 70))
    judge = irkit.compile(module, "interp")
    state, w, x = inputs = seeded_inputs(judge.signature)
    passes = passes_for(default_registry(), Options(target, constants=(1,), donate=(0,)))
    after_separation = [step.name for step in passes].index("separate-constants") + 1
    for stop in (after_separation, len(passes)):
        dump = print_ir(lower(module, pipeline_text(passes[:stop])))
        assert "irkit.prepares" in dump
        given = state.copy()
        assert irkit.compile(dump, target, constants={1: w})(given, x) is given
        assert first_difference([given], judge.run(inputs)) is None
        assert first_difference([irkit.compile(dump, target)(state.copy(), w, x)], judge.run(inputs)) is None


def test_semantics_are_checked_through_the_separation():
    module = build(weighted, (5, 70), (70, 70), (5, 70))
    irkit.compile(module, constants={1: np.ones((70, 70), "f4")}, donate=[0], verify_semantics=True)


def test_irkit_run_prints_its_pipeline_and_tuning_is_in_it(capsys):
    assert run.main(["unread.mlir", "--tune=0.1", "--threads=1", "--dump-pass-pipeline"]) == 0
    text = capsys.readouterr().out
    assert "tune{seconds=0.1 target=llvm},schedule" in text
    assert_same_results(lower(SOFTMAX, text), SOFTMAX)


@pytest.mark.parametrize("file", STORED, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_ir_from_an_earlier_release_runs(file):
    """Each is one program at some level, for the target that ends its name."""
    if "x86" in file.read_text() and irkit.core.machine.host().arch != "x86_64":
        pytest.skip("it is for an x86 machine")
    assert_same_results(file, file.with_name("tn.interp.mlir"), file.stem.split(".")[-1])
