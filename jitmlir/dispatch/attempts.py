"""One try at compiling for a call, within what there is to spend. A warm start never loads this."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jitmlir.dispatch import estimates, flow
from jitmlir.dispatch.outcomes import Outcome
from jitmlir.dispatch.policy import Funds, Verdict
from jitmlir.driver.compilation import Compilation
from jitmlir.support.reasons import Unsupported
from jitmlir.tracing.profiles import Lessons
from jitmlir.tracing.tracer import Stretch, Traced

if TYPE_CHECKING:
    from jitmlir.dispatch.versions import Versions

#: With its machine code, a trace is likely to cost this many times what it does alone.
_WITH_THE_BACKEND = 2

#: An estimate made before the trace is trusted with this many nanoseconds, and more after each try. Beyond
#: that, the trace must have found this share of the saving so far.
_ON_TRUST, _LEAST_FOUND = 150_000_000, 1 / 8

#: Under `jitmlir run`, with no allowance, a trace may overrun by this much rather than start again later.
_GRACE = 100_000_000


class TooCostly(Exception):
    """Tracing has passed its allowance."""


class Attempt:
    def __init__(self, versions: Versions, funds: Funds, mispredicted: Callable[[str], None]) -> None:
        self._versions, self._funds, self._mispredicted = versions, funds, mispredicted
        self._compilations: list[Compilation] = []
        self._limit = self._allowed(0)
        self._lessons: Lessons | None = None  # of the last trace
        self.can_be_kept = True

    @property
    def compilation(self) -> Compilation:
        return self._compilations[-1]

    def trace(
        self,
        function: Callable[..., Any] | Stretch,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        ignored: frozenset[int] = frozenset(),
    ) -> Traced:
        self._compilations.append(self._versions.compilation(function, args, kwargs, ignored))
        self.compilation.lessons, self._lessons = self._lessons, None
        self.compilation.mispredicted = self._mispredicted
        if self._limit < math.inf:
            self.compilation.on_statement = self._check_funds
        try:
            return self.compilation.trace()
        finally:
            self._lessons = self.compilation.t.lessons

    def _spent(self) -> float:
        return sum(estimates.cost_of_tracing(t) for one in self._compilations for t in one.traces[1:])

    def _saving_so_far(self) -> float:
        t = self.compilation.t
        return estimates.saving(
            t, [*(routine.op for routine in t.routines), *t.body], self._versions.compiles
        )

    def _allowed(self, saving_found: float) -> float:
        at_hand, look_ahead, estimated, most = self._funds
        found, on_trust = look_ahead * min(saving_found, most), _ON_TRUST + 2 * max(-at_hand, 0)
        grace = _GRACE * self._versions.unit.main_flow_only
        return at_hand + grace + max(found, min(look_ahead * estimated, on_trust + found / _LEAST_FOUND))

    def _check_funds(self) -> None:
        expected = _WITH_THE_BACKEND * (self._spent() + estimates.cost_of_tracing(self.compilation.t))
        if expected > self._limit:
            self._limit = self._allowed(self._saving_so_far())
            if expected > self._limit:
                raise TooCostly
            # It goes a little further each time, or looking would take longer than tracing.
            self._limit = max(self._limit, 1.1 * expected)

    def outcome(self, verdict: Verdict, **facts: Any) -> Outcome:
        compilation = self.compilation
        self.can_be_kept &= compilation.t.is_portable
        sighting, too_large = compilation.sighting(), sorted(compilation.too_large)
        # A refusal must hold for more than the very numbers of this call.
        is_exact = verdict in (Verdict.COMPILED, Verdict.TOO_COSTLY)
        guards = compilation.guards(assumed=verdict is not Verdict.UNEARNED, consulted=is_exact)
        return Outcome(
            verdict.name, guards, sighting, self._funds.at_hand, self._spent(), too_large=too_large, **facts
        )

    def stopped(self) -> Outcome:
        saving = self._saving_so_far()
        return self.outcome(Verdict.TOO_COSTLY, saving=saving)

    def refused(self, problem: Exception) -> Outcome:
        """Under `strict`, this raises."""
        verdict, reasons = self._versions.unit.judge(problem, self._versions.code)
        self.can_be_kept &= isinstance(problem, Unsupported)
        return self.outcome(verdict, reasons=reasons)

    def compiled_if_earned(self, traced: Traced, saving: float, threshold: float) -> Outcome:
        """Nothing is compiled until it would have saved the threshold."""
        versions, compilation, (at_hand, look_ahead, _, most) = self._versions, self.compilation, self._funds
        price, saved = estimates.cost_of_compiling(traced.function), look_ahead * min(max(saving, 0), most)
        again = min(self._spent(), _GRACE) * versions.unit.main_flow_only  # what waiting would cost
        if at_hand < math.inf and (price - saved > at_hand + again or saved < threshold):
            return self.outcome(Verdict.UNEARNED, price=price, saving=saving)
        unit, guards = versions.unit, compilation.t.guards
        saved = unit.look_ahead * max(saving, 0)
        is_early = unit.keeps_accounts and (price - saved > unit.balance or saved < threshold)
        is_shared = (
            flow.is_main() or not is_early
        )  # or when the main thread switched would depend on this one
        if not is_shared:
            guards.check("identity", guards.fetch(guards.constant(flow.is_main), "call"))
            self.can_be_kept = False
        artefact = compilation.compile(traced, versions.otherwise, versions.runs)
        unit.kernels += compilation.kernels
        facts = {"price": price, "saving": saving, "artefact": artefact, "reasons": traced.left_to_python}
        return self.outcome(Verdict.COMPILED, is_shared=is_shared, **facts)
