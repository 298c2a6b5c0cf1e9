"""Heavy array work is compiled although the code round it must stay in Python."""

import contextlib
import io
import traceback

import numpy as np
from oracle import outcome

from semantics.scenario import scenario

SCALE = 2.0


def ramp():
    return np.arange(400_000.0) % 101


@scenario(tier="partial")
def test_print_between_writes_sees_each_state_once(jit):
    @jit
    def step(a):
        a += (a * a - a) * 0.5 + 1
        print("between", a[7], a.max())
        a -= (a * 0.25 + 3) * 2 - a

    a = ramp()
    with contextlib.redirect_stdout(io.StringIO()) as text:
        step(a)
        step(a)
    return text.getvalue(), a


@scenario(tier="partial")
def test_unknown_call_may_change_arrays_and_globals_in_mid_function(jit):
    @jit
    def sandwich(a, meddle):
        before = (a * SCALE + 1) * (a - 3)
        meddle(a)
        return before, (a * SCALE + 1) * (a - 3)

    def meddle(a):
        globals()["SCALE"] += 1
        memoryview(a)[5] = -SCALE

    return [sandwich(ramp(), meddle) for _ in range(3)]


@scenario(tier="partial")
def test_random_draws_in_a_loop_keep_their_stream(jit):
    @jit
    def wander(x, rng, steps):
        history = []
        for step in range(steps):
            kick = rng.integers(-3, 4, x.size)
            x = np.clip(x * 0.5 + kick * step - (x > 20) * 2.0, -50, 50)
            history.append(x.max())
        return x, history

    rng = np.random.default_rng(1)
    return wander(ramp(), rng, 4), wander(ramp(), rng, 6), rng.random()


@scenario(tier="partial")
def test_value_from_python_changes_shape_and_type_between_calls(jit):
    @jit
    def use(a, fetch):
        a += 1
        b = fetch()
        return (a * b + 2) * (a - b)

    a = ramp()
    supply = iter([ramp(), 2.0, ramp().astype(np.int8), np.ones((2, 1)), np.ones(3), "text", ramp()])
    return [outcome(use, a, supply.__next__) for _ in range(7)], a


@scenario(tier="partial")
def test_exception_after_a_region_is_caught_with_its_variables_live(jit):
    @jit
    def guarded(a, table, key):
        try:
            b = (a * 2 + 1) * (a - 4)
            a *= 3
            b = b * table[key] - a
        except KeyError:
            return "missing", b
        finally:
            a -= 1
        return "found", b

    a = ramp()
    return [guarded(a, {"k": 2.0}, key) for key in ("k", "other", "k")], a


@scenario(tier="partial")
def test_traceback_names_the_line_that_failed(jit):
    @jit
    def parse_after_work(a, text):
        b = (a * 2 + 1) * (a - 4)
        print(end="")
        return b * float(text)

    fine = parse_after_work(ramp(), "2")
    try:
        parse_after_work(ramp(), "two")
    except ValueError as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == __file__]
        return fine, frames[-1].lineno
