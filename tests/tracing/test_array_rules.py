"""The corners of NumPy's array functions: each is compiled exactly, or left to NumPy."""

import math

import numpy as np
import pytest
from oracle import assert_same, define, faithful_copy

import jitmlir

VALUES = {
    "a": np.arange(12.0).reshape(3, 4) - 3,
    "v": np.arange(4.0),
    "singles": np.arange(4, dtype=np.float32),
    "ints": np.arange(4),
    "bytes_": np.array([-128, -1, 3, 127], np.int8),
    "special": np.array([np.nan, 300.0, -3e10]),
    "empty": np.zeros((0, 3)),
    "point": np.array(2.5),
    "fortran": np.asfortranarray(np.arange(12.0).reshape(3, 4)),
    "shuffled": np.arange(120.0).reshape(2, 3, 4, 5).transpose(2, 0, 3, 1),
    "n": 3,
    "big": 2**62 + 2**38 + 1,
}


def function_of(expression):
    """A function that returns the expression, and its arguments."""
    names = [name for name in compile(expression, "", "eval").co_names if name in VALUES]
    function = define([f"def f({', '.join(names)}):", f"    return {expression}"])
    function.__globals__["math"] = math
    return function, [VALUES[name] for name in names]


@pytest.mark.parametrize(
    "expression",
    [
        "empty.mean()",
        "np.int64(special[0])",
        "np.int8(special[1])",
        "np.int32(special[2])",
        "np.where(v > 1, big, singles)",
        "np.arange(bytes_[1], bytes_[2])",
        "np.add(a, 1, out=(a,))",
        "np.power(ints, 2.5, dtype=int, casting='unsafe')",
        "np.result_type(2**63)",
        "a.reshape(range(2, 7, 4), order='F')",
    ],
)
def test_a_corner_compiles_to_what_numpy_gives(expression):
    function, args = function_of(expression)
    assert_same(function, *args)


@pytest.mark.parametrize(
    "expression",
    [
        "a.sum(keepdims=None)",
        "a.sum(axis=range(2))",
        "a.sum(0, out=(v,))",
        "np.add(a, 1, (a,))",
        "v.round(out=a)",
        "np.add(singles, 1.0, casting='equiv')",
        "np.add(n, 2**63)",
        "np.logical_and(ints, 2**70)",
        "np.power(ints, -2.5, dtype=int, casting='unsafe')",
        "np.power(bytes_, np.uint8(200), dtype='i1', casting='unsafe')",
        "np.full(30, 1e300).prod(initial=0.0)",
        "np.zeros((0, 2**62, 4))",
        "np.broadcast_to(v, (2**62, 4)).shape",
        "np.arange(bytes_[0], bytes_[3])",
        "np.arange(np.uint8(200), np.uint8(3))",
        "np.arange(0, 2**62 + 1, 2**61)",
        "np.linspace(0, 2**70, 3)",
        "np.asarray(a, order='')",
        "a[0, 0].copy('X')",
        "math.log(n, None)",
        "math.trunc(point)",
        "max()",
        "sum(['a'], '')",
    ],
)
def test_an_odd_argument_is_never_ignored(expression):
    function, args = function_of(expression)
    assert_same(function, *args, strict=False)


@pytest.mark.parametrize(
    "expression",
    [
        "shuffled.round(1)",
        "fortran.round(1)",
        "np.array(shuffled, order='A')",
        "np.array(shuffled, np.float32, order='A')",
        "shuffled.astype(float, order='A', copy=False)",
        "fortran.astype(int, order='A')",
        "np.zeros_like(fortran, shape=(2, 3, 4), order='A')",
    ],
)
def test_a_result_has_numpys_memory_order(expression):
    function, args = function_of(expression)
    assert jitmlir.compile(function, strict=True)(*faithful_copy(args)).strides == function(*args).strides


@pytest.mark.parametrize("shape", [(1000,), (400_000,), (6, 50_000), (50_000, 6), (50, 40, 70)])
def test_a_product_of_floats_keeps_its_order(shape):
    def products(a):
        return a.prod(), a.prod(axis=-1), a.prod(axis=(0, -1)[: a.ndim]), a.sum(axis=-1) > 0

    assert_same(products, np.resize([3e30, 1 / 3e30], shape), threads=3)


def test_threads_can_address_a_buffer_whose_strides_are_known_only_at_run_time():
    def centred(a, rows):
        part = a[: rows[0]]
        squares = part * part
        return squares - squares.min(), squares

    assert_same(
        centred, np.asfortranarray(np.arange(240_000.0).reshape(-1, 3)), np.array([70_001]), threads=3
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda a: 1 / np.arange(3) + a,
        lambda a: np.arange(6)[:3] * 1e308 + a,
        lambda a: a[0] + 1.5 / a[3:0].sum(),
        lambda a: 1 / np.array([0.0, 1.0, 2.0]) + a,
    ],
)
def test_arithmetic_on_small_constant_arrays_still_warns(function):
    assert_same(function, np.ones(3))


def test_an_int_that_an_element_cannot_hold_raises_overflow_error():
    def store(small, wide):
        small[0] = wide[2] * 100

    assert_same(store, np.zeros(2, np.int8), np.arange(4))
