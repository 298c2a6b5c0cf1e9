"""What a safepoint checks in Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jitmlir.tracing.guards import FETCHES

#: Reading one of these may make a new object each time.
_PLAIN_VALUES = frozenset({int, float, complex, str, np.float32, np.float64})


def has_changed(reads: Sequence[tuple[str, Any]], *seen: Any) -> bool:
    """For each read, `seen` has the object that it was of, and what it gave."""
    try:
        return any(map(_differs, reads, seen[::2], seen[1::2]))
    except IndexError:  # a list has shrunk since its length was checked
        return True


def _differs(read: tuple[str, Any], holder: Any, old: Any) -> bool:
    how, detail = read
    if how == "type":
        return type(holder) is not detail
    if how == "length":
        return bool(len(holder) != detail)
    new = FETCHES[how].read(holder, detail)
    if how == "keys":
        return list(map(id, new)) != list(map(id, old))
    is_plain = type(new) is type(old) and type(old) in _PLAIN_VALUES
    return new is not old and not (is_plain and repr(new) == repr(old))
