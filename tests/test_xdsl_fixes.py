"""Each workaround, beside the fault in xDSL that calls for it. When xDSL passes a check, its workaround can go."""

import dataclasses
import inspect
import sys
import types
from pathlib import Path

import pytest
from support import lower
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.irdl.operations import BaseAccessor
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from irkit import IrkitError
from irkit.builtin import default_registry
from irkit.core.diagnostics import place_of
from irkit.core.startup import quick_imports
from irkit.core.text import parse_module, print_ir
from irkit.core.verify import verify
from irkit.core.xdsl_fixes import may_fold, operands_of, ops_of, resource_bytes, same_regions
from irkit.core.xdsl_fixes.faults.parser import FixedParser
from irkit.core.xdsl_fixes.faults.printer import FixedPrinter
from irkit.core.xdsl_fixes.speedups.parser import FastParser
from irkit.core.xdsl_fixes.speedups.printer import FastPrinter


def by_xdsl(text):
    context = Context()
    for dialect in (builtin.Builtin, arith.Arith, func.Func):
        context.load_dialect(dialect)
    module = Parser(context, text).parse_module()
    module.verify()
    return module


def values(module):
    return [str(value) for value in module.body.block.first_op.value.get_values()]


def constant(text):
    return f"%0 = arith.constant {text}"


def test_hexadecimal_is_a_floats_bits():
    text = constant("dense<0xFF800000> : tensor<f32>")
    assert values(lower(text)) == ["-inf"] != values(by_xdsl(text))


def test_booleans_are_packed():
    text = constant('dense<"0x0100"> : tensor<16xi1>')
    assert values(lower(text)) == ["True"] + ["False"] * 15 or values(lower(text)) == ["-1"] + ["0"] * 15
    try:
        assert values(by_xdsl(text)) != values(lower(text))
    except ParseError as error:
        assert "mismatch" in error.msg.lower()


def test_two_zeros_are_not_a_splat():
    module = lower(constant("dense<[0.0, -0.0]> : tensor<2xf32>"))
    assert values(lower(print_ir(module))) == ["0.0", "-0.0"] != values(lower(str(module)))


def test_a_use_before_its_definition():
    text = "func.func @f() {\n%0 = arith.addi %1, %1 : i8\n%1 = arith.constant 1 : i8\nfunc.return\n}"
    by_xdsl(text)
    with pytest.raises(IrkitError, match="does not dominate"):
        lower(text)


def test_ops_have_positions():
    text = "\n  " + constant("1 : i8")
    assert place_of(lower(text).body.block.first_op.location) == ("<string>", 2, 3)
    assert place_of(by_xdsl(text).body.block.first_op.location) is None


@pytest.mark.parametrize("location", ['loc("f.py":3:4 to :9)', 'loc(#later)\n#later = loc("f.py":3:4)'])
def test_ranges_and_aliases_that_come_later(location):
    text = constant(f"1 : i8 {location}")
    assert place_of(lower(text).body.block.first_op.location) == ("f.py", 3, 4)
    with pytest.raises(ParseError):
        by_xdsl(text)


def test_a_repeated_line_keeps_its_own_location():
    module = lower("".join(f'%{n} = arith.constant 1 : i8 loc("f.py":3:4)\n' for n in range(3)))
    assert {place_of(op.location) for op in module.ops} == {("f.py", 3, 4)}


def test_resources_belong_to_their_file():
    def text(byte):
        blob = f'{{-# dialect_resources: {{ builtin: {{ data: "0x01000000{byte}" }} }} #-}}'
        return f"{constant('dense_resource<data> : tensor<1xi8>')}\n{blob}"

    first, second = (lower(text(byte)) for byte in ("01", "02"))
    assert [resource_bytes(x.body.block.first_op.value) for x in (first, second)] == [b"\1", b"\2"]
    assert "dense_resource<data>" in print_ir(second)
    assert len({str(by_xdsl(text(byte)).body.block.first_op.value) for byte in ("01", "02")}) == 2


def test_regions_with_other_result_types_differ():
    first, second = (lower(f"%0 = tn.iota axis = 0 : tensor<{n}xi8>") for n in (2, 3))
    assert first.body.is_structurally_equivalent(second.body) and not same_regions(first, second)


def test_value_names_stay_apart():
    module = lower("".join(f"%{n} = arith.constant {n} : i8\n" for n in range(3)))
    for op, name in zip(module.ops, ("a", "a", "a")):
        op.result.name_hint = name
    module.body.block.last_op.result._name = "a_1"
    lower(print_ir(module))
    with pytest.raises(IrkitError, match="already defined"):
        lower(str(module))


TESTS = Path(__file__).parent


@pytest.mark.parametrize(
    "file", [TESTS.parent / "examples/softmax.mlir", *sorted(TESTS.glob("stored/*/*.mlir"))], ids=lambda file: file.stem
)
@pytest.mark.parametrize("locations", [False, True])
def test_the_speed_ups_change_nothing(file, locations):
    texts = []
    for parser, printer in (
        (FixedParser, FixedPrinter(locations=locations)),
        (FastParser, FastPrinter(locations=locations)),
    ):
        printer.print_op(parser(default_registry().context(), file.read_text(), "file").parse_module())
        texts.append(printer.output.getvalue())
    assert texts[0] == texts[1] and ("loc(" in texts[0]) == locations


def test_quick_ops_answer_as_xdsls_own_do():
    module = lower((Path(__file__).parent.parent / "examples/softmax.mlir").read_text(), "lower-to-uop")
    module.verify()
    for op in module.walk():
        assert operands_of(op) == tuple(op.operands)
        assert all(any((x.operation, x.index) == (op, n) for x in v.uses) for n, v in enumerate(op.operands))
        for block in (block for region in op.regions for block in region.blocks):
            assert ops_of(block) == list(block.ops) == list(reversed(block.ops))[::-1]
        for name, _ in (*op.get_irdl_definition().operands, *op.get_irdl_definition().results):
            if isinstance(accessor := inspect.getattr_static(op, name), BaseAccessor):
                assert getattr(op, name) == BaseAccessor.__get__(accessor, op)


def test_only_ops_that_cannot_fold_are_spared_the_folder():
    module = by_xdsl("""func.func @f(%x: i32) {
      %0 = arith.constant 0 : i32
      %1 = arith.addi %0, %x : i32
      %2 = arith.addi %x, %0 : i32
      %3 = arith.subi %x, %x : i32
      %4 = arith.xori %3, %3 : i32
      func.return
    }""")
    ops = list(module.body.block.first_op.body.ops)[1:-1]
    assert [may_fold(op) for op in ops] == [op.fold() is not None for op in ops] == [True, True, False, False]


def test_isolation_is_checked_by_our_verifier_and_still_by_xdsls():
    text = "func.func @f(%a: i32) {\n func.func @g() -> i32 {\n func.return %a : i32\n }\n func.return\n}"
    module = parse_module(default_registry().context(), text)
    with pytest.raises(IrkitError, match="does not dominate"):
        verify(module)
    with pytest.raises(Exception, match="IsolatedFromAbove"):
        module.verify()


@pytest.mark.parametrize("module", ["xdsl.trial", "someone_else"])
def test_dataclasses_behave_alike_after_quick_imports(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, types.ModuleType(module))
    before = dict(vars(dataclasses))
    with quick_imports():
        pair = dataclasses.dataclass(frozen=True)(
            type("Pair", (), {"__annotations__": {"a": int, "b": int}, "b": 2, "__module__": module})
        )
    assert vars(dataclasses) == before
    assert module.startswith("xdsl") or type(vars(pair)["__init__"]) is types.FunctionType
    child = type("Child", (pair,), {})
    assert repr(child(1)) == "Child(a=1, b=2)" and pair(1) == pair(1, 2) != pair(2) and len({pair(1), pair(1)}) == 1
    assert list(inspect.signature(pair).parameters) == ["a", "b"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        pair(1).a = 3
