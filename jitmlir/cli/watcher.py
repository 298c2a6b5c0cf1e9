"""Samples a running program, and has the functions and loops where its time goes rewritten."""

from __future__ import annotations

import functools
import gc
import os
import signal
import sys
import time
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from jitmlir import options
from jitmlir.partial.ownership import is_the_compilers, is_users

if TYPE_CHECKING:
    from jitmlir.cli.loops import Loop
    from jitmlir.versions import Workshop

# In seconds. Loading the compiler takes about a tenth of one, which the first hot spot must make up for.
_INTERVAL, _HOT = 0.01, 0.1

#: A region is compiled once it would have saved this many nanoseconds.
_PATIENCE = 20_000_000


class Watcher:
    def __init__(self) -> None:
        self._options = options.checked(False, False, None, True, (), ())
        self._is_enabled = not options.is_disabled() and hasattr(signal, "setitimer")
        self._loops: dict[tuple[str, str], list[Loop]] = {}  # by file and function
        self._seconds: dict[Any, float] = {}  # by code object or loop; minus infinity once it is dealt with
        self._last, self._overhead, self._is_busy = time.perf_counter(), 0.0, False

    @functools.cached_property
    def workshop(self) -> Workshop:
        from jitmlir.versions import Workshop

        return Workshop(self._options, _PATIENCE)

    def compile(self, source: bytes, filename: str, is_main: bool) -> types.CodeType:
        """A module's code. If it uses NumPy, its loops can be taken over while they run."""
        code = compile(source, filename, "exec", dont_inherit=True)
        if not self._is_enabled or b"numpy" not in source:
            return code
        from jitmlir.cli.loops import prepare

        code, loops = prepare(source, code, is_main, self.rewritten)
        for loop in loops:
            self._loops.setdefault((filename, loop.function_name), []).append(loop)
        return code

    def rewritten(self, code: types.CodeType, namespace: dict[str, Any]) -> types.CodeType | None:
        start, was_busy, self._is_busy = time.perf_counter(), self._is_busy, True
        try:
            from jitmlir.partial.residual import rewrite

            residual = rewrite(code, namespace, self.workshop)
        finally:
            self._overhead += time.perf_counter() - start
            self._last, self._is_busy = time.perf_counter(), was_busy
        if residual is not None:
            self._seconds[residual.code] = float("-inf")
        return residual.code if residual else None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """The timer counts CPU time, so it never disturbs a program that is waiting."""
        if not self._is_enabled:
            yield
            return
        signal.signal(signal.SIGVTALRM, self._sample)
        signal.siginterrupt(signal.SIGVTALRM, False)
        for name in ("execv", "execve"):  # the timer would outlive them, and kill the new program
            setattr(os, name, _after_stopping(getattr(os, name)))
        signal.setitimer(signal.ITIMER_VIRTUAL, _INTERVAL, _INTERVAL)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def _sample(self, _: int, frame: types.FrameType | None) -> None:
        now = time.perf_counter()
        elapsed, self._last = min(now - self._last, _HOT), now
        if self._is_busy or "numpy" not in sys.modules:
            return
        found: dict[Any, types.FrameType] = {}
        while frame is not None:
            code = frame.f_code
            if code.co_filename.startswith("<frozen importlib") or code.co_qualname == "Versions._miss":
                return  # loading the compiler is not safe here, and the time is not the program's
            if is_users(code.co_filename):
                loops = self._loops.get((code.co_filename, code.co_name), ())
                found.update((loop, frame) for loop in loops if frame.f_lineno in loop.lines)
                found.update({code: frame} if not code.co_name.startswith("<") else {})
            frame = frame.f_back
        for place, frame in found.items():
            self._seconds[place] = self._seconds.get(place, 0.0) + elapsed
            if self._seconds[place] >= _HOT:
                self._seconds[place] = float("-inf") if _handles_arrays(frame) else 0.0
                if self._seconds[place]:
                    self._take_over(place, frame.f_globals)

    def _take_over(self, place: Any, namespace: dict[str, Any]) -> None:
        if not isinstance(place, types.CodeType):
            place.hot = True
        elif residual := self.rewritten(place, namespace):
            for function in gc.get_referrers(place):
                if (
                    isinstance(function, types.FunctionType)
                    and function.__code__ is place
                    and function.__globals__ is namespace
                ):
                    function.__code__ = residual

    def report(self) -> None:
        lines, seconds = ["nothing was compiled: no NumPy code ran for long enough"], self._overhead
        if "workshop" in vars(self):
            workshop, where = self.workshop, os.path.relpath
            lines = [
                f"compiled {where(file)}:{first}-{last} in {name}"
                for name, file, first, last in workshop.regions
            ] or ["nothing was compiled"]
            lines += [
                f"left to Python {where(file)}:{line}: {reason}"
                for reason, file, line in workshop.fallbacks
                if not is_the_compilers(file)
            ]
            seconds += workshop.seconds
        for line in [*lines, f"{seconds:.2f} s spent compiling"]:
            print(f"jitmlir: {line}", file=sys.stderr)


def _after_stopping(function: Any) -> Any:
    @functools.wraps(function)
    def stop_and_call(*args: Any, **kwargs: Any) -> Any:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return function(*args, **kwargs)

    return stop_and_call


def _handles_arrays(frame: types.FrameType) -> bool:
    """Whether an array or NumPy itself is within the frame's reach, directly or as an attribute."""
    numpy = sys.modules["numpy"]
    values = [frame.f_globals.get(name) for name in frame.f_code.co_names]
    values += frame.f_locals.values() if frame.f_locals is not frame.f_globals else ()
    holders = [
        value for value in values if type(value).__dictoffset__ and type(value).__module__ != "builtins"
    ]
    values += [item for holder in holders for item in object.__getattribute__(holder, "__dict__").values()]
    return any(value is numpy or type(value) is numpy.ndarray for value in values)
