"""Fourier transforms of one axis by our own kernels, for lengths with no prime factor above seven.

A row that is too long for a tile, or has too few others to fill the lanes, is taken as a matrix, and
transformed along each axis of that in turn (Bailey's four steps, 1990).
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from jitmlir.dialects.fourier import VECTOR_BYTES, Plan, radices
from jitmlir.ir import maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import Value
from jitmlir.ir.flags import INVALID, OVERFLOW, UNDERFLOW
from jitmlir.ir.types import BOOL, INDEX
from jitmlir.tracing import exits
from jitmlir.tracing.numpy import arrays, native
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array

#: Fewer numbers than this are left to NumPy's loop, and so are longer rows, whose tables would be kept.
_FEWEST, _LONGEST = 128, 1 << 24

#: Rows are split in two stages if they are longer than the first, or if few and as long as the second.
_LONGEST_IN_A_TILE, _SHORTEST_TO_SPLIT = 8192, 128


class _Rows(NamedTuple):
    """Complex numbers along the last axis of an array. Those of a real array are its pairs."""

    array: Array
    step: Extent  # in bytes
    gap: Extent  # from a real part to its imaginary one

    @classmethod
    def of(cls, array: Array) -> _Rows:
        size = array.dtype.itemsize
        stride = array.strides[-1] * size
        return cls(array, stride, size // 2) if array.dtype.kind == "c" else cls(array, 2 * stride, stride)

    def as_matrices(self, t: Trace, shape: tuple[int, int], strides: tuple[int, int]) -> _Rows:
        """Each row as several, with these strides in complex numbers."""
        array, reals = self.array, 1 if self.array.dtype.kind == "c" else 2
        own = (stride * reals * array.strides[-1] for stride in strides)
        view = arrays.restrided(t, array, (*array.shape[:-1], *shape), (*array.strides[:-1], *own))
        return _Rows(view, self.step * strides[1], self.gap)


def suits(a: Array, n: int, is_real: bool) -> bool:
    """Whether `transform` can take the last axis to a length of `n`, and should."""
    is_worthwhile = maps.volume(a.shape[:-1]) * n >= _FEWEST and 4 <= n <= _LONGEST
    return is_worthwhile and radices(n) is not None and not (is_real and n % 2)


def transform(
    t: Trace, source: Array, target: Array, n: int, is_inverse: bool, scale: float, warns: bool
) -> None:
    """Fill `target` with transforms of length `n`, of the rows of `source` cut or padded to fit.

    They have one precision, and are the same array or apart. If either is real, the other is half a spectrum.
    The real function is left to deal with infinities and NaNs, which it spreads in a way of its own.
    """
    is_real = source.dtype != target.dtype
    real = types.part_of(source.dtype if source.dtype.kind == "c" else target.dtype)
    plan = Plan("real" if is_real else "complex", real.char, n // 2 if is_real else n, is_inverse)
    needed = plan.length + 1 if is_real and is_inverse else n
    if source.dtype.kind != "c":
        scale /= 2
    call = functools.partial(_call, t, warns)
    if _is_split(plan, maps.volume(source.shape[:-1])):
        outcomes = _in_two_stages(t, call, plan, _padded(t, source, needed), target, scale)
    else:
        reals = t.b.minimum(source.shape[-1], needed) * (source.dtype.itemsize // real.itemsize)
        outcomes = [call(plan, _Rows.of(source), _Rows.of(target), scale, reals)]
    raised = functools.reduce(lambda x, y: t.b.elementwise("np.bitwise_or", (x, y)), outcomes)
    problems = t.b.elementwise("np.bitwise_and", (raised, t.ir(native.FAILED | OVERFLOW | INVALID)))
    exits.raise_through_python_if(t, t.b.cast(problems, BOOL), "a transform that is not finite")


def _lanes(plan: Plan) -> int:
    return VECTOR_BYTES // np.dtype(plan.precision).itemsize


def _is_split(plan: Plan, rows: int) -> bool:
    return plan.length > _LONGEST_IN_A_TILE or (
        plan.length >= _SHORTEST_TO_SPLIT and 2 * rows <= _lanes(plan)
    )


def _padded(t: Trace, source: Array, length: int) -> Array:
    given = t.b.minimum(source.shape[-1], length)
    if given == length:
        return source
    longer = arrays.allocate(t, source.dtype, (*source.shape[:-1], length))
    arrays.write(t, stretch(longer, 0, given), arrays.tensor(t, stretch(source, 0, given)))
    arrays.write(t, stretch(longer, given, length - given), t.ir(0, source.dtype))
    return longer


def stretch(a: Array, start: Extent, length: Extent) -> Array:
    return a.view((*maps.D[: a.ndim - 1], maps.D[a.ndim - 1] + start), (*a.shape[:-1], length), a.strides)


def _in_two_stages(
    t: Trace, call: functools.partial[Value], plan: Plan, source: Array, target: Array, scale: float
) -> list[Value]:
    """The first stage transposes, so that the second can work in place."""
    mirror, middle, outcomes = plan._replace(stage="mirror"), target, []
    if plan.stage == "real" and plan.is_inverse:
        pairs = arrays.allocate(t, source.dtype, (*source.shape[:-1], plan.length))
        outcomes.append(call(mirror, _Rows.of(source), _Rows.of(pairs)))
        source = pairs
    elif source.access.base is target.access.base:
        middle = arrays.allocate(t, target.dtype, target.shape, arrays.memory_order([target], target.shape))
    second = next(n for n in range(math.isqrt(plan.length), 0, -1) if plan.length % n == 0)
    first = plan.length // second
    columns = _Rows.of(source).as_matrices(t, (second, first), (1, second))
    rows = _Rows.of(middle).as_matrices(t, (second, first), (first, 1))
    outcomes.append(
        call(plan._replace(stage="first", length=first, rows=second), columns, rows, 1, 2 * first)
    )
    sides = (_Rows.of(x).as_matrices(t, (first, second), (1, first)) for x in (middle, target))
    outcomes.append(call(plan._replace(stage="complex", length=second), *sides, scale, 2 * second))
    if plan.stage == "real" and not plan.is_inverse:
        outcomes.append(call(mirror, _Rows.of(target), _Rows.of(target)))
    return outcomes


def _batches(t: Trace, plan: Plan, operands: list[Array], shape: Index) -> list[native.Batch]:
    """The lanes lie along the last."""
    if plan.stage == "first":  # whose twiddles go by the position along it
        own = native.Batch(shape[-1], tuple(x.strides[-2] for x in operands))
        return [*native.batches_of(t, operands, shape[:-1]), own]
    batches = native.batches_of(t, operands, shape)
    return sorted(batches, key=lambda batch: min(maps.estimate(batch.extent), 2 * _lanes(plan)))


def _call(
    t: Trace, warns: bool, plan: Plan, source: _Rows, target: _Rows, scale: float = 1, reals: Extent = 0
) -> Value:
    factor = arrays.holding(t, t.ir(scale, np.dtype(plan.precision)), ())
    operands = [arrays.broadcast(factor, source.array.shape), source.array, target.array]
    is_mirror = plan.stage == "mirror"
    return t.b.value(
        "native.call",
        [t.buffer(x) for x in (factor, *operands[1:])],
        INDEX,
        of="fft",
        symbol=plan.kernel,
        data=plan.symbol,
        convention="transform",
        reads=2,
        **native.repeats(_batches(t, plan, operands, target.array.shape[:-1])),
        sizes=(reals,),
        steps=(source.step, source.gap, target.step, target.gap),
        flag=UNDERFLOW * warns,
        may_raise=False,
        cycles=plan.length
        * (3 if is_mirror else 8 + 2 * plan.length.bit_length())
        // (1 if is_mirror else _lanes(plan)),
        granule=1 if is_mirror else _lanes(plan),
    )
