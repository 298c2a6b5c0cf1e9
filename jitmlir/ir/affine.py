"""Extents and indices: linear expressions over run-time integers and loop dimensions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from jitmlir.ir.core import Value

Extent: TypeAlias = "int | Affine"
Index: TypeAlias = "tuple[Extent, ...]"

#: How many chains of bounds a proof tries before it gives up.
_PROOF_ATTEMPTS = 32


class Affine:
    """`constant + sum(coefficient * symbol)`. With no symbol left, arithmetic gives a plain int."""

    __slots__ = ("_hash", "constant", "terms")

    def __init__(self, terms: tuple[tuple[Value, int], ...], constant: int = 0) -> None:
        self.terms, self.constant = terms, constant  # terms are in the order of their definition
        self._hash = hash((terms, constant))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Affine) and self.constant == other.constant and self.terms == other.terms

    def __add__(self, other: Extent) -> Extent:
        if isinstance(other, int):
            return Affine(self.terms, self.constant + other) if other else self
        merged = dict(self.terms)
        for symbol, coefficient in other.terms:
            merged[symbol] = merged.get(symbol, 0) + coefficient
        terms = tuple(sorted((term for term in merged.items() if term[1]), key=lambda term: term[0].number))
        constant = self.constant + other.constant
        return Affine(terms, constant) if terms else constant

    def __mul__(self, factor: int) -> Extent:
        if factor in (0, 1):
            return self if factor else 0
        return Affine(tuple((symbol, c * factor) for symbol, c in self.terms), self.constant * factor)

    def __neg__(self) -> Extent:
        return self * -1

    def __sub__(self, other: Extent) -> Extent:
        return self + -other

    def __rsub__(self, other: int) -> Extent:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__


def of(symbol: Value) -> Affine:
    return Affine(((symbol, 1),))


def terms(expr: Extent) -> tuple[tuple[Value, int], ...]:
    return () if isinstance(expr, int) else expr.terms


def symbols(exprs: Iterable[Extent]) -> list[Value]:
    return [symbol for expr in exprs if not isinstance(expr, int) for symbol, _ in expr.terms]


def coefficient(expr: Extent, symbol: Value) -> int:
    for candidate, found in terms(expr):
        if candidate is symbol:
            return found
    return 0


def product(left: Extent, right: Extent) -> Extent | None:
    """The product, if it is linear."""
    if isinstance(left, int):
        return right * left
    return left * right if isinstance(right, int) else None


def exact_quotient(expr: Extent, divisor: int) -> Extent | None:
    """The quotient, if there is never a remainder."""
    constant = expr if isinstance(expr, int) else expr.constant
    if constant % divisor or any(factor % divisor for _, factor in terms(expr)):
        return None
    divided = tuple((symbol, factor // divisor) for symbol, factor in terms(expr))
    return Affine(divided, constant // divisor) if divided else constant // divisor


def substitute(expr: Extent, values: Mapping[Value, Extent]) -> Extent:
    if isinstance(expr, int) or not any(symbol in values for symbol, _ in expr.terms):
        return expr
    result: Extent = expr.constant
    for symbol, factor in expr.terms:
        result = result + (values[symbol] * factor if symbol in values else Affine(((symbol, factor),)))
    return result


def substitute_all(index: Index, values: Mapping[Value, Extent]) -> Index:
    return tuple(substitute(expr, values) for expr in index)


def lower_bounds(expr: Extent, keep: Callable[[Value], bool] = lambda _: False) -> Iterator[Extent]:
    """Expressions that `expr` is never below, made only of the symbols to `keep`."""

    def eliminate(expr: Extent) -> Iterator[Extent]:
        # A symbol's bounds mention only earlier symbols, so the latest goes first.
        for symbol, factor in reversed(terms(expr)):
            if not keep(symbol):
                for bound in symbol.lower if factor > 0 else symbol.upper:
                    yield from eliminate(substitute(expr, {symbol: bound}))
                return
        yield expr

    return islice(eliminate(expr), _PROOF_ATTEMPTS)


def least(expr: Extent) -> int | None:
    if isinstance(expr, int):
        return expr
    return max((bound for bound in lower_bounds(expr) if isinstance(bound, int)), default=None)


def greatest(expr: Extent) -> int | None:
    bound = least(-expr)
    return None if bound is None else -bound


def never_negative(expr: Extent) -> bool:
    bound = least(expr)
    return bound is not None and bound >= 0


def product_bounds(left: Extent, right: Extent) -> tuple[Index, Index]:
    """Lower and upper bounds of a product, if the factors have any."""
    ends = [(least(factor), greatest(factor)) for factor in (left, right)]
    corners = [x * y for x in ends[0] for y in ends[1] if x is not None and y is not None]
    return ((min(corners),), (max(corners),)) if len(corners) == 4 else ((), ())
