"""Densities and distribution functions."""

import numpy as np
import pytest
from interpreters import run, written
from oracle import assert_faithful, assert_same
from scipy import stats

import jitmlir

X = np.array([-np.inf, -30, -1, -0.0, 0.25, 0.5, 1, 2, 3, 7.5, 30, np.inf, np.nan] * 3)

ALL = "pdf logpdf cdf sf logcdf logsf"

#: For each distribution, the methods that compile, and valid and invalid shape parameters.
CASES = {
    "norm": (ALL, [()]),
    "halfnorm": ("pdf logpdf cdf sf", [()]),
    "expon": ("pdf logpdf cdf sf logsf", [()]),
    "uniform": ("pdf logpdf cdf sf", [()]),
    "laplace": ("pdf logpdf cdf sf", [()]),
    "logistic": (ALL, [()]),
    "cauchy": ("pdf cdf sf", [()]),
    "gamma": ("pdf logpdf cdf sf", [(2.5,), (1.0,), (0.5,), (0.0,), (np.nan,)]),
    "chi2": ("pdf logpdf cdf sf", [(3,), (1,), (-1,)]),
    "beta": ("logpdf cdf", [(2.0, 0.5), (1.0, -1.0)]),
    "poisson": ("pmf logpmf", [(2.5,), (0.0,), (-1.0,)]),
    "binom": ("pmf logpmf", [(7, 0.3), (3, 1.0), (0, 0.0), (-1, 0.5), (3, 1.5)]),
    "bernoulli": ("pmf logpmf", [(0.3,), (0.0,), (2.0,)]),
}


@pytest.mark.parametrize("name", CASES)
def test_values_and_warnings_in_and_out_of_the_support(name):
    names, parameters = CASES[name]
    methods = [getattr(getattr(stats, name), one) for one in names.split()]
    compiled = jitmlir.compile(lambda x, *shapes: [one(x, *shapes) for one in methods], strict=True)
    for shapes in parameters:
        for x in (X, np.where(np.isinf(X), 1, X)):
            assert_faithful(compiled, x, *shapes, rtol=1e-12)


def normal(x, loc, scale):
    norm = stats.norm
    return norm.pdf(x, loc, scale), norm.logpdf(x, loc, scale=scale), norm.cdf(x, scale=scale, loc=loc)


@pytest.mark.parametrize(
    "arguments",
    [
        (X[:, None], 0.5, np.array([2, 0, -1, np.nan, np.inf])),
        (X.astype(np.float32), np.float32(1), np.float32(3)),
        (np.arange(12).reshape(3, 4).T, 1, 2),
        (0.5, 0, 1),
        ([0.5, 1.5], 0, -1.0),
        (np.ones(0), 0, 1),
    ],
)
def test_locations_scales_and_types(arguments):
    got = assert_same(normal, *arguments, rtol=1e-7)
    assert all(one.flags.c_contiguous for one in got)


def test_a_likelihood_is_one_kernel():
    def likelihood(x, counts, mean):
        return np.sum(stats.norm.logpdf(x, mean, 1.5) + stats.poisson.logpmf(counts, np.exp(x)))

    compiled, arguments = (
        jitmlir.compile(likelihood, strict=True),
        (np.linspace(0, 1, 99), np.arange(99), 0.3),
    )
    assert_faithful(compiled, *arguments, rtol=1e-13)
    assert len(compiled.explain(*arguments).kernels) == 1


def test_frozen_distributions_are_read_on_every_call():
    frozen = stats.gamma(2.0, scale=3.0)
    compiled = jitmlir.compile(lambda x: frozen.pdf(x), strict=True)
    assert_faithful(compiled, X[1:-2], rtol=1e-13)
    frozen.kwds["scale"], frozen.dist.badvalue = -1.0, 7.0
    assert (assert_faithful(compiled, X[1:-2]) == 7).all()


def test_a_subclass_sees_only_the_valid_elements():
    class Counting(type(stats.expon)):
        def _pdf(self, x):
            return x * 0 + x.size

    counting = Counting(a=0.0)
    assert_same(lambda x: counting.pdf(x), X, strict=False)


@pytest.mark.parametrize("call", [lambda x: stats.gamma.pdf(x), lambda x: stats.norm.pdf(x, np.ones(2))])
def test_mistakes_raise_as_in_scipy(call):
    assert assert_same(call, X, strict=False).startswith("raised")


PROGRAM = """
from scipy import special, stats

def work(x):
    return stats.norm.logpdf(x, 1.0, 2.0) + special.softmax(special.gammaln(x))

x = np.linspace(1, 3, 50)
assert np.allclose(jitmlir.compile(work, strict=True)(x), work(x))
print("jitmlir.tracing.tracer" in sys.modules)
if len(sys.argv) > 1:
    stats.norm._logpdf = lambda x: -x
    assert np.allclose(jitmlir.compile(work, strict=True)(x), work(x))
"""


def test_a_second_process_loads_the_code_unless_it_is_stale(tmp_path):
    script = written(tmp_path, PROGRAM)
    assert [run(script), run(script, "then change it")] == ["True", "False"]
