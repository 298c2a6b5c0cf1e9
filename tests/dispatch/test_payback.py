"""Compiling is paid for by counted work."""

import os

import numpy as np
import pytest
from oracle import define, difference

import jitmlir
from jitmlir.dispatch.policy import Unit
from jitmlir.dispatch.regions.residual import rewrite
from jitmlir.driver import options

SMALL, LARGE = np.linspace(1, 2, 6), np.linspace(1, 2, 2_000_000)

KINDS = [
    np.arange(6, dtype=dtype).reshape(shape)
    for dtype in ("i2", "i4", "i8", "u1", "f4", "f8")
    for shape in ((6,), (2, 3), (1, 6), (1, 2, 3))
]


@pytest.fixture(autouse=True)
def ample_allowance():
    """Here the allowance is the one that users get."""


def scaled(a):
    return (a - a.mean()) / (a.std() + 1)


def long_function():
    return define(
        ["def f(x):", *(f"    x = x[::-1] * 0.{n}1 + x.mean()" for n in range(150)), "    return x"]
    )


def versions(f):
    return f.cache_info().compiles + f.cache_info().disk_hits


def after_calls(function, arrays, **options):
    f = jitmlir.compile(function, **options)
    for a in arrays:
        np.testing.assert_allclose(f(a), function(a), rtol=1e-5, atol=1e-6)
    return f


def test_usual_function_is_compiled_at_its_first_call():
    assert versions(after_calls(scaled, [SMALL])) == 1


def test_small_calls_of_many_kinds_earn_few_versions():
    assert 1 <= versions(after_calls(scaled, KINDS)) <= 3


def test_strict_always_compiles():
    assert versions(after_calls(scaled, KINDS[:8], strict=True)) == 8


def test_kind_that_keeps_coming_earns_its_version():
    f = after_calls(scaled, KINDS)
    before = versions(f)
    for _ in range(30_000):
        f(KINDS[-1])
    assert versions(f) == before + 1


def test_large_call_pays_at_once():
    f = after_calls(scaled, KINDS)
    before = versions(f)
    f(np.ones((5000, 4000), np.float32))
    assert versions(f) == before + 1


def test_long_function_waits_for_work_that_is_worth_it():
    f = after_calls(long_function(), [SMALL] * 3)
    assert versions(f) == 0
    f(LARGE)
    assert versions(f) == 1


def test_disk_does_not_change_when_a_function_switches():
    def hits():
        f = jitmlir.compile(scaled)
        return [(f(a) is None, f.cache_info().hits) for a in KINDS + [KINDS[-1]] * 30_000], f.cache_info()

    (cold, first), (warm, second) = hits(), hits()
    assert cold == warm
    assert (second.compiles, second.disk_hits) == (0, first.compiles + first.disk_hits)


def test_loop_over_changing_float_bounds_has_one_version():
    def total(start, stop):
        result = 0.0
        for x in np.arange(start, stop, 0.01):
            result += x * x
        return result

    f = jitmlir.compile(total, strict=True)
    for k in range(5):
        assert difference(total(0.1 * k, 1 + 0.3 * k), f(0.1 * k, 1 + 0.3 * k)) is None
    assert versions(f) == 1


def test_huge_zeros_in_a_loop_are_not_filled():
    def sparse(n):
        total = 0.0
        for k in range(n):
            table = np.zeros(20_000_000)
            table[k * 1000] = k
            total += table[k * 1000] + table[k + 1]
        return total

    f = jitmlir.compile(sparse, strict=True)
    assert difference(sparse(5), f(5)) is None
    assert "zeroed" in f.lower(5).as_text("loops", dialect="jitmlir")


def lines_compiled(function, *args):
    unit = Unit(options.checked(cache=False), main_flow_only=True)
    residual = rewrite(function.__code__, function.__globals__, unit)
    np.testing.assert_allclose(residual.like(function)(*args), function(*args))
    return [first - function.__code__.co_firstlineno for _, _, first, _ in unit.regions]


def two_regions(large, small, count):
    for _ in range(count):
        spare = np.sqrt(small) * 2 + small.sum()
        del spare
        large = np.exp(-large * large) + 0.5 * large
    return large


def test_without_an_allowance_each_region_pays_its_own_way():
    assert lines_compiled(two_regions, LARGE[:200_000], SMALL, 3) == []
    assert lines_compiled(two_regions, LARGE[:200_000], SMALL, 100) == [4]


def helper(x):
    return np.exp(-x * x) + 0.5 * x


def calls_a_helper(x, count):
    for _ in range(count):
        x = helper(x)
        del _
    return x


def test_caller_does_not_earn_what_its_compiled_helper_saves():
    assert len(lines_compiled(calls_a_helper, LARGE[:200_000], 300)) == 1


def test_a_loop_of_unknown_length_does_not_earn_version_after_version():
    @jitmlir.compile(cache=False)
    def halved(x, change):
        while x.sum() > 1:
            x = change(x) * 0.5 + np.sqrt(x) * 0.01 - np.cos(x) * 0.001
        return x

    for n in range(60):
        change = eval(f"lambda x: x * 0.{n + 10}")
        assert np.allclose(halved(np.ones(4), change), halved.__wrapped__(np.ones(4), change))
    assert 1 <= halved.cache_info().compiles <= 8


def test_a_hot_loop_that_holds_a_handler_is_one_region():
    @jitmlir.compile
    def edges(image):
        open(os.devnull).close()
        found = np.zeros_like(image)
        for i in range(len(image)):
            try:
                found[i] = image[i + 1] - image[i]
            except IndexError:
                found[i] = -1
        return found

    image = np.arange(100_000.0) ** 2
    assert np.array_equal(edges(image), edges.__wrapped__(image))
    ((_, _, first, last),) = edges._versions.unit.regions
    assert last - first >= 4
