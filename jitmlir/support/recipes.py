"""How to make again, in another process, an object that has no name and is more than its contents."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

Recipe: TypeAlias = tuple[Callable[..., Any], tuple[Any, ...]]

#: For objects that take no attributes. They are kept for good.
_KEPT: dict[int, tuple[object, Recipe]] = {}


class Address(int):
    """One that is only good in this process."""


def noted(made: T, function: Callable[..., Any], *arguments: Any) -> T:
    if hasattr(made, "__dict__"):
        vars(made)["_jitmlir_recipe"] = function, arguments
    else:
        _KEPT[id(made)] = made, (function, arguments)
    return made


def of(item: object) -> Recipe | None:
    """None of the user's code runs."""
    if id(item) in _KEPT:
        return _KEPT[id(item)][1]
    is_ours = type(item) is functools.partial or str(type(item).__module__).startswith("jitmlir.")
    recipe: Recipe | None = getattr(item, "_jitmlir_recipe", None) if is_ours else None
    return recipe
