"""Matrix and outer products."""

from __future__ import annotations

import numpy as np

from jitmlir.ir.affine import Index
from jitmlir.ir.core import Value
from jitmlir.ir.types import DType
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing.numpy import arrays, creation, indexing, shapes, ufuncs
from jitmlir.tracing.registry import member, rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, attempt


def _matrices(t: Trace, a: Array, dtype: DType, shape: Index) -> tuple[Value, Index]:
    return arrays.broadcast(creation.asarray(t, a, dtype), shape).access


@rule(np.matmul)
def multiply_matrices(t: Trace, x: AVal, y: AVal, /, out: AVal = None) -> AVal:
    if np.matmul in t.mode.eager:
        raise Unsupported(Code.EAGER.of("np.matmul"))
    x, y, out = creation.as_array(t, x), creation.as_array(t, y), ufuncs.destination(out)
    if not (x.ndim and y.ndim):
        raise WillRaise("a matrix product of a scalar")
    dtype = attempt(np.matmul.resolve_dtypes, (x.dtype, y.dtype, out and out.dtype))[-1]
    left = x if x.ndim > 1 else shapes.rearranged(x, (None, 0))
    right = y if y.ndim > 1 else shapes.rearranged(y, (0, None))
    m, n, k = left.shape[-2], right.shape[-1], arrays.common_extent(t, left.shape[-1], right.shape[-2])
    batch = arrays.broadcast_shapes(t, [left.shape[:-2], right.shape[:-2]])
    stacks = (
        [indexing.get(t, one, (..., slice(1), slice(1))) for one in (left, right)] if len(batch) > 1 else []
    )
    order = arrays.memory_order(stacks, (*batch, 1, 1))
    shape = (*batch, *(m,) * (x.ndim > 1), *(n,) * (y.ndim > 1))
    result = arrays.allocate(
        t, dtype, shape, [*(axis for axis in order if axis < len(batch)), *range(len(batch), len(shape))]
    )
    rows, columns = len(batch) if x.ndim > 1 else None, len(shape) - 1 if y.ndim > 1 else None
    product = shapes.rearranged(result, [*range(len(batch)), rows, columns])
    if 0 not in shape:
        accesses = [
            _matrices(t, left, dtype, (*batch, m, k)),
            _matrices(t, right, dtype, (*batch, k, n)),
            product.access,
        ]
        bases, indices = zip(*accesses, strict=True)
        t.b.add("tensor.matmul", bases, maps=indices, extents=(*batch, m, n, k))
    if out is not None:
        if out.shape != shape:
            raise Unsupported("a matrix product into an out= of another shape")
        arrays.assign(t, out, result)
    t.may_warn("matmul")
    return out or (result if shape else arrays.element(t, result))


@rule(np.dot, method="dot")
def dot(t: Trace, a: AVal, b: AVal) -> AVal:
    a, b = creation.as_array(t, a), creation.as_array(t, b)
    if not (a.ndim and b.ndim) or (b.ndim > 2 and a.ndim > 1):
        raise Unsupported("np.dot of a scalar, or with a stack of matrices")
    product = multiply_matrices(t, a, b)
    return creation.asarray(t, product, order="C") if max(a.ndim, b.ndim) > 3 else product


@member(np.ufunc, "outer")
def ufunc_outer(t: Trace, ufunc: np.ufunc, x: AVal, y: AVal, /) -> AVal:
    x, y = creation.as_array(t, x), creation.as_array(t, y)
    return ufuncs.apply(t, ufunc, (shapes.rearranged(x, [*range(x.ndim), *[None] * y.ndim]), y))


@rule(np.outer)
def outer(t: Trace, a: AVal, b: AVal) -> AVal:
    vectors = [creation.as_array(t, one) for one in (a, b)]
    return ufunc_outer(t, np.multiply, *(one if one.ndim == 1 else shapes.ravel(t, one) for one in vectors))
