"""What a site has lost by leaving its statements to Python, and whether that pays for a trace.

Each site keeps its own account, so that cheap lines cannot spend what costly ones have lost. Of a run of
statements only the first site counts. It wakes the others now and then, since they see arrays that it cannot.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from jitmlir.dispatch import policy
from jitmlir.dispatch.outcomes import Outcome
from jitmlir.dispatch.policy import SAVED, Funds, Unit, Verdict
from jitmlir.dispatch.work import Estimate

#: The most of Python's work that a trace is believed to save, and the range of trust that it can leave.
_MOST_SAVED, _LEAST_TRUST, _MOST_TRUST = 0.75, 1 / 16, 2

#: Part of what a site is saving up for is compiled without the rest only if it pays so many times sooner.
_MARGIN = 4

#: The next run to be sampled is the one that should pay for a trace, but within this factor of those so far.
_THINNING = 8


class Account:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self.debt = 0.0  # what its own traces have cost, less any head start
        self.foreseen = 0  # the runs that are known to lie ahead
        self._lost, self._runs = 0.0, 0  # since its last version
        self._trust = 1.0  # what the last trace would save, over what was estimated
        self._least_cost = 0.0  # as the last trace found it
        self._regions = 0  # how many the unit had at the last sample
        self.stride = 1  # how many runs the next sample stands for
        self._is_open = False
        self.work = 1.0  # of the run at hand
        self._news = 1.0  # the share of a trace's saving that machine code inside it does not give already

    def _measure(self, estimates: Sequence[Estimate]) -> None:
        self.work = max(sum(one.work for one in estimates), 1.0)
        self._is_open = any(one.is_open for one in estimates)
        self._news = self.work / (self.work + sum(one.spared for one in estimates))

    def record(self, estimates: Sequence[Estimate]) -> None:
        """Count the runs since the last sample, as if each had been like this one."""
        self._measure(estimates)
        self._runs, self.foreseen = self._runs + self.stride, max(self.foreseen - self.stride, 0)
        self._lost += self.stride * self.work
        if self._regions != len(self._unit.regions):  # what it calls may have become cheap
            self._regions, self._lost = len(self._unit.regions), min(self._lost, self._runs * self.work)
        cost = max(sum(one.cost for one in estimates), self._least_cost) + policy.LEAST_TOLL
        owed = max(cost - self.funds().at_hand, self._unit.threshold) / self._trust - self._lost
        self.stride = int(min(max(owed / self.work, self._runs / _THINNING), self._runs * _THINNING)) + 1

    def inherit(self, other: Account, estimates: Sequence[Estimate]) -> None:
        """Count the runs that another site has counted on its behalf."""
        self._measure(estimates)
        self.foreseen = min(self.foreseen, other.foreseen)
        self._runs, self._regions, self._lost = (
            other._runs,
            other._regions,
            other._lost * self.work / other.work,
        )

    def funds(self, has_allowance: bool = True) -> Funds:
        """The look-ahead is rounded, so that other runs of a program find the same outcome on disk."""
        unit, times = self._unit, max(self._lost / self.work, 1) / SAVED
        at_hand = max(unit.balance, 0) * has_allowance - self.debt
        look_ahead = 2 ** math.ceil(math.log2((times + unit.look_ahead + self.foreseen / 2) * self._news))
        most = math.inf if self._is_open else _MOST_SAVED * self.work * max(self._trust, 1)
        return Funds(at_hand, look_ahead, self.saving / self._news, most / self._news)

    @property
    def saving(self) -> float:
        return self.work * SAVED * self._trust

    @property
    def has_repeated(self) -> bool:
        return self._runs > 1

    def is_usual(self) -> bool:
        """Whether the run at hand is large enough to trace on behalf of those before it."""
        return 2 * self.work * self._runs >= self._lost

    def affordable(self, estimates: Sequence[Estimate], leader: Account | None, is_awaited: bool) -> int:
        """How many of the statements have paid for a trace. The leader is that of an earlier site."""
        is_first = leader is None and not is_awaited
        has_allowance = leader is None or leader.work < self._unit.threshold
        least_cost = max(self._least_cost, leader._least_cost if leader else 0)
        trust = min(self._trust, leader._trust) if leader else self._trust
        times = trust * (self._lost / self.work + (self._unit.look_ahead + self.foreseen) * SAVED)
        spare = self.funds(has_allowance).at_hand - policy.LEAST_TOLL
        works = list(itertools.accumulate(one.work * times for one in estimates))
        costs = list(itertools.accumulate(one.cost for one in estimates))

        def pays(count: int, margin: float) -> bool:
            is_felt = self.debt < 0 or works[count - 1] >= self._unit.threshold
            return is_felt and spare + works[count - 1] / margin >= max(costs[count - 1], least_cost)

        if pays(len(works), 1 if is_first else _MARGIN):
            return len(works)
        best = 1 + max(range(len(works)), key=lambda n: _MARGIN * works[n] - costs[n])
        return best * (is_first and pays(best, 1) and works[best - 1] > costs[best - 1])

    def settle(self, outcome: Outcome) -> None:
        unit, verdict = self._unit, Verdict[outcome.verdict]
        cost = outcome.spent + outcome.price * (verdict is Verdict.COMPILED)
        allowed = min(max(unit.balance, 0), cost)
        unit.balance, self.debt, self.stride = unit.balance - allowed, self.debt + cost - allowed, 1
        if verdict is Verdict.UNEARNED:
            self._least_cost = outcome.spent + outcome.price
            saving = max(outcome.saving * self._news, policy.LEAST_SAVING)
            self._trust = min(saving / (self.work * SAVED), _MOST_TRUST)
        elif verdict is Verdict.TOO_COSTLY:
            self._least_cost = max(2 * self._least_cost, 4 * outcome.spent)
            if outcome.spent > policy.HOT:  # it has seen enough to tell
                self._trust = min(
                    max(2 * outcome.saving * self._news / (self.work * SAVED), _LEAST_TRUST), self._trust
                )
        else:  # other kinds of call must earn a trace of their own, and more so after a fruitless one
            self._least_cost = cost if verdict is Verdict.COMPILED else 2 * self._least_cost + cost
            self.debt, self._lost, self._runs, self.foreseen = 0.0, 0.0, 0, 0
