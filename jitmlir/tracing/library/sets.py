"""Distinct values and membership: by a table for integers that lie close together, and else by sorting."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes, ranks
from jitmlir.tracing.library.arguments import Array, Axes, Given, Result
from jitmlir.tracing.library.binning import search_sorted
from jitmlir.tracing.numpy.intrinsics import likely_shape, require
from jitmlir.tracing.numpy.sorts import sorted_rows
from jitmlir.tracing.numpy.unchecked import look_up, tally

#: A table is tried for so many values or more, and may have so many entries for each.
_FEWEST_FOR_A_TABLE, _ENTRIES_FOR_EACH = 1000, 2

#: Up to so many members are simply compared with.
_FEW_MEMBERS = 24


def _may_have_a_table(values: Array, others: Array) -> bool:
    is_integral = values.dtype.kind in "biu" and values.dtype != np.uint64
    return is_integral and likely_shape(values)[0] + likely_shape(others)[0] >= _FEWEST_FOR_A_TABLE


def _extent(values: Array, most: int) -> Result:
    """The least value, and the length of a table from there to the greatest, or 0 if that is too long."""
    least, greatest = int(values.min()), int(values.max())
    is_close = (greatest >> 1) - (least >> 1) <= most >> 1
    return least, greatest - least + 1 if is_close else 0


def _by_table(flat: Array, least: int, length: int, wanted: Given) -> Result:
    places, counts = flat.astype(np.intp) - least, np.zeros(length, np.intp)
    tally(counts, places)
    is_present = counts > 0
    results = [(np.arange(length)[is_present] + least).astype(flat.dtype)]
    if wanted[0]:
        firsts = np.empty(length, np.intp)
        firsts[places[::-1]] = np.arange(len(flat))[::-1]
        results.append(firsts[is_present])
    if wanted[1]:
        results.append(look_up(np.cumsum(is_present) - 1, places))
    if wanted[2]:
        results.append(counts[is_present])
    return tuple(results)


def _by_sorting(flat: Array, equal_nan: bool, wanted: Given) -> Result:
    if wanted[0] or wanted[1]:
        origins = sorted_rows(flat, wanted[0], positions=True)
        ordered = look_up(flat, origins)
    else:
        ordered = ranks.in_order(flat)
    is_first = np.ones(len(flat), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    if equal_nan and flat.dtype.kind == "f":
        is_first[1:] &= ~np.isnan(ordered[:-1])
    results = [ordered[is_first]]
    if wanted[0]:
        results.append(origins[is_first])
    if wanted[1]:
        inverse = np.empty(len(flat), np.intp)
        inverse[origins] = np.cumsum(is_first) - 1
        results.append(inverse)
    if wanted[2]:
        starts = np.arange(len(flat))[is_first]
        counts = len(flat) - starts
        counts[:-1] = starts[1:] - starts[:-1]
        results.append(counts)
    return tuple(results)


@composes(np.unique)
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Axes = None,
    *,
    equal_nan: bool = True,
) -> Result:
    ar = np.asarray(ar)
    require(axis is None and ar.ndim > 0 and ar.dtype.kind != "c")
    flat, wanted = ar.ravel(), (bool(return_index), bool(return_inverse), bool(return_counts))
    least, length = 0, 0
    if _may_have_a_table(flat, flat[:0]) and len(flat) > 0:
        least, length = _extent(flat, _ENTRIES_FOR_EACH * len(flat))
    found = _by_table(flat, least, length, wanted) if length else _by_sorting(flat, equal_nan, wanted)
    if return_inverse and ar.ndim > 1:
        at = 1 + wanted[0]
        found = (*found[:at], found[at].reshape(ar.shape), *found[at + 1 :])
    return found if len(found) > 1 else found[0]


def _is_member(values: Array, members: Array) -> Result:
    if likely_shape(members)[0] <= _FEW_MEMBERS:
        return (values == members[:, None]).any(0)
    require(len(members) > 0)
    if _may_have_a_table(values, members):
        least, length = _extent(members, 8 * _ENTRIES_FOR_EACH * (len(values) + len(members)))
        if length:
            table = np.zeros(length + 1, bool)
            table[members.astype(np.intp) - least] = True
            places = (values.astype(np.intp) - least).astype(np.uint64)
            return look_up(table, np.minimum(places, np.uint64(length)))
    ordered = ranks.in_order(members)
    if np.count_nonzero(is_last := ordered[:-1] != ordered[1:]) < _FEW_MEMBERS:
        return (values == ordered[:-1][is_last][:, None]).any(0) | (values == ordered[-1])
    return look_up(ordered, np.minimum(search_sorted(ordered, values, False), len(ordered) - 1)) == values


@composes(np.isin)
def isin(
    element: Array,
    test_elements: Given,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Given = None,
) -> Result:
    require(kind is None and not assume_unique and isinstance(test_elements, (np.ndarray, list, tuple)))
    element, members = np.asarray(element), np.asarray(test_elements)
    dtype = np.promote_types(element.dtype, members.dtype)
    require(dtype.kind != "c" and (dtype.kind != "f" or "f" in (element.dtype.kind, members.dtype.kind)))
    found = _is_member(element.ravel().astype(dtype, copy=False), members.ravel().astype(dtype, copy=False))
    return (~found if invert else found).reshape(element.shape)
