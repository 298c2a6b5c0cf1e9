"""Run-time control flow: tracing each path, and merging the variables where paths meet."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, NoReturn

from jitmlir.ir.core import Op, Region, Value
from jitmlir.support.reasons import NeedsConstant, WillRaise
from jitmlir.syntax.scope import Names
from jitmlir.tracing import exits, forms
from jitmlir.tracing.frames import Field, Key, Local, value_in
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Diverged, Union, children, rebuilt

#: Paths with more combinations of types than this are not worth tracing one by one.
_MOST_COMBINATIONS = 64


class Edge(NamedTuple):
    jump: Op  # a yield that has no target or operands yet
    variables: dict[Key, AVal]
    result: AVal


class Join:
    """A place where paths meet. They parted after it was made."""

    def __init__(self, t: Trace, is_loop: bool = False) -> None:
        self.t, self.unifier = t, forms.Unifier(t, is_loop)
        self.frame = t.frame
        self.edges: list[Edge] = []
        self.barrier = len(t.heap) if is_loop else 0  # containers older than this may not change
        self._start, self._symbols = len(t.b.ops), dict(t.b.symbols)

    @contextmanager
    def open(self) -> Iterator[None]:
        self.t.joins.append(self)
        try:
            yield
        finally:
            self.t.joins.pop()

    def arrive(self, result: AVal = None) -> NoReturn:
        t = self.t
        self.edges.append(Edge(t.b.add("scf.yield"), t.variables(self.frame), result))
        self.barrier = len(t.heap)
        raise Diverged

    def follow(self, path: Callable[[], AVal]) -> None:
        """Trace a path that ends here unless it jumps elsewhere."""
        with self.open(), suppress(Diverged):
            try:
                self.arrive(path())
            except WillRaise as error:
                if not self.t.has_branched:
                    raise
                exits.leave_to_raise(self.t, str(error), certain=False)

    def connect(self, op: Op, names: Sequence[Key], shapes: Sequence[forms.Form]) -> None:
        """Make each edge yield to `op` its variables, then its result, as far as there are forms."""
        for edge in self.edges:
            values = [*(value_in(edge.variables, name) for name in names), edge.result]
            setup: list[Op] = []
            with self.t.b.inside(setup):
                edge.jump.operands = [
                    v for pair in zip(shapes, values, strict=False) for v in forms.flatten(self.t, *pair)
                ]
            edge.jump.attrs = {"to": op, "setup": setup}

    def outlives(self, key: Key, live: Names | None) -> bool:
        if isinstance(key, str):
            return live is None or key in live
        if isinstance(key, Local):
            return key.frame in self.t.frames
        return not isinstance(key, Field) or self.unifier.is_old(key.instance)

    def merge(self, op: Op, live: Names | None) -> AVal:
        t = self.t
        every = dict.fromkeys(name for edge in self.edges for name in edge.variables)
        names = [name for name in every if self.outlives(name, live)]
        shapes = [
            self.unifier.form([value_in(edge.variables, name) for edge in self.edges]) for name in names
        ]
        shapes.append(self.unifier.form([edge.result for edge in self.edges]))
        self.connect(op, names, shapes)
        *values, result = (forms.instantiate(t, shape, op.add_result) for shape in shapes)
        t.set_variables(dict(zip(names, values, strict=True)))
        return result

    def close(self, live: Names | None) -> AVal:
        """Go on from here, with the ops since it was made in a scope if some path jumps out of them."""
        b = self.t.b
        if not self.edges:
            raise Diverged
        if len(self.edges) == 1 and b.ops[-1] is self.edges[0].jump:
            b.ops.pop()
            self.t.set_variables(self.edges[0].variables)
            return self.edges[0].result
        region = Region(ops=b.ops[self._start :])
        del b.ops[self._start :]
        b.symbols = self._symbols
        return self.merge(b.add("scf.scope", regions=[region]), live)


def branch(
    t: Trace,
    condition: bool | Value,
    then: Callable[[], AVal],
    otherwise: Callable[[], AVal],
    live: Names | None = None,
) -> AVal:
    """The result of whichever path the condition picks. Only `live` variables are kept, if it is given."""
    if isinstance(condition, Value) and condition in t.hints:
        condition = t.hints.assume(condition)
    if not isinstance(condition, Value):
        return then() if condition else otherwise()
    frame, join = t.frame, Join(t)
    t.has_branched, join.barrier = True, len(t.heap)
    op = t.b.add("scf.if", (condition,), [Region(), Region()])
    variables, statement, evaluated = t.variables(frame), frame.statement, frame.evaluated
    for region, path in zip(op.regions, (then, otherwise), strict=True):
        t.set_variables(variables)
        frame.statement, frame.evaluated = statement, list(evaluated)
        t.conditions += 1
        try:
            with t.b.inside(region.ops):
                join.follow(path)
        finally:
            t.conditions -= 1
    frame.statement, frame.evaluated = statement, evaluated
    if len(join.edges) == 2:
        return join.merge(op, live)
    # A path that alone goes on is moved after the branch, where its values stay in scope.
    survivor = next((r for r in op.regions if join.edges and r.ops[-1] is join.edges[0].jump), op.regions[1])
    t.b.ops.extend(survivor.ops)
    survivor.ops = [Op("scf.yield", attrs={"to": op})]
    return join.close(live)


def unions_in(value: AVal) -> list[Union]:
    if isinstance(value, Union):
        return [value]
    return [union for child in children(value) for union in unions_in(child)]


def distribute(t: Trace, function: Callable[..., Any], *values: AVal) -> AVal:
    """Trace `function(*values)` once for each type that the unions among them can have."""
    unions = list(dict.fromkeys(unions_in(values)))
    if not unions:
        return function(*values)
    if math.prod(len(union.cases()) for union in unions) > _MOST_COMBINATIONS:
        raise NeedsConstant("too many values whose types depend on the data")

    def given(alternative: AVal) -> AVal:
        def narrowed(value: AVal) -> AVal:
            if value is unions[0]:
                return alternative
            return rebuilt(value, narrowed) if unions_in(value) else value

        return distribute(t, function, *map(narrowed, values))

    return each_case(t, unions[0], given)


def each_case(t: Trace, union: Union, function: Callable[[AVal], AVal]) -> AVal:
    """A case for which the function never comes back is ruled out from then on."""
    survivors: list[int] = []

    def one(tag: int, alternative: AVal) -> AVal:
        result = function(alternative)
        survivors.append(tag)
        return result

    def chain(cases: list[tuple[int, AVal]]) -> AVal:
        if len(cases) == 1:
            return one(*cases[0])
        return branch(
            t, forms.has_tag(t, union, cases[0][0]), lambda: one(*cases[0]), lambda: chain(cases[1:])
        )

    cases = [case for case in union.cases() if ("ruled out", union.tag, case[0]) not in t.b.symbols]
    result = chain(cases or union.cases())
    t.b.symbols.update({("ruled out", union.tag, tag): 0 for tag, _ in cases if tag not in survivors})
    return result


def checkpoint(t: Trace) -> Callable[[], None]:
    """A function that undoes what is traced from now on. The guards stay, which is harmless."""
    ops, length, symbols = t.b.ops, len(t.b.ops), dict(t.b.symbols)
    variables, has_branched, statements = t.variables(t.frame), t.has_branched, t.statements
    pending = [(join, len(join.edges), join.barrier) for join in t.joins]

    def restore() -> None:
        del ops[length:]
        t.b.symbols, t.has_branched = dict(symbols), has_branched
        t.set_variables(variables)
        t.statements -= (t.statements - statements) * 3 // 4  # they took time, but make no code
        for join, edges, barrier in pending:
            del join.edges[edges:]
            join.barrier = barrier

    return restore
