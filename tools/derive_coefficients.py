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
    float_end: float | None = None  # of the interval, where float needs less of it
    unit: Callable[[Real], Real] | None = None  # what the error is relative to, if not the exact value


class Rational(NamedTuple):
    """P and Q such that `exact(x) = head(x) + factor(x) * P(x) / Q(x)`. Q starts with 1."""

    formula: str
    exact: Callable[[Real], Real]
    head: Callable[[Real], Real]
    factor: Callable[[Real], Real]
    ends: tuple[float, float]  # of the interval from 0: for float, for double
    terms: tuple[int, int]  # of each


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


def stirling_remainder(inverse: Real) -> Real:
    x = 1 / inverse
    return mp.loggamma(x) - (x - 0.5) * (mp.log(x) - 1)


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
    "SINPI": odd("sin(pi x) / pi", lambda x: mp.sinpi(x) / mp.pi, 0.5, (4, 8)),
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
    "ERF": Polynomial("erf(x) = x + x P(x^2)", mp.erf, lambda x: x, lambda x: x, 2, (0, 1), (7, 12)),
    "LOG_ERFC": Polynomial(
        "erf(1 + x) = 1 - exp(P(x))",
        lambda x: mp.log(mp.erfc(1 + x)),
        lambda x: 0,
        lambda x: 1,
        1,
        (0, 5),
        (7, 18),
        float_end=3,
        unit=lambda x: 1 / mp.erfc(1 + x),
    ),
    "STIRLING": Polynomial(
        "lgamma(1 / x) = Stirling's formula + x P(x^2)",
        stirling_remainder,
        lambda x: (mp.log(2 * mp.pi) - 1) / 2,
        lambda x: x,
        2,
        (0, 0.3334),
        (3, 10),
        unit=lambda x: mp.loggamma(1 / x),
    ),
}

# A slope of few bits is the same number in both formats.
RATIONALS = {
    "ERFC": Rational(
        "exp(-x^2) / erfc(x) = 1 + 1.75 x + x P(x) / Q(x)",
        lambda x: mp.exp(-(x**2)) / mp.erfc(x),
        lambda x: 1 + 1.75 * x,
        lambda x: x,
        (10.25, 27.5),
        (5, 11),
    ),
    "NDTR": Rational(
        "exp(-x^2 / 2) / ndtr(-x) = 2 + 2.5 x + x P(x) / Q(x)",
        lambda x: mp.exp(-(x**2) / 2) / mp.ncdf(-x),
        lambda x: 2 + 2.5 * x,
        lambda x: x,
        (14.5, 39),
        (5, 11),
    ),
    "LGAMMA": Rational(
        "lgamma(x + 1/2) = (x - 1/2) (x - 3/2) (1/2 + P(x) / Q(x))",
        lambda x: mp.loggamma(x + 0.5),
        lambda x: (x - 0.5) * (x - 1.5) / 2,
        lambda x: (x - 0.5) * (x - 1.5),
        (2.5, 2.5),
        (5, 10),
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
    "STIRLING_CONSTANT": Split("(log(2 pi) - 1) / 2", (mp.log(2 * mp.pi) - 1) / 2, 1),
}


def rounded(value: Real, bits: int, rounding: str = "n") -> Real:
    return mp.fadd(value, 0, prec=bits, rounding=rounding)


def least_squares(rows: list[list[Real]], wanted: list[Real], weights: list[Real]) -> list[Real]:
    columns = list(zip(*rows, strict=True))
    weighted = [[w * item for w, item in zip(weights, column, strict=True)] for column in columns]
    gram = mp.matrix([[mp.fdot(left, right) for right in columns] for left in weighted])
    return list(mp.lu_solve(gram, mp.matrix([mp.fdot(left, wanted) for left in weighted])))


def chebyshev_nodes(start: float, end: float) -> list[Real]:
    width = mp.mpf(end) - start
    return [start + width * mp.sinpi(mp.mpf(2 * n + 1) / (4 * NODES)) ** 2 for n in range(NODES)]


def minimax(rows: list[list[Real]], wanted: list[Real], bits: int) -> tuple[list[Real], Real]:
    """A near-minimax solution in numbers of `bits` bits, and its worst error."""
    # Lawson's iteration: weighting each node by its past errors turns least squares into minimax.
    weights = [mp.mpf(1)] * NODES
    for _ in range(REWEIGHTINGS):
        solution = least_squares(rows, wanted, weights)
        errors = [abs(mp.fdot(row, solution) - y) for row, y in zip(rows, wanted, strict=True)]
        weights = [w * error / max(errors) for w, error in zip(weights, errors, strict=True)]

    # Round one coefficient at a time, so that the later ones make up for it.
    coefficients = []
    for k in range(len(rows[0])):
        coefficient = rounded(least_squares([row[k:] for row in rows], wanted, weights)[0], bits)
        wanted = [y - coefficient * row[k] for row, y in zip(rows, wanted, strict=True)]
        coefficients.append(coefficient)
    return coefficients, max(map(abs, wanted))


def fit(polynomial: Polynomial, terms: int, bits: int) -> tuple[list[Real], Real]:
    """The coefficients, and their worst relative error."""
    start, end = polynomial.interval
    nodes = chebyshev_nodes(start, (bits == PRECISION["float"] and polynomial.float_end) or end)
    units = {x: (polynomial.unit or polynomial.exact)(x) for x in nodes}
    wanted = [(polynomial.exact(x) - polynomial.head(x)) / units[x] for x in nodes]
    rows = [
        [polynomial.factor(x) * x ** (polynomial.power * k) / units[x] for k in range(terms)] for x in nodes
    ]
    return minimax(rows, wanted, bits)


def fit_rational(rational: Rational, end: float, terms: int, bits: int) -> tuple[list[Real], Real]:
    """The coefficients of P and then those of Q, and their worst relative error."""
    # Nodes even in 1 / (x + 2), since these functions settle down as x grows.
    nodes = [1 / x - 2 for x in chebyshev_nodes(1 / (end + 2), 0.5)]
    ratios = [(rational.exact(x) - rational.head(x)) / rational.factor(x) for x in nodes]
    scales = [rational.factor(x) / rational.exact(x) for x in nodes]

    # Sanathanan and Koerner's iteration: P - ratio Q is linear, and is divided by the last round's Q.
    denominator = [mp.mpf(1)]
    for _ in range(4):
        weights = [scale / mp.polyval(denominator[::-1], x) for x, scale in zip(nodes, scales, strict=True)]
        points = list(zip(nodes, ratios, weights, strict=True))
        rows = [[w * c * x**k for k in range(terms) for c in (1, -y)] for x, y, w in points]
        found, error = minimax([[row[0], *row[2:]] for row in rows], [-row[1] for row in rows], bits)
        numerator, denominator = [found[0], *found[1::2]], [mp.mpf(1), *found[2::2]]
    return numerator + denominator, error


def lgamma_limit(bits: int, exponent: int) -> Real:
    """Where lgamma is a few ULP short of overflowing."""
    x = largest = mp.ldexp(1 - mp.ldexp(4, -bits), exponent)
    for _ in range(20):
        x *= largest / mp.loggamma(x)
    return rounded(x, bits, "d")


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


def fitted_table(name: str, claim: str, fits: dict[str, tuple[list[Real], Real]]) -> list[str]:
    errors = " and ".join(f"2^{float(mp.log(error, 2)):.1f}" for _, error in fits.values())
    return table(name, f"{claim}, within {errors}.", {scalar: values for scalar, (values, _) in fits.items()})


def module_text() -> str:
    lines = [
        '"""Written by tools/derive_coefficients.py. Polynomials start at the constant term. Q follows P."""'
    ]
    for name, polynomial in POLYNOMIALS.items():
        fits = {
            scalar: fit(polynomial, terms, bits)
            for (scalar, bits), terms in zip(PRECISION.items(), polynomial.terms, strict=True)
        }
        lines += fitted_table(name, f"{polynomial.formula} on {list(polynomial.interval)}", fits)
    for name, rational in RATIONALS.items():
        fits = {
            scalar: fit_rational(rational, end, terms, bits)
            for (scalar, bits), end, terms in zip(
                PRECISION.items(), rational.ends, rational.terms, strict=True
            )
        }
        lines += fitted_table(name, f"{rational.formula} on {[0, rational.ends[1]]}", fits)
    limits = {"float": [lgamma_limit(24, 128)], "double": [lgamma_limit(53, 1024)]}
    lines += table("LGAMMA_LIMIT", "Beyond this, lgamma overflows or all but does.", limits)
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
