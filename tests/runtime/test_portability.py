"""A little of all that differs between systems, CPUs and Pythons. CI runs this file on each kind."""

import _thread
import contextlib
import math
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time
import types
import warnings

import cloudpickle
import numpy as np
import pytest
from oracle import assert_same

import jitmlir
from jitmlir.report import trial
from jitmlir.runtime import disk, self_test, system
from jitmlir.support.builds import IS_FREE_THREADED

STATE = types.SimpleNamespace(running=True, count=0)


def test_the_self_test_passes(monkeypatch, capsys):
    monkeypatch.setattr(self_test, "is_under_way", False)
    trial.main()
    assert capsys.readouterr().out == "passed\n"


@pytest.mark.parametrize("source", "fd")
def test_floats_that_an_integer_cannot_hold(source):
    def f(x):
        return [x.astype(kind) for kind in (np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64)]

    compiled = jitmlir.compile(f, strict=True)
    with np.errstate(invalid="ignore"):
        for odd in (1.5, -1.5, -70000, 3e9, -3e9, 1e19, -1e19, 1e30, np.inf, np.nan):
            x = np.full(19, odd, source)
            np.testing.assert_equal(compiled(x), f(x))


@pytest.mark.parametrize("dtype", "fd")
def test_a_nan_raises_no_flag(dtype):
    def f(x, y):
        return x < y, x >= y, np.maximum(x, y), np.isnan(x), np.exp(x) > 2, x**y > 2, np.nextafter(x, y)

    x = np.resize(np.array([np.nan, 1, np.inf, 3, 0], dtype), 25)
    with warnings.catch_warnings(record=True, action="always") as given:
        got = jitmlir.compile(f, strict=True)(x, y := x.reshape(5, 5).T.ravel())
    np.testing.assert_equal(got, f(x, y))
    assert not given


def test_legacy_draws_count_in_a_c_long():
    def f(rng):
        return rng.randint(9, size=3), rng.poisson(4, 3), rng.permutation(4), rng.normal(1, 2, 3)

    results = (one(np.random.RandomState(3)) for one in (jitmlir.compile(f, strict=True), f))
    for got, want in zip(*results, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_large_frames_and_the_c_librarys_functions():
    def f(x, n):
        total = 0.0
        for i in range(n):
            parts = [np.arange(100.0) * x[k] + i for k in range(8)]  # more than a page of stack
            total += math.hypot(sum([part[i] for part in parts]), x[i] % 0.3)
        return total, np.hypot(x.astype(np.float32) * 1e30, 1e30), np.arange(0.1, 9, 0.1)

    assert_same(f, np.linspace(1, 2, 8), 5, rtol=1e-6)


def test_a_function_without_source_is_sent_by_value():
    scope = {"np": np}
    exec(
        "def f(a):\n    for i in range(2):\n        a = a[1:] * 2\n    return any(x > 3 for x in a), a", scope
    )
    sent = pickle.loads(cloudpickle.dumps(jitmlir.compile(scope["f"], strict=True)))
    np.testing.assert_equal(sent(np.arange(5.0)), scope["f"](np.arange(5.0)))


def test_warning_filters_are_those_of_the_moment():
    def f(a):
        a[0] = 5
        a[1:] = 1 / a[1:]
        a[0] = 7

    compiled = jitmlir.compile(f, strict=True)
    for action, first in (("ignore", 7), ("error", 5)):
        with warnings.catch_warnings(action=action), contextlib.suppress(RuntimeWarning):
            compiled(a := np.zeros(3))
        assert a[0] == first


def test_a_loop_ends_for_a_flag_or_ctrl_c(request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    @jitmlir.compile(strict=True)
    def spin(state, most):
        state.running = True
        while state.running and state.count < most:
            state.count += 1

    def once_it_runs(action):
        STATE.count = 0

        def wait():
            while not STATE.count:
                time.sleep(0.01)
            action()

        threading.Thread(target=wait).start()
        spin(STATE, 2**62)

    once_it_runs(lambda: setattr(STATE, "running", False))
    with pytest.raises(KeyboardInterrupt):
        once_it_runs(_thread.interrupt_main)


def test_a_variable_that_is_only_read_is_not_stored():
    @jitmlir.compile(strict=True)
    def scan(state, x):
        total = state.count * 0.0
        for i in range(len(x)):
            if x[i] < 0:
                state.count = -1
            total += x[i]
        return total

    state, x, lost = types.SimpleNamespace(count=1000), np.ones(50), []

    def write():
        for n in range(2000, 300_000 if IS_FREE_THREADED else 10_000):
            state.count = n
            lost.extend([n] * (sum(range(9)) and state.count != n))

    scan(state, x)
    (writer := threading.Thread(target=write)).start()
    while writer.is_alive():
        scan(state, x)
    assert not lost


def test_threads_share_scratch_memory_and_a_generator():
    @jitmlir.compile(strict=True)
    def f(rng, x, out):
        for i in range(len(out)):
            out[i] = rng.random()
        return np.cumsum(np.cumsum(x)[::-1])[-1]

    rng, drawn, wrong = random.Random(0), np.empty((4, 50, 200)), []

    def work(n):
        x = np.full(5000, float(n))
        wrong.extend(out for out in drawn[n] if f(rng, x, out) != n * 5000 * 5001 / 2)

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    twin = random.Random(0)
    assert not wrong and sorted(drawn.flat) == sorted(twin.random() for _ in range(drawn.size))
    assert getattr(sys, "_is_gil_enabled", lambda: True)() != ("t" in getattr(sys, "abiflags", ""))


def open_to_everyone(folder):
    if os.name == "posix":
        return folder.chmod(0o777)
    import ctypes

    api, descriptor = ctypes.WinDLL("advapi32"), ctypes.c_void_p()
    assert api.ConvertStringSecurityDescriptorToSecurityDescriptorW(
        "D:(A;;FA;;;WD)", 1, ctypes.byref(descriptor), None
    )
    assert api.SetFileSecurityW(str(folder), 4, descriptor)


def test_only_a_private_folder_is_used(cache_folder):
    disk.store("1" * 64, "facts", b"\r\n\x1a\n")
    assert disk.load("1" * 64) == ("facts", b"\r\n\x1a\n")
    open_to_everyone(cache_folder)
    assert not system.is_trusted(str(cache_folder)) and disk.load("1" * 64) is None


def test_an_unedited_script_with_spawned_workers(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import multiprocessing\n"
        "def square(n):\n    return n * n\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(pool.map(square, [3]))\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "jitmlir", "run", script], capture_output=True, input=b"", timeout=120
    )
    assert (done.stdout.strip(), done.stderr) == (b"[9]", b"")
