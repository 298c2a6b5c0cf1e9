"""Calls to the LAPACK that SciPy links, by way of the functions that it exports for Cython."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Sequence

import numpy as np

from jitmlir.support.reasons import Code, Unsupported
from jitmlir.support.recipes import Address, noted
from jitmlir.tracing.numpy import arrays, native
from jitmlir.tracing.registry import intrinsic
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal

_PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}
_INT, _CHAR = np.dtype(np.intc), np.dtype(np.uint8)


def address_of(name: str) -> Address:
    """A capsule's name is its function's signature, which ends with the type of LAPACK's integers."""
    capsule = getattr(sys.modules.get("scipy.linalg.cython_lapack"), "__pyx_capi__", {}).get(name)
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    if capsule is None or not (signature := name_of(capsule)).endswith(b", int *)"):
        raise Unsupported(Code.RELEASE.of(f"SciPy does not export {name} for 32-bit integers"))
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)
    return noted(Address(pointer), address_of, name)


def _by_reference(t: Trace, argument: AVal) -> Array:
    if isinstance(argument, Array):
        return argument
    number = t.ir(ord(argument), _CHAR) if isinstance(argument, str) else arrays.number(t, argument, _INT)
    return arrays.holding(t, number, ())


@intrinsic
def call_lapack(t: Trace, routine: str, read: Sequence[AVal], written: Sequence[AVal]) -> AVal:
    """Call a routine such as "getrf" for the dtype of the first array that it writes to. Gives its `info`.

    The arguments are letters, integers and arrays in Fortran's order: first those that it only reads.
    """
    name, info = _PREFIXES[written[0].dtype.char] + routine, arrays.allocate(t, _INT, ())
    operands = [*(_by_reference(t, argument) for argument in (*read, *written)), info]
    native.call_repeatedly(
        t,
        operands,
        native.batches_of(t, operands, ()),
        fatal=0,
        may_raise=False,
        of=name,
        symbol=native.symbol_for(t, name, address_of(name)),
        convention="fortran",
        reads=len(read),
        sizes=(),
        flag=0,
    )
    return arrays.element(t, info)
