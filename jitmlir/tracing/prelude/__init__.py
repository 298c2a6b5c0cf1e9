"""Functions that take iterables or call the user's code, written as the loops that they are.

These are traced like the user's own, and unlike the library's, Python may take over inside one. So each
does exactly what the real function does, whatever it is given from the point where a trace could leave it.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

_FOLDER = os.path.dirname(__file__) + os.sep


def holds(filename: str) -> bool:
    return filename.startswith(_FOLDER)


def leave_to(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A call that Python makes."""
    return function(*args, **kwargs)


def by_types(function: Callable[..., Any], /, *args: Any) -> Any:
    """A call that is traced once for each type that its arguments may have."""
    return function(*args)


def either(condition: bool, if_true: Any, if_false: Any) -> Any:
    """A choice between two numbers of one type, with no branch."""
    return if_true if condition else if_false


def unequal(method: Any, left: object, right: object) -> object:
    """`object.__ne__`, given a class's `__eq__`."""
    is_equal = method(left, right)
    return is_equal if is_equal is NotImplemented else not is_equal
