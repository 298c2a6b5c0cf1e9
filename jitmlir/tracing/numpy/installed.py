"""What differs between releases and builds of NumPy and Python, found by asking those installed."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jitmlir.ir.types import DType
from jitmlir.tracing.values import attempt

#: Whether `sum` makes up for rounding as it adds floats, ints to a float, and complex numbers.
SUM_COMPENSATES: dict[type, bool] = {
    float: bool(sum([1e100, 1.0, -1e100])),
    int: bool(sum([1e100, 1, -1e100])),
    bool: bool(sum([1e100, True, -1e100])),
    complex: bool(sum([1e100j, 1j, -1e100j])),
}


def arguments_of(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> dict[str, Any]:
    """Those that are given, by the names of this release's parameters."""
    return dict(attempt(_signature(function).bind, *args, **kwargs).arguments)


_signature = functools.cache(inspect.signature)


class Shortcut(NamedTuple):
    """The ufunc of one operand that `**` calls in place of `np.power`, and the dtype that it passes."""

    ufunc: np.ufunc
    dtype: DType


class _Spy(np.ndarray[Any, Any]):
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Shortcut:
        return Shortcut(ufunc, inputs[0].dtype)


@functools.cache
def power_shortcuts(base: DType, kind: type, is_array: bool, in_place: bool) -> dict[float, Shortcut]:
    """By exponent, for an array's `**` with a number of this kind, or an array of one that has no axes."""
    operate: Callable[..., Shortcut] = operator.ipow if in_place else operator.pow
    found = {}
    for power in (2, 0.5, -1, 1, 0):
        exponent: Any = np.array(power).astype(kind)
        if exponent == power:
            found[power] = operate(np.ones(2, base).view(_Spy), exponent if is_array else kind(exponent))
    return {power: shortcut for power, shortcut in found.items() if shortcut.ufunc is not np.power}


@functools.cache
def power_takes_roots(loop: DType) -> bool:
    """Whether `np.power` takes a square root if its one exponent is a half, which shows at minus zero."""
    return loop.kind == "f" and bool(np.signbit(np.power(np.full(2, -0.0, loop), loop.type(0.5))).all())


@functools.cache
def clip_gives_equal_bound(dtype: DType, bounds_are_arrays: bool) -> bool:
    """Whether `np.clip` turns 0.0 into a bound of -0.0, which depends on which of its loops runs."""
    low, high = (np.full((2,) * bounds_are_arrays, bound, dtype) for bound in (-0.0, 1))
    return bool(np.signbit(np.clip(np.zeros(2, dtype), low, high)).all())


@functools.cache
def where_rounds_ints_once(dtype: DType) -> bool:
    """Whether `np.where` rounds a Python int straight to a single. A ufunc goes by way of a double."""
    just_over_half = 2**62 + 2**38 + 1
    return bool(np.where(True, just_over_half, np.zeros(1, dtype))[0].real > 2**62)


@functools.cache
def castable_range(source: DType, target: DType, is_array: bool) -> tuple[float, float] | None:
    """The floats that NumPy casts to this integer as compiled code does, from the first up to the second.

    It is None if all are. C leaves the others undefined, so they depend on the CPU and the C compiler, and
    often on whether the vector or the scalar part of a loop meets them.
    """
    with np.errstate(invalid="ignore"):
        saturates, wraps = np.array(1e30).astype(np.int64) > 0, np.array(1e30).astype(np.uint64) == 0
    if target.kind == "u" and (saturates or (target.itemsize == 8 and not wraps)):  # Arm, or Windows
        return -0.5, 2.0 ** max(8 * target.itemsize, 31)
    if saturates:
        return (-(2.0**31), 2.0**31) if is_array and source.itemsize == 8 > target.itemsize else None
    return (-(2.0**31), 2.0**32) if is_array and target == np.uint32 and source.itemsize > 2 else None


@functools.cache
def fuses_multiply_adds() -> bool:
    """Whether the C compiler that built NumPy has, as some do for Arm."""
    steps = np.arange(0.1, 10, 0.1)
    return bool((steps != steps[0] + np.arange(len(steps)) * (steps[1] - steps[0])).any())
