"""Unique objects that stand where there is no value."""

from __future__ import annotations


class Marker:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


#: What a guard fetches where the attribute, item or cell is absent.
MISSING = Marker("MISSING")


#: What a variable holds before it is assigned.
UNBOUND = Marker("UNBOUND")
