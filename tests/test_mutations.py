"""Every parser gets damaged copies of our own files. Each must give a result or an `IrkitError`, and nothing else.

For a longer run: PYTHONPATH=benchmarks python tests/test_mutations.py KIND FIRST_SEED COUNT
"""

import random
import re
import subprocess
import sys
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import workloads
from support import emit_assembly, lower
from test_stablehlo import BATCH_NORM, TUPLES

from irkit import IrkitError
from irkit.backends.targets import emitter
from irkit.builtin import PIPELINES, default_registry
from irkit.core.passes import build_pipeline
from irkit.core.text import print_ir
from irkit.core.verify import verify
from irkit.isa import arm64, rdna3
from irkit.isa.rdna3.code_object import read_kernel
from irkit.isa.rdna3.semantics import SEMANTICS
from irkit.lowering.pseudocode import compile_pseudocode
from irkit.testing import fuzz

TESTS = Path(__file__).parent
JAX_PROGRAMS = ["max_pool", "conv_stem", "batch_matmul", "embedding", "segment_sum", "sort_rows", "heat_loop"]
TOKEN = re.compile(r'(?<=\d)x|[%@^#!]?[A-Za-z_][\w.]*|%\d+|\d+|"[^"\n]*"|\s+|.')
NUMBERS = [*"0123457" * 2, "-1", "64", "255", "65536", str(1 << 31), str(1 << 63), "9" * 30, "1e999", "0x"]
TYPES = ["i1", "i8", "ui16", "i32", "ui64", "f16", "bf16", "f32", "f64", "index", "i7", "f80"]
MARKS = [*"(){}[]<>,:=\"'\\?*-.\0\r\té", "//", "->"]


def kind_of(token):
    if re.fullmatch(r"(u?i|b?f)\d+|index", token):
        return "type"
    if "." in token[1:]:
        return token.partition(".")[0] + "."
    return "0" if token.isdigit() else token[0] if token[0] in '%@^#!"' else token.isidentifier()


def mutated(rng, text):
    """Mostly one token for another of its kind, since that gets past the parser to the verifiers and passes."""
    tokens = TOKEN.findall(text)
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        places = [n for n, token in enumerate(tokens) if token.strip()] or [0]
        telling = [n for n in places if isinstance(kind_of(tokens[n] or " "), str)]
        n = rng.choice(telling if telling and rng.random() < 0.8 else places)
        token, how = tokens[n] or " ", rng.random()
        if how < 0.8:
            alike = [x for x in dict.fromkeys(tokens) if x and kind_of(x) == kind_of(token)]
            new = rng.choice({"0": NUMBERS, "type": TYPES}.get(kind_of(token), alike or MARKS))
            everywhere = how < 0.4 and kind_of(token) in ("0", "type")
            tokens = [new if at == n or (everywhere and x == token) else x for at, x in enumerate(tokens)]
        elif how < 0.9:
            tokens[n] = rng.choice(["", token * 2, rng.choice(MARKS) + token])
        elif how < 0.98:
            lines = "".join(tokens).split("\n")
            lines.insert(rng.randrange(len(lines)), rng.choice(lines))
            del lines[rng.randrange(len(lines))]
            tokens = TOKEN.findall("\n".join(lines)) or [" "]
        else:
            del tokens[n + 1 :]
    return "".join(tokens)


def mutated_bytes(rng, data, reach=None):
    data = bytearray(data)
    for _ in range(rng.choice((1, 2, 8))):
        data[rng.choice(reach or range(len(data)))] = rng.choice((0, 1, 0x7F, 0x80, 0xFF, rng.randrange(256)))
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.05 else data)


@cache
def modules():
    """The valid pieces of the lit tests without their comments, and random programs at every level."""
    found = [BATCH_NORM, TUPLES, *(workloads.ALL[name].stablehlo() for name in JAX_PROGRAMS)]
    for seed, kind in enumerate([*fuzz.KINDS] * 4):
        module = fuzz.random_module(kind, seed)
        found += [print_ir(lower(module, passes)) for passes in ("", "set-target,lower-to-kern,schedule")]
    for path in sorted(TESTS.glob("filecheck/**/*.mlir")):
        for chunk in path.read_text().split("// -----"):
            with suppress(IrkitError):
                module = lower(chunk)
                found += [print_ir(op) for op in module.ops if op.name == "func.func"] + [print_ir(module)]
    return [text for text in found if 50 < len(text) < 4000]


def ir(rng):
    text = rng.choice(modules())
    with suppress(IrkitError):
        text = print_ir(lower(text), generic=True) if rng.random() < 0.2 else text
    text = mutated(rng, text)
    yield text
    try:
        module = lower(text)
    except IrkitError as error:
        assert error.place, "an error without a place"
        raise
    lower(print_ir(module))
    target = "arm64" if "arm64." in text else rng.choice(["llvm", "llvm", "arm64", "opencl"])
    machine = "set-target{device=gpu}," * (target == "opencl")
    module = lower(module, f"{machine}lower-to-{target}")
    emitter(default_registry(), "opencl" if target == "opencl" else "asm")(module)


def pipelines(rng):
    texts = [",".join(passes) for passes in PIPELINES.values()]
    texts += ["builtin.module(func.func(cse,canonicalize{max-iterations=3}),set-target{cpu=avx2 threads=4})"] * 3
    yield (text := mutated(rng, rng.choice(texts)))
    build_pipeline(default_registry(), text)


@cache
def arm64_code():
    module = lower((TESTS.parent / "examples/softmax.mlir").read_text(), "set-target{cpu=neon},lower-to-arm64")
    lines = [line for line in emit_assembly(module).split("\n") if re.match(r"\s+[a-z]", line) and ".L" not in line]
    return [line for line in lines if not re.match(r"\s+(adr|b)", line)]


def arm64_text(rng):
    yield (text := mutated(rng, "\n".join(["top:", *rng.sample(arm64_code(), 4), "b.ne top"])))
    arm64.disassemble(mutated_bytes(rng, arm64.assemble(text) or b"\0"))


@cache
def code_object():
    flags = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-O3", "-x", "cl", "-"]
    source = "kernel void k(global float *x, local float *y, int n) { for (; n; n--) x[n] = y[n] / x[n + 9] + 1.5f; }"
    with TemporaryDirectory() as folder:
        subprocess.run(["clang-22", *flags, "-o", "k.so"], input=source.encode(), cwd=folder, check=True)
        return Path(folder, "k.so").read_bytes()


@cache
def rdna3_code():
    kernel = read_kernel(code_object(), "k")
    return rdna3.disassemble(kernel.image[kernel.code[0].start : kernel.code[0].stop]).splitlines()


def rdna3_text(rng):
    yield (text := mutated(rng, "\n".join(["top:", *rng.sample(rdna3_code(), 4), "s_branch top"])))
    rdna3.disassemble(mutated_bytes(rng, rdna3.assemble(text) or b"\0"))


def pseudocode(rng):
    name = rng.choice([name for name, text in SEMANTICS.items() if "wmma" not in name and text])
    yield (text := mutated(rng, SEMANTICS[name]))
    verify(compile_pseudocode(text, name))


def code_objects(rng):
    data = code_object()
    yield (data := mutated_bytes(rng, data, [n for n in range(len(data)) if any(data[n : n + 8])]))
    read_kernel(data, "k")


KINDS = {f.__name__: f for f in (ir, pipelines, arm64_text, rdna3_text, pseudocode, code_objects)}


def is_accepted(kind, seed):
    steps = KINDS[kind](random.Random(seed))
    given = next(steps)
    try:
        next(steps, None)
    except IrkitError:
        return False
    except Exception as error:
        error.add_note(f"with seed {seed}:\n{given if isinstance(given, str) else ''}")
        raise
    return True


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_input_gives_a_result_or_an_error(kind, tool):
    tool("clang-22")
    assert {is_accepted(kind, seed) for seed in range(300)} == {False, True}


if __name__ == "__main__":
    kind, first, count = sys.argv[1], *map(int, sys.argv[2:])
    for seed in range(first, first + count):
        try:
            is_accepted(kind, seed)
        except Exception:
            traceback.print_exc(limit=-3)
