"""Turns a scenario, a function of a decorator, into a test that the decorator changes nothing."""

import functools
import inspect
import warnings

from oracle import difference

import jitmlir

TIERS = {
    "core",  # straight-line code on real arrays and scalars; helper calls; globals and attributes
    "loops",  # for, while and if on run-time values; scalar indexing; math; exceptions from loops
    "library",  # masks, index arrays, complex, float16 and the wider NumPy API
    "sourceless",  # functions whose source text cannot be found
    "partial",  # array work amid Python that cannot be compiled: never strict, but a region must compile
    "mixed",  # some calls may go to Python, as one that raises does: never strict, but another must compile
    "python",  # what is checked is the way back to Python, so nothing need compile
}


def scenario(tier, rtol=0.0):
    """Make a test of `body(jit)`: it must return the same whether `jit` compiles or does nothing.

    `tier` is what the compiler needs in order to compile it.
    """
    if tier not in TIERS:
        raise ValueError(f"tier must be one of {sorted(TIERS)}, not {tier!r}")
    must_compile = tier != "python"
    decorate = jitmlir.compile if tier in ("partial", "mixed", "python") else jitmlir.compile(strict=True)

    def make_test(body):
        @functools.wraps(body)
        def test():
            decorated = []

            def jit(function):
                compiled = decorate(function)
                decorated.append(compiled)
                return compiled

            want = _run(body, lambda function: function)
            found = difference(want, _run(body, jit), rtol)
            assert found is None, found
            if must_compile:
                counts = [function.cache_info() for function in decorated]
                assert any(count.compiles + count.disk_hits for count in counts), "nothing was compiled"

        test.__signature__ = inspect.Signature()  # or pytest would look for a fixture named `jit`
        return test

    return make_test


def _run(body, jit):
    """Run a scenario quietly, then put back the globals that it rebound, so that runs are independent."""
    saved_globals = dict(body.__globals__)
    try:
        with warnings.catch_warnings(action="ignore"):
            return body(jit)
    finally:
        body.__globals__.update(saved_globals)
