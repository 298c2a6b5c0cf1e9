"""The C methods under the standard library's `random`. Its others are traced as they are installed."""

from __future__ import annotations

import _random
import ctypes
import functools
import operator

import numpy as np

from jitmlir.ir import frame, types
from jitmlir.ir.core import Value
from jitmlir.ir.types import FLOAT64, INT64, UINT8, DType
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing import joins, outside
from jitmlir.tracing.objects import api, boxing
from jitmlir.tracing.python import integers, numbers
from jitmlir.tracing.registry import member, rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import INT_MAX, AVal, Outside, Scalar, integer, kind_of, python_type


@functools.cache
def _is_as_expected() -> bool:
    """Its position and then its key follow the object's header, and a float takes two words."""
    model, twin = _random.Random(0), _random.Random(0)
    draws_agree = model.random() == ((twin.getrandbits(27) << 26) + twin.getrandbits(26)) / 2**53
    *key, position = model.getstate()
    return draws_agree and list((ctypes.c_uint32 * 625).from_address(id(model) + frame.PAYLOAD)) == [
        position,
        *key,
    ]


def _draw(t: Trace, generator: AVal, law: str, dtype: DType) -> Value:
    if not (issubclass(python_type(generator), _random.Random) and _is_as_expected()):
        raise Unsupported(Code.RELEASE.of("Python's `random` is not laid out as expected"))
    if isinstance(generator, Outside):
        t.generators[generator.source] = None
    attrs = {"law": law, "engine": "Random", "at": frame.PAYLOAD}
    return t.b.value("random.draw", [boxing.box(t, generator)], types.scalar(dtype), **attrs)


rule(_random.Random.random)(
    lambda t, generator, /: Scalar(float, _draw(t, generator, "standard_uniform", FLOAT64))
)


@rule(_random.Random.getrandbits)
def getrandbits(t: Trace, generator: AVal, k: AVal, /) -> AVal:
    b, count = t.b, numbers.extent(t, k)
    integers.side_exit_unless_within(t, count, 1, 63, "no random bits, or more than an int64 holds")

    def word(bits: AVal) -> Value:
        return b.elementwise("np.right_shift", (_draw(t, generator, "word32", INT64), b.apply(32 - bits)))

    def two_words() -> Value:
        low = word(32)
        return b.elementwise("np.add", (low, b.elementwise("np.left_shift", (word(count - 32), b.apply(32)))))

    is_short = numbers.condition(t, numbers.operate(t, operator.le, integer(count), 32))
    drawn = joins.branch(
        t, is_short, lambda: Scalar(np.int64, word(count)), lambda: Scalar(np.int64, two_words())
    )
    return integer(b.symbol(drawn.value, (0,), (2**count - 1 if isinstance(count, int) else INT_MAX,)))


@rule(_random.Random.seed)
def seed(t: Trace, generator: AVal, n: AVal = None, /) -> None:
    if n is not None and kind_of(n) not in (int, float):
        raise Unsupported(outside.unfit("{} as a seed", n))
    api.apply(t, _random.Random.seed, boxing.box(t, generator), boxing.box(t, n), touches="containers")


@member(int, "bit_length")
def bit_length(t: Trace, number: AVal, /) -> AVal:
    def build(number: AVal) -> AVal:
        bits = t.b.apply(integers.OPERATORS[abs](t, numbers.extent(t, number)))
        for shift in (1, 2, 4, 8, 16, 32):
            bits = t.b.elementwise(
                "np.bitwise_or", (bits, t.b.elementwise("np.right_shift", (bits, t.b.apply(shift))))
            )
        return integer(
            t.b.symbol(t.b.cast(t.b.elementwise("np.bitwise_count", (bits,), UINT8), INT64), (0,), (63,))
        )

    return numbers.computed(t, int.bit_length, [number], build)
