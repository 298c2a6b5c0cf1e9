"""Loops and branches that depend on run-time values."""

import math

import numpy as np

from semantics.scenario import scenario


@scenario(tier="loops")
def test_branch_on_data_is_decided_on_every_call(jit):
    @jit
    def fold(a):
        if a.sum() > 0:
            return a * 2
        elif a.min() < -5:
            return a - 100
        return -a

    return [fold(np.array(v)) for v in ([1.0, 2.0], [-9.0, 1.0], [-1.0, 0.0], [np.nan, 1.0], [3.0, 4.0])]


@scenario(tier="loops")
def test_while_loop_runs_until_the_data_converges(jit):
    @jit
    def root(a, tolerance):
        x, steps = a.copy(), 0
        while np.abs(x * x - a).max() > tolerance:
            x = 0.5 * (x + a / x)
            steps += 1
        return x, steps

    return [root(np.array(v), tol) for v in ([1.0, 1.0], [2.0, 9.0], [1e4, 0.3]) for tol in (1e-2, 1e-9)]


@scenario(tier="loops")
def test_range_handles_negative_steps_and_empty_spans(jit):
    @jit
    def walk(start, stop, step):
        count, last = 0, -99
        for last in range(start, stop, step):
            count += 1
        return count, last

    spans = [
        (0, 10, 3),
        (10, 0, -3),
        (5, 5, 1),
        (5, 0, 1),
        (0, 5, -1),
        (-7, -20, -6),
        (2**63 - 5, 2**63 - 1, 3),
    ]
    return [walk(*span) for span in spans]


@scenario(tier="loops")
def test_break_continue_and_else_go_to_the_right_loop(jit):
    @jit
    def scan(a, limit):
        clean, total = 0, 0
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                if a[i, j] % 2:
                    continue
                if a[i, j] > limit:
                    break
                total += int(a[i, j])
            else:
                clean += 1
        return clean, total, i, j

    return [scan(np.arange(20).reshape(4, 5), limit) for limit in (-1, 7, 13, 99)]


@scenario(tier="loops")
def test_early_return_stops_later_writes(jit):
    @jit
    def mark_until(a, target):
        for i in range(len(a)):
            if a[i] == target:
                return i
            a[i] = -1
        return None

    arrays = [np.arange(40) for _ in range(4)]
    return [mark_until(a, target) for a, target in zip(arrays, (0, 21, 99, 39))], arrays


@scenario(tier="loops")
def test_loop_carried_dependence_sees_the_previous_iteration(jit):
    @jit
    def recur(out, source, lag):
        for i in range(lag, len(out)):
            out[i] = 0.5 * source[i - lag] + out[i]
        return out

    arrays = [np.arange(200.0) for _ in range(3)]
    return recur(np.arange(200.0), np.ones(200), 1), [recur(a, a, lag) for a, lag in zip(arrays, (1, 3, 17))]


@scenario(tier="loops")
def test_explicit_float_accumulation_keeps_its_order(jit):
    @jit
    def sums(a):
        plain = precise = lost = 0.0
        for x in a:
            plain += x
            y = x - lost
            t = precise + y
            lost = (t - precise) - y
            precise = t
        return plain, precise, lost

    rng = np.random.default_rng(1)
    return [sums(rng.standard_normal(3000) * 10 ** rng.uniform(-8, 8, 3000)) for _ in range(2)]


@scenario(tier="loops")
def test_accumulator_takes_the_type_of_what_is_added_to_it(jit):
    @jit
    def totals(a):
        from_int, from_float = 0, 0.0
        for i in range(a.size):
            from_int += a[i]
            from_float += a[i]
        return from_int, from_float

    a = np.array([100.1, 100.2, 77.7])
    return [totals(a.astype(t)) for t in ("f8", "f4", "u1", "i8", "?")], totals(a[:0])


@scenario(tier="loops")
def test_tuple_assignment_rotates_variables_simultaneously(jit):
    @jit
    def rotate(x, y, z, n):
        previous = x
        for _ in range(n):
            previous = x
            x, y, z = y, z, (x + y) % 1009
        return previous, x, y, z

    return [rotate(1, 2, 3, n) for n in (0, 1, 2, 3, 500)]


@scenario(tier="loops")
def test_double_buffers_swap_names_not_contents(jit):
    @jit
    def diffuse(old, new, steps):
        for _ in range(steps):
            new[1:-1] = 0.5 * (old[:-2] + old[2:])
            old, new = new, old
        return old

    results = []
    for steps in (0, 1, 2, 7):
        a, b = np.arange(12.0) ** 2, np.zeros(12)
        last = diffuse(a, b, steps)
        results.append((a, b, last is a, last is b))
    return results


@scenario(tier="loops")
def test_and_or_short_circuit_and_return_an_operand(jit):
    @jit
    def skip(a, fallback):
        i = 0
        while i < len(a) and a[i] > 0:
            i += 1
        return i, i or fallback, i and 12 // i, 0 < i < len(a), -1.0 if i == len(a) else a[i]

    return [skip(np.array(v), 7) for v in ([1.0, 2.0, 3.0], [0.0, 1.0, 1.0], [1.0, -4.0, 1.0])]


@scenario(tier="loops")
def test_branches_may_give_different_types_and_shapes(jit):
    @jit
    def pick(a):
        if a[0] > 0:
            result = a[1:] * 0.5
        elif a[0] < 0:
            result = a.sum()
        else:
            result = 0
        return result

    return [pick(np.array([first, 2, 3], np.int32)) for first in (1, -1, 0, 5)]


@scenario(tier="loops")
def test_variable_set_in_one_branch_is_usable_under_the_same_condition(jit):
    @jit
    def guarded(a):
        positive = a[0] > 0
        if positive:
            margin = a[1] - 5
        return positive and margin > 0

    return [guarded(np.array(v)) for v in ([1, 9], [1, 2], [-1, 9], [2, 6])]


@scenario(tier="loops")
def test_enumerate_zip_and_reversed_iterate_over_live_rows(jit):
    @jit
    def sweep(a, weights):
        for i, (row, w) in enumerate(zip(a, weights), 1):
            row *= w + i
        carry = 0.0
        for j in reversed(range(a.shape[1])):
            carry = carry * 2 + a[0, j]
        return carry, a

    return [sweep(np.arange(12.0).reshape(4, 3), np.arange(float(n))) for n in (4, 2, 9)]


@scenario(tier="loops", rtol=4 * 2.0**-52)
def test_math_functions_and_builtins_return_python_numbers(jit):
    @jit
    def measure(a, i):
        x = a[i]
        whole = math.floor(x), math.ceil(x), int(x), round(x)
        return whole, math.sqrt(abs(x)), math.exp(x), math.atan2(x, -1.0), float(x), abs(x), math.isnan(x)

    return [measure(np.array([2.5, -2.5, 3.5, -0.2]), i) for i in range(4)]


@scenario(tier="loops")
def test_builtin_min_and_max_keep_the_first_operand_against_nan(jit):
    @jit
    def bounds(a):
        low = high = a[0]
        for x in a[1:]:
            low, high = min(low, x), max(x, high)
        return low, high

    return [
        bounds(np.array(v))
        for v in ([3.0, 1.0, 2.0], [np.nan, 1.0, 2.0], [3.0, np.nan, 2.0], [3.0, 1.0, np.nan])
    ]
