"""When to compile, and what becomes of work that is not compiled. Every such limit and verdict is here."""

from __future__ import annotations

import array
import enum
import math
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

from jitmlir.driver.options import Options
from jitmlir.errors import FallbackError, start_of
from jitmlir.support.logs import log
from jitmlir.support.reasons import Code, TooLarge, Unsupported, WillRaise

if TYPE_CHECKING:
    from jitmlir.driver.kernels import Kernel


class Budget(NamedTuple):
    """After so many versions, or so many refusals, calls that fit none are left to Python."""

    versions: float
    refusals: float


FOR_A_FUNCTION, FOR_A_REGION, UNLIMITED = Budget(64, 16), Budget(8, 16), Budget(math.inf, math.inf)

#: A residual function that has found nothing to compile in this many calls gives way to the plain one.
TRIAL_CALLS = 5

#: A site that has come to nothing this many times switches itself off.
CHANCES = 4

#: In nanoseconds: a region that saves less on each run is left alone.
LEAST_SAVING = 1500

#: A region is compiled once it would have saved this much: in a decorated function, and under `jitmlir run`.
THRESHOLD, THRESHOLD_WHEN_WATCHING = 500_000, 20_000_000

#: `jitmlir run` takes over a place that has done this much work. Loading the compiler takes about as long.
HOT = 100_000_000


class Verdict(enum.Enum):
    RAISES = "it is left to Python, so that the exception is Python's own"
    IN_PARTS = "what is round the problem may still be compiled"
    NOT_AT_ALL = "no part of it is tried"


class Fallback(NamedTuple):
    """Why some work was left to Python."""

    reason: str
    filename: str
    lineno: int


class Unit:
    """A function with its regions and helpers: their options, and the record of what was done."""

    def __init__(
        self,
        options: Options,
        threshold: float = THRESHOLD,
        explains: bool = False,
        main_flow_only: bool = False,
    ) -> None:
        self.options = options
        self.threshold = threshold
        self.explains = explains  # whether to keep the kernels, and to seek a reason for every line in Python
        self.main_flow_only = main_flow_only  # other threads would meet the regions at a chance moment
        self.runs, self.compiles, self.disk_hits, self.seconds = array.array("q", [0]), 0, 0, 0.0
        self.kernels: list[Kernel] = []
        self.regions: dict[tuple[str, str, int, int], None] = {}  # function, file, first and last line
        self.fallbacks: dict[Fallback, Code] = {}
        self.too_large: set[Any] = set()  # the definitions of functions that are not worth inlining
        self.residuals: dict[tuple[int, int], tuple[Any, ...]] = {}

    def judge(self, problem: Exception, code: CodeType | None) -> Verdict:
        """What to do about code that could not be compiled. Under `strict`, this raises instead."""
        if isinstance(problem, WillRaise):
            return Verdict.RAISES
        fallback = self.record(problem, code)
        if self.options.strict:
            raise FallbackError(*fallback) from (None if isinstance(problem, Unsupported) else problem)
        is_local = isinstance(problem, Unsupported) and not isinstance(problem, TooLarge)
        return Verdict.IN_PARTS if is_local else Verdict.NOT_AT_ALL

    def record(self, problem: Exception, code: CodeType | None) -> Fallback:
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
