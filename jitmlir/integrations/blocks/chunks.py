"""Cuts a stage's inputs into blocks that line up and have their halos, through Dask's public functions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitmlir.integrations.blocks.formulas import Formula, Partial, Shape, Shift

#: For each axis, `(low, high)`: the stage's element `i` needs the array's from `i + low` to `i + high`.
Halo = tuple[tuple[int, int], ...]

#: For each axis, the lengths of the blocks.
Layout = tuple[Shape, ...]


def shifted(da: Any, array: Any, shift: Shift) -> Any:
    if not shift.wraps:
        return array[tuple(slice(at, at + n) for at, n in zip(shift.offsets, shift.shape, strict=True))]
    for axis, offset in enumerate(shift.offsets):
        before = (slice(None),) * axis
        array = da.concatenate([array[*before, offset:], array[*before, :offset]], axis) if offset else array
    return array.copy()


def _between(edges: Sequence[int]) -> Shape:
    return tuple(stop - start for start, stop in itertools.pairwise([0, *edges]))


def _lengths(offered: Sequence[Shape], size: int, least: int, is_stencil: bool) -> Shape:
    """The blocks of one axis, given how the inputs have it. None is shorter than `least`."""
    if not least and len(set(offered)) <= 1:
        return offered[0] if offered else (size,)
    # Dask cuts wherever any input is cut, which leaves slivers if they are shifted.
    chosen = [max(offered, key=len)] if is_stencil else offered
    edges = [0]
    for edge in sorted({edge for lengths in chosen for edge in itertools.accumulate(lengths)}):
        if min(edge - edges[-1], size - edge) >= max(least, 1):
            edges.append(edge)
    return _between([*edges[1:], size])


def aligned(
    da: Any, inputs: Sequence[tuple[Any, Halo]], domain: Shape, reduces: bool
) -> tuple[Layout, list[Any], list[Halo]]:
    """The stage's blocks, each input with a block for each of those, and the halo that it then has."""
    pieces = [_Piece(array, halo, domain) for array, halo in inputs]
    layout = []
    for axis in range(-len(domain), 0):
        along = [one for one in pieces if one.spans(axis)]
        least = max([int(reduces), *(one.depth(axis) for one in along)])
        is_stencil = any(one.halo[axis] != (0, 0) for one in along)
        layout.append(_lengths([one.array.chunks[axis] for one in along], domain[axis], least, is_stencil))
    return tuple(layout), [one.in_blocks(da, layout) for one in pieces], [one.halo for one in pieces]


class _Piece:
    """The part of an input that a stage reads. Its axes are counted from the last, as in broadcasting."""

    def __init__(self, array: Any, halo: Halo, domain: Shape) -> None:
        self._axes, self._domain, self._shape = range(-array.ndim, 0), domain, array.shape
        self._wraps = {a for a in self._axes if array.shape[a] == domain[a] and halo[a] != (0, 0)}
        reach = [max(-low, high) for low, high in halo]  # Dask wraps a halo round only if it is even
        self.halo = tuple((-reach[a], reach[a]) if a in self._wraps else halo[a] for a in self._axes)
        cut = [a for a in self._axes if self.spans(a) and array.shape[a] != domain[a]]
        key = (slice(halo[a][0], domain[a] + halo[a][1]) if a in cut else slice(None) for a in self._axes)
        self.array = array[tuple(key)] if cut else array

    def spans(self, axis: int) -> bool:
        return axis in self._axes and (self._shape[axis] != 1 or self._domain[axis] == 1)

    def depth(self, axis: int) -> int:
        """How much each block takes from a neighbour."""
        low, high = self.halo[axis]
        return high if axis in self._wraps else high - low

    def in_blocks(self, da: Any, layout: Sequence[Shape]) -> Any:
        lengths, depths, boundaries = [], {}, {}
        for position, axis in enumerate(self._axes):
            *others, last = layout[axis] if self.spans(axis) else (1,)
            depth, wraps = self.depth(axis), axis in self._wraps
            lengths.append((*others, last if wraps else last + depth))
            depths[position] = depth if wraps else (0, depth) if depth and others else 0
            boundaries[position] = "periodic" if wraps else "none"
        array = self.array if self.array.chunks == tuple(lengths) else self.array.rechunk(tuple(lengths))
        return da.overlap.overlap(array, depths, boundaries) if any(depths.values()) else array


def mapped(
    da: Any, task: Callable[..., Any], arrays: Sequence[Any], layout: Layout, gives: Formula | None
) -> Any:
    """The array whose blocks the task makes. If it `gives` no one formula, each is a tuple."""
    reduced = gives.axes if isinstance(gives, Partial) else ()
    lengths = tuple((1,) * len(one) if axis in reduced else one for axis, one in enumerate(layout))
    meta = np.empty((0,) * len(layout), gives.dtype if gives else object)
    return da.map_blocks(task, *arrays, chunks=lengths, dtype=meta.dtype, meta=meta)
