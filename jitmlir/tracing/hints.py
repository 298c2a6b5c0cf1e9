"""Speculation on the numbers that come from outside.

Such a number is a run-time input, but its value on this call is kept as a hint. Work on such
numbers alone goes in a prelude at the top of the function. The tracer may pin a hinted number to
its value, or assume a condition on it; a later call that breaks either is compiled anew.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from jitmlir.ir import affine, frame
from jitmlir.ir.affine import Affine, Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.support.reasons import NeedsConstant
from jitmlir.tracing.guards import Guards, Path, Source
from jitmlir.tracing.values import INT_MAX, INT_MIN, AVal, Scalar, integer


class Hint(NamedTuple):
    value: AVal
    origins: frozenset[Source]


class Hints(dict[Value, Hint]):
    """The hint of each value that has one, and what has been staked on them."""

    def __init__(self, b: Builder, guards: Guards, earlier_pins: Mapping[Path, object]) -> None:
        self.b, self.guards = b, guards
        self.earlier_pins = earlier_pins  # the values that numbers were first pinned to
        self.prelude: list[Op] = []
        self.pinned: set[Source] = set()
        self.assumed: set[Source] = set()
        self.consulted: set[Source] = set()  # those that estimates have gone by
        self.extents: dict[object, Source] = {}  # those that are inputs, by their value or their factors
        self._proved: set[Extent] = set()

    @contextmanager
    def in_prelude(self) -> Iterator[None]:
        with self.b.inside(self.prelude):
            self.b.symbols = {}
            yield

    def of(self, number: AVal) -> Hint | None:
        value = number.value if isinstance(number, Scalar) else number
        if isinstance(value, Value):
            return self.get(value)
        if not isinstance(value, Affine):
            return Hint(value, frozenset())
        if not all(symbol in self for symbol, _ in value.terms):
            return None
        total = value.constant + sum(int(self[symbol].value) * factor for symbol, factor in value.terms)
        return Hint(total, frozenset().union(*(self[symbol].origins for symbol, _ in value.terms)))

    def settled(self, value: AVal) -> AVal:
        """The same value, as a constant if all that it depends on has been pinned."""
        if not isinstance(value, Scalar):
            return value
        if isinstance(value.value, Affine):
            known = {s: int(self[s].value) for s, _ in value.value.terms if self._is_pinned(s)}
            return integer(affine.substitute(value.value, known)) if known else value
        return self[value.value].value if self._is_pinned(value.value) else value

    def _is_pinned(self, value: Value) -> bool:
        return value in self and self[value].origins <= self.pinned

    def pin(self, value: AVal, purpose: str) -> AVal:
        """The number as a constant, for which this compilation is then specialised."""
        if not isinstance(value, Scalar):
            return value
        hint = self.of(value)
        if hint is None:
            raise NeedsConstant(f"{purpose} that is only known at run time")
        self.pin_sources(hint.origins)
        return hint.value

    def pin_sources(self, sources: Iterable[Source]) -> None:
        for source in sources:
            self.pinned.add(source)
            self.guards.check("bits", source)
        for value, hint in self.items():
            if value.lower and hint.origins <= self.pinned:
                value.lower = value.upper = (int(hint.value),)

    def pin_if_steady(self, value: AVal) -> AVal:
        """Pin a number that makes for better code as a constant, unless it has been seen to change."""
        hint = self.of(value) if isinstance(value, Scalar) else None
        if (
            hint
            and hint.origins.isdisjoint(self.extents.values())
            and all(self.earlier_pins.get(s.name, s.value) == s.value for s in hint.origins)
        ):
            return self.pin(value, "")
        return self.settled(value)

    def assume(self, condition: Value) -> bool:
        """Take a hinted condition to be as it is on this call."""
        hint = self[condition]
        if not hint.origins <= self.pinned:
            self.assumed |= hint.origins
            with self.in_prelude():
                self.miss_if(self.b.negated(condition) if hint.value else condition)
        return bool(hint.value)

    def miss_if(self, condition: Value) -> None:
        self.b.add("func.exit_if", (condition,), exit=frame.MISS)

    def prove(self, expr: Extent) -> bool:
        """Whether `expr >= 0` always. In a loop, this may be by one check of the arguments beforehand."""
        if affine.never_negative(expr):
            return True
        if self.of(expr) is not None:
            return False
        for bound in affine.lower_bounds(expr, keep=self.__contains__):
            hint = self.of(bound)
            if isinstance(bound, Affine) and hint and hint.value >= 0 and fits_in_64_bits(bound):
                self._assume_not_negative(bound, hint)
                return True
        return False

    def _assume_not_negative(self, bound: Affine, hint: Hint) -> None:
        if bound in self._proved:
            return
        self._proved.add(bound)
        self.assumed |= hint.origins
        with self.in_prelude():
            self.miss_if(self.b.compare("slt", bound, 0))
        symbol, factor = bound.terms[-1]
        if factor == 1:
            symbol.lower = (affine.of(symbol) - bound, *symbol.lower)
        elif factor == -1:
            symbol.upper = (affine.of(symbol) + bound, *symbol.upper)


def fits_in_64_bits(expr: Extent) -> bool:
    return affine.never_negative(expr - INT_MIN) and affine.never_negative(INT_MAX - expr)
