"""Run the installed NumPy's and SciPy's own tests, with some of their functions replaced by compiled ones.

python tools/upstream_tests.py                 # every suite below
python tools/upstream_tests.py sets fft        # some of them
python tools/upstream_tests.py --replace numpy.median -- numpy.lib.tests.test_function_base -k Median

A call that the compiler refuses goes to the real function. An internal error fails the test.
"""

import argparse
import collections
import functools
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import jitmlir
from jitmlir.tracing import library

_TRANSFORMS = "fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn fftshift ifftshift"
_DISTRIBUTIONS = "norm halfnorm expon uniform laplace logistic cauchy gamma chi2 beta"

#: By name: a namespace, the functions to replace in it, the tests, and which of them.
SUITES = {
    "quantiles": ("numpy", "median percentile quantile", "lib.tests.test_function_base", "Median or tile"),
    "nan": ("numpy", "nanmedian nanpercentile nanquantile", "lib.tests.test_nanfunctions", "Median or tile"),
    "sets": ("numpy", "unique isin", "lib.tests.test_arraysetops", ""),
    "sorts": (
        "numpy",
        "sort argsort partition argpartition lexsort",
        "_core.tests.test_multiarray",
        "(TestMethods or Lexsort) and (sort or partition)",
    ),
    "windows": (
        "numpy",
        "hanning hamming blackman bartlett kaiser",
        "lib.tests.test_function_base",
        "FilterWindows or Kaiser",
    ),
    "fft": ("numpy.fft", f"{_TRANSFORMS} hfft ihfft", "tests", "not Thread"),
    "linalg": (
        "numpy.linalg",
        "solve inv det slogdet cholesky eigvalsh",
        "tests.test_linalg",
        "TestSolve or TestInv or TestDet or TestEigvalsh or TestCholesky",
    ),
    "scipy-fft": (
        "scipy.fft",
        _TRANSFORMS,
        "tests.test_basic tests.test_helper",
        "not Thread and not multiproc",
    ),
    "scipy-linalg": (
        "scipy.linalg",
        "solve_triangular cholesky cho_factor cho_solve lu_factor lu_solve solve_banded det solve inv",
        "tests.test_basic tests.test_decomp_cholesky tests.test_decomp_lu",
        "(TestSolve or TestInv or TestDet or Chol or TestLUFactor or TestLUSolve) and not (Circ or Toep)",
    ),
    "filters": (
        "scipy.ndimage",
        "correlate convolve correlate1d convolve1d gaussian_filter gaussian_filter1d gaussian_laplace sobel"
        " gaussian_gradient_magnitude prewitt laplace uniform_filter uniform_filter1d minimum_filter"
        " rank_filter maximum_filter median_filter percentile_filter binary_erosion binary_dilation",
        "tests.test_filters tests.test_morphology",
        "not (ectorized or complex or generic or Threading or correlate_convolve_axes or correlate1"
        " or correlate2 or uniform06 or distance or grey or tophat or int16 or int32 or uint64 or hit_or)",
    ),
    "signal": (
        "scipy.signal",
        "convolve correlate convolve2d correlate2d fftconvolve",
        "tests.test_signaltools",
        "(TestConvolve or TestCorrelate or TestFFTConvolve) and not (Complex or test_convolve_method)",
    ),
    "distances": (
        "scipy.spatial",
        " ".join(f"distance.{name}" for name in ("cdist", "pdist", "squareform", "euclidean", "minkowski")),
        "tests.test_distance",
        "not (calling_conventions or dtype_equivalence)",
    ),
    "softmax": ("scipy.special", "logsumexp softmax log_softmax", "tests.test_logsumexp", ""),
    "special": (
        "scipy.special",
        "erf erfc ndtr gammaln expit log_expit logit xlogy xlog1py entr",
        "tests.test_logit tests.test_ndtr tests.test_basic tests.test_sf_error",
        "logit or ndtr or erf or gammaln or xlog or entr or errstate",
    ),
    "stats": (
        "scipy.stats",
        " ".join(
            f"{one}.{part}" for one in _DISTRIBUTIONS.split() for part in ("pdf", "logpdf", "cdf", "sf")
        ),
        "tests.test_distributions",
        f"({' or '.join(f'Test{one}' for one in _DISTRIBUTIONS.split())}) and not fit",
    ),
}

#: Some tests make thousands of calls. After so many compilations in one test, the real function takes over.
MOST_COMPILATIONS = 24


def compiled_call_to(real):
    def call(*args, **kwargs):
        return real(*args, **kwargs)

    return jitmlir.compile(call, strict=True)


class Replacements:
    """A pytest plugin. The real functions are put back during each call, for the compiler to find."""

    def __init__(self, names):
        self.places, self.compiled = [], {}
        self.calls, self.tests, self.depth = collections.Counter(), set(), 0
        self.test, self.compilations = None, 0
        for name in names:
            owner, _, member = name.rpartition(".")
            owner = pkgutil.resolve_name(owner)
            real = getattr(owner, member)
            self.places.append((owner, member, real, self.stand_in(name, real)))
        library.find(None)
        self.install(replaced=True)

    def install(self, replaced):
        for owner, member, real, stand_in in self.places:
            setattr(owner, member, stand_in if replaced else real)

    def stand_in(self, name, real):
        plugin = self

        class StandIn:
            def __call__(self, *args, **kwargs):
                return plugin.call(name, real, args, kwargs)

            def __eq__(self, other):  # SciPy keeps tables of its functions
                return other is self or other is real

            def __hash__(self):
                return hash(real)

            def __getattr__(self, attribute):  # such as a ufunc's `types`
                return getattr(real, attribute)

        return functools.update_wrapper(StandIn(), real, updated=())

    def call(self, name, real, args, kwargs):
        if self.depth or self.test is None or self.compilations >= MOST_COMPILATIONS:
            return real(*args, **kwargs)
        compiled = self.compiled.setdefault(name, compiled_call_to(real))
        before = compiled.cache_info()
        self.depth += 1
        self.install(replaced=False)
        try:
            return compiled(*args, **kwargs)
        except jitmlir.FallbackError as error:
            if error.__cause__ is not None:
                pytest.fail(f"the compiler failed: {error}")
        finally:
            self.depth -= 1
            self.install(replaced=True)
            after = compiled.cache_info()
            self.compilations += after[1:] != before[1:]
            self.calls[name, after != before] += 1
            self.tests.update([self.test] * (after != before))
        return real(*args, **kwargs)

    def pytest_runtest_setup(self, item):
        self.test, self.compilations = item.nodeid, 0
        self.compiled.clear()

    def pytest_terminal_summary(self, terminalreporter):
        names = sorted({name for name, _ in self.calls})
        shares = (f"{n} {self.calls[n, True]}/{self.calls[n, True] + self.calls[n, False]}" for n in names)
        terminalreporter.write_line("calls that ran compiled: " + ", ".join(shares))
        terminalreporter.write_line(f"{len(self.tests)} tests ran compiled code")


def run(names, arguments):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # away from this project's settings for pytest
        options = [
            "-q",
            "--tb=short",
            "--disable-warnings",
            "-p",
            "no:cacheprovider",
            "-m",
            "not slow and not xslow",
        ]
        return pytest.main([*options, "--pyargs", *arguments], plugins=[Replacements(names)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--replace", nargs="+", metavar="FUNCTION")
    parser.add_argument("rest", nargs="*", help="suites, or with --replace, pytest's arguments")
    given = parser.parse_args()
    if given.replace:
        return run(given.replace, given.rest)
    failed = 0
    for suite in given.rest or SUITES:
        namespace, functions, tests, chosen = SUITES[suite]
        names, modules = ([f"{namespace}.{name}" for name in text.split()] for text in (functions, tests))
        arguments = [*modules, "-k", chosen]
        print(f"== {suite}", flush=True)
        failed |= subprocess.call([sys.executable, __file__, "--replace", *names, "--", *arguments])
    return failed


if __name__ == "__main__":
    sys.exit(main())
