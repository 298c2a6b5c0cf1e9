"""A table of programs behind one native entry point, which grows when none of them fits a call."""

from __future__ import annotations

import array
import functools
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from jitmlir.dispatch import outcomes, policy
from jitmlir.dispatch.outcomes import Outcome
from jitmlir.dispatch.policy import Budget, Funds, Unit, Verdict
from jitmlir.driver.options import is_set
from jitmlir.errors import FallbackError
from jitmlir.runtime import capi, disk, library, perf_map, system
from jitmlir.runtime.artefact import Loaded, forwarding
from jitmlir.support import observers
from jitmlir.support.quiet import without_collections
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing.history import MOST_MISPREDICTIONS, History

if TYPE_CHECKING:
    from jitmlir.dispatch.attempts import Attempt
    from jitmlir.driver.compilation import Compilation
    from jitmlir.tracing.tracer import Stretch

_MOST_KEPT = 128


#: One compilation at a time.
_lock = threading.RLock()
system.hold_across_forks(_lock)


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

        self._attempts = 0  # since the last that gave machine code

        self._under_way: list[Compilation] = []
        self.enter: Callable[..., Any] = functools.partial(self._miss, self._programs)

    def subject(self) -> tuple[object, object]:
        """What tells it from others on disk, and the program's object that its code is reached from."""
        raise NotImplementedError

    def attempt(self, attempt: Attempt, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        raise NotImplementedError

    def must_wait(self, arguments: tuple[Any, ...]) -> bool:
        """Whether another trace has yet to be earned. If so, this call goes towards it."""
        raise NotImplementedError

    def funds(self, arguments: tuple[Any, ...]) -> Funds:
        raise NotImplementedError

    def pay(self, outcome: Outcome, arguments: tuple[Any, ...]) -> None:
        """One from disk costs the same, so that every run goes alike."""
        raise NotImplementedError

    def follow(self, outcome: Outcome) -> Callable[..., Any] | None:
        """Act on an outcome. Gives what to call this time, or None for what is usual."""
        return None

    def after_an_error(self, problem: Exception) -> Callable[..., Any]:

        self.unit.judge(problem, self.code)
        self.install(self.otherwise)
        return self.otherwise

    def in_python(self) -> Callable[..., Any]:
        """What to call when no version will be made."""
        return self.otherwise

    def install(self, entry: Callable[..., Any]) -> None:
        self.enter = entry

    def _miss(self, tried: list[Loaded], /, *args: Any, **kwargs: Any) -> Any:
        if observers.is_debugged() or (self.unit.is_frugal and self._waits((*args, *kwargs.values()))):
            return self.in_python()(*args, **kwargs)
        with self.compiling():
            try:
                # Another thread may have just compiled the very version that this one needs.
                call = self.specialise(args, kwargs) if tried is self._programs else self.enter
            except FallbackError:
                raise
            except Exception as problem:
                call = self.after_an_error(problem)
        return call(*args, **kwargs)

    def _waits(self, arguments: tuple[Any, ...]) -> bool:
        try:
            return self.must_wait(arguments)
        except Exception as problem:
            self.after_an_error(problem)
            return True

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Each `compilation` made inside lets go of its arguments at the end."""
        with _lock, without_collections():
            outer = len(self._under_way)  # verifying may call this function
            try:
                yield
            finally:
                while len(self._under_way) > outer:
                    self._under_way.pop().release()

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
        funds = self.funds(arguments) if unit.is_frugal else policy.UNLIMITED_FUNDS
        is_kept = unit.options.cache and not is_set("JITMLIR_VERIFY")
        moment = funds.look_ahead, self._attempts, self.compiles * unit.keeps_accounts
        subject = subject, tuple(kwargs), moment, tuple(sorted(unit.too_large))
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
        was_on_disk = outcome is not None and _is_decided_alike(outcome, funds.at_hand)
        if outcome is None or not was_on_disk:
            from jitmlir.dispatch.attempts import Attempt

            outcome = self.attempt(attempt := Attempt(self, funds, mispredicted), args, kwargs)
            was_on_disk = attempt.compilation.was_on_disk
            if entry and attempt.can_be_kept:
                outcomes.store(entry, outcome, given, attempt.compilation.t.guards)
        self._settle(outcome, arguments)
        if outcome.artefact is None:
            return self._decline(outcome)
        made.append(Loaded(outcome.artefact))
        unit.savings[id(self.runs)] = outcome.saving
        if self.code and perf_map.is_wanted():
            name = f"{self.code.co_qualname}:{self.code.co_filename}"
            perf_map.announce(name, outcome.artefact.code, made[0].entry)
        unit.compiles, unit.disk_hits = unit.compiles + (not was_on_disk), unit.disk_hits + was_on_disk
        self.compiles += 1
        self._rebuild([*made, *self._programs])
        self.follow(outcome)
        return self._entry([*made, forwarding(self.otherwise)])

    def _settle(self, outcome: Outcome, arguments: tuple[Any, ...]) -> None:

        unit, verdict = self.unit, Verdict[outcome.verdict]
        self._attempts = 0 if verdict is Verdict.COMPILED else self._attempts + 1
        unit.too_large.update(outcome.too_large)
        for reason in outcome.reasons:
            unit.note(*reason)
        if verdict in (Verdict.COMPILED, Verdict.UNEARNED):
            self.history.record(outcome.sighting)
        if unit.keeps_accounts and outcome.is_shared:  # whichever thread happened to come first
            self.pay(outcome, arguments)

    def _decline(self, outcome: Outcome) -> Callable[..., Any]:
        verdict, call = Verdict[outcome.verdict], self.follow(outcome)
        if call is None and verdict not in (Verdict.TOO_COSTLY, Verdict.UNEARNED):
            self.refuse(outcome, call := self.otherwise, counts=verdict is not Verdict.RAISES)
        return call or self.in_python()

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
        self.install(self._entry([*self._programs, last]))

    def _entry(self, programs: list[Loaded]) -> Callable[..., Any]:
        unobserved = library.dispatching(programs)
        return library.dispatching(programs, functools.partial(self._observed, unobserved))

    def _observed(self, run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """A debugger must see each line, and a profiler the function's name."""
        if observers.is_debugged():
            return self.in_python()(*args, **kwargs)
        return self._by_name(run, args, kwargs)

    @functools.cached_property
    def _by_name(self) -> Callable[..., Any]:
        return observers.caller_named_as(self.code)


def _is_decided_alike(outcome: Outcome, funds: float) -> bool:
    """Whether having so much to spend would lead to the same."""
    if Verdict[outcome.verdict] in (Verdict.UNEARNED, Verdict.TOO_COSTLY):
        return funds == outcome.funds
    return funds >= outcome.funds
