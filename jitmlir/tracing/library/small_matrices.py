"""Factorisations of one small matrix, with no branches, for `unroll`.

Each also says whether its result is in doubt, so that LAPACK must decide. That is so wherever LAPACK could
fail or warn: for entries that are extreme or not finite, and for a matrix that is nearly singular.
Such a matrix is worked on with harmless numbers in the place of those that would raise a flag.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterable
from typing import TypeAlias

from jitmlir.tracing.numpy.unrolled import Term

Vector: TypeAlias = list[Term]
Matrix: TypeAlias = list[Vector]

#: The product of eight numbers between these is far from overflow and underflow.
_SMALL, _LARGE = 2.0**-80, 2.0**80

#: Rounding moves a determinant by a small multiple of 2**-53 times the product of its columns' sizes.
#: So if it is above this share of that product, no order of the arithmetic finds a zero pivot.
#: A test of each pivot alone would not do, since one small pivot magnifies the errors in the next.
_CLEAR_OF_ZERO = 2.0**-40

#: Below this a number counts for nothing beside `_SMALL`, though its square does not underflow.
_NEGLIGIBLE = 2.0**-200


def _sum(terms: Iterable[Term]) -> Term:
    return functools.reduce(operator.add, terms)


def _clamped(matrix: Matrix) -> Matrix:
    return [[(abs(x) < _LARGE).choose(x, _LARGE) for x in row] for row in matrix]


def _size(matrix: Matrix) -> Term:
    return _sum(abs(x) for row in matrix for x in row)


def _pivot(rows: Matrix) -> Term | None:
    """Exchange the first row with the first that is largest at its start. Gives whether that is another."""
    best, is_larger = abs(rows[0][0]), []
    for size in [abs(row[0]) for row in rows[1:]]:
        is_larger.append(size > best)
        best = is_larger[-1].choose(size, best)
    first, is_found = rows[0], None
    for i, wins in reversed(list(enumerate(is_larger, 1))):
        is_pivot, is_found = (wins, wins) if is_found is None else (wins & ~is_found, wins | is_found)
        rows[0] = list(map(is_pivot.choose, rows[i], rows[0]))
        rows[i] = list(map(is_pivot.choose, first, rows[i]))
    return is_found


def _eliminated(a: Matrix, right: Matrix) -> tuple[Matrix, Term, Term]:
    """Gaussian elimination with partial pivoting, of a matrix and the columns to its right.

    Gives each row from its pivot on, the determinant, and whether to trust them.
    """
    a = _clamped(a)
    sizes = [_sum(map(abs, column)) + _SMALL for column in zip(*a, strict=True)]
    rest = [row + more for row, more in zip(a, right, strict=True)]
    rows, factors = [], []
    while rest:
        is_exchanged = _pivot(rest)
        top, *rest = rest
        pivot = top[0]
        rows.append(top)
        factors.append(pivot if is_exchanged is None else is_exchanged.choose(-pivot, pivot))
        inverse = (abs(pivot) > _NEGLIGIBLE).choose(pivot, 1).apply("reciprocal")
        multiples = [row[0] * inverse for row in rest]
        rest = [
            [x - multiple * above for x, above in zip(row[1:], top[1:], strict=True)]
            for row, multiple in zip(rest, multiples, strict=True)
        ]
    determinant = functools.reduce(operator.mul, factors)
    least = functools.reduce(operator.mul, sizes) * _CLEAR_OF_ZERO
    return rows, determinant, (abs(determinant) > least) & (_sum(sizes) < _LARGE)


def _substituted(rows: Matrix, is_sound: Term) -> Matrix:
    """Back substitution. Like OpenBLAS, it divides one column, and multiplies several by a reciprocal."""
    solution: Matrix = []
    for pivot, *row in reversed(rows):
        remainders = row[len(solution) :]
        for factor, known in reversed(list(zip(row, solution, strict=False))):
            remainders = [x - factor * y for x, y in zip(remainders, known, strict=True)]
        pivot = is_sound.choose(pivot, _LARGE)
        inverse = pivot.apply("reciprocal")
        solution.insert(0, [x * inverse if len(remainders) > 1 else x / pivot for x in remainders])
    return solution


def solve(a: Matrix, b: Matrix) -> tuple[Matrix, Term]:
    b = _clamped(b)
    rows, _, is_sound = _eliminated(a, b)
    return _substituted(rows, is_sound), ~(is_sound & (_size(b) < _LARGE))


def solve_for_vector(a: Matrix, b: Vector) -> tuple[Matrix, Term]:
    return solve(a, [[x] for x in b])


def inv(a: Matrix) -> tuple[Matrix, Term]:
    identity = [[a[0][0].constant(i == j) for j in range(len(a))] for i in range(len(a))]
    rows, _, is_sound = _eliminated(a, identity)
    return _substituted(rows, is_sound), ~is_sound


def det(a: Matrix) -> tuple[Term, Term]:
    _, determinant, is_sound = _eliminated(a, [[]] * len(a))
    return is_sound.choose(determinant, 1), ~is_sound


def slogdet(a: Matrix) -> tuple[Term, Term, Term]:
    determinant, is_doubtful = det(a)
    return determinant.constant(1).apply("copysign", determinant), abs(determinant).apply("log"), is_doubtful


def _lower_triangle(a: Matrix) -> Matrix:
    return _clamped([row[: i + 1] for i, row in enumerate(a)])


def cholesky_lo(a: Matrix) -> tuple[Matrix, Term]:
    """Each leading minor is held to be clear of zero, beside the product of its diagonal."""
    lower, zero = _lower_triangle(a), a[0][0].constant(0)
    sizes = [abs(row[-1]) + _SMALL for row in lower]
    is_sound, minor, least = _size(lower) < _LARGE, zero.constant(1), zero.constant(_CLEAR_OF_ZERO)
    for k, size in enumerate(sizes):
        for row in lower[k:]:
            row[k] = functools.reduce(operator.sub, map(operator.mul, row[:k], lower[k]), row[k])
        least *= size
        is_sound &= minor * lower[k][k] > least
        square = is_sound.choose(lower[k][k], 1)
        minor *= square
        lower[k][k] = square.apply("sqrt")
        inverse = is_sound.choose(lower[k][k].apply("reciprocal"), 0)
        for row in lower[k + 1 :]:
            row[k] *= inverse
    return [row + [zero] * (len(a) - len(row)) for row in lower], ~is_sound


def _transposed(a: Matrix) -> Matrix:
    return list(map(list, zip(*a, strict=True)))


def cholesky_up(a: Matrix) -> tuple[Matrix, Term]:
    lower, is_doubtful = cholesky_lo(_transposed(a))
    return _transposed(lower), is_doubtful


# Eigenvalues by Jacobi's method, on a packed triangle: the diagonal, and then each pair of rows in turn.


def _pairs(n: int) -> list[tuple[int, int]]:
    """In rounds that share no row, so that the rotations of one do not wait for each other."""
    return sorted(itertools.combinations(range(n), 2), key=lambda pair: sum(pair) % n)


def _unpacked(packed: Vector) -> tuple[Vector, dict[tuple[int, int], Term]]:
    n = math.isqrt(2 * len(packed))
    return packed[:n], dict(zip(_pairs(n), packed[n:], strict=True))


def pack(a: Matrix) -> tuple[Vector, Term]:
    lower = _lower_triangle(a)
    size = _size(lower)
    is_extreme = ~(size < _LARGE) | ((size < _SMALL) & (size > 0))
    return [row[-1] for row in lower] + [lower[q][p] for p, q in _pairs(len(a))], is_extreme


def sweep(packed: Vector) -> Vector:
    """One rotation for each pair of rows, which makes the entry between them zero."""
    diagonal, between = _unpacked(packed)
    for p, q in _pairs(len(diagonal)):
        entry = (abs(between[p, q]) > _NEGLIGIBLE).choose(between[p, q], 0)
        gap = (diagonal[q] - diagonal[p]) * 0.5
        radius = (gap * gap + (entry * entry + _NEGLIGIBLE**2.5)).apply("sqrt")
        tangent = entry / (gap + radius.apply("copysign", gap))
        cosine = (tangent * tangent + 1).apply("sqrt").apply("reciprocal")
        sine, shift = tangent * cosine, tangent * entry
        diagonal[p], diagonal[q], between[p, q] = diagonal[p] - shift, diagonal[q] + shift, entry.constant(0)
        for r in sorted(set(range(len(diagonal))) - {p, q}):
            with_p, with_q = (min(r, p), max(r, p)), (min(r, q), max(r, q))
            x, y = between[with_p], between[with_q]
            between[with_p], between[with_q] = cosine * x - sine * y, sine * x + cosine * y
    return [*diagonal, *between.values()]


def eigenvalues(packed: Vector, is_extreme: Term) -> tuple[Vector, Term]:
    """The diagonal in order. What is left beside it bounds the error."""
    diagonal, between = _unpacked(packed)
    is_unfinished = _size([list(between.values())]) > _size([diagonal]) * 2.0**-52
    for step in range(len(diagonal)):
        for i in range(step % 2, len(diagonal) - 1, 2):
            x, y = diagonal[i : i + 2]
            is_reversed = y < x
            diagonal[i : i + 2] = is_reversed.choose(y, x), is_reversed.choose(x, y)
    return diagonal, is_extreme | is_unfinished
