"""Debuggers, coverage tools and profilers."""

import cProfile
import io
import os
import pathlib
import pdb
import pstats
import sys

import numpy as np
import pytest

import jitmlir

X = np.arange(100_000.0)


def whole(x):
    y = x * 2 + 1
    return y * y


def in_parts(x):
    y = x * 2 + x * x - 1
    open(os.devnull).close()
    return y * y + x * 3


def lines_run(function, *args):
    seen = []

    def trace(frame, event, _):
        if event == "line" and frame.f_code.co_name == function.__name__:
            seen.append(frame.f_lineno)
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        result = function(*args)
    finally:
        sys.settrace(before)
    return set(seen), result


@pytest.mark.parametrize("plain", [whole, in_parts])
@pytest.mark.parametrize("earlier_calls", [0, 20])
def test_a_tracer_sees_every_line_and_machine_code_resumes_after_it(plain, earlier_calls):
    f = jitmlir.compile(plain, cache=False)
    for _ in range(earlier_calls):
        f(X)
    before = f.cache_info()
    seen, result = lines_run(f, X)
    assert seen >= lines_run(plain, X)[0]
    assert np.array_equal(result, plain(X))
    assert f.cache_info() == before
    for _ in range(20):
        f(X)
    assert f.cache_info().hits > before.hits


def test_a_breakpoint_is_hit_with_its_variables():
    f = jitmlir.compile(whole, strict=True)
    f(X)
    script = io.StringIO(
        f"break {__file__}:{whole.__code__.co_firstlineno + 2}\nc\np int(y[3]) * 111\nclear 1\nc\n"
    )
    debugger = pdb.Pdb(stdin=script, stdout=(shown := io.StringIO()), nosigint=True, readrc=False)
    debugger.runcall(lambda: f(X))
    assert "777" in shown.getvalue()


def test_a_profiler_sees_machine_code_under_the_functions_name():
    f = jitmlir.compile(whole, strict=True)
    f(X)
    with cProfile.Profile() as profile:
        results = [f(X) for _ in range(3)]
    assert pstats.Stats(profile).stats[__file__, whole.__code__.co_firstlineno, "whole"][0] == 3
    assert f.cache_info().hits == 3
    assert np.array_equal(results[0], whole(X))


@pytest.mark.skipif(sys.platform != "linux", reason="perf is Linux's")
def test_perf_is_told_where_the_code_is(monkeypatch):
    monkeypatch.setenv("PYTHONPERFSUPPORT", "1")
    path = pathlib.Path(f"/tmp/perf-{os.getpid()}.map")
    f = jitmlir.compile(whole, strict=True)
    try:
        f(X)
        entries = [line.split(maxsplit=2) for line in path.read_text().splitlines()]
    finally:
        path.unlink(missing_ok=True)
    assert {name for _, _, name in entries} == {f"jitmlir::whole:{__file__}"}
    assert f._versions._programs[0].entry in [int(start, 16) for start, _, _ in entries]
