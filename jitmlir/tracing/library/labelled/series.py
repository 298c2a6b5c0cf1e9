"""A Series of plain numbers: its items by position, its values, and arithmetic on aligned ones."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import pandas as pd
from pandas.core.internals.blocks import NumpyBlock

from jitmlir.tracing import rebuilding
from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Given, Result
from jitmlir.tracing.library.labelled import OPERATORS
from jitmlir.tracing.numpy.intrinsics import deferred, parts_of, peek, raises_unless, read_only, require

Series: Any = pd.Series
_SAMPLE = Series([0.0])
_POSITIONS = type(_SAMPLE.iloc), type(_SAMPLE.iat)
_ILOC, _IAT, _LOC, _AT = *_POSITIONS, type(_SAMPLE.loc), type(_SAMPLE.at)


def _values(series: Given) -> Result:
    require(type(series) is Series)
    if made := parts_of(series):
        return made[0]
    require(type(peek(series, "_mgr", "blocks", 0)) is NumpyBlock)
    values = peek(series, "_mgr", "blocks", 0, "values")
    require(type(values) is np.ndarray and values.dtype.kind in "biuf")
    return values


def _model(series: Given) -> Given:
    """One of the caller's that has the same index."""
    made = parts_of(series)
    return made[1] if made else series


def _range(series: Given) -> Given:
    """The labels, if they are a range."""
    is_a_range = type(peek(_model(series), "_mgr", "axes", 0)) is pd.RangeIndex
    return peek(_model(series), "_mgr", "axes", 0, "_range") if is_a_range else None


def _is_integer(key: Given) -> bool:
    return type(key) is int or type(key) is np.int64


def _checked(series: Given, key: Given, is_a_position: bool) -> Result:
    """The values. A label will do if the labels are the positions."""
    values = _values(series)
    require(_is_integer(key))
    if is_a_position:
        raises_unless(-len(values) <= key < len(values))
    else:
        labels = _range(series)
        require(labels is not None and labels.start == 0 and labels.step == 1)
        require(0 <= key < len(values))
    return values


def _put(series: Given, key: Given, value: Given, is_a_position: bool) -> None:
    """pandas copies values that are shared before it writes, and refuses a number that would change."""
    values, kind = _checked(series, key, is_a_position), type(value)
    require(not parts_of(series) and peek(series, "_mgr", "blocks", 0, "refs", "referenced_blocks", len) == 1)
    if values.dtype == np.float64 and _is_integer(value):
        require(-(2**53) <= value <= 2**53)
    else:
        of_python = {"float64": float, "int64": int, "bool": bool}.get(values.dtype.name)
        require(kind is values.dtype.type or kind is of_python)
    values[key] = value


@composes(Series.__getitem__)
def getitem(self: Given, key: Given) -> Result:
    return _checked(self, key, False)[key]


@composes(Series.__setitem__)
def setitem(self: Given, key: Given, value: Given) -> None:
    _put(self, key, value, False)


def _declare_indexer(name: str, kind: Any) -> None:
    @composes(getattr(Series, name).fget)
    def indexer(self: Given) -> Result:
        _values(self)
        return deferred(kind, getattr, self, name)


for _name, _kind in {"iloc": _ILOC, "iat": _IAT, "loc": _LOC, "at": _AT}.items():
    _declare_indexer(_name, _kind)


@composes(*(kind.__getitem__ for kind in (_ILOC, _IAT, _LOC, _AT)))
def get_by_indexer(self: Given, key: Given) -> Result:
    made = parts_of(self)
    require(made)
    return _checked(made[0], key, type(self) in _POSITIONS)[key]


@composes(*(kind.__setitem__ for kind in (_ILOC, _IAT, _LOC, _AT)))
def set_by_indexer(self: Given, key: Given, value: Given) -> None:
    made = parts_of(self)
    require(made)
    _put(made[0], key, value, type(self) in _POSITIONS)


@composes(Series.values.fget, Series.to_numpy)
def values(self: Given) -> Result:
    return read_only(_values(self)[:])


@composes(Series.__len__, Series.size.fget)
def length(self: Given) -> int:
    return len(_values(self))


@composes(Series.shape.fget)
def shape(self: Given) -> Result:
    return _values(self).shape


def _name_of(series: Given) -> Given:
    """Its `attrs` and flags would pass to the result, so it must have none."""
    if made := parts_of(series):
        return made[2]
    require(peek(series, "_attrs", len) == 0 and peek(series, "_flags", "_allows_duplicate_labels") is True)
    name = peek(series, "_name")
    require(name is None or type(name) is str)
    return name


def _is_aligned(left: Given, right: Given) -> bool:
    """Views of one index share its `_id`."""
    if _range(left) is not None and _range(right) is not None:
        return bool(_range(left) == _range(right))
    ids = [peek(_model(one), "_mgr", "axes", 0, "_id") for one in (left, right)]
    return ids[0] is not None and ids[0] is ids[1]


def _combined(function: Given, series: Given, other: Given, is_reflected: bool) -> Result:
    ours, name = _values(series), _name_of(series)
    if type(other) is Series:
        require(_is_aligned(series, other))
        name, other = name if name == _name_of(other) else None, _values(other)
        require(other.dtype == np.float64)
    else:
        require(type(other) is float or type(other) is np.float64 or _is_integer(other))
    require(ours.dtype == np.float64)
    with np.errstate(all="ignore"):
        result = function(other, ours) if is_reflected else function(ours, other)
    return deferred(Series, rebuilding.series, result, _model(series), name)


def _declare_operator(name: str, is_reflected: bool) -> None:
    function = getattr(operator, name)

    @composes(getattr(Series, f"__{'r' * is_reflected}{name}__"))
    def operate(self: Given, other: Given) -> Result:
        return _combined(function, self, other, is_reflected)


for _name in OPERATORS:
    _declare_operator(_name, False)
    _declare_operator(_name, True)


@composes(Series.__neg__)
def negative(self: Given) -> Result:
    require(_values(self).dtype == np.float64)
    return deferred(Series, rebuilding.series, -_values(self), _model(self), _name_of(self))
