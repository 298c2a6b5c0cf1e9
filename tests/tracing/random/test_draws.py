"""Every method gives NumPy's bits, and leaves the generator as NumPy does."""

import copy
import functools
import warnings

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from oracle import define, difference, outcome

import jitmlir

ENGINES = ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"]

SHAPE = st.sampled_from([0.0, 1e-3, 0.3, 1.0, 1.5, 40.0])
POSITIVE = st.sampled_from([1e-3, 0.3, 1.0, 1.5, 40.0])
REAL = st.sampled_from([-3.5, 0.0, 1e300])
CHANCE = st.sampled_from([1e-4, 0.03, 0.33, 1 / 3, 0.5, 0.51, 0.98, 1.0])
TRIALS = st.sampled_from([0, 1, 60, 61, 1000, 10**9])

#: The parameters of each method, on both sides of each of its switches.
OF_BOTH = {
    "random": (),
    "standard_normal": (),
    "standard_exponential": (),
    "standard_cauchy": (),
    "uniform": (st.sampled_from([-3.5, 0.0]), SHAPE),
    "normal": (REAL, SHAPE),
    "lognormal": (REAL, SHAPE),
    "laplace": (REAL, SHAPE),
    "gumbel": (REAL, SHAPE),
    "logistic": (REAL, SHAPE),
    "exponential": (SHAPE,),
    "rayleigh": (SHAPE,),
    "standard_gamma": (SHAPE,),
    "gamma": (SHAPE, SHAPE),
    "beta": (POSITIVE, POSITIVE),
    "f": (POSITIVE, POSITIVE),
    "chisquare": (POSITIVE,),
    "standard_t": (POSITIVE,),
    "pareto": (POSITIVE,),
    "weibull": (POSITIVE,),
    "power": (POSITIVE,),
    "triangular": (st.just(-1.0), SHAPE, st.just(40.0)),
    "binomial": (TRIALS, CHANCE | st.just(0.0)),
    "poisson": (st.sampled_from([0.0, 0.5, 9.99, 10.0, 1e9]),),
    "geometric": (CHANCE,),
    "negative_binomial": (POSITIVE, CHANCE),
}
OF_GENERATOR = {
    "noncentral_chisquare": (POSITIVE, SHAPE),
    "noncentral_f": (POSITIVE, POSITIVE, SHAPE),
    "vonmises": (st.just(0.5), st.sampled_from([0.0, 1e-6, 2.0, 1e7])),
    "wald": (POSITIVE, POSITIVE),
    "zipf": (st.sampled_from([1.5, 4.0]),),
    "logseries": (st.sampled_from([0.0, 0.3, 0.99]),),
    "hypergeometric": (st.just(900), st.sampled_from([0, 70]), st.sampled_from([0, 9, 500])),
}
SPAN = st.sampled_from([1, 2, 7, 3 << 30, 2**32 - 1, 2**32, 2**32 + 1, 3 << 60])
METHODS = [
    *(
        ("PCG64", *one)
        for one in (OF_BOTH | OF_GENERATOR | {"integers": (st.sampled_from([-5, 0]), SPAN)}).items()
    ),
    *(("legacy", *one) for one in (OF_BOTH | {"randint": (st.sampled_from([-5, 0]), SPAN)}).items()),
]


def generator(engine, seed=0):
    return (
        np.random.RandomState(seed)
        if engine == "legacy"
        else np.random.Generator(getattr(np.random, engine)(seed))
    )


def state_of(rng):
    state = rng.get_state(legacy=False) if isinstance(rng, np.random.RandomState) else rng.bit_generator.state
    with np.printoptions(threshold=1000, floatmode="unique"):
        return repr(state)


def assert_same_draws(compiled, rng, *args):
    seen = []
    for function in (compiled.__wrapped__, compiled):
        own, *given = copy.deepcopy((rng, *args))
        with warnings.catch_warnings(record=True, action="always") as caught:
            seen.append((outcome(function, own, *given), *given, state_of(own), len(caught)))
    assert difference(*seen) is None


@functools.cache
def compiled_from(parameters, body, strict=True):
    return jitmlir.compile(define([f"def f({parameters}):", f"    {body}"]), strict=strict)


@pytest.mark.parametrize(("engine", "method", "strategies"), METHODS, ids=[f"{x}-{y}" for x, y, _ in METHODS])
@hypothesis.settings(max_examples=40, deadline=None, derandomize=True, database=None)
@hypothesis.given(data=st.data())
def test_each_distribution(engine, method, strategies, data):
    """One number, then many, then one for each item of an array. Items of arrays are never constants."""
    rows = [np.array(data.draw(st.lists(one, min_size=3, max_size=3))) for one in strategies]
    names = "abc"[: len(rows)]
    single, whole = "".join(f"{name}[0], " for name in names), "".join(f"{name}, " for name in names)
    body = f"return rng.{method}({single}), rng.{method}({single}size=301), rng.{method}({whole}size=(5, 3))"
    rng = generator(engine, data.draw(st.integers(0, 1000)))
    assert_same_draws(compiled_from(f"rng, {whole}", body), rng, *rows)


@pytest.mark.parametrize("engine", [*ENGINES, "legacy"])
def test_each_engine(engine):
    integers = "rng.randint" if engine == "legacy" else "rng.integers"
    body = (
        f"return [({integers}(9), rng.random(), rng.normal(1, 2), rng.exponential(2)) for _ in range(700)],"
        f"{integers}(0, 2**40, 3), rng.random(70_001), rng.standard_normal(701), rng.uniform(1, 2, (300, 2))"
    )
    assert_same_draws(compiled_from("rng", body), generator(engine))


def test_a_legacy_state_on_another_engine():
    body = "return rng.rand(300), rng.randn(5), rng.randint(7, size=3), rng.gamma(2.5)"
    assert_same_draws(compiled_from("rng", body), np.random.RandomState(np.random.PCG64(0)))


@pytest.mark.parametrize(
    ("engine", "draw"),
    [
        ("PCG64", "standard_normal(10**7)"),
        ("PCG64", "standard_exponential(10**7)"),
        ("PCG64DXSM", "random(2**24 + 5)"),
        ("legacy", "standard_normal(10**7)"),
        ("legacy", "binomial(np.array([70, 400, 5000, 10**6]), 0.45, (500_000, 4))"),
    ],
)
def test_the_tails_are_reached(engine, draw):
    compiled = compiled_from("rng", f"return rng.{draw}")
    assert np.array_equal(compiled(generator(engine)), compiled.__wrapped__(generator(engine)))


OF_EITHER = [
    "rng.random(0), rng.random(()), rng.random((2, 0)), rng.normal(size=[2, 3]), rng.uniform(p, 3)",
    "rng.normal(m.T, p[0]), rng.uniform(0, p, (40, 9)), rng.uniform(m, 99, (40, 9, 2)), rng.poisson([1, 20])",
    "rng.choice(9), rng.choice(9, 4), rng.choice(p), rng.choice(p, (2, 3)), rng.choice([1.5, 2.5], 3)",
    "rng.choice(9, p=p), rng.choice(9, 20, p=p), rng.choice(p, 8, False, p), rng.choice(9, None, False)",
    "rng.choice(9, 9, False), rng.choice(20_000, 400, False), rng.choice(20_000, (401, 1), False)",
    "rng.permutation(9), rng.permutation(1), rng.permutation(0), rng.permutation(p), rng.permutation(m)",
    "rng.shuffle(p), rng.shuffle(m), rng.shuffle(m[::2, 1]), rng.permutation([3, 4, 5])",
    "rng.dirichlet(p + 0.01), rng.dirichlet([1, 2], (2, 3))",
    "(rng.random(5000)[::-1] * 2, rng.random((700, 3)).T.copy(), rng.random((50, 40)).T + 1)",
    "rng.random(9000)[::7] + 1, rng.random(9000)[::300] + 1, rng.random(500)[:, None] * p",
]
OF_A_GENERATOR = [
    "rng.random(dtype=np.float32), rng.random(5, 'f'), rng.standard_normal(5, 'f')",
    "rng.standard_gamma(2, 5, 'f'), rng.standard_exponential(3, 'f')",
    "rng.standard_exponential(method='inv'), rng.standard_exponential(3, 'f', 'inv')",
    "rng.random(out=p) is p, rng.standard_normal(out=m.T), rng.standard_gamma(p, 9, out=p)",
    "rng.integers(3, dtype=np.longlong), rng.integers(0, 1e3, 4), rng.binomial(10.0, 0.5)",
    "rng.random(out=np.empty((30, 30), order='F'))",
    "[rng.integers(2, size=n, dtype=kind) for kind in (bool, 'i1', 'u2', 'i4', 'u8') for n in (None, 5)]",
    "rng.integers(-128, 127, 9, np.int8, True), rng.integers(5, dtype=int)",
    "rng.integers([1, 5], [[9], [2**40]])",
    "rng.integers(0, 2**64, 3, np.uint64), rng.integers(-(2**63), 2**63, 3), rng.integers(2**64, dtype='u8')",
    "rng.choice(m), rng.choice(m, 3), rng.choice(m, (2, 2), axis=1), rng.choice(9, 5, False, shuffle=False)",
    "rng.choice(10**12, 30, False), rng.shuffle(m, axis=1), rng.permutation(m, axis=-1)",
    "rng.multinomial(50, p), rng.multinomial(3, p, (2, 2)), rng.multinomial(4, [1.0])",
]
OF_A_LEGACY_STATE = [
    "rng.rand(), rng.rand(2, 3), rng.randn(), rng.randn(3), rng.randn(2, 2), rng.random_sample(2)",
    "[rng.randint(2, size=n, dtype=kind) for kind in (bool, 'i1', 'u2', 'i4', 'u8') for n in (None, 5)]",
    "rng.randn(), rng.seed(5), rng.randn(), rng.seed([1, 2]), rng.rand()",
]
EXAMPLES = [
    *(("PCG64", one) for one in OF_EITHER + OF_A_GENERATOR),
    *(("legacy", one) for one in OF_EITHER + OF_A_LEGACY_STATE),
]


@pytest.mark.parametrize(("engine", "example"), EXAMPLES)
def test_the_forms_of_each_call(engine, example):
    for seed in range(5):
        arguments = generator(engine, seed), np.arange(9) / 36, np.arange(18.0).reshape(9, 2)
        assert_same_draws(compiled_from("rng, p, m", f"return {example}"), *arguments)


@pytest.mark.parametrize("engine", ["PCG64", "legacy"])
@pytest.mark.parametrize(
    "call",
    [
        "normal(0, x)",
        "normal(0, a)",
        "gamma(a[1], 1, 4)",
        "binomial(5, a)",
        "uniform(0, x * np.inf)",
        "choice(3, p=a)",
        "choice(3, int(x) + 4, False)",
        "poisson(x, -1)",
        "uniform(-a * 1e308, a * 1e308 + 1e308)",
    ],
)
@pytest.mark.parametrize("x", [-1.0, -0.0, np.nan, 0.25])
def test_a_bad_parameter_raises_after_the_earlier_draws(engine, call, x):
    compiled = compiled_from("rng, x, a", f"return rng.random(300), rng.{call}", strict=False)
    assert_same_draws(compiled, generator(engine), x, np.array([0.5, x, 0.25]))


@pytest.mark.parametrize("engine", ["PCG64", "legacy"])
@pytest.mark.parametrize(
    "call",
    ["bytes(3)", "multivariate_normal([0, 1], np.eye(2))", "zipf(2)", "choice(['a', 'b'])", "shuffle(kept)"],
)
def test_a_method_that_is_left_to_numpy_keeps_its_place_in_the_stream(engine, call):
    body = f"kept = [1, 2]\n    for _ in range(40): kept.append(rng.random()); rng.{call}\n    return kept"
    assert_same_draws(compiled_from("rng", body, strict=False), generator(engine))


def test_a_draw_reports_no_flag_and_hides_none():
    body = "return rng.lognormal(800, 1, 3), 1 / x, rng.gamma(1e-3, 1e-300), rng.uniform(0, 1e-310, 300)"
    for mode in ("warn", "raise"):
        with np.errstate(all=mode):
            for x in (np.ones(3), np.zeros(3)):
                assert_same_draws(compiled_from("rng, x", body), generator("PCG64"), x)


def test_an_output_that_overlaps_a_parameter_is_read_as_it_is_written():
    compiled = compiled_from("rng, x", "return rng.standard_gamma(x[::-1], out=x)", strict=False)
    assert_same_draws(compiled, generator("PCG64"), np.arange(1.0, 9))


def test_a_python_float_that_underflows_is_not_reported():
    with np.errstate(all="raise"):
        body = "return rng.exponential(1e-310), float(x[0]) * 1e-310 / 3, x * 2"
        assert_same_draws(compiled_from("rng, x", body), generator("PCG64"), np.ones(3))
