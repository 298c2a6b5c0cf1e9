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
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from jitmlir import options
from jitmlir.cli import frames
from jitmlir.partial.ownership import is_the_compilers, is_users

if TYPE_CHECKING:
    from jitmlir.cli.loops import Loop
    from jitmlir.workshop import Workshop

# In seconds. Loading the compiler takes about a tenth of one, which the first hot spot must make up for.
_INTERVAL, _HOT = 0.01, 0.1

#: A region is compiled once it would have saved this many nanoseconds.
_PATIENCE = 20_000_000

_DONE = float("-inf")


class Watcher:
    def __init__(self) -> None:
        self._options = options.checked()
        self._is_enabled = not options.is_disabled() and hasattr(signal, "setitimer")
        self._loops: dict[tuple[str, str], list[Loop]] = {}  # by file and function
        self._seconds: dict[Any, float] = {}  # by code object or loop
        self._residuals: dict[Any, types.CodeType | None] = {}
        self._left_alone: set[str] = set()  # files
        self._last, self._overhead, self._is_busy = time.perf_counter(), 0.0, False

    @functools.cached_property
    def workshop(self) -> Workshop:
        from jitmlir.partial.constants import release_at_exit
        from jitmlir.workshop import Workshop

        release_at_exit(self)  # it outlasts the program's modules, and leads to their globals
        return Workshop(self._options, _PATIENCE)

    def compile(self, source: bytes, filename: str, is_main: bool) -> types.CodeType:
        """A module's code. If it uses NumPy, its loops can be taken over while they run."""
        code = compile(source, filename, "exec", dont_inherit=True)
        if b"numba" in source:  # which reads bytecode, and would not know what to make of ours
            self._left_alone.add(filename)
        if not self._is_enabled or b"numpy" not in source or filename in self._left_alone:
            return code
        from jitmlir.cli.preparation import prepare

        loops: list[Loop] = []
        with suppress(RecursionError, SyntaxError):  # from code that nests too deeply
            code, loops = prepare(source, code, is_main, self.rewritten)
        for loop in loops:
            self._loops.setdefault((filename, loop.function_name), []).append(loop)
        return code

    def rewritten(self, code: types.CodeType, namespace: dict[str, Any]) -> types.CodeType | None:
        start, was_busy, self._is_busy = time.perf_counter(), self._is_busy, True
        try:
            from jitmlir.partial.residual import rewrite

            residual = rewrite(code, namespace, self.workshop)
        except RecursionError:  # the program has left too little of the stack to load the compiler
            residual = None
        finally:
            self._overhead += time.perf_counter() - start
            self._last, self._is_busy = time.perf_counter(), was_busy
        if residual is not None:
            self._seconds[residual.code] = _DONE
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
        self._is_busy = True
        try:
            self._charge(frame, elapsed)
        except RecursionError:
            pass
        finally:
            self._is_busy = False

    def _charge(self, frame: types.FrameType | None, elapsed: float) -> None:
        found: dict[Any, types.FrameType] = {}
        while frame is not None:
            code = frame.f_code
            if code.co_filename.startswith("<frozen importlib") or code.co_qualname == "Versions._miss":
                return  # loading the compiler is not safe here, and the time is not the program's
            if is_users(code.co_filename):
                loops = self._loops.get((code.co_filename, code.co_name), ())
                found.update((loop, frame) for loop in loops if frames.line(frame) in loop.lines)
                found.update({code: frame} if not code.co_name.startswith("<") else {})
            frame = frame.f_back
        for place, frame in found.items():
            self._seconds[place] = self._seconds.get(place, 0.0) + elapsed
            if self._seconds[place] >= _HOT:
                nearby = frames.within_reach(frame, getattr(place, "mentioned", None))
                self._seconds[place] = _DONE if _has_arrays(nearby) else 0.0
                if self._seconds[place]:
                    self._take_over(place, nearby)

    def _take_over(self, place: Any, nearby: list[Any]) -> None:
        if isinstance(place, types.CodeType):
            nearby += [f for f in gc.get_referrers(place) if type(f) is types.FunctionType]
        else:
            place.hot = True
        # Operators do not look for signals, so the time of a function made of them is seen in its caller.
        for function in (value for value in nearby if type(value) is types.FunctionType):
            code, key = function.__code__, (function.__code__, id(function.__globals__))
            is_ours = is_users(code.co_filename) and code.co_filename not in self._left_alone
            if is_ours and (code is place or self._seconds.get(code) != _DONE):
                if key not in self._residuals:
                    self._residuals[key] = self.rewritten(code, function.__globals__)
                function.__code__ = self._residuals[key] or code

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


def _has_arrays(values: list[Any]) -> bool:
    numpy = sys.modules["numpy"]
    return any(value is numpy or type(value) is numpy.ndarray for value in values)
