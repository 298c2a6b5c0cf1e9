"""Random integers, choices and shuffles, and the making of generators. See `distributions` for the rules."""

from __future__ import annotations

import math

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result, as_tuple, counted_from_the_start
from jitmlir.tracing.library.distributions import (
    check,
    count_type,
    is_legacy,
    method_of,
    parameter,
    random_sample,
    sample,
)
from jitmlir.tracing.numpy.intrinsics import require
from jitmlir.tracing.numpy.unchecked import look_up
from jitmlir.tracing.random.draws import draw, made_by, prepared, require_known, seeded_by

#: NumPy lets chances miss a sum of 1 by 1.5e-8, or by 3.5e-4 if they are float32.
_SLACK, _SLACK_OF_SINGLES = 1e-8, 3e-4

# Making and seeding


def _made_by(function: Given) -> None:
    @composes(function)
    def composition(seed: Given = None) -> Result:
        return made_by(function, seed)


for _name in ("RandomState", "PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"):
    _made_by(getattr(np.random, _name))


@composes(np.random.default_rng)
def default_rng(seed: Given = None) -> Result:
    return seed if isinstance(seed, np.random.Generator) else made_by(np.random.default_rng, seed)


@composes(np.random.Generator)
def generator(bit_generator: Given) -> Result:
    return made_by(np.random.Generator, bit_generator)


_SEED, _SEED_OF_A_STATE = np.random.seed, np.random.RandomState.seed


@composes(_SEED)
def seed(seed: Given = None) -> None:
    seeded_by(_SEED, seed)


@method_of(np.random.RandomState, named="seed")
def seed_a_state(rng: Given, seed: Given = None) -> None:
    seeded_by(_SEED_OF_A_STATE, rng, seed)


# Integers


@method_of(np.random.Generator)
def integers(
    rng: Given,
    low: Given,
    high: Given = None,
    size: Given = None,
    dtype: Given = np.int64,
    endpoint: bool = False,
) -> Result:
    require_known(rng, "integers")
    own: Given = np.dtype(count_type(rng) if dtype is int else dtype)
    law = "masked" if is_legacy(rng) else "lemire"
    require(own.kind in "iub" and own.isnative)
    low, high = (0, parameter(low, int)) if high is None else (parameter(low, int), parameter(high, int))
    least, most = (0, 1) if own.kind == "b" else (np.iinfo(own.type).min, np.iinfo(own.type).max)
    last = high if endpoint else high - 1
    check((low >= least) & (last <= most) & (low <= last) & (last <= high))
    kind = dtype if dtype is int or dtype is bool else np.dtype(own.name).type
    if own.itemsize >= 4:
        return sample(rng, law, kind, size, low, last - low)
    require(not isinstance(last - low, np.ndarray))
    law = (
        "bounded_bool_fill"
        if own.kind == "b"
        else "bounded_uint8_fill"
        if own.itemsize == 1
        else "bounded_uint16_fill"
    )
    return sample(rng, law, kind, size, low, last - low, int(is_legacy(rng)))


@method_of(np.random.RandomState)
def randint(rng: Given, low: Given, high: Given = None, size: Given = None, dtype: Given = int) -> Result:
    return integers(rng, low, high, size, dtype)


# Shuffles


def _swap_down(source: Given, law: str, items: Array, first: int) -> None:
    """Fisher and Yates's, from the last item down to the one at `first`."""
    for position in range(len(items) - 1, first - 1, -1):
        other = draw(source, law, int, 0, position)
        items[position], items[other] = items[other], items[position]


def _permuted(rng: Given, count: int, kind: type = np.int64) -> Array:
    require_known(rng, "shuffle")
    order: Array = np.arange(count, dtype=kind)
    _swap_down(prepared(rng), "masked", order, 1)
    return order


@method_of(np.random.Generator)
def shuffle(rng: Given, x: Given, axis: Given = 0) -> None:
    require_known(rng, "shuffle")
    require(isinstance(x, np.ndarray) and x.ndim > 0 and x.flags.writeable)
    rows = np.moveaxis(x, counted_from_the_start(axis, x.ndim), 0)
    check(x.size > 0)
    if x.ndim == 1:
        _swap_down(prepared(rng), "masked", x, 1)
    else:
        rows[...] = rows[_permuted(rng, len(rows))]


@method_of(np.random.RandomState, named="shuffle")
def legacy_shuffle(rng: Given, x: Given) -> None:
    shuffle(rng, x)


@method_of(np.random.Generator)
def permutation(rng: Given, x: Given, axis: Given = 0) -> Result:
    if isinstance(x, (int, np.integer)):
        require(type(x) in (int, np.int64))
        return _permuted(rng, int(x), count_type(rng) if type(x) is int else np.int64)
    x = np.asarray(x)
    axis = counted_from_the_start(axis, x.ndim)
    return x[(slice(None),) * axis + (_permuted(rng, x.shape[axis]),)]


@method_of(np.random.RandomState, named="permutation")
def legacy_permutation(rng: Given, x: Given) -> Result:
    return permutation(rng, x)


# Choices


def _chances(p: Given, population: int) -> Result:
    slack = _SLACK_OF_SINGLES if isinstance(p, np.ndarray) and p.dtype == np.float32 else _SLACK
    p = parameter(p)
    require(isinstance(p, np.ndarray) and p.ndim == 1)
    check(len(p) == population)
    check((p == 0) | ((p > 1e-300) & (p < 2)))  # so that nothing below can raise a flag
    check(abs(p.sum() - 1) < slack)
    return p


def _by_chance(rng: Given, p: Array, size: Given) -> Result:
    totals = np.cumsum(p)
    picks = np.searchsorted(totals / totals[-1], random_sample(rng, size), side="right")
    return picks if size is None else picks.astype(count_type(rng), copy=False)


def _distinct_by_chance(rng: Given, p: Array, count: int) -> Array:
    """Each round draws as many as are missing, and keeps those that are new."""
    check(np.count_nonzero(p > 0) >= count)
    source, p, picks, found = prepared(rng), p.copy(), np.empty(count, np.int64), 0
    while found < count:
        totals = np.cumsum(p)
        totals /= totals[-1]
        for _ in range(count - found):
            pick = np.searchsorted(totals, draw(source, "standard_uniform", float), side="right")
            if p[pick] > 0:
                picks[found], p[pick] = pick, 0
                found += 1
    return picks


def _distinct(rng: Given, population: int, count: int, is_shuffled: bool) -> Array:
    source, picks = prepared(rng), np.empty(count, np.int64)
    if population > 10_000 and count > population // (50 if is_shuffled else 20):
        order = np.arange(population)
        _swap_down(source, "lemire", order, max(population - count, 1))
        for position in range(count):
            picks[position] = order[population - count + position]
        return picks
    table = np.full(2 * count + 1, -1)
    for position in range(count):  # Floyd's
        newest = population - count + position
        pick = draw(source, "lemire", int, 0, newest)
        pick = newest if table[_slot(table, pick)] == pick else pick
        picks[position] = table[_slot(table, pick)] = pick
    if is_shuffled:
        _swap_down(source, "lemire", picks, 1)
    return picks


def _slot(table: Array, key: int) -> int:
    """Where a hash table has it, or has room for it."""
    slot = key % len(table)
    while table[slot] != -1 and table[slot] != key:
        slot = (slot + 1) % len(table)
    return slot


def _positions(
    rng: Given, population: int, size: Given, replace: bool, p: Given, is_shuffled: bool
) -> Result:
    check(population > 0)
    p = p if p is None else _chances(p, population)
    if replace:
        return integers(rng, 0, population, size, int) if p is None else _by_chance(rng, p, size)
    shape = () if size is None else as_tuple(size)
    count = math.prod([int(extent) for extent in shape])
    picks: Array = np.empty(shape, count_type(rng))
    check(count <= population)
    if p is not None:
        picks.reshape(-1)[:] = _distinct_by_chance(rng, p, count)
    elif is_legacy(rng):
        picks.reshape(-1)[:] = look_up(_permuted(rng, population), np.arange(count))
    else:
        picks.reshape(-1)[:] = _distinct(rng, population, count, is_shuffled)
    return picks[()] if size is None else picks


@method_of(np.random.Generator)
def choice(
    rng: Given,
    a: Given,
    size: Given = None,
    replace: bool = True,
    p: Given = None,
    axis: Given = 0,
    shuffle: bool = True,
) -> Result:
    require_known(rng, "choice")
    require(size is None or as_tuple(size) != ())
    if isinstance(a, (int, np.integer)):
        picks = _positions(rng, int(a), size, replace, p, shuffle)
        return int(picks) if size is None else picks
    a = np.asarray(a)
    axis = counted_from_the_start(axis, a.ndim)
    picks = _positions(rng, a.shape[axis], size, replace, p, shuffle)
    if a.ndim == 1:
        return a[picks] if size is None else look_up(a, picks)
    taken = a[(slice(None),) * axis + (picks,)]
    return np.array(taken, order="C") if size is None else np.ascontiguousarray(taken)


@method_of(np.random.RandomState, named="choice")
def legacy_choice(rng: Given, a: Given, size: Given = None, replace: bool = True, p: Given = None) -> Result:
    require(np.ndim(a) < 2)
    return choice(rng, a, size, replace, p)
