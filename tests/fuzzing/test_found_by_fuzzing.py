"""Programs that once went wrong, found by the fuzzer or by reading the compiler."""

import numpy as np
import pytest
from oracle import assert_faithful, assert_same

import jitmlir


def whole_numbers(*shape):
    return np.random.default_rng(0).integers(-3, 4, shape).astype(float)


def with_run_time_extents(function, arguments_of, sizes=(5, 6, 7, 9, 3, 2), **options):
    compiled = jitmlir.compile(function, **options)
    for n in sizes:
        assert_faithful(compiled, *arguments_of(n))
    return compiled


def test_masks_that_start_alike_are_not_taken_for_equal():
    def f(a):
        positive, negative = a > 0, a < 0
        positive[:2] = False
        negative[:2] = False
        return a[positive], a[negative]

    assert_same(f, whole_numbers(20))


@pytest.mark.parametrize("dtype", [float, np.float32, int, complex])
def test_elements_that_a_mask_leaves_out_are_not_divided_by_zero(dtype):
    def f(a):
        large = a.real > 100
        return a[large] / large.sum()

    assert_same(f, whole_numbers(20).astype(dtype))


def test_a_buffer_that_a_loop_fills_bit_by_bit_outlives_each_tile():
    def f(a, out):
        columns = np.empty((len(a), 6))
        for k in range(6):
            columns[:, k] = a + k
            out += columns[:, : k + 1].sum(axis=1)

    assert_same(f, whole_numbers(100_000), np.zeros(100_000), threads=2)


def test_a_buffer_that_a_loop_reads_before_writing_outlives_each_tile():
    def f(a, out):
        previous = np.empty_like(a)
        for k in range(4):
            out += np.where(k > 0, previous, 0)
            previous[:] = a + k

    assert_same(f, whole_numbers(100_000), np.zeros(100_000), threads=2)


def test_a_reversed_axis_of_run_time_length_keeps_its_place_in_memory():
    def f(a):
        return a[::-1] * 2

    compiled = with_run_time_extents(f, lambda n: [whole_numbers(n, n + 1, 4)])
    a = whole_numbers(8, 9, 4)
    assert compiled(a).strides == f(a).strides


def test_python_takes_over_inside_errstate_with_its_flags_still_ignored():
    def f(a, lengths):
        with np.errstate(divide="ignore"):
            a[0] = 1 / a[1]
            a[: lengths[0]] = a[: lengths[1]] + 1
            return 1 / (a[1:] * 0)

    assert_same(f, np.zeros(5), np.array([3, 1]), strict=False)


def test_an_exception_inside_errstate_leaves_its_flags_ignored():
    def f(a, positions):
        with np.errstate(divide="ignore"):
            a[0] = 1 / a[1]
            return a[positions[0]]

    assert_same(f, np.zeros(5), np.array([7]), strict=False)


def test_a_slice_up_to_an_argument_gets_tiles_of_a_sensible_size():
    def f(a, stop):
        for _ in range(len(a)):
            a[2:stop] = 0.5

    with_run_time_extents(f, lambda n: [whole_numbers(n), n % 4 - 2], strict=True)


def test_ufunc_at_casts_floats_to_integers_without_a_warning():
    def f(a, values):
        np.maximum.at(a, [0, 1], values)

    assert_same(f, np.array([2**64 - 1, 1], np.uint64), np.ones(2), strict=False)


@pytest.mark.parametrize("dtype", [float, int])
def test_elements_that_where_leaves_out_are_not_divided_by_zero(dtype):
    def f(a, out):
        large = a > 100
        np.floor_divide(a, large.sum(), out=out, where=large)

    assert_same(f, whole_numbers(20).astype(dtype), np.zeros(20, dtype))


def test_elements_that_a_mask_leaves_out_are_no_fractional_powers():
    assert_same(lambda a: (-1.0) ** a[a > 0], whole_numbers(20))


def test_a_small_buffer_may_be_filled_back_to_front():
    def f(a):
        a += np.roll(a, 1, 0)

    assert_same(f, whole_numbers(6, 6).astype(np.uint8))


@pytest.mark.parametrize("dtype", ["f8", "i8", "f4"])
@pytest.mark.parametrize("record", [5, 7, 9])
def test_neighbouring_fields_of_long_records_are_copied_from_the_right_lanes(record, dtype):
    def move_fields(a, out):
        out[:, 1:5] = a[:, :4]

    def add_rolled(a):
        a += np.roll(a, 1, -1)

    a = np.arange(9 * 1303 * record).astype(dtype).reshape(3, 3, -1, record)
    assert_same(move_fields, a[0, 0], a[0, 0] * 0)
    assert_same(add_rolled, a)
