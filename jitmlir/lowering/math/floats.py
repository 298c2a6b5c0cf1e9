"""The bit-level steps that the math functions share, written once for both float formats.

Floats are compared as integers wherever possible: that never raises a flag, and unlike the quiet
float comparison it is pure, so LLVM merges repeats and hoists it out of loops.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from jitmlir.ir.llvm import Operand, Val, bits_of, vector

Table: TypeAlias = Mapping[str, Sequence[float]]


class Format(NamedTuple):
    width: int
    fraction_bits: int
    bias: int
    packing: str

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def largest(self) -> float:
        return (2 - 2.0**-self.fraction_bits) * 2.0**self.bias

    def encode(self, number: float) -> int:
        return int.from_bytes(struct.pack(self.packing, number), "little")


_FORMATS = {"float": Format(32, 23, 127, "<f"), "double": Format(64, 52, 1023, "<d")}


def format_of(x: Val) -> Format:
    return _FORMATS[x.scalar]


def from_bits(bits: Val) -> Val:
    return bits.cast("bitcast", "float" if bits_of(bits.type) == 32 else "double")


def opaque(x: Val) -> Val:
    """`x`, hidden from LLVM, which would move arithmetic across a select and so change the flags."""
    return x.intrinsic("arithmetic.fence")


def replace(x: Val, unwanted: Val, harmless: float) -> Val:
    """`x` without the lanes that would raise false flags."""
    return opaque(unwanted.select(harmless, x))


def muladd(a: Val, b: Operand, c: Operand) -> Val:
    """`a * b + c`, fused if that is quicker."""
    return a.intrinsic("fmuladd", b, c)


def fma(a: Val, b: Operand, c: Operand) -> Val:
    """`a * b + c`, rounded once."""
    return a.intrinsic("fma", b, c)


def horner(x: Val, coefficients: Sequence[float]) -> Val:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = muladd(total, x, coefficient)
    return total


def polynomial(x: Val, table: Table) -> Val:
    coefficients = table[x.scalar]
    if len(coefficients) < 8:
        return horner(x, coefficients)
    # Two chains halve the latency. The leading term, which sets the rounding error, comes last.
    square = x * x
    rest = muladd(horner(square, coefficients[2::2]), x, horner(square, coefficients[1::2]))
    return muladd(rest, x, coefficients[0])


def rational(x: Val, table: Table) -> Val:
    """The table holds the numerator, and then a denominator of as many terms."""
    coefficients = table[x.scalar]
    terms = len(coefficients) // 2
    return horner(x, coefficients[:terms]) / horner(x, coefficients[terms:])


def magnitude(x: Val) -> Val:
    return x.intrinsic("fabs")


def with_sign(x: Val, model: Val) -> Val:
    return x.intrinsic("copysign", model)


def flip_sign(x: Val, bits: Val) -> Val:
    """`x`, negated where the top bit of the integer `bits` is set."""
    return from_bits(x.bits() ^ (bits & format_of(x).encode(-0.0)))


def is_negative(x: Val) -> Val:
    """Whether the sign bit is set."""
    return x.bits() < 0


def is_nan(x: Val) -> Val:
    return x.compare("uno", x)


def within(x: Val, low: float, high: float) -> Val:
    """`low <= x <= high`, for bounds of one sign, with `low` the nearer to zero. False for NaN."""
    start, end = map(format_of(x).encode, (low, high))
    return (x.bits() - start).compare("ule", end - start)


def is_positive_normal(x: Val) -> Val:
    return within(x, format_of(x).smallest_normal, format_of(x).largest)


def is_positive_subnormal(x: Val) -> Val:
    return (x.bits() - 1).compare("ult", (1 << format_of(x).fraction_bits) - 1)


def at_least(x: Val, limit: float) -> Val:
    """`x >= limit` for a positive limit. False for NaN."""
    return within(x, limit, math.inf)


def at_most(x: Val, limit: float) -> Val:
    """The lesser of the two, or NaN if `x` is NaN."""
    return replace(x, x > limit, limit)


def clamp(x: Val, low: float, high: float) -> Val:
    """`x`, kept roughly between a negative and a positive limit. NaN becomes one of the limits."""
    # A double's upper word decides, because many CPUs have no 64-bit minimum.
    form = format_of(x)
    lower_words = form.width // 32 - 1
    words_type = vector("i32", x.lanes * (lower_words + 1))
    words = x.fn.value(words_type, f"bitcast {x} to {words_type}")
    for minimum, limit, greatest in (("smin", high, 2**31 - 1), ("umin", low, 2**32 - 1)):
        pattern = [greatest] * lower_words + [form.encode(limit) >> (form.width - 32)]
        words = words.intrinsic(minimum, x.fn.constants("i32", pattern * x.lanes))
    return x.fn.value(x.type, f"bitcast {words} to {x.type}")


class Whole(NamedTuple):
    """A whole number, both as a float and in the low bits of an integer whose high bits are junk."""

    value: Val
    low_bits: Val

    def power_of_two(self, times: int = 1) -> Val:
        """`2 ** (times * self)`, which must be a normal number."""
        form = format_of(self.value)
        exponent = self.low_bits * (times << form.fraction_bits)
        return from_bits(exponent + form.encode(1.0))


def _rounder(x: Val) -> float:
    """A number so large that a sum with it has no fraction."""
    return 1.5 * 2.0 ** format_of(x).fraction_bits


def nearest_whole(x: Val, factor: float = 1.0) -> Whole:
    """`x * factor` rounded, without the conversion instruction, which raises a flag for NaN."""
    shifted = x + _rounder(x) if factor == 1 else muladd(x, factor, _rounder(x))
    return Whole(shifted - _rounder(x), shifted.bits())
