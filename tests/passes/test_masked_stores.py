"""A store through a mask touches no other element, which another thread or process may be writing to."""

import ctypes
import mmap
import multiprocessing
import threading

import numpy as np
import pytest
from oracle import define

import jitmlir

PAGE = mmap.PAGESIZE

STORES = [
    "a[m] = 1",
    "a[m] += v[m]",
    "a[m] = v[m]; a[m & (v != 0)] = 0",
    "a[m] = a[::-1][m]",
    "a[m] = v[: m.sum()]",
    "np.add(a, v, out=a, where=m)",
    "b = a[::-2]; b[m[::-2]] = 1",
    "b = a.reshape(-1, 4); b[m.reshape(-1, 4)] = 1",
    "b = a.reshape(-1, 8).T; b[m.reshape(-1, 8).T] = v.reshape(8, -1)[m.reshape(-1, 8).T]",
    "for _ in range(int(m.sum()) % 3 + 1): a[m] += v[m]",
]


def on_a_read_only_page(f, dtype, is_right):
    """The mask picks nothing in the middle page, so the process dies if anything is stored there."""
    memory = mmap.mmap(-1, 3 * PAGE)
    a, each = np.frombuffer(memory, dtype), PAGE // np.dtype(dtype).itemsize
    m, v = np.arange(3 * each) % 3 > 0, (np.arange(3 * each) % 5).astype(dtype)
    m[each : 2 * each] = False
    want = a.copy()
    f(want, m, v)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(a.ctypes.data + PAGE), PAGE, mmap.PROT_READ) == 0
    jitmlir.compile(f, strict=True)(a, m, v)
    is_right.value = np.array_equal(a, want)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("store", "dtype"),
    [*((store, "f8") for store in STORES), *((STORES[1], dtype) for dtype in ("?", "i1", "f2", "f4", "c16"))],
)
def test_elements_that_are_not_picked_are_not_stored(store, dtype):
    f, is_right = define(["def f(a, m, v):", f"    {store}"]), multiprocessing.RawValue("b")
    process = multiprocessing.get_context("fork").Process(
        target=on_a_read_only_page, args=(f, dtype, is_right)
    )
    process.start()
    process.join()
    assert (process.exitcode, is_right.value) == (0, True)


@pytest.mark.parametrize("dtype", ["f8", "i2"])
def test_threads_with_disjoint_masks_lose_no_writes(dtype):
    @jitmlir.compile(strict=True)
    def bump(a, mask):
        a[mask] += 1

    def work(mask):
        for _ in range(2000):
            bump(a, mask)

    labels, a = np.arange(50_001) % 2, np.zeros(50_001, dtype)
    threads = [threading.Thread(target=work, args=(labels == k,)) for k in (0, 1)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert set(a.tolist()) == {2000}


def test_private_array_is_stored_whole():
    def f(a):
        b = a * 2
        b[a > 1] = 0
        return b

    assert "store_where" not in jitmlir.compile(f).lower(np.ones(99)).as_text("loops", dialect="jitmlir")
