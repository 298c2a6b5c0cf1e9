"""When to compile, and what becomes of work that is not compiled. Every such limit and verdict is here."""

from __future__ import annotations

import array
import enum
import math
import sys
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

from jitmlir.dispatch.flow import is_main_flow
from jitmlir.driver.options import Options
from jitmlir.errors import FallbackError, start_of
from jitmlir.support.location import Location
from jitmlir.support.logs import log
from jitmlir.support.reasons import Code, Reason, TooLarge, Unsupported, WillRaise

if TYPE_CHECKING:
    from jitmlir.driver.kernels import Kernel


class Budget(NamedTuple):
    """After so many versions, or so many refusals, calls that fit none are left to Python."""

    versions: float
    refusals: float


FOR_A_FUNCTION, FOR_A_REGION, UNLIMITED = Budget(64, 16), Budget(8, 16), Budget(math.inf, math.inf)

#: Compiling is paid for by the work that it saves. Both are counted in nanoseconds, and never timed.
#: A decorated function starts with the first of these, of which it keeps the second once it has a version.
ALLOWANCE, ALLOWANCE_LEFT = 220_000_000.0, 45_000_000.0

#: Nothing is traced with less than this to spend, which is what the smallest version costs.
LEAST_TOLL = 18_000_000.0

#: The call that is being compiled for counts this many times over, since it is seldom the last.
#: A function's first counts for more: whoever decorated it has said that it matters.
_LOOK_AHEAD, _FIRST_LOOK_AHEAD = 4, 32

#: A loop whose length is unknown is taken to do this much work, since it cannot be left once it has begun.
OPEN_LOOP = 1_000_000

#: A residual function that has found nothing to compile in this many calls gives way to the plain one.
TRIAL_CALLS = 5

#: A site that has come to nothing this many times switches itself off.
CHANCES = 4

#: However much has been spent in vain, this share of what Python is estimated to lose may be spent.
_LEAST_TRUST = 0.3


#: In nanoseconds: a region that saves less on each run is left alone.
LEAST_SAVING = 1500

#: No allowance is spent on a region until it would have saved this much.
THRESHOLD = 500_000

#: `jitmlir run` takes over a place that has done this much work. Loading the compiler takes about as long.
HOT = 100_000_000

#: It does not wait for that if a loop is seen to have this much left to do.
FORESEEN = 3 * HOT

#: Until a trace says otherwise, machine code is taken to save this share of Python's work.
SAVED = 0.5


def pays_in_a_worker(work: float, cost: float) -> bool:
    """Whether one loop pays for loading the compiler and compiling it, with nothing to stop a long trace."""
    return work * SAVED >= HOT + cost


class Verdict(enum.Enum):
    COMPILED = "there is machine code for it"
    UNEARNED = "it is left to Python until such calls have paid for machine code"
    TOO_COSTLY = "tracing was stopped, and must be paid for first"
    NO_GAIN = "machine code would save too little"
    RAISES = "it is left to Python, so that the exception is Python's own"
    IN_PARTS = "what is round the problem may still be compiled"
    NOT_AT_ALL = "no part of it is tried"


class Funds(NamedTuple):
    """A trace may spend what is at hand, and what so many runs would save."""

    at_hand: float
    look_ahead: float
    saving: float  # on a run, as far as is known before the trace
    most_saving: float = math.inf  # whatever the trace finds, since that guesses at the lengths of loops


UNLIMITED_FUNDS = Funds(math.inf, 0, 0)


#: Its function, its file, and its first and last line.
Region = tuple[str, str, int, int]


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
        self.threshold = threshold  # with none, nothing waits to be earned
        self.balance = 0.0 if main_flow_only else ALLOWANCE  # what may be spent on compiling
        self._fruitful, self._wasted = ALLOWANCE / 4, 0.0  # spent on what led to code, and on the rest
        self.look_ahead = 0 if main_flow_only else _FIRST_LOOK_AHEAD
        self.explains = explains  # whether to keep the kernels, and to seek a reason for every line in Python
        self.main_flow_only = main_flow_only  # other threads would meet the regions at a chance moment
        self.runs: list[array.array[int]] = []  # of each table of versions
        self.savings: dict[int, float] = {}  # on one such run, by the identity of its count
        self.compiles = self.disk_hits = 0
        self.kernels: list[Kernel] = []
        self.regions: dict[Region, CodeType | None] = {}  # with the code of a loop that was handed over
        self.waiting: dict[Any, list[tuple[str, range]]] = {}  # sites, with the lines that they would take in
        self.fallbacks: dict[Fallback, Code] = {}
        self.too_large: set[tuple[str, int]] = set()  # the functions that are not worth inlining
        self.residuals: dict[tuple[int, int], tuple[Any, ...]] = {}

    @property
    def keeps_accounts(self) -> bool:
        return bool(self.threshold) and not self.options.strict

    @property
    def is_frugal(self) -> bool:
        """Whether compiling must be earned. Which calls a thread or a worker gets is a matter of chance."""
        return self.keeps_accounts and is_main_flow()

    @property
    def saved(self) -> float:
        """In seconds."""
        return sum(runs[0] * max(self.savings.get(id(runs), 0), 0) for runs in self.runs) / 1e9

    def regions_for(self, code: CodeType) -> list[Region]:
        """Those that this code can meet. A loop that was handed over has its own."""
        return [region for region, owner in self.regions.items() if owner is None or owner is code]

    def credit(self, lost: float) -> None:
        """Count what Python has lost by an estimate, which is trusted as far as trying has led to code."""
        self.balance += lost * max(self._fruitful / (self._fruitful + self._wasted), _LEAST_TRUST)

    def charge(self, cost: float, is_wasted: bool) -> None:
        self.balance, self.look_ahead = self.balance - cost, _LOOK_AHEAD
        self._fruitful += cost * (not is_wasted)
        self._wasted += cost * is_wasted

    def judge(
        self, problem: Exception, code: CodeType | None
    ) -> tuple[Verdict, list[tuple[Reason, Location]]]:
        """What to do about code that could not be compiled, and why. Under `strict`, this raises instead."""
        if isinstance(problem, WillRaise):
            return Verdict.RAISES, []
        fallback = self.note(*(reason := explained(problem, code)))
        if self.options.strict:
            raise FallbackError(*fallback) from (None if isinstance(problem, Unsupported) else problem)
        is_local = isinstance(problem, Unsupported) and not isinstance(problem, TooLarge)
        return Verdict.IN_PARTS if is_local else Verdict.NOT_AT_ALL, [reason]

    def record(self, problem: Exception, code: CodeType | None) -> Fallback:
        return self.note(*explained(problem, code))

    def note(self, reason: Reason, location: Location) -> Fallback:
        fallback = Fallback(reason.text, *location[:2])
        if reason.code is not Code.BUG and fallback not in self.fallbacks and "logging" in sys.modules:
            log().info("left to Python: %s (%s, line %d)", *fallback)
        self.fallbacks[fallback] = reason.code
        return fallback


def explained(problem: Exception, code: CodeType | None) -> tuple[Reason, Location]:
    if _is_from_a_signal_handler(problem):  # such as a timeout, which is the program's to handle
        raise problem
    location = getattr(problem, "location", None) or Location(*start_of(code), "")
    if isinstance(problem, Unsupported):
        return problem.reason, location
    if isinstance(problem, RecursionError):  # the caller may have used up the stack
        return Code.LIMIT.of(problem), location
    log().error("the compiler failed at %s, line %d; please report this", *location[:2], exc_info=problem)
    return Code.BUG.of(type(problem).__name__, problem), location


def _is_from_a_signal_handler(problem: Exception) -> bool:
    if isinstance(problem, Unsupported):
        return False
    import signal
    import traceback

    handlers = [getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()]
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(problem.__traceback__))
