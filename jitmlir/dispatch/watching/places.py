"""The loops and functions of a running program, each of which counts its own runs."""

from __future__ import annotations

import ast
import functools
import itertools
import sys
import threading
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from jitmlir.dispatch.flow import is_main_flow
from jitmlir.dispatch.regions import constants

if TYPE_CHECKING:
    from jitmlir.dispatch.work import Estimate

#: Runs are sampled ever more rarely, by this factor, until one stands for this many nanoseconds of work.
_THINNING, _WORK_BETWEEN_SAMPLES = 8, 10_000_000

#: The identity function, in a form that can be unpickled where jitmlir is not installed.
_SAME = functools.partial(next, iter(()))


class Watching(Protocol):
    def sample(self, place: Place, frame: types.FrameType) -> None: ...

    def harmlessly(self, action: Callable[[], object], frame: types.FrameType) -> Any: ...

    def estimate(self, place: Place, frame: types.FrameType) -> Estimate: ...

    def rewritten(self, function: types.FunctionType, runs_left: int) -> types.CodeType | None: ...


class Place(threading.local):
    """After each run, the program tests `place.on and place.is_due()`, which costs no Python call.

    Each thread has attributes of its own, so the others do not disturb the main one's count.
    """

    on = in_worker = False
    runs_left = 0  # as foreseen at the last sample
    is_due: Callable[[], bool]

    def __init__(self, node: ast.FunctionDef | ast.For | ast.While, function_name: str, watcher: Watching):
        self.node, self.function_name, self.watcher = node, function_name, watcher
        self.lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        self.on, self.work, self.each = is_main_flow(), 0.0, 0.0  # in nanoseconds: so far, and of one run
        self.wait(1)

    def __reduce__(self) -> tuple[Any, ...]:
        return constants.stand_in(on=False, in_worker=False, iter=iter, iterator=itertools.chain, part=_SAME)

    def wait(self, runs: int) -> None:
        self.runs = runs
        self.is_due = itertools.chain(itertools.repeat(False, runs - 1), itertools.repeat(True)).__next__

    def count(self, each: float) -> float:
        """The work of the runs since the last sample, if each cost so much."""
        self.each, runs = max(each, 1.0), self.runs
        self.wait(min(runs * _THINNING, int(_WORK_BETWEEN_SAMPLES / self.each) + 1))
        return runs * self.each

    def sample(self) -> None:
        frame = sys._getframe(1)
        self.watcher.harmlessly(functools.partial(self.watcher.sample, self, frame), frame)
