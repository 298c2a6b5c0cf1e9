"""Real iterators, for loops over containers that are too long to unroll, or known only at run time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import cast

from jitmlir.ir.core import Value
from jitmlir.support.reasons import Unsupported
from jitmlir.tracing import outside
from jitmlir.tracing.numpy import arrays
from jitmlir.tracing.objects import api, boxing, containers, rows, separation
from jitmlir.tracing.profiles import Guess, Profile
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    CONTAINERS,
    Array,
    AVal,
    Boxed,
    Lazy,
    Outside,
    Rows,
    Unread,
    class_of,
    is_users_class,
    python_type,
)

#: The most items of an outside container for which a loop is unrolled: if they are objects, and if not.
_FEW_OBJECTS, _FEW_ITEMS = 8, 64

_VIEWS = {"keys": ("items",), "values": ("values",), "items": ("items", "values")}


def is_stream(value: AVal) -> bool:
    """Whether it is a real container, or a view of or an iterator over some."""
    return containers.is_real(value) or (isinstance(value, Boxed) and value.is_ours and _is_iterator(value))


def _is_iterator(value: Boxed) -> bool:
    return value.guess is not None and not is_users_class(value.guess.kind)


def notices_changes(value: AVal) -> bool:
    """Whether an iterator over it raises if it has changed size since that was made."""
    if isinstance(value, Lazy):
        return value.function in (dict.keys, dict.values, dict.items)
    return type(value) is dict or (
        (class_of(value) is dict or is_stream(value)) and class_of(value) not in (list, tuple)
    )


def is_long(value: AVal) -> bool:
    """Whether it is, or runs over, an outside container that is best not read item by item."""
    if isinstance(value, Lazy):
        return any(map(is_long, value.arguments))
    if not isinstance(value, Outside) or class_of(value) not in (list, dict, tuple):
        return False
    found = value.source.value
    first = next(iter(found.values() if type(found) is dict else found), None)
    holds_objects = is_users_class(type(first)) or type(first) in CONTAINERS
    return len(found) > (_FEW_OBJECTS if holds_objects else _FEW_ITEMS)


def _made(t: Trace, item: Value, kind: type, *parts: Profile) -> Boxed:
    """An iterable whose items are of one profile, or else tuples of several."""
    guess = Guess(t.lessons, kind)
    if len(parts) == 1 and kind is not zip:
        guess.slot("items").absorb(parts[0])
    else:
        record = Guess(t.lessons, tuple, len(parts))
        for position, part in enumerate(parts):
            record.slot(position).absorb(part)
        guess.slot("items").add(record)
    return Boxed(item, guess, is_ours=True)


def view(t: Trace, mapping: Boxed, name: str) -> Boxed:
    kind = python_type(mapping)
    separation.watch(t, mapping, writes=False)
    made = api.apply(t, getattr(kind, name), mapping.value, compares=False)
    return _made(
        t, made, type(getattr(kind(), name)()), *(containers.slot(mapping, one) for one in _VIEWS[name])
    )


def adapted(t: Trace, function: AVal, *arguments: AVal) -> Boxed:
    """`enumerate`, `zip` or `reversed`."""
    count = len(arguments) if function is zip else 1
    iterables = [real(t, argument) for argument in arguments[:count]]
    made = api.apply(
        t, function, *(boxing.box(t, one) for one in (*iterables, *arguments[count:])), compares=False
    )
    counter = [t.lessons.profile(t.lessons.guess(int))] * (function is enumerate)
    return _made(t, made, function, *counter, *map(containers.slot, iterables))


def real(t: Trace, iterable: AVal) -> Boxed:
    """The same items, as something that the C API can run over."""
    if isinstance(iterable, Rows):
        raise rows.must_be_real(iterable)
    if is_stream(iterable):
        separation.watch(t, iterable, writes=False)
        return cast(Boxed, iterable)
    if isinstance(iterable, Outside) and class_of(iterable) in CONTAINERS:
        return real(t, containers.for_reading(t, iterable))
    if isinstance(iterable, Lazy) and iterable.function in (dict.keys, dict.values, dict.items):
        return view(t, real(t, *iterable.arguments), iterable.function.__name__)
    if (
        isinstance(iterable, Lazy)
        and iterable.function in (enumerate, zip, reversed)
        and not iterable.consumed
    ):
        t.heap.will_mutate(iterable)
        iterable.consumed = True
        return adapted(t, iterable.function, *iterable.arguments)
    if isinstance(iterable, Array) and iterable.ndim > 1:
        items = boxing.describe(t, arrays.part(iterable, 0), t.lessons.profile())
    elif isinstance(iterable, Array) and iterable.ndim:
        items = t.lessons.profile(t.lessons.guess(iterable.dtype.type))
    elif isinstance(iterable, range) or (isinstance(iterable, Lazy) and iterable.function is range):
        items = t.lessons.profile(t.lessons.guess(int))
    elif isinstance(iterable, tuple | list | dict):
        return _made(t, boxing.box(t, iterable), type(iterable), containers.items_of(t, iterable))
    else:
        raise Unsupported(outside.unfit("iterating over {}", iterable))
    return _made(t, boxing.box(t, iterable), Iterable, items)


def iterator(t: Trace, iterable: AVal) -> Boxed:
    source = real(t, iterable)
    return _made(t, api.checked_call(t, "PyObject_GetIter", source.value), Iterator, containers.slot(source))


def next_item(t: Trace, stream: Boxed) -> tuple[Value, Unread]:
    """Whether the iterator has ended, and if not its item. It may run over arrays."""
    item = api.call(t, "PyIter_Next", stream.value, may_fail=True, touches="iterator")
    return api.is_null(t, item), Unread(item, containers.slot(stream))


def check_ending(t: Trace) -> None:
    """An iterator also ends if its dict or set has changed size."""
    api.throw_if(t, api.compare(t, "ne", api.ask(t, "PyErr_Occurred"), 0))
