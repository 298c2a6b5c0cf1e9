"""The versions of a decorated function: compiled whole if it can be, else in regions, else not at all."""

from __future__ import annotations

import math
import sys
import threading
import types
from collections.abc import Callable
from typing import Any

from jitmlir.dispatch import INTERCEPTORS
from jitmlir.dispatch.ownership import is_the_compilers
from jitmlir.dispatch.regions import gain
from jitmlir.dispatch.versions import Versions
from jitmlir.dispatch.workshop import Workshop
from jitmlir.driver.compilation import Compilation
from jitmlir.driver.launch.program import Program, forwarding
from jitmlir.errors import FallbackError
from jitmlir.runtime import capi
from jitmlir.support.quiet import advise
from jitmlir.support.reasons import Unsupported
from jitmlir.tracing.values import TooLarge, WillRaise

#: A residual function that has found nothing to compile in this many calls gives way to the plain one.
_TRIAL_CALLS = 5

#: Holds the reason why this process can run no machine code, once the user has been told.
_explained: list[Exception] = []


def _with_a_warning(message: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def warn_and_call(*args: Any, **kwargs: Any) -> Any:
        level, frame = 1, sys._getframe()
        while frame.f_back is not None and is_the_compilers(frame.f_code.co_filename):
            level, frame = level + 1, frame.f_back
        advise(message, stacklevel=level)
        return function(*args, **kwargs)

    return warn_and_call


class Specialisations(Versions):
    def __init__(
        self, plain: Callable[..., Any], workshop: Workshop, on_change: Callable[[Callable[..., Any]], None]
    ) -> None:
        super().__init__(workshop, plain)
        self.plain, self._on_change = plain, on_change
        self._on_trial: set[int] = set()  # the threads that are in a residual function's first calls
        self._recursive: tuple[types.CodeType, Any] | None = (
            None  # the code and its twin, once it has called itself
        )
        if workshop.options.strict:
            self.most_compiles = self.most_refusals = math.inf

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
            if traced.calls and gain.saving(compilation.t, traced.function) < 0:
                problem = Unsupported(traced.calls[0].reason)
                problem.location = traced.calls[0].location
                raise problem
            call = self.accept(compilation, traced)
            return self._warning_first(call) if self.compiles == self.most_compiles else call
        except WillRaise:  # which is left to Python, so that the exception is its own
            compilation.pin_assumptions()
            self.refuse(compilation, self.plain, counts=False)
        except TooLarge as problem:
            self.note(problem)
            compilation.pin_assumptions()
            self.refuse(compilation, self.plain, counts=True)
        except Unsupported as problem:
            self.note(problem)
            compilation.pin_assumptions()
            return self._in_regions(compilation)
        except Exception as problem:
            self.note(problem)
            self.refuse(compilation, self.plain, counts=True)
        return self.plain

    def _warning_first(self, call: Callable[..., Any]) -> Callable[..., Any]:
        name = getattr(self.plain, "__qualname__", repr(self.plain))
        message = (
            f"{name} has been compiled {self.compiles} times because {self.history.last_change} keeps "
            "changing; calls that fit none of those versions will run in NumPy"
        )
        return _with_a_warning(message, call)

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
        if isinstance(problem, FallbackError):
            raise problem
        self.note(problem)
        self.install(self.plain)
        if capi.broken_assumption() and not _explained:
            _explained.append(problem)
            return _with_a_warning(f"jitmlir leaves every function to NumPy, since {problem}", self.plain)
        return self.plain

    def note(self, problem: Exception) -> None:
        fallback = self.workshop.note_fallback(problem, getattr(self.plain, "__code__", None))
        if self.workshop.options.strict:
            raise FallbackError(*fallback) from (None if isinstance(problem, Unsupported) else problem)

    def _in_regions(self, compilation: Compilation) -> Callable[..., Any]:
        from jitmlir.dispatch.regions.residual import rewrite

        plain, t, calls = self.plain, compilation.t, 0
        is_function = type(plain) is types.FunctionType  # a decorated function would pass `isinstance`
        residual = rewrite(plain.__code__, plain.__globals__, self.workshop) if is_function else None
        if residual is None:
            self.refuse(compilation, plain, counts=True)
            return plain
        guards, code = t.guards, plain.__code__
        idle = forwarding(plain, guards, t.inputs)
        for field in ("__code__", "__defaults__", "__kwdefaults__"):  # of which the twin has copies
            guards.check("identity", guards.fetch(guards.constant(plain), field))
        busy = forwarding(twin := residual.like(plain), guards, t.inputs)

        def on_trial(*args: Any, **kwargs: Any) -> Any:
            nonlocal calls
            calls += 1
            if calls == _TRIAL_CALLS + 1:
                self.replace(program, busy if residual.is_useful() else idle)
            if threading.get_ident() in self._on_trial:
                self._recursive = code, twin
                return twin(*args, **kwargs)
            self._on_trial.add(threading.get_ident())
            try:
                return twin(*args, **kwargs)
            finally:
                self._on_trial.discard(threading.get_ident())

        program: Program = self.refuse(compilation, on_trial, counts=True)
        return on_trial
