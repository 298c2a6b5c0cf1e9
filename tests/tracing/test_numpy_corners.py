"""Corners in which NumPy's answer comes from how it is written, and must be ours all the same."""

import itertools
import warnings

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define, outcome

import jitmlir


def function(parameters, *lines):
    return define([f"def f({parameters}):", *(f"    {line}" for line in lines)])


def messages(f, *args):
    with warnings.catch_warnings(record=True, action="always") as given:
        f(*args)
    return [str(warning.message).partition(" encountered in")[0] for warning in given]


TOO_FEW = [
    "a[:0].mean()",
    "a[:1].var(ddof=1)",
    "a[a > 9].mean()",
    "a[a > 2].std(ddof=1)",
    "a[: int(a[0])].mean()",
    "np.average(a[a > 9])",
    "np.nanmean(a[a > 9].astype(int))",
]


@pytest.mark.parametrize("statistic", TOO_FEW)
def test_too_few_numbers_warn(statistic):
    f, a = function("a", f"return {statistic}"), np.arange(4.0)
    assert messages(jitmlir.compile(f, strict=True), a) == messages(f, a)


@pytest.mark.parametrize("statistic", TOO_FEW)
@pytest.mark.filterwarnings("error")
def test_too_few_numbers_raise_between_the_right_writes(statistic):
    f, b = function("a, b", "b[0] = 1", f"b[1] = {statistic}", "b[2] = 1"), np.zeros(3)
    with np.errstate(invalid="ignore"), pytest.raises(RuntimeWarning, match=r"empty slice|freedom"):
        jitmlir.compile(f)(np.arange(4.0), b)
    assert b.tolist() == [1, 0, 0]


def test_checking_the_count_keeps_no_nests_apart():
    def nests(expression):
        compiled = jitmlir.compile(function("a", f"return {expression}"), strict=True)
        return compiled.lower(np.arange(1000.0)).as_text("linalg").count("linalg.generic")

    by_hand = "a[a > 9].sum() / a[a > 9].size + a[a < 9].sum() / a[a < 9].size"
    assert nests("a[a > 9].mean() + a[a < 9].mean()") == nests(by_hand)


@pytest.mark.parametrize(
    "expression",
    ["a.sum(0)", "a.sum((0, 1))", "a.T.sum(2)", "a[::-1].sum(0, initial=3)", "a.var(0)", "a[:9].prod(0)"],
)
def test_float16_is_rounded_at_each_step_along_an_outer_axis(expression):
    a = np.random.default_rng(0).uniform(0.5, 1.5, (3000, 2, 5)).astype(np.float16)
    assert_same(function("a", f"return {expression}"), a)


def test_float16_along_inner_and_outer_axes():
    assert_same(function("a", "return a.sum((0, 2))"), np.ones((3000, 2, 3), np.float16), strict=False)


@pytest.mark.parametrize("steps", [(1, 2), (2, 1), (3, 2), (-1, -2), (-3, -1), (2, -1)], ids=str)
def test_assigning_between_overlapping_slices(steps):
    f = function("a, starts", f"a[starts[0] :: {steps[0]}][:6] = a[starts[1] :: {steps[1]}][:6]")
    compiled = jitmlir.compile(f, strict=True)
    for starts in itertools.product(range(16, 34), repeat=2):
        assert_faithful(compiled, np.arange(50.0), np.array(starts))


@pytest.mark.parametrize(
    "line",
    ["m[:, 2] = m[0]", "m[2] = m[:, 0]", "m[1:, 3] = m[1, :-1]", "np.copyto(m.ravel()[::7][:5], m[0, :5])"],
)
def test_assigning_between_a_row_and_a_column(line):
    assert_same(function("m", line), np.arange(36.0).reshape(6, 6))


def test_assigning_between_slices_whose_steps_vary():
    f = function("a, steps", "a[20 :: steps[0]][:6] = a[20 :: steps[1]][:6]")
    compiled = jitmlir.compile(f)
    for steps in itertools.product((-3, -1, 1, 2), repeat=2):
        assert_faithful(compiled, np.arange(50.0), np.array(steps))


def test_assigning_from_a_slice_that_a_branch_picks():
    f = function("a, b", "v = a[:10] if a[1] > 0 else b[:10]", "a[::2] = v")
    assert_same(f, np.arange(20.0), np.ones(20), strict=False)


def test_storing_a_carried_vector_in_a_column():
    f = function("x, m", "for i in range(int(x[3])):", "    x = x + 1", "    m[:, i] = x")
    assert_same(f, np.arange(20.0), np.ones((20, 4)))


def test_assigning_between_overlapping_arguments():
    compiled, a = jitmlir.compile(function("x, y", "x[:] = y")), np.arange(20.0)
    assert_faithful(compiled, a[::2], np.ones(10))
    assert_faithful(compiled, a[::2], a[:10])


@pytest.mark.parametrize("number", [np.nan, -3e9, 5e9])
def test_casting_to_uint32_out_of_range(number):
    f = function("a", "return a.astype(np.uint32)")
    assert_same(f, np.full(67, 4e9))
    assert_same(f, np.full(67, number), strict=False)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(
    "call", ["np.maximum(a, -a)", "np.minimum(-a, 0)", "a.clip(-0.0, 1)", "a.clip(-a, 1)", "a.clip(-1, -0.0)"]
)
def test_the_greater_of_two_zeros(call, dtype):
    assert_same(function("a", f"return {call}"), np.zeros(19, dtype))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_what_broadcast_arrays_stretches_can_be_written_to():
    stretched, _ = jitmlir.compile(function("a, b", "return np.broadcast_arrays(a, b)"))(
        np.ones(1), np.ones(3)
    )
    assert outcome(stretched.fill, 2) is None
