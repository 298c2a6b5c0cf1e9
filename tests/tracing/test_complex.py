"""Complex arrays and numbers against NumPy and Python."""

import itertools
import operator
import warnings

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define

import jitmlir

DTYPES = [np.complex64, np.complex128]


def whole(shape, dtype=np.complex128, seed=0):
    """Small whole parts, on which sums and products are exact."""
    real, imag = np.random.default_rng(seed).integers(-9, 10, (2, *np.atleast_1d(shape)))
    return (real + 1j * imag).astype(dtype)


def edges(dtype, few=False):
    info = np.finfo(dtype)
    sizes = [0.0, 1.0, info.max / 4, np.inf] + [info.tiny, 1e-9, 0.75, 3.0, 89.0, 710.0, info.max] * (not few)
    parts = [*sizes, *(-size for size in sizes[: 2 if few else None]), np.nan]
    return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)


def observe(function, *args):
    with warnings.catch_warnings(record=True, action="always") as given:
        result = function(*args)
    return result, {str(warning.message).split(" encountered")[0] for warning in given}


def agree(want, got):
    """Finite numbers within a few ULP by norm, and the rest exactly."""
    if want.dtype != got.dtype or want.dtype == bool:
        return want.dtype == got.dtype and want == got
    pairs = [(float(x), float(y)) for x, y in ((want.real, got.real), (want.imag, got.imag))]
    info = np.finfo(want.dtype)
    slack = 6 * float(info.eps) * max([abs(x) for x, _ in pairs if np.isfinite(x)] + [float(info.tiny)])
    return all(
        abs(x - y) <= slack and (x != 0 or y != 0 or np.signbit(x) == np.signbit(y))
        if np.isfinite(x)
        else repr(x) == repr(y)
        for x, y in pairs
    )


UNARY = ["abs(z)", "np.sqrt(z)", "np.exp(z)", "np.log(z)", "np.reciprocal(z)", "np.angle(z)", "np.isinf(z)"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("expression", [*UNARY, "z ** 3", "z ** 5", "z / w", "z * w", "z != w"])
def test_edge_values_and_their_warnings(expression, dtype):
    function = define(["def f(z, w):", f"    return {expression}"])
    compiled, found = jitmlir.compile(function, strict=True), []
    is_binary = "w" in expression
    values = edges(dtype, few=is_binary)
    for pair in itertools.product(values, values if is_binary else [dtype(1)]):
        args = [np.full(19, value) for value in pair]
        (want, wanted), (got, given) = observe(function, *args), observe(compiled, *args)
        if not (agree(want[0], got[0]) and agree(want[0], got[-1])) or given != wanted:
            found.append((*map(complex, pair), want[0].item(), got[0].item(), wanted, given))
    assert not found, (len(found), found[:6])


@pytest.mark.parametrize("layout", [lambda a: a, lambda a: a.T, lambda a: a[::-1, 1::2]])
def test_layouts_and_updates_in_place(layout):
    def f(z, w):
        z *= w
        z[1:] = z[:-1].conj() + 1j
        z.real *= 2
        z.imag[0] = 7
        return z.imag, w.real[1:], z.sum(axis=0), np.where(w.real > 0, z, 2j), w.astype(bool)

    assert_same(f, layout(whole((11, 11))), layout(whole((11, 11), np.complex64, 1)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_promotion_and_statistics(dtype):
    def f(z, x):
        tests = np.iscomplexobj(z), np.isrealobj(x), x.imag, z.any()
        return x * 1j, z + x, z + 0.5, z.mean(), z.var(), z.std(axis=0), np.array([1, 2j]), tests

    assert_same(f, whole((8, 4), dtype), np.arange(4, dtype=np.float32), rtol=1e-6)


def test_masks_and_index_arrays():
    def f(z, c, at):
        for _ in range(6):
            inside = abs(z) < 5
            z[inside] = z[inside] ** 2 + c[inside]
        c[at] = 1j
        return z[at], (z * c)[at], z[z.real > 0], c[c != 0].sum(), 1 / c[c != 0]

    assert_same(f, whole(37), whole(37, seed=1), np.array([3, -1, 0]), rtol=1e-15)


@pytest.mark.parametrize(("size", "dtype"), [(3, np.complex128), (24, np.complex64), (24, np.complex128)])
def test_matrix_products(size, dtype):
    a = whole((size, size), dtype)
    assert_same(lambda a, b: ((a + 1) @ b.T - a, a[0] @ b, a.real @ b), a, a[::-1].copy())


def test_numbers_and_buffers_carried_round_loops():
    def f(z, c):
        total, old, new = 0, z, np.zeros_like(z)
        for value in z:
            total += value * c
            c = -c if value.real > 0 else c + 1j
            new[...] = old + c
            old, new = new, old
        return total, c, old, z[0].item(), np.complex64(c)

    assert_same(f, whole(9), 2 - 1j)


def test_python_numbers_keep_their_meaning():
    def f(z, w, x):
        return z * w - 2, z / w, abs(z), z**3, z == w, z != 1, complex(x, z.imag), z.conjugate(), z * x

    compiled = jitmlir.compile(f, strict=True)
    values = [0j, 1 + 0j, 3 - 4j, 1e200 + 1e200j, complex(np.inf, 1), complex(0, np.nan)]
    for z, w in itertools.product(values, values):
        assert_faithful(compiled, z, w, np.float64(2.5))


def test_a_conversion_that_keeps_the_bits_still_changes_the_type():
    def f(z, w, x):
        return np.complex128(z) * 2, complex(w) * 2, np.float64(x) * 2, 1 / np.complex128(z - z)

    assert_same(f, 1j, np.complex128(2j), 1.5)


def test_functions_with_no_lowering_run_numpys_loop():
    assert_same(lambda z, x: (np.tanh(z), z**x, z < 1, z[0] ** -2), whole(5) + 0.5, 1.25)


@pytest.mark.parametrize(
    "expression", ["z.astype(float)", "float(z[0])", "z.max()", "z.prod()", "np.clip(z, 0, 1)"]
)
def test_what_is_left_to_numpy(expression):
    function = define(["def f(z):", f"    return {expression}"])
    with pytest.raises(jitmlir.FallbackError):
        jitmlir.compile(function, strict=True)(whole(5))
    assert_same(function, whole(5), strict=False)


def test_an_error_comes_before_later_writes():
    def f(z, out):
        out[0] = 1 / z[0]
        out[1] = 1 / z[1]
        out[2] = 5

    with np.errstate(all="raise"):
        assert_same(f, np.array([2j, 0]), np.zeros(3, complex))


@pytest.mark.parametrize("operate", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_python_numbers_at_the_edges_follow_the_installed_python(operate):
    def outcome(f, *operands):
        try:
            return repr(f(*operands))
        except ZeroDivisionError as error:
            return str(error)

    reals = [0.0, -0.0, 2.0, -1e308, np.inf, np.nan]
    numbers = [complex(x, y) for x in reals for y in reals]
    compiled = jitmlir.compile(lambda a, b: operate(a, b), strict=True)
    for a, b in [*itertools.product(numbers, numbers + reals), *itertools.product(reals, numbers)]:
        assert outcome(compiled, a, b) == outcome(operate, a, b), (a, b)
