"""`for` and `while`, as IR regions whose carried types are solved to a fixed point, or unrolled."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.types import INDEX, Type
from jitmlir.support.reasons import Code, NeedsConstant, Unsupported
from jitmlir.syntax.scope import assigned
from jitmlir.tracing import forms, joins, safepoints, shared
from jitmlir.tracing.frames import Key, value_in
from jitmlir.tracing.joins import Join
from jitmlir.tracing.python import interpreter, iteration, targets
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Diverged, integer

#: The most iterations to unroll, where a loop cannot be a region.
MAX_UNROLLED = 64

_MOST_RETRACES = 10


@contextmanager
def _jump_targets(t: Trace, after: Join, head: Join) -> Iterator[None]:
    t.frame.loops.append((after, head))
    try:
        yield
    finally:
        t.frame.loops.pop()


def _unrolled_iteration(t: Trace, node: ast.For | ast.While, after: Join, body: Callable[[], None]) -> None:
    head = Join(t)
    with _jump_targets(t, after, head):
        head.follow(body)
    head.close(t.frame.definition.liveness.head[node])


def _region(
    t: Trace, node: ast.For | ast.While, after: Join, count: Extent | None, body: Callable[[Extent], None]
) -> None:
    """Trace the body until the forms of the carried variables hold for every way round the loop."""
    frame, live = t.frame, t.frame.definition.liveness.head[node]
    t.has_branched = True
    head, restore = Join(t, is_loop=True), joins.checkpoint(t)
    shared_keys = t.shared.in_loops.setdefault(node, [])
    seen: dict[Key, list[AVal]] = {}
    for _ in range(_MOST_RETRACES):
        shared.load(t, shared_keys)
        entry = {key: value for key, value in t.variables(frame).items() if head.outlives(key, live)}
        names: list[Key] = [
            *sorted(assigned([node]) & live),
            *(k for k in shared_keys if head.outlives(k, live)),
        ]
        shapes = [head.unifier.form(seen.setdefault(name, [value_in(entry, name)])) for name in names]
        op = _trace_body(
            t, names, shapes, count, entry, lambda counter: _iterate(t, after, head, body, counter)
        )
        for edge in head.edges:
            for key, value in edge.variables.items():
                is_new = not isinstance(key, str) and key not in shared_keys and head.outlives(key, live)
                shared_keys += [key] if is_new and value is not value_in(entry, key) else []
        for name in names:
            seen[name].extend(value_in(edge.variables, name) for edge in head.edges)
        is_complete = all(key in names for key in shared_keys if head.outlives(key, live))
        if is_complete and [head.unifier.form(seen[name]) for name in names] == shapes:
            break
        head.edges = []
        restore()
    else:
        raise NeedsConstant("a variable whose type keeps changing in a loop")
    head.connect(op, names, shapes)
    safepoints.weigh(op)
    if count is None:
        t.b.add("func.unreachable")
        raise Diverged
    t.set_variables(
        entry | {n: forms.instantiate(t, s, op.add_result) for n, s in zip(names, shapes, strict=True)}
    )


def _iterate(t: Trace, after: Join, head: Join, body: Callable[[Extent], None], counter: Extent) -> None:
    with _jump_targets(t, after, head):
        head.follow(lambda: body(counter))


def _trace_body(
    t: Trace,
    names: list[Key],
    shapes: list[forms.Form],
    count: Extent | None,
    entry: dict[Key, AVal],
    body: Callable[[Extent], None],
) -> Op:
    region = Region()

    def argument(type_: Type) -> Value:
        region.args.append(Value(type_))
        return region.args[-1]

    carried = list(zip(names, shapes, strict=True))
    initial = [part for name, shape in carried for part in forms.flatten(t, shape, value_in(entry, name))]
    counter: Extent = 0
    if count is None:
        op = t.b.add("scf.while", initial, [region], of_user=True)
    else:
        op = t.b.add("scf.for", initial, [region], count=count, of_user=True)
        symbol = argument(INDEX)
        symbol.lower, symbol.upper, counter = (0,), (count - 1,), affine.of(symbol)
    current = {name: forms.instantiate(t, shape, argument) for name, shape in carried}
    t.set_variables(entry | current)
    for name in names:
        _expect_first_shape(current[name], value_in(entry, name), region)
    with t.b.inside(region.ops):
        body(counter)
    return op


def _expect_first_shape(carried: object, initial: object, region: Region) -> None:
    """Cost models take an array that changes size in a loop to be as large as it starts."""
    if isinstance(carried, Array) and isinstance(initial, Array):
        for extent, first in zip(carried.shape, initial.shape, strict=True):
            for symbol in set(affine.symbols([extent])).intersection(region.args):
                symbol.typical = max(maps.estimate(first), maps.estimate(extent))


def _run(t: Trace, node: ast.For | ast.While, ways: list[Callable[[Join], None]]) -> None:
    """Trace the loop in the first of these ways that works."""
    location, restore = t.b.location, joins.checkpoint(t)
    first_problem: Unsupported | None = None
    for way in ways:
        after = Join(t)
        try:
            after.follow(lambda: way(after))  # noqa: B023
        except NeedsConstant as problem:
            problem.location = problem.location or t.b.location
            first_problem = first_problem or problem
            restore()
            t.b.location = location
        else:
            after.close(t.frame.definition.liveness.after[node])
            return
    assert first_problem is not None
    raise first_problem


@contextmanager
def _in_a_loop(t: Trace) -> Iterator[None]:
    """Whatever the outermost loop reads from outside, it may read again after any safepoint in it."""
    if not t.loops_open:
        t.first_read_in_loop = len(t.guards.reads)
    t.loops_open += 1
    try:
        yield
    finally:
        t.loops_open -= 1


def run(t: Trace, node: ast.For | ast.While) -> None:
    with _in_a_loop(t):
        if isinstance(node, ast.For):
            _run_for(t, node)
        else:
            _run_while(t, node)


def _run_for(t: Trace, node: ast.For) -> None:
    frame = t.frame
    iterable = interpreter.evaluate(t, node.iter)
    items = iteration.items_of(t, iterable)

    def body(position: Extent, is_unrolled: bool = False) -> None:
        frame.iterating[node] = (iterable, integer(position))
        try:
            with interpreter.running(t, node):
                if not is_unrolled:
                    safepoints.add(t)
                targets.bind(t, node.target, items.at(position))
            frame.iterating[node] = (iterable, integer(position + 1))
            interpreter.run_block(t, node.body)
        finally:
            del frame.iterating[node]

    def as_region(after: Join) -> None:
        _region(t, node, after, items.length, body)
        interpreter.run_block(t, node.orelse)

    def unrolled(after: Join) -> None:
        count = t.hints.pin(integer(items.length), "a number of iterations")
        if count > MAX_UNROLLED:
            raise NeedsConstant(Code.LIMIT.of(f"a loop over more than {MAX_UNROLLED} Python objects"))
        for position in range(count):
            _unrolled_iteration(t, node, after, lambda: body(position, is_unrolled=True))  # noqa: B023
        items.check_unchanged()
        interpreter.run_block(t, node.orelse)

    trivial = isinstance(items.length, int) and items.length <= 1
    _run(t, node, [unrolled] if items.of_objects or trivial else [as_region, unrolled])


def _run_while(t: Trace, node: ast.While) -> None:
    def finish(after: Join) -> None:
        targets = t.frame.loops.pop()  # a jump in the `else` belongs to the loop outside
        try:
            interpreter.run_block(t, node.orelse)
        finally:
            t.frame.loops.append(targets)
        after.arrive()

    def body(after: Join, is_unrolled: bool) -> None:
        with interpreter.running(t, node):
            if not is_unrolled:
                safepoints.add(t)
            condition = interpreter.condition(t, node.test)
        if is_unrolled and isinstance(condition, Value) and condition not in t.hints:
            raise NeedsConstant("a loop condition that is only known at run time")
        joins.branch(t, condition, lambda: None, lambda: finish(after))
        interpreter.run_block(t, node.body)

    def unrolled(after: Join) -> None:
        for _ in range(MAX_UNROLLED):
            _unrolled_iteration(t, node, after, lambda: body(after, is_unrolled=True))
        raise NeedsConstant(Code.LIMIT.of(f"a loop of more than {MAX_UNROLLED} iterations"))

    _run(t, node, [lambda after: _region(t, node, after, None, lambda _: body(after, False)), unrolled])
