"""Dates and durations, as arithmetic on their ticks. The least int64 is NaT, which spreads as NaN does."""

from __future__ import annotations

import fractions
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from jitmlir.tracing import registry
from jitmlir.tracing.library.arguments import Given, Result
from jitmlir.tracing.numpy.encoded import ticks_of, viewed
from jitmlir.tracing.numpy.intrinsics import require, while_tracing

F = TypeVar("F", bound=Callable[..., Any])

_NAT = np.int64(-(2**63))


def _of_dates(name: str) -> Callable[[F], F]:
    """Declare what the function or method of this name does, if an argument is a date or a duration."""

    def declare(composition: F) -> F:
        registry.entry(np.datetime64, name).composition = composition
        return composition

    return declare


def _overflow_raises() -> bool:
    try:
        np.array([2**62], "m8[D]").astype("m8[s]") + np.array([2**63 - 1] * 2, "m8[s]").sum()
    except OverflowError:
        return True
    return False


_OVERFLOW_RAISES = _overflow_raises()


def _kind(value: Given) -> Result:
    return value.dtype.kind if isinstance(value, (np.ndarray, np.generic)) else ""


def _ratio(source: Given, target: Given) -> tuple[int, int]:
    """How many of the target's ticks are in how many of the source's, or zeros if that varies."""
    units: list[Any] = [np.datetime_data(dtype) for dtype in (source, target)]
    if units[0] == units[1]:
        return 1, 1
    if any(unit in ("Y", "M", "generic") for unit, _ in units):
        return 0, 0
    ones = [np.timedelta64(1, unit) for unit in units]
    ratio = fractions.Fraction(*(int(one.astype(np.result_type(*ones)).view(np.int64)) for one in ones))
    return ratio.numerator, ratio.denominator


def _within(ticks: Given, limit: int) -> None:
    require(not _OVERFLOW_RAISES or np.all((np.abs(ticks) < limit) | (ticks == _NAT)))


def _choose(condition: Given, if_true: Given, if_false: Given) -> Result:
    chosen: Any = np.where(condition, if_true, if_false)
    return chosen if chosen.ndim else chosen[()]


def _in_units(value: Given, dtype: Given) -> Result:
    ticks, (times, over) = ticks_of(value), while_tracing(_ratio, value.dtype, dtype)
    require(times > 0)
    if times == over:
        return ticks
    _within(ticks, 2**63 // times)
    return _choose(ticks == _NAT, _NAT, np.floor_divide(np.multiply(ticks, times), over))


def _resolved(ufunc: np.ufunc, left: Given, right: Given) -> Result:
    return ufunc.resolve_dtypes((left, right, None))


def _operands(ufunc: np.ufunc, left: Given, right: Given) -> Result:
    """Their ticks in the unit that NumPy works in, where either is NaT, and the result's dtype."""
    require(_kind(left) in ("m", "M") and _kind(right) in ("m", "M"))
    first, second, result = while_tracing(_resolved, ufunc, left.dtype, right.dtype)
    x, y = _in_units(left, first), _in_units(right, second)
    return x, y, (x == _NAT) | (y == _NAT), result


def _arithmetic(ufunc: np.ufunc) -> None:
    @_of_dates(ufunc.__name__)
    def composition(left: Given, right: Given) -> Result:
        x, y, is_nat, dtype = _operands(ufunc, left, right)
        if dtype == np.bool_:
            return ufunc(x, y) | is_nat if ufunc is np.not_equal else ufunc(x, y) & ~is_nat
        _within(x, 2**62)
        _within(y, 2**62)
        return viewed(_choose(is_nat, _NAT, ufunc(x, y)), dtype)


for _name in (
    "add",
    "subtract",
    "maximum",
    "minimum",
    "equal",
    "not_equal",
    "less",
    "less_equal",
    "greater",
    "greater_equal",
):
    _arithmetic(getattr(np, _name))


@_of_dates("divide")
def divide(left: Given, right: Given) -> Result:
    x, y, is_nat, _ = _operands(np.divide, left, right)
    return _choose(is_nat, np.nan, np.divide(x, _choose(is_nat, 1, y)))


@_of_dates("isnat")
def isnat(a: Given) -> Result:
    return ticks_of(a) == _NAT


@_of_dates("negative")
def negative(a: Given) -> Result:
    require(_kind(a) == "m")
    return viewed(np.negative(ticks_of(a)), a.dtype)


@_of_dates("absolute")
def absolute(a: Given) -> Result:
    require(_kind(a) == "m")
    return viewed(np.absolute(ticks_of(a)), a.dtype)


@_of_dates("min")
def least(a: Given, axis: Given = None) -> Result:
    return viewed(ticks_of(a).min(axis), a.dtype)


@_of_dates("max")
def greatest(a: Given, axis: Given = None) -> Result:
    ticks = ticks_of(a)
    return viewed(_choose(ticks.min(axis) == _NAT, _NAT, ticks.max(axis)), a.dtype)


@_of_dates("copy")
def copy(a: Given) -> Result:
    require(a.ndim == 1)
    return viewed(ticks_of(a).copy(), a.dtype)


def _months(days: Given) -> Result:
    """Since January 1970. Counted from a March, the lengths of the months repeat every 153 days."""
    era, day = np.divmod(np.add(days, 719_468), 146_097)  # 400 years, from March of the year 0
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    month = (5 * (day - 365 * year - year // 4 + year // 100) + 2) // 153
    return (era * 400 + year - 1970) * 12 + month + 2


@_of_dates("astype")
def astype(a: Given, dtype: Given) -> Result:
    dtype, ticks = np.dtype(dtype), ticks_of(a)
    if dtype == np.int64:
        return ticks.astype(np.int64)
    require(dtype.kind == a.dtype.kind and (a.ndim > 0 or isinstance(a, np.generic)))
    unit, count = while_tracing(np.datetime_data, dtype)
    if dtype.kind == "M" and unit in ("Y", "M") and count == 1 and dtype != a.dtype:
        days = _in_units(a, np.dtype("M8[D]"))
        require(np.all((np.abs(days) < 2**40) | (days == _NAT)))
        months = _months(_choose(days == _NAT, 0, days))
        return viewed(_choose(days == _NAT, _NAT, months if unit == "M" else months // 12), dtype)
    return viewed(_in_units(a, dtype).astype(np.int64), dtype)
