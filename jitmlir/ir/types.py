"""The types of IR values. Elements are NumPy dtypes."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from jitmlir.ir.affine import Index

DType: TypeAlias = "np.dtype[Any]"

BOOL, INT32, INT64 = np.dtype(np.bool_), np.dtype(np.int32), np.dtype(np.int64)
UINT8, UINT64 = np.dtype(np.uint8), np.dtype(np.uint64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
COMPLEX64, COMPLEX128 = np.dtype(np.complex64), np.dtype(np.complex128)


class Type(NamedTuple):
    """A tensor is a pure value; a memref is memory, with strides counted in elements."""

    kind: Literal["scalar", "vector", "tensor", "memref"]
    dtype: DType
    shape: Index = ()
    strides: Index = ()

    @property
    def lanes(self) -> int:
        lanes = self.shape[0] if self.kind == "vector" else 1
        assert isinstance(lanes, int)
        return lanes

    def of(self, dtype: DType) -> Type:
        return Type(self.kind, dtype, self.shape, self.strides)


def scalar(dtype: DType) -> Type:
    return Type("scalar", dtype)


def vector(dtype: DType, lanes: int) -> Type:
    return Type("vector", dtype, (lanes,)) if lanes > 1 else scalar(dtype)


def tensor(dtype: DType, shape: Index) -> Type:
    return Type("tensor", dtype, shape)


def memref(dtype: DType, shape: Index, strides: Index) -> Type:
    return Type("memref", dtype, shape, strides)


def is_supported(dtype: DType) -> bool:
    plain = dtype.isnative and dtype.metadata is None
    return plain and (dtype.kind in "biu" or dtype.char in "efdFD")


def part_of(dtype: DType) -> DType:
    """The dtype of a complex one's real and imaginary parts."""
    return FLOAT32 if dtype == COMPLEX64 else FLOAT64


INDEX = scalar(INT64)

#: A Python object. It is a buffer that is never read, so that it has an owner as an array's memory does.
OBJECT = memref(np.dtype(object), (), ())


def limits(dtype: DType) -> tuple[int, int]:
    """The least and greatest value of an integer or bool dtype."""
    return (0, 1) if dtype == BOOL else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
