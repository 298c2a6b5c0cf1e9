"""What exits call to build Python's objects. A warm start loads this, and not the tracer."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from jitmlir.ir.types import DType
from jitmlir.support.markers import UNBOUND


def owner_if_same(owner: Any, view: Any) -> Any:
    return owner if owner.__array_interface__ == view.__array_interface__ else view


#: The one field of an instance that has been put off: the function that makes it, and its arguments.
RECIPE = ".recipe"


def instance(kind: type, fields: Iterable[tuple[str, Any]]) -> object:
    if recipe := dict(fields).get(RECIPE):
        return recipe[0](*recipe[1:])
    made: object = kind.__new__(kind)  # type: ignore[call-overload]
    for name, value in fields:
        if value is not UNBOUND:
            object.__setattr__(made, name, value)
    return made


def series(values: Any, model: Any, name: object) -> object:
    return type(model)(values, index=model.index, name=name, copy=False)


def data_array(values: Any, model: Any, name: object) -> object:
    return model._replace(type(model.variable)(model.dims, values), dict(model._coords), name)


def item(values: Any, whole: Any, key: object) -> object:
    return whole[key]


def replayed(values: Any, function: Any, *operands: object) -> object:
    """The operands' values may have changed since."""
    return function(*operands).copy(data=values)


def unpacked(kind: type, item: type | tuple[type, ...], stored: bytearray) -> object:
    """The real container for some `Rows`. A set's items go in as they first did, which decides its order."""
    kinds = item if isinstance(item, tuple) else (item,)
    words, width = np.frombuffer(stored, np.int64), len(kinds) + (kind is set)
    start, end = (0, words[1]) if kind is set else (words[1], words[0])
    table = words[2 + start * width : 2 + end * width].reshape(-1, width)
    if kind is set:
        table = table[np.argsort(table[:, 0])[end - words[0] :], 1:]
    columns = []
    for column, one in zip(table.T, kinds, strict=True):
        numbers: Any = (column.view(np.float64) if np.dtype(one).kind == "f" else column).astype(one)
        columns.append(numbers.tolist() if one in (bool, int, float) else list(numbers))
    return kind(zip(*columns, strict=True) if isinstance(item, tuple) else columns[0])


def decoded(how: str, storage: Any, dtype: DType, model: Any) -> Any:
    if how == "mapped":
        mapped = storage.view(np.memmap)
        mapped.__array_finalize__(model)
        return mapped
    return storage.view(dtype) if how == "ticks" else storage.view(dtype)[(..., 0) if how == "bytes" else 0]


def remaining(iterable: Any, spent: int) -> Any:
    return iterable[spent:] if type(iterable) is range else itertools.islice(iterable, spent, None)


def as_iterator(generator: Iterator[object]) -> Iterator[object]:
    """One of the prelude's stands for the likes of `map`, which a `StopIteration` from inside simply ends."""
    try:
        yield from generator
    except RuntimeError as error:
        if not isinstance(error.__cause__, StopIteration) or getattr(error.__traceback__, "tb_next", None):
            raise
