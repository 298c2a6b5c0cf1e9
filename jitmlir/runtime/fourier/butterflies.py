"""The arithmetic of a transform, on complex numbers whose parts are LLVM values."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from jitmlir.ir.llvm import Operand, Val
from jitmlir.runtime.fourier.plans import roots_of_unity


@dataclass
class Complex:
    real: Val
    imag: Val

    @classmethod
    def load(cls, address: Val, type_: str) -> Complex:
        return cls(address.load(type_), address.offset(1, type_).load(type_))

    def store(self, address: Val) -> None:
        address.store(self.real)
        address.offset(1, self.real.type).store(self.imag)

    def splat(self, lanes: int) -> Complex:
        return Complex(self.real.splat(lanes), self.imag.splat(lanes))

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Complex) -> Complex:
        return Complex(
            self.real.intrinsic("fmuladd", other.real, -(self.imag * other.imag)),
            self.real.intrinsic("fmuladd", other.imag, self.imag * other.real),
        )

    def scaled(self, factor: Operand) -> Complex:
        return Complex(self.real * factor, self.imag * factor)


def _plus_and_minus_i_times(x: Complex, y: Complex) -> tuple[Complex, Complex]:
    return Complex(x.real - y.imag, x.imag + y.real), Complex(x.real + y.imag, x.imag - y.real)


def _total(terms: Iterable[Complex]) -> Complex:
    return functools.reduce(operator.add, terms)


def butterfly(x: Sequence[Complex]) -> list[Complex]:
    """The forward transform of two or four numbers, or an odd count of them."""
    n = len(x)
    if n == 2:
        return [x[0] + x[1], x[0] - x[1]]
    if n == 4:
        even, odd = x[0] + x[2], x[1] + x[3]
        last, first = _plus_and_minus_i_times(x[0] - x[2], x[1] - x[3])
        return [even + odd, first, even - odd, last]
    half, roots = range(1, n // 2 + 1), roots_of_unity(np.arange(n), n).tolist()
    sums, differences = {j: x[j] + x[-j] for j in half}, {j: x[j] - x[-j] for j in half}
    y = [_total([x[0], *sums.values()])] * n
    for k in half:
        cosines = _total([x[0], *(sums[j].scaled(roots[j * k % n].real) for j in half)])
        sines = _total(differences[j].scaled(roots[j * k % n].imag) for j in half)
        y[k], y[-k] = _plus_and_minus_i_times(cosines, sines)
    return y


def mirrored(low: Complex, high: Complex, twiddle: Complex) -> tuple[Complex, Complex]:
    """Two opposite items of the spectrum of a real row, from those of its pairs, or the reverse. Doubled."""
    even = Complex(low.real + high.real, low.imag - high.imag)
    odd = Complex(low.real - high.real, low.imag + high.imag) * twiddle
    return even + odd, Complex(even.real - odd.real, odd.imag - even.imag)
