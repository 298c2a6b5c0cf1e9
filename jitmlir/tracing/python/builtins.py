"""Python's built-in functions, and the methods of the containers that live at trace time."""

from __future__ import annotations

import ast
import functools
import itertools
import math
import operator

import numpy as np

from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Unsupported, WillRaise
from jitmlir.tracing import constants, joins, outside
from jitmlir.tracing.numpy import arrays, installed, selection
from jitmlir.tracing.python import iteration, numbers, objects, operators
from jitmlir.tracing.registry import member, rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    PYTHON_NUMBERS,
    Array,
    AVal,
    Closure,
    Lazy,
    Method,
    Number,
    Outside,
    Scalar,
    Symbolic,
    Union,
    attempt,
    integer,
    is_concrete,
    is_huge_int,
    kind_of,
    python_type,
)

#: Each item of any() or all() nests one more branch.
_LONGEST_SEARCH = 32

# Types


rule(type)(lambda t, value, /: python_type(value))
rule(np.isscalar)(
    lambda t, element: np.isscalar(python_type(element)()) if kind_of(element) else _is_text(element)
)


def _is_text(value: AVal) -> bool:
    if isinstance(value, Outside):
        raise Unsupported(outside.unfit("np.isscalar of {}", value))
    return np.isscalar(value)


@rule(isinstance)
def isinstance_(t: Trace, value: AVal, kinds: AVal, /) -> bool:
    kinds = constants.constant(t, kinds, "a type")
    actual = python_type(value)
    if isinstance(value, Outside) and isinstance(value.source.value, kinds) != issubclass(actual, kinds):
        raise Unsupported("isinstance of an object that poses as another class")
    for kind in kinds if isinstance(kinds, tuple) else (kinds,):
        checker = type(kind).__instancecheck__.__qualname__.partition(".")[0]
        if checker not in ("type", "ABCMeta", "UnionType"):
            raise Unsupported("isinstance of a class with a check of its own")
    return outside.is_subclass(t, actual, kinds)


@rule(issubclass)
def issubclass_(t: Trace, kind: AVal, kinds: AVal, /) -> bool:
    kind, kinds = constants.constant(t, (kind, kinds), "a type")
    for one in kinds if isinstance(kinds, tuple) else (kinds,):
        if type(one).__subclasscheck__.__qualname__.partition(".")[0] not in ("type", "ABCMeta", "UnionType"):
            raise Unsupported("issubclass of a class with a check of its own")
    return outside.is_subclass(t, kind, kinds)


@rule(callable)
def callable_(t: Trace, value: AVal, /) -> bool:
    real = value.source.value if isinstance(value, Outside) else value
    return isinstance(value, Closure | Method) or callable(real)


@rule(getattr)
def getattr_(t: Trace, owner: AVal, name: AVal, default: AVal = MISSING, /) -> AVal:
    if type(name) is not str:
        raise WillRaise("an attribute's name that is not a string")
    found = (objects.attribute if default is MISSING else objects.find_attribute)(t, owner, name)
    return default if found is MISSING else found


@rule(hasattr)
def hasattr_(t: Trace, owner: AVal, name: AVal, /) -> bool:
    if isinstance(owner, Array | Scalar):
        return bool(attempt(hasattr, python_type(owner), name))
    return getattr_(t, owner, name, Lazy) is not Lazy


# Numbers


def plain_number(t: Trace, value: AVal) -> AVal:
    """What converting to a Python number starts from."""
    numbers.refuse_complex(value)
    if isinstance(value, Array) and not value.ndim:
        return arrays.element(t, value)
    if not kind_of(value) and type(value) is not str:
        raise Unsupported(outside.unfit("{} as a number", value))
    return value


rule(bool)(lambda t, value=False, /: numbers.boolean(operators.truth(t, value)))
rule(int)(lambda t, value=0, /: numbers.to_int(t, plain_number(t, value)))
rule(float)(lambda t, value=0.0, /: numbers.as_float(t, plain_number(t, value)))
rule(abs)(lambda t, value, /: operators.unary(t, abs, value))
rule(pow)(lambda t, base, exp: operators.binary(t, ast.Pow, base, exp))
rule(divmod)(lambda t, x, y, /: (operators.binary(t, ast.FloorDiv, x, y), operators.binary(t, ast.Mod, x, y)))
rule(operator.index)(lambda t, value, /: numbers.index(t, value))


def _operator(op: type, t: Trace, /, *operands: AVal) -> AVal:
    return (operators.binary if len(operands) == 2 else operators.unary)(t, op, *operands)


for _op, (_function, _) in operators.OPERATORS.items():
    if _op is not abs:
        rule(_function)(functools.partial(_operator, _op))


@rule(round)
def round_(t: Trace, number: Number, ndigits: AVal = None) -> AVal:
    if kind_of(number) in (None, np.bool_):
        raise Unsupported(outside.unfit("round of {}", number))
    if ndigits is None:
        return numbers.to_int(t, number, round)
    if kind_of(number) in PYTHON_NUMBERS:
        return constants.fold(t, round, (number, ndigits), {})
    return selection.round_(t, number, ndigits)


def _extreme(beats: type, t: Trace, *values: AVal) -> AVal:
    items = values
    if len(values) == 1:
        items = joins.distribute(t, lambda one: tuple(iteration.unrolled(t, one)), *values)
    if not items:
        raise WillRaise("the extreme of nothing")

    def better(best: AVal, item: AVal) -> AVal:
        wins = operators.truth(t, operators.binary(t, beats, item, best))
        if isinstance(wins, bool) or kind_of(best) is None or kind_of(best) is not kind_of(item):
            return joins.branch(t, wins, lambda: item, lambda: best)
        if kind_of(best) is int and not (t.hints.of(best) and t.hints.of(item)):
            choose = t.b.maximum if beats is ast.Gt else t.b.minimum
            return integer(choose(numbers.extent(t, best), numbers.extent(t, item)))
        operands = (numbers.boolean(wins), item, best)
        return numbers.computed(
            t, lambda c, x, y: x if c else y, operands, lambda c, x, y: numbers.select(t, t.ir(c), x, y)
        )

    return functools.reduce(better, items)


rule(max, takes_unions=True)(functools.partial(_extreme, ast.Gt))
rule(min, takes_unions=True)(functools.partial(_extreme, ast.Lt))


@rule(sum)
def sum_(t: Trace, iterable: AVal, /, start: AVal = 0) -> AVal:
    items = iteration.unrolled(t, iterable)
    if isinstance(start, str | bytes):
        raise WillRaise("sum() of text")
    if is_concrete((items, start)) and all(kind_of(item) in PYTHON_NUMBERS for item in items):
        return attempt(sum, items, start)
    if installed.SUM_COMPENSATES[float]:
        start, items = _sum_of_leading_numbers(t, start, items)
    return functools.reduce(functools.partial(operators.binary, t, ast.Add), items, start)


def _sum_of_leading_numbers(t: Trace, total: AVal, items: list[AVal]) -> tuple[AVal, list[AVal]]:
    """`sum` has one loop for ints, then one for floats. Gives their total, and the items that they leave."""
    terms = [total, *items]
    if any(isinstance(one, Union) or is_huge_int(one) for one in terms) and len(terms) > 2:
        raise Unsupported("sum() of huge ints, or of numbers whose types depend on the data")
    if installed.SUM_COMPENSATES[complex] and complex in map(kind_of, terms):
        raise Unsupported("sum() of Python complex numbers")
    position = 0
    while position < len(items) and kind_of(total) is int:
        total, position = operators.binary(t, ast.Add, total, items[position]), position + 1
    if kind_of(total) is not float:
        return total, items[position:]
    run = list(itertools.takewhile(lambda item: kind_of(item) in (bool, int, float), items[position:]))
    return _compensated_sum(t, total, run), items[position + len(run) :]


def _compensated_sum(t: Trace, total: AVal, items: list[AVal]) -> AVal:
    """Neumaier's, in Python's own steps."""
    operate = functools.partial(numbers.operate, t)

    def either(condition: AVal, x: AVal, y: AVal) -> AVal:
        truth = numbers.condition(t, condition)
        return (x if truth else y) if isinstance(truth, bool) else numbers.select(t, truth, x, y)

    error: AVal = 0.0
    for item in items:
        before, term = total, numbers.as_float(t, item)
        total = operate(operator.add, before, term)
        if len(items) > 1 and installed.SUM_COMPENSATES[python_type(item)]:
            outweighs = operate(operator.ge, operate(abs, before), operate(abs, term))
            rest = operate(operator.sub, either(outweighs, before, term), total)
            error = operate(operator.add, error, operate(operator.add, rest, either(outweighs, term, before)))
    is_finite = operate(operator.lt, operate(abs, error), math.inf)
    counts = operate(operator.and_, is_finite, operate(operator.ne, error, 0.0))
    return operate(operator.add, total, either(counts, error, -0.0))


def _search(stops_at: bool, t: Trace, iterable: AVal, /) -> AVal:
    def search(items: list[AVal]) -> AVal:
        if not items:
            return not stops_at
        paths = (lambda: stops_at, lambda: search(items[1:]))
        return joins.branch(t, operators.truth(t, items[0]), *(paths if stops_at else paths[::-1]))

    items = iteration.unrolled(t, iterable)
    if len(items) > _LONGEST_SEARCH:
        raise Unsupported("any() or all() of many items")
    return search(items)


rule(any)(functools.partial(_search, True))
rule(all)(functools.partial(_search, False))


# Sequences


@rule(len)
def len_(t: Trace, value: AVal, /) -> AVal:
    if isinstance(value, Array) and value.ndim:
        return integer(value.shape[0])
    if outside.is_sequence(value) or outside.is_dict(value):
        return outside.length(t, value)
    if isinstance(value, Lazy) and value.function is range:
        return integer(t.b.maximum(iteration.items_of(t, value).length, 0))
    if isinstance(value, Outside):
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


def _iterator(t: Trace, function: AVal, iterables: tuple[AVal, ...], *others: AVal) -> AVal:
    if not all(
        isinstance(one, Array | Lazy | Outside | tuple | list | dict | range | str) for one in iterables
    ):
        raise WillRaise("iterating over something that has no items")
    return t.heap.add(Lazy(function, *iterables, *others))


rule(enumerate)(lambda t, iterable, start=0: _iterator(t, enumerate, (iterable,), numbers.index(t, start)))


@rule(zip)
def zip_(t: Trace, *iterables: AVal, strict: AVal = False) -> AVal:
    if constants.constant(t, strict, "strict="):
        lengths = [getattr(length, "value", length) for length in (len_(t, one) for one in iterables)]
        if any(length != lengths[0] for length in lengths):
            raise Unsupported("zip(strict=True) of lengths that may differ")
    return _iterator(t, zip, iterables)


@rule(reversed)
def reversed_(t: Trace, sequence: AVal, /) -> AVal:
    if isinstance(sequence, Lazy) and sequence.function is not range:
        raise WillRaise("reversing an iterator")
    t.heap.reversals.append(_iterator(t, reversed, (sequence,)))
    return t.heap.reversals[-1]


rule(tuple)(lambda t, iterable=(), /: tuple(iteration.unrolled(t, iterable)))
rule(list)(lambda t, iterable=(), /: t.heap.add(iteration.unrolled(t, iterable)))
rule(dict)(lambda t, /, **items: t.heap.add(items))


@rule(slice)
def slice_(t: Trace, *parts: AVal) -> AVal:
    return attempt(slice, *parts)


@member(list, "append")
def append(t: Trace, items: list[AVal], item: AVal, /) -> None:
    t.heap.will_mutate(items)
    items.append(item)


@member(list, "extend")
def extend(t: Trace, items: list[AVal], more: AVal, /) -> None:
    t.heap.will_mutate(items)
    items.extend(iteration.unrolled(t, more))


@member(list, "pop")
def pop(t: Trace, items: list[AVal], position: AVal = -1, /) -> AVal:
    t.heap.will_mutate(items)
    return attempt(items.pop, objects.key_of(t, position))


@member(dict, "get")
def get(t: Trace, mapping: AVal, key: AVal, default: AVal = None, /) -> AVal:
    key = objects.key_of(t, key)
    found = (
        outside.item(t, mapping, key) if isinstance(mapping, Outside) else attempt(mapping.get, key, MISSING)
    )
    return default if found is MISSING else found


for _view in (dict.keys, dict.values, dict.items):
    member(dict, _view.__name__)(lambda t, mapping, /, *, view=_view: Lazy(view, mapping))
