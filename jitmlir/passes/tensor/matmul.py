"""Sends each matrix product to BLAS, or spells it out as a sum of products that can fuse."""

from __future__ import annotations

from contextlib import ExitStack

from jitmlir.dialects.tensor import matmul_places
from jitmlir.ir import maps
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op
from jitmlir.ir.maps import Access
from jitmlir.ir.rewrite import replace_ops
from jitmlir.ir.types import FLOAT16, FLOAT32
from jitmlir.passes.linalg.panels import strip_depth
from jitmlir.targets.pipeline import Context


def lower_matmuls(function: Op, context: Context) -> None:
    is_alone = sum(op.name in ("tensor.matmul", "tensor.write") for op in function.walk()) == 1

    def lower(b: Builder, op: Op) -> None:
        _stack_rows(b, op, context)
        (_call_blas if _suits_blas(op, is_alone, context) else _spell_out)(b, op)

    replace_ops(function, "tensor.matmul", lower)


def _stack_rows(b: Builder, op: Op, context: Context) -> None:
    """Matrices that lie end to end and meet the same right-hand one are one taller matrix."""
    while len(op.attrs["extents"]) > 3 and maps.is_static(op.attrs["extents"]):
        *batch, count, m, n, k = op.attrs["extents"]
        (left, _), (right, _), (product, _) = matmul_places(op)
        last = len(batch)
        is_seamless = m == 1 or all(one.stride(last) == one.stride(last + 1) * m for one in (left, product))
        if (
            count * m * n * k <= context.tuning.worth_blas
            or min(n, k) <= context.tuning.thin
            or (count > 1 and (right.stride(last) != 0 or not is_seamless))
        ):
            return
        dims = (*range(last), last if m == 1 else last + 1, last + 2)
        left, product = (
            Access(
                b.reinterpret(one.through((0,) * (last + 3)), shape, tuple(map(one.stride, dims))),
                maps.identity(shape),
            )
            for one, shape in ((left, (*batch, count * m, k)), (product, (*batch, count * m, n)))
        )
        right = right.through((*maps.D[:last], 0, *maps.D[last : last + 2]))
        op.operands = [left.base, right.base, product.base]
        op.attrs = {"maps": (left.index, right.index, product.index), "extents": (*batch, count * m, n, k)}


def _suits_blas(op: Op, is_alone: bool, context: Context) -> bool:
    *batch, m, n, k = map(maps.estimate, op.attrs["extents"])
    kind, is_bare = op.operands[0].dtype.char, is_alone and not batch
    if kind not in "fdFD" or m * n * k <= context.tuning.worth_blas:
        return False
    if min(m, n, k) <= context.tuning.thin:
        return is_bare and (m == 1) != (n == 1) and m * n * k > context.tuning.blas_vector_size
    is_blas_ahead = min(m, n, k) > context.tuning.blas_peak_side and (is_bare or _is_symmetric(op))
    return kind in "FD" or is_blas_ahead or not _suits_our_kernels(op, context)


def _is_symmetric(op: Op) -> bool:
    """Whether it is a matrix by its own transpose, of which BLAS computes only half."""
    (left, shape), (right, other), _ = matmul_places(op)
    *batch, row, column = maps.D[: len(shape)]
    return shape[-2] == other[-1] and left == right.through((*batch, column, row))


def _suits_our_kernels(op: Op, context: Context) -> bool:
    *batch, m, n, k = op.attrs["extents"]
    if not maps.is_static((n, k)):
        return False
    right = matmul_places(op)[1].access
    size = maps.volume((n, k)) * right.base.dtype.itemsize
    if maps.estimate(m) >= context.tuning.rows_to_pack:
        return any(
            maps.estimate(m) >= rows and maps.estimate(k) <= terms and size <= most
            for rows, terms, most in context.tuning.packing_limits
        )
    has_strips = not batch and strip_depth(k) is not None and right.stride(1) == 1
    return (
        has_strips and maps.estimate(m) <= context.tuning.rows_for_strips and size > context.target.l2_bytes
    )


def _call_blas(b: Builder, op: Op) -> None:
    *batch, m, n, k = op.attrs["extents"]
    with ExitStack() as loops:
        position = [0 if extent == 1 else loops.enter_context(b.loop(extent)) for extent in batch]
        indices = tuple(maps.compose(index, (*position, *maps.D[:2])) for index in op.attrs["maps"])
        b.add("blas.matmul", op.operands, maps=indices, extents=(m, n, k))


def _spell_out(b: Builder, op: Op) -> None:
    left, right, product = matmul_places(op)
    extents = op.attrs["extents"]
    *batch, row, column, inner = maps.identity(extents)
    dtype = product.access.base.dtype
    working = FLOAT32 if dtype == FLOAT16 else dtype
    factors = [
        b.view(b.cast(b.read(*left), working), (*batch, row, inner), extents),
        b.view(b.cast(b.read(*right), working), (*batch, inner, column), extents),
    ]
    terms = b.elementwise("np.multiply", factors)
    b.ops[-1].attrs.update({"contract": True} if working.kind == "f" else {})
    b.write(b.cast(b.reduce(terms, "np.add", (len(extents) - 1,)), dtype), product.access)
