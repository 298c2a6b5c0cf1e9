"""Generators, handlers and recursion, in machine code and where Python takes over inside them."""

import functools
import sys
import threading

import numpy as np
import pytest
from oracle import assert_same_heap, define, outcome

import jitmlir

#: With the second, a Python int outgrows 64 bits part of the way through.
GROWTH = pytest.mark.parametrize("growth", [1, 1000])


def check(function, growth):
    assert_same_heap(function, lambda: (np.arange(30.0) % 7, growth, []), whole=growth == 1)


def chunks(a, growth):
    size = 1
    for start in range(0, len(a), 2):
        size *= growth
        if start % 3:
            yield start, a[start : start + 2]
    yield from ((size % 5, a[:2]) for _ in range(2))


def exits_in_the_generator(a, growth, log):
    for n, (start, chunk) in enumerate(chunks(a, growth)):
        a[start] += n
        log.append(chunk.sum())
    else:
        log.append(n)


def exits_in_the_body(a, growth, log):
    size = 1
    for start, chunk in chunks(a, 1):
        size *= growth
        if start == 4:
            continue
        a[start + 2 :] += chunk[0]
        if start > 24:
            break
    return size


def sees_its_consumers_variable(a, growth, log):
    scale = 1
    for x in (y * scale for y in a):
        scale *= growth
        log.append(x)


def exits_in_a_comprehension(a, growth, log):
    a += 1
    return max([growth**n for n in range(len(a))]), sum(growth**n + x for n, x in enumerate(a))


@GROWTH
@pytest.mark.parametrize(
    "function",
    [exits_in_the_generator, exits_in_the_body, sees_its_consumers_variable, exits_in_a_comprehension],
)
def test_generators(function, growth):
    check(function, growth)


class Logged:
    def __init__(self, log):
        self.log = log

    def __enter__(self):
        self.log.append(0)
        return self

    def __exit__(self, kind, error, traceback):
        self.log.append(1 if kind is None else 2)
        return kind is IndexError


def inverse(x):
    if x == 3:
        raise ValueError(x)
    return 1 / float(x)


def catches(a, growth, log):
    size, table = 1, {0: 0.0}
    for n, x in enumerate(a):
        try:
            size *= growth
            table[n + 1] = inverse(x) + table[n] + a[n * 2]
        except (ZeroDivisionError, ValueError):
            log.append(n)
        except LookupError as error:
            table[n + 1] = -1.0
            log.append(error is None)
        else:
            a[n] = size % 3
        finally:
            a[0] += 1
    return table


def passes_an_error_on(a, growth, log):
    size = 1
    for n in range(len(a)):
        try:
            try:
                size *= growth
                log.append(a[n * 2])
            except KeyError:
                log.append(-1.0)
        finally:
            a[1] += 1


def jumps_through_finally(a, growth, log):
    for n, x in enumerate(a):
        try:
            if x == 2:
                continue
            if n > 20:
                return n
        finally:
            a[0] += 1


def raises_again(a, growth, log):
    for n in range(len(a)):
        try:
            a[n] = a[n * 2]
        except IndexError as error:
            log.append(n)
            raise KeyError(n) from error


def manages(a, growth, log):
    size = 1
    for n in range(len(a)):
        with Logged(log) as manager:
            size *= growth
            manager.log.append(int(a[n * 2]))
    return size


def factorises(a, growth, log):
    for x in a:
        try:
            log.append(np.linalg.cholesky(np.eye(2) * (x - 2))[1, 1])
        except np.linalg.LinAlgError:
            a[0] += 1


@GROWTH
@pytest.mark.parametrize(
    "function", [catches, passes_an_error_on, jumps_through_finally, raises_again, manages, factorises]
)
def test_handlers(function, growth):
    check(function, growth)


def merge_sort(a, growth, log):
    if len(a) < 2:
        return a.copy()
    left, right = (
        merge_sort(a[: len(a) // 2], growth * growth, log),
        merge_sort(a[len(a) // 2 :], growth, log),
    )
    log.append(len(left))
    return np.sort(np.concatenate((left, right)))


visits = 0


def is_even(n, size):
    global visits
    visits += 1
    return size if n == 0 else is_odd(n - 1, size)


def is_odd(n, size):
    return -size if n == 0 else is_even(n - 1, size)


def recurses_mutually(a, growth, log):
    global visits
    visits = 0
    return [is_even(n, growth) * growth**n for n in range(len(a))], visits


def recurses_in_a_closure(a, growth, log):
    scale = a[1] + 1

    def fill(low, high, size):
        if high - low == 1:
            a[low] *= scale
            return size
        return fill(low, (low + high) // 2, size * growth**3) + fill((low + high) // 2, high, size)

    return fill(0, len(a), 1)


def memoised(n, known):
    if n not in known:
        known[n] = memoised(n - 1, known) + memoised(n - 2, known)
    return known[n]


def remembers(a, growth, log):
    return memoised(40 if growth == 1 else 120, known := {0: 0, 1: 1}), known


def falls(a, n):
    return a[n] + falls(a, n + 1)


def raises_deep_down(a, growth, log):
    a[0] = 5
    try:
        return falls(a, 0) if a[1] else 0.0
    except IndexError:
        return -1.0


@GROWTH
@pytest.mark.parametrize(
    "function", [merge_sort, recurses_mutually, recurses_in_a_closure, remembers, raises_deep_down]
)
def test_recursion(function, growth):
    check(function, growth)


def descends(x, n):
    return x if n == 0 else descends(x + 1, n - 1) * 1.0


def test_runaway_recursion_raises():
    assert outcome(jitmlir.compile(descends, strict=True), 0.5, -1) == "raised RecursionError"


def test_recursion_that_outgrows_the_c_stack_goes_on_in_python():
    compiled, limit, results = jitmlir.compile(descends, strict=True), sys.getrecursionlimit(), []
    assert compiled(0.5, 50) == 50.5
    size = threading.stack_size(1 << 18)
    sys.setrecursionlimit(100_000)
    try:
        (thread := threading.Thread(target=lambda: results.append(compiled(0.5, 50_000)))).start()
        thread.join()
    finally:
        threading.stack_size(size)
        sys.setrecursionlimit(limit)
    assert results == [50_000.5]


def test_a_large_helper_is_compiled_once():
    helper = define(
        ["def helper(a, k):", *(f"    a = a[::-1] * k + {n}" for n in range(200)), "    return a"]
    )
    f = define(["def f(a, helper):", *(f"    a = helper(a, {n / 8})" for n in range(8)), "    return a"])
    arguments = functools.partial(tuple, [np.arange(5.0), helper])
    text = assert_same_heap(f, arguments).lower(*arguments()).as_text("tensor", dialect="jitmlir")
    assert (text.count("func.define"), text.count("func.call")) == (1, 8)
