"""Real lists, tuples, dicts, sets and deques, which machine code works on in place through the C API."""

from __future__ import annotations

import bisect
import enum
import functools
import heapq
import operator
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Value
from jitmlir.ir.types import BOOL
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import constants, exits, joins, outside
from jitmlir.tracing.objects import api, boxing, separation
from jitmlir.tracing.profiles import CONSTANT_KINDS, PLAIN_FACTORIES, Guess, Profile
from jitmlir.tracing.python import numbers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    CONTAINERS,
    PYTHON_NUMBERS,
    AVal,
    Boxed,
    Outside,
    Scalar,
    Union,
    Unread,
    children,
    class_of,
    is_huge_int,
    is_users_class,
    kind_of,
    python_type,
    rebuilt,
)

_SEQUENCES = (list, tuple, deque)
_SETS = (set, frozenset)
_DEEPEST_KEY = 4
_COMPARISONS = ("__hash__", "__eq__", "__lt__", "__gt__")


def is_real(value: AVal) -> bool:
    return isinstance(value, Boxed) and class_of(value) in CONTAINERS


def is_at_trace_time(value: AVal) -> bool:
    """Whether it is a container whose items the tracer holds one by one."""
    return type(value) in (list, dict) or (isinstance(value, Outside) and class_of(value) in (list, dict))


def remedy(t: Trace, *values: AVal) -> set[object]:
    """The lessons that would make these real."""
    return {
        key
        for value in filter(is_at_trace_time, values)
        for key in (
            [id(value.source.value)] if isinstance(value, Outside) else t.heap.sites.get(id(value), ())
        )
    }


@contextmanager
def unless_real(t: Trace, *values: AVal) -> Iterator[None]:
    """What the body cannot do to these containers while tracing, it may do once they are real."""
    try:
        yield
    except Unsupported as problem:
        if t.tries or not isinstance(problem, WillRaise):
            problem.unless_real(remedy(t, *values))
        raise


def for_reading(t: Trace, container: Outside) -> Boxed:
    """A view of an outside container, whose items are fetched when they are needed."""
    source = container.source
    if type(source.value) is list and source.value:  # so that a list of other things gets its own version
        t.guards.check("type", t.guards.fetch(source, "list_item", 0))
    t.lessons.declined_to_unroll = True
    return Boxed(api.held(t, source), t.lessons.guess_from(source.value))


def slot(container: Boxed, name: str = "items") -> Profile:
    assert container.guess is not None
    return container.guess.slot(name)


def _is_mapping(container: AVal) -> bool:
    return issubclass(python_type(container), dict)


def _is_plain(t: Trace, profile: Profile, depth: int = 0, peeks: bool = False) -> bool:
    """Whether hashing and comparing these runs none of the user's code."""

    def holds(guess: Guess) -> bool:
        kind = guess.kind
        if kind in CONTAINERS or issubclass(kind, tuple):
            names: Sequence[str | int] = ["items"] if guess.length is None else range(guess.length)
            is_flat = depth < _DEEPEST_KEY and not issubclass(kind, dict)
            return is_flat and all(_is_plain(t, guess.slot(name), depth + 1, peeks) for name in names)
        if issubclass(kind, enum.Enum):
            return all(getattr(getattr(kind, name), "__module__", "enum") == "enum" for name in _COMPARISONS)
        if is_users_class(kind):
            return all(
                outside.special_method(t, kind, name) is getattr(object, name) for name in _COMPARISONS
            )
        return kind in (*PYTHON_NUMBERS, str, bytes) or issubclass(
            kind, (np.number, np.bool_, *CONSTANT_KINDS)
        )

    return (
        all(map(holds, profile.peek()))
        if peeks
        else all(map(holds, profile.read())) and not profile.root.has_unknowns
    )


def require_plain(t: Trace, profile: Profile) -> None:
    if not _is_plain(t, profile):
        raise Unsupported("hashing or ordering objects that have their own way to")


def _require_plain_items(t: Trace, container: Boxed) -> None:
    """A later call may be given a sequence of other things, which its first item shows."""
    require_plain(t, slot(container))
    if not container.is_ours and class_of(container) in _SEQUENCES:

        def look() -> None:
            boxing.unbox(t, get_item(t, container, 0))

        joins.branch(t, t.b.compare("sgt", length(t, container), 0), look, lambda: None)


def as_key(t: Trace, value: AVal) -> Value:
    """Box what is to be hashed or looked for."""
    item = boxing.box(t, value)
    require_plain(t, boxing.describe(t, value, t.lessons.profile()))
    leave_if_nan_may_recur(t, value)
    return item


def leave_if_nan_may_recur(t: Trace, value: AVal) -> None:
    """A NaN is found by its identity, which it loses when it is carried round a loop."""
    for part in children(value):
        leave_if_nan_may_recur(t, part)
    for _, case in value.cases() if isinstance(value, Union) else ():
        leave_if_nan_may_recur(t, case)
    if isinstance(value, Scalar) and isinstance(number := value.value, Value) and number.dtype.kind in "fc":
        loop = next((join.unifier for join in reversed(t.joins) if join.unifier.is_loop), None)
        if number.op is None or number.op.regions or (loop and loop.is_old(number)):
            is_nan = t.b.elementwise("np.not_equal", (number, number), BOOL)
            exits.side_exit_if(t, is_nan, "a NaN that a container may hold already")


def _new_key(t: Trace, container: Boxed, key: AVal) -> Value:
    item = as_key(t, key)
    boxing.describe(t, key, slot(container))
    return item


def _touch(t: Trace, container: Boxed, writes: bool) -> str:
    """Gives what a call on it touches."""
    if issubclass(python_type(container), (dict, *_SETS)) and not _is_plain(t, slot(container), peeks=True):
        raise Unsupported("a dict or a set of keys that have their own way to compare")
    if writes:
        slot(container, "values" if _is_mapping(container) else "items").require_no_finalisers()
    separation.watch(t, container, writes)
    return "containers" if writes else "nothing"


def length(t: Trace, container: Boxed) -> Extent:
    _touch(t, container, writes=False)
    return t.b.symbol(api.ask(t, "PyObject_Size", container.value), (0,), (2**48,))


def _is_index(container: Boxed, key: AVal) -> bool:
    return class_of(container) in _SEQUENCES and numbers.is_integer(key) and not is_huge_int(key)


def made(t: Trace, kind: type, items: Profile | None, item: Value) -> Boxed:
    """A container that the current call has made."""
    guess = t.lessons.guess(kind, t.site(t.frame.calling))
    if items is not None:
        guess.slot("items").absorb(items)
    return Boxed(item, guess, is_ours=True)


def like(t: Trace, item: Value, model: Boxed) -> Boxed:
    """A new container that holds the same sort of things."""
    return Boxed(item, model.guess, is_ours=True)


def get_item(t: Trace, container: Boxed, key: AVal) -> AVal:
    kind = python_type(container)
    if _is_index(container, key):
        found = api.checked_call(t, "PySequence_GetItem", container.value, numbers.extent(t, key))
        return Unread(found, slot(container))
    if kind in _SEQUENCES and isinstance(key, slice):
        return like(t, api.checked_call(t, "PyObject_GetItem", container.value, as_slice(t, key)), container)
    if not _is_mapping(container):
        raise Unsupported(outside.unfit("{} as a subscript of a Python container", key))
    if kind is defaultdict:
        _require_plain_factory(container)
        boxing.describe(t, key, slot(container))
    if kind is Counter:
        slot(container, "values").see(0)
    touches = _touch(t, container, writes=kind is defaultdict)
    found = api.checked_call(t, "PyObject_GetItem", container.value, as_key(t, key), touches=touches)
    return Unread(found, slot(container, "values"))


def _require_plain_factory(container: Boxed) -> None:
    assert container.guess is not None
    for sample in container.guess.root.samples.values():
        if not any(sample.default_factory is plain for plain in (None, *PLAIN_FACTORIES)):
            raise Unsupported("a defaultdict whose factory is not a built-in type")


def as_slice(t: Trace, key: slice) -> Value:
    return boxing.box(t, rebuilt(key, lambda part: part if part is None else numbers.index(t, part)))


def set_item(t: Trace, container: Boxed, key: AVal, value: AVal) -> None:
    if _is_index(container, key):
        symbol, at = "PySequence_SetItem", t.b.apply(numbers.extent(t, key))
    elif _is_mapping(container):
        symbol, at = "PyObject_SetItem", _new_key(t, container, key)
    else:
        raise Unsupported(Code.ITEM_STORE.of(outside.describe(container)))
    item = boxing.store(t, value, slot(container, "values" if _is_mapping(container) else "items"))
    api.checked_ask(t, symbol, container.value, at, item, touches=_touch(t, container, writes=True))


def delete_item(t: Trace, container: Boxed, key: AVal) -> None:
    at = as_slice(t, key) if isinstance(key, slice) else as_key(t, key)
    api.checked_ask(t, "PyObject_DelItem", container.value, at, touches=_touch(t, container, writes=True))


def contains(t: Trace, container: Boxed, value: AVal) -> Scalar:
    operands = container.value, as_key(t, value)
    _touch(t, container, writes=False)
    if class_of(container) in _SEQUENCES:
        _require_plain_items(t, container)
    return Scalar(bool, api.compare(t, "ne", api.checked_ask(t, "PySequence_Contains", *operands), 0))


def sort(t: Trace, items: Boxed, reverse: AVal) -> None:
    _require_plain_items(t, items)
    method = functools.partial(list.sort, reverse=constants.constant(t, reverse, "reverse="))
    api.apply(t, method, items.value, touches=_touch(t, items, writes=True))


def unpacked(t: Trace, container: Boxed, count: int) -> tuple[AVal, ...]:
    if class_of(container) not in _SEQUENCES:
        raise Unsupported(outside.unfit("unpacking {}", container))
    differs = t.b.compare("ne", length(t, container), count)
    exits.raise_through_python_if(t, differs, "the wrong number of values to unpack")
    return tuple(boxing.unbox(t, get_item(t, container, position)) for position in range(count))


def operate(t: Trace, function: Callable[..., Any], left: AVal, right: AVal, in_place: bool = False) -> AVal:
    """An operator, one of whose operands is a real container or a string."""
    name, model = function.__name__, left if isinstance(left, Boxed) else right
    other, kind = right if model is left else left, python_type(model)
    if name in ("eq", "ne", "lt", "le", "gt", "ge"):
        answer = api.apply(t, function, as_key(t, left), as_key(t, right))
        return Scalar(bool, api.is_same(t, answer, api.constant(t, True)))
    is_repeat = name == "mul" and kind in _SEQUENCES and kind_of(other) is int
    is_join = (name == "add" and kind in (*_SEQUENCES, str)) or (
        name in ("or_", "and_", "sub", "xor") and kind in _SETS
    )
    if not (is_repeat or (is_join and python_type(other) is kind)):
        raise Unsupported(outside.unfit("an operator on {}", model))
    operands = [boxing.box(t, operand) for operand in (left, right)]
    if is_join and kind is not str:
        slot(model).absorb(items_of(t, other))
    if in_place and model is left:
        function = getattr(operator, f"i{name.rstrip('_')}")
        return Boxed(api.apply(t, function, *operands, touches=_touch(t, model, writes=True)), model.guess)
    return Boxed(api.apply(t, function, *operands), model.guess, is_ours=kind is list)


def items_of(t: Trace, container: AVal) -> Profile:
    """What the items of a container, real or not, may be."""
    if isinstance(container, Outside):
        container = for_reading(t, container)
    if isinstance(container, Boxed):
        return slot(container)
    profile = t.lessons.profile()
    for item in container:
        boxing.describe(t, item, profile)
    return profile


class Signature(NamedTuple):
    """What a method does with each of its arguments, what it gives, and whether it changes its container."""

    parameters: str
    result: str
    writes: bool = True
    compares: bool = False  # the items with each other, or with an argument


_OF_LISTS_AND_DEQUES = {
    "append": Signature("item", "none"),
    "insert": Signature("int item", "none"),
    "pop": Signature("int", "item"),
    "extend": Signature("items", "none"),
    "remove": Signature("key", "none", compares=True),
    "reverse": Signature("", "none"),
    "clear": Signature("", "none"),
    "copy": Signature("", "copy", writes=False),
}
_OF_SEQUENCES = {
    "index": Signature("key int int", "int", writes=False, compares=True),
    "count": Signature("key", "int", writes=False, compares=True),
}
_OF_DEQUES = {
    "appendleft": Signature("item", "none"),
    "popleft": Signature("", "item"),
    "extendleft": Signature("items", "none"),
    "rotate": Signature("int", "none"),
}
_OF_SETS = {
    "add": Signature("new_key", "none"),
    "discard": Signature("key", "none"),
    "remove": Signature("key", "none"),
    "pop": Signature("", "item"),
    "update": Signature("items", "none", compares=True),
    "clear": Signature("", "none"),
    "copy": Signature("", "copy", writes=False),
}
_OF_DICTS = {
    "get": Signature("key default", "value", writes=False),
    "pop": Signature("key default", "value"),
    "setdefault": Signature("new_key value", "value"),
    "clear": Signature("", "none"),
    "copy": Signature("", "copy", writes=False),
}
METHODS: dict[type, dict[str, Signature]] = {
    list: _OF_LISTS_AND_DEQUES | _OF_SEQUENCES,
    deque: _OF_LISTS_AND_DEQUES | _OF_SEQUENCES | _OF_DEQUES,
    tuple: _OF_SEQUENCES,
    set: _OF_SETS,
    dict: _OF_DICTS,
}

#: Functions whose first argument is a list.
FUNCTIONS: dict[Callable[..., Any], Signature] = {
    heapq.heappush: Signature("item", "none", compares=True),
    heapq.heappop: Signature("", "item", compares=True),
    heapq.heapify: Signature("", "none", compares=True),
    heapq.heappushpop: Signature("item", "item", compares=True),
    heapq.heapreplace: Signature("item", "item", compares=True),
    bisect.bisect_left: Signature("key int int", "int", writes=False, compares=True),
    bisect.bisect_right: Signature("key int int", "int", writes=False, compares=True),
    bisect.insort_left: Signature("item int int", "none", compares=True),
    bisect.insort_right: Signature("item int int", "none", compares=True),
}

#: Where the C API has a quicker way than a call to the method.
_DIRECT = {list.append: "PyList_Append", set.add: "PySet_Add"}


def invoke(t: Trace, function: AVal, signature: Signature, container: Boxed, *args: AVal) -> AVal:
    """Call a method or a function on a real container. An "items" argument must be real too."""
    roles, result = signature.parameters.split(), t.lessons.profile()
    if len(args) > len(roles):
        raise Unsupported(f"{function.__name__} with these arguments")
    if len(args) == 1 and function.__name__ in ("get", "setdefault"):
        args = (*args, None)

    def passed(role: str, value: AVal) -> Value:
        if role in ("item", "value", "default"):
            slots = {"item": lambda: slot(container), "value": lambda: slot(container, "values")}
            return boxing.store(t, value, slots.get(role, lambda: result)())
        if role == "items":
            slot(container).absorb(slot(value))
        if role in ("key", "new_key"):
            return _new_key(t, container, value) if role == "new_key" else as_key(t, value)
        return boxing.box(t, numbers.index(t, value) if role == "int" else value)

    operands = [container.value, *map(passed, roles, args)]
    if signature.compares:
        _require_plain_items(t, container)
    touches = _touch(t, container, signature.writes)
    if function in _DIRECT and len(args) == 1:
        api.checked_ask(t, _DIRECT[function], *operands, touches=touches)
        return None
    given = api.apply(t, function, *operands, touches=touches, compares=signature.compares)
    if signature.result == "value":
        values = slot(container, "values")
        result.add(*values.read(), *[None] * values.root.has_unknowns)
    elif signature.result == "int":
        result.add(t.lessons.guess(int))
    elif signature.result != "item":
        return None if signature.result == "none" else like(t, given, container)
    return Unread(given, slot(container) if signature.result == "item" else result)
