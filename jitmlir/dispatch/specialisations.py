"""The versions of a decorated function: compiled whole if it can be, else in regions, else not at all."""

from __future__ import annotations

import math
import opcode
import threading
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jitmlir.dispatch import INTERCEPTORS, policy, unavailable
from jitmlir.dispatch.outcomes import Outcome
from jitmlir.dispatch.policy import Unit, Verdict
from jitmlir.dispatch.versions import Versions
from jitmlir.runtime import capi
from jitmlir.runtime.artefact import Loaded, forwarding
from jitmlir.support.reasons import Unsupported

if TYPE_CHECKING:
    from jitmlir.dispatch.attempts import Attempt
    from jitmlir.dispatch.regions.residual import Residual

#: A rewritten twin has copies of these.
_COPIED = ("__code__", "__defaults__", "__kwdefaults__")


class Specialisations(Versions):
    def __init__(
        self, plain: Callable[..., Any], unit: Unit, on_change: Callable[[Callable[..., Any]], None]
    ) -> None:
        budget = policy.UNLIMITED if unit.options.strict else policy.FOR_A_FUNCTION
        super().__init__(unit, plain, getattr(plain, "__code__", None), budget)
        self.plain, self._on_change = plain, on_change
        self._on_trial: set[int] = set()  # the threads that are in a residual function's first calls
        self._recursive: tuple[types.CodeType, Any] | None = None  # its code and twin, if it calls itself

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
            saving = estimates.saving(attempt.compilation.t, traced.function.body.ops)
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
        from jitmlir.dispatch.regions.residual import rewrite

        plain, known = self.plain, self.unit.residuals
        if type(plain) is not types.FunctionType:  # a decorated function would pass `isinstance`
            return None
        code, namespace = plain.__code__, plain.__globals__
        if (key := (id(code), id(namespace))) not in known:
            known[key] = rewrite(code, namespace, self.unit), code, namespace
        residual: Residual | None = known[key][0]
        return residual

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
