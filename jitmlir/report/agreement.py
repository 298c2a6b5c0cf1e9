"""Whether a back end's answer is NumPy's. A time counts only if it is."""

from __future__ import annotations

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NOT_RECORDS = (np.ndarray, ModuleType, dict, list, tuple)


class WrongResult(Exception):
    """A back end's result, or an argument that it wrote to, is not what NumPy gives."""


def arrays_in(value: object) -> list[NDArray[Any]]:
    """Every array reachable through tuples, lists, dicts and attributes."""
    return [leaf for leaf in leaves(value) if isinstance(leaf, np.ndarray)]


def check(want: object, got: object, rtol: float) -> None:
    """Raise WrongResult unless the two agree. A scalar's exact type and a dict's order are forgiven."""
    wanted, given = list(leaves(want)), list(leaves(got))
    if len(wanted) != len(given):
        raise WrongResult(f"want {len(wanted)} values, got {len(given)}")
    for index, (theirs, ours) in enumerate(zip(wanted, given, strict=True)):
        if found := _difference(np.asarray(theirs), np.asarray(ours), rtol):
            raise WrongResult(f"value {index}: {found}")


def leaves(value: Any, round_it: frozenset[int] = frozenset()) -> Iterator[Any]:
    """What tuples, lists, dicts and attributes hold, at any depth. `round_it` is for cycles."""
    if id(value) in round_it:
        return
    round_it |= {id(value)}
    if hasattr(value, "__dict__") and not (callable(value) or isinstance(value, _NOT_RECORDS)):
        value = vars(value)
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=repr)]
    if isinstance(value, tuple | list):
        for item in value:
            yield from leaves(item, round_it)
    else:
        yield value


def _difference(want: NDArray[Any], got: NDArray[Any], rtol: float) -> str | None:
    if want.shape != got.shape or (want.ndim and want.dtype != got.dtype):
        return f"want {want.dtype}{list(want.shape)}, got {got.dtype}{list(got.shape)}"
    if want.dtype.kind in "fc" and got.dtype.kind in "iufc":
        # Long computations cancel, so the error is measured against the largest item.
        largest = np.abs(want[np.isfinite(want)]).max(initial=0)
        same = np.isclose(got, want, rtol=rtol, atol=rtol * largest, equal_nan=True)
    else:
        same = want == got
    if np.all(same):
        return None
    at = np.unravel_index(np.argmin(same), want.shape)
    return f"want {want[at]!r}, got {got[at]!r}"
