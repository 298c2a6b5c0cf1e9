"""The state of one trace, and what it knows or may assume about run-time numbers.

A number from outside is a run-time input, but its value on this call is kept as a hint. Work on such
numbers alone goes in a prelude at the top of the function. The tracer may pin a hinted number to
its value, or assume a condition on it; a later call that breaks either is compiled anew.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jitmlir.ir import affine, frame, types
from jitmlir.ir.affine import Affine, Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.types import BOOL, DType, Type
from jitmlir.support.markers import UNBOUND
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing.building import CheckedBuilder
from jitmlir.tracing.frames import Frame
from jitmlir.tracing.guards import Binding, Guards, Source
from jitmlir.tracing.history import History
from jitmlir.tracing.values import INT_MAX, INT_MIN, Array, Lazy, NeedsConstant, Scalar, is_huge_int

if TYPE_CHECKING:
    from jitmlir.tracing.joins import Join


class Hint(NamedTuple):
    value: Any
    origins: frozenset[Source]


class Trace:
    def __init__(
        self,
        guards: Guards,
        flags_may_raise: bool,
        careful: bool,
        earlier_pins: dict[Any, Any],
        eager: frozenset[Any],
        strict: bool,
        history: History | None,
    ) -> None:
        self.guards = guards
        self.flags_may_raise = flags_may_raise
        self.careful = careful  # report floating-point flags after every operation, since that may raise
        self.earlier_pins = earlier_pins  # by path: the values that numbers were first pinned to
        self.eager, self.strict, self.may_call_python = eager, strict, not strict
        self.free_names: set[str] = set()  # the globals and closure variables that were read
        self.history = history  # given only if arrays may have run-time extents
        self.extents: dict[Any, Source] = {}  # those that are inputs, by their value or their factors
        self.b: Builder = CheckedBuilder()
        self.prelude: list[Op] = []
        self.inputs: dict[Source, Value] = {}
        self.wrapped: dict[Source, Any] = {}
        self.hints: dict[Value, Hint] = {}
        self.pinned: set[Source] = set()
        self.assumed: set[Source] = set()
        self.counters: set[Value] = set()
        self.frames: list[Frame] = []
        self.joins: list[Join] = []
        self.creations: dict[int, tuple[int, Any]] = {}  # mutable things that the function made, in order
        self.reversals: list[Lazy] = []  # each starts from where its sequence ended when it was made
        self.masks: dict[Extent, Array] = {}  # by the number of elements that each picks
        self.native_symbols: dict[str, int] = {}  # the addresses that `native.*` ops name
        self.shared: dict[str, Binding] = {}  # the globals and closure variables that are assigned
        self.private: frozenset[str] = frozenset()  # those of them that no other thread can see
        self.on_entry: dict[str, Any] = {}  # the values that those which have been read started with
        self.published: set[str] = set()  # those that a safepoint may have stored by now
        self.holders: set[str] = set()  # the outermost function's variables that have held an outside object
        self.loops_open, self.first_read_in_loop = 0, 0
        self.has_branched = False
        self.statements = 0
        self._proved: set[Extent] = set()

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def input(self, source: Source, type_: Type) -> Value:
        value = self.inputs[source] = Value(type_)
        if type_.kind == "scalar":
            self.hints[value] = Hint(source.value, frozenset([source]))
        return value

    def created(self, thing: Any) -> Any:
        self.creations[id(thing)] = (len(self.creations), thing)
        return thing

    def will_mutate(self, container: Any) -> None:
        """Containers live at trace time only, so every path must see the same changes."""
        if id(container) not in self.creations:
            raise Unsupported(Code.MUTATION.of(f"{type(container).__name__} from outside the function"))
        if any(one.arguments[0] is container and not one.consumed for one in self.reversals):
            raise Unsupported(Code.MUTATION.of("list between reversing it and looping over that"))
        if any(self.creations[id(container)][0] < join.barrier for join in self.joins):
            raise NeedsConstant(Code.MUTATION.of(f"{type(container).__name__} in a run-time loop or branch"))

    def may_warn(self, operation: str) -> None:
        """Mark the point at which NumPy looks at the floating-point flags."""
        if self.careful and self.b.ops is not self.prelude:
            self.will_run_python()
            self.b.add("func.report_flags", of=operation)

    def will_run_python(self) -> None:
        """Anywhere but at a safepoint, it would find the shared variables stale."""
        if self.assigned():
            raise Unsupported("Python code that may run between an assignment to a global and its storing")

    def assigns(self, binding: Binding) -> bool:
        """Whether it is one of the shared variables."""
        ours = self.shared.get(binding.name)
        if ours is None or ours.is_global != binding.is_global:
            return False
        return self.guards.same_object(ours.holder, binding.holder)

    def assigned(self) -> dict[str, Any]:
        """The shared variables that may not hold these values yet."""
        values = {name: self.frames[0].variables.get(name, UNBOUND) for name in self.shared}
        return {
            name: value
            for name, value in values.items()
            if value is not UNBOUND
            and (name in self.published or value is not self.on_entry.get(name, UNBOUND))
        }

    def buffer(self, array: Array) -> Value:
        """A buffer with the array's own shape and strides, for ops that take no index map."""
        return self.b.reinterpret(array.first, array.shape, array.strides)

    # Numbers as IR

    def ir(self, number: Any, dtype: DType | None = None) -> Value:
        """A number as an IR value, in the dtype that NumPy would give it unless it is a constant."""
        if isinstance(number, Scalar):
            return number.value if isinstance(number.value, Value) else self.b.apply(number.value)
        if dtype is None and is_huge_int(number):
            raise Unsupported(Code.BIG_INT.of("an int"))
        return self.b.constant(number, types.scalar(np.dtype(type(number)) if dtype is None else dtype))

    def integer(self, extent: Extent) -> Any:
        return extent if isinstance(extent, int) else Scalar(int, extent)

    def condition(self, value: bool | Value) -> Value:
        return value if isinstance(value, Value) else self.b.constant(value, types.scalar(BOOL))

    # Hints

    @contextmanager
    def in_prelude(self) -> Iterator[None]:
        with self.b.inside(self.prelude):
            self.b.symbols = {}
            yield

    def hint(self, number: Any) -> Hint | None:
        value = number.value if isinstance(number, Scalar) else number
        if isinstance(value, Value):
            return self.hints.get(value)
        if not isinstance(value, Affine):
            return Hint(value, frozenset())
        if not all(symbol in self.hints for symbol, _ in value.terms):
            return None
        total = value.constant + sum(int(self.hints[symbol].value) * factor for symbol, factor in value.terms)
        return Hint(total, frozenset().union(*(self.hints[symbol].origins for symbol, _ in value.terms)))

    def settled(self, value: Any) -> Any:
        """The same value, as a constant if all that it depends on has been pinned."""
        if not isinstance(value, Scalar):
            return value
        if isinstance(value.value, Affine):
            known = {s: int(self.hints[s].value) for s, _ in value.value.terms if self._is_pinned(s)}
            return self.integer(affine.substitute(value.value, known)) if known else value
        return self.hints[value.value].value if self._is_pinned(value.value) else value

    def _is_pinned(self, value: Value) -> bool:
        return value in self.hints and self.hints[value].origins <= self.pinned

    def pin(self, value: Any, purpose: str) -> Any:
        """The number as a constant, for which this compilation is then specialised."""
        if not isinstance(value, Scalar):
            return value
        hint = self.hint(value)
        if hint is None:
            raise NeedsConstant(f"{purpose} that is only known at run time")
        self.pin_sources(hint.origins)
        return hint.value

    def pin_sources(self, sources: Iterable[Source]) -> None:
        for source in sources:
            self.pinned.add(source)
            self.guards.check("bits", source)
        for value, hint in self.hints.items():
            if value.lower and hint.origins <= self.pinned:
                value.lower = value.upper = (int(hint.value),)

    def pin_if_steady(self, value: Any) -> Any:
        """Pin a number that makes for better code as a constant, unless it has been seen to change."""
        hint = self.hint(value) if isinstance(value, Scalar) else None
        if (
            hint
            and hint.origins.isdisjoint(self.extents.values())
            and all(self.earlier_pins.get(s.path, s.value) == s.value for s in hint.origins)
        ):
            return self.pin(value, "")
        return self.settled(value)

    def assume(self, condition: Value) -> bool:
        """Take a hinted condition to be as it is on this call."""
        hint = self.hints[condition]
        if not hint.origins <= self.pinned:
            self.assumed |= hint.origins
            with self.in_prelude():
                self.miss_if(self.negated(condition) if hint.value else condition)
        return bool(hint.value)

    def miss_if(self, condition: Value) -> None:
        self.b.add("func.exit_if", (condition,), exit=frame.MISS)

    def negated(self, condition: Value) -> Value:
        return self.b.elementwise("np.logical_not", (condition,))

    def prove(self, expr: Extent) -> bool:
        """Whether `expr >= 0` always. In a loop, this may be by one check of the arguments beforehand."""
        if affine.never_negative(expr):
            return True
        if self.hint(expr) is not None:
            return False
        for bound in affine.lower_bounds(expr, keep=self.hints.__contains__):
            hint = self.hint(bound)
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
