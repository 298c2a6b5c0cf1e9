"""The k-th smallest of a few numbers, by a sorting network, so that each vector lane has its own few."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from jitmlir.dialects.expansion import Expander, expands
from jitmlir.ir.core import Value


def order_statistic(rank: Any, *items: Any) -> Any:
    """The item that has this position once they are sorted. None may be NaN."""
    return np.take_along_axis(np.sort(np.stack(np.broadcast_arrays(*items)), 0), np.asarray(rank)[None], 0)[0]


def _comparators(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort, for any count."""
    for merged in (1 << n for n in range((count - 1).bit_length())):
        for gap in (merged >> n for n in range(merged.bit_length())):
            for start in range(gap % merged, count - gap, 2 * gap):
                lows = range(start, min(start + gap, count - gap))
                yield from (
                    (low, low + gap) for low in lows if low // (2 * merged) == (low + gap) // (2 * merged)
                )


@functools.cache
def _leading_to(rank: int | None, count: int) -> list[tuple[int, int, bool, bool]]:
    """The comparators that a position depends on, and which of the two outputs of each."""
    needed, kept = set(range(count)) if rank is None else {rank}, []
    for low, high in reversed(list(_comparators(count))):
        if low in needed or high in needed:
            kept.append((low, high, low in needed, high in needed))
            needed |= {low, high}
    return kept[::-1]


@expands(order_statistic)
def _by_network(b: Expander, rank: Value, *given: Value) -> Value:
    items = list(given)
    for low, high, needs_low, needs_high in _leading_to(rank.constant, len(items)):
        x, y = items[low], items[high]
        # With no NaN, a comparison that may signal is as good, and makes one instruction with its select.
        is_swapped = b.compare("olt", y, x) if x.dtype.kind == "f" else None
        if needs_low:
            items[low] = b.where(is_swapped, y, x) if is_swapped else b.minimum(x, y)
        if needs_high:
            items[high] = b.where(is_swapped, x, y) if is_swapped else b.maximum(x, y)
    if rank.constant is not None:
        return items[int(rank.constant)]
    found = items[0]
    for position, item in enumerate(items[1:], 1):
        found = b.where(b.equal(rank, position), item, found)
    return found
