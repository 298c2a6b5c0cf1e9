"""Where a generator keeps its state. Each layout that `lowering/random/` assumes is checked here first."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import numpy as np

from jitmlir.dialects.random import HIGH_HALF_IS_FIRST
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.support.recipes import noted
from jitmlir.tracing import exits
from jitmlir.tracing.objects import api, boxing
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Boxed, Outside, python_type

_BITGEN_WORDS, _BINOMIAL_WORDS, _SPARE_NORMAL_WORDS = 5, 17, 3


def _words(address: int, count: int, kind: Any = ctypes.c_uint64) -> list[int]:
    return list((kind * count).from_address(address))


@functools.cache
def _offsets(kind: type) -> dict[str, int]:
    """Those of the copy that a `Generator` or a `RandomState` has of its `bitgen_t`, and of its lock."""
    source = np.random.MT19937(0)
    model, is_legacy = kind(source), kind is np.random.RandomState
    model.standard_normal()
    words = _words(id(model), kind.__basicsize__ // 8)
    at = words.index(id(source)) + 1
    lock_at = at + _BITGEN_WORDS + _SPARE_NORMAL_WORDS * is_legacy + _BINOMIAL_WORDS
    holds = words[at] == source.ctypes.state_address and words[lock_at:] == [id(source.lock)]
    if holds and is_legacy:
        has_spare, spare = words[at + _BITGEN_WORDS + 1 : at + _BITGEN_WORDS + 3]
        holds = (has_spare % 2**32, np.uint64(spare).view(float)) == model.get_state()[3:]
    if not holds:
        raise Unsupported(Code.RELEASE.of(f"NumPy's {kind.__name__} is not laid out as expected"))
    return {"at": 8 * at, "lock_at": 8 * lock_at}


@functools.cache
def _model(kind: Any) -> Any:
    """A generator on this kind of bit generator, if that is one which can be stepped inline."""
    if kind not in (np.random.PCG64, np.random.PCG64DXSM, np.random.MT19937, np.random.SFC64):
        return None
    source = noted(kind(0), kind, 0)
    model = noted(np.random.Generator(source), np.random.Generator, source)
    model.random(dtype=np.float32)  # which leaves half of a word
    address, shown = source.ctypes.state_address, source.state
    if kind is np.random.MT19937:
        holds = _words(address, 625, ctypes.c_uint32) == [*shown["state"]["key"], shown["state"]["pos"]]
    elif kind is np.random.SFC64:
        holds = _words(address, 5) == [*shown["state"]["state"], shown["uinteger"] << 32 | 1]
    else:
        inner, spare = _words(address, 2)
        order = 1 if HIGH_HALF_IS_FIRST else -1
        halves = [half for name in ("state", "inc") for half in divmod(shown["state"][name], 2**64)[::order]]
        holds = _words(inner, 4) == halves and spare == shown["uinteger"] << 32 | 1
    return model if holds else None


def source_of(t: Trace, rng: AVal) -> dict[str, Any]:
    """The attributes of an op that draws from it."""
    kind = python_type(rng)
    if kind not in (np.random.Generator, np.random.RandomState):
        raise Unsupported(Code.RANDOM.of(f"a draw from a subclass of {kind.__mro__[-2].__name__}"))
    offsets = _offsets(kind)
    kinds: set[Any]
    if isinstance(rng, Outside):
        kinds = {type(t.guards.check("type", t.guards.fetch(rng.source, "attribute", "_bit_generator")))}
    else:
        kinds = {type(sample._bit_generator) for sample in rng.guess.root.samples.values()}
    model = _model(*kinds) if len(kinds) == 1 else None
    if model and isinstance(rng, Boxed):  # each kind is known by its function for 64 bits
        theirs = api.field(t, api.constant(t, model), _offsets(np.random.Generator)["at"] + 8)
        with exits.when(t, api.compare(t, "ne", api.field(t, boxing.box(t, rng), offsets["at"] + 8), theirs)):
            exits.mispredict(t)
    return offsets | {"engine": type(model.bit_generator).__name__ if model else "capsule"}
