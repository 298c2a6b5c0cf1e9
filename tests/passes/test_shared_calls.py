"""The steps of one of NumPy's C loops, shared among threads."""

import threading

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define

import jitmlir
from jitmlir.tracing.numpy import inner_loops, ufuncs

RNG = np.random.default_rng(11)
STACK = RNG.standard_normal((3, 101, 12, 12))
ROWS = RNG.standard_normal((5, 77, 97))


def function_of(expression):
    return define(["def f(a):", f"    return {expression}"])


def threads_of_calls(compiled, *args):
    return [kernel.threads for kernel in compiled.explain(*args).kernels if kernel.kind == "native"]


@pytest.mark.parametrize(
    ("expression", "argument"),
    [
        ("np.linalg.inv(a), np.linalg.eigvalsh(a)", STACK[:, 1:]),
        ("np.fft.fft(a), np.fft.rfft(a, axis=1)", ROWS),
        ("np.sort(a), np.argsort(a, 1)", ROWS),
        ("np.modf(a[:, 1:, 1:])", ROWS),
    ],
)
def test_threads_give_numpys_very_bits(expression, argument):
    compiled = jitmlir.compile(function_of(expression), strict=True, threads=3)
    assert_faithful(compiled, argument)
    assert min(threads_of_calls(compiled, argument)) > 1


@pytest.mark.parametrize(
    "argument", [STACK[0, :3], RNG.random((8, 100, 100))], ids=["brief", "threads in BLAS"]
)
def test_some_stacks_stay_on_one_thread(argument):
    compiled = jitmlir.compile(function_of("np.linalg.inv(a)"), strict=True, threads=2)
    assert threads_of_calls(compiled, argument) == [1]


def test_an_error_or_a_flag_comes_from_any_share():
    invert, determine = (
        jitmlir.compile(function_of(f"np.linalg.{name}(a)"), strict=True, threads=2)
        for name in ("inv", "det")
    )
    for position in [(0, 0), (1, 60), (2, 100)]:
        singular, huge = STACK.copy(), STACK.copy()
        singular[position], huge[position] = 0, huge[position] * 1e100
        assert assert_faithful(invert, singular) == "raised LinAlgError"
        assert_faithful(determine, huge)


def test_a_batch_may_have_a_run_time_length():
    def growing(a):
        total = 0.0
        for k in range(0, 101, 20):
            total += np.abs(np.linalg.eigvalsh(a[0, :k])).max(initial=0)
        return total

    assert_same(growing, STACK, threads=2)


def test_python_threads_may_call_at_once():
    compiled = jitmlir.compile(function_of("np.linalg.inv(a)"), strict=True, threads=2)
    want, found = compiled(STACK), []
    callers = [
        threading.Thread(target=lambda: found.extend(compiled(STACK) for _ in range(5))) for _ in range(3)
    ]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert len(found) == 15 and all(np.array_equal(want, got) for got in found)


def test_an_exception_that_a_worker_sets_is_not_lost(monkeypatch):
    """A loop that runs out of memory sets one as the integer power does."""
    monkeypatch.setattr(inner_loops, "pace", lambda *_: inner_loops.Pace(100, 1))
    monkeypatch.setattr(ufuncs, "_is_lowered", lambda *_: False)
    compiled, exponents = jitmlir.compile(function_of("3 ** a"), strict=True, threads=2), np.full(400_000, 30)
    assert_faithful(compiled, exponents)
    assert threads_of_calls(compiled, exponents) > [1]
    exponents[-1] = -1
    for _ in range(5):
        assert assert_faithful(compiled, exponents) == "raised ValueError"
