"""What a call costs in memory, and how it gets on with threads, forks, signals and tracebacks."""

import gc
import inspect
import os
import signal
import subprocess
import sys
import textwrap
import threading
import traceback
import tracemalloc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from interpreters import posix_only
from oracle import difference, outcome

import jitmlir

strict = jitmlir.compile(strict=True)

#: Only a hang takes this long.
PATIENCE = 30


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def peak_bytes(function, *args):
    """The most memory that a warm call holds at once."""
    function(*args)
    tracemalloc.start()
    try:
        function(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


class TestAllocation:
    def test_fused_chain_allocates_only_its_result(self):
        def chain(x, y):
            return np.exp(x * y) / (x + 1) - np.sqrt(y) * x

        x, y = np.ones(200_000), np.ones(200_000)
        assert x.nbytes <= peak_bytes(strict(chain), x, y) < x.nbytes + 4096
        assert [kernel.scratch_bytes for kernel in strict(chain).explain(x, y).kernels] == [0]

    def test_time_steps_in_place_allocate_nothing(self):
        def diffuse(u, steps):
            for _ in range(steps):
                u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])

        assert peak_bytes(strict(diffuse), np.ones(50_000), 20) < 4096

    def test_results_own_their_memory(self):
        f, x = strict(softmax), np.ones((300, 300))
        first, second = f(x), f(x)
        assert first.flags.owndata and first.flags.writeable
        assert not np.shares_memory(first, second)


def new_results(x, n):
    return x * n, x.sum(), n + 1000, None


def views(x, n):
    return x, x[1:], (x * n)[::2], x.reshape(8, -1).T


def result_of_run_time_size(x, n):
    for i in range(n):
        y = x[: 500 + i] * 2
    return y


def index_error(x, n):
    scratch = x * 2
    for i in range(n):
        scratch = scratch[::-1] + x[i * 1000]
    return scratch


def own_exception(x, n):
    doubled = x * 2
    if doubled[n] > 0:
        raise ValueError(f"{n} is too large", doubled)
    return doubled


def side_exit(x, n):
    x[0] = 1
    doubled, big = x * 2, n
    for _ in range(n):
        big = big * 1_000_000_007
    return doubled, big


def warning(x, n):
    return x / (x - x)


class TestLeaks:
    @pytest.mark.filterwarnings("ignore::RuntimeWarning")
    @pytest.mark.parametrize(
        "function",
        [new_results, views, result_of_run_time_size, index_error, own_exception, side_exit, warning],
    )
    def test_many_calls_leave_nothing_behind(self, function):
        f, x, calls = jitmlir.compile(function, strict=function is not side_exit), np.ones(1024), 200
        assert difference(outcome(function, x, 5), outcome(f, x, 5)) is None

        def after_many_calls():
            for _ in range(calls):
                outcome(f, x, 5)
            gc.collect()
            counts = [sys.getrefcount(item) for item in (x, x.dtype, np.ndarray, None, 5)]
            return np.array([*counts, tracemalloc.get_traced_memory()[0] // 16])

        tracemalloc.start()
        try:
            # The first round may still be freeing what earlier tests left.
            _, earlier, later = (after_many_calls() for _ in range(3))
        finally:
            tracemalloc.stop()
        assert abs(later - earlier).max() < calls / 2
        assert f.cache_info().hits >= 2 * calls

    @pytest.mark.parametrize("function", [new_results, views, index_error, own_exception, side_exit])
    def test_arguments_of_the_traced_call_are_not_kept_alive(self, function):
        f, x = jitmlir.compile(function, strict=function is not side_exit), np.ones(1024)
        outcome(f, x, 5)
        reference = weakref.ref(x)
        del x
        gc.collect()
        assert reference() is None

    @pytest.mark.parametrize("function", [new_results, views])
    def test_arguments_of_the_traced_call_need_no_collection(self, function):
        f, x = strict(function), np.ones(1024)
        gc.disable()
        try:
            f(x, 5)
            reference = weakref.ref(x)
            del x
            assert reference() is None
        finally:
            gc.enable()

    def test_object_whose_method_was_traced_is_not_kept_alive(self):
        class Layer:
            @strict
            def forward(self, x):
                return x * self.weights

        layer = Layer()
        layer.weights = np.ones(8)
        layer.forward(np.ones(8))
        references = weakref.ref(layer), weakref.ref(layer.weights)
        del layer
        gc.collect()
        assert [reference() for reference in references] == [None, None]

    def test_view_keeps_its_memory_alive(self):
        f = strict(views)
        results = [f(np.full(1024, float(n)), 2) for n in range(5)]
        gc.collect()
        assert difference([views(np.full(1024, float(n)), 2) for n in range(5)], results) is None

    def test_dropped_function_is_freed(self):
        f = strict(softmax)
        f(np.ones((3, 5)))
        reference = weakref.ref(f)
        del f
        gc.collect()
        assert reference() is None


def row_recurrences(a):
    out = np.zeros(len(a))
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i] = out[i] * 0.5 + a[i, j]
    return out


def sums(a):
    return a.sum(), a.sum(axis=0), a.mean(axis=1), a.var(), a.argmax()


class TestThreads:
    @pytest.mark.parametrize("function", [softmax, sums, row_recurrences])
    def test_results_do_not_depend_on_the_number_of_threads(self, function):
        a = np.random.default_rng(0).standard_normal((1201, 703), np.float32)
        alone, *others = (jitmlir.compile(function, strict=True, threads=n) for n in (1, 2, 5))
        want = alone(a)
        for f in others:
            assert "threaded = true" in f.lower(a).as_text("linalg", dialect="jitmlir")
            assert [difference(want, f(a)) for _ in range(5)] == [None] * 5

    def test_callers_do_not_share_scratch_or_jobs(self):
        f = jitmlir.compile(softmax, strict=True, threads=3)
        inputs = [np.random.default_rng(seed).random((300, 400)) for seed in range(8)]
        wanted, gate = [f(x) for x in inputs], threading.Barrier(len(inputs))

        def is_always_right(x, want):
            gate.wait(PATIENCE)
            return all(np.array_equal(f(x), want) for _ in range(40))

        with ThreadPoolExecutor(len(inputs)) as callers:
            assert all(callers.map(is_always_right, inputs, wanted))

    def test_racing_first_calls_compile_once(self):
        f, gate = jitmlir.compile(softmax, strict=True, cache=False), threading.Barrier(6)

        def call(_):
            gate.wait(PATIENCE)
            return f(np.zeros((3, 8))).sum()

        with ThreadPoolExecutor(6) as callers:
            assert list(callers.map(call, range(6))) == [3.0] * 6
        assert f.cache_info().compiles == 1

    def test_flag_raised_on_any_thread_warns_in_that_call_only(self):
        f = jitmlir.compile(lambda x: 1 / x, strict=True, threads=4)
        for position in range(0, 1_000_000, 99_999):
            x = np.ones(1_000_000)
            with warnings.catch_warnings(record=True, action="always") as given:
                f(x)
                assert not given
                x[position] = 0
                f(x)
            assert [warning.category for warning in given] == [RuntimeWarning]

    def test_large_work_releases_the_gil(self):
        """With no forced switches, the other thread can run only while a call has let go of the GIL."""
        f, x = jitmlir.compile(softmax, strict=True, threads=1), np.ones((1000, 1000))
        f(x)
        go, has_run, interval = threading.Event(), [], sys.getswitchinterval()
        other = threading.Thread(target=lambda: has_run.append(go.wait()))
        sys.setswitchinterval(PATIENCE)
        try:
            other.start()
            go.set()
            for _ in range(500):
                if not has_run:
                    f(x)
            assert has_run
        finally:
            sys.setswitchinterval(interval)
            other.join()


PREAMBLE = """
import os, signal, sys, threading, time
import numpy as np
import jitmlir

strict = jitmlir.compile(strict=True, threads=3)

@strict
def total(x):
    return (x * 2 + 1).sum()

large = np.arange(1_000_000)
"""


@pytest.fixture
def python(tmp_path):
    """Starts a script in an interpreter of its own, which ends with the test."""
    started = []

    def start(body):
        script = tmp_path / "script.py"
        script.write_text(PREAMBLE + textwrap.dedent(body))
        environment = {**os.environ, "PYTHONPATH": str(Path(jitmlir.__file__).parents[1])}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-W", "ignore::DeprecationWarning", script]
        started.append(subprocess.Popen(command, env=environment, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def ending(process):
    return *process.communicate(timeout=PATIENCE), process.returncode


ENDLESS_LOOPS = {
    "for": """
        def spin(x, n):
            for i in range(n):
                x[0] = x[0] * 0.5 + i
        """,
    "while": """
        def spin(x, n):
            while x[0] < n:
                x[0] += 1
        """,
    "threaded": """
        def spin(x, n):
            for i in range(len(x)):
                for j in range(n):
                    x[i] = np.sin(x[i]) + j
        """,
    "array statements": """
        def spin(x, n):
            for _ in range(n):
                x[:] = np.sin(x) + 1
        """,
}


class TestProcesses:
    @pytest.mark.parametrize("kind", ENDLESS_LOOPS)
    @posix_only
    def test_ctrl_c_stops_a_long_loop_and_the_function_still_works(self, python, kind):
        driver = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        f, x = strict(spin), np.zeros(100_000)
        want = f(x, 3) or x.copy()
        x[:] = 0

        def announce():
            while not x.any():
                time.sleep(0.01)
            print("running", flush=True)

        threading.Thread(target=announce).start()
        try:
            f(x, 10**15)
        except KeyboardInterrupt:
            x[:] = 0
            f(x, 3)
            print("stopped", np.array_equal(x, want), total(large))
        """
        process = python(ENDLESS_LOOPS[kind] + driver)
        deadline = threading.Timer(PATIENCE, process.kill)
        deadline.start()
        announcement = process.stdout.readline()
        deadline.cancel()
        assert announcement == "running\n"
        process.send_signal(signal.SIGINT)
        assert ending(process) == (f"stopped True {10**12}\n", "", 0)

    @posix_only
    def test_pool_works_after_a_fork_in_the_middle_of_a_job(self, python):
        script = """
        want, done = total(large), False

        def keep_busy():
            while not done:
                total(large)

        def count_threads():
            return len(os.listdir("/proc/self/task")) if sys.platform == "linux" else 3

        threading.Thread(target=keep_busy).start()
        for _ in range(5):
            if not (child := os.fork()):
                signal.alarm(30)
                os._exit(0 if total(large) == want and count_threads() >= 3 else 1)
            print(os.waitpid(child, 0)[1], total(large) == want)
        done = True
        """
        assert ending(python(script)) == ("0 True\n" * 5, "", 0)

    @posix_only
    def test_child_compiles_after_a_fork_in_the_middle_of_a_compilation(self, python):
        script = """
        def wave(x):
            return np.exp(x) * np.sin(x)

        def keep_compiling():
            while not done:
                strict(wave)(np.ones(100 + time.monotonic_ns() % 1000))

        strict(wave)(np.ones(100))
        done = False
        threading.Thread(target=keep_compiling).start()
        for _ in range(4):
            time.sleep(0.03)
            if not (child := os.fork()):
                signal.alarm(5)
                os._exit(int(strict(wave)(np.zeros(7)).any()))
            print(os.waitpid(child, 0)[1])
        done = True
        """
        assert ending(python(script)) == ("0\n" * 4, "", 0)

    def test_interpreter_exits_cleanly_with_work_in_progress(self, python):
        script = """
        import atexit

        def keep_busy():
            while True:
                total(large)

        total(large)
        threading.Thread(target=keep_busy, daemon=True).start()
        atexit.register(lambda: print(total(large)))
        sys.exit(7)
        """
        assert ending(python(script)) == (f"{10**12}\n", "", 7)


def pick(x, i):
    doubled = x * 2
    return doubled[i]


def calls_pick(x, i):
    x += 1
    return pick(x, i) + 1


def ratio(x, i):
    x[0] = 1
    return 10 // (i - 9)


def checked(x, i):
    if x[0] < i:
        raise ValueError("too small")
    return x


def logarithm(x):
    shifted = x - 1
    return np.log(shifted)


def last_line(function):
    lines, first = inspect.getsourcelines(function)
    return first + len(lines) - 1


class TestLocations:
    @pytest.mark.parametrize("function", [pick, calls_pick, ratio, checked])
    def test_traceback_leads_to_the_users_line(self, function):
        def raised_by(f):
            with pytest.raises((IndexError, ZeroDivisionError, ValueError)) as caught:
                f(np.ones(4), 9)
            *_, frame = (frame for frame in traceback.extract_tb(caught.tb) if frame.filename == __file__)
            return caught.type, frame.name, frame.lineno

        f = strict(function)
        assert raised_by(f) == raised_by(f) == raised_by(function)

    def test_warning_points_at_the_users_line(self):
        with pytest.warns(RuntimeWarning, match="divide by zero encountered in log") as given:
            strict(logarithm)(np.ones(4))
        assert [(item.filename, item.lineno) for item in given] == [(__file__, last_line(logarithm))]

    def test_floating_point_error_points_at_the_users_line(self):
        with np.errstate(divide="raise"), pytest.raises(FloatingPointError, match="log") as caught:
            strict(logarithm)(np.ones(4))
        frame = traceback.extract_tb(caught.tb)[-1]
        assert (frame.filename, frame.lineno) == (__file__, last_line(logarithm))
