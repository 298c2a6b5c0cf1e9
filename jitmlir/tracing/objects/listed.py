"""NumPy's functions that make an array of a real list. Examples of its items tell what they will give."""

from __future__ import annotations

import functools
import itertools
from collections import deque

import numpy as np

from jitmlir.support.quiet import quietly
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing import constants
from jitmlir.tracing.objects import api, boxing
from jitmlir.tracing.profiles import Guess, Profile
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import PYTHON_NUMBERS, AVal, Boxed, Unread, is_numpy_number

FUNCTIONS = (np.array, np.asarray, np.stack, np.concatenate, np.vstack, np.hstack, np.dstack, np.column_stack)

_LENGTH, _DEEPEST = 8, 4


def _example(guess: Guess, variant: int, depth: int) -> object:
    """What is not known of it differs between the variants."""
    if layout := guess.layout:
        return np.ones([2 + variant if extent is None else extent for extent in layout.shape], layout.dtype)
    if guess.kind in PYTHON_NUMBERS or is_numpy_number(guess.kind):
        return guess.kind(1)
    if depth < _DEEPEST and guess.length is not None and issubclass(guess.kind, tuple):
        places = [_examples(guess.slot(position), variant, depth) for position in range(guess.length)]
        return tuple(max(options, key=lambda one: np.asarray(one).dtype, default=0) for options in places)
    if depth < _DEEPEST and guess.kind in (list, tuple, deque):
        items = itertools.cycle(_examples(guess.slot("items"), variant, depth))
        return list(itertools.islice(items, _LENGTH + variant))
    raise Unsupported(f"an array made of values of type {guess.kind.__name__}")


def _examples(profile: Profile, variant: int, depth: int) -> list[object]:
    if profile.root.has_unknowns:
        raise Unsupported(Code.UNKNOWN_OBJECT.of())
    return [_example(guess, variant, depth + 1) for guess in profile.read()]


def call(t: Trace, function: AVal, items: Boxed, /, *args: AVal, **kwargs: AVal) -> Unread:
    assert items.guess is not None
    args, kwargs = constants.constant(t, (args, kwargs), f"an argument of np.{function.__name__}")
    examples = [_example(items.guess, variant, 0) for variant in range(2)]
    profile = t.lessons.profile()
    profile.can_learn = False
    try:
        with quietly():
            profile.see(*(function(example, *args, **kwargs) for example in examples if example))
    except Exception:
        raise Unsupported(f"np.{function.__name__} of a list whose items may not agree") from None
    if profile.has_unknowns:
        raise Unsupported(f"np.{function.__name__} of a list, with a dtype that is not compiled")
    operands = [items.value, *(boxing.box(t, tuple(one) if type(one) is list else one) for one in args)]
    return Unread(
        api.apply(t, functools.partial(function, **kwargs), *operands, touches="reads_arrays"), profile
    )
