"""Python's own rules, at the places where a compiler is most likely to bend them."""

import math
import signal

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define

import jitmlir


def ramp(size=6):
    return np.arange(size, dtype=float)


def name_of(function):
    return function.__name__


# The side exit. Each of these writes, and then makes an int of more than 64 bits.


def in_a_loop_over_iterators(a):
    total = 0
    for i, (x, y) in enumerate(zip(a[1:], reversed(a), strict=False)):
        a[i] += y
        total = total * 2**30 + int(x)
    return total, i


def in_the_count_of_enumerate(a):
    for i, _ in enumerate(a, int(a[0]) + (2**63 - 3)):  # noqa: B007
        a += 1
    return i


def in_a_loop_over_a_list_that_changes_later(a):
    steps, x = [1, 2], int(a[2])
    for step in steps:
        a[0] += step
        x *= 2**62
    steps.append(5)
    return x


def in_the_else_of_an_inner_loop(a):
    x = int(a[2])
    for j in range(3):
        for i in range(2):
            a[i] += 1
        else:
            x *= 2**40
            if j == 2:
                break
    else:
        a[3] = 77
    return x


def iterate(step, a):
    x = 0
    for _ in range(5):
        a[0] += 1
        x += step(x + 1)
    return x


def in_nested_functions_that_share_a_variable(a):
    def scaled(x):
        return x * factor

    def step(x, weight=3, *, offset=1):
        return scaled(x) * weight + offset

    factor: int = 2**20
    first = iterate(step, a)
    factor: int = 5
    return first, step(1), iterate(lambda x: x + factor, a)


def after_a_variable_is_rebound_in_the_expression(a):
    x = int(a[1])
    a[0] += 1
    return x + (x := x * 2**62) * 4


def between_the_targets_of_an_assignment(a):
    x, i = int(a[2]), 0
    a[i], i, a[x * 2**62 % 7] = 7, 4, 9


def in_a_helper_called_by_a_while_condition(a):
    def grown(x):
        a[0] += 1
        return x * 2**20

    x = int(a[1])
    while (x := grown(x)) > 0 and a[0] < 6:
        a[1] += 1
    return x


@pytest.mark.parametrize(
    "function",
    [
        in_a_loop_over_iterators,
        in_the_count_of_enumerate,
        in_a_loop_over_a_list_that_changes_later,
        in_the_else_of_an_inner_loop,
        in_nested_functions_that_share_a_variable,
        after_a_variable_is_rebound_in_the_expression,
        between_the_targets_of_an_assignment,
        in_a_helper_called_by_a_while_condition,
    ],
    ids=name_of,
)
def test_python_takes_over_without_repeating_anything(function):
    with pytest.raises(jitmlir.FallbackError, match="outgrew 64 bits"):
        jitmlir.compile(function, strict=True)(ramp())
    assert_same(function, ramp(), strict=False)


# Exceptions and warnings


def test_a_loop_whose_target_cannot_be_unpacked_is_not_run_again():
    def function(a):
        if a[0] >= 0:
            for i, j in [(1, 2), (1, 2, 3)]:
                a[i] += j

    assert assert_same(function, ramp()) == "raised ValueError"


@pytest.mark.parametrize(
    ("expression", "usual", "awkward"),
    [
        ("k * k", np.int64(1), np.int64(2**62)),
        ("7 // k", np.int64(1), np.int64(0)),
        ("int(k)", 1.0, 1e300),
        ("k**0.5", 1.0, -1.0),
        ("1 / k", 1.0, 0.0),
    ],
)
def test_work_on_arguments_has_no_effect_in_a_branch_that_is_not_taken(expression, usual, awkward):
    compiled = jitmlir.compile(
        define(["def f(a, k):", f"    return {expression} if a[0] else 0"]), strict=True
    )
    assert_faithful(compiled, ramp(), usual)
    assert_faithful(compiled, ramp(), awkward)


@pytest.mark.parametrize("size", [1, 6, 3000])
@pytest.mark.parametrize("expression", ["x * 1e308", "np.sqrt(-x)", "np.exp(x * 400)", "x[0] * 1e308"])
@pytest.mark.parametrize("header", ["if True:", "for _ in range(n):"])
def test_a_floating_point_error_is_raised_between_the_writes_round_it(size, expression, header):
    body = ["a += 1", f"t = {expression}", "a += 1", "b += t"]
    function = define(["def f(x, a, b, n):", f"    {header}", *(f"        {line}" for line in body)])
    with np.errstate(all="raise"):
        outcome = assert_same(function, np.full(size, 3.0), np.zeros(size), np.zeros(size), 2)
    assert outcome == "raised FloatingPointError"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("header", ["for i in range(len(a)):", "for i in [0]:"])
def test_a_signal_stops_a_long_loop(header):
    lines = ["def f(a):", f"    {header}", "        while a[i] >= 0:", "            a[i] = np.sin(a[i])"]
    compiled = jitmlir.compile(define(lines), strict=True)
    compiled(-np.ones(100_000))
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            compiled(np.ones(100_000))
    finally:
        signal.signal(signal.SIGVTALRM, previous)


# Scalars


def running_maximum(a):
    best = None
    for x in a:
        if best is None or x > best:
            best = x
    return best


def flag_tested_with_is(a):
    for i in range(len(a)):
        found = float(a[i]) > 3
        if found is True or (a[i] > 1) is True:
            break
    return i


def membership_of_a_range(a):
    for i in range(len(a)):
        if i not in range(1, 4):
            a[i] = -1


@pytest.mark.parametrize(
    "function", [running_maximum, flag_tested_with_is, membership_of_a_range], ids=name_of
)
def test_loop_idioms_compile_whole(function):
    assert_same(function, ramp())


def test_the_square_root_of_a_nan_gives_no_warning():
    assert_same(lambda a: (a[0] ** 0.5, float(a[1]) ** 0.5), np.full(2, np.nan))


INTS = [0, 1, -1, -3, 7, 63, 2**31, 2**53 + 1, 2**62, -(2**63), 2**63 - 1]
FLOATS = [0.0, -0.0, 1.0, 0.5, -2.5, 1e19, 1e308, math.inf, -math.inf, math.nan]


@pytest.mark.parametrize(
    "expression", ["x + y", "x * y", "x / y", "divmod(x, y)", "max(x, y)", "round(x) - y"]
)
@pytest.mark.parametrize("values", [INTS, FLOATS], ids=["int", "float"])
def test_python_numbers_at_their_extremes(expression, values):
    kind = type(values[0]).__name__
    lines = [
        "def f(a):",
        f"    x, y = {kind}(a[0]), {kind}(a[1])",
        "    a[2] += 1",
        f"    return {expression}",
    ]
    compiled = jitmlir.compile(define(lines))
    for x in values:
        for y in values:
            assert_faithful(compiled, np.array([x, y, 0]))


# The outside world


def test_a_class_may_gain_special_methods_between_calls():
    class Settings:
        scale = 2.0

    settings = Settings()
    compiled = jitmlir.compile(lambda a: a * getattr(settings, "other", settings.scale) if settings else a)
    for name, method in [
        ("unused", None),
        ("__getattr__", lambda self, name: 3.0),
        ("__bool__", lambda self: False),
        ("__getattribute__", lambda self, name: 4.0),
    ]:
        setattr(Settings, name, method)
        assert_faithful(compiled, ramp())
        delattr(Settings, name)


def test_indices_bounds_and_shapes_may_change_between_calls():
    @jitmlir.compile(strict=True)
    def compiled(a, n, shift):
        sums = np.zeros(n)
        for i in range(n):
            sums[i] = a[shift:i].sum()
            a[i] = a[i + shift] + 1
        return sums

    for n in (3, 7, 0, -2):
        for shift in (1, -1, 3, -7):
            assert_faithful(compiled, ramp(), n, shift)


# Threads


@pytest.mark.parametrize(("target", "source"), [("i", "i"), ("i", "i - k"), ("i // 2", "i"), ("i", "n - i")])
def test_a_long_loop_keeps_its_dependences(target, source):
    lines = ["def f(a, n, k):", "    for i in range(n):", f"        a[{target}] = np.sqrt(a[{source}]) + 1"]
    compiled = jitmlir.compile(define(lines), strict=True, threads=2)
    for k in (0, 1, -1):
        assert_faithful(compiled, ramp(200_001), 200_000, k)


def test_an_error_in_a_long_loop_stops_the_later_iterations():
    def function(a):
        for i in range(len(a)):
            a[i] = math.sqrt(a[i])

    assert assert_same(function, np.abs(100_000 - ramp(200_000)) - 1, threads=2) == "raised ValueError"


def test_a_generator_that_is_unpacked_at_once():
    def corners(points):
        a, b, c = (points[k] * 2 for k in range(3))
        return b - a, c - a

    assert_same(corners, np.arange(12.0).reshape(3, 4))
