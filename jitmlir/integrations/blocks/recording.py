"""A stand-in for a Dask array, which records the operations that it knows and raises at any other."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from jitmlir.integrations.blocks import reductions
from jitmlir.integrations.blocks.formulas import Delegated, Formula, Map, Shift, Source

#: NumPy's elementwise functions that are not ufuncs, with the positional arguments that keep them so.
_FUNCTIONS: dict[Any, tuple[int, ...]] = {
    **dict.fromkeys((np.real, np.imag, np.sinc, np.angle, np.nan_to_num), (1,)),
    **dict.fromkeys((np.round, np.around, np.zeros_like, np.ones_like, np.empty_like), (1, 2)),
    **{np.where: (3,), np.clip: (1, 2, 3), np.isclose: (2, 3, 4), np.full_like: (2, 3)},
}
_LIKES = (np.zeros_like, np.ones_like, np.empty_like, np.full_like)
_KEYWORDS = {"dtype", "decimals", "min", "max", "a_min", "a_max", "rtol", "atol", "nan", "posinf", "neginf"}
_IMMUTABLE = (int, float, complex, str, type, type(None), np.generic, np.dtype)
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_BITWISE = ("and", "or", "xor", "lshift", "rshift")

#: A slice that drops more elements of an axis than this is Dask's to take, rather than part of a stencil.
_MOST_TRIMMED = 64


class StandIn:
    """Like a Dask array it has no `+=` and no views, and assigning to a part changes only this object."""

    def __init__(self, formula: Formula, is_own: bool = False, is_copy: bool = False) -> None:
        self._formula, self._is_copy = formula, is_copy
        self._is_own = is_own  # whether Dask is sure to have no other name for it
        self.dtype, self.shape = formula.dtype, formula.shape
        self.ndim, self.size = len(formula.shape), math.prod(formula.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def _lent(self) -> StandIn:
        """For an operation from which Dask may return the array itself."""
        self._is_own = False
        return self

    @property
    def real(self) -> StandIn:
        return _applied(np.real, self._lent())

    @property
    def imag(self) -> StandIn:
        return _applied(np.imag, self)

    @property
    def T(self) -> StandIn:
        return StandIn(Delegated(lambda da, x: x.T, [self._lent()._formula], self.shape[::-1], self.dtype))

    def astype(self, dtype: Any) -> StandIn:
        return self if np.dtype(dtype) == self.dtype else _applied(_astype, self, dtype)

    def clip(self, min: Any = None, max: Any = None) -> StandIn:
        return _applied(np.clip, self, min, max)

    def round(self, decimals: int = 0) -> StandIn:
        return _applied(np.round, self, decimals)

    def conj(self) -> StandIn:
        return _applied(_conj, self._lent())

    def copy(self) -> StandIn:
        return StandIn(self._formula, is_own=True, is_copy=True)

    def __pos__(self) -> StandIn:
        return self

    def __getitem__(self, key: Any) -> StandIn:
        shape = self._shape_at(key)
        parts = list(key) if type(key) is tuple else [key]
        at = parts.index(...) if ... in parts else len(parts)
        parts[at : at + 1] = [slice(None)] * (self.ndim - len(parts) + (... in parts))
        if parts == [slice(None)] * self.ndim:
            return self
        if shape == self.shape:
            self._lent()
        if len(parts) == self.ndim and all(type(part) is slice and part.step in (None, 1) for part in parts):
            sizes = zip(shape, self.shape, strict=True)
            if all(left == n or (left > 1 and n - left <= _MOST_TRIMMED) for left, n in sizes):
                starts = tuple(part.indices(n)[0] for part, n in zip(parts, self.shape, strict=True))
                return StandIn(Shift(self._formula, starts, shape, wraps=False))
        return StandIn(Delegated(lambda da, x: x[key], [self._formula], shape, self.dtype))

    def __setitem__(self, key: Any, value: Any) -> None:
        shape, given = self._shape_at(key), _operand(value)
        if not self._is_own or np.broadcast_shapes(shape, getattr(given, "shape", ())) != shape:
            raise TypeError("an assignment that is left to Dask")

        def assigned(da: Any, x: Any, part: Any = given) -> Any:
            x = x.copy()
            x[key] = part
            return x

        self._formula = Delegated(assigned, [self._formula, given], self.shape, self.dtype)

    def _shape_at(self, key: Any) -> tuple[int, ...]:
        parts = key if type(key) is tuple else (key,)
        if not all(type(part) in (slice, int, type(None), type(...)) for part in parts):
            raise TypeError("not a basic index")
        return tuple(np.broadcast_to(False, self.shape)[key].shape)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        is_elementwise = method == "__call__" and ufunc.signature is None and ufunc.nout == 1
        return _applied(ufunc, *args, **kwargs) if is_elementwise else NotImplemented

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in _OTHERS and args and type(args[0]) is StandIn:
            return _OTHERS[function](*args, **kwargs)
        is_elementwise = len(args) in _FUNCTIONS.get(function, ())
        if function in _LIKES:  # only the first decides the shape
            is_elementwise &= not any(type(item) in (StandIn, np.ndarray) for item in args[1:])
        if function is np.where and np.isscalar(args[0]):
            return NotImplemented  # Dask may return one of the other two
        if function is np.real:
            self._lent()
        return _applied(function, *args, **kwargs) if is_elementwise else NotImplemented

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a stand-in has no values")

    __bool__ = __array__


def _astype(array: Any, dtype: Any) -> Any:
    return array.astype(dtype)


def _conj(array: Any) -> Any:
    return array.conj()


def _operand(item: Any) -> Any:
    if type(item) is np.ndarray:
        return Source(item.copy()) if item.ndim else item[()]
    if not isinstance(item, (StandIn, *_IMMUTABLE)):
        raise TypeError("neither an array nor a number")
    return item._formula if type(item) is StandIn else item


def _applied(function: Any, /, *args: Any, **kwargs: Any) -> StandIn:
    if not _KEYWORDS.issuperset(kwargs):
        raise TypeError("not an elementwise call")
    formula = Map(function, tuple(map(_operand, args)), {k: _operand(v) for k, v in kwargs.items()})
    return StandIn(formula, is_own=function not in (_conj, np.real))


def _roll(x: StandIn, shift: Any, axis: Any = None) -> StandIn:
    shifts, axes = (one if type(one) in (tuple, list) else (one,) for one in (shift, axis))
    offsets = [0] * x.ndim
    for one, along in zip(shifts, (0,) if axis is None and x.ndim == 1 else axes, strict=True):
        offsets[normalize_axis_index(along, x.ndim)] -= operator.index(one)
    nearest = tuple((offset + n // 2) % n - n // 2 for offset, n in zip(offsets, x.shape, strict=True))
    return StandIn(Shift(x._lent()._formula, nearest, x.shape, wraps=True))


def _diff(x: Any, n: int = 1, axis: int = -1) -> Any:
    before = (slice(None),) * normalize_axis_index(axis, x.ndim)
    if n < 1:
        raise ValueError("no difference is taken")
    for _ in range(n):
        x = x[*before, 1:] - x[*before, :-1]
    return x


def _reduce(function: Any, x: StandIn, *args: Any, **kwargs: Any) -> StandIn:
    return StandIn(reductions.reduced(function, x._formula, *args, **kwargs))


_OTHERS: dict[Any, Callable[..., Any]] = {
    np.roll: _roll,
    np.diff: _diff,
    **{function: functools.partial(_reduce, function) for function in reductions.FUNCTIONS},
}


def _method(name: str, reflected: bool) -> Callable[..., StandIn]:
    function = abs if name == "abs" else getattr(operator, f"__{name}__")
    return lambda *args: _applied(function, *(args[::-1] if reflected else args))


for _name in ("neg", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(StandIn, f"__{_name}__", _method(_name, reflected=False))
for _name in (*_ARITHMETIC, *_BITWISE):
    setattr(StandIn, f"__{_name}__", _method(_name, reflected=False))
    setattr(StandIn, f"__r{_name}__", _method(_name, reflected=True))
for _name in ("sum", "prod", "min", "max", "any", "all", "mean", "var", "std"):
    setattr(StandIn, _name, functools.partialmethod(lambda x, f, *a, **k: f(x, *a, **k), getattr(np, _name)))
