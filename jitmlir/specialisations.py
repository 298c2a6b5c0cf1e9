"""The versions of one function: compiling another when none fits a call, or deciding not to."""

from __future__ import annotations

import array
import functools
import logging
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jitmlir.driver import Compilation
from jitmlir.errors import FallbackError
from jitmlir.options import Options
from jitmlir.runtime import capi, library
from jitmlir.runtime.program import Program, forwarding
from jitmlir.tracing.values import Unsupported, WillRaise

_MOST_KEPT = 128

#: After this many, calls that fit no version go to NumPy: the compiler would never pay for itself.
_MOST_COMPILES, _MOST_FALLBACKS = 64, 16

log = logging.getLogger("jitmlir")
log.addHandler(logging.NullHandler())


class Fallback(NamedTuple):
    """Why some work was left to Python."""

    reason: str
    filename: str
    lineno: int


def fallback_for(problem: Exception, plain: Callable[..., Any]) -> Fallback:
    code = getattr(plain, "__code__", None)
    place = getattr(problem, "location", None) or (
        (code.co_filename, code.co_firstlineno) if code else ("<unknown>", 0)
    )
    if isinstance(problem, Unsupported):
        return Fallback(str(problem), *place[:2])
    log.error("the compiler failed on %r; please report this", plain, exc_info=problem)
    return Fallback(f"an error in the compiler ({type(problem).__name__}: {problem})", *place[:2])


class Specialisations:
    def __init__(
        self, plain: Callable[..., Any], options: Options, install: Callable[[Callable[..., Any]], None]
    ) -> None:
        self.plain, self.options, self._install = plain, options, install
        self.runs, self.compiles = array.array("q", [0]), 0
        self._programs: list[Program] = []
        self._fallbacks = 0
        self._pins: dict[Any, dict[Any, Any]] = {}  # by the shapes of the arguments
        self._lock = threading.RLock()
        self.entry: Callable[..., Any] = functools.partial(self._miss, self._programs)

    def compilation(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Compilation:
        return Compilation(self.plain, self.options, args, kwargs, self._pins.get(_shapes(args, kwargs), {}))

    def _miss(self, tried: list[Program], /, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            # Another thread may have just compiled the very version that this one needs.
            call = self._specialise(args, kwargs) if tried is self._programs else self.entry
        return call(*args, **kwargs)

    def _specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any]:
        compilation = self.compilation(args, kwargs)
        try:
            program = compilation.compile(self.runs)
        except Exception as problem:
            self._fall_back(compilation, problem)
            return self.plain
        t = compilation.t
        pins = self._pins.setdefault(_shapes(args, kwargs), {})
        for source in t.pinned:
            pins.setdefault(source.path, source.value)
        self.compiles += 1
        self._add(program)
        return library.dispatching([program, forwarding(self.plain)])

    def _fall_back(self, compilation: Compilation, problem: Exception) -> None:
        fallback = fallback_for(problem, self.plain)
        # What always raises is left to Python, so that the exception is its own. That is no fallback.
        if self.options.strict and not isinstance(problem, WillRaise):
            raise FallbackError(*fallback) from (None if isinstance(problem, Unsupported) else problem)
        log.info("%r runs in NumPy: %s (%s, line %d)", self.plain, *fallback)
        if capi.broken_assumption():
            self.entry = self.plain
            self._install(self.plain)
            return
        t = compilation.t
        t.pin_sources(t.assumed)  # the machine code that would have checked them does not exist
        self._fallbacks += not isinstance(problem, WillRaise)
        self._add(forwarding(self.plain, t.guards, t.inputs))

    def _add(self, program: Program) -> None:
        self._programs = [program, *self._programs[: _MOST_KEPT - 1]]
        gives_up = not self.options.strict and (
            self.compiles >= _MOST_COMPILES or self._fallbacks >= _MOST_FALLBACKS
        )
        last = forwarding(self.plain if gives_up else functools.partial(self._miss, self._programs))
        self.entry = library.dispatching([*self._programs, last])
        self._install(self.entry)


def _shapes(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(value.shape for value in (*args, *kwargs.values()) if type(value) is np.ndarray)
