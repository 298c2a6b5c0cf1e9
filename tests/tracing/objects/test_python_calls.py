"""Calls into Python from a loop that stays compiled."""

import io
import logging
import traceback
import types
import warnings

import numpy as np
import pytest
import scipy.linalg
from oracle import assert_same, assert_same_heap

import jitmlir


def stays_whole(function, *builders):
    compiled = assert_same_heap(function, *builders, whole=False)
    unit = compiled._versions.unit
    assert unit.fallbacks and not unit.regions
    return compiled


def state():
    return types.SimpleNamespace(a=np.ones(3), steps=0)


def test_printing_sees_the_state_as_it_is():
    def f(s, log):
        for n in range(500):
            s.a, s.steps = s.a * 0.5 + n, s.steps + 1
            if n % 100 == 0:
                print(f"{n:>4}|{s.a[0]:.2f}", "%d" % n, s.a, sep=";", file=log)  # noqa: UP031
                log.write(str(n))

    stays_whole(f, lambda: (state(), io.StringIO()))


def test_strict_refuses_it():
    def f(a):
        for n in range(500):
            a += 1
            if a[0] > 999:
                print(n)

    with pytest.raises(jitmlir.FallbackError, match="print"):
        jitmlir.compile(f, strict=True)(np.ones(3))


def test_a_callback_may_change_what_the_loop_uses():
    def callback(s, history):
        class Uncompilable: ...

        history.clear()
        s.a = s.a + 100
        return s.steps > 400

    def f(s, history):
        for n in range(500):
            s.a, s.steps = s.a * 0.5, s.steps + 1
            history.append(s.a[0])
            if n % 90 == 89 and callback(s, history):
                break

    assert not stays_whole(f, lambda: (state(), []))._versions.history.mispredictions


scale = 1.0


def rescale():
    class Uncompilable: ...

    global scale
    scale += 1


def test_python_goes_on_if_a_call_changes_a_global():
    def f(a):
        for n in range(500):
            a += scale + (n == 250 and rescale() is None)

    def reset():
        global scale
        scale = 1.0
        return (np.ones(3),)

    assert_same_heap(f, reset, reset, reset, whole=False)


def test_a_log_record_and_an_error_name_the_users_line(caplog):
    def f(a, log):
        for n in range(500):
            a += 1
            if n == 300:
                log.warning("at %d", n)
            if n == 400:
                open("/no/such/file")  # noqa: SIM115

    with pytest.raises(FileNotFoundError) as raised:
        jitmlir.compile(f)(a := np.zeros(3), logging.getLogger("loop"))
    (record,), first = caplog.records, f.__code__.co_firstlineno
    assert (record.getMessage(), record.funcName, record.lineno, a[0]) == ("at 300", "f", first + 4, 401)
    assert traceback.extract_tb(raised.tb)[-1].lineno == first + 6


def test_an_error_from_a_call_is_caught_in_the_loop():
    def f(a, words):
        for n in range(500):
            a += a * 0.001
            try:
                a[0] = float(words[n % 100]) if n % 50 == 0 else 1.0
            except ValueError:
                a[1] += 1

    stays_whole(f, lambda: (np.ones(3), ["2.5"] * 50 + ["two"] * 50))


def test_a_loop_obeys_a_filter_that_a_call_adds():
    def be_strict():
        warnings.simplefilter("error")

    def f(a):
        for n in range(500):
            a[0] = n
            if n == 100:
                be_strict()
            a[1] = a[2] / (300 - a[0])

    results = []
    for function in (f, jitmlir.compile(f)):
        with warnings.catch_warnings(action="default"), pytest.raises(RuntimeWarning):
            function(a := np.ones(3))
        results.append(a.tolist())
    assert results[0] == results[1]


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("corner", [5.0, -1.0, np.nan])
def test_scipys_cholesky(lower, corner):
    matrix = np.array([[4.0, 1.0], [2.0, corner]])
    found = assert_same(lambda a: scipy.linalg.cholesky(a, lower=lower), matrix, rtol=1e-14)
    assert isinstance(found, str) or found.strides == scipy.linalg.cholesky(matrix, lower=lower).strides


def test_a_scipy_call_keeps_its_loop_compiled():
    def f(a):
        for _ in range(50):
            a = scipy.linalg.expm(np.tanh(a * 0.1 + a.T * 0.2) - a * 0.01) * 0.5 + 0.1
        return a

    compiled = jitmlir.compile(f)
    assert np.allclose(compiled(np.eye(3)), f(np.eye(3)))
    assert compiled.cache_info().compiles == 1 and not compiled._versions.unit.regions


def test_a_call_may_reshape_an_array_that_was_made_here():
    def fold(a):
        a.shape = (2, 5)

    def f(n):
        total, a = 0, np.zeros(10)
        for i in range(n):
            if i == 20:
                fold(a)
            total += len(a)
        return total

    assert_same_heap(f, lambda: (30,), whole=False)


def test_scipy_may_be_told_by_position_to_overwrite():
    def f(a, n):
        z = 0.0
        for _ in range(n):
            for j in range(50):
                z = z * 0.5 + j
            a += 1
            scipy.linalg.det(a, True)
        return z

    assert_same(f, np.array([[4.0, 1], [1, 3]]), 20, strict=False)
