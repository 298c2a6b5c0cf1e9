"""Suggestions for a name that was mistyped."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of an error message: the nearest known name, or nothing if none is near."""
    return "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(name, list(known), n=1))
