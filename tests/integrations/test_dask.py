"""Decorated functions on Dask arrays, on their blocks, and on a cluster."""

import functools
import random
import types

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.special
import xarray
from distributed import Client, LocalCluster
from interpreters import run, written

import jitmlir
from jitmlir.integrations.blocks import kernels as block_kernels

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
    plain, made, make = ELEMENTWISE[name], [], block_kernels._kernel
    monkeypatch.setattr(block_kernels, "_kernel", lambda *args: made.append(make(*args)) or made[-1])
    with dask.config.set(scheduler=never):
        got, want = jitmlir.compile(plain, strict=True)(x), plain(x)
    assert (type(got), got.dtype, got.chunks, kernels(got)) == (da.Array, want.dtype, want.chunks, 1)
    np.testing.assert_allclose(got.compute(), want.compute(), rtol=1e-14, atol=1e-15, strict=True)
    assert made[-1].cache_info().hits >= 1


def laplacian(x):
    return x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - 4 * x[1:-1, 1:-1]


def diffused(x):
    for _ in range(3):
        x = x + (np.roll(x, 1, 0) + np.roll(x, -1, 0) + np.roll(x, 1, 1) + np.roll(x, -1, axis=1) - 4 * x) / 8
    return x


def relaxed(x):
    out = x.copy()
    out[1:-1, 1:-1] += laplacian(x) / 4
    out[0] = 0
    return out, x.copy()


#: Each with the kernels that a block goes through.
BEYOND_ELEMENTWISE = {
    "sum": (lambda x: np.exp(-x * x).sum(), 1),
    "along axes": (lambda x: (np.max(x * 2, axis=0), (x > 0).sum(1, keepdims=True), (x < 3).all()), 1),
    "moments": (lambda x: (np.std(x + 1e6, ddof=1), x.var(0), (x > 0).mean(axis=-1)), 1),
    "narrow": (lambda x: (x.astype(np.float32).mean(), x.astype(np.int8).sum(0), x.astype("f4").std(1)), 1),
    "reused": (lambda x: (x - x.mean()) / x.std(axis=0), 2),
    "reused twice": (lambda x: np.sqrt(((x - x.mean(1)[:, None]) ** 2).mean()), 3),
    "stencil": (laplacian, 1),
    "stencil of a stencil": (lambda x: laplacian(np.tanh(laplacian(x))), 1),
    "reduced stencil": (lambda x: abs(np.diff(x, 2, axis=0) * ROW).max(), 1),
    "rolls": (diffused, 1),
    "roll of a slice": (lambda x: np.roll(x[1:] * x[:-1], 2, 0) + 1, 1),
    "several": (lambda x: ((y := np.sin(x)) + 1, y * np.roll(y, 1, 0), y.sum()), 1),
    "assignment": (relaxed, 1),
    "strided": (lambda x: x[::2, ::-1].T * 2 + x[0, :6], 1),
}


@pytest.mark.parametrize("chunks", [(6, 9), (5, 4), ((1, 10, 1), (2, 7))])
@pytest.mark.parametrize("name", BEYOND_ELEMENTWISE)
def test_reductions_and_stencils_are_lazy_and_fused(name, chunks):
    (plain, stages), x = BEYOND_ELEMENTWISE[name], da.from_array(A, chunks=chunks)
    with dask.config.set(scheduler=never):
        got, want = (
            (r if type(r) is tuple else (r,)) for r in (jitmlir.compile(plain, strict=True)(x), plain(x))
        )
    tasks = {key[0] for one in got for key in one.dask if type(key) is tuple}
    assert sum(name.startswith("jitmlir_block") for name in tasks) == stages
    assert [(one.shape, one.dtype) for one in got] == [(one.shape, one.dtype) for one in want]
    for ours, theirs in zip(*dask.compute(got, want, scheduler="synchronous"), strict=True):
        tolerance = 1e-5 if ours.dtype == np.float32 else 1e-9
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=1e-13, strict=True)


def test_rolls_keep_the_chunks_and_a_copy_is_another_array(x):
    assert jitmlir.compile(diffused)(x).chunks == x.chunks
    copy = jitmlir.compile(relaxed)(x)[1]
    copy[0] = 1
    np.testing.assert_array_equal(x, A)


def random_formula(rng, depth, shape):
    """The text of an expression with this shape."""
    kind = rng.choice(["sum", "sum", "slice", "slice", "roll", "centre", "row"]) if depth else "leaf"
    axis, room = rng.randrange(2), [whole - n for whole, n in zip(A.shape, shape, strict=True)]
    if kind in ("leaf", "slice"):
        outer = (
            A.shape if kind == "leaf" else [n + rng.randint(0, r) for n, r in zip(shape, room, strict=True)]
        )
        starts = [rng.randint(0, whole - n) for whole, n in zip(outer, shape, strict=True)]
        inner = rng.choice("xy") if kind == "leaf" else random_formula(rng, depth - 1, outer)
        return f"{inner}[{', '.join(f'{at}:{at + n}' for at, n in zip(starts, shape, strict=True))}]"
    first, second = (random_formula(rng, depth - 1, shape) for _ in range(2))
    return {
        "sum": f"({first} + 2 * {second})",
        "roll": f"(np.roll(t := {first}, {rng.randint(-3, 14)}, {axis}) - t)",
        "centre": f"({first} - {second}.max({axis}, keepdims=True))",
        "row": f"({first} * {second}[0])",
    }[kind]


@pytest.mark.parametrize("seed", range(3))
def test_random_shifts_on_random_chunks(seed, monkeypatch):
    # The kernels run plainly, since it is the cutting into blocks that is in question.
    monkeypatch.setattr(block_kernels, "Compiled", lambda f, options: functools.wraps(f)(lambda *a: f(*a)))
    monkeypatch.setattr(block_kernels, "_kernel", block_kernels._kernel.__wrapped__)
    rng = random.Random(seed)
    for _ in range(10):
        shape = [n - rng.choice([0, 0, 1, 3, n - 1]) for n in A.shape]
        text = ", ".join(random_formula(rng, rng.randint(1, 3), shape) for _ in range(2))
        plain = eval(f"lambda x, y: ({text})")
        x, y = (da.from_array(a, chunks=(rng.randint(3, 12), rng.randint(2, 9))) for a in (A, A**2))
        got = dask.compute(*jitmlir.compile(plain, strict=True)(x, y), scheduler="synchronous")
        np.testing.assert_array_equal(got, plain(A, A**2), text)


def test_with_query_planning(tmp_path):
    script = """
    import dask.array as da

    def f(x):
        y = (x - x.mean()) / x.std(0)
        return (y[2:] - y[:-2]) * np.roll(y, 1, 1)[1:-1], np.exp(y).sum(), x * 2

    a = np.random.default_rng(0).random((12, 9))
    for got, want in zip(jitmlir.compile(f, strict=True)(da.from_array(a, (5, 4))), f(a)):
        assert type(got) is da.Array
        np.testing.assert_allclose(got.compute(), want, rtol=1e-11)
        np.testing.assert_allclose(got.sum().compute(), want.sum(), rtol=1e-11)
    assert jitmlir.compile(lambda x: x.mean())(da.ones(4, dtype="f4", chunks=2)).compute().dtype == "f4"
    print(da.array_expr_enabled())
    """
    assert run(written(tmp_path, script), DASK_ARRAY__QUERY_PLANNING="True") == "True"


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


def with_a_handler(x):
    try:
        return np.cumsum(x, 0) * 2
    except TypeError:
        return x * 0


def through_another_name(x):
    y = x * 2
    np.where(True, y, x)[0] = 0
    return y


@pytest.mark.parametrize(
    "plain",
    [
        lambda x: x[x > 0] * 2,
        with_a_handler,
        through_another_name,
        lambda x: x * 2 if x.mean() > 0 else x * 3,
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
