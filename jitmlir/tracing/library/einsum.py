"""`np.einsum`, as a series of products of two operands.

Every operand is viewed with one axis for each label, the output's first, of length one where it lacks
the label. A contraction is then a broadcast product and a sum, or a matrix product if it is large.
"""

from __future__ import annotations

import itertools
import math
import re
from typing import TypeAlias

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result
from jitmlir.tracing.numpy.intrinsics import (
    empty_in_order,
    has_fixed_shape,
    likely_shape,
    memory_order,
    reindexed,
    require,
    while_tracing,
)

Axes: TypeAlias = tuple[int, ...]

#: A product with a shorter side than this is better fused than copied into matrices for BLAS.
_SHORTEST_SIDE = 16

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


def _labels(term: str, spare: int) -> list[str]:
    """The axes that an ellipsis stands for are numbered from its end, as they broadcast."""
    found = _TERM.fullmatch(term)
    if found is None or spare < 0 or (spare and not found[2]):
        raise ValueError(f"the subscripts {term!r} do not fit")
    return [*found[1], *map(str, reversed(range(spare))), *found[3]]


def _parse(subscripts: str, ranks: list[int]) -> tuple[list[Axes], int, int]:
    """The label of each axis of each operand, and how many labels the output has, and there are."""
    given, arrow, wanted = re.sub(r"(?<![-.]) +|(?<=\.\.\.) +", "", subscripts).partition("->")
    terms = given.split(",")
    spares = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    inputs = list(map(_labels, terms, spares))
    letters = sorted(filter(str.isalpha, given))
    if not arrow:
        wanted = "..." + "".join(letter for letter in letters if letters.count(letter) == 1)
    output = _labels(wanted, max(spares))
    if len(set(output)) < len(output) or not set(output) <= set(itertools.chain(*inputs)):
        raise ValueError(f"the output {wanted!r} repeats or invents a label")
    labels = output + sorted(set(letters) - set(output))
    return [tuple(map(labels.index, term)) for term in inputs], len(output), len(labels)


def _next_pair(shapes: list[Axes], kept: int) -> tuple[int, int, Axes]:
    """The two operands that are cheapest to contract, and the axes that no other one needs."""

    def work(pair: tuple[int, int]) -> int:
        return math.prod(map(max, shapes[pair[0]], shapes[pair[1]]))

    pair = min(itertools.combinations(range(len(shapes)), 2), key=work)
    others = [shape for n, shape in enumerate(shapes) if n not in pair]
    return *pair, tuple(k for k in range(kept, len(shapes[0])) if all(shape[k] == 1 for shape in others))


def _matrix_axes(left: Axes, right: Axes, summed: Axes) -> tuple[Axes, ...] | None:
    """The batch, row, inner and column axes, if this is a large matrix product."""

    def axes(*pattern: bool) -> Axes:
        return tuple(k for k in range(len(left)) if (left[k] != 1, right[k] != 1, k in summed) == pattern)

    rows, inner, columns = axes(True, False, False), axes(True, True, True), axes(False, True, False)
    sides = [math.prod(max(left[k], right[k]) for k in side) for side in (rows, inner, columns)]
    if min(sides) < _SHORTEST_SIDE or axes(True, False, True) or axes(False, True, True):
        return None
    return axes(True, True, False), rows, inner, columns


def _as_matrices(a: Array, batch: Given, rows: Array, columns: Array) -> Array:
    used = batch + rows + columns
    moved = a.transpose(used + tuple(axis for axis in range(a.ndim) if axis not in used))
    return moved.reshape([a.shape[k] for k in batch] + [math.prod([a.shape[k] for k in rows]), -1])


def _contract(x: Array, y: Array, summed: Given) -> Result:
    suits_blas = x.dtype.kind in "fc" and has_fixed_shape(x) and has_fixed_shape(y)
    groups = while_tracing(_matrix_axes, x.shape, y.shape, summed) if suits_blas else None
    if groups is None:
        return _summed(np.asarray(x * y), summed)
    batch, rows, inner, columns = groups
    product = _as_matrices(x, batch, rows, inner) @ _as_matrices(y, batch, inner, columns)
    shape = [1 if axis in inner else max(x.shape[axis], y.shape[axis]) for axis in range(x.ndim)]
    axes = batch + rows + columns
    return reindexed(product.reshape([shape[axis] for axis in axes]), shape, [(axis,) for axis in axes])


def _summed(a: Array, axes: Given) -> Array:
    return a.sum(axes, a.dtype, keepdims=True) if axes else a


def _total(operands: Given, kept: int) -> Array:
    if len(operands) == 1:
        return _summed(operands[0], tuple(range(kept, operands[0].ndim)))
    first, second, summed = while_tracing(_next_pair, [likely_shape(x) for x in operands], kept)
    product = _contract(operands[first], operands[second], summed)
    others = [x for n, x in enumerate(operands) if n not in (first, second)]
    return _total([product, *others], kept) if others else product


def _aligned(a: Array, labels: Given, count: int) -> Result:
    lengths = {label: a.shape[axis] for axis, label in enumerate(labels)}
    require(a.shape == tuple(lengths[label] for label in labels))
    return reindexed(a, [lengths.get(label, 1) for label in range(count)], [(label,) for label in labels])


@composes(np.einsum)
def einsum(subscripts: str, /, *operands: Given, out: Array | None = None, optimize: Given = False) -> Result:
    require(isinstance(subscripts, str) and out is None)
    require(isinstance(optimize, bool) or optimize in ("greedy", "optimal"))
    arrays = [np.asarray(operand) for operand in operands]
    labels, kept, count = while_tracing(_parse, subscripts, [a.ndim for a in arrays])
    aligned = [_aligned(a, own, count) for a, own in zip(arrays, labels, strict=True)]
    if len(aligned) == 1 and kept == count:
        return aligned[0][()]
    dtype = np.result_type(*arrays)
    require(dtype != np.float16)  # whose products NumPy does not round
    order = [axis for axis in memory_order(*aligned) if axis < kept]
    if dtype.kind not in "fc" or optimize:
        return _result(aligned, dtype, kept, order)
    with np.errstate(all="ignore"):  # NumPy looks at the flags only in optimised products
        return _result(aligned, dtype, kept, order)


def _result(operands: Given, dtype: Given, kept: int, order: Given) -> Result:
    total = _total([x.astype(dtype, copy=False) for x in operands], kept)
    result = empty_in_order(total.shape[:kept], dtype, order)
    if total.ndim == kept:
        total = total + dtype.type(0)  # a sum of one term still starts from +0
    result[...] = np.asarray(total)[(...,) + (0,) * (total.ndim - kept)]
    return result if kept else result[()]
