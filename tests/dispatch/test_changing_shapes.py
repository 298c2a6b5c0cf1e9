"""After a few shapes, one version with run-time extents serves the rest."""

import warnings

import numpy as np
import pytest
from oracle import difference, faithful_copy, outcome

import jitmlir


def whole(shape, seed=0):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(np.float64)


def versions_needed(function, calls):
    compiled = jitmlir.compile(function, strict=True)
    for args in calls:
        theirs, ours = faithful_copy(args), faithful_copy(args)
        assert (
            difference((outcome(function, *theirs), theirs), (outcome(compiled, *ours), ours), 1e-12) is None
        )
    return compiled.cache_info().compiles + compiled.cache_info().disk_hits


def test_a_thousand_lengths_take_five_compiles():
    def chain(a, b):
        return np.sqrt(a * a + b * b) - a, (a * b).sum()

    assert versions_needed(chain, ((whole(n), whole(n, 1)) for n in range(1000))) <= 5


def softmax(x, y):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True) + np.abs(y).mean(axis=0)


def relax(x, y):
    x[1:-1] += (x[2:] + x[:-2]) * y[1:-1]
    return x[::2], x.shape, len(y)


def loop(x, y):
    total = np.zeros_like(x[0])
    for row in range(len(x)):
        total += x[row] * y[-1 - row]
    return total


def product(x, y):
    return x @ y.swapaxes(-1, -2)


SHAPES = [(5, 7), (6, 9), (11, 4), (8, 13), (9, 9), (300, 1001), (2003, 57), (4, 70_001), (17, 3)]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("function", [softmax, relax, loop, product])
def test_both_extents_change(function, order):
    calls = [[np.asarray(whole(shape, seed), order=order) for seed in (0, 1)] for shape in SHAPES]
    assert versions_needed(function, calls) <= 4


def test_three_axes():
    assert versions_needed(softmax, ([whole((n, n + 1, 2 * n + 3))] * 2 for n in (2, 3, 4, 5, 40, 6))) == 3


def test_a_length_that_is_also_passed_as_a_number():
    def ramp(a, n):
        return a * np.arange(n) + np.ones(n)

    assert versions_needed(ramp, ((whole(n), n) for n in range(5, 60))) <= 4


def test_what_the_generic_version_assumes_is_still_checked():
    base = whole(200)
    ordinary = [(whole(n), whole(n, 1)) for n in (10, 11, 12, 13)]
    odd = [
        (whole(9), whole(8)),
        (whole(9), whole(1)),
        (base[1:51], base[:50]),
        (base[::2], whole(100)),
        (whole(2), whole(2)),
    ]
    assert versions_needed(relax, ordinary + odd) > 3


def test_a_function_that_keeps_recompiling_goes_to_numpy_with_one_warning():
    def tagged(a, tag):
        return a + len(tag)

    compiled, a = jitmlir.compile(tagged), np.ones(3)
    with warnings.catch_warnings(record=True, action="always") as given:
        assert all(compiled(a, "x" * n)[0] == 1 + n for n in range(80))
    (warning,) = given
    assert "the value of argument 2 keeps changing" in str(warning.message)
    assert warning.filename == __file__
    assert compiled.cache_info().compiles == 64


def test_version_limit_does_not_raise_when_warnings_are_errors():
    compiled, large = jitmlir.compile(lambda a: a * 2 + 1), np.ones((99, 99))
    with warnings.catch_warnings(action="error"):
        assert [compiled(large[:5, :n]).sum() for n in range(2, 80)] == [15 * n for n in range(2, 80)]
    assert sum(compiled.cache_info()[1:]) == 64
