"""The same exception classes, with earlier writes visible, and the same RuntimeWarnings.

PYTEST_DONT_REWRITE: a function whose `assert` pytest has rewritten no longer matches its source.
"""

import math
import warnings

import numpy as np
from oracle import outcome

from semantics.scenario import scenario


def warned(function, *args):
    """The call's result, and whether it gave a RuntimeWarning."""
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        result = function(*args)
    return result, any(issubclass(item.category, RuntimeWarning) for item in seen)


@scenario(tier="loops")
def test_index_error_in_a_loop_leaves_earlier_writes(jit):
    @jit
    def fill(a, n):
        for i in range(n):
            a[i] += i + 1

    bases = [np.zeros(64) for _ in range(3)]
    return [outcome(fill, base[:37], n) for base, n in zip(bases, (37, 50, 5))], bases


@scenario(tier="loops")
def test_each_axis_is_bounds_checked_even_if_the_value_is_unused(jit):
    @jit
    def peek(a, i, j):
        a[i, j]
        return i + j

    a = np.zeros((3, 4))
    return [outcome(peek, a, i, j) for i, j in [(0, 0), (0, 4), (-3, -4), (-4, 0), (1, -5), (3, 0), (2, 3)]]


@scenario(tier="loops")
def test_python_scalars_raise_on_zero_division_and_numpy_scalars_do_not(jit):
    @jit
    def harmonic(out, top, start):
        for i in range(len(out)):
            out[i] = top / (start - i) + top % (start - i)

    results = []
    for top, start in [(6, 9), (6, 2), (6.0, 2.0), (np.float64(6), 2), (6, np.int64(2))]:
        out = np.zeros(4)
        results.append((outcome(harmonic, out, top, start), out))
    return results


@scenario(tier="loops")
def test_raise_and_assert_in_a_loop_keep_class_message_and_writes(jit):
    class Negative(ValueError):
        pass

    @jit
    def checked_double(a):
        for i in range(len(a)):
            if a[i] < 0:
                raise Negative("negative item", i)
            assert a[i] < 100, "too large"
            a[i] *= 2

    results = []
    for values in ([1, 2, 3], [1, 2, -3], [1, 200, 3], [4, 5, 6]):
        a = np.array(values)
        try:
            results.append((checked_double(a), a))
        except (Negative, AssertionError) as error:
            results.append((type(error).__name__, error.args, a))
    return results


@scenario(tier="loops")
def test_math_domain_and_int_conversion_errors_are_raised(jit):
    @jit
    def root(a):
        return math.sqrt(a[0])

    @jit
    def grow(a):
        return math.exp(a[0]) > 1

    @jit
    def whole(a):
        return int(a[0])

    return [outcome(f, np.array([x])) for f in (root, grow, whole) for x in (4.0, -1.0, 1e4, np.inf, np.nan)]


@scenario("mixed")
def test_variable_never_assigned_raises_unbound_local_error(jit):
    @jit
    def last_positive(a):
        for x in a:
            if x > 0:
                found = x
        return found

    return [outcome(last_positive, np.array(v, float)) for v in ([1, 2], [-1, -2], [], [3, -1])]


@scenario("mixed")
def test_shape_mismatch_raises_after_earlier_writes(jit):
    @jit
    def update(a, b):
        a += 1
        a[:] = a * b
        a += 100

    arrays = [np.arange(4.0) for _ in range(4)]
    return [outcome(update, a, np.ones(s)) for a, s in zip(arrays, (4, 3, (2, 4), 1))], arrays


@scenario("python")
def test_invalid_operations_raise_numpys_exception_classes(jit):
    functions = [
        lambda a: a.sum(axis=2),
        lambda a: a.reshape(4, -1),
        lambda a: a @ a,
        lambda a: a[:0].max(),
        lambda a: a[:, :0].argmin(axis=1),
        lambda a: a[0, 0, 0],
        lambda a: a[1.0],
        lambda a: a[::0],
        lambda a: a << 1,
        lambda a: (a > 0) - (a > 1),
        lambda a: 1 if a > 0 else 0,
        lambda a: np.zeros(a.shape[0] - 3),
        lambda a: a.no_such_attribute,
    ]
    return [outcome(jit(function), np.ones((2, 3))) for function in functions]


@scenario("mixed")
def test_unsafe_in_place_casts_and_oversized_python_ints_are_refused(jit):
    @jit
    def add(a, k):
        a += k
        return a

    return [
        outcome(add, np.array([1, 250], np.uint8), k) for k in (5, 255, 256, -1, 0.5, np.int64(1), 2**70, 6)
    ]


@scenario("mixed")
def test_negative_integer_exponent_raises_after_valid_ones(jit):
    @jit
    def power(a, n):
        return a**n

    return [
        outcome(power, np.array([1, 2, 0]), n) for n in (2, -1, np.array([1, 2, 3]), np.array([1, -2, 3]), 3)
    ]


@scenario("mixed")
def test_writing_to_a_read_only_array_raises_after_a_writeable_one(jit):
    @jit
    def clear(log, a):
        log += 1
        a[1:] = 0

    log, free, frozen = np.zeros(1), np.ones(4), np.ones(4)
    frozen.flags.writeable = False
    return outcome(clear, log, free), outcome(clear, log, frozen), log, free, frozen


@scenario("mixed")
def test_errstate_of_the_caller_is_obeyed_on_every_call(jit):
    @jit
    def ratio(a, b):
        return a / b

    results = []
    for mode in ("ignore", "raise", "warn", "ignore"):
        with np.errstate(all=mode):
            results += [outcome(warned, ratio, np.ones(3), np.array([1.0, b, 2.0])) for b in (4.0, 0.0)]
    return results


@scenario("mixed")
def test_warning_turned_into_an_error_stops_the_store_that_follows(jit):
    @jit
    def ratio_into(out, a, b):
        out[:] = a / b
        out += 1

    results = []
    for action, mode in [("ignore", "warn"), ("error", "warn"), ("ignore", "raise"), ("ignore", "warn")]:
        out = np.full(3, 7.0)
        with warnings.catch_warnings(), np.errstate(all=mode):
            warnings.simplefilter(action)
            results.append((outcome(ratio_into, out, np.ones(3), np.array([1.0, 0.0, 2.0])), out))
    return results


@scenario(tier="core")
def test_runtime_warning_is_given_only_by_calls_whose_data_earns_one(jit):
    functions = [
        lambda a: 1 / a,
        lambda a: np.sqrt(a) > 1,
        lambda a: a * a,
        lambda a: np.log(a) > 1,
        lambda a: np.exp(a) > 1,
    ]
    results = []
    for compiled in map(jit, functions):
        for last in (4.0, 0.0, -1.0, 1e200, 1e-200, np.inf, np.nan, 4.0):
            results.append(warned(compiled, np.append(np.full(18, 2.0), last)))
    return results


@scenario(tier="core")
def test_quiet_nan_infinity_and_vector_padding_give_no_warning(jit):
    @jit
    def quiet(a, positive):
        compared = a < 1, np.maximum(a, 0.5), np.clip(a, -1, 1), a.max(), np.where(a > 0, a, 1)
        return (
            compared,
            a + 1,
            np.tanh(a) > 0,
            np.exp(-positive) > 0.5,
            positive / positive,
            np.log(positive) > 0,
        )

    a = np.array([np.nan, np.inf, -np.inf, 1.0, -2.0])
    return [warned(quiet, a.astype(t), np.array([0.5, 2.0, 1e4], t)) for t in ("f4", "f8")]


@scenario(tier="core")
def test_integer_arrays_warn_on_zero_division_and_only_scalars_on_overflow(jit):
    @jit
    def divide(a, b):
        return a // b

    @jit
    def add(a, b):
        return a + b

    a = np.array([100, -128], np.int8)
    quotients = [warned(divide, a, np.array(b, np.int8)) for b in ([2, 3], [0, 3], [2, -1], [5, 7])]
    return quotients, warned(add, a, a), warned(add, a[0], np.int8(1)), warned(add, a[0], a[0])


@scenario(tier="core")
def test_warning_from_one_element_of_a_large_array_is_not_lost(jit):
    @jit
    def invert(a):
        return 1 / a

    verdicts = []
    for at in (None, 0, 1_000_000, -1, None):
        a = np.ones(2_000_003)
        if at is not None:
            a[at] = 0
        verdicts.append(warned(invert, a)[1])
    return verdicts
