"""The verifier: each op's own rules, plus the dominance and symbol checks that xDSL leaves out."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from itertools import pairwise

from xdsl.dialects.builtin import ModuleOp, StringAttr, UnregisteredOp
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator, MemoryReadEffect, NoMemoryEffect, NoTerminator
from xdsl.utils.exceptions import DiagnosticException

from irkit.core.diagnostics import IrkitError, blame, suggestion
from irkit.core.ops import SymbolUse, require
from irkit.core.scopes import setting
from irkit.core.xdsl_fixes import CHECKS_DOMINANCE, operands_of, ops_of, successors_of

MAX_DEPTH = 64
"""Of regions within regions. Walks over them recurse, and at this depth Python's stack has room to spare."""
Signature = tuple[object, ...]


def symbols(module: Operation) -> dict[str, Operation]:
    named = ((op.properties.get("sym_name"), op) for op in module.regions[0].block.ops)
    return {name.data: op for name, op in named if isinstance(name, StringAttr)}


def verify(root: Operation) -> None:
    """Raise an IrkitError at the first op that is wrong."""
    uses: list[SymbolUse] = []
    with setting(CHECKS_DOMINANCE, True):
        _verify(root, set(), uses)
    if uses and (module := root.parent_op()):
        _verify_symbol_uses(symbols(module), uses)


def _verify(op: Operation, visible: set[SSAValue], uses: list[SymbolUse]) -> None:
    if isinstance(op, SymbolUse):
        uses.append(op)
    if isinstance(op, ModuleOp):
        uses = []
    if op.regions and _depth(op) >= MAX_DEPTH:
        raise IrkitError.at(op, f"regions are nested too deeply; the limit is {MAX_DEPTH}")
    isolated = op.regions and op.has_trait(IsolatedFromAbove, value_if_unregistered=False)
    for region in op.regions:
        scope = set() if isolated else visible
        if isinstance(op, ModuleOp | UnregisteredOp):  # perhaps a graph region, where order does not matter
            scope = scope | {result for block in region.blocks for inner in block.ops for result in inner.results}
        _verify_region(region, scope, uses)
    _verify_own_rules(op)
    if isinstance(op, ModuleOp):
        _verify_symbol_uses(symbols(op), uses)


def _depth(op: Operation) -> int:
    parent = op.parent_op()
    return _depth(parent) + 1 if parent else 0


def _verify_own_rules(op: Operation) -> None:
    try:
        op.verify(verify_nested_ops=False)
        if isinstance(name := op.properties.get("sym_name"), StringAttr):
            require("\0" not in name.data, "a symbol cannot hold a NUL character")
        if visibility := op.properties.get("sym_visibility"):
            require(str(visibility) in ('"public"', '"private"', '"nested"'), f"{visibility} is not a visibility")
        if op.regions and not op.has_trait(NoTerminator):
            require(all(block.first_op for region in op.regions for block in region.blocks), "a block is empty")
    except DiagnosticException as error:
        raise IrkitError.at(op, f"'{op.name}': {error}") from None
    except (LookupError, ValueError, TypeError, AttributeError, AssertionError) as error:
        # The generic form can give an op a shape that its verifier takes for granted.
        raise blame(error) or IrkitError.at(op, f"'{op.name}' is malformed: {error}") from error


def _verify_region(region: Region, visible: set[SSAValue], uses: list[SymbolUse]) -> None:
    """Walk the dominator tree, keeping in `visible` the values that dominate the current op."""
    roots, children = _dominator_tree(list(region.blocks))
    pending: list[Block | list[SSAValue]] = [*roots]
    passed: set[Signature] = set()
    while pending:
        item = pending.pop()
        if isinstance(item, Block):
            pending += [_verify_block(item, visible, uses, passed), *reversed(children.get(item, []))]
        else:
            visible.difference_update(item)


def _verify_block(
    block: Block, visible: set[SSAValue], uses: list[SymbolUse], passed: set[Signature]
) -> list[SSAValue]:
    """Returns the values that the block defines, which it has added to `visible`."""
    defined: list[SSAValue] = [*block.args]
    visible.update(defined)
    last = block.last_op
    for op in ops_of(block):
        if not visible.issuperset(operands := operands_of(op)):
            raise _not_dominated(op, visible)
        signature = None if op is last else _signature(op, operands)
        if signature not in passed:
            _verify(op, visible, uses)
            if signature:
                passed.add(signature)
        visible.update(op.results)
        defined += op.results
    return defined


@cache
def _is_simple(cls: type[Operation]) -> bool:
    """It at most reads memory, and neither a symbol nor its place in the block matters to it."""
    effects = [cls.has_trait(trait, value_if_unregistered=False) for trait in (NoMemoryEffect, MemoryReadEffect)]
    return any(effects) and not (cls.has_trait(IsTerminator) or issubclass(cls, SymbolUse))


def _signature(op: Operation, operands: Iterable[SSAValue]) -> Signature | None:
    """All that the verdict on a simple op depends on, within one region, so that its like need no second look.

    MLIR's rule for verifiers is that they do not follow operands to their definitions.
    """
    if op.regions or op.attributes or successors_of(op) or not _is_simple(type(op)):
        return None
    types = [id(value.type) for value in (*operands, *op.results)]
    return (type(op), len(op.results), *op.properties, *map(id, op.properties.values()), *types)


def _not_dominated(op: Operation, visible: set[SSAValue]) -> IrkitError:
    n, operand = next((n, operand) for n, operand in enumerate(op.operands) if operand not in visible)
    error = IrkitError.at(op, f"operand #{n} of '{op.name}' does not dominate this use")
    return error.with_note(operand.op, "it is defined here") if isinstance(operand, OpResult) else error


def _dominator_tree(blocks: list[Block]) -> tuple[list[Block], dict[Block, list[Block]]]:
    if len(blocks) < 2:
        return blocks, {}
    import networkx

    successors: dict[Block, Iterable[Block]] = {x: x.last_op.successors if x.last_op else () for x in blocks}
    graph: networkx.DiGraph[Block] = networkx.DiGraph(successors)
    dominators = networkx.immediate_dominators(graph, blocks[0])
    children: dict[Block, list[Block]] = {}
    for previous, block in pairwise(blocks):  # a block that nothing reaches sees what the one above it sees
        children.setdefault(dominators.get(block, previous), []).append(block)
    return blocks[:1], children


def _verify_symbol_uses(defined: dict[str, Operation], uses: list[SymbolUse]) -> None:
    for use in uses:
        if use.symbol not in defined:
            raise IrkitError.at(use, f"@{use.symbol} is not defined{suggestion(use.symbol, defined)}")
        try:
            use.verify_against(defined[use.symbol])
        except DiagnosticException as error:
            raise IrkitError.at(use, f"'{use.name}': {error}") from None
