"""A table of programs behind one native entry point, which grows when none of them fits a call."""

from __future__ import annotations

import array
import functools
import math
import threading
import time
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from jitmlir.dispatch import outcomes, policy
from jitmlir.dispatch.outcomes import Outcome
from jitmlir.dispatch.policy import Budget, Unit, Verdict
from jitmlir.driver.options import is_set
from jitmlir.errors import FallbackError
from jitmlir.runtime import capi, disk, library, system
from jitmlir.runtime.artefact import Loaded, forwarding
from jitmlir.support.quiet import without_collections
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing.history import MOST_MISPREDICTIONS, History

if TYPE_CHECKING:
    from jitmlir.dispatch.attempts import Attempt
    from jitmlir.driver.compilation import Compilation
    from jitmlir.tracing.tracer import Stretch

_MOST_KEPT = 128

#: Of the calls that fit no version and are not traced, the history is shown this many after each attempt.
_GLIMPSES = 4

#: One compilation at a time.
_lock = threading.RLock()
system.hold_across_forks(_lock)


def _weight(arguments: Iterable[Any]) -> float:
    """What the work of a call is likely to grow with. Calling NumPy costs a thousand elements."""
    total = 1000.0
    for value in arguments:
        kind = type(value)
        if kind is np.ndarray:
            total += value.size
        elif kind is int or kind is list:
            total += 100 * min(abs(value) if kind is int else len(value), 2**40)
    return total


class Versions:
    def __init__(
        self, unit: Unit, otherwise: Callable[..., Any], code: types.CodeType | None, budget: Budget
    ) -> None:
        self.unit, self.otherwise, self.code, self.budget = unit, otherwise, code, budget
        self._programs: list[Loaded] = []
        self.compiles = self._refusals = 0
        self.history = History()
        self.runs = array.array("q", [0])  # machine code counts its own here
        unit.runs.append(self.runs)
        self._runs_credited = self._glimpses = 0
        self._attempts = 0  # since the last that gave machine code
        self._lost = 0.0  # by the runs that were left to Python
        self.is_earned = False  # whether that has passed the unit's threshold
        # What the last trace would save on a call, and that call's weight. Others are judged by these.
        self._saving, self._weight = float(policy.LEAST_SAVING), _weight(())
        self._toll = 0.0  # beyond the least, what there must be to spend before the next trace
        self._under_way: list[Compilation] = []
        self.enter: Callable[..., Any] = functools.partial(self._miss, self._programs)

    def subject(self) -> tuple[object, object]:
        """What tells it from others on disk, and the program's object that its code is reached from."""
        raise NotImplementedError

    def attempt(self, attempt: Attempt, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        raise NotImplementedError

    def follow(self, outcome: Outcome) -> Callable[..., Any] | None:
        """Act on an outcome. Gives what to call this time, or None for what is usual."""
        return None

    def after_an_error(self, problem: Exception) -> Callable[..., Any]:
        if isinstance(problem, FallbackError):
            raise problem
        self.unit.judge(problem, self.code)
        self.install(self.otherwise)
        return self.otherwise

    def in_python(self) -> Callable[..., Any]:
        """What to call when no version will be made."""
        return self.otherwise

    def wait(self, saving: float) -> float:
        """Count a call that is left to Python for now. Gives what it has earned."""
        return self.unit.credit(saving)

    def install(self, entry: Callable[..., Any]) -> None:
        self.enter = entry

    def _miss(self, tried: list[Loaded], /, *args: Any, **kwargs: Any) -> Any:
        if self._must_wait(args, kwargs):
            return self.in_python()(*args, **kwargs)
        with self.compiling():
            try:
                # Another thread may have just compiled the very version that this one needs.
                call = self.specialise(args, kwargs) if tried is self._programs else self.enter
            except Exception as problem:
                call = self.after_an_error(problem)
        return call(*args, **kwargs)

    def expected_saving(self, arguments: Iterable[Any]) -> float:
        return self._saving * _weight(arguments) / self._weight

    def _must_wait(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether another trace has yet to be earned. If so, this call goes towards it."""
        unit = self.unit
        if not unit.is_frugal:
            return False
        unit.balance += (self.runs[0] - self._runs_credited) * self._saving
        self._runs_credited = self.runs[0]
        saving = self.expected_saving((*args, *kwargs.values()))
        if unit.balance + unit.look_ahead * saving >= policy.LEAST_TOLL + self._toll:
            return False
        self.wait(saving)
        if self._glimpses:
            self._glimpses -= 1
            self.history.glimpse((*args, *kwargs.values()))
        return True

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
            self.unit.seconds += time.perf_counter() - start

    def compilation(
        self,
        function: Callable[..., Any] | Stretch,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        ignored: frozenset[int] = frozenset(),
    ) -> Compilation:
        from jitmlir.driver.compilation import Compilation

        self._require_machine_code()
        compilation = Compilation(function, self.unit.options, args, kwargs, self.history, ignored)
        compilation.describes, compilation.too_large = self.unit.explains, self.unit.too_large
        self._under_way.append(compilation)
        return compilation

    def _require_machine_code(self) -> None:
        if reason := capi.broken_assumption():
            raise Unsupported(Code.NO_MACHINE_CODE.of(reason))
        library.uses_disk = self.unit.options.cache

    def specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any]:
        """Add a program for such calls. Gives what to call this time."""
        self._require_machine_code()
        unit, arguments, (subject, root) = self.unit, (*args, *kwargs.values()), self.subject()
        funds, is_kept = (
            unit.balance if unit.is_frugal else math.inf,
            unit.options.cache and not is_set("JITMLIR_VERIFY"),
        )
        subject = subject, tuple(kwargs), self.is_earned, self._attempts, tuple(sorted(unit.too_large))
        entry = outcomes.entry_for(subject, unit.options, self.history, arguments) if is_kept else None
        made: list[Loaded] = []

        def mispredicted(what: str) -> None:
            if made[0] in self._programs and self.history.mispredictions[what] < MOST_MISPREDICTIONS:
                self.history.mispredictions[what] += 1
                self.drop(made[0])
                if entry:  # another process would guess from its own objects
                    disk.remove(entry)

        given = [self.otherwise, self.runs, mispredicted, root]
        outcome = outcomes.load(entry, given, args, kwargs) if entry else None
        was_on_disk = outcome is not None and _is_decided_alike(outcome, funds)
        if outcome is None or not was_on_disk:
            from jitmlir.dispatch.attempts import Attempt

            outcome = self.attempt(attempt := Attempt(self, funds, mispredicted), args, kwargs)
            was_on_disk = attempt.compilation.was_on_disk
            if entry and attempt.can_be_kept:
                outcomes.store(entry, outcome, given, attempt.compilation.t.guards)
        self._settle(outcome, arguments)
        if outcome.artefact is None:
            return self._decline(outcome, _weight(arguments))
        made.append(Loaded(outcome.artefact))
        unit.compiles, unit.disk_hits = unit.compiles + (not was_on_disk), unit.disk_hits + was_on_disk
        self.compiles += 1
        self._rebuild([*made, *self._programs])
        self.follow(outcome)
        return library.dispatching([*made, forwarding(self.otherwise)])

    def _settle(self, outcome: Outcome, arguments: tuple[Any, ...]) -> None:
        """Learn from an outcome, and pay for it. One from disk costs the same, so every run goes alike."""
        unit, verdict = self.unit, Verdict[outcome.verdict]
        self._attempts = 0 if verdict is Verdict.COMPILED else self._attempts + 1
        unit.too_large.update(outcome.too_large)
        for reason in outcome.reasons:
            unit.note(*reason)
        if verdict in (Verdict.COMPILED, Verdict.UNEARNED):
            self.history.record(outcome.sighting)
        if outcome.funds == math.inf:
            return
        cost = outcome.spent + outcome.price * (verdict is Verdict.COMPILED)
        unit.charge(cost, is_wasted=verdict not in (Verdict.COMPILED, Verdict.UNEARNED))
        self._saving, self._weight = max(outcome.saving, policy.LEAST_SAVING), _weight(arguments)
        # Each trace that leads to nothing doubles the wait for the next.
        self._toll = outcome.spent + 2 * self._toll * (verdict is not Verdict.COMPILED)
        self._toll += 5 * outcome.spent * (verdict is Verdict.TOO_COSTLY)
        self._glimpses = _GLIMPSES

    def _decline(self, outcome: Outcome, weight: float) -> Callable[..., Any]:
        verdict, call = Verdict[outcome.verdict], self.follow(outcome)
        if verdict is Verdict.UNEARNED:
            return self._postpone(outcome, weight)
        if call is None and verdict is not Verdict.TOO_COSTLY:
            self.refuse(outcome, call := self.otherwise, counts=verdict is not Verdict.RAISES)
        return call or self.in_python()

    def _postpone(self, outcome: Outcome, weight: float) -> Callable[..., Any]:
        """Leave such calls to Python until they have lost what compiling costs, or one is far larger."""
        unit, saving, cost = (
            self.unit,
            max(outcome.saving, policy.LEAST_SAVING),
            outcome.spent + outcome.price,
        )

        def count(*args: Any, **kwargs: Any) -> Any:
            is_due = self._lost > unit.threshold and unit.balance >= max(cost, policy.LEAST_TOLL)
            if unit.is_frugal and not is_due and saving * _weight(args) / weight < max(cost, 2 * saving):
                self._lost += saving
                self.wait(saving)
                return self.in_python()(*args, **kwargs)
            self.is_earned |= is_due
            self._toll = 0
            self.drop(program)
            return self.enter(*args, **kwargs)

        program: Loaded = self.refuse(outcome, count, counts=False)
        return count

    def refuse(self, outcome: Outcome, instead: Callable[..., Any], counts: bool = True) -> Loaded:
        """Send to `instead` the calls that would come to the same."""
        self._refusals += counts
        program = forwarding(instead, outcome.guards)
        self._rebuild([program, *self._programs])
        return program

    def replace(self, old: Loaded, new: Loaded) -> None:
        with _lock:
            self._rebuild([new if program is old else program for program in self._programs])

    def drop(self, program: Loaded) -> None:
        with _lock:
            self._rebuild([other for other in self._programs if other is not program])

    @property
    def has_given_up(self) -> bool:
        return self.compiles >= self.budget.versions or self._refusals >= self.budget.refusals

    def _rebuild(self, programs: list[Loaded]) -> None:
        self._programs = programs[:_MOST_KEPT]
        last = forwarding(
            self.in_python() if self.has_given_up else functools.partial(self._miss, self._programs)
        )
        self.install(library.dispatching([*self._programs, last]))


def _is_decided_alike(outcome: Outcome, funds: float) -> bool:
    """Whether having so much to spend would lead to the same."""
    if Verdict[outcome.verdict] in (Verdict.UNEARNED, Verdict.TOO_COSTLY):
        return funds == outcome.funds
    return funds >= outcome.funds
