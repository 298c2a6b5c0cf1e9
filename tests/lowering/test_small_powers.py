"""Small whole powers are rounded correctly, with NumPy's special values and flags."""

import os
import platform
import subprocess
import sys
import warnings
from fractions import Fraction

import numpy as np
import pytest
from oracle import define, difference

import jitmlir

EXPONENTS = [-8, -5, -3, -2, 3, 4, 5, 6, 7, 8]


def power(exponent):
    return jitmlir.compile(define(["def f(x):", f"    return x ** {exponent}"]), strict=True)


def rounded(x, exponent):
    return [float(Fraction(one) ** exponent) for one in x.tolist()]


def samples(dtype, exponent):
    rng, reach = np.random.default_rng(0), 120 // abs(exponent) - 1
    sizes = np.ldexp(rng.uniform(0.5, 1, 1001), rng.integers(1 - reach, reach, 1001))
    return (sizes * rng.choice([-1, 1], 1001)).astype(dtype)


def with_flags(function, x):
    with warnings.catch_warnings(record=True, action="always") as given, np.errstate(all="warn"):
        result = function(x)
    return result, {str(warning.message).split(" encountered")[0] for warning in given}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("exponent", EXPONENTS)
def test_arrays_are_rounded_correctly(exponent, dtype):
    x = samples(dtype, exponent)
    assert not difference(np.array(rounded(x, exponent), dtype), power(exponent)(x))


@pytest.mark.parametrize("exponent", [-3, 3, 4])
@pytest.mark.parametrize("base", ["x[i]", "float(x[i])"])
def test_numbers_are_rounded_correctly(base, exponent):
    f = define(["def f(x):", "    for i in range(len(x)):", f"        x[i] = {base} ** {exponent}"])
    x = samples(np.float64, exponent)
    want = rounded(x, exponent)
    jitmlir.compile(f, strict=True)(x)
    assert x.tolist() == want


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("exponent", [-8, -3, -2, 3, 4, 8])
def test_special_values_and_flags(exponent, dtype):
    compiled, info = power(exponent), np.finfo(dtype)
    sizes = [0, np.inf, np.nan, info.max, *np.ldexp(1 + info.eps, np.arange(info.minexp, info.maxexp, 7))]
    for number in (sign * size for size in sizes for sign in (1, -1)):
        for x in (dtype(number), np.full(19, number, dtype)):
            (want, flags), (got, our_flags) = with_flags(compiled.__wrapped__, x), with_flags(compiled, x)
            assert our_flags == flags, number
            assert not difference(want, got, rtol=float(info.eps)), number
            assert np.all((np.signbit(want) == np.signbit(got)) | np.isnan(want)), number


def test_a_python_float_that_overflows_raises():
    with pytest.raises(OverflowError):
        jitmlir.compile(lambda x: x[0].item() ** 3, strict=True)(np.array([1e200]))


def test_it_is_not_a_general_pow():
    assert "pow.specials" not in power(3).lower(np.ones(100)).as_text("llvm")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the lesser CPUs are x86-64 ones")
def test_without_fused_multiply_add():
    chosen = "test_arrays_are or (test_special and 3)"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen]
    done = subprocess.run(command, env=os.environ | {"JITMLIR_CPU": "x86-64"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
