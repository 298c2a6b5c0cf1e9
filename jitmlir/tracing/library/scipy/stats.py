"""The densities and distribution functions of `scipy.stats` that have closed forms.

The formulas are SciPy's own private methods, traced as installed. SciPy gathers the valid elements for them,
and scatters the results. Here they get harmless elements in place of the others, so they fuse.
"""

from __future__ import annotations

import numpy as np
import scipy.stats
from scipy.stats import rv_continuous, rv_discrete

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result
from jitmlir.tracing.numpy.intrinsics import require


def _classes(names: str) -> tuple[type, ...]:
    return tuple(type(getattr(scipy.stats, name)) for name in names.split())


#: Their formulas work element by element, and take 1 for any shape parameter.
_CONTINUOUS = _classes("norm halfnorm expon uniform laplace logistic cauchy gamma chi2 beta")
_DISCRETE = _classes("poisson binom bernoulli")


def _real(value: Given) -> Array:
    require(isinstance(value, (np.ndarray, np.generic, int, float, list, tuple)))
    array = np.asarray(value)
    require(array.dtype.kind in "iu" or array.dtype.char in "fd")
    return array


def _checked(distribution: Given, shapes: Given) -> Result:
    """Where the shape parameters are valid, and ones that are valid everywhere."""
    if not shapes:
        return True, ()
    shapes = [_real(shape) for shape in shapes]
    valid = distribution._argcheck(*shapes)
    return valid, [np.where(valid, shape, 1) for shape in shapes]


def _standardised(distribution: Given, x: Given, args: Given, kwds: Given) -> Result:
    """The standard variable, the shape parameters, the scale, and where the last two are valid."""
    require(type(distribution) in _CONTINUOUS)
    shapes, loc, scale = distribution._parse_args(*args, **kwds)
    x, loc, scale = _real(x), _real(loc), _real(scale)
    valid, shapes = _checked(distribution, shapes)
    return (
        np.asarray((x - loc) / scale, np.float64),
        shapes,
        np.where(scale > 0, scale, 1),
        valid & (scale > 0),
    )


def _completed(distribution: Given, x: Array, valid: Array, values: Array) -> Result:
    require(type(distribution.badvalue) is float)
    result = np.asarray(np.where(valid & (x == x), values, distribution.badvalue), np.float64, order="C")
    return result if result.ndim else result[()]


# Continuous distributions


def _supported(distribution: Given, x: Array, shapes: Given, valid: Array) -> Result:
    low, high = distribution._get_support(*shapes)
    inside = valid & (low <= x) & (x <= high)
    return inside, np.where(inside, x, np.nan)


@composes(rv_continuous.pdf)
def pdf(self: Given, x: Given, *args: Given, **kwds: Given) -> Result:
    x, shapes, scale, valid = _standardised(self, x, args, kwds)
    inside, harmless = _supported(self, x, shapes, valid)
    return _completed(self, x, valid, np.where(inside, self._pdf(harmless, *shapes) / scale, 0))


@composes(rv_continuous.logpdf)
def logpdf(self: Given, x: Given, *args: Given, **kwds: Given) -> Result:
    x, shapes, scale, valid = _standardised(self, x, args, kwds)
    inside, harmless = _supported(self, x, shapes, valid)
    values = self._logpdf(harmless, *shapes) - np.log(scale)
    return _completed(self, x, valid, np.where(inside, values, -np.inf))


def _cumulative(
    distribution: Given, formula: Given, below: float, above: float, x: Given, args: Given, kwds: Given
) -> Result:
    x, shapes, _, valid = _standardised(distribution, x, args, kwds)
    low, high = distribution._get_support(*shapes)
    inside = valid & (low < x) & (x < high)
    values = np.where(inside, formula(np.where(inside, x, np.nan), *shapes), np.where(x < high, below, above))
    return _completed(distribution, x, valid, values)


@composes(rv_continuous.cdf)
def cdf(self: Given, x: Given, *args: Given, **kwds: Given) -> Result:
    return _cumulative(self, self._cdf, 0.0, 1.0, x, args, kwds)


@composes(rv_continuous.sf)
def sf(self: Given, x: Given, *args: Given, **kwds: Given) -> Result:
    return _cumulative(self, self._sf, 1.0, 0.0, x, args, kwds)


@composes(rv_continuous.logcdf)
def logcdf(self: Given, x: Given, *args: Given, **kwds: Given) -> Result:
    return _cumulative(self, self._logcdf, -np.inf, 0.0, x, args, kwds)


@composes(rv_continuous.logsf)
def logsf(self: Given, x: Given, *args: Given, **kwds: Given) -> Result:
    return _cumulative(self, self._logsf, 0.0, -np.inf, x, args, kwds)


# Discrete distributions


def _counted(distribution: Given, k: Given, args: Given, kwds: Given) -> Result:
    """The count, the shape parameters, where they are valid, and where the count is possible too."""
    require(type(distribution) in _DISCRETE)
    shapes, loc, _ = distribution._parse_args(*args, **kwds)
    k = np.asarray(_real(k) - _real(loc))
    valid, shapes = _checked(distribution, shapes)
    low, high = distribution._get_support(*shapes)
    return k, shapes, valid, valid & (low <= k) & (k <= high) & distribution._nonzero(k, *shapes)


@composes(rv_discrete.pmf)
def pmf(self: Given, k: Given, *args: Given, **kwds: Given) -> Result:
    k, shapes, valid, possible = _counted(self, k, args, kwds)
    values = np.clip(self._pmf(np.where(possible, k, 0), *shapes), 0, 1)
    return _completed(self, k, valid, np.where(possible, values, 0))


@composes(rv_discrete.logpmf)
def logpmf(self: Given, k: Given, *args: Given, **kwds: Given) -> Result:
    k, shapes, valid, possible = _counted(self, k, args, kwds)
    values = self._logpmf(np.where(possible, k, 0), *shapes)
    return _completed(self, k, valid, np.where(possible, values, -np.inf))
