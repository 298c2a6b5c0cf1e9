"""AVX-512 instructions that do in one step what takes several elsewhere, special values included."""

from __future__ import annotations

from collections.abc import Sequence

from jitmlir.ir.llvm import Val, bits_of

_REGISTER_BITS = 512
_CURRENT_ROUNDING = 4

#: The classes that `vfixupimm` sorts its operand into, and the answers it can give, in their order.
_CLASSES = ("nan", "signalling nan", "zero", "one", "-inf", "inf", "negative", "positive")
_ANSWERS = ("result", "operand", "quiet operand", "nan", "-inf", "inf")
_ZERO_DIVIDES, _SIGNALLING_INVALID, _MINUS_INF_INVALID, _NEGATIVE_INVALID = 1, 16, 32, 64


def suits(x: Val) -> bool:
    return x.lanes * bits_of(x.type) >= _REGISTER_BITS


def scale(x: Val, exponent: Val) -> Val:
    """`x * 2 ** exponent`, for any whole, infinite or NaN exponent."""
    return _per_register("scalef", x, exponent, x)


def exponent(x: Val) -> Val:
    """`floor(log2(abs(x)))`."""
    return _per_register("getexp", x, x)


def significand(x: Val) -> Val:
    """`abs(x)` scaled into [1, 2); 1 for zero and infinity."""
    positive_from_one_to_two = 4
    return _per_register("getmant", x, x.fn.constant("i32", positive_from_one_to_two), x)


def logarithm_specials(result: Val, x: Val) -> Val:
    """`result`, with a logarithm's values and flags where `x` is not positive and finite."""
    answers = dict.fromkeys(_CLASSES, "quiet operand")
    answers |= {"zero": "-inf", "inf": "inf", "-inf": "nan", "negative": "nan"}
    answers |= {"one": "result", "positive": "result"}
    table = sum(_ANSWERS.index(answers[name]) << 4 * n for n, name in enumerate(_CLASSES))
    flags = _ZERO_DIVIDES | _SIGNALLING_INVALID | _MINUS_INF_INVALID | _NEGATIVE_INVALID
    return _per_register("fixupimm", result, x, x.bits().like(table), x.fn.constant("i32", flags))


def _per_register(instruction: str, *operands: Val) -> Val:
    """These intrinsics exist at one width only, so longer vectors go through them piece by piece."""
    x = operands[0]
    lanes = _REGISTER_BITS // bits_of(x.type)
    name = f"llvm.x86.avx512.mask.{instruction}.{'ps' if x.scalar == 'float' else 'pd'}.512"
    every_lane, rounding = x.fn.constant(f"i{lanes}", -1), x.fn.constant("i32", _CURRENT_ROUNDING)
    pieces = []
    for start in range(0, x.lanes, lanes):
        picks = range(start, start + lanes)
        parts = [operand.shuffle(picks) if operand.lanes > lanes else operand for operand in operands]
        pieces.append(x.fn.call(parts[0].type, name, *parts, every_lane, rounding))
    return _concatenate(pieces)


def _concatenate(pieces: Sequence[Val]) -> Val:
    if len(pieces) == 1:
        return pieces[0]
    half = len(pieces) // 2
    first = _concatenate(pieces[:half])
    return first.shuffle(range(2 * first.lanes), _concatenate(pieces[half:]))
