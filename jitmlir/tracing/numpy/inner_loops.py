"""Finds the C functions behind NumPy's ufuncs and sorts, and says what is safe to do with each."""

from __future__ import annotations

import ctypes
import functools
import importlib
import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jitmlir.ir.types import DType
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.support.recipes import Address, noted

_PRIVATE_MODULES = {"linalg": "numpy.linalg._umath_linalg", "fft": "numpy.fft._pocketfft_umath"}

#: Positions in NumPy's C API table, and in a dtype's table of functions.
_GET_DTYPE_FUNCTIONS, _SORTS, _ARGSORTS, _STABLE = 365, 33, 36, 2

#: These allocate as much as their arguments ask for, and raise if they cannot.
_ALLOCATING_SPECIAL_FUNCTIONS = ("mathieu_", "pro_", "obl_")

#: The longest side for which OpenBLAS starts no threads of its own, in an iterative routine or a direct one.
_SERIAL_ITERATIVE, _SERIAL_DIRECT = 16, 48

_Table = ctypes.POINTER(ctypes.c_void_p)


class _Ufunc(ctypes.Structure):
    """How a `PyUFuncObject` begins."""

    _fields_ = (
        ("header", ctypes.c_char * object.__basicsize__),
        *((name, ctypes.c_int) for name in ("nin", "nout", "nargs", "identity")),
        ("functions", _Table),
        ("data", _Table),
        ("ntypes", ctypes.c_int),
        ("reserved", ctypes.c_int),
        ("name", ctypes.c_char_p),
        ("types", ctypes.POINTER(ctypes.c_uint8)),
    )


class Loop(NamedTuple):
    function: int
    data: int  # its last argument


class Pace(NamedTuple):
    """What threads must know of a loop to share out its steps."""

    cycles: int  # of one step, roughly
    granule: int  # its vectors take no more steps at once than this


@functools.cache
def _ufunc_layout_holds() -> bool:
    if sys.implementation.name != "cpython" or not np.__version__.startswith("2."):
        return False
    found = _Ufunc.from_address(id(np.ldexp))
    return (
        (found.nin, found.nout, found.nargs, found.ntypes) == (2, 1, 3, np.ldexp.ntypes)
        and found.name == b"ldexp"
        and found.types[:3] == [np.dtype(char).num for char in np.ldexp.types[0].replace("->", "")]
    )


def loop_of(ufunc: np.ufunc, dtypes: Sequence[DType]) -> Loop:
    if not _ufunc_layout_holds():
        raise Unsupported(Code.RELEASE.of("NumPy's ufuncs are not laid out as expected"))
    found = _Ufunc.from_address(id(ufunc))
    for position, chars in enumerate(ufunc.types if found.functions else ()):
        if list(map(np.dtype, chars.replace("->", ""))) == list(dtypes) and found.functions[position]:
            return Loop(found.functions[position], (found.data[position] if found.data else 0) or 0)
    raise Unsupported(f"{ufunc.__name__} of {', '.join(map(str, dtypes[: ufunc.nin]))}")


def part_of_loop(ufunc: np.ufunc, dtypes: Sequence[DType], part: int) -> Address:
    return noted(Address(loop_of(ufunc, dtypes)[part]), part_of_loop, ufunc, tuple(dtypes), part)


def private_ufunc(name: str) -> np.ufunc:
    """One of those behind `numpy.linalg` and `numpy.fft`, by a name such as "linalg.inv"."""
    family, _, member = name.partition(".")
    try:
        found = getattr(importlib.import_module(_PRIVATE_MODULES[family]), member)
    except (ImportError, AttributeError):
        found = None
    if not isinstance(found, np.ufunc):
        raise Unsupported(Code.RELEASE.of(f"NumPy has no loop named {name}"))
    return found


def core_axes(ufunc: np.ufunc) -> list[list[str]]:
    """For each input and output, the names of the axes that one step of the loop works on."""
    if ufunc.signature is None:
        return [[]] * ufunc.nargs
    if re.search(r"\?|\b\d", ufunc.signature):
        raise Unsupported(f"{ufunc.__name__}, which has optional or fixed axes")
    return [re.findall(r"\w+", names) for names in re.findall(r"\((.*?)\)", ufunc.signature)]


def pace(family: str | None, ufunc: np.ufunc, sizes: Sequence[int]) -> Pace | None:
    """That of a loop whose core axes have these sizes, or None if it must stay on one thread."""
    longest = max(sizes, default=1)
    if family == "elementwise":
        return Pace(40, 64)
    if family == "fft":
        return Pace(50 + 2 * longest * longest.bit_length(), 8)
    is_iterative = ufunc.__name__.startswith(("eig", "svd", "lstsq"))
    if (
        family != "linalg"
        or not _has_lapack()
        or longest > (_SERIAL_ITERATIVE if is_iterative else _SERIAL_DIRECT)
    ):
        return None
    return Pace((200 + 15 * longest**2) * (10 if is_iterative else 1), 1)


def cycles_to_sort(length: int) -> int:
    return 30 + 2 * length * length.bit_length()


def _has_lapack() -> bool:
    """A NumPy without it has a stand-in, whose static variables threads would share."""
    libraries = getattr(np.__config__, "CONFIG", {}).get("Build Dependencies", {})
    return libraries.get("lapack", {}).get("found") is True


def is_numpys(ufunc: np.ufunc) -> bool:
    return vars(np).get(ufunc.__name__) is ufunc


def is_special_function(ufunc: np.ufunc) -> bool:
    return getattr(sys.modules.get("scipy.special._ufuncs"), ufunc.__name__, None) is ufunc


def is_plain_special_function(ufunc: np.ufunc) -> bool:
    """Whether it is one of those in SciPy that use Python only as `scipy.special.errstate` tells them to."""
    name, module = ufunc.__name__, sys.modules.get("scipy.special._special_ufuncs")
    return getattr(module, name, None) is ufunc and not name.startswith(_ALLOCATING_SPECIAL_FUNCTIONS)


class _SpecialErrors:
    """SciPy's error policy, as an attribute so that a guard can read it."""

    @property
    def are_ignored(self) -> bool:
        policy = sys.modules["scipy.special"].geterr()
        policy.pop("memory", None)
        return set(policy.values()) == {"ignore"}


SPECIAL_ERRORS = _SpecialErrors()


def _dtype_functions(dtype: DType) -> Any:
    capsule = getattr(sys.modules.get("numpy._core._multiarray_umath"), "_ARRAY_API", None)
    if capsule is None or not _ufunc_layout_holds():
        raise Unsupported(Code.RELEASE.of("NumPy does not expose its sorts"))
    prototype = ctypes.PYFUNCTYPE(_Table, ctypes.py_object, ctypes.c_char_p)
    api = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    return ctypes.PYFUNCTYPE(_Table, ctypes.py_object)(api[_GET_DTYPE_FUNCTIONS])(dtype)


@functools.cache
def sort_of(dtype: DType, stable: bool, gives_positions: bool) -> Address:
    """The function that sorts a contiguous row, or its positions, once it has passed a trial."""
    address = _dtype_functions(dtype)[(_ARGSORTS if gives_positions else _SORTS) + _STABLE * stable]
    row, positions = np.array([1, 0], dtype), np.arange(2)
    arguments = [row.ctypes.data, *[positions.ctypes.data] * gives_positions, len(row), 0]
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_ssize_t] * len(arguments))
    if not address or prototype(address)(*arguments) != 0 or row[positions].tolist() != [0, 1]:
        raise Unsupported(Code.RELEASE.of(f"NumPy does not expose its sort of {dtype}"))
    return noted(Address(address), sort_of, dtype, stable, gives_positions)
