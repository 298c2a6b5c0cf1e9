"""Compares what two runs gave."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def parts(
    value: object, name: str, has_parts: Callable[[object], bool], inside: tuple[int, ...] = ()
) -> Iterator[tuple[str, Any]]:
    """The value, and the items or attributes of whatever in it `has_parts`, each with the way to it."""
    yield name, value
    for key, item in _items(value) if has_parts(value) and id(value) not in inside else ():
        yield from parts(item, name + key, has_parts, (*inside, id(value)))


def _items(value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        yield from ((f"[{key!r}]", value[key]) for key in sorted(value, key=repr))
    elif isinstance(value, tuple | list):
        yield from ((f"[{position}]", item) for position, item in enumerate(value))
    else:
        yield from ((f".{key}", item) for key, item in sorted(vars(value).items()))


def magnitude(array: NDArray[Any]) -> float:
    """That of the largest finite number."""
    return float(np.abs(array[np.isfinite(array)]).max(initial=0)) if array.dtype.kind in "fc" else 0.0


def difference(want: NDArray[Any], got: NDArray[Any], relative: float, absolute: float = 0) -> str | None:
    """How `got` differs. Long computations cancel, so an error is `relative` to the largest number wanted."""
    if want.shape != got.shape or want.dtype != got.dtype:
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    with np.errstate(all="ignore"):
        same = (want == got) | ((want != want) & (got != got))
        if want.dtype.kind in "fc":
            same |= np.abs(got - want) <= np.float64(relative * magnitude(want) + absolute)
    if np.all(same):
        return None
    at = np.unravel_index(np.argmin(same), want.shape)
    return f"is {got[at]}, not {want[at]}" + (f", at {list(map(int, at))}" if at else "")
