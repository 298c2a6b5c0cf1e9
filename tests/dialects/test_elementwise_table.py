"""Every entry of the elementwise table against NumPy, on the edge values of each of its dtypes."""

import itertools
import warnings

import numpy as np
import pytest
from oracle import define, difference

import jitmlir
from jitmlir.dialects.expansion import ELEMENTWISE, SPECIAL

DTYPES = [np.dtype(code) for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]]
UFUNCS = {name: entry.reference for name, entry in ELEMENTWISE.items() if type(entry.reference) is np.ufunc}

APPROXIMATE = {
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp", "logaddexp2"),
    *("power", "float_power", "cbrt", "hypot", "arctan2"),
    *(f"{arc}{name}{h}" for arc in ("", "arc") for name in ("sin", "cos", "tan") for h in ("", "h")),
}

#: Which of two zeros these give depends on the loop that NumPy picks for the CPU.
EITHER_ZERO = {"maximum", "minimum", "fmax", "fmin"}

#: Ours are within 4 of the true value, and so are NumPy's.
ULPS = 8

#: Whole vectors and a tail, at every width.
LENGTH = 67


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [0.0, info.smallest_subnormal, info.tiny, 0.5, 1.0, 2.5, 3.0, 1000.0, info.max, np.inf]
        return np.array([*sizes, *(-size for size in sizes), np.nan], dtype)
    info = np.iinfo(dtype)
    numbers = [0, 1, 2, 7, info.bits - 1, info.bits, info.max - 1, info.max]
    return np.array(numbers + [-1, -2, -7, info.min + 1, info.min] * (dtype.kind == "i"), dtype)


def dtypes_of(ufunc):
    """Those for which NumPy has a loop of its own."""
    inputs = {tuple(map(np.dtype, loop.split("->")[0])) for loop in ufunc.types}
    return [dtype for dtype in DTYPES if (dtype,) * ufunc.nin in inputs]


def observe(function, *args):
    """The result, or the exception's class, and the kinds of warning given."""
    with warnings.catch_warnings(record=True, action="always") as given:
        try:
            result = function(*args)
        except (ValueError, TypeError) as error:
            result = type(error)
    return result, {str(warning.message).split(" encountered")[0] for warning in given}


def mismatch(name, want, got):
    if isinstance(want, np.ndarray | np.generic) and want.dtype.kind == "f" and type(want) is type(got):
        if name in EITHER_ZERO:
            return difference(want + 0, got + 0)
        if name in APPROXIMATE and want.dtype == got.dtype:
            with np.errstate(all="ignore"):
                is_close = abs(got - want) <= ULPS * np.spacing(np.minimum(abs(want), abs(got)))
            got = np.where(is_close & (want != 0), want, got)[()]
    return difference(want, got)


def differences(name, function, cases):
    compiled, found = jitmlir.compile(function, strict=True), []
    for args in cases:
        (want, want_warnings), (got, got_warnings) = observe(function, *args), observe(compiled, *args)
        problem = mismatch(name, want, got)
        if name == "power" and np.isinf(args[1]).any():
            # NumPy's AVX-512 loop flags these exact results, and its other loops do not.
            want_warnings -= {"overflow", "divide by zero"} - got_warnings
        if problem or want_warnings != got_warnings:
            found.append(f"{[np.ravel(x)[-1] for x in args]}: {problem or (want_warnings, got_warnings)}")
    return found


def check(name, function, *dtypes):
    """One combination of values to a call, so that each warning is seen. Then all of them, side by side."""
    combinations = list(itertools.product(*map(edges, dtypes)))
    columns = [np.array(column) for column in zip(*combinations, strict=True)]
    uniform = [[np.full(LENGTH, value) for value in values] for values in combinations]
    mixed = [
        [np.resize(np.roll(column, -start), LENGTH) for column in columns]
        for start in range(0, len(combinations), LENGTH)
    ]
    return differences(name, function, [*combinations, *uniform, *mixed])


@pytest.mark.parametrize("name", UFUNCS)
def test_ufunc(name):
    ufunc = UFUNCS[name]
    parameters = ", ".join("xy"[: ufunc.nin])
    function = define([f"def apply({parameters}):", f"    return {name}({parameters})"])
    dtypes = [dtype for dtype in dtypes_of(ufunc) if dtype.kind in ELEMENTWISE[name].by_kind]
    assert dtypes
    found = {dtype.name: check(ufunc.__name__, function, *[dtype] * ufunc.nin) for dtype in dtypes}
    assert not any(found.values()), {dtype: cases[:5] for dtype, cases in found.items() if cases}


@pytest.mark.parametrize("name", ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"])
def test_comparing_int64_with_uint64(name):
    function = define(["def both_ways(x, y):", f"    return np.{name}(x, y), np.{name}(y, x)"])
    assert not check(name, function, np.dtype(np.int64), np.dtype(np.uint64))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_where(dtype):
    assert not check("where", lambda x, y: np.where(x, y, x), dtype, dtype)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_astype(source):
    """C leaves a float that does not fit an integer undefined, so only those that fit are compared."""
    for targets in ([dtype for dtype in DTYPES if dtype.kind in kinds] for kinds in ("bf", "i", "u")):
        casts = ", ".join(f"x.astype('{target}')" for target in targets)
        function = define(["def cast(x):", f"    return {casts}"])
        values = edges(source)
        if source.kind == "f" and targets[0].kind != "b":
            values = values[(abs(values) < 128) & ((values > -1) | (targets[0].kind == "i"))]
        cases = [[value] for value in values] + [[np.full(LENGTH, value)] for value in values]
        assert not differences("astype", function, cases)


def test_no_entry_is_left_out():
    """Those for SciPy are tested with its compositions."""
    numpys = {name for name in ELEMENTWISE if not name.startswith(SPECIAL)}
    assert numpys - set(UFUNCS) == {"np.where", "np.astype", "np.order_statistic"}
