"""Whatever can be looped over, as a count and a way to get each item."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from jitmlir.dialects.expansion import Expander
from jitmlir.ir.affine import Extent
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import exits, outside
from jitmlir.tracing.hints import fits_in_64_bits
from jitmlir.tracing.numpy import arrays
from jitmlir.tracing.prelude import iterables
from jitmlir.tracing.python import numbers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    INT_MAX,
    INT_MIN,
    Array,
    AVal,
    Encoded,
    Generator,
    Lazy,
    Reference,
    Symbolic,
    Union,
    attempt,
    integer,
)


class Items(NamedTuple):
    length: Extent  # may be negative, for none
    at: Callable[[AVal], AVal]
    of_objects: bool = False  # then positions must be known now
    check_unchanged: Callable[[], None] = lambda: None
    is_final: bool = False  # the library has written the loop as it should run


def items_of(t: Trace, iterable: AVal) -> Items:
    iterable = outside.opened(t, iterable)
    if isinstance(iterable, Array):
        if not iterable.ndim:
            raise WillRaise("iterating over a 0-d array")
        return Items(iterable.shape[0], lambda position: arrays.row(t, iterable, position))
    if isinstance(iterable, Encoded):
        return ADAPTERS[Encoded](t, iterable)
    if isinstance(iterable, range):
        return _range(t, iterable.start, iterable.stop, iterable.step)
    if isinstance(iterable, Lazy):
        if iterable.function is range:
            return _range(t, *iterable.arguments)
        if iterable.function in (dict.keys, dict.values, dict.items):
            return _of_dict(t, iterable.function, *iterable.arguments)
        if iterable.consumed:
            raise Unsupported(Code.ITERATOR.of("using an iterator twice"))
        t.heap.will_mutate(iterable)
        iterable.consumed = True
        return ADAPTERS[iterable.function](t, *iterable.arguments)
    if isinstance(iterable, Reference | Union | Generator):
        raise Unsupported(outside.unfit("iterating over {}", iterable))
    if isinstance(iterable, Symbolic):
        raise WillRaise("iterating over something that has no items")
    if isinstance(iterable, type):
        raise Unsupported("iterating over a class")
    return _objects(iterable)


def _objects(container: AVal) -> Items:
    items = attempt(list, container)

    def check_unchanged() -> None:
        changed = len(items) != len(container) or any(
            x is not y for x, y in zip(items, container, strict=True)
        )
        if isinstance(container, list | dict) and changed:
            raise Unsupported(Code.MUTATION.of("container while looping over it"))

    def at(position: int) -> AVal:
        check_unchanged()
        return items[position]

    return Items(len(items), at, True, check_unchanged)


def _of_dict(t: Trace, view: Callable[..., Any], mapping: AVal) -> Items:
    mapping = outside.opened(t, mapping)
    keys = _objects(mapping)
    return keys._replace(
        at=lambda position: next(iter(view({keys.at(position): mapping[keys.at(position)]})))
    )


def unrolled(t: Trace, iterable: AVal) -> list[AVal]:
    if isinstance(iterable, Generator):
        calling, t.frame.calling = t.frame.calling, None
        iterable = t.through(iterables.as_list, iterable)
        t.frame.calling = calling
    items = items_of(t, iterable)
    count = t.hints.pin(integer(items.length), "a number of items")
    if count > outside.MAX_ITEMS:
        raise Unsupported(Code.LIMIT.of(f"taking more than {outside.MAX_ITEMS} items one by one"))
    return [items.at(position) for position in range(count)]


def _range(t: Trace, *arguments: AVal) -> Items:
    start, stop, step = (numbers.extent(t, argument) for argument in arguments)
    if not all(map(fits_in_64_bits, (start, stop, step))):
        raise Unsupported(Code.BIG_INT.of("a range of ints"))
    if isinstance(step, int):
        span = stop - start if step > 0 else start - stop
        if fits_in_64_bits(span + abs(step)):
            if abs(step) == 1 or isinstance(span, int):
                count = t.b.divide(span + abs(step) - 1, abs(step))
                return Items(count, lambda position: integer(start + position * step))
            count = t.b.divide(t.b.maximum(span, 0) + abs(step) - 1, abs(step))
            return Items(count, lambda position: _range_item(t, start, stop, step, position))
    count = range_length(t, start, stop, step)
    return Items(count, lambda position: _range_item(t, start, stop, step, position))


def refuse_zero_step(t: Trace, step: Extent) -> None:
    exits.raise_if(t, step == 0 or t.b.compare("eq", step, 0), range, 0, 0, 0)


def range_length(t: Trace, start: Extent, stop: Extent, step: Extent) -> Extent:
    """For any 64-bit bounds: their distance always fits if it is taken as unsigned."""
    b, e = t.b, Expander(t.b)
    first, last, stride = map(b.apply, (start, stop, step))
    rising = e.greater(stride, 0)
    low, high = e.where(rising, first, last), e.where(rising, last, first)
    steps = e.primitive("arith.divui", e.subtract(e.subtract(high, low), 1), e.absolute(stride))
    count = e.add(e.primitive("arith.minui", steps, INT_MAX - 1), 1)
    return b.symbol(e.where(e.less(low, high), count, 0), (0,), (INT_MAX,))


def _range_item(t: Trace, start: Extent, stop: Extent, step: Extent, position: Extent) -> AVal:
    e, b = Expander(t.b), t.b
    value = e.add(b.apply(start), e.multiply(b.apply(position), b.apply(step)))
    low: Extent = INT_MIN
    high: Extent = INT_MAX
    if isinstance(step, int):
        low, high = (start, stop - 1) if step > 0 else (stop + 1, start)
    return integer(b.symbol(value, (low,), (high,)))


def _enumerate(t: Trace, iterable: AVal, start: AVal) -> Items:
    items = items_of(t, iterable)
    return items._replace(at=lambda position: (numbers.add(t, start, integer(position)), items.at(position)))


def _zip(t: Trace, *iterables: AVal) -> Items:
    parts = [items_of(t, iterable) for iterable in iterables]
    count = parts[0].length if parts else 0
    for part in parts[1:]:
        count = t.b.minimum(count, part.length)

    def check_unchanged() -> None:
        for part in parts:
            part.check_unchanged()

    of_objects = any(part.of_objects for part in parts)
    return Items(
        count, lambda position: tuple(part.at(position) for part in parts), of_objects, check_unchanged
    )


def _reversed(t: Trace, sequence: AVal) -> Items:
    items = items_of(t, sequence)
    return items._replace(at=lambda position: items.at(items.length - 1 - position))


ADAPTERS: dict[Any, Callable[..., Items]] = {enumerate: _enumerate, zip: _zip, reversed: _reversed}
