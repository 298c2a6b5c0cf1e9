"""Threads, forks, many compilations, long programs and leaks."""

import gc
import os
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from oracle import define, outcome

from semantics.scenario import scenario


def resident_megabytes():
    return psutil.Process().memory_info().rss / 2**20


@scenario(tier="core")
def test_eight_threads_race_to_compile_and_call(jit):
    @jit
    def kernel(a, k):
        t = a * k + 1
        return (t[1:] * 5 - t[::-1][1:] - t.max()).sum()

    gate = threading.Barrier(8)

    def work(k):
        gate.wait()
        return [
            kernel(np.arange(float(n)) % 64 + turn, k + 1.0)
            for turn in range(12)
            for n in (50 + k % 3, 300_000)
        ]

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, range(8)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@scenario(tier="core")
def test_forked_child_runs_old_and_new_compilations(jit):
    @jit
    def total(a):
        return (a * 2 + 1).sum()

    large = np.arange(3_000_000)
    before = total(large)
    child = os.fork()
    if child == 0:
        status = 1
        try:
            signal.alarm(15)
            status = 0 if total(large) == before and total(np.ones((1500, 1500))) == 3 * 1500**2 else 2
        finally:
            os._exit(status)
    return before, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), total(large + 1)


@scenario(tier="core")
def test_three_hundred_distinct_shapes(jit):
    @jit
    def kernel(a):
        return (a * 2 + 1).sum(axis=0)

    shapes = [(rows, columns) for rows in range(1, 16) for columns in range(1, 21)]
    return [kernel(np.arange(float(r * c)).reshape(r, c)) for r, c in shapes + shapes[:20]]


@scenario(tier="core")
def test_twenty_thousand_scalar_values_do_not_each_compile(jit):
    @jit
    def step(a, rate, tick):
        return a * (1 - rate * 0.5) + tick

    a = np.ones(8)
    for tick in range(20_000):
        a = step(a, 1 / (tick + 2), tick)
    return a


@scenario(tier="core")
def test_expression_of_two_thousand_operations(jit):
    lines = [f"    a = np.abs(a * 0.75 - b) + {k % 17 / 8}" for k in range(500)]
    chain = jit(define(["def chain(a, b):", *lines, "    return a"]))
    return [chain(np.linspace(-5, 5, 101), np.linspace(k, 9, 101)) for k in (0, 3)]


@scenario(tier="core")
def test_shared_subexpressions_do_not_blow_up_exponentially(jit):
    cascade = jit(define(["def cascade(a):", *["    a = (a[1:] + a[:-1]) * 0.5"] * 60, "    return a"]))
    return [cascade(np.random.default_rng(seed).random(500)) for seed in (1, 2)]


@scenario(tier="loops")
def test_million_iteration_loop_is_not_unrolled(jit):
    @jit
    def churn(table, n):
        state = 1
        for i in range(n):
            state = (state * 48271 + i) % 2147483647
            table[state & 63] += 1.0
        return state, table

    return churn(np.zeros(64), 1_000_000), churn(np.zeros(64), 1001)


@scenario(tier="core")
def test_twenty_thousand_calls_leak_no_references(jit):
    @jit
    def kernel(a, k):
        a *= 1
        return a, a[1:], a * k, a.sum(), None

    a, k = np.arange(16.0), float("2.5")
    kernel(a, k)
    gc.collect()
    before = [sys.getrefcount(item) for item in (a, k, a.dtype, None)] + [sys.getallocatedblocks()]
    for _ in range(20_000):
        kernel(a, k)
    gc.collect()
    after = [sys.getrefcount(item) for item in (a, k, a.dtype, None)] + [sys.getallocatedblocks()]
    *references, blocks = (new - old for old, new in zip(before, after))
    return references[0], [abs(change) < 2000 for change in references], blocks < 2000


@scenario(tier="core")
def test_arguments_and_results_are_not_kept_alive(jit):
    @jit
    def kernel(a):
        return a * 2

    alive = []
    for _ in range(3):
        a = np.ones(1000)
        references = weakref.ref(a), weakref.ref(kernel(a))
        del a
        gc.collect()
        alive.append([reference() is not None for reference in references])
    return alive


@scenario(tier="loops")
def test_temporaries_are_freed_when_a_call_raises(jit):
    @jit
    def probe(a, i):
        scratch = a * 2
        scratch[1:] += scratch[:-1]
        return scratch[i]

    a = np.ones(200_000)
    warm = probe(a, 3), outcome(probe, a, 200_000)
    gc.collect()
    references, resident = sys.getrefcount(a), resident_megabytes()
    results = [outcome(probe, a, 199_999 + turn % 2) for turn in range(600)]
    gc.collect()
    return warm, results, sys.getrefcount(a) - references, resident_megabytes() - resident < 150
