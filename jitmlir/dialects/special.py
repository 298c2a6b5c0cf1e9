"""The entries of the elementwise table for `scipy.special`, as the ops `np.special.<name>`.

SciPy's functions never warn, so these raise no flags: an operand that would is first made harmless.
"""

from __future__ import annotations

import importlib
import math
from typing import Any

import numpy as np

from jitmlir.dialects.expansion import Expander, elementwise, expands
from jitmlir.ir.core import Value


class _Reference:
    """Stands for one of SciPy's ufuncs, which is imported only if it is called."""

    def __init__(self, name: str, nin: int = 1) -> None:
        self.name, self.nin, self.__name__ = name, nin, f"special.{name}"

    def __call__(self, *operands: Any) -> Any:
        return getattr(importlib.import_module("scipy.special"), self.name)(*operands)


elementwise(_Reference("erf"), float="math.erf")
elementwise(_Reference("erfc"), float="math.erfc")
elementwise(_Reference("ndtr"), float="math.ndtr")
elementwise(_Reference("gammaln"), float="math.lgamma")

# The logistic function


def _decay(b: Expander, x: Value) -> Value:
    return b.exp(b.copysign(x, -1))


@expands(_Reference("expit"), "float")
def expit(b: Expander, x: Value) -> Value:
    decay = _decay(b, x)
    return b.divide(b.where(b.less(x, 0), decay, 1), b.add(decay, 1))


@expands(_Reference("log_expit"), "float")
def log_expit(b: Expander, x: Value) -> Value:
    return b.negative(b.subtract(b.log1p(_decay(b, x)), b.where(b.less(x, 0), x, 0)))


@expands(_Reference("logit"), "float")
def logit(b: Expander, p: Value) -> Value:
    """`log1p(|2 p - 1| / min(p, 1 - p))` with a sign, which does not cancel near a half."""
    nearer = b.minimum(p, b.subtract(1, p))
    is_inside, is_tiny = b.greater(nearer, 0), b.less(nearer, 2.0**-120)
    divisor = b.where(is_inside, nearer, 0.5)
    # The inverse of a subnormal would overflow.
    scaled = b.multiply(divisor, b.where(is_tiny, b.like(p, 2.0**56), 1))
    size = b.log1p(b.divide(b.subtract(1, b.add(divisor, divisor)), scaled))
    size = b.add(size, b.where(is_tiny, b.like(p, 56 * math.log(2)), 0))
    return b.copysign(b.where(is_inside, size, b.negative(_beyond_a_pole(b, nearer, 0))), b.subtract(p, 0.5))


# Multiples of logarithms


def _beyond_a_pole(b: Expander, y: Value, pole: float) -> Value:
    """A logarithm's value, where `y` is not above its pole."""
    return b.where(b.equal(y, pole), b.like(y, -math.inf), math.nan)


def _times_logarithm(b: Expander, x: Value, y: Value, name: str, pole: float) -> Value:
    is_inside, is_zero = b.greater(y, pole), b.equal(x, 0)
    logarithm = b.where(is_inside, b.expand(name, b.where(is_inside, y, 1)), _beyond_a_pole(b, y, pole))
    is_undefined = b.bitwise_or(is_zero, b.bitwise_and(b.isinf(x), b.equal(logarithm, 0)))
    factor = b.where(is_undefined, math.nan, x)
    # No finite logarithm reaches 1024, so the product can be tried out at that fraction of its size.
    trial = b.multiply(b.multiply(b.maximum(b.absolute(factor), 1), 1 / 1024), b.absolute(logarithm))
    overflows = b.greater(trial, float(np.finfo(x.dtype).max) / 1024)
    product = b.multiply(b.where(overflows, b.copysign(math.inf, x), factor), logarithm)
    return b.where(b.bitwise_and(is_zero, b.equal(y, y)), 0, product)


elementwise(_Reference("xlogy", 2), float=lambda b, x, y: _times_logarithm(b, x, y, "np.log", 0))
elementwise(_Reference("xlog1py", 2), float=lambda b, x, y: _times_logarithm(b, x, y, "np.log1p", -1))


@expands(_Reference("entr"), "float")
def entr(b: Expander, x: Value) -> Value:
    return b.where(b.less(x, 0), -math.inf, _times_logarithm(b, b.negative(x), x, "np.log", 0))
