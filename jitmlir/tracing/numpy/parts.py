"""The real and imaginary parts of arrays and numbers, and the functions that are made of them."""

from __future__ import annotations

import functools
import math

import numpy as np

from jitmlir.ir.maps import Access
from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing import constants
from jitmlir.tracing.numpy import arrays, creation, ufuncs
from jitmlir.tracing.python import complexes, numbers
from jitmlir.tracing.registry import member, rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Operand, is_complex, kind_of

PARTS = ("real", "imag")


def part(name: str, t: Trace, /, val: AVal) -> AVal:
    val = creation.operand(t, val)
    if is_complex(val):
        return _view(t, val, PARTS.index(name)) if isinstance(val, Array) else complexes.part(t, val, name)
    if name == "real":
        return numbers.to_int(t, val) if kind_of(val) is bool else val
    if not isinstance(val, Array):
        return (kind_of(val) or int)().imag
    zeros = creation.new_like(0, t, val, order="A")
    return Array(zeros.access, zeros.dtype, zeros.shape, zeros.strides, writeable=False, whole=False)


def _view(t: Trace, array: Array, position: int) -> Array:
    base = t.b.parts_view(array.access.base)
    strides = tuple(2 * stride for stride in array.strides)
    access = Access(base, (*array.access.index, position))
    return Array(access, base.dtype, array.shape, strides, array.writeable, whole=False)


for _name in PARTS:
    rule(getattr(np, _name))(functools.partial(part, _name))
    for _owner in (np.generic, bool, int, float, complex):
        member(_owner, _name, is_property=True)(functools.partial(part, _name))


def assign(t: Trace, array: AVal, name: str, value: AVal) -> None:
    """`array.real = value` or `array.imag = value`."""
    if not (name in PARTS and isinstance(array, Array) and is_complex(array) and array.writeable):
        raise Unsupported(Code.ATTRIBUTE_STORE.of())
    arrays.assign(t, part(name, t, array), creation.as_array(t, value))


rule(np.iscomplexobj)(lambda t, x: is_complex(creation.operand(t, x)))
rule(np.isrealobj)(lambda t, x: not is_complex(creation.operand(t, x)))
member(complex, "conjugate")(complexes.conjugate)


@rule(method="conj")
@rule(method="conjugate")
def conjugate(t: Trace, a: Operand, /) -> AVal:
    return ufuncs.apply(t, np.conjugate, (a,)) if is_complex(a) else a


@rule(np.angle)
def angle(t: Trace, z: AVal, deg: AVal = False) -> AVal:
    z = creation.as_array(t, z)
    sides = (part("imag", t, z), part("real", t, z)) if is_complex(z) else (0, z)
    radians = ufuncs.apply(t, np.arctan2, sides)
    in_degrees = constants.constant(t, deg, "deg=")
    return ufuncs.apply(t, np.multiply, (radians, 180 / math.pi)) if in_degrees else radians


@rule(complex)
def complex_(t: Trace, real: AVal = 0, imag: AVal = MISSING) -> AVal:
    given = [real] if imag is MISSING else [real, imag]
    if imag is MISSING and kind_of(real) and is_complex(real):
        return numbers.as_python(t, real)
    if not all(map(kind_of, given)) or any(map(is_complex, given)):
        return constants.fold(t, complex, given, {})
    return complexes.create(t, real, 0.0 if imag is MISSING else imag)
