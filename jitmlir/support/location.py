"""A place in the user's source."""

from __future__ import annotations

from typing import NamedTuple


class Location(NamedTuple):
    filename: str
    lineno: int
    function: str
