"""Taking back the draws of a run that was only a trial."""

from __future__ import annotations

import _random
import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def every_generator() -> list[Any]:
    numpys = sys.modules.get("numpy.random")
    kinds = (_random.Random, *([numpys.Generator, numpys.RandomState] if numpys else []))
    return [item for item in gc.get_objects() if issubclass(type(item), kinds)]


@contextmanager
def rewinding(generators: Iterable[Any]) -> Iterator[None]:
    with ExitStack() as undo:
        for one in generators:
            if isinstance(one, _random.Random):
                undo.callback(_random.Random.setstate, one, _random.Random.getstate(one))
                if hasattr(one, "gauss_next"):
                    undo.callback(setattr, one, "gauss_next", one.gauss_next)
            elif hasattr(one, "get_state"):
                undo.callback(one.set_state, one.get_state(legacy=False))
            else:
                undo.callback(setattr, one.bit_generator, "state", one.bit_generator.state)
        yield
