"""Buffers, single elements of them, and the integers that index them."""

from __future__ import annotations

from typing import Any

from jitmlir.ir.core import Op
from jitmlir.ir.kinds import (
    BUFFER,
    EXTENT,
    EXTENTS,
    INTEGER,
    INTEGERS,
    NUMBERS,
    SCALAR,
    Machine,
    declare,
)
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Place, reads, whole, writes
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.ir.types import part_of

INDEXED = {"index": EXTENTS}


def access_of(op: Op) -> Access:
    """What a load, store, read, write or reinterpretation addresses."""
    return Access(op.operands[-1], op.attrs["index"])


def indexes_last_operand(op: Op) -> bool:
    moved = [*op.results, *op.operands[:-1]][0]
    return len(op.attrs["index"]) == len(op.operands[-1].shape) and moved.dtype == op.operands[-1].dtype


READS_ITS_INDEX = reads(lambda op: [Place(access_of(op), op.result.shape)])
WRITES_ITS_INDEX = writes(lambda op: [Place(access_of(op), op.operands[0].shape)])


@declare("affine.apply", [], [INTEGER], effects=(), attributes={"expr": EXTENT})
def apply(m: Machine, op: Op) -> Any:
    """An affine expression as a value. In a nest it may use the dimensions."""
    return m.grid(op.attrs["expr"], m.extents)


@declare("affine.symbol", [INTEGER], [INTEGER], effects=(), unique=True)
def symbol(m: Machine, op: Op, value: Any) -> Any:
    """A value that affine expressions may mention, and that may carry bounds."""
    return value


@declare("memref.alloc", [~BUFFER], [BUFFER], effects=(), attributes=BufferSchedule.attributes(), unique=True)
def alloc(m: Machine, op: Op, *earlier: Any) -> Any:
    """Operands, if any, are live buffers that an earlier run of this op may have made."""
    return m.allocate(op.result, is_zeroed=BufferSchedule(op.attrs).zeroed)


@declare("memref.null", [], [BUFFER], effects=())
def null(m: Machine, op: Op) -> Any:
    """Stands in for a buffer on a path where nothing will touch it."""
    return m.reinterpret(op.result, None)


def _keeps_elements(op: Op) -> bool:
    (base,) = op.operands
    shows_parts = base.dtype.kind == "c" and op.result.dtype == part_of(base.dtype)
    return (
        shows_parts
        or (is_punned(op) and len(op.attrs["index"]) == len(base.shape))
        or indexes_last_operand(op)
    )


def is_punned(op: Op) -> bool:
    """Whether it takes a buffer of real numbers for another dtype: one of their size, or any if bytes."""
    source, result = op.operands[-1].dtype, op.result.dtype
    return (
        source != result and "c" not in (source.kind, result.kind) and source.itemsize in (1, result.itemsize)
    )


@declare("memref.reinterpret", [BUFFER], [BUFFER], effects=(), attributes=INDEXED, check=_keeps_elements)
def reinterpret(m: Machine, op: Op, base: Any) -> Any:
    """The same memory under another layout, starting at the element `index`."""
    return m.reinterpret(op.result, access_of(op))


@declare("memref.assume_apart", [BUFFER, BUFFER], effects=())
def assume_apart(m: Machine, op: Op, left: Any, right: Any) -> None:
    """The tracer refuses the function unless, once it knows what loops carry, these never overlap."""


@declare(
    "memref.load",
    [BUFFER],
    [SCALAR],
    effects=[READS_ITS_INDEX],
    attributes=INDEXED,
    check=indexes_last_operand,
)
def load(m: Machine, op: Op, buffer: Any) -> Any:
    return m.view(access_of(op), op.result.shape).copy()


@declare(
    "memref.store",
    [SCALAR, BUFFER],
    effects=[WRITES_ITS_INDEX],
    attributes=INDEXED,
    check=indexes_last_operand,
)
def store(m: Machine, op: Op, value: Any, buffer: Any) -> None:
    m.view(access_of(op), op.operands[0].shape)[...] = value


@declare(
    "memref.gather",
    [INTEGERS, BUFFER],
    [NUMBERS],
    effects=[reads(lambda op: [whole(op.operands[1])])],
    check=lambda op: (
        op.result.type == op.operands[0].type.of(op.result.dtype if is_punned(op) else op.operands[1].dtype)
    ),
)
def gather(m: Machine, op: Op, offsets: Any, buffer: Any) -> Any:
    """The elements of a buffer at these offsets from its first. In a nest, a scalar or a vector of them."""
    return buffer.gather(offsets, op.result.dtype)
