"""Results follow the NumPy and the Python that are installed. Run these under several of each."""

import itertools
import math
import sys

import numpy as np
import pytest
from oracle import assert_same, define

SPECIAL = [0.0, -0.0, 1.0, -4.0, 2.25, math.inf, -math.inf, math.nan]
EXPONENTS = [2, 2.0, 0.5, -1, 0, np.float64(2), np.int64(2), np.float64(0.5), np.int64(1), np.array(2.0)]


def function(parameters, *lines):
    return define([f"def f({parameters}):", *(f"    {line}" for line in lines)])


def bases(dtype):
    return np.array(SPECIAL if np.dtype(dtype).kind in "fc" else [0, 1, 2, 100], dtype)


@pytest.mark.parametrize("dtype", ["bool", "int32", "float16", "float32", "complex128"])
@pytest.mark.parametrize("line", ["return a ** p", "a **= p"])
def test_power_of_an_array(line, dtype):
    for exponent in EXPONENTS:
        assert_same(function("a, p", line), bases(dtype), exponent, rtol=1e-3)


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32", "float64", "complex128"])
@pytest.mark.parametrize("exponent", ["p[0]", "p[0].item()"])
def test_power_known_only_at_run_time(exponent, dtype):
    for power in (2.0, 0.5):
        assert_same(function("a, p", f"return a ** {exponent}"), bases(dtype), np.array([power]), rtol=1e-3)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("exponent", [0.5, np.float32(0.5), np.array([0.5], np.float32)], ids=repr)
def test_the_power_of_a_half(exponent, dtype):
    assert_same(function("a, p", "return np.power(a, p)"), bases(dtype), exponent)


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (3, 9000)])
def test_a_broadcast_power_of_a_half(shape):
    f, halves = function("a, p", "return a ** p"), np.full((shape[0], 1), 0.5)
    assert_same(f, np.full(shape, 4.0), halves)
    assert_same(f, np.full(shape, -np.inf), halves, strict=False)


@pytest.mark.parametrize(
    "call",
    [
        "np.clip(a, -1000, 1000)",
        "a.clip(-1, None)",
        "a.clip()",
        "np.clip(a, None, None)",
        "np.clip(a, min=1)",
        "np.clip(a, a_min=1, a_max=2)",
        "np.reshape(a, (2, 2), order='F')",
        "np.reshape(a, shape=(2, 2))",
    ],
)
def test_calls_that_older_releases_refuse(call):
    assert_same(function("a", f"return {call}"), bases("uint8"))


@pytest.mark.parametrize(
    "terms",
    [
        (1e100, 1, -1e100),
        (1e100, True, -1e100),
        (1, 1e100, 1.0, -1e100),
        (0.1, 0.2, 1, 0.3),
        (0.1, 0.2, 0.3, np.float64(0.4), 0.1, 0.2),
        (-0.0, -0.0, -0.0),
        (math.inf, 1.0, 1.0),
        (1e308, 1e308, -1e308),
    ],
    ids=str,
)
def test_sum_of_python_numbers(terms):
    assert_same(function("terms", "return sum(terms), sum(terms[1:], terms[0]), sum(terms, False)"), terms)


def test_sum_of_numbers_known_only_at_run_time():
    f = function("a", "return sum([a[0].item(), a[1].item(), int(a[3]), a[2].item()])")
    for terms in itertools.permutations([1e100, 0.1, -1e100]):
        assert_same(f, np.array([*terms, 3]))


@pytest.mark.parametrize("start", [0, 1e100, 1e100 + 1e100j])
@pytest.mark.parametrize("middle", [1 + 1j, 1, 1.0, np.float64(1), np.complex128(1j)])
def test_sum_of_python_complex_numbers(start, middle):
    terms = (1.0, 1e100j + 1e100, middle, -1e100j - 1e100, -start, 3j)
    assert_same(function("terms, start", "return sum(terms, start)"), terms, start)
    f = function("a", "return sum(complex(x, -x) for x in a.tolist())")
    assert_same(f, np.array([2, 1e100, 1, -1e100]), strict=False)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="it is deprecated from 3.12")
@pytest.mark.filterwarnings("error")
def test_inverting_a_bool():
    assert_same(function("a", "return ~(a[0].item() > 1)"), np.ones(2), strict=False)
