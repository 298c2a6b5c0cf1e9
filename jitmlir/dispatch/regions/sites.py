"""The places in a residual function where a compiled region may start, and what they learn as it runs."""

from __future__ import annotations

import ast
import collections
import functools
import types
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from jitmlir.dispatch import peeking, policy
from jitmlir.dispatch.flow import FLOW
from jitmlir.dispatch.outcomes import Outcome
from jitmlir.dispatch.policy import Funds, Unit, Verdict
from jitmlir.dispatch.regions import constants, stretches
from jitmlir.dispatch.regions.accounts import Account
from jitmlir.dispatch.regions.stretches import SCOPE, Member
from jitmlir.dispatch.versions import Versions
from jitmlir.dispatch.work import Estimate, InliningMeter
from jitmlir.driver.options import is_set
from jitmlir.runtime.artefact import Loaded
from jitmlir.support import observers
from jitmlir.support.ownership import is_users
from jitmlir.support.reasons import TooLarge, Unsupported
from jitmlir.syntax import rewriting, scope, trees
from jitmlir.syntax.scope import Names

if TYPE_CHECKING:
    from jitmlir.dispatch.attempts import Attempt
    from jitmlir.dispatch.regions.residual import Residual
    from jitmlir.tracing.tracer import Traced


#: Between samples, a site looks this often for arrays that are much larger.
_BETWEEN_GLANCES, _MUCH_LARGER = 16, 4

#: A run is not traced on behalf of much larger ones, until they have faded, by this factor at each sample.
_FADING = 0.8


class Enclosing(NamedTuple):
    """The function that a site is in."""

    code: types.CodeType
    namespace: dict[str, Any]
    variables: Names  # those that only its frame holds
    globals: Names  # those that it declares so
    private: Names  # those that are in cells only for the sake of its own handlers
    is_handed_over: bool  # whether it is the rest of a loop
    unit: Unit
    residual_of: Callable[[types.FunctionType, Unit], Residual | None]


class Switch:
    on = False

    def __init__(self) -> None:
        self.on = True
        self.parts: Sequence[Switch] = ()
        self._whole: Switch | None = None

    @classmethod
    def over(cls, parts: Sequence[Switch]) -> Switch:
        """One that is on for as long as any of these is."""
        whole = cls()
        whole.parts = parts
        for part in parts:
            part._whole = whole
        return whole

    def switch_off(self) -> None:
        self.on = False
        if self._whole is not None and not any(part.on for part in self._whole.parts):
            self._whole.on = False

    def is_useful(self) -> bool:
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        return constants.stand_in(on=False)


class Site(Switch, Versions):
    """The start of a region that takes in as many of the following statements as can be traced."""

    unbound = NameError

    def __init__(
        self,
        enclosing: Enclosing,
        members: list[Member],
        parameters: list[str],
        run: list[Site | None],
        position: int,
    ) -> None:
        Switch.__init__(self)
        Versions.__init__(self, enclosing.unit, self._stand_aside, enclosing.code, policy.FOR_A_REGION)
        self.enclosing, self.members, self.parameters = enclosing, members, parameters
        self._run, self._position = run, position
        self._longest = len(members)  # the most statements that are worth trying
        self._has_prospects, self._declines = False, 0
        self.account = Account(enclosing.unit)
        self._skips, self._size = 0, 1  # the runs until the next sample, and the elements in the last
        self._largest = 0.0
        self._own: Estimate | None = None  # of its first statement
        self._measured_for: tuple[Site | None, int] = None, 1  # the leader then, and its size
        self._leader: Site | None = None  # the earlier site that counts for it
        self._affordable = len(members)

    def is_useful(self) -> bool:
        return self.on and self._has_prospects

    def _stand_aside(self, *inputs: Any) -> None:
        self._declines += 1
        if self._declines >= policy.CHANCES and not self._has_prospects:
            self.switch_off()

    def _miss(self, tried: list[Loaded], /, *args: Any, **kwargs: Any) -> Any:
        if self._skips and FLOW.is_main:
            self._skips -= 1
            if self._skips % _BETWEEN_GLANCES or _size(args) <= _MUCH_LARGER * self._size:
                return None
            self.account.stride, self._skips = 1, 0  # it is not like those that were skipped
        return super()._miss(tried, *args)

    def must_wait(self, arguments: tuple[Any, ...]) -> bool:
        account, leader, size = self.account, self._leader, _size(arguments)
        estimates = self._estimates(meter := self._meter(arguments), leader._size if leader else size)
        if leader:
            account.inherit(leader.account, estimates)
        else:
            account.record(estimates)
            self._size = size
        is_worthwhile = account.saving >= policy.LEAST_SAVING or account.debt < 0
        self._largest = max(size, self._largest * _FADING)
        if is_worthwhile and account.is_usual() and _MUCH_LARGER * size >= self._largest:
            self._affordable = account.affordable(
                estimates, leader.account if leader else None, self._is_awaited()
            )
            if self._affordable:
                return False
        if leader:
            self.on = False  # until it is woken
            return True
        self._has_prospects |= is_worthwhile
        if is_worthwhile and account.has_repeated:
            self.unit.waiting[self] = self._spans(meter)
        self.history.glimpse(arguments)
        for follower in self._followers(self._longest):
            follower.on, follower._leader = True, self
        if self._has_prospects or self._declines < policy.CHANCES:
            self._skips, self._declines = account.stride - 1, self._declines + 1
        else:
            self._release(0)
            self.switch_off()
        return True

    def _spans(self, meter: InliningMeter) -> list[tuple[str, range]]:
        """The lines that its region would take in."""
        first, last = self.members[0].statement, self.members[self._longest - 1].statement
        own = self.enclosing.code.co_filename, range(first.lineno, (last.end_lineno or 0) + 1)
        return [own, *meter.inlined.values()]

    def _is_awaited(self) -> bool:
        """Whether a site round it, or round a call of its function, is saving up to compile it."""
        filename, line = self.enclosing.code.co_filename, self.members[0].statement.lineno
        return any(
            site._run is not self._run and site.on and site.account.work > self.account.work
            for site, spans in list(self.unit.waiting.items())
            if any(file == filename and line in lines for file, lines in spans)
        )

    def _meter(self, arguments: tuple[Any, ...]) -> InliningMeter:
        given, enclosing = dict(zip(self.parameters, arguments[1:], strict=True)), self.enclosing
        given = dict.fromkeys(enclosing.variables) | given
        variables = collections.ChainMap(given, peeking.closure_of(arguments[0]), enclosing.namespace)
        return InliningMeter(variables, self.unit.regions_for(enclosing.code), enclosing.code.co_filename)

    def _estimates(self, meter: InliningMeter, size: int) -> list[Estimate]:
        """For each statement. Those that follow are measured by their own sites, once they have run.

        `size` is that of the leader's arguments, with which their work is taken to grow.
        """
        estimates: list[Estimate] = []
        sites = self._run[self._position :] or [self]
        is_first_time = any(site and site._own is None for site in sites)
        for site, member in zip(sites, self.members[: self._longest], strict=False):
            if site is self or is_first_time:
                own = meter.estimate([member.statement])
                is_open = meter.was_guessed and isinstance(member.statement, ast.For | ast.While)
                if site:
                    work = max(own.work, policy.OPEN_LOOP * is_open * (not own.spared))
                    site._own, site._measured_for = (
                        own._replace(work=work, is_open=is_open),
                        (self._leader or self, size),
                    )
            known = site._own if site and site._own else Estimate(0, 0)
            leader, then = site._measured_for if site else (None, 1)
            estimates.append(known._replace(work=known.work * size / then) if leader is self else known)
        return estimates

    def _followers(self, count: int) -> list[Site]:
        """The sites of the next statements that are still in play."""
        later = self._run[self._position + 1 : self._position + count]
        return [site for site in later if site and not site.compiles and (site.on or site._leader)]

    def _release(self, covered: int) -> None:
        """The statements after so many are left to a site of their own, which takes over the count."""
        for site in self._followers(covered):
            site._leader = None
            site.switch_off()
        rest = self._followers(len(self.members))
        if rest and (leader := (first := rest[0])._leader):
            first.account.inherit(leader.account, [site._own for site in rest if site._own])
            first.on, first._leader = True, None
            for site in rest[1:]:
                site._leader = first

    def funds(self, arguments: tuple[Any, ...]) -> Funds:
        return self.account.funds()

    def pay(self, outcome: Outcome, arguments: tuple[Any, ...]) -> None:
        if Verdict[outcome.verdict] is not Verdict.TOO_COSTLY:
            self._release(outcome.statements)
        self.account.settle(outcome)

    def _observed(self, run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """A profiler sees the frame of the function that the region is in."""
        return None if observers.is_debugged() else run(*args)

    def in_python(self) -> Callable[..., Any]:
        """A site that has had no chance yet keeps them all."""
        return self.otherwise if self.has_given_up else _nothing

    def subject(self) -> tuple[object, object]:
        members, enclosing = self.members[: self._affordable], self.enclosing
        text = [
            (_dumped(one.statement), one.outputs, one.may_return, one.sure, one.live_after) for one in members
        ]
        names = enclosing.variables, enclosing.globals, enclosing.private, tuple(self.parameters)
        return (enclosing.code.co_name, self.unit.threshold, names, *text), enclosing.code

    def attempt(self, attempt: Attempt, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        from jitmlir.dispatch import estimates
        from jitmlir.dispatch.attempts import TooCostly

        count, members = self._affordable, list(self.members)
        while True:
            node = self._region(members[:count])
            try:
                traced = self._trace(attempt, node, members[:count], args)
                if not _keep_alive(attempt.compilation.t.holders, members, count):
                    break
            except (TooCostly, Unsupported) as problem:
                stopped_at = _position_in(node.body[-count - 1 :], attempt.compilation.statement())
                if isinstance(problem, TooCostly):
                    return attempt.stopped()._replace(statements=max(min(stopped_at, count), 1))
                count = 0 if isinstance(problem, TooLarge) else min(stopped_at, count - 1)
                if count == 0:
                    return attempt.refused(problem)
        compilation = attempt.compilation
        saving = estimates.saving(compilation.t, traced.function.body.ops, self.compiles)
        if saving < policy.LEAST_SAVING:
            return attempt.outcome(Verdict.NO_GAIN, statements=count)
        if is_set("JITMLIR_VERIFY"):
            cells = rewriting.cells_of(args[0])
            code = rewriting.compile_function(node, self.enclosing.code, cells)
            compilation.reference = rewriting.closed_over(code, args[0], cells)
        threshold = 0 if self.account.debt < 0 else self.unit.threshold
        return attempt.compiled_if_earned(traced, saving, threshold)._replace(statements=count)

    def follow(self, outcome: Outcome) -> None:
        verdict, count, code = Verdict[outcome.verdict], outcome.statements, self.enclosing.code
        self._has_prospects |= verdict in (Verdict.COMPILED, Verdict.UNEARNED, Verdict.TOO_COSTLY)
        self._has_prospects &= verdict is not Verdict.NO_GAIN or self.compiles > 0
        if verdict is Verdict.TOO_COSTLY:
            for follower in self._followers(self._longest):  # or each would try the same in its turn
                follower._leader = follower._leader or self
            return
        self.unit.waiting.pop(self, None)
        if verdict is Verdict.UNEARNED or (outcome.too_large and verdict is not Verdict.RAISES):
            self._longest = self._affordable = max(count, 1)
        if self._leader:  # it goes its own way now, so the earlier sites stop short of it
            self._leader = None
            for earlier in filter(None, self._run[: self._position]):
                earlier._longest = min(earlier._longest, self._position - earlier._position)
        for covered in self._followers(count):
            covered.switch_off()
        if verdict is Verdict.COMPILED:
            first, last = self.members[0].statement, self.members[count - 1].statement
            region = code.co_name, code.co_filename, first.lineno, last.end_lineno or last.lineno
            self.unit.regions[region] = code if self.enclosing.is_handed_over else None

    def _region(self, members: list[Member]) -> ast.FunctionDef:
        enclosing, outputs = self.enclosing, stretches.outputs(members)
        needed = stretches.inputs(members, frozenset(self.parameters))[0]
        shared = scope.assigned(member.statement for member in members) - outputs
        body = [rewriting.assign(name, SCOPE) for name in sorted(outputs - needed)] + stretches.body(members)
        declared = shared & enclosing.globals, shared - enclosing.globals
        parameters = [SCOPE, *self.parameters]
        return rewriting.definition(enclosing.code.co_name, parameters, body, members[0].statement, *declared)

    def _trace(
        self, attempt: Attempt, node: ast.FunctionDef, members: list[Member], args: tuple[Any, ...]
    ) -> Traced:
        """If it can, Python runs the statements again to raise, so that the traceback is its own."""
        from jitmlir.tracing.tracer import Stretch

        needed = stretches.inputs(members, frozenset(self.parameters))[0]
        ignored = frozenset(n for n, name in enumerate(self.parameters, 1) if name not in needed)
        stretch = Stretch(node, self.enclosing.code.co_filename, self.enclosing.private)
        traced = attempt.trace(stretch, args, {}, ignored)
        if traced.writes_outside:
            return traced
        return traced._replace(exits=[one.as_rerun() if one.kind == "raise" else one for one in traced.exits])


def _size(arguments: tuple[Any, ...]) -> int:
    return sum(map(peeking.operand_size, arguments), 1000)


def _nothing(*inputs: Any) -> None:
    """A region that gives this has not run."""


@functools.lru_cache(maxsize=1024)
def _dumped(statement: ast.stmt) -> str:
    return ast.dump(statement, include_attributes=True)


def _keep_alive(holders: set[str], members: list[Member], count: int) -> bool:
    """Hand over the variables that may hold objects from outside. Gives whether that is news."""
    last = members[count - 1]
    dropped = frozenset(filter(str.isidentifier, stretches.outputs(members[:count]))) - last.live_after
    members[count - 1] = last._replace(live_after=last.live_after | (dropped & holders))
    return not dropped.isdisjoint(holders)


def _position_in(block: list[ast.stmt], statement: ast.stmt | None) -> int:
    holders = (n for n, outer in enumerate(block) if any(node is statement for node in trees.walk(outer)))
    return next(holders, len(block))


class Probe(Site):
    """For `explain`: traces a statement that has no work to compile, only to learn what would stop it."""

    def specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any]:
        from jitmlir.dispatch.attempts import Attempt

        self.switch_off()
        try:
            self._trace(
                Attempt(self, policy.UNLIMITED_FUNDS, _nothing),
                self._region(self.members),
                self.members,
                args,
            )
        except Unsupported as problem:
            self.unit.judge(problem, self.enclosing.code)
        return _nothing


class CallSite(Switch):
    """A call that Python makes. If it is to a function of the user's, that is rewritten too."""

    def __init__(self, enclosing: Enclosing) -> None:
        super().__init__()
        self.enclosing, self._declines = enclosing, 0
        self._callees: dict[Residual, None] = {}
        self._is_asking = self._recurses = False

    def is_useful(self) -> bool:
        if self._is_asking or not self.on:  # functions may call each other
            return False
        self._is_asking = True
        try:
            return self._recurses or any(residual.is_useful() for residual in list(self._callees))
        finally:
            self._is_asking = False

    def choose(self, callee: Any) -> Any:
        function: Any = callee.__func__ if type(callee) is types.MethodType else callee
        if hasattr(type(function), "_jitmlir_function") and (twin := function._recursive_twin()):
            self._recurses = True
            return twin if function is callee else types.MethodType(twin, callee.__self__)
        residual = self._residual(function) if type(function) is types.FunctionType else None
        if self._declines < policy.CHANCES:
            self._declines += 1
            if self._declines == policy.CHANCES and not self.is_useful():
                self.switch_off()
        if residual is None:
            return callee
        self._callees[residual] = None
        if residual.code is function.__code__:
            return callee
        twin = residual.like(function)
        return twin if function is callee else types.MethodType(twin, callee.__self__)

    def _residual(self, function: types.FunctionType) -> Residual | None:
        enclosing = self.enclosing
        is_ours = function.__globals__ is enclosing.namespace or is_users(function.__code__.co_filename)
        return enclosing.residual_of(function, enclosing.unit) if is_ours else None
