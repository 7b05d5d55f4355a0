"""An order for a block's ops in which a tensor is read before it is updated, so that the update needs no copy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from irkit.core.builder import ops_within
from irkit.dialects import kern, tn


def _storage(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, tn.Reshape):
        value = value.owner.input
    return value


def _updated(op: Operation, kernels: Mapping[str, Operation]) -> Sequence[SSAValue]:
    """The tensors whose buffers the op would like to take over."""
    if isinstance(op, kern.Call):
        return op.arguments[: op.updates(kernels[op.symbol])]
    return op.operands if isinstance(op, tn.While | tn.Yield) else ()


def reads_before_updates(ops: Sequence[Operation], kernels: Mapping[str, Operation]) -> list[Operation]:
    """The order given, but that readers move up, with what they need, unless they need the update itself."""
    position: dict[object, int] = {op: n for n, op in enumerate(ops)}
    nests = {op: [op, *ops_within(op)] for op in ops}
    reads = {op: {x for inner in nests[op] for x in inner.operands} for op in ops}
    updates = {op: {_storage(x) for inner in nests[op] for x in _updated(inner, kernels)} for op in ops}
    readers: dict[SSAValue, list[Operation]] = {}
    for op in ops:
        for value in set(map(_storage, reads[op])) - updates[op]:
            readers.setdefault(value, []).append(op)
    last_update = {value: op for op in ops for value in updates[op]}  # earlier ones need a copy in any case
    order: dict[Operation, None] = {}

    def still_needed_by(reader: Operation, update: Operation) -> set[Operation]:
        found, stack = set[Operation](), [reader]
        while stack:
            op = stack.pop()
            if op is update:
                return set()
            if op in position and op not in order and op not in found:
                found.add(op)
                stack += [x.owner for x in reads[op] if isinstance(x.owner, Operation)]
        return found

    for op in ops:
        if op not in order:
            own = [value for value in updates[op] if last_update[value] is op]
            later = [x for value in own for x in readers.get(value, ()) if x not in order]
            early = {needed for reader in later for needed in still_needed_by(reader, op)}
            order |= dict.fromkeys([*sorted(early, key=position.__getitem__), op])
    return list(order)
