"""Sweeps against NumPy, results checked: `python -m bench.sweeps [sizes] [products] [memory]`.

sizes     an elementwise chain, a softmax and a stencil from 10 to 10^8 elements, against the roofline
products  a bare float matmul, at square, odd and skinny shapes
memory    the peak beyond inputs and outputs of three workloads
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import jitmlir
from bench.workload import builtin_workloads
from jitmlir.report.agreement import arrays_in, check
from jitmlir.report.timing import peak_bytes, samples

#: OpenBLAS's threads spin for about this long after a call, and would slow whatever is timed next.
SETTLING_SECONDS = 0.15


def chain(x, y, out):
    out[...] = (x * 2 + y) * x - y / 4


def softmax(x, y, out):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    out[...] = weights / weights.sum(axis=1, keepdims=True)


def stencil(x, y, out):
    out[1:-1, 1:-1] = 0.25 * (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])


def best_time(function, *args, budget=0.15):
    return min(samples(function, lambda: args, budget))


def roofline():
    """Bytes a second, read and written, of the faster of a copy and an addition by NumPy on every core."""
    cores = os.cpu_count()
    x, y, out = (np.array_split(np.ones(10**8, np.float32), cores) for _ in range(3))
    with ThreadPoolExecutor(cores) as pool:
        copying = best_time(lambda: list(pool.map(np.copyto, out, x)))
        adding = best_time(lambda: list(pool.map(np.add, x, y, out)))
    return 4e8 * max(2 / copying, 3 / adding)


def sizes():
    bandwidth = roofline()
    print(
        f"roofline {bandwidth / 1e9:.1f} GB/s\n{'elements':>10}"
        + "".join(f"{name:>22}" for name in ("chain", "softmax", "stencil"))
    )
    rng = np.random.default_rng(0)
    for power in range(1, 9):
        shape = (3, 4) if power == 1 else (10 ** (power // 2), 10 ** (power - power // 2))
        x, y, cells = rng.random(shape, np.float32), rng.random(shape, np.float32), []
        for function, arrays in ((chain, 3), (softmax, 2), (stencil, 2)):
            compiled, want, got = jitmlir.compile(function, strict=True), np.zeros_like(x), np.zeros_like(x)
            compiled(x, y, got)
            theirs, ours = best_time(function, x, y, want), best_time(compiled, x, y, got)
            check(want[:1000], got[:1000], 1e-5)
            cells.append(f"{theirs / ours:12.1f}x {arrays * x.nbytes / ours / bandwidth:7.0%} ")
        print(f"{x.size:10}" + "".join(cells), flush=True)


def products():
    rng = np.random.default_rng(0)
    squares = [(n, n, n) for n in (4, 7, 16, 23, 32, 63, 100, 128, 191, 256, 362, 511, 1024, 2048)]
    skinny = [
        (2048, 2048, 1),
        (1, 2048, 2048),
        (2048, 2048, 4),
        (4, 2048, 2048),
        (2048, 4, 2048),
        (2048, 16, 16),
        (16, 2048, 16),
        (2048, 300, 37),
    ]
    print(f"{'m x k x n':>20}  float32  float64")
    for m, k, n in squares + skinny:
        cells = []
        for dtype in (np.float32, np.float64):
            a, b = rng.random((m, k), dtype), rng.random((k, n), dtype)
            compiled = jitmlir.compile(lambda a, b: a @ b, strict=True)
            got, ours, theirs = compiled(a, b), float("inf"), float("inf")
            for _ in range(2):
                time.sleep(SETTLING_SECONDS)
                ours = min(ours, best_time(compiled, a, b, budget=0.05))
                theirs = min(theirs, best_time(compiled.__wrapped__, a, b, budget=0.05))
            check(a @ b, got, 1e-4)
            cells.append(f"{theirs / ours:8.2f}x")
        print(f"{f'{m} x {k} x {n}':>20}" + "".join(cells), flush=True)


def memory():
    for workload in builtin_workloads():
        if workload.name.endswith(("pairwise_distances", "n_body", "limited_advection")):
            function, args = workload.build(np.random.default_rng(0))
            compiled = jitmlir.compile(function, strict=True)
            outputs = sum(array.nbytes for array in arrays_in(compiled(*args)))
            ours, theirs = peak_bytes(compiled, args) - outputs, peak_bytes(function, args) - outputs
            print(f"{workload.name:32} {ours / 1e6:5.2f} MB, {ours / theirs:.1%} of NumPy's")


if __name__ == "__main__":
    sweeps = {sweep.__name__: sweep for sweep in (sizes, products, memory)}
    if not sweeps.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    for name in sys.argv[1:] or sweeps:
        sweeps[name]()
