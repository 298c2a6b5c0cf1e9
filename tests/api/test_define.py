"""`jitmlir.define` teaches the compiler a function."""

import os

import numpy as np
import pytest
from oracle import assert_same

import jitmlir


def foreign(calls):
    """A function that cannot be traced."""

    def doubled(x, offset=0.0):
        calls.append(os.getpid())
        return x * 2 + offset

    return doubled


def test_a_composition_is_compiled_in_the_functions_place():
    calls = []
    doubled = foreign(calls)

    @jitmlir.define(doubled)
    def composition(x, offset=0.0):
        return x + x + offset

    assert_same(lambda a: doubled(a, offset=1.5) - a, np.arange(9.0))
    assert len(calls) == 1  # NumPy's side of the comparison


def test_a_shape_rule_keeps_the_real_call_inside_one_compiled_function():
    calls = []
    doubled = foreign(calls)
    jitmlir.define(doubled, shape_only=True)(lambda x, offset=0.0: np.empty_like(x))
    compiled = jitmlir.compile(lambda a: doubled(a * a - a * 3, offset=1.5) * a + a * 2)
    a = np.arange(100_000.0)
    assert np.array_equal(compiled(a), compiled.__wrapped__(a))
    assert (len(calls), compiled.cache_info().compiles) == (2, 1)


def test_a_wrong_shape_rule_does_not_change_the_answer():
    doubled = foreign([])
    jitmlir.define(doubled, shape_only=True)(lambda x: np.empty(3, np.int8))
    assert_same(lambda a: doubled(a * a - a * 3) * 2 + 1, np.arange(100_000.0), strict=False)


@pytest.mark.parametrize(
    "call",
    [lambda: jitmlir.define(3), lambda: jitmlir.define(len)(len), lambda: jitmlir.define(len, shape_only=1)],
)
def test_a_wrong_argument_is_a_type_error(call):
    with pytest.raises(TypeError, match=r"define|shape_only"):
        call()
