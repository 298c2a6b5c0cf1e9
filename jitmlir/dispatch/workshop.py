"""The record of what was compiled for a function, and of what was left to Python."""

from __future__ import annotations

import array
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

from jitmlir.driver.options import Options
from jitmlir.errors import start_of
from jitmlir.support.logs import log
from jitmlir.support.reasons import Code, Unsupported

if TYPE_CHECKING:
    from jitmlir.driver.kernels import Kernel


class Fallback(NamedTuple):
    """Why some work was left to Python."""

    reason: str
    filename: str
    lineno: int


class Workshop:
    """What a function shares with its regions and helpers: the options, and the record of what was done."""

    def __init__(
        self,
        options: Options,
        patience: float = 500_000,
        explains: bool = False,
        main_flow_only: bool = False,
    ) -> None:
        self.options = options
        self.patience = patience  # a region is compiled once it would have saved this many nanoseconds
        self.explains = explains  # whether to keep the kernels, and to seek a reason for every line in Python
        self.main_flow_only = main_flow_only  # other threads would meet the regions at a chance moment
        self.runs, self.compiles, self.disk_hits, self.seconds = array.array("q", [0]), 0, 0, 0.0
        self.kernels: list[Kernel] = []
        self.regions: dict[tuple[str, str, int, int], None] = {}  # function, file, first and last line
        self.fallbacks: dict[Fallback, Code] = {}
        self.residuals: dict[tuple[int, int], tuple[Any, ...]] = {}

    def note_fallback(self, problem: Exception, code: CodeType | None) -> Fallback:
        if _is_from_a_signal_handler(problem):  # such as a timeout, which is the program's to handle
            raise problem
        filename, lineno, *_ = getattr(problem, "location", None) or start_of(code)
        if isinstance(problem, Unsupported):
            reason = problem.reason
        elif isinstance(problem, RecursionError):  # the caller may have used up the stack
            reason = Code.LIMIT.of(problem)
        else:
            message = "the compiler failed at %s, line %d; please report this"
            log().error(message, filename, lineno, exc_info=problem)
            reason = Code.BUG.of(type(problem).__name__, problem)
        fallback = Fallback(reason.text, filename, lineno)
        if reason.code is not Code.BUG and fallback not in self.fallbacks:
            log().info("left to Python: %s (%s, line %d)", *fallback)
        self.fallbacks[fallback] = reason.code
        return fallback


def _is_from_a_signal_handler(problem: Exception) -> bool:
    if isinstance(problem, Unsupported):
        return False
    import signal
    import traceback

    handlers = [getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()]
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(problem.__traceback__))
