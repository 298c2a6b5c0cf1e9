"""The last vector of a loop, at each length that it can have."""

import numpy as np
import pytest
from oracle import assert_same


def choose(a, b):
    return np.where(a > 0, b, a)


def choose_position(a, b):
    return np.where(a > 0, np.arange(len(a)), b)


def choose_by_index(a, b):
    return np.where(a > 0, b[a.astype(int)], a)


def assign_under_mask(a, b):
    b[a > 0] = a[a > 0]


@pytest.mark.parametrize("function", [choose, choose_position, choose_by_index, assign_under_mask])
@pytest.mark.parametrize(
    ("dtype", "left_over"), [("f8", n) for n in range(1, 8)] + [("i8", 2), ("f4", 2), ("f4", 4), ("i2", 8)]
)
def test_each_lane_keeps_its_own_value(function, dtype, left_over):
    a = np.arange(32 + left_over, dtype=dtype)
    assert_same(function, a, a + 100)


@pytest.mark.parametrize("left_over", [1, 2, 3])
def test_spare_lanes_pair_a_value_with_its_own_position(left_over):
    """A lane that paired it with another would divide by zero."""
    a = np.arange(32.0 + left_over) + 1
    with np.errstate(all="raise"):
        assert_same(lambda a: 1 / (a - np.arange(len(a)) == 1).astype(float), a)


@pytest.mark.parametrize(("dtype", "rows"), [("f8", 37), ("f8", 38), ("f8", 39), ("f4", 37), ("f4", 39)])
def test_spare_lanes_of_records_raise_no_flag(dtype, rows):
    a = np.ones((rows, 3, 3), dtype)
    a[-1] = np.inf
    assert_same(lambda a: a[..., :2] * a[..., 1:], a)
