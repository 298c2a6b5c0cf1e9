"""Python's functions of iterables. Unless the items are at hand, most are traced as the prelude's loops."""

from __future__ import annotations

import ast
import functools
import itertools
import operator
from collections.abc import Sequence

from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import constants, exits, joins, outside
from jitmlir.tracing.numpy import creation, installed
from jitmlir.tracing.objects import api, boxing, containers, instances, rows, streams
from jitmlir.tracing.prelude import iterables as loops
from jitmlir.tracing.python import builtins, iteration, numbers, operators
from jitmlir.tracing.registry import rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    PYTHON_NUMBERS,
    Array,
    AVal,
    Boxed,
    Encoded,
    Generator,
    Instance,
    Lazy,
    Outside,
    Reference,
    Rows,
    Symbolic,
    Union,
    attempt,
    class_of,
    integer,
    is_concrete,
    is_unknown,
    kind_of,
    python_type,
)


def is_at_hand(t: Trace, iterable: AVal) -> bool:
    """Whether its items are to be taken one by one while tracing."""
    if isinstance(iterable, Generator | Boxed | Instance | Rows | Union):
        return False
    return isinstance(iterable, tuple | list | dict | str) or not t.may_leave_to_run_time


def _better(t: Trace, beats: type, best: AVal, item: AVal) -> AVal:
    wins = operators.truth(t, operators.binary(t, beats, item, best))
    if isinstance(wins, bool) or kind_of(best) is None or kind_of(best) is not kind_of(item):
        return joins.branch(t, wins, lambda: item, lambda: best)
    if kind_of(best) is int and not (t.hints.of(best) and t.hints.of(item)):
        choose = t.b.maximum if beats is ast.Gt else t.b.minimum
        return integer(choose(numbers.extent(t, best), numbers.extent(t, item)))
    return builtins.either(t, numbers.boolean(wins), item, best)


def _extreme(choose: AVal, t: Trace, *values: AVal, key: AVal = None, default: AVal = MISSING) -> AVal:
    if not values or (len(values) > 1 and default is not MISSING):
        raise WillRaise(f"a call that does not fit the signature of {choose.__name__}")
    iterable = values[0] if len(values) == 1 else values
    if key is not None or not is_at_hand(t, iterable):
        return t.through(loops.extreme, choose, iterable, key, () if default is MISSING else (default,))
    if not (items := iteration.unrolled(t, iterable)):
        if default is MISSING:
            raise WillRaise("the extreme of nothing")
        return default
    return functools.reduce(functools.partial(_better, t, ast.Gt if choose is max else ast.Lt), items)


for _choose in (min, max):
    rule(_choose, takes_unions=True)(functools.partial(_extreme, _choose))


@rule(sum, takes_unions=True)
def sum_(t: Trace, iterable: AVal, /, start: AVal = 0) -> AVal:
    if isinstance(start, str | bytes):
        raise WillRaise("sum() of text")
    is_plain = isinstance(iterable, tuple | list) and all(
        type(x) in PYTHON_NUMBERS for x in (*iterable, start)
    )
    if is_plain:
        return attempt(sum, iterable, start)
    return t.through(
        loops.compensated_total if installed.SUM_COMPENSATES[float] else loops.total, iterable, start
    )


rule(any, takes_unions=True)(lambda t, iterable, /: t.through(loops.search, iterable, True))
rule(all, takes_unions=True)(lambda t, iterable, /: t.through(loops.search, iterable, False))


@rule(functools.reduce, takes_unions=True)
def reduce(t: Trace, function: AVal, iterable: AVal, initial: AVal = MISSING, /) -> AVal:
    return t.through(loops.reduce, function, iterable, None if initial is MISSING else (initial,))


@rule(iter, takes_unions=True)
def iter_(t: Trace, iterable: AVal, /) -> AVal:
    _require_iterable([] if isinstance(iterable, Rows) else [iterable])
    if streams.notices_changes(iterable):
        iterable = streams.iterator(t, iterable)
    return iterable if isinstance(iterable, Generator) else t.through(loops.chain, iterable)


@rule(next)
def next_(t: Trace, generator: AVal, default: AVal = MISSING, /) -> AVal:
    if not isinstance(generator, Generator):
        raise Unsupported(outside.unfit("next of {}", generator))
    return t.through(loops.first, generator, () if default is MISSING else (default,))


@rule(sorted, takes_unions=True)
def sorted_(t: Trace, iterable: AVal, /, *, key: AVal = None, reverse: AVal = False) -> AVal:
    is_fixed = is_concrete((iterable, reverse)) and not isinstance(iterable, range)
    if key is None and (is_fixed or not (t.may_leave_to_run_time or isinstance(iterable, Generator))):
        return constants.fold(t, sorted, [iterable], {"reverse": reverse})
    if key is None and (containers.is_real(iterable) or isinstance(iterable, Rows)):
        return ordered_by(t, iterable, iterable, reverse)
    return t.through(loops.in_order, iterable, key, reverse)


@rule(loops.ordered_by, takes_unions=True)
def ordered_by(t: Trace, items: AVal, keys: AVal, reverse: AVal) -> AVal:
    if isinstance(items, list) and is_concrete((keys, reverse)):
        return t.heap.add(attempt(loops.ordered_by, items, keys, reverse))
    operands = [boxing.box(t, one) for one in (items, keys, reverse)]
    containers.require_plain(t, containers.slot(keys))
    return containers.made(t, list, containers.slot(items), api.apply(t, loops.ordered_by, *operands))


@rule(len)
def len_(t: Trace, value: AVal, /) -> AVal:
    if isinstance(value, Array | Encoded) and value.shape:
        return integer(value.shape[0])
    if streams.is_long(value) and isinstance(value, Outside) and t.may_leave_to_run_time:
        value = containers.for_reading(t, value)
    if isinstance(value, Rows):
        return integer(rows.length(t, value))
    if outside.is_sequence(value) or outside.is_dict(value):
        return outside.length(t, value)
    if (streams.is_stream(value) and hasattr(python_type(value), "__len__")) or class_of(value) is str:
        return integer(containers.length(t, value))
    if isinstance(value, Lazy) and value.function is range:
        return integer(t.b.maximum(iteration.items_of(t, value).length, 0))
    if (length := instances.length(t, value, t.frame.calling)) is not None:
        return length
    if isinstance(value, Reference | Lazy | Encoded):
        raise Unsupported(outside.unfit("len of {}", value))
    return attempt(len, None if isinstance(value, Symbolic) else value)


@rule(range, takes_unions=True)
def range_(t: Trace, *bounds: AVal) -> AVal:
    given = [t.hints.settled(numbers.index(t, bound)) for bound in bounds]
    if is_concrete(given) or len(given) > 3:
        return attempt(range, *given)
    start, stop, step = [0, given[0], 1] if len(given) == 1 else [*given, 1][:3]
    step = t.hints.pin_if_steady(step)
    if not isinstance(step, int) or step == 0:
        iteration.refuse_zero_step(t, numbers.extent(t, step))
    return Lazy(range, start, stop, step)


def _require_iterable(iterables: Sequence[AVal]) -> None:
    if unboxed := [one for one in iterables if isinstance(one, Rows)]:
        raise rows.must_be_real(*unboxed)
    if any(instances.is_instance(one) or is_unknown(one) or isinstance(one, Union) for one in iterables):
        raise Unsupported(Code.ITERATOR.of("an iterator over an object"))
    kinds = (Array, Encoded, Lazy, Reference, Generator, tuple, list, dict, range, str)
    if not all(isinstance(one, kinds) for one in iterables):
        raise WillRaise("iterating over something that has no items")


def _iterator(t: Trace, function: AVal, iterables: tuple[AVal, ...], *others: AVal) -> AVal:
    _require_iterable(iterables)
    if any(map(streams.is_stream, iterables)):
        return streams.adapted(t, function, *iterables, *others)
    return t.heap.add(Lazy(function, *iterables, *others))


@rule(enumerate, takes_unions=True)
def enumerate_(t: Trace, iterable: AVal, start: AVal = 0) -> AVal:
    if isinstance(iterable, Generator):
        return t.through(loops.numbered, iterable, numbers.index(t, start))
    return _iterator(t, enumerate, (iterable,), numbers.index(t, start))


@rule(zip, takes_unions=True)
def zip_(t: Trace, *iterables: AVal, strict: AVal = False) -> AVal:
    if constants.constant(t, strict, "strict="):
        lengths = [getattr(length, "value", length) for length in (len_(t, one) for one in iterables)]
        for length in (length for length in lengths if length != lengths[0]):
            if isinstance(length - lengths[0], int):
                raise Unsupported("zip(strict=True) of lengths that differ")
            exits.side_exit_if(
                t, t.b.compare("ne", length, lengths[0]), "zip(strict=True) of lengths that differ"
            )
    return _iterator(t, zip, iterables)


@rule(reversed, takes_unions=True)
def reversed_(t: Trace, sequence: AVal, /) -> AVal:
    if isinstance(sequence, Generator) or (isinstance(sequence, Lazy) and sequence.function is not range):
        raise Unsupported("reversing an iterator or a view")
    if isinstance(made := _iterator(t, reversed, (sequence,)), Lazy):
        t.heap.reversals.append(made)
    return made


@rule(map, takes_unions=True)
def map_(t: Trace, function: AVal, iterable: AVal, /, *others: AVal) -> AVal:
    _require_iterable([iterable])
    return t.through(loops.mapped, function, zip_(t, iterable, *others) if others else iterable, bool(others))


@rule(filter, takes_unions=True)
def filter_(t: Trace, function: AVal, iterable: AVal, /) -> AVal:
    _require_iterable([iterable])
    return t.through(loops.filtered, function, iterable)


rule(itertools.chain, takes_unions=True)(lambda t, *iterables: t.through(loops.chain, *iterables))


def _pool(t: Trace, iterable: AVal) -> AVal:
    """The items as they are now."""
    if isinstance(iterable, range) or (isinstance(iterable, Lazy) and iterable.function is range):
        return iterable
    if isinstance(iterable, Array):
        return creation.copy(t, iterable) if iterable.ndim == 1 else iterable
    return t.call(t, tuple, [iterable], {})


@rule(itertools.product, takes_unions=True)
def product(t: Trace, *iterables: AVal, repeat: AVal = 1) -> AVal:
    t.frame.calling, count = None, constants.constant(t, repeat, "repeat=")
    if type(count) is not int or count < 0:
        raise WillRaise("a number of repeats that is not a count")
    return t.through(loops.product, tuple(_pool(t, one) for one in iterables) * count)


@rule(itertools.combinations, takes_unions=True)
def combinations(t: Trace, iterable: AVal, r: AVal) -> AVal:
    t.frame.calling, count = None, constants.constant(t, r, "the length of a combination")
    if type(count) is not int or count < 0:
        raise WillRaise("a length that is not a count")
    return t.through(loops.combinations, _pool(t, iterable), count, 0)


rule(itertools.accumulate, takes_unions=True)(
    lambda t, iterable, func=None: t.through(
        loops.accumulate, iterable, operator.add if func is None else func
    )
)
rule(itertools.repeat)(lambda t, object, times: t.through(loops.repeat, object, numbers.index(t, times)))
rule(operator.itemgetter)(lambda t, item, /: Lazy(operator.itemgetter, item))


@rule(operator.attrgetter)
def attrgetter(t: Trace, name: AVal, /) -> Lazy:
    if type(name) is not str or "." in name:
        raise Unsupported("attrgetter of anything but one plain name")
    return Lazy(operator.attrgetter, name)


@rule(slice)
def slice_(t: Trace, *parts: AVal) -> AVal:
    return attempt(slice, *parts)
