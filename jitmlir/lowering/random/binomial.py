"""The binomial distribution of `RandomState`, by Kachitvichyanukul and Schmeiser's two methods (1988)."""

from __future__ import annotations

from jitmlir.ir.llvm import Val
from jitmlir.lowering.random.engines import Stream
from jitmlir.lowering.random.legacy import exp, legacy, log, sqrt

#: The terms of Stirling's series, over 166,320. The paper's first is a misprint, which the stream must keep.
_STIRLING = (13680.0, 462.0, 132.0, 99.0, 140.0)


def _floor(x: Val) -> Val:
    return x.intrinsic("floor")


@legacy()
def binomial(s: Stream, trials: Val, p: Val) -> Val:
    """Counts are held as floats, in which they are exact."""
    fn, n = s.fn, trials.cast("sitofp", "double")
    rarer, result = (p <= 0.5).select(p, 1.0 - p), fn.variable(p)
    is_few = rarer * n <= 30.0
    with fn.when(is_few):
        result.set(_by_inversion(s, n, rarer))
    with fn.when(~is_few):
        result.set(_by_rejection(s, n, rarer))
    count = result.get().cast("fptosi", "i64")
    return (p <= 0.5).select(count, trials - count)


def _by_inversion(s: Stream, n: Val, p: Val) -> Val:
    fn, q = s.fn, 1.0 - p
    # These are kept for the next draw, whose parameters are likely to be the same.
    kept = [fn.zeroed("double") for _ in range(4)]
    with fn.when(kept[0].load("double").ne(n + 1.0) | kept[1].load("double").ne(p)):
        most = _floor(n * p + 10.0 * sqrt(n * p * q + 1.0)).intrinsic("minnum", n)
        for place, value in zip(kept, (n + 1.0, p, exp(n * log(q)), most), strict=True):
            place.store(value)
    of_none, limit = (place.load("double") for place in kept[2:])
    with fn.forever() as done:
        count, mass, rest = fn.variable(p.like(0)), fn.variable(of_none), fn.variable(s.double())
        with fn.forever() as again:
            fn.jump_if(rest.get() <= mass.get(), done)
            count.set(k := count.get() + 1.0)
            fn.jump_if(k > limit, again)
            rest.set(rest.get() - mass.get())
            mass.set((n - k + 1.0) * p * mass.get() / (k * q))
    return count.get()


def _by_rejection(s: Stream, n: Val, p: Val) -> Val:
    """Under a triangle, two parallelograms and two exponential tails."""
    fn, q = s.fn, 1.0 - p
    peak = n * p + p
    mode, triangle = _floor(peak), _floor(2.195 * sqrt(n * p * q) - 4.6 * q) + 0.5
    middle, height = mode + 0.5, 0.134 + 20.5 / (15.3 + mode)
    left, right = middle - triangle, middle + triangle
    rise, fall = (
        a * (1.0 + a / 2.0) for a in ((peak - left) / (peak - left * p), (right - peak) / (right * q))
    )
    body = triangle * (1.0 + 2.0 * height)
    with_left = body + height / rise
    with fn.forever() as done:
        u, v, again = s.double() * (with_left + height / fall), s.double(), fn.label()
        count, level = fn.variable(_floor(middle - triangle * v + u)), fn.variable(v)
        fn.jump_if(u <= triangle, done)
        with fn.when(u <= body):
            x = left + (u - triangle) / height
            count.set(_floor(x))
            level.set(v * height + 1.0 - (mode - x + 0.5).intrinsic("fabs") / triangle)
            fn.jump_if(level.get() > 1.0, again)
        with fn.when(u > body):
            is_left = u <= with_left
            count.set(y := _floor(is_left.select(left + log(v) / rise, right - log(v) / fall)))
            fn.jump_if(is_left.select(y < 0.0, y > n) | v.eq(0.0), again)
            level.set(v * (u - is_left.select(body, with_left)) * is_left.select(rise, fall))
        _judge(n, p, mode, count.get(), level.get(), done, again)
        fn.start(again)
    return count.get()


def _judge(n: Val, p: Val, mode: Val, y: Val, level: Val, accept: str, reject: str) -> None:
    """Compare the level with the mass at `y`, over that at the mode."""
    fn, q = n.fn, 1.0 - p
    distance, variance = (y - mode).intrinsic("fabs"), n * p * q
    with fn.when((distance <= 20.0) | (distance >= variance / 2.0 - 1.0)):
        odds, mass = p / q, fn.variable(p.like(1))
        with fn.count(distance.cast("fptosi", "i64")) as step:
            ratio = (
                odds * (n + 1.0) / (y.intrinsic("minnum", mode) + (step + 1).cast("sitofp", "double")) - odds
            )
            mass.set((mode < y).select(mass.get() * ratio, mass.get() / ratio))
        fn.branch(level > mass.get(), reject, accept)
    slack = distance / variance * ((distance * (distance / 3.0 + 0.625) + 1 / 6) / variance + 0.5)
    estimate, found = -distance * distance / (2.0 * variance), log(level)
    fn.jump_if(found < estimate - slack, accept)
    fn.jump_if(found > estimate + slack, reject)
    ours, peak, after_peak, after = y + 1.0, mode + 1.0, n + 1.0 - mode, n - y + 1.0
    bound = (mode + 0.5) * log(peak / ours) + (n - mode + 0.5) * log(after_peak / after)
    bound += (y - mode) * log(after * p / (ours * q))
    for x in (peak, after_peak, ours, after):
        series = x.like(_STIRLING[-1])
        for term in _STIRLING[-2::-1]:
            series = term - series / (x * x)
        bound += series / x / 166320.0
    fn.branch(found > bound, reject, accept)
