"""Functions that are compiled once and called, rather than inlined: recursive ones, and large helpers.

A routine takes its arguments, the variables of its closure and the shared variables, and gives its result
and the shared variables. If it leaves by an exit, Python finishes that one call, and then each caller in
turn does the same with the result.
"""

from __future__ import annotations

import operator
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, NoReturn

from jitmlir.ir import types
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.types import Type
from jitmlir.support.markers import UNBOUND
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.syntax.scope import mentioned
from jitmlir.tracing import exits, forms, safepoints, shared
from jitmlir.tracing.frames import Frame
from jitmlir.tracing.guards import Binding
from jitmlir.tracing.joins import Join
from jitmlir.tracing.objects import api
from jitmlir.tracing.python import interpreter
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Boxed, Closure, Diverged, Lazy, children

_MOST_RETRACES, _MOST_ROUTINES = 12, 4

#: Past its share of the C stack, a call that goes through the decorator takes some more at each level.
_MODEST_LIMIT = 5000


class _State(NamedTuple):
    """What passes into a routine or out of it."""

    values: list[AVal]
    shared: dict[Binding, AVal]


class Routine:
    def __init__(self, t: Trace, signature: object, name: str) -> None:
        self.signature, self.op = signature, Op("func.define", attrs={"name": name})
        self._unifier = forms.Unifier(t, is_loop=True, is_routine=True)
        self.calls: list[_State] = []
        self.returns: list[_State] = []
        self.is_open = True  # while it is being traced
        self.keys: list[Binding] = []
        self.parameters: list[forms.Form] = []
        self.results: list[forms.Form] = []

    def parts(self, state: _State) -> list[AVal]:
        return [*state.values, *(state.shared.get(key, UNBOUND) for key in self.keys)]

    def forms_of(self, states: Sequence[_State]) -> list[forms.Form]:
        return [self._unifier.form(values) for values in zip(*map(self.parts, states), strict=True)]

    def fits(self, call: _State) -> bool:
        return call.shared.keys() <= set(self.keys) and self.forms_of([*self.calls, call]) == self.parameters

    def widen(self) -> bool:
        """Find forms for all the calls and returns so far. Gives whether they have changed."""
        before = self.keys, self.parameters, self.results
        self.keys = list(dict.fromkeys(key for state in (*self.calls, *self.returns) for key in state.shared))
        self.parameters, self.results = self.forms_of(self.calls), self.forms_of(self.returns)
        return before != (self.keys, self.parameters, self.results)


def require_modest_limit(t: Trace) -> None:
    limit = t.guards.fetch(t.guards.constant(sys.getrecursionlimit), "call")
    if t.routines and t.guards.check("equality", limit) > _MODEST_LIMIT:
        raise Unsupported(Code.LIMIT.of("recursion through the decorator, under a high limit"))


def _state(t: Trace, values: list[AVal]) -> _State:
    return _State(values, {key: value for key, value in t.shared.values.items() if isinstance(key, Binding)})


def _captured(t: Trace, frame: Frame) -> list[tuple[Frame, str]]:
    """The variables of other traced frames that the function, and the closures that it has, may read."""
    found: dict[tuple[Frame, str], None] = {}

    def visit(value: AVal) -> None:
        for child in children(value):
            visit(child)
        if isinstance(value, Closure):
            for name in sorted(mentioned(value.definition.node) - value.definition.locals):
                if (scope := value.frame.scope_of(name)) and (scope, name) not in found:
                    found[scope, name] = None
                    visit(t.local(scope, name))

    visit([*frame.variables.values(), frame.parent and Closure(frame.definition, frame.parent, [], {})])
    return list(found)


class _Receiver:
    """Takes what has just been passed, in order."""

    def __init__(self, t: Trace) -> None:
        self._t, self._cell = t, 0

    def __call__(self, type_: Type) -> Value:
        value = self._t.b.value("func.receive", (), type_, cell=self._cell)
        self._cell += 1 + (type_.kind == "memref")
        return value


def _flattened(t: Trace, routine: Routine, shapes: list[forms.Form], state: _State) -> list[Value]:
    return [
        part for pair in zip(shapes, routine.parts(state), strict=True) for part in forms.flatten(t, *pair)
    ]


def _received(t: Trace, routine: Routine, shapes: list[forms.Form], receive: _Receiver) -> list[AVal]:
    """Sets the shared variables, and gives the other values."""
    values = [forms.instantiate(t, shape, receive) for shape in shapes]
    own = len(values) - len(routine.keys)
    t.shared.values.update(zip(routine.keys, values[own:], strict=True))
    return values[:own]


def call(t: Trace, frame: Frame) -> AVal:
    """`frame` has the arguments."""
    if t.frame.calling is None or any(one.errstates for one in t.frames):
        raise Unsupported(Code.LIMIT.of("recursion from a special method, or inside np.errstate"))
    captured = _captured(t, frame)
    values = [*frame.variables.values(), *(t.local(*variable) for variable in captured)]
    ranks = [(value.dtype, value.ndim) if isinstance(value, Array) else None for value in values]
    signature = frame.definition, frame.function, frame.parent, captured, ranks
    shared.load(t, t.shared.bindings)
    state, t.has_branched = _state(t, values), True
    alike = (one for one in t.routines if one.signature == signature)
    routine = next((one for one in alike if one.is_open or one.fits(state)), None)
    routine = routine or _define(t, frame, captured, signature, state)
    if routine.is_open:
        routine.calls.append(state)
        if not (routine.results and routine.fits(state)):  # so it will be traced again
            t.b.add("func.unreachable")
            raise Diverged
    operands = [t.b.apply(t.depth + 1), *_flattened(t, routine, routine.parameters, state)]
    has_left = t.b.value("func.call", operands, types.scalar(types.BOOL), callee=routine.op.attrs["name"])
    with exits.when(t, has_left):
        result = _Receiver(t)(types.OBJECT)
        with exits.when(t, api.is_null(t, result)):
            exits.throw(t, api.take_error(t), stores=False)
        given, then = Boxed(result, None), t.frame.then
        t.frame.evaluated.append((t.frame.calling, Lazy(operator.call, then, given) if then else given))
        exits.resume(t)
    if not routine.results:
        t.b.add("func.unreachable")
        raise Diverged
    return _received(t, routine, routine.results, _Receiver(t))[0]


def _define(
    t: Trace, model: Frame, captured: list[tuple[Frame, str]], signature: object, first: _State
) -> Routine:
    earlier = len(t.routines)
    if earlier == _MOST_ROUTINES:
        raise Unsupported(Code.LIMIT.of("recursion with arguments of many types"))
    routine = Routine(t, signature, f"{re.sub(r'[^A-Za-z0-9_]', '', model.definition.name)}{earlier}")
    routine.calls.append(first)
    t.routines.append(routine)
    try:
        for _ in range(_MOST_RETRACES):
            if not routine.widen():
                routine.is_open = False
                return routine
            del t.routines[earlier + 1 :]
            routine.op.regions = [Region()]
            with _apart(t, captured), t.b.inside(routine.op.body.ops), suppress(Diverged):
                _trace_body(t, routine, model, captured)
            safepoints.weigh_routine(routine.op)
        raise Unsupported(Code.LIMIT.of("recursion in which a type keeps changing"))
    finally:
        del t.routines[earlier if routine.is_open else len(t.routines) :]


@contextmanager
def _apart(t: Trace, captured: list[tuple[Frame, str]]) -> Iterator[None]:
    """Set aside all that belongs to the caller."""
    barrier = Join(t, is_loop=True)
    frames, joins, variables = t.frames[:], t.joins[:], {scope: scope.variables for scope, _ in captured}
    saved = t.shared.values, t.depth, t.loops_open, t.first_read_in_loop, t.conditions, t.b.location
    t.frames[:], t.joins[:] = [], [barrier]
    t.shared.values, t.loops_open, t.first_read_in_loop, t.conditions = {}, 1, 0, 0
    for scope in variables:
        scope.variables = {}
    try:
        yield
    finally:
        t.frames[:], t.joins[:] = frames, joins
        t.shared.values, t.depth, t.loops_open, t.first_read_in_loop, t.conditions, t.b.location = saved
        for scope, own in variables.items():
            scope.variables = own


def _too_deep() -> NoReturn:
    raise RecursionError("maximum recursion depth exceeded")


def _trace_body(t: Trace, routine: Routine, model: Frame, captured: list[tuple[Frame, str]]) -> None:
    t.b.symbols, t.b.location, receive = {}, None, _Receiver(t)
    t.depth = t.b.symbol(receive(types.INDEX), (1,), (2**32,))
    values = _received(t, routine, routine.parameters, receive)
    frame = Frame(model.definition, model.function, model.parent)
    frame.variables = dict(zip(model.variables, values, strict=False))
    for (scope, name), value in zip(captured, values[len(model.variables) :], strict=True):
        scope.variables[name] = value

    def prologue() -> None:
        with interpreter.running(t, frame.definition.body[0]):
            limit = api.ask(t, "Py_GetRecursionLimit", gives="int")
            exits.raise_if(t, api.compare(t, "slt", limit, t.depth), _too_deep)
            with exits.when(t, t.b.value("func.is_deep", (), types.scalar(types.BOOL))):
                exits.resume(t, stores=True)
            safepoints.add(t)

    state = _state(t, [interpreter.run_frame(t, frame, prologue)])
    routine.returns.append(state)
    if state.shared.keys() <= set(routine.keys) and routine.forms_of(routine.returns) == routine.results:
        t.b.add("func.return", _flattened(t, routine, routine.results, state))
