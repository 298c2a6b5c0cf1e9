"""`for` and `while`, as IR regions whose carried types are solved to a fixed point, or unrolled."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.schedule import LoopSchedule
from jitmlir.ir.types import INDEX, Type
from jitmlir.support.markers import UNBOUND
from jitmlir.support.reasons import Code, NeedsConstant, Unsupported
from jitmlir.syntax.scope import Names, assigned
from jitmlir.tracing import forms, joins, outside, safepoints, shared
from jitmlir.tracing.frames import Key, Local, value_in
from jitmlir.tracing.guards import Binding
from jitmlir.tracing.joins import Join
from jitmlir.tracing.objects import boxing, instances, rows, streams
from jitmlir.tracing.python import interpreter, iteration, targets
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    Array,
    AVal,
    Boxed,
    Diverged,
    Generator,
    Lazy,
    Rows,
    Union,
    class_of,
    integer,
)

#: The most iterations to unroll, where a loop cannot be a region.
MAX_UNROLLED = 64

#: Where a real container would do as well: the most iterations to unroll, and the most values.
_FEW_ITERATIONS, _LARGEST_UNROLLED = 16, 4000

_MOST_RETRACES, _ENDLESS = 10, 2**48


@contextmanager
def _jump_targets(t: Trace, after: Join, head: Join) -> Iterator[None]:
    t.frame.loops.append((after, head))
    try:
        yield
    finally:
        t.frame.loops.pop()


def _rebound(t: Trace, node: ast.For | ast.While) -> Names:
    return assigned([node]) | t.frame.definition.rebound_by_closures


def _unrolled_iteration(t: Trace, node: ast.For | ast.While, after: Join, body: Callable[[], None]) -> None:
    head = Join(t)
    with _jump_targets(t, after, head):
        head.follow(body)
    head.close(t.frame.definition.liveness.head[node])


def _region(
    t: Trace, node: ast.For | ast.While, after: Join, count: Extent | None, body: Callable[[Extent], None]
) -> Op:
    """Trace the body until the forms of the carried variables hold for every way round the loop."""
    frame, live = t.frame, t.frame.definition.liveness.head[node]
    t.has_branched = True
    head, restore = Join(t, is_loop=True), joins.checkpoint(t)
    shared_keys: list[Key] = [*t.shared.in_loops.get(node, ())]
    shared_keys += [key for key in t.shared.values if frame.on_yield and isinstance(key, Local)]
    seen: dict[Key, list[AVal]] = {}
    for _ in range(_MOST_RETRACES):
        shared.load(t, shared_keys)
        entry = {key: value for key, value in t.variables(frame).items() if head.outlives(key, live)}
        names: list[Key] = [
            *sorted(_rebound(t, node) & live),
            *(k for k in shared_keys if head.outlives(k, live)),
        ]
        for name in names:
            seen[name] = [value_in(entry, name), *seen.get(name, [])[1:]]
        shapes = [head.unifier.form(seen[name]) for name in names]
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
    t.shared.in_loops[node] = [key for key in shared_keys if isinstance(key, Binding)]
    head.connect(op, names, shapes)
    safepoints.weigh(op)
    if count is None:
        t.b.add("func.unreachable")
        raise Diverged
    t.set_variables(
        entry | {n: forms.instantiate(t, s, op.add_result) for n, s in zip(names, shapes, strict=True)}
    )
    return op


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


def _run(t: Trace, node: ast.For | ast.While, ways: list[Callable[[Join, bool], object]]) -> None:
    """Trace the loop in the first of these ways that works. Each is told if an earlier one has a remedy."""
    location, restore = t.b.location, joins.checkpoint(t)
    problems: list[Unsupported] = []
    for way in ways:
        after = Join(t)
        try:
            has_remedy = t.may_leave_to_run_time and any(one.remedy - t.lessons.real for one in problems)
            after.follow(functools.partial(way, after, has_remedy))
        except NeedsConstant as problem:
            problem.location = problem.location or t.b.location
            problems.append(problem)
            restore()
            t.b.location = location
        else:
            after.close(t.frame.definition.liveness.after[node])
            return
    raise next((problem for problem in problems if problem.remedy), problems[0])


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
    def over(iterable: AVal) -> None:
        if method := instances.method(t, class_of(iterable), "__iter__"):
            iterable = instances.call_method(t, method, [iterable], node.iter, instances.as_iterator)
            if not isinstance(iterable, Generator):
                raise Unsupported(Code.ITERATOR.of("an `__iter__` that is not a generator"))
            t.frame.evaluated.append((node.iter, iterable))
        is_long = t.may_leave_to_run_time and (streams.is_long(iterable) or t.site(node) in t.lessons.real)
        if isinstance(iterable, Generator):
            _run(t, node, [lambda after, _: _over_generator(t, node, iterable, after)])
        elif isinstance(iterable, Rows) and iterable.kind is list:
            _over_rows(t, node, iterable)
        elif is_long or isinstance(iterable, Rows) or streams.is_stream(iterable):
            _over_stream(t, node, streams.iterator(t, iterable))
        else:
            _over_items(t, node, iterable)

    iterable = interpreter.evaluate(t, node.iter)
    joins.each_case(t, iterable, over) if isinstance(iterable, Union) else over(iterable)


@contextmanager
def _iterating(t: Trace, node: ast.For) -> Iterator[None]:
    frame = t.frame
    try:
        yield
    finally:
        frame.iterating.pop(node, None)


def _take(t: Trace, node: ast.For, item: AVal, rest: AVal) -> None:
    """Run the body for an item that has been taken from an iterator."""
    t.frame.iterating[node] = (Lazy(itertools.chain, (item,), rest), 0)
    with interpreter.running(t, node):
        targets.bind(t, node.target, boxing.unbox(t, item))
    t.frame.iterating[node] = (rest, 0)
    interpreter.run_block(t, node.body)


def _over_stream(t: Trace, node: ast.For, stream: Boxed) -> None:
    def finish(after: Join) -> None:
        streams.check_ending(t)
        del t.frame.iterating[node]
        _finish(t, node, after)

    def body(after: Join) -> None:
        with _iterating(t, node):
            with interpreter.running(t, node):
                t.frame.iterating[node] = (stream, 0)
                safepoints.add(t)
                has_ended, item = streams.next_item(t, stream)
            joins.branch(t, has_ended, lambda: finish(after), lambda: None)
            _take(t, node, item, stream)

    _run(t, node, [lambda after, _: _region(t, node, after, None, lambda _: body(after))])


def _over_rows(t: Trace, node: ast.For, items: Rows) -> None:
    """The list may grow or shrink as the loop goes."""

    def body(after: Join, position: Extent) -> None:
        with _iterating(t, node), interpreter.running(t, node):
            t.frame.iterating[node] = (items, integer(position))
            safepoints.add(t)
        has_ended = t.b.compare("sge", position, rows.length(t, items))
        joins.branch(t, has_ended, lambda: _finish(t, node, after), lambda: None)
        with _iterating(t, node):
            with interpreter.running(t, node):
                t.frame.iterating[node] = (items, integer(position))
                targets.bind(t, node.target, rows.item_at(t, items, position))
            t.frame.iterating[node] = (items, integer(position + 1))
            interpreter.run_block(t, node.body)

    def as_region(after: Join, has_remedy: bool) -> None:
        _region(t, node, after, _ENDLESS, functools.partial(body, after))
        t.b.add("func.unreachable")
        raise Diverged

    _run(t, node, [as_region])


def _over_generator(t: Trace, node: ast.For, generator: Generator, after: Join) -> None:
    """Trace the generator, with the loop's body at each `yield`."""
    if generator.state != "fresh":
        raise Unsupported(Code.ITERATOR.of("using an iterator twice"))
    t.heap.will_mutate(generator)
    frame, inner, variables = t.frame, generator.frame, dict(t.frame.variables)
    liveness = frame.definition.liveness
    names = sorted(_rebound(t, node) & (liveness.head[node] | liveness.after[node]))

    def lend() -> None:
        t.shared.values.update({Local(frame, name): frame.variables.get(name, UNBOUND) for name in names})

    def wait() -> None:
        frame.variables, frame.iterating[node] = dict(variables), (generator, 0)
        frame.statement, frame.evaluated, frame.calling = node, [], node

    def on_yield(item: AVal) -> None:
        location = t.b.location
        t.frames.pop()
        try:
            t.set_variables(t.variables(frame))
            _unrolled_iteration(t, node, after, lambda: _take(t, node, item, generator))
            lend()
        finally:
            wait()
            t.frames.append(inner)
            t.b.location = location

    generator.state, inner.on_yield = "running", on_yield
    inner.is_in_library |= frame.is_in_library
    lend()
    wait()
    try:
        with _iterating(t, node):
            interpreter.run_frame(t, inner)
    finally:
        generator.state = "spent"
    interpreter.run_block(t, node.orelse)


def _over_items(t: Trace, node: ast.For, iterable: AVal) -> None:
    frame, items, is_implied = t.frame, iteration.items_of(t, iterable), t.frame.is_implied

    def body(position: Extent, is_unrolled: bool = False) -> None:
        frame.iterating[node] = (iterable, integer(position))
        with _iterating(t, node):
            with interpreter.running(t, node):
                if not is_unrolled:
                    safepoints.add(t)
                targets.bind(t, node.target, items.at(position))
            frame.iterating[node] = (iterable, integer(position + 1))
            interpreter.run_block(t, node.body)

    def as_region(after: Join, has_remedy: bool) -> None:
        LoopSchedule(_region(t, node, after, items.length, body).attrs).of_user = not items.is_final
        interpreter.run_block(t, node.orelse)

    def unrolled(after: Join, has_remedy: bool) -> None:
        has_choice = has_remedy or (t.may_leave_to_run_time and (items.of_objects or is_implied))
        most = (
            _FEW_ITERATIONS
            if has_choice and not items.of_objects
            else outside.MAX_ITEMS
            if is_implied and not has_choice
            else MAX_UNROLLED
        )
        hint, start = t.hints.of(items.length), t.size
        if hint and hint.value > most:
            _decline(t, node, has_choice, items.of_objects, f"a loop over more than {most} Python objects")
        length = integer(items.length)
        count = t.hints.pin_if_steady(length) if has_choice else t.hints.pin(length, "a number of iterations")
        if not isinstance(count, int):
            _decline(t, node, has_choice, items.of_objects, "a number of iterations that keeps changing")
        for position in range(count):
            if has_choice and position < count - 1 and t.size - start > _LARGEST_UNROLLED:
                _decline(t, node, True, items.of_objects, "a loop over Python objects with a long body")
            _unrolled_iteration(t, node, after, lambda: body(position, is_unrolled=True))  # noqa: B023
        items.check_unchanged()
        interpreter.run_block(t, node.orelse)

    is_trivial = isinstance(items.length, int) and items.length <= 1
    if items.of_objects or is_trivial or (is_implied and not t.may_leave_to_run_time):
        _run(t, node, [unrolled])
    else:
        _run(t, node, [unrolled, as_region] if is_implied else [as_region, unrolled])


def _decline(
    t: Trace, node: ast.For | ast.While, has_choice: bool, can_stream: bool, reason: str
) -> NoReturn:
    t.lessons.declined_to_unroll |= has_choice
    raise NeedsConstant(Code.LIMIT.of(reason)).unless_real([t.site(node)] * (has_choice and can_stream))


def _finish(t: Trace, node: ast.For | ast.While, after: Join) -> None:
    """Leave a loop that has ended by itself. A jump in its `else` belongs to the loop outside."""
    jumps = t.frame.loops.pop()
    try:
        interpreter.run_block(t, node.orelse)
    finally:
        t.frame.loops.append(jumps)
    after.arrive()


def _run_while(t: Trace, node: ast.While) -> None:

    def body(after: Join, is_unrolled: bool) -> None:
        with interpreter.running(t, node):
            if not is_unrolled:
                safepoints.add(t)
            condition = interpreter.condition(t, node.test)
        if is_unrolled and isinstance(condition, Value) and condition not in t.hints:
            raise NeedsConstant("a loop condition that is only known at run time")
        joins.branch(
            t, condition, lambda: interpreter.narrow(t, node.test, True), lambda: _finish(t, node, after)
        )
        interpreter.run_block(t, node.body)

    def unrolled(after: Join, has_remedy: bool) -> None:
        if has_remedy:
            _decline(t, node, True, False, "a `while` loop that changes a container")
        for _ in range(MAX_UNROLLED):
            _unrolled_iteration(t, node, after, lambda: body(after, is_unrolled=True))
        raise NeedsConstant(Code.LIMIT.of(f"a loop of more than {MAX_UNROLLED} iterations"))

    _run(t, node, [lambda after, _: _region(t, node, after, None, lambda _: body(after, False)), unrolled])
