"""Other threads and signal handlers see, and are seen by, a running loop.

Nothing is timed: the other side waits for the loop to make progress. A `limit` only makes a fault end.
"""

import contextlib
import gc
import importlib
import signal
import sys
import threading
import time
import traceback
import types

import numpy as np
import pytest
from fuzzing.interruptions import Interrupt, at_every_safepoint
from oracle import define, difference

import jitmlir
from jitmlir.ir.parser import parse

strict = jitmlir.compile(strict=True)

LIMIT = 10**10


def function(parameters, *lines):
    return define([f"def f({parameters}):", *(f"    {line}" for line in lines)])


@contextlib.contextmanager
def once_started(has_started, action):
    def wait():
        while not has_started() and not is_over:
            time.sleep(0.001)
        action()

    is_over, thread = False, threading.Thread(target=wait)
    thread.start()
    try:
        yield
    finally:
        is_over = True
        thread.join()


@contextlib.contextmanager
def signalled(has_started, handler):
    before = signal.signal(signal.SIGUSR1, lambda *_: handler())
    try:
        with once_started(has_started, lambda: signal.raise_signal(signal.SIGUSR1)):
            yield
    finally:
        signal.signal(signal.SIGUSR1, before)


def interrupt():
    raise Interrupt


class Switch:
    stopped = False

    def is_on(self):
        return not self.stopped

    @property
    def is_off(self):
        return self.stopped


#: Each is a value for `flag`, a test of it, and a statement that makes the test true.
FLAGS = {
    "global": (lambda: False, "flag", "flag = True"),
    "number": (lambda: 0.0, "flag > 0.5", "flag = 1.0"),
    "string": (lambda: "go", "flag == 'stop'", "flag = 'stop'"),
    "attribute": (types.SimpleNamespace, "getattr(flag, 'stop', False)", "flag.stop = True"),
    "class attribute": (lambda: type("Own", (Switch,), {})(), "flag.stopped", "type(flag).stopped = True"),
    "class": (Switch, "type(flag).__name__ != 'Switch'", "flag.__class__ = type('Own', (type(flag),), {})"),
    "method": (Switch, "not flag.is_on()", "flag.stopped = True"),
    "property": (Switch, "flag.is_off", "flag.stopped = True"),
    "event": (threading.Event, "flag.is_set()", "flag.set()"),
    "dict item": (lambda: {"stop": 0}, "flag['stop']", "flag['stop'] = 1"),
    "dict key": (dict, "'stop' in flag", "flag['stop'] = 1"),
    "list item": (lambda: [None], "flag[0] is not None", "flag[0] = 1"),
    "list length": (list, "len(flag) > 0", "flag.append(1)"),
    "element": (lambda: np.zeros(1), "flag[0]", "flag[0] = 1"),
    "reduction": (lambda: np.zeros(5000), "np.exp(flag).sum() > 5001", "flag[77] = 1"),
}
LOOPS = {
    "while": ["n = 0", "while not ({}) and n < limit:", "    a[0] += 1", "    n += 1", "return n"],
    "for": ["for n in range(limit):", "    if {}:", "        break", "    a[:] = a + 1", "return n"],
    "inner": [
        "for i in range(len(a)):",
        "    for n in range(limit):",
        "        if {}:",
        "            return n",
        "        a[i] += 1",
    ],
    "errstate": [
        "with np.errstate(divide='ignore'):",
        "    for n in range(limit):",
        "        if {}:",
        "            return n + int(a[0] / a[1] < 0)",
        "        a[0] += 1",
    ],
}


@pytest.mark.filterwarnings("error:divide")
def test_python_resumes_inside_errstate():
    f = function("a, limit", *(line.format("flag") for line in LOOPS["errstate"]))
    f.__globals__["flag"], a = False, np.zeros(64)
    with once_started(a.any, lambda: f.__globals__.update(flag=True)):
        assert jitmlir.compile(f)(a, LIMIT) == a[0]


@pytest.mark.parametrize(
    ("flag", "loop"),
    [*((flag, "for") for flag in FLAGS), *(("global", loop) for loop in LOOPS), ("element", "while")],
)
@pytest.mark.parametrize("by", [once_started, signalled])
def test_loop_sees_a_stop_flag_and_keeps_its_work(flag, loop, by):
    make, test, change = FLAGS[flag]
    f = function("a, limit", *(line.format(test) for line in LOOPS[loop]))
    f.__globals__["flag"], a = make(), np.zeros(64)
    with by(a.any, lambda: exec(change, f.__globals__)):
        n = strict(f)(a, LIMIT)
    assert 0 < n == a[0] < LIMIT - 1


def test_region_sees_a_closure_variable_change():
    def work(a):
        str(a.dtype.num * time.time())
        n = 0
        while not stop and n < LIMIT:
            a[:] = np.sin(a) + 1
            n += 1
        return n

    def halt():
        nonlocal stop
        stop = True

    stop, a, compiled = False, np.zeros(1000), jitmlir.compile(work)
    with once_started(a.any, halt):
        assert 0 < compiled(a) < LIMIT
    assert compiled.cache_info().compiles


def test_flag_that_the_loop_assigns_too_is_not_overwritten():
    f = function("a, limit", "global stop", "while not stop:", "    a[0] += 1", "    stop = a[0] > limit")
    f.__globals__["stop"], a = False, np.zeros(1)
    with at_every_safepoint(lambda: a[0] == 5 and f.__globals__.update(stop="by hand")):
        jitmlir.compile(f, strict=True, cache=False)(a, 100)
    assert (a[0], f.__globals__["stop"]) == (5, "by hand")


@pytest.mark.parametrize("ends_by", ["flag", "exception"])
def test_iteration_that_never_ends_on_a_worker_is_stopped(ends_by):
    lines = [
        "out = np.zeros(len(a))",
        "for i in range(len(a)):",
        "    x = a[i]",
        "    while x > 1 and not flag:",
    ]
    f = function("a", *lines, "        x = x * 0.5", "    out[i] = x", "return out")
    f.__globals__["flag"], a, compiled = False, np.ones(100_000), jitmlir.compile(f, strict=True, threads=2)
    assert "scf.forall" in compiled.lower(a).as_text("linalg", dialect="jitmlir")
    compiled(a)
    a[-1], start = np.inf, time.process_time()
    action = interrupt if ends_by == "exception" else lambda: f.__globals__.update(flag=True)
    found = None
    with contextlib.suppress(Interrupt), signalled(lambda: time.process_time() > start + 0.1, action):
        found = compiled(a)
    assert found is None if ends_by == "exception" else np.array_equal(found, a)


def test_loop_on_threads_stops_with_just_its_first_iterations_done():
    f = function(
        "a, n", "for i in range(len(a)):", "    for j in range(n):", "        a[i] = np.cos(a[i]) + 2"
    )
    a, compiled = np.zeros(200_000), jitmlir.compile(f, strict=True, threads=2)
    assert "scf.forall" in compiled.lower(a, 50_000).as_text("linalg", dialect="jitmlir")
    with pytest.raises(Interrupt), signalled(a.any, interrupt):
        compiled(a, 50_000)
    done = np.count_nonzero(a)
    assert 0 < done < len(a)
    assert set(a[:done]) == {a[0]}


def test_grid_that_is_tiled_in_time_stops_at_one_time_step():
    def advance(a, b, steps):
        for _ in range(steps):
            b[1:-1] = np.maximum(a[2:], a[:-2]) + 1
            a[1:-1] = np.maximum(b[2:], b[:-2]) + 1

    seen = []
    a, b = np.zeros((2, 400, 8))
    with at_every_safepoint(lambda: seen.append(set(a[1:-1].flat))):
        jitmlir.compile(advance, strict=True, cache=False, threads=2)(a, b, 100)
    assert 1 < len(seen) < 50  # one for each block of steps
    assert all(len(values) == 1 for values in seen)


@pytest.mark.parametrize("clause", ["except Interrupt", "finally"])
def test_progress_survives_an_interrupt(clause):
    lines = ["step = 0", "try:", "    while step < limit:", "        u = u + 1", "        step += 1"]
    f = function("u, limit, started", *lines, "        started[0] = 1", f"{clause}:", "    return step, u")
    f.__globals__["Interrupt"], compiled = Interrupt, jitmlir.compile(f)
    compiled(np.zeros(1000), 30_000, np.zeros(1))
    started = np.zeros(1)
    with signalled(started.any, interrupt):
        step, u = compiled(np.zeros(1000), LIMIT, started)
    assert compiled.cache_info().hits
    assert step > 0
    assert set(u) <= {step, step + 1}


def test_another_thread_sees_globals_that_go_together():
    f = function(
        "limit",
        "global u, step",
        "for step in range(limit):",
        "    if stop:",
        "        break",
        "    u = u + 1",
    )
    names, seen = f.__globals__, []
    names.update(u=np.zeros(100), step=-1, stop=False)

    def has_seen_enough():
        now = names.copy()
        seen.extend([(now["step"], now["u"], now["u"].copy())] * (now["step"] > len(seen)))
        return len(seen) >= 5

    with once_started(has_seen_enough, lambda: names.update(stop=True)):
        strict(f)(LIMIT)
    for step, kept, copy in seen:
        assert set(copy) == {step + 1}
        assert np.array_equal(kept, copy), "an array that Python held was used again"


def test_change_to_what_was_read_only_before_the_loop_leaves_it_compiled():
    f = function("a", "step = rate", "for _ in range(20):", "    a += step")
    f.__globals__["rate"], a, seen = 1.0, np.zeros(3), []
    with at_every_safepoint(lambda: seen.append(f.__globals__.update(rate=len(seen) + 2.0))):
        jitmlir.compile(f, strict=True, cache=False)(a)
    assert (len(seen), a[0]) == (20, 20)


def test_safepoints_change_no_bits_and_lose_no_flags():
    def chaos(x, steps):
        scale = np.log(x[0] * 0) * 0
        for _ in range(steps):
            x = 5 * np.sin(x) + np.exp(-(x**2))
        return x, scale

    def noisy():
        with np.errstate(all="ignore"):
            np.exp(np.full(3, 1e9))

    x, results = np.linspace(0, 3, 50), []
    for context in (contextlib.nullcontext(), at_every_safepoint(noisy)):
        with context, pytest.warns(RuntimeWarning) as given:
            results.append(jitmlir.compile(chaos, strict=True, cache=False)(x, 200))
        assert sorted(str(one.message).split()[0] for one in given) == ["divide", "invalid"]
    assert difference(*results) is None


def test_safepoints_leak_nothing():
    f = function("limit", "global u, step", "for step in range(limit):", "    u = u[::-1] + rate")
    f.__globals__.update(u=np.zeros(3), rate=(rate := np.ones(3)))
    with at_every_safepoint(lambda: False):
        compiled, counts = jitmlir.compile(f, strict=True, cache=False), []
        for limit in (10, 10, 5000):
            compiled(limit)
            gc.collect()
            counts.append((sys.getrefcount(rate), sys.getallocatedblocks()))
    assert counts[2][0] == counts[1][0]
    assert counts[2][1] < counts[1][1] + 500


def test_traceback_of_an_interrupt_names_the_function():
    def spin(a):
        for _ in range(LIMIT):
            a[0] += 1

    a = np.zeros(1)
    with pytest.raises(Interrupt) as caught, signalled(a.any, interrupt):
        strict(spin)(a)
    assert "spin" in [frame.name for frame in traceback.extract_tb(caught.tb)]


def test_loop_in_a_comprehension_sees_a_flag():
    helper = function("a", "n = 0", "while not flag and n < 10**10:", "    a += 1", "    n += 1", "return n")
    helper.__globals__["flag"], rows = False, [np.zeros(1000), np.zeros(1000)]
    with once_started(rows[0].any, lambda: helper.__globals__.update(flag=True)):
        counts = jitmlir.compile(lambda rows: [helper(row) for row in rows])(rows)
    assert counts == [rows[0][0], 0]


class TestPlacement:
    @staticmethod
    def polled(*lines):
        lowered = strict(function("x, n", *lines)).lower(np.ones(100), 5)
        loops = parse(lowered.as_text("tensor", dialect="jitmlir")).walk()
        return [op.body.ops[0].name == "scf.poll" for op in loops if op.name in ("scf.for", "scf.while")]

    def test_loop_of_unknown_length_has_one(self):
        assert self.polled("for _ in range(n):", "    x[0] += 1") == [True]
        assert self.polled("while x[0] > 1:", "    x[0] /= 3") == [True]

    def test_brief_inner_loop_has_none(self):
        lines = ["for _ in range(n):", "    for i in range(1, len(x)):", "        x[i] += x[i - 1]"]
        assert self.polled(*lines) == [True, False]

    def test_numpys_own_functions_have_none(self):
        assert set(self.polled("return np.cumsum(np.ones(int(x[0])))")) == {False}


class TestSharedVariables:
    def test_are_stored_at_every_way_out(self):
        lines = ["global total, last", "for i in range(n):", "    total += a[i]", "    last = a[i:]"]
        f = function("a, n", *lines, "    if total < 0:", "        raise KeyError", "return total")
        for a, n in [(np.ones(4), 0), (np.ones(4), 3), (np.ones(4), 9), (-np.ones(4), 3)]:
            found = []
            for call in (f, strict(f)):
                f.__globals__.update(total=0.0, last=None)
                with contextlib.suppress(LookupError):
                    call(a, n)
                found.append((f.__globals__["total"], f.__globals__["last"]))
            assert difference(*found) is None

    def test_are_seen_by_helpers_by_every_route(self, tmp_path, monkeypatch):
        source = "import sys\ndef by_name(): return level\ndef by_module(): return me.level\n"
        source += "def f(a):\n    global level\n    level = a * 2\n    return by_name() + by_module()\n"
        (tmp_path / "routes.py").write_text(source + "me, level = sys.modules[__name__], 0")
        monkeypatch.syspath_prepend(tmp_path)
        routes = importlib.import_module("routes")
        assert strict(routes.f)(np.ones(2)).tolist() == [4, 4]
        assert routes.level.tolist() == [2, 2]

    def test_are_hidden_by_a_comprehensions_variable(self):
        f = function("a", "global k", "k = 12", "return [a * k for k in range(2)], sum(k for k in (1, 2)), k")
        assert difference(f(np.ones(2)), strict(f)(np.ones(2))) is None

    def test_closures_are_told_apart_by_their_cells(self):
        def counter():
            count = 0

            def bump(a, peek):
                nonlocal count
                count += 1
                return a * peek()

            return bump, lambda: count

        (bump, peek), (_, other) = counter(), counter()
        compiled = strict(bump)
        assert [compiled(np.ones(1), one)[0] for one in (peek, other, peek)] == [1, 0, 3]

    def test_are_assigned_once_when_verifying(self, monkeypatch):
        monkeypatch.setenv("JITMLIR_VERIFY", "1")
        f = function("a", "global calls", "calls += 1", "return a * calls")
        f.__globals__["calls"] = 0
        assert strict(f)(np.ones(1))[0] == f.__globals__["calls"] == 1
