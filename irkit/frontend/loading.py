"""From a lowered module to programs: the main one, and the preparation that `separate-constants` may have left."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation

from irkit.analysis.entry import DATA, INPUTS, PREPARES, SOURCE, array_types, entry_point, numbers_in, signature_of
from irkit.backends.program import Target
from irkit.core.builder import ops_within
from irkit.core.diagnostics import IrkitError
from irkit.core.signature import ArrayType, Signature
from irkit.core.verify import symbols
from irkit.dialects.literal import Literal
from irkit.frontend.binding import Compiled


def _reached(roots: Iterable[Operation], named: Mapping[str, Operation]) -> set[Operation]:
    """Dialects refer to symbols in their own ways, so any text that is a symbol's name counts."""
    found, pending = set[Operation](), list(roots)
    while pending:
        if (top := pending.pop()) not in found:
            found.add(top)
            for value in (x for op in ops_within(top) for x in (*op.properties.values(), *op.attributes.values())):
                text = value.root_reference if isinstance(value, SymbolRefAttr) else value
                if isinstance(text, StringAttr) and text.data in named:
                    pending.append(named[text.data])
    return found


def preparation_in(module: ModuleOp) -> tuple[list[Operation], set[Operation]]:
    """The preparation with all that it uses, and those of these that nothing else uses."""
    roots = [op for op in module.ops if PREPARES in op.attributes]
    if not roots:
        return [], set()
    needed = _reached(roots, named := symbols(module))
    shared = _reached((op for op in module.ops if op not in needed), named)
    return [op for op in module.ops if op in needed], needed - shared.difference(roots)


def _split_off_preparation(module: ModuleOp) -> ModuleOp | None:
    ops, own = preparation_in(module)
    taken = [module.body.block.detach_op(op) if op in own else op.clone() for op in ops]
    for op in taken:
        op.attributes.pop(PREPARES, None)
    return ModuleOp(taken, attributes=dict(module.attributes)) if taken else None


def _listed(entry: Operation, name: str, kind: type = object) -> tuple[Any, ...]:
    values = entry.attributes.get(name)
    if not isinstance(values, ArrayAttr) or not all(isinstance(value, kind) for value in values.data):
        raise IrkitError.at(entry, f"'{name}' is not the list that 'separate-constants' leaves")
    return values.data


def _inputs(function: Operation, values: tuple[ArrayType, ...]) -> tuple[int, ...]:
    numbers = numbers_in(function, INPUTS, len(values))
    if tuple(values[n] for n in numbers) != signature_of(function).inputs:
        raise IrkitError.at(function, f"the values in '{INPUTS}' do not have the types of the arguments")
    return numbers


def load(target: Target, module: ModuleOp) -> Compiled:
    entry = entry_point(module)
    signature = signature_of(entry)
    if INPUTS not in entry.attributes:
        return Compiled(signature, target.load(module), range(len(signature.inputs)))
    source, data = array_types(entry, _listed(entry, SOURCE)), [x.data for x in _listed(entry, DATA, Literal)]
    values = (*source, *(ArrayType(array.dtype, array.shape) for array in data))
    prepare, prepare_inputs = None, tuple[int, ...]()
    if part := _split_off_preparation(module):
        prepare_inputs, prepare = _inputs(entry_point(part), values), target.load(part)
        values += prepare.signature.outputs
    inputs = _inputs(entry, values)
    whole = Signature(source, signature.outputs, tuple(inputs[n] for n in signature.donated if inputs[n] < len(source)))
    return Compiled(whole, target.load(module), inputs, data, prepare, prepare_inputs)
