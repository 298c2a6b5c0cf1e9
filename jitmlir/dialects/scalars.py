"""NumPy's answer to each op that works element by element, on scalars or on whole arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jitmlir.dialects.arith import PRIMITIVES
from jitmlir.dialects.expansion import ELEMENTWISE
from jitmlir.ir import types
from jitmlir.ir.core import Op

Function = Callable[..., Any]


def _taking(kind: str, function: Function) -> Function:
    """A primitive's name says whether its integers are signed, whatever their dtype says."""

    def viewed(x: Any) -> Any:
        return x if x.dtype.kind in "bf" else x.view(f"{kind}{x.dtype.itemsize}")

    return lambda *operands: function(*map(viewed, operands))


def _overflows(kind: str, function: Function) -> Function:
    def overflows(x: Any, y: Any) -> Any:
        exact, (low, high) = function(x.astype(object), y.astype(object)), types.limits(x.dtype)
        return (exact < low) | (exact > high)

    return _taking(kind, overflows)


def _complex(real: Any, imaginary: Any) -> Any:
    """Arithmetic would not keep infinities, or the signs of zeros."""
    result = np.empty(np.broadcast(real, imaginary).shape, np.complex128)
    result.real, result.imag = real, imaginary
    return result


def _same(x: Any) -> Any:
    return x


_RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}

_SIGNED: dict[str, Function] = {
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "shrsi": np.right_shift,
    "divsi": lambda x, y: (x - np.fmod(x, y)) // y,
    "remsi": np.fmod,
    **dict.fromkeys(("extsi", "sitofp"), _same),
}
_UNSIGNED: dict[str, Function] = {
    "minui": np.minimum,
    "maxui": np.maximum,
    "shrui": np.right_shift,
    "divui": np.floor_divide,
    "remui": np.remainder,
    **dict.fromkeys(("extui", "uitofp"), _same),
}

#: Every result is then cast to the op's own dtype, which is all that a cast does.
_FUNCTIONS: dict[str, Function] = {
    **{name: entry.reference for name, entry in ELEMENTWISE.items()},
    **{
        name: getattr(np, primitive.llvm)
        for name, primitive in PRIMITIVES.items()
        if name.startswith("math.") and hasattr(np, primitive.llvm)
    },
    **{f"arith.{name}": _taking("i", function) for name, function in _SIGNED.items()},
    **{f"arith.{name}": _taking("u", function) for name, function in _UNSIGNED.items()},
    **{
        f"arith.{name}{sign}i_overflows": _overflows(kind, getattr(operator, name))
        for name in ("add", "sub", "mul")
        for sign, kind in ("si", "uu")
    },
    **{f"arith.{name}{kind}": getattr(operator, name) for name in ("add", "sub", "mul") for kind in "if"},
    **{f"arith.{name}": _same for name in ("opaque", "trunci", "extf", "truncf", "fptosi")},
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.shli": np.left_shift,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.select": np.where,
    "math.muladd": lambda x, y, z: x.astype(np.longdouble) * y + z,
    "math.roundeven": np.rint,
    "math.ctpop": _taking("u", np.bitwise_count),
    "math.ipowi": _taking("u", np.power),
    "math.gcd": _taking("u", np.gcd),
    "math.erf": np.vectorize(math.erf, otypes="d"),
    "math.erfc": np.vectorize(math.erfc, otypes="d"),
    "complex.create": _complex,
    "complex.re": np.real,
    "complex.im": np.imag,
    **dict.fromkeys(("np.astype", "affine.symbol", "tensor.splat"), _same),
}


def _comparison(name: str, predicate: str) -> Function:
    if name == "arith.cmpi":
        return _taking("i" if predicate[0] == "s" else "u", _RELATIONS[predicate[-2:]])

    def compare(x: Any, y: Any) -> Any:
        unordered = np.isnan(x) | np.isnan(y)
        holds = _RELATIONS[predicate[1:]](x, y) if predicate[1:] in _RELATIONS else predicate == "ord"
        return holds & ~unordered if predicate[0] == "o" else holds | unordered

    return compare


def function_for(op: Op) -> Function | None:
    if op.name in ("arith.cmpi", "arith.cmpf"):
        return _comparison(op.name, op.attrs["predicate"])
    if op.name == "arith.constant":
        return lambda: np.asarray(op.attrs["value"])
    if op.name == "arith.bitcast":
        return lambda x: x.view(op.result.dtype)
    if op.name == "complex.powi":
        return lambda z: z ** op.attrs["exponent"]
    return _FUNCTIONS.get(op.name)
