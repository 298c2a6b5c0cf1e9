"""The places in a residual function where a compiled region may start, and what they learn as it runs."""

from __future__ import annotations

import ast
import threading
import types
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from jitmlir.dispatch import policy
from jitmlir.dispatch.flow import is_main_flow
from jitmlir.dispatch.policy import Unit
from jitmlir.dispatch.regions import constants, gain, stretches
from jitmlir.dispatch.regions.stretches import SCOPE, Member
from jitmlir.dispatch.versions import Versions
from jitmlir.driver import verification
from jitmlir.driver.compilation import Compilation
from jitmlir.runtime.artefact import Loaded
from jitmlir.support.ownership import is_users
from jitmlir.support.reasons import TooLarge, Unsupported
from jitmlir.syntax import rewriting, scope
from jitmlir.syntax.scope import Names
from jitmlir.tracing.tracer import Stretch, Traced

if TYPE_CHECKING:
    from jitmlir.dispatch.regions.residual import Residual


class Enclosing(NamedTuple):
    """The function that a site is in."""

    code: types.CodeType
    namespace: dict[str, Any]
    variables: Names  # those that only its frame holds
    globals: Names  # those that it declares so
    private: Names  # those that are in cells only for the sake of its own handlers
    unit: Unit
    rewrite: Callable[[types.CodeType, dict[str, Any], Unit], Residual | None]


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
        Versions.__init__(self, enclosing.unit, self._decline, policy.FOR_A_REGION)
        self.enclosing, self.members, self.parameters = enclosing, members, parameters
        self._run, self._position = run, position
        self._longest = len(members)  # the most statements that are worth trying
        self._has_prospects, self._declines, self._lost = False, 0, 0.0
        self.is_earned = False  # whether its runs in Python have paid for compiling

    def is_useful(self) -> bool:
        return self.on and self._has_prospects

    def _decline(self, *inputs: Any) -> None:
        self._declines += 1
        if self._declines >= policy.CHANCES and not self._has_prospects:
            self.switch_off()

    def specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any]:
        count = self._longest
        while True:
            node, compilation = self._region(count, args)
            try:
                traced = _traced(compilation)
                if not self._keep_alive(compilation.t.holders, count):
                    break
            except Unsupported as problem:
                stopped_at = _position_in(node.body[-count - 1 :], compilation.statement())
                count = 0 if isinstance(problem, TooLarge) else min(stopped_at, count - 1)
                self._longest = max(count, 1) if compilation.t.lessons.has_given_up else self._longest
                if count == 0:
                    self.unit.judge(problem, self.enclosing.code)
                    compilation.pin_assumptions()
                    self.refuse(compilation, self._decline)
                    return self._decline
        for covered in self._run[self._position + 1 : self._position + count]:
            if covered is not None and not covered.is_useful():
                covered.switch_off()
        saving = gain.saving(compilation.t, traced.function)
        if saving < policy.LEAST_SAVING:
            self.refuse(compilation, self._decline)
            return self._decline
        self._has_prospects = True
        is_early = saving < self.unit.threshold and not self.is_earned
        if is_early and is_main_flow():
            return self._wait(compilation, saving)
        first, last = self.members[0].statement, self.members[count - 1].statement
        code = self.enclosing.code
        last_line = last.end_lineno or last.lineno
        self.unit.regions[code.co_name, code.co_filename, first.lineno, last_line] = None
        if verification.is_wanted():
            cells = rewriting.cells_of(args[0])
            compilation.reference = rewriting.closed_over(
                rewriting.compile_function(node, code, cells), args[0], cells
            )
        call = self.accept(compilation, traced)
        if is_early:  # the main thread waits all the same, or when it switched would depend on this one
            self._wait(compilation, saving)
        return call

    def _keep_alive(self, holders: set[str], count: int) -> bool:
        """Hand over the variables that may hold objects from outside. Gives whether that is news."""
        last = self.members[count - 1]
        dropped = stretches.outputs(self.members[:count]) - last.live_after
        self.members[count - 1] = last._replace(live_after=last.live_after | (dropped & holders))
        return not dropped.isdisjoint(holders)

    def _wait(self, compilation: Compilation, saving: float) -> Callable[..., Any]:
        """Leave the main thread's runs to Python until they have cost about as much as compiling is worth."""

        def count(*inputs: Any) -> Any:
            self._lost += saving
            if self._lost <= self.unit.threshold and is_main_flow():
                return None
            self.is_earned = True
            self.withdraw(program)
            return self.enter(*inputs)

        guards = compilation.t.guards
        self.history.record(compilation.shapes, compilation.t.hints.pinned, guards.steps)
        thread = guards.fetch(guards.constant(threading.get_ident), "call")
        thread.value = threading.main_thread().ident
        guards.check("equality", thread)
        program: Loaded = self.refuse(compilation, count)
        return count

    def _region(self, count: int, args: tuple[Any, ...]) -> tuple[ast.FunctionDef, Compilation]:
        members, enclosing = self.members[:count], self.enclosing
        parameters = [SCOPE, *self.parameters]
        needed = stretches.inputs(members, frozenset(self.parameters))[0]
        outputs = stretches.outputs(members)
        shared = scope.assigned(member.statement for member in members) - outputs
        body = [rewriting.assign(name, SCOPE) for name in sorted(outputs - needed)] + stretches.body(members)
        declared = shared & enclosing.globals, shared - enclosing.globals
        node = rewriting.definition(enclosing.code.co_name, parameters, body, members[0].statement, *declared)
        ignored = frozenset(n for n, name in enumerate(self.parameters, 1) if name not in needed)
        return node, self.compilation(
            Stretch(node, enclosing.code.co_filename, enclosing.private), args, {}, ignored
        )


def _traced(compilation: Compilation) -> Traced:
    """If it can, Python runs the statements again to raise, so that the traceback is its own."""
    traced = compilation.trace()
    if traced.writes_outside:
        return traced
    return traced._replace(exits=[one.as_rerun() if one.kind == "raise" else one for one in traced.exits])


def _position_in(block: list[ast.stmt], statement: ast.stmt | None) -> int:
    holders = (n for n, outer in enumerate(block) if any(node is statement for node in ast.walk(outer)))
    return next(holders, len(block))


class Probe(Site):
    """For `explain`: traces a statement that has no work to compile, only to learn what would stop it."""

    def specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any]:
        self.switch_off()
        try:
            self._region(1, args)[1].trace()
        except Unsupported as problem:
            self.unit.judge(problem, self.enclosing.code)
        return self._decline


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
        twin = residual.like(function)
        return twin if function is callee else types.MethodType(twin, callee.__self__)

    def _residual(self, function: types.FunctionType) -> Residual | None:
        code, namespace, known = function.__code__, function.__globals__, self.enclosing.unit.residuals
        key = (id(code), id(namespace))
        if key not in known:
            is_ours = namespace is self.enclosing.namespace or is_users(code.co_filename)
            rewritten = self.enclosing.rewrite(code, namespace, self.enclosing.unit) if is_ours else None
            known[key] = (rewritten, code, namespace)  # the last two are held so that their ids stay theirs
        residual: Residual | None = known[key][0]
        return residual
