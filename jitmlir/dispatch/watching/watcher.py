"""Counts a running program's work, and has the functions and loops where most of it lies rewritten.

Neither a clock nor a signal is used, so every run of a program switches to machine code at the same point.
"""

from __future__ import annotations

import functools
import gc
import os
import sys
import time
import types
from contextlib import suppress
from typing import TYPE_CHECKING

from jitmlir.dispatch import peeking, policy
from jitmlir.dispatch.flow import is_main_flow
from jitmlir.driver import options
from jitmlir.support import hooks
from jitmlir.support.ownership import is_the_compilers, is_users

if TYPE_CHECKING:
    from jitmlir.dispatch.watching.places import Place


#: Finding a code object's functions scans the heap, so it is not done again for this many times `policy.HOT`.
_REST_AFTER_A_SWAP = 10


class Watcher:
    def __init__(self) -> None:
        self._options = options.checked()
        self._places: dict[tuple[str, str], list[Place]] = {}  # by file and function
        self._plain: dict[str, types.CodeType] = {}  # by file: its code, with nothing counting

        self._left_alone: set[str] = set()  # files
        self._originals: dict[types.CodeType, types.CodeType] = {}  # by their residual code
        self._overhead, self._is_busy, self._has_stopped = 0.0, False, options.is_disabled()
        hooks.after_import("numba", self.stop)

    @functools.cached_property
    def unit(self) -> policy.Unit:
        from jitmlir.dispatch.regions.constants import release_at_exit

        release_at_exit(self)  # it outlasts the program's modules, and leads to their globals
        return policy.Unit(self._options, main_flow_only=True)

    def compile(self, source: bytes, filename: str, is_main: bool) -> types.CodeType:
        """A module's code. If it uses NumPy, its loops can be taken over while they run."""
        code = compile(source, filename, "exec", dont_inherit=True)
        if b"numba" in source:  # which reads bytecode, and would not know what to make of ours
            self._left_alone.add(filename)
        if self._has_stopped or b"numpy" not in source or filename in self._left_alone:
            return code
        from jitmlir.dispatch.watching.preparation import prepare

        self._plain[filename] = code
        with suppress(RecursionError, SyntaxError):  # from code that nests too deeply
            code, places = prepare(source, code, is_main, self)
            for place in places:
                self._places.setdefault((filename, place.function_name), []).append(place)
        return code

    def rewritten(self, function: types.FunctionType, is_hot: bool = False) -> types.CodeType | None:
        start = time.perf_counter()
        try:
            from jitmlir.dispatch.regions.residual import of_function

            residual = of_function(function, self.unit, is_hot)
        except RecursionError:  # the program has left too little of the stack to load the compiler
            residual = None
        self._overhead += time.perf_counter() - start
        if residual is None:
            return None
        self._originals.setdefault(residual.code, function.__code__)
        return residual.code

    def sample(self, place: Place, frame: types.FrameType) -> None:
        """Charge the work that a place has counted to it, and to every place that it is running in."""
        from jitmlir.dispatch.watching import frames
        from jitmlir.dispatch.work import Meter

        if self._is_busy or self._has_stopped or not sys.modules.get("numpy") or not is_main_flow():
            place.count(0)
            return
        self._is_busy = True  # a finaliser or a signal handler may run the program's code meanwhile
        try:
            counted = {other.node for other in self._places_in(frame)}
            done = place.count(Meter(frames.in_sight(frame), counted).estimate(place.node.body).work)
            for other, caller in (self._running(frame) | {place: frame}).items():
                other.work += done
                if other.work >= policy.HOT:
                    other.work = 0
                    self._take_over(other, caller)
        except RecursionError:
            pass
        finally:
            self._is_busy = False

    def _places_in(self, frame: types.FrameType) -> list[Place]:
        return self._places.get((frame.f_code.co_filename, frame.f_code.co_name), [])

    def _running(self, frame: types.FrameType | None) -> dict[Place, types.FrameType]:
        found: dict[Place, types.FrameType] = {}
        while frame is not None:
            places = self._places_in(frame)
            found.update((place, frame) for place in places if place.on and frame.f_lineno in place.lines)
            frame = frame.f_back
        return found

    def _take_over(self, place: Place, frame: types.FrameType) -> None:
        from jitmlir.dispatch.watching import frames, loops

        nearby, code = frames.within_reach(frame, place.node), frame.f_code
        has_arrays = any(value is sys.modules["numpy"] or peeking.is_array(value) for value in nearby)
        if isinstance(place, loops.Loop):
            place.on = place.is_hot = has_arrays
            place.wait(1)
        else:
            # Closures that are made later start with this code again.
            place.work, place.on = -policy.HOT * _REST_AFTER_A_SWAP, has_arrays
            own = [f for f in gc.get_referrers(code) if type(f) is types.FunctionType and f.__code__ is code]
            nearby += own
            for function in own if not has_arrays else ():
                function.__code__ = self._without_counting(code)
        # The functions of a module that never names NumPy do no counting of their own.
        for function in nearby if has_arrays else ():
            filename = function.__code__.co_filename if type(function) is types.FunctionType else None
            if filename and is_users(filename) and filename not in self._left_alone:
                function.__code__ = self.rewritten(function) or function.__code__

    def _without_counting(self, code: types.CodeType) -> types.CodeType:
        """The code as it was written, or this very code if it is not ours."""
        from jitmlir.syntax.rewriting import nested_code

        pending = [self._plain[code.co_filename]] if code.co_filename in self._plain else []
        code = self._originals.get(code, code)
        for plain in pending:
            if (plain.co_qualname, plain.co_firstlineno) == (code.co_qualname, code.co_firstlineno):
                return plain
            pending += nested_code(plain)
        return code

    def stop(self, _: types.ModuleType) -> None:
        """Give every function its own bytecode back, for a compiler that reads it."""
        from jitmlir.syntax.origin import Origin

        self._has_stopped = True
        functions = (one for one in gc.get_objects() if type(one) is types.FunctionType)
        for function in functions if self._plain else ():
            if any(type(constant) is Origin for constant in function.__code__.co_consts):
                plain = self._without_counting(function.__code__)
                if plain.co_freevars == function.__code__.co_freevars:
                    function.__code__ = plain

    def report(self) -> None:
        lines, seconds = ["nothing was compiled: no NumPy code ran for long enough"], self._overhead
        if "unit" in vars(self):
            unit, where = self.unit, os.path.relpath
            lines = [
                f"compiled {where(file)}:{first}-{last} in {name}" for name, file, first, last in unit.regions
            ] or ["nothing was compiled"]
            lines += [
                f"left to Python {where(file)}:{line}: {reason}"
                for reason, file, line in unit.fallbacks
                if not is_the_compilers(file)
            ]
            seconds += unit.seconds
        for line in [*lines, f"{seconds:.2f} s spent compiling"]:
            print(f"jitmlir: {line}", file=sys.stderr)
