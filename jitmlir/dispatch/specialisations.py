"""The versions of a decorated function: compiled whole if it can be, else in regions, else not at all."""

from __future__ import annotations

import threading
import types
from collections.abc import Callable
from typing import Any

from jitmlir.dispatch import INTERCEPTORS, policy, unavailable
from jitmlir.dispatch.policy import Unit, Verdict
from jitmlir.dispatch.regions import gain
from jitmlir.dispatch.versions import Versions
from jitmlir.driver.compilation import Compilation
from jitmlir.driver.launch.program import forwarding
from jitmlir.runtime import capi
from jitmlir.runtime.artefact import Loaded
from jitmlir.support.reasons import Unsupported


class Specialisations(Versions):
    def __init__(
        self, plain: Callable[..., Any], unit: Unit, on_change: Callable[[Callable[..., Any]], None]
    ) -> None:
        super().__init__(unit, plain, policy.UNLIMITED if unit.options.strict else policy.FOR_A_FUNCTION)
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
        compilation = self.compilation(self.plain, args, kwargs)
        try:
            traced = compilation.trace()
            if traced.left_to_python and gain.saving(compilation.t, traced.function) < 0:
                reason, location = traced.left_to_python[0]
                problem = Unsupported(reason)
                problem.location = location
                raise problem
            call = self.accept(compilation, traced)
            return self._warning_first(call) if self.compiles == self.budget.versions else call
        except Exception as problem:
            verdict = self.unit.judge(problem, getattr(self.plain, "__code__", None))
        compilation.pin_assumptions()
        if verdict is Verdict.IN_PARTS:
            return self._in_regions(compilation)
        self.refuse(compilation, self.plain, counts=verdict is not Verdict.RAISES)
        return self.plain

    def _warning_first(self, call: Callable[..., Any]) -> Callable[..., Any]:
        name = getattr(self.plain, "__qualname__", repr(self.plain))
        message = (
            f"{name} has been compiled {self.compiles} times because {self.history.last_change} keeps "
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

    def past_the_limit(self) -> Callable[..., Any]:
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

    def _in_regions(self, compilation: Compilation) -> Callable[..., Any]:
        from jitmlir.dispatch.regions.residual import rewrite

        plain, t, calls = self.plain, compilation.t, 0
        is_function = type(plain) is types.FunctionType  # a decorated function would pass `isinstance`
        residual = rewrite(plain.__code__, plain.__globals__, self.unit) if is_function else None
        if residual is None:
            self.refuse(compilation, plain)
            return plain
        guards, code = t.guards, plain.__code__
        idle = forwarding(plain, guards, t.inputs)
        for field in ("__code__", "__defaults__", "__kwdefaults__"):  # of which the twin has copies
            guards.check("identity", guards.fetch(guards.constant(plain), field))
        busy = forwarding(twin := residual.like(plain), guards, t.inputs)

        def on_trial(*args: Any, **kwargs: Any) -> Any:
            nonlocal calls
            calls += 1
            if calls == policy.TRIAL_CALLS + 1:
                self.replace(program, busy if residual.is_useful() else idle)
            if threading.get_ident() in self._on_trial:
                self._recursive = code, twin
                return twin(*args, **kwargs)
            self._on_trial.add(threading.get_ident())
            try:
                return twin(*args, **kwargs)
            finally:
                self._on_trial.discard(threading.get_ident())

        program: Loaded = self.refuse(compilation, on_trial)
        return on_trial
