"""A function that is too large to compile in good time runs in NumPy, and says why."""

import functools

import numpy as np
import pytest
from oracle import assert_same, define

import jitmlir
from jitmlir.targets.pipeline import HORIZON
from jitmlir.tracing.python import inlining, interpreter


def test_too_many_statements_are_not_compiled_in_parts_either(monkeypatch):
    monkeypatch.setattr(interpreter, "MAX_STATEMENTS", 20)
    f, a = define(["def f(a):", *["    a = a * 0.5 + 1"] * 30, "    return a"]), np.ones(100_000)
    report = jitmlir.compile(f).explain(a)
    assert [fallback.reason for fallback in report.fallbacks] == ["more than 20 statements"]
    assert not report.kernels


def nested(a, depth):
    return nested(a + 1, depth - 1) if depth else a


def test_calls_nested_too_deeply_give_the_reason():
    with pytest.raises(jitmlir.FallbackError, match=f"nested more than {inlining.MAX_DEPTH} deep"):
        jitmlir.compile(functools.reduce(wrapped, range(inlining.MAX_DEPTH + 1), np.negative), strict=True)(
            np.ones(3)
        )


def wrapped(function, _):
    return lambda a: function(a)


def test_deep_recursion_is_not_inlined():
    assert_same(nested, np.ones(3), 100)


def test_a_read_sees_no_write_from_beyond_the_horizon():
    updates = [f"    a[{n}] += 1" for n in range(1, HORIZON + 5)]
    f = define(["def f(a):", "    before = a[0] * 2", *updates, "    a[0] = 7", "    return before + a[0]"])
    assert_same(f, np.ones((HORIZON + 5, 6)))
