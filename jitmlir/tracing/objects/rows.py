"""Containers of numbers, or of tuples of them, that the traced code makes and keeps to itself.

Their items are stored unboxed, in rows of one type. Whatever else is asked of one, the next trace makes it a
real container instead.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from jitmlir.dialects.expansion import Expander
from jitmlir.ir import types
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Value
from jitmlir.support.reasons import Unsupported
from jitmlir.tracing import exits
from jitmlir.tracing.objects import api
from jitmlir.tracing.profiles import LONGEST_RECORD
from jitmlir.tracing.python import numbers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    INT_MAX,
    INT_MIN,
    Array,
    AVal,
    Rows,
    Scalar,
    integer,
    is_concrete,
    is_huge_int,
    kind_of,
    python_type,
)

_FIRST_BYTES = 256


def _boxed(site: object) -> object:
    return site, "boxed"


def must_be_real(*containers: Rows) -> Unsupported:
    return Unsupported("this use of a container of numbers").unless_real(
        _boxed(one.site) for one in containers
    )


def type_of(item: AVal) -> type | tuple[type, ...] | None:
    """That of an item which can be a row."""
    parts = item if type(item) is tuple else (item,)
    kinds = tuple(kind for part in parts if (kind := kind_of(part)) and not is_huge_int(part))
    fits = all(np.dtype(kind).char in "fd" or np.can_cast(kind, np.int64) for kind in kinds)
    if not (fits and 0 < len(parts) == len(kinds) <= LONGEST_RECORD):
        return None
    return kinds if type(item) is tuple else kinds[0]


def lessons_for(sites: Iterable[object], item: AVal) -> set[object]:
    """What makes the lists of these sites able to hold such an item."""
    return {key for site in sites for key in ([site] if type_of(item) else [site, _boxed(site)])}


def make(t: Trace, kind: type, site: object, items: Sequence[AVal]) -> Rows | None:
    if (
        _boxed(site) in t.lessons.real
        or len({type_of(item) for item in items} - {t.lessons.rows.get(site)}) > 1
    ):
        return None
    if not all(map(type_of, items)):
        return None
    made = t.heap.add(
        Rows(kind, site, api.apply(t, bytearray, api.constant(t, _FIRST_BYTES), compares=False))
    )
    t.heap.sites[id(made)] = {_boxed(site)}
    for item in items:
        _do(t, made, "add" if kind is set else "append", *_row(t, made, item))
    return made


def _kinds(t: Trace, rows: Rows) -> tuple[type, ...]:
    if (found := t.lessons.rows.get(rows.site)) is None:
        raise must_be_real(rows)
    return found if isinstance(found, tuple) else (found,)


def _is_float(kind: type) -> bool:
    return np.dtype(kind).kind == "f"


def _do(t: Trace, rows: Rows, does: str, *operands: Value) -> Value:
    columns = "".join("if"[_is_float(kind)] for kind in _kinds(t, rows))
    return t.b.value("py.rows", (rows.value, *operands), types.INDEX, does=does, columns=columns)


def _is_an_object(t: Trace, value: AVal) -> bool:
    """Whether it is a tuple, or may be a NaN, that exists already and so has an identity to keep."""
    if type(value) is not tuple and not _is_float(python_type(value)):
        return False
    if id(value) in t.origins:
        return True
    return bool(value != value) if is_concrete(value) else t.original_of(value) is not None


def _row(t: Trace, rows: Rows, item: AVal) -> list[Value]:
    found = type_of(item)
    if found is None or t.lessons.rows.setdefault(rows.site, found) != found:
        raise must_be_real(rows)
    if rows.kind is set and any(map(_is_float, _kinds(t, rows))):  # which are equal by more than their bits
        raise must_be_real(rows)
    parts = item if type(item) is tuple else (item,)
    if _is_an_object(t, item) or any(
        _is_float(python_type(part)) and _is_an_object(t, part) for part in parts
    ):
        raise must_be_real(rows)
    return [t.b.cast(t.ir(x), types.FLOAT64 if _is_float(python_type(x)) else types.INT64) for x in parts]


def item_at(t: Trace, rows: Rows, position: Extent) -> AVal:
    kinds, op = _kinds(t, rows), _do(t, rows, "get", t.b.apply(position)).op
    assert op is not None
    op.results.clear()
    words = [op.add_result(types.scalar(types.FLOAT64 if _is_float(kind) else types.INT64)) for kind in kinds]
    parts = tuple(
        integer(t.b.symbol(word, (INT_MIN,), (INT_MAX,)))
        if kind is int
        else Scalar(kind, t.b.cast(word, np.dtype(kind)))
        for kind, word in zip(kinds, words, strict=True)
    )
    return parts if isinstance(t.lessons.rows[rows.site], tuple) else parts[0]


def length(t: Trace, rows: Rows) -> Extent:
    count = t.b.value(
        "py.rows", (rows.value,), types.INDEX, does="length", columns="i" * (rows.kind is not set)
    )
    return t.b.symbol(count, (0,), (2**40,))


def _raise_if(t: Trace, rows: Rows, condition: Value) -> None:
    if t.tries:  # where only a real container's error is caught in machine code
        raise must_be_real(rows)
    exits.raise_through_python_if(t, condition, "there is no such item")


def _position(t: Trace, rows: Rows, key: AVal) -> Extent:
    if rows.kind is set or not numbers.is_integer(key) or is_huge_int(key):
        raise must_be_real(rows)
    b, at, count = t.b, numbers.extent(t, key), length(t, rows)
    counted = Expander(b).where(b.compare("slt", at, 0), b.apply(at + count), b.apply(at))
    _raise_if(t, rows, api.compare(t, "uge", counted, count))
    return b.symbol(counted, (0,), (count - 1,))


def get_item(t: Trace, rows: Rows, key: AVal) -> AVal:
    return item_at(t, rows, _position(t, rows, key))


def set_item(t: Trace, rows: Rows, key: AVal, item: AVal) -> None:
    row = _row(t, rows, item)
    _do(t, rows, "set", t.b.apply(_position(t, rows, key)), *row)


def contains(t: Trace, rows: Rows, item: AVal) -> Scalar:
    if rows.kind is not set:
        raise must_be_real(rows)
    return Scalar(bool, api.compare(t, "ne", _do(t, rows, "has", *_row(t, rows, item)), 0))


#: For each method or function that takes an item: what it does. For each that gives one: from where, too.
_PUTS = {"append": "append", "heappush": "push", "add": "add"}
_TAKES = {"pop": (-1, "drop"), "popleft": (0, "drop_first"), "heappop": (0, "drop_least")}


def invoke(t: Trace, name: str, rows: Rows, *args: AVal) -> AVal:
    if name in _PUTS and len(args) == 1:
        row = _row(t, rows, *args)
        for number in (x for x in row if name == "heappush" and x.dtype.kind == "f"):
            exits.side_exit_if(
                t, t.b.elementwise("np.not_equal", (number, number), types.BOOL), "a NaN in a heap"
            )
        _do(t, rows, _PUTS[name], *row)
        return None
    if name not in _TAKES or args:
        raise must_be_real(rows)
    item = get_item(t, rows, _TAKES[name][0])
    _do(t, rows, _TAKES[name][1])
    return item


def as_array(t: Trace, rows: Rows) -> Array:
    kinds, count = _kinds(t, rows), length(t, rows)
    dtype, is_flat = np.dtype(kinds[0]), not isinstance(t.lessons.rows[rows.site], tuple)
    if rows.kind is set or any(np.dtype(kind) != dtype for kind in kinds):
        raise must_be_real(rows)
    if not (is_flat and dtype == types.FLOAT64):  # as an array of nothing is
        with exits.when(t, t.b.compare("eq", count, 0)):
            exits.mispredict(t, can_learn=False)
    result = Array.of(t.b.alloc(dtype, (count,) if is_flat else (count, len(kinds))), dtype)
    with t.b.loop(count) as position:
        item = item_at(t, rows, position)
        for column, number in enumerate([item] if is_flat else item):
            t.b.store(t.ir(number), result.access.through((position, column)[: result.ndim]))
    return result
