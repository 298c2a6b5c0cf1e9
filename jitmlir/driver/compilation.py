"""One call, traced and then compiled or found on disk."""

from __future__ import annotations

import array
import ast
import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from jitmlir.driver import verification
from jitmlir.driver.launch import assembly
from jitmlir.driver.launch.program import guarded
from jitmlir.driver.launch.requirements import Requirements
from jitmlir.driver.options import Options
from jitmlir.ir import digest
from jitmlir.ir.types import OBJECT
from jitmlir.runtime import disk, flags, host, library
from jitmlir.runtime.artefact import Artefact, Loaded, forwarding
from jitmlir.support.logs import log
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing import tracer
from jitmlir.tracing.guards import Guards
from jitmlir.tracing.history import MOST_MISPREDICTIONS, History, Sighting
from jitmlir.tracing.profiles import Lessons
from jitmlir.tracing.trace import Mode, Trace
from jitmlir.tracing.tracer import Stretch, Traced

if TYPE_CHECKING:
    from jitmlir.driver.kernels import Kernel

#: Whether to check the IR after every pass. The tests do.
VERIFY_PASSES = False

#: How many times to trace one call, and after how many values in all not to start again.
_MOST_TRACES, _MOST_RETRACED = 32, 40_000


class Compilation:
    def __init__(
        self,
        plain: Callable[..., Any] | Stretch,
        options: Options,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        history: History,
        ignored: frozenset[int] = frozenset(),
    ) -> None:
        """The arguments at the `ignored` positions are neither read nor guarded."""
        self.plain, self.options, self.history = plain, options, history
        self.reference: Any = plain  # does the same work in Python
        self._args, self._kwargs, self._ignored = args, kwargs, ignored
        self.shapes = tuple(value.shape for value in (*args, *kwargs.values()) if type(value) is np.ndarray)
        self.describes = False  # whether to fill in `kernels`
        self.kernels: list[Kernel] = []
        self.was_on_disk = False
        self.on_statement: Callable[[], None] = lambda: None
        self.too_large: set[tuple[str, int]] = set()  # the functions not to inline, to which this may add
        self.mispredicted: Callable[[str], None] = lambda what: None
        self.traces: list[Trace] = []
        self.lessons: Lessons | None = None  # from a trace of the same work, for the same call
        # Even if tracing fails, its guards say when it would again.
        self.t = self._new_trace(False, False, Lessons(uses_objects=False))

    def _new_trace(self, precise: bool, generic: bool, lessons: Lessons) -> Trace:
        guards, options = Guards(self._args, self._kwargs), self.options
        pins = self.history.pins(None if generic else self.shapes)
        history = self.history if generic else None
        self.traces.append(
            Trace(
                guards,
                Mode(options.strict, options.eager, flags.may_raise(), precise, history),
                pins,
                lessons,
            )
        )
        self.traces[-1].on_statement = self.on_statement
        return self.traces[-1]

    def release(self) -> None:
        """Let go of the caller's objects now. A trace is full of cycles, so it may linger."""
        for t in self.traces:
            t.guards.forget_values()
            t.lessons.forget_samples()
            t.hints.clear()
            vars(t).clear()
        vars(self).clear()

    def statement(self) -> ast.stmt | None:
        """Where tracing stopped, in the outermost function."""
        statement = self.t.frames[0].statement if self.t.frames else None
        return getattr(statement, "original", statement)

    def sighting(self) -> Sighting:
        return Sighting.of(self.shapes, self.t.hints.pinned, self.t.guards.steps)

    def guards(self, assumed: bool, consulted: bool) -> Artefact:
        """Those alone. They may pin the numbers that machine code would check, or estimates have read."""
        hints = self.t.hints
        hints.pin_sources(hints.assumed if assumed else set())
        hints.pin_sources(hints.consulted if consulted else set())
        return guarded(type(None), self.t.guards, self.t.inputs)

    def trace(self) -> Traced:
        """With run-time extents if they have been varying, and the function has no need to know them."""
        if self.history.may_generalise():
            try:
                traced = self._trace(generic=True)
                if self.t.hints.extents and self.t.hints.pinned.isdisjoint(self.t.hints.extents.values()):
                    return traced
            except Unsupported:
                if self.t.lessons.has_given_up:
                    raise
        return self._trace(generic=False)

    def _trace(self, generic: bool) -> Traced:
        """With loops and containers left to run time; or else unrolled, which makes more values constant."""
        wrong = self.history.mispredictions
        uses_objects = self.options.strict or wrong["object"] < MOST_MISPREDICTIONS
        lessons = self.lessons or Lessons(uses_objects, wrong["object"], uses_objects and not wrong["call"])
        lessons.too_large, lessons.varying = self.too_large, self.history.of_varying_length()
        try:
            return self._learn(generic, lessons)
        except Unsupported as problem:
            if lessons.has_given_up or not lessons.declined_to_unroll:
                raise
            first, t = problem, self.t
        try:
            return self._learn(generic, Lessons(uses_objects=False))
        except Unsupported:
            self.t = t
            raise first from None

    def _learn(self, generic: bool, lessons: Lessons, precise: bool = False) -> Traced:
        """Trace until a trace has nothing to teach the next."""
        start = self.t.size
        for _ in range(_MOST_TRACES):
            if self.t.size - start > _MOST_RETRACED and not self.options.strict:
                lessons.has_given_up = True
                raise Unsupported(Code.LIMIT.of("a great deal of code among containers and objects"))
            self.t, lessons.read = self._new_trace(precise, generic, lessons), {}
            try:
                with np.errstate(all="ignore"):
                    traced = tracer.trace(self.t, self.plain, self._ignored)
            except RecursionError:
                raise Unsupported(Code.LIMIT.of("expressions or calls nested too deeply")) from None
            except Unsupported as problem:
                if not lessons.learn_from(problem):
                    raise self._cause_of(problem) from None
                continue
            if not lessons.are_out_of_date():
                break
        else:
            raise Unsupported(Code.LIMIT.of("too many containers and objects that must be real"))
        # An exception from a flag must come before the writes that follow its operation.
        if (
            not precise
            and traced.writes_outside
            and self.watches_flags(traced)
            and self.t.mode.flags_may_raise
        ):
            return self._learn(generic, lessons, precise=True)
        return traced

    def _cause_of(self, problem: Unsupported) -> Unsupported:
        """A result that only Python can give is put down to the call that gave it."""
        if problem.reason.code is not Code.UNKNOWN_OBJECT or not self.t.python_calls:
            return problem
        reason, location = next(reversed(self.t.python_calls))
        cause = Unsupported(reason)
        cause.location = location
        return cause

    def watches_flags(self, traced: Traced) -> bool:
        return bool(traced.flag_sources) and not self.options.fastmath

    def compile(self, traced: Traced, otherwise: Callable[..., Any], hits: array.array[int]) -> Artefact:
        """The artefact calls `otherwise` if Python must do the work after all."""
        options, watches_flags = self.options, self.watches_flags(traced)
        # Before the passes, which change the function.
        is_checked = verification.is_wanted() and verification.can_be_undone(traced.function)
        allowed = verification.tolerance(traced.function, options.fastmath) if is_checked else None
        required, code = self._machine_code(traced)
        settings = assembly.Settings(
            otherwise, options.strict, options.threads, watches_flags, hits, self.mispredicted
        )
        if allowed is not None:
            # An exit with a reason has Python run the user's code, which must happen only once.
            exits = [one.as_rerun() if one.reason else one for one in traced.exits]
            apart = settings._replace(
                plain=verification.stop_trial,
                strict=False,
                hits=array.array("q", [0]),
                mispredicted=lambda what: None,
            )
            self._verify(
                assembly.assemble(self.t, traced._replace(exits=exits), required, code, apart), allowed
            )
        return assembly.assemble(self.t, traced, required, code, settings)

    def _verify(self, trial: Artefact, allowed: float) -> None:
        args, kwargs = self._args, self._kwargs
        run = library.dispatching([Loaded(trial), forwarding(verification.stop_trial)])
        found = verification.difference(
            lambda: self.reference(*args, **kwargs),
            lambda: run(*args, **kwargs),
            [
                source.value
                for source, value in self.t.inputs.items()
                if value.type.kind == "memref" and value.type != OBJECT
            ],
            self.t.shared.bindings,
            [source.value for source in self.t.generators],
            allowed,
            self.t.mode.precise,
        )
        if found:
            culprit = self.first_wrong_pass()
            blame = f"; the first pass to change it is {culprit}" if culprit else ""
            raise verification.Mismatch(f"compiled code differs from NumPy: {found}{blame}")

    def first_wrong_pass(self) -> str | None:
        from jitmlir.driver.reference import search

        again = copy.copy(self)  # tracing replaces its guards
        try:
            function = again.trace().function
        except Unsupported as reason:
            log().info("the passes cannot be checked: %s", reason)
            return None
        return search.first_wrong_pass(function, [source.value for source in again.t.inputs], self.options)

    def _machine_code(self, traced: Traced) -> tuple[Requirements, bytes]:
        options, target = self.options, host.host_target()
        settings = (
            target.key,
            options.fastmath,
            options.threads,
            sorted(options.disable),
            self.watches_flags(traced),
        )
        key = disk.key(digest.contents(traced.function), settings) if options.cache else None
        if key and (found := disk.load(key)):
            self.was_on_disk = True
            return Requirements(*found[0]), found[1]
        # A process that finds all its code on disk never loads the passes.
        from jitmlir.driver.backend import Backend

        backend = Backend(options, target, self.watches_flags(traced), VERIFY_PASSES, self.describes)
        imports, code, self.kernels = backend.compile(traced.function)
        required = Requirements.of(traced.function, imports)
        if key:
            disk.store(key, required, code)
        return required, code
