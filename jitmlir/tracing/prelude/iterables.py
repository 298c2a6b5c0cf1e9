"""Python's own functions of iterables."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

from jitmlir.tracing.numpy.installed import SUM_COMPENSATES
from jitmlir.tracing.prelude import by_types, either, leave_to


def as_list(iterable: Any) -> Any:
    return [item for item in iterable]


def as_tuple(iterable: Any) -> Any:
    return tuple([item for item in iterable])


def as_dict(pairs: Any) -> Any:
    return {key: value for key, value in pairs}


def collected(kind: Any, iterable: Any, *rest: Any) -> Any:
    return kind([item for item in iterable], *rest)


def extend(container: Any, iterable: Any, add: str) -> None:
    for item in iterable:
        getattr(container, add)(item)


def update(mapping: Any, other: Any) -> None:
    for key, value in other.items() if isinstance(other, dict) else other:
        mapping[key] = value


def total(iterable: Any, start: Any) -> Any:
    for item in iterable:
        start = start + item
    return start


def compensated_total(iterable: Any, start: Any) -> Any:
    """`sum` has loops for ints, floats and, from 3.14, complex numbers. `error` is None once past them."""
    error: Any = 0.0 if type(start) is int or type(start) is float else None
    if type(start) is complex and _COMPLEXES_ARE_COMPENSATED:
        error = 0j
    for item in iterable:
        start, error = by_types(_add, start, error, item)
    return by_types(_corrected, start, error)


def _add(before: Any, error: Any, item: Any) -> Any:
    kind = type(item)
    if type(before) is complex and type(error) is complex:
        if kind is complex:
            imag, imag_error = _neumaier(before.imag, error.imag, item.imag)
        elif isinstance(item, (int, float)):
            imag, imag_error = before.imag, error.imag
        else:
            return _corrected(before, error) + item, None
        real, real_error = _neumaier(before.real, error.real, item.real if kind is complex else float(item))
        return complex(real, imag), complex(real_error, imag_error)
    is_plain = type(before) is float or type(before) is int  # the tracer pairs each type with each `error`
    if type(error) is not float or not is_plain:
        return before + item, None
    if not (kind is float or kind is int or kind is bool):
        return _corrected(
            before, error
        ) + item, 0j if kind is complex and _COMPLEXES_ARE_COMPENSATED else None
    if type(before) is int or not (kind is float or _INTS_ARE_COMPENSATED):
        return before + item, error
    return _neumaier(before, error, float(item))


def _neumaier(before: Any, error: Any, term: Any) -> Any:
    after, outweighs = before + term, abs(before) >= abs(term)
    return after, error + (either(outweighs, before, term) - after + either(outweighs, term, before))


_INTS_ARE_COMPENSATED, _COMPLEXES_ARE_COMPENSATED = SUM_COMPENSATES[int], SUM_COMPENSATES[complex]


def _corrected(result: Any, error: Any) -> Any:
    if type(result) is complex and type(error) is complex:
        return complex(_with_error(result.real, error.real), _with_error(result.imag, error.imag))
    return _with_error(result, error) if type(result) is float and type(error) is float else result


def _with_error(result: Any, error: Any) -> Any:
    return result + either((abs(error) < math.inf) & (error != 0.0), error, -0.0)


def extreme(choose: Any, iterable: Any, key: Any, otherwise: Any) -> Any:
    """`otherwise` holds the default, if there is one."""
    best = None
    for item in iterable:
        rank = item if key is None else key(item)
        if best is None:
            best = rank, item
        elif key is None:
            best = (choose(best[0], item),) * 2
        elif rank > best[0] if choose is max else rank < best[0]:
            best = rank, item
    if best is None:
        return otherwise[0] if otherwise else choose(())
    return best[1]


def search(iterable: Any, stops_at: bool) -> bool:
    for item in iterable:
        if item if stops_at else not item:
            return stops_at
    return not stops_at


def first(iterable: Any, otherwise: Any) -> Any:
    for item in iterable:
        return item
    return otherwise[0] if otherwise else leave_to(next, leave_to(iter, ()))


def reduce(function: Any, iterable: Any, initial: Any) -> Any:
    """`initial` holds the first value, or is None."""
    for item in iterable:
        initial = (item,) if initial is None else (function(initial[0], item),)
    if initial is None:
        return leave_to(functools.reduce, function, ())
    return initial[0]


def in_order(iterable: Any, key: Any, reverse: Any) -> Any:
    items = [item for item in iterable]
    return ordered_by(items, items if key is None else [key(item) for item in items], reverse)


def sort(items: Any, key: Any, reverse: Any) -> None:
    ordered = in_order(items, key, reverse)
    items.clear()
    items.extend(ordered)


def ordered_by(items: list[Any], keys: list[Any], reverse: bool) -> list[Any]:
    """This one is called, rather than traced."""
    if keys is items:
        return sorted(items, reverse=reverse)
    return list(map(items.__getitem__, sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)))


def mapped(function: Any, iterable: Any, spreads: bool) -> Iterator[Any]:
    for item in iterable:
        yield function(*item) if spreads else function(item)


def filtered(function: Any, iterable: Any) -> Iterator[Any]:
    for item in iterable:
        if item if function is None else function(item):
            yield item


def numbered(iterable: Any, count: int) -> Iterator[Any]:
    for item in iterable:
        yield count, item
        count += 1


def chain(*iterables: Any) -> Iterator[Any]:
    for iterable in iterables:
        yield from iterable


def repeat(item: Any, times: int) -> Iterator[Any]:
    for _ in range(times):
        yield item


def product(pools: Any) -> Iterator[Any]:
    if not pools:
        yield ()
    else:
        for head in product(pools[:-1]):
            for item in pools[-1]:
                yield (*head, item)


def combinations(pool: Any, count: int, start: int) -> Iterator[Any]:
    if not count:
        yield ()
    else:
        for position in range(start, len(pool)):
            for rest in combinations(pool, count - 1, position + 1):
                yield (pool[position], *rest)


def accumulate(iterable: Any, function: Any) -> Iterator[Any]:
    so_far = None
    for item in iterable:
        so_far = (item,) if so_far is None else (function(so_far[0], item),)
        yield so_far[0]
