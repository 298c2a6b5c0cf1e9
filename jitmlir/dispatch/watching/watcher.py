"""Counts a running program's work, and has the functions and loops where most of it lies rewritten.

No signal is used and no clock decides, so every run of a program switches to machine code at the same point.
"""

from __future__ import annotations

import ast
import gc
import sys
import types
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from jitmlir.dispatch import peeking, policy
from jitmlir.dispatch.flow import is_main_flow
from jitmlir.dispatch.watching.importing import mentions_arrays
from jitmlir.driver import options
from jitmlir.runtime import system
from jitmlir.support import hooks
from jitmlir.support.ownership import is_users
from jitmlir.support.quiet import quietly, without_collections

if TYPE_CHECKING:
    from jitmlir.dispatch.watching.places import Place
    from jitmlir.dispatch.work import Estimate, InliningMeter


#: Finding a code object's functions scans the heap, so it is not done again for this many times `policy.HOT`.
_REST_AFTER_A_SWAP = 10


class Watcher:
    def __init__(self) -> None:
        self._options = options.checked()
        self._places: dict[tuple[str, str], list[Place]] = {}  # by file and function
        self._plain: dict[str, list[types.CodeType]] = {}  # by file: its code, with nothing counting
        self._left_alone: set[str] = set()  # files
        self._originals: dict[types.CodeType, types.CodeType] = {}  # by their residual code
        self._is_busy, self.has_stopped = False, options.is_disabled()
        self.units: dict[bool, policy.Unit] = {}  # by whether it is the main flow's
        hooks.after_import("numba", self.stop)
        system.at_fork(lambda: None, lambda: None, self._forked)

    def _unit(self) -> policy.Unit:
        if (is_main := is_main_flow()) not in self.units:
            from jitmlir.dispatch.regions.constants import release_at_exit

            release_at_exit(self)  # it outlasts the program's modules, and leads to their globals
            self.units.setdefault(
                is_main,
                policy.Unit(self._options, main_flow_only=True)
                if is_main
                else policy.Unit(self._options._replace(threads=1), threshold=0),  # the others have the cores
            )
        return self.units[is_main]

    @property
    def saved(self) -> float:
        """The seconds that machine code is counted to have saved so far."""
        return sum(unit.saved for unit in self.units.values())

    def _forked(self) -> None:
        for places in vars(self).get("_places", {}).values():  # which is dropped at exit
            for place in places:
                place.in_worker = True

    def compile(self, source: bytes, filename: str) -> types.CodeType:
        """A module's code. If it uses NumPy, its loops can be taken over while they run."""
        code = compile(source, filename, "exec", dont_inherit=True)
        if b"numba" in source:  # which reads bytecode, and would not know what to make of ours
            self._left_alone.add(filename)
        return self._prepared(lambda: ast.parse(source), code, False) if mentions_arrays(source) else code

    def compile_part(self, parse: Callable[[], ast.Module], like: types.CodeType) -> types.CodeType:
        """The code of some statements from the same text as `like`."""
        from jitmlir.syntax.rewriting import compile_module

        with quietly():
            code = compile_module(parse(), like)
        return self._prepared(parse, code, True)

    def _prepared(
        self, parse: Callable[[], ast.Module], code: types.CodeType, is_a_part: bool
    ) -> types.CodeType:
        filename = code.co_filename
        if self.has_stopped or filename in self._left_alone:
            return code
        self._plain.setdefault(filename, []).insert(0, code)
        # The last two come of code that nests too deeply.
        with suppress(ImportError, RecursionError, SyntaxError), without_collections():
            from jitmlir.dispatch.watching.preparation import prepare

            code, places = prepare(parse, code, self, is_a_part)
            for place in places:
                # Those of an earlier run of the same text are forgotten.
                others = self._places.get(key := (filename, place.function_name), [])
                self._places[key] = [*(one for one in others if one.lines != place.lines), place]
        return code

    def adopt(self, text: str, filename: str, functions: list[types.FunctionType]) -> None:
        """Give these functions code that counts, if it is this text that they were compiled from."""
        from jitmlir.syntax.rewriting import all_nested_code

        if "numba" in text or not any("numpy" in text or _sees_numpy(one) for one in functions):
            return
        with quietly():
            plain = compile(text, filename, "exec", dont_inherit=True)
        counted = all_nested_code(self._prepared(lambda: ast.parse(text), plain, True))
        twins = {(code.co_qualname, code.co_firstlineno): code for code in counted}
        written = set(all_nested_code(plain))
        for function in functions:
            code = function.__code__
            if code in written and code.co_name != "<lambda>":  # two of which may share a line
                function.__code__ = twins[code.co_qualname, code.co_firstlineno]

    def harmlessly(self, action: Callable[[], object], frame: types.FrameType) -> Any:
        """Nothing that goes wrong in watching may reach the program. Gives None then."""
        try:
            with without_collections():
                return action()
        except RecursionError:  # the program has left too little of the stack
            pass
        except ImportError:  # there is no LLVM, or a file of the user's hides a module that it needs
            self.has_stopped = True
        except Exception as problem:
            policy.explained(problem, frame.f_code)
            self.has_stopped = True
        return None

    def rewritten(self, function: types.FunctionType, runs_left: int | None = None) -> types.CodeType | None:
        from jitmlir.dispatch.regions.residual import of_function

        if (residual := of_function(function, self._unit(), runs_left)) is None:
            return None
        self._originals.setdefault(residual.code, function.__code__)
        return residual.code

    def estimate(self, place: Place, frame: types.FrameType) -> Estimate:
        """Of one run, with the functions that it calls."""
        from jitmlir.dispatch.work import Estimate

        if self.has_stopped or not sys.modules.get("numpy") or not _has_arrays(place, frame):
            return Estimate(0, 0)
        return self._meter(frame).estimate(place.node.body)

    def _meter(self, frame: types.FrameType) -> InliningMeter:
        from jitmlir.dispatch.watching import frames
        from jitmlir.dispatch.work import InliningMeter

        regions = self.units[True].regions if is_main_flow() and True in self.units else ()
        return InliningMeter(frames.in_sight(frame), regions, frame.f_code.co_filename)

    def sample(self, place: Place, frame: types.FrameType) -> None:
        """Charge the work that a place has counted to it, and to every place that it is running in."""
        if self._is_busy or self.has_stopped or not sys.modules.get("numpy") or not is_main_flow():
            place.count(0)
            return
        from jitmlir.dispatch.watching import frames
        from jitmlir.dispatch.work import Meter

        self._is_busy = True  # a finaliser or a signal handler may run the program's code meanwhile
        try:
            counted = {other.node for other in self._places_in(frame)}
            done = place.count(Meter(frames.in_sight(frame), counted).estimate(place.node.body).work)
            self._charge(done, self._running(frame) | {place: frame})
            if place.runs_left and place.runs_left * self.estimate(place, frame).work >= policy.FORESEEN:
                self._take_over(place, frame)
        finally:
            self._is_busy = False

    def _charge(self, work: float, running: dict[Place, types.FrameType]) -> None:
        """The outermost place comes first. If that comes round soon, it will take in the loops inside it."""
        is_covered = False
        for place, frame in running.items():
            place.work += work
            if place.work >= policy.HOT:
                place.work = 0
                if not is_covered or isinstance(place.node, ast.FunctionDef):
                    self._take_over(place, frame)
                    is_covered |= place.on and place.each > 0

    def _places_in(self, frame: types.FrameType) -> list[Place]:
        return self._places.get((frame.f_code.co_filename, frame.f_code.co_name), [])

    def _running(self, frame: types.FrameType | None) -> dict[Place, types.FrameType]:
        found: dict[Place, types.FrameType] = {}
        while frame is not None:
            places = self._places_in(frame)
            here = [place for place in places if place.on and frame.f_lineno in place.lines]
            found = dict.fromkeys(sorted(here, key=lambda place: place.lines.start), frame) | found
            frame = frame.f_back
        return found

    def _take_over(self, place: Place, frame: types.FrameType) -> None:
        from jitmlir.dispatch.watching import frames, loops

        nearby, code = frames.within_reach(frame, place.node), frame.f_code
        has_arrays = _has_arrays(place, frame)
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
        if not has_arrays:
            return
        # Helpers are rewritten now, since new code would later break the guards of what has inlined them.
        (meter := self._meter(frame)).estimate(place.node.body)
        for function in [*nearby, *meter.inlined]:
            filename = function.__code__.co_filename if type(function) is types.FunctionType else None
            if filename and is_users(filename) and filename not in self._left_alone:
                function.__code__ = self.rewritten(function) or function.__code__

    def _without_counting(self, code: types.CodeType) -> types.CodeType:
        """The code as it was written, or this very code if it is not ours."""
        from jitmlir.syntax.rewriting import nested_code

        pending = list(self._plain.get(code.co_filename, ()))
        code = self._originals.get(code, code)
        for plain in pending:
            if (plain.co_qualname, plain.co_firstlineno) == (code.co_qualname, code.co_firstlineno):
                return plain
            pending += nested_code(plain)
        return code

    def stop(self, _: types.ModuleType) -> None:
        """Give every function its own bytecode back, for a compiler that reads it."""
        from jitmlir.syntax.origin import is_generated

        self.has_stopped = True
        functions = (one for one in gc.get_objects() if type(one) is types.FunctionType)
        for function in functions if self._plain else ():
            if is_generated(function.__code__):
                plain = self._without_counting(function.__code__)
                if plain.co_freevars == function.__code__.co_freevars:
                    function.__code__ = plain


def _sees_numpy(function: types.FunctionType) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and any(value is numpy for value in function.__globals__.values())


def _has_arrays(place: Place, frame: types.FrameType) -> bool:
    from jitmlir.dispatch.watching import frames

    nearby = frames.within_reach(frame, place.node)
    return any(
        value is sys.modules["numpy"] or peeking.is_array(value) or peeking.is_labelled(value)
        for value in nearby
    )
