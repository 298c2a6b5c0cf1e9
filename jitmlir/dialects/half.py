"""Conversions to and from float16, by integer operations, so that they need nothing of the CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from jitmlir.ir.core import Value
from jitmlir.ir.flags import OVERFLOW, UNDERFLOW
from jitmlir.ir.types import FLOAT16, FLOAT32, INT32, DType

if TYPE_CHECKING:
    from jitmlir.dialects.expansion import Expander

_FRACTION_BITS, _BIAS = 10, 15
_SIGN, _INFINITY, _SMALLEST_NORMAL = 0x8000, 0x7C00, 0x0400
_SMALLEST_SUBNORMAL = 2.0**-24


def _bitcast(b: Expander, x: Value, dtype: DType) -> Value:
    return b.primitive("arith.bitcast", x, dtype=dtype)


def _layout(dtype: DType) -> tuple[int, int]:
    """How many more fraction bits a wider format has, and what its greater bias adds to its bits."""
    info = np.finfo(dtype)
    return info.nmant - _FRACTION_BITS, (info.maxexp - 1 - _BIAS) << info.nmant


def widen(b: Expander, x: Value) -> Value:
    if x.constant is not None:
        return b.like(x, x.constant, FLOAT32)
    extra_bits, rebias = _layout(FLOAT32)
    bits = b.primitive("arith.extui", x, dtype=INT32)
    size = b.bitwise_and(bits, _SIGN - 1)
    exponent = b.where(b.less(size, _INFINITY), rebias, b.like(size, 2 * rebias))
    normal = b.add(b.primitive("arith.shli", size, extra_bits), exponent)
    subnormal = _bitcast(b, b.multiply(b.astype(size, dtype=FLOAT32), _SMALLEST_SUBNORMAL), INT32)
    sign = b.primitive("arith.shli", b.bitwise_and(bits, _SIGN), 16)
    return _bitcast(
        b, b.bitwise_or(b.where(b.less(size, _SMALLEST_NORMAL), subnormal, normal), sign), FLOAT32
    )


def narrow(b: Expander, x: Value) -> Value:
    """A float32 or a float64, rounded once, to nearest even."""
    integer, (extra_bits, rebias) = np.dtype(f"i{x.dtype.itemsize}"), _layout(x.dtype)

    def encoded(number: float) -> int:
        return int(x.dtype.type(number).view(integer))

    def shifted(bits: Value, count: int = extra_bits) -> Value:
        return b.primitive("arith.shrui", bits, count)

    bits = _bitcast(b, x, integer)
    size = b.bitwise_and(bits, np.iinfo(integer).max)
    nearly_half = (1 << extra_bits - 1) - 1
    normal = shifted(b.add(b.add(size, nearly_half - rebias), b.bitwise_and(shifted(size), 1)))
    overflows = b.bitwise_and(b.greater_equal(size, encoded(65520)), b.less(size, encoded(np.inf)))
    b.signal(overflows, OVERFLOW)

    # A sum with this has the spacing of float16's subnormals, so the addition does the rounding.
    rounder = _SMALLEST_SUBNORMAL * 2.0 ** np.finfo(x.dtype).nmant
    is_tiny = b.less(size, encoded(_SMALLEST_SUBNORMAL * _SMALLEST_NORMAL))
    tiny = b.where(is_tiny, size, 0)
    rounded = b.add(_bitcast(b, tiny, x.dtype), rounder)
    subnormal = b.subtract(_bitcast(b, rounded, integer), encoded(rounder))
    b.signal(b.not_equal(_bitcast(b, b.subtract(rounded, rounder), integer), tiny), UNDERFLOW)

    payload = b.maximum(b.bitwise_and(shifted(size), _SMALLEST_NORMAL - 1), 1)
    result = b.where(is_tiny, subnormal, b.minimum(normal, _INFINITY))
    result = b.where(b.greater(size, encoded(np.inf)), b.bitwise_or(payload, _INFINITY), result)
    sign = b.bitwise_and(shifted(bits, 8 * integer.itemsize - 16), _SIGN)
    return b.primitive("arith.trunci", b.bitwise_or(result, sign), dtype=FLOAT16)
