"""What filters and convolutions share: an array's extension past its edges, and sums over its windows.

Terms are added in the order given, since a filter that truncates to integers shows every rounding.
Modes have the names that `np.pad` gives them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jitmlir.tracing.library.arguments import Array, Given, Result, along, on_axis, replaced
from jitmlir.tracing.library.repeating import extension
from jitmlir.tracing.library.views import sliding_window_view
from jitmlir.tracing.numpy.intrinsics import constant, likely_shape
from jitmlir.tracing.numpy.unchecked import look_up

#: Up to the first many terms are one fused expression. More are taken in a loop, the second many at a time.
MOST_UNROLLED, _BLOCK = 32, 12

_LONG_ROW = 16


class Pass(NamedTuple):
    """A filter along one axis. `apply` is given the array with its margins, and leaves them off."""

    axis: int
    margins: tuple[int, int]
    mode: str
    apply: Callable[[Array], Array]


def holds(dtype: Given, number: float) -> bool:
    with np.errstate(all="ignore"):
        return float(np.array(number).astype(dtype)) == number


def _has_long_rows(a: Array) -> bool:
    return a.ndim > 1 and math.prod(likely_shape(a)[1:]) >= _LONG_ROW


def _with_more_rows(a: Array, margins: Given, mode: str) -> Result:
    """As a gather, since each tile can then fetch its own rows. A constant is left to `_filled`."""
    rows = extension(len(a), -margins[0], len(a) + margins[1], "edge" if mode == "constant" else mode)
    return look_up(a, rows)


def _filled(a: Array, margins: Given, mode: str, fill: Given) -> Array:
    if mode != "constant":
        return a
    rows = np.arange(len(a))
    is_inside = (rows >= margins[0]) & (rows < len(a) - margins[1])
    return np.where(on_axis(is_inside, 0, a.ndim), a, a.dtype.type(fill))


def _padded(a: Array, margins: Given, mode: Given, fill: Given) -> Result:
    if all(pair == (0, 0) for pair in margins):
        return a
    return np.pad(a, margins, constant_values=fill) if mode == "constant" else np.pad(a, margins, mode)


def extended(a: Array, margins: Given, mode: str, fill: Given, dtype: Given) -> Result:
    """`np.pad`, in another dtype."""
    if not _has_long_rows(a) or margins[0] == (0, 0):
        return _padded(a.astype(dtype, copy=False), margins, mode, fill)
    rows = _filled(_with_more_rows(a, margins[0], mode).astype(dtype), margins[0], mode, fill)
    return _padded(rows, replaced(margins, 0, (0, 0)), mode, fill)


def in_turn(a: Array, passes: list[Pass], fill: Given, working: Given, dtype: Given) -> Array:
    """Filters along distinct axes. Each computes in the `working` dtype, and is rounded to the other."""
    gathers = _has_long_rows(a)
    for axis, margins, mode, _ in passes:
        if gathers and axis == 0:  # before any pass, so that they can all share tiles
            a = _with_more_rows(a, margins, mode)
    for axis, margins, mode, apply in passes:
        a = a.astype(working, copy=False)
        if gathers and axis == 0:
            a = _filled(a, margins, mode, fill)
        else:
            a = _padded(a, replaced(((0, 0),) * a.ndim, axis, margins), mode, fill)
        a = apply(a).astype(dtype, copy=False)
    return a


def window(a: Array, axis: int, size: int, start: int) -> Result:
    """The element at `start` in each stretch of `size` along an axis."""
    return a[along(axis, start, start + a.shape[axis] - size + 1)]


def fold(combine: Given, total: Given, count: int, term: Given, needed: Given = None) -> Result:
    """Combines each `term(n)` with the total in turn. Those from `needed` on must change nothing."""
    first = count if count <= MOST_UNROLLED else count % _BLOCK or _BLOCK
    for n in tuple(range(first)):
        total = combine(total, term(n))
    if first == count:
        return total
    total = np.array(total, order="C")
    blocks = (count - first) // _BLOCK
    for block in range(blocks if needed is None else min(blocks, (needed - first + _BLOCK - 1) // _BLOCK)):
        more = total
        for n in tuple(range(_BLOCK)):
            more = combine(more, term(first + block * _BLOCK + n))
        total[...] = more
    return total


def fold_over_kernel(
    combine: Given, start: Given, a: Array, kernel: Array, term: Given, counts: Given = None
) -> Result:
    """Combines `term(window, weight)` for each place in the kernel, in C order.

    A term must change nothing where the mask `counts` is false. A large kernel's are then skipped.
    """
    shape = constant(kernel.shape)
    windows, size = sliding_window_view(a, shape), math.prod(shape)
    order, needed = None, None
    if counts is not None and size > MOST_UNROLLED:
        order, needed = np.argsort(~counts.ravel(), kind="stable"), int(counts.sum())

    def at(n: int) -> Result:
        place = n if order is None else int(order[n])
        index = [place // math.prod(shape[axis + 1 :]) % shape[axis] for axis in range(len(shape))]
        return term(windows[(..., *index)], kernel[tuple(index)])

    return fold(combine, start, size, at, needed)
