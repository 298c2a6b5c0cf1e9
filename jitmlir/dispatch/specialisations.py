"""The versions of a decorated function: compiled whole if it can be, else in regions, else not at all."""

from __future__ import annotations

import math
import opcode
import threading
import types
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from jitmlir.dispatch import INTERCEPTORS, peeking, policy, unavailable
from jitmlir.dispatch.outcomes import Outcome
from jitmlir.dispatch.policy import Funds, Unit, Verdict
from jitmlir.dispatch.versions import Versions
from jitmlir.runtime import capi
from jitmlir.runtime.artefact import Loaded, forwarding
from jitmlir.support.reasons import Unsupported

if TYPE_CHECKING:
    from jitmlir.dispatch.attempts import Attempt
    from jitmlir.dispatch.regions.residual import Residual

#: A rewritten twin has copies of these.
_COPIED = ("__code__", "__defaults__", "__kwdefaults__")


#: Of the calls that fit no version and are not traced, the history is shown this many after each attempt.
_GLIMPSES = 4


def _weight(arguments: Iterable[Any]) -> float:
    """What the work of a call is likely to grow with. Calling NumPy costs a thousand elements."""
    total = 1000.0
    for value in arguments:
        kind = type(value)
        if kind is np.ndarray:
            total += value.size
        elif kind is int or kind is list:
            total += 100 * min(abs(value) if kind is int else len(value), 2**40)
        elif kind is not float:
            total += peeking.operand_size(value)
    return total


class Specialisations(Versions):
    def __init__(
        self, plain: Callable[..., Any], unit: Unit, on_change: Callable[[Callable[..., Any]], None]
    ) -> None:
        budget = policy.UNLIMITED if unit.options.strict else policy.FOR_A_FUNCTION
        super().__init__(unit, plain, getattr(plain, "__code__", None), budget)
        self.plain, self._on_change = plain, on_change
        self._on_trial: set[int] = set()  # the threads that are in a residual function's first calls
        self._recursive: tuple[types.CodeType, Any] | None = None  # its code and twin, if it calls itself
        self._runs_credited = self._glimpses = 0
        # What the last trace would save on a call, and that call's weight. Others are judged by these.
        self._saving, self._weight = float(policy.LEAST_SAVING), _weight(())
        self._toll = 0.0  # beyond the least, what there must be to spend before the next trace

    def funds(self, arguments: tuple[Any, ...]) -> Funds:
        unit = self.unit
        return Funds(unit.balance, unit.look_ahead, self._saving * _weight(arguments) / self._weight)

    def must_wait(self, arguments: tuple[Any, ...]) -> bool:
        self.unit.balance += (self.runs[0] - self._runs_credited) * self._saving
        self._runs_credited = self.runs[0]
        at_hand, look_ahead, saving, _ = self.funds(arguments)
        if at_hand + look_ahead * saving >= policy.LEAST_TOLL + self._toll:
            return False
        self.unit.credit(saving)
        if self._glimpses:
            self._glimpses -= 1
            self.history.glimpse(arguments)
        return True

    def pay(self, outcome: Outcome, arguments: tuple[Any, ...]) -> None:
        verdict = Verdict[outcome.verdict]
        cost = outcome.spent + outcome.price * (verdict is Verdict.COMPILED)
        self.unit.charge(cost, is_wasted=verdict not in (Verdict.COMPILED, Verdict.UNEARNED))
        self._saving, self._weight = max(outcome.saving, policy.LEAST_SAVING), _weight(arguments)
        # Each trace that leads to nothing doubles the wait for the next.
        self._toll = outcome.spent + 2 * self._toll * (verdict is not Verdict.COMPILED)
        self._toll += 5 * outcome.spent * (verdict is Verdict.TOO_COSTLY)
        self._glimpses = _GLIMPSES

    def _postpone(self, outcome: Outcome) -> Callable[..., Any]:
        """Leave such calls to Python until they have lost what compiling costs, or one is far larger."""
        unit, saving, weight = self.unit, self._saving, self._weight
        cost = max(outcome.spent + outcome.price, policy.LEAST_TOLL)

        def count(*args: Any, **kwargs: Any) -> Any:
            if (
                unit.is_frugal
                and unit.balance < cost
                and saving * _weight(args) / weight < max(cost, 2 * saving)
            ):
                unit.credit(saving)
                return self.in_python()(*args, **kwargs)
            self._toll = 0
            self.drop(program)
            return self.enter(*args, **kwargs)

        program: Loaded = self.refuse(outcome, count, counts=False)
        return count

    def install(self, entry: Callable[..., Any]) -> None:
        super().install(entry)
        self._on_change(entry)

    def specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any]:
        for intercept in list(INTERCEPTORS.values()):
            if (call := intercept(self, args, kwargs)) is not None:
                return call
        before, call = self.compiles, super().specialise(args, kwargs)
        return self._warning_first(call) if before < self.compiles == self.budget.versions else call

    def subject(self) -> tuple[object, object]:
        return self.plain, self.plain

    def attempt(self, attempt: Attempt, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        from jitmlir.dispatch import estimates
        from jitmlir.dispatch.attempts import TooCostly

        try:
            traced = attempt.trace(self.plain, args, kwargs)
            saving = estimates.saving(attempt.compilation.t, traced.function.body.ops, self.compiles)
            if traced.left_to_python and saving < 0:
                reason, location = traced.left_to_python[0]
                problem = Unsupported(reason)
                problem.location = location
                raise problem
            return attempt.compiled_if_earned(traced, saving, threshold=-math.inf)
        except TooCostly:
            return attempt.stopped()
        except Exception as problem:
            guards = attempt.compilation.t.guards
            for field in _COPIED if type(self.plain) is types.FunctionType else ():
                guards.check("identity", guards.fetch(guards.constant(self.plain), field))
            return attempt.refused(problem)

    def follow(self, outcome: Outcome) -> Callable[..., Any] | None:
        verdict = Verdict[outcome.verdict]
        if verdict is Verdict.COMPILED and self.compiles == 1:
            self.unit.balance = min(self.unit.balance, policy.ALLOWANCE_LEFT)
        if verdict is Verdict.UNEARNED:
            return self._postpone(outcome)
        if verdict is Verdict.TOO_COSTLY and _has_a_loop(self.code) and (residual := self._residual()):
            twin: Callable[..., Any] = residual.like(self.plain)  # this call may be a long one
            return twin
        return self._in_regions(outcome) if verdict is Verdict.IN_PARTS else None

    def _warning_first(self, call: Callable[..., Any]) -> Callable[..., Any]:
        name = getattr(self.plain, "__qualname__", repr(self.plain))
        change = self.history.last_change or "something"
        message = (
            f"{name} has been compiled {self.compiles} times because {change} keeps "
            "changing; calls that fit none of those versions will run in NumPy"
        )
        return unavailable.with_a_warning(message, call)

    def recursive_twin(self) -> Callable[..., Any] | None:
        """What a function that calls itself from Python should call. Our entry point would use up C stack."""
        if self._recursive is None:
            return None
        plain: Any = self.plain
        code, twin = self._recursive
        is_current = plain.__defaults__ is twin.__defaults__ and plain.__kwdefaults__ is twin.__kwdefaults__
        return twin if is_current and plain.__code__ is code else None

    def in_python(self) -> Callable[..., Any]:
        if self._recursive is None:
            return self.plain
        return lambda *args, **kwargs: (self.recursive_twin() or self.plain)(*args, **kwargs)

    def after_an_error(self, problem: Exception) -> Callable[..., Any]:
        plain = super().after_an_error(problem)
        return (
            unavailable.without_machine_code(plain, self.unit.options, str(problem))
            if capi.broken_assumption()
            else plain
        )

    def _residual(self) -> Residual | None:
        from jitmlir.dispatch.regions.residual import of_function

        plain = self.plain  # a decorated function would pass `isinstance`
        return of_function(plain, self.unit) if type(plain) is types.FunctionType else None

    def _in_regions(self, outcome: Outcome) -> Callable[..., Any] | None:
        if (residual := self._residual()) is None:
            return None
        plain, code, calls = self.plain, self.plain.__code__, 0
        twin = residual.like(plain)

        def on_trial(*args: Any, **kwargs: Any) -> Any:
            nonlocal calls
            calls += 1
            if calls == policy.TRIAL_CALLS + 1:
                self.replace(program, forwarding(twin if residual.is_useful() else plain, outcome.guards))
            if threading.get_ident() in self._on_trial:
                self._recursive = code, twin
                return twin(*args, **kwargs)
            self._on_trial.add(threading.get_ident())
            try:
                return twin(*args, **kwargs)
            finally:
                self._on_trial.discard(threading.get_ident())

        program: Loaded = self.refuse(outcome, on_trial)
        return on_trial


def _has_a_loop(code: types.CodeType | None) -> bool:
    return code is not None and any("JUMP_BACKWARD" in opcode.opname[byte] for byte in code.co_code[::2])
