"""What is left of a `for` loop that is under way, written so that the tracer can read it."""

from __future__ import annotations

import ast
import itertools
import operator
from typing import Any

from jitmlir.dispatch import peeking
from jitmlir.syntax import trees
from jitmlir.syntax.rewriting import expression

_OF_A_RANGE: Any = type(iter(range(0)))
_OF_A_LIST: Any = type(iter([]))
_BY_INDEX: Any = type(iter(type("Indexable", (), {"__getitem__": id})()))


def is_steady(iterable: Any) -> bool:
    """Whether it has a fixed length, and each loop over it has an iterator of its own."""
    return type(iterable) is range or (peeking.is_array(iterable) and iterable.ndim > 0)


def over(iterable: Any) -> Any:
    """`chain` asks for an iterator once, as the loop would, and may itself be asked many times."""
    is_plain = is_steady(iterable) or peeking.is_one_of(iterable, list, tuple, enumerate, zip)
    return iter(iterable) if is_plain else itertools.chain(iterable)


def _parts(iterator: Any) -> list[Any]:
    """The iterators inside an `enumerate` or a `zip`."""
    if not peeking.is_one_of(iterator, enumerate, zip):
        return []
    arguments = list(iterator.__reduce__()[1])
    return arguments[:1] if type(iterator) is enumerate else arguments


def items_left(iterator: Any) -> int:
    """Or 0, if that is not known."""
    if parts := _parts(iterator):
        return min(map(items_left, parts))
    is_known = peeking.is_one_of(iterator, _OF_A_RANGE, _OF_A_LIST) or _array_under(iterator) is not None
    return operator.length_hint(iterator) if is_known else 0


def _array_under(iterator: Any) -> Any:
    held = iterator.__reduce__()[1][0] if type(iterator) is _BY_INDEX else None
    return held if peeking.is_array(held) else None


def rest(iterator: Any, has_steady_parts: bool) -> tuple[ast.expr, dict[str, Any]]:
    """An expression for the items to come, and the values of the names in it."""
    values: dict[str, Any] = {}

    def named(value: Any) -> ast.expr:
        values[name := f".{type(value).__name__}{len(values)}"] = value
        return ast.Name(name, ast.Load())

    def call(function: Any, *arguments: ast.expr) -> ast.expr:
        values[name := f"{trees.GENERATED}{function.__name__}"] = function
        return expression("FUNCTION(ARGUMENTS)", FUNCTION=name, ARGUMENTS=list(arguments))

    def written(one: Any) -> ast.expr | None:
        if type(one) is _OF_A_RANGE:
            _, (whole,), spent = one.__reduce__()
            left = whole[spent:]
            return call(range, named(left.start), named(left.stop), named(left.step))
        array = _array_under(one)
        return None if array is None else named(array[one.__reduce__()[2] :])

    if found := written(iterator):
        return found, values
    parts = [written(part) for part in _parts(iterator)] if has_steady_parts else []
    if not parts or None in parts:
        # In a variable, a generator would stay open for as long as a traceback held the frame.
        return expression("TAKE()", TAKE=trees.OPAQUE_ITERATOR), {trees.OPAQUE_ITERATOR: [iterator].pop}
    count = [named(iterator.__reduce__()[1][1])] if type(iterator) is enumerate else []
    return call(type(iterator), *filter(None, parts), *count), values
