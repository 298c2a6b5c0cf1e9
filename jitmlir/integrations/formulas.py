"""A stand-in for an array that records elementwise operations, and raises at any other."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

_MOST_DEPTH = 300

#: NumPy's elementwise functions that are not ufuncs, with the positional arguments that keep them so.
_FUNCTIONS: dict[Any, tuple[int, ...]] = {
    **dict.fromkeys((np.real, np.imag, np.sinc, np.angle, np.nan_to_num), (1,)),
    **dict.fromkeys((np.round, np.around, np.zeros_like, np.ones_like), (1, 2)),
    **{np.where: (3,), np.clip: (1, 2, 3), np.isclose: (2, 3, 4), np.full_like: (2, 3)},
}
_KEYWORDS = {"dtype", "decimals", "min", "max", "a_min", "a_max", "rtol", "atol", "nan", "posinf", "neginf"}
_IMMUTABLE = (int, float, complex, str, type, type(None), np.generic, np.dtype)
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_BITWISE = ("and", "or", "xor", "lshift", "rshift")


class Formula:
    """`function(*args, **kwargs)`, or an array if there is no function. Like Dask's, it has no `+=`."""

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._function, self._args, self._kwargs = function, args, kwargs
        self._depth = 0
        if function is None:
            self.dtype, self.shape = args[0].dtype, args[0].shape
            return
        inputs = [item for item in (*args, *kwargs.values()) if type(item) is Formula]
        self._depth = 1 + max(item._depth for item in inputs)
        if self._depth > _MOST_DEPTH or not _KEYWORDS.issuperset(kwargs):
            raise TypeError("not a short elementwise formula")
        self.shape = np.broadcast_shapes(*(item.shape for item in inputs))
        with np.errstate(all="ignore"):
            self.dtype = function(*map(_empty, args), **{k: _empty(v) for k, v in kwargs.items()}).dtype

    @classmethod
    def of_array(cls, array: Any) -> Formula:
        return cls(None, (array,), {})

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return int(self.shape[0])

    @property
    def real(self) -> Formula:
        return _applied(np.real, self)

    @property
    def imag(self) -> Formula:
        return _applied(np.imag, self)

    def astype(self, dtype: Any) -> Formula:
        return _applied(_astype, self, dtype)

    def clip(self, min: Any = None, max: Any = None) -> Formula:
        return _applied(np.clip, self, min, max)

    def round(self, decimals: int = 0) -> Formula:
        return _applied(np.round, self, decimals)

    def conj(self) -> Formula:
        return _applied(_conj, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        is_elementwise = method == "__call__" and ufunc.signature is None and ufunc.nout == 1
        return _applied(ufunc, *args, **kwargs) if is_elementwise else NotImplemented

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        is_elementwise = len(args) in _FUNCTIONS.get(function, ())
        if function in (np.zeros_like, np.ones_like, np.full_like):  # only the first decides the shape
            is_elementwise &= not any(type(item) in (Formula, np.ndarray) for item in args[1:])
        return _applied(function, *args, **kwargs) if is_elementwise else NotImplemented

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a formula has no values")

    __bool__ = __array__


def _astype(array: Any, dtype: Any) -> Any:
    return array.astype(dtype)


def _conj(array: Any) -> Any:
    return array.conj()


def _empty(item: Any) -> Any:
    return np.empty(0, item.dtype) if type(item) is Formula else item


def _operand(item: Any) -> Any:
    if type(item) is np.ndarray:
        return Formula.of_array(item.copy()) if item.ndim else item[()]
    if not isinstance(item, (Formula, *_IMMUTABLE)):
        raise TypeError("neither an array nor a number")
    return item


def _applied(function: Any, /, *args: Any, **kwargs: Any) -> Formula:
    return Formula(function, tuple(map(_operand, args)), {k: _operand(v) for k, v in kwargs.items()})


def _method(name: str, reflected: bool) -> Callable[..., Formula]:
    function = abs if name == "abs" else getattr(operator, f"__{name}__")
    return lambda *args: _applied(function, *(args[::-1] if reflected else args))


for _name in ("neg", "pos", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Formula, f"__{_name}__", _method(_name, reflected=False))
for _name in (*_ARITHMETIC, *_BITWISE):
    setattr(Formula, f"__{_name}__", _method(_name, reflected=False))
    setattr(Formula, f"__r{_name}__", _method(_name, reflected=True))


class Listing:
    """A formula as a Python function of its arrays and then its numbers. It calls f0, f1 and so on."""

    def __init__(self, formula: Formula) -> None:
        self.arrays: list[Any] = []
        self.numbers: list[Any] = []
        self.functions: list[Any] = []
        self.lines: list[str] = []
        self._names: dict[int, str] = {}
        self._result = self._name(formula)

    def _name(self, item: Any) -> str:
        if type(item) is not Formula:
            self.numbers.append(item)
            return f"n{len(self.numbers) - 1}"
        if id(item) in self._names:
            return self._names[id(item)]
        if item._function is None:
            name = f"a{len(self.arrays)}"
            self.arrays += item._args
        else:
            given = [*map(self._name, item._args), *(f"{k}={self._name(v)}" for k, v in item._kwargs.items())]
            name = f"v{len(self.lines)}"
            self.lines.append(f"{name} = f{len(self.functions)}({', '.join(given)})")
            self.functions.append(item._function)
        self._names[id(item)] = name
        return name

    def source(self) -> str:
        names = [*(f"a{n}" for n in range(len(self.arrays))), *(f"n{n}" for n in range(len(self.numbers)))]
        return "\n    ".join([f"def block({', '.join(names)}):", *self.lines, f"return {self._result}\n"])
