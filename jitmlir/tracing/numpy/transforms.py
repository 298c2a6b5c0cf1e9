"""Fourier transforms of several axes in turn, each by our own kernel or by NumPy's loop."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jitmlir.ir import maps
from jitmlir.ir.types import DType
from jitmlir.support.fft_backends import BACKENDS
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing.numpy import arrays, creation, fourier_kernels, inner_loops, native
from jitmlir.tracing.numpy.fourier_kernels import stretch
from jitmlir.tracing.registry import intrinsic
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal

#: SciPy keeps its plans, so NumPy's loop, which makes one on each call, loses on fewer and longer rows.
_ROWS_TO_PLAN_FOR, _QUICKLY_PLANNED = 16, 256


class _Step(NamedTuple):
    kind: str  # "fft", "ifft", "rfft" or "irfft"
    n: int
    axis: int

    @property
    def is_inverse(self) -> bool:
        return self.kind.startswith("i")

    @property
    def loop(self) -> str:
        return f"fft.{self.kind}" + (("_n_odd" if self.n % 2 else "_n_even") if self.kind == "rfft" else "")

    def scale(self, norm: str | None, real: DType, is_scipys: bool) -> AVal:
        """Its type takes part in choosing the precision of NumPy's loop."""
        if norm == "ortho":
            return 1 / np.sqrt(real.type(self.n))
        if (norm == "forward") != self.is_inverse:
            return 1 / real.type(self.n)
        return real.type(1) if is_scipys else 1


@intrinsic
def has_scipys_backend(t: Trace) -> bool:
    return bool(
        t.guards.check("identity", t.guards.fetch(t.guards.constant(BACKENDS), "attribute", "are_the_usual"))
    )


@intrinsic
def transformed(
    t: Trace, a: Array, steps: AVal, norm: str | None, out: Array | None = None, is_scipys: bool = False
) -> Array:
    """Each of the steps is a kind, a length and an axis. SciPy's result is in C order, and comes unwarned."""
    source = a
    for step in (_Step(*fields) for fields in steps):
        real = np.finfo(source.dtype).dtype if source.dtype.kind in "fc" else np.dtype(np.float64)
        dtype = real if step.kind == "irfft" else np.promote_types(real, np.complex64)
        length = step.n // 2 + 1 if step.kind == "rfft" else step.n
        shape = (*source.shape[: step.axis], length, *source.shape[step.axis + 1 :])
        if out is not None and out.shape != shape and steps[-1][0] != "irfft":  # NumPy puts each step there
            raise Unsupported(Code.REQUIREMENT.of())
        is_own = fourier_kernels.suits(_rows(source, step.axis), step.n, is_real="r" in step.kind)
        if is_own and source is not a and (source.shape, source.dtype) == (shape, dtype):
            target = source
        else:
            target = arrays.allocate(
                t, dtype, shape, creation.axis_order(t, "C" if is_scipys else "K", len(shape), source)
            )
        rows = _rows(source, step.axis), _rows(target, step.axis)
        _transform(t, step, *rows, step.scale(norm, real, is_scipys), is_scipys)
        source = target
    if out is None:
        return source
    if (out.shape, out.dtype) != (source.shape, source.dtype) or t.mode.precise:  # NumPy writes, then raises
        raise Unsupported(Code.REQUIREMENT.of())
    arrays.assign(t, out, source)
    return out


def _rows(a: Array, axis: int) -> Array:
    """A view with that axis last."""
    order = [*range(axis), *range(axis + 1, a.ndim), axis]
    index = tuple(maps.D[order.index(own)] for own in range(a.ndim))
    return a.view(index, *(tuple(sizes[own] for own in order) for sizes in (a.shape, a.strides)))


def _transform(t: Trace, step: _Step, source: Array, target: Array, scale: AVal, is_scipys: bool) -> None:
    is_half = "r" in step.kind
    if (
        not is_half
        and source.dtype.kind != "c"
        and (is_scipys or fourier_kernels.suits(source, step.n, True))
    ):
        _by_symmetry(t, step, source, target, scale, is_scipys)
    elif fourier_kernels.suits(source, step.n, is_half):
        loop = inner_loops.private_ufunc(step.loop)
        given, _, made = native.resolved(loop, (source, scale), [target.dtype])
        filled = target if target.dtype == made else creation.new_like(None, t, target, made)
        fourier_kernels.transform(
            t,
            creation.asarray(t, source, given),
            filled,
            step.n,
            step.is_inverse,
            float(scale),
            not is_scipys,
        )
        if filled is not target:
            arrays.assign(t, target, filled)
        if not is_scipys:
            t.may_warn(loop.__name__)
    elif is_scipys and step.n > _QUICKLY_PLANNED and maps.volume(source.shape[:-1]) < _ROWS_TO_PLAN_FOR:
        raise Unsupported(Code.REQUIREMENT.of())
    else:
        native.call_loop.function(t, step.loop, (source, scale), (target,), raises_if_invalid=is_scipys)


def _by_symmetry(t: Trace, step: _Step, source: Array, target: Array, scale: AVal, is_scipys: bool) -> None:
    """The whole spectrum of real rows, from half of it."""
    length, last = step.n // 2 + 1, source.ndim - 1
    half = arrays.allocate(
        t, target.dtype, (*target.shape[:-1], length), arrays.memory_order([target], target.shape)
    )
    _transform(
        t, step._replace(kind="rfft"), source, half, scale if is_scipys else np.float64(scale), is_scipys
    )
    rest = step.n - length
    reverse = half.view(
        (*maps.D[:last], rest - maps.D[last]),
        (*half.shape[:-1], rest),
        (*half.strides[:-1], -half.strides[-1]),
    )
    for start, part, is_conjugate in ((0, half, step.is_inverse), (length, reverse, not step.is_inverse)):
        value = arrays.tensor(t, part)
        if is_conjugate:
            value = t.b.elementwise("np.conjugate", (value,))
        if is_conjugate and not is_scipys:  # NumPy's zeros come of cancelling, so are positive
            value = t.b.elementwise("np.add", (value, t.ir(0, half.dtype)))
        arrays.write(t, stretch(target, start, part.shape[-1]), value)
