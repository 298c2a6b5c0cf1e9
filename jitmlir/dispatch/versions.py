"""A table of programs behind one native entry point, which grows when none of them fits a call."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jitmlir.dispatch.policy import Budget, Fallback, Unit
from jitmlir.driver.compilation import MOST_MISPREDICTIONS, Compilation
from jitmlir.driver.launch.program import forwarding
from jitmlir.errors import FallbackError
from jitmlir.runtime import capi, library, system
from jitmlir.runtime.artefact import Loaded
from jitmlir.support.quiet import without_collections
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing.history import History
from jitmlir.tracing.tracer import Stretch, Traced

_MOST_KEPT = 128

#: One compilation at a time.
_lock = threading.RLock()
system.hold_across_forks(_lock)


class Versions:
    def __init__(self, unit: Unit, otherwise: Callable[..., Any], budget: Budget) -> None:
        self.unit, self.otherwise, self.budget = unit, otherwise, budget
        self._programs: list[Loaded] = []
        self.compiles = self._refusals = 0
        self.history = History()
        self._under_way: list[Compilation] = []
        self.enter: Callable[..., Any] = functools.partial(self._miss, self._programs)

    def specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any]:
        """Add a version for such calls, by `accept` or `refuse`. Gives what to call this time."""
        raise NotImplementedError

    def after_an_error(self, problem: Exception) -> Callable[..., Any]:
        if isinstance(problem, FallbackError):
            raise problem
        self.unit.judge(problem, getattr(self.otherwise, "__code__", None))
        self.install(self.otherwise)
        return self.otherwise

    def past_the_limit(self) -> Callable[..., Any]:
        """What to call once no more versions will be made."""
        return self.otherwise

    def install(self, entry: Callable[..., Any]) -> None:
        self.enter = entry

    def _miss(self, tried: list[Loaded], /, *args: Any, **kwargs: Any) -> Any:
        with self.compiling():
            try:
                # Another thread may have just compiled the very version that this one needs.
                call = self.specialise(args, kwargs) if tried is self._programs else self.enter
            except Exception as problem:
                call = self.after_an_error(problem)
        return call(*args, **kwargs)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Each `compilation` made inside lets go of its arguments at the end."""
        with _lock, without_collections():
            start, outer = time.perf_counter(), len(self._under_way)  # verifying may call this function
            try:
                yield
            finally:
                while len(self._under_way) > outer:
                    self._under_way.pop().release()
            self.unit.seconds += time.perf_counter() - start

    def compilation(
        self,
        function: Callable[..., Any] | Stretch,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        ignored: frozenset[int] = frozenset(),
    ) -> Compilation:
        if reason := capi.broken_assumption():
            raise Unsupported(Code.NO_MACHINE_CODE.of(reason))
        library.uses_disk = self.unit.options.cache
        compilation = Compilation(function, self.unit.options, args, kwargs, self.history, ignored)
        compilation.describes, compilation.too_large = self.unit.explains, self.unit.too_large
        self._under_way.append(compilation)
        return compilation

    def accept(self, compilation: Compilation, traced: Traced) -> Callable[..., Any]:
        unit = self.unit

        def mispredicted(what: str) -> None:
            if program in self._programs and self.history.mispredictions[what] < MOST_MISPREDICTIONS:
                self.history.mispredictions[what] += 1
                self._drop(program)

        compilation.mispredicted = mispredicted
        program = Loaded(compilation.compile(traced, self.otherwise, unit.runs))
        self.history.record(compilation.shapes, compilation.t.hints.pinned, compilation.t.guards.steps)
        unit.kernels += compilation.kernels
        for reason, location in traced.left_to_python:
            unit.fallbacks[Fallback(reason.text, *location[:2])] = reason.code
        unit.compiles += not compilation.was_on_disk
        unit.disk_hits += compilation.was_on_disk
        self.compiles += 1
        self._rebuild([program, *self._programs])
        return library.dispatching([program, forwarding(self.otherwise)])

    def refuse(self, compilation: Compilation, instead: Callable[..., Any], counts: bool = True) -> Loaded:
        """Send to `instead` the calls that would be traced as this one was."""
        t = compilation.t
        self._refusals += counts
        program = forwarding(instead, t.guards, t.inputs)
        self._rebuild([program, *self._programs])
        return program

    def replace(self, old: Loaded, new: Loaded) -> None:
        with _lock:
            self._rebuild([new if program is old else program for program in self._programs])

    def withdraw(self, program: Loaded) -> None:
        with _lock:
            self._refusals -= program in self._programs
            self._drop(program)

    def _drop(self, program: Loaded) -> None:
        with _lock:
            self._rebuild([other for other in self._programs if other is not program])

    def _rebuild(self, programs: list[Loaded]) -> None:
        self._programs = programs[:_MOST_KEPT]
        gives_up = self.compiles >= self.budget.versions or self._refusals >= self.budget.refusals
        last = forwarding(
            self.past_the_limit() if gives_up else functools.partial(self._miss, self._programs)
        )
        self.install(library.dispatching([*self._programs, last]))
