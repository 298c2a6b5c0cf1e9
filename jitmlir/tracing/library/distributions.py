"""The distributions of `Generator` and `RandomState`.

Python cannot take over in the midst of one, so each makes all its checks before it draws. A check need not
be exact: where it fails NumPy's own method is called, to raise or not.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Given, Result, as_tuple
from jitmlir.tracing.numpy.intrinsics import raises_unless, require, require_apart
from jitmlir.tracing.random.draws import common_shape, draw, fill, prepared, require_known

F = TypeVar("F", bound=Callable[..., Any])

_BOTH = (np.random.Generator, np.random.RandomState)

#: `RandomState` counts in a C long, which has 32 bits on Windows.
_HAS_SHORT_LONG = np.dtype(np.long).itemsize == 4

#: The difference of two such cannot overflow.
_LARGEST_BOUND = 8e307


def method_of(*kinds: type, named: str = "") -> Callable[[F], F]:
    """Declare the composition for the method of its own name, or of those names."""
    return lambda one: composes(
        *(vars(kind)[name] for kind in kinds for name in (named or one.__name__).split())
    )(one)


def is_legacy(rng: Given) -> bool:
    return isinstance(rng, np.random.RandomState)


def count_type(rng: Given) -> type:
    """That of the items in its arrays of counts and positions."""
    return np.long if is_legacy(rng) else np.int64


def _limit(rng: Given, usual: float, if_short: float) -> Result:
    """One within which a count is sure to fit."""
    return if_short if _HAS_SHORT_LONG and is_legacy(rng) else usual


def _own(rng: Given, law: str, probe: str = "") -> str:
    """`RandomState` has its own version of the law, which is ours to get right."""
    if is_legacy(rng):
        require_known(rng, probe or law)
    return "legacy_" + law if is_legacy(rng) else law


def parameter(value: Given, kind: type = float) -> Result:
    """A Python number, or an array with some axes."""
    if isinstance(value, (list, tuple, np.ndarray)):
        value = np.asarray(value)
        require(np.can_cast(value.dtype, kind))
        return value.astype(kind, copy=False) if value.ndim else kind(value)
    require(isinstance(value, (int, float, np.integer, np.floating)))
    return kind(value)


def check(is_valid: Given) -> None:
    raises_unless(is_valid.all() if isinstance(is_valid, np.ndarray) else is_valid)


def _positive(value: Given) -> Result:
    check((value := parameter(value)) > 0)
    return value


def _not_negative(value: Given) -> Result:
    value = parameter(value)
    check((value >= 0) & ((np.copysign if isinstance(value, np.ndarray) else math.copysign)(1.0, value) > 0))
    return value


def _within(value: Given, low: float, high: float, kind: type = float) -> Result:
    value = parameter(value, kind)
    check((value >= low) & (value <= high))
    return value


def is_single(size: Given, *parameters: Given) -> bool:
    return size is None and not [one for one in parameters if isinstance(one, np.ndarray)]


def sample(rng: Given, law: str, kind: type, size: Given, *parameters: Given) -> Result:
    if is_single(size, *parameters):
        return draw(prepared(rng), law, kind, *parameters)
    shape = common_shape(*parameters) if size is None else size
    return fill(prepared(rng), law, np.empty(shape, count_type(rng) if kind is int else kind), *parameters)


def _standard(rng: Given, law: str, size: Given, dtype: Given, out: Given, *parameters: Given) -> Result:
    """One that has a law for each precision, and can write to `out`."""
    kind = np.dtype(dtype).type
    require(np.dtype(dtype) in (np.dtype(np.float64), np.dtype(np.float32)))
    law = law if kind is np.float64 else law + "_f"
    if out is None:
        result = sample(rng, law, kind, size, *parameters)
        return result if isinstance(result, np.ndarray) else float(result)
    require(isinstance(out, np.ndarray) and out.dtype == kind and out.flags.writeable)
    require(size is None or as_tuple(size) == out.shape)
    require(out.flags.c_contiguous or (out.flags.f_contiguous and not parameters))
    for one in parameters:
        if isinstance(one, np.ndarray) and one is not out:
            require_apart(one, out)
    fill(prepared(rng), law, out if out.flags.c_contiguous else out.T, *parameters)
    return out


# Uniform


@method_of(np.random.Generator)
def random(rng: Given, size: Given = None, dtype: Given = np.float64, out: Given = None) -> Result:
    require_known(rng, "random")
    return _standard(rng, "standard_uniform", size, dtype, out)


@method_of(np.random.RandomState, named="random random_sample")
def random_sample(rng: Given, size: Given = None) -> Result:
    require_known(rng, "random")
    return sample(rng, "standard_uniform", float, size)


@method_of(np.random.RandomState)
def rand(rng: Given, /, *shape: Given) -> Result:
    return random_sample(rng, shape or None)


@method_of(*_BOTH)
def uniform(rng: Given, low: Given = 0.0, high: Given = 1.0, size: Given = None) -> Result:
    require_known(rng, "uniform")
    low, high = _within(low, -_LARGEST_BOUND, _LARGEST_BOUND), _within(high, -_LARGEST_BOUND, _LARGEST_BOUND)
    width = high - low
    width = width if is_legacy(rng) else _not_negative(width)
    if is_single(size, low, width):
        return low + width * sample(rng, "standard_uniform", float, None)
    return sample(rng, "uniform", float, size, low, width)


# Normal


@method_of(np.random.Generator)
def standard_normal(rng: Given, size: Given = None, dtype: Given = np.float64, out: Given = None) -> Result:
    require_known(rng, "normal")
    return _standard(rng, "standard_normal", size, dtype, out)


@method_of(np.random.RandomState, named="standard_normal")
def legacy_normal(rng: Given, size: Given = None) -> Result:
    return sample(rng, _own(rng, "standard_normal", "normal"), float, size)


@method_of(np.random.RandomState)
def randn(rng: Given, /, *shape: Given) -> Result:
    return legacy_normal(rng, shape or None)


@method_of(*_BOTH)
def normal(rng: Given, loc: Given = 0.0, scale: Given = 1.0, size: Given = None) -> Result:
    require_known(rng, "normal")
    loc, scale = parameter(loc), _not_negative(scale)
    if is_single(size, loc, scale):
        return loc + scale * sample(rng, _own(rng, "standard_normal", "normal"), float, None)
    return sample(rng, _own(rng, "normal"), float, size, loc, scale)


@method_of(*_BOTH)
def lognormal(rng: Given, mean: Given = 0.0, sigma: Given = 1.0, size: Given = None) -> Result:
    require_known(rng, "lognormal")
    return sample(rng, _own(rng, "lognormal", "normal"), float, size, parameter(mean), _not_negative(sigma))


@method_of(*_BOTH)
def standard_cauchy(rng: Given, size: Given = None) -> Result:
    return sample(rng, _own(rng, "standard_cauchy", "f"), float, size)


# Exponential and gamma


@method_of(np.random.Generator)
def standard_exponential(
    rng: Given, size: Given = None, dtype: Given = np.float64, method: str = "zig", out: Given = None
) -> Result:
    require_known(rng, "exponential")
    return _standard(rng, "standard_exponential" + ("" if method == "zig" else "_inv_fill"), size, dtype, out)


@method_of(np.random.RandomState, named="standard_exponential")
def legacy_exponential(rng: Given, size: Given = None) -> Result:
    return exponential(rng, 1.0, size)


@method_of(*_BOTH)
def exponential(rng: Given, scale: Given = 1.0, size: Given = None) -> Result:
    require_known(rng, "exponential")
    if is_single(size, scale := _not_negative(scale)):
        return scale * sample(rng, _own(rng, "standard_exponential", "exponential"), float, None)
    return sample(rng, _own(rng, "exponential"), float, size, scale)


@method_of(np.random.Generator)
def standard_gamma(
    rng: Given, shape: Given, size: Given = None, dtype: Given = np.float64, out: Given = None
) -> Result:
    shape = _not_negative(shape)
    if np.dtype(dtype) == np.float32:
        require(not isinstance(shape, np.ndarray) and (shape == 0 or 1e-30 < shape < 1e30))
        shape = np.float32(shape)
    return _standard(rng, "standard_gamma", size, dtype, out, shape)


@method_of(np.random.RandomState, named="standard_gamma")
def legacy_gamma(rng: Given, shape: Given, size: Given = None) -> Result:
    return gamma(rng, shape, 1.0, size)


@method_of(*_BOTH)
def gamma(rng: Given, shape: Given, scale: Given = 1.0, size: Given = None) -> Result:
    return sample(rng, _own(rng, "gamma"), float, size, _not_negative(shape), _not_negative(scale))


@method_of(*_BOTH)
def beta(rng: Given, a: Given, b: Given, size: Given = None) -> Result:
    return sample(rng, _own(rng, "beta", "gamma"), float, size, _positive(a), _positive(b))


@method_of(*_BOTH)
def chisquare(rng: Given, df: Given, size: Given = None) -> Result:
    return sample(rng, _own(rng, "chisquare", "gamma"), float, size, _positive(df))


@method_of(*_BOTH)
def f(rng: Given, dfnum: Given, dfden: Given, size: Given = None) -> Result:
    return sample(rng, _own(rng, "f"), float, size, _positive(dfnum), _positive(dfden))


@method_of(*_BOTH)
def standard_t(rng: Given, df: Given, size: Given = None) -> Result:
    return sample(rng, _own(rng, "standard_t", "gamma"), float, size, _positive(df))


@method_of(np.random.Generator)
def noncentral_chisquare(rng: Given, df: Given, nonc: Given, size: Given = None) -> Result:
    return sample(rng, "noncentral_chisquare", float, size, _positive(df), _not_negative(nonc))


@method_of(np.random.Generator)
def noncentral_f(rng: Given, dfnum: Given, dfden: Given, nonc: Given, size: Given = None) -> Result:
    return sample(rng, "noncentral_f", float, size, _positive(dfnum), _positive(dfden), _not_negative(nonc))


@method_of(*_BOTH)
def dirichlet(rng: Given, alpha: Given, size: Given = None) -> Result:
    require_known(rng, "dirichlet")
    alpha = _positive(alpha)
    require(isinstance(alpha, np.ndarray) and alpha.ndim == 1)
    check(alpha.max() >= 0.1)  # below which NumPy breaks sticks instead
    shape = (*(() if size is None else as_tuple(size)), len(alpha))
    shares = sample(rng, _own(rng, "standard_gamma", "gamma"), float, shape, alpha)
    with np.errstate(all="ignore"):
        return shares * (1.0 / np.cumsum(shares, axis=-1)[..., -1:])


# Others of real numbers


def _of_a_shape(law: str) -> None:
    @method_of(*_BOTH, named=law)
    def composition(rng: Given, a: Given, size: Given = None) -> Result:
        return sample(rng, _own(rng, law, "exponential"), float, size, _positive(a))


def _of_a_place_and_a_scale(law: str) -> None:
    @method_of(*_BOTH, named=law)
    def composition(rng: Given, loc: Given = 0.0, scale: Given = 1.0, size: Given = None) -> Result:
        require_known(rng, "uniform")
        return sample(rng, law, float, size, parameter(loc), _not_negative(scale))


for _law in ("pareto", "weibull", "power"):
    _of_a_shape(_law)
for _law in ("laplace", "gumbel", "logistic"):
    _of_a_place_and_a_scale(_law)


@method_of(*_BOTH)
def rayleigh(rng: Given, scale: Given = 1.0, size: Given = None) -> Result:
    return sample(rng, _own(rng, "rayleigh", "exponential"), float, size, _not_negative(scale))


@method_of(*_BOTH)
def triangular(rng: Given, left: Given, mode: Given, right: Given, size: Given = None) -> Result:
    left, mode, right = parameter(left), parameter(mode), parameter(right)
    check((left <= mode) & (mode <= right) & (left < right))
    return sample(rng, "triangular", float, size, left, mode, right)


@method_of(np.random.Generator)
def vonmises(rng: Given, mu: Given, kappa: Given, size: Given = None) -> Result:
    return sample(rng, "vonmises", float, size, parameter(mu), _not_negative(kappa))


@method_of(np.random.Generator)
def wald(rng: Given, mean: Given, scale: Given, size: Given = None) -> Result:
    return sample(rng, "wald", float, size, _positive(mean), _positive(scale))


# Counts


@method_of(*_BOTH)
def binomial(rng: Given, n: Given, p: Given, size: Given = None) -> Result:
    most = _limit(rng, 2**31, 2**24) if is_legacy(rng) else 2**62
    return sample(rng, _own(rng, "binomial"), int, size, _within(n, 0, most, int), _within(p, 0, 1))


@method_of(*_BOTH)
def poisson(rng: Given, lam: Given = 1.0, size: Given = None) -> Result:
    return sample(rng, "poisson", int, size, _within(lam, 0, _limit(rng, 1e18, 1e9)))


@method_of(*_BOTH)
def geometric(rng: Given, p: Given, size: Given = None) -> Result:
    return sample(
        rng, _own(rng, "geometric", "exponential"), int, size, _within(p, _limit(rng, 1e-15, 1e-7), 1)
    )


@method_of(*_BOTH)
def negative_binomial(rng: Given, n: Given, p: Given, size: Given = None) -> Result:
    parameters = _within(n, 1e-300, _limit(rng, 1e9, 1e4)), _within(p, _limit(rng, 1e-8, 1e-4), 1)
    return sample(rng, _own(rng, "negative_binomial", "gamma"), int, size, *parameters)


@method_of(np.random.Generator)
def zipf(rng: Given, a: Given, size: Given = None) -> Result:
    check((a := parameter(a)) > 1)
    return sample(rng, "zipf", int, size, a)


@method_of(np.random.Generator)
def logseries(rng: Given, p: Given, size: Given = None) -> Result:
    return sample(rng, "logseries", int, size, _within(p, 0, 1 - 2**-53))


@method_of(np.random.Generator)
def hypergeometric(rng: Given, ngood: Given, nbad: Given, nsample: Given, size: Given = None) -> Result:
    ngood, nbad = _within(ngood, 0, 10**9 - 1, int), _within(nbad, 0, 10**9 - 1, int)
    return sample(rng, "hypergeometric", int, size, ngood, nbad, _within(nsample, 0, ngood + nbad, int))


@method_of(np.random.Generator)
def multinomial(rng: Given, n: Given, pvals: Given, size: Given = None) -> Result:
    require_known(rng, "multinomial")
    n, pvals = _within(n, 0, 2**62, int), _within(pvals, 0, 1)
    require(not isinstance(n, np.ndarray) and isinstance(pvals, np.ndarray) and pvals.ndim == 1)
    check(len(pvals) > 0 and pvals[:-1].sum() <= 1 + 5e-13)
    counts, source = (
        np.zeros((*(() if size is None else as_tuple(size)), len(pvals)), np.int64),
        prepared(rng),
    )
    with np.errstate(all="ignore"):
        for row in counts.reshape(-1, len(pvals)):
            left, chance = np.int64(n), np.float64(1)
            for position in range(len(pvals) - 1):
                row[position] = draw(source, "binomial", np.int64, left, pvals[position] / chance)
                left, chance = left - row[position], chance - pvals[position]
                if left <= 0:
                    break
            row[-1] = max(left, np.int64(0))
    return counts
