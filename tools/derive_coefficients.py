"""Derive the polynomials and split constants of the math functions, and write them as a module.

Usage: python tools/derive_coefficients.py
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import mpmath as mp  # type: ignore[import-untyped]

Real: TypeAlias = Any

OUTPUT = Path(__file__).parent.parent / "jitmlir" / "lowering" / "math" / "coefficients.py"
PRECISION = {"float": 24, "double": 53}
NODES = 80
REWEIGHTINGS = 12

mp.mp.prec = 400


class Polynomial(NamedTuple):
    """P such that `exact(x) = head(x) + factor(x) * P(x ** power)`, with the least relative error."""

    formula: str
    exact: Callable[[Real], Real]
    head: Callable[[Real], Real]
    factor: Callable[[Real], Real]
    power: int
    interval: tuple[float, float]
    terms: tuple[int, int]  # for float, for double


class Split(NamedTuple):
    """A constant as a sum of floats."""

    meaning: str
    value: Real
    pieces: int
    spare_bits: tuple[int, int] = (0, 0)  # zeros that end the first piece, to make its multiples exact


def odd(spelling: str, function: Callable[[Real], Real], end: float, terms: tuple[int, int]) -> Polynomial:
    formula = f"{spelling} = x + x^3 P(x^2)"
    return Polynomial(formula, function, lambda x: x, lambda x: x**3, 2, (0, end), terms)


def twice_atanh_of_half(x: Real) -> Real:
    return 2 * mp.atanh(x / 2)


# Each interval is a little wider than in theory, because the reductions round.
POLYNOMIALS = {
    "EXPM1": Polynomial(
        "expm1(x) = x + x^2 P(x)", mp.expm1, lambda x: x, lambda x: x**2, 1, (-0.347, 0.347), (5, 10)
    ),
    "TANH": odd("tanh(x)", mp.tanh, 0.5501, (5, 10)),
    "LOG": odd("2 atanh(x / 2)", twice_atanh_of_half, 0.3432, (3, 7)),
    "LOG_EXTENDED": Polynomial(
        "2 atanh(x / 2) = x + x^3 / 12 + x^5 P(x^2)",
        twice_atanh_of_half,
        lambda x: x + x**3 / 12,
        lambda x: x**5,
        2,
        (0, 0.3432),
        (3, 7),
    ),
    "SIN": odd("sin(x)", mp.sin, 0.7925, (3, 6)),
    "COS": Polynomial("cos(x) = 1 + x^2 P(x^2)", mp.cos, lambda x: 1, lambda x: x**2, 2, (0, 0.7925), (4, 7)),
    "ASIN": odd("asin(x)", mp.asin, 0.5, (5, 12)),
    "ATAN": odd("atan(x)", mp.atan, 0.5, (5, 12)),
    "INVERSE_CBRT": Polynomial(
        "1 / cbrt(1 + x) = 1 + x P(x)",
        lambda x: 1 / mp.cbrt(1 + x),
        lambda x: 1,
        lambda x: x,
        1,
        (-0.115, 0.115),
        (3, 6),
    ),
}

SPLITS = {
    "LN2": Split("log(2)", mp.log(2), 2, spare_bits=(9, 12)),
    "LOG10_2": Split("log10(2)", mp.log10(2), 2, spare_bits=(9, 12)),
    "LOG2_E": Split("log2(e)", 1 / mp.log(2), 2),
    "LOG10_E": Split("log10(e)", 1 / mp.log(10), 2),
    "HALF_PI": Split("pi / 2", mp.pi / 2, 3),
    "QUARTER_PI": Split("pi / 4", mp.pi / 4, 2, spare_bits=(2, 2)),
    "TWELFTH": Split("1 / 12", mp.mpf(1) / 12, 2),
}


def rounded(value: Real, bits: int, rounding: str = "n") -> Real:
    return mp.fadd(value, 0, prec=bits, rounding=rounding)


def least_squares(rows: list[list[Real]], wanted: list[Real], weights: list[Real]) -> list[Real]:
    columns = list(zip(*rows, strict=True))
    weighted = [[w * item for w, item in zip(weights, column, strict=True)] for column in columns]
    gram = mp.matrix([[mp.fdot(left, right) for right in columns] for left in weighted])
    return list(mp.lu_solve(gram, mp.matrix([mp.fdot(left, wanted) for left in weighted])))


def fit(polynomial: Polynomial, terms: int, bits: int) -> tuple[list[Real], Real]:
    """Near-minimax coefficients of `bits` bits, and their worst relative error."""
    start, end = map(mp.mpf, polynomial.interval)
    nodes = [start + (end - start) * mp.sinpi(mp.mpf(2 * n + 1) / (4 * NODES)) ** 2 for n in range(NODES)]
    wanted = [1 - polynomial.head(x) / polynomial.exact(x) for x in nodes]
    rows = [
        [polynomial.factor(x) * x ** (polynomial.power * k) / polynomial.exact(x) for k in range(terms)]
        for x in nodes
    ]

    # Lawson's iteration: weighting each node by its past errors turns least squares into minimax.
    weights = [mp.mpf(1)] * NODES
    for _ in range(REWEIGHTINGS):
        solution = least_squares(rows, wanted, weights)
        errors = [abs(mp.fdot(row, solution) - y) for row, y in zip(rows, wanted, strict=True)]
        weights = [w * error / max(errors) for w, error in zip(weights, errors, strict=True)]

    # Round one coefficient at a time, so that the later ones make up for it.
    coefficients = []
    for k in range(terms):
        coefficient = rounded(least_squares([row[k:] for row in rows], wanted, weights)[0], bits)
        wanted = [y - coefficient * row[k] for row, y in zip(rows, wanted, strict=True)]
        coefficients.append(coefficient)
    return coefficients, max(map(abs, wanted))


def split(constant: Split, spare_bits: int, bits: int) -> list[Real]:
    # A shortened first piece is rounded down: with a positive second, infinite multiples do not cancel.
    pieces = [rounded(constant.value, bits - spare_bits, "d" if spare_bits else "n")]
    while len(pieces) < constant.pieces:
        pieces.append(rounded(constant.value - sum(pieces), bits))
    return pieces


def table(name: str, comment: str, numbers: dict[str, list[Real]]) -> list[str]:
    lines = ["", f"#: {comment}", f"{name} = {{"]
    for scalar, values in numbers.items():
        lines += [f'    "{scalar}": (', *(f"        {float(value)!r}," for value in values), "    ),"]
    return [*lines, "}"]


def module_text() -> str:
    lines = ['"""Written by tools/derive_coefficients.py. Polynomials start at the constant term."""']
    for name, polynomial in POLYNOMIALS.items():
        fits = {
            scalar: fit(polynomial, terms, bits)
            for (scalar, bits), terms in zip(PRECISION.items(), polynomial.terms, strict=True)
        }
        errors = " and ".join(f"2^{float(mp.log(error, 2)):.1f}" for _, error in fits.values())
        comment = f"{polynomial.formula} on {list(polynomial.interval)}, within {errors}."
        lines += table(name, comment, {scalar: values for scalar, (values, _) in fits.items()})
    for name, constant in SPLITS.items():
        pieces = {
            scalar: split(constant, spare_bits, bits)
            for (scalar, bits), spare_bits in zip(PRECISION.items(), constant.spare_bits, strict=True)
        }
        exact = "; small multiples of the first are exact" if any(constant.spare_bits) else ""
        lines += table(name, f"Pieces that add up to {constant.meaning}{exact}.", pieces)
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    OUTPUT.write_text(module_text())
