"""Building `uop` ops. The builder folds constants, reuses equal values and widens scalars to vectors as it goes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from irkit.core.builder import Builder
from irkit.core.index import Atom, Index
from irkit.dialects import uop
from irkit.dialects.literal import Literal
from irkit.dialects.scalar import SCALAR_OPS, evaluate, literal_of, splat_of
from irkit.dialects.types import BOOL, INDEX, DType, dtype_of, info, lanes_of, vector

Values = Sequence[SSAValue]


@cache
def _number(text: str, value: Any, dtype: DType) -> Literal:
    """The text is there to tell -0.0 from 0.0."""
    return Literal.of(value, dtype)


class UopBuilder(Builder):
    def __init__(self, block: Block, location: LocationAttr | None = None) -> None:
        super().__init__(block, location)
        self.entry = block
        """The first block of the kernel, where constants go."""
        while (parent := self.entry.parent_op()) and parent.name.startswith("uop.") and parent.name not in _ROOTS:
            assert parent.parent
            self.entry = parent.parent
        self.known: dict[Any, Any] = {}
        """Values that are available here, by what they compute. Entries go when their block ends."""
        self._constants: dict[Any, SSAValue] = {}
        self._last_constant: Operation | None = None
        self._stores: dict[SSAValue, int] = {}

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        size = len(self.known)
        with super().inside(block):
            yield block
        while len(self.known) > size:
            self.known.popitem()

    def move_before(self, op: Operation) -> None:
        if op.parent is not self.block:
            self.known.clear()
        super().move_before(op)

    def pure(self, cls: type[Operation], operands: Values, type: Attribute, **values: Any) -> SSAValue:
        key = (cls, id(type), *operands, *values.values())
        found = self.known.get(key)
        if found is None:
            [found] = self.create(cls, operands, [type], **values).results
            self.known[key] = found
        return found

    def constant(self, value: Any, dtype: DType, lanes: int = 1) -> SSAValue:
        literal = _number(repr(value), value, dtype) if type(value) in (int, float) else Literal.of(value, dtype)
        key = (literal.data.tobytes(), dtype, lanes)
        if key not in self._constants:
            outer = self.block, self.anchor
            self.block = self.entry
            self.anchor = self._last_constant.next_op if self._last_constant else self.entry.first_op
            self._last_constant = self.create(uop.Constant, (), [vector(dtype, lanes)], value=literal)
            self._constants[key] = self._last_constant.results[0]
            self.block, self.anchor = outer
        return self._constants[key]

    def splat(self, value: SSAValue, lanes: int) -> SSAValue:
        dtype, shape, _ = info(value.type)
        if shape or lanes == 1:
            return value
        if (known := literal_of(value)) is not None:
            return self.constant(known, dtype, lanes)
        return self.pure(uop.Splat, [value], vector(dtype, lanes))

    def apply(self, name: str, *args: Any) -> SSAValue:
        """An elementwise op. A Python number takes the type of the last operand that is a value."""
        lanes, types = 1, [getattr(arg, "type", None) for arg in args]  # quicker than isinstance of an abstract class
        for type in filter(None, types):
            dtype, shape, _ = info(type)
            lanes = shape[0] if shape else lanes
        operands = [self.splat(x, lanes) if type else self.constant(x, dtype, lanes) for x, type in zip(args, types)]
        return self._elementwise(name, operands, BOOL if SCALAR_OPS[name].compares else dtype, lanes)

    def cast(self, value: SSAValue, dtype: DType, kind: str = "cast") -> SSAValue:
        return value if dtype_of(value) is dtype else self._elementwise(kind, [value], dtype, lanes_of(value))

    def bitcast(self, value: SSAValue, dtype: DType) -> SSAValue:
        return self.cast(value, dtype, "bitcast")

    def _elementwise(self, name: str, operands: Values, dtype: DType, lanes: int) -> SSAValue:
        literals = [literal for literal in map(literal_of, operands) if literal is not None]
        if len(literals) == len(operands):
            return self.constant(evaluate(name, literals, dtype), dtype, lanes)
        if literals and (simpler := without_identity(name, operands)):
            return simpler
        return self.pure(uop.ELEMENTWISE[name], operands, vector(dtype, lanes))

    def replay(self, block: Block, args: Values) -> list[SSAValue]:
        """Apply a region of elementwise ops and constants to these arguments."""
        values: dict[SSAValue, SSAValue] = dict(zip(block.args, args))
        *ops, end = block.ops
        for op in ops:
            values[op.results[0]] = self.copy(op, [values[operand] for operand in op.operands])
        return [values[operand] for operand in end.operands]

    def copy(self, op: Any, operands: Values) -> SSAValue:
        """An elementwise op or a splat constant, of any level, on other operands."""
        dtype = dtype_of(op.results[0])
        if not operands:
            return self.constant(op.value.data, dtype)
        return self.apply(op.SCALAR, *operands) if op.SCALAR in SCALAR_OPS else self.cast(operands[0], dtype, op.SCALAR)

    def shuffle(self, first: SSAValue, second: SSAValue, lanes: Sequence[int]) -> SSAValue:
        return self.pure(uop.Shuffle, [first, second], vector(dtype_of(first), len(lanes)), lanes=tuple(lanes))

    def reduce(self, combiner: str, value: SSAValue) -> SSAValue:
        return self.pure(uop.Reduce, [value], dtype_of(value).type, combiner=combiner)

    def index(self, expression: Index, variables: Mapping[str, SSAValue]) -> SSAValue:
        """The terms are added in the order of `variables` and the constant last. With the outermost variable first,
        partial sums can leave their loops and the constant can join the address."""
        key = (expression, id(variables))
        if key not in self.known:
            if expression.const and expression.terms:
                total = self.apply("add", self.index(expression - expression.const, variables), expression.const)
            else:
                order = {name: n for n, name in enumerate(variables)}
                total = self.constant(expression.const, INDEX)
                for atom, weight in sorted(expression.terms, key=lambda t: max(map(order.__getitem__, t[0].variables))):
                    total = self.apply("add", total, self.apply("mul", self._atom(atom, variables), weight))
            self.known[key] = total
        return self.known[key]

    def _atom(self, atom: Atom, variables: Mapping[str, SSAValue]) -> SSAValue:
        if not atom.args:
            return variables[atom.text]
        left = self.index(atom.args[0], variables)
        if atom.kind in ("min", "max"):
            return self.apply(atom.kind, left, self.index(atom.args[1], variables))
        cls = uop.Mod if atom.kind == "mod" else uop.FloorDiv
        return self.pure(cls, [left], vector(INDEX, lanes_of(left)), by=atom.args[1].const)

    def load(self, buffer: SSAValue, index: SSAValue, lanes: int = 1, mask: SSAValue | None = None) -> SSAValue:
        """Masked lanes are zero."""
        dtype = dtype_of(buffer)
        if mask and (always := splat_of(mask)) is not None:
            return self.load(buffer, index, lanes) if always else self.constant(0, dtype, lanes)
        key = (buffer, self._stores.get(buffer), self.block, index, lanes, mask)
        if key not in self.known:
            masking = [mask, self.constant(0, dtype, lanes)] if mask else []
            self.known[key] = self.create(uop.Load, [buffer, index, *masking], [vector(dtype, lanes)]).result
        return self.known[key]

    def store(self, value: SSAValue, buffer: SSAValue, index: SSAValue, mask: SSAValue | None = None) -> None:
        always = splat_of(mask) if mask else True
        if always is not False:
            self._stores[buffer] = self._stores.get(buffer, 0) + 1
            self.create(uop.Store, [buffer, index, value, *([mask] if mask and not always else [])])

    def region(self, types: Sequence[Attribute], body: Callable[..., Values | None]) -> Block:
        """A block that yields what `body` builds from its arguments."""
        location = self.location
        with self.inside(Block(arg_types=types)) as block:
            values = body(*block.args) or ()
            self.location = location
            self.create(uop.Yield, values)
        return block

    def loop(
        self, lo: SSAValue | int, hi: SSAValue | int, body: Callable[..., Values | None], inits: Values = ()
    ) -> Values:
        """`body` takes the counter and the carried values."""
        bounds = [self.constant(bound, INDEX) if isinstance(bound, int) else bound for bound in (lo, hi)]
        types = [init.type for init in inits]
        return self.create(uop.For, [*bounds, *inits], types, [self.region([INDEX.type, *types], body)], step=1).results

    def loop_while(
        self, condition: Callable[..., SSAValue], body: Callable[..., Values | None], inits: Values
    ) -> Values:
        types = [init.type for init in inits]
        blocks = [self.region(types, lambda *carried: [condition(*carried)]), self.region(types, body)]
        return self.create(uop.While, inits, types, blocks).results

    def branch(
        self, condition: SSAValue, then: Callable[[], Values | None], otherwise: Callable[[], Values | None] = tuple
    ) -> Values:
        if (known := splat_of(condition)) is not None:
            return (then if known else otherwise)() or ()
        blocks = [self.region([], then), self.region([], otherwise)]
        assert blocks[0].last_op
        return self.create(uop.If, [condition], blocks[0].last_op.operand_types, blocks).results


_ROOTS = (uop.Kernel.name, uop.Program.name)


def without_identity(name: str, operands: Values) -> SSAValue | None:
    """The operand that an elementwise op, of any level, is sure to give back bit for bit."""
    if name == "select":
        condition = splat_of(operands[0])
        return operands[1] if condition or operands[1] is operands[2] else None if condition is None else operands[2]
    if len(operands) != 2:
        return None
    dtype = dtype_of(operands[0])
    orders = [operands] if name in ("sub", "div", "shl", "shr") else [operands, operands[::-1]]
    for other, constant in orders:
        value = splat_of(constant)
        if value is None:
            continue
        if name in ("add", "sub") and dtype.kind == "f":  # x + 0 would lose the sign of a negative zero
            neutral = value == 0 and bool(np.signbit(value)) == (name == "add")
        elif name in ("add", "sub", "or", "xor", "shl", "shr"):
            neutral = value == 0
        elif name in ("max", "min"):
            lowest, highest = (-np.inf, np.inf) if dtype.kind == "f" else dtype.limits
            neutral = value == (lowest if name == "max" else highest)
        else:
            neutral = value == 1 and (name in ("mul", "div") or (name == "and" and dtype is BOOL))
        if neutral:
            return other
        if dtype is BOOL and name in ("and", "or"):
            return constant
    return None
