"""Sorting and partitioning. Where the caller takes only one end of the result, only that is found."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes, ranks
from jitmlir.tracing.library.arguments import Array, Axes, Given, Result, counted_from_the_start
from jitmlir.tracing.numpy.intrinsics import constant, has_fixed_shape, require, while_tracing
from jitmlir.tracing.numpy.sorts import by_network, partitioned, sorted_rows
from jitmlir.tracing.python.subscripts import foreseen, partly_filled

#: A network gives each position by itself, so it sorts only rows as short as this.
_LONGEST_FOR_A_NETWORK = 8


def _is_stable(kind: str | None, order: Given, stable: bool) -> bool:
    require(order is None and (kind is None or (stable is None and isinstance(kind, str))))
    require(kind in (None, "quicksort", "stable", "mergesort"))
    require(stable is None or isinstance(stable, bool))
    return stable is True or kind in ("stable", "mergesort")


def _with_axis(a: Array, axis: Axes) -> Result:
    a = np.asarray(a)
    return (a.ravel(), 0) if axis is None else (a, counted_from_the_start(constant(axis), a.ndim))


def _span(keys: tuple[Given, ...], ndim: int, axis: int, length: int) -> tuple[int, int]:
    """From where to where on one axis some subscripts can reach."""
    reach = range(length)
    for key in keys:
        parts = list(key) if isinstance(key, tuple) else [key]
        if None in parts or parts.count(...) > 1 or len(parts) - parts.count(...) > ndim:
            break
        at = parts.index(...) if ... in parts else len(parts)
        parts[at : at + 1] = [slice(None)] * (ndim - len(parts) + parts.count(...))
        if not isinstance(own := parts[axis], slice):
            return (reach[own], reach[own] + 1) if -len(reach) <= own < len(reach) else (0, length)
        reach = reach[own] if own.step != 0 else reach
        dropped = [not isinstance(part, slice) for part in parts]
        ndim, axis = ndim - sum(dropped), axis - sum(dropped[:axis])
    return (min(reach[0], reach[-1]), max(reach[0], reach[-1]) + 1) if reach else (0, length)


def _wanted(keys: Given, a: Array, axis: int) -> Result:
    """The span of the sorted axis that the caller takes, if that is not all of it."""
    if not keys or a.dtype.kind not in "iuf" or a.dtype.char == "e" or not has_fixed_shape(a) or a.size == 0:
        return None
    span = while_tracing(_span, keys, a.ndim, axis, a.shape[axis])
    return None if span == (0, a.shape[axis]) else span


def _fill_one_end(result: Array, rows: Array, span: Given, stable: bool, positions: bool) -> bool:
    """Gives False if the span is too far from both ends."""
    length = rows.shape[-1]
    are_largest = length - span[0] < span[1]
    count = length - span[0] if are_largest else span[1]
    if not ranks.are_few(count, rows):
        return False
    end = slice(length - count, None) if are_largest else slice(count)
    places, values, is_certain = ranks.extremes(rows, count, are_largest, positions)
    result[..., end] = places if positions else values
    if not is_certain:
        result[..., end] = sorted_rows(rows, stable, positions=positions)[..., end]
    return True


def _sort_into(result: Array, rows: Array, stable: bool) -> None:
    is_short = rows.dtype.kind in "iuf" and ranks.suits_a_network(rows, _LONGEST_FOR_A_NETWORK)
    # The order of the two zeros is NumPy's own.
    if is_short and (rows.dtype.kind != "f" or not (np.isnan(rows) | ((rows == 0) & np.signbit(rows))).any()):
        for rank, column in enumerate([by_network(rows, rank) for rank in range(rows.shape[-1])]):
            result[..., rank] = column
    else:
        result[...] = ranks.in_order(rows, stable)


@composes(np.sort)
def sort(
    a: Given, axis: Given = -1, kind: Given = None, order: Given = None, *, stable: Given = None
) -> Result:
    (a, axis), stable, keys = _with_axis(a, axis), _is_stable(kind, order, stable), foreseen()
    result, span = np.empty_like(a), _wanted(keys, a, axis)
    lines, rows = np.moveaxis(result, axis, -1), np.moveaxis(a, axis, -1)
    if span is not None and _fill_one_end(lines, rows, span, stable, False):
        return partly_filled(result, keys)
    if axis == a.ndim - 1 and a.flags.c_contiguous and not ranks.suits_a_network(a, _LONGEST_FOR_A_NETWORK):
        return ranks.in_order(a, stable)
    _sort_into(lines, rows, stable)
    return result


@composes(method="sort")
def sort_in_place(
    a: Given, axis: Given = -1, kind: Given = None, order: Given = None, *, stable: Given = None
) -> None:
    rows = np.moveaxis(a, counted_from_the_start(constant(axis), a.ndim), -1)
    _sort_into(rows, rows, _is_stable(kind, order, stable))


@composes(np.argsort, method="argsort")
def argsort(
    a: Given, axis: Given = -1, kind: Given = None, order: Given = None, *, stable: Given = None
) -> Result:
    (a, axis), stable, keys = _with_axis(a, axis), _is_stable(kind, order, stable), foreseen()
    rows, span = np.moveaxis(a, axis, -1), _wanted(keys, a, axis)
    if span is not None:
        result = np.empty(a.shape, np.intp)
        if _fill_one_end(np.moveaxis(result, axis, -1), rows, span, stable, True):
            return partly_filled(result, keys)
    positions = sorted_rows(rows, stable, positions=True)
    return positions if axis == a.ndim - 1 else np.moveaxis(positions, -1, axis).copy()


@composes(np.lexsort)
def lexsort(keys: Given, axis: Given = -1) -> Result:
    require(isinstance(keys, (tuple, list, np.ndarray)) and 0 < constant(len(keys)) <= 16)
    columns = [np.asarray(keys[at]) for at in range(len(keys))]
    require(all(one.ndim == 1 and len(one) == len(columns[0]) for one in columns) and axis in (0, -1))
    order = sorted_rows(columns[0], True, positions=True)
    for column in columns[1:]:
        sorted_rows(column, True, positions=order)
    return order


def _ranks(kth: Given, kind: Given, order: Given) -> Result:
    kth = np.asarray(kth)
    require(kth.dtype.kind == "i" and kth.ndim < 2 and isinstance(kind, str) and kind == "introselect")
    require(order is None)
    return kth.astype(np.intp).reshape(-1)


@composes(np.partition)
def partition(
    a: Given, kth: Given, axis: Given = -1, kind: Given = "introselect", order: Given = None
) -> Result:
    (a, axis), kths, keys = _with_axis(a, axis), _ranks(kth, kind, order), foreseen()
    result, span = np.empty_like(a), _wanted(keys, a, axis)
    is_one = span is not None and span[0] + 1 == span[1] and type(kth) is int
    if is_one and constant(kth) in (span[0], span[0] - a.shape[axis]):
        lines, rows = np.moveaxis(result, axis, -1), np.moveaxis(a, axis, -1)
        if not _fill_one_end(lines, rows, span, False, False):
            lines[..., span[0]] = ranks.finder(rows, 1)(span[0], span[0])[0]
        return partly_filled(result, keys)
    result[...] = a
    return partitioned(result, kths, axis)


@composes(method="partition")
def partition_in_place(
    a: Given, kth: Given, axis: Given = -1, kind: Given = "introselect", order: Given = None
) -> None:
    require(a.flags.writeable)
    partitioned(a, _ranks(kth, kind, order), counted_from_the_start(constant(axis), a.ndim))


@composes(np.argpartition, method="argpartition")
def argpartition(
    a: Given, kth: Given, axis: Given = -1, kind: Given = "introselect", order: Given = None
) -> Result:
    a, axis = _with_axis(a, axis)
    return partitioned(a, _ranks(kth, kind, order), axis, positions=True)
