"""Compares what two runs gave."""

from __future__ import annotations

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NOT_RECORDS = (np.ndarray, ModuleType, dict, list, tuple)


def parts(value: object, name: str, inside: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The value, and all that its tuples, lists, dicts and attributes hold, each with the way to it."""
    yield name, value
    for key, item in _items(value) if id(value) not in inside else ():
        yield from parts(item, name + key, (*inside, id(value)))


def _items(value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        yield from ((f"[{key!r}]", value[key]) for key in sorted(value, key=repr))
    elif isinstance(value, tuple | list):
        yield from ((f"[{position}]", item) for position, item in enumerate(value))
    elif has_parts(value):
        yield from ((f".{key}", item) for key, item in sorted(vars(value).items()))


def has_parts(value: object) -> bool:
    is_record = hasattr(value, "__dict__") and not (callable(value) or isinstance(value, _NOT_RECORDS))
    return is_record or isinstance(value, tuple | list | dict)


def magnitude(array: NDArray[Any]) -> float:
    """That of the largest finite number."""
    return float(np.abs(array[np.isfinite(array)]).max(initial=0)) if array.dtype.kind in "fc" else 0.0


def difference(want: NDArray[Any], got: NDArray[Any], relative: float, absolute: float = 0) -> str | None:
    """How `got` differs. Long computations cancel, so an error is `relative` to the largest number wanted."""
    if want.shape != got.shape or (want.ndim and want.dtype != got.dtype):
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    with np.errstate(all="ignore"):
        same = (want == got) | ((want != want) & (got != got))
        if want.dtype.kind in "fc" and got.dtype.kind in "iufc":
            same |= np.abs(got - want) <= np.float64(relative * magnitude(want) + absolute)
    if np.all(same):
        return None
    at = np.unravel_index(np.argmin(same), want.shape)
    return f"is {got[at]}, not {want[at]}" + (f", at {list(map(int, at))}" if at else "")
