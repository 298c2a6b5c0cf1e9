"""Sweeps over sizes and shapes against NumPy, results checked."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import jitmlir
from bench.report import ratio
from jitmlir.report.agreement import check
from jitmlir.report.timing import samples

#: OpenBLAS's threads spin for about this long after a call, and would slow whatever is timed next.
SETTLING_SECONDS = 0.15

SQUARES = (4, 7, 16, 23, 32, 63, 100, 128, 191, 256, 362, 511, 1024, 2048)
SKINNY = [(2048, 2048, 1), (1, 2048, 2048), (2048, 2048, 4), (4, 2048, 2048), (2048, 4, 2048)]
SKINNY += [(2048, 16, 16), (16, 2048, 16), (2048, 300, 37)]


def chain(x, y, out):
    out[...] = (x * 2 + y) * x - y / 4


def softmax(x, y, out):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    out[...] = weights / weights.sum(axis=1, keepdims=True)


def stencil(x, y, out):
    out[1:-1, 1:-1] = 0.25 * (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])


def race(*calls, rounds=3, budget=0.15, pause=0, fewest=3):
    """The best time of each function and arguments. They take turns, so a slow spell falls on them all."""

    def best_time(function, *args):
        time.sleep(pause)
        return min(samples(function, lambda: args, budget, fewest))

    turns = [[best_time(*call) for call in calls] for _ in range(rounds)]
    return [min(times) for times in zip(*turns, strict=True)]


def roofline():
    """Bytes a second, read and written, of the faster of a copy and an addition by NumPy on every core."""
    cores = os.cpu_count()
    x, y, out = (np.array_split(np.ones(10**8, np.float32), cores) for _ in range(3))
    with ThreadPoolExecutor(cores) as pool:

        def on_every_core(*call):
            return list(pool.map(*call))

        copying, adding = race((on_every_core, np.copyto, out, x), (on_every_core, np.add, x, y, out))
    return 4e8 * max(2 / copying, 3 / adding)


def sizes():
    """Speed-up over NumPy on float32, and the share of the measured memory bandwidth that it stands for."""
    bandwidth, rng = roofline(), np.random.default_rng(0)
    table = [[f"elements (100% is {bandwidth / 1e9:.1f} GB/s)", "chain", "softmax", "stencil"]]
    for power in range(1, 9):
        shape = (3, 4) if power == 1 else (10 ** (power // 2), 10 ** (power - power // 2))
        x, y = rng.random(shape, np.float32), rng.random(shape, np.float32)
        table.append([f"{x.size:,}"])
        for function, arrays in ((chain, 3), (softmax, 2), (stencil, 2)):
            compiled, want, got = jitmlir.compile(function, strict=True), np.zeros_like(x), np.zeros_like(x)
            compiled(x, y, got)
            theirs, ours = race((function, x, y, want), (compiled, x, y, got))
            check(want[:1000], got[:1000], 1e-5)
            table[-1].append(f"{ratio(theirs / ours)}, {arrays * x.nbytes / ours / bandwidth:.0%}")
    return table


def products():
    """Speed-up over NumPy of a bare `a @ b`."""
    rng, table = np.random.default_rng(0), [["m x k x n", "float32", "float64"]]
    for m, k, n in [(n, n, n) for n in SQUARES] + SKINNY:
        table.append([f"{m} x {k} x {n}"])
        for dtype in (np.float32, np.float64):
            a, b = rng.random((m, k), dtype), rng.random((k, n), dtype)
            compiled = jitmlir.compile(lambda a, b: a @ b, strict=True)
            check(a @ b, compiled(a, b), 1e-4)
            calls = (compiled.__wrapped__, a, b), (compiled, a, b)
            theirs, ours = race(*calls, rounds=7, budget=0.05, pause=SETTLING_SECONDS)
            table[-1].append(ratio(theirs / ours))
    return table


def changing_shapes():
    """The version with run-time extents, against one for the very shape, on 2000 x 1000 float32."""
    rng, table = np.random.default_rng(0), [["function", "compiles for 1,000 shapes", "relative speed"]]
    x, y = rng.random((2, 2000, 1000), np.float32)
    for function in (chain, softmax, stencil):
        exact, generic = (jitmlir.compile(function, strict=True, cache=False) for _ in range(2))
        for n in range(1000):
            generic(*rng.random((3, 1000 + n, 500 + n) if n < 3 else (3, 3 + n % 50, 3 + n), np.float32))
        want, got = np.zeros_like(x), np.zeros_like(x)
        exact(x, y, want)
        generic(x, y, got)
        check(want, got, 1e-5)
        # Two outputs of the same size can differ in speed, so both write the same one.
        theirs, ours = race((exact, x, y, got), (generic, x, y, got), rounds=7)
        table.append([function.__name__, str(generic.cache_info().compiles), ratio(theirs / ours)])
    return table
