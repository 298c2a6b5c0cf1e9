"""The constructors and methods of containers: of those that live at trace time, and of real ones."""

from __future__ import annotations

import ast
import copy
import functools
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable

from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import outside, registry
from jitmlir.tracing.objects import api, boxing, containers, rows, streams
from jitmlir.tracing.prelude import iterables as loops
from jitmlir.tracing.profiles import PLAIN_FACTORIES
from jitmlir.tracing.python import iteration, objects, operators
from jitmlir.tracing.python.iterables import is_at_hand
from jitmlir.tracing.registry import rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    AVal,
    Boxed,
    Generator,
    Lazy,
    Outside,
    Rows,
    attempt,
    class_of,
    kind_of,
    python_type,
)


def _as_items(t: Trace, iterable: AVal) -> Boxed:
    """An iterable that is used up at once, so that a list need not be real."""
    return streams.real(t, tuple(iterable) if type(iterable) is list else iterable)


def _real(kind: type, t: Trace, iterable: AVal = (), /, *others: AVal) -> AVal:
    if isinstance(iterable, Generator):
        return t.through(loops.collected, kind, iterable, *others)
    is_few = kind in (set, deque) and type(iterable) in (tuple, list) and others in ((), (None,))
    if is_few and (unboxed := rows.make(t, kind, t.site(t.frame.calling), iterable)):
        return unboxed
    source = _as_items(t, iterable)
    if kind in (set, frozenset, Counter):
        containers.leave_if_nan_may_recur(t, iterable)
    if kind is Counter and issubclass(python_type(source), dict):
        raise Unsupported("a Counter made of a dict")
    operands = [boxing.box(t, one) for one in (source, *others)]
    made = containers.made(
        t, kind, containers.slot(source), api.apply(t, kind, *operands, touches="iterator")
    )
    if kind in (set, frozenset, Counter):
        containers.require_plain(t, containers.slot(made))
    return made


_kind: type
for _kind in (set, frozenset, Counter):
    rule(_kind, takes_unions=True)(functools.partial(_real, _kind))
rule(deque, takes_unions=True)(lambda t, iterable=(), maxlen=None: _real(deque, t, iterable, maxlen))


def _sequence(kind: type, t: Trace, iterable: AVal = (), /) -> AVal:
    if streams.is_stream(iterable) or (streams.is_long(iterable) and t.may_leave_to_run_time):
        return _real(kind, t, iterable)
    if not is_at_hand(t, iterable):
        return t.through(loops.as_list if kind is list else loops.as_tuple, iterable)
    items = iteration.unrolled(t, iterable)
    return t.heap.add(items) if kind is list else tuple(items)


for _kind in (list, tuple):
    rule(_kind, takes_unions=True)(functools.partial(_sequence, _kind))


@rule(dict, takes_unions=True)
def dict_(t: Trace, source: AVal = MISSING, /, **items: AVal) -> AVal:
    if type(known := outside.opened(t, {} if source is MISSING else source)) is dict:
        return t.heap.add(known | items)
    if items:
        raise Unsupported("a dict made of items and keywords")
    if not (containers.is_real(source) and issubclass(python_type(source), dict)):
        return t.through(loops.as_dict, source)
    made = containers.made(
        t, dict, containers.slot(source), api.apply(t, dict, streams.real(t, source).value)
    )
    containers.slot(made, "values").absorb(containers.slot(source, "values"))
    return made


rule(OrderedDict)(lambda t: containers.made(t, OrderedDict, None, api.apply(t, OrderedDict)))


@rule(defaultdict)
def defaultdict_(t: Trace, factory: AVal, /) -> Boxed:
    if not any(factory is plain for plain in PLAIN_FACTORIES):
        raise Unsupported("a defaultdict whose factory is not a built-in type")
    made = containers.made(t, defaultdict, None, api.apply(t, defaultdict, api.constant(t, factory)))
    containers.slot(made, "values").see(factory())
    return made


# The methods that need no real container.


def _append(t: Trace, items: AVal, item: AVal, /) -> None:
    try:
        t.heap.will_mutate(items)
    except Unsupported as problem:
        problem.remedy = frozenset(rows.lessons_for(problem.remedy, item))
        raise
    items.append(item)


def _extend(t: Trace, items: AVal, more: AVal, /) -> None:
    t.heap.will_mutate(items)
    items.extend(iteration.unrolled(t, more))


def _pop(t: Trace, items: AVal, position: AVal = -1, /) -> AVal:
    t.heap.will_mutate(items)
    return attempt(items.pop, objects.key_of(t, position))


def _index(t: Trace, items: AVal, item: AVal, /) -> int:
    for position, other in enumerate(outside.opened(t, items)):
        is_equal = other is item or operators.truth(t, operators.binary(t, ast.Eq, other, item))
        if not isinstance(is_equal, bool) or kind_of(item) not in (None, int):
            raise Unsupported("looking for an item whose position is only known at run time")
        if is_equal:
            return position
    raise WillRaise("there is no such item")


def _get(t: Trace, mapping: AVal, key: AVal, default: AVal = None, /) -> AVal:
    key = objects.key_of(t, key)
    found = (
        outside.item(t, mapping, key) if isinstance(mapping, Outside) else attempt(mapping.get, key, MISSING)
    )
    return default if found is MISSING else found


def _copy(t: Trace, container: AVal, /) -> AVal:
    return t.heap.add(copy.copy(outside.opened(t, container)))


_AT_TRACE_TIME: dict[tuple[type, str], Callable[..., AVal]] = {
    (list, "append"): _append,
    (list, "extend"): _extend,
    (list, "pop"): _pop,
    (list, "index"): _index,
    (tuple, "index"): _index,
    (list, "copy"): _copy,
    (dict, "copy"): _copy,
    (dict, "get"): _get,
}


def _method(kind: type, name: str, t: Trace, container: AVal, /, *args: AVal) -> AVal:
    signature = containers.METHODS[kind][name]
    takes_items = signature.parameters == "items" and len(args) == 1
    if takes_items and isinstance(args[0], Generator):
        one_by_one = {"extend": "append", "extendleft": "appendleft", "update": "add"}[name]
        return t.through(loops.extend, container, args[0], one_by_one)
    if isinstance(container, Rows):
        return rows.invoke(t, name, container, *args)
    if containers.is_real(container):
        args = (_as_items(t, args[0]),) if takes_items else args
        return containers.invoke(t, getattr(python_type(container), name), signature, container, *args)
    if (kind, name) not in _AT_TRACE_TIME or (isinstance(container, Outside) and signature.writes):
        raise Unsupported(
            Code.MUTATION.of(f"{kind.__name__} from outside the function")
            if isinstance(container, Outside)
            else f"{kind.__name__}.{name}"
        )
    return t.call(t, registry.Rule(_AT_TRACE_TIME[kind, name], takes_unions=True), [container, *args], {})


def _function(function: AVal, t: Trace, container: AVal, /, *args: AVal) -> AVal:
    signature = containers.FUNCTIONS[function]
    if isinstance(container, Rows) and container.kind is list:
        return rows.invoke(t, function.__name__, container, *args)
    if isinstance(container, Outside) and class_of(container) is list and not signature.writes:
        container = containers.for_reading(t, container)
    if not (containers.is_real(container) and class_of(container) is list):
        raise Unsupported(Code.CALL.of(function.__name__)).unless_real(containers.remedy(t, container))
    return containers.invoke(t, function, signature, container, *args)


def _sort(t: Trace, items: AVal, /, *, key: AVal = None, reverse: AVal = False) -> None:
    if key is None and containers.is_real(items):
        containers.sort(t, items, reverse)
    elif key is None and isinstance(items, Rows):
        raise rows.must_be_real(items)
    else:
        t.through(loops.sort, items, key, reverse)


def _view(name: str, t: Trace, mapping: AVal, /) -> AVal:
    return (
        streams.view(t, mapping, name) if isinstance(mapping, Boxed) else Lazy(getattr(dict, name), mapping)
    )


def _declare(kind: type, name: str, function: Callable[..., AVal]) -> None:
    registry.entry(kind, name).rule = registry.Rule(function, takes_unions=True)


for _kind in (list, tuple, deque, set, dict):
    for _name in containers.METHODS[_kind]:
        _declare(_kind, _name, functools.partial(_method, _kind, _name))
for _name in ("keys", "values", "items"):
    _declare(dict, _name, functools.partial(_view, _name))
for _one in containers.FUNCTIONS:
    rule(_one, takes_unions=True)(functools.partial(_function, _one))
_declare(list, "sort", _sort)
_declare(dict, "update", lambda t, mapping, other, /: t.through(loops.update, mapping, other))
