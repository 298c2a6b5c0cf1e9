"""Reductions and stencils on a Dask cluster of two processes, over more data than the workers can hold.

python -m bench.cluster [--rows N] [--rounds N]
"""

import argparse
import logging
import os
import statistics
import tempfile
import threading
import time

import dask
import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster

import jitmlir

COLUMNS, BLOCK_ROWS, MEMORY_LIMIT = 4096, 1024, 1 << 30


def block_at(block_id=None):
    """Reading a block costs one pass over it, as from a file in the page cache."""
    rows = np.arange(BLOCK_ROWS) + block_id[0] * BLOCK_ROWS
    return np.add.outer(np.sin(rows / 7.0), np.cos(np.arange(COLUMNS) / 5.0))


def squares(x):
    return (x * x).sum()


def likelihood(x):
    z = (x - 0.1) / 1.3
    return np.log(0.7 * np.exp(-0.5 * z * z) + 0.3 * np.exp(-abs(x))).sum()


def deviation(x):
    return np.sqrt(((x - x.mean()) ** 2).mean())


def laplacian(x):
    return x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - 4 * x[1:-1, 1:-1]


def diffusion(x):
    around = np.roll(x, 1, 0) + np.roll(x, -1, 0) + np.roll(x, 1, 1) + np.roll(x, -1, 1)
    return x + 0.2 * (around - 4 * x)


def timed(function, x):
    """A result that is as large as the data is made in full, and Dask takes its column maxima."""
    start, result = time.perf_counter(), function(x)
    answer = (result.max(axis=0) if result.ndim else result).compute()
    return time.perf_counter() - start, answer


def with_a_worker_killed(client, function, x, after):
    victim = psutil.Process(next(iter(client.run(os.getpid).values())))
    threading.Timer(after, victim.kill).start()
    outcome = timed(function, x)
    client.wait_for_workers(2)
    return outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=128 * BLOCK_ROWS)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    chunks = ((BLOCK_ROWS,) * (given.rows // BLOCK_ROWS), (COLUMNS,))
    x = da.map_blocks(block_at, chunks=chunks, dtype=float, meta=np.empty((0, 0)))
    print(f"{x.nbytes / 2**30:.0f} GiB of data, and {MEMORY_LIMIT / 2**30:.0f} GiB for each worker\n")
    print("| Function | Dask, s | jitmlir, s | Speed-up | With a worker killed, s |\n|---|--:|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        dask.config.set({"temporary-directory": folder}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            silence_logs=logging.CRITICAL,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        for plain in (squares, likelihood, deviation, laplacian, diffusion):
            compiled = jitmlir.compile(plain, strict=True)
            rounds = [(timed(plain, x), timed(compiled, x)) for _ in range(given.rounds)]
            theirs, ours = (statistics.median(one[side][0] for one in rounds) for side in range(2))
            killed = with_a_worker_killed(client, compiled, x, ours / 2)
            for _, answer in (*(one[1] for one in rounds), killed):
                np.testing.assert_allclose(answer, rounds[0][0][1], rtol=1e-10)
            row = f"{theirs:.2f} | {ours:.2f} | {theirs / ours:.1f}x | {killed[0]:.2f}"
            print(f"| {plain.__name__} | {row} |", flush=True)


if __name__ == "__main__":
    main()
