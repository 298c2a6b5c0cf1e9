"""`JITMLIR_VERIFY=1` catches a broken pass, and changes nothing for a sound one."""

import io
import warnings

import numpy as np
import pytest
from oracle import assert_same

import jitmlir
from jitmlir import passes

TOTALS = np.zeros(4)


@pytest.fixture(autouse=True)
def verifying(monkeypatch):
    monkeypatch.setenv("JITMLIR_VERIFY", "1")


@pytest.fixture
def broken_pass(monkeypatch):
    def subtract_instead(function, context):
        for op in function.walk():
            op.name = "np.subtract" if op.name == "np.add" else op.name

    stage = passes.PIPELINE["tensor"]
    monkeypatch.setitem(passes.PIPELINE, "tensor", (*stage, passes.Pass(subtract_instead, stage[-1].leaves)))


def added(a, b):
    return a + b


def add_to_totals(a):
    TOTALS[:] += a


def test_strict_mode_names_the_difference_and_the_pass(broken_pass, compiler_errors):
    with pytest.raises(jitmlir.FallbackError, match=r"result is -1.0, not 1.0, at \[0\].*subtract_instead"):
        jitmlir.compile(added, strict=True)(np.arange(4.0), np.ones(4))
    compiler_errors.clear()


def test_a_wrong_write_is_undone_and_the_version_is_never_used(broken_pass, compiler_errors):
    TOTALS[:] = 0
    compiled = jitmlir.compile(add_to_totals)
    for _ in range(3):
        compiled(np.ones(4))
    assert TOTALS.tolist() == [3] * 4
    (record,) = compiler_errors
    assert "differs from NumPy: input array" in str(record.exc_info[1])
    compiler_errors.clear()


def test_a_wrong_exception_is_caught(broken_pass, compiler_errors):
    def f(a, positions):
        return a[(positions + positions)[0]]

    with pytest.raises(IndexError):
        jitmlir.compile(f)(np.ones(4), np.full(4, 3))
    assert "the exception is absent, not IndexError" in str(compiler_errors.pop().exc_info[1])


def test_a_wrong_region_is_never_used(broken_pass, compiler_errors):
    def f(a, log):
        print(end="1", file=log)
        return np.sqrt(a * a + a) * a + a * 3

    a, log, compiled = np.ones(1_000_000), io.StringIO(), jitmlir.compile(f)
    assert all(np.array_equal(compiled(a, log), f(a, io.StringIO())) for _ in range(4))
    assert log.getvalue() == "1111"
    assert compiler_errors
    compiler_errors.clear()


def test_a_sound_region_is_used():
    def f(a, log):
        print(end="1", file=log)
        a += np.sqrt(a * a) * a - a * a + 1

    a, log, compiled = np.ones(1_000_000), io.StringIO(), jitmlir.compile(f)
    for _ in range(4):
        compiled(a, log)
    assert (a[0], len(log.getvalue()), compiled.cache_info().compiles) == (5, 4, 1)


@pytest.mark.parametrize("mode", ["warn", "raise"])
def test_writes_and_warnings_happen_once(mode):
    def f(a, b):
        a += 1
        b /= a - a
        return a[::2], {"sum": a.sum()}

    with np.errstate(all=mode):
        assert_same(f, np.arange(5.0), np.ones(5))
    with warnings.catch_warnings(record=True, action="always") as given:
        jitmlir.compile(f)(np.arange(5.0), np.ones(5))
    assert len(given) == 1


def test_a_raise_statement_runs_once():
    def f(a, log):
        a += 1
        if a[0] > 0:
            raise KeyError(log.append(1))

    assert assert_same(f, np.zeros(3), []) == "raised KeyError"


def test_rounding_that_the_promise_allows_passes():
    def f(a):
        return (a - a.mean()).sum(), np.exp(a) @ np.sin(a)

    jitmlir.compile(f, strict=True)(np.random.default_rng(0).normal(size=50_000).astype(np.float32))
