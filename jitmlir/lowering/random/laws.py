"""The distributions that are worth having inline. Any other is NumPy's own C function."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from jitmlir.ir.llvm import Val, bits_of
from jitmlir.lowering.math import libm
from jitmlir.lowering.random.engines import Stream, shifted

F = TypeVar("F", bound=Callable[..., Val])

#: The size of NumPy's `bitgen_t`, after which a generator keeps what it saves between draws.
BITGEN_BYTES = 40


class Law(NamedTuple):
    draw: Callable[..., Val]  # takes a stream and the parameters
    is_quiet: bool  # it raises no floating-point flag


LAWS: dict[str, Law] = {}


def law(prefix: str = "", is_quiet: bool = False) -> Callable[[F], F]:
    def declare(draw: F) -> F:
        LAWS[prefix + draw.__name__] = Law(draw, is_quiet)
        return draw

    return declare


@law(is_quiet=True)
def word32(s: Stream) -> Val:
    return s.word32().cast("zext", "i64")


@law(is_quiet=True)
def standard_uniform(s: Stream) -> Val:
    return s.double()


@law(is_quiet=True)
def standard_uniform_f(s: Stream) -> Val:
    return s.single()


@law()
def uniform(s: Stream, low: Val, width: Val) -> Val:
    return low + width * s.double()


def _ziggurat(s: Stream, name: str, parts: Callable[[Val], tuple[Val, Val, Val]]) -> Val:
    """Marsaglia and Tsang's, 2000. Unless the point is inside its layer, NumPy draws the same word again."""
    if not s.can_rewind:
        return s.library(name, "double")
    fn, rewind = s.fn, s.mark()
    layer, size, sign = parts(s.word64())
    entry = fn.address(f"layers_{name}").offset(layer * 2, "i64")
    point = size.cast("sitofp", "double") * entry.load("double")
    result = fn.variable((point.bits() | sign).cast("bitcast", "double"))
    with fn.when(size >= entry.offset(8).load("i64"), unlikely=True):
        rewind()
        result.set(s.library(name, "double"))
    return result.get()


@law(is_quiet=True)
def standard_normal(s: Stream) -> Val:
    return _ziggurat(
        s, "standard_normal", lambda word: (word & 255, shifted(word << 3, 12), word << 55 & 2**63)
    )


@law(is_quiet=True)
def standard_exponential(s: Stream) -> Val:
    return _ziggurat(
        s, "standard_exponential", lambda word: (shifted(word, 3) & 255, shifted(word, 11), word.like(0))
    )


@law()
def normal(s: Stream, mean: Val, deviation: Val) -> Val:
    return mean + deviation * standard_normal(s)


@law()
def lognormal(s: Stream, mean: Val, deviation: Val) -> Val:
    return libm.call("exp", normal(s, mean, deviation))


@law()
def exponential(s: Stream, scale: Val) -> Val:
    return scale * standard_exponential(s)


@law()
def binomial(s: Stream, n: Val, p: Val) -> Val:
    return s.library("binomial", "i64", p, n, s.bitgen.offset(BITGEN_BYTES))


def _bounded(s: Stream, least: Val, span: Val, by: Callable[[Callable[[], Val], Val], Val]) -> Val:
    """An integer up to `span` above the least, from words that are no wider than they need be."""
    fn, offset = s.fn, s.fn.variable(s.fn.index(0))
    with fn.when((span - 1).compare("ult", 2**32 - 1)):
        offset.set(by(s.word32, span.cast("trunc", "i32")).cast("zext", "i64"))
    with fn.when(span.compare("uge", 2**32), unlikely=True):
        offset.set(by(s.word64, span))
    return least + offset.get()


def _by_multiplying(word: Callable[[], Val], span: Val) -> Val:
    """Lemire's, 2019."""
    fn, bits = span.fn, bits_of(span.type)
    count = span.cast("zext", f"i{2 * bits}") + 1
    with fn.forever() as done:
        product = word().cast("zext", count.type) * count
        rest = product.cast("trunc", span.type)
        check, again = fn.label(), fn.label()
        fn.branch(rest.compare("ult", span + 1), check, done, unlikely=True)
        fn.start(check)
        fn.branch(rest.compare("ult", (~span).binary("urem", span + 1)), again, done)
        fn.start(again)
    return shifted(product, bits).cast("trunc", span.type)


def _by_masking(word: Callable[[], Val], span: Val) -> Val:
    fn = span.fn
    mask = shifted(span.like(-1), fn.call(span.type, f"llvm.ctlz.{span.type}", span, fn.constant("i1", 0)))
    with fn.forever() as done:
        candidate = word() & mask
        fn.jump_if(candidate.compare("ule", span), done)
    return candidate


@law(is_quiet=True)
def lemire(s: Stream, least: Val, span: Val) -> Val:
    return _bounded(s, least, span, _by_multiplying)


@law(is_quiet=True)
def masked(s: Stream, least: Val, span: Val) -> Val:
    return _bounded(s, least, span, _by_masking)
