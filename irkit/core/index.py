"""Index expressions in one normal form: a constant plus a weighted sum of atoms.

An atom is a variable, a floor division or modulus by a positive constant, a minimum or a maximum. Every expression
knows an interval that holds it, and the constructors use those intervals to simplify:

    >>> i, j = var("i", 0, 9), var("j", 0, 3)
    >>> print((i * 4 + j) // 4, (i * 4 + j) % 4, i // 3 * 3 + i % 3, minimum(j, 7), sep=" | ")
    i | j | i | j
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from math import gcd
from typing import Any

import numpy as np
from xdsl.parser import AttrParser

UNBOUNDED = 1 << 64

_remembered = lru_cache(1 << 12)
"""The same few expressions come up again and again, in every pass that handles a kernel."""


class Atom:
    __slots__ = ("_hash", "args", "hi", "key", "kind", "lo", "size", "text", "variables")

    def __init__(self, kind: str, args: tuple[Index, ...], text: str, lo: int, hi: int) -> None:
        self.kind, self.args, self.text, self.lo, self.hi = kind, args, text, lo, hi
        self.key = (text, lo, hi)
        self._hash = hash((self.key, args))
        self.variables: frozenset[str] = args[0].variables | args[1].variables if args else frozenset([text])
        self.size: int = 1 + sum(arg.size for arg in args)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.key == other.key and self.args == other.args


class Index:
    """An integer expression. Build one with `var`, `constant`, the operators, `minimum` and `maximum`."""

    __slots__ = ("_hash", "const", "hi", "lo", "terms", "variables")

    def __init__(self, terms: tuple[tuple[Atom, int], ...], const: int) -> None:
        self.terms, self.const = terms, const
        lo = hi = code = const
        variables: frozenset[str] = frozenset()
        for atom, weight in terms:
            lo += weight * (atom.lo if weight > 0 else atom.hi)
            hi += weight * (atom.hi if weight > 0 else atom.lo)
            code += weight * atom._hash
            variables |= atom.variables
        self.lo, self.hi, self.variables, self._hash = lo, hi, variables, code

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Index) and self.const == other.const and self.terms == other.terms

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return self._shifted(other) if other else self
        return weighted_sum([(self, 1), (other, 1)]) if other.terms else self + other.const

    def _shifted(self, by: int) -> Index:
        """Unrolled points differ by constants, so this is the commonest way to make one."""
        new = Index.__new__(Index)
        new.terms, new.variables, new.const = self.terms, self.variables, self.const + by
        new.lo, new.hi, new._hash = self.lo + by, self.hi + by, self._hash + by
        return new

    def __sub__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return self + -other
        return weighted_sum([(self, 1), (other, -1)]) if other.terms else self + -other.const

    def __neg__(self) -> Index:
        return self * -1

    def __mul__(self, factor: int) -> Index:
        if factor == 1:
            return self
        return Index(tuple((atom, weight * factor) for atom, weight in self.terms if factor), self.const * factor)

    def __floordiv__(self, divisor: int) -> Index:
        return _quotient(self, divisor)

    def __mod__(self, divisor: int) -> Index:
        return _modulus(self, divisor)

    def _split_multiples(self, divisor: int) -> tuple[Index, Index]:
        """`whole` and `rest` such that `self == whole * divisor + rest`."""
        whole = tuple((atom, weight // divisor) for atom, weight in self.terms if weight % divisor == 0)
        rest = tuple((atom, weight) for atom, weight in self.terms if weight % divisor)
        return Index(whole, self.const // divisor), Index(rest, self.const % divisor)

    @property
    def atom(self) -> Atom | None:
        """The atom that this expression consists of, if it is nothing more."""
        return self.terms[0][0] if len(self.terms) == 1 and self.terms[0][1] == 1 and not self.const else None

    @property
    def size(self) -> int:
        """How many atoms it takes to write, which bounds the time for any operation on it."""
        return sum(atom.size for atom, _ in self.terms)

    @property
    def is_affine(self) -> bool:
        return not any(atom.args for atom, _ in self.terms)

    def within(self, lo: int, hi: int) -> bool:
        return lo <= self.lo and self.hi <= hi

    def stride(self, name: str) -> int | None:
        """How much one step of a variable adds, or None if that varies."""
        stride = 0
        for atom, weight in self.terms:
            if name in atom.variables:
                if atom.args:
                    return None
                stride = weight
        return stride

    def substitute(self, values: Mapping[str, Index]) -> Index:
        if (atom := self.atom) and not atom.args:
            return values.get(atom.text, self)
        return _substitute(self, tuple(map(values.get, sorted(self.variables))))

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """At integers, or at arrays of them."""
        total: Any = np.int64(self.const)
        for atom, weight in self.terms:
            value = _UFUNCS[atom.kind](*(x.evaluate(values) for x in atom.args)) if atom.args else values[atom.text]
            total = total + value * weight
        return total

    def __str__(self) -> str:
        parts = []
        for atom, weight in sorted(self.terms, key=lambda term: (term[1] < 0, -abs(term[1]))):
            text = f"({atom.text})" if atom.kind in ("floordiv", "mod") and weight != 1 else atom.text
            parts += ["-" if weight < 0 else "+", text if abs(weight) == 1 else f"{text} * {abs(weight)}"]
        if self.const or not parts:
            parts += ["-" if self.const < 0 else "+", str(abs(self.const))]
        return ("-" if parts[0] == "-" else "") + " ".join(parts[1:])

    __repr__ = __str__


@_remembered
def constant(value: int) -> Index:
    return Index((), value)


ZERO = constant(0)


@_remembered
def var(name: str, lo: int = -UNBOUNDED, hi: int = UNBOUNDED) -> Index:
    return _atom("var", (), name, lo, hi)


def _atom(kind: str, args: tuple[Index, ...], text: str, lo: int, hi: int) -> Index:
    return constant(lo) if lo == hi else Index(((Atom(kind, args, text, lo, hi), 1),), 0)


@_remembered
def _substitute(index: Index, replacements: tuple[Index | None, ...]) -> Index:
    """There is a replacement, or None, for each variable in order of name."""
    values = {name: value for name, value in zip(sorted(index.variables), replacements) if value is not None}

    def replace(atom: Atom) -> Index:
        if atom.variables.isdisjoint(values):
            return Index(((atom, 1),), 0)
        if not atom.args:
            return values[atom.text]
        return OPERATORS[atom.kind](*(arg.substitute(values) for arg in atom.args))

    return weighted_sum([(replace(atom), weight) for atom, weight in index.terms], index.const)


def weighted_sum(parts: Iterable[tuple[Index, int]], const: int = 0) -> Index:
    weights: dict[Atom, int] = {}
    for part, factor in parts:
        const += part.const * factor
        for atom, weight in part.terms:
            weights[atom] = weights.get(atom, 0) + weight * factor
    terms = [term for term in weights.items() if term[1]]
    if len(terms) < 2:
        return Index(tuple(terms), const)
    terms.sort(key=lambda term: term[0].key)
    return _rejoin_digits(Index(tuple(terms), const))


def _rejoin_digits(total: Index) -> Index:
    """Undo a reshape: `x floordiv c * c + x mod c` is `x`, and likewise for two adjacent digits of `x`."""
    for atom, weight in total.terms:
        if atom.kind != "mod":
            continue
        x, base = atom.args[0], atom.args[1].const
        quotient = x // base
        pairs = [(quotient, x)]
        for other, other_weight in total.terms:
            if other.kind == "mod" and other_weight == weight * base:
                pairs.append((quotient % other.args[1].const, x % (base * other.args[1].const)))
        for high, joined in pairs:
            if high.terms and all(term in total.terms for term in (high * (weight * base)).terms):
                low = Index(((atom, 1),), 0)
                return weighted_sum([(total, 1), (low, -weight), (high, -weight * base), (joined, weight)])
    return total


def _factor(x: Index, divisor: int) -> tuple[int, Index, Index] | None:
    """A factor `g` of the divisor with `x == high * g + low` and `0 <= low < g`."""
    factor = divisor
    for weight in sorted((abs(weight) for _, weight in x.terms), reverse=True):
        factor = gcd(factor, weight)
        if factor == 1:
            break
        high, low = x._split_multiples(factor)
        carry = low.lo // factor
        if carry == low.hi // factor:
            return factor, high + carry, low - carry * factor
    return None


def _without(x: Index, atom: Atom) -> Index:
    return Index(tuple(term for term in x.terms if term[0] is not atom), x.const)


def _infix(kind: str, x: Index, divisor: int, lo: int, hi: int) -> Index:
    text = f"{x} {kind} {divisor}" if x.atom else f"({x}) {kind} {divisor}"
    return _atom(kind, (x, constant(divisor)), text, lo, hi)


@_remembered
def _quotient(x: Index, divisor: int) -> Index:
    whole, rest = x._split_multiples(divisor)
    return whole + _divide(rest, divisor)


@_remembered
def _modulus(x: Index, divisor: int) -> Index:
    return _remainder(x._split_multiples(divisor)[1], divisor)


def _divide(x: Index, divisor: int) -> Index:
    if x.lo // divisor == x.hi // divisor:
        return constant(x.lo // divisor)
    if factored := _factor(x, divisor):
        return factored[1] // (divisor // factored[0])
    for atom, weight in x.terms:
        if atom.kind == "floordiv" and weight == 1:
            base = atom.args[1].const
            return (_without(x, atom) * base + atom.args[0]) // (base * divisor)
    if x.atom and x.atom.kind == "mod" and (base := x.atom.args[1].const) % divisor == 0:
        return x.atom.args[0] // divisor % (base // divisor)
    return _infix("floordiv", x, divisor, x.lo // divisor, x.hi // divisor)


def _remainder(x: Index, divisor: int) -> Index:
    if x.lo // divisor == x.hi // divisor:
        return x - x.lo // divisor * divisor
    if factored := _factor(x, divisor):
        factor, high, low = factored
        return high % (divisor // factor) * factor + low
    for atom, weight in x.terms:
        if atom.kind == "mod" and atom.args[1].const * weight % divisor == 0:
            return (_without(x, atom) + atom.args[0] * weight) % divisor
    return _infix("mod", x, divisor, 0, divisor - 1)


@_remembered
def _extreme(kind: str, a: Index | int, b: Index | int) -> Index:
    a, b = (constant(x) if isinstance(x, int) else x for x in (a, b))
    difference = a - b
    if difference.hi <= 0:
        return a if kind == "min" else b
    if difference.lo >= 0:
        return b if kind == "min" else a
    # A common factor goes outside, where division and modulus can see it.
    factor = gcd(a.const, b.const, *(weight for _, weight in a.terms + b.terms))
    a, b = sorted((a // factor, b // factor), key=lambda x: (not x.terms, str(x)))
    pick = min if kind == "min" else max
    return _atom(kind, (a, b), f"{kind}({a}, {b})", pick(a.lo, b.lo), pick(a.hi, b.hi)) * factor


def minimum(a: Index | int, b: Index | int) -> Index:
    return _extreme("min", a, b)


def maximum(a: Index | int, b: Index | int) -> Index:
    return _extreme("max", a, b)


OPERATORS: dict[str, Callable[[Index, Index], Index]] = {
    "floordiv": lambda x, divisor: x // divisor.const,
    "mod": lambda x, divisor: x % divisor.const,
    "min": minimum,
    "max": maximum,
}

_UFUNCS: dict[str, Any] = {"floordiv": np.floor_divide, "mod": np.mod, "min": np.minimum, "max": np.maximum}


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def row_major_strides(shape: Sequence[int]) -> list[int]:
    strides = [1] * len(shape)
    for axis in reversed(range(len(shape) - 1)):
        strides[axis] = strides[axis + 1] * shape[axis + 1]
    return strides


def flatten(indices: Sequence[Index], shape: Sequence[int]) -> Index:
    return weighted_sum(zip(indices, row_major_strides(shape)))


def unflatten(flat: Index, shape: Sequence[int]) -> tuple[Index, ...]:
    return tuple(flat // stride % extent for stride, extent in zip(row_major_strides(shape), shape))


def parse_index(parser: AttrParser, name_of_value: Callable[[], str | None]) -> Index:
    """Parse what `str` prints. `name_of_value` consumes a `%value`, if one is next, and names its variable."""

    def factor() -> Index:
        if parser.parse_optional_punctuation("-"):
            return -factor()
        if (number := parser.parse_optional_integer(allow_boolean=False, allow_negative=False)) is not None:
            return constant(number)
        if parser.parse_optional_punctuation("("):
            inner = expression()
            parser.parse_punctuation(")")
            return inner
        name = name_of_value() or parser.parse_identifier(context_msg=" in an index expression")
        if name not in ("min", "max"):
            return var(name)
        args = parser.parse_comma_separated_list(parser.Delimiter.PAREN, expression)
        if len(args) != 2:
            parser.raise_error(f"'{name}' takes two arguments")
        return OPERATORS[name](*args)

    def product() -> Index:
        left = factor()
        while operator := parser.parse_optional_punctuation("*") or parser.parse_optional_keyword_in(OPERATORS):
            start, right = parser.pos, factor()
            if operator == "*" and not (left.terms and right.terms):
                left = right * left.const if right.terms else left * right.const
            elif operator in ("floordiv", "mod") and not right.terms and right.const > 0:
                left = OPERATORS[operator](left, right)
            else:
                parser.raise_error("an index can only be multiplied by a constant, or divided by a positive one", start)
        return left

    def expression() -> Index:
        parts = [(product(), 1)]
        while sign := parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-"):
            parts.append((product(), 1 if sign == "+" else -1))
        return weighted_sum(parts)

    return expression()
