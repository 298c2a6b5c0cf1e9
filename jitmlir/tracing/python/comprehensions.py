"""Comprehensions, and the generators that can be traced as lists because they are used up at once."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from jitmlir.support.reasons import Code, Unsupported
from jitmlir.syntax.scope import assigned
from jitmlir.tracing.frames import Frame
from jitmlir.tracing.numpy import contents
from jitmlir.tracing.python import interpreter, iteration, numbers, objects, operators, targets
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Union, is_concrete

CONSUMERS = (sum, min, max, tuple, list, any, all)


def outermost_iterable(t: Trace, node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> AVal:
    """The one part that Python evaluates at once, and in the surrounding scope."""
    return interpreter.evaluate(t, node.generators[0].iter)


def _run(
    t: Trace, clauses: list[ast.comprehension], outermost: AVal, take: Callable[[], bool | None]
) -> None:
    """Call `take` with the clauses' targets bound in each way, until it says that it has had enough."""

    def holds(test: ast.expr) -> bool:
        return bool(
            t.hints.pin(numbers.boolean(interpreter.condition(t, test)), "a comprehension's condition")
        )

    def stops(depth: int) -> bool:
        if depth == len(clauses):
            return bool(take())
        clause = clauses[depth]
        for item in iteration.unrolled(t, interpreter.evaluate(t, clause.iter) if depth else outermost):
            targets.bind(t, clause.target, item)
            if all(map(holds, clause.ifs)) and stops(depth + 1):
                return True
        return False

    outer = t.frame
    t.frames.append(Frame(outer.definition, outer.function, outer, assigned(one.target for one in clauses)))
    try:
        stops(0)
    finally:
        t.frames.pop()


def as_list(t: Trace, node: ast.ListComp | ast.GeneratorExp) -> AVal:
    items: list[AVal] = []
    outermost = outermost_iterable(t, node)
    _run(t, node.generators, outermost, lambda: items.append(interpreter.evaluate(t, node.elt)))
    return t.heap.add(items)


def as_dict(t: Trace, node: ast.DictComp) -> AVal:
    result: dict[AVal, AVal] = {}

    def take() -> None:
        key = objects.key_of(t, interpreter.evaluate(t, node.key))
        result[key] = interpreter.evaluate(t, node.value)

    _run(t, node.generators, outermost_iterable(t, node), take)
    return t.heap.add(result)


def consumed(
    t: Trace, consumer: AVal, node: ast.GeneratorExp, outermost: AVal, others: Sequence[AVal]
) -> AVal:
    """The items that one of the `CONSUMERS` would take. `others` are its other arguments."""
    items: list[AVal] = []
    start = 0  # of the ops since the previous item

    def take() -> bool:
        nonlocal start
        item = interpreter.evaluate(t, node.elt)
        if items and consumer in (sum, min, max):
            _refuse_changes(t, [*others, *items], start)
        items.append(item)
        start = len(t.b.ops)
        if consumer not in (any, all):
            return False
        if not is_concrete(item):
            raise Unsupported(Code.ITERATOR.of("any() or all() of a generator of run-time values"))
        return operators.truth(t, item) == (consumer is any)

    _run(t, node.generators, outermost, take)
    return t.heap.add(items)


def _refuse_changes(t: Trace, used: list[AVal], start: int) -> None:
    """Python has worked on these values by now, whereas here that comes after the last item."""
    cases = [case for value in used for case in (value.alternatives if isinstance(value, Union) else [value])]
    if any(isinstance(case, list) for case in cases):
        raise Unsupported(Code.ITERATOR.of("a generator of lists, which it may go on to change"))
    if contents.may_write(t, t.b.ops[start:], [x.access.base for x in cases if isinstance(x, Array)]):
        raise Unsupported(
            Code.ITERATOR.of("a generator that may write to an array that it has already given")
        )
