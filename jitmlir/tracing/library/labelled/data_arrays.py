"""A DataArray of floats in memory: its items by position, its values, and arithmetic on aligned ones."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import options

from jitmlir.tracing import rebuilding
from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Given, Result
from jitmlir.tracing.library.labelled import OPERATORS
from jitmlir.tracing.numpy.intrinsics import deferred, parts_of, peek, raises_unless, require

DataArray: Any = xr.DataArray


def _values(array: Given) -> Result:
    require(type(array) is DataArray)
    if made := parts_of(array):
        return made[0]
    require(type(peek(array, "_variable")) is xr.Variable)
    values = peek(array, "_variable", "_data")
    require(type(values) is np.ndarray and values.dtype == np.float64)
    return values


def _position(array: Given, key: Given) -> Result:
    values, position = _values(array), key if type(key) is tuple else (key,)
    require(not parts_of(array) and len(position) == values.ndim > 0)
    for index, extent in zip(position, values.shape):  # noqa: B905
        require(type(index) is int or type(index) is np.int64)
        raises_unless(-extent <= index < extent)
    return (*position, ...)


def _number(value: Given) -> Result:
    require(type(value) in (float, int, np.float64, np.int64))
    return value


@composes(DataArray.__getitem__)
def getitem(self: Given, key: Given) -> Result:
    return deferred(DataArray, rebuilding.item, _values(self)[_position(self, key)], self, key)


@composes(DataArray.__setitem__)
def setitem(self: Given, key: Given, value: Given) -> None:
    position = _position(self, key)
    number = _values(value) if type(value) is DataArray else _number(value)
    require(np.ndim(number) == 0)
    _values(self)[position[:-1]] = number


@composes(DataArray.values.fget, DataArray.data.fget)
def values(self: Given) -> Result:
    require(type(_values(self)) is np.ndarray)
    return _values(self)


@composes(DataArray.__float__, DataArray.item)
def as_float(self: Given) -> float:
    require(np.ndim(_values(self)) == 0)
    return float(_values(self)[()])


@composes(DataArray.__len__)
def length(self: Given) -> int:
    return len(_values(self))


@composes(DataArray.shape.fget)
def shape(self: Given) -> Result:
    return _values(self).shape


def _labels(array: Given) -> Result:
    """One of the caller's that has the same coordinates, and the name."""
    if made := parts_of(array):
        return made[1:]
    _require_no_attrs(peek(array, "_variable"))
    name = peek(array, "_name")
    require(name is None or type(name) is str)
    return array, name


def _index(array: Given, name: Given) -> Given:
    _require_no_attrs(peek(array, "_coords")[name])
    return peek(peek(array, "_indexes")[name], "index")


def _require_no_attrs(variable: Given) -> None:
    """They would have to be merged."""
    require(peek(variable, "_attrs") is None or peek(variable, "_attrs", len) == 0)


def _require_aligned(left: Given, right: Given) -> None:
    """The arrays of one Dataset share their coordinates, and results of arithmetic their indexes."""
    require(peek(left, "_variable", "_dims") == peek(right, "_variable", "_dims"))
    ours, theirs = peek(left, "_coords"), peek(right, "_coords")
    require(list(ours) == list(theirs))
    for name in ours:
        require(ours[name] is theirs[name] or _index(left, name) is _index(right, name))


def _combined(function: Given, array: Given, other: Given, is_reflected: bool) -> Result:
    require(options.OPTIONS["arithmetic_compat"] == "minimal")
    ours, is_labelled = _values(array), type(other) is DataArray
    theirs = _values(other) if is_labelled else _number(other)
    require(not is_labelled or ours.shape == theirs.shape)
    with np.errstate(all="ignore"):
        result = np.asarray(function(theirs, ours) if is_reflected else function(ours, theirs))
    if not result.ndim:  # seldom needed for real, so xarray may work out its labels again
        operands = (other, array) if is_reflected else (array, other)
        return deferred(DataArray, rebuilding.replayed, result, function, *operands)
    model, name = _labels(array)
    if is_labelled:
        _require_aligned(model, _labels(other)[0])
        name = name if name == _labels(other)[1] else None
    return deferred(DataArray, rebuilding.data_array, result, model, name)


def _declare_operator(name: str, is_reflected: bool) -> None:
    function = getattr(operator, name)

    @composes(getattr(DataArray, f"__{'r' * is_reflected}{name}__"))
    def operate(self: Given, other: Given) -> Result:
        return _combined(function, self, other, is_reflected)


for _name in OPERATORS:
    _declare_operator(_name, False)
    _declare_operator(_name, True)
