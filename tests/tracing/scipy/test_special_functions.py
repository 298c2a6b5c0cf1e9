"""Our own code for the ufuncs of `scipy.special`, against mpmath and SciPy.

Run as a script, with a number of samples, this prints the errors in docs/math.md.
"""

import contextlib
import logging
import sys
import warnings

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from oracle import assert_faithful, assert_same, difference

import jitmlir
from jitmlir.dialects.expansion import ELEMENTWISE, SPECIAL
from jitmlir.report.interpreter import first_wrong_pass
from jitmlir.runtime import host

#: Each function's exact value, and ranges that take in every change of method.
EXACT = {
    "erf": (mp.erf, [(-1.1, 1.1), (0.9, 2), (-7, 7)]),
    "erfc": (mp.erfc, [(-1, 1), (-7, 7), (0, 11), (0, 28)]),
    "ndtr": (mp.ncdf, [(-1, 1), (-9, 9), (-15, 0), (-40, 0)]),
    "gammaln": (
        lambda x: mp.loggamma(x).real,
        [(0, 1), (0.9, 2.1), (2, 4), (0, 50), (0, 1e30), (-6, 0), (-99, 0)],
    ),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), [(-2, 2), (-40, 40), (-750, 0)]),
    "log_expit": (lambda x: -mp.log1p(mp.exp(-x)), [(-2, 2), (-40, 40), (0, 750)]),
    "logit": (lambda p: mp.log(p / (1 - p)), [(0, 1), (0.499, 0.501), (0.999, 0.9999), (0, 1e-40)]),
    "entr": (lambda x: -x * mp.log(x), [(0, 2), (0, 1e30)]),
    "xlogy": (lambda x, y: x * mp.log(y), [(0, 2), (0, 1e30)]),
    "xlog1py": (lambda x, y: x * mp.log1p(y), [(-1, 2), (0, 1e30)]),
}

every_function = pytest.mark.parametrize("name", EXACT)
every_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def functions_and_cpus():
    """Those that are not just expansions are tried without FMA too."""
    yield from ((name, None) for name in EXACT)
    with contextlib.suppress(ValueError):
        host.target_for("x86-64")
        yield from ((name, "x86-64") for name in ("erf", "erfc", "ndtr", "gammaln"))


def compiled(name):
    function = getattr(scipy.special, name)
    return jitmlir.compile(lambda *args: function(*args), strict=True)


def samples(name, dtype, count):
    rng = np.random.default_rng(0)
    small = 2 ** rng.uniform(np.finfo(dtype).minexp - 10, -1, count)
    x = np.concatenate([small, *(rng.uniform(*ends, count) for ends in EXACT[name][1])]).astype(dtype)
    x = x[np.isfinite(getattr(scipy.special, name)(*[x] * getattr(scipy.special, name).nin))]
    return [rng.normal(size=x.size).astype(dtype), x][-getattr(scipy.special, name).nin :]


@mp.workprec(120)
def worst_error(name, dtype, count):
    args, info = samples(name, dtype, count), np.finfo(dtype)

    def error(got, *numbers):
        exact = EXACT[name][0](*map(mp.mpf, numbers))
        exponent = max(mp.frexp(exact)[1] - 1, info.minexp) if exact else info.minexp
        return float(mp.ldexp(abs(got - exact), info.nmant - exponent))

    errors = list(map(error, compiled(name)(*args).tolist(), *(arg.tolist() for arg in args)))
    return np.max(errors), [arg[np.argmax(errors)] for arg in args]


def edges(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.tiny, 1e-30, 0.5, 1, 2, 2.5, 3, 1e3, 1e30, info.max / 1000, info.max, np.inf, np.nan]
    return np.array(sizes + [-size for size in sizes], dtype)


def test_no_entry_is_left_out():
    assert {name for name in ELEMENTWISE if name.startswith(SPECIAL)} == {SPECIAL + name for name in EXACT}


@every_dtype
@pytest.mark.parametrize(("name", "cpu"), list(functions_and_cpus()))
def test_accuracy(name, dtype, cpu, monkeypatch):
    if cpu:
        monkeypatch.setenv("JITMLIR_CPU", cpu)
    error, where = worst_error(name, dtype, 150)
    # The C library does no better there.
    is_beside_a_zero = name == "gammaln" and dtype == np.float64 and -6 < where[0] < -2
    assert error <= (8 if is_beside_a_zero else 4), where


@every_function
@every_dtype
def test_special_values_are_exact_and_give_no_warning(name, dtype):
    """In vectors of one value, in mixed ones, and as scalars."""
    function, rtol = compiled(name), 8 * np.finfo(dtype).eps
    columns = [grid.ravel() for grid in np.meshgrid(*[edges(dtype)] * getattr(scipy.special, name).nin)]
    columns = [np.concatenate([column, np.repeat(column, 64)]) for column in columns]
    got, want = assert_faithful(function, *columns, rtol=rtol), function.__wrapped__(*columns)
    assert not difference(want[want == 0], got[want == 0])
    for numbers in zip(*(column[: column.size // 65] for column in columns), strict=True):
        assert_faithful(function, *numbers, rtol=rtol)


@every_dtype
def test_gammaln_raises_no_flag_on_the_way_to_overflow(dtype):
    edge = dtype({np.float32: 4.085003e36, np.float64: 2.5599833278516383e305}[dtype])
    with np.errstate(over="warn"), warnings.catch_warnings(record=True, action="always") as given:
        got = compiled("gammaln")(edge + np.arange(-32, 32, dtype=dtype) * np.spacing(edge))
    assert not given and np.isfinite(got[0]) and got[-1] == np.inf


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", "c16"])
def test_other_dtypes_promote_as_in_scipy(dtype):
    x = np.arange(40).astype(dtype)
    assert_same(
        lambda x: (scipy.special.erf(x), scipy.special.xlogy(x, 2), scipy.special.ndtr(3)), x, rtol=1e-6
    )


def everything(x):
    s = scipy.special
    bounded = s.expit(x)
    errors = s.erf(x) + s.erfc(x) * s.ndtr(x) + s.gammaln(x * x)
    return (
        errors
        + s.logit(bounded)
        - s.log_expit(x)
        + s.xlogy(x, bounded)
        + s.xlog1py(x, bounded)
        + s.entr(bounded)
    )


def test_they_fuse_and_every_stage_agrees(caplog):
    caplog.set_level(logging.INFO, "jitmlir")
    x, function = np.linspace(0.1, 3, 100), jitmlir.compile(everything, strict=True)
    assert_faithful(function, x, rtol=1e-13)
    assert len(function.explain(x).kernels) == 1
    assert "native" not in function.lower(x).as_text("loops")
    assert first_wrong_pass(function, x) is None and "cannot be checked" not in caplog.text


@pytest.mark.parametrize("target", ["x86-64-v4", "aarch64"])
def test_they_compile_for_other_cpus(target):
    assert "lgamma" in jitmlir.compile(everything).lower(np.ones(64), target=target).as_text("asm")


def test_a_warning_names_the_operation_that_gave_it():
    with pytest.warns(RuntimeWarning, match="overflow encountered in multiply"):
        jitmlir.compile(lambda x: scipy.special.expit(x) * 1e308 * 2, strict=True)(np.full(100, 9.0))


@pytest.mark.parametrize(
    "function", [lambda x: scipy.special.expit(x), lambda x: scipy.special.expit(x, out=x)]
)
def test_underflow_is_no_error(function):
    with np.errstate(all="raise"):
        assert not assert_same(function, np.full(100, -800.0)).any()


if __name__ == "__main__":
    for name in EXACT:
        errors = [
            f"{worst_error(name, dtype, int(sys.argv[1]))[0]:.2f}" for dtype in (np.float32, np.float64)
        ]
        print(f"| {name} | {' | '.join(errors)} |")
