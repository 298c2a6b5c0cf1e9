"""From the tracer's values to real objects, and back by way of a guess that is checked."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from jitmlir.ir import frame, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import Value
from jitmlir.ir.types import DType
from jitmlir.support.reasons import Unsupported
from jitmlir.tracing import exits, joins, outside
from jitmlir.tracing.guards import Source
from jitmlir.tracing.objects import api, rows
from jitmlir.tracing.profiles import CONSTANT_KINDS, LONGEST_RECORD, Guess, Layout, Profile
from jitmlir.tracing.templates import as_call
from jitmlir.tracing.trace import Origin, Trace
from jitmlir.tracing.values import (
    INT_MAX,
    INT_MIN,
    Array,
    AVal,
    Boxed,
    Encoded,
    Lazy,
    Method,
    Outside,
    Reference,
    Rows,
    Scalar,
    Union,
    Unread,
    children,
    integer,
    is_complex,
    is_concrete,
    is_immutable,
    is_numpy_number,
    is_plain_tuple,
    is_users_class,
)

#: An object that may be any of more things than this, or lies deeper in tuples, is left as it is.
_MOST_GUESSES, _DEEPEST_TUPLE = 8, 3

_LARGEST_EXTENT = 2**40


def box(t: Trace, value: AVal) -> Value:
    if isinstance(value, Boxed):
        return value.value
    if isinstance(value, Outside):
        return api.held(t, value.source)
    if is_concrete(value) and is_immutable(value) and id(value) not in t.origins:
        return api.constant(t, value)
    if (item := t.original_of(value)) is None:
        t.remember(value, item := _new_box(t, value))
    return api.held(t, item) if isinstance(item, Source) else item


def _new_box(t: Trace, value: AVal) -> Value:
    if isinstance(value, Scalar):
        return _box_number(t, value)
    if isinstance(value, Array):
        operands = (t.buffer(value), t.condition(value.whole))
        return t.b.value("py.array", operands, types.OBJECT, writeable=value.writeable)
    if isinstance(value, Union):
        return box(t, joins.each_case(t, value, lambda one: Boxed(box(t, one), None)))
    if isinstance(value, tuple):
        if (origin := t.origins.get(id(value))) is None:
            return _new_tuple(t, value)
        is_new = api.is_null(t, origin.item)
        made = joins.branch(
            t, is_new, lambda: Boxed(_new_tuple(t, value), None), lambda: Boxed(origin.item, None)
        )
        return box(t, made)
    if isinstance(value, slice | Method | Encoded):
        value = Lazy(slice, *children(value)) if isinstance(value, slice) else as_call(value)
    if isinstance(value, Lazy) and t.heap.number(value) < 0:  # it has no state, as an iterator has
        return api.apply(t, value.function, *(box(t, argument) for argument in value.arguments))
    if isinstance(value, Rows):
        raise rows.must_be_real(value)
    name = getattr(value, "kind", type(value)).__name__.lower()
    problem = Unsupported(f"a {name} that is kept in a real container, or passed to Python")
    raise t.heap.unless_real(problem, value, *getattr(value, "kin", ()))


def _new_tuple(t: Trace, value: tuple[AVal, ...]) -> Value:
    items = api.call(t, "jitmlir_tuple", *(box(t, item) for item in value), listed=0)
    return items if type(value) is tuple else api.apply(t, tuple.__new__, box(t, type(value)), items)


def _box_number(t: Trace, number: Scalar) -> Value:
    kind, value = number.kind, t.ir(number)
    if kind in (int, bool):
        return api.call(
            t, "PyLong_FromLongLong" if kind is int else "PyBool_FromLong", t.b.cast(value, types.INT64)
        )
    if kind is float:
        return api.call(t, "PyFloat_FromDouble", value)
    if not is_complex(number):
        return api.call(t, "PyArray_Scalar", value, api.constant(t, np.dtype(kind)), 0, by_reference=True)
    value = t.b.cast(value, types.COMPLEX128)
    parts = (t.b.elementwise(name, (value,), types.FLOAT64) for name in ("complex.re", "complex.im"))
    plain = api.call(t, "PyComplex_FromDoubles", *parts)
    return plain if kind is complex else api.apply(t, kind, plain)


def store(t: Trace, value: AVal, profile: Profile) -> Value:
    """Box a value that is about to be put in a slot."""
    item = box(t, value)
    describe(t, value, profile)
    return item


def describe(t: Trace, value: AVal, profile: Profile) -> Profile:
    """Add to the profile all that the value may be."""
    lessons = t.lessons
    if isinstance(value, Unread):
        profile.absorb(value.profile)
    elif isinstance(value, Boxed):
        profile.add(value.guess)
    elif isinstance(value, Union):
        for _, case in value.cases():
            describe(t, case, profile)
    elif isinstance(value, Scalar):
        profile.add(lessons.guess(value.kind))
    elif isinstance(value, Array):
        profile.add(Guess(lessons, np.ndarray, value.ndim, _layout_of(t, value)))
    elif isinstance(value, tuple) and is_plain_tuple(type(value)):
        is_record = len(value) <= LONGEST_RECORD
        guess = Guess(lessons, type(value), len(value) if is_record else None)
        for position, item in enumerate(value):
            describe(t, item, guess.slot(position if is_record else "items"))
        profile.add(guess)
    elif isinstance(value, Outside) or is_concrete(value):
        profile.see(value.source.value if isinstance(value, Outside) else value)
    else:
        profile.add(None)
    return profile


def _dense_strides(t: Trace, shape: Index) -> Index:
    steps: Index = (1, *shape[:0:-1])
    return tuple(itertools.accumulate(steps, t.b.multiply))[::-1] if shape else ()


def _layout_of(t: Trace, array: Array) -> Layout:
    shape, strides = (
        tuple(n if isinstance(n, int) else None for n in x) for x in (array.shape, array.strides)
    )
    axes = zip(array.shape, array.strides, _dense_strides(t, array.shape), strict=True)
    is_dense = all(extent == 1 or stride == dense for extent, stride, dense in axes)
    return Layout(array.dtype, array.writeable, shape, strides, is_dense)


def made_at(t: Trace, site: object, container: list[AVal] | dict[AVal, AVal]) -> AVal:
    """A list or a dict that has just been made, which is real if an earlier trace found that it must be."""
    t.heap.sites[id(container)] = {site}
    if site not in t.lessons.real:
        return container
    if isinstance(container, list) and (unboxed := rows.make(t, list, site, container)):
        return unboxed
    guess = t.lessons.guess(type(container), site)
    if isinstance(container, list):
        items = [store(t, item, guess.slot("items")) for item in container]
        return Boxed(api.call(t, "jitmlir_list", *items, listed=0), guess, is_ours=True)
    made = api.call(t, "PyDict_New")
    for key, item in container.items():
        entry = store(t, key, guess.slot("items")), store(t, item, guess.slot("values"))
        api.checked_ask(t, "PyDict_SetItem", made, *entry)
    return Boxed(made, guess, is_ours=True)


def unbox(t: Trace, value: AVal, depth: int = 0) -> AVal:
    """What an `Unread` is. Python must be able to go on from here, since it may be none of the guesses."""
    if not isinstance(value, Unread):
        return value
    item, profile, guesses = value.value, value.profile, value.profile.read()
    if len(guesses) > _MOST_GUESSES or depth > _DEEPEST_TUPLE:
        return Boxed(item, None)

    def require(condition: Value) -> None:
        with exits.when(t, t.b.negated(condition)):
            exits.mispredict(t, profile.can_learn)

    def among(guesses: list[Guess]) -> AVal:
        if not guesses and not profile.root.has_unknowns:
            exits.mispredict(t, profile.can_learn)
        if not guesses:
            return Boxed(item, None)
        guess, *others = guesses
        matches, opened = _matches(t, item, guess), functools.partial(_opened, t, item, guess, require, depth)
        if others or profile.root.has_unknowns:
            return joins.branch(t, matches, opened, lambda: among(others))
        require(matches)
        return opened()

    result = among(guesses)
    if not isinstance(result, Reference):
        t.remember(result, item)
    return result


def _sample(guess: Guess) -> object:
    return next(iter(guess.root.samples.values()))


def _matches(t: Trace, item: Value, guess: Guess) -> Value:
    if layout := guess.layout:
        return _is_array(t, item, layout.dtype, len(layout.shape), layout.writeable)
    if issubclass(guess.kind, CONSTANT_KINDS):
        return api.is_same(t, item, api.constant(t, _sample(guess)))
    if guess.length is not None:
        length = api.ask(t, "jitmlir_tuple_length", item, api.constant(t, guess.kind))
        return api.compare(t, "eq", length, guess.length)
    return api.has_type(t, item, guess.kind)


def _opened(t: Trace, item: Value, guess: Guess, require: Callable[[Value], None], depth: int) -> AVal:
    kind: Any = guess.kind
    if guess.layout:
        return _array(t, item, guess.layout, require)
    if issubclass(kind, CONSTANT_KINDS):
        return outside.wrap(t, t.guards.constant(_sample(guess)))
    if guess.length is not None:
        parts = (api.call(t, "PyTuple_GetItem", item, n, gives="borrowed") for n in range(guess.length))
        items = [unbox(t, Unread(part, guess.slot(n)), depth + 1) for n, part in enumerate(parts)]
        unboxed = tuple.__new__(kind, items)
        if items:
            t.origins[id(unboxed)] = Origin(unboxed, item)
        return unboxed
    if kind is int:
        number = api.ask(t, "jitmlir_int", item)
        require(api.compare(t, "ne", number, INT_MIN))
        return integer(t.b.symbol(number, (INT_MIN + 1,), (INT_MAX,)))
    if kind is bool:
        return Scalar(bool, api.is_same(t, item, api.constant(t, True)))
    if kind in (complex, np.complex64, np.complex128):
        part = types.scalar(types.part_of(np.dtype(kind)))
        halves = [api.field(t, item, frame.PAYLOAD + n * part.dtype.itemsize, part) for n in range(2)]
        return Scalar(kind, t.b.elementwise("complex.create", halves, np.dtype(kind)))
    if kind is float or is_numpy_number(kind):
        return Scalar(kind, api.field(t, item, frame.PAYLOAD, types.scalar(np.dtype(kind))))
    if hasattr(kind, "__del__") and is_users_class(kind):
        raise Unsupported("an object with a finaliser, which machine code would keep alive")
    return Boxed(item, guess)


def _has_layout(t: Trace, item: Value, shape: Index, strides: Index, itemsize: int) -> Value:
    fits = api.ask(t, "jitmlir_has_layout", item, *shape, *(n * itemsize for n in strides), listed=1)
    return api.compare(t, "ne", fits, 0)


def _is_array(t: Trace, item: Value, dtype: DType, rank: int, writeable: bool) -> Value:
    facts = (api.constant(t, dtype), rank, int(writeable))
    return api.compare(t, "ne", api.ask(t, "jitmlir_is_array", item, *facts), 0)


def new_array(t: Trace, item: Value, dtype: DType, shape: Index) -> Array:
    """One that a function of NumPy's C API has just made, in C order."""
    base = t.b.value("py.buffer", (item,), types.memref(dtype, shape, _dense_strides(t, shape)))
    t.remember(array := Array.of(base, dtype, True), item)
    return array


def leave_if_reshaped(t: Trace, array: Array) -> None:
    """Python has had the array, and may have set its shape, its dtype or its flags."""
    item = box(t, array)
    reason = "an array that a call has reshaped"
    exits.side_exit_if(t, t.b.negated(_is_array(t, item, array.dtype, array.ndim, array.writeable)), reason)
    exits.side_exit_if(
        t, t.b.negated(_has_layout(t, item, array.shape, array.strides, array.dtype.itemsize)), reason
    )


def _array(t: Trace, item: Value, layout: Layout, require: Callable[[Value], None]) -> Array:
    b, size = t.b, layout.dtype.itemsize

    def extent(axis: int) -> Extent:
        return b.symbol(
            api.ask(t, "jitmlir_dimension", item, frame.ARRAY_SHAPE, axis), (0,), (_LARGEST_EXTENT,)
        )

    def stride(axis: int) -> Extent:
        operands = (
            api.ask(t, "jitmlir_dimension", item, frame.ARRAY_STRIDES, axis),
            b.apply(size.bit_length() - 1),
        )
        return b.symbol(b.elementwise("np.right_shift", operands), (-_LARGEST_EXTENT,), (_LARGEST_EXTENT,))

    shape = tuple(extent(axis) if n is None else n for axis, n in enumerate(layout.shape))
    if layout.is_dense:
        strides = _dense_strides(t, shape)
    else:
        strides = tuple(stride(axis) if n is None else n for axis, n in enumerate(layout.strides))
    require(_has_layout(t, item, shape, strides, size))
    base = b.value("py.buffer", (item,), types.memref(layout.dtype, shape, strides))
    return Array.of(base, layout.dtype, layout.writeable)
