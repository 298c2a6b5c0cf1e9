"""`with np.errstate` silences the operations inside it, and no others."""

import numpy as np
import pytest
from oracle import assert_same


def inside(a, b):
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = a / b
    return np.where(b == 0, 0, ratio) + 1


def returned_from_inside(a, b):
    with np.errstate(all="ignore"):
        return a / b, a[0] / b[0]


def before(a, b):
    ratio = a / b
    with np.errstate(all="ignore"):
        return ratio + np.sqrt(a)


def after(a, b):
    with np.errstate(all="ignore"):
        root = np.sqrt(a)
    return root + a / b


def between(a, b):
    doubled = b * 2
    with np.errstate(divide="ignore"):
        ratio = a / doubled
    return ratio + 1


def another_flag(a, b):
    with np.errstate(over="ignore"):
        return a / b


def in_a_loop(a, b):
    total = 0.0
    for i in range(3):
        with np.errstate(divide="ignore"):
            total += np.sign(a[i] / b[i])
    return total


@pytest.mark.parametrize("size", [3, 300_000])
@pytest.mark.parametrize(
    "function", [inside, returned_from_inside, before, after, between, another_flag, in_a_loop]
)
def test_warnings_are_those_of_numpy(function, size):
    divisors = np.ones(size)
    divisors[[0, -1]] = 0
    assert_same(function, np.full(size, 2.0), divisors)
