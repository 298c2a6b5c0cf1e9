"""Index maps: how the dimensions d0, d1, ... of a view or loop nest address an array's axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from jitmlir.ir import affine
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import Value
from jitmlir.ir.types import INDEX

MAX_RANK = 64

#: What cost models take an extent to be when nothing bounds it.
_TYPICAL_EXTENT = 1000


def _dimension(position: int) -> Value:
    value = Value(INDEX)
    value.number = position - MAX_RANK  # negative, so that dimensions sort before all symbols
    return value


DIMS = tuple(_dimension(position) for position in range(MAX_RANK))
D = tuple(affine.of(dim) for dim in DIMS)


class Access(NamedTuple):
    """The elements `base[index]`, where the index is a function of the dimensions."""

    base: Value
    index: Index  # type: ignore[assignment]  # hides a method of tuple that nothing needs

    def stride(self, dim: int) -> Extent:
        """How many elements one step along `dim` moves."""
        total: Extent = 0
        for expr, stride in zip(self.index, self.base.type.strides, strict=True):
            total = total + stride * affine.coefficient(expr, DIMS[dim])
        return total

    def through(self, index: Index) -> Access:
        return Access(self.base, compose(self.index, index))


def identity(shape: Index) -> Index:
    """An axis of length one is always indexed by 0, so that equal views have equal maps."""
    return tuple(0 if extent == 1 else D[axis] for axis, extent in enumerate(shape))


def compose(outer: Index, inner: Index) -> Index:
    """`outer`, with its dimension k replaced by `inner[k]`."""
    return affine.substitute_all(outer, dict(zip(DIMS, inner, strict=False)))


def dims_in(index: Sequence[Extent]) -> set[int]:
    return {symbol.number + MAX_RANK for symbol in affine.symbols(index) if symbol.number < 0}


def dim_terms(expr: Extent) -> list[tuple[int, int]]:
    """Each dimension in the expression, with its coefficient."""
    return [(symbol.number + MAX_RANK, factor) for symbol, factor in affine.terms(expr) if symbol.number < 0]


def span(expr: Extent, shape: Index) -> tuple[Extent, Extent]:
    """The least and greatest value that the expression takes over a non-empty shape."""
    low = high = expr
    for dim, factor in dim_terms(expr):
        ends = (0, shape[dim] - 1) if factor > 0 else (shape[dim] - 1, 0)
        low = affine.substitute(low, {DIMS[dim]: ends[0]})
        high = affine.substitute(high, {DIMS[dim]: ends[1]})
    return low, high


def estimate(extent: Extent) -> int:
    """A likely value, for cost models only."""
    if isinstance(extent, int):
        return extent
    bound = affine.greatest(extent)
    if bound is not None and bound < 1 << 30:
        return max(bound, 1)
    for negated in affine.lower_bounds(-extent, keep=lambda symbol: symbol.typical is not None):
        likely = affine.substitute(
            -negated, {symbol: symbol.typical or 0 for symbol, _ in affine.terms(negated)}
        )
        if isinstance(likely, int) and affine.terms(negated):
            return max(likely, 1)
    return _TYPICAL_EXTENT


def volume(shape: Sequence[Extent]) -> int:
    return math.prod(map(estimate, shape))


def is_static(shape: Sequence[Extent]) -> bool:
    return all(isinstance(extent, int) for extent in shape)


def static(shape: Sequence[Extent]) -> tuple[int, ...]:
    extents = tuple(extent for extent in shape if isinstance(extent, int))
    assert len(extents) == len(shape)
    return extents


def dense_strides(sizes: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    """The strides of a buffer with no gaps, whose axes run from slowest to fastest in `order`."""
    strides, step = [0] * len(sizes), 1
    for axis in reversed(order):
        strides[axis] = step
        step *= max(sizes[axis], 1)
    return tuple(strides)
