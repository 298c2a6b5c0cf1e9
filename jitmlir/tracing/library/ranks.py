"""Finds what would lie at a few positions of each sorted row, without sorting it all. NaN ranks last."""

from __future__ import annotations

import math

import numpy as np

from jitmlir.tracing.library.arguments import Array, Given, Result
from jitmlir.tracing.numpy.intrinsics import has_fixed_shape, likely_shape, while_tracing
from jitmlir.tracing.numpy.sorts import by_network, sorted_rows
from jitmlir.tracing.numpy.unchecked import look_up

#: A network pays for so many rows of at most this length.
_ROWS_FOR_A_NETWORK, _LONGEST_FOR_A_NETWORK = 64, 32

#: Sampling pays from this length, for at most so many ranks in each row.
_SHORTEST_TO_SAMPLE, MOST_SOUGHT = 20_000, 4

#: Bounds that are this many standard deviations from a rank's place in the sample miss it once in 15,000.
_SPREAD = 4

#: The fractional part of the golden ratio, whose multiples avoid every period.
_GOLDEN = (math.sqrt(5) - 1) / 2

#: From this length, NumPy's radix sort beats its other one.
_SHORTEST_FOR_RADIX = 96


def in_order(rows: Array, stable: bool = False) -> Result:
    """Equal integers cannot be told apart, so they may take either of NumPy's sorts."""
    is_small = rows.dtype.kind in "biu" and rows.dtype.itemsize <= 2
    if rows.dtype.kind in "iu" and rows.dtype.itemsize > 2:
        return sorted_rows(rows)
    return sorted_rows(rows, stable or (is_small and likely_shape(rows)[-1] >= _SHORTEST_FOR_RADIX))


def suits_a_network(rows: Array, longest: int = _LONGEST_FOR_A_NETWORK) -> bool:
    shape = likely_shape(rows)
    has_many = while_tracing(math.prod, shape[:-1]) >= _ROWS_FOR_A_NETWORK
    return (
        has_many
        and shape[-1] <= longest
        and has_fixed_shape(rows[(0,) * (rows.ndim - 1)])
        and rows.dtype.char != "e"
    )


def finder(rows: Array, sought: int) -> Result:
    """A function that gives the values at a rank and at a second, which is the same or the next.

    The ranks are numbers, or arrays with one for each row. It will be called so many times.
    """
    if sought <= MOST_SOUGHT and suits_a_network(rows):
        return lambda low, high: (_by_network(rows, low), _by_network(rows, high))
    if sought <= MOST_SOUGHT and likely_shape(rows)[-1] >= _SHORTEST_TO_SAMPLE and rows.dtype.char != "e":
        return lambda low, high: _sampled_in_each(rows, low, high)
    ordered = rows if _are_in_order(rows) else in_order(rows)
    return lambda low, high: (_at(ordered, low), _at(ordered, high))


def _are_in_order(rows: Array) -> Result:
    """Selecting from such rows is quick for NumPy, but sorting them is not."""
    return likely_shape(rows)[-1] > _LONGEST_FOR_A_NETWORK and (rows[..., :-1] <= rows[..., 1:]).all()


def numbers_in(rows: Array) -> Result:
    """How many in each row are not NaN."""
    return (~np.isnan(rows)).sum(-1)


def _by_network(rows: Array, rank: Given) -> Result:
    if rows.dtype.kind != "f":
        return by_network(rows, rank)
    return np.where(rank < numbers_in(rows), by_network(np.where(np.isnan(rows), np.inf, rows), rank), np.nan)


def _at(ordered: Array, rank: Given) -> Result:
    if np.ndim(rank) == 0:
        return ordered[..., rank][()]
    return np.take_along_axis(ordered, rank[..., None], -1)[..., 0]


def _sampled_in_each(rows: Array, low: Given, high: Given) -> Result:
    if rows.ndim == 1:
        return _sampled(rows, int(low), int(high))
    batch, lines = rows.shape[:-1], np.ascontiguousarray(rows).reshape(-1, rows.shape[-1])
    ranks, found = np.empty((2, len(lines)), np.intp), np.empty((2, len(lines)), rows.dtype)
    ranks[0], ranks[1] = np.ravel(low), np.ravel(high)
    for at in range(len(lines)):
        found[0, at], found[1, at] = _sampled(lines[at], int(ranks[0, at]), int(ranks[1, at]))
    return found[0].reshape(batch), found[1].reshape(batch)


def _sampled(row: Array, low: int, high: int) -> Result:
    """Floyd and Rivest's method: a sorted sample gives two bounds, and only what lies between is sorted."""
    length, count = len(row), while_tracing(_sample_size, likely_shape(row)[0])
    places = np.minimum((np.arange(count) * _GOLDEN % 1.0 * length).astype(np.intp), length - 1)
    sample = in_order(look_up(row, places))
    share = low / length
    centre, margin = int(share * count), int(_SPREAD * math.sqrt(count * share * (1 - share))) + 8
    least, most = _limits(row.dtype)
    floor = sample[max(centre - margin, 0)] if centre >= margin else least
    ceiling = np.fmin(sample[min(centre + margin, count - 1)], most) if centre + margin < count else most
    # The bounds themselves are only counted, since there may be very many of them.
    under, to_floor = np.count_nonzero(row < floor), np.count_nonzero(row <= floor)
    to_ceiling = np.count_nonzero(row <= ceiling)
    is_bounded = under <= low and high < to_ceiling and floor <= ceiling
    kept = in_order(row[((row > floor) & (row < ceiling)) | (not is_bounded)])
    before = int(to_floor) if is_bounded else 0
    return _among(kept, low - before, floor, ceiling), _among(kept, high - before, floor, ceiling)


def _sample_size(length: int) -> int:
    return int(length ** (2 / 3))


def _limits(dtype: Given) -> Result:
    if dtype.kind == "b":
        return np.False_, np.True_
    least, most = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return dtype.type(least), dtype.type(most)


def _among(kept: Array, rank: int, floor: Given, ceiling: Given) -> Result:
    return floor if rank < 0 else ceiling if rank >= len(kept) else look_up(kept, rank)


def are_few(count: int, rows: Array) -> bool:
    """Whether `extremes` is worth trying."""
    return has_fixed_shape(rows[(0,) * (rows.ndim - 1)]) and 0 < 32 * (count + 1) <= rows.shape[-1]


def extremes(rows: Array, count: int, are_largest: bool, positions: bool) -> Result:
    """The positions and values of the first or last few of each sorted row, and whether those are certain.

    They lie in the few blocks whose own extremes rank best. A NaN leaves the order to NumPy, as does a tie
    that would show: in the `positions`, or between the two zeros.
    """
    length, wanted = rows.shape[-1], count + 1
    depth = while_tracing(math.isqrt, length // wanted)
    width = length // depth
    blocks = rows[..., : depth * width].reshape((*rows.shape[:-1], depth, width))
    best = blocks.max(-2) if are_largest else blocks.min(-2)
    ends = slice(-wanted, None) if are_largest else slice(wanted)
    chosen = sorted_rows(best, positions=True)[..., ends]
    places = np.empty((*rows.shape[:-1], wanted * depth + length % depth), np.intp)
    places[..., : wanted * depth] = (chosen[..., None] + np.arange(depth) * width).reshape(
        (*rows.shape[:-1], -1)
    )
    places[..., wanted * depth :] = np.arange(depth * width, length)
    candidates = np.take_along_axis(rows, places, -1)
    order = sorted_rows(candidates, positions=True)[..., ends]
    values = np.take_along_axis(candidates, order, -1)
    shows = True if positions else values[..., 1:] == 0 if rows.dtype.kind == "f" else False
    is_certain = ~((values[..., :-1] == values[..., 1:]) & shows).any()
    if rows.dtype.kind == "f":
        is_certain &= ~np.isnan(best).any()
    kept = slice(1, None) if are_largest else slice(count)
    return np.take_along_axis(places, order, -1)[..., kept], values[..., kept], is_certain
