"""Whether a back end's answer is NumPy's. A time counts only if it is."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jitmlir.support import results


class WrongResult(Exception):
    """A back end's result, or an argument that it wrote to, is not what NumPy gives."""


def arrays_in(value: object) -> list[NDArray[Any]]:
    """Every array reachable through tuples, lists, dicts and attributes."""
    return [leaf for leaf in leaves(value) if isinstance(leaf, np.ndarray)]


def check(want: object, got: object, rtol: float) -> None:
    """Raise WrongResult unless the two agree. A scalar's exact type and a dict's order are forgiven."""
    wanted, given = leaves(want), leaves(got)
    if len(wanted) != len(given):
        raise WrongResult(f"want {len(wanted)} values, got {len(given)}")
    for index, (theirs, ours) in enumerate(zip(wanted, given, strict=True)):
        pair = np.asarray(theirs), np.asarray(ours)
        if not pair[0].ndim and pair[0].dtype != pair[1].dtype:
            common = np.result_type(*pair) if all(one.dtype.kind in "biufc" for one in pair) else object
            pair = pair[0].astype(common), pair[1].astype(common)
        if found := results.difference(*pair, rtol):
            raise WrongResult(f"value {index} {found}")


def leaves(value: object) -> list[Any]:
    """What tuples, lists, dicts and attributes hold, at any depth."""
    return [part for _, part in results.parts(value, "", _has_parts) if not _has_parts(part)]


_NOT_RECORDS = (np.ndarray, ModuleType, dict, list, tuple)


def _has_parts(value: object) -> bool:
    is_record = hasattr(value, "__dict__") and not (callable(value) or isinstance(value, _NOT_RECORDS))
    return is_record or isinstance(value, tuple | list | dict)
