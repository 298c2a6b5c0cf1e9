"""A table of programs behind one native entry point, which grows when none of them fits a call."""

from __future__ import annotations

import functools
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jitmlir.dispatch.workshop import Fallback, Workshop
from jitmlir.driver.compilation import Compilation
from jitmlir.driver.launch.program import Program, forwarding
from jitmlir.runtime import capi, library
from jitmlir.support.quiet import without_collections
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing.history import History
from jitmlir.tracing.tracer import Stretch, Traced

_MOST_KEPT = 128

#: One compilation at a time. A fork waits for it, or the child would find this held for ever.
_lock = threading.RLock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Versions:
    #: After this many, calls that fit no version are left to Python: the compiler would never pay for itself.
    most_compiles: float = 64
    most_refusals: float = 16

    def __init__(self, workshop: Workshop, otherwise: Callable[..., Any]) -> None:
        self.workshop, self.otherwise = workshop, otherwise
        self._programs: list[Program] = []
        self.compiles = self._refusals = 0
        self.history = History()
        self._under_way: list[Compilation] = []
        self.enter: Callable[..., Any] = functools.partial(self._miss, self._programs)

    def specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any]:
        """Add a version for such calls, by `accept` or `refuse`. Gives what to call this time."""
        raise NotImplementedError

    def after_an_error(self, problem: Exception) -> Callable[..., Any]:
        self.workshop.note_fallback(problem, None)
        self.install(self.otherwise)
        return self.otherwise

    def past_the_limit(self) -> Callable[..., Any]:
        """What to call once no more versions will be made."""
        return self.otherwise

    def install(self, entry: Callable[..., Any]) -> None:
        self.enter = entry

    def _miss(self, tried: list[Program], /, *args: Any, **kwargs: Any) -> Any:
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
            self.workshop.seconds += time.perf_counter() - start

    def compilation(
        self,
        function: Callable[..., Any] | Stretch,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        ignored: frozenset[int] = frozenset(),
    ) -> Compilation:
        if reason := capi.broken_assumption():
            raise Unsupported(Code.NO_MACHINE_CODE.of(reason))
        library.uses_disk = self.workshop.options.cache
        compilation = Compilation(function, self.workshop.options, args, kwargs, self.history, ignored)
        self._under_way.append(compilation)
        return compilation

    def accept(self, compilation: Compilation, traced: Traced) -> Callable[..., Any]:
        workshop = self.workshop
        program = compilation.compile(traced, self.otherwise, workshop.runs)
        self.history.record(compilation.shapes, compilation.t.pinned, compilation.t.guards.steps)
        if workshop.explains:
            workshop.kernels += compilation.kernels
        for call in traced.calls:
            workshop.fallbacks[Fallback(call.reason.text, *call.location[:2])] = call.reason.code
        workshop.compiles += not compilation.was_on_disk
        workshop.disk_hits += compilation.was_on_disk
        self.compiles += 1
        self._rebuild([program, *self._programs])
        return library.dispatching([program, forwarding(self.otherwise)])

    def refuse(self, compilation: Compilation, instead: Callable[..., Any], counts: bool) -> Program:
        """Send to `instead` the calls that would be traced as this one was."""
        t = compilation.t
        self._refusals += counts
        program = forwarding(instead, t.guards, t.inputs)
        self._rebuild([program, *self._programs])
        return program

    def replace(self, old: Program, new: Program) -> None:
        with _lock:
            self._rebuild([new if program is old else program for program in self._programs])

    def withdraw(self, program: Program) -> None:
        with _lock:
            self._refusals -= program in self._programs
            self._rebuild([other for other in self._programs if other is not program])

    def _rebuild(self, programs: list[Program]) -> None:
        self._programs = programs[:_MOST_KEPT]
        gives_up = self.compiles >= self.most_compiles or self._refusals >= self.most_refusals
        last = forwarding(
            self.past_the_limit() if gives_up else functools.partial(self._miss, self._programs)
        )
        self.install(library.dispatching([*self._programs, last]))
