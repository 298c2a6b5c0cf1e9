"""Decorated functions on Dask arrays, on their blocks, and on a cluster."""

import types

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.special
import xarray
from distributed import Client, LocalCluster

import jitmlir
from jitmlir.integrations import dask_arrays

A = np.random.default_rng(0).standard_normal((12, 9))
ROW = np.arange(9, dtype=np.float32)
SETTINGS = types.SimpleNamespace(gain=2.0)


@pytest.fixture
def x():
    with dask.config.set(scheduler="synchronous"):
        yield da.from_array(A, chunks=(6, 9))


def never(*args, **kwargs):
    raise AssertionError("something was computed")


def kernels(array):
    return sum(name.startswith("jitmlir_block") for name in array.dask.layers)


@jitmlir.compile(strict=True)
def squared(x):
    return x**2


def updated(x):
    t = x * 2
    t += 1
    for _ in range(3):
        t = t * x - 1
    return t


ELEMENTWISE = {
    "arithmetic": lambda x: (1 - x) * x / 3 + abs(-x) % 2 + (+x) // 2,
    "bits": lambda x: (
        (~x.astype(int) << 2 | 1 ^ x.astype(int) >> 1) + (x != 0) * (x >= 1) + (x == 1) * (x <= 0)
    ),
    "ufuncs": lambda x: np.exp(-x * x) + scipy.special.erf(x),
    "choices": lambda x: np.where((x > 0) & (x < 1), np.clip(x, None, 0.5), x.clip(-1, 1).round(1)),
    "dtypes": lambda x: x.astype(np.float32) * 2 + (x * 9).astype("int8") + np.zeros_like(x, dtype=bool),
    "complex": lambda x: ((x + 2j) * x).conj().imag,
    "ndarray": lambda x: ROW * x + ROW.sum(),
    "shape of the whole": lambda x: x / x.shape[0] + x.size - len(x),
    "helper": lambda x: squared(x + 1) * SETTINGS.gain,
    "loop": updated,
}


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_function_is_one_lazy_compiled_task_for_each_block(x, name, monkeypatch):
    plain, made, make = ELEMENTWISE[name], [], dask_arrays._kernel
    monkeypatch.setattr(dask_arrays, "_kernel", lambda *args: made.append(make(*args)) or made[-1])
    with dask.config.set(scheduler=never):
        got, want = jitmlir.compile(plain, strict=True)(x), plain(x)
    assert (type(got), got.dtype, got.chunks, kernels(got)) == (da.Array, want.dtype, want.chunks, 1)
    np.testing.assert_allclose(got.compute(), want.compute(), rtol=1e-14, atol=1e-15, strict=True)
    assert made[-1].cache_info().hits >= 1


def test_broadcasting_keywords_and_several_results(x):
    f = jitmlir.compile(lambda a, b, k: (a * b + k, b - k, a), strict=True)
    full, row, same = f(x, k=3, b=da.from_array(ROW, chunks=5))
    assert same is x and kernels(full) == kernels(row) == 1
    np.testing.assert_array_equal(full.compute(), A * ROW + 3, strict=True)
    np.testing.assert_array_equal(row.compute(), ROW - 3, strict=True)


def test_outside_world_is_read_at_the_call(x, monkeypatch):
    f = jitmlir.compile(lambda x: x * SETTINGS.gain + 1)
    first, again = f(x), f(x)
    monkeypatch.setattr(SETTINGS, "gain", 5.0)
    assert first.name == again.name
    np.testing.assert_array_equal(dask.compute(first, f(x)), [A * 2 + 1, A * 5 + 1])
    np.testing.assert_array_equal(f(A), A * 5 + 1)


@pytest.mark.parametrize(
    "plain",
    [
        lambda x: x - x.mean(axis=0),
        lambda x: x[1:] - x[:-1],
        lambda x: np.cumsum(x, axis=0),
        lambda x: x @ x.T,
        lambda x: np.asarray(x) + 1,
        lambda x: x + (1 if isinstance(x, da.Array) else 2),
        lambda x: np.add.outer(x[0], x[1]),
    ],
)
def test_other_functions_run_as_they_did(x, plain):
    got, want = jitmlir.compile(plain)(x), plain(x)
    assert type(got) is type(want) and (type(got) is np.ndarray or not kernels(got))
    np.testing.assert_array_equal(got, want)


def test_blocks_that_are_masked_or_of_unknown_size(x):
    f = jitmlir.compile(lambda x: x * 2 + 1)
    assert f(da.ma.masked_less(x, 0)).compute().count() == (A >= 0).sum()
    np.testing.assert_array_equal(f(x[x > 0]).compute(), A[A > 0] * 2 + 1)


def test_side_effects_happen_once(x, capsys):
    @jitmlir.compile
    def chatty(x):
        print("called")
        return x + 1

    chatty(x).compute()
    assert capsys.readouterr().out == "called\n"


def test_cluster_of_processes(tmp_path):
    scale = 3.0
    scaled = jitmlir.compile(lambda x: x * scale + 1)

    @jitmlir.compile(strict=True)
    def smooth(x):
        return (np.roll(x, 1, 0) + x + np.roll(x, -1, 0)) / 3

    def on_a_worker(f):
        f(np.ones(3))
        return sum(f.cache_info()), f._options.threads

    x = da.from_array(A, chunks=(3, 9))
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            local_directory=tmp_path,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            **loopback,
        ) as cluster,
        Client(cluster) as client,
    ):
        labelled = xarray.DataArray(x, dims=("y", "x"))
        *results, smoothed = dask.compute(
            jitmlir.compile(scaled.__wrapped__, strict=True)(x),
            x.map_blocks(scaled, meta=A[:0, :0]),
            xarray.apply_ufunc(scaled, labelled, dask="parallelized", output_dtypes=[float]).data,
            xarray.apply_ufunc(scaled, labelled, dask="allowed").data,
            x.map_overlap(smooth, depth={0: 1}, boundary="periodic", meta=A[:0, :0]),
        )
        # Dask sets OMP_NUM_THREADS=1 in its workers.
        assert list(client.run(on_a_worker, scaled).values()) == [(1, 1)] * 2
    np.testing.assert_array_equal(results, [A * 3 + 1] * 4)
    np.testing.assert_array_equal(smoothed, smooth.__wrapped__(A))
