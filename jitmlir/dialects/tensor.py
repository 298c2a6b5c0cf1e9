"""Whole arrays as pure values, and the ops that take them from buffers and put them back."""

from __future__ import annotations

from typing import Any

from jitmlir.dialects import memref
from jitmlir.dialects.elementwise import IDENTITIES
from jitmlir.dialects.func import through_each_buffer
from jitmlir.dialects.memref import INDEXED, READS_ITS_INDEX, WRITES_ITS_INDEX, indexes_last_operand
from jitmlir.ir import maps
from jitmlir.ir.core import Op
from jitmlir.ir.kinds import BUFFER, EXTENT, EXTENTS, INT, SCALAR, TENSOR, Machine, declare, list_of, one_of
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Place, reads, whole, writes
from jitmlir.ir.types import BOOL, INT64

COMBINER = one_of(*IDENTITIES)

declare(
    "tensor.read",
    [BUFFER],
    [TENSOR],
    effects=[READS_ITS_INDEX],
    attributes=INDEXED,
    check=indexes_last_operand,
)(memref.load)

declare(
    "tensor.write",
    [TENSOR, BUFFER],
    effects=[WRITES_ITS_INDEX],
    attributes=INDEXED,
    check=indexes_last_operand,
)(memref.store)


@declare("tensor.view", [TENSOR], [TENSOR], effects=(), attributes=INDEXED, check=indexes_last_operand)
def view(m: Machine, op: Op, tensor: Any) -> Any:
    """Broadcasting, slicing and transposing, as one index map."""
    return tensor[tuple(m.grid(expr, m.shape(op.result.shape)) for expr in op.attrs["index"])]


@declare(
    "tensor.splat", [SCALAR], [TENSOR], effects=(), check=lambda op: op.result.dtype == op.operands[0].dtype
)
def splat(m: Machine, op: Op, scalar: Any) -> Any:
    return scalar


@declare(
    "tensor.iota",
    [],
    [TENSOR],
    effects=(),
    attributes={"expr": EXTENT},
    check=lambda op: op.result.dtype == INT64,
)
def iota(m: Machine, op: Op) -> Any:
    """Each element is `expr` of its position."""
    return m.grid(op.attrs["expr"], m.shape(op.result.shape))


def _drops_its_axes(op: Op) -> bool:
    (terms,), axes = op.operands, op.attrs["axes"]
    kept = tuple(extent for axis, extent in enumerate(terms.shape) if axis not in axes)
    return len(kept) + len(axes) == len(terms.shape) and (terms.dtype, kept) == (
        op.result.dtype,
        op.result.shape,
    )


@declare(
    "tensor.reduce",
    [TENSOR],
    [TENSOR],
    effects=(),
    attributes={"combiner": COMBINER, "axes": list_of(INT)},
    check=_drops_its_axes,
)
def reduce(m: Machine, op: Op, terms: Any) -> Any:
    return m.reduce(op.attrs["combiner"], terms, op.attrs["axes"]).reshape(m.shape(op.result.shape))


@declare(
    "tensor.compress",
    [BUFFER, BUFFER, BUFFER],
    effects=[reads(lambda op: map(whole, op.operands[:2])), writes(lambda op: [whole(op.operands[2])])],
    check=lambda op: op.operands[0].dtype == BOOL and op.operands[1].dtype == op.operands[2].dtype,
    cycles=through_each_buffer,
)
def compress(m: Machine, op: Op, mask: Any, values: Any, packed: Any) -> None:
    """Packs the elements of the second buffer that the first picks into the third."""
    picked = values.array()[mask.array()][: packed.shape[0]]
    packed.array()[: len(picked)] = picked


def matmul_places(op: Op) -> list[Place]:
    *batch, m, n, k = op.attrs["extents"]
    shapes = ((*batch, m, k), (*batch, k, n), (*batch, m, n))
    return list(map(Place, map(Access, op.operands, op.attrs["maps"]), shapes))


def matmul(m: Machine, op: Op, *buffers: Any) -> None:
    """out[..., m, n] = sum(a[..., m, k] * b[..., k, n]), on memory. `extents` ends with m, n, k."""
    left, right, product = (m.view(*place) for place in matmul_places(op))
    product[...] = left @ right


# The second is of one pair of matrices, by NumPy's own loop.
for _name in ("tensor.matmul", "blas.matmul"):
    declare(
        _name,
        [BUFFER, BUFFER, BUFFER],
        effects=[reads(lambda op: matmul_places(op)[:2]), writes(lambda op: matmul_places(op)[2:])],
        attributes={"maps": list_of(EXTENTS), "extents": EXTENTS},
        check=lambda op: (
            len(op.attrs["extents"]) >= 3
            and list(map(len, op.attrs["maps"])) == [len(buffer.shape) for buffer in op.operands]
        ),
        cycles=lambda op, volume: volume(op.attrs["extents"]) / 8,
        flops=lambda op: 2 * maps.volume(op.attrs["extents"]),
    )(matmul)
