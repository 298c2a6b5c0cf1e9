"""The distributions of `RandomState`. NumPy has frozen them, and exports none."""

from __future__ import annotations

import functools

from jitmlir.ir.llvm import Val
from jitmlir.lowering.math import libm
from jitmlir.lowering.random.engines import Stream
from jitmlir.lowering.random.laws import BITGEN_BYTES, law

legacy = functools.partial(law, "legacy_")
log, exp, raised = (functools.partial(libm.call, name) for name in ("log", "exp", "pow"))


def sqrt(x: Val) -> Val:
    return x.intrinsic("sqrt")


def _spare(s: Stream) -> tuple[Val, Val]:
    """The addresses of whether there is a spare normal, and of that."""
    return s.bitgen.offset(BITGEN_BYTES + 8), s.bitgen.offset(BITGEN_BYTES + 16)


def _point(u: Val, v: Val) -> tuple[Val, Val, Val]:
    """A point of the square, and whether it is in the disc."""
    x, y = 2.0 * u - 1.0, 2.0 * v - 1.0
    square = x * x + y * y
    return x, y, (square < 1.0) & square.ne(0.0)


def _to_normals(x: Val, y: Val) -> tuple[Val, Val]:
    """Marsaglia's polar method."""
    square = x * x + y * y
    factor = sqrt(-2.0 * log(square) / square)
    return factor * y, factor * x


@legacy(is_quiet=True)
def standard_normal(s: Stream) -> Val:
    fn, (flag, spare) = s.fn, _spare(s)
    has_spare, result = s.load(flag, "i32").ne(0), fn.variable(s.load(spare, "double"))
    flag.store((~has_spare).cast("zext", "i32"), s.tag)
    spare.store(fn.constant("double", 0), s.tag)
    with fn.when(~has_spare):
        with fn.forever() as done:
            x, y, is_inside = _point(s.double(), s.double())
            fn.jump_if(is_inside, done)
        first, second = _to_normals(x, y)
        result.set(first)
        spare.store(second, s.tag)
    return result.get()


def fill_with_normals(s: Stream, out: Val, count: Val) -> None:
    """Any spare, then whole pairs, and then any last one."""
    fn, filled = s.fn, s.fn.variable(s.fn.index(0))
    with fn.forever() as done:
        place, rest = out.offset(filled.get(), "double"), count - filled.get()
        fn.jump_if(rest.eq(0), done)
        paired = s.load(_spare(s)[0], "i32").eq(0).select(rest & -2, 0)
        _fill_with_pairs(s, place, paired)
        with fn.when(paired.eq(0)):
            place.store(standard_normal(s))
        filled.set(filled.get() + paired.intrinsic("smax", 1))


def _fill_with_pairs(s: Stream, out: Val, total: Val) -> None:
    """A batch's points are gathered first, so that no branch depends on one and the logarithms overlap."""
    fn, batch = s.fn, 512
    with fn.count((total + (batch - 1)) / batch) as number:
        first, length = (
            out.offset(number * batch, "double"),
            (total - number * batch).intrinsic("smin", batch),
        )
        filled = fn.variable(fn.index(0))
        with fn.forever() as done:
            fresh, missing = first.offset(filled.get(), "double"), length - filled.get()
            s.fill_with_doubles(fresh, missing)
            with fn.count(missing >> 1) as pair:
                x, y, is_inside = _point(
                    *(fresh.offset(pair * 2 + n, "double").load("double") for n in range(2))
                )
                for n, part in enumerate((x, y)):
                    first.offset(filled.get() + n, "double").store(part)
                filled.set(filled.get() + is_inside.cast("zext", "i64") * 2)
            fn.jump_if(filled.get().eq(length), done)
        with fn.count(length >> 1) as pair:
            places = [first.offset(pair * 2 + n, "double") for n in range(2)]
            for place, value in zip(places, _to_normals(*(x.load("double") for x in places)), strict=True):
                place.store(value)


@legacy(is_quiet=True)
def standard_exponential(s: Stream) -> Val:
    return -log(1.0 - s.double())


@legacy()
def standard_gamma(s: Stream, shape: Val) -> Val:
    fn, result = s.fn, s.fn.variable(shape.like(0))
    with fn.when(shape.eq(1.0)):
        result.set(standard_exponential(s))
    with fn.when((shape < 1.0) & shape.ne(0.0)), fn.forever() as done:  # by rejection from a Weibull's
        u, limit = s.double(), fn.variable(standard_exponential(s))
        base = fn.variable(u)
        with fn.when(u > 1.0 - shape):
            excess = -log((1.0 - u) / shape)
            base.set(1.0 - shape + shape * excess)
            limit.set(limit.get() + excess)
        result.set(raised(base.get(), 1.0 / shape))
        fn.jump_if(result.get() <= limit.get(), done)
    with fn.when(shape > 1.0), fn.forever() as done:  # Marsaglia and Tsang's, 2000
        centre = shape - 1 / 3
        with fn.forever() as positive:
            x = standard_normal(s)
            root = 1.0 + 1.0 / sqrt(9.0 * centre) * x
            fn.jump_if(root > 0.0, positive)
        cube, u = root * root * root, s.double()
        result.set(centre * cube)
        fn.jump_if(u < 1.0 - 0.0331 * (x * x) * (x * x), done)
        fn.jump_if(log(u) < 0.5 * x * x + centre * (1.0 - cube + log(cube)), done)
    return result.get()


@legacy()
def beta(s: Stream, a: Val, b: Val) -> Val:
    fn, result, is_small = s.fn, s.fn.variable(a), (a <= 1.0) & (b <= 1.0)
    with fn.when(~is_small):
        x, y = standard_gamma(s, a), standard_gamma(s, b)
        result.set(x / (x + y))
    with fn.when(is_small):  # Jöhnk's, 1964
        with fn.forever() as done:
            u, v = s.double(), s.double()
            x, y = raised(u, 1.0 / a), raised(v, 1.0 / b)
            fn.jump_if(x + y <= 1.0, done)
        result.set(x / (x + y))
        with fn.when((x + y).eq(0.0)):
            x, y = log(u) / a, log(v) / b
            larger = (x > y).select(x, y)
            result.set(exp(x - larger - log(exp(x - larger) + exp(y - larger))))
    return result.get()


@legacy()
def lognormal(s: Stream, mean: Val, deviation: Val) -> Val:
    return exp(mean + deviation * standard_normal(s))


@legacy()
def exponential(s: Stream, scale: Val) -> Val:
    return scale * standard_exponential(s)


@legacy()
def gamma(s: Stream, shape: Val, scale: Val) -> Val:
    return scale * standard_gamma(s, shape)


@legacy()
def chisquare(s: Stream, freedom: Val) -> Val:
    return 2.0 * standard_gamma(s, freedom / 2.0)


@legacy()
def f(s: Stream, above: Val, below: Val) -> Val:
    return (chisquare(s, above) * below) / (chisquare(s, below) * above)


@legacy()
def standard_t(s: Stream, freedom: Val) -> Val:
    return sqrt(freedom / 2.0) * standard_normal(s) / sqrt(standard_gamma(s, freedom / 2.0))


@legacy()
def standard_cauchy(s: Stream) -> Val:
    return standard_normal(s) / standard_normal(s)


@legacy()
def pareto(s: Stream, a: Val) -> Val:
    return exp(standard_exponential(s) / a) - 1.0


@legacy()
def weibull(s: Stream, a: Val) -> Val:
    return raised(standard_exponential(s), 1.0 / a)


@legacy()
def power(s: Stream, a: Val) -> Val:
    return raised(1.0 - exp(-standard_exponential(s)), 1.0 / a)


@legacy()
def rayleigh(s: Stream, mode: Val) -> Val:
    return mode * sqrt(-2.0 * libm.call("log1p", -s.double()))


@legacy()
def negative_binomial(s: Stream, n: Val, p: Val) -> Val:
    return s.library("poisson", "i64", gamma(s, n, (1.0 - p) / p))


@legacy()
def geometric(s: Stream, p: Val) -> Val:
    fn, result = s.fn, s.fn.variable(s.fn.index(0))
    with fn.when(p >= 1 / 3):
        result.set(s.library("geometric_search", "i64", p))
    with fn.when(p < 1 / 3):
        result.set((libm.call("log1p", -s.double()) / log(1.0 - p)).intrinsic("ceil").cast("fptosi", "i64"))
    return result.get()
