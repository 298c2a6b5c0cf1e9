"""What generated code assumes of CPython and NumPy: addresses, struct layouts, and a check of them."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

import numpy as np

from jitmlir.ir import frame
from jitmlir.runtime import self_test
from jitmlir.support.builds import IS_FREE_THREADED

# Byte offsets into objects.
TYPE, SIZE, PAYLOAD, TUPLE_ITEMS = frame.OBJECT_TYPE, frame.OBJECT_SIZE, frame.PAYLOAD, type(()).__basicsize__
BYTES_DATA = bytes.__basicsize__ - 1
ARRAY_DATA, ARRAY_SHAPE, ARRAY_STRIDES = frame.ARRAY_DATA, frame.ARRAY_SHAPE, frame.ARRAY_STRIDES
ARRAY_RANK, ARRAY_DTYPE, ARRAY_FLAGS = PAYLOAD + 8, PAYLOAD + 40, PAYLOAD + 48
DTYPE_SCALAR_TYPE, DTYPE_METADATA = PAYLOAD, PAYLOAD + 40
_UFUNC_LOOPS, _UFUNC_LOOP_COUNT = PAYLOAD + 16, PAYLOAD + 32

ALIGNED, WRITEABLE, WARN_ON_WRITE = 0x100, 0x400, 1 << 31

_ARRAY_API = {
    "PyArray_DescrFromType": 45,
    "PyArray_Scalar": 60,
    "PyArray_NewFromDescr": 94,
    "PyArray_EquivTypes": 182,
    "PyArray_Zeros": 183,
    "PyArray_SetBaseObject": 282,
    "PyArray_Partition": 296,
    "PyArray_ArgPartition": 297,
}
_UFUNC_API = {"PyUFunc_getfperr": 28, "PyUFunc_GiveFloatingpointErrors": 46}

#: Those that are used and are outside CPython's stable ABI. An embedded Python may export none at all.
_UNSTABLE_FUNCTIONS = ("_PyType_Lookup", "PyCell_Get", "PyCell_Set", "PyContextVar_Get", "PyFunction_GetCode")

numpy_core: Any = sys.modules["numpy._core._multiarray_umath"]


def python_function(name: str, returns: Any, *parameters: Any) -> Any:
    """A prototype of our own, since those of `ctypes.pythonapi` are shared with everyone."""
    return ctypes.PYFUNCTYPE(returns, *parameters)((name, ctypes.pythonapi))


@functools.cache
def address_of(name: str) -> int:
    return ctypes.cast(python_function(name, None), ctypes.c_void_p).value or 0


def keep_for_good(item: Any) -> None:
    """Native code may use it even while the interpreter shuts down."""
    python_function("Py_IncRef", None, ctypes.py_object)(item)


def _word(address: int) -> int:
    return ctypes.c_int64.from_address(address).value


def _int(address: int) -> int:
    return ctypes.c_int32.from_address(address).value


@functools.cache
def numpy_symbols() -> dict[str, int]:
    pointer_in = python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    symbols = {"PyArray_Type": id(np.ndarray)}
    for capsule, slots in ((numpy_core._ARRAY_API, _ARRAY_API), (numpy_core._UFUNC_API, _UFUNC_API)):
        table = pointer_in(capsule, None)
        symbols.update({name: _word(table + 8 * slot) for name, slot in slots.items()})
    for char in "fdFD":
        loop = 8 * np.matmul.types.index(f"{char}{char}->{char}")
        symbols[f"numpy_matmul_{char}"] = _word(_word(id(np.matmul) + _UFUNC_LOOPS) + loop)
    return symbols


def errstate_variable() -> Any:
    return numpy_core._extobj_contextvar


@functools.cache
def broken_assumption() -> str | None:
    """Why generated code cannot run in this process, if it cannot."""
    if sys.implementation.name != "cpython" or (IS_FREE_THREADED and sys.version_info < (3, 14)):
        return "it needs CPython, and version 3.14 if that is free-threaded"
    if sys.byteorder != "little" or sys.maxsize < 2**32:
        return "it needs a 64-bit, little-endian platform"
    if not all(hasattr(numpy_core, name) for name in ("_ARRAY_API", "_UFUNC_API", "_extobj_contextvar")):
        return "this NumPy lacks hooks that it uses"
    if missing := [name for name in _UNSTABLE_FUNCTIONS if not hasattr(ctypes.pythonapi, name)]:
        return f"this Python does not export {missing[0]}"
    if not np.__version__.startswith("2."):  # the positions in the API tables hold within a major version
        return f"it needs NumPy 2, not {np.__version__}"
    array, number, small, items, text = np.zeros((3, 5)), 2.5, np.int16(-7), (None, np), b"layout!!"
    listed, labelled = list(items), np.dtype(float, metadata={"unit": "m"})
    mutable = bytearray(text)
    layouts_hold = (
        _word(id(array) + TYPE) == id(np.ndarray)
        and _word(id(array) + ARRAY_DATA) == array.ctypes.data
        and _int(id(array) + ARRAY_RANK) == 2
        and _word(id(array) + ARRAY_DTYPE) == id(array.dtype)
        and _int(id(array) + ARRAY_FLAGS) == array.flags.num
        and _word(_word(id(array) + ARRAY_SHAPE) + 8) == 5
        and _word(_word(id(array) + ARRAY_STRIDES)) == 40
        and _word(id(array.dtype) + DTYPE_SCALAR_TYPE) == id(np.float64)
        and _word(id(array.dtype) + DTYPE_METADATA) == 0 != _word(id(labelled) + DTYPE_METADATA)
        and ctypes.c_double.from_address(id(number) + PAYLOAD).value == number
        and ctypes.c_int16.from_address(id(small) + PAYLOAD).value == small
        and _word(id(items) + SIZE) == _word(id(listed) + SIZE) == 2
        and (IS_FREE_THREADED or _int(id(listed)) == 1)  # the reference count
        and _word(id(items) + TUPLE_ITEMS + 8) == id(np)
        and ctypes.string_at(id(text) + BYTES_DATA, 8) == text
        and _word(id(mutable) + frame.BYTEARRAY_DATA) == np.frombuffer(mutable).ctypes.data
        and _int(id(np.matmul) + _UFUNC_LOOP_COUNT) == np.matmul.ntypes
    )
    if not layouts_hold:
        return "CPython's or NumPy's objects are not laid out as it expects"
    if self_test.is_needed() and (failure := self_test.failure()):
        return f"this platform is untested, and its self-test failed: {failure}"
    return None
